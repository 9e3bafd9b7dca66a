//! Reads string literals, colour literals and library paths.

use crate::ast::Import;

const LINE_BREAKS: [char; 2] = ['\r', '\n'];
const WRAPPING: [char; 5] = ['\r', '\n', ' ', '\t', '\u{a0}'];

/// The quotes that open and close the string at the start of `text`.
fn delimiter(text: &str) -> &str {
    if text.starts_with("\"\"\"") || text.starts_with("'''") { &text[..3] } else { &text[..1] }
}

/// Returns the length of the string at the start of `text`, and whether it is closed. Unless it is in triple
/// quotes, a string continues past a line break only onto an indented or empty line.
pub fn measure_string(text: &str) -> (usize, bool) {
    let delimiter = delimiter(text).as_bytes();
    let bytes = text.as_bytes();
    let mut at = delimiter.len();
    while at < bytes.len() {
        match bytes[at..] {
            [b'\\', b'\\' | b'"' | b'\'', ..] => at += 1,
            [b'"' | b'\'', ..] if bytes[at..].starts_with(delimiter) => return (at + delimiter.len(), true),
            [b'\r' | b'\n', ..] if delimiter.len() == 1 && !text[at + 1..].starts_with(WRAPPING) => {
                return (at, false);
            }
            _ => {}
        }
        at += 1;
    }
    (bytes.len(), false)
}

/// Whether a closed string runs over a line break without being in triple quotes.
pub fn is_wrapped_string(literal: &str) -> bool {
    delimiter(literal).len() == 1 && literal.contains(LINE_BREAKS)
}

/// The value of a closed string.
pub fn string(literal: &str) -> String {
    let quotes = delimiter(literal).len();
    let body = &literal[quotes..literal.len() - quotes];
    let mut value = String::with_capacity(body.len());
    let mut chars = body.chars().peekable();
    while let Some(char) = chars.next() {
        match char {
            '\\' => value.extend(chars.next_if(|next| !LINE_BREAKS.contains(next)).map(unescape)),
            '\r' | '\n' if quotes == 1 => {
                while chars.next_if(|next| WRAPPING.contains(next)).is_some() {}
                value.push(' ');
            }
            '\r' => {
                chars.next_if_eq(&'\n');
                value.push('\n');
            }
            _ => value.push(char),
        }
    }
    value
}

fn unescape(char: char) -> char {
    match char {
        'n' => '\n',
        't' => '\t',
        _ => char,
    }
}

/// Parses `#RRGGBB`, `#RRGGBBAA`, `#RGB` or `#RGBA` into `0xRRGGBBAA`.
pub fn color(literal: &str) -> Option<u32> {
    let digits = &literal[1..];
    let value = u32::from_str_radix(digits, 16).ok()?;
    let widen = |short: u32| (0..4).map(|place| (((short >> (4 * place)) & 0xF) * 0x11) << (8 * place)).sum();
    match digits.len() {
        3 => Some(widen((value << 4) | 0xF)),
        4 => Some(widen(value)),
        6 => Some((value << 8) | 0xFF),
        8 => Some(value),
        _ => None,
    }
}

/// Parses `author/name/version`. The parts are used as folder names, so a part that could leave its folder,
/// such as `..`, is refused.
pub fn library_path(path: &str) -> Option<Import> {
    let parts: Vec<&str> = path.split('/').map(str::trim).collect();
    let [author, name, version] = parts[..] else { return None };
    let is_name = |part: &str| {
        part.bytes().any(|byte| byte != b'.')
            && part.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-.".contains(&byte))
    };
    let version = version.parse().ok()?;
    (is_name(author) && is_name(name)).then(|| Import {
        author: author.into(),
        name: name.into(),
        version,
        alias: None,
    })
}
