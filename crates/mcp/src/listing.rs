//! Describes the tools to a client. A model reads the whole list in every conversation, so nothing in it is repeated.

use std::sync::Arc;

use pineforge_base::json::Object;
use rmcp::model::{self, ToolAnnotations};
use serde_json::{Value, json};

use super::shrink::json_len;
use super::tool::{Hints, Tool};

/// The fewest bytes for which it is worth sending the model to another tool's description.
const MIN_SAVING: usize = 100;

/// Lists the tools. Arguments that an earlier tool has described keep only their types, and the description names
/// that tool.
pub fn describe(tools: &[Arc<Tool>]) -> Vec<model::Tool> {
    let mut listed: Vec<model::Tool> = Vec::new();
    for tool in tools {
        let mut schema = tool.schema.clone();
        strip(&mut schema);
        let mut sources = Vec::new();
        for earlier in &listed {
            if let Some(Value::Object(arguments)) = schema.get_mut("properties")
                && abbreviate(arguments, &earlier.input_schema["properties"])
            {
                sources.push(&*earlier.name);
            }
        }
        let mut description = tool.description.clone();
        if !sources.is_empty() {
            description += &format!(" Arguments: see {}.", sources.join(" and "));
        }
        let Hints { read_only, destructive, idempotent, open_world, .. } = tool.hints;
        let hints = ToolAnnotations::new().read_only(read_only).destructive(destructive);
        let entry = model::Tool::new(tool.name, description, schema).with_title(tool.title);
        listed.push(entry.with_annotations(hints.idempotent(idempotent).open_world(open_world)));
    }
    listed
}

/// Removes deprecated arguments and the keywords that tell a model nothing, at every depth.
fn strip(schema: &mut Object) {
    schema.retain(|keyword, value| match keyword.as_str() {
        // Gemini refuses every tool of a server that uses this keyword. `Tool::call` refuses unknown names itself.
        "additionalProperties" => false,
        "default" => ![json!(false), json!(0), json!([]), json!({})].contains(value),
        "minimum" => *value != 0,
        _ => true,
    });
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.retain(|_, property| property["deprecated"] != true);
        properties.values_mut().filter_map(Value::as_object_mut).for_each(strip);
    }
    if let Some(Value::Object(items)) = schema.get_mut("items") {
        strip(items);
    }
}

/// Reduces the `arguments` that are also in `described` to their types, if that saves enough. Returns whether it did.
fn abbreviate(arguments: &mut Object, described: &Value) -> bool {
    let repeated: Vec<_> =
        arguments.iter_mut().filter(|(name, schema)| described[name] == **schema).collect();
    let saving: usize =
        repeated.iter().map(|(_, schema)| json_len(schema) - json_len(&type_only(schema))).sum();
    if saving >= MIN_SAVING {
        repeated.into_iter().for_each(|(_, schema)| *schema = type_only(schema));
    }
    saving >= MIN_SAVING
}

/// Keeps `items` too, since some clients refuse a list without it.
fn type_only(schema: &Value) -> Value {
    let kind = schema.get("type").map(|kind| ("type", kind.clone()));
    kind.into_iter().chain(schema.get("items").map(|items| ("items", type_only(items)))).collect()
}
