//! The symbols of a script and its libraries, and what a name in the script can mean.

use std::collections::HashMap;

use pineforge_syntax::ast::ByteSpan;

use crate::builtins::{self, Builtin};
use crate::check::{CheckerNotes, NotedCall, NotedCallee};
use crate::sources::Location;
use crate::types::Type;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SymbolKind {
    Variable,
    Parameter,
    Function,
    Method,
    Type,
    Field,
    Enum,
    EnumMember,
    /// An import's alias, or a namespace of built-ins.
    Namespace,
    Constant,
    Keyword,
}

pub type SymbolId = usize;

/// Something that a script or a library defines.
pub struct Symbol {
    pub name: String,
    pub kind: SymbolKind,
    /// The name in the definition.
    pub at: Location,
    /// The whole definition.
    pub extent: ByteSpan,
    pub is_exported: bool,
    /// The offset from which a variable or a function can be named.
    pub visible_from: u32,
    /// The block of a local variable or a parameter.
    pub block: Option<BlockScope>,
    pub parent: Option<SymbolId>,
    /// A function's parameters, a type's fields or an enum's members.
    pub children: Vec<SymbolId>,
    /// The qualifier and type of a parameter or a field, as far as they are written.
    pub written_type: Option<String>,
    pub default: Option<ByteSpan>,
    /// The file that an import names, if it was found.
    pub library: Option<usize>,
}

