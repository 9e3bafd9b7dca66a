//! `str.format`, which is Java's `MessageFormat` in US English.

use super::date::write_time;
use super::decimal::Rounding;
use super::number::Mask;
use super::{check_size, write_value};
use crate::base::time::Zone;
use crate::base::value::{Value, ValueKind};
use crate::script::context::Context;

/// Appends `pattern`, with each placeholder such as `{0,number,#.##}` replaced by its argument.
pub(crate) fn write_message(out: &mut String, pattern: &str, arguments: &[Value], cx: &Context) {
    let (mut quoted, mut rest) = (false, pattern);
    while let Some(at) = rest.bytes().position(|byte| byte == b'\'' || byte == b'{' && !quoted) {
        out.push_str(&rest[..at]);
        rest = match &rest.as_bytes()[at..] {
            [b'\'', b'\'', ..] => {
                out.push('\'');
                &rest[at + 2..]
            }
            [b'\'', ..] => {
                quoted = !quoted;
                &rest[at + 1..]
            }
            _ => {
                let Some((placeholder, after)) = split_placeholder(&rest[at + 1..]) else {
                    fail!(
                        "the format \"{pattern}\" has a `{{` with no `}}`; write '{{' for the character itself"
                    );
                };
                write_placeholder(out, placeholder, arguments, cx);
                check_size(out.len());
                after
            }
        };
    }
    out.push_str(rest);
}

/// The text before and after the `}` that closes a placeholder.
fn split_placeholder(text: &str) -> Option<(&str, &str)> {
    let (mut quoted, mut depth) = (false, 1);
    let end = text.bytes().position(|byte| {
        match byte {
            b'\'' => quoted = !quoted,
            b'{' if !quoted => depth += 1,
            b'}' if !quoted => depth -= 1,
            _ => {}
        }
        depth == 0
    })?;
    Some((&text[..end], &text[end + 1..]))
}

/// The text before and after the first comma, if there is one. On so short a text, `split_once` is far slower.
fn split_at_comma(text: &str) -> (&str, &str) {
    text.bytes().position(|byte| byte == b',').map_or((text, ""), |at| (&text[..at], &text[at + 1..]))
}

fn write_placeholder(out: &mut String, placeholder: &str, arguments: &[Value], cx: &Context) {
    let (index, rest) = split_at_comma(placeholder);
    let Ok(position) = index.parse::<usize>() else {
        fail!("the placeholder {{{placeholder}}} does not start with the number of an argument");
    };
    let Some(&argument) = arguments.get(position) else {
        return out.extend(["{", index, "}"]);
    };
    if rest.is_empty() {
        return match argument.kind() {
            ValueKind::Number => Mask::grouped().write(out, argument.get(), Rounding::HalfEven),
            _ => write_value(out, argument, "", cx),
        };
    }
    let (kind, style) = split_at_comma(rest);
    let kind = kind.trim();
    let kind =
        ["", "number", "date", "time", "choice"].into_iter().find(|name| name.eq_ignore_ascii_case(kind));
    let Some(kind) = kind else {
        fail!("the type in {{{placeholder}}} is not one of number, date, time and choice");
    };
    match (kind, argument.kind()) {
        ("" | "number", ValueKind::Number) => {
            number_mask(style).write(out, argument.get(), Rounding::HalfEven)
        }
        ("", _) => write_value(out, argument, "", cx),
        ("date", ValueKind::Number) => write_time(out, argument.get(), date_pattern(style), &Zone::default()),
        ("time", ValueKind::Number) => write_time(out, argument.get(), time_pattern(style), &Zone::default()),
        ("choice", ValueKind::Number) => write_choice(out, argument.get(), style, arguments, cx),
        _ => fail!("the placeholder {{{placeholder}}} needs a number"),
    }
}

fn number_mask(style: &str) -> Mask<'_> {
    Mask::parse(match style.trim() {
        "" => return Mask::grouped(),
        "integer" => "#,##0",
        "percent" => "#,##0%",
        "currency" => "$#,##0.00",
        _ => style,
    })
}

fn date_pattern(style: &str) -> &str {
    match style.trim() {
        "short" => "M/d/yy",
        "" | "medium" => "MMM d, yyyy",
        "long" => "MMMM d, yyyy",
        "full" => "EEEE, MMMM d, yyyy",
        _ => style,
    }
}

fn time_pattern(style: &str) -> &str {
    match style.trim() {
        "short" => "h:mm a",
        "" | "medium" => "h:mm:ss a",
        "long" | "full" => "h:mm:ss a z",
        _ => style,
    }
}

/// Appends one of the choices in a `style` such as `0#none|1#one|1<many`: the last whose limit `number` reaches
/// (`#`) or exceeds (`<`), or else the first.
fn write_choice(out: &mut String, number: f64, style: &str, arguments: &[Value], cx: &Context) {
    let mut chosen = None;
    for choice in style.split('|') {
        let parts = choice.split_once(['#', '<']);
        let Some((text, limit)) =
            parts.and_then(|(limit, text)| Some((text, limit.trim().parse::<f64>().ok()?)))
        else {
            fail!("the choice \"{choice}\" does not start with a number and `#` or `<`");
        };
        let exclusive = choice[..choice.len() - text.len()].ends_with('<');
        if chosen.is_none() || number > limit || number == limit && !exclusive {
            chosen = Some(text);
        }
    }
    let chosen = chosen.unwrap_or_default();
    if chosen.contains("choice") && chosen.contains('{') {
        fail!("a choice inside a choice is not supported");
    }
    write_message(out, chosen, arguments, cx);
}
