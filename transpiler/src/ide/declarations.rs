//! Makes symbols of the top-level definitions of a script and its libraries.

use pineforge_syntax::ast::{self, ByteSpan, StatementKind};
use pineforge_syntax::cursor::indent_at;

use super::byte_span;
use super::index::{BlockScope, Symbol, SymbolId, SymbolIndex, SymbolKind};
use crate::modules::{LoadedModules, import_path};
use crate::sources::Location;
use crate::types::Qualifier;

/// The least indent of a block. The body of a one-line function has none of its own.
const MIN_BLOCK_INDENT: usize = 4;

pub fn add_top_level(index: &mut SymbolIndex, loaded: &LoadedModules) {
    for (file, module) in loaded.modules.iter().enumerate() {
        let mut declarer = Declarer { index, loaded, file };
        module.statements.iter().for_each(|statement| declarer.statement(statement));
    }
}

/// Returns a symbol that can be named after the end of its definition.
pub fn new_symbol(name: &ast::Name, kind: SymbolKind, file: usize, extent: ByteSpan) -> Symbol {
    Symbol {
        name: name.text.clone(),
        kind,
        at: Location { file, span: name.span },
        extent,
        is_exported: false,
        visible_from: extent.end,
        block: None,
        parent: None,
        children: Vec::new(),
        written_type: None,
        default: None,
        library: None,
    }
}

/// Returns the variables that a statement declares.
pub fn declared_names(statement: &ast::Statement) -> impl Iterator<Item = &ast::Name> {
    let names = match &statement.kind {
        StatementKind::Declare(declaration) => std::slice::from_ref(&declaration.name),
        StatementKind::Destructure { names, .. } => names,
        _ => &[],
    };
    names.iter().filter(|name| name.text != "_")
}

pub fn block_scope(text: &str, block: &[ast::Statement]) -> BlockScope {
    let (start, end) =
        block.first().zip(block.last()).map_or((0, 0), |(first, last)| (first.span.start, last.span.end));
    let rest = &text[end as usize..];
    BlockScope {
        end: end + rest.find(['\r', '\n']).unwrap_or(rest.len()) as u32,
        indent: indent_at(text, start).max(MIN_BLOCK_INDENT),
    }
}

struct Declarer<'a> {
    index: &'a mut SymbolIndex,
    loaded: &'a LoadedModules,
    file: usize,
}

impl Declarer<'_> {
    fn statement(&mut self, statement: &ast::Statement) {
        let extent = statement.span;
        match &statement.kind {
            StatementKind::Function(function) => self.function(function, extent),
            StatementKind::Type(ast::TypeDefinition { exported, name, fields }) => {
                let parent = self.definition(name, SymbolKind::Type, extent, *exported);
                for ast::Field { ty, name, default, .. } in fields {
                    let field = self.child(parent, name, SymbolKind::Field, default.as_ref());
                    self.index.add(Symbol { written_type: Some(type_text(ty)), ..field });
                }
            }
            StatementKind::Enum(ast::EnumDefinition { exported, name, members }) => {
                let parent = self.definition(name, SymbolKind::Enum, extent, *exported);
                for (name, title) in members {
                    self.index.add(self.child(parent, name, SymbolKind::EnumMember, title.as_ref()));
                }
            }
            StatementKind::Import(import) if self.file == 0 => self.import(import, extent),
            kind => {
                let exported = matches!(kind, StatementKind::Declare(declaration) if declaration.exported);
                for name in declared_names(statement) {
                    self.definition(name, SymbolKind::Variable, extent, exported);
                }
            }
        }
    }

    fn definition(
        &mut self,
        name: &ast::Name,
        kind: SymbolKind,
        extent: ByteSpan,
        is_exported: bool,
    ) -> SymbolId {
        self.index.add(Symbol { is_exported, ..new_symbol(name, kind, self.file, extent) })
    }

    fn child(
        &self,
        parent: SymbolId,
        name: &ast::Name,
        kind: SymbolKind,
        default: Option<&ast::Expr>,
    ) -> Symbol {
        let default = default.map(|default| default.span);
        let extent = ByteSpan { end: default.unwrap_or(name.span).end, ..name.span };
        Symbol { parent: Some(parent), default, ..new_symbol(name, kind, self.file, extent) }
    }

    fn function(&mut self, function: &ast::Function, extent: ByteSpan) {
        let kind = if function.method { SymbolKind::Method } else { SymbolKind::Function };
        let parent = self.definition(&function.name, kind, extent, function.exported);
        let block = Some(block_scope(self.loaded.sources.text(self.file), &function.body));
        // A default cannot read the parameters before it.
        let last = function.parameters.last();
        let visible_from =
            last.map_or(0, |last| last.default.as_ref().map_or(last.name.span, |value| value.span).end);
        for ast::Parameter { qualifier, ty, name, default } in &function.parameters {
            let qualifier =
                qualifier.map(|written| format!("{} ", Qualifier::from(written))).unwrap_or_default();
            let written_type = ty.as_ref().map(|ty| qualifier + &type_text(ty));
            let parameter = self.child(parent, name, SymbolKind::Parameter, default.as_ref());
            self.index.add(Symbol { written_type, block, visible_from, ..parameter });
        }
    }

    fn import(&mut self, import: &ast::Import, extent: ByteSpan) {
        let name = import.alias.clone().unwrap_or_else(|| {
            let written = &self.loaded.sources.text(self.file)[extent.range()];
            let start = written.rsplit_once('/').and_then(|(path, _)| path.rfind(&import.name)).unwrap_or(0);
            ast::Name {
                text: import.name.clone(),
                span: byte_span(extent.start as usize + start, import.name.len()),
            }
        });
        let path = import_path(&import.author, &import.name, import.version);
        let library = self.loaded.module_by_path.get(&path).copied();
        let id =
            self.index.add(Symbol { library, ..new_symbol(&name, SymbolKind::Namespace, self.file, extent) });
        self.index.imports.push(id);
    }
}

fn type_text(ty: &ast::TypeName) -> String {
    let arguments: Vec<_> = ty.arguments.iter().map(type_text).collect();
    if arguments.is_empty() { ty.name.clone() } else { format!("{}<{}>", ty.name, arguments.join(", ")) }
}
