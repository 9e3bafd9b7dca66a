//! Measures how well a file's times fit a market's trading hours.

use pineforge_runtime::market::{Bar, Calendar, Instrument, Timeframe, TradingSession};
use pineforge_runtime::sort::CompactSort;
use pineforge_runtime::time::civil::{self, DAY, HOUR};

use super::clock::{LocalClock, WrittenZone};
use super::hours::{self, BarRun, SessionFit, TradedDay};
use super::stamps;
use crate::market::input::midnight_dates;

/// Hours change over the years, so only this many of the latest runs or days are examined.
const MAX_RECENT: usize = 600;
/// The factor on the score of bars that fit as stamped with their close, since most files stamp the open.
const CLOSE_STAMP_FACTOR: f64 = 0.9;
/// The other clocks to try for New York's hours, since American platforms write bars in their user's time.
const AMERICAN_CLOCKS: [&str; 3] = ["America/Chicago", "America/Denver", "America/Los_Angeles"];

pub struct TimeEvidence<'a> {
    pub bars: &'a [Bar],
    pub timeframe: Timeframe,
    /// The unbroken runs of bars. It is empty unless the bars are intraday.
    pub runs: &'a [BarRun],
    pub written: Option<WrittenZone>,
    /// The dates of the latest bars, if the bars are daily or longer and are stamped at midnight.
    pub dates: Option<Vec<i64>>,
    /// Whether the times state no zone, and the user gave none.
    pub is_zoneless: bool,
}

/// The result of testing the bars against one market's hours.
pub struct SessionTrial {
    pub calendar: Calendar,
    /// The clock on which the bars fit the hours best, unless it is UTC.
    pub clock: Option<LocalClock>,
    /// Whether the times have no zone, and no clock fits them clearly best.
    pub is_clock_unsure: bool,
    /// Whether the bars fit when each time is read as the bar's close.
    pub is_stamped_at_close: bool,
    pub fit: SessionFit,
    pub is_extended: bool,
    /// Whether the market is open for nearly all the bars.
    pub covers_bars: bool,
    /// The quality of the fit, from 0 to 1. It is 0 unless the bars' times show these exact hours.
    pub score: f64,
    /// The hours traded on each day. It is empty unless the bars are intraday.
    pub days: Vec<TradedDay>,
    /// The days that have a bar, if bars are no longer than a day.
    pub traded: Vec<i64>,
}

fn calendar_of(timezone: &str, session: &str) -> Option<Calendar> {
    Calendar::new(&Instrument { timezone: timezone.into(), session: session.into(), ..Instrument::default() })
        .ok()
}

