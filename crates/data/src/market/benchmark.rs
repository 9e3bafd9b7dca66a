//! Loads a benchmark, and lines up its prices with the chart's bars.

use std::path::Path;
use std::sync::Arc;

use pineforge_base::error::{Result, invalid};
use pineforge_base::findings::Code;
use pineforge_runtime::market::{Bar, Calendar, DatedSeries, Feed, Frame, Timeframe};
use pineforge_runtime::time::civil::DAY;

use super::feeds::range_covering;
use super::input::calendar;
use super::recognise::BarRole;
use super::{BarSource, MarketLoader};

/// A price is stale once it is older than this plus one bar. No holiday lasts so long.
const MAX_PRICE_AGE: i64 = 10 * DAY;

impl MarketLoader<'_> {
    /// Returns the benchmark's level at the close of each of the chart's bars, for `Market::benchmark`.
    pub(super) fn load_benchmark(&mut self, source: &BarSource, chart: &Arc<Feed>) -> Result<DatedSeries> {
        let mut input = self.read(source, range_covering(chart, chart.timeframe))?;
        let timeframe = input.timeframe(None, Some(chart.timeframe))?;
        if timeframe.seconds() > chart.timeframe.seconds().max(Timeframe::Days(1).seconds()) {
            let message =
                format!("the benchmark's bars, of {timeframe}, are too long to compare with the chart's");
            return Err(invalid("benchmark", message).hint("give daily or finer bars"));
        }
        let actions = self.prepare(&mut input, timeframe, BarRole::Secondary(chart))?;
        let plain = Feed { instrument: input.layers.resolve(), timeframe, bars: input.table.bars.clone() };
        reinvest_dividends(&mut input.table.bars, &actions.dividends);
        let (feed, findings) = input.finish(input.layers.resolve(), timeframe)?;
        self.record.benchmark = Some((input.record, plain));
        let price_codes = [Code::MissingPrices, Code::UntoldSplit];
        self.findings.extend(findings.into_iter().filter(|finding| price_codes.contains(&finding.code)));

        // Markets close at different hours, and files seldom say when. So days are matched by their date.
        let (bars, own_calendar, frame) =
            (&feed.bars, calendar(&feed.instrument)?, Frame::new(chart.clone()));
        let known_at: Vec<_> = bars.iter().map(|bar| known_at(bar, timeframe, &own_calendar)).collect();
        let day = |time: i64| frame.calendar.trading_day(time);
        let start = if timeframe.is_intraday() { frame.open_of(0) } else { day(frame.start_of(0)) * DAY };
        let end_of = |index: usize| match day(frame.close_of(index) - 1) {
            _ if timeframe.is_intraday() => frame.close_of(index),
            today if index + 1 < chart.bars.len() && day(frame.start_of(index + 1)) == today => today * DAY,
            today => (today + 1) * DAY,
        };
        let is_near = |index: usize, time: i64| is_near(known_at[index], time, timeframe);
        let level =
            |time: i64| match known_at.partition_point(|&known_time| known_time <= time).checked_sub(1) {
                Some(last) if is_near(last, time) => bars[last].close,
                None if is_near(0, time) => bars[0].open,
                Some(_) | None => f64::NAN,
            };
        let closes = chart.bars.iter().enumerate().map(|(index, bar)| (bar.time, level(end_of(index))));
        let mut points: Vec<_> = [(i64::MIN, level(start))].into_iter().chain(closes).collect();
        points.dedup_by(|next, last| next.1 == last.1);
        let name = Path::new(&input.name)
            .file_name()
            .map_or(input.name.as_str().into(), |name| name.to_string_lossy());
        Ok(DatedSeries { name: name.into(), points })
    }
}

/// Returns the time from which the close of a benchmark's bar counts. For a daily bar that is the end of its date.
pub fn known_at(bar: &Bar, timeframe: Timeframe, calendar: &Calendar) -> i64 {
    match timeframe.is_intraday() {
        true => bar.time + timeframe.millis(),
        false => (calendar.trading_day(calendar.bar_start(bar.time, timeframe)) + 1) * DAY,
    }
}

/// Whether a price that is known at `known_at` may stand for the level at `time`.
pub fn is_near(known_at: i64, time: i64, timeframe: Timeframe) -> bool {
    (known_at - time).abs() <= MAX_PRICE_AGE + timeframe.millis()
}

/// Makes the opens and closes those of a holding that buys more shares with each dividend.
fn reinvest_dividends(bars: &mut [Bar], dividends: &[(i64, f64)]) {
    let (mut shares, mut due) = (1.0, dividends.iter().peekable());
    for bar in bars {
        bar.open *= shares;
        shares *=
            due.next_if(|&&(time, _)| time <= bar.time).map_or(1.0, |(_, amount)| 1.0 + amount / bar.close);
        bar.close *= shares;
    }
}
