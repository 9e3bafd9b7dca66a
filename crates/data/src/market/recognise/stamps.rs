//! Detects bars that are stamped with their close, as NinjaTrader's and TradeStation's are, and restamps them.

use pineforge_runtime::market::{Bar, Calendar, Timeframe};

use super::hours::BarRun;

/// Whether intraday bars are stamped with their close: at least three in four runs have no bar at the session's
/// open, and have one at its close.
pub fn are_stamped_at_close(runs: &[BarRun], step: i64, calendar: &Calendar) -> bool {
    let is_late = |run: &&BarRun| {
        let (first, last) = (calendar.span_at(run.first - 1), run.last);
        first.is_open
            && run.first - first.from <= step
            && !calendar.is_open(first.from - 1)
            && calendar.is_open(last - 1)
            && !calendar.is_open(last)
    };
    // A file may begin and end in the middle of a day, and half days end early.
    let whole = if runs.len() > 3 { &runs[1..runs.len() - 1] } else { runs };
    whole.len() > 1 && whole.iter().filter(is_late).count() * 4 >= whole.len() * 3
}

/// The trading days of daily bars, if they are stamped with their close.
pub fn closing_days(bars: &[Bar], calendar: &Calendar) -> Option<Vec<i64>> {
    let day_of = |bar: &Bar| calendar.is_open(bar.time - 1).then(|| calendar.trading_day(bar.time - 1));
    let days: Vec<i64> = bars.iter().map(day_of).collect::<Option<_>>()?;
    let at_close = bars.iter().zip(&days).filter(|&(bar, &day)| bar.time == calendar.day_close(day)).count();
    // Where one day's close is the next one's open, only a weekend tells them apart.
    let is_shown = bars.len() >= 5 && bars.iter().any(|bar| !calendar.is_open(bar.time));
    (is_shown && at_close * 5 >= bars.len() * 4).then_some(days)
}

/// The open of the intraday bar that closes at `close`. A session's first bar may be short.
pub fn open_time(close: i64, step: i64, calendar: &Calendar) -> i64 {
    let stretch = calendar.extended_span_at(close - 1);
    if stretch.is_open { stretch.from.max(close - step) } else { close - step }
}

/// The open of the bar that is stamped with its `close`. `before` is the stamp of the bar before it.
pub fn open_of_stamp(close: i64, before: i64, timeframe: Timeframe, calendar: &Calendar) -> i64 {
    if timeframe.is_intraday() {
        // A session's last bar may be short too.
        open_time(close, timeframe.millis(), calendar).max(before)
    } else {
        calendar.day_open(calendar.trading_day(close - 1))
    }
}

pub fn move_to_opens(bars: &mut [Bar], timeframe: Timeframe, calendar: &Calendar) {
    let mut before = i64::MIN;
    for bar in bars {
        let open = open_of_stamp(bar.time, before, timeframe, calendar);
        before = std::mem::replace(&mut bar.time, open);
    }
}
