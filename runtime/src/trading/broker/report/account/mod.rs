//! The account report, which shows what a trader would have had: equity with open profit, over the tradable bars.
//!
//! The figures are true only of a run without [`Departures`]. The engine simulates any other run again under
//! [`Options::for_account`](crate::trading::broker::Options::for_account). `docs/metrics.md` defines them.

mod benchmark;
mod cash_flows;
mod curve;
mod drawdown;
mod holding_costs;
mod notes;
mod risk;

use std::ops::Range;

use benchmark::Benchmark;
pub(super) use cash_flows::CashFlows;
pub use cash_flows::Payments;
use curve::AccountCurve;
pub use notes::{AccountNotes, VolumeExcess};
use serde::{Deserialize, Serialize};

use super::equity::{YEAR, growth_rate};
use super::{AccountRisk, AccountScore};
use crate::base::heap::Heap;
use crate::base::site::SiteId;
use crate::trading::broker::{PricePath, StrategyView};

/// How much of an [`AccountReport`] to work out. Each level includes those before it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum AccountDetail {
    #[default]
    Nothing,
    Score,
    /// `risk`, `notes` and `equity_at`, which take a pass over the bars.
    Risk,
    Days,
    /// `equity` and `benchmark`, which have a number for every bar.
    Curves,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct AccountReport {
    pub score: AccountScore,
    /// The bars that could be traded, by `bar_index`.
    pub bars: Range<usize>,
    /// The bar on which equity fell to zero.
    pub ruined_at: Option<usize>,
    /// The dividends and the costs of holding. The profit includes them.
    pub payments: Payments,
    /// The reasons that the account needed a simulation of its own, if it did.
    pub departures: Departures,
    pub risk: Option<Box<AccountRisk>>,
    pub notes: Option<Box<AccountNotes>>,
    /// The equity at the close of each bar that was asked for.
    pub equity_at: Vec<f64>,
    /// The equity at the close of each of `bars`, and what the benchmark made of the same capital.
    pub equity: Vec<f64>,
    pub benchmark: Vec<f64>,
    pub days: Vec<AccountDay>,
}

/// The account at the end of a trading day, or of a longer bar.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct AccountDay {
    /// When the day's last bar opens.
    pub time_ms: i64,
    pub equity: f64,
    pub benchmark: Option<f64>,
    pub rolling_sharpe: Option<f64>,
}

/// The ways in which a run by TradingView's rules differed from what a trader could have done.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Departures {
    /// Orders filled at Heikin Ashi prices.
    pub heikin_ashi: bool,
    /// Orders filled along another path than that of the finest bars given.
    pub coarse_path: bool,
    /// `calc_on_order_fills` showed the script a bar's final prices before its close.
    pub final_prices: bool,
    /// The sites of the requests that showed the script another bar's final prices before its close.
    pub sites_ahead: Vec<SiteId>,
}

impl Departures {
    pub fn any(&self) -> bool {
        self.heikin_ashi || self.coarse_path || self.saw_future()
    }

    pub fn saw_future(&self) -> bool {
        self.final_prices || !self.sites_ahead.is_empty()
    }
}

