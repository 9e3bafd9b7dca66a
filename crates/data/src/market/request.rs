//! The request to load a market, which the command line, MCP and the container all build.

use std::fmt;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use bytes::Bytes;
use pineforge_base::error::{Result, invalid};
use pineforge_runtime::market::Timeframe;

use super::SymbolInFile;
use crate::bars::cells::{DateOrderClue, ParsedTime, format_time};
use crate::bars::formats::columns::FrameColumns;
use crate::bars::{self, BarTable, Dialect, Labels, paths_inside, unreadable};
use crate::exchange::Listing;
use crate::instrument::{InstrumentSpec, Preset, funding_file, sidecar};

#[derive(Clone, Debug, Default)]
pub enum BarSource {
    File(PathBuf),
    #[default]
    Stdin,
    /// A name for messages, and a file's content.
    Bytes(String, Bytes),
    /// A name for messages, and a DataFrame's columns and labels.
    Frame(String, Arc<FrameColumns>, Labels),
    /// A listing whose bars are downloaded through the cache.
    Exchange(Listing),
    /// One symbol of a source that holds several.
    Symbol(SymbolInFile),
}

impl BarSource {
    /// Reads a command-line argument: a path, `-` or `EXCHANGE:SYMBOL`.
    pub fn parse(argument: &str) -> Result<Self> {
        // A single letter before the colon is a drive.
        let is_exchange =
            |name: &str| name.len() > 1 && name.bytes().all(|b| b.is_ascii_alphabetic() || b == b'_');
        match argument.split_once(':') {
            Some((name, rest))
                if is_exchange(name) && !rest.starts_with('/') && !Path::new(argument).exists() =>
            {
                Listing::parse(argument).map(Self::Exchange)
            }
            _ if argument == "-" => Ok(Self::Stdin),
            _ => Ok(Self::File(argument.into())),
        }
    }

    /// The file that holds the bars, alone or among others.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::File(path) => Some(path),
            Self::Symbol(bars) => bars.source().path(),
            Self::Stdin | Self::Bytes(..) | Self::Frame(..) | Self::Exchange(_) => None,
        }
    }

    /// Reads standard input or a pipe into memory, since neither can be read twice. Other sources stay as they are.
    pub fn into_rereadable(self) -> Result<Self> {
        match &self {
            Self::Stdin => {}
            Self::File(path) if path.metadata().is_ok_and(|kind| !kind.is_file() && !kind.is_dir()) => {}
            _ => return Ok(self),
        }
        Ok(Self::Bytes(self.to_string(), self.read_stream()?))
    }

    fn read_stream(&self) -> Result<Bytes> {
        let mut bytes = Vec::new();
        let read = match self.path() {
            Some(path) => File::open(path).and_then(|mut pipe| pipe.read_to_end(&mut bytes)),
            None => io::stdin().read_to_end(&mut bytes),
        };
        read.map(|_| bytes.into()).map_err(|error| unreadable("io", format!("cannot read {self}: {error}")))
    }

    /// Reads the rows of any source but an exchange.
    pub fn read_table(&self, dialect: &Dialect) -> Result<BarTable> {
        let name = self.to_string();
        match self {
            Self::File(path) => bars::read_file(path, dialect),
            Self::Bytes(_, bytes) => bars::read_bytes(&name, bytes.clone(), dialect),
            Self::Frame(_, columns, labels) => {
                let table = bars::read_columns(&name, columns, dialect)?;
                Ok(BarTable { labels: Labels { symbol: table.labels.symbol, ..labels.clone() }, ..table })
            }
            Self::Stdin => bars::read_bytes(&name, self.read_stream()?, dialect),
            Self::Symbol(bars) => bars.read(dialect),
            Self::Exchange(_) => Err(invalid("bars", format!("{name} is no file"))),
        }
    }
}

