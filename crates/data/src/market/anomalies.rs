//! Reports bars that may be wrong but may also be real, and so are left as they are.

use std::ops::Range;
use std::sync::Arc;

use pineforge_base::findings::{Code, Finding, Weight};
use pineforge_base::format::{count, percent, significant};
use pineforge_runtime::market::{Bar, Calendar, Feed, Frame, Timeframe};
use pineforge_runtime::time::civil::{self, DAY, HOUR};

use crate::bars::cells::format_time;
use crate::instrument::is_share;
use crate::market::{BarRun, change_factor, nearest_split};

/// A move of less than this factor from one bar to the next is never checked for a spike or a split.
const MIN_JUMP_FACTOR: f64 = 1.02;
/// A spike stands out from its neighbours by more than this many mean true ranges.
const SPIKE_RANGES: f64 = 12.0;
/// The number of bars on each side from which the mean true range is taken.
const NEIGHBOURS: usize = 20;

/// Returns the findings about one feed. `runs` is empty unless the bars are intraday. With `is_closed_at_weekends`,
/// a weekend is not a hole even if the session is `24x7`.
pub fn check_feed(
    feed: &Feed,
    calendar: &Calendar,
    runs: &[BarRun],
    is_closed_at_weekends: bool,
) -> Vec<Finding> {
    let jumps = find_jumps(&feed.bars);
    let findings = [
        hole_finding(feed, calendar, runs, is_closed_at_weekends),
        spike_finding(&feed.bars, &jumps),
        unstated_split_finding(feed, &jumps),
        missing_volume_finding(&feed.bars),
        coarse_tick_finding(feed),
        unfinished_bar_finding(feed, calendar),
    ];
    findings.into_iter().flatten().collect()
}

/// Warns if two files of one symbol disagree on its prices, as when only one is adjusted. They disagree if over a
/// tenth of the sampled closes of the finer bars lie more than 0.5% outside the coarser bar.
pub fn check_against_chart(chart: &Arc<Feed>, feed: &Arc<Feed>, name: &str) -> Option<Finding> {
    let (fine, coarse) =
        if feed.timeframe.seconds() < chart.timeframe.seconds() { (feed, chart) } else { (chart, feed) };
    let (fine, coarse) = (Frame::new(fine.clone()), Frame::new(coarse.clone()));
    let (bars, around) = (&fine.feed.bars, &coarse.feed.bars);
    let compare = |at: usize| {
        let (Bar { time, close, .. }, start) = (bars[at], fine.start_of(at));
        let holder = around.partition_point(|bar| bar.time <= time).checked_sub(1)?;
        let Bar { high, low, .. } = around[holder];
        let is_inside = fine.calendar.is_open(start) && fine.close_of(at) <= coarse.close_of(holder);
        is_inside.then_some((time, (close - close.clamp(low, high)).abs() > 0.005 * close.abs()))
    };
    let sample: Vec<_> = (0..bars.len()).step_by(bars.len().div_ceil(200)).filter_map(compare).collect();
    let differing: Vec<_> = sample.iter().filter(|(_, differs)| *differs).collect();
    let &&(time, _) = differing.last().filter(|_| differing.len() * 10 > sample.len())?;
    Some(Code::IrregularBars.warning(format!(
        "{name}: the prices differ from the chart's, as at {}; give two files that are adjusted alike for splits and dividends",
        format_time(time)
    )))
}

/// Returns the indices of the bars that reach well beyond the previous bar. The checks for spikes and splits look
/// only at these, so the prices are scanned once.
fn find_jumps(bars: &[Bar]) -> Vec<usize> {
    let (mut indices, mut before) = (Vec::new(), &bars[0]);
    for (at, bar) in bars.iter().enumerate() {
        if (bar.high > before.high * MIN_JUMP_FACTOR || bar.low * MIN_JUMP_FACTOR < before.low)
            && before.low > 0.0
        {
            indices.push(at);
        }
        before = bar;
    }
    indices
}

/// Returns a suffix such as " (and 3 more)", or nothing for a single item.
fn and_more(total: usize) -> String {
    if total > 1 { format!(" (and {} more)", total - 1) } else { String::new() }
}

/// The mean true range around a bar, as a share of the price, if it has enough neighbours.
fn mean_true_range(bars: &[Bar], at: usize) -> Option<f64> {
    let near = (at.saturating_sub(NEIGHBOURS).max(1)..at).chain(at + 2..bars.len().min(at + 2 + NEIGHBOURS));
    let range = |bar: &Bar, before: f64| (bar.high.max(before) - bar.low.min(before)) / before.abs();
    let (sum, number) =
        near.fold((0.0, 0.0), |(sum, number), at| (sum + range(&bars[at], bars[at - 1].close), number + 1.0));
    (number >= 10.0).then_some(sum / number)
}

