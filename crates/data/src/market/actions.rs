//! Handles splits and dividends. Whatever a file has been adjusted for, its prices end up as TradingView shows them
//! by default: adjusted for splits, but not for dividends.

use pineforge_base::findings::{Code, Finding};
use pineforge_base::format::percent;
use pineforge_runtime::market::{Bar, DatedSeries, Ticker};
use pineforge_runtime::sort::CompactSort;

use crate::bars::Adjustment;
use crate::bars::cells::format_time;

/// The common split ratios that are not whole numbers.
const FRACTIONAL_SPLITS: [f64; 5] = [1.25, 4.0 / 3.0, 1.5, 2.5, 5.0 / 3.0];
/// A dividend of more than this share of the price may be a split or a spin-off.
const LARGE_DIVIDEND: f64 = 0.08;

#[derive(Debug, Default, PartialEq)]
pub struct CorporateActions {
    /// The dividend for each of today's shares, with the time of its ex-dividend bar.
    pub dividends: Vec<(i64, f64)>,
    /// The number of new shares for each old one, with the time of the first bar after the split.
    pub splits: Vec<(i64, f64)>,
    /// The number of splits for which the file's prices were not yet adjusted.
    pub splits_applied: usize,
    /// Whether the file's prices were adjusted for dividends. That adjustment has been undone.
    pub was_dividend_adjusted: bool,
    pub findings: Vec<Finding>,
}

impl CorporateActions {
    /// Returns the series that `request.dividends` and `request.splits` read for `symbol`.
    pub fn series(&self, symbol: &str) -> Vec<DatedSeries> {
        // A split of 3 for 2 has a denominator of 2, and one of 1 for 8 has 8.
        let denominator = |ratio: f64| {
            let is_whole =
                |old: &f64| (ratio * old - (ratio * old).round()).abs() < 1e-4 && ratio * old > 0.9;
            (1..=1000).map(f64::from).find(is_whole).unwrap_or(1.0)
        };
        let of_splits = |part: &dyn Fn(f64) -> f64| {
            self.splits.iter().map(|&(time, ratio)| (time, part(ratio))).collect()
        };
        let fields: [(&str, Vec<_>); 3] = [
            ("dividends.gross", self.dividends.clone()),
            ("splits.numerator", of_splits(&|ratio| (ratio * denominator(ratio) * 1e3).round() / 1e3)),
            ("splits.denominator", of_splits(&denominator)),
        ];
        let series = |(field, points)| DatedSeries {
            name: format!("{}/{field}", Ticker::parse(symbol).symbol),
            points,
        };
        fields.into_iter().filter(|(_, points)| !points.is_empty()).map(series).collect()
    }
}

/// The dividend and the split on one bar, in the shares and the money of that day.
#[derive(Clone, Copy)]
struct CorporateEvent {
    bar: usize,
    dividend: f64,
    split: f64,
    /// Whether the prices before this bar are not yet adjusted for the split.
    is_unadjusted: bool,
}

