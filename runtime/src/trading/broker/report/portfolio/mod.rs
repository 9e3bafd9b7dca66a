//! The results of a portfolio, from those of its legs and from their value at each close of the timeline.
//!
//! A broker that never trades stands on the timeline, and its account takes the portfolio's equity as its balance at
//! each close. So every figure comes from the same code as a single run's.

mod correlation;

use std::sync::Arc;

pub use correlation::Correlations;
use serde::{Deserialize, Serialize};

use super::account::CashFlows;
use super::{
    AccountDetail, AccountNotes, AccountReport, EquityCurve, EquityMetrics, EquityStretch, Metrics, Notes,
    ResultParts, Results, Score, Trade, TradingView, defined, statistics,
};
use crate::base::heap::Heap;
use crate::trading::broker::account::EquityState;
use crate::trading::broker::ledger::TradeRecord;
use crate::trading::broker::order::OrderKind;
use crate::trading::broker::tally::TradeTally;
use crate::trading::broker::units::PriceSpan;
use crate::trading::broker::{Account, Broker, FillData, LegValue, Options, Settings, Side, StrategyView};

/// What a portfolio holds at the end of a trading day.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct DayExposure {
    /// When the day's last bar of the timeline opens.
    pub time_ms: i64,
    /// The value of the longs and of the shorts, in percent of the equity.
    pub long_pct: f64,
    pub short_pct: f64,
    pub positions: u32,
}

/// What is recorded of a portfolio while it runs.
pub struct PortfolioHistory {
    timeline: Broker,
    account: Account,
    /// The time at which each of the timeline's bars closes.
    closes: Vec<i64>,
    /// The legs' total at each close so far.
    totals: Vec<LegValue>,
    /// For each close, how much lower the equity would be with every leg that closed then at its bar's worst price.
    dips: Vec<f64>,
    /// The leg of each closed trade, in closing order, with the timeline's bar on which it closed.
    closings: Vec<(u32, u32)>,
    /// Each leg's profit at the end of each day, day after day, if correlations are wanted.
    daily_profits: Option<Vec<f64>>,
}

/// A leg that has finished its run.
#[derive(Clone, Copy)]
pub struct FinishedLeg<'a> {
    pub strategy: StrategyView<'a>,
    pub heap: &'a Heap,
}

impl PortfolioHistory {
    pub fn new(settings: &Settings, options: &Options, timeline: &Arc<FillData>, closes: &[i64]) -> Self {
        let (mut broker, mut account) = (Broker::default(), Account::default());
        account.reset(settings, &timeline.chart.instrument.currency);
        broker.reset(settings, options, timeline, &mut account);
        broker.bar_index = closes.len() - 1;
        let (totals, closes) = (Vec::with_capacity(closes.len()), closes.to_vec());
        Self {
            timeline: broker,
            account,
            dips: vec![0.0; closes.len()],
            closes,
            totals,
            closings: Vec::new(),
            daily_profits: None,
        }
    }

    pub fn keep_daily_profits(&mut self) {
        self.daily_profits = Some(Vec::new());
    }

    /// The time of the next close to record, if there is one.
    pub fn next_close(&self) -> Option<i64> {
        self.closes.get(self.totals.len()).copied()
    }

    pub fn bars_recorded(&self) -> usize {
        self.totals.len()
    }

    pub fn record_close(&mut self, total: LegValue, leg_profits: impl Iterator<Item = f64>) {
        if self.daily_profits.is_some() && self.ends_day(self.totals.len()) {
            self.daily_profits.get_or_insert_default().extend(leg_profits);
        }
        self.totals.push(total);
    }

    /// Notes how far below their closes the legs' values were inside the bars that they have just walked.
    pub fn record_dip(&mut self, dip: f64) {
        self.dips.get_mut(self.totals.len()).into_iter().for_each(|total| *total += dip);
    }

    pub fn record_closed_trade(&mut self, leg: usize) {
        self.closings.push((leg as u32, self.totals.len().min(self.closes.len() - 1) as u32));
    }

    /// Whether the timeline's `bar` is tradable and the last of its day.
    fn ends_day(&self, bar: usize) -> bool {
        let is_last =
            bar + 1 == self.closes.len() || self.timeline.data.day_starts().binary_search(&(bar + 1)).is_ok();
        is_last && bar >= self.timeline.first_tradable
    }

    fn day_ends(&self) -> impl Iterator<Item = usize> {
        (0..self.totals.len()).filter(|&bar| self.ends_day(bar))
    }

