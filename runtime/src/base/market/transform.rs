//! Derives one feed from another: a coarser timeframe, or Heikin Ashi bars.

use super::ticker::{HEIKIN_ASHI, Ticker};
use super::{Bar, Calendar, Feed, Timeframe};
use crate::base::cold_path;

/// Aggregates `feed` to a coarser timeframe, by its instrument's calendar.
///
/// As on TradingView, daily and longer bars leave out what traded outside the session.
pub fn aggregate(feed: &Feed, timeframe: Timeframe) -> Result<Feed, String> {
    if !feed.timeframe.divides(timeframe) {
        return Err(format!(
            "bars of timeframe {} cannot be joined into bars of {timeframe}",
            feed.timeframe
        ));
    }
    let calendar = Calendar::new(&feed.instrument)?;
    let ratio = (timeframe.seconds() / feed.timeframe.seconds()).max(1) as usize;
    let mut bars: Vec<Bar> = Vec::with_capacity(feed.bars.len() / ratio + 2);
    let mut rest = feed.bars.as_slice();
    while let [first, later @ ..] = rest {
        let start = calendar.bar_start(first.time, feed.timeframe);
        let span = calendar.span_at(start);
        if !span.is_open && !timeframe.is_intraday() && feed.is_extended(first, &calendar) {
            rest = later;
            continue;
        }
        let bucket = calendar.bucket(start, timeframe);
        let until = if feed.timeframe.is_intraday() { bucket.until.min(span.until) } else { start };
        // Intraday buckets follow one another to the end of the span, and need no further calendar lookup. But
        // on a day whose own hours begin before the extended ones, the buckets start afresh with those.
        let mut end = until;
        if timeframe.is_intraday() {
            let tiled = calendar.extended_span_at(start);
            if tiled != span || feed.instrument.extended_session.is_empty() {
                end = span.until.min(tiled.until);
            }
        }
        rest = join_buckets(rest, bucket.open, until.max(first.time + 1), timeframe.millis(), end, &mut bars);
    }
    Ok(Feed { instrument: feed.instrument.clone(), timeframe, bars })
}

/// Joins the `parts` before `until` into a bar at `open`. It then does the same for each further bucket of
/// `length`, up to `end` or an empty bucket, and returns the parts that are left.
#[inline(never)]
fn join_buckets<'a>(
    mut parts: &'a [Bar],
    mut open: i64,
    mut until: i64,
    length: i64,
    end: i64,
    bars: &mut Vec<Bar>,
) -> &'a [Bar] {
    while let [first, ..] = parts
        && first.time < until
    {
        let joined = Bar { time: open, ..take_joined(&mut parts, until) };
        match bars.last_mut() {
            Some(last) if last.time >= open => {
                cold_path();
                last.extend(&joined);
            }
            _ => bars.push(joined),
        }
        (open, until) = (until, end.min(until + length));
    }
    parts
}

/// Takes the `parts` that open before `until`, of which there must be one, and merges them as [`Bar::extend`]
/// does.
#[inline]
fn take_joined(parts: &mut &[Bar], until: i64) -> Bar {
    let all = *parts;
    // Adding to -0 changes no number, not even 0.
    let mut joined = Bar { volume: -0.0, ..all[0] };
    // With the low negated, both extremes are maximums, which one vector instruction finds.
    let mut extremes = [joined.high, -joined.low];
    let mut add = |part: &Bar| {
        for (extreme, price) in extremes.iter_mut().zip([part.high, -part.low]) {
            *extreme = if price > *extreme { price } else { *extreme };
        }
        (joined.close, joined.volume) = (part.close, joined.volume + part.volume);
    };
    while let Some((four, later)) = parts.split_first_chunk::<4>()
        && four[3].time < until
    {
        four.iter().for_each(&mut add);
        *parts = later;
    }
    while let [part, later @ ..] = parts
        && part.time < until
    {
        add(part);
        *parts = later;
    }
    // Adding is quicker than checking each part for a missing volume.
    if joined.volume.is_nan() {
        cold_path();
        joined.volume = all[0].volume;
        all[1..all.len() - parts.len()].iter().for_each(|part| joined.add_volume(part.volume));
    }
    Bar { high: extremes[0], low: -extremes[1], ..joined }
}

/// The Heikin Ashi bars of `feed`. Their ticker id says so, as `syminfo.tickerid` does on such a chart.
pub fn heikin_ashi(feed: &Feed) -> Feed {
    let mut smoothed = feed.clone();
    smoothed.instrument.tickerid =
        Ticker::parse(&feed.instrument.tickerid).with("chart", HEIKIN_ASHI).to_string();
    let mut previous = None;
    for bar in &mut smoothed.bars {
        let (open, close) = previous.unwrap_or((bar.open, bar.close));
        *bar = bar.to_heikin_ashi((open + close) / 2.0);
        previous = Some((bar.open, bar.close));
    }
    smoothed
}