impl TimeEvidence<'_> {
    pub fn recent(bars: &[Bar]) -> &[Bar] {
        &bars[bars.len().saturating_sub(MAX_RECENT)..]
    }

    /// Whether most of the last 100 Saturdays have bars. Returns `None` if the file spans no Saturday, or if its
    /// bars are longer than a day.
    pub fn trades_on_saturdays(&self) -> Option<bool> {
        // On Saturdays even forex is closed from 06:00 to 18:00 UTC, and no weekday's session opens in the 12 hours
        // before that.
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
        let saturday_has_bars: Vec<bool> =
            saturdays.filter(|&day| first < day + until && day + from.max(0) <= last).map(has_bars).collect();
        (!saturday_has_bars.is_empty()).then(|| {
            saturday_has_bars.iter().filter(|&&has_bars| has_bars).count() * 2 > saturday_has_bars.len()
        })
    }

    /// Tests the bars against a session, on each clock that they may be written in, and returns the best result.
    /// `extended` gives the hours in which bars outside the session may lie.
    pub fn test_session(
        &self,
        timezone: &str,
        session: &str,
        extended: Option<&str>,
    ) -> Option<SessionTrial> {
        let calendar = calendar_of(timezone, session)?;
        if !self.timeframe.is_intraday() {
            return Some(self.test_daily(calendar));
        }
        let mut clocks = vec![None];
        if self.is_zoneless && self.runs.len() > 1 {
            let (zone, hours) = (calendar.zone(), calendar.hours());
            let is_utc = self.runs.iter().rev().take(MAX_RECENT).all(|run| zone.offset(run.first) == 0);
            clocks.extend((!is_utc).then(|| Some(LocalClock::of(timezone, zone))));
            clocks
                .extend((hours[0].end - hours[0].start > 22 * HOUR).then(|| Some(LocalClock::metatrader())));
        }
        let mut trials: Vec<_> =
            clocks.into_iter().map(|clock| self.test_intraday(&calendar, clock, extended)).collect();
        if self.is_zoneless && timezone == "America/New_York" && trials.iter().all(|trial| trial.score == 0.0)
        {
            let clocks =
                AMERICAN_CLOCKS.iter().filter_map(|name| Some(LocalClock::of(name, &name.parse().ok()?)));
            let others = clocks.map(|clock| self.test_intraday(&calendar, Some(clock), extended));
            trials.extend(
                others.filter(|trial| trial.score > 0.0 && !trial.is_extended && !trial.is_stamped_at_close),
            );
        }
        let merit = |trial: &SessionTrial| trial.score + f64::from(trial.covers_bars);
        trials.compact_sort_by(|one, other| merit(other).total_cmp(&merit(one)));
        let is_alone = trials.get(1).is_none_or(|next| merit(next) < merit(&trials[0]) - 0.1);
        let is_clock_unsure = self.is_zoneless && !(is_alone && trials[0].covers_bars && self.runs.len() > 1);
        trials.into_iter().next().map(|best| SessionTrial { is_clock_unsure, ..best })
    }

    fn test_intraday(
        &self,
        calendar: &Calendar,
        clock: Option<LocalClock>,
        extended: Option<&str>,
    ) -> SessionTrial {
        let (step, recent) =
            (self.timeframe.millis(), &self.runs[self.runs.len().saturating_sub(MAX_RECENT)..]);
        let instant = |time: i64| clock.as_ref().map_or(time, |clock| clock.instant(time));
        let runs = recent.iter().map(|run| BarRun { first: instant(run.first), last: instant(run.last) });
        let mut runs: Vec<BarRun> = runs.collect();
        let extended = extended.and_then(|hours| TradingSession::parse(hours, false).ok());
        let all_day = extended.clone().map(|session| Calendar::of_session(session, calendar.zone().clone()));
        let closed_by = [calendar]
            .into_iter()
            .chain(&all_day)
            .find(|candidate| stamps::are_stamped_at_close(&runs, step, candidate));
        if let Some(calendar) = closed_by {
            for run in &mut runs {
                let first = stamps::open_time(run.first, step, calendar);
                *run = BarRun { first, last: first.max(run.last - step) };
            }
        }
        let days = hours::group_by_day(runs, step, calendar);
        let regular = SessionFit::new(&days, step, calendar, calendar.hours());
        let wider = extended.filter(|_| regular.outside > 0.0);
        let wider = wider.map(|session| SessionFit::new(&days, step, calendar, &session.hours()));
        let wider = wider.filter(|fit| fit.covers_bars() && fit.outside < regular.outside - 0.01);
        let fit = wider.unwrap_or(regular);
        let score = fit.score() * if closed_by.is_some() { CLOSE_STAMP_FACTOR } else { 1.0 };
        SessionTrial {
            calendar: calendar.clone(),
            clock,
            is_clock_unsure: false,
            is_stamped_at_close: closed_by.is_some(),
            fit,
            is_extended: wider.is_some(),
            covers_bars: fit.covers_bars(),
            score: if self.runs.len() > 1 { score } else { 0.0 },
            traded: days.iter().map(|day| day.day).collect(),
            days,
        }
    }

    fn test_daily(&self, calendar: Calendar) -> SessionTrial {
        let (bars, zone) = (Self::recent(self.bars), calendar.zone());
        let local_dates = || midnight_dates(bars, |time| zone.local(time));
        let day_of = |bar: &Bar| calendar.trading_day(calendar.bar_start(bar.time, self.timeframe));
        let at_open = || bars.iter().filter(|bar| bar.time == calendar.day_open(day_of(bar))).count();
        let may_be_closes = self.dates.is_none() && self.timeframe == Timeframe::Days(1);
        let closing_days = may_be_closes.then(|| stamps::closing_days(bars, &calendar)).flatten();
        let is_stamped_at_close = closing_days.is_some();
        let (days, is_shown) = match &self.dates {
            Some(dates) => {
                (dates.clone(), self.written.as_ref().is_some_and(|written| written.agrees_with(zone, bars)))
            }
            None => match closing_days.or_else(local_dates) {
                Some(dates) => (dates, true),
                None => (bars.iter().map(day_of).collect(), at_open() * 5 >= bars.len() * 4),
            },
        };
        let traded = if self.timeframe == Timeframe::Days(1) { days } else { Vec::new() };
        let covers_bars =
            traded.iter().filter(|&&day| !calendar.is_trading_day(day)).count() * 20 <= traded.len();
        let score =
            f64::from(is_shown && covers_bars) * if is_stamped_at_close { CLOSE_STAMP_FACTOR } else { 1.0 };
        SessionTrial {
            calendar,
            clock: None,
            is_clock_unsure: false,
            is_stamped_at_close,
            fit: SessionFit::default(),
            is_extended: false,
            covers_bars,
            score,
            days: Vec::new(),
            traded,
        }
    }
}

impl SessionTrial {
    /// Counts the `holidays` that have no bar. Returns `None` if any of them has a bar.
    pub fn count_observed_holidays(&self, holidays: impl Iterator<Item = i64>) -> Option<usize> {
        let (traded, kept) = self.split_holidays(holidays);
        traded.is_empty().then_some(kept.len())
    }

    /// Splits the `holidays` within the file's span into those that have a bar and those that have none.
    pub fn split_holidays(&self, holidays: impl Iterator<Item = i64>) -> (Vec<i64>, Vec<i64>) {
        let span = *self.traded.first().unwrap_or(&0)..*self.traded.last().unwrap_or(&0);
        let due = holidays.filter(|day| span.contains(day) && self.calendar.is_trading_day(*day));
        due.partition(|day| self.traded.binary_search(day).is_ok())
    }
}