#[derive(Clone, Copy)]
pub struct BlockScope {
    /// The end of the block's last line.
    pub end: u32,
    pub indent: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Target {
    Symbol(SymbolId),
    Builtin(&'static Builtin),
}

/// A name in the script. A built-in's takes in its namespace.
pub struct Reference {
    pub span: ByteSpan,
    /// There are several if the name's meaning depends on its function's arguments, and none if it is a member of
    /// a value whose type is unknown.
    pub targets: Vec<Target>,
}

#[derive(Default)]
pub struct SymbolIndex {
    pub symbols: Vec<Symbol>,
    pub references: Vec<Reference>,
    pub notes: CheckerNotes,
    pub version: u32,
    pub imports: Vec<SymbolId>,
    by_name: HashMap<String, Vec<SymbolId>>,
    by_location: HashMap<Location, SymbolId>,
}

impl Symbol {
    pub fn is_function(&self) -> bool {
        matches!(self.kind, SymbolKind::Function | SymbolKind::Method)
    }

    pub fn is_variable(&self) -> bool {
        matches!(self.kind, SymbolKind::Variable | SymbolKind::Parameter)
    }

    pub fn is_type(&self) -> bool {
        matches!(self.kind, SymbolKind::Type | SymbolKind::Enum)
    }

    pub fn is_visible_at(&self, offset: u32) -> bool {
        self.at.file == 0 && self.visible_from <= offset && self.block.is_none_or(|block| offset <= block.end)
    }
}

impl SymbolIndex {
    pub fn new(notes: CheckerNotes, version: u32) -> Self {
        Self { notes, version, ..Self::default() }
    }

    pub fn add(&mut self, symbol: Symbol) -> SymbolId {
        let id = self.symbols.len();
        self.by_name.entry(symbol.name.clone()).or_default().push(id);
        self.by_location.insert(symbol.at, id);
        if let Some(parent) = symbol.parent {
            self.symbols[parent].children.push(id);
        }
        if symbol.at.file == 0 {
            self.references.push(Reference { span: symbol.at.span, targets: vec![Target::Symbol(id)] });
        }
        self.symbols.push(symbol);
        id
    }

    pub fn defined_at(&self, name: Location) -> Option<SymbolId> {
        self.by_location.get(&name).copied()
    }

    fn named(&self, name: &str, test: impl Fn(&Symbol) -> bool) -> impl DoubleEndedIterator<Item = SymbolId> {
        self.by_name.get(name).into_iter().flatten().copied().filter(move |&id| test(&self.symbols[id]))
    }

    /// Returns the innermost variable of this name that can be read at `offset`.
    pub fn variable(&self, name: &str, offset: u32) -> Option<SymbolId> {
        let visible = || self.named(name, |symbol| symbol.is_variable() && symbol.is_visible_at(offset));
        visible().rfind(|&id| self.symbols[id].block.is_some()).or_else(|| visible().next_back())
    }

    pub fn child(&self, parent: SymbolId, name: &str) -> Option<SymbolId> {
        self.symbols[parent].children.iter().copied().find(|&child| self.symbols[child].name == name)
    }

    /// Returns the import that gives a library's file this alias.
    pub fn import(&self, alias: &str, file: usize) -> Option<SymbolId> {
        self.named(alias, |symbol| symbol.library == Some(file)).next()
    }

    /// Returns the top-level symbols called `name` in the script, or `alias.name` in a library.
    fn top_level(&self, path: &str, test: fn(&Symbol) -> bool) -> impl Iterator<Item = SymbolId> {
        let (alias, name) = path.split_once('.').map_or((None, path), |(alias, name)| (Some(alias), name));
        self.named(name, move |symbol| {
            let file = symbol.at.file;
            test(symbol)
                && symbol.block.is_none()
                && alias.map_or(file == 0, |alias| self.import(alias, file).is_some())
        })
    }

    pub fn user_type(&self, path: &str) -> Option<SymbolId> {
        self.top_level(path, Symbol::is_type).next()
    }

    /// Resolves a path that does not start with one of the script's variables.
    pub fn static_value(&self, path: &str) -> Option<Target> {
        let defined = path.rsplit_once('.').and_then(|(owner, name)| {
            let owner = self.user_type(owner).filter(|&id| self.symbols[id].kind == SymbolKind::Enum);
            owner
                .and_then(|id| self.child(id, name))
                .or_else(|| self.top_level(path, Symbol::is_variable).next())
        });
        let builtin = || self.builtins(path).find(|builtin| !builtin.is_function());
        defined.map(Target::Symbol).or_else(|| builtin().map(Target::Builtin))
    }

    pub fn builtins(&self, path: &str) -> impl Iterator<Item = &'static Builtin> {
        let rows = builtins::named(path, self.version).filter(|builtin| !builtin.is_internal());
        rows.map(|builtin| self.most_general(builtin))
    }

    /// The table has rows that only give a faster form for a simple argument. Showing one would suggest that the
    /// argument must be simple, so this returns the row that takes the same types with the strongest qualifiers.
    fn most_general(&self, builtin: &'static Builtin) -> &'static Builtin {
        let shape =
            |row: &'static Builtin| row.parameters().iter().map(|given| (given.name, given.type_name));
        let strength =
            |row: &&Builtin| row.parameters().iter().map(|given| given.qualifier as u32).sum::<u32>();
        let alike = builtins::named(builtin.name, self.version).filter(|row| shape(row).eq(shape(builtin)));
        alike.filter(|row| strength(row) > strength(&builtin)).max_by_key(strength).unwrap_or(builtin)
    }

    /// Returns the overloads that a call of `path` can mean at `offset`. A type stands for its constructor.
    pub fn functions(&self, path: &str, offset: u32) -> Vec<Target> {
        let defined = self.top_level(path, Symbol::is_function).filter(|&id| self.can_call(id, offset));
        let constructor = path.strip_suffix(".new").and_then(|owner| self.user_type(owner));
        let builtins = self.builtins(path).filter(|builtin| builtin.is_function());
        defined.chain(constructor).map(Target::Symbol).chain(builtins.map(Target::Builtin)).collect()
    }

    fn can_call(&self, function: SymbolId, offset: u32) -> bool {
        let symbol = &self.symbols[function];
        if symbol.at.file == 0 { symbol.is_visible_at(offset) } else { symbol.is_exported }
    }

    /// Returns the overloads of the method `name` that take a receiver of this type.
    pub fn methods(&self, receiver: &Type, name: &str, offset: u32) -> Vec<Target> {
        let defined = self.named(name, |_| true).filter(|&id| self.is_method_of(id, receiver, offset));
        let path = receiver.namespace().map(|namespace| format!("{namespace}.{name}"));
        let takes_receiver = |builtin: &&Builtin| {
            let first = builtin.parameters().first().and_then(|first| first.type_name.split('<').next());
            first == receiver.namespace()
        };
        let builtins = path.iter().flat_map(|path| self.builtins(path)).filter(takes_receiver);
        defined.map(Target::Symbol).chain(builtins.map(Target::Builtin)).collect()
    }

    pub fn is_method_of(&self, id: SymbolId, receiver: &Type, offset: u32) -> bool {
        let symbol = &self.symbols[id];
        let first = symbol
            .children
            .first()
            .filter(|_| symbol.kind == SymbolKind::Method && self.can_call(id, offset));
        let accepts =
            |ty: &Type| ty.stored() == receiver.stored() || (ty, receiver) == (&Type::Float, &Type::Int);
        first.is_some_and(|&first| self.notes.declared_types.get(&self.symbols[first].at).is_none_or(accepts))
    }

    /// Returns the definition of a user's object type.
    pub fn object_type(&self, ty: &Type) -> Option<SymbolId> {
        self.defined_at(*self.notes.type_names.get(ty).filter(|_| matches!(ty, Type::Object(_)))?)
    }

    pub fn field(&self, ty: &Type, name: &str) -> Option<SymbolId> {
        self.child(self.object_type(ty)?, name)
    }

    /// Returns the types that a variable or a field is known to take.
    pub fn types_of(&self, id: SymbolId) -> Vec<Type> {
        let at = &self.symbols[id].at;
        let inferred = self.notes.values.get(at).into_iter().flatten().map(|(ty, _)| ty);
        known_types(self.notes.declared_types.get(at).into_iter().chain(inferred))
    }

    /// Returns the types that the checker found before the dot of this field or method.
    pub fn receivers(&self, member: ByteSpan) -> Vec<Type> {
        known_types(self.notes.receivers.get(&super::in_script(member)).into_iter().flatten())
    }

    /// Returns the types of a variable, or of a path of fields that starts at one.
    pub fn types_of_path(&self, path: &str, offset: u32) -> Vec<Type> {
        let mut names = path.split('.');
        let variable = names.next().and_then(|name| self.variable(name, offset));
        names.fold(variable.map(|id| self.types_of(id)).unwrap_or_default(), |types, name| {
            types.iter().filter_map(|ty| self.field(ty, name)).flat_map(|id| self.types_of(id)).collect()
        })
    }

    pub fn noted_calls(&self, callee_name: ByteSpan) -> &[NotedCall] {
        self.notes.calls.get(&super::in_script(callee_name)).map_or(&[], Vec::as_slice)
    }

    pub fn target_of(&self, call: &NotedCall) -> Option<Target> {
        match call.callee {
            NotedCallee::Builtin(builtin) => Some(Target::Builtin(self.most_general(builtin))),
            NotedCallee::Function(name) => self.defined_at(name).map(Target::Symbol),
            NotedCallee::OfType => None,
        }
    }

    pub fn reference_at(&self, offset: u32) -> Option<&Reference> {
        self.references.iter().find(|reference| reference.span.touches(offset))
    }
}

impl Reference {
    pub fn symbols(&self) -> impl Iterator<Item = SymbolId> {
        self.targets.iter().filter_map(|target| match target {
            Target::Symbol(id) => Some(*id),
            Target::Builtin(_) => None,
        })
    }
}

fn known_types<'t>(types: impl Iterator<Item = &'t Type>) -> Vec<Type> {
    unique(types.filter(|ty| **ty != Type::Error).cloned())
}

/// Removes repeats from a short list, and keeps its order.
pub fn unique<T: PartialEq>(items: impl IntoIterator<Item = T>) -> Vec<T> {
    let mut kept = Vec::new();
    for item in items {
        if !kept.contains(&item) {
            kept.push(item);
        }
    }
    kept
}
