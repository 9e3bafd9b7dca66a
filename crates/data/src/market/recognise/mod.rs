//! Recognises a file's market from its name, its symbol, its offsets and its bars.
//!
//! `evidence` tests one market's hours against the bars, with the help of `hours`, `clock` and `stamps`. `search`
//! tests those of every exchange, `recogniser` decides, and `closures` finds the holidays. All of this happens
//! before the file is cut to the requested range.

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

pub use clock::{LocalClock, WrittenZone};
pub use hours::BarRun;
pub use stamps::open_of_stamp;

use super::input::{BarInput, calendar, midnight_dates};
use crate::bars::TimeBasis;
use crate::instrument::symbol::SymbolHint;
use crate::instrument::{InstrumentSpec, ValueOrigin, infer_tick, is_same_family, symbol};
use evidence::TimeEvidence;
use recogniser::{MarketRecogniser, Recognition};

/// The part that a file's bars play in the run.
#[derive(Clone, Copy)]
pub enum BarRole<'a> {
    Chart {
        has_feeds: bool,
    },
    /// A feed or a benchmark, with the chart that it accompanies.
    Secondary(&'a Feed),
}

impl BarInput {
    /// Decides the type, the zone and the session, and converts times with no zone from the clock that fits them.
    pub(super) fn recognise_hours(&mut self, timeframe: Timeframe, role: BarRole) -> Result<()> {
        let (table, runs) = (&self.table, self.runs(timeframe));
        let (written, recent) = (WrittenZone::of(table), TimeEvidence::recent(&table.bars));
        let local = |time: i64| time + written.as_ref().map_or(0, |zone| zone.offset(time));
        let dates = midnight_dates(recent, local).filter(|_| !timeframe.is_intraday());
        let is_zoneless = table.times == TimeBasis::Zoneless && !self.has_stated_zone;
        let evidence =
            TimeEvidence { bars: &table.bars, timeframe, runs: &runs, written, dates, is_zoneless };

        let saturdays = evidence.trades_on_saturdays();
        let (named, reason) = self.look_up_symbol(saturdays);
        let hint = self.hint().filter(|_| named.kind.is_none());
        self.reasons.extend(reason);
        let labels = &table.labels;
        let has_symbol = self.layers.get().tickerid.is_some() || labels.symbol.is_some();
        self.layers
            .add(ValueOrigin::Catalogue, &InstrumentSpec { timezone: None, session: None, ..named.clone() });

        // Daily bars need their hours only to be lined up with those of other markets.
        let needs_hours = !matches!(role, BarRole::Chart { has_feeds: false });
        let recogniser = MarketRecogniser {
            evidence: &evidence,
            tick: infer_tick(&recent[recent.len().saturating_sub(60)..], timeframe.is_intraday()),
            has_adjustments: !table.adjustments.is_empty(),
            layers: &mut self.layers,
            has_symbol,
            hint,
            role,
            weight: if needs_hours || timeframe.is_intraday() { Weight::Warning } else { Weight::Note },
            recognition: Recognition::default(),
        };
        let Recognition { clock, is_clock_confirmed, is_stamped_at_close, reasons, findings } =
            recogniser.decide(&named);
        self.is_closed_at_weekends = saturdays == Some(false);
        self.reasons.extend(reasons);
        self.findings.extend(findings);
        self.runs = runs;
        self.is_clock_confirmed = is_clock_confirmed && clock.is_none();
        if let Some(clock) =
            clock.filter(|clock| self.table.bars.iter().all(|bar| clock.is_valid_time(bar.time)))
        {
            self.table.bars.iter_mut().for_each(|bar| bar.time = clock.instant(bar.time));
            self.runs.iter_mut().for_each(|run| {
                *run = BarRun { first: clock.instant(run.first), last: clock.instant(run.last) }
            });
            self.reasons
                .push(format!("the times state no zone, and fit the session as times of {}", clock.name));
            self.record.treatment.clock = Some(clock.name.clone());
            // Brokers differ in the days on which they change their clocks.
            (self.is_clock_confirmed, self.clock) =
                (is_clock_confirmed && !clock.is_metatrader(), Some(clock.name));
        }
        if is_stamped_at_close {
            self.record.treatment.last_close_stamp = self.table.bars.last().map(|bar| bar.time);
            stamps::move_to_opens(&mut self.table.bars, timeframe, &calendar(&self.layers.resolve())?);
            self.runs = self.runs(timeframe);
            let message = "the bars are stamped with their close, so each was moved to its open; --as-given keeps the stamps";
            self.findings.push(Code::IrregularBars.note(message));
        }
        Ok(())
    }

