//! The timeframe that the spacing of bars shows.

use std::collections::BTreeMap;

use pineforge_runtime::market::{Bar, Timeframe};

use super::cells::DAY;

const HOUR: i64 = 3_600_000;

/// The finest timeframe that a fair share of the gaps between bars show. Coarser gaps are closed
/// markets and idle spells. `None` for a single bar, or for bars less than a second apart.
pub fn infer_timeframe(bars: &[Bar]) -> Option<Timeframe> {
    let mut counts = BTreeMap::new();
    let mut gaps = bars.windows(2).map(|pair| pair[1].time - pair[0].time).peekable();
    while let Some(gap) = gaps.next() {
        let run = 1 + std::iter::from_fn(|| gaps.next_if_eq(&gap)).count();
        let timeframe = of_gap(gap);
        counts.entry(timeframe.map(Timeframe::seconds)).or_insert((timeframe, 0)).1 += run;
    }
    let most = counts.values().map(|&(_, count)| count).max()?;
    // A session's last bar may be cut short, but then the usual gap is no multiple of it, or it is rare.
    let &(usual, _) = counts.values().find(|&&(_, count)| count == most)?;
    let fits = |finer: Option<Timeframe>| finer.zip(usual).is_some_and(|(finer, usual)| finer.divides(usual));
    counts
        .values()
        .find(|&&(finer, count)| count * 3 >= most && fits(finer))
        .map_or(usual, |&(finer, _)| finer)
}

/// Clock changes, holidays and the lengths of months all stretch the gap between long bars.
fn of_gap(gap: i64) -> Option<Timeframe> {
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
