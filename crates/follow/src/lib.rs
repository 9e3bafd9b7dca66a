//! Turns files, standard input and exchanges into the ordered updates that extend a market in a live run.
//!
//! A run warms up on `history`, and its `tail` says where to go on from. `start` sets up the sources, with `restart`'s
//! help: `reader` and `file` get text, which `decoder` turns into rows, and an exchange's `stream` gives candles.
//! Threads send these through the `inbox` to each feed's `queue`, which drops repeats and reports `revisions`.
//! `merge` then releases each main bar after what the `other` feeds, the `benchmark` and the corporate `actions` have for
//! it, and its `funding`.
//!
//! A `portfolio` has one follower for each `leg`, and orders their bars into instants by each one's `schedule`. The legs
//! of a file with several symbols get their rows from a `shared_file`.

mod actions;
mod benchmark;
mod decoder;
mod file;
mod funding;
mod history;
mod inbox;
mod leg;
mod merge;
mod other;
mod portfolio;
mod queue;
mod reader;
mod restart;
mod revisions;
mod schedule;
mod shared_file;
mod start;
mod stream;
mod tail;
#[cfg(test)]
mod tests;

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use pineforge_base::error::{Result, invalid};
use pineforge_base::task::Task;
use pineforge_data::bars::cells::format_time;
use pineforge_data::market::{BarSource, LoadRecord, LoadedMarket, MarketRequest};
use pineforge_runtime::market::{Bar, Feed, Ticker, Update};

pub use history::history;
pub use leg::{LegSource, PortfolioTail};
pub use portfolio::{PortfolioFollower, list_names};
pub use schedule::BarSchedule;
pub use tail::MarketTail;

use decoder::RowDecoder;
use inbox::{Event, Inbox};
use merge::{MAX_BATCH, Merger, Patience};
use queue::{Content, Rows};
use stream::{CandleEvent, CandleStream};

/// How often the files of other feeds are looked at while a main bar waits for them.
const WAIT_INTERVAL: Duration = Duration::from_millis(2);
/// A pipe that has given nothing for this long had no more at the start.
const PIPE_SILENCE: Duration = Duration::from_millis(50);

#[derive(Clone, Debug)]
pub struct FollowRequest {
    pub market: MarketRequest,
    /// The file or standard input that gives further closed bars of the main feed.
    pub follow: Option<BarSource>,
    /// Whether to deliver what is there now, and then end.
    pub once: bool,
    /// How long a closed main bar waits for the other feeds.
    pub feed_wait: Duration,
}

