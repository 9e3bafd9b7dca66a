//! Repairs the rows that cannot be real: prices of 0, and a last row that holds only the latest trade.

use pineforge_base::findings::Code;
use pineforge_base::format::count;
use pineforge_runtime::market::{Bar, Calendar, Timeframe};
use pineforge_runtime::time::civil::DAY;

use super::input::BarInput;
use crate::bars::cells::format_time;

impl BarInput {
    /// Fills in prices of 0, which vendors write for a missing price. A row without its close is dropped.
    pub(super) fn repair_zero_prices(&mut self) {
        self.repair_zero_prices_after(&[]);
    }

    /// Repairs rows that follow the `earlier` bars. Those then decide whether 0 is a real price.
    pub(super) fn repair_zero_prices_after(&mut self, earlier: &[Bar]) {
        let lacks_a_price = |bar: &Bar| bar.low == 0.0 || bar.open == 0.0 || bar.close == 0.0;
        let bars = &mut self.table.bars;
        let Some(first) = bars.iter().position(lacks_a_price) else { return };
        if can_be_zero(if earlier.is_empty() { bars } else { earlier }) {
            return;
        }
        let (time, mut faulty) = (bars[first].time, 0);
        let mut before =
            earlier.iter().rfind(|bar| bar.time < bars[0].time).map_or(f64::NAN, |bar| bar.close);
        for bar in bars.iter_mut() {
            faulty += u64::from(lacks_a_price(bar));
            if bar.close != 0.0 {
                fill_missing_prices(bar, before);
                before = bar.close;
            }
        }
        let mut closes = bars.iter().map(|bar| bar.close);
        self.table.adjustments.retain(|_| closes.next() != Some(0.0));
        for values in &mut self.table.extra_columns {
            let mut closes = bars.iter().map(|bar| bar.close);
            values.retain(|_| closes.next() != Some(0.0));
        }
        bars.retain(|bar| bar.close != 0.0);
        self.findings.push(Code::MissingPrices.warning(format!(
            "a price is 0 on {}, the first at {}, so it was filled in from the other prices, or the bar left out if it \
             has no close",
            count(faulty, "bar"),
            format_time(time)
        )));
    }

    /// Repairs the last row that Yahoo adds for the latest trade. The row is merged into the bar before it if it
    /// belongs there, and is otherwise moved to its own bar's open.
    pub(super) fn repair_live_row(&mut self, calendar: &Calendar, timeframe: Timeframe) {
        let bars = &mut self.table.bars;
        let [.., earlier, before, last] = bars[..] else { return };
        let step = timeframe.millis();
        let period = |bar: &Bar| calendar.bucket(calendar.bar_start(bar.time, timeframe), timeframe).from;
        // Such a row comes less than a bar after the last, at a time of day that no bar of the past week has.
        let time_of_day = |bar: &Bar| calendar.zone().local(bar.time).rem_euclid(DAY);
        let mut recent = bars.iter().rev().skip(1).take_while(|bar| bar.time > last.time - 7 * DAY);
        let is_early = last.time - before.time < step
            && bars[0].time < last.time - DAY
            && recent.all(|bar| time_of_day(bar) != time_of_day(&last));
        let time = match timeframe {
            Timeframe::Minutes(_) if is_early => before.time,
            Timeframe::Minutes(_) if last.time % 60_000 != 0 && before.time % 60_000 == 0 => {
                last.time - (last.time - before.time) % step
            }
            _ if timeframe.is_intraday() || timeframe.multiplier() > 1 => return,
            _ if period(&last) == period(&before) && period(&before) != period(&earlier) => before.time,
            _ => return,
        };
        let (at, written) = (bars.len() - 1, format_time(last.time));
        let message = if time == before.time {
            bars.truncate(at);
            bars[at - 1].extend(&last);
            // A day's live row repeats all that has traded on it.
            if timeframe == Timeframe::Days(1) {
                bars[at - 1].volume = before.volume.max(last.volume);
            }
            // The later row's values win, as its close does.
            self.table.extra_columns.iter_mut().for_each(|values| _ = values.remove(at - 1));
            let rows = &mut self.table.adjustments;
            if let Some((live, row)) = rows.pop().zip(rows.last_mut()) {
                row.adjusted_close = live.adjusted_close;
            }
            format!(
                "the last row, of {written}, holds the latest trades of the bar before it, so the two were joined"
            )
        } else {
            bars[at].time = time;
            format!(
                "the last row, of {written}, has the time of its latest trade, so it was moved to its bar's open"
            )
        };
        self.runs.last_mut().into_iter().for_each(|run| (run.first, run.last) = (run.first.min(time), time));
        self.findings.push(Code::PartialBar.warning(message));
    }
}

/// Whether 0 may be a real value, as it is for spreads and for counts such as that of new lows. Such series often
/// move by over 20% in a bar, or are often negative.
fn can_be_zero(bars: &[Bar]) -> bool {
    let closes: Vec<f64> = bars.iter().map(|bar| bar.close).filter(|&close| close != 0.0).collect();
    let large_moves = closes.windows(2).filter(|pair| (pair[1] - pair[0]).abs() > 0.2 * pair[0]).count();
    // Oil has traded below zero on two days, so a few negative bars do not make a spread.
    let negative = bars.iter().filter(|bar| bar.low < 0.0).count();
    closes.is_empty() || large_moves * 4 > closes.len() || negative * 100 > bars.len()
}

/// Fills in a bar's missing open and low. `before` is the previous close, or NaN.
fn fill_missing_prices(bar: &mut Bar, before: f64) {
    if bar.open == 0.0 {
        let has_range = bar.low > 0.0 && before.is_finite();
        bar.open = if has_range { before.clamp(bar.low, bar.high) } else { bar.close };
    }
    if bar.low == 0.0 {
        (bar.high, bar.low) = (bar.high.max(bar.open).max(bar.close), bar.open.min(bar.close));
    }
}
