//! When intraday bars trade, and how well that fits a market's hours.

use std::collections::BTreeMap;
use std::ops::Range;

use pineforge_runtime::market::{Bar, Calendar};
use pineforge_runtime::time::civil::{self, DAY, MINUTE};

/// A shorter pause between bars is a lull, not a break.
const SHORTEST_BREAK: i64 = 30 * MINUTE;
/// How long after its close an exchange may print its auction, or after its open the first trade.
const GRACE: i64 = 15 * MINUTE;

/// Bars that follow each other without a break, by the opens of the first and the last.
#[derive(Clone, Copy)]
pub struct Streak {
    pub first: i64,
    pub last: i64,
}

/// This is the only look that recognising takes at every bar's time. `step` is the length of a bar.
pub fn streaks(bars: &[Bar], step: i64) -> Vec<Streak> {
    let (mut streaks, mut streak) = (Vec::new(), Streak { first: bars[0].time, last: bars[0].time });
    for bar in bars {
        if bar.time - streak.last >= step + SHORTEST_BREAK {
            streaks.push(streak);
            streak.first = bar.time;
        }
        streak.last = bar.time;
    }
    streaks.push(streak);
    streaks
}

/// A trading day with the hours that its bars cover, by the wall clock and from its midnight.
pub struct Day {
    pub day: i64,
    pub hours: Vec<Range<i64>>,
}

impl Day {
    pub fn end(&self) -> i64 {
        self.hours[self.hours.len() - 1].end
    }
}

pub fn days(streaks: impl IntoIterator<Item = Streak>, step: i64, calendar: &Calendar) -> Vec<Day> {
    let mut days: Vec<Day> = Vec::new();
    for Streak { first: mut from, last } in streaks {
        while from <= last {
            let day = calendar.trading_day(from);
            let until = calendar.day_start(day + 1).min(last + step).max(from + 1);
            let start = calendar.zone().local(from) - day * DAY;
            let hours = start..start + until - from;
            match days.last_mut() {
                Some(known) if known.day == day => known.hours.push(hours),
                _ => days.push(Day { day, hours: vec![hours] }),
            }
            from = until;
        }
    }
    days
}

/// A file may begin and end in the middle of a day.
pub fn whole(days: &[Day]) -> &[Day] {
    if days.len() >= 3 { &days[1..days.len() - 1] } else { days }
}

/// How well days of bars keep a market's hours.
#[derive(Clone, Copy, Debug, Default)]
pub struct Fit {
    /// The share of the bars that lie outside them, apart from those of closing auctions.
    pub outside: f64,
    /// The share that those auctions have.
    pub auctions: f64,
    /// From 0 to 1: how closely the days begin at the open, and end at the close.
    pub opens: f64,
    pub closes: f64,
    /// The share of the days that have as many breaks as the session.
    breaks: f64,
}

impl Fit {
    /// The bars may lie anywhere in `allowed`, which is the session or its extended hours.
    pub fn new(days: &[Day], step: i64, calendar: &Calendar, allowed: &[Range<i64>]) -> Self {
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
        let (session, days) = (calendar.hours(), whole(days));
        let (open, close) = (session[0].start, session[session.len() - 1].end);
        let (earliest, latest) = (allowed[0].start, allowed[allowed.len() - 1].end);
        let mean = |mark: &dyn Fn(&Day) -> f64| days.iter().map(mark).sum::<f64>() / days.len() as f64;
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

    /// Brokers open and close the forex week an hour or two apart.
    pub fn holds_the_bars(&self) -> bool {
        self.outside <= 0.03
    }

    /// From 0 to 1, and 0 unless the bars show these very hours.
    pub fn score(&self) -> f64 {
        let is_shown = self.holds_the_bars() && self.opens.min(self.closes) >= 0.45;
        if is_shown { 0.4 * (self.opens + self.closes) + 0.2 * self.breaks - 4.0 * self.outside } else { 0.0 }
    }
}

/// The hours that most of the last 30 whole days keep, in Pine's syntax.
pub fn usual_session(days: &[Day]) -> Option<String> {
    let recent = &whole(days)[whole(days).len().saturating_sub(30)..];
    let (hours, count) = most_common(recent.iter().map(|day| spell(&day.hours)))?;
    let is_usual = recent.len() >= 3 && count * 2 > recent.len();
    is_usual.then(|| format!("{hours}:{}", weekdays(days.iter().map(|day| day.day))))
}

pub fn most_common<T: Ord>(values: impl Iterator<Item = T>) -> Option<(T, usize)> {
    let mut counts = BTreeMap::new();
    values.for_each(|value| *counts.entry(value).or_default() += 1);
    counts.into_iter().max_by_key(|&(_, count)| count)
}

/// Such as `0900-1130,1230-1530`.
pub fn spell(hours: &[Range<i64>]) -> String {
    let clock = |time: i64| {
        let minutes = time.rem_euclid(DAY) / MINUTE;
        format!("{:02}{:02}", minutes / 60, minutes % 60)
    };
    let ranges =
        hours.iter().map(|hours| format!("{}-{}", clock(hours.start), clock(hours.end + MINUTE - 1)));
    ranges.collect::<Vec<_>>().join(",")
}

/// Pine's numbers of the weekdays on which there is trading. Monday to Friday, unless the days show otherwise.
pub fn weekdays(days: impl Iterator<Item = i64>) -> String {
    let mut counts = [0; 8];
    days.for_each(|day| counts[civil::weekday(day) as usize] += 1);
    let most = counts.into_iter().max().unwrap_or(0);
    let trades_on = |&weekday: &usize| counts[weekday] * 4 > most || (most < 4 && (2..=6).contains(&weekday));
    (1..=7).filter(trades_on).map(|weekday| weekday.to_string()).collect()
}
