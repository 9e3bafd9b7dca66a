//! Finds the exchange of bars whose symbol does not name one.

use std::cmp::Reverse;

use pineforge_runtime::time::civil::{self, HOUR};

use super::clock::are_alike;
use super::evidence::{Evidence, Trial};
use crate::instrument::catalogue::{EXCHANGES, Exchange};

/// One holiday in common may be chance.
const FEWEST_HOLIDAYS: usize = 2;
/// With nothing else to go by, it takes this many to guess an exchange, and this many to be sure of it.
const HOLIDAYS_TO_GUESS: usize = 3;
const HOLIDAYS_TO_KNOW: usize = 5;

pub struct Match {
    pub exchange: &'static Exchange,
    pub trial: Trial,
    /// What in the file points to it.
    pub clues: Vec<&'static str>,
    /// Whether the bars trade on one of its holidays.
    pub is_contradicted: bool,
    /// Whether the file is written in other offsets than its zone's.
    pub has_other_offsets: bool,
    /// Whether a few holidays are all that points to it.
    pub is_guess: bool,
    /// Whether enough holidays point to it to bear out its hours.
    pub has_its_holidays: bool,
    /// Those that fit as well, but keep another clock or trade in another currency.
    pub other_clock: Option<&'static Exchange>,
    pub other_currency: Option<&'static Exchange>,
}

struct Candidate {
    exchange: &'static Exchange,
    trial: Trial,
    /// 2 if the file names its zone, and 1 if it has its offsets.
    zone_marks: u8,
    holidays: Option<usize>,
}

impl Candidate {
    fn kept(&self) -> usize {
        self.holidays.filter(|&kept| kept >= FEWEST_HOLIDAYS).unwrap_or(0)
    }
}

/// The days on which `exchange` is always shut, in the years that `days` touch.
pub fn holidays_in(days: &[i64], exchange: &Exchange) -> impl Iterator<Item = i64> {
    let year = |day: Option<&i64>| day.map_or(0, |&day| i64::from(civil::date(day).year()));
    (year(days.first())..=year(days.last())).flat_map(|year| exchange.shut_days(year))
}

/// The best of the exchanges that are `allowed`.
pub fn find(evidence: &Evidence, allowed: impl Fn(&Exchange, &Trial) -> bool) -> Option<Match> {
    let rests = evidence.trades_on_saturdays() == Some(false);
    // Bare dates show no hours, so they leave only the holidays to go by.
    let by_holidays = evidence.dates.is_some() && evidence.written.is_none();
    let candidate = |exchange: &'static Exchange| {
        // Loading a zone costs more than all else here, so dates rule out what they can before that.
        if by_holidays
            && evidence.dates.as_ref().is_some_and(|dates| {
                holidays_in(dates, exchange).any(|day| dates.binary_search(&day).is_ok())
            })
        {
            return None;
        }
        let trial =
            evidence.trial(&exchange.timezone, &exchange.session, exchange.extended_session.as_deref())?;
        let hours = &trial.calendar.hours()[0];
        // Between two weekends, a market that trades all night looks like one that never closes.
        let is_told_apart = rests || hours.end - hours.start < 22 * HOUR || !evidence.timeframe.is_intraday();
        // Those markets have no midnight of their own, and Yahoo dates them by New York's or London's.
        let is_dated_so = evidence.dates.is_none() || exchange.kind == "stock";
        let zone_marks = evidence.written.as_ref().map_or(0, |written| {
            u8::from(written.agrees_with(trial.calendar.zone(), evidence.bars))
                + u8::from(written.name().is_some_and(|name| name == exchange.timezone))
        });
        let found = Candidate {
            exchange,
            zone_marks,
            holidays: trial.holidays_kept(holidays_in(&trial.traded, exchange)),
            trial,
        };
        let is_shown = found.trial.score > 0.0
            || (by_holidays && found.trial.holds && found.kept() >= HOLIDAYS_TO_GUESS);
        // Many exchanges keep much the same hours, so hours count for nothing against a holiday.
        if evidence.timeframe.is_intraday() && found.holidays.is_none() && zone_marks == 0 {
            return None;
        }
        (is_shown && is_told_apart && is_dated_so && allowed(exchange, &found.trial)).then_some(found)
    };
    let mut all: Vec<_> =
        EXCHANGES.iter().filter(|exchange| exchange.kind != "crypto").filter_map(candidate).collect();
    let top = all.iter().map(|found| found.trial.score).reduce(f64::max)?;
    let fits_best = |found: &Candidate| found.trial.score >= top - 0.05;
    // Holidays outweigh a closer fit of the hours.
    let most_kept = all.iter().filter(|found| fits_best(found)).map(Candidate::kept).max()?;
    all.retain(|found| fits_best(found) || found.kept() >= most_kept + FEWEST_HOLIDAYS);
    all.sort_by_key(|found| Reverse((found.zone_marks, found.kept(), !found.trial.is_stamped_at_close)));
    let (best, now) = (all.remove(0), evidence.bars[evidence.bars.len() - 1].time);

    all.retain(|rival| {
        let is_ruled_out = rival.holidays.is_none() && best.holidays.is_some();
        rival.zone_marks == best.zone_marks && rival.kept() + FEWEST_HOLIDAYS > best.kept() && !is_ruled_out
    });
    let other_clock =
        all.iter().find(|rival| !are_alike(rival.trial.calendar.zone(), best.trial.calendar.zone(), now));
    if by_holidays && other_clock.is_some_and(|rival| rival.kept() == best.kept()) {
        return None;
    }
    let clues = [(!by_holidays, "times"), (best.zone_marks > 0, "offsets"), (best.kept() > 0, "holidays")];
    Some(Match {
        clues: clues.into_iter().filter_map(|(applies, clue)| applies.then_some(clue)).collect(),
        is_contradicted: best.holidays.is_none(),
        has_other_offsets: evidence.written.is_some() && best.zone_marks == 0,
        is_guess: by_holidays && best.kept() < HOLIDAYS_TO_KNOW,
        has_its_holidays: best.kept() >= HOLIDAYS_TO_GUESS,
        other_clock: other_clock.map(|rival| rival.exchange),
        other_currency: all
            .iter()
            .map(|rival| rival.exchange)
            .find(|rival| rival.currency != best.exchange.currency),
        exchange: best.exchange,
        trial: best.trial,
    })
}
