//! Decides a file's type, zone and session, as far as the user has not stated them.

use pineforge_base::findings::{Code, Finding, Weight};
use pineforge_runtime::market::{Feed, Timeframe};
use pineforge_runtime::time::Zone;
use pineforge_runtime::time::civil::{self, DAY, MINUTE};

use super::clock::{LocalClock, have_same_offsets};
use super::evidence::{SessionTrial, TimeEvidence};
use super::{BarRole, hours, search};
use crate::instrument::catalogue::Exchange;
use crate::instrument::symbol::SymbolHint;
use crate::instrument::{InferredTick, InstrumentLayers, InstrumentSpec, ValueOrigin, is_same_family};

pub struct MarketRecogniser<'a> {
    pub evidence: &'a TimeEvidence<'a>,
    pub layers: &'a mut InstrumentLayers,
    /// The tick size of the latest bars.
    pub tick: InferredTick,
    /// Whether the file has columns for splits or dividends.
    pub has_adjustments: bool,
    /// Whether the file or the user gives a symbol, even one that says nothing of its market.
    pub has_symbol: bool,
    /// A clue from a name that was not enough to decide the market.
    pub hint: Option<SymbolHint>,
    pub role: BarRole<'a>,
    /// The weight of a finding about uncertain hours.
    pub weight: Weight,
    pub recognition: Recognition,
}

#[derive(Default)]
pub struct Recognition {
    /// The clock of times that state no zone, if it is not UTC.
    pub clock: Option<LocalClock>,
    /// Whether the bars confirm the clock on which times with no zone are read.
    pub is_clock_confirmed: bool,
    pub is_stamped_at_close: bool,
    pub reasons: Vec<String>,
    pub findings: Vec<Finding>,
}

impl<'a> MarketRecogniser<'a> {
    /// Decides the hours from the first source that applies: the stated session, the symbol, the chart, or the bars
    /// alone. `named` is the instrument that was looked up by the symbol.
    pub fn decide(mut self, named: &InstrumentSpec) -> Recognition {
        let named = named.timezone.as_deref().zip(named.session.as_deref());
        if self.layers.is_stated("session") {
            self.complete_stated_session(named);
        } else if let Some(zone) = self.zone_of_daily_opens() {
            self.set_kind("crypto");
            self.set_hours(ValueOrigin::Inferred, &zone, "24x7");
            self.recognition
                .reasons
                .push(format!("the market never closes, and its bars open at midnight in {zone}"));
        } else if !named.is_some_and(|(timezone, session)| self.try_symbol_hours(timezone, session))
            && !self.chart().is_some_and(|chart| self.try_chart_hours(chart))
        {
            self.infer_from_bars();
            self.report_name_hint();
        }
        // The advice is added last, since it depends on the type that was decided.
        let remedy = self.advice();
        self.recognition.findings.iter_mut().for_each(|finding| finding.message += &format!("; {remedy}"));
        self.recognition
    }

    /// Returns the zone at whose midnight the daily or longer bars of a round-the-clock market open, unless it is UTC.
    /// Days of UTC would close before such bars do, so a request would see their prices early.
    fn zone_of_daily_opens(&self) -> Option<String> {
        let (evidence, bars) = (self.evidence, TimeEvidence::recent(self.evidence.bars));
        let never_closes =
            evidence.trades_on_saturdays().unwrap_or(self.layers.get().kind.as_deref() == Some("crypto"));
        if evidence.timeframe.is_intraday() || !never_closes || self.layers.is_stated("timezone") {
            return None;
        }
        // The last bar may have the time of its latest trade.
        let (_, settled) = bars.split_last()?;
        let open = settled.first()?.time.rem_euclid(DAY);
        let is_regular =
            open % (15 * MINUTE) == 0 && settled.iter().all(|bar| bar.time.rem_euclid(DAY) == open);
        let (sign, minutes) =
            if open < DAY / 2 { ('-', open / MINUTE) } else { ('+', (DAY - open) / MINUTE) };
        (is_regular && open != 0).then(|| format!("UTC{sign}{:02}:{:02}", minutes / 60, minutes % 60))
    }

