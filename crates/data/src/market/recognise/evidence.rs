//! What a file's times show, and how well they suit a market.

use pineforge_runtime::market::{Bar, Calendar, Instrument, Session, Timeframe};
use pineforge_runtime::time::civil::{self, DAY, HOUR};

use super::clock::{LocalClock, WrittenZone};
use super::hours::{self, Day, Fit, Streak};
use super::stamps;
use crate::market::input::midnights;

/// Hours change over the years, so only this many of the latest streaks or days are looked at.
const RECENT: usize = 600;
/// Most files stamp a bar with its open, so a fit by its close counts for less.
const BY_CLOSES: f64 = 0.9;
/// American platforms write New York's bars in their user's time.
const AMERICAN_CLOCKS: [&str; 3] = ["America/Chicago", "America/Denver", "America/Los_Angeles"];

pub struct Evidence<'a> {
    pub bars: &'a [Bar],
    pub timeframe: Timeframe,
    /// Empty unless the bars are intraday.
    pub streaks: &'a [Streak],
    pub written: Option<WrittenZone>,
    /// The days by which the file names its latest bars, if they are daily or longer and it does so.
    pub dates: Option<Vec<i64>>,
    /// Whether the times state no zone, and the user gave none.
    pub is_zoneless: bool,
}

/// How the bars suit one market's hours.
pub struct Trial {
    pub calendar: Calendar,
    /// The clock on which they suit them best, if that is not UTC.
    pub clock: Option<LocalClock>,
    /// Whether they would suit them about as well on another clock.
    pub is_clock_unsure: bool,
    /// Whether they suit them as bars that are stamped with their close.
    pub is_stamped_at_close: bool,
    pub fit: Fit,
    pub is_extended: bool,
    /// Whether the market is open for nearly all of them.
    pub holds: bool,
    /// From 0 to 1, and 0 unless their times show these very hours.
    pub score: f64,
    /// Of intraday bars.
    pub days: Vec<Day>,
    /// The days that have a bar, if bars are no longer than a day.
    pub traded: Vec<i64>,
}

fn calendar_of(timezone: &str, session: &str) -> Option<Calendar> {
    Calendar::new(&Instrument { timezone: timezone.into(), session: session.into(), ..Instrument::default() })
        .ok()
}

