//! Decides a file's type, zone and session, as far as the user has not stated them.

use pineforge_base::findings::{Code, Finding, Weight};
use pineforge_runtime::market::{Feed, Timeframe};
use pineforge_runtime::time::Zone;
use pineforge_runtime::time::civil::{self, DAY};

use super::clock::{LocalClock, are_alike};
use super::evidence::{Evidence, Trial};
use super::{Role, hours, search};
use crate::instrument::catalogue::Exchange;
use crate::instrument::symbol::Hint;
use crate::instrument::{InstrumentSpec, Layers, Origin, Tick, is_same_family};

pub struct Recogniser<'a> {
    pub evidence: &'a Evidence<'a>,
    pub layers: &'a mut Layers,
    /// Of the latest bars.
    pub tick: Tick,
    /// Whether the file has columns for splits or dividends.
    pub has_adjustments: bool,
    /// Whether the file or the user gives a symbol, even one that says nothing of its market.
    pub has_symbol: bool,
    /// What a name that settles nothing suggests.
    pub hint: Option<Hint>,
    pub role: Role<'a>,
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
    pub is_stamped_at_close: bool,
    pub reasons: Vec<String>,
    pub findings: Vec<Finding>,
}

impl<'a> Recogniser<'a> {
    /// `named` has the hours that go with the symbol.
    pub fn decide(mut self, named: &InstrumentSpec) -> Outcome {
        let named = named.timezone.as_deref().zip(named.session.as_deref());
        if self.layers.is_stated("session") {
            self.keep_stated(named);
        } else if !named.is_some_and(|(timezone, session)| self.take_named(timezone, session))
            && !self.chart().is_some_and(|chart| self.take_charts(chart))
        {
            self.go_by_bars();
            self.doubt_name();
        }
        // Only now is it known what sort of market the remedy must suit.
        let remedy = self.remedy();
        self.outcome.findings.iter_mut().for_each(|finding| finding.message += &format!("; {remedy}"));
        self.outcome
    }