    fn view(&self) -> StrategyView<'_> {
        StrategyView { broker: &self.timeline, account: &self.account }
    }

    /// Gives the timeline's account the balance at each close, which is the capital plus `profit`.
    fn set_balances(&mut self, profit: fn(&LegValue) -> f64) {
        let capital = self.account.initial_capital;
        let state = |total| EquityState { balance: capital + profit(total), ..EquityState::default() };
        self.account.history = self.totals.iter().map(state).enumerate().collect();
        self.account.state = self.totals.last().map(state).unwrap_or_default();
    }

    /// The leg and the index among that leg's trades of each trade: the closed in closing order, and then the open.
    fn trade_order(&self, legs: &[Option<FinishedLeg>]) -> Vec<(usize, usize)> {
        let open = legs.iter().enumerate().flat_map(|(leg, finished)| {
            std::iter::repeat_n(leg, finished.map_or(0, |leg| leg.strategy.ledger.lots.trade_count()))
        });
        let mut counts = vec![0; legs.len()];
        let number = |leg: usize| {
            counts[leg] += 1;
            (leg, counts[leg] - 1)
        };
        self.closings.iter().map(|&(leg, _)| leg as usize).chain(open).map(number).collect()
    }

    /// All the trades in that order, each with the portfolio's net profit after it.
    fn records(&self, legs: &[Option<FinishedLeg>]) -> Vec<TradeRecord> {
        let open: Vec<Vec<_>> =
            legs.iter().map(|leg| leg.iter().flat_map(|leg| leg.strategy.open_records()).collect()).collect();
        let mut net_profit = 0.0;
        let record = |(leg, index): (usize, usize)| {
            let closed = legs[leg].map_or(&[][..], |leg| &leg.strategy.broker.ledger.closed);
            let record = closed.get(index).copied().unwrap_or_else(|| open[leg][index - closed.len()]);
            net_profit += record.profit;
            TradeRecord { net_profit, ..record }
        };
        self.trade_order(legs).into_iter().map(record).collect()
    }

    /// The leg of each trade of [`Self::results`].
    pub fn trade_legs(&self, legs: &[Option<FinishedLeg>]) -> Vec<u32> {
        self.trade_order(legs).into_iter().map(|(leg, _)| leg as u32).collect()
    }

    /// The results by TradingView's rules, as far as those apply to several symbols.
    pub fn results(&mut self, legs: &[Option<FinishedLeg>], parts: ResultParts) -> Results {
        let (all, capital) = (self.records(legs), self.account.initial_capital);
        let records: [_; 2] = all.split_at(self.closings.len()).into();
        let mut tallies = [TradeTally::default(); 3];
        for record in records[0] {
            for tally in [0, 1 + usize::from(record.side == Side::Short)] {
                tallies[tally].add(record, record.percent(record.profit));
            }
        }
        let summary = statistics::summary(records, self.totals.len());
        let score = Score { summary, tradingview: self.tester_metrics(legs, &tallies) };
        let metrics = (parts.metrics || parts.equity_curve).then(|| {
            let [all, longs, shorts] = statistics::by_side(records, &tallies, capital);
            self.set_balances(|total| total.profit);
            let equity = EquityMetrics {
                time_in_market_pct: defined(self.mean_over_bars(|_, total| (total.positions > 0).into())),
                open_pl: score.tradingview.open_pl,
                ..self.view().equity_metrics(score.summary.net_pnl, None)
            };
            Metrics { all, longs, shorts, equity, tradingview: score.tradingview.clone() }
        });
        Results {
            score,
            notes: total_notes(legs),
            trades: if parts.trades { self.trades(legs, &all) } else { Vec::new() },
            metrics,
            equity_curve: parts.equity_curve.then(|| self.equity_curve()),
            ..Results::default()
        }
    }

    fn tester_metrics(&mut self, legs: &[Option<FinishedLeg>], tallies: &[TradeTally; 3]) -> TradingView {
        self.set_balances(|total| total.profit - total.open_profit);
        let (capital, extremes) = (self.account.initial_capital, &mut self.account.extremes);
        for (total, (_, closed)) in self.totals.iter().zip(&self.account.history) {
            let balance = capital + total.profit;
            (extremes.peak, extremes.trough) =
                (extremes.peak.max(closed.balance), extremes.trough.min(balance));
            extremes.observe(&EquityState { balance, ..*closed }, PriceSpan::at(0.0));
        }
        let strategies = || legs.iter().flatten().map(|leg| leg.strategy);
        let total = |figure: &dyn Fn(StrategyView) -> f64| strategies().map(figure).sum::<f64>() + 0.0;
        let [all, longs, shorts] =
            [(0, None), (1, Some(Side::Long)), (2, Some(Side::Short))].map(|(tally, side)| {
                let is_counted = |leg: &StrategyView| side.is_none_or(|side| leg.ledger.side() == side);
                let open_fees = total(&|leg| if is_counted(&leg) { leg.account.open_fees } else { 0.0 });
                statistics::from_tally(&tallies[tally], open_fees, capital)
            });
        let open_pl = total(&|leg| leg.openprofit());
        TradingView {
            all,
            longs,
            shorts,
            open_trades: total(&|leg| leg.opentrades()) as u64,
            open_pl,
            open_pl_pct: defined(open_pl / self.account.state.balance * 100.0),
            max_contracts_held: strategies().map(|leg| leg.max_contracts_held_all()).fold(0.0, f64::max),
            margin_calls: strategies().map(|leg| leg.margin_calls()).sum(),
            ..self.view().tester_metrics(tallies)
        }
    }

    fn trades(&self, legs: &[Option<FinishedLeg>], records: &[TradeRecord]) -> Vec<Trade> {
        let list = |leg: &Option<FinishedLeg>| {
            let trades = leg.map(|FinishedLeg { strategy, heap }| {
                strategy.trades([&strategy.ledger.closed, &strategy.open_records().collect::<Vec<_>>()], heap)
            });
            trades.unwrap_or_default().into_iter()
        };
        let mut by_leg: Vec<_> = legs.iter().map(list).collect();
        let merged = self.trade_order(legs).into_iter().filter_map(|(leg, _)| by_leg[leg].next());
        let number = |(index, (mut trade, record)): (usize, (Trade, &TradeRecord))| {
            // The end of a leg's bars shows only once its next bar has failed to come.
            if record.exit.label.kind == OrderKind::EndOfBars {
                trade.exit_time = self.timeline.time(self.closings[index].1 as usize).max(trade.exit_time);
            }
            Trade { n: index as u64 + 1, cumulative_pnl: record.net_profit, ..trade }
        };
        merged.zip(records).enumerate().map(number).collect()
    }

    fn equity_curve(&self) -> EquityCurve {
        let stretch = |total: &LegValue| EquityStretch {
            bars: 1,
            has_position: true,
            balance: self.account.initial_capital + (total.profit - total.open_profit),
        };
        let open_profits = self.totals.iter().map(|total| total.open_profit).collect();
        EquityCurve { stretches: self.totals.iter().map(stretch).collect(), open_profits }
    }

    /// The mean of a share over the tradable bars, in percent.
    fn mean_over_bars(&self, share: impl Fn(usize, &LegValue) -> f64) -> f64 {
        let bars = self.view().tradable_bars();
        bars.clone().map(|bar| share(bar, &self.totals[bar])).sum::<f64>() / bars.len() as f64 * 100.0
    }

    fn share_of_equity(&self, value: f64, total: &LegValue) -> f64 {
        let equity = self.account.initial_capital + total.profit;
        if equity > 0.0 && total.positions > 0 { value.max(0.0) / equity } else { 0.0 }
    }

    /// The account's report. `wanted` lists bars of the timeline for `equity_at`.
    pub fn account_report(
        &mut self,
        legs: &[Option<FinishedLeg>],
        detail: AccountDetail,
        wanted: &[usize],
    ) -> AccountReport {
        self.set_balances(|total| total.profit);
        let (cash_flows, capital) = (self.cash_flows(legs), self.account.initial_capital);
        let is_gone = |bar: &usize| capital + self.totals[*bar].profit + cash_flows.total_at(*bar) <= 0.0;
        let ruined_at = (0..self.totals.len()).find(is_gone).filter(|_| capital > 0.0);
        let deepest_dip = self.deepest_dip(&cash_flows);
        self.timeline.ledger.closed = self.records(legs);
        let mut report = self.view().report_until_ruin(detail, wanted, cash_flows, ruined_at);
        let entries = || legs.iter().flatten().flat_map(|leg| leg.strategy.entry_times());
        if let Some(ruin) = ruined_at {
            report.score.trades = entries().filter(|&time| time < self.closes[ruin]).count() as u64;
        }
        if let Some(risk) = report.risk.as_mut().filter(|_| !report.bars.is_empty()) {
            let mean = |figure: &dyn Fn(&LegValue) -> f64| {
                self.mean_over_bars(|bar, total| {
                    if ruined_at.is_some_and(|ruin| bar >= ruin) { 0.0 } else { figure(total) }
                })
            };
            let long = mean(&|total| self.share_of_equity(total.long, total));
            let short = mean(&|total| self.share_of_equity(total.short, total));
            (risk.exposure_pct, risk.net_exposure_pct) = (long + short, long - short);
            risk.time_in_market_pct = mean(&|total| (total.positions > 0).into());
            risk.max_drawdown_inside_bars_pct = risk.max_drawdown_pct.max(deepest_dip * 100.0);
        }
        let first = entries().min().map(|time| self.closes.partition_point(|&close| close <= time));
        let is_open = self.totals.last().is_some_and(|total| total.positions > 0);
        let last = if is_open {
            Some(self.timeline.bar_index)
        } else {
            self.closings.last().map(|last| last.1 as usize)
        };
        let active_bars = first.zip(last).map(|(first, last)| (first.max(report.bars.start).min(last), last));
        let notes = AccountNotes { active_bars, ..total_account_notes(legs) };
        AccountReport { notes: (detail >= AccountDetail::Risk).then(|| notes.into()), ..report }
    }

    /// The deepest fall from a peak, as a share, if the legs were always at their worst at the same moment.
    fn deepest_dip(&self, cash_flows: &CashFlows) -> f64 {
        let (mut peak, mut deepest) = (self.account.initial_capital, 0.0_f64);
        for (bar, (total, dip)) in self.totals.iter().zip(&self.dips).enumerate() {
            let equity = self.account.initial_capital + total.profit + cash_flows.total_at(bar);
            deepest = deepest.max(1.0 - (equity - dip) / peak);
            peak = peak.max(equity);
        }
        deepest.min(1.0)
    }

    /// The legs' payments, each on the timeline's bar that closes with its own.
    fn cash_flows(&self, legs: &[Option<FinishedLeg>]) -> CashFlows {
        let of_leg = |FinishedLeg { strategy, .. }: &FinishedLeg| {
            let (mut payments, chart) = (strategy.payments(), &strategy.data.chart);
            let calendar = (!payments.is_empty()).then(|| strategy.data.calendar());
            for ((bar, _), calendar) in payments.iter_mut().zip(calendar.iter().cycle()) {
                let close = calendar.bar_close(&chart.bars, *bar, chart.timeframe);
                *bar = self.closes.partition_point(|&time| time < close).min(self.closes.len() - 1);
            }
            payments
        };
        CashFlows::new(legs.iter().flatten().flat_map(of_leg).collect())
    }

    pub fn daily_exposure(&self) -> Vec<DayExposure> {
        let day = |bar: usize| {
            let total = &self.totals[bar];
            let [long_pct, short_pct] =
                [total.long, total.short].map(|value| self.share_of_equity(value, total) * 100.0);
            DayExposure {
                time_ms: self.timeline.time(bar),
                long_pct,
                short_pct,
                positions: total.positions as u32,
            }
        };
        self.day_ends().map(day).collect()
    }

    /// The correlations of the legs' daily profits, each as a share of the portfolio's equity.
    pub fn correlations(&self, legs: usize) -> Correlations {
        let capital = self.account.initial_capital;
        let at_ends = self.day_ends().map(|bar| capital + self.totals[bar].profit);
        // With no capital, profits are compared as they are.
        let equities: Vec<_> = [capital]
            .into_iter()
            .chain(at_ends)
            .map(|equity| if capital > 0.0 { equity } else { 1.0 })
            .collect();
        Correlations::new(self.daily_profits.as_deref().unwrap_or_default(), legs, &equities)
    }
}

