//! Derives one feed from another: a coarser timeframe, or Heikin Ashi bars.

use super::ticker::{HEIKIN_ASHI, Ticker};
use super::{Bar, Calendar, Feed, Timeframe};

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
    let mut bars: Vec<Bar> = Vec::new();
    let mut rest = feed.bars.as_slice();
    while let [first, later @ ..] = rest {
        let start = calendar.bar_start(first.time, feed.timeframe);
        let bucket = calendar.bucket(start, timeframe);
        let span = calendar.span_at(start);
        let mut joined = Bar { time: bucket.open, ..*first };
        rest = later;
        if !span.is_open && !timeframe.is_intraday() && feed.is_extended(first, &calendar) {
            continue;
        }
        // The bars up to the end of the span need no further calendar lookup.
        let until = if feed.timeframe.is_intraday() { bucket.until.min(span.until) } else { start };
        while let [bar, later @ ..] = rest
            && bar.time < until
        {
            joined.extend(bar);
            rest = later;
        }
        match bars.last_mut() {
            Some(last) if last.time >= joined.time => last.extend(&joined),
            _ => bars.push(joined),
        }
    }
    Ok(Feed { instrument: feed.instrument.clone(), timeframe, bars })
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
    use crate::base::market::Instrument;
    use crate::base::time::testing::{at, feed, stock};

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

    #[test]
    fn heikin_ashi_is_seeded_by_the_first_bar() {
        let bars = heikin_ashi(&feed(Instrument::default(), Days(1), "2024-01-01", 2)).bars;
        assert_eq!((bars[0].open, bars[0].close), (-0.25, -0.125));
        assert_eq!((bars[1].open, bars[1].low, bars[1].close), (-0.1875, -0.1875, 0.875));
    }
}
