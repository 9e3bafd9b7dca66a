//! Decides a file's type, zone and session, as far as the user has not stated them.

use pineforge_runtime::market::{Feed, Timeframe};
use pineforge_runtime::time::Zone;
use pineforge_runtime::time::civil::{self, DAY};

use super::clock::{LocalClock, are_alike};
use super::evidence::{Evidence, Trial};
use super::{hours, search};
use crate::findings::{Code, Finding, Weight};
use crate::instrument::catalogue::{EXCHANGES, Exchange};
use crate::instrument::{InstrumentSpec, Layers, Origin, Tick, is_same_family};

pub struct Scheduler<'a> {
    pub evidence: &'a Evidence<'a>,
    pub layers: &'a mut Layers,
    /// Of the latest bars.
    pub tick: Tick,
    /// Whether the file has columns for splits or dividends.
    pub has_adjustments: bool,
    /// Whether orders fill on the bars, as they do on the chart's.
    pub is_traded: bool,
    /// How the user can settle a doubt, such as "pass --preset".
    pub remedy: &'a str,
    /// How much a doubt about the hours matters.
    pub weight: Weight,
    pub outcome: Outcome,
}

#[derive(Default)]
pub struct Outcome {
    /// The clock of times that state no zone, if it is not UTC.
    pub clock: Option<LocalClock>,
    /// Whether the bars showed which clock those times are on.
    pub is_clock_shown: bool,
    pub reasons: Vec<String>,
    pub findings: Vec<Finding>,
}

