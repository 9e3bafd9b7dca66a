//! Remembers the end of the market that a run has, so that following can go on from there.

use pineforge_data::market::LoadedMarket;
use pineforge_runtime::market::{Bar, DatedSeries, Feed, FeedId, SeriesId, Update};

use super::input_feed;

/// The number of closed bars of each feed with which later rows are compared.
pub const TAIL_BARS: usize = 1000;

/// What a run already has: the last closed bars of each feed, the last point of each series, and the instruments.
#[derive(Clone)]
pub struct MarketTail {
    pub(super) main: FeedTail,
    /// One entry for each of `Market::feeds`. That of an aggregated chart's input is not used.
    pub(super) feeds: Vec<FeedTail>,
    /// The name and the last point of each of `Market::series`.
    pub(super) series: Vec<(String, Option<(i64, f64)>)>,
    pub(super) columns: Vec<String>,
    pub(super) fx: Option<(i64, f64)>,
    pub(super) dividend: Option<(i64, f64)>,
    pub(super) benchmark: Option<(i64, f64)>,
    pub(super) funding: Option<(i64, f64)>,
}

#[derive(Clone)]
pub(super) struct FeedTail {
    pub feed: Feed,
    /// The last forming bar that the run has seen.
    pub forming: Option<Bar>,
}

impl FeedTail {
    fn of(feed: &Feed) -> Self {
        let bars = feed.bars[feed.bars.len().saturating_sub(TAIL_BARS)..].to_vec();
        Self {
            feed: Feed { instrument: feed.instrument.clone(), timeframe: feed.timeframe, bars },
            forming: None,
        }
    }

    fn add(&mut self, bar: Bar, is_closed: bool) {
        self.forming = (!is_closed).then_some(bar);
        if is_closed {
            let bars = &mut self.feed.bars;
            if bars.len() >= 2 * TAIL_BARS {
                bars.drain(..TAIL_BARS);
            }
            bars.push(bar);
        }
    }
}

impl MarketTail {
    pub fn new(history: &LoadedMarket) -> Self {
        let (market, last) = (&history.market, |series: &DatedSeries| series.points.last().copied());
        Self {
            main: FeedTail::of(input_feed(history)),
            feeds: market.feeds.iter().map(|feed| FeedTail::of(feed)).collect(),
            series: market.series.iter().map(|series| (series.name.clone(), last(series))).collect(),
            columns: market.columns.iter().map(|column| column.name.clone()).collect(),
            fx: market.fx.as_ref().and_then(last),
            dividend: market.dividends.last().copied(),
            benchmark: market.benchmark.as_ref().and_then(last),
            funding: market.funding.last().copied(),
        }
    }

    pub fn add(&mut self, update: &Update) {
        match *update {
            Update::Bar { feed: FeedId::Main, bar, is_closed } => self.main.add(bar, is_closed),
            Update::Bar { feed: FeedId::Other(position), bar, is_closed } => {
                if let Some(feed) = self.feeds.get_mut(usize::from(position)) {
                    feed.add(bar, is_closed);
                }
            }
            Update::Point { series, time, value } => {
                let last = match series {
                    SeriesId::Requested(position) => {
                        self.series.get_mut(usize::from(position)).map(|(_, last)| last)
                    }
                    SeriesId::Fx => Some(&mut self.fx),
                    SeriesId::Dividends => Some(&mut self.dividend),
                    SeriesId::Benchmark => Some(&mut self.benchmark),
                    SeriesId::Funding => Some(&mut self.funding),
                    SeriesId::Column(_) => None,
                };
                if let Some(last) = last {
                    *last = Some((time, value));
                }
            }
            Update::Clock(_) | Update::Streams(_) | Update::Leg(_) | Update::Instant(_) => {}
        }
    }
}