/// Adjusts `bars` for splits, undoes any adjustment for dividends, and returns both kinds of event. `rows` has one
/// entry for each bar, or none.
pub fn apply(bars: &mut [Bar], rows: &[Adjustment], is_intraday: bool) -> CorporateActions {
    let implied = implied_events(bars, rows);
    let (mut actions, is_unexplained) = (CorporateActions::default(), implied.is_none());
    if is_unexplained {
        let message =
            "the adjusted close differs from the close by more than splits and dividends, so it is not used";
        actions.findings.push(Code::IrregularBars.warning(message));
    }
    let implied = implied.unwrap_or_default();
    actions.findings.extend(large_dividend_warning(bars, rows, &implied));
    let events = merge_events(stated_events(bars, rows, is_unexplained), &implied);
    // yfinance adjusts daily bars for dividends by default, and then leaves out the adjusted close.
    actions.was_dividend_adjusted = !is_intraday
        && implied.is_empty()
        && !is_unexplained
        && events.iter().any(|event| event.dividend > 0.0)
        && !events.iter().any(|event| event.is_unadjusted);
    if actions.was_dividend_adjusted {
        let last = events.iter().rfind(|event| event.dividend > 0.0).map_or(0, |event| event.bar);
        if were_whole_cents(&bars[..last], &events) {
            let message = "with dividends but no `Adj Close`, the prices are taken to allow for them, as yfinance's do, \
                though they are in whole cents; if they do not, save the `Adj Close` too";
            actions.findings.push(Code::AssumedInstrument.warning(message));
        }
        undo_dividend_adjustment(bars, &events, last);
    }
    let (mut shares, mut end) = (1.0, bars.len());
    for event in events.iter().rev() {
        adjust_for_splits(&mut bars[event.bar..end], shares);
        let time = bars[event.bar].time;
        actions.dividends.extend((event.dividend > 0.0).then_some((time, event.dividend / shares)));
        actions.splits.extend((event.split != 1.0).then_some((time, event.split)));
        actions.splits_applied += usize::from(event.is_unadjusted);
        (shares, end) = (if event.is_unadjusted { shares * event.split } else { shares }, event.bar);
    }
    adjust_for_splits(&mut bars[..end], shares);
    actions.dividends.reverse();
    actions.splits.reverse();
    actions
}

/// Whether the opens were in whole cents on their own day, which suggests that they are not adjusted for dividends.
fn were_whole_cents(bars: &[Bar], events: &[CorporateEvent]) -> bool {
    let splits: Vec<_> = events.iter().filter(|event| event.split != 1.0).collect();
    let is_whole = |price: f64| (price * 100.0 - (price * 100.0).round()).abs() < 1e-3 + price * 2e-5;
    bars.iter().enumerate().all(|(at, bar)| {
        let shares: f64 = splits.iter().filter(|event| event.bar > at).map(|event| event.split).product();
        is_whole(bar.open) || is_whole(bar.open * shares)
    })
}

/// Warns of a large dividend that only the adjusted close shows, since it may be a split or a spin-off.
fn large_dividend_warning(bars: &[Bar], rows: &[Adjustment], implied: &[CorporateEvent]) -> Option<Finding> {
    let unstated = implied.iter().filter(|event| event.dividend > 2.0 * rows[event.bar].dividend.max(0.0));
    let mut shares = unstated
        .map(|event| (event.dividend * event.split / bars[event.bar - 1].close, bars[event.bar].time));
    let (share, time) = shares.find(|&(share, _)| share > LARGE_DIVIDEND)?;
    Some(Code::UntoldSplit.warning(format!(
        "the adjusted close shows a dividend of {} at {}, and scripts see the price fall by it; if that was a split or \
         a spin-off, add a `Stock Splits` column",
        percent(share * 100.0),
        format_time(time),
    )))
}

/// Returns the factor by which something has grown or shrunk, which is 2 for a `ratio` of 2 or of 0.5.
pub fn change_factor(ratio: f64) -> f64 {
    ratio.max(1.0 / ratio)
}

/// Returns the split ratio nearest to `ratio`, if the relative difference is within `tolerance`.
pub fn nearest_split(ratio: f64, tolerance: f64) -> Option<f64> {
    let size = change_factor(ratio);
    let error = |split: &f64| (size / split - 1.0).abs();
    let splits = FRACTIONAL_SPLITS.into_iter().chain([size.round().max(2.0)]);
    let nearest = splits.min_by(|one, other| error(one).total_cmp(&error(other)))?;
    (error(&nearest) <= tolerance).then_some(if ratio < 1.0 { 1.0 / nearest } else { nearest })
}

