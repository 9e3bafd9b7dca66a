//! The start of a journal: what is run, and the history that it warmed up on.

use std::collections::BTreeMap;
use std::sync::Arc;

use pineforge_backtest::{CheckedScript, Overrides, RunOptions, RunSpec};
use pineforge_base::digest::sha256;
use pineforge_base::error::Result;
use pineforge_base::findings::Findings;
use pineforge_data::instrument::InstrumentSpec;
use pineforge_data::market::{Description, LoadedMarket};
use pineforge_runtime::engine::Limits;
use pineforge_runtime::engine::live::LiveOptions;
use pineforge_runtime::market::{
    Bar, DatedSeries, Feed, Instrument, Market, SeriesId, Ticker, Update, pack_bars, unpack_bars,
};
use pineforge_runtime::output::Frequency;
use pineforge_transpiler::SourceFile;
use serde::{Deserialize, Serialize};

use super::Record;
use crate::LiveRequest;

const BARS_PER_FRAME: usize = 1 << 16;

#[derive(Serialize, Deserialize)]
pub struct RunRecord {
    /// The release that started the run.
    pub release: String,
    /// The start of each event's id. The same script, settings and symbol always give the same.
    pub id: String,
    script: StoredSource,
    libraries: BTreeMap<String, StoredSource>,
    inputs: Vec<(String, String)>,
    settings: Vec<(String, String)>,
    trade_from: Option<i64>,
    timenow: Option<i64>,
    /// Whether `trade_from` was moved to the end of the warm-up.
    starts_flat: bool,
    condition_frequency: Frequency,
    /// The instrument's values that the user gave, without the closures.
    stated: InstrumentSpec,
    layout: MarketLayout,
    /// The instrument of the chart, and then of each feed.
    instruments: Vec<Instrument>,
    pub description: Description,
    #[serde(flatten)]
    findings: Findings,
}

#[derive(Serialize, Deserialize)]
struct StoredSource {
    name: String,
    text: String,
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

impl RunRecord {
    pub fn new(request: &LiveRequest, history: &LoadedMarket) -> Self {
        let &LiveRequest { ref spec, condition_frequency, starts_flat, .. } = request;
        let stored =
            |SourceFile { name, text }: &SourceFile| StoredSource { name: name.clone(), text: text.clone() };
        let layout = MarketLayout::of(&history.market);
        let (symbol, timeframe) = &layout.feeds[0];
        let [script, libraries] = spec.script.digests();
        let mut identity =
            format!("{script} {libraries} {} {symbol} {timeframe}", spec.digest(Limits::default()));
        // Two files that name no symbol must not share their ids.
        if *symbol == Instrument::default().tickerid {
            identity += &format!(" {}", sha256(pack_bars(&history.market.chart.bars[..1])));
        }
        Self {
            release: env!("CARGO_PKG_VERSION").into(),
            id: sha256(identity)[..12].into(),
            script: stored(&spec.script.source),
            libraries: spec
                .script
                .imports
                .iter()
                .map(|(path, source)| (path.clone(), stored(source)))
                .collect(),
            inputs: spec.overrides.inputs.clone(),
            settings: spec.overrides.settings.clone(),
            trade_from: spec.job.options.trade_from,
            timenow: spec.job.now,
            starts_flat,
            condition_frequency,
            stated: without_closures(&request.bars.market.syminfo),
            layout,
            instruments: all_feeds(&history.market).map(|feed| feed.instrument.clone()).collect(),
            description: history.description.clone(),
            findings: history.findings.clone(),
        }
    }

    pub fn spec(&self) -> Result<RunSpec> {
        let source = |StoredSource { name, text }: &StoredSource| SourceFile {
            name: name.clone(),
            text: text.clone(),
        };
        let libraries = self.libraries.iter().map(|(path, stored)| (path.clone(), source(stored))).collect();
        let overrides = Overrides { inputs: self.inputs.clone(), settings: self.settings.clone() };
        let options = RunOptions { trade_from: self.trade_from, now: self.timenow, ..RunOptions::default() };
        RunSpec::new(CheckedScript::for_live(source(&self.script), &libraries)?, overrides, options)
    }

