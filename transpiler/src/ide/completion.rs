//! Lists the names that can stand at the cursor. The editor filters them by what has been typed.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::OnceLock;

use pineforge_runtime::sort::CompactSort;
use pineforge_syntax::ast::ByteSpan;
use pineforge_syntax::cursor::{self, CursorContext, NameOwner, OpenCall};

use super::Analysis;
use super::index::{Symbol, SymbolId, SymbolKind, Target};
use crate::builtins;
use crate::check::POINT_FIELDS;
use crate::types::{Qualifier, Type};

/// Keywords and the names of types, by the version that brought them.
const KEYWORDS: [(u32, &str); 3] = [
    (1, "and break by continue else false for if not or to true"),
    (4, "bool float int string var varip"),
    (5, "as const enum export import in method series simple switch type while"),
];

/// The namespaces that v5 brought. The checker lets older scripts use them, but TradingView does not.
const V5_NAMESPACES: [&str; 12] = [
    "chart.",
    "footprint.",
    "linefill.",
    "log.",
    "map.",
    "matrix.",
    "polyline.",
    "request.",
    "runtime.",
    "ta.",
    "ticker.",
    "volume_row.",
];

pub struct Completions {
    /// The text that a completion replaces.
    pub span: ByteSpan,
    /// The likeliest come first.
    pub items: Vec<Completion>,
}

pub struct Completion {
    pub text: String,
    pub kind: SymbolKind,
    /// The definition on one line.
    pub detail: String,
    pub description: String,
}

impl Analysis {
    pub fn completions(&self, offset: u32) -> Option<Completions> {
        let context = cursor::context(self.text(), offset)?;
        let word = context.word.as_ref()?;
        let mut items = Vec::new();
        for ty in self.owner_types(word) {
            items.extend(self.members(&ty, offset));
        }
        match &word.owner {
            NameOwner::None => {
                items.extend(context.call.iter().flat_map(|call| self.parameter_names(call)));
                items.extend(self.names_in_scope(&context, word.span.start));
                items.extend(self.builtins_under(""));
                let keywords = KEYWORDS.iter().filter(|(since, _)| *since <= self.index.version);
                let keywords = keywords.flat_map(|(_, words)| words.split(' '));
                items.extend(keywords.map(|word| plain(word, SymbolKind::Keyword, String::new())));
            }
            NameOwner::Path(path) => {
                items.extend(self.static_members(path));
                items.extend(self.builtins_under(&format!("{path}.")));
            }
            NameOwner::Value => {}
        }
        let mut listed = HashSet::new();
        let is_callable = |kind| matches!(kind, SymbolKind::Function | SymbolKind::Method);
        items.retain(|item| listed.insert((item.text.clone(), is_callable(item.kind))));
        Some(Completions { span: word.span, items })
    }

    fn parameter_names(&self, call: &OpenCall) -> Vec<Completion> {
        let overloads =
            self.overloads(call).filter(|_| call.starts_argument).into_iter().flat_map(|help| help.overloads);
        let positional = call.position.saturating_sub(call.earlier_names.len());
        let mut items = Vec::new();
        for (signature, _) in overloads {
            for parameter in signature.parameters.into_iter().skip(positional) {
                if !parameter.repeats && !call.earlier_names.contains(&parameter.name) {
                    let detail = signature.label[parameter.range].to_owned();
                    let item = plain(&format!("{} = ", parameter.name), SymbolKind::Parameter, detail);
                    items.push(Completion { description: parameter.description, ..item });
                }
            }
        }
        items
    }

    /// Lists the script's own names, the nearest first.
    fn names_in_scope(&self, context: &CursorContext, offset: u32) -> Vec<Completion> {
        // A blank line after a block belongs to it if the cursor is indented as far.
        let indent = cursor::indent_at(self.text(), offset);
        let line_start = self.text()[..offset as usize].rfind(['\r', '\n']).map_or(0, |at| at + 1) as u32;
        let is_being_written = |symbol: &Symbol| {
            let goes_on_below = symbol.block.is_none() && indent > 0;
            symbol.extent.end >= context.previous_end && (symbol.extent.end >= line_start || goes_on_below)
        };
        let is_in_scope = |symbol: &Symbol| match symbol.kind {
            SymbolKind::Field | SymbolKind::EnumMember => false,
            SymbolKind::Type | SymbolKind::Enum | SymbolKind::Namespace => symbol.at.file == 0,
            _ if is_being_written(symbol) => false,
            _ if symbol.is_visible_at(offset) => true,
            _ => {
                symbol.is_visible_at(context.previous_end.min(offset))
                    && symbol.block.is_some_and(|block| indent >= block.indent)
            }
        };
        let mut ids: Vec<_> = self.symbols_where(is_in_scope).collect();
        ids.compact_sort_by_key(|&id| std::cmp::Reverse(self.index.symbols[id].at.span.start));
        ids.into_iter().map(|id| self.symbol_completion(id)).collect()
    }

