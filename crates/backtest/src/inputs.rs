//! Finds a script's inputs by the names that users give, and parses and formats their values.
//!
//! An input's *slot* is its index in the script's list of inputs. A *key* is a user's name for an input: its title,
//! its variable, `group/title`, or `#position` counted from 1.

use pineforge_base::error::Result;
use pineforge_data::bars::cells::format_time;
use pineforge_data::market::parse_instant;
use pineforge_runtime::broker::Settings;
use pineforge_runtime::engine::InputValue;
use pineforge_runtime::market::{Market, Source, Timeframe};
use pineforge_transpiler::interface::{Constant, Input, InputKind};
use serde_json::{Value, json};

use super::{setting_rejected, suggest};

/// A source input's value that starts with this names an extra column of the bars.
const COLUMN_PREFIX: &str = "column:";

/// Returns the slots that `key` could mean. The first kind of match that finds any wins: title, variable,
/// `group/title`, `#position`, and last the title without regard to case or surrounding spaces.
fn matching_slots(inputs: &[Input], key: &str) -> Vec<usize> {
    type KeyMatcher<'a> = &'a dyn Fn(usize, &Input) -> bool;
    let matchers: [KeyMatcher; 5] = [
        &|_, input| input.title == key,
        &|_, input| input.variable.as_deref() == Some(key),
        &|_, input| grouped_title(input).as_deref() == Some(key),
        &|slot, _| key.strip_prefix('#').and_then(|number| number.parse().ok()) == Some(slot + 1),
        &|_, input| input.title.trim().to_lowercase() == key.trim().to_lowercase(),
    ];
    let slots_by_matcher = matchers
        .map(|is_match| (0..inputs.len()).filter(|&slot| is_match(slot, &inputs[slot])).collect::<Vec<_>>());
    slots_by_matcher.into_iter().find(|slots| !slots.is_empty()).unwrap_or_default()
}

fn grouped_title(input: &Input) -> Option<String> {
    Some(format!("{}/{}", input.group.as_ref()?, input.title))
}

/// Returns the slot of the input that `key` names, or an error if it names none or several.
pub fn find_slot(inputs: &[Input], key: &str) -> Result<usize> {
    let keys = |slots: &[usize]| slots.iter().map(|&slot| unique_key(inputs, slot)).collect::<Vec<_>>();
    match matching_slots(inputs, key).as_slice() {
        [slot] => Ok(*slot),
        [] => {
            let names =
                inputs.iter().flat_map(|input| [Some(input.title.as_str()), input.variable.as_deref()]);
            let is_setting = Settings::NAMES.contains(&key);
            let hint = is_setting.then(|| format!("`{key}` is an argument of strategy(), so use --set"));
            let hint = hint.or_else(|| suggest(key, names.flatten()));
            Err(setting_rejected("unknown_key", key, format!("the script has no input called `{key}`"))
                .hint(hint.unwrap_or_else(|| "`pineforge inspect SCRIPT` lists its inputs".into())))
        }
        slots => {
            Err(setting_rejected("ambiguous_key", key, format!("{} inputs are called `{key}`", slots.len()))
                .hint(format!("name one of them as `{}`", keys(slots).join("`, `"))))
        }
    }
}

/// Refuses two different `keys` that name one input, since one of their values would be ignored.
pub fn check_distinct(inputs: &[Input], keys: &mut dyn Iterator<Item = &String>) -> Result<()> {
    let mut first_keys = vec![None; inputs.len()];
    for key in keys {
        let first = *first_keys[find_slot(inputs, key)?].get_or_insert(key);
        if first != key {
            let message = format!("`{first}` and `{key}` name the same input");
            return Err(setting_rejected("duplicate_key", key, message).hint("give only one of them"));
        }
    }
    Ok(())
}

/// Returns a key that names only the input at `slot`: its title, variable, `group/title` or else its `#position`.
pub fn unique_key(inputs: &[Input], slot: usize) -> String {
    let input = &inputs[slot];
    let candidates = [Some(input.title.clone()), input.variable.clone(), grouped_title(input)];
    let is_unique = |key: &String| !key.trim().is_empty() && matching_slots(inputs, key) == [slot];
    candidates.into_iter().flatten().find(is_unique).unwrap_or_else(|| format!("#{}", slot + 1))
}

/// Splits `KEY=VALUE`, where either side may contain an equals sign. The split is at the first sign that follows
/// the key of an input, or else at the very first.
pub fn split_assignment<'a>(inputs: &[Input], text: &'a str) -> Option<(&'a str, &'a str)> {
    let mut splits = text.match_indices('=').map(|(at, _)| (&text[..at], &text[at + 1..]));
    splits.find(|(key, _)| !matching_slots(inputs, key).is_empty()).or_else(|| text.split_once('='))
}