    /// The time from which the script may trade, if `--start-flat` chose it.
    pub fn flat_start(&self) -> Option<i64> {
        self.trade_from.filter(|_| self.starts_flat)
    }

    pub fn live_options(&self, spec: &RunSpec) -> LiveOptions {
        let settings = &spec.job.settings;
        LiveOptions {
            is_aggregated: self.description.input_timeframe != self.description.timeframe,
            runs_on_ticks: !spec.is_strategy()
                || settings.calc_on_every_tick
                || settings.calc_on_every_history_tick,
            // As on TradingView, a strategy's `alertcondition` does nothing.
            condition_frequency: (!spec.is_strategy()).then_some(self.condition_frequency),
        }
    }

    /// Names the first way in which a restart's script or options differ from these. Comments may differ.
    pub fn script_difference(&self, request: &LiveRequest) -> Result<Option<&'static str>> {
        let (stored, spec) = (self.spec()?, &request.spec);
        let differences = [
            (
                "another script",
                stored.script.digests() != spec.script.digests()
                    && stored.script.rust()? != spec.script.rust()?,
            ),
            ("other inputs or settings", stored.digest(Limits::default()) != spec.digest(Limits::default())),
            ("another --condition-frequency", self.condition_frequency != request.condition_frequency),
            ("another choice of --start-flat", self.starts_flat != request.starts_flat),
            ("another --syminfo", self.stated != without_closures(&request.bars.market.syminfo)),
        ];
        Ok(differences.into_iter().find_map(|(what, differs)| differs.then_some(what)))
    }

    /// Names the first way in which a restart's market differs from this one.
    pub fn market_difference(&self, loaded: &LoadedMarket) -> Option<String> {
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

    /// Gives `write` the frames that start a journal.
    pub fn write(&self, history: &Market, write: &mut dyn FnMut(&[Record]) -> Result<()>) -> Result<()> {
        for (feed, bars) in (0..).zip(all_feeds(history)) {
            for bars in bars.bars.chunks(BARS_PER_FRAME) {
                write(&[Record::HistoryBars { feed, bars: &pack_bars(bars) }])?;
            }
        }
        let mut packed = Vec::new();
        let mut pack = |series, points: &[(i64, f64)]| {
            points.iter().for_each(|&(time, value)| Update::Point { series, time, value }.pack(&mut packed))
        };
        (0..).zip(&history.series).for_each(|(at, series)| pack(SeriesId::Requested(at), &series.points));
        (0..).zip(&history.columns).for_each(|(at, series)| pack(SeriesId::Column(at), &series.points));
        history.fx.iter().for_each(|series| pack(SeriesId::Fx, &series.points));
        history.benchmark.iter().for_each(|series| pack(SeriesId::Benchmark, &series.points));
        pack(SeriesId::Dividends, &history.dividends);
        write(&[Record::HistoryPoints(&packed), Record::Run(&super::to_json(self))])
    }

    /// Puts the history together from its records' contents. Returns `None` if they do not fit this run.
    pub fn history(&self, stored: StoredHistory) -> Option<LoadedMarket> {
        let (layout, mut bars) = (&self.layout, stored.bars);
        let feeds = (0..).zip(layout.feeds.iter().zip(&self.instruments)).map(
            |(feed, ((_, timeframe), instrument))| {
                let (instrument, bars) = (instrument.clone(), bars.remove(&feed).unwrap_or_default());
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
        let mut packed = &stored.points[..];
        while let Some(Update::Point { series, time, value }) = Update::unpack(&mut packed) {
            market.points_mut(series)?.push((time, value));
        }
        Some(LoadedMarket { market, description: self.description.clone(), findings: self.findings.clone() })
    }
}

/// The contents of the history's records.
#[derive(Default)]
pub struct StoredHistory {
    bars: BTreeMap<u64, Vec<Bar>>,
    points: Vec<u8>,
}

impl StoredHistory {
    pub fn add(&mut self, record: Record) {
        match record {
            Record::HistoryBars { feed, bars } => {
                self.bars.entry(feed).or_default().extend(unpack_bars(bars))
            }
            Record::HistoryPoints(points) => self.points.extend_from_slice(points),
            _ => {}
        }
    }
}
