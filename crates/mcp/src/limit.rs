//! Keeps every reply within the inline limit. A longer one is saved in a file, and then cut.

use std::cmp::Reverse;

use pineforge_base::call::Call;
use pineforge_base::error::Result;
use pineforge_base::files::{unique_json_name, write_atomically};
use pineforge_base::json::{Object, joined};
use serde_json::{Value, json};

use super::shrink::{Omission, Shrinker, fitting_len, json_len};
use super::tool::ToolReply;

/// The folder of the workspace that holds the whole of each reply that was cut.
pub const SAVED_REPLIES: &str = ".pineforge/replies";

/// The room that a page leaves for its counts and offsets.
const PAGE_HEAD_BYTES: usize = 400;
const MAX_OMISSION_BYTES: usize = 1500;

/// Counts the text blocks and the structured content together. Clients count pictures apart.
pub fn fits(reply: &ToolReply, call: &Call) -> bool {
    let bytes = reply.blocks.iter().map(String::len).chain(reply.structured.iter().map(json_len));
    bytes.sum::<usize>() <= call.limits().reply_bytes()
}

/// Turns the reply of `tool` into one block of JSON that fits. `reader` names the tool that can read the rest.
pub fn cut(reply: ToolReply, call: &Call, tool: &str, reader: Option<&str>) -> ToolReply {
    let ToolReply { blocks, images, structured, is_error, keeps_oldest } = reply;
    let is_structured = structured.is_some();
    // Structured content is sent as text too, so it can have only half of the room.
    let max_bytes = call.limits().reply_bytes() / if is_structured { 2 } else { 1 };
    let mut result = to_object(blocks, structured);
    if json_len(&result) > max_bytes {
        result = truncate(&result, max_bytes, keeps_oldest, explain(save(&result, call, tool), reader));
    }
    ToolReply {
        blocks: vec![result.to_string()],
        images,
        structured: is_structured.then_some(result),
        is_error,
        keeps_oldest,
    }
}

fn to_object(blocks: Vec<String>, structured: Option<Value>) -> Value {
    let parse = |block: String| serde_json::from_str(&block).unwrap_or(Value::String(block));
    let mut parts: Vec<Value> =
        structured.map_or_else(|| blocks.into_iter().map(parse).collect(), |one| vec![one]);
    match &mut parts[..] {
        [object @ Value::Object(_)] => object.take(),
        [one] => json!({"result": one}),
        several => json!({"result": several}),
    }
}

/// Writes the result with indentation, for clients that read files by the line. Returns the file's name.
fn save(result: &Value, call: &Call, tool: &str) -> Result<String> {
    let path = call.output(&format!("{SAVED_REPLIES}/{}", unique_json_name(tool)))?;
    write_atomically(&path, |file| write!(file, "{result:#}"))?;
    Ok(call.workspace().name(&path))
}

fn explain(saved: Result<String>, reader: Option<&str>) -> Value {
    let remedy = match (&saved, reader) {
        (Ok(_), Some(reader)) => {
            format!("The whole is in the file at `path`, which {reader} reads by `pointer`.")
        }
        (Ok(_), None) => "The whole is in the file at `path`. If you cannot read files, ask for less.".into(),
        (Err(error), _) => format!("Ask for less, since the whole was not saved: {:.150}", error.message),
    };
    let note = format!(
        "This reply was too long, and is incomplete as `left_out` says. Its counts are of the whole. Never write \
         back a text that was cut. {remedy}"
    );
    json!({"note": note, "path": saved.ok(), "left_out": {}})
}

/// Shrinks `result`, and starts it with `truncation`, so that a model reads that first.
fn truncate(result: &Value, max_bytes: usize, keeps_oldest: bool, truncation: Value) -> Value {
    let mut head = json!({"truncated": true, "truncation": truncation});
    let omission_bytes = (max_bytes / 6).min(MAX_OMISSION_BYTES);
    let mut shrinker = Shrinker { keeps_oldest, omissions: Vec::new() };
    let kept = shrinker.shrink(result, max_bytes.saturating_sub(json_len(&head) + omission_bytes), "");
    head["truncation"]["left_out"] = list_omissions(shrinker.omissions, omission_bytes);
    // The first copy of the head sets the order of the fields, and the second their values.
    joined([head.clone(), kept.unwrap_or_default(), head])
}

