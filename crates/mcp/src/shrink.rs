//! Shortens any JSON to a given size, and records what it left out.
//!
//! The small fields of an object stay whole, since they summarise the result, and its large ones share the room that
//! is left. A list loses items from one end, and a text loses its middle.

use pineforge_base::json::Object;
use serde_json::Value;

/// A value that would have to be shorter than this is left out.
const MIN_BYTES: usize = 120;
/// When room is short, each field in turn may take this much, so that some stay whole and the rest are left out.
const MIN_FIELD_BYTES: usize = 400;
/// The items of a list are themselves shortened only if each can keep this much.
const MIN_ITEM_BYTES: usize = 4000;
/// Little is kept of a text, so that nobody takes it for the whole.
const MAX_EXCERPT_BYTES: usize = 1200;

pub struct Omission {
    /// The place in the original, as a JSON Pointer.
    pub pointer: String,
    pub description: String,
    pub lost_bytes: usize,
}

pub struct Shrinker {
    /// A list in time order keeps its oldest items, and not its newest.
    pub keeps_oldest: bool,
    pub omissions: Vec<Omission>,
}

/// A field of an object, or an item of a list.
struct Member<'a> {
    value: &'a Value,
    pointer: String,
    /// The bytes of its name and punctuation.
    overhead: usize,
}

impl Shrinker {
    /// Returns as much of `value` as fits in `max_bytes` of compact JSON, or `None` if nothing useful does.
    pub fn shrink(&mut self, value: &Value, max_bytes: usize, pointer: &str) -> Option<Value> {
        let bytes = json_len(value);
        if bytes <= max_bytes {
            return Some(value.clone());
        }
        let has_room = max_bytes >= MIN_BYTES;
        let (kept, description) = match value {
            Value::Object(fields) if has_room => (Some(self.shrink_object(fields, max_bytes, pointer)), None),
            Value::Array(items) if has_room => {
                let (kept, description) = self.shrink_list(items, max_bytes, pointer);
                (Some(kept), description)
            }
            Value::String(text) if has_room => {
                let description = format!("has only the ends of {} characters", text.chars().count());
                (Some(excerpt(text, max_bytes).into()), Some(description))
            }
            _ => (None, Some("is missing".into())),
        };
        let lost_bytes = bytes.saturating_sub(kept.as_ref().map_or(0, json_len));
        self.omissions.extend(description.map(|description| Omission {
            pointer: pointer.into(),
            description,
            lost_bytes,
        }));
        kept
    }

    fn shrink_object(&mut self, fields: &Object, max_bytes: usize, pointer: &str) -> Value {
        let members = fields.iter().map(|(name, value)| Member {
            value,
            pointer: format!("{pointer}/{}", name.replace('~', "~0").replace('/', "~1")),
            overhead: json_len(&name.as_str().into()) + ":,".len(),
        });
        let kept = self.share_room(&members.collect::<Vec<_>>(), max_bytes);
        fields.keys().zip(kept).filter_map(|(name, value)| Some((name.as_str(), value?))).collect()
    }

    /// Returns the shortened list, with a description if it lost items.
    fn shrink_list(&mut self, items: &[Value], max_bytes: usize, pointer: &str) -> (Value, Option<String>) {
        let (total, keeps_newest) = (items.len(), !self.keeps_oldest && is_series(items));
        let nth = |n: usize| &items[if keeps_newest { total - 1 - n } else { n }];
        let mut used = "[]".len();
        let whole = (0..total).take_while(|&n| {
            used += json_len(nth(n)) + ",".len();
            used <= max_bytes
        });
        let whole = whole.count();
        // Where the items are large, as with three studies of many values, it is better to show a part of each.
        let count = whole.max((max_bytes / MIN_ITEM_BYTES).clamp(1, total));
        let start = if keeps_newest { total - count } else { 0 };
        let kept = if count == whole {
            items[start..start + count].into()
        } else {
            let member =
                |index| Member { value: &items[index], pointer: format!("{pointer}/{index}"), overhead: 1 };
            let members: Vec<_> = (start..start + count).map(member).collect();
            self.share_room(&members, max_bytes).into_iter().flatten().collect()
        };
        let end = if keeps_newest { "last" } else { "first" };
        (kept, (count < total).then(|| format!("has only the {end} {count} of {total} items")))
    }

