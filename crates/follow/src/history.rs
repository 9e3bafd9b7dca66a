//! Cuts a loaded market to the part that a live run warms up on.

use std::sync::Arc;

use pineforge_base::error::Result;
use pineforge_data::bars::unreadable;
use pineforge_data::market::cut::with_bars;
use pineforge_data::market::record::{Snapshot, is_rate};
use pineforge_data::market::{LoadedMarket, aggregate_chart, calendar, columns};
use pineforge_runtime::market::{DatedSeries, Feed, Market};
use pineforge_runtime::time::civil::DAY;

use super::{input_feed, is_aggregated, load_record};

/// Returns the market without an unfinished last bar, and with only what was known when the last bar left closed.
pub fn history(loaded: &LoadedMarket, now: i64) -> Result<LoadedMarket> {
    let (record, whole, mut description) = (load_record(loaded)?, &loaded.market, loaded.description.clone());
    let input = closed_by(input_feed(loaded), i64::MAX, record.main.snapshot(now))?;
    let Some(last) = input.bars.last().copied() else {
        let message = format!("the only bar of {} has not closed yet", description.source);
        return Err(unreadable("empty", message).hint("give some earlier bars too"));
    };
    let (mut chart, mut columns) = (whole.chart.clone(), whole.columns.clone());
    if input.bars.len() < input_feed(loaded).bars.len() {
        chart = if is_aggregated(loaded) {
            Arc::new(aggregate_chart(&input, chart.timeframe)?)
        } else {
            input.clone()
        };
        columns = columns::on_chart(&record.column_names, &record.column_values, &input, chart.timeframe)?;
    }
    let chart_calendar = calendar(&chart.instrument)?;
    let until = chart_calendar.bar_close(&[last], 0, input.timeframe);

    let (mut feeds, mut series) = (Vec::from_iter(is_aggregated(loaded).then(|| input.clone())), Vec::new());
    for (source, described) in record.feeds.iter().zip(&mut description.feeds) {
        if described.timeframe.is_some() {
            feeds.push(closed_by(&whole.feeds[feeds.len()], until, source.snapshot(now))?);
            described.rows = feeds[feeds.len() - 1].bars.len();
        } else {
            let values = &whole.series[series.len()];
            series.push(known_by(values, until, is_rate(&values.name).then(|| source.snapshot(now)), 0));
            described.rows = series[series.len() - 1].points.len();
        }
    }
    series.extend(whole.series[series.len()..].iter().map(|actions| known_by(actions, until, None, 0)));
    // The first rate also stands for the days before it.
    let fx =
        whole.fx.as_ref().map(|fx| known_by(fx, until, record.fx.as_ref().map(|fx| fx.snapshot(now)), 1));
    // A benchmark's point is its level at a bar's close, so a partly covered bar has none yet.
    let last_open = chart.bars[chart.bars.len() - 1].time;
    let is_partial = is_aggregated(loaded) && until < chart_calendar.bucket(last_open, chart.timeframe).close;
    let benchmark =
        whole.benchmark.as_ref().map(|levels| known_by(levels, last_open + i64::from(!is_partial), None, 1));
    let dividends = whole.dividends.iter().copied().take_while(|&(time, _)| time < until).collect();

    (description.input_bars, description.bars, description.last_time) =
        (input.bars.len(), chart.bars.len(), last.time);
    description.fx.iter_mut().zip(&fx).for_each(|(described, fx)| described.rows = fx.points.len());
    let funding = whole.funding.iter().copied().take_while(|&(time, _)| time <= until).collect();
    let market = Market { chart, feeds, series, fx, dividends, funding, benchmark, columns, ..whole.clone() };
    Ok(LoadedMarket { market, description, findings: loaded.findings.clone() })
}

/// Returns the feed with only the finished bars that close by `until`.
fn closed_by(feed: &Arc<Feed>, until: i64, snapshot: Snapshot) -> Result<Arc<Feed>> {
    let (calendar, bars) = (calendar(&feed.instrument)?, &feed.bars);
    let close = |index: usize| calendar.bar_close(bars, index, feed.timeframe);
    let mut kept = bars.partition_point(|bar| bar.time < until);
    if kept > 0 && kept == bars.len() && snapshot.is_during(bars[kept - 1].time, close(kept - 1)) {
        kept -= 1;
    }
    while kept > 0 && close(kept - 1) > until {
        kept -= 1;
    }
    Ok(if kept == bars.len() { feed.clone() } else { with_bars(feed, bars[..kept].to_vec()) })
}

/// Returns the points before `until`, and at least `min_points`. Daily closes come with their `snapshot`, since the
/// last of them may be unfinished.
fn known_by(series: &DatedSeries, until: i64, snapshot: Option<Snapshot>, min_points: usize) -> DatedSeries {
    let points = &series.points;
    let is_unfinished =
        snapshot.zip(points.last()).is_some_and(|(at, &(day, _))| at.is_during(day, day + DAY));
    let kept =
        points.partition_point(|&(time, _)| time < until).min(points.len() - usize::from(is_unfinished));
    DatedSeries {
        name: series.name.clone(),
        points: points.iter().copied().take(kept.max(min_points)).collect(),
    }
}
