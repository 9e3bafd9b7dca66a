//! Parses one row of the table into a `Builtin`. `table/README.md` describes the notation.

use std::sync::OnceLock;

use pineforge_syntax::ast;

use crate::types::{Qualifier, Type};

/// One overload of a built-in function, or a built-in variable or constant.
#[derive(Debug)]
pub struct Builtin {
    pub name: &'static str,
    /// The text of the row before its `=>` or `:=`.
    pub signature: &'static str,
    pub description: String,
    pub topic: &'static str,
    /// The generics that a call must spell out, as in `array.new<T>`.
    pub type_parameters: Vec<char>,
    /// The parameters, or `None` for a variable or a constant.
    parameters: Option<Vec<BuiltinParameter>>,
    pub result: TypePattern,
    pub qualifier: Qualifier,
    pub lowering: Lowering,
    pub flags: BuiltinFlags,
    /// The parameters named in `fails:a,b`. If there are any, a call fails only when one of them is below 1 or na.
    pub length_parameters: Vec<&'static str>,
}

/// Each row is parsed once, so it equals only itself.
impl PartialEq for Builtin {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

#[derive(Debug)]
pub struct BuiltinParameter {
    pub name: &'static str,
    pub qualifier: Qualifier,
    /// The type pattern as the table spells it.
    pub type_name: &'static str,
    pub pattern: TypePattern,
    pub default: Option<PineSnippet>,
    pub variadic: bool,
}

/// The types that a parameter accepts, or the type of a result.
#[derive(Clone, Debug, PartialEq)]
pub enum TypePattern {
    Exact(Type),
    /// An int or a float, written `N` in the table.
    Number,
    Generic(char),
    Any,
    /// The name or position of a field of the object type `T`.
    Field,
    /// The bracketed options of an input.
    List,
    Array(Box<TypePattern>),
    Matrix(Box<TypePattern>),
    Map(Box<TypePattern>, Box<TypePattern>),
    Tuple(Vec<TypePattern>),
}

/// The implementation of a built-in.
#[derive(Debug)]
pub enum Lowering {
    Pine(PineSnippet),
    /// Rust code. If `state` is set, each call site owns a value of that type, and `code` is a method call on it.
    Rust {
        state: Option<&'static str>,
        code: &'static str,
    },
    /// The checker handles the call itself.
    Special,
}

bitflags::bitflags! {
    /// The flags after a row's `|`. `table/README.md` explains each one.
    #[derive(Clone, Copy, Debug, PartialEq, Eq)]
    pub struct BuiltinFlags: u32 {
        const V4 = 1;
        const V5 = 1 << 1;
        const V6 = 1 << 2;
        const FAILS = 1 << 3;
        const WRITES = 1 << 4;
        const ACCOUNT = 1 << 5;
        const ORDERS = 1 << 6;
        const DRAWS = 1 << 7;
        const OUTPUT = 1 << 8;
        const COSTLY = 1 << 9;
        const GLOBAL = 1 << 10;
        const HOISTED = 1 << 11;
        const EACHCALL = 1 << 12;
        const TRACED = 1 << 13;
        const PERCALL = 1 << 14;
        const SLOW = 1 << 15;
        const STEADY = 1 << 16;
        const WARNS = 1 << 17;
    }
}

/// A Pine expression in the table, parsed when it is first needed.
#[derive(Debug)]
pub struct PineSnippet {
    pub text: &'static str,
    parsed: OnceLock<ast::Expr>,
}

impl PineSnippet {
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

/// Returns the offsets at which `word` is a whole variable name in `code`, and not part of a path or a call.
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

impl Builtin {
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
                (name, Some(list.into_iter().map(BuiltinParameter::parse).collect::<Option<_>>()?))
            }
            None => (head, None),
        };
        let (name, generics) = name.split_once('<').unwrap_or((name, ""));

        let (mut flags, mut length_parameters) = (BuiltinFlags::empty(), Vec::new());
        for word in flag_words.split_whitespace() {
            let (flag, names) = word.split_once(':').unwrap_or((word, ""));
            flags |= BuiltinFlags::from_name(&flag.to_ascii_uppercase())?;
            length_parameters.extend(names.split_terminator(','));
        }
        Some(Self {
            name,
            signature,
            description: description.to_owned(),
            topic,
            type_parameters: generics.chars().filter(char::is_ascii_uppercase).collect(),
            parameters,
            result: TypePattern::parse(result)?,
            qualifier,
            lowering: if pine { Lowering::Pine(PineSnippet::new(code)) } else { Lowering::rust(code) },
            flags,
            length_parameters,
        })
    }

    pub fn is_function(&self) -> bool {
        self.parameters.is_some()
    }

    pub fn parameters(&self) -> &[BuiltinParameter] {
        self.parameters.as_deref().unwrap_or_default()
    }

    pub fn position(&self, parameter: &str) -> Option<usize> {
        self.parameters().iter().position(|candidate| candidate.name == parameter)
    }

    /// Whether this is an operator or a conversion, which scripts cannot call by name.
    pub fn is_internal(&self) -> bool {
        self.name.starts_with('_') && !self.name.starts_with("__")
    }

    /// Whether the built-in exists in this version of Pine. Versions 1 to 3 have the built-ins of v4.
    pub fn exists_in(&self, version: u32) -> bool {
        let versions = self.flags & (BuiltinFlags::V4 | BuiltinFlags::V5 | BuiltinFlags::V6);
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

impl BuiltinParameter {
    fn parse(text: &'static str) -> Option<Self> {
        let (declaration, default) = match text.split_once(" = ") {
            Some((declaration, default)) => (declaration, Some(PineSnippet::new(default))),
            None => (text, None),
        };
        let (qualifier, declaration) = split_qualifier(declaration, Qualifier::Series);
        let (type_name, name) = declaration.rsplit_once(' ')?;
        let (name, variadic) = name.strip_prefix("...").map_or((name, false), |name| (name, true));
        Some(Self { name, qualifier, type_name, pattern: TypePattern::parse(type_name)?, default, variadic })
    }
}

impl TypePattern {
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

    /// Whether the runtime takes or returns this type as a `Value`.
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
