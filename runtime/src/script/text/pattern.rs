//! `str.match`. Pine's regular expressions have Java's syntax, and the `regress` crate takes JavaScript's, so
//! each pattern is translated.

use std::fmt::Write;
use std::rc::Rc;
use std::str::Chars;

use regress::Regex;

use super::build_string;
use crate::base::value::Str;
use crate::script::context::Context;

/// The limit on how deeply groups may nest.
const MAX_GROUP_DEPTH: usize = 100;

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

/// The state of a call of `str.match`: the pattern that it last compiled.
#[derive(Clone, Default)]
pub struct CachedRegex(Option<Rc<(String, Regex)>>);

impl CachedRegex {
    pub fn find(&mut self, source: Str, pattern: Str, cx: &mut Context) -> Str {
        let pattern = cx.heap.text(pattern);
        self.0.take_if(|cached| cached.0 != pattern);
        let (_, regex) = &**self.0.get_or_insert_with(|| {
            let regex = compile(pattern).unwrap_or_else(|problem| {
                fail!("str.match: cannot use the pattern \"{pattern}\": {problem}")
            });
            Rc::new((pattern.to_owned(), regex))
        });
        build_string(cx, |out, cx| {
            let source = cx.heap.text(source);
            out.extend(regex.find(source).map(|matched| &source[matched.range()]));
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

/// Rewrites a Java pattern as a JavaScript one.
struct Translator<'a> {
    rest: Chars<'a>,
    out: String,
    /// Whether the translator is inside a character class, `[...]`.
    in_class: bool,
    depth: usize,
}

impl<'a> Translator<'a> {
    fn translate(&mut self, c: char) -> Result<(), String> {
        let rest = self.rest.as_str();
        match (c, self.in_class) {
            ('\\', _) => return self.translate_escape(),
            ('[', true) => return unsupported("a class inside a class"),
            ('&', true) if rest.starts_with('&') => return unsupported("`&&` in a class"),
            (']', true) if !self.out.ends_with('[') && !self.out.ends_with("[^") => {
                self.in_class = false;
                self.out.push(c);
            }
            (']' | '}', _) => self.push_literal(c),
            // A dash after a class such as `\w` cannot make a range.
            ('-', true) if self.out.ends_with(r"\w") || self.out.ends_with(r"\d") => self.push_literal(c),
            ('{', false) => {
                let counts = self.take_until("}");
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
            _ if self.depth > MAX_GROUP_DEPTH => Err(format!("groups nest more than {MAX_GROUP_DEPTH} deep")),
            _ => Ok(()),
        }
    }

    /// Translates the escape after a backslash. In JavaScript `[^]` matches any character, so `(?<![^])` is the
    /// start of the text and `(?![^])` is its end.
    fn translate_escape(&mut self) -> Result<(), String> {
        match self.rest.next().ok_or("it ends with a backslash")? {
            'Q' => self.take_until(r"\E").chars().for_each(|c| self.push_literal(c)),
            'A' => self.out.push_str("(?<![^])"),
            'z' => self.out.push_str("(?![^])"),
            'Z' => self.out.push_str(r"(?=(?:\r\n?|\n)?(?![^]))"),
            'R' => self.out.extend([r"(?:\r\n|[", VERTICAL_SPACE, "])"]),
            'a' => self.push_literal('\x07'),
            'e' => self.push_literal('\x1B'),
            'S' if self.in_class => self.out.push_str(r"\x00-\x08\x0E-\x1F!-\u{10FFFF}"),
            c @ ('s' | 'S') => return self.push_class(SPACE, c == 'S'),
            c @ ('h' | 'H') => return self.push_class(HORIZONTAL_SPACE, c == 'H'),
            c @ ('v' | 'V') => return self.push_class(VERTICAL_SPACE, c == 'V'),
            c @ ('p' | 'P') => return self.translate_property(c),
            'x' if self.rest.as_str().starts_with('{') => {
                let code = self.take_until("}");
                self.out.extend([r"\u", code, "}"]);
            }
            c if c.is_ascii_alphanumeric() => self.out.extend(['\\', c]),
            c => self.push_literal(c),
        }
        Ok(())
    }

    fn translate_property(&mut self, letter: char) -> Result<(), String> {
        let name = match self.rest.next() {
            Some('{') => self.take_until("}").to_owned(),
            single => single.into_iter().collect(),
        };
        if let Some((_, members)) = POSIX_CLASSES.iter().find(|(posix, _)| *posix == name) {
            return self.push_class(members, letter == 'P');
        }
        let _ = write!(self.out, r"\{letter}{{{}}}", name.strip_prefix("Is").unwrap_or(&name));
        Ok(())
    }

    fn push_class(&mut self, members: &str, negated: bool) -> Result<(), String> {
        match (self.in_class, negated) {
            (true, true) => return unsupported("a negated class inside a class"),
            (true, false) => self.out.push_str(members),
            (false, _) => self.out.extend([if negated { "[^" } else { "[" }, members, "]"]),
        }
        if self.in_class && self.rest.as_str().starts_with('-') {
            self.rest.next();
            self.push_literal('-');
        }
        Ok(())
    }

    fn push_literal(&mut self, c: char) {
        self.out.extend(c.escape_unicode());
    }

    /// Consumes the pattern up to and including `end`, and returns the part before `end`.
    fn take_until(&mut self, end: &str) -> &'a str {
        let text = self.rest.as_str();
        let (taken, rest) = text.split_once(end).unwrap_or((text, ""));
        self.rest = rest.chars();
        taken
    }
}

fn unsupported(what: &str) -> Result<(), String> {
    Err(format!("{what} is not supported"))
}
