//! The market that one leg warmed up on, as a journal stores it.

use std::collections::BTreeMap;
use std::sync::Arc;

use pineforge_base::error::Result;
use pineforge_base::findings::Findings;
use pineforge_data::instrument::InstrumentSpec;
use pineforge_data::market::{Description, LoadedMarket};
use pineforge_runtime::market::{
    Bar, DatedSeries, Feed, Instrument, Market, SeriesId, Ticker, Update, pack_bars, unpack_bars,
};
use serde::{Deserialize, Serialize};

use super::Record;

const BARS_PER_FRAME: usize = 1 << 16;

#[derive(Serialize, Deserialize)]
pub struct MarketRecord {
    /// The instrument's values that the user gave, without the closures.
    stated: InstrumentSpec,
    layout: MarketLayout,
    /// The instrument of the chart, and then of each feed.
    instruments: Vec<Instrument>,
    pub description: Description,
    #[serde(flatten)]
    findings: Findings,
}

/// What the positions in updates refer to.
#[derive(PartialEq, Serialize, Deserialize)]
struct MarketLayout {
    /// The symbol and timeframe of the chart, and then of each feed.
    feeds: Vec<(String, String)>,
    heikin_ashi: bool,
    series: Vec<String>,
    columns: Vec<String>,
    has_fx: bool,
    benchmark: Option<String>,
}

/// Holidays and half days, which a user may add to a run as they are announced.
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Closures {
    holidays: Vec<String>,
    half_days: BTreeMap<String, String>,
}

impl Closures {
    pub fn of(stated: &InstrumentSpec) -> Self {
        Self {
            holidays: stated.holidays.clone().unwrap_or_default(),
            half_days: stated.half_days.clone().unwrap_or_default(),
        }
    }

    /// Adds them to every feed of the chart's symbol.
    pub fn apply(&self, market: &mut Market) {
        let symbol = market.chart.instrument.tickerid.clone();
        let is_own = |feed: &&mut Arc<Feed>| {
            Ticker::parse(&feed.instrument.tickerid).is_same_symbol(&Ticker::parse(&symbol))
        };
        for feed in market.feeds.iter_mut().chain([&mut market.chart]).filter(is_own) {
            let Instrument { holidays, half_days, .. } = &mut Arc::make_mut(feed).instrument;
            holidays.retain(|day| !self.holidays.contains(day));
            holidays.extend(self.holidays.clone());
            half_days.retain(|(day, _)| !self.half_days.contains_key(day));
            half_days.extend(self.half_days.clone());
        }
    }
}

fn all_feeds(market: &Market) -> impl Iterator<Item = &Arc<Feed>> {
    [&market.chart].into_iter().chain(&market.feeds)
}

fn without_closures(stated: &InstrumentSpec) -> InstrumentSpec {
    InstrumentSpec { holidays: None, half_days: None, ..stated.clone() }
}

impl MarketLayout {
    fn of(market: &Market) -> Self {
        let names = |series: &[DatedSeries]| series.iter().map(|series| series.name.clone()).collect();
        Self {
            feeds: all_feeds(market)
                .map(|feed| (feed.instrument.tickerid.clone(), feed.timeframe.to_string()))
                .collect(),
            heikin_ashi: market.heikin_ashi,
            series: names(&market.series),
            columns: names(&market.columns),
            has_fx: market.fx.is_some(),
            benchmark: market.benchmark.as_ref().map(|series| series.name.clone()),
        }
    }
}

impl MarketRecord {
    pub fn new(stated: &InstrumentSpec, history: &LoadedMarket) -> Self {
        Self {
            stated: without_closures(stated),
            layout: MarketLayout::of(&history.market),
            instruments: all_feeds(&history.market).map(|feed| feed.instrument.clone()).collect(),
            description: history.description.clone(),
            findings: history.findings.clone(),
        }
    }

    pub fn has_syminfo(&self, stated: &InstrumentSpec) -> bool {
        self.stated == without_closures(stated)
    }

