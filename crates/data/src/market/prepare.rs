//! Turns a file's rows into the bars and the instrument that a run uses.

use pineforge_base::error::Result;
use pineforge_base::findings::{Code, Finding};
use pineforge_base::format::count;
use pineforge_runtime::market::{Bar, Calendar, Feed, Instrument, Ticker, Timeframe};
use pineforge_runtime::time::civil::HOUR;

use super::actions::{self, CorporateActions};
use super::input::{BarInput, calendar};
use super::recognise::BarRole;
use super::{MarketLoader, anomalies};
use crate::bars::TimeBasis;
use crate::bars::cells::format_time;
use crate::instrument::{
    InferredTick, InstrumentSpec, ValueOrigin, catalogue, infer_share_tick, infer_tick, is_share,
};

impl MarketLoader<'_> {
    /// Recognises the market, and repairs and adjusts the bars. The input's layers must already hold the values
    /// that the user has stated.
    pub(super) fn prepare(
        &self,
        input: &mut BarInput,
        timeframe: Timeframe,
        role: BarRole,
    ) -> Result<CorporateActions> {
        if self.request.as_given {
            input.runs = input.runs(timeframe);
            input.move_dates_to_opens(&calendar(&input.layers.resolve())?, timeframe);
            input.resolve_tick(|bars, _| infer_tick(bars, timeframe.is_intraday()));
            return Ok(CorporateActions::default());
        }
        input.repair_zero_prices();
        input.recognise_hours(timeframe, role)?;
        let calendar = calendar(&input.layers.resolve())?;
        input.move_dates_to_opens(&calendar, timeframe);
        input.repair_live_row(&calendar, timeframe);
        input.recognise_closures(timeframe)?;
        let actions = input.apply_actions(timeframe);
        input.resolve_tick_and_lot_step(timeframe);
        input.findings.extend(input.assumed_currency_finding());
        Ok(actions)
    }
}

impl BarInput {
    fn apply_actions(&mut self, timeframe: Timeframe) -> CorporateActions {
        let rows = std::mem::take(&mut self.table.adjustments);
        self.record.treatment.remember(&self.table.bars, &rows);
        let mut actions = actions::apply(&mut self.table.bars, &rows, timeframe.is_intraday());
        self.record.note_actions(&actions);
        let (splits, dividends) = (actions.splits.len(), count(actions.dividends.len() as u64, "dividend"));
        let reasons = [
            (
                actions.splits_applied > 0,
                format!("the prices were adjusted for {}", count(actions.splits_applied as u64, "split")),
            ),
            (
                splits > actions.splits_applied,
                format!(
                    "the prices already allow for {}",
                    count((splits - actions.splits_applied) as u64, "split")
                ),
            ),
            (
                actions.was_dividend_adjusted,
                format!(
                    "with no `Adj Close` of their own, the prices allowed for {dividends}, which were taken out"
                ),
            ),
            (!actions.dividends.is_empty(), format!("the account receives or owes {dividends}")),
        ];
        self.reasons.extend(reasons.into_iter().filter_map(|(applies, reason)| applies.then_some(reason)));
        self.findings.append(&mut actions.findings);
        actions
    }

    /// Infers the tick size and the lot step, where they are not known.
    fn resolve_tick_and_lot_step(&mut self, timeframe: Timeframe) {
        let (instrument, is_intraday) = (self.layers.resolve(), timeframe.is_intraday());
        let is_listed = self.layers.origin("session") == ValueOrigin::Catalogue;
        self.resolve_tick(|bars, price| match instrument.kind.as_str() {
            kind if is_share(kind) => {
                // American shares of a dollar or more are quoted in cents.
                let is_american = instrument.timezone == "America/New_York" && price >= 1.0;
                let inferred = infer_share_tick(bars, is_intraday);
                if is_american && (is_listed || !inferred.is_observed || inferred.size < 0.01) {
                    InferredTick { size: 0.01, is_observed: true }
                } else {
                    inferred
                }
            }
            // Yahoo's rates are the inverses of quotes. Brokers quote tenths of a pip.
            "forex" => Some(infer_tick(bars, is_intraday))
                .filter(|inferred| inferred.is_observed || price < 0.2)
                .unwrap_or(InferredTick {
                    size: if price >= 20.0 { 0.001 } else { 0.00001 },
                    is_observed: true,
                }),
            _ => infer_tick(bars, is_intraday),
        });
        let ticker = Ticker::parse(&instrument.tickerid);
        let origin = self.layers.origin("mincontract");
        let is_replaceable = matches!(origin, ValueOrigin::Default | ValueOrigin::Exchange)
            || origin == ValueOrigin::Sidecar && self.has_exchange_lot_step;
        if ticker.prefix() == "BINANCE" && is_replaceable && !instrument.base_currency.is_empty() {
            let step = catalogue::binance_lot_step(ticker.name(), &instrument.base_currency);
            self.layers.replace_lot_step(ValueOrigin::Catalogue, step);
            self.reasons
                .push("the lot step is the one that TradingView has for Binance, not Binance's own".into());
        } else if instrument.mincontract == 1.0 {
            self.layers
                .add(ValueOrigin::Inferred, &InstrumentSpec { mincontract: Some(1.0), ..Default::default() });
        }
    }

