//! One feed besides the main one: another symbol or timeframe, dated values, exchange rates or the benchmark.

use std::time::{Duration, Instant};

use pineforge_base::error::{Error, Result};
use pineforge_data::bars::cells::format_time;
use pineforge_runtime::market::{Bar, FeedId, SeriesId, Update};

use super::actions::ActionQueues;
use super::benchmark::BenchmarkLevels;
use super::decoder::RowDecoder;
use super::file::FileReader;
use super::queue::{BarQueue, Rows};
use super::stream::CandleStream;

/// The time that a stream gets to deliver a long-closed bar before REST is asked for it.
const STREAM_GRACE: Duration = Duration::from_millis(100);

pub enum FeedRole {
    /// A position in `Market::feeds`.
    Bars(u16),
    Values(SeriesId),
    Benchmark(BenchmarkLevels),
}

pub enum Supply {
    File(FileReader),
    Exchange(CandleStream),
    /// Only `Follower::push` can add to the feed.
    Pushed,
}

/// The main feed's wait for the other feeds, at one of its closed bars.
#[derive(Clone, Copy)]
pub struct Wait {
    pub since: Instant,
    /// The open of the main feed's latest bar when the wait began.
    pub newest: i64,
    /// Whether the bar closed so long ago that whatever the feeds will have for it, they have already.
    pub is_old: bool,
    /// How long to wait for a feed that gives nothing. `None` waits for an exchange's answer.
    pub limit: Option<Duration>,
}

pub struct OtherFeed {
    pub symbol: String,
    pub role: FeedRole,
    pub queue: BarQueue,
    pub decoder: RowDecoder,
    pub supply: Supply,
    /// The latest forming bar from the stream.
    pub forming: Option<Bar>,
    /// The last forming bar that the run has seen.
    pub shown: Option<Bar>,
    /// The feed has all that an exchange had at this moment.
    pub current_at: Option<Instant>,
    waiting: WaitState,
}

#[derive(Default)]
struct WaitState {
    /// Whether the feed has been reported as quiet. Nothing waits for it until it gives a bar.
    is_quiet: bool,
    progress_at: Option<Instant>,
    /// The start of the last wait for which REST was asked.
    asked_for: Option<Instant>,
    /// The main bars up to this open arrived before REST last answered, and so need not wait.
    excused_until: Option<i64>,
}

impl OtherFeed {
    pub fn new(symbol: String, role: FeedRole, queue: BarQueue, decoder: RowDecoder) -> Self {
        let (supply, waiting) = (Supply::Pushed, WaitState::default());
        Self { symbol, role, queue, decoder, supply, forming: None, shown: None, current_at: None, waiting }
    }

    pub fn accept(
        &mut self,
        rows: &Rows,
        actions: &mut ActionQueues,
        notices: &mut Vec<String>,
    ) -> Result<()> {
        let rates = rows.treated.bars.iter().filter(|_| matches!(self.role, FeedRole::Values(SeriesId::Fx)));
        if let Some(bar) = rates.into_iter().find(|bar| bar.close <= 0.0) {
            let (name, time) = (&self.queue.name, format_time(bar.time));
            let message =
                format!("cannot follow {name}: the rate of {time} is {}, but must be above 0", bar.close);
            return Err(Error::input("fx_unreadable", message));
        }
        let pending = self.queue.pending();
        self.queue.accept(rows, notices)?;
        match &mut self.role {
            FeedRole::Bars(_) => actions.add_dividends(&self.symbol, &rows.treated.dividends, notices),
            FeedRole::Benchmark(levels) => levels.add_dividends(&rows.treated.dividends),
            FeedRole::Values(_) => {}
        }
        if self.queue.pending() > pending {
            self.waiting.progress_at = Some(Instant::now());
            if std::mem::take(&mut self.waiting.is_quiet) {
                notices.push(format!("{} gives bars again", self.queue.name));
            }
        }
        Ok(())
    }

    /// Reads whatever is new in the feed's file.
    pub fn read_file(&mut self, actions: &mut ActionQueues, notices: &mut Vec<String>) -> Result<()> {
        while let Supply::File(file) = &mut self.supply
            && let Some(decoded) = file.read(&mut self.decoder)
        {
            decoded.rows.iter().try_for_each(|rows| self.accept(rows, actions, notices))?;
            decoded.error.map_or(Ok(()), Err)?;
        }
        Ok(())
    }

