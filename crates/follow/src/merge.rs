//! Orders the bars of all feeds into one stream of updates, so that a live run knows what a backtest would.

use std::time::{Duration, Instant};

use pineforge_base::error::Result;
use pineforge_data::exchange::now_millis;
use pineforge_runtime::market::{Bar, FeedId, SeriesId, Update};
use pineforge_runtime::sort::CompactSort;

use super::actions::ActionQueues;
use super::funding::FundingRates;
use super::other::{OtherFeed, Wait};
use super::queue::{BarQueue, Rows};

/// A batch ends at the first main bar that takes it past this many updates.
pub const MAX_BATCH: usize = 4096;
/// A main bar that closed more than this many bars ago is not news to the other feeds.
const OLD_BARS: i64 = 3;

/// How far a main bar waits for the other feeds.
#[derive(Clone, Copy)]
pub enum Patience {
    Live(Duration),
    /// Only until each exchange has answered.
    Once,
    None,
}

pub struct Merger {
    pub main: BarQueue,
    pub symbol: String,
    pub others: Vec<OtherFeed>,
    pub actions: ActionQueues,
    pub funding: Option<FundingRates>,
    /// For each extra column of a row, its position in `Market::columns`, unless it is a repeat.
    pub columns: Vec<Option<u16>>,
    /// The main feed's forming bar, until it is released.
    pub forming: Option<Bar>,
    /// The last forming bar that the run has seen.
    pub shown: Option<Bar>,
    /// The end of the run's range.
    pub to: Option<i64>,
    pub wait: Option<Wait>,
    pub notices: Vec<String>,
}

impl Merger {
    pub fn accept_main(&mut self, rows: &Rows) -> Result<()> {
        let (last, notices) = (self.main.last(), self.notices.len());
        let outcome = self.main.accept(rows, &mut self.notices);
        if let Some(last) = last.filter(|_| !rows.are_candles && self.notices.len() == notices) {
            self.notices.extend(self.main.doubts_after(last, now_millis()));
        }
        self.actions.add_account_dividends(&rows.treated.dividends);
        self.actions.add_dividends(&self.symbol, &rows.treated.dividends, &mut self.notices);
        outcome
    }

    pub fn accept(&mut self, source: Option<usize>, rows: &Rows) -> Result<()> {
        match source {
            Some(index) => self.others[index].accept(rows, &mut self.actions, &mut self.notices),
            None => self.accept_main(rows),
        }
    }

    /// The next closed bar to release.
    pub fn next_bar(&self) -> Option<Bar> {
        self.main.get(0).filter(|bar| self.to.is_none_or(|to| bar.time < to))
    }

    /// Whether no further bar can open inside the run's range.
    pub fn has_reached_end(&self) -> bool {
        self.to.zip(self.main.last()).is_some_and(|(to, last)| self.main.close_of(last) >= to)
    }

    /// Returns the updates that are ready, with no main bar that opens after `last_open`.
    pub fn release(&mut self, patience: Patience, last_open: i64) -> Result<Vec<Update>> {
        let mut updates = Vec::new();
        if self.next_bar().is_none() && self.forming.is_none() {
            return Ok(updates);
        }
        self.others.iter_mut().try_for_each(|feed| feed.read_file(&mut self.actions, &mut self.notices))?;
        if let Some((funding, last)) = self.funding.as_mut().zip(self.main.last())
            && self.main.pending() > 0
        {
            funding.refresh(self.main.close_of(last), &mut self.notices);
        }
        updates.reserve(self.main.pending().min(MAX_BATCH));
        let is_alone = self.others.is_empty() && self.actions.is_empty();
        while let Some(bar) = self.next_bar() {
            if updates.len() >= MAX_BATCH || bar.time > last_open {
                return Ok(updates);
            }
            if !is_alone {
                let close = self.main.close_of(bar);
                if self.must_wait(bar, close, patience) {
                    return Ok(updates);
                }
                self.release_others(bar, true, close, &mut updates);
            }
            if let Some(funding) = &mut self.funding {
                funding.queue.release(self.main.close_of(bar) + 1, &mut updates);
            }
            for &position in &self.columns {
                let point = position.zip(self.main.columns.pop_front());
                updates.extend(point.map(|(at, value)| Update::Point {
                    series: SeriesId::Column(at),
                    time: bar.time,
                    value,
                }));
            }
            updates.push(Update::Bar { feed: FeedId::Main, bar, is_closed: true });
            self.main.pop();
        }
        if let Some(bar) = self.forming.take().filter(|bar| self.is_news(bar)) {
            self.release_others(bar, false, bar.time + 1, &mut updates);
            updates.push(Update::Bar { feed: FeedId::Main, bar, is_closed: false });
            self.shown = Some(bar);
        }
        Ok(updates)
    }

    /// Whether a forming bar adds to what the run has seen, which after a restart the stream does not know.
    fn is_news(&self, bar: &Bar) -> bool {
        let is_stale = |shown: Bar| shown.time == bar.time && (shown == *bar || shown.volume > bar.volume);
        Some(bar.time) > self.main.last().map(|last| last.time)
            && self.to.is_none_or(|to| bar.time < to)
            && !self.shown.is_some_and(is_stale)
    }

    /// Releases the closed bars of the other feeds, then the points before `until`, and then the forming bars.
    fn release_others(&mut self, bar: Bar, is_closed: bool, until: i64, updates: &mut Vec<Update>) {
        let start = updates.len();
        self.others.iter_mut().for_each(|feed| feed.release(&self.main, bar, is_closed, updates));
        self.actions.release(until, updates);
        updates[start..].compact_sort_by_key(|update| match update {
            Update::Bar { is_closed, .. } => {
                if *is_closed {
                    0
                } else {
                    2
                }
            }
            _ => 1,
        });
    }

    fn must_wait(&mut self, bar: Bar, close: i64, patience: Patience) -> bool {
        let mut must_wait = false;
        for feed in self.others.iter_mut().filter(|feed| feed.is_behind(close)) {
            let wait = self.wait.get_or_insert_with(|| {
                let newest = self.main.last().map_or(bar.time, |last| last.time);
                let (is_old, limit) = match patience {
                    Patience::Live(limit) => {
                        let age = now_millis() - close;
                        (
                            age > OLD_BARS * self.main.timeframe.millis() && age as u128 > limit.as_millis(),
                            Some(limit),
                        )
                    }
                    Patience::Once => (true, None),
                    Patience::None => (true, Some(Duration::ZERO)),
                };
                Wait { since: Instant::now(), newest, is_old, limit }
            });
            if matches!(patience, Patience::None) {
                wait.limit = Some(Duration::ZERO);
            }
            must_wait |= feed.holds_up(bar, *wait, &mut self.notices);
        }
        self.wait = self.wait.filter(|_| must_wait);
        must_wait
    }
}
