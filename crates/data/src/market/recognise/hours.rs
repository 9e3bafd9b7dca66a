//! Finds the hours in which intraday bars trade, and scores them against a market's session.

use std::collections::BTreeMap;
use std::ops::Range;

use pineforge_runtime::market::{Bar, Calendar};
use pineforge_runtime::time::civil::{self, DAY, MINUTE};

/// A shorter pause between bars is only quiet trading, not a break in the session.
const MIN_BREAK: i64 = 30 * MINUTE;
/// The time after its close within which an exchange may print its auction, or after its open the first trade.
const GRACE: i64 = 15 * MINUTE;

/// A run of bars without a break, given by the open times of its first and last bar.
#[derive(Clone, Copy)]
pub struct BarRun {
    pub first: i64,
    pub last: i64,
}

/// Splits the bars into unbroken runs, so that recognition need not scan every bar again. `step` is the length of a
/// bar in milliseconds.
pub fn runs(bars: &[Bar], step: i64) -> Vec<BarRun> {
    let (mut runs, mut run) = (Vec::new(), BarRun { first: bars[0].time, last: bars[0].time });
    for bar in bars {
        if bar.time - run.last >= step + MIN_BREAK {
            runs.push(run);
            run.first = bar.time;
        }
        run.last = bar.time;
    }
    runs.push(run);
    runs
}

/// A trading day, with the hours that its bars cover in milliseconds from its local midnight.
pub struct TradedDay {
    pub day: i64,
    pub hours: Vec<Range<i64>>,
}

impl TradedDay {
    pub fn end(&self) -> i64 {
        self.hours[self.hours.len() - 1].end
    }
}

pub fn group_by_day(
    runs: impl IntoIterator<Item = BarRun>,
    step: i64,
    calendar: &Calendar,
) -> Vec<TradedDay> {
    let mut days: Vec<TradedDay> = Vec::new();
    for BarRun { first: mut from, last } in runs {
        while from <= last {
            let day = calendar.trading_day(from);
            let until = calendar.day_start(day + 1).min(last + step).max(from + 1);
            let start = calendar.zone().local(from) - day * DAY;
            let hours = start..start + until - from;
            match days.last_mut() {
                Some(current) if current.day == day => current.hours.push(hours),
                _ => days.push(TradedDay { day, hours: vec![hours] }),
            }
            from = until;
        }
    }
    days
}

/// Drops the first and the last of three or more days, since a file may begin and end in the middle of a day.
pub fn complete_days(days: &[TradedDay]) -> &[TradedDay] {
    if days.len() >= 3 { &days[1..days.len() - 1] } else { days }
}

/// Measures of how well the days of a file fit a market's hours.
#[derive(Clone, Copy, Debug, Default)]
pub struct SessionFit {
    /// The share of the bars that lie outside the hours, apart from those of closing auctions.
    pub outside: f64,
    /// The share of the bars that belong to closing auctions.
    pub auctions: f64,
    /// Scores from 0 to 1 for how closely the days begin at the open, and end at the close.
    pub opens: f64,
    pub closes: f64,
    /// The share of the days that have as many breaks as the session.
    breaks: f64,
}

