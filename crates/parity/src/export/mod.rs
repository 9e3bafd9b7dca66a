//! Reads what TradingView's Strategy Tester exports: the list of trades, or the whole workbook.
//!
//! `sheet` turns a file into cells, `columns` finds the list among them, `list` reads its trades and
//! `properties` the settings. `words` holds what differs from language to language.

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
use pineforge_data::bars::{Dialect, Times};

use super::trade::Trade;
use columns::Columns;
use properties::{Key, Property};
use sheet::Sheet;

const MOST_BYTES: u64 = 128 << 20;

#[derive(Clone, Debug)]
pub struct Export {
    /// `csv` or `xlsx`.
    pub(super) format: &'static str,
    pub(super) rows: usize,
    /// By entry, with times as the export shows them. At least one is closed.
    pub(super) trades: Vec<Trade>,
    pub(super) times: Times,
    pub(super) price_currency: Option<String>,
    pub(super) account_currency: Option<String>,
    pub(super) properties: Vec<Property>,
    pub(super) warnings: Vec<String>,
}

impl Export {
    pub fn load(path: &Path) -> Result<Self> {
        Self::load_as(path, &Dialect::default())
    }

    /// `dialect` settles dates and numbers that the file leaves ambiguous.
    pub fn load_as(path: &Path, dialect: &Dialect) -> Result<Self> {
        let export = read_file(path).and_then(|bytes| Self::read(&bytes, dialect));
        export.map_err(|error| error.during(format_args!("cannot load {}", path.display())))
    }

    /// Reads a CSV, or a workbook in base64 with or without the prefix of a data URL.
    pub fn from_text(text: &str) -> Result<Self> {
        let data_url = text.trim_start().strip_prefix("data:").and_then(|url| url.split_once(','));
        let encoded: String = data_url.map_or(text, |(_, data)| data).split_whitespace().collect();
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
        let found = sheets.iter().find_map(|sheet| Some((sheet, Columns::find(sheet)?)));
        let (sheet, columns) = found.ok_or_else(|| {
            unreadable("it has no list of trades, whose columns begin with the trade's number and its type")
                .hint("export it from the Strategy Tester, where the List of trades has a download button")
        })?;
        let export = list::read(sheet, &columns?, dialect)?;
        Ok(Self { format, properties: find_properties(&sheets).unwrap_or_default(), ..export })
    }

    /// Takes the settings from the workbook's Properties sheet, saved as a file of its own.
    pub fn load_properties(&mut self, path: &Path) -> Result<()> {
        let attempt = || {
            let (_, sheets) = sheet::read(&read_file(path)?)?;
            find_properties(&sheets).ok_or_else(|| unreadable("its first row should be `name,value`"))
        };
        self.properties =
            attempt().map_err(|error| error.during(format_args!("cannot load {}", path.display())))?;
        Ok(())
    }

    /// Such as `BINANCE:ETHUSDT.P`, if the workbook states it.
    pub fn symbol(&self) -> Option<&str> {
        self.property(Key::Symbol)
    }

    pub(super) fn property(&self, key: Key) -> Option<&str> {
        let found = self.properties.iter().find(|property| property.key == key && !property.value.is_empty());
        found.map(|property| property.value.as_str())
    }
}

fn find_properties(sheets: &[Sheet]) -> Option<Vec<Property>> {
    sheets.iter().find_map(properties::read)
}

fn read_file(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(MOST_BYTES + 1).read_to_end(&mut bytes));
    match read.map_err(|error| unreadable(error.to_string()).hint("check the path"))? as u64 {
        0..=MOST_BYTES => Ok(bytes),
        _ => Err(unreadable(format!("it is larger than {} MiB", MOST_BYTES >> 20))),
    }
}

fn unreadable(message: impl Into<String>) -> Error {
    Error::input("bad_trades_csv", message)
}
