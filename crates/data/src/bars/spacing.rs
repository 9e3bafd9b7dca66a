//! Infers the timeframe of bars from the gaps between them.

use std::collections::BTreeMap;

use pineforge_runtime::market::{Bar, Timeframe};
use pineforge_runtime::time::civil::{DAY, HOUR};

/// Returns the timeframe of the most common gap between bars, or a finer one that divides it and is at least a
/// third as common. Longer gaps come from closed markets and from periods without trades. Returns `None` for a
/// single bar, or for bars less than a second apart.
pub fn infer_timeframe(bars: &[Bar]) -> Option<Timeframe> {
    let mut counts = BTreeMap::new();
    let mut gaps = bars.windows(2).map(|pair| pair[1].time - pair[0].time).peekable();
    while let Some(gap) = gaps.next() {
        let run = 1 + std::iter::from_fn(|| gaps.next_if_eq(&gap)).count();
        let timeframe = timeframe_of_gap(gap);
        counts.entry(timeframe.map(Timeframe::seconds)).or_insert((timeframe, 0)).1 += run;
    }
    let max_count = counts.values().map(|&(_, count)| count).max()?;
    // A session's last bar may be cut short, but its gap is then rare, or does not divide the most common gap.
    let &(most_common, _) = counts.values().find(|&&(_, count)| count == max_count)?;
    let fits = |finer: Option<Timeframe>| {
        finer.zip(most_common).is_some_and(|(finer, most_common)| finer.divides(most_common))
    };
    counts
        .values()
        .find(|&&(finer, count)| count * 3 >= max_count && fits(finer))
        .map_or(most_common, |&(finer, _)| finer)
}

/// Rounds a gap to a timeframe. The ranges are wide because clock changes, holidays and the lengths of months all
/// change the gap between long bars. A day has only 23 hours when summer time begins.
fn timeframe_of_gap(gap: i64) -> Option<Timeframe> {
    let days = ((gap + DAY / 2) / DAY) as u32;
    let seconds = ((gap + 500) / 1000) as u32;
    Some(match days {
        _ if gap < 900 => return None,
        _ if gap < 23 * HOUR && seconds.is_multiple_of(60) => Timeframe::Minutes(seconds / 60),
        _ if gap < 23 * HOUR => Timeframe::Seconds(seconds),
        ..=5 => Timeframe::Days(days),
        6..=25 => Timeframe::Weeks((days + 3) / 7),
        26.. => Timeframe::Months(((days + 15) / 30).min(12)),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn infers_through_closed_hours() {
        let of_hours = |gaps: &[i64]| {
            let times =
                gaps.iter().cycle().take(50).scan(0, |time, gap| Some(std::mem::replace(time, *time + gap)));
            let bars: Vec<Bar> = times.map(|hour| Bar { time: hour * HOUR, ..Bar::default() }).collect();
            infer_timeframe(&bars).unwrap().to_string()
        };
        assert_eq!(of_hours(&[1, 1, 1, 1, 1, 1, 18]), "60");
        assert_eq!(of_hours(&[4, 20, 4, 20, 4, 68]), "240");
        assert_eq!(of_hours(&[24, 24, 24, 24, 71, 24, 23, 96]), "1D");
        assert_eq!(of_hours(&[168, 192, 144]), "1W");
        assert_eq!(of_hours(&[744, 672, 744, 720]), "1M");
    }
}
