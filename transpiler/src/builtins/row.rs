//! One row of the table, and how it is read. `table/README.md` describes the notation.

use std::sync::OnceLock;

use pineforge_syntax::ast;

use crate::types::{Qualifier, Type};

#[derive(Debug)]
pub struct Row {
    pub name: &'static str,
    /// The row up to its lowering, as written.
    pub signature: &'static str,
    pub description: String,
    pub topic: &'static str,
    /// The generics that a call must spell out, as in `array.new<T>`.
    pub type_parameters: Vec<char>,
    /// `None` for a variable or a constant.
    parameters: Option<Vec<Parameter>>,
    pub result: Pattern,
    pub qualifier: Qualifier,
    pub lowering: Lowering,
    pub flags: Flags,
    /// If not empty, the row fails only when one of these lengths is below 1.
    pub lengths: Vec<&'static str>,
}

#[derive(Debug)]
pub struct Parameter {
    pub name: &'static str,
    pub qualifier: Qualifier,
    /// The pattern as written.
    pub type_name: &'static str,
    pub pattern: Pattern,
    pub default: Option<Snippet>,
    pub variadic: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Pattern {
    Exact(Type),
    /// `N`
    Number,
    Generic(char),
    Any,
    Field,
    /// The bracketed options of an input.
    List,
    Array(Box<Pattern>),
    Matrix(Box<Pattern>),
    Map(Box<Pattern>, Box<Pattern>),
    Tuple(Vec<Pattern>),
}

#[derive(Debug)]
pub enum Lowering {
    Pine(Snippet),
    /// `state` is the type that each call site owns, and then `code` starts at its method.
    Rust {
        state: Option<&'static str>,
        code: &'static str,
    },
    Special,
}

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct Flags: u16 {
        const V4 = 1;
        const V5 = 1 << 1;
        const V6 = 1 << 2;
        const FAILS = 1 << 3;
        const WRITES = 1 << 4;
        const ACCOUNT = 1 << 5;
        const ORDERS = 1 << 6;
        const DRAWS = 1 << 7;
        const OUTPUT = 1 << 8;
        const SHARED = 1 << 9;
        const GLOBAL = 1 << 10;
        const HOISTED = 1 << 11;
        const EACHCALL = 1 << 12;
        const TRACED = 1 << 13;
        const PERCALL = 1 << 14;
        const SLOW = 1 << 15;
    }
}

/// A Pine expression in the table, parsed when it is first needed.
#[derive(Debug)]
pub struct Snippet {
    pub text: &'static str,
    parsed: OnceLock<ast::Expr>,
}

impl Snippet {
    fn new(text: &'static str) -> Self {
        Self { text, parsed: OnceLock::new() }
    }

    pub fn expr(&self) -> &ast::Expr {
        self.parsed.get_or_init(|| {
            let statement =
                pineforge_syntax::parse(self.text).ok().and_then(|mut script| script.statements.pop());
            match statement.map(|statement| statement.kind) {
                Some(ast::StatementKind::Expr(expr)) => expr,
                _ => panic!("the built-in table holds `{}`, which is not an expression", self.text),
            }
        })
    }
}

/// Where `word` stands in `code` as a value's whole name, and not as part of a path or a call.
pub fn occurrences<'a>(code: &'a str, word: &'a str) -> impl Iterator<Item = usize> + 'a {
    let in_name = |c: char| c.is_alphanumeric() || c == '_';
    code.match_indices(word).map(|(at, _)| at).filter(move |&at| {
        let (before, after) = (&code[..at], &code[at + word.len()..]);
        let in_path = before.ends_with('.') || before.ends_with("::") || after.starts_with([':', '(']);
        !in_path && !before.ends_with(in_name) && !after.starts_with(in_name)
    })
}

pub fn mentions(code: &str, word: &str) -> bool {
    occurrences(code, word).next().is_some()
}

impl Row {
    pub fn parse(line: &'static str, description: &str, topic: &'static str) -> Option<Self> {
        let (arrow, pine) = [(" => ", false), (" := ", true)]
            .into_iter()
            .filter_map(|(arrow, pine)| Some((line.find(arrow)?, pine)))
            .min()?;
        let (signature, rest) = (&line[..arrow], &line[arrow + 4..]);
        let (code, flag_words) = rest.rsplit_once(" | ").unwrap_or((rest, ""));
        let (head, result) = signature.rsplit_once(" -> ")?;
        let (qualifier, result) = split_qualifier(result, Qualifier::Const);
        let (name, parameters) = match head.split_once('(') {
            Some((name, list)) => {
                let list = split_list(list.strip_suffix(')')?);
                (name, Some(list.into_iter().map(Parameter::parse).collect::<Option<_>>()?))
            }
            None => (head, None),
        };
        let (name, generics) = name.split_once('<').unwrap_or((name, ""));

        let (mut flags, mut lengths) = (Flags::empty(), Vec::new());
        for word in flag_words.split_whitespace() {
            let (flag, names) = word.split_once(':').unwrap_or((word, ""));
            flags |= Flags::from_name(&flag.to_ascii_uppercase())?;
            lengths.extend(names.split_terminator(','));
        }
        Some(Self {
            name,
            signature,
            description: description.to_owned(),
            topic,
            type_parameters: generics.chars().filter(char::is_ascii_uppercase).collect(),
            parameters,
            result: Pattern::parse(result)?,
            qualifier,
            lowering: if pine { Lowering::Pine(Snippet::new(code)) } else { Lowering::rust(code) },
            flags,
            lengths,
        })
    }

