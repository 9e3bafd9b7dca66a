//! Combines all of a symbol's feeds into one set of bars on the requested timeframe.

use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;

use crate::base::market::{self, Bucket, Feed, Frame, Market, Ticker, Timeframe};
use crate::base::sort::CompactSort;
use crate::base::time::civil;

/// Returns the feeds of one instrument that can make bars of `timeframe`: any on that timeframe first, then
/// from coarsest to finest. Feeds with exactly the ticker's modifiers are used in place of plain ones.
pub fn sources<'a>(market: &'a Market, ticker: &Ticker, timeframe: Timeframe) -> Vec<&'a Arc<Feed>> {
    let feeds = [&market.chart].into_iter().chain(&market.feeds);
    let feeds: Vec<_> = feeds.map(|feed| (feed, Ticker::parse(&feed.instrument.tickerid))).collect();
    // A name without an exchange means the first exchange that lists it, never a mix of exchanges.
    let listed = feeds
        .iter()
        .find(|(_, feed_ticker)| feed_ticker.is_same_symbol(ticker) && !feed_ticker.prefix().is_empty());
    let symbol = listed.map_or(ticker, |(_, feed_ticker)| feed_ticker);
    let with_modifiers = |modifiers: &[(&str, &str)]| {
        let usable = feeds.iter().filter(|(feed, feed_ticker)| {
            // Heikin Ashi bars do not add up to those of a longer timeframe.
            let can_aggregate = feed_ticker.chart().is_empty() && feed.timeframe.divides(timeframe);
            feed_ticker.is_same_symbol(symbol)
                && feed_ticker.modifiers == modifiers
                && (can_aggregate || feed.timeframe == timeframe)
        });
        usable.map(|&(feed, _)| feed).collect::<Vec<_>>()
    };
    let mut sources = with_modifiers(&ticker.modifiers);
    if sources.is_empty() {
        sources = with_modifiers(&[]);
    }
    sources.compact_sort_by_key(|feed| (feed.timeframe != timeframe, -feed.timeframe.seconds()));
    sources
}

/// Returns `feed`, aggregated to `timeframe` if it is on another.
pub fn on_timeframe(feed: &Arc<Feed>, timeframe: Timeframe) -> Arc<Feed> {
    if feed.timeframe == timeframe {
        return feed.clone();
    }
    Arc::new(market::aggregate(feed, timeframe).unwrap_or_else(|error| fail!("{error}")))
}

/// Stops the run if a bar of `source` runs past the close of the `timeframe` bar that it is joined into, and the chart
/// would see that one in the meantime. `own_feeds` are the chart and the finer bars that it may have been made from.
pub fn check_parts_end_in_time(source: &Arc<Feed>, timeframe: Timeframe, own_feeds: &[&Arc<Feed>]) {
    if source.timeframe == timeframe
        || !source.timeframe.is_intraday()
        || own_feeds.iter().any(|own| Arc::ptr_eq(own, source))
    {
        return;
    }
    let parts = Frame::new(source.clone());
    let own_frames: Vec<_> = own_feeds.iter().map(|&own| Frame::new(own.clone())).collect();
    let mut bucket = Bucket::default();
    for (index, part) in source.bars.iter().enumerate() {
        if !bucket.contains(part.time) {
            bucket = parts.calendar.bucket(part.time, timeframe);
        }
        if !(part.time + 1..part.time + source.timeframe.millis()).contains(&bucket.close) {
            continue;
        }
        let end = parts.close_of(index);
        let closes_meanwhile =
            |own: &Frame| own.bars_closed_by(end - 1) > own.bars_closed_by(bucket.close - 1);
        if own_frames.iter().all(closes_meanwhile) {
            fail!(
                "{} do not add up to {timeframe}: the one of {} runs past {}, so a request would see the future; supply \
                 bars of {timeframe} or finer ones, or state a `session` that opens with one of its bars",
                describe_feed(source),
                format_utc(part.time),
                format_utc(bucket.close)
            );
        }
    }
}

