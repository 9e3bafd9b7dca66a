//! Truncates a market to the data that was known at one bar's close.

use std::sync::Arc;

use pineforge_runtime::market::{Bar, DatedSeries, Feed, Frame, Market, PortfolioMarket};

/// Returns the market with the chart's first `bars` bars, and no price from after the last of them closed.
pub fn market_as_of(whole: &Market, bars: usize) -> Market {
    let until = match &whole.portfolio {
        Some(portfolio) => portfolio.closes[bars - 1],
        None => Frame::new(whole.chart.clone()).close_of(bars - 1),
    };
    let at_least = |count: usize, DatedSeries { name, points }: &DatedSeries| {
        let kept = points.partition_point(|&(time, _)| time < until).max(count);
        DatedSeries { name: name.clone(), points: points.iter().copied().take(kept).collect() }
    };
    let series = |series: &DatedSeries| at_least(0, series);
    let column = |DatedSeries { name, points }: &DatedSeries| {
        let known = points.partition_point(|&(time, _)| time <= whole.chart.bars[bars - 1].time);
        DatedSeries { name: name.clone(), points: points[..known].to_vec() }
    };
    // The test for look-ahead appends a bar, which would otherwise copy them all again.
    let mut chart_bars = Vec::with_capacity(bars + 1);
    chart_bars.extend_from_slice(&whole.chart.bars[..bars]);
    Market {
        chart: with_bars(&whole.chart, chart_bars),
        heikin_ashi: whole.heikin_ashi,
        feeds: whole.feeds.iter().map(|each| truncate_feed(each, until)).collect(),
        series: whole.series.iter().map(series).collect(),
        // The first rate also stands for the days before it.
        fx: whole.fx.as_ref().map(|fx| at_least(1, fx)),
        dividends: whole.dividends.iter().copied().take_while(|&(time, _)| time < until).collect(),
        funding: whole.funding.iter().copied().take_while(|&(time, _)| time <= until).collect(),
        benchmark: whole.benchmark.as_ref().map(series),
        columns: whole.columns.iter().map(column).collect(),
        portfolio: whole.portfolio.as_ref().map(|portfolio| {
            let legs = portfolio.legs.iter().map(|leg| Arc::new(leg_as_of(leg, until))).collect();
            Arc::new(PortfolioMarket {
                legs,
                names: portfolio.names.clone(),
                closes: portfolio.closes[..bars].to_vec(),
            })
        }),
    }
}

fn leg_as_of(whole: &Market, until: i64) -> Market {
    match Frame::new(whole.chart.clone()).bars_closed_by(until) {
        0 => Market::of(with_bars(&whole.chart, Vec::new())),
        bars => market_as_of(whole, bars),
    }
}

/// Truncates a feed at `until`. Only the open of the bar in progress is known, so that bar becomes flat. It is kept
/// so that `close[1]` still means the bar before it. The next bar is kept flat too, since its time can decide when
/// the bar in progress closes.
fn truncate_feed(whole: &Arc<Feed>, until: i64) -> Arc<Feed> {
    let frame = Frame::new(whole.clone());
    let closed = frame.bars_closed_by(until);
    let (finished, later) = whole.bars.split_at(closed);
    let Some(next) = later.first() else { return whole.clone() };
    let price = finished.last().filter(|_| frame.open_of(closed) >= until).map_or(next.open, |bar| bar.close);
    let blanks = later.iter().take(2).map(|bar| Bar::flat(bar.time, price));
    with_bars(whole, finished.iter().copied().chain(blanks).collect())
}

pub fn with_bars(feed: &Feed, bars: Vec<Bar>) -> Arc<Feed> {
    Arc::new(Feed { instrument: feed.instrument.clone(), timeframe: feed.timeframe, bars })
}