impl Scheduler<'_> {
    /// `named` has the hours that go with the symbol, and `chart` is given for a feed.
    pub fn run(mut self, named: &InstrumentSpec, chart: Option<&Feed>) -> Outcome {
        let named = named.timezone.as_deref().zip(named.session.as_deref());
        if self.layers.is_stated("session") {
            self.keep_stated(named);
        } else if !named.is_some_and(|(timezone, session)| self.take_named(timezone, session))
            && !chart.is_some_and(|chart| self.take_charts(chart))
        {
            self.go_by_bars();
        }
        self.outcome
    }

    /// A stated session may still leave its zone and the type open.
    fn keep_stated(&mut self, named: Option<(&str, &str)>) {
        let session = self.layers.resolve().session;
        if session == "24x7" {
            return;
        }
        let has_its_hours = |other: &str| other.split(':').next() == session.split(':').next();
        if let Some((timezone, _)) = named.filter(|&(_, usual)| has_its_hours(usual)) {
            self.set_hours(Origin::Catalogue, timezone, &session);
        }
        if self.layers.get().kind.is_none() || self.layers.get().timezone.is_none() {
            let allowed = |exchange: &Exchange, trial: &Trial| {
                has_its_hours(&exchange.session) && self.is_in_stated_zone(trial)
            };
            match search::find(self.evidence, allowed) {
                Some(found) => self.take_match(&found),
                None if self.evidence.trades_on_saturdays() == Some(false) => {
                    self.set_kind(self.likely_kind())
                }
                None => {}
            }
        }
        if let Some(trial) = self.trial(&self.layers.resolve().timezone, &session) {
            self.take_clock_and_extension(&trial);
        }
    }

    fn take_named(&mut self, timezone: &str, session: &str) -> bool {
        if session == "24x7" {
            self.set_hours(Origin::Catalogue, timezone, session);
            return true;
        }
        let Some(trial) = self.trial(timezone, session).filter(|trial| self.is_in_stated_zone(trial)) else {
            return false;
        };
        // The bars of a day with no session could not be placed at all.
        if self.evidence.trades_on_saturdays() == Some(true)
            || !(trial.holds || self.evidence.timeframe.is_intraday())
        {
            self.doubt(
                Weight::Warning,
                "the bars trade on days when the symbol's market is shut, so its hours are not used",
            );
            return false;
        }
        self.adopt(Origin::Catalogue, timezone, session, &trial);
        true
    }

    fn take_charts(&mut self, chart: &Feed) -> bool {
        let instrument = &chart.instrument;
        let Some(trial) = self.trial(&instrument.timezone, &instrument.session) else { return false };
        let holidays = instrument.holidays.iter().filter_map(|date| date.parse::<jiff::civil::Date>().ok());
        let holidays = holidays
            .map(|date| civil::day_number(date.year().into(), date.month().into(), date.day().into()));
        let is_shown = match instrument.session.as_str() {
            "24x7" => self.evidence.trades_on_saturdays() != Some(false),
            // Two markets may share Christmas and New Year, but hardly a third holiday as well as all others.
            _ => {
                trial.score > 0.0
                    || (self.evidence.dates.is_some() && trial.holidays_kept(holidays) >= Some(3))
            }
        };
        if is_shown && self.is_in_stated_zone(&trial) {
            self.set_kind(&instrument.kind);
            self.set_hours(Origin::Chart, &instrument.timezone, &instrument.session);
            self.take_clock_and_extension(&trial);
            return true;
        }
        false
    }

    fn go_by_bars(&mut self) {
        let (evidence, kind) = (self.evidence, self.layers.get().kind.clone());
        let saturdays = evidence.trades_on_saturdays();
        if kind.as_deref() == Some("crypto") {
            return;
        }
        if saturdays == Some(true) {
            self.outcome.reasons.push("the bars trade through weekends, so the market never closes".into());
            self.set_kind("crypto");
            let own_midnight =
                evidence.dates.as_ref().and(evidence.written.as_ref()).and_then(|zone| zone.name());
            return self.set_hours(Origin::Inferred, own_midnight.as_deref().unwrap_or("Etc/UTC"), "24x7");
        }
        // Dates can point only to a stock exchange, so they count for nothing else.
        let may_be_stock =
            kind.as_deref().is_none_or(|kind| is_same_family(kind, "stock")) && !self.looks_like_forex();
        let allowed = |_: &Exchange, trial: &Trial| {
            (may_be_stock || evidence.dates.is_none()) && self.is_in_stated_zone(trial)
        };
        match search::find(evidence, allowed) {
            Some(found) => {
                self.take_match(&found);
                self.adopt(Origin::Inferred, &found.exchange.timezone, &found.exchange.session, &found.trial);
            }
            None if evidence.timeframe.is_intraday() => self.take_own_hours(saturdays.is_some()),
            None if saturdays.is_some() && evidence.bars.len() >= 5 => self.take_weekdays(),
            None if self.has_adjustments && evidence.timeframe != Timeframe::Days(1) => self.take_weekdays(),
            None => self.doubt(
                Weight::Note,
                "the bars do not show when the market closes, so it is taken never to close",
            ),
        }
    }

    /// Takes all of the exchange that was found but its session.
    fn take_match(&mut self, found: &search::Match) {
        let (exchange, clues) = (found.exchange, found.clues.join(" and "));
        self.outcome.reasons.push(format!("the bars' {clues} are those of {}", exchange.place));
        if let Some((weight, doubt)) = self.doubt_about(found) {
            self.doubt(weight, &format!("the bars are taken to be from {}, {doubt}", exchange.place));
        }
        let currencies = exchange.currency.as_ref().zip(found.other_currency);
        if let Some((own, other)) = currencies.filter(|_| self.layers.get().currency.is_none()) {
            let message =
                format!("the currency is taken to be {own}, but the bars fit {} as well", other.place);
            self.outcome.findings.push(Code::AssumedCurrency.note(format!("{message}; {}", self.remedy)));
        }
        self.layers.add(Origin::Inferred, &InstrumentSpec { session: None, ..exchange.spec() });
    }

    fn doubt_about(&self, found: &search::Match) -> Option<(Weight, String)> {
        let (exchange, tick) = (found.exchange, self.tick.size);
        let is_stock = exchange.kind == "stock";
        // Yahoo dates futures by New York's midnight too.
        let may_be_future = is_stock && exchange.currency.as_deref() == Some("USD") && tick > 0.05;
        if may_be_future && self.is_traded && self.layers.get().kind.is_none() {
            return Some((Weight::Warning, format!("but move in steps of {tick}, as a future's may")));
        }
        Some(match found.other_clock {
            _ if self.layers.is_stated("timezone") => return None,
            Some(other) => (self.weight, format!("but fit {} as well", other.place)),
            None if found.has_other_offsets && is_stock => {
                (self.weight, "though their offsets are not its own".into())
            }
            None if found.is_guess => (self.weight, "on the strength of a few holidays".into()),
            None if found.is_contradicted && self.evidence.dates.is_some() => {
                (Weight::Note, "but trade on its holidays".into())
            }
            None => return None,
        })
    }

    /// For intraday bars that fit no known exchange.
    fn take_own_hours(&mut self, rests_at_weekends: bool) {
        let evidence = self.evidence;
        let stated = self.layers.get().timezone.clone().filter(|_| self.layers.is_stated("timezone"));
        let timezone = stated.or_else(|| evidence.written.as_ref()?.name()).filter(|_| !evidence.is_zoneless);
        let trial = timezone.as_ref().and_then(|timezone| evidence.trial(timezone, "24x7", None));
        let session = trial.and_then(|trial| hours::usual_session(&trial.days));
        // In a zone that is not the market's own, summer time moves the hours.
        let holds = |(timezone, session): &(String, String)| {
            evidence.trial(timezone, session, None).is_some_and(|it| it.fit.outside <= 0.005)
        };
        match timezone.zip(session).filter(|_| rests_at_weekends).filter(holds) {
            Some((timezone, session)) => {
                if !session.starts_with("0000-0000") {
                    self.set_kind("stock");
                }
                self.set_hours(Origin::Inferred, &timezone, &session);
                self.doubt(Weight::Warning, &format!("the bars fit no known exchange, so their usual hours, {session} in {timezone}, are used"));
            }
            None if rests_at_weekends => self.doubt(
                Weight::Warning,
                "the bars stop at weekends but fit no known trading hours, so days are counted from midnight in the instrument's zone",
            ),
            None => {
                let weight = if evidence.runs.len() > 1 { Weight::Warning } else { Weight::Note };
                self.doubt(weight, "the bars do not show when the market closes, so it is taken never to close");
            }
        }
    }

    /// For daily or longer bars that show nothing but their days. No market closes later than midnight in UTC.
    fn take_weekdays(&mut self) {
        let Evidence { bars, timeframe, dates, .. } = self.evidence;
        let days = dates
            .clone()
            .unwrap_or_else(|| Evidence::recent(bars).iter().map(|bar| bar.time.div_euclid(DAY)).collect());
        let weekdays = hours::weekdays(days.into_iter().filter(|_| *timeframe == Timeframe::Days(1)));
        self.set_kind(self.likely_kind());
        self.set_hours(Origin::Inferred, "Etc/UTC", &format!("0000-0000:{weekdays}"));
        self.outcome.reasons.push("the bars stop at weekends".into());
        let kind = self.layers.resolve().kind;
        self.doubt(self.weight, &format!("nothing shows the exchange, so the type is taken to be {kind} and each day to end at midnight"));
    }

    /// Of bars that stop at weekends, by their digits and their volume.
    fn likely_kind(&self) -> &'static str {
        let has_volume = Evidence::recent(self.evidence.bars).iter().any(|bar| bar.volume > 0.0);
        match (self.looks_like_forex(), has_volume || self.has_adjustments) {
            (true, _) => "forex",
            (false, true) => "stock",
            (false, false) => "cfd",
        }
    }

    /// Currencies are quoted in pips, and have no real volume.
    fn looks_like_forex(&self) -> bool {
        let bars = Evidence::recent(self.evidence.bars);
        let has_volume = bars.iter().any(|bar| bar.volume > 0.0);
        let price = bars[bars.len() - 1].close;
        let is_in_pips = self.tick.observed && self.tick.size <= 1e-4 && price >= 0.5;
        (is_in_pips && !self.has_adjustments)
            || (!has_volume && price < 250.0 && (self.tick.size < 0.01 || !self.tick.observed))
    }

    /// Takes a market's hours, unless the bars regularly keep others. They may hold only the day session, or an auction.
    fn adopt(&mut self, origin: Origin, timezone: &str, session: &str, trial: &Trial) {
        let fit = trial.fit;
        let has_strays =
            fit.outside > 0.005 || (fit.auctions > 0.0 && self.extended_hours(timezone, session).is_none());
        let is_all_day = trial.calendar.hours()[0].end - trial.calendar.hours()[0].start == DAY;
        let differs = !trial.is_extended && !is_all_day && (has_strays || fit.opens.min(fit.closes) < 0.2);
        let is_better =
            |own: &String| self.trial(timezone, own).is_some_and(|it| it.fit.outside <= fit.outside + 0.005);
        let own = hours::usual_session(&trial.days).filter(|_| differs && !trial.is_clock_unsure);
        match own.filter(|own| own != session).filter(is_better) {
            Some(own) => {
                self.outcome.reasons.push(format!("most days trade from {own}, where {session} is usual"));
                self.set_hours(Origin::Inferred, timezone, &own);
            }
            None => self.set_hours(origin, timezone, session),
        }
        self.take_clock_and_extension(trial);
    }

    fn take_clock_and_extension(&mut self, trial: &Trial) {
        self.outcome.is_clock_shown = !trial.is_clock_unsure;
        self.outcome.clock = trial.clock.clone().filter(|_| trial.holds);
        if trial.is_extended && !self.layers.is_stated("extended_session") {
            let instrument = self.layers.resolve();
            let extended_session = self.extended_hours(&instrument.timezone, &instrument.session);
            self.layers.add(Origin::Inferred, &InstrumentSpec { extended_session, ..Default::default() });
            self.outcome
                .reasons
                .push("there are bars before or after the session, so its hours are extended".into());
        }
    }

    fn trial(&self, timezone: &str, session: &str) -> Option<Trial> {
        self.evidence.trial(timezone, session, self.extended_hours(timezone, session).as_deref())
    }

    fn extended_hours(&self, timezone: &str, session: &str) -> Option<String> {
        let listed = || {
            EXCHANGES
                .iter()
                .find(|it| it.timezone == timezone && it.session == session)?
                .extended_session
                .clone()
        };
        self.layers.get().extended_session.clone().or_else(listed).filter(|hours| !hours.is_empty())
    }

    fn is_in_stated_zone(&self, trial: &Trial) -> bool {
        let stated = self.layers.get().timezone.as_ref().filter(|_| self.layers.is_stated("timezone"));
        let now = self.evidence.bars[self.evidence.bars.len() - 1].time;
        stated
            .and_then(|name| name.parse::<Zone>().ok())
            .is_none_or(|zone| are_alike(&zone, trial.calendar.zone(), now))
    }

    fn set_kind(&mut self, kind: &str) {
        self.layers.add(Origin::Inferred, &InstrumentSpec { kind: Some(kind.into()), ..Default::default() });
    }

    fn set_hours(&mut self, origin: Origin, timezone: &str, session: &str) {
        let (timezone, session) = (Some(timezone.into()), Some(session.into()));
        self.layers.add(origin, &InstrumentSpec { timezone, session, ..Default::default() });
    }

    /// The first doubt is the cause of any that follow, so it alone is reported.
    fn doubt(&mut self, weight: Weight, text: &str) {
        if !self.outcome.findings.iter().any(|finding| finding.code == Code::AssumedMarket) {
            self.outcome
                .findings
                .push(Code::AssumedMarket.weighing(weight, format!("{text}; {}", self.remedy)));
        }
    }
}
