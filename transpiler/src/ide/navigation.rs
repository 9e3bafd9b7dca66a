//! Definitions, references and the outline.

use std::collections::BTreeSet;

use pineforge_syntax::ast::ByteSpan;

use super::index::{Reference, Symbol, SymbolId, SymbolKind, Target};
use super::{Analysis, in_script};
use crate::sources::Location;

/// A span in the file of this name.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FileSpan {
    pub file: String,
    pub span: ByteSpan,
}

/// A name in the script that means something which the script or a library defines.
pub struct NameUse {
    pub name: String,
    pub span: ByteSpan,
    /// The name in each definition that it can mean.
    pub definitions: Vec<FileSpan>,
    /// Whether a script that imports the defining file could use it.
    pub is_importable: bool,
}

pub struct OutlineItem {
    pub name: String,
    pub kind: SymbolKind,
    pub detail: String,
    pub name_span: ByteSpan,
    pub extent: ByteSpan,
    pub children: Vec<OutlineItem>,
}

impl Analysis {
    pub fn name_at(&self, offset: u32) -> Option<NameUse> {
        let reference = self.index.reference_at(offset)?;
        let symbol = &self.index.symbols[reference.symbols().next()?];
        Some(NameUse {
            name: symbol.name.clone(),
            span: reference.span,
            definitions: self.definitions_of(reference).collect(),
            is_importable: symbol.kind != SymbolKind::Namespace
                && (symbol.block.is_none() || symbol.parent.is_some()),
        })
    }

    /// Returns where the name at `offset` is defined. An import leads to the start of its library.
    pub fn definitions(&self, offset: u32) -> Vec<FileSpan> {
        let import =
            self.index.imports.iter().copied().find(|&id| self.index.symbols[id].extent.touches(offset));
        let named = self.index.reference_at(offset).into_iter().flat_map(Reference::symbols);
        let place = |id: SymbolId| {
            let Symbol { at, library, .. } = self.index.symbols[id];
            self.file_span(library.map_or(at, |file| Location { file, span: ByteSpan::default() }))
        };
        import.map_or_else(|| named.map(place).collect(), |id| vec![place(id)])
    }

    pub fn outline(&self) -> Vec<OutlineItem> {
        let is_top_level =
            |symbol: &Symbol| symbol.at.file == 0 && symbol.block.is_none() && symbol.parent.is_none();
        let ids = (0..self.index.symbols.len()).filter(|&id| is_top_level(&self.index.symbols[id]));
        ids.map(|id| self.outline_item(id)).collect()
    }

    fn outline_item(&self, id: SymbolId) -> OutlineItem {
        let symbol = &self.index.symbols[id];
        OutlineItem {
            name: symbol.name.clone(),
            kind: symbol.kind,
            detail: self.label(Target::Symbol(id), &symbol.name),
            name_span: symbol.at.span,
            extent: symbol.extent,
            children: symbol
                .children
                .iter()
                .filter(|_| symbol.is_type())
                .map(|&child| self.outline_item(child))
                .collect(),
        }
    }

    fn definitions_of(&self, reference: &Reference) -> impl Iterator<Item = FileSpan> {
        reference.symbols().map(|id| self.file_span(self.index.symbols[id].at))
    }

    pub(super) fn file_span(&self, at: Location) -> FileSpan {
        FileSpan { file: self.loaded.sources.name(at.file).to_owned(), span: at.span }
    }
}

/// Returns every use of a name in these scripts, with its definition. A library is searched only if it is among them.
///
/// In `f(a) => a.price`, one name can mean the fields of two types. Those count as one, since neither can be
/// renamed without the other.
pub fn find_references(scripts: &[&Analysis], name: &NameUse) -> Vec<FileSpan> {
    let mut uses: Vec<(FileSpan, Vec<FileSpan>)> = Vec::new();
    for script in scripts {
        let alike =
            script.index.references.iter().filter(|reference| script.text_at(reference.span) == name.name);
        uses.extend(alike.map(|reference| {
            (script.file_span(in_script(reference.span)), script.definitions_of(reference).collect())
        }));
    }
    let mut found: BTreeSet<_> = name.definitions.iter().cloned().collect();
    loop {
        let linked: Vec<_> =
            uses.extract_if(.., |(_, definitions)| definitions.iter().any(|at| found.contains(at))).collect();
        if linked.is_empty() {
            return found.into_iter().collect();
        }
        found.extend(
            linked.into_iter().flat_map(|(place, definitions)| definitions.into_iter().chain([place])),
        );
    }
}
