//! Recognises a file's market from its name, its symbol, its offsets and its bars.
//!
//! `evidence` tries a market's hours on the bars, `search` tries those of every exchange, `recogniser`
//! decides, and `closures` finds the holidays. All look at the whole file, before any range is cut from it.

mod clock;
mod closures;
mod evidence;
mod hours;
mod recogniser;
mod search;
mod stamps;

use pineforge_base::error::Result;
use pineforge_base::findings::{Code, Weight};
use pineforge_runtime::market::{Feed, Timeframe};

pub use clock::WrittenZone;
pub use hours::Streak;

use super::input::{Input, calendar, midnights};
use crate::bars::Times;
use crate::instrument::symbol::Hint;
use crate::instrument::{InstrumentSpec, Origin, infer_tick, is_same_family, symbol};
use evidence::Evidence;
use recogniser::{Outcome, Recogniser};

/// What the bars are for.
#[derive(Clone, Copy)]
pub enum Role<'a> {
    Chart {
        has_feeds: bool,
    },
    /// A feed or a benchmark.
    Beside(&'a Feed),
}

impl Input {
    /// Settles the type, the zone and the session, and reads times that state no zone on the market's clock.
    pub(super) fn recognise_hours(&mut self, timeframe: Timeframe, role: Role) -> Result<()> {
        let (table, streaks) = (&self.table, self.streaks(timeframe));
        let (written, recent) = (WrittenZone::of(table), Evidence::recent(&table.bars));
        let local = |time: i64| time + written.as_ref().map_or(0, |zone| zone.offset(time));
        let dates = midnights(recent, local).filter(|_| !timeframe.is_intraday());
        let is_zoneless = table.times == Times::Zoneless && !self.has_stated_clock;
        let evidence =
            Evidence { bars: &table.bars, timeframe, streaks: &streaks, written, dates, is_zoneless };

        let saturdays = evidence.trades_on_saturdays();
        let (named, reason) = self.look_up_symbol(saturdays);
        let hint = self.hint().filter(|_| named.kind.is_none());
        self.reasons.extend(reason);
        let labels = &table.labels;
        let has_symbol = self.layers.get().tickerid.is_some() || labels.symbol.is_some();
        self.layers
            .add(Origin::Catalogue, &InstrumentSpec { timezone: None, session: None, ..named.clone() });

        // Daily bars need their hours only to be lined up with those of other markets.
        let needs_hours = !matches!(role, Role::Chart { has_feeds: false });
        let recogniser = Recogniser {
            evidence: &evidence,
            tick: infer_tick(&recent[recent.len().saturating_sub(60)..], timeframe.is_intraday()),
            has_adjustments: !table.adjustments.is_empty(),
            layers: &mut self.layers,
            has_symbol,
            hint,
            role,
            weight: if needs_hours || timeframe.is_intraday() { Weight::Warning } else { Weight::Note },
            outcome: Outcome::default(),
        };
        let Outcome { clock, is_clock_shown, is_stamped_at_close, reasons, findings } =
            recogniser.decide(&named);
        self.rests_at_weekends = saturdays == Some(false);
        self.reasons.extend(reasons);
        self.findings.extend(findings);
        self.streaks = streaks;
        self.is_clock_shown = is_clock_shown && clock.is_none();
        if let Some(clock) = clock.filter(|clock| self.table.bars.iter().all(|bar| clock.shows(bar.time))) {
            self.table.bars.iter_mut().for_each(|bar| bar.time = clock.instant(bar.time));
            self.streaks.iter_mut().for_each(|streak| {
                *streak = Streak { first: clock.instant(streak.first), last: clock.instant(streak.last) }
            });
            self.reasons
                .push(format!("the times state no zone, and fit the session as times of {}", clock.name));
            // Brokers differ in the days on which they change their clocks.
            (self.is_clock_shown, self.clock) = (is_clock_shown && !clock.is_brokers(), Some(clock.name));
        }
        if is_stamped_at_close {
            stamps::move_to_opens(&mut self.table.bars, timeframe, &calendar(&self.layers.resolve())?);
            self.streaks = self.streaks(timeframe);
            let message = "the bars are stamped with their close, so each was moved to its open; --as-given keeps the stamps";
            self.findings.push(Code::IrregularBars.note(message));
        }
        Ok(())
    }