    /// The chart that the bars are a feed of. Orders fill only on the chart's own.
    fn chart(&self) -> Option<&'a Feed> {
        match self.role {
            Role::Chart { .. } => None,
            Role::Beside(chart) => Some(chart),
        }
    }

    /// How the user can settle a doubt.
    fn remedy(&self) -> String {
        let known = self.layers.get();
        let has_exchange = known.tickerid.as_ref().is_some_and(|id| id.contains(':'));
        let example = match (&self.hint, known.kind.as_deref()) {
            (Some(Hint::Future { future, .. }), _) => format!("{}:{}1!", future.prefix, future.root),
            (_, Some("futures")) => "CME_MINI:ES1!".into(),
            (_, Some("stock")) if self.moves_like_a_future() => "CME_MINI:ES1!".into(),
            (_, Some("forex")) => "OANDA:EURUSD".into(),
            (_, Some("cfd")) => "OANDA:XAUUSD".into(),
            (_, Some("crypto")) => "BINANCE:BTCUSDT".into(),
            (_, None) if self.looks_like_forex() => "OANDA:EURUSD".into(),
            (_, None) if self.evidence.streaks.len() == 1 => "BINANCE:BTCUSDT".into(),
            _ => "NYSE:IBM".to_owned(),
        };
        let is_past_naming = has_exchange || (self.has_unknown_suffix() && self.chart().is_none());
        match (self.role, is_past_naming) {
            (Role::Chart { .. }, false) => {
                format!("pass --preset, or --syminfo with a `tickerid` such as {example}")
            }
            (Role::Chart { .. }, true) => {
                "state its `timezone`, `session` and `currency` with --syminfo".into()
            }
            (Role::Beside(_), false) => {
                format!("name its exchange, as in --feed {example}=FILE, for its trading hours")
            }
            (Role::Beside(_), true) => "check the exchange in the feed's name, and --bars-timezone".into(),
        }
    }

    /// A name that the bars were not read by may still speak against them.
    fn doubt_name(&mut self) {
        let (weight, text) = match &self.hint {
            Some(Hint::UnknownSuffix(suffix)) => (
                Weight::Warning,
                format!(
                    "the suffix .{suffix} is of no exchange that is known, so the market is guessed from the bars"
                ),
            ),
            Some(Hint::Future { future, is_marked })
                if self.chart().is_none() && self.layers.origin("type") <= Origin::Inferred =>
            {
                let kind = self.layers.resolve().kind;
                // These are the names of coins too, and a future of unknown size has its own finding.
                if ["crypto", "futures"].contains(&kind.as_str()) {
                    return;
                }
                let text = format!(
                    "the type is taken to be {kind}, but {} is also the root of {} futures",
                    future.root, future.description
                );
                (if *is_marked { Weight::Warning } else { Weight::Note }, text)
            }
            _ => return,
        };
        // The name tells more than another doubt does, unless that one weighs more.
        self.outcome.findings.retain(|finding| {
            finding.code != Code::AssumedMarket || finding.weight == Weight::Warning && weight == Weight::Note
        });
        self.doubt(weight, &text);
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
        self.check_holidays(timezone, session, &trial);
        self.adopt(Origin::Catalogue, timezone, session, &trial);
        true
    }

    /// Vendors use the same suffix for different exchanges. One stray bar on a holiday shows nothing.
    fn check_holidays(&mut self, timezone: &str, session: &str, trial: &Trial) {
        let Some(exchange) = Exchange::with_hours(timezone, session) else { return };
        let (traded, kept) = trial.split_holidays(search::holidays_in(&trial.traded, exchange));
        if traded.len() >= 2 && traded.len() * 3 >= kept.len() {
            let (place, count, day) = (&exchange.place, traded.len(), civil::date(traded[0]));
            let text = format!(
                "the symbol is taken to be from {place}, but the bars trade on {count} of its holidays, such as {day}"
            );
            self.doubt(Weight::Warning, &text);
        }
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
        // A neighbour's dates say nothing of the hours of an exchange that the catalogue lacks.
        let may_be_listed = may_be_stock && !self.has_unknown_suffix();
        let allowed = |_: &Exchange, trial: &Trial| {
            (may_be_listed || evidence.dates.is_none()) && self.is_in_stated_zone(trial)
        };
        match search::find(evidence, allowed) {
            Some(found) => {
                self.take_match(&found);
                self.adopt(Origin::Inferred, &found.exchange.timezone, &found.exchange.session, &found.trial);
                // On some clock, almost any hours are some exchange's.
                self.outcome.is_clock_shown &= found.has_its_holidays;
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
        let currency = exchange.currency.clone().filter(|_| !self.has_unknown_suffix());
        let currencies = currency.as_ref().zip(found.other_currency);
        if let Some((own, other)) = currencies.filter(|_| self.layers.get().currency.is_none()) {
            let message =
                format!("the currency is taken to be {own}, but the bars fit {} as well", other.place);
            self.outcome.findings.push(Code::AssumedCurrency.note(message));
        }
        self.layers.add(Origin::Inferred, &InstrumentSpec { session: None, currency, ..exchange.spec() });
    }

    fn has_unknown_suffix(&self) -> bool {
        matches!(self.hint, Some(Hint::UnknownSuffix(_)))
    }

    /// American shares move in cents.
    fn moves_like_a_future(&self) -> bool {
        self.tick.size > 0.05 && self.layers.get().currency.as_deref() == Some("USD")
    }

    fn doubt_about(&self, found: &search::Match) -> Option<(Weight, String)> {
        let (exchange, tick) = (found.exchange, self.tick.size);
        let is_stock = exchange.kind == "stock";
        // Yahoo dates futures by New York's midnight too.
        let may_be_future = is_stock && exchange.currency.as_deref() == Some("USD") && tick > 0.05;
        let is_type_open = self.chart().is_none() && self.layers.get().kind.is_none();
        if may_be_future && is_type_open {
            return Some((Weight::Warning, format!("but move in steps of {tick}, as a future's may")));
        }
        Some(match found.other_clock {
            _ if self.layers.is_stated("timezone") => return None,
            Some(other) => (self.weight, format!("but fit {} as well", other.place)),
            None if found.has_other_offsets && is_stock => {
                (self.weight, "though their offsets are not its own".into())
            }
            None if found.is_guess => (self.weight, "on the strength of a few holidays".into()),
            None if found.is_contradicted => (self.weight, "but trade on its holidays".into()),
            None if is_type_open
                && !self.has_symbol
                && !self.has_adjustments
                && found.clues == ["holidays"] =>
            {
                (Weight::Note, "and to be a stock's, by their holidays alone".into())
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
                let weight = if evidence.streaks.len() > 1 { Weight::Warning } else { Weight::Note };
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
        self.outcome.is_stamped_at_close = trial.is_stamped_at_close;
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
        let listed = || Exchange::with_hours(timezone, session)?.extended_session.clone();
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
            self.outcome.findings.push(Code::AssumedMarket.weighing(weight, text));
        }
    }
}