fn spike_finding(bars: &[Bar], jumps: &[usize]) -> Option<Finding> {
    let spike = |&at: &usize| {
        let (before, bar) = (&bars[at - 1], &bars[at]);
        // A false price may last for two bars, and is often repeated as the next open. So later closes count.
        let later = bars[(at + 1).min(bars.len() - 1)..].iter().take(2).map(|bar| bar.close);
        let (lowest, highest) = (later.clone().reduce(f64::min)?, later.reduce(f64::max)?);
        let (above, below) = (bar.high - before.high.max(lowest), before.low.min(highest) - bar.low);
        let (price, excess) = if above > below { (bar.high, above) } else { (bar.low, below) };
        if excess < (MIN_JUMP_FACTOR - 1.0) * before.close {
            return None;
        }
        (excess / before.close > SPIKE_RANGES * mean_true_range(bars, at)?).then_some((
            bar.time,
            price,
            price / before.close - 1.0,
        ))
    };
    let spikes: Vec<_> = jumps.iter().filter_map(spike).collect();
    let &(time, price, change) = spikes.iter().max_by(|one, other| one.2.abs().total_cmp(&other.2.abs()))?;
    Some(Code::Spike.warning(format!(
        "the bar of {} spikes by {} to {} and comes straight back{}; orders fill on it, so correct it if it is false",
        format_time(time),
        percent(change * 100.0),
        significant(price, 6),
        and_more(spikes.len()),
    )))
}

fn unstated_split_finding(feed: &Feed, jumps: &[usize]) -> Option<Finding> {
    let bars = &feed.bars;
    let split = |&at: &usize| {
        let (before, bar) = (bars[at - 1].close, &bars[at]);
        // A week or a month may split after its open.
        let is_long = feed.timeframe.millis() > DAY && change_factor(before / bar.open) < 1.4;
        let after = if is_long { bar.close } else { bar.open };
        // No ordinary move comes near halving or doubling the price, so such a move needs no exact ratio.
        let tolerance = if change_factor(before / after) >= 1.8 { 1.0 } else { 0.06 };
        let min_factor = if is_long { 2.0 } else { 1.5 };
        let ratio =
            nearest_split(before / after, tolerance).filter(|&ratio| change_factor(ratio) >= min_factor)?;
        // Both levels must last, or it is a spike.
        let is_near = |price: f64, level: f64| (0.8..1.25).contains(&(price / level));
        let lasts = is_near(bars[at.saturating_sub(2)].close, before)
            && is_near(bars[(at + 1).min(bars.len() - 1)].close, after);
        // Counts, such as that of advancing shares, halve and double all the time.
        (lasts && mean_true_range(bars, at).is_none_or(|range| range < 0.12)).then_some((at, ratio, after))
    };
    // Shares with no volume pass for CFDs, and those on shares split too.
    let can_split = is_share(&feed.instrument.kind) || feed.instrument.kind == "cfd";
    let splits: Vec<_> = jumps.iter().filter(|_| can_split).filter_map(split).collect();
    let &(at, ratio, after) =
        splits.iter().max_by(|one, other| change_factor(one.1).total_cmp(&change_factor(other.1)))?;
    let terms = if ratio > 1.0 {
        format!("{} for 1", significant(ratio, 3))
    } else {
        format!("1 for {}", significant(1.0 / ratio, 3))
    };
    let message = format!(
        "the price jumps from {} to {} at {}, which looks like a split of {terms}{} and is traded as a real move; use \
         adjusted prices, or add an `Adj Close` or `Stock Splits` column",
        significant(bars[at - 1].close, 6),
        significant(after, 6),
        format_time(bars[at].time),
        and_more(splits.len()),
    );
    // Bad news can take a third off a price overnight, but seldom half.
    Some(
        Code::UntoldSplit.with_weight(
            if change_factor(ratio) >= 2.0 { Weight::Critical } else { Weight::Warning },
            message,
        ),
    )
}