impl StrategyView<'_> {
    /// Returns this run's departures. `sites_ahead` lists the requests that saw the future.
    pub fn departures(&self, sites_ahead: &[SiteId]) -> Departures {
        let follows_settings = self.options.path == PricePath::TradingView;
        let is_coarse = || {
            let used = self.magnified.then(|| self.data.magnifier()).flatten().map(|bars| bars.timeframe());
            self.options.sampling.is_some()
                || self.data.finest().is_some_and(|bars| Some(bars.timeframe()) != used)
        };
        Departures {
            heikin_ashi: !self.fills_on_real_bars(),
            coarse_path: follows_settings && self.journal.acted_inside_bars && is_coarse(),
            final_prices: self.journal.showed_final_prices,
            sites_ahead: sites_ahead.to_vec(),
        }
    }

    /// The report of a finished run. `wanted` lists bars for `equity_at`.
    pub fn account_report(&self, detail: AccountDetail, wanted: &[usize], heap: &Heap) -> AccountReport {
        let cash_flows = CashFlows::new(self.payments());
        // A script may declare no capital, to count only its profit. Nothing can be a share of that.
        let ruined_at = self.find_ruin_bar(&cash_flows).filter(|_| self.initial_capital() > 0.0);
        let notes = (detail >= AccountDetail::Risk).then(|| self.account_notes(ruined_at, heap).into());
        AccountReport { notes, ..self.report_until_ruin(detail, wanted, cash_flows, ruined_at) }
    }

    /// The score and the notes of a portfolio's leg, which may lose more than its share of the capital.
    pub fn leg_report(&self, heap: &Heap) -> AccountReport {
        let notes = Some(self.account_notes(None, heap).into());
        let cash_flows = CashFlows::new(self.payments());
        AccountReport { notes, ..self.report_until_ruin(AccountDetail::Score, &[], cash_flows, None) }
    }

    /// The report, without its notes, of an account that ends at `ruined_at`.
    pub(super) fn report_until_ruin(
        &self,
        detail: AccountDetail,
        wanted: &[usize],
        cash_flows: CashFlows,
        ruined_at: Option<usize>,
    ) -> AccountReport {
        let (bars, has_capital) = (self.tradable_bars(), self.initial_capital() > 0.0);
        let payments = cash_flows.totals_at(ruined_at.unwrap_or(self.bar_index));
        let score = self.account_score(ruined_at, payments.net());
        let mut report = AccountReport { score, bars, ruined_at, payments, ..Default::default() };
        if detail < AccountDetail::Risk {
            return report;
        }
        let curve = AccountCurve { strategy: *self, ruined_at, cash_flows };
        let equity_at =
            |bar| if report.bars.contains(bar) { curve.equity_at(*bar) } else { self.initial_capital() };
        report.equity_at = wanted.iter().map(equity_at).collect();
        if report.bars.is_empty() {
            return AccountReport { risk: has_capital.then(Box::default), ..report };
        }
        let benchmark = Benchmark::new(*self);
        let (risk, days) = self.account_risk(&report.score, &curve, &benchmark);
        report.risk = has_capital.then(|| risk.into());
        if detail >= AccountDetail::Days {
            report.days = days;
        }
        if detail == AccountDetail::Curves {
            (report.equity, report.benchmark) = (curve.equities(), benchmark.values());
        }
        report
    }

    fn account_score(&self, ruined_at: Option<usize>, payments: f64) -> AccountScore {
        let (capital, ledger) = (self.initial_capital(), &self.ledger);
        let (final_equity, annual_return_pct, trades) = match ruined_at {
            None => {
                let equity = self.account.equity(self.price()) + payments;
                (
                    equity,
                    growth_rate(equity / capital, self.years()),
                    ledger.closed.len() + ledger.lots.trade_count(),
                )
            }
            Some(ruin) => {
                let open = ledger.lots.trades().map(|lot| lot.entry.bar);
                let entries = ledger.closed.iter().map(|record| record.entry.bar).chain(open);
                (0.0, Some(-100.0), entries.filter(|&bar| bar as usize <= ruin).count())
            }
        };
        AccountScore {
            profit: final_equity - capital,
            return_pct: (final_equity - capital) / capital * 100.0,
            annual_return_pct,
            final_equity,
            trades: trades as u64,
            ruined: ruined_at.is_some().into(),
        }
    }

    /// Returns the years from the open of the first tradable bar to the close of the last.
    fn years(&self) -> f64 {
        self.tradable_bars()
            .next()
            .map_or(0.0, |first| (self.data.end_time() - self.time(first)) as f64 / YEAR)
    }

    /// Returns the first bar on which equity fell to zero at any price.
    fn find_ruin_bar(&self, cash_flows: &CashFlows) -> Option<usize> {
        if self.extremes().drawdown_share < 1.0 && self.equity() > 0.0 && cash_flows.is_empty() {
            return None;
        }
        let (bars, tick) = (self.bars(), self.terms.tick);
        let while_held = self.equity_segments().find_map(|(range, state)| {
            // A state begins somewhere inside its first bar, so only that bar's close is certain to apply to it.
            range.clone().find(|&index| {
                let paid = cash_flows.total_at(index);
                let is_gone = |price| state.equity(tick.nearest(price)) + paid <= 0.0;
                is_gone(bars[index].close)
                    || (index > range.start && (is_gone(bars[index].low) || is_gone(bars[index].high)))
            })
        });
        let mut closed = self.ledger.closed.iter();
        let before_an_exit = closed.find(|record| {
            self.initial_capital() + cash_flows.total_at(record.exit.bar as usize) + record.net_profit
                - record.profit
                <= record.drawdown
        });
        // Without cash flows, the test above has already shown that equity was gone at some price.
        let unplaced = cash_flows.is_empty().then_some(self.bar_index);
        while_held
            .into_iter()
            .chain(before_an_exit.map(|record| record.exit.bar as usize))
            .chain(unplaced)
            .min()
    }
}
