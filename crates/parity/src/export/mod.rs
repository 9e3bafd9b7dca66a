//! Reads an export of TradingView's Strategy Tester: the list of trades, or the whole workbook.
//!
//! `sheet` turns a file into cells, `columns` finds the list among them, `list` reads its trades and `properties`
//! reads the settings. `words` holds the translations.

mod columns;
mod list;
pub mod properties;
mod sheet;
#[cfg(test)]
mod tests;
pub mod words;

use std::fs::File;
use std::io::Read;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use pineforge_base::error::{Error, Result};
use pineforge_data::bars::{Dialect, TimeBasis};

use super::trade::ComparedTrade;
use columns::TradeColumns;
use properties::{Property, PropertyKey};
use sheet::ExportSheet;

const MAX_FILE_BYTES: u64 = 128 << 20;

#[derive(Clone, Debug)]
pub struct Export {
    /// `csv` or `xlsx`.
    pub(super) format: &'static str,
    pub(super) rows: usize,
    /// The trades, sorted by entry, with times as the export shows them. At least one is closed.
    pub(super) trades: Vec<ComparedTrade>,
    pub(super) times: TimeBasis,
    pub(super) price_currency: Option<String>,
    pub(super) account_currency: Option<String>,
    pub(super) properties: Vec<Property>,
    pub(super) warnings: Vec<String>,
}

impl Export {
    pub fn load(path: &Path) -> Result<Self> {
        Self::load_as(path, &Dialect::default())
    }

    /// Loads an export. `dialect` decides the formats of dates and numbers that the file leaves ambiguous.
    pub fn load_as(path: &Path, dialect: &Dialect) -> Result<Self> {
        let export = read_file(path).and_then(|bytes| Self::read(&bytes, dialect));
        export.map_err(|error| error.during(format_args!("cannot load {}", path.display())))
    }

    /// Reads a CSV, or a workbook in base64 with or without the prefix of a data URL.
    pub fn from_text(text: &str) -> Result<Self> {
        let data_url = text.trim_start().strip_prefix("data:").and_then(|url| url.split_once(','));
        let encoded: String = data_url.map_or(text, |(_, data)| data).split_whitespace().collect();
        // A workbook is a ZIP file, whose signature begins with these characters in base64.
        let export = if encoded.starts_with("UEsDB") {
            let bytes = BASE64_STANDARD.decode(encoded);
            let bytes = bytes.map_err(|error| unreadable(format!("its base64 is damaged: {error}")));
            bytes.and_then(|bytes| Self::read(&bytes, &Dialect::default()))
        } else {
            Self::read(text.as_bytes(), &Dialect::default())
        };
        export.map_err(|error| error.during("cannot read the export"))
    }

    fn read(bytes: &[u8], dialect: &Dialect) -> Result<Self> {
        let (format, sheets) = sheet::read(bytes)?;
        let trade_list = sheets.iter().find_map(|sheet| Some((sheet, TradeColumns::find(sheet)?)));
        let (sheet, columns) = trade_list.ok_or_else(|| {
            unreadable("it has no list of trades, whose columns begin with the trade's number and its type")
                .hint("export it from the Strategy Tester, where the List of trades has a download button")
        })?;
        let export = list::read(sheet, &columns?, dialect)?;
        Ok(Self { format, properties: find_properties(&sheets).unwrap_or_default(), ..export })
    }

    /// Takes the settings from the workbook's Properties sheet, saved as a file of its own.
    pub fn load_properties(&mut self, path: &Path) -> Result<()> {
        let read_properties = || {
            let (_, sheets) = sheet::read(&read_file(path)?)?;
            find_properties(&sheets).ok_or_else(|| unreadable("its first row should be `name,value`"))
        };
        self.properties = read_properties()
            .map_err(|error| error.during(format_args!("cannot load {}", path.display())))?;
        Ok(())
    }

    /// Returns the symbol, such as `BINANCE:ETHUSDT.P`, if the workbook states it.
    pub fn symbol(&self) -> Option<&str> {
        self.property(PropertyKey::Symbol)
    }

    pub(super) fn property(&self, key: PropertyKey) -> Option<&str> {
        let property =
            self.properties.iter().find(|property| property.key == key && !property.value.is_empty());
        property.map(|property| property.value.as_str())
    }
}

fn find_properties(sheets: &[ExportSheet]) -> Option<Vec<Property>> {
    sheets.iter().find_map(properties::read)
}

fn read_file(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    match read.map_err(|error| unreadable(error.to_string()).hint("check the path"))? as u64 {
        0..=MAX_FILE_BYTES => Ok(bytes),
        _ => Err(unreadable(format!("it is larger than {} MiB", MAX_FILE_BYTES >> 20))),
    }
}

fn unreadable(message: impl Into<String>) -> Error {
    Error::input("bad_trades_csv", message)
}
