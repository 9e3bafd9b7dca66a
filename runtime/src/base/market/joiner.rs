//! Aggregates bars one at a time, with the same result as [`aggregate`](super::aggregate).

use super::{Bar, Calendar, Timeframe};

/// Joins the finer bars that it is given, its parts, into the latest bar of a coarser timeframe.
pub struct BarJoiner {
    pub calendar: Calendar,
    parts_timeframe: Timeframe,
    timeframe: Timeframe,
    latest: JoinedParts,
}

/// Volumes are summed within each unbroken stretch of the session first, since the order decides their last bit.
#[derive(Clone, Copy, Default)]
struct JoinedParts {
    earlier_stretches: Option<Bar>,
    stretch: Option<Bar>,
    stretch_end: i64,
}

impl JoinedParts {
    fn bar(&self) -> Option<Bar> {
        let (mut bar, stretch) = (self.earlier_stretches, self.stretch?);
        bar.iter_mut().for_each(|bar| bar.extend(&stretch));
        bar.or(Some(stretch))
    }
}

impl BarJoiner {
    pub fn new(calendar: Calendar, parts_timeframe: Timeframe, timeframe: Timeframe) -> Self {
        Self { calendar, parts_timeframe, timeframe, latest: JoinedParts::default() }
    }

    /// Adds a closed part, and returns the bar that holds it, so far. A part outside a day's session belongs to none.
    pub fn add(&mut self, part: &Bar) -> Option<Bar> {
        self.latest = self.with(part)?;
        self.latest.bar()
    }

    /// Returns what [`Self::add`] would, for a part that is still forming.
    pub fn preview(&self, part: &Bar) -> Option<Bar> {
        self.with(part)?.bar()
    }

    /// The index of the first of `parts` that may belong to the bar which opens at `time`, or to a later one.
    pub fn first_part_from(&self, time: i64, parts: &[Bar]) -> usize {
        let from = match self.calendar.bar_start(time, self.timeframe) {
            start if self.timeframe == self.parts_timeframe => start,
            start => self.calendar.bucket(start, self.timeframe).from,
        };
        parts.partition_point(|part| self.calendar.bar_start(part.time, self.parts_timeframe) < from)
    }

    /// The scheduled close of a part.
    pub fn part_close(&self, part: &Bar) -> i64 {
        self.calendar.bar_close(&[*part], 0, self.parts_timeframe)
    }

    /// The scheduled close of a joined bar.
    pub fn close(&self, bar: &Bar) -> i64 {
        self.calendar.bar_close(&[*bar], 0, self.timeframe)
    }

    fn with(&self, part: &Bar) -> Option<JoinedParts> {
        let &Self { ref calendar, parts_timeframe, timeframe, mut latest } = self;
        if parts_timeframe == timeframe {
            return Some(JoinedParts { stretch: Some(*part), ..latest });
        }
        if let Some(stretch) = latest.stretch.as_mut().filter(|_| part.time < latest.stretch_end) {
            stretch.extend(part);
            return Some(latest);
        }
        let start = calendar.bar_start(part.time, parts_timeframe);
        let span = calendar.span_at(start);
        if !span.is_open && !timeframe.is_intraday() && calendar.is_extended(part, parts_timeframe) {
            return None;
        }
        let bucket = calendar.bucket(start, timeframe);
        Some(JoinedParts {
            earlier_stretches: latest.bar().filter(|bar| bar.time >= bucket.open),
            stretch: Some(Bar { time: bucket.open, ..*part }),
            stretch_end: if parts_timeframe.is_intraday() { bucket.until.min(span.until) } else { part.time },
        })
    }
}

#[cfg(test)]
mod tests {
    use super::Timeframe::*;
    use super::*;
    use crate::base::market::{Feed, Instrument, aggregate};
    use crate::base::time::testing::{calendar, feed, forex, stock};

    #[test]
    fn joining_one_part_at_a_time_equals_aggregating() {
        let mut random = fastrand::Rng::with_seed(8);
        let extended = Instrument { extended_session: "0400-2000".into(), ..stock() };
        let lunch = Instrument { session: "0930-1200,1300-1600".into(), ..stock() };
        for instrument in [stock(), extended, lunch, forex(), Instrument::default()] {
            let mut parts = feed(instrument.clone(), Minutes(30), "2024-06-20", 1200);
            parts.bars.retain(|_| random.u8(..10) > 0);
            for bar in &mut parts.bars {
                (bar.high, bar.low, bar.volume) = (random.f64() + 1.0, random.f64(), random.f64());
            }
            let days = aggregate(&parts, Days(1)).unwrap();
            let pairs = [Minutes(90), Days(1), Weeks(1)].map(|timeframe| (&parts, timeframe));
            for (parts, timeframe) in pairs.into_iter().chain([(&days, Weeks(1)), (&days, Months(1))]) {
                let mut joiner = BarJoiner::new(calendar(&instrument), parts.timeframe, timeframe);
                let mut joined = Feed { bars: Vec::new(), ..parts.clone() };
                for part in &parts.bars {
                    let previewed = joiner.preview(part);
                    assert_eq!(joiner.add(part), previewed);
                    previewed.into_iter().for_each(|bar| joined.put(bar));
                }
                assert_eq!(joined.bars, aggregate(parts, timeframe).unwrap().bars, "{timeframe}");
            }
        }
    }
}
