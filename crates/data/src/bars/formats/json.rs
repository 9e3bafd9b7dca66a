//! Reads a JSON list of arrays, as freqtrade and ccxt store them, or of objects.

use std::collections::BTreeMap;
use std::io::Read;

use pineforge_base::error::Result;
use pineforge_base::files;
use serde_json::value::RawValue;

use crate::bars::rows::CellRow;
use crate::bars::table_reader::read_rows;
use crate::bars::{BarTable, Dialect, io_error, unreadable};

pub fn is_list(start: &[u8]) -> bool {
    let inside = start.trim_ascii_start().strip_prefix(b"[").map(<[u8]>::trim_ascii_start);
    matches!(inside, Some([b'[' | b'{' | b']', ..]))
}

/// Reads the list. Messages number its rows from 1.
pub fn read(input: &mut dyn Read, dialect: &Dialect) -> Result<BarTable> {
    let mut bytes = Vec::new();
    input.read_to_end(&mut bytes).map_err(io_error)?;
    let text = files::decode(&bytes).map_err(|why| io_error(why).hint(files::SAVE_AS_UTF_8))?;
    let items: Vec<&RawValue> = serde_json::from_str(&text)
        .map_err(|error| io_error(format_args!("it is not valid JSON: {error}")))?;
    let names: Option<Vec<_>> =
        items.first().and_then(|first| Some(fields(first).ok()?.into_keys().collect()));
    let row = |(item, line): (&&RawValue, u32)| {
        let cells = match &names {
            None => serde_json::from_str::<Vec<&RawValue>>(item.get())
                .map(|cells| cells.into_iter().map(Some).collect()),
            Some(names) => fields(item)
                .map(|fields| names.iter().map(|name| fields.get(name).copied()).collect::<Vec<_>>()),
        };
        let cells = cells
            .map_err(|_| unreadable("value", format!("row {line}: it is of another shape than the first")))?;
        Ok(CellRow::of(line, cells.into_iter().map(|cell| cell.map_or(String::new(), text_of))))
    };
    let header = names.as_ref().map(|names| Ok(CellRow::of(0, names)));
    read_rows(header.into_iter().chain(items.iter().zip(1..).map(row)), dialect)
}

fn text_of(cell: &RawValue) -> String {
    if cell.get().starts_with('"') {
        serde_json::from_str(cell.get()).unwrap_or_default()
    } else {
        cell.get().into()
    }
}

fn fields(item: &RawValue) -> serde_json::Result<BTreeMap<String, &RawValue>> {
    serde_json::from_str(item.get())
}