impl SessionFit {
    /// Measures the fit. The bars may lie anywhere in `allowed`, which is the session or its extended hours.
    pub fn new(days: &[TradedDay], step: i64, calendar: &Calendar, allowed: &[Range<i64>]) -> Self {
        let (mut all, mut outside, mut auctions) = (0, 0, 0);
        for day in days {
            let allowed = if calendar.is_trading_day(day.day) { allowed } else { &[] };
            let closes = [i64::MIN].into_iter().chain(allowed.iter().map(|hours| hours.end));
            let shut = closes.zip(allowed.iter().map(|hours| hours.start).chain([i64::MAX]));
            for (traded, (close, open)) in
                shut.flat_map(|shut| day.hours.iter().map(move |hours| (hours, shut)))
            {
                let (from, until) = (traded.start.max(close), traded.end.min(open));
                let count = if until - step < close + GRACE { &mut auctions } else { &mut outside };
                *count += until.saturating_sub(from).max(0) / step;
            }
            all += day.hours.iter().map(|hours| (hours.end - hours.start + step - 1) / step).sum::<i64>();
        }
        let (session, days) = (calendar.hours(), complete_days(days));
        let (open, close) = (session[0].start, session[session.len() - 1].end);
        let (earliest, latest) = (allowed[0].start, allowed[allowed.len() - 1].end);
        let mean = |mark: &dyn Fn(&TradedDay) -> f64| days.iter().map(mark).sum::<f64>() / days.len() as f64;
        // A near miss counts for less, so that a market whose hours are met exactly wins.
        let mark = |is_exact: bool, is_near: bool| if is_exact { 1.0 } else { 0.8 * f64::from(is_near) };
        let begins = |start: i64| mark(start == earliest, start > earliest - step && start <= open + GRACE);
        let ends = |end: i64| {
            mark(end >= latest && end - step < latest, end >= close - GRACE && end - step < latest + GRACE)
        };
        Self {
            outside: outside as f64 / all as f64,
            auctions: auctions as f64 / all as f64,
            opens: mean(&|day| begins(day.hours[0].start)),
            closes: mean(&|day| ends(day.end())),
            breaks: mean(&|day| f64::from(day.hours.len() == allowed.len())),
        }
    }

    /// Whether nearly all the bars lie inside the hours. 3% may lie outside, since brokers open and close the forex
    /// week an hour or two apart.
    pub fn covers_bars(&self) -> bool {
        self.outside <= 0.03
    }

    /// Scores the fit from 0 to 1. The score is 0 unless the bars show these exact hours.
    pub fn score(&self) -> f64 {
        let is_shown = self.covers_bars() && self.opens.min(self.closes) >= 0.45;
        if is_shown { 0.4 * (self.opens + self.closes) + 0.2 * self.breaks - 4.0 * self.outside } else { 0.0 }
    }
}

/// The hours that most of the last 30 whole days keep, in Pine's syntax.
pub fn most_common_session(days: &[TradedDay]) -> Option<String> {
    let recent = &complete_days(days)[complete_days(days).len().saturating_sub(30)..];
    let (hours, count) = most_common(recent.iter().map(|day| format_hours(&day.hours)))?;
    let is_usual = recent.len() >= 3 && count * 2 > recent.len();
    is_usual.then(|| format!("{hours}:{}", weekdays(days.iter().map(|day| day.day))))
}

pub fn most_common<T: Ord>(values: impl Iterator<Item = T>) -> Option<(T, usize)> {
    let mut counts = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_default() += 1);
    counts.into_iter().max_by_key(|&(_, count)| count)
}

/// Formats hours in Pine's syntax, such as `0900-1130,1230-1530`.
pub fn format_hours(hours: &[Range<i64>]) -> String {
    let clock = |time: i64| {
        let minutes = time.rem_euclid(DAY) / MINUTE;
        format!("{:02}{:02}", minutes / 60, minutes % 60)
    };
    let ranges =
        hours.iter().map(|hours| format!("{}-{}", clock(hours.start), clock(hours.end + MINUTE - 1)));
    ranges.collect::<Vec<_>>().join(",")
}

/// Returns Pine's numbers for the weekdays that have trading. With few days to go by, Monday to Friday all count.
pub fn weekdays(days: impl Iterator<Item = i64>) -> String {
    let mut counts = [0; 8];
    days.for_each(|day| counts[civil::weekday(day) as usize] += 1);
    let max_count = counts.into_iter().max().unwrap_or(0);
    let trades_on =
        |&weekday: &usize| counts[weekday] * 4 > max_count || (max_count < 4 && (2..=6).contains(&weekday));
    (1..=7).filter(trades_on).map(|weekday| weekday.to_string()).collect()
}
