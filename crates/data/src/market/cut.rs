//! The market as it was known at some bar's close.

use std::sync::Arc;

use pineforge_runtime::market::{Bar, Feed, Frame, Market, Series};

/// The chart's first `bars` bars, and no price of any feed from after the last of them closed.
pub fn market(whole: &Market, bars: usize) -> Market {
    let until = Frame::new(whole.chart.clone()).close_of(bars - 1);
    let at_least = |count: usize, Series { name, points }: &Series| {
        let known = points.partition_point(|&(time, _)| time < until).max(count);
        Series { name: name.clone(), points: points.iter().copied().take(known).collect() }
    };
    let series = |series: &Series| at_least(0, series);
    Market {
        chart: with_bars(&whole.chart, whole.chart.bars[..bars].to_vec()),
        heikin_ashi: whole.heikin_ashi,
        feeds: whole.feeds.iter().map(|each| feed(each, until)).collect(),
        series: whole.series.iter().map(series).collect(),
        // The first rate also stands for the days before it.
        fx: whole.fx.as_ref().map(|fx| at_least(1, fx)),
        dividends: whole.dividends.iter().copied().take_while(|&(time, _)| time < until).collect(),
        benchmark: whole.benchmark.as_ref().map(series),
    }
}

/// Of the bar in progress only the open is known. It stays, flat, so that `close[1]` still means the
/// bar before it, and so does the next, whose time can decide when it closes.
fn feed(whole: &Arc<Feed>, until: i64) -> Arc<Feed> {
    let frame = Frame::new(whole.clone());
    let mut closed = whole.bars.partition_point(|bar| bar.time < until);
    while closed > 0 && frame.close_of(closed - 1) > until {
        closed -= 1;
    }
    let (known, later) = whole.bars.split_at(closed);
    let Some(next) = later.first() else { return whole.clone() };
    let price = known.last().filter(|_| frame.open_of(closed) >= until).map_or(next.open, |bar| bar.close);
    let blanks = later.iter().take(2).map(|bar| Bar::flat(bar.time, price));
    with_bars(whole, known.iter().copied().chain(blanks).collect())
}

fn with_bars(feed: &Feed, bars: Vec<Bar>) -> Arc<Feed> {
    Arc::new(Feed { instrument: feed.instrument.clone(), timeframe: feed.timeframe, bars })
}