impl Evidence<'_> {
    pub fn recent(bars: &[Bar]) -> &[Bar] {
        &bars[bars.len().saturating_sub(RECENT)..]
    }

    /// Whether most Saturdays have bars, if the file spans one.
    pub fn trades_on_saturdays(&self) -> Option<bool> {
        // Even forex is shut from 06:00 to 18:00 in UTC, and no weekday's session opens within 12 hours before.
        let (from, until) = match self.timeframe {
            Timeframe::Days(1) => (-6 * HOUR, 18 * HOUR),
            timeframe if timeframe.is_intraday() => (6 * HOUR - timeframe.millis() / 2, 18 * HOUR),
            _ => return None,
        };
        let (first, last) = (self.bars[0].time, self.bars[self.bars.len() - 1].time);
        let latest = civil::monday(last.div_euclid(DAY)) + 5;
        let saturdays = (0..100).map(|weeks| (latest - 7 * weeks) * DAY);
        let has_bars = |saturday: i64| {
            let at = self.bars.partition_point(|bar| bar.time < saturday + from);
            let bar = &self.bars[at];
            // Friday's daily bar may be stamped with its close, and then none follows within a day.
            let is_fridays = bar.time < saturday && self.bars[at + 1].time >= saturday + DAY;
            // Some vendors fill the weekend with bars in which nothing trades.
            bar.time < saturday + until && !is_fridays && (bar.high > bar.low || bar.volume != 0.0)
        };
        let seen: Vec<bool> =
            saturdays.filter(|&day| first < day + until && day + from.max(0) <= last).map(has_bars).collect();
        (!seen.is_empty()).then(|| seen.iter().filter(|&&has_bars| has_bars).count() * 2 > seen.len())
    }

    /// `extended` gives the hours that bars outside the session may lie in.
    pub fn trial(&self, timezone: &str, session: &str, extended: Option<&str>) -> Option<Trial> {
        let calendar = calendar_of(timezone, session)?;
        if !self.timeframe.is_intraday() {
            return Some(self.trial_of_days(calendar));
        }
        let mut clocks = vec![None];
        if self.is_zoneless && self.streaks.len() > 1 {
            let (zone, hours) = (calendar.zone(), calendar.hours());
            let is_utc = self.streaks.iter().rev().take(RECENT).all(|streak| zone.offset(streak.first) == 0);
            clocks.extend((!is_utc).then(|| Some(LocalClock::of(timezone, zone))));
            clocks
                .extend((hours[0].end - hours[0].start > 22 * HOUR).then(|| Some(LocalClock::of_brokers())));
        }
        let mut trials: Vec<_> =
            clocks.into_iter().map(|clock| self.trial_of_hours(&calendar, clock, extended)).collect();
        if self.is_zoneless && timezone == "America/New_York" && trials.iter().all(|it| it.score == 0.0) {
            let clocks =
                AMERICAN_CLOCKS.iter().filter_map(|name| Some(LocalClock::of(name, &name.parse().ok()?)));
            let others = clocks.map(|clock| self.trial_of_hours(&calendar, Some(clock), extended));
            trials.extend(others.filter(|it| it.score > 0.0 && !it.is_extended && !it.is_stamped_at_close));
        }
        let merit = |trial: &Trial| trial.score + f64::from(trial.holds);
        trials.sort_by(|one, other| merit(other).total_cmp(&merit(one)));
        let is_alone = trials.get(1).is_none_or(|next| merit(next) < merit(&trials[0]) - 0.1);
        let is_clock_unsure = self.is_zoneless && !(is_alone && trials[0].holds && self.streaks.len() > 1);
        trials.into_iter().next().map(|best| Trial { is_clock_unsure, ..best })
    }

    fn trial_of_hours(
        &self,
        calendar: &Calendar,
        clock: Option<LocalClock>,
        extended: Option<&str>,
    ) -> Trial {
        let (step, recent) =
            (self.timeframe.millis(), &self.streaks[self.streaks.len().saturating_sub(RECENT)..]);
        let instant = |time: i64| clock.as_ref().map_or(time, |clock| clock.instant(time));
        let streaks =
            recent.iter().map(|streak| Streak { first: instant(streak.first), last: instant(streak.last) });
        let mut streaks: Vec<Streak> = streaks.collect();
        let extended = extended.and_then(|hours| Session::parse(hours, false).ok());
        let all_day = extended.clone().map(|session| Calendar::of_session(session, calendar.zone().clone()));
        let closed_by =
            [calendar].into_iter().chain(&all_day).find(|it| stamps::are_closes(&streaks, step, it));
        if let Some(calendar) = closed_by {
            for streak in &mut streaks {
                let first = stamps::open_of(streak.first, step, calendar);
                *streak = Streak { first, last: first.max(streak.last - step) };
            }
        }
        let days = hours::days(streaks, step, calendar);
        let regular = Fit::new(&days, step, calendar, calendar.hours());
        let wider = extended.filter(|_| regular.outside > 0.0);
        let wider = wider.map(|session| Fit::new(&days, step, calendar, &session.hours()));
        let wider = wider.filter(|fit| fit.holds_the_bars() && fit.outside < regular.outside - 0.01);
        let fit = wider.unwrap_or(regular);
        let score = fit.score() * if closed_by.is_some() { BY_CLOSES } else { 1.0 };
        Trial {
            calendar: calendar.clone(),
            clock,
            is_clock_unsure: false,
            is_stamped_at_close: closed_by.is_some(),
            fit,
            is_extended: wider.is_some(),
            holds: fit.holds_the_bars(),
            score: if self.streaks.len() > 1 { score } else { 0.0 },
            traded: days.iter().map(|day| day.day).collect(),
            days,
        }
    }

    fn trial_of_days(&self, calendar: Calendar) -> Trial {
        let (bars, zone) = (Self::recent(self.bars), calendar.zone());
        let local_dates = || midnights(bars, |time| zone.local(time));
        let day_of = |bar: &Bar| calendar.trading_day(calendar.bar_start(bar.time, self.timeframe));
        let at_open = || bars.iter().filter(|bar| bar.time == calendar.day_open(day_of(bar))).count();
        let may_be_closes = self.dates.is_none() && self.timeframe == Timeframe::Days(1);
        let closing_days = may_be_closes.then(|| stamps::closing_days(bars, &calendar)).flatten();
        let is_stamped_at_close = closing_days.is_some();
        let (days, is_shown) = match &self.dates {
            Some(dates) => {
                (dates.clone(), self.written.as_ref().is_some_and(|it| it.agrees_with(zone, bars)))
            }
            None => match closing_days.or_else(local_dates) {
                Some(dates) => (dates, true),
                None => (bars.iter().map(day_of).collect(), at_open() * 5 >= bars.len() * 4),
            },
        };
        let traded = if self.timeframe == Timeframe::Days(1) { days } else { Vec::new() };
        let holds = traded.iter().filter(|&&day| !calendar.is_trading_day(day)).count() * 20 <= traded.len();
        let score = f64::from(is_shown && holds) * if is_stamped_at_close { BY_CLOSES } else { 1.0 };
        Trial {
            calendar,
            clock: None,
            is_clock_unsure: false,
            is_stamped_at_close,
            fit: Fit::default(),
            is_extended: false,
            holds,
            score,
            days: Vec::new(),
            traded,
        }
    }
}

impl Trial {
    /// How many of the days on which the market is `shut` lack a bar, or `None` if one has a bar.
    pub fn holidays_kept(&self, shut: impl Iterator<Item = i64>) -> Option<usize> {
        let (traded, kept) = self.split_holidays(shut);
        traded.is_empty().then_some(kept.len())
    }

    /// Of the days on which the market is `shut`, those that have a bar and those that lack one.
    pub fn split_holidays(&self, shut: impl Iterator<Item = i64>) -> (Vec<i64>, Vec<i64>) {
        let span = *self.traded.first().unwrap_or(&0)..*self.traded.last().unwrap_or(&0);
        let due = shut.filter(|day| span.contains(day) && self.calendar.is_trading_day(*day));
        due.partition(|day| self.traded.binary_search(day).is_ok())
    }
}
