//! Finds or makes the bars that a request asks for.

use std::fmt;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use super::growing::{FeedRecipe, GrowingFeed, LiveMoment};
use super::rates::Rates;
use super::sources::{check_coverage, check_parts_end_in_time, merge_sources, sources, time_span};
use crate::base::market::{self, Feed, Frame, HEIKIN_ASHI, Instrument, Market, Ticker, Timeframe};

/// The limit on the sets of bars that one job may request. TradingView allows 64.
const MAX_FEEDS: usize = 256;

/// Data that the market lacks. It displays as a description and the `--feed` argument that would supply it.
pub enum MissingData {
    Bars { symbol: String, timeframe: Timeframe },
    Series { name: String },
}

impl fmt::Display for MissingData {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Bars { symbol, timeframe } => write!(
                out,
                "{symbol} on timeframe {timeframe}: add --feed {symbol}=FILE with bars of {timeframe}, or finer ones that add up to it"
            ),
            Self::Series { name } => {
                write!(out, "the series {name}: add --feed {name}=FILE with a time and a value on each row")
            }
        }
    }
}

/// A set of bars, as a request describes it.
#[derive(Clone, PartialEq)]
pub struct RequestedBars {
    pub ticker: String,
    pub timeframe: Timeframe,
    /// The currency to convert prices to, or `""`.
    pub currency: String,
    /// How many bars to keep before the chart's end, or 0 for all.
    pub count: usize,
}

/// The first few feeds that a sweep's jobs have made for one chart, each with its warnings.
#[derive(Default)]
pub struct SharedFeeds(Mutex<Vec<SharedFeed>>);

type SharedFeed = (RequestedBars, Arc<Feed>, Vec<String>);

impl SharedFeeds {
    const MAX_FEEDS: usize = 8;

    fn lock(&self) -> MutexGuard<'_, Vec<SharedFeed>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The market, and the feeds that have been made from it.
pub struct FeedCache {
    pub market: Arc<Market>,
    feeds_built: Vec<(RequestedBars, Arc<Feed>)>,
    pub shared: Arc<SharedFeeds>,
    /// Present in a live run.
    pub moment: Option<LiveMoment>,
    /// In a live run, what extends each of `feeds_built`.
    growing: Vec<GrowingFeed>,
}

impl FeedCache {
    pub fn new(market: Arc<Market>) -> Self {
        Self { market, feeds_built: Vec::new(), shared: Arc::default(), moment: None, growing: Vec::new() }
    }

    /// In a live run, the position of `feed` among those built.
    pub fn position_of(&self, feed: &Arc<Feed>) -> Option<usize> {
        self.feeds_built[..self.growing.len()].iter().position(|(_, built)| Arc::ptr_eq(built, feed))
    }

    /// Returns the feed at `position`, and the number of its bars that can no longer change.
    pub fn growing_feed(&self, position: usize) -> (Arc<Feed>, usize) {
        (self.feeds_built[position].1.clone(), self.growing[position].finished)
    }

    /// Brings every feed up to `self.moment`. One that nothing else holds is extended in place.
    pub fn grow(&mut self) {
        let Some(moment) = &self.moment else { return };
        for ((_, feed), growing) in self.feeds_built.iter_mut().zip(&mut self.growing) {
            growing.update(Arc::make_mut(feed), &self.market, moment);
        }
    }

    /// Returns the `requested` bars, building them on first use. `chart` is the main script's bars. Gaps, short
    /// feeds and modifiers that could not be applied are added to `warnings`.
    pub fn get_or_build(
        &mut self,
        requested: RequestedBars,
        chart: &Arc<Feed>,
        warnings: &mut Vec<String>,
    ) -> Result<Arc<Feed>, MissingData> {
        if let Some((_, feed)) = self.feeds_built.iter().find(|(cached, _)| *cached == requested) {
            return Ok(feed.clone());
        }
        if self.feeds_built.len() == MAX_FEEDS {
            fail!("a script cannot request more than {MAX_FEEDS} combinations of symbol and timeframe");
        }
        let found = self.shared.lock().iter().find(|(shared, ..)| *shared == requested).cloned();
        let (requested, feed, own_warnings) = match found {
            Some(found) => found,
            None => {
                let mut own_warnings = Vec::new();
                let (mut feed, recipe) = self
                    .build(&requested, chart, &mut own_warnings)
                    .inspect_err(|_| warnings.append(&mut own_warnings))?;
                if let Some(moment) = &self.moment {
                    let mut growing = GrowingFeed::new(&mut feed, recipe, &self.market);
                    growing.update(Arc::make_mut(&mut feed), &self.market, moment);
                    self.growing.push(growing);
                }
                let (mut shared, built) = (self.shared.lock(), (requested, feed, own_warnings));
                if shared.len() < SharedFeeds::MAX_FEEDS && self.moment.is_none() {
                    shared.push(built.clone());
                }
                built
            }
        };
        warnings.extend(own_warnings);
        self.feeds_built.push((requested, feed.clone()));
        Ok(feed)
    }