    /// Finds the holidays and half days of an exchange. Forex and CFDs keep their schedule through them.
    pub(super) fn recognise_closures(&mut self, timeframe: Timeframe) -> Result<()> {
        let instrument = self.layers.resolve();
        let is_known = self.layers.origin("session") > Origin::Default && instrument.session != "24x7";
        if !is_known || ["forex", "cfd", "crypto"].contains(&instrument.kind.as_str()) {
            return Ok(());
        }
        let calendar = calendar(&instrument)?;
        let days = hours::days(self.streaks.iter().copied(), timeframe.millis(), &calendar);
        let traded: Vec<i64> = match timeframe {
            Timeframe::Days(1) => self
                .table
                .bars
                .iter()
                .map(|bar| calendar.trading_day(calendar.bar_start(bar.time, timeframe)))
                .collect(),
            _ => days.iter().map(|day| day.day).collect(),
        };
        let mut found = InstrumentSpec::default();
        if !self.layers.is_stated("holidays") {
            found.holidays =
                Some(closures::holidays(&traded, &instrument, &calendar)).filter(|it| !it.is_empty());
        }
        if !self.layers.is_stated("half_days") && !days.is_empty() {
            found.half_days =
                Some(closures::half_days(&days, &instrument, &calendar)).filter(|it| !it.is_empty());
        }
        self.reasons
            .extend(found.holidays.is_some().then(|| "trading days without bars are holidays".into()));
        self.reasons
            .extend(found.half_days.is_some().then(|| "days whose bars end early are half days".into()));
        let special = closures::special_sessions(&days, &calendar);
        if !special.is_empty() && !self.layers.is_stated("half_days") && !self.layers.is_stated("holidays") {
            self.reasons.push("bars on a day that is usually shut are a special session".into());
            found.half_days.get_or_insert_default().extend(special);
        }
        self.layers.add(Origin::Inferred, &found);
        Ok(())
    }

    pub(super) fn streaks(&self, timeframe: Timeframe) -> Vec<Streak> {
        if timeframe.is_intraday() {
            hours::streaks(&self.table.bars, timeframe.millis())
        } else {
            Vec::new()
        }
    }

    /// What the first of the file's names that means anything says, unless the user has said otherwise.
    /// It comes with the reason to give.
    fn look_up_symbol(&self, trades_on_saturdays: Option<bool>) -> (InstrumentSpec, Option<String>) {
        let (labels, known) = (&self.table.labels, self.layers.get());
        // Only a name that is known to be a symbol becomes the ticker id, since requests are matched by that.
        let nameless = |spec| InstrumentSpec { tickerid: None, ..spec };
        let of_id = |id: &String| Some((format!("the symbol {id}"), nameless(symbol::look_up(id)?)));
        let of_yahoo = |ticker: &String| (format!("the ticker {ticker}"), symbol::of_yahoo(ticker));
        let of_file = |name: &String| {
            Some(("the file's name".into(), symbol::of_file_name(name, trades_on_saturdays)?))
        };
        let is_clear =
            |name: &&String| !matches!(symbol::hint(name), Some(Hint::Future { is_marked: true, .. }));
        let found = (known.tickerid.as_ref().and_then(of_id))
            .or_else(|| labels.yahoo_ticker.as_ref().map(of_yahoo))
            .or_else(|| labels.symbol.as_ref().filter(is_clear).and_then(of_id))
            .or_else(|| self.file_name.as_ref().filter(is_clear).and_then(of_file));
        let agrees = |(_, spec): &(String, InstrumentSpec)| {
            known
                .kind
                .as_ref()
                .zip(spec.kind.as_ref())
                .is_none_or(|(stated, named)| is_same_family(stated, named))
        };
        let Some((name, spec)) = found.filter(agrees) else { return Default::default() };
        let reason = spec.kind.as_ref().filter(|_| known.kind.is_none()).map(|kind| {
            let what = spec.description.clone().unwrap_or_else(|| format!("the type {kind}"));
            let place = spec.timezone.as_ref().map(|zone| format!(", in {zone}")).unwrap_or_default();
            format!("{name} stands for {what}{place}")
        });
        (InstrumentSpec { tickerid: spec.tickerid.filter(|_| known.tickerid.is_none()), ..spec }, reason)
    }

    fn hint(&self) -> Option<Hint> {
        let labels = &self.table.labels;
        [&labels.yahoo_ticker, &labels.symbol, &self.file_name]
            .into_iter()
            .flatten()
            .find_map(|name| symbol::hint(name))
    }
}
