//! Defines an MCP tool: its description, its schema, and a handler that turns typed arguments into a reply.

use pineforge_base::call::Call;
use pineforge_base::error::{Error, ErrorKind, Result, invalid};
use pineforge_base::json::Object;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde::de::DeserializeOwned;
use serde::de::value::MapDeserializer;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::coerce::coerce;

type ToolHandler = dyn Fn(&Call, &Object) -> Result<ToolReply> + Send + Sync;

pub struct Tool {
    pub name: &'static str,
    pub title: &'static str,
    pub description: String,
    pub hints: Hints,
    /// The schema that calls are checked against. An argument marked `deprecated` is accepted, but not listed.
    pub schema: Object,
    pub(crate) reads_saved_replies: bool,
    handler: Box<ToolHandler>,
}

/// A tool's effects, as clients are told them, and how the server schedules it.
#[derive(Clone, Copy)]
pub struct Hints {
    pub read_only: bool,
    pub destructive: bool,
    pub idempotent: bool,
    /// The tool may use the network.
    pub open_world: bool,
    /// The tool may take a long time, so its calls wait in the queue.
    pub queued: bool,
}

impl Hints {
    /// Answers at once, and changes nothing.
    pub const LOOKUP: Self =
        Self { read_only: true, destructive: false, idempotent: true, open_world: false, queued: false };
    /// May run a script or download, but writes none of the user's files.
    pub const WORK: Self = Self { open_world: true, queued: true, ..Self::LOOKUP };
    /// Like [`Self::WORK`], but may also write a report. It replaces no file but an earlier report.
    pub const WORK_AND_WRITE: Self = Self { read_only: false, idempotent: false, ..Self::WORK };
}

/// This tool takes no arguments.
#[derive(Deserialize, JsonSchema)]
pub struct NoArguments {}

impl Tool {
    /// Creates a tool. The doc comment of `A` becomes its description, and those of `A`'s fields describe its
    /// arguments.
    pub fn new<A: DeserializeOwned + JsonSchema + 'static>(
        name: &'static str,
        title: &'static str,
        hints: Hints,
        handler: impl Fn(&Call, A) -> Result<ToolReply> + Send + Sync + 'static,
    ) -> Self {
        let settings = SchemaSettings::draft2020_12().with_transform(RecursiveTransform(simplify_schema));
        let generator = settings.with(|settings| settings.inline_subschemas = true).into_generator();
        let mut schema = generator.into_root_schema_for::<A>().as_object().cloned().unwrap_or_default();
        let description = schema.get("description").and_then(Value::as_str).unwrap_or(title).to_owned();
        schema.retain(|key, _| !matches!(key.as_str(), "$schema" | "title" | "description"));
        schema.entry("properties").or_insert(json!({}));
        let handler =
            Box::new(move |call: &Call, arguments: &Object| handler(call, parse_arguments(arguments)?));
        Self { name, title, description, hints, schema, reads_saved_replies: false, handler }
    }

    /// Sets the description, for a tool whose argument type is shared and so cannot supply one.
    pub fn with_description(self, description: &str) -> Self {
        Self { description: description.into(), ..self }
    }

    /// Marks the tool that reads the files in [`crate::SAVED_REPLIES`], so that a reply which was cut can name it.
    pub fn reading_saved_replies(self) -> Self {
        Self { reads_saved_replies: true, ..self }
    }

    /// Makes each call run `allow` first, and fail if that fails.
    pub fn guarded(self, allow: impl Fn() -> Result<()> + Send + Sync + 'static) -> Self {
        let handler = self.handler;
        Self {
            handler: Box::new(move |call, arguments| allow().and_then(|()| handler(call, arguments))),
            ..self
        }
    }

    /// Runs the tool, after converting the arguments to the types in its schema where that loses nothing.
    pub fn call(&self, call: &Call, mut arguments: Object) -> Result<ToolReply> {
        arguments.retain(|_, value| !value.is_null());
        let properties = &self.schema["properties"];
        // Unknown arguments are refused, since ignoring a misspelt one would give a plausible but wrong result.
        if let Some(unknown) = arguments.keys().find(|name| properties.get(name).is_none()) {
            let names: Vec<_> = properties.as_object().into_iter().flat_map(Map::keys).cloned().collect();
            let names = if names.is_empty() { "none".into() } else { names.join(", ") };
            let message = format!("{} has no argument `{unknown}`", self.name);
            return Err(invalid(unknown, message).hint(format!("it takes {names}")));
        }
        arguments.iter_mut().for_each(|(name, value)| coerce(value, &properties[name]));
        (self.handler)(call, &arguments)
    }
}