/// Refuses `values` that name a column which `market` lacks.
pub(crate) fn check_columns(values: &[InputValue], market: &Market) -> Result<()> {
    values.iter().try_for_each(|value| match value {
        InputValue::Column(name) if market.columns.iter().all(|column| column.name != *name) => {
            Err(setting_rejected(
                "unknown_column",
                name,
                format!("the column `{name}` was not loaded with the bars"),
            )
            .hint(format!(
                "add --column \"{name}\", or in MCP list it in `columns`; the chart reads no columns"
            )))
        }
        _ => Ok(()),
    })
}

pub fn value_of(constant: &Constant) -> InputValue {
    match constant {
        Constant::Na => InputValue::Na,
        Constant::Bool(flag) => InputValue::Bool(*flag),
        Constant::Number(number) => InputValue::Number(*number),
        Constant::Text(text) => InputValue::Text(text.clone()),
        Constant::Color(rgba) => InputValue::Color(*rgba),
    }
}

/// Returns the values that `input` may take, or an empty list if it is not limited to a list.
/// The value of an enum or source input is the index of its member or source.
pub fn options(input: &Input) -> Vec<InputValue> {
    let count = match &input.kind {
        _ if !input.options.is_empty() => return input.options.iter().map(value_of).collect(),
        InputKind::Enum(members) => members.len(),
        InputKind::Source => Source::ALL.iter().take_while(|(_, source)| *source != Source::Time).count(),
        _ => 0,
    };
    (0..count).map(|position| InputValue::Number(position as f64)).collect()
}

/// Reads `text` as a value of `input`, and checks it against the input's limits.
pub fn parse(input: &Input, key: &str, text: &str) -> Result<InputValue> {
    let refuse = |reason: &str, rule: String| {
        setting_rejected(reason, key, format!("the input `{key}` must be {rule}, not `{text}`"))
    };
    let is_source = matches!(input.kind, InputKind::Source);
    if let Some(name) = text.trim().strip_prefix(COLUMN_PREFIX).filter(|_| is_source) {
        return Ok(InputValue::Column(name.trim().into()));
    }
    let options = options(input);
    if !options.is_empty() {
        let names: Vec<_> = options.iter().map(|option| to_text(input, option)).collect();
        let exact = parse_by_kind(&input.kind, text).ok().filter(|value| options.contains(value));
        let mut caseless = (0..names.len()).filter(|&at| names[at].trim().eq_ignore_ascii_case(text.trim()));
        let only_caseless =
            caseless.next().filter(|_| caseless.next().is_none()).map(|at| options[at].clone());
        return exact.or(only_caseless).ok_or_else(|| {
            let mut error = refuse("invalid_input_option", format!("one of `{}`", names.join("`, `")));
            let as_column = || format!("to read a column of the bars, write `{COLUMN_PREFIX}{text}`");
            error.hint =
                suggest(text, names.iter().map(String::as_str)).or_else(|| is_source.then(as_column));
            error
        });
    }
    let value = parse_by_kind(&input.kind, text).map_err(|(reason, rule)| refuse(reason, rule.into()))?;
    match (&value, input.min, input.max) {
        (&InputValue::Number(number), Some(min), _) if number < min => {
            Err(refuse("value_below_minimum", format!("at least {min}")))
        }
        (&InputValue::Number(number), _, Some(max)) if number > max => {
            Err(refuse("value_above_maximum", format!("at most {max}")))
        }
        _ => Ok(value),
    }
}

/// Reads a date or Unix milliseconds. `whole` is the text as a whole number, if it is one.
fn parse_time(text: &str, whole: Option<f64>) -> Option<f64> {
    whole.filter(|_| is_surely_milliseconds(text)).or_else(|| Some(parse_instant(text).ok()? as f64))
}

/// Whether `digits` cannot have been meant as a date such as 202402031330, or as another unit of Unix time.
fn is_surely_milliseconds(digits: &str) -> bool {
    match digits.trim_start_matches('-').len() {
        12 | 14 => !digits.starts_with("19") && !digits.starts_with("20"),
        11 | 13 | 15 => true,
        _ => digits == "0",
    }
}