    /// Names the first way in which a restart's market differs from this one.
    pub fn difference(&self, loaded: &LoadedMarket) -> Option<String> {
        // The series of dividends and splits come and go with the files' rows, so only the user's own are compared.
        let (stored, given) = (
            &self.layout,
            MarketLayout { series: self.layout.series.clone(), ..MarketLayout::of(&loaded.market) },
        );
        let has_same_series = self.description.feeds.iter().map(|feed| &feed.symbol).eq(loaded
            .description
            .feeds
            .iter()
            .map(|feed| &feed.symbol));
        let (symbol, timeframe) = &stored.feeds[0];
        match () {
            _ if stored.feeds[0] != given.feeds[0] => Some(format!("{symbol} on timeframe {timeframe}")),
            _ if stored.heikin_ashi != given.heikin_ashi => Some("another --chart-type".into()),
            _ => (*stored != given || !has_same_series)
                .then(|| "other feeds, columns, exchange rates or benchmark".into()),
        }
    }

    /// Puts the history together from its records' contents. Returns `None` if they do not fit this run.
    pub fn history(&self, leg: u32, stored: &mut StoredHistory) -> Option<LoadedMarket> {
        let (layout, bars) = (&self.layout, &mut stored.bars);
        let feeds = (0..).zip(layout.feeds.iter().zip(&self.instruments)).map(
            |(feed, ((_, timeframe), instrument))| {
                let (instrument, bars) = (instrument.clone(), bars.remove(&(leg, feed)).unwrap_or_default());
                Some(Arc::new(Feed { instrument, timeframe: timeframe.parse().ok()?, bars }))
            },
        );
        let mut feeds = feeds.collect::<Option<Vec<_>>>()?.into_iter();
        let empty = |name: &String| DatedSeries { name: name.clone(), points: Vec::new() };
        let chart = feeds.next().filter(|chart| !chart.bars.is_empty())?;
        let mut market = Market {
            heikin_ashi: layout.heikin_ashi,
            feeds: feeds.collect(),
            series: layout.series.iter().map(empty).collect(),
            fx: layout.has_fx.then(|| empty(&"fx".into())),
            benchmark: layout.benchmark.as_ref().map(empty),
            columns: layout.columns.iter().map(empty).collect(),
            ..Market::of(chart)
        };
        let mut packed = stored.points.get(&leg).map_or(&[][..], |points| points);
        while let Some(Update::Point { series, time, value }) = Update::unpack(&mut packed) {
            market.points_mut(series)?.push((time, value));
        }
        Some(LoadedMarket { market, description: self.description.clone(), findings: self.findings.clone() })
    }
}

/// Gives `write` the frames of a leg's history.
pub fn write_history(
    leg: u16,
    history: &Market,
    write: &mut dyn FnMut(&[Record]) -> Result<()>,
) -> Result<()> {
    for (feed, bars) in (0..).zip(all_feeds(history)) {
        for bars in bars.bars.chunks(BARS_PER_FRAME) {
            write(&[Record::HistoryBars { leg: leg.into(), feed, bars: &pack_bars(bars) }])?;
        }
    }
    let mut packed = Vec::new();
    if leg > 0 {
        Update::Leg(leg).pack(&mut packed);
    }
    let mut pack = |series, points: &[(i64, f64)]| {
        points.iter().for_each(|&(time, value)| Update::Point { series, time, value }.pack(&mut packed))
    };
    (0..).zip(&history.series).for_each(|(at, series)| pack(SeriesId::Requested(at), &series.points));
    (0..).zip(&history.columns).for_each(|(at, series)| pack(SeriesId::Column(at), &series.points));
    history.fx.iter().for_each(|series| pack(SeriesId::Fx, &series.points));
    history.benchmark.iter().for_each(|series| pack(SeriesId::Benchmark, &series.points));
    pack(SeriesId::Dividends, &history.dividends);
    pack(SeriesId::Funding, &history.funding);
    write(&[Record::HistoryPoints(&packed)])
}

/// The contents of the history's records.
#[derive(Default)]
pub struct StoredHistory {
    /// By the leg and the feed.
    bars: BTreeMap<(u32, u32), Vec<Bar>>,
    points: BTreeMap<u32, Vec<u8>>,
}

impl StoredHistory {
    pub fn add(&mut self, record: Record) {
        match record {
            Record::HistoryBars { leg, feed, bars } => {
                self.bars.entry((leg, feed)).or_default().extend(unpack_bars(bars))
            }
            Record::HistoryPoints(points) => {
                let mut rest = points;
                let (leg, points) = match Update::unpack(&mut rest) {
                    Some(Update::Leg(leg)) => (leg, rest),
                    _ => (0, points),
                };
                self.points.entry(leg.into()).or_default().extend_from_slice(points)
            }
            _ => {}
        }
    }
}
