//! Joins the markets of a portfolio's legs into one, whose chart is their common timeline.

use std::collections::BTreeMap;
use std::sync::Arc;

use pineforge_base::error::Result;
use pineforge_base::findings::Findings;
use pineforge_base::format::count;
use pineforge_base::task::Task;
use pineforge_runtime::market::{Bar, Feed, Frame, Instrument, Market, PortfolioMarket};
use pineforge_runtime::time::civil::DAY;

use super::cut::with_bars;
use super::{BarSource, Description, LoadedMarket, MarketLoader, MarketRequest};
use crate::bars::Dialect;

const FIRST_INDEX_LEVEL: f64 = 100.0;

#[derive(Clone, Debug)]
pub struct LegDescription {
    pub description: Description,
    pub findings: Findings,
}

/// What the legs do at one instant of the timeline.
#[derive(Default)]
struct Instant {
    /// The latest open among the bars that close.
    open: Option<i64>,
    /// The sum of those bars' returns.
    gain: f64,
    /// How many of them are their leg's first bar, and how many its last.
    first_bars: u32,
    last_bars: u32,
}

impl LoadedMarket {
    /// The markets of a portfolio's legs, each with its name.
    pub fn legs(&self) -> impl Iterator<Item = (&str, Self)> {
        let markets =
            self.market.portfolio.iter().flat_map(|portfolio| portfolio.names.iter().zip(&portfolio.legs));
        markets.zip(&*self.description.legs).map(|((name, market), leg)| {
            let LegDescription { description, findings } = leg.clone();
            (name.as_str(), Self { market: Market::clone(market), description, findings })
        })
    }

    /// Returns the market of a leg that has no bars in the range of its portfolio, with this one's terms.
    pub fn without_bars(&self) -> Self {
        let market = Market::of(with_bars(&self.market.chart, Vec::new()));
        Self { market, description: self.description.clone(), findings: Findings::default() }
    }

    /// Loads the bars of `source` as the benchmark of this market's chart.
    pub fn with_benchmark(mut self, source: &BarSource, dialect: &Dialect, task: &Task) -> Result<Self> {
        let request =
            &MarketRequest { bars: source.clone(), dialect: dialect.clone(), ..MarketRequest::default() };
        request.files().try_for_each(|path| task.reads(&path))?;
        let (series, record) = Default::default();
        let mut loader = MarketLoader { request, task, findings: self.findings, series, record };
        self.market.benchmark = Some(loader.load_benchmark(source, &self.market.chart)?);
        Ok(Self { findings: loader.findings, ..self })
    }
}

/// Joins named markets, of which at least one has bars. `source` names the portfolio, and `currency` is that of its account.
pub fn join(source: &str, currency: &str, legs: Vec<(String, LoadedMarket)>) -> LoadedMarket {
    let split = |(name, LoadedMarket { market, description, findings })| {
        (name, Arc::new(market), LegDescription { description, findings })
    };
    let (names, markets, described): (Vec<_>, Vec<_>, Vec<_>) = legs.into_iter().map(split).collect();
    let (closes, index) = equal_weight_index(&markets, currency);
    let mut whole = match (&markets[..], &described[..]) {
        ([market], [LegDescription { description, findings }]) => LoadedMarket {
            market: Market::clone(market),
            description: description.clone(),
            findings: findings.clone(),
        },
        _ => {
            let chart = Arc::new(timeline(&markets, currency, index));
            let description = describe(source, &chart, &described);
            LoadedMarket { market: Market::of(chart), description, findings: Findings::default() }
        }
    };
    whole.market.portfolio = Some(Arc::new(PortfolioMarket { legs: markets, names, closes }));
    whole.description.legs = described.into();
    whole
}