/// Keeps schemas short and plain, since every client shows them to a model and some refuse unions.
fn simplify_schema(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    schema.retain(|key, value| key != "format" && !value.is_null());
    for key in ["type", "enum"] {
        if let Some(Value::Array(choices)) = schema.get_mut(key) {
            choices.retain(|choice| !choice.is_null() && choice != "null");
        }
    }
    if let Some([only]) = schema.get("type").and_then(Value::as_array).map(Vec::as_slice) {
        schema.insert("type".into(), only.clone());
    }
    if let Some(Value::String(text)) = schema.get_mut("description") {
        *text = text.replace('\n', " ");
    }
}

fn parse_arguments<A: DeserializeOwned>(arguments: &Object) -> Result<A> {
    let parse_without = |left_out: &str| {
        let others = arguments.iter().map(|(name, value)| (name.as_str(), value));
        let others = others.filter(|(name, _)| *name != left_out);
        A::deserialize(MapDeserializer::<_, serde_json::Error>::new(others))
            .map_err(|error| error.to_string())
    };
    parse_without("").map_err(|message| {
        // serde does not name the field of a flattened struct that failed. So parse again without each argument
        // in turn, and blame one whose removal changes the error. A required argument is blamed last, since
        // removing it always changes the error, to "missing field".
        let is_missing = |message: &str| message.starts_with("missing field");
        let changes = arguments.keys().map(|name| (name, parse_without(name).err().unwrap_or_default()));
        let suspects = changes.filter(|(_, other)| !is_missing(&message) && *other != message);
        match suspects.min_by_key(|(_, other)| is_missing(other)) {
            Some((name, _)) => invalid(name, format!("`{name}`: {message}")),
            None => Error::input("run_request_invalid", message.replace("missing field", "missing argument")),
        }
    })
}

#[derive(Default)]
pub struct ToolReply {
    pub blocks: Vec<String>,
    /// PNG images, which follow the text blocks.
    pub images: Vec<Vec<u8>>,
    /// The whole result as an object. It must stand alone, since some clients show a model nothing else, and it is
    /// all that a reply keeps when it is cut. A reply with images is sent without it.
    pub structured: Option<Value>,
    pub is_error: bool,
    /// If the reply is cut, a list in time order keeps its oldest items, and not its newest.
    pub keeps_oldest: bool,
}

impl ToolReply {
    pub fn text(text: impl Into<String>) -> Self {
        Self { blocks: vec![text.into()], ..Self::default() }
    }

    /// A reply with one block of JSON.
    pub fn json(value: &impl Serialize) -> Result<Self> {
        serde_json::to_string(value).map(Self::text).map_err(|error| internal_error(&error))
    }

    pub fn with_block(mut self, block: String) -> Self {
        self.blocks.push(block);
        self
    }

    /// The reply of a failed call, which gives the cause both as text and as structured content.
    pub fn from_error(error: &Error) -> Self {
        let stage = match error.kind {
            ErrorKind::Input => None,
            ErrorKind::Build => Some("compile"),
            ErrorKind::Run => Some("backtest"),
            ErrorKind::Pine => Some("transpile"),
        };
        let heading = stage.map(|stage| format!("engine {stage} failure (exit {}):\n", error.exit_code()));
        let place = error.diagnostics.first().map(|first| &first.place);
        let args: Object = error.args.iter().map(|(name, value)| (name.to_string(), json!(value))).collect();
        let structured = json!({
            "ok": false,
            "error": error.code,
            "message": error.message,
            "hint": error.hint,
            "line": place.map(|place| place.line),
            "column": place.map(|place| place.column),
            "args": args,
            "diagnostics": error.diagnostics,
        });
        let text = format!("{}{error}\ncode: {}", heading.unwrap_or_default(), error.code);
        Self { structured: Some(structured), is_error: true, ..Self::text(text) }
    }
}

pub fn internal_error(cause: &dyn std::fmt::Display) -> Error {
    Error::new(ErrorKind::Run, "harness_internal_error", cause.to_string())
        .hint("this is a bug in pineforge; please report it")
}