/// Returns the events that the dividend and split columns state.
fn stated_events(bars: &[Bar], rows: &[Adjustment], ignores_adjusted: bool) -> Vec<CorporateEvent> {
    let is_split = |row: &Adjustment| row.split > 0.0 && row.split != 1.0;
    let stated = rows.iter().enumerate().skip(1).filter(|(_, row)| row.dividend > 0.0 || is_split(row));
    let event = |(bar, row): (usize, &Adjustment)| {
        let split = if is_split(row) { row.split } else { 1.0 };
        // An adjusted close shows for certain which splits are not yet applied, so `merge_events` decides those.
        let has_adjusted =
            !ignores_adjusted && rows[bar - 1].adjusted_close > 0.0 && row.adjusted_close > 0.0;
        CorporateEvent {
            bar,
            dividend: row.dividend.max(0.0),
            split,
            is_unadjusted: !has_adjusted && shows_split(bars, bar, split),
        }
    };
    let mut events: Vec<_> = stated.map(event).collect();
    // An ordinary overnight move can hide or mimic a split of less than 1.2, so the largest split decides whether
    // the small ones are applied.
    let size = |event: &&CorporateEvent| change_factor(event.split);
    let largest = events.iter().max_by(|one, other| size(one).total_cmp(&size(other)));
    let are_raw = largest.is_some_and(|event| event.is_unadjusted && size(&event) >= 1.2);
    events
        .iter_mut()
        .filter(|event| size(&&**event) < 1.2)
        .for_each(|event| event.is_unadjusted = are_raw && event.split != 1.0);
    events
}

/// Whether the price move into `bar` is nearer to the split's ratio than to no change.
fn shows_split(bars: &[Bar], bar: usize, split: f64) -> bool {
    let is_like_split = |price: f64| {
        change_factor(bars[bar - 1].close / price / split) < change_factor(bars[bar - 1].close / price)
    };
    // A weekly bar may split after its open. Over so long a bar, only a split of 2 or more stands out.
    is_like_split(bars[bar].open) || change_factor(split) >= 2.0 && is_like_split(bars[bar].close)
}

/// Infers events from the steps in the ratio of the adjusted close to the close. That ratio is constant between
/// events, so any step beyond rounding error is a split or a dividend. Returns `None` if splits and dividends
/// cannot explain the steps.
fn implied_events(bars: &[Bar], rows: &[Adjustment]) -> Option<Vec<CorporateEvent>> {
    if bars.iter().zip(rows).all(|(bar, row)| row.adjusted_close == bar.close || row.adjusted_close.is_nan())
    {
        return Some(Vec::new());
    }
    let usable: Vec<usize> =
        (0..rows.len()).filter(|&at| rows[at].adjusted_close > 0.0 && bars[at].close > 0.0).collect();
    let adjusted_digit = last_decimal_unit(usable.iter().map(|&at| rows[at].adjusted_close));
    let steps = |close_digit: f64| {
        let step = |pair: &[usize]| {
            let [before, after] = [pair[0], pair[1]].map(|at| rows[at].adjusted_close / bars[at].close);
            // Yahoo works in single precision, and every vendor rounds.
            let noise = |at: usize| {
                3e-6 + 0.6 * (adjusted_digit / rows[at].adjusted_close + close_digit / bars[at].close)
            };
            ((before / after - 1.0).abs() > noise(pair[0]) + noise(pair[1]))
                .then_some((pair[1], before / after))
        };
        usable.windows(2).filter_map(step).collect::<Vec<_>>()
    };
    // Only a reverse split makes the earlier ratio the larger one, so a small step that way is noise.
    let is_noise = |&(_, step): &(usize, f64)| (1.0..1.2).contains(&step);
    let mut ratio_steps = steps(0.0);
    if ratio_steps.iter().any(is_noise) {
        ratio_steps = steps(last_decimal_unit(usable.iter().map(|&at| bars[at].close)));
    }
    if ratio_steps.iter().filter(|step| is_noise(step)).count() * 100 > usable.len() {
        return None;
    }
    let event = |(bar, step): (usize, f64)| {
        let stated = Some(rows[bar].split)
            .filter(|&split| split > 0.0 && (split * step - 1.0).abs() < (step - 1.0).abs());
        // A dividend on the same day adds a little to a split's step.
        let tolerance = if (0.7..1.0).contains(&step) { 0.002 } else { 0.03 };
        let split = stated.or_else(|| nearest_split(1.0 / step, tolerance));
        let split = split.unwrap_or(if (0.5..1.0).contains(&step) { 1.0 } else { 1.0 / step });
        let share = 1.0 - step * split;
        let dividend = if split == 1.0 || share > 0.001 { share * bars[bar - 1].close / split } else { 0.0 };
        (split == 1.0 || stated.is_some() || shows_split(bars, bar, split)).then_some(CorporateEvent {
            bar,
            dividend,
            split,
            is_unadjusted: split != 1.0,
        })
    };
    ratio_steps.into_iter().filter(|step| !is_noise(step)).map(event).collect()
}