    /// Whether the calendar has a bar that closes by `until`, and that the feed has yet to give. Files of values have
    /// no calendar, and a benchmark's file is not worth delaying a signal for.
    pub fn is_behind(&self, until: i64) -> bool {
        let is_awaited = matches!(self.role, FeedRole::Bars(_)) || matches!(self.supply, Supply::Exchange(_));
        let Some(last) =
            self.queue.last().filter(|last| is_awaited && !self.waiting.is_quiet && last.time < until)
        else {
            return false;
        };
        let next = self.next_unclosed().unwrap_or_else(|| Bar::flat(self.queue.open_after(last), 0.0));
        self.queue.close_of(next) <= until
    }

    /// Whether the main `bar` must go on waiting for this feed, which is behind it.
    pub fn holds_up(&mut self, bar: Bar, wait: Wait, notices: &mut Vec<String>) -> bool {
        let state = &mut self.waiting;
        let can_deliver = match &self.supply {
            Supply::Exchange(stream) if wait.is_old => {
                let ask_at = wait.since + STREAM_GRACE;
                if self.current_at >= Some(ask_at) {
                    state.excused_until = Some(wait.newest);
                }
                if state.excused_until >= Some(bar.time) {
                    return false;
                } else if state.asked_for.replace(wait.since) != Some(wait.since) {
                    stream.poll_at(ask_at);
                }
                true
            }
            Supply::Exchange(_) => true,
            Supply::File(_) => !wait.is_old,
            Supply::Pushed => false,
        };
        // A feed that is catching up is given its time afresh with each bar.
        let silence = wait.since.max(state.progress_at.unwrap_or(wait.since)).elapsed();
        if can_deliver && wait.limit.is_none_or(|limit| silence < limit) {
            return true;
        }
        state.is_quiet = true;
        let (name, time) = (&self.queue.name, format_time(bar.time));
        notices.push(format!(
            "{name} has not caught up with the bar of {time}, so bars run without it until it gives more"
        ));
        false
    }

    /// Releases what is known when the `main` feed's `bar` closes or, if it is forming, by now.
    pub fn release(&mut self, main: &BarQueue, bar: Bar, is_closed: bool, updates: &mut Vec<Update>) {
        // A file may hold the future, but whatever a stream has given has happened.
        let is_streamed = matches!(self.supply, Supply::Exchange(_));
        let until = if is_closed || is_streamed { main.close_of(bar) } else { bar.time };
        let has_begun = |other: &Bar| other.time < until || other.time == bar.time;
        match &mut self.role {
            FeedRole::Values(series) => {
                while let Some(Bar { time, close, .. }) = self.queue.get(0).filter(has_begun) {
                    updates.push(Update::Point { series: *series, time, value: close });
                    self.queue.pop();
                }
            }
            FeedRole::Benchmark(levels) if is_closed => {
                updates.extend(levels.point(&mut self.queue, main, bar))
            }
            FeedRole::Benchmark(_) => {}
            &mut FeedRole::Bars(position) => {
                let feed = FeedId::Other(position);
                while let Some(bar) = self.queue.get(0).filter(|_| self.first_close() <= Some(until)) {
                    updates.push(Update::Bar { feed, bar, is_closed: true });
                    self.queue.pop();
                }
                let Some(next) = self.queue.get(0).or(self.next_unclosed()).filter(has_begun) else { return };
                // On a closed bar a backtest knows only the open of the bar in progress.
                let shown = match self.shown {
                    _ if !is_closed && Some(next) == self.forming => next,
                    Some(shown) if shown.time >= next.time => return,
                    _ => Bar::flat(next.time, next.open),
                };
                let is_older =
                    |old: Bar| old.time == shown.time && (old == shown || old.volume > shown.volume);
                if !self.shown.is_some_and(is_older) {
                    self.shown = Some(shown);
                    updates.push(Update::Bar { feed, bar: shown, is_closed: false });
                }
            }
        }
    }

    /// The close of the first pending bar, which the bar after it can change.
    fn first_close(&self) -> Option<i64> {
        let queue = &self.queue;
        let first = queue.get(0)?;
        Some(queue.get(1).map_or_else(
            || queue.close_of(first),
            |next| queue.calendar.bar_close(&[first, next], 0, queue.timeframe),
        ))
    }

    /// The bar after the last closed one, if it has begun.
    fn next_unclosed(&self) -> Option<Bar> {
        let last_time = self.queue.last().map(|bar| bar.time);
        self.forming.or(self.queue.held()).filter(|bar| Some(bar.time) > last_time)
    }
}
