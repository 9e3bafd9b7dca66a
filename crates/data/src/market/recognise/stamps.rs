//! Bars that are stamped with their close, as NinjaTrader's and TradeStation's are.

use pineforge_runtime::market::{Bar, Calendar, Timeframe};

use super::hours::Streak;

/// Whether trading regularly lacks its opening bar, and has one at the very close.
pub fn are_closes(streaks: &[Streak], step: i64, calendar: &Calendar) -> bool {
    let is_late = |streak: &&Streak| {
        let (first, last) = (calendar.stretch(streak.first - 1), streak.last);
        first.is_open
            && streak.first - first.from <= step
            && !calendar.is_open(first.from - 1)
            && calendar.is_open(last - 1)
            && !calendar.is_open(last)
    };
    // A file may begin and end in the middle of a day, and half days end early.
    let whole = if streaks.len() > 3 { &streaks[1..streaks.len() - 1] } else { streaks };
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
pub fn open_of(close: i64, step: i64, calendar: &Calendar) -> i64 {
    let stretch = calendar.extended_stretch(close - 1);
    if stretch.is_open { stretch.from.max(close - step) } else { close - step }
}

pub fn move_to_opens(bars: &mut [Bar], timeframe: Timeframe, calendar: &Calendar) {
    let mut before = i64::MIN;
    for bar in bars {
        let open = if timeframe.is_intraday() {
            // A session's last bar may be short too.
            open_of(bar.time, timeframe.millis(), calendar).max(before)
        } else {
            calendar.day_open(calendar.trading_day(bar.time - 1))
        };
        before = std::mem::replace(&mut bar.time, open);
    }
}
