//! Fills the `{{placeholders}}` of a message, so that no value can change the shape of a JSON body.

use serde::de::IgnoredAny;
use serde_json::Value;

/// Fills `{{name}}` placeholders. A name without a value stays as written, and values are not searched again.
///
/// In a template that is a JSON object or array, a value inside a string is escaped. One outside a string goes in
/// as it is if it is one JSON value, `NaN` becomes `null`, and anything else is quoted.
///
/// ```
/// # use pineforge_live::delivery::fill_template;
/// let value = |name: &str| Some(if name == "close" { "1.5" } else { r#"a "b""# }.to_owned());
/// assert_eq!(fill_template("{{id}} at {{close}}", &value), r#"a "b" at 1.5"#);
/// assert_eq!(fill_template(r#"["{{id}}",{{close}}]"#, &value), r#"["a \"b\"",1.5]"#);
/// ```
pub fn fill_template(template: &str, value: &dyn Fn(&str) -> Option<String>) -> String {
    // Some editors begin a file with a byte order mark, which would hide that it is JSON.
    let template = template.trim_start_matches('\u{feff}');
    if is_json(template) { fill_json(template, value) } else { fill_text(template, value) }
}

pub(super) fn placeholder_names(template: &str) -> impl Iterator<Item = &str> {
    pieces(template).filter_map(|piece| piece.name)
}

/// A run of literal text, and the placeholder that follows it.
struct Piece<'a> {
    literal: &'a str,
    name: Option<&'a str>,
}

/// Splits a template. A placeholder is the innermost pair of double braces, so JSON's own may stand beside it.
fn pieces(template: &str) -> impl Iterator<Item = Piece<'_>> {
    template.split_inclusive("}}").map(|text| {
        match text.strip_suffix("}}").and_then(|text| text.rsplit_once("{{")) {
            Some((literal, name)) => Piece { literal, name: Some(name) },
            None => Piece { literal: text, name: None },
        }
    })
}

/// Whether a template is meant as a JSON object or array. `[{{ticker}}] buy` is not. One that opens an object is,
/// even with a mistake further on, since a lenient receiver would still read it as JSON.
fn is_json(template: &str) -> bool {
    let sample = fill_text(template, &|_| Some("0".into()));
    let start: String =
        sample.chars().filter(|c| !c.is_whitespace()).skip_while(|&c| c == '[').take(2).collect();
    start == "{\""
        || (sample.trim_start().starts_with('[') && serde_json::from_str::<IgnoredAny>(&sample).is_ok())
}

fn fill_text(template: &str, value: &dyn Fn(&str) -> Option<String>) -> String {
    let mut text = String::new();
    for Piece { literal, name } in pieces(template) {
        text += literal;
        text.extend(name.map(|name| value(name).unwrap_or_else(|| as_written(name))));
    }
    text
}

fn fill_json(template: &str, value: &dyn Fn(&str) -> Option<String>) -> String {
    let mut writer = JsonWriter { text: String::new(), position: Position::OutsideString };
    for Piece { literal, name } in pieces(template) {
        writer.push_literal(literal);
        let Some(written) = name else { continue };
        // Inside a string, `plot("Title")` may be written with its quotes escaped.
        let name: String = serde_json::from_str(&format!("\"{written}\"")).unwrap_or_else(|_| written.into());
        match value(&name) {
            Some(value) => writer.push_value(&value),
            // The quotes of an unknown plot's title must not end the string.
            None if name.starts_with("plot(") && writer.position != Position::OutsideString => {
                writer.push_value(&as_written(&name));
            }
            None => writer.push_literal(&as_written(written)),
        }
    }
    writer.text
}

fn as_written(name: &str) -> String {
    ["{{", name, "}}"].concat()
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Position {
    OutsideString,
    InString,
    AfterBackslash,
}

struct JsonWriter {
    text: String,
    position: Position,
}

impl JsonWriter {
    fn push_literal(&mut self, literal: &str) {
        self.text += literal;
        for byte in literal.bytes() {
            self.position = match (self.position, byte) {
                (Position::OutsideString, b'"') | (Position::AfterBackslash, _) => Position::InString,
                (Position::InString, b'"') => Position::OutsideString,
                (Position::InString, b'\\') => Position::AfterBackslash,
                (position, _) => position,
            };
        }
    }

    fn push_value(&mut self, value: &str) {
        // A stray backslash would cancel the escape of a quote at the start of the value.
        if self.position == Position::AfterBackslash {
            self.push_literal("\\");
        }
        let quoted = Value::from(value).to_string();
        self.text += match value {
            _ if self.position == Position::InString => &quoted[1..quoted.len() - 1],
            "NaN" => "null",
            _ if serde_json::from_str::<Value>(value).is_ok() => value,
            _ => &quoted,
        };
    }
}
