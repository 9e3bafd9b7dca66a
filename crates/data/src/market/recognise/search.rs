//! Finds the exchange of bars whose symbol does not name one.

use std::cmp::Reverse;

use pineforge_runtime::sort::CompactSort;
use pineforge_runtime::time::civil::{self, HOUR};

use super::clock::have_same_offsets;
use super::evidence::{SessionTrial, TimeEvidence};
use crate::instrument::catalogue::{EXCHANGES, Exchange};

/// The fewest matching holidays that count as evidence, since a single one may be chance.
const MIN_HOLIDAYS: usize = 2;
/// With no other evidence, it takes this many matching holidays to guess an exchange.
const MIN_HOLIDAYS_TO_GUESS: usize = 3;
/// With this many matching holidays, the exchange is no longer reported as a guess.
const MIN_HOLIDAYS_TO_CONFIRM: usize = 5;

/// The exchange that fits a file best, with the evidence for and against it.
pub struct ExchangeMatch {
    pub exchange: &'static Exchange,
    pub trial: SessionTrial,
    /// The kinds of evidence that point to the exchange: its times, offsets or holidays.
    pub clues: Vec<&'static str>,
    /// Whether the bars trade on one of the exchange's holidays.
    pub is_contradicted: bool,
    /// Whether the file's times have other offsets than the exchange's zone.
    pub has_other_offsets: bool,
    /// Whether a few holidays are the only evidence.
    pub is_guess: bool,
    /// Whether enough of its holidays match to confirm its hours.
    pub has_its_holidays: bool,
    /// An exchange that fits as well, but is in another time zone.
    pub other_clock: Option<&'static Exchange>,
    /// An exchange that fits as well, but trades in another currency.
    pub other_currency: Option<&'static Exchange>,
}

struct ExchangeCandidate {
    exchange: &'static Exchange,
    trial: SessionTrial,
    /// One point if the file has the offsets of the exchange's zone, and one if it names that zone.
    zone_score: u8,
    /// The number of its holidays that have no bar, or `None` if any of them has a bar.
    holidays: Option<usize>,
}

impl ExchangeCandidate {
    fn matched_holidays(&self) -> usize {
        self.holidays.filter(|&kept| kept >= MIN_HOLIDAYS).unwrap_or(0)
    }
}

/// Returns the yearly holidays of `exchange` in the years that `days` span.
pub fn holidays_in(days: &[i64], exchange: &Exchange) -> impl Iterator<Item = i64> {
    let year = |day: Option<&i64>| day.map_or(0, |&day| i64::from(civil::date(day).year()));
    (year(days.first())..=year(days.last())).flat_map(|year| exchange.holidays(year))
}

/// Finds the exchange that fits the bars best, among those that are `allowed`.
pub fn find(
    evidence: &TimeEvidence,
    allowed: impl Fn(&Exchange, &SessionTrial) -> bool,
) -> Option<ExchangeMatch> {
    let is_closed_at_weekends = evidence.trades_on_saturdays() == Some(false);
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
        let trial = evidence.test_session(
            &exchange.timezone,
            &exchange.session,
            exchange.extended_session.as_deref(),
        )?;
        let hours = &trial.calendar.hours()[0];
        // Between two weekends, a market that trades all night looks like one that never closes.
        let is_told_apart =
            is_closed_at_weekends || hours.end - hours.start < 22 * HOUR || !evidence.timeframe.is_intraday();
        // Only stock exchanges can be told by dates. The other markets have no midnight of their own, and Yahoo
        // dates them by New York's or London's.
        let can_match_dates = evidence.dates.is_none() || exchange.kind == "stock";
        let zone_score = evidence.written.as_ref().map_or(0, |written| {
            u8::from(written.agrees_with(trial.calendar.zone(), evidence.bars))
                + u8::from(written.name().is_some_and(|name| name == exchange.timezone))
        });
        let entry = ExchangeCandidate {
            exchange,
            zone_score,
            holidays: trial.count_observed_holidays(holidays_in(&trial.traded, exchange)),
            trial,
        };
        let is_shown = entry.trial.score > 0.0
            || (by_holidays && entry.trial.covers_bars && entry.matched_holidays() >= MIN_HOLIDAYS_TO_GUESS);
        // Many exchanges keep much the same hours, so a bar on a holiday rules one out unless the zone matches.
        if evidence.timeframe.is_intraday() && entry.holidays.is_none() && zone_score == 0 {
            return None;
        }
        (is_shown && is_told_apart && can_match_dates && allowed(exchange, &entry.trial)).then_some(entry)
    };
    let mut candidates: Vec<_> =
        EXCHANGES.iter().filter(|exchange| exchange.kind != "crypto").filter_map(candidate).collect();
    let top = candidates.iter().map(|entry| entry.trial.score).reduce(f64::max)?;
    let fits_best = |entry: &ExchangeCandidate| entry.trial.score >= top - 0.05;
    // Holidays outweigh a closer fit of the hours.
    let max_holidays =
        candidates.iter().filter(|entry| fits_best(entry)).map(ExchangeCandidate::matched_holidays).max()?;
    candidates.retain(|entry| fits_best(entry) || entry.matched_holidays() >= max_holidays + MIN_HOLIDAYS);
    candidates.compact_sort_by_key(|entry| {
        Reverse((entry.zone_score, entry.matched_holidays(), !entry.trial.is_stamped_at_close))
    });
    let (best, now) = (candidates.remove(0), evidence.bars[evidence.bars.len() - 1].time);

    candidates.retain(|rival| {
        let is_ruled_out = rival.holidays.is_none() && best.holidays.is_some();
        rival.zone_score == best.zone_score
            && rival.matched_holidays() + MIN_HOLIDAYS > best.matched_holidays()
            && !is_ruled_out
    });
    let other_clock = candidates
        .iter()
        .find(|rival| !have_same_offsets(rival.trial.calendar.zone(), best.trial.calendar.zone(), now));
    if by_holidays && other_clock.is_some_and(|rival| rival.matched_holidays() == best.matched_holidays()) {
        return None;
    }
    let clues = [
        (!by_holidays, "times"),
        (best.zone_score > 0, "offsets"),
        (best.matched_holidays() > 0, "holidays"),
    ];
    Some(ExchangeMatch {
        clues: clues.into_iter().filter_map(|(applies, clue)| applies.then_some(clue)).collect(),
        is_contradicted: best.holidays.is_none(),
        has_other_offsets: evidence.written.is_some() && best.zone_score == 0,
        is_guess: by_holidays && best.matched_holidays() < MIN_HOLIDAYS_TO_CONFIRM,
        has_its_holidays: best.matched_holidays() >= MIN_HOLIDAYS_TO_GUESS,
        other_clock: other_clock.map(|rival| rival.exchange),
        other_currency: candidates
            .iter()
            .map(|rival| rival.exchange)
            .find(|rival| rival.currency != best.exchange.currency),
        exchange: best.exchange,
        trial: best.trial,
    })
}
