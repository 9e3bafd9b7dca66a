//! Puts a symbol's bars on one timeframe together from all the feeds that it has.

use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use crate::base::market::{self, Feed, Frame, Market, Ticker, Timeframe};
use crate::base::time::civil;

/// The feeds of one instrument that can make bars of `timeframe`, coarsest first. Those that were
/// given with the ticker's very modifiers are preferred to plain ones.
pub fn sources<'a>(market: &'a Market, ticker: &Ticker, timeframe: Timeframe) -> Vec<&'a Arc<Feed>> {
    let all = [&market.chart].into_iter().chain(&market.feeds).filter(|feed| !feed.bars.is_empty());
    let all: Vec<_> = all.map(|feed| (feed, Ticker::parse(&feed.instrument.tickerid))).collect();
    // A name without an exchange means the first that has it, never a mix of exchanges.
    let listed = all.iter().find(|(_, known)| known.is_same_symbol(ticker) && !known.prefix().is_empty());
    let symbol = listed.map_or(ticker, |(_, known)| known);
    let with_modifiers = |modifiers: &[(&str, &str)]| {
        let fits = all.iter().filter(|(feed, known)| {
            // Heikin Ashi bars do not add up to those of a longer timeframe.
            let adds_up = known.chart().is_empty() && feed.timeframe.divides(timeframe);
            known.is_same_symbol(symbol)
                && known.modifiers == modifiers
                && (adds_up || feed.timeframe == timeframe)
        });
        fits.map(|&(feed, _)| feed).collect::<Vec<_>>()
    };
    let mut sources = with_modifiers(&ticker.modifiers);
    if sources.is_empty() {
        sources = with_modifiers(&[]);
    }
    sources.sort_by_key(|feed| (feed.timeframe != timeframe, -feed.timeframe.seconds()));
    sources
}

pub fn on_timeframe(feed: &Arc<Feed>, timeframe: Timeframe) -> Arc<Feed> {
    if feed.timeframe == timeframe {
        return feed.clone();
    }
    Arc::new(market::aggregate(feed, timeframe).unwrap_or_else(|error| fail!("{error}")))
}

/// The first source's bars. The others add what came before them, and what follows if they end
/// before the `chart` does.
pub fn assemble(
    sources: &[&Arc<Feed>],
    timeframe: Timeframe,
    chart: &Range<i64>,
    warnings: &mut Vec<String>,
) -> Option<Arc<Feed>> {
    let (best, others) = sources.split_first()?;
    let (mut feed, mut known) = (on_timeframe(best, timeframe), extent(best));
    for other in others {
        let offered = extent(other);
        let end = if known.end < chart.end { known.end.max(offered.end) } else { known.end };
        let joint = known.start.min(offered.start)..end;
        if joint == known {
            continue;
        }
        let extra = Frame::new(on_timeframe(other, timeframe));
        let gap = known.end.min(offered.end)..known.start.max(offered.start);
        if fits_a_bar(&gap, &extra) {
            warnings.push(format!(
                "{} have a gap from {} to {}",
                describe(&feed),
                utc(gap.start),
                utc(gap.end)
            ));
        }
        // A bar that straddles an end of what is known comes from the source that has more of it.
        let is_new = |&index: &usize| {
            let (open, close) = (extra.open_of(index), extra.close_of(index));
            (joint.start < known.start
                && open < known.start
                && (close <= offered.end || close <= known.start))
                || (joint.end > known.end
                    && close > known.end
                    && (open >= offered.start || open >= known.end))
        };
        feed = Arc::new(overlay(&Frame::new(feed), &extra, (0..extra.feed.bars.len()).filter(is_new)));
        known = joint;
    }
    Some(feed)
}

/// The bars of `base` and the `chosen` ones of `extra`, which win where both have one.
fn overlay(base: &Frame, extra: &Frame, chosen: impl Iterator<Item = usize>) -> Feed {
    let entry = |frame: &Frame, index| (frame.open_of(index), frame.feed.bars[index]);
    let mut bars: Vec<_> = chosen.map(|index| entry(extra, index)).collect();
    bars.extend((0..base.feed.bars.len()).map(|index| entry(base, index)));
    bars.sort_by_key(|&(open, _)| open);
    bars.dedup_by_key(|&mut (open, _)| open);
    let bars = bars.into_iter().map(|(_, bar)| bar).collect();
    Feed { instrument: base.feed.instrument.clone(), timeframe: base.feed.timeframe, bars }
}

/// From the open of the first bar to the close of the last. The feed must have bars.
pub fn extent(feed: &Arc<Feed>) -> Range<i64> {
    let frame = Frame::new(feed.clone());
    frame.open_of(0)..frame.close_of(feed.bars.len() - 1)
}

/// Warns when a scheduled bar is missing at either end of the `chart`.
pub fn check_coverage(feed: &Arc<Feed>, chart: &Range<i64>, warnings: &mut Vec<String>) {
    let name = describe(feed);
    if feed.bars.is_empty() {
        return warnings.push(format!("none of {name} can be used, so requests for them give na"));
    }
    let (Range { start, end }, frame) = (extent(feed), Frame::new(feed.clone()));
    if fits_a_bar(&(chart.start..start), &frame) {
        warnings.push(format!(
            "{name} start on {}, after the chart: requests have no value until then",
            utc(start)
        ));
    }
    if fits_a_bar(&(end..chart.end), &frame) {
        warnings.push(format!(
            "{name} end on {}, before the chart: requests get no new value after that",
            utc(end)
        ));
    }
}

/// Whether one of `frame`'s bars is scheduled to close during `times`.
fn fits_a_bar(times: &Range<i64>, Frame { feed, calendar, .. }: &Frame) -> bool {
    calendar.bucket(calendar.next_open(times.start), feed.timeframe).close <= times.end
}

fn describe(feed: &Feed) -> String {
    format!("the bars of {} on timeframe {}", feed.instrument.tickerid, feed.timeframe)
}

fn utc(time: i64) -> impl Display {
    civil::date_time(time).strftime("%Y-%m-%d %H:%M UTC")
}