/// Parses `raw` as a value of `kind`. The error holds a reason code, and a description of the expected value.
fn parse_by_kind(kind: &InputKind, raw: &str) -> Result<InputValue, (&'static str, &'static str)> {
    let text = raw.trim();
    let number = text.parse::<f64>().ok().filter(|number| number.is_finite());
    let whole = number.filter(|number| number.fract() == 0.0);
    let position = |index: Option<usize>| {
        index.map(|at| InputValue::Number(at as f64)).ok_or(("invalid_input_option", "one of its options"))
    };
    match kind {
        InputKind::Int => whole.map(InputValue::Number).ok_or(("expected_integer", "a whole number")),
        InputKind::Float | InputKind::Price => {
            number.map(InputValue::Number).ok_or(("expected_number", "a number such as 1.5"))
        }
        InputKind::Time => parse_time(text, whole)
            .map(InputValue::Number)
            .ok_or(("expected_time", "a date such as 2024-01-31, or Unix milliseconds")),
        InputKind::Bool => match text.to_ascii_lowercase().as_str() {
            "true" | "1" | "on" | "yes" => Ok(InputValue::Bool(true)),
            "false" | "0" | "off" | "no" => Ok(InputValue::Bool(false)),
            _ => Err(("expected_boolean", "true or false")),
        },
        InputKind::Color => {
            parse_color(text).map(InputValue::Color).ok_or(("expected_color", "#RRGGBB or #RRGGBBAA"))
        }
        InputKind::Timeframe if text.is_empty() || text.parse::<Timeframe>().is_ok() => {
            Ok(InputValue::Text(text.into()))
        }
        InputKind::Timeframe => Err(("expected_timeframe", "a Pine timeframe such as 60, 240, 1D or 1W")),
        InputKind::Symbol | InputKind::Session => Ok(InputValue::Text(text.into())),
        InputKind::String | InputKind::TextArea => Ok(InputValue::Text(raw.into())),
        InputKind::Source => position(Source::ALL.iter().position(|(name, _)| *name == text)),
        InputKind::Enum(members) => {
            let name = text.rsplit('.').next().unwrap_or(text);
            let by_name = |name| members.iter().position(|member| member.0 == name);
            let by_title = members.iter().position(|member| member.1 == raw);
            position(by_name(text).or(by_title).or(by_name(name)))
        }
    }
}

/// Parses `#RRGGBB`, `#RRGGBBAA`, or ARGB as a decimal number, and returns RGBA.
pub fn parse_color(text: &str) -> Option<u32> {
    match text.strip_prefix('#') {
        Some(hex) if hex.len() == 6 => Some(u32::from_str_radix(hex, 16).ok()? << 8 | 0xFF),
        Some(hex) if hex.len() == 8 => u32::from_str_radix(hex, 16).ok(),
        Some(_) => None,
        None => Some(text.parse::<u32>().ok()?.rotate_left(8)),
    }
}

pub fn to_json(input: &Input, value: &InputValue) -> Value {
    match (value, &input.kind) {
        (InputValue::Na, _) => Value::Null,
        (InputValue::Bool(flag), _) => json!(flag),
        (InputValue::Text(text), _) => json!(text),
        (InputValue::Column(name), _) => json!(format!("{COLUMN_PREFIX}{name}")),
        (InputValue::Color(rgba), _) => json!(format!("#{rgba:08X}")),
        (&InputValue::Number(at), InputKind::Source) => {
            json!(Source::ALL.get(at as usize).map(|source| source.0))
        }
        (&InputValue::Number(at), InputKind::Enum(members)) => {
            json!(members.get(at as usize).map(|member| &member.0))
        }
        (&InputValue::Number(number), InputKind::Int | InputKind::Time) if number.fract() == 0.0 => {
            json!(number as i64)
        }
        (InputValue::Number(number), _) => json!(number),
    }
}

/// Formats `value` as text that [`parse`] can read back.
pub fn to_text(input: &Input, value: &InputValue) -> String {
    match to_json(input, value) {
        Value::String(text) => text,
        Value::Null => "na".into(),
        Value::Number(time)
            if input.kind == InputKind::Time && !is_surely_milliseconds(&time.to_string()) =>
        {
            time.as_i64().map_or_else(|| time.to_string(), format_time)
        }
        other => other.as_f64().map_or_else(|| other.to_string(), |number| number.to_string()),
    }
}