impl FollowRequest {
    /// Whether forming bars of the main feed will come.
    pub fn streams(&self) -> bool {
        let has_stream =
            matches!(&self.market.bars, BarSource::Exchange(listing) if listing.stream_url().is_some());
        has_stream && self.follow.is_none() && !self.once
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Arrival {
    Updates(Vec<Update>),
    Notice(String),
    /// Everything that was there at the start has been delivered. It comes once, and always before `End`.
    CaughtUp,
    End,
}

/// The source of a live run's updates. Dropping it stops its threads.
pub struct Follower {
    request: FollowRequest,
    merger: Merger,
    /// The decoder of the main feed's pushed rows and candles.
    decoder: RowDecoder,
    inbox: Inbox,
    /// Cancelling it stops the thread that reads rows.
    task: Task,
    /// The main feed's candles, which stop when this is dropped.
    stream: Option<CandleStream>,
    /// Whether the main feed's forming bars are dropped, as they are in a portfolio.
    ignores_ticks: bool,
    progress: Progress,
}

/// How far the main feed has come.
#[derive(Default)]
struct Progress {
    /// The arrivals that are ready to be returned.
    ready: VecDeque<Arrival>,
    /// The open of the last bar that was there at the start, once that is known.
    caught_up_at: Option<i64>,
    is_caught_up: bool,
    /// The last time that a followed pipe gave anything.
    pipe_active_at: Option<Instant>,
    /// How the main feed ended. The bars that are queued come first.
    end: Option<Result<()>>,
}

impl Follower {
    /// Returns the next arrival, or `None` if there is none within `timeout`. An error ends the run.
    pub fn next(&mut self, timeout: Duration) -> Result<Option<Arrival>> {
        let started = Instant::now();
        let patience =
            if self.request.once { Patience::Once } else { Patience::Live(self.request.feed_wait) };
        loop {
            if self.progress.ready.is_empty() {
                let last_open = self.progress.caught_up_at.filter(|_| !self.progress.is_caught_up);
                self.release(patience, last_open.unwrap_or(i64::MAX))?;
            }
            if let Some(arrival) = self.progress.ready.pop_front().map(Ok).or_else(|| self.milestone()) {
                return arrival.map(Some);
            }
            if self.merger.main.pending() < MAX_BATCH {
                self.inbox.acknowledge();
            }
            let pipe_active_at = self
                .progress
                .pipe_active_at
                .filter(|_| self.progress.caught_up_at.is_none() && !self.request.once);
            let is_polling = self.merger.wait.is_some() || pipe_active_at.is_some();
            let left = timeout.saturating_sub(started.elapsed());
            match self.inbox.receive(if is_polling { left.min(WAIT_INTERVAL) } else { left }) {
                Some((source, event)) => self.handle(source, event)?,
                None if pipe_active_at.is_some_and(|time| time.elapsed() > PIPE_SILENCE) => {
                    self.note_caught_up()
                }
                None if started.elapsed() >= timeout => return Ok(None),
                None => {}
            }
        }
    }

    /// Adds closed bars to the main feed, or to the feed of `symbol`, and returns the updates and notices that are
    /// ready. It never waits for other feeds, so their bars should be pushed first.
    pub fn push(&mut self, symbol: Option<&str>, bars: &BarSource) -> Result<Vec<Arrival>> {
        while let Some((source, event)) = self.inbox.receive(Duration::ZERO) {
            self.handle(source, event)?;
        }
        self.inbox.acknowledge();
        let source = symbol.map(|symbol| self.find_feed(symbol)).transpose()?;
        let decoder = source.map_or(&mut self.decoder, |index| &mut self.merger.others[index].decoder);
        decoder.read_pushed(bars)?.iter().try_for_each(|rows| self.merger.accept(source, rows))?;
        loop {
            self.release(Patience::None, i64::MAX)?;
            if self.merger.next_bar().is_none() {
                return Ok(self.progress.ready.drain(..).collect());
            }
        }
    }

    /// Finds the feed of `SYMBOL` or, where a symbol has several, of `SYMBOL@TIMEFRAME`.
    fn find_feed(&self, name: &str) -> Result<usize> {
        let timeframe = name
            .rsplit_once('@')
            .and_then(|(symbol, text)| Some((symbol, pineforge_data::market::parse_timeframe(text).ok()?)));
        let wanted = Ticker::parse(timeframe.map_or(name, |(symbol, _)| symbol));
        let mut found = self.merger.others.iter().enumerate().filter(|(_, feed)| {
            let ticker = Ticker::parse(&feed.symbol);
            ticker.is_same_symbol(&wanted)
                && ticker.modifiers == wanted.modifiers
                && timeframe.is_none_or(|(_, timeframe)| timeframe == feed.queue.timeframe)
        });
        match (found.next(), found.next()) {
            (Some((index, _)), None) => Ok(index),
            (None, _) => Err(invalid("symbol", format!("the run has no feed of {name}"))),
            (Some((_, feed)), Some(_)) => {
                Err(invalid("symbol", format!("the run has several feeds of {name}"))
                    .hint(format!("add the timeframe, as in `{name}@{}`", feed.queue.timeframe)))
            }
        }
    }

    /// Moves the notices and one batch of updates to `ready`.
    fn release(&mut self, patience: Patience, last_open: i64) -> Result<()> {
        let updates = self.merger.release(patience, last_open)?;
        let ready = &mut self.progress.ready;
        ready.extend(self.merger.notices.drain(..).map(Arrival::Notice));
        if updates.len() > 2 * MAX_BATCH {
            // A much finer feed can have this many bars in one main bar.
            ready.extend(updates.chunks(MAX_BATCH).map(|batch| Arrival::Updates(batch.to_vec())));
        } else if !updates.is_empty() {
            ready.push_back(Arrival::Updates(updates));
        }
        Ok(())
    }

    /// Returns `CaughtUp`, `End` or the main feed's error, once the bars before it have been delivered.
    fn milestone(&mut self) -> Option<Result<Arrival>> {
        let (progress, next) = (&mut self.progress, self.merger.next_bar());
        if self.merger.has_reached_end() {
            progress.end = Some(Ok(()));
        }
        let end = progress.end.as_ref().filter(|_| next.is_none());
        let is_caught_up = progress.caught_up_at.is_some_and(|time| next.is_none_or(|bar| bar.time > time));
        match end {
            Some(Err(error)) => Some(Err(error.clone())),
            _ if !progress.is_caught_up && (is_caught_up || end.is_some()) => {
                progress.is_caught_up = true;
                Some(Ok(Arrival::CaughtUp))
            }
            Some(Ok(())) => Some(Ok(self.merger.main.drop_held().map_or(Arrival::End, |bar| {
                Arrival::Notice(format!(
                    "the bar of {} has not closed, so it is left for the next run",
                    format_time(bar.time)
                ))
            }))),
            None => None,
        }
    }

    fn note_caught_up(&mut self) {
        self.progress.caught_up_at.get_or_insert(self.merger.main.last().map_or(i64::MIN, |bar| bar.time));
    }

    fn handle(&mut self, source: Option<usize>, event: Event) -> Result<()> {
        if source.is_some() {
            return self.apply(source, event);
        }
        if self.progress.end.is_none() {
            self.progress.pipe_active_at = self.progress.pipe_active_at.map(|_| Instant::now());
            if let Err(error) = self.apply(None, event) {
                self.progress.end = Some(Err(error));
            }
        }
        Ok(())
    }

    fn apply(&mut self, source: Option<usize>, event: Event) -> Result<()> {
        let other = source.map(|index| &mut self.merger.others[index]);
        let is_values = other.as_ref().is_some_and(|feed| feed.queue.content != Content::Bars);
        let decoder = other.as_ref().map_or(&self.decoder, |feed| &feed.decoder);
        let place =
            |bar: Bar| if is_values { Bar::flat(bar.time, bar.close) } else { decoder.place_candle(bar) };
        match event {
            Event::Rows(rows) => self.merger.accept(source, &rows)?,
            Event::Candle(CandleEvent::Closed(bars)) => {
                let mut rows = Rows { are_candles: true, ..Rows::default() };
                rows.treated.bars = bars.into_iter().map(place).collect();
                self.merger.accept(source, &rows)?;
            }
            Event::Candle(CandleEvent::Forming(bar)) => {
                let bar = Some(place(bar));
                match other {
                    Some(feed) => feed.forming = bar,
                    None => self.merger.forming = bar.filter(|_| !self.ignores_ticks),
                }
            }
            Event::Candle(CandleEvent::Current(time)) => match other {
                Some(feed) => feed.current_at = Some(time),
                None if self.request.once => self.progress.end = Some(Ok(())),
                None => self.note_caught_up(),
            },
            Event::Candle(CandleEvent::Notice(text)) => self.merger.notices.push(text),
            Event::Candle(CandleEvent::Failed(error)) => return Err(error),
            Event::CaughtUp => self.note_caught_up(),
            Event::End(outcome) => self.progress.end = Some(outcome),
        }
        Ok(())
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        self.task.cancel();
    }
}

fn is_aggregated(loaded: &LoadedMarket) -> bool {
    loaded.description.input_timeframe != loaded.description.timeframe
}

/// The feed whose bars are sent as `FeedId::Main`.
fn input_feed(loaded: &LoadedMarket) -> &Arc<Feed> {
    loaded.market.feeds.first().filter(|_| is_aggregated(loaded)).unwrap_or(&loaded.market.chart)
}

fn load_record(loaded: &LoadedMarket) -> Result<&LoadRecord> {
    loaded
        .description
        .record
        .as_deref()
        .ok_or_else(|| invalid("bars", "only a market that has just been loaded can be followed"))
}