/// Returns the first source's bars on `timeframe`, extended by the other sources. They add earlier bars, and
/// also later bars while the result ends before the `chart` does.
pub fn merge_sources(
    sources: &[&Arc<Feed>],
    timeframe: Timeframe,
    chart: &Range<i64>,
    warnings: &mut Vec<String>,
) -> Option<Arc<Feed>> {
    let (best, others) = sources.split_first()?;
    let (mut feed, mut covered) = (on_timeframe(best, timeframe), time_span(best));
    for other in others {
        let other_span = time_span(other);
        let end = if covered.end < chart.end { covered.end.max(other_span.end) } else { covered.end };
        let combined = covered.start.min(other_span.start)..end;
        if combined == covered {
            continue;
        }
        let extra = Frame::new(on_timeframe(other, timeframe));
        let gap = covered.end.min(other_span.end)..covered.start.max(other_span.start);
        if has_scheduled_close(&gap, &extra) {
            warnings.push(format!(
                "{} have a gap from {} to {}",
                describe_feed(&feed),
                format_utc(gap.start),
                format_utc(gap.end)
            ));
        }
        // A bar that straddles an end of the covered span comes from the source that has more of it.
        let is_new = |&index: &usize| {
            let (open, close) = (extra.open_of(index), extra.close_of(index));
            (combined.start < covered.start
                && open < covered.start
                && (close <= other_span.end || close <= covered.start))
                || (combined.end > covered.end
                    && close > covered.end
                    && (open >= other_span.start || open >= covered.end))
        };
        feed = Arc::new(overlay(&Frame::new(feed), &extra, (0..extra.feed.bars.len()).filter(is_new)));
        covered = combined;
    }
    Some(feed)
}

/// Merges the bars of `base` with the `chosen` bars of `extra`. Where both have a bar, `extra` wins.
fn overlay(base: &Frame, extra: &Frame, chosen: impl Iterator<Item = usize>) -> Feed {
    let entry = |frame: &Frame, index| (frame.open_of(index), frame.feed.bars[index]);
    let mut bars: Vec<_> = chosen.map(|index| entry(extra, index)).collect();
    bars.extend((0..base.feed.bars.len()).map(|index| entry(base, index)));
    bars.compact_sort_by_key(|&(open, _)| open);
    bars.dedup_by_key(|&mut (open, _)| open);
    let bars = bars.into_iter().map(|(_, bar)| bar).collect();
    Feed { instrument: base.feed.instrument.clone(), timeframe: base.feed.timeframe, bars }
}

/// The times from the open of the first bar to the close of the last. The feed must have bars.
pub fn time_span(feed: &Arc<Feed>) -> Range<i64> {
    let frame = Frame::new(feed.clone());
    frame.open_of(0)..frame.close_of(feed.bars.len() - 1)
}

/// Warns when a scheduled bar is missing at either end of the `chart`.
pub fn check_coverage(feed: &Arc<Feed>, chart: &Range<i64>, warnings: &mut Vec<String>) {
    let name = describe_feed(feed);
    if feed.bars.is_empty() {
        return warnings.push(format!("none of {name} can be used, so requests for them give na"));
    }
    let (Range { start, end }, frame) = (time_span(feed), Frame::new(feed.clone()));
    if has_scheduled_close(&(chart.start..start), &frame) {
        warnings.push(format!(
            "{name} start on {}, after the chart: requests have no value until then",
            format_utc(start)
        ));
    }
    if has_scheduled_close(&(end..chart.end), &frame) {
        warnings.push(format!(
            "{name} end on {}, before the chart: requests get no new value after that",
            format_utc(end)
        ));
    }
}

/// Whether one of `frame`'s bars is scheduled to close during `times`.
fn has_scheduled_close(times: &Range<i64>, Frame { feed, calendar, .. }: &Frame) -> bool {
    calendar.bucket(calendar.next_open(times.start), feed.timeframe).close <= times.end
}

fn describe_feed(feed: &Feed) -> String {
    format!("the bars of {} on timeframe {}", feed.instrument.tickerid, feed.timeframe)
}

fn format_utc(time: i64) -> impl Display {
    civil::date_time(time).strftime("%Y-%m-%d %H:%M UTC")
}