/// Describes the largest omissions by their pointers, and counts the others.
fn list_omissions(mut omissions: Vec<Omission>, max_bytes: usize) -> Value {
    const COUNT_BYTES: usize = 30;
    omissions.sort_by_key(|omission| Reverse(omission.lost_bytes));
    let (mut listed, mut room, mut others) = (Object::new(), max_bytes - COUNT_BYTES, 0);
    for Omission { pointer, description, .. } in omissions {
        match room.checked_sub(json_len(&json!([pointer, description]))) {
            Some(left) => {
                room = left;
                listed.insert(pointer, description.into());
            }
            None => others += 1,
        }
    }
    if others > 0 {
        listed.insert("other_places".into(), others.into());
    }
    listed.into()
}

/// Takes as many `items` as fit in a reply, and at least one, so that a tool which pages can say where to go on.
pub fn page_of_items(call: &Call, items: &mut dyn Iterator<Item = Value>) -> Vec<Value> {
    let (mut page, mut used) = (Vec::new(), PAGE_HEAD_BYTES);
    for item in items {
        used += json_len(&item) + ",".len();
        if used > call.limits().reply_bytes() && !page.is_empty() {
            break;
        }
        page.push(item);
    }
    page
}

/// Returns as much of the start of `text` as fits in a reply, in whole lines where it can.
pub fn page_of_text<'a>(call: &Call, text: &'a str) -> &'a str {
    let page = &text[..fitting_len(&mut text.chars(), call.limits().reply_bytes() - PAGE_HEAD_BYTES)];
    page.rfind('\n').filter(|_| page.len() < text.len()).map_or(page, |end| &page[..=end])
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::Path;
    use std::sync::Arc;

    use fastrand::Rng;
    use pineforge_base::call::{CallConfig, CallLimits};
    use pineforge_base::workspace::Workspace;

    use super::*;

    fn call_in(folder: &Path, inline_bytes: usize) -> Call {
        let limits = CallLimits { inline_bytes, ..Call::for_command().unwrap().limits() };
        Call::new(Arc::new(CallConfig { workspace: Workspace::new(folder, true, None).unwrap(), limits }))
    }

    fn cut_json(result: &Value) -> Value {
        let folder = tempfile::tempdir().unwrap();
        let reply =
            cut(ToolReply::json(result).unwrap(), &call_in(folder.path(), 10_000), "tool", Some("reader"));
        serde_json::from_str(&reply.blocks.concat()).unwrap()
    }

    fn random_text(rng: &mut Rng, bytes: usize) -> String {
        (0..bytes / 2)
            .map(|_| rng.choice(['a', ' ', '"', '\\', '\n', '\u{1}', '/', '~', 'é', '🚀']).unwrap())
            .collect()
    }

    fn random_json(rng: &mut Rng, bytes: usize, depth: u32) -> Value {
        let count = rng.choice([1, 2, 5, 40, 600]).unwrap().min(bytes / 8 + 1);
        let child = |rng: &mut Rng| {
            let bytes = rng.usize(..=2 * bytes / count);
            random_json(rng, bytes, depth + 1)
        };
        match rng.u8(..5) {
            _ if bytes < 16 => json!(rng.i64(..)),
            0 | 1 if depth < 5 => (0..count).map(|_| child(rng)).collect(),
            2 | 3 if depth < 5 => {
                let name_bytes = if rng.u8(..20) == 0 { bytes / count } else { 12 };
                (0..count).map(|_| (random_text(rng, name_bytes), child(rng))).collect()
            }
            _ => random_text(rng, bytes).into(),
        }
    }

    #[test]
    fn any_reply_is_cut_to_json_that_fits_and_nothing_is_lost() {
        let folder = tempfile::tempdir().unwrap();
        for seed in 0..200 {
            let rng = &mut Rng::with_seed(seed);
            let limit = rng.usize(CallLimits::MIN_REPLY_BYTES..12_000);
            let whole = json!({"data": random_json(rng, 2 * limit, 0), "count": seed});
            let structured = rng.bool().then(|| whole.clone());
            let (call, reply) =
                (call_in(folder.path(), limit), ToolReply { structured, ..ToolReply::json(&whole).unwrap() });
            if fits(&reply, &call) {
                continue;
            }
            let reply = cut(reply, &call, "tool", Some("reader"));
            let result: Value = serde_json::from_str(&reply.blocks.concat()).unwrap();
            assert!(fits(&reply, &call) && result["count"] == seed, "seed {seed}");
            assert!(reply.structured.is_none_or(|structured| structured == result), "seed {seed}");

            let saved = fs::read(folder.path().join(result["truncation"]["path"].as_str().unwrap())).unwrap();
            assert_eq!(serde_json::from_slice::<Value>(&saved).unwrap(), whole, "seed {seed}");
            let left_out = result["truncation"]["left_out"].as_object().unwrap();
            let is_place = |pointer: &String| pointer == "other_places" || whole.pointer(pointer).is_some();
            assert!(!left_out.is_empty() && left_out.keys().all(is_place), "seed {seed}");
        }
    }

    #[test]
    fn a_series_keeps_its_newest_items_and_a_ranking_its_first() {
        let list = |item: fn(i64) -> Value| (0..2000).map(item).collect::<Vec<_>>();
        let bars = list(|n| json!([format!("{}-01-01T00:00:00Z", 1000 + n), 1.5]));
        let trades = list(|n| json!({"n": n, "entry": {"time": 1_700_000_000_000 + n - n % 10 / 9 * 5}}));
        let ranking = list(|n| json!({"rank": n, "time": 1_700_000_000_000 + n * 7 % 13}));
        let result =
            cut_json(&json!({"bars": bars, "trades": trades, "ranking": ranking, "truncated": false}));
        let kept = |name: &str| result[name].as_array().filter(|kept| kept.len() > 20).unwrap();
        assert!(
            bars.ends_with(kept("bars"))
                && trades.ends_with(kept("trades"))
                && ranking.starts_with(kept("ranking"))
        );
        let description = format!("has only the last {} of 2000 items", kept("bars").len());
        assert_eq!(
            json!([result["truncated"], result["truncation"]["left_out"]["/bars"]]),
            json!([true, description])
        );
    }

    #[test]
    fn each_of_a_few_large_items_keeps_a_part() {
        let study = |name| json!({"name": name, "values": Vec::from_iter(0..5000)});
        let result = cut_json(&json!({"studies": [study("a"), study("b")]}));
        assert_eq!(result["studies"][1]["name"], "b");
        assert_eq!(result["studies"][1]["values"].as_array().unwrap().last().unwrap(), 4999);
    }

    #[test]
    fn a_cut_text_cannot_pass_for_the_whole() {
        let result = cut_json(&json!({"source": "plot(close)\n".repeat(1000)}));
        let source = result["source"].as_str().unwrap();
        assert!(source.len() < 1200 && source.contains("INCOMPLETE"));
    }

    #[test]
    fn a_reply_that_cannot_be_saved_says_so_and_still_fits() {
        let folder = tempfile::tempdir().unwrap();
        fs::write(folder.path().join(".pineforge"), "").unwrap();
        let call = call_in(folder.path(), 1);
        let reply =
            cut(ToolReply::from_error(&crate::internal_error(&"a".repeat(9000))), &call, "tool", None);
        assert!(fits(&reply, &call) && reply.is_error && reply.blocks[0].contains("was not saved"));
        assert_eq!(reply.structured.unwrap()["error"], "harness_internal_error");
    }
}