    /// Serves the members from the smallest up, each with an equal share of the room that is left.
    fn share_room(&mut self, members: &[Member], max_bytes: usize) -> Vec<Option<Value>> {
        let sizes = members.iter().map(|member| member.overhead + json_len(member.value));
        let mut by_size: Vec<_> = sizes.zip(0..).collect();
        by_size.sort_unstable();
        let (mut kept, mut room) = (vec![None; members.len()], max_bytes - "{}".len());
        for (served, (bytes, index)) in by_size.into_iter().enumerate() {
            let (Member { value, pointer, overhead }, waiting) = (&members[index], members.len() - served);
            // A list loses least by being cut, so anything else stays whole if that leaves room for the rest.
            let stays_whole = !value.is_array() && bytes + waiting * MIN_FIELD_BYTES <= room * 2 / 3;
            let share = if stays_whole { bytes } else { (room / waiting).max(MIN_FIELD_BYTES.min(room)) };
            kept[index] = self.shrink(value, share.saturating_sub(*overhead), pointer);
            room -= kept[index].as_ref().map_or(0, |value| overhead + json_len(value));
        }
        kept
    }
}

/// Whether a list runs from old to new, as bars and trades do. A list of bare numbers is taken to.
fn is_series(items: &[Value]) -> bool {
    let times: Vec<_> = items.iter().filter_map(first_time).collect();
    // Trades are in the order of their exits, so a few of their entries may be out of order.
    let steps_back = times.windows(2).filter(|pair| pair[1] < pair[0]).count();
    let is_in_time_order = times.first() < times.last() && steps_back * 4 < times.len();
    (times.len() * 2 > items.len() && is_in_time_order)
        || items.iter().all(|item| item.is_number() || item.is_null())
}

/// Finds the first Unix time or ISO date in `value`, and returns it in a form that sorts.
fn first_time(value: &Value) -> Option<(i64, &str)> {
    match value {
        Value::Number(number) => {
            number.as_i64().filter(|time| time.unsigned_abs() >= 100_000_000).map(|time| (time, ""))
        }
        Value::String(text) => {
            matches!(text.as_bytes(), [b'1' | b'2', _, _, _, b'-', _, _, b'-', ..]).then_some((0, text))
        }
        Value::Array(items) => items.iter().find_map(first_time),
        Value::Object(fields) => fields.values().find_map(first_time),
        Value::Null | Value::Bool(_) => None,
    }
}

/// Keeps the two ends of a text. The mark between them also stops cut code from compiling.
fn excerpt(text: &str, max_bytes: usize) -> String {
    const MARK: &str = "\n[... INCOMPLETE: the middle of this text is left out ...]\n";
    let room = max_bytes.min(MAX_EXCERPT_BYTES) - json_len(&MARK.into());
    let head = fitting_len(&mut text.chars(), room - room / 4);
    let tail = fitting_len(&mut text.chars().rev(), room / 4);
    [&text[..head], MARK, &text[text.len() - tail..]].concat()
}

/// Returns the length in UTF-8 of as many `characters` as take `max_bytes` inside a JSON string.
pub fn fitting_len(characters: &mut dyn Iterator<Item = char>, max_bytes: usize) -> usize {
    let mut used = 0;
    let fitting = characters.take_while(|character| {
        used += match character {
            '"' | '\\' | '\n' | '\r' | '\t' => 2,
            '\0'..' ' => 6,
            _ => character.len_utf8(),
        };
        used <= max_bytes
    });
    fitting.map(char::len_utf8).sum()
}

pub fn json_len(value: &Value) -> usize {
    value.to_string().len()
}
