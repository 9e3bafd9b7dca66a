//! Follows a file that holds the bars of several legs. It is read whole each time that it changes.

use std::collections::BTreeMap;
use std::path::PathBuf;

use pineforge_base::task::Task;
use pineforge_data::bars::Dialect;
use pineforge_data::exchange::now_millis;
use pineforge_data::market::record::{FileStamp, Snapshot};
use pineforge_data::market::universe::list_symbols;
use pineforge_data::market::{BarSource, SymbolInFile};

use super::decoder::Extent;
use super::file::whole_lines;
use super::leg::FollowedLeg;
use super::queue::Rows;
use super::{Event, Follower};

pub struct SharedFile {
    path: PathBuf,
    dialect: Dialect,
    /// The position and the symbol of each leg that it holds.
    legs: Vec<(usize, String)>,
    /// The file's stamp when it was last read.
    stamp: Option<FileStamp>,
}

impl SharedFile {
    /// Returns the shared files of the legs that go on following.
    pub fn list(legs: &[FollowedLeg]) -> Vec<Self> {
        let mut files = BTreeMap::new();
        for (index, leg) in legs.iter().enumerate() {
            if let Some(Follower { request, .. }) = leg.follower.as_ref().filter(|it| !it.request.once)
                && let BarSource::Symbol(bars) = &request.market.bars
                && let Some(path) = bars.source().path()
            {
                let dialect = request.market.dialect.clone();
                let new = || Self { path: path.into(), dialect, legs: Vec::new(), stamp: None };
                files.entry(path).or_insert_with(new).legs.push((index, bars.symbol.clone()));
            }
        }
        files.into_values().collect()
    }

    /// Gives the legs their rows, if the file has changed. Returns a notice if it cannot be read.
    pub fn refresh(&mut self, legs: &mut [FollowedLeg]) -> Option<String> {
        let stamp = FileStamp::of(&self.path).filter(|&stamp| Some(stamp) != self.stamp)?;
        self.stamp = Some(stamp);
        let listed = list_symbols(vec![whole_lines(&self.path)], &self.dialect, &Task::default());
        let symbols = listed.iter().flatten().filter_map(|listed| match &listed.bars {
            BarSource::Symbol(bars) => Some((&bars.symbol, bars)),
            _ => None,
        });
        let symbols: BTreeMap<_, _> = symbols.collect();
        let snapshot = Snapshot::File { written_at: stamp.written_at(), now: now_millis() };
        for (index, symbol) in &self.legs {
            if let Some((follower, bars)) = legs[*index].follower.as_mut().zip(symbols.get(symbol)) {
                follower.reload(bars, snapshot);
            }
        }
        // A file that is being written anew is empty for a moment.
        (symbols.is_empty() && stamp.length > 0).then(|| {
            format!(
                "the symbols of {} cannot be read now; it will be read again when it changes",
                self.path.display()
            )
        })
    }
}

impl Follower {
    fn reload(&mut self, bars: &SymbolInFile, snapshot: Snapshot) {
        let market = &self.request.market;
        let dialect = Dialect { extra_columns: market.columns.clone(), ..market.dialect.clone() };
        self.decoder.rewind();
        let rows = bars
            .read(&dialect)
            .and_then(|table| self.decoder.treat(&bars.to_string(), table, Extent::Reload));
        match rows {
            Ok(rows) => {
                let rows = Rows { should_reach_back: true, snapshot: Some(snapshot), ..rows };
                // A fault of the main feed is kept until the bars before it have been delivered.
                self.handle(None, Event::Rows(rows.into())).ok();
            }
            Err(error) => self.merger.notices.push(format!("{}; it will be read again", error.message)),
        }
    }
}