impl StrategyView<'_> {
    /// The time of the bar on which each trade was entered.
    fn entry_times(self) -> impl Iterator<Item = i64> {
        let (broker, ledger) = (self.broker, &self.broker.ledger);
        let entries =
            ledger.closed.iter().map(|record| record.entry).chain(ledger.lots.trades().map(|lot| lot.entry));
        entries.map(move |entry| broker.time(entry.bar as usize))
    }
}

fn total_notes(legs: &[Option<FinishedLeg>]) -> Notes {
    let mut total = Notes::default();
    for notes in legs.iter().flatten().map(|leg| leg.strategy.notes()) {
        total.refused_orders.add(&notes.refused_orders);
        total.ambiguous_exits += notes.ambiguous_exits;
        total.bar_magnifier_enabled |= notes.bar_magnifier_enabled;
        total.magnifier_sub_bars_total += notes.magnifier_sub_bars_total;
        total.magnifier_sample_ticks_total += notes.magnifier_sample_ticks_total;
    }
    total
}

/// Positions and orders belong to one symbol, so only the legs' own notes have them.
fn total_account_notes(legs: &[Option<FinishedLeg>]) -> AccountNotes {
    let mut total = AccountNotes::default();
    for FinishedLeg { strategy, .. } in legs.iter().flatten() {
        total.open_profit += strategy.openprofit();
        total.refused_orders.add(&strategy.journal.refusals);
        total.margin_calls += strategy.margin_calls();
        total.reduced_orders += strategy.journal.reduced_orders;
        total.path_mattered |= strategy.journal.path_mattered;
    }
    total
}