    /// Finds the holidays and half days of an exchange. Forex and CFDs keep their schedule through them.
    pub(super) fn recognise_closures(&mut self, timeframe: Timeframe) -> Result<()> {
        let instrument = self.layers.resolve();
        let is_known = self.layers.origin("session") > ValueOrigin::Default && instrument.session != "24x7";
        if !is_known || ["forex", "cfd", "crypto"].contains(&instrument.kind.as_str()) {
            return Ok(());
        }
        let calendar = calendar(&instrument)?;
        let days = hours::group_by_day(self.runs.iter().copied(), timeframe.millis(), &calendar);
        let traded: Vec<i64> = match timeframe {
            Timeframe::Days(1) => self
                .table
                .bars
                .iter()
                .map(|bar| calendar.trading_day(calendar.bar_start(bar.time, timeframe)))
                .collect(),
            _ => days.iter().map(|day| day.day).collect(),
        };
        let mut inferred = InstrumentSpec::default();
        if !self.layers.is_stated("holidays") {
            inferred.holidays =
                Some(closures::holidays(&traded, &instrument, &calendar)).filter(|dates| !dates.is_empty());
        }
        if !self.layers.is_stated("half_days") && !days.is_empty() {
            inferred.half_days =
                Some(closures::half_days(&days, &instrument, &calendar)).filter(|dates| !dates.is_empty());
        }
        self.reasons
            .extend(inferred.holidays.is_some().then(|| "trading days without bars are holidays".into()));
        self.reasons
            .extend(inferred.half_days.is_some().then(|| "days whose bars end early are half days".into()));
        let special = closures::special_sessions(&days, &calendar);
        if !special.is_empty() && !self.layers.is_stated("half_days") && !self.layers.is_stated("holidays") {
            self.reasons.push("bars on a day that is usually shut are a special session".into());
            inferred.half_days.get_or_insert_default().extend(special);
        }
        self.layers.add(ValueOrigin::Inferred, &inferred);
        Ok(())
    }

    pub(super) fn runs(&self, timeframe: Timeframe) -> Vec<BarRun> {
        if timeframe.is_intraday() { hours::runs(&self.table.bars, timeframe.millis()) } else { Vec::new() }
    }

    /// Looks up the instrument by the first useful name: the ticker id, Yahoo's ticker, the symbol column or the
    /// file's name. Returns it with the reason to report, or an empty spec if it contradicts the stated type.
    fn look_up_symbol(&self, trades_on_saturdays: Option<bool>) -> (InstrumentSpec, Option<String>) {
        let (labels, current) = (&self.table.labels, self.layers.get());
        // Only a name that is known to be a symbol becomes the ticker id, since requests are matched by that.
        let nameless = |spec| InstrumentSpec { tickerid: None, ..spec };
        let of_id = |id: &String| Some((format!("the symbol {id}"), nameless(symbol::look_up(id)?)));
        let of_yahoo = |ticker: &String| (format!("the ticker {ticker}"), symbol::look_up_yahoo(ticker));
        let of_file = |name: &String| {
            Some(("the file's name".into(), symbol::look_up_file_name(name, trades_on_saturdays)?))
        };
        let is_clear =
            |name: &&String| !matches!(symbol::hint(name), Some(SymbolHint::Future { is_marked: true, .. }));
        let looked_up = (current.tickerid.as_ref().and_then(of_id))
            .or_else(|| labels.yahoo_ticker.as_ref().map(of_yahoo))
            .or_else(|| labels.symbol.as_ref().filter(is_clear).and_then(of_id))
            .or_else(|| self.file_name.as_ref().filter(is_clear).and_then(of_file));
        let agrees = |(_, spec): &(String, InstrumentSpec)| {
            current
                .kind
                .as_ref()
                .zip(spec.kind.as_ref())
                .is_none_or(|(stated, named)| is_same_family(stated, named))
        };
        let Some((name, spec)) = looked_up.filter(agrees) else { return Default::default() };
        let reason = spec.kind.as_ref().filter(|_| current.kind.is_none()).map(|kind| {
            let description = spec.description.clone().unwrap_or_else(|| format!("the type {kind}"));
            let place = spec.timezone.as_ref().map(|zone| format!(", in {zone}")).unwrap_or_default();
            format!("{name} stands for {description}{place}")
        });
        (InstrumentSpec { tickerid: spec.tickerid.filter(|_| current.tickerid.is_none()), ..spec }, reason)
    }

    fn hint(&self) -> Option<SymbolHint> {
        let labels = &self.table.labels;
        [&labels.yahoo_ticker, &labels.symbol, &self.file_name]
            .into_iter()
            .flatten()
            .find_map(|name| symbol::hint(name))
    }
}
