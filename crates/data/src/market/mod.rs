//! Puts together all the data of a run: the chart, its instrument, and the feeds for requests.

mod actions;
mod anomalies;
pub mod arguments;
pub mod benchmark;
mod chart;
pub mod columns;
pub mod cut;
mod description;
pub mod digest;
mod feeds;
mod funding;
mod input;
pub mod portfolio;
mod prepare;
mod recognise;
pub mod record;
mod repair;
mod request;
mod symbol_file;
mod timeframe;
pub mod treatment;
pub mod universe;

use std::sync::Arc;

use pineforge_base::error::{Error, Result, invalid};
use pineforge_base::findings::{Code, Finding, Findings};
use pineforge_base::task::Task;
use pineforge_runtime::market::{DatedSeries, Feed, Market, Timeframe, aggregate};

pub use actions::{change_factor, nearest_split};
pub use description::{Description, FeedDescription};
pub use recognise::BarRun;
pub use record::LoadRecord;
pub use request::{BarSource, FeedRequest, MarketRequest, parse_instant, parse_time};
pub use symbol_file::SymbolInFile;
pub use timeframe::parse_timeframe;

pub use input::calendar;

use crate::bars::cells::format_time;

#[derive(Clone)]
pub struct LoadedMarket {
    pub market: Market,
    pub description: Description,
    pub findings: Findings,
}

/// Loads the market. `task` gets the progress of downloads, and can cancel them.
pub fn load(request: &MarketRequest, task: &Task) -> Result<LoadedMarket> {
    request.check()?;
    request.files().try_for_each(|path| task.reads(&path))?;
    let (findings, series, record) = Default::default();
    let mut loader = MarketLoader { request, task, findings, series, record };
    let (input, mut bar_input, actions) = loader.load_chart()?;
    loader.series.extend(actions.series(&input.instrument.tickerid));
    let input = Arc::new(input);
    let (chart, mut feeds) = match request.timeframe.filter(|&timeframe| timeframe != input.timeframe) {
        Some(timeframe) => (Arc::new(aggregate_chart(&input, timeframe)?), vec![input.clone()]),
        None => (input.clone(), Vec::new()),
    };
    if !feeds.is_empty() {
        loader.findings.extend(partial_bar_findings(&input, &chart)?);
    }
    let mut description = Description::new(&request.bars, &input, &chart, &bar_input, &actions);
    description.heikin_ashi = request.heikin_ashi;

    let mut series = Vec::new();
    for wanted in &request.feeds {
        let data = loader.load_feed(wanted, &chart, &bar_input.layers)?;
        let described = data.describe(&wanted.source);
        if description.feeds.iter().any(|other| other.is_same_feed(&described)) {
            let message = format!("two feeds give {} on the same timeframe", described.symbol);
            return Err(Error::input("symbol_feeds_refused", message).hint("join them into one file"));
        }
        description.feeds.push(described);
        match data {
            feeds::FeedData::Bars(feed) => feeds.push(feed),
            feeds::FeedData::Values(values) => series.push(values),
        }
    }
    // Requests read the first series of a name, so the user's series go before those taken from bar files.
    series.append(&mut loader.series);
    let fx = request.fx.as_ref().map(|source| loader.load_fx_rates(source, &chart)).transpose()?;
    description.fx =
        request.fx.as_ref().zip(fx.as_ref()).map(|(source, fx)| FeedDescription::of_series(fx, source));

    let benchmark =
        request.benchmark.as_ref().map(|source| loader.load_benchmark(source, &chart)).transpose()?;
    let funding = loader.load_funding(&input, &bar_input)?;
    let (heikin_ashi, dividends) = (request.heikin_ashi, actions.dividends);
    let columns =
        columns::on_chart(&request.columns, &bar_input.table.extra_columns, &input, chart.timeframe)?;
    let column_values = std::mem::take(&mut bar_input.table.extra_columns);
    let (main, column_names) = (bar_input.record, request.columns.clone());
    description.record = Some(Arc::new(LoadRecord { main, column_names, column_values, ..loader.record }));
    let market = Market {
        heikin_ashi,
        feeds,
        series,
        fx,
        dividends,
        funding,
        benchmark,
        columns,
        ..Market::of(chart)
    };
    Ok(LoadedMarket { market, description, findings: loader.findings })
}

/// The state of one call of `load`.
struct MarketLoader<'a> {
    request: &'a MarketRequest,
    task: &'a Task,
    findings: Findings,
    /// The splits and dividends found in the bar files.
    series: Vec<DatedSeries>,
    record: LoadRecord,
}

pub fn aggregate_chart(input: &Feed, timeframe: Timeframe) -> Result<Feed> {
    let refuse = |message| invalid("script_tf", message);
    if timeframe.seconds() < input.timeframe.seconds() {
        let message =
            format!("the timeframe {timeframe} is finer than the bars, which are of {}", input.timeframe);
        return Err(refuse(message)
            .hint("use finer bars; if these are finer than they seem, pass `--bars-timeframe`"));
    }
    let chart = aggregate(input, timeframe).map_err(refuse)?;
    if chart.bars.is_empty() {
        return Err(refuse("no bar lies inside the instrument's trading hours".into())
            .hint("check the instrument's `session` and `timezone`, and `--bars-timezone`"));
    }
    Ok(chart)
}

/// Warns of an aggregated bar at either end of the chart that the finer bars cover only in part.
fn partial_bar_findings(input: &Feed, chart: &Feed) -> Result<Vec<Finding>> {
    let calendar = calendar(&chart.instrument)?;
    let (first, last) = (chart.bars[0].time, chart.bars[chart.bars.len() - 1].time);
    let input_end = calendar.bar_close(&input.bars, input.bars.len() - 1, input.timeframe);
    let ends = [
        ("first", first, input.bars[0].time > first),
        ("last", last, input_end < calendar.bucket(last, chart.timeframe).close),
    ];
    let warning = |(end, time, is_partial): (&str, i64, bool)| {
        is_partial.then(|| {
            Code::PartialBar.warning(format!(
                "the chart's {end} bar, of {}, is only partly covered by the data",
                format_time(time)
            ))
        })
    };
    Ok(ends.into_iter().filter_map(warning).collect())
}
