//! `str.match`. Pine's patterns are Java's and the engine's are JavaScript's, so they are translated.

use std::fmt::Write;
use std::rc::Rc;
use std::str::Chars;

use regress::Regex;

use super::build;
use crate::base::value::Str;
use crate::script::context::Context;

/// The most groups that may be open at once.
const MAX_DEPTH: usize = 100;

/// Java's POSIX classes, which hold ASCII only.
const POSIX_CLASSES: [(&str, &str); 13] = [
    ("Lower", "a-z"),
    ("Upper", "A-Z"),
    ("ASCII", r"\x00-\x7F"),
    ("Alpha", "a-zA-Z"),
    ("Digit", "0-9"),
    ("Alnum", "a-zA-Z0-9"),
    ("Punct", r"!-\x2F:-@\x5B-`\x7B-~"),
    ("Graph", "!-~"),
    ("Print", " -~"),
    ("Blank", r" \t"),
    ("Cntrl", r"\x00-\x1F\x7F"),
    ("XDigit", "0-9a-fA-F"),
    ("Space", SPACE),
];
const SPACE: &str = r" \t-\r";
const HORIZONTAL_SPACE: &str = r" \t\xA0\u1680\u180E\u2000-\u200A\u202F\u205F\u3000";
const VERTICAL_SPACE: &str = r"\n-\r\x85\u2028\u2029";

/// A call of `str.match`, with the pattern that it last compiled.
#[derive(Clone, Default)]
pub struct Pattern(Option<Rc<(String, Regex)>>);

impl Pattern {
    pub fn find(&mut self, source: Str, pattern: Str, cx: &mut Context) -> Str {
        let pattern = cx.heap.text(pattern);
        self.0.take_if(|known| known.0 != pattern);
        let (_, regex) = &**self.0.get_or_insert_with(|| {
            let regex = compile(pattern).unwrap_or_else(|problem| {
                fail!("str.match: cannot use the pattern \"{pattern}\": {problem}")
            });
            Rc::new((pattern.to_owned(), regex))
        });
        build(cx, |out, cx| {
            let source = cx.heap.text(source);
            out.extend(regex.find(source).map(|found| &source[found.range()]));
        })
    }
}

fn compile(java: &str) -> Result<Regex, String> {
    let leading = java.strip_prefix("(?").and_then(|rest| rest.split_once(')'));
    let (flags, body) =
        leading.filter(|(flags, _)| flags.chars().all(|flag| "imsu".contains(flag))).unwrap_or(("", java));
    let mut translator = Translator { rest: body.chars(), out: String::new(), in_class: false, depth: 0 };
    while let Some(c) = translator.rest.next() {
        translator.translate(c)?;
    }
    Regex::with_flags(&translator.out, format!("{flags}u").as_str()).map_err(|problem| problem.to_string())
}

struct Translator<'a> {
    rest: Chars<'a>,
    out: String,
    in_class: bool,
    depth: usize,
}

impl<'a> Translator<'a> {
    fn translate(&mut self, c: char) -> Result<(), String> {
        let rest = self.rest.as_str();
        match (c, self.in_class) {
            ('\\', _) => return self.escape(),
            ('[', true) => return unsupported("a class inside a class"),
            ('&', true) if rest.starts_with('&') => return unsupported("`&&` in a class"),
            (']', true) if !self.out.ends_with('[') && !self.out.ends_with("[^") => {
                self.in_class = false;
                self.out.push(c);
            }
            (']' | '}', _) => self.literal(c),
            // A dash after a class such as `\w` cannot make a range.
            ('-', true) if self.out.ends_with(r"\w") || self.out.ends_with(r"\d") => self.literal(c),
            ('{', false) => {
                let counts = self.until("}");
                self.out.extend(["{", counts, "}"]);
            }
            ('*' | '+' | '?', false) if rest.starts_with('+') => {
                return unsupported("a possessive quantifier");
            }
            ('(', false) => return self.open_group(),
            _ => {
                self.depth = self.depth.saturating_sub(usize::from(c == ')' && !self.in_class));
                self.in_class |= c == '[';
                self.out.push(c);
            }
        }
        Ok(())
    }

    fn open_group(&mut self) -> Result<(), String> {
        self.depth += 1;
        self.out.push('(');
        let kind = self.rest.as_str().strip_prefix('?');
        match kind.map(|kind| kind.trim_start_matches(|c: char| c.is_ascii_alphabetic() || c == '-')) {
            Some(after) if after.starts_with(')') => unsupported("any flag group but a leading (?ims)"),
            Some(after) if after.starts_with('>') => unsupported("an atomic group"),
            _ if self.depth > MAX_DEPTH => Err(format!("groups nest more than {MAX_DEPTH} deep")),
            _ => Ok(()),
        }
    }

    fn escape(&mut self) -> Result<(), String> {
        match self.rest.next().ok_or("it ends with a backslash")? {
            'Q' => self.until(r"\E").chars().for_each(|c| self.literal(c)),
            'A' => self.out.push_str("(?<![^])"),
            'z' => self.out.push_str("(?![^])"),
            'Z' => self.out.push_str(r"(?=(?:\r\n?|\n)?(?![^]))"),
            'R' => self.out.extend([r"(?:\r\n|[", VERTICAL_SPACE, "])"]),
            'a' => self.literal('\x07'),
            'e' => self.literal('\x1B'),
            'S' if self.in_class => self.out.push_str(r"\x00-\x08\x0E-\x1F!-\u{10FFFF}"),
            c @ ('s' | 'S') => return self.class(SPACE, c == 'S'),
            c @ ('h' | 'H') => return self.class(HORIZONTAL_SPACE, c == 'H'),
            c @ ('v' | 'V') => return self.class(VERTICAL_SPACE, c == 'V'),
            c @ ('p' | 'P') => return self.property(c),
            'x' if self.rest.as_str().starts_with('{') => {
                let code = self.until("}");
                self.out.extend([r"\u", code, "}"]);
            }
            c if c.is_ascii_alphanumeric() => self.out.extend(['\\', c]),
            c => self.literal(c),
        }
        Ok(())
    }

    fn property(&mut self, letter: char) -> Result<(), String> {
        let name = match self.rest.next() {
            Some('{') => self.until("}").to_owned(),
            single => single.into_iter().collect(),
        };
        if let Some((_, members)) = POSIX_CLASSES.iter().find(|(posix, _)| *posix == name) {
            return self.class(members, letter == 'P');
        }
        let _ = write!(self.out, r"\{letter}{{{}}}", name.strip_prefix("Is").unwrap_or(&name));
        Ok(())
    }

    fn class(&mut self, members: &str, negated: bool) -> Result<(), String> {
        match (self.in_class, negated) {
            (true, true) => return unsupported("a negated class inside a class"),
            (true, false) => self.out.push_str(members),
            (false, _) => self.out.extend([if negated { "[^" } else { "[" }, members, "]"]),
        }
        if self.in_class && self.rest.as_str().starts_with('-') {
            self.rest.next();
            self.literal('-');
        }
        Ok(())
    }

    fn literal(&mut self, c: char) {
        self.out.extend(c.escape_unicode());
    }

    /// Takes the text up to `end`, and `end` too.
    fn until(&mut self, end: &str) -> &'a str {
        let text = self.rest.as_str();
        let (taken, rest) = text.split_once(end).unwrap_or((text, ""));
        self.rest = rest.chars();
        taken
    }
}

fn unsupported(what: &str) -> Result<(), String> {
    Err(format!("{what} is not supported"))
}
