//! Finds the holidays and half days in a file's bars.

use std::collections::BTreeMap;

use pineforge_runtime::market::{Calendar, Instrument};
use pineforge_runtime::time::civil::{self, HOUR, MINUTE};

use super::hours::{TradedDay, complete_days, format_hours, most_common};

/// Returns the trading days that are missing among `days`. A long gap is a hole in the data, and is left out.
pub fn holidays(days: &[i64], instrument: &Instrument, calendar: &Calendar) -> Vec<String> {
    // Several exchanges shut for over a week at the lunar new year.
    let max_gap = if instrument.timezone.starts_with("Asia/") { 8 } else { 4 };
    let between = |pair: &[i64]| -> Vec<i64> {
        (pair[0] + 1..pair[1]).filter(|&day| calendar.is_trading_day(day)).take(max_gap + 1).collect()
    };
    let missing: Vec<i64> =
        days.windows(2).map(between).filter(|gap| gap.len() <= max_gap).flatten().collect();
    // No exchange has that many holidays, so the symbol must be one that seldom trades.
    let is_sparse = missing.len() > max_gap + days.len() / 6;
    missing.into_iter().filter(|_| !is_sparse).map(|day| civil::date(day).to_string()).collect()
}

/// The rare sessions on days that are otherwise shut, such as Mumbai's on a Saturday, with their hours.
pub fn special_sessions(days: &[TradedDay], calendar: &Calendar) -> BTreeMap<String, String> {
    let is_special =
        |day: &&TradedDay| !calendar.is_trading_day(day.day) && day.end() - day.hours[0].start >= HOUR;
    let special: Vec<&TradedDay> = days.iter().filter(is_special).collect();
    // On the edge of an overnight session, such bars more likely show a wrong clock.
    if calendar.hours()[0].start <= 0 || special.len() > 1 + days.len() / 50 {
        return BTreeMap::new();
    }
    special.into_iter().map(|day| (civil::date(day.day).to_string(), format_hours(&day.hours))).collect()
}

/// The days whose bars end early, with their hours.
pub fn half_days(
    days: &[TradedDay],
    instrument: &Instrument,
    calendar: &Calendar,
) -> BTreeMap<String, String> {
    let session = calendar.hours();
    let (open, close) = (session[0].start, session[session.len() - 1].end);
    let usual_end = match most_common(complete_days(days).iter().map(TradedDay::end)) {
        Some((end, _)) if !instrument.extended_session.is_empty() => end.max(close),
        _ => close,
    };
    // An exchange that has moved its close ended a little early on every day before that.
    let ends_like_neighbour = |at: usize| {
        [at.wrapping_sub(1), at + 1]
            .iter()
            .any(|&near| days.get(near).is_some_and(|day| day.end() == days[at].end()))
    };
    let finished = 0..days.len() - 1;
    // If over a quarter of the days end early, an early end does not show a half day.
    let regular_days =
        finished.clone().filter(|&at| days[at].end() >= usual_end || ends_like_neighbour(at)).count();
    if regular_days * 4 < finished.len() * 3 {
        return BTreeMap::new();
    }
    let half_day = |at: usize| {
        let (day, end) = (days[at].day, days[at].end());
        // Extended hours end as much earlier as the session does.
        let early_close = if end <= close { end } else { close - (usual_end - end) };
        // A lone day must end 90 minutes early. 15 minutes are enough if a neighbouring day ends at the same time.
        let is_early = close - early_close
            >= if ends_like_neighbour(at) && end <= close { 15 * MINUTE } else { 90 * MINUTE };
        let hours = session.iter().filter(|hours| hours.start < early_close);
        let hours: Vec<_> = hours.map(|hours| hours.start..hours.end.min(early_close)).collect();
        (is_early && early_close >= (open + 2 * HOUR).max(HOUR) && calendar.is_trading_day(day))
            .then(|| (civil::date(day).to_string(), format_hours(&hours)))
    };
    finished.filter_map(half_day).collect()
}