    pub fn is_function(&self) -> bool {
        self.parameters.is_some()
    }

    pub fn parameters(&self) -> &[Parameter] {
        self.parameters.as_deref().unwrap_or_default()
    }

    pub fn position(&self, parameter: &str) -> Option<usize> {
        self.parameters().iter().position(|candidate| candidate.name == parameter)
    }

    /// Operators and conversions, which scripts cannot name.
    pub fn is_internal(&self) -> bool {
        self.name.starts_with('_') && !self.name.starts_with("__")
    }

    /// Before v4 the rows are those of v4.
    pub fn exists_in(&self, version: u32) -> bool {
        let versions = self.flags & (Flags::V4 | Flags::V5 | Flags::V6);
        versions.is_empty() || versions.bits() >> version.saturating_sub(4) & 1 == 1
    }

    pub fn has_state(&self) -> bool {
        matches!(self.lowering, Lowering::Rust { state: Some(_), .. })
    }

    pub fn uses_context(&self) -> bool {
        matches!(self.lowering, Lowering::Rust { code, .. } if mentions(code, "cx"))
    }
}

impl Lowering {
    fn rust(code: &'static str) -> Self {
        if code == "special" {
            return Self::Special;
        }
        let is_type = |path: &str| {
            let plain = path.chars().all(|c| c.is_alphanumeric() || "_:<>".contains(c));
            let name = path.split('<').next().unwrap_or(path).trim_end_matches(':');
            plain && name.rsplit("::").next().is_some_and(|last| last.starts_with(char::is_uppercase))
        };
        match code.split_once('.') {
            Some((state, method)) if is_type(state) => Self::Rust { state: Some(state), code: method },
            _ => Self::Rust { state: None, code },
        }
    }
}

impl Parameter {
    fn parse(text: &'static str) -> Option<Self> {
        let (declaration, default) = match text.split_once(" = ") {
            Some((declaration, default)) => (declaration, Some(Snippet::new(default))),
            None => (text, None),
        };
        let (qualifier, declaration) = split_qualifier(declaration, Qualifier::Series);
        let (type_name, name) = declaration.rsplit_once(' ')?;
        let (name, variadic) = name.strip_prefix("...").map_or((name, false), |name| (name, true));
        Some(Self { name, qualifier, type_name, pattern: Pattern::parse(type_name)?, default, variadic })
    }
}

impl Pattern {
    fn parse(text: &str) -> Option<Self> {
        let inner = |prefix: &str, suffix: char| {
            let list = text.strip_prefix(prefix)?.strip_suffix(suffix)?;
            split_list(list).into_iter().map(Self::parse).collect::<Option<Vec<_>>>()
        };
        Some(match text {
            "N" => Self::Number,
            "T" | "K" | "V" => Self::Generic(text.chars().next()?),
            "any" => Self::Any,
            "field" => Self::Field,
            "list" => Self::List,
            "nabool" => Self::Exact(Type::NaBool),
            "void" => Self::Exact(Type::Void),
            "na" => Self::Exact(Type::Na),
            _ if text.starts_with('[') => Self::Tuple(inner("[", ']')?),
            _ if text.starts_with("array<") => Self::Array(inner("array<", '>')?.pop()?.into()),
            _ if text.starts_with("matrix<") => Self::Matrix(inner("matrix<", '>')?.pop()?.into()),
            _ if text.starts_with("map<") => {
                let [key, value] = inner("map<", '>')?.try_into().ok()?;
                Self::Map(key.into(), value.into())
            }
            _ => Self::Exact(Type::builtin(text)?),
        })
    }

    /// Whether the runtime takes or gives it as a `Value`.
    pub fn is_boxed(&self) -> bool {
        matches!(self, Self::Generic(_) | Self::Any)
    }
}

fn split_qualifier(text: &str, otherwise: Qualifier) -> (Qualifier, &str) {
    let written = text.split_once(' ').and_then(|(word, rest)| Some((Qualifier::named(word)?, rest)));
    written.unwrap_or((otherwise, text))
}

/// Splits at the commas that lie outside brackets and quotes.
fn split_list(text: &str) -> Vec<&str> {
    let (mut depth, mut quoted) = (0, false);
    let at_top = move |c: char| {
        match c {
            '"' => quoted = !quoted,
            '(' | '<' | '[' if !quoted => depth += 1,
            ')' | '>' | ']' if !quoted => depth -= 1,
            _ => {}
        }
        c == ',' && depth == 0 && !quoted
    };
    text.split(at_top).map(str::trim).filter(|item| !item.is_empty()).collect()
}
