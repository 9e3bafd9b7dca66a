//! Keeps a requested feed up to date with its sources during a live run.
//!
//! The feed holds what the sources' closed bars add up to. Its last bar may be unfinished, and may also hold a forming
//! bar, which the next update takes back first. A slice only previews such a bar.

use std::sync::Arc;

use super::rates::Rates;
use crate::base::market::{Bar, BarJoiner, Calendar, Feed, Instrument, Market};
use crate::base::sort::CompactSort;

/// The present moment of a live run.
#[derive(Clone, Default)]
pub struct LiveMoment {
    /// The forming bar of each of `Market::feeds`.
    pub forming: Vec<Option<Bar>>,
    /// The scheduled open and close of the chart's last bar.
    pub open: i64,
    pub close: i64,
    pub is_closed: bool,
}

/// The steps that made a requested feed from its sources.
pub struct FeedRecipe {
    /// Each source's position in `Market::feeds`, or `None` for the chart. The best comes first.
    pub sources: Vec<Option<usize>>,
    pub is_regular: bool,
    /// The rates that its prices were converted at, and the currency that they had.
    pub conversion: Option<(Rates, String)>,
    pub is_heikin_ashi: bool,
}

/// Of two sources that have the same bar, the one with the higher rank gives it: one that covers the bar's open, then
/// the one that reaches later, and then the better source.
type SourceRank = (bool, i64, usize);

struct GrowingSource {
    position: Option<usize>,
    joiner: BarJoiner,
    /// The index of the first bar that has not been read.
    next: usize,
}

pub struct GrowingFeed {
    recipe: FeedRecipe,
    sources: Vec<GrowingSource>,
    calendar: Calendar,
    /// The scheduled open of the last bar that was taken over as built. No source is read for it, or for earlier ones.
    built_until: i64,
    /// The number of bars that come from closed ones.
    known: usize,
    /// The last of those before conversion, with its scheduled open and its source's rank.
    last: Option<(i64, SourceRank, Bar)>,
    /// The number of bars that can no longer change.
    pub finished: usize,
}

impl GrowingFeed {
    /// Takes over a `feed` that was just built. Call [`Self::update`] next.
    pub fn new(feed: &mut Arc<Feed>, recipe: FeedRecipe, market: &Market) -> Self {
        let feed = Arc::make_mut(feed);
        let calendar =
            |instrument: &Instrument| Calendar::new(instrument).unwrap_or_else(|error| fail!("{error}"));
        // The last bar may hold a forming one, so it is read again.
        let from = feed.bars.pop().map(|bar| bar.time);
        let source = |&position: &Option<usize>| {
            let parts = source_feed(position, market);
            let extended_session = feed.instrument.extended_session.clone();
            let hours = calendar(&Instrument { extended_session, ..parts.instrument.clone() });
            let joiner = BarJoiner::new(hours, parts.timeframe, feed.timeframe);
            GrowingSource {
                position,
                next: from.map_or(0, |time| joiner.first_part_from(time, &parts.bars)),
                joiner,
            }
        };
        let (sources, known) = (recipe.sources.iter().map(source).collect(), feed.bars.len());
        let calendar = calendar(&feed.instrument);
        let built_until =
            feed.bars.last().map_or(i64::MIN, |bar| calendar.bar_open(bar.time, feed.timeframe));
        Self { recipe, sources, calendar, built_until, known, last: None, finished: known }
    }

    pub fn update(&mut self, feed: &mut Feed, market: &Market, moment: &LiveMoment) {
        feed.bars.truncate(self.known);
        let mut closed = self.read_closed_bars(feed, market, moment);
        closed.compact_sort_by_key(|&(open, rank, _)| (open, rank));
        // Putting the last bar again takes back what a forming one added to it.
        for (open, rank, bar) in self.last.into_iter().chain(closed) {
            if self.last.is_none_or(|(last_open, last_rank, _)| (open, rank) >= (last_open, last_rank)) {
                if self.last.is_some_and(|(last_open, _, last)| last_open == open && last.time != bar.time) {
                    feed.bars.pop();
                }
                self.last = Some((open, rank, bar));
                self.put(bar, feed, market);
            }
        }
        self.known = feed.bars.len();
        let is_unfinished = self.last.filter(|_| self.known > 0).is_some_and(|(_, (_, read_until, _), _)| {
            let now = if moment.is_closed { moment.close } else { moment.open.max(read_until) };
            self.calendar.bar_close(&feed.bars, self.known - 1, feed.timeframe) > now
        });
        self.finished = self.known - usize::from(is_unfinished);
        if let Some(bar) = self.bar_in_progress(feed, market, moment) {
            self.put(bar, feed, market);
        }
    }

