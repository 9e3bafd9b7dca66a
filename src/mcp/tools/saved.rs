//! The tool that reads a saved result, for clients that cannot read files.

use std::collections::BTreeMap;
use std::path::Path;

use pineforge_base::call::Call;
use pineforge_base::error::{Error, Result, invalid};
use pineforge_base::files::read_text;
use pineforge_base::json::joined;
use pineforge_mcp::{Hints, SAVED_REPLIES, Tool, ToolReply, page_of_items, page_of_text};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::value::RawValue;
use serde_json::{Value, json};

use crate::mcp::report_files::OwnFile;

pub fn tools() -> Vec<Tool> {
    // Its calls are queued, since a report can take seconds to read.
    let hints = Hints { queued: true, ..Hints::LOOKUP };
    vec![Tool::new("read_result", "Read a saved result", hints, read).reading_saved_replies()]
}

/// Pages through a list or text in the file of a long result.
#[derive(Deserialize, JsonSchema)]
struct ReadResultArgs {
    path: String,
    /// A JSON Pointer, such as /results.
    #[serde(default)]
    pointer: String,
    /// Items or characters to skip.
    #[serde(default)]
    offset: usize,
}

fn read(call: &Call, args: ReadResultArgs) -> Result<ToolReply> {
    let path = call.input(&args.path)?;
    let is_reply =
        call.workspace().resolve(Path::new(SAVED_REPLIES)).is_ok_and(|folder| path.starts_with(folder));
    if !is_reply && !OwnFile::JsonReport.is_at(&path) {
        return Err(Error::unreadable(&path, "it is not a result that a tool saved"));
    }
    let text = read_text(&path)?;
    // The JSON stays as text, since a whole report would take many times the memory as a `Value`.
    let mut part: &RawValue = serde_json::from_str(&text).map_err(|error| Error::unreadable(&path, error))?;
    for step in args.pointer.strip_prefix('/').unwrap_or(&args.pointer).split_terminator('/') {
        let step = step.replace("~1", "/").replace("~0", "~");
        let child = fields(part).and_then(|fields| fields.get(&step).copied());
        part = child.or_else(|| items(part)?.get(step.parse::<usize>().ok()?).copied()).ok_or_else(|| {
            invalid("pointer", format!("the result has no `{step}` there"))
                .hint("a shorter `pointer` shows what it has")
        })?;
    }
    ToolReply::json(&page(call, part, args.offset))
}

fn page(call: &Call, part: &RawValue, offset: usize) -> Value {
    let position = |total: usize, returned: usize| {
        let next_offset = Some(offset + returned).filter(|&next| next < total);
        json!({"total": total, "offset": offset, "returned": returned, "next_offset": next_offset})
    };
    if let Some(items) = items(part) {
        let page = page_of_items(call, &mut items.iter().skip(offset).map(|item| json!(item)));
        return joined([position(items.len(), page.len()), json!({"items": page})]);
    }
    if let Ok(text) = serde_json::from_str::<String>(part.get()) {
        let rest = text.char_indices().nth(offset).map_or("", |(start, _)| &text[start..]);
        let page = page_of_text(call, rest);
        return joined([position(text.chars().count(), page.chars().count()), json!({"part_of_text": page})]);
    }
    match fields(part).filter(|_| part.get().len() > call.limits().reply_bytes()) {
        Some(fields) => json!({
            "note": "This object is too long for a reply. Add one of its fields to `pointer`.",
            "field_bytes": fields.into_iter().map(|(name, field)| (name, field.get().len())).collect::<Value>(),
        }),
        None => json!({"value": part}),
    }
}

fn fields(json: &RawValue) -> Option<BTreeMap<String, &RawValue>> {
    serde_json::from_str(json.get()).ok()
}

fn items(json: &RawValue) -> Option<Vec<&RawValue>> {
    serde_json::from_str(json.get()).ok()
}