/// Returns the word that follows `input.` in Pine, such as `int`.
pub fn type_name(kind: &InputKind) -> &'static str {
    match kind {
        InputKind::Int => "int",
        InputKind::Float => "float",
        InputKind::Price => "price",
        InputKind::Time => "time",
        InputKind::Bool => "bool",
        InputKind::Color => "color",
        InputKind::String => "string",
        InputKind::TextArea => "text_area",
        InputKind::Symbol => "symbol",
        InputKind::Timeframe => "timeframe",
        InputKind::Session => "session",
        InputKind::Source => "source",
        InputKind::Enum(_) => "enum",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn input(title: &str, variable: Option<&str>, group: Option<&str>, kind: InputKind) -> Input {
        Input {
            title: title.into(),
            variable: variable.map(Into::into),
            group: group.map(Into::into),
            tooltip: None,
            kind,
            default: Constant::Na,
            min: None,
            max: None,
            step: None,
            options: Vec::new(),
            line: 1,
        }
    }

    fn reason<T: std::fmt::Debug>(result: Result<T>) -> String {
        result.unwrap_err().args[0].1.clone()
    }

    #[test]
    fn every_input_has_a_unique_key() {
        let inputs = [
            input("Length", Some("fast"), None, InputKind::Int),
            input("Length", None, Some("Slow"), InputKind::Int),
            input("", None, None, InputKind::Bool),
            input("RSI >= level", None, None, InputKind::Float),
        ];
        let keys: Vec<_> = (0..4).map(|slot| unique_key(&inputs, slot)).collect();
        assert_eq!(keys, ["fast", "Slow/Length", "#3", "RSI >= level"]);
        assert!(keys.iter().enumerate().all(|(slot, key)| find_slot(&inputs, key).unwrap() == slot));
        assert_eq!(reason(find_slot(&inputs, "Length")), "ambiguous_key");
        assert_eq!(find_slot(&inputs, "Lenght").unwrap_err().hint.unwrap(), "did you mean `Length`?");
        assert_eq!(split_assignment(&inputs, "RSI >= level=70"), Some(("RSI >= level", "70")));
        assert_eq!(split_assignment(&inputs, "fast=a=b"), Some(("fast", "a=b")));
    }

    #[test]
    fn values_are_checked_against_limits() {
        let length = Input { min: Some(1.0), max: Some(9.0), ..input("n", None, None, InputKind::Int) };
        assert_eq!(parse(&length, "n", " 9 ").unwrap(), InputValue::Number(9.0));
        for (text, expected) in [
            ("0", "value_below_minimum"),
            ("10", "value_above_maximum"),
            ("1.5", "expected_integer"),
            ("NaN", "expected_integer"),
        ] {
            assert_eq!(reason(parse(&length, "n", text)), expected);
        }
        let options = vec![Constant::Text("SMA".into()), Constant::Text("EMA".into())];
        let mode = Input { options, ..input("m", None, None, InputKind::String) };
        assert_eq!(parse(&mode, "m", "ema").unwrap(), InputValue::Text("EMA".into()));
        assert_eq!(reason(parse(&mode, "m", "WMA")), "invalid_input_option");
    }

    #[test]
    fn formatted_values_parse_back_to_the_same_value() {
        let sides = InputKind::Enum(vec![("up".into(), "Long only".into()), ("down".into(), "Short".into())]);
        for (kind, typed, shown) in [
            (InputKind::Color, "#ff0000", "#FF0000FF"),
            (InputKind::Color, "4278190335", "#0000FFFF"),
            (InputKind::Time, "2024-01-01", "1704067200000"),
            (InputKind::Source, "HL2", "hl2"),
            (InputKind::Source, "column: My signal", "column:My signal"),
            (InputKind::Float, "2.0", "2"),
            (InputKind::Bool, "True", "true"),
            (sides.clone(), "Long only", "up"),
            (sides, "Side.down", "down"),
        ] {
            let input = input("x", None, None, kind);
            let value = parse(&input, "x", typed).unwrap();
            assert_eq!(to_text(&input, &value), shown);
            assert_eq!(parse(&input, "x", shown).unwrap(), value);
        }
    }

    #[test]
    fn a_time_in_digits_is_a_date_or_milliseconds_but_never_seconds() {
        let time = |text: &str| parse(&input("Start", None, None, InputKind::Time), "Start", text);
        for text in ["2024-02-03T13:30", "202402031330", "20240203133000", "1706967000000"] {
            assert_eq!(time(text).unwrap(), InputValue::Number(1_706_967_000_000.0), "{text}");
        }
        assert_eq!(time("946684800000").unwrap(), time("20000101").unwrap());
        for text in ["1706967000", "946684800", "202402301330", "20240230133000", "1706967000000000"] {
            assert_eq!(reason(time(text)), "expected_time", "{text}");
        }
        for date in
            ["1970-01-01", "1970-01-02", "1970-01-20T00:00:01", "1969-12-31", "1976-05-31", "1900-01-01"]
        {
            let value = time(date).unwrap();
            let text = to_text(&input("Start", None, None, InputKind::Time), &value);
            assert_eq!(time(&text).unwrap(), value, "{date} as {text}");
        }
    }
}
