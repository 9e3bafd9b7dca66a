//! Makes unique Rust identifiers from Pine's names. Script text reaches an identifier only through this module.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use heck::{ToShoutySnakeCase, ToSnakeCase, ToUpperCamelCase};
use proc_macro2::{Ident, Span};

use crate::ir::TypedProgram;

const KEYWORDS: [&str; 52] = [
    "abstract", "as", "async", "await", "become", "box", "break", "const", "continue", "crate", "do", "dyn",
    "else", "enum", "extern", "false", "final", "fn", "for", "gen", "if", "impl", "in", "let", "loop",
    "macro", "match", "mod", "move", "mut", "override", "priv", "pub", "ref", "return", "self", "static",
    "struct", "super", "trait", "true", "try", "type", "typeof", "unsafe", "unsized", "use", "virtual",
    "where", "while", "yield", "Self",
];

/// The names that generated code and the runtime's prelude already use, apart from modules and the runtime's types.
const RESERVED: [&str; 35] = [
    "cx",
    "graph",
    "row",
    "with_signals",
    "Signals",
    "inputs",
    "globals",
    "main",
    "gt",
    "ge",
    "lt",
    "le",
    "eq",
    "ne",
    "or_na",
    "eq_or_na",
    "ne_or_na",
    "rem",
    "truthy",
    "is_na",
    "nz",
    "past_index",
    "runtime_error",
    "past_price",
    "at_site",
    "positions",
    "NA",
    "EPSILON",
    "TEXTS",
    "STATE_SIZES",
    "size_of",
    "drop",
    "Inputs",
    "Globals",
    "Main",
];

const MAX_NAME_LENGTH: usize = 40;

#[derive(Clone, Default)]
pub struct IdentAllocator {
    /// The names that are taken in this namespace and in every one made from it.
    shared: Rc<HashSet<String>>,
    /// Each name that is taken, with the next numeric suffix to try for it.
    taken: HashMap<String, usize>,
    /// The name of each of the program's functions.
    functions: Rc<[Ident]>,
}

impl IdentAllocator {
    pub fn of_items(program: &TypedProgram) -> Self {
        let mut names = Self { shared: Rc::new(RESERVED.map(String::from).into()), ..Self::default() };
        let functions: Rc<[Ident]> =
            program.functions.iter().map(|function| names.snake(&function.name, "function")).collect();
        let shared = names.shared.iter().cloned().chain(names.taken.into_keys()).collect();
        Self { shared: Rc::new(shared), taken: HashMap::new(), functions }
    }

    /// A namespace for one body's locals, which must not hide a function.
    pub fn locals(&self) -> Self {
        Self { shared: self.shared.clone(), ..Self::default() }
    }

    /// A namespace for one struct's fields.
    pub fn fields() -> Self {
        Self {
            taken: ["inputs", "globals", "columns"].map(|name| (name.to_owned(), 2)).into(),
            ..Self::default()
        }
    }

    pub fn function(&self, index: usize) -> &Ident {
        &self.functions[index]
    }

    pub fn snake(&mut self, name: &str, fallback: &str) -> Ident {
        self.unique(ascii(name).to_snake_case(), fallback, "_")
    }

    pub fn constant(&mut self, name: &str, fallback: &str) -> Ident {
        self.unique(ascii(name).to_shouty_snake_case(), fallback, "_")
    }

    pub fn camel(&mut self, name: &str, suffix: &str) -> Ident {
        self.unique(ascii(name).to_upper_camel_case() + suffix, "N", "")
    }

    fn unique(&mut self, mut base: String, fallback: &str, separator: &str) -> Ident {
        if base.is_empty() {
            base = fallback.to_owned();
        } else if base.starts_with(|first: char| first.is_ascii_digit()) {
            base = format!("{fallback}{separator}{base}");
        }
        let mut name = base.clone();
        while KEYWORDS.contains(&name.as_str())
            || self.shared.contains(&name)
            || self.taken.contains_key(&name)
        {
            let next = self.taken.entry(base.clone()).or_insert(2);
            name = format!("{base}{separator}{next}");
            *next += 1;
        }
        self.taken.insert(name.clone(), 2);
        ident(&name)
    }
}

fn ascii(name: &str) -> String {
    name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { ' ' }).take(MAX_NAME_LENGTH).collect()
}

/// Returns the identifier for a name of our own, such as a parameter in the built-in table. Never pass script text.
pub fn ident(name: &str) -> Ident {
    if KEYWORDS.contains(&name) {
        Ident::new_raw(name, Span::call_site())
    } else {
        Ident::new(name, Span::call_site())
    }
}