    fn members(&self, ty: &Type, offset: u32) -> Vec<Completion> {
        let object = self.index.object_type(ty);
        let fields = object.iter().flat_map(|&id| self.index.symbols[id].children.iter().copied());
        let methods = (0..self.index.symbols.len()).filter(|&id| self.index.is_method_of(id, ty, offset));
        let mut items: Vec<_> = fields.chain(methods).map(|id| self.symbol_completion(id)).collect();
        items.extend(object.map(|_| plain("copy", SymbolKind::Method, format!("copy() → {ty}"))));
        if ty.namespace() == Some("chart.point") {
            let field = |(name, ty)| plain(name, SymbolKind::Field, format!("{ty} {name}"));
            items.extend(POINT_FIELDS.map(field));
        }
        // Methods came with v5.
        let prefix =
            ty.namespace().filter(|_| self.index.version >= 5).map(|namespace| format!("{namespace}."));
        for item in prefix.iter().flat_map(|prefix| self.builtins_under(prefix)) {
            if let Some(&method) = self.index.methods(ty, &item.text, offset).first() {
                let detail = self.signature(method, &item.text, true).label;
                items.push(Completion { kind: SymbolKind::Method, detail, ..item });
            }
        }
        items
    }

    /// Lists what a library exports, an enum's members, or a type's `new` and `copy`.
    fn static_members(&self, path: &str) -> Vec<Completion> {
        let exports = self
            .symbols_where(|symbol| symbol.is_exported && self.index.import(path, symbol.at.file).is_some());
        let mut items: Vec<_> = exports.map(|id| self.symbol_completion(id)).collect();
        match self.index.user_type(path).map(|id| (id, &self.index.symbols[id])) {
            Some((_, Symbol { kind: SymbolKind::Enum, children, .. })) => {
                items.extend(children.iter().map(|&member| self.symbol_completion(member)));
            }
            Some((id, _)) => items.extend([
                plain("new", SymbolKind::Function, self.signature(Target::Symbol(id), "new", false).label),
                plain("copy", SymbolKind::Function, format!("copy({path} id) → {path}")),
            ]),
            None => {}
        }
        items
    }

    /// Lists the built-ins and namespaces that can follow `prefix`, which is empty or ends in a dot.
    fn builtins_under(&self, prefix: &str) -> Vec<Completion> {
        let mut items = Vec::new();
        for path in builtin_names(self.index.version) {
            let Some(name) = path.strip_prefix(prefix) else { continue };
            if let Some((namespace, _)) = name.split_once('.') {
                items.push(plain(namespace, SymbolKind::Namespace, String::new()));
                continue;
            }
            items.extend(self.index.builtins(path).map(|builtin| {
                let kind = match builtin.qualifier {
                    _ if builtin.is_function() => SymbolKind::Function,
                    Qualifier::Const => SymbolKind::Constant,
                    _ => SymbolKind::Variable,
                };
                self.completion(Target::Builtin(builtin), name, path, kind)
            }));
        }
        items
    }

    fn symbols_where(&self, test: impl Fn(&Symbol) -> bool) -> impl Iterator<Item = SymbolId> {
        (0..self.index.symbols.len()).filter(move |&id| test(&self.index.symbols[id]))
    }

    fn symbol_completion(&self, id: SymbolId) -> Completion {
        let Symbol { name, kind, .. } = &self.index.symbols[id];
        self.completion(Target::Symbol(id), name, name, *kind)
    }

    fn completion(&self, target: Target, text: &str, path: &str, kind: SymbolKind) -> Completion {
        Completion { description: self.description(target), ..plain(text, kind, self.label(target, path)) }
    }
}

fn plain(text: &str, kind: SymbolKind, detail: String) -> Completion {
    Completion { text: text.into(), kind, detail, description: String::new() }
}

/// Returns the name of every built-in, as a script of this version writes it.
fn builtin_names(version: u32) -> &'static BTreeSet<&'static str> {
    static NAMES: [OnceLock<BTreeSet<&str>>; 7] = [const { OnceLock::new() }; 7];
    NAMES[version as usize].get_or_init(|| {
        let mut names: BTreeSet<_> = builtins::all()
            .filter(|builtin| builtin.exists_in(version))
            .map(|builtin| builtin.name)
            .collect();
        for last_version in (version.max(3)..=4).rev() {
            let older: HashMap<_, _> =
                builtins::renamed(last_version).map(|(old, later)| (later, old)).collect();
            names = names.into_iter().map(|name| older.get(name).copied().unwrap_or(name)).collect();
        }
        names.retain(|name| {
            version >= 5 || !V5_NAMESPACES.iter().any(|namespace| name.starts_with(namespace))
        });
        // These work in a script, but TradingView does not document them.
        names.retain(|name| !name.starts_with("__"));
        names
    })
}