    fn build(
        &self,
        requested: &RequestedBars,
        chart: &Arc<Feed>,
        warnings: &mut Vec<String>,
    ) -> Result<(Arc<Feed>, FeedRecipe), MissingData> {
        let ticker = Ticker::parse(&requested.ticker);
        if !matches!(ticker.chart(), "" | HEIKIN_ASHI) {
            fail!("`ticker.{}` bars are not supported: request standard or Heikin Ashi bars", ticker.chart());
        }
        let missing =
            || MissingData::Bars { symbol: ticker.symbol.to_owned(), timeframe: requested.timeframe };
        let (market, chart) = (&self.market, time_span(chart));
        let own_feeds =
            sources(market, &Ticker::parse(&market.chart.instrument.tickerid), market.chart.timeframe);
        let sources = sources(market, &ticker, requested.timeframe);
        let best = *sources.first().ok_or_else(missing)?;
        sources.iter().for_each(|source| check_parts_end_in_time(source, requested.timeframe, &own_feeds));
        let is_plain = Ticker::parse(&best.instrument.tickerid).modifiers.is_empty();
        let is_regular = is_plain && ticker.modifier("session") == "regular";
        let is_heikin_ashi = is_plain && ticker.chart() == HEIKIN_ASHI;
        let position = |source: &&Arc<Feed>| market.feeds.iter().position(|feed| Arc::ptr_eq(feed, source));
        let positions = sources.iter().map(position).collect();
        let mut recipe = FeedRecipe { sources: positions, is_regular, conversion: None, is_heikin_ashi };
        let sources: Vec<_> = sources
            .into_iter()
            .map(|feed| if is_regular { regular_hours(feed) } else { feed.clone() })
            .collect();
        let sources: Vec<_> = sources.iter().filter(|feed| !feed.bars.is_empty()).collect();
        let mut feed = match merge_sources(&sources, requested.timeframe, &chart, warnings) {
            Some(feed) => feed,
            // A live feed's first bar may be yet to come.
            None if self.moment.is_some() => Arc::new(Feed {
                instrument: best.instrument.clone(),
                timeframe: requested.timeframe,
                bars: Vec::new(),
            }),
            None => return Err(missing()),
        };
        if is_plain {
            warnings.extend(unapplied_modifiers(&feed, &ticker));
        }
        if let Some(rates) = Rates::find(market, &feed.instrument.currency, &requested.currency)? {
            let currency = feed.instrument.currency.clone();
            feed = Arc::new(rates.convert(&feed, &requested.currency));
            recipe.conversion = Some((rates, currency));
        }
        check_coverage(&feed, &chart, warnings);
        if is_heikin_ashi {
            feed = Arc::new(market::heikin_ashi(&feed));
        }
        // `calc_bars_count` counts back from the chart's end, since a feed's later bars are never seen.
        let bars_before_chart_end = feed.bars.partition_point(|bar| bar.time < chart.end);
        if (1..bars_before_chart_end).contains(&requested.count) {
            Arc::make_mut(&mut feed).bars.drain(..bars_before_chart_end - requested.count);
        }
        Ok((feed, recipe))
    }
}

fn has_extended_bars(feed: &Arc<Feed>) -> bool {
    let Frame { calendar, .. } = Frame::new(feed.clone());
    feed.bars.iter().any(|bar| feed.is_extended(bar, &calendar))
}

/// Returns `feed` without its extended hours, so that aggregated bars start at the session's open.
fn regular_hours(feed: &Arc<Feed>) -> Arc<Feed> {
    if !has_extended_bars(feed) {
        return feed.clone();
    }
    let Frame { calendar, .. } = Frame::new(feed.clone());
    let bars = feed.bars.iter().filter(|bar| !feed.is_extended(bar, &calendar)).copied().collect();
    // Nested requests inherit the modifier through `syminfo.tickerid`.
    let tickerid = Ticker::parse(&feed.instrument.tickerid).with("session", "regular").to_string();
    let instrument = Instrument { tickerid, extended_session: String::new(), ..feed.instrument.clone() };
    Arc::new(Feed { instrument, timeframe: feed.timeframe, bars })
}

/// Returns a warning for each of the ticker's modifiers that cannot be applied to these bars.
fn unapplied_modifiers(feed: &Arc<Feed>, ticker: &Ticker) -> Vec<String> {
    let is_applied = |modifier: &(&str, &str)| match modifier {
        ("chart", _) | ("session", "regular") => true,
        ("session", "extended") => feed.instrument.session == "24x7" || has_extended_bars(feed),
        _ => false,
    };
    let warning = |(name, value): &(&str, &str)| {
        format!(
            "{} is requested with {name} \"{value}\", but its bars are used as they were given",
            ticker.symbol
        )
    };
    ticker.modifiers.iter().filter(|modifier| !is_applied(modifier)).map(warning).collect()
}
