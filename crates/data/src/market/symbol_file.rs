//! A source that holds several symbols. It is parsed once for them all.

use std::fmt;
use std::sync::{Arc, Mutex};

use pineforge_base::error::Result;
use pineforge_base::task::lock;
use pineforge_runtime::market::futures_root;
use pineforge_runtime::sort::CompactSort;

use super::BarSource;
use crate::bars::{self, BarTable, Dialect, SymbolTables, TableContent, unreadable};

/// One symbol of a source that holds several.
#[derive(Clone)]
pub struct SymbolInFile {
    pub symbol: String,
    file: Arc<SymbolFile>,
}

struct SymbolFile {
    source: BarSource,
    parsed: Mutex<ParsedSymbols>,
}

struct ParsedSymbols {
    dialect: Dialect,
    tables: SymbolTables,
    /// Whether a table stays here once it has been read. At first none does, so that no bar is held twice. That
    /// changes when a symbol is read again, so that the file is not parsed for each.
    keeps_tables: bool,
}

impl SymbolInFile {
    /// Returns the symbols of `source` in name order, or none unless it can be read and holds several.
    pub(super) fn list(source: &BarSource, dialect: &Dialect) -> Vec<Self> {
        let tables = parse(source, dialect).unwrap_or_default();
        if tables.len() < 2 || is_futures_chain(&tables) {
            return Vec::new();
        }
        let symbols: Vec<_> = tables.keys().cloned().collect();
        let parsed = ParsedSymbols { dialect: dialect.clone(), tables, keeps_tables: false };
        let file = Arc::new(SymbolFile { source: source.clone(), parsed: Mutex::new(parsed) });
        symbols.into_iter().map(|symbol| Self { symbol, file: file.clone() }).collect()
    }

    /// The source that holds all the symbols.
    pub fn source(&self) -> &BarSource {
        &self.file.source
    }

    pub fn read(&self, dialect: &Dialect) -> Result<BarTable> {
        let mut parsed = lock(&self.file.parsed);
        let is_repeat = !parsed.tables.contains_key(&self.symbol);
        if is_repeat || parsed.dialect != *dialect {
            parsed.tables.clear();
            let (tables, keeps_tables) = (parse(self.source(), dialect)?, parsed.keeps_tables || is_repeat);
            *parsed = ParsedSymbols { dialect: dialect.clone(), tables, keeps_tables };
        }
        let table = match parsed.keeps_tables {
            true => parsed.tables.get(&self.symbol).cloned(),
            false => parsed.tables.remove(&self.symbol),
        };
        let table = table.unwrap_or_else(|| Err(unreadable("empty", "the file no longer holds this symbol")));
        bars::add_name_to_messages(table, &self.to_string())
    }
}

fn parse(source: &BarSource, dialect: &Dialect) -> Result<SymbolTables> {
    let whole = source.read_table(&Dialect { content: TableContent::Symbols, ..dialect.clone() })?;
    let mut tables = whole.symbols;
    for table in tables.values_mut().flatten() {
        table.labels.timezone.clone_from(&whole.labels.timezone);
    }
    Ok(tables)
}

/// Whether the symbols are contracts of one future that follow each other, which a run takes as one history.
fn is_futures_chain(tables: &SymbolTables) -> bool {
    let span = |table: &Result<BarTable>| {
        let bars = &table.as_ref().ok()?.bars;
        Some((bars.first()?.time, bars.last()?.time))
    };
    let Some(mut spans) = tables.values().map(span).collect::<Option<Vec<_>>>() else { return false };
    spans.compact_sort_by(Ord::cmp);
    tables.keys().zip(tables.keys().skip(1)).all(|(one, next)| futures_root(one) == futures_root(next))
        && spans.windows(2).all(|pair| pair[0].1 < pair[1].0)
}

impl fmt::Display for SymbolInFile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} in {}", pineforge_base::format::plain(&self.symbol), self.source())
    }
}

impl fmt::Debug for SymbolInFile {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
