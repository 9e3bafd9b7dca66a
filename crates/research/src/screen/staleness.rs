//! Finds the symbols whose bars end before those of the others.

use pineforge_backtest::Backtest;
use pineforge_base::findings::{Code, Finding};
use pineforge_base::format::{count, timeframe};
use pineforge_runtime::market::{Frame, Timeframe};
use pineforge_runtime::time::civil::DAY;

use super::ScreenRow;

const MAX_NAMED_SYMBOLS: usize = 5;

/// When a symbol's last bar opened, and when its next is due. Markets open at different hours, so for daily and
/// longer bars both are the dates of trading days.
pub struct LastBarTimes {
    last: i64,
    next: i64,
    timeframe: Timeframe,
}

impl LastBarTimes {
    pub fn of(run: &Backtest) -> Self {
        let (chart, index) = (&run.data.market.chart, run.outcome.bars.end - 1);
        let (frame, timeframe) = (Frame::new(chart.clone()), chart.timeframe);
        let times = [frame.start_of(index), frame.calendar.next_open(frame.close_of(index))];
        let [last, next] = times
            .map(|time| if timeframe.is_intraday() { time } else { frame.calendar.trading_day(time) * DAY });
        Self { last, next, timeframe }
    }
}

/// Marks each row whose next bar was due when the newest bar of all opened. So a market that was shut is not stale.
pub fn mark(rows: &mut [ScreenRow]) {
    let newest = rows.iter().map(|row| row.times.last).max();
    for row in rows {
        row.stale = Some(row.times.next) <= newest && Some(row.times.last) < newest;
    }
}

/// Warns of stale rows, and of rows whose bars differ in length.
pub fn findings(rows: &[ScreenRow]) -> impl Iterator<Item = Finding> {
    let stale: Vec<_> = rows.iter().filter(|row| row.stale).map(|row| row.symbol.as_str()).collect();
    let are_stale = (!stale.is_empty()).then(|| {
        let (symbols, named) = (count(stale.len() as u64, "symbol"), stale.len().min(MAX_NAMED_SYMBOLS));
        let (names, more) = (stale[..named].join(", "), if named < stale.len() { " and more" } else { "" });
        format!("the bars of {symbols} end before the others', so those values are stale: {names}{more}")
    });
    let are_mixed =
        rows.windows(2).find(|pair| pair[0].times.timeframe != pair[1].times.timeframe).map(|pair| {
            let [one, other] = [&pair[0], &pair[1]].map(|row| (&row.symbol, timeframe(row.times.timeframe)));
            format!(
                "{} has bars of {}, and {} of {}; set one timeframe with --timeframe",
                one.0, one.1, other.0, other.1
            )
        });
    [are_stale, are_mixed].into_iter().flatten().map(|message| Code::UnequalHistories.warning(message))
}