    fn read_closed_bars(
        &mut self,
        feed: &Feed,
        market: &Market,
        moment: &LiveMoment,
    ) -> Vec<(i64, SourceRank, Bar)> {
        let mut bars = Vec::new();
        for (worse_sources, source) in self.sources.iter_mut().rev().enumerate() {
            let parts = source_feed(source.position, market);
            let end = parts.bars.len() - usize::from(source.position.is_none() && !moment.is_closed);
            for part in parts.bars.get(source.next..end).unwrap_or_default() {
                let is_left_out = self.recipe.is_regular && parts.is_extended(part, &source.joiner.calendar);
                if !is_left_out && let Some(bar) = source.joiner.add(part) {
                    let open = self.calendar.bar_open(bar.time, feed.timeframe);
                    let rank = (parts.bars[0].time <= open, source.joiner.part_close(part), worse_sources);
                    bars.extend((open > self.built_until).then_some((open, rank, bar)));
                }
            }
            source.next = end;
        }
        bars
    }

    /// The bar in progress with the sources' forming bars, if those add anything.
    fn bar_in_progress(&self, feed: &Feed, market: &Market, moment: &LiveMoment) -> Option<Bar> {
        let open_of = |bar: &Bar| self.calendar.bar_open(bar.time, feed.timeframe);
        let unfinished = self.last.filter(|_| self.finished < self.known).map(|(.., bar)| bar);
        let last_open = self.last.map_or(self.built_until, |(open, ..)| open);
        let (mut so_far, mut best_open) = (None, None);
        for source in &self.sources {
            let parts = source_feed(source.position, market);
            let forming = match source.position {
                Some(position) => moment.forming[position],
                None => parts.bars.last().copied().filter(|_| !moment.is_closed),
            };
            let is_coarse = parts.timeframe.seconds() > market.chart.timeframe.seconds();
            let is_usable = |part: &Bar| {
                (is_coarse || !moment.is_closed)
                    && part.time < moment.close
                    && !(self.recipe.is_regular && parts.is_extended(part, &source.joiner.calendar))
            };
            let Some(bar) = forming.filter(is_usable).and_then(|part| source.joiner.preview(&part)) else {
                continue;
            };
            match unfinished.filter(|_| open_of(&bar) == last_open) {
                // A coarse source's forming bar may be no more than its open.
                Some(unfinished) if is_coarse => so_far = Some(unfinished),
                Some(unfinished) => so_far = Some(Bar { time: unfinished.time, ..bar }),
                None if open_of(&bar) > last_open => so_far = Some(bar),
                None => continue,
            }
            best_open = best_open.or(Some((open_of(&bar), bar.open)));
        }
        let Some(bar) = so_far else { return self.scheduled_bar(feed, market, moment, last_open) };
        let open = best_open.filter(|&(time, _)| time == open_of(&bar)).map_or(bar.open, |(_, open)| open);
        Some(Bar { open, high: bar.high.max(open), low: bar.low.min(open), ..bar })
    }

    /// A bar of unknown prices, where the sources are too coarse to show the one in progress. Without it, `close[1]`
    /// under `lookahead_on` would reach one bar too far back.
    fn scheduled_bar(
        &self,
        feed: &Feed,
        market: &Market,
        moment: &LiveMoment,
        last_open: i64,
    ) -> Option<Bar> {
        let is_coarse = |source: &GrowingSource| {
            source_feed(source.position, market).timeframe.seconds() > market.chart.timeframe.seconds()
        };
        if !self.sources.iter().all(is_coarse) {
            return None;
        }
        let bucket = self.calendar.bucket(moment.open, feed.timeframe);
        let is_in_progress =
            (bucket.open..bucket.close).contains(&moment.open) && self.calendar.is_open(bucket.open);
        (is_in_progress && bucket.open > last_open)
            .then(|| Bar { volume: f64::NAN, ..Bar::flat(bucket.open, f64::NAN) })
    }

    fn put(&mut self, mut bar: Bar, feed: &mut Feed, market: &Market) {
        if let Some((rates, currency)) = &mut self.recipe.conversion {
            if rates.may_lack(bar.time)
                && let Ok(Some(later)) = Rates::find(market, currency, &feed.instrument.currency)
            {
                *rates = later;
            }
            let Some(converted) = rates.convert_bar(&bar) else { return };
            bar = converted;
        }
        if self.recipe.is_heikin_ashi { feed.put_heikin_ashi(bar) } else { feed.put(bar) }
    }
}

fn source_feed(position: Option<usize>, market: &Market) -> &Feed {
    position.map_or(&market.chart, |position| &market.feeds[position])
}