impl fmt::Display for BarSource {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Exchange(listing) => listing.fmt(f),
            Self::Symbol(bars) => bars.fmt(f),
            Self::Stdin => f.write_str("standard input"),
            Self::Bytes(name, _) | Self::Frame(name, ..) => f.write_str(name),
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct MarketRequest {
    pub bars: BarSource,
    /// The instrument's values that the caller got from an exchange.
    pub exchange: InstrumentSpec,
    pub preset: Option<Preset>,
    /// The user's own values, which take precedence over all others.
    pub syminfo: InstrumentSpec,
    /// Keeps the bars that open in `from..to`, in Unix milliseconds.
    pub from: Option<i64>,
    pub to: Option<i64>,
    /// The chart's timeframe, if not that of the bars.
    pub timeframe: Option<Timeframe>,
    /// The timeframe of the bars, if it is not to be inferred.
    pub input_timeframe: Option<Timeframe>,
    pub heikin_ashi: bool,
    pub feeds: Vec<FeedRequest>,
    pub fx: Option<BarSource>,
    /// The funding rates of the chart's symbol, in place of those that were downloaded with its bars.
    pub funding: Option<BarSource>,
    /// The bars that the account is compared with, in place of holding the chart's symbol.
    pub benchmark: Option<BarSource>,
    /// The names of extra columns of the chart's bars, which source inputs may then read.
    pub columns: Vec<String>,
    /// Whether to use the bars as they are, with no market recognition, adjustment or repair.
    pub as_given: bool,
    /// The reading options, which apply to every file.
    pub dialect: Dialect,
}

#[derive(Clone, Debug, Default)]
pub struct FeedRequest {
    /// The feed's symbol, or `None` for the chart's own.
    pub symbol: Option<String>,
    pub source: BarSource,
    /// The feed's timeframe, which is inferred if absent.
    pub timeframe: Option<Timeframe>,
    pub syminfo: InstrumentSpec,
}

impl MarketRequest {
    pub fn sources(&self) -> impl Iterator<Item = &BarSource> {
        let others = [&self.fx, &self.funding, &self.benchmark].into_iter().flatten();
        self.feeds.iter().map(|feed| &feed.source).chain(others).chain([&self.bars])
    }

    /// The files that loading reads, if they exist.
    pub fn files(&self) -> impl Iterator<Item = PathBuf> {
        let paths = self.sources().filter_map(BarSource::path);
        paths
            .flat_map(|path| [path.to_owned(), sidecar::path_for(path)].into_iter().chain(paths_inside(path)))
            .chain(self.bars.path().map(funding_file::path_for))
    }

    pub(super) fn check(&self) -> Result<()> {
        if let Some((from, to)) = self.from.zip(self.to).filter(|(from, to)| from >= to) {
            let message =
                format!("the range is empty: {} is not before {}", format_time(from), format_time(to));
            return Err(invalid("from", message));
        }
        if let (BarSource::Exchange(listing), [name, ..]) = (&self.bars, &self.columns[..]) {
            return Err(invalid("column", format!("the bars of {listing} have no column `{name}`")));
        }
        if self.sources().filter(|source| matches!(source, BarSource::Stdin)).count() > 1 {
            return Err(invalid("feed", "standard input can supply only one file"));
        }
        self.feeds.iter().map(|feed| &feed.syminfo).chain([&self.syminfo]).try_for_each(InstrumentSpec::check)
    }
}

/// Parses an ISO date or time as Unix milliseconds. It is in UTC unless it has an offset.
pub fn parse_instant(text: &str) -> Result<i64> {
    parse_time(text).map(|stamp| stamp.instant().unwrap_or(stamp.wall))
}

/// Parses an ISO date or time, which may have an offset.
pub fn parse_time(text: &str) -> Result<ParsedTime> {
    let stamp = ParsedTime::parse(text.trim().as_bytes())
        .filter(|stamp| stamp.order_clue != DateOrderClue::Ambiguous && !stamp.has_short_year);
    let message = || format!("`{text}` is not a date or time such as 2025-04-01 or 2025-04-01T09:30-04:00");
    stamp.ok_or_else(|| invalid("time", message()))
}