    /// Infers the tick size from the bars and their last price, unless it is known.
    fn resolve_tick(&mut self, infer: impl FnOnce(&[Bar], f64) -> InferredTick) {
        if self.layers.origin("mintick") > ValueOrigin::Inferred {
            return;
        }
        let bars = &self.table.bars;
        let InferredTick { size, is_observed } = infer(bars, bars[bars.len() - 1].close);
        self.layers.add(ValueOrigin::Inferred, &InstrumentSpec { mintick: Some(size), ..Default::default() });
        self.findings.extend((!is_observed).then(|| {
            Code::AssumedTick.warning(format!(
                "the prices lie on no grid of ticks, as happens when they are adjusted, so a tick size of {size} was \
                 assumed; set `mintick` with --syminfo"
            ))
        }));
    }

    /// Moves the bars into a feed, and returns it with all the findings about them. Each finding names the file.
    pub(super) fn finish(
        &mut self,
        instrument: Instrument,
        timeframe: Timeframe,
    ) -> Result<(Feed, Vec<Finding>)> {
        let feed = Feed { instrument, timeframe, bars: std::mem::take(&mut self.table.bars) };
        let (calendar, mut findings) = (calendar(&feed.instrument)?, std::mem::take(&mut self.findings));
        findings.extend(self.assumed_zone_finding(&feed, &calendar));
        findings.extend(
            self.outside_hours_finding(&feed, &calendar)
                .or_else(|| self.closed_day_finding(&feed, &calendar)),
        );
        findings.extend(anomalies::check_feed(&feed, &calendar, &self.runs, self.is_closed_at_weekends));
        findings
            .iter_mut()
            .for_each(|finding| finding.message = format!("{}: {}", self.name, finding.message));
        Ok((feed, findings))
    }

    /// Reports a currency that is only assumed. Crypto is exempt, since most coins are priced in dollars of some
    /// kind.
    fn assumed_currency_finding(&self) -> Option<Finding> {
        if self.layers.get().currency.as_deref() == Some("GBX") && !self.layers.is_stated("currency") {
            let message = "the prices are taken to be in pence, though London also quotes in pounds, dollars and euros; \
                set `currency` with --syminfo";
            let is_doubted = self.findings.iter().any(|finding| finding.code == Code::AssumedCurrency);
            return (!is_doubted).then(|| Code::AssumedCurrency.note(message));
        }
        let message = "nothing shows the currency, so it is taken to be USD; set `currency` with --syminfo";
        let is_unknown =
            self.layers.origin("currency") == ValueOrigin::Default && self.layers.resolve().kind != "crypto";
        is_unknown.then(|| Code::AssumedCurrency.warning(message))
    }

    fn assumed_zone_finding(&self, feed: &Feed, calendar: &Calendar) -> Option<Finding> {
        let trades_in_utc = self.layers.origin("timezone") > ValueOrigin::Inferred
            && calendar.zone().offset(feed.bars[0].time) == 0;
        let is_known =
            self.has_stated_zone || self.is_clock_confirmed || (trades_in_utc && self.clock.is_none());
        let clock = self.clock.as_deref().unwrap_or("UTC");
        let message =
            format!("times with no zone were read as {clock}; if they are not, pass --bars-timezone");
        (self.table.times == TimeBasis::Zoneless && !is_known).then(|| Code::AssumedZone.warning(message))
    }

    /// Warns if an hour or more of intraday bars lies wholly on a day with no session.
    fn closed_day_finding(&self, feed: &Feed, calendar: &Calendar) -> Option<Finding> {
        let kept = feed.bars[0].time..=feed.bars[feed.bars.len() - 1].time;
        let run = self.runs.iter().filter(|run| kept.contains(&run.first)).find(|run| {
            let day = calendar.trading_day(run.first);
            run.last + feed.timeframe.millis() - run.first >= HOUR
                && !calendar.is_trading_day(day)
                && calendar.trading_day(run.last) == day
        })?;
        Some(Code::TradingHours.warning(format!(
            "the bars from {} lie on a day when the market is shut, so daily and longer bars leave them out; give that \
             day's hours in `half_days` with --syminfo, and keep it out of `holidays`",
            format_time(run.first)
        )))
    }

    /// Warns if more than 2% of the intraday bars lie outside the trading hours.
    fn outside_hours_finding(&self, feed: &Feed, calendar: &Calendar) -> Option<Finding> {
        let (bars, step) = (&feed.bars, feed.timeframe.millis());
        let (mut first, mut outside) = (None, 0);
        for run in self.runs.iter().filter(|_| feed.instrument.session != "24x7") {
            let mut time = run.first.max(bars[0].time);
            while time <= run.last.min(bars[bars.len() - 1].time) {
                let stretch = calendar.extended_span_at(time);
                if !stretch.is_open {
                    // The first bar after a close may hold its auction, and the last before an open runs into it.
                    let reopens = if calendar.is_open(stretch.until) {
                        stretch.until - step + 1
                    } else {
                        stretch.until
                    };
                    let [from, until] = [time.max(stretch.from + 1), reopens.min(run.last + 1)]
                        .map(|limit| bars.partition_point(|bar| bar.time < limit));
                    outside += until.saturating_sub(from);
                    first = first.or((from < until).then(|| bars[from].time));
                }
                time = stretch.until;
            }
        }
        let message = format!(
            "{outside} of {} bars lie outside the trading hours, the first at {}; check the instrument's `session` and \
             `timezone`, and --bars-timezone",
            bars.len(),
            format_time(first?)
        );
        (outside * 50 > bars.len()).then(|| Code::TradingHours.warning(message))
    }
}