fn hole_finding(
    feed: &Feed,
    calendar: &Calendar,
    runs: &[BarRun],
    is_closed_at_weekends: bool,
) -> Option<Finding> {
    let Feed { bars, timeframe, instrument } = feed;
    let (step, kept) = (timeframe.millis(), bars[0].time..=bars[bars.len() - 1].time);
    let gaps: Vec<(i64, i64)> = match timeframe.is_intraday() {
        true => runs.windows(2).map(|pair| (pair[0].last, pair[1].first)).collect(),
        false => bars
            .windows(2)
            .map(|pair| (pair[0].time, pair[1].time))
            .filter(|(from, to)| to - from > step * 7 / 4)
            .collect(),
    };
    let keeps_no_holidays = ["forex", "cfd"].contains(&instrument.kind.as_str());
    let hole = |(from, to): (i64, i64)| {
        let end = if timeframe.is_intraday() {
            from + step
        } else {
            calendar.bucket(calendar.bar_start(from, *timeframe), *timeframe).close
        };
        let date = civil::date_time(to);
        let is_year_end = matches!((date.month(), date.day()), (12, 24..) | (1, ..=4));
        let allowed = match timeframe {
            _ if is_closed_at_weekends && instrument.session == "24x7" => 5 * DAY,
            Timeframe::Days(_) if keeps_no_holidays => 2 * DAY,
            _ if keeps_no_holidays => {
                if is_year_end {
                    2 * DAY
                } else {
                    6 * HOUR
                }
            }
            _ if timeframe.is_intraday() => (2 * HOUR).max(step) - 1,
            _ => 0,
        };
        let missing = open_time(calendar, end..calendar.bar_open(to, *timeframe));
        (missing > allowed).then_some((missing, from, to))
    };
    let holes: Vec<_> = gaps
        .into_iter()
        .filter(|(from, to)| kept.contains(from) && kept.contains(to))
        .filter_map(hole)
        .collect();
    let &(missing, from, to) = holes.iter().max()?;
    let message = format!(
        "there are no bars between {} and {}{}, so indicators span the hole and stops fill beyond it",
        format_time(from),
        format_time(to),
        if holes.len() > 1 {
            format!(", the longest of {}", count(holes.len() as u64, "hole"))
        } else {
            String::new()
        },
    );
    // A few hours may be a late open or a halt.
    let is_long = !timeframe.is_intraday() || missing > 5 * HOUR;
    Some(Code::Hole.with_weight(if is_long { Weight::Warning } else { Weight::Note }, message))
}

/// Returns the milliseconds for which the market is open during `times`.
fn open_time(calendar: &Calendar, times: Range<i64>) -> i64 {
    let (mut time, mut open) = (times.start, 0);
    while time < times.end {
        let stretch = calendar.span_at(time);
        open += if stretch.is_open { stretch.until.min(times.end) - time } else { 0 };
        time = stretch.until;
    }
    open
}

/// Warns of missing volume. The finding is shown only for a script that reads the volume.
fn missing_volume_finding(bars: &[Bar]) -> Option<Finding> {
    if !bars.iter().any(|bar| bar.volume > 0.0) {
        let value = if bars[0].volume == 0.0 { "0" } else { "na" };
        let message = format!(
            "`volume` is {value} on every bar, which breaks whatever reads it; give bars with a `Volume` column"
        );
        return Some(Code::MissingVolume.warning(message));
    }
    let first = bars.iter().position(|bar| bar.volume.is_nan())?;
    let missing = bars[first..].iter().filter(|bar| bar.volume.is_nan()).count();
    Some(Code::MissingVolume.warning(format!(
        "`volume` is na on {}, the first at {}, which breaks whatever reads it there",
        count(missing as u64, "bar"),
        format_time(bars[first].time)
    )))
}

/// Warns if rounding to the tick moves a share's price by over 0.25%. After many splits, its early prices are only
/// a few ticks, as they are on TradingView.
fn coarse_tick_finding(feed: &Feed) -> Option<Finding> {
    let tick = feed.instrument.mintick;
    let sample =
        feed.bars.iter().step_by(feed.bars.len().div_ceil(500)).filter(|_| is_share(&feed.instrument.kind));
    let is_rounded_far =
        |bar: &&Bar| ((bar.close / tick).round() * tick - bar.close).abs() > 0.0025 * bar.close.abs();
    let last = sample.rev().find(is_rounded_far)?;
    Some(Code::AssumedTick.warning(format!(
        "fills are rounded to the tick size of {tick}, which is coarse for prices such as {} at {}; start later with \
         --from, or set a finer `mintick` with --syminfo",
        significant(last.close, 4),
        format_time(last.time)
    )))
}

fn unfinished_bar_finding(feed: &Feed, calendar: &Calendar) -> Option<Finding> {
    let (last, now) = (feed.bars.len() - 1, jiff::Timestamp::now().as_millisecond());
    let (open, close) = (feed.bars[last].time, calendar.bar_close(&feed.bars, last, feed.timeframe));
    let message =
        format!("the last bar, of {}, has not closed yet, so its signals may change", format_time(open));
    (open..close).contains(&now).then(|| Code::PartialBar.note(message))
}