/// Returns each instant at which a bar closes, and the index's bar that ends then. The index holds the same value of
/// every leg that has begun and not ended, in the account's currency and with dividends reinvested.
fn equal_weight_index(legs: &[Arc<Market>], currency: &str) -> (Vec<i64>, Vec<Bar>) {
    let mut instants = BTreeMap::<i64, Instant>::new();
    for leg in legs.iter().filter(|leg| !leg.chart.bars.is_empty()) {
        let (frame, bars) = (Frame::new(leg.chart.clone()), &leg.chart.bars);
        let rates = leg.fx.as_ref().filter(|_| leg.chart.instrument.currency != currency);
        let mut rates = rates.iter().flat_map(|rates| &rates.points).peekable();
        let mut dividends = leg.dividends.iter().skip_while(|due| due.0 <= bars[0].time).peekable();
        let mut rate = rates.peek().map_or(1.0, |first| first.1);
        let mut before = None;
        for (index, bar) in bars.iter().enumerate() {
            let (close, mut worth) = (frame.close_of(index), bar.close);
            while let Some(next) = rates.next_if(|next| next.0.saturating_add(DAY) <= bar.time) {
                rate = next.1;
            }
            while let Some((_, amount)) = dividends.next_if(|due| due.0 < close) {
                worth += amount;
            }
            let base = before.replace(bar.close * rate).unwrap_or(bar.open * rate);
            let instant = instants.entry(close).or_default();
            instant.open = instant.open.max(Some(bar.time));
            instant.gain += if base > 0.0 { (worth * rate / base - 1.0).max(-1.0) } else { 0.0 };
            instant.first_bars += u32::from(index == 0);
            instant.last_bars += u32::from(index + 1 == bars.len());
        }
    }
    let (mut level, mut members, mut previous_close) = (FIRST_INDEX_LEVEL, 0, None);
    let bars = instants.into_iter().map(|(close, instant)| {
        let (open, time) = (level, instant.open.max(previous_close.replace(close)).unwrap_or(close));
        members += instant.first_bars;
        level *= 1.0 + instant.gain / f64::from(members.max(1));
        members -= instant.last_bars;
        (close, Bar { time, open, high: open.max(level), low: open.min(level), close: level, volume: 0.0 })
    });
    bars.unzip()
}

/// The timeline keeps the legs' trading hours if they all have the same. Otherwise its days are those of UTC.
fn timeline(legs: &[Arc<Market>], currency: &str, bars: Vec<Bar>) -> Feed {
    let (first, charts) = (&legs[0].chart, legs.iter().map(|leg| &leg.chart));
    let hours = |feed: &Feed| (feed.instrument.timezone.clone(), feed.instrument.session.clone());
    let mut instrument =
        Instrument { tickerid: "PORTFOLIO".into(), currency: currency.into(), ..Instrument::default() };
    if charts.clone().all(|chart| hours(chart) == hours(first)) {
        (instrument.timezone, instrument.session) = hours(first);
    }
    if charts.clone().all(|chart| chart.instrument.kind == first.instrument.kind) {
        instrument.kind.clone_from(&first.instrument.kind);
    }
    let finest = charts.map(|chart| chart.timeframe).min_by_key(|timeframe| timeframe.seconds());
    Feed { instrument, timeframe: finest.unwrap_or(first.timeframe), bars }
}

fn describe(source: &str, timeline: &Feed, legs: &[LegDescription]) -> Description {
    let Feed { instrument, timeframe, bars } = timeline;
    Description {
        source: source.into(),
        instrument: instrument.into(),
        origins: BTreeMap::new(),
        market: format!("a portfolio of {}", count(legs.len() as u64, "leg")),
        reasons: Vec::new(),
        bars_timezone: None,
        input_timeframe: *timeframe,
        timeframe: *timeframe,
        input_bars: bars.len(),
        bars: bars.len(),
        first_time: bars[0].time,
        last_time: bars[bars.len() - 1].time,
        heikin_ashi: false,
        feeds: Vec::new(),
        fx: None,
        record: None,
        legs: Arc::default(),
    }
}