/// The value of the last decimal that the numbers were written with, or 0 if that is past the sixth.
fn last_decimal_unit(numbers: impl Iterator<Item = f64> + Clone) -> f64 {
    let is_whole = |units: f64| (units - units.round()).abs() < 1e-6 + units * 1e-15;
    let fits = |scale: &f64| numbers.clone().all(|number| is_whole(number * scale));
    [1e0, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6].into_iter().find(fits).map_or(0.0, |scale| 1.0 / scale)
}

/// Merges the stated events with the implied ones. The stated columns are exact, but leave out what a fund pays as
/// capital gains, so an implied dividend wins if it is over a quarter larger.
fn merge_events(mut stated: Vec<CorporateEvent>, implied: &[CorporateEvent]) -> Vec<CorporateEvent> {
    let mut unstated = Vec::new();
    for &inferred in implied {
        match stated.binary_search_by_key(&inferred.bar, |event| event.bar) {
            Ok(at) => {
                let event = &mut stated[at];
                event.dividend = if inferred.dividend > 1.25 * event.dividend {
                    inferred.dividend
                } else {
                    event.dividend
                };
                if inferred.is_unadjusted {
                    (event.split, event.is_unadjusted) = (inferred.split, true);
                }
            }
            Err(_) => unstated.push(inferred),
        }
    }
    stated.extend(unstated);
    stated.compact_sort_by_key(|event| event.bar);
    stated
}

/// Undoes Yahoo's adjustment, which multiplies all prices before an ex-date by `1 - dividend / previous close`.
/// `last` is the bar of the last ex-date.
fn undo_dividend_adjustment(bars: &mut [Bar], events: &[CorporateEvent], last: usize) {
    // With `back_adjust`, yfinance leaves the closes as they were, and so above the highs.
    let adjusted = &bars[..last];
    let are_closes_real =
        adjusted.iter().filter(|bar| bar.close > bar.high * (1.0 + 1e-5)).count() * 20 > adjusted.len();
    let (mut factor, mut due) = (1.0, events.iter().rev().peekable());
    for (at, bar) in bars.iter_mut().enumerate().rev() {
        if let Some(event) = due.next_if(|event| event.bar == at + 1) {
            let close = if are_closes_real { bar.close } else { bar.close / factor + event.dividend };
            factor *= if close > event.dividend { 1.0 - event.dividend / close } else { 1.0 };
        }
        [bar.open, bar.high, bar.low] = [bar.open, bar.high, bar.low].map(|price| price / factor);
        bar.close /= if are_closes_real { 1.0 } else { factor };
    }
}

/// Adjusts bars for splits by which each old share has become `shares` new ones.
fn adjust_for_splits(bars: &mut [Bar], shares: f64) {
    if shares != 1.0 {
        for bar in bars {
            let [open, high, low, close] =
                [bar.open, bar.high, bar.low, bar.close].map(|price| price / shares);
            *bar = Bar { time: bar.time, open, high, low, close, volume: bar.volume * shares };
        }
    }
}