    /// Returns the chart, if these bars are a feed or a benchmark. Orders fill only on the chart's own bars.
    fn chart(&self) -> Option<&'a Feed> {
        match self.role {
            BarRole::Chart { .. } => None,
            BarRole::Secondary(chart) => Some(chart),
        }
    }

    /// Returns advice on how the user can state the market.
    fn advice(&self) -> String {
        let spec = self.layers.get();
        let has_exchange = spec.tickerid.as_ref().is_some_and(|id| id.contains(':'));
        let example = match (&self.hint, spec.kind.as_deref()) {
            (Some(SymbolHint::Future { future, .. }), _) => format!("{}:{}1!", future.prefix, future.root),
            (_, Some("futures")) => "CME_MINI:ES1!".into(),
            (_, Some("stock")) if self.has_futures_tick() => "CME_MINI:ES1!".into(),
            (_, Some("forex")) => "OANDA:EURUSD".into(),
            (_, Some("cfd")) => "OANDA:XAUUSD".into(),
            (_, Some("crypto")) => "BINANCE:BTCUSDT".into(),
            (_, None) if self.looks_like_forex() => "OANDA:EURUSD".into(),
            (_, None) if self.evidence.runs.len() == 1 => "BINANCE:BTCUSDT".into(),
            _ => "NYSE:IBM".to_owned(),
        };
        let is_name_useless = has_exchange || (self.has_unknown_suffix() && self.chart().is_none());
        match (self.role, is_name_useless) {
            (BarRole::Chart { .. }, false) => {
                format!("pass --preset, or --syminfo with a `tickerid` such as {example}")
            }
            (BarRole::Chart { .. }, true) => {
                "state its `timezone`, `session` and `currency` with --syminfo".into()
            }
            (BarRole::Secondary(_), false) => {
                format!("name its exchange, as in --feed {example}=FILE, for its trading hours")
            }
            (BarRole::Secondary(_), true) => {
                "check the exchange in the feed's name, and --bars-timezone".into()
            }
        }
    }

    /// Warns if the hint in the name casts doubt on the market that was inferred from the bars.
    fn report_name_hint(&mut self) {
        let (weight, text) = match &self.hint {
            Some(SymbolHint::UnknownSuffix(suffix)) => (
                Weight::Warning,
                format!(
                    "the suffix .{suffix} is of no exchange that is known, so the market is guessed from the bars"
                ),
            ),
            Some(SymbolHint::Future { future, is_marked })
                if self.chart().is_none() && self.layers.origin("type") <= ValueOrigin::Inferred =>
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
        // The finding about the name replaces an earlier one, unless that is a warning and this is only a note.
        self.recognition.findings.retain(|finding| {
            finding.code != Code::AssumedMarket || finding.weight == Weight::Warning && weight == Weight::Note
        });
        self.report_assumption(weight, &text);
    }

    /// Keeps the stated session, and infers its zone and the type if they are not known.
    fn complete_stated_session(&mut self, named: Option<(&str, &str)>) {
        let session = self.layers.resolve().session;
        if session == "24x7" {
            return;
        }
        let has_its_hours = |other: &str| other.split(':').next() == session.split(':').next();
        if let Some((timezone, _)) = named.filter(|&(_, named_session)| has_its_hours(named_session)) {
            self.set_hours(ValueOrigin::Catalogue, timezone, &session);
        }
        if self.layers.get().kind.is_none() || self.layers.get().timezone.is_none() {
            let allowed = |exchange: &Exchange, trial: &SessionTrial| {
                has_its_hours(&exchange.session) && self.is_in_stated_zone(trial)
            };
            match search::find(self.evidence, allowed) {
                Some(matched) => self.adopt_exchange(&matched),
                None if self.evidence.trades_on_saturdays() == Some(false) => {
                    self.set_kind(self.likely_kind())
                }
                None => {}
            }
        }
        if let Some(trial) = self.test_session(&self.layers.resolve().timezone, &session) {
            self.adopt_clock_and_extended_hours(&trial);
        }
    }

    /// Adopts the hours that go with the symbol. Returns false if the bars or a stated zone contradict them.
    fn try_symbol_hours(&mut self, timezone: &str, session: &str) -> bool {
        if session == "24x7" {
            self.set_hours(ValueOrigin::Catalogue, timezone, session);
            return true;
        }
        let Some(trial) = self.test_session(timezone, session).filter(|trial| self.is_in_stated_zone(trial))
        else {
            return false;
        };
        // The bars of a day with no session could not be placed at all.
        if self.evidence.trades_on_saturdays() == Some(true)
            || !(trial.covers_bars || self.evidence.timeframe.is_intraday())
        {
            self.report_assumption(
                Weight::Warning,
                "the bars trade on days when the symbol's market is shut, so its hours are not used",
            );
            return false;
        }
        self.check_holidays(timezone, session, &trial);
        self.adopt_hours(ValueOrigin::Catalogue, timezone, session, &trial);
        true
    }

    /// Warns if the bars trade on the exchange's holidays, since vendors use the same suffix for different
    /// exchanges. One stray bar on a holiday is not enough.
    fn check_holidays(&mut self, timezone: &str, session: &str, trial: &SessionTrial) {
        let Some(exchange) = Exchange::with_hours(timezone, session) else { return };
        let (traded, kept) = trial.split_holidays(search::holidays_in(&trial.traded, exchange));
        if traded.len() >= 2 && traded.len() * 3 >= kept.len() {
            let (place, count, day) = (&exchange.place, traded.len(), civil::date(traded[0]));
            let text = format!(
                "the symbol is taken to be from {place}, but the bars trade on {count} of its holidays, such as {day}"
            );
            self.report_assumption(Weight::Warning, &text);
        }
    }

    /// Adopts the chart's type and hours, and returns true, if the bars positively show those hours. Lying within
    /// them is not enough.
    fn try_chart_hours(&mut self, chart: &Feed) -> bool {
        let instrument = &chart.instrument;
        let Some(trial) = self.test_session(&instrument.timezone, &instrument.session) else { return false };
        let holidays = instrument.holidays.iter().filter_map(|date| date.parse::<jiff::civil::Date>().ok());
        let holidays = holidays
            .map(|date| civil::day_number(date.year().into(), date.month().into(), date.day().into()));
        let is_shown = match instrument.session.as_str() {
            "24x7" => self.evidence.trades_on_saturdays() != Some(false),
            // Two markets may share Christmas and New Year, but hardly a third holiday as well as all others.
            _ => {
                trial.score > 0.0
                    || (self.evidence.dates.is_some() && trial.count_observed_holidays(holidays) >= Some(3))
            }
        };
        if is_shown && self.is_in_stated_zone(&trial) {
            self.set_kind(&instrument.kind);
            self.set_hours(ValueOrigin::Chart, &instrument.timezone, &instrument.session);
            self.adopt_clock_and_extended_hours(&trial);
            return true;
        }
        false
    }

    fn infer_from_bars(&mut self) {
        let (evidence, kind) = (self.evidence, self.layers.get().kind.clone());
        let saturdays = evidence.trades_on_saturdays();
        if kind.as_deref() == Some("crypto") {
            return;
        }
        if saturdays == Some(true) {
            self.recognition
                .reasons
                .push("the bars trade through weekends, so the market never closes".into());
            self.set_kind("crypto");
            let own_midnight =
                evidence.dates.as_ref().and(evidence.written.as_ref()).and_then(|zone| zone.name());
            return self.set_hours(
                ValueOrigin::Inferred,
                own_midnight.as_deref().unwrap_or("Etc/UTC"),
                "24x7",
            );
        }
        // Dates can point only to a stock exchange, so they count for nothing else.
        let may_be_stock =
            kind.as_deref().is_none_or(|kind| is_same_family(kind, "stock")) && !self.looks_like_forex();
        // If the suffix is of an unknown exchange, dates that match a neighbour's say nothing about its hours.
        let may_be_listed = may_be_stock && !self.has_unknown_suffix();
        let allowed = |_: &Exchange, trial: &SessionTrial| {
            (may_be_listed || evidence.dates.is_none()) && self.is_in_stated_zone(trial)
        };
        match search::find(evidence, allowed) {
            Some(matched) => {
                self.adopt_exchange(&matched);
                self.adopt_hours(
                    ValueOrigin::Inferred,
                    &matched.exchange.timezone,
                    &matched.exchange.session,
                    &matched.trial,
                );
                // Almost any hours match some exchange on some clock, so holidays must confirm the clock.
                self.recognition.is_clock_confirmed &= matched.has_its_holidays;
            }
            None if evidence.timeframe.is_intraday() => self.adopt_observed_hours(saturdays.is_some()),
            None if saturdays.is_some() && evidence.bars.len() >= 5 => self.adopt_weekdays(),
            None if self.has_adjustments && evidence.timeframe != Timeframe::Days(1) => self.adopt_weekdays(),
            None => self.report_assumption(
                Weight::Note,
                "the bars do not show when the market closes, so it is taken never to close",
            ),
        }
    }

    /// Adopts the matched exchange's type, zone and currency, but not its session.
    fn adopt_exchange(&mut self, matched: &search::ExchangeMatch) {
        let (exchange, clues) = (matched.exchange, matched.clues.join(" and "));
        self.recognition.reasons.push(format!("the bars' {clues} are those of {}", exchange.place));
        if let Some((weight, doubt)) = self.match_caveat(matched) {
            self.report_assumption(
                weight,
                &format!("the bars are taken to be from {}, {doubt}", exchange.place),
            );
        }
        let currency = exchange.currency.clone().filter(|_| !self.has_unknown_suffix());
        let currencies = currency.as_ref().zip(matched.other_currency);
        if let Some((own, other)) = currencies.filter(|_| self.layers.get().currency.is_none()) {
            let message =
                format!("the currency is taken to be {own}, but the bars fit {} as well", other.place);
            self.recognition.findings.push(Code::AssumedCurrency.note(message));
        }
        self.layers
            .add(ValueOrigin::Inferred, &InstrumentSpec { session: None, currency, ..exchange.spec() });
    }

    fn has_unknown_suffix(&self) -> bool {
        matches!(self.hint, Some(SymbolHint::UnknownSuffix(_)))
    }

    /// Whether the tick is too large for an American share, which moves in cents.
    fn has_futures_tick(&self) -> bool {
        self.tick.size > 0.05 && self.layers.get().currency.as_deref() == Some("USD")
    }

    fn match_caveat(&self, matched: &search::ExchangeMatch) -> Option<(Weight, String)> {
        let (exchange, tick) = (matched.exchange, self.tick.size);
        let is_stock = exchange.kind == "stock";
        // Yahoo dates futures by New York's midnight too.
        let may_be_future = is_stock && exchange.currency.as_deref() == Some("USD") && tick > 0.05;
        let is_type_open = self.chart().is_none() && self.layers.get().kind.is_none();
        if may_be_future && is_type_open {
            return Some((Weight::Warning, format!("but move in steps of {tick}, as a future's may")));
        }
        Some(match matched.other_clock {
            _ if self.layers.is_stated("timezone") => return None,
            Some(other) => (self.weight, format!("but fit {} as well", other.place)),
            None if matched.has_other_offsets && is_stock => {
                (self.weight, "though their offsets are not its own".into())
            }
            None if matched.is_guess => (self.weight, "on the strength of a few holidays".into()),
            None if matched.is_contradicted => (self.weight, "but trade on its holidays".into()),
            None if is_type_open
                && !self.has_symbol
                && !self.has_adjustments
                && matched.clues == ["holidays"] =>
            {
                (Weight::Note, "and to be a stock's, by their holidays alone".into())
            }
            None => return None,
        })
    }

    /// Uses the most common hours of intraday bars that fit no known exchange, or reports that it cannot.
    fn adopt_observed_hours(&mut self, is_closed_at_weekends: bool) {
        let evidence = self.evidence;
        let stated = self.layers.get().timezone.clone().filter(|_| self.layers.is_stated("timezone"));
        let timezone = stated.or_else(|| evidence.written.as_ref()?.name()).filter(|_| !evidence.is_zoneless);
        let trial = timezone.as_ref().and_then(|timezone| evidence.test_session(timezone, "24x7", None));
        let session = trial.and_then(|trial| hours::most_common_session(&trial.days));
        // In a zone that is not the market's own, summer time moves the hours.
        let fits_bars = |(timezone, session): &(String, String)| {
            evidence.test_session(timezone, session, None).is_some_and(|trial| trial.fit.outside <= 0.005)
        };
        match timezone.zip(session).filter(|_| is_closed_at_weekends).filter(fits_bars) {
            Some((timezone, session)) => {
                if !session.starts_with("0000-0000") {
                    self.set_kind("stock");
                }
                self.set_hours(ValueOrigin::Inferred, &timezone, &session);
                self.report_assumption(Weight::Warning, &format!("the bars fit no known exchange, so their usual hours, {session} in {timezone}, are used"));
            }
            None if is_closed_at_weekends => self.report_assumption(
                Weight::Warning,
                "the bars stop at weekends but fit no known trading hours, so days are counted from midnight in the instrument's zone",
            ),
            None => {
                let weight = if evidence.runs.len() > 1 { Weight::Warning } else { Weight::Note };
                self.report_assumption(weight, "the bars do not show when the market closes, so it is taken never to close");
            }
        }
    }

    /// Gives whole UTC days to daily or longer bars that show only their dates. No market closes later than
    /// midnight in UTC.
    fn adopt_weekdays(&mut self) {
        let TimeEvidence { bars, timeframe, dates, .. } = self.evidence;
        let days = dates.clone().unwrap_or_else(|| {
            TimeEvidence::recent(bars).iter().map(|bar| bar.time.div_euclid(DAY)).collect()
        });
        let weekdays = hours::weekdays(days.into_iter().filter(|_| *timeframe == Timeframe::Days(1)));
        self.set_kind(self.likely_kind());
        self.set_hours(ValueOrigin::Inferred, "Etc/UTC", &format!("0000-0000:{weekdays}"));
        self.recognition.reasons.push("the bars stop at weekends".into());
        let kind = self.layers.resolve().kind;
        self.report_assumption(self.weight, &format!("nothing shows the exchange, so the type is taken to be {kind} and each day to end at midnight"));
    }

    /// Guesses the type of bars that stop at weekends, from their decimals and their volume.
    fn likely_kind(&self) -> &'static str {
        let has_volume = TimeEvidence::recent(self.evidence.bars).iter().any(|bar| bar.volume > 0.0);
        match (self.looks_like_forex(), has_volume || self.has_adjustments) {
            (true, _) => "forex",
            (false, true) => "stock",
            (false, false) => "cfd",
        }
    }

    /// Whether the bars look like a currency pair's, which are quoted in pips and have no real volume.
    fn looks_like_forex(&self) -> bool {
        let bars = TimeEvidence::recent(self.evidence.bars);
        let has_volume = bars.iter().any(|bar| bar.volume > 0.0);
        let price = bars[bars.len() - 1].close;
        let is_in_pips = self.tick.is_observed && self.tick.size <= 1e-4 && price >= 0.5;
        (is_in_pips && !self.has_adjustments)
            || (!has_volume && price < 250.0 && (self.tick.size < 0.01 || !self.tick.is_observed))
    }

    /// Adopts a market's hours, unless the bars regularly keep other hours. A file may hold only the day session,
    /// or include an auction.
    fn adopt_hours(&mut self, origin: ValueOrigin, timezone: &str, session: &str, trial: &SessionTrial) {
        let fit = trial.fit;
        let has_strays =
            fit.outside > 0.005 || (fit.auctions > 0.0 && self.extended_hours(timezone, session).is_none());
        let is_all_day = trial.calendar.hours()[0].end - trial.calendar.hours()[0].start == DAY;
        let differs = !trial.is_extended && !is_all_day && (has_strays || fit.opens.min(fit.closes) < 0.2);
        let is_better = |own: &String| {
            self.test_session(timezone, own)
                .is_some_and(|own_trial| own_trial.fit.outside <= fit.outside + 0.005)
        };
        let own = hours::most_common_session(&trial.days).filter(|_| differs && !trial.is_clock_unsure);
        match own.filter(|own| own != session).filter(is_better) {
            Some(own) => {
                self.recognition
                    .reasons
                    .push(format!("most days trade from {own}, where {session} is usual"));
                self.set_hours(ValueOrigin::Inferred, timezone, &own);
            }
            None => self.set_hours(origin, timezone, session),
        }
        self.adopt_clock_and_extended_hours(trial);
    }

    fn adopt_clock_and_extended_hours(&mut self, trial: &SessionTrial) {
        self.recognition.is_clock_confirmed = !trial.is_clock_unsure;
        self.recognition.clock = trial.clock.clone().filter(|_| trial.covers_bars);
        self.recognition.is_stamped_at_close = trial.is_stamped_at_close;
        if trial.is_extended && !self.layers.is_stated("extended_session") {
            let instrument = self.layers.resolve();
            let extended_session = self.extended_hours(&instrument.timezone, &instrument.session);
            self.layers
                .add(ValueOrigin::Inferred, &InstrumentSpec { extended_session, ..Default::default() });
            self.recognition
                .reasons
                .push("there are bars before or after the session, so its hours are extended".into());
        }
    }

    fn test_session(&self, timezone: &str, session: &str) -> Option<SessionTrial> {
        self.evidence.test_session(timezone, session, self.extended_hours(timezone, session).as_deref())
    }

    fn extended_hours(&self, timezone: &str, session: &str) -> Option<String> {
        let listed = || Exchange::with_hours(timezone, session)?.extended_session.clone();
        self.layers.get().extended_session.clone().or_else(listed).filter(|hours| !hours.is_empty())
    }

    fn is_in_stated_zone(&self, trial: &SessionTrial) -> bool {
        let stated = self.layers.get().timezone.as_ref().filter(|_| self.layers.is_stated("timezone"));
        let now = self.evidence.bars[self.evidence.bars.len() - 1].time;
        stated
            .and_then(|name| name.parse::<Zone>().ok())
            .is_none_or(|zone| have_same_offsets(&zone, trial.calendar.zone(), now))
    }

    fn set_kind(&mut self, kind: &str) {
        self.layers
            .add(ValueOrigin::Inferred, &InstrumentSpec { kind: Some(kind.into()), ..Default::default() });
    }

    fn set_hours(&mut self, origin: ValueOrigin, timezone: &str, session: &str) {
        let (timezone, session) = (Some(timezone.into()), Some(session.into()));
        self.layers.add(origin, &InstrumentSpec { timezone, session, ..Default::default() });
    }

    /// Reports that the market is assumed. Only the first such finding is kept, since it causes any that follow.
    fn report_assumption(&mut self, weight: Weight, text: &str) {
        if !self.recognition.findings.iter().any(|finding| finding.code == Code::AssumedMarket) {
            self.recognition.findings.push(Code::AssumedMarket.with_weight(weight, text));
        }
    }
}