#[cfg(test)]
mod tests {
    use super::Timeframe::*;
    use super::*;
    use crate::base::market::{Bucket, Instrument};
    use crate::base::time::testing::{at, feed, forex, stock};

    #[test]
    fn joins_prices_and_volumes() {
        let mut quarters = feed(Instrument::default(), Minutes(15), "2024-01-01 00:30", 7);
        quarters.bars[3].volume = f64::NAN;
        let hours = aggregate(&quarters, Minutes(60)).unwrap().bars;
        assert_eq!(hours.len(), 3);
        assert_eq!(hours[0].time, at("2024-01-01 00:00"));
        let time = at("2024-01-01 01:00");
        assert_eq!(hours[1], Bar { time, open: 1.5, high: 6.0, low: 1.0, close: 5.0, volume: 3.0 });
        assert!(aggregate(&quarters, Minutes(20)).is_err());
    }

    #[test]
    fn a_daily_bar_holds_only_the_session() {
        let all_day = feed(stock(), Minutes(30), "2024-07-02 00:00 -0400", 48);
        let days = aggregate(&all_day, Days(1)).unwrap().bars;
        let time = at("2024-07-02 09:30 -0400");
        assert_eq!(days, [Bar { time, open: 18.5, high: 32.0, low: 18.0, close: 31.0, volume: 13.0 }]);
    }

    #[test]
    fn joining_in_steps_changes_nothing() {
        let minutes = feed(stock(), Minutes(5), "2024-06-25", 6000);
        let days = aggregate(&aggregate(&minutes, Minutes(30)).unwrap(), Days(1)).unwrap();
        assert_eq!(aggregate(&days, Weeks(1)).unwrap().bars, aggregate(&minutes, Weeks(1)).unwrap().bars);
    }

    /// Aggregates intraday bars with a calendar lookup for each bucket.
    fn aggregate_plainly(feed: &Feed, timeframe: Timeframe) -> Vec<Bar> {
        let calendar = Calendar::new(&feed.instrument).unwrap();
        let (mut bars, mut bucket) = (Vec::<Bar>::new(), Bucket::default());
        for bar in feed.bars.iter().filter(|bar| timeframe.is_intraday() || !feed.is_extended(bar, &calendar))
        {
            if !bucket.contains(bar.time) {
                bucket = calendar.bucket(bar.time, timeframe);
            }
            let time = bucket.open;
            match bars.last_mut() {
                Some(last) if last.time >= time => last.extend(bar),
                _ => bars.push(Bar { time, ..*bar }),
            }
        }
        bars
    }

    #[test]
    fn joining_runs_of_buckets_equals_joining_bar_by_bar() {
        let mut random = fastrand::Rng::with_seed(5);
        let extended = Instrument { extended_session: "0400-2000".into(), ..stock() };
        let long_day =
            Instrument { half_days: vec![("2024-07-03".into(), "0310-2110".into())], ..extended.clone() };
        let lunch = Instrument { session: "0930-1200,1300-1600".into(), ..stock() };
        for instrument in [stock(), extended, long_day, lunch, forex(), Instrument::default()] {
            for (from, share_kept) in [("2024-03-06", 1.0), ("2024-06-30", 0.9), ("2024-10-30", 0.2)] {
                let mut fine = feed(instrument.clone(), Minutes(5), from, 2500);
                fine.bars.retain(|_| random.f64() < share_kept);
                for bar in &mut fine.bars {
                    (bar.high, bar.low) = (random.f64() + 1.0, random.f64());
                    // Whole volumes add up to the same in any order.
                    bar.volume = if random.u8(..20) == 0 { f64::NAN } else { random.u8(..).into() };
                }
                for timeframe in [Minutes(5), Minutes(20), Minutes(35), Minutes(240), Days(1), Weeks(1)] {
                    let (actual, expected) =
                        (aggregate(&fine, timeframe).unwrap().bars, aggregate_plainly(&fine, timeframe));
                    assert_eq!(format!("{actual:?}"), format!("{expected:?}"), "{timeframe} from {from}");
                }
            }
        }
    }

    #[test]
    fn heikin_ashi_is_seeded_by_the_first_bar() {
        let bars = heikin_ashi(&feed(Instrument::default(), Days(1), "2024-01-01", 2)).bars;
        assert_eq!((bars[0].open, bars[0].close), (-0.25, -0.125));
        assert_eq!((bars[1].open, bars[1].low, bars[1].close), (-0.1875, -0.1875, 0.875));
    }
}
