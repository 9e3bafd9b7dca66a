//! Writes the opening sentences of a result: the account's profit, and why TradingView's figure differs from it.

use pineforge_base::findings::Code;
use pineforge_base::format::{Money, count, percent, plain};
use pineforge_runtime::broker::{AccountReport, AccountScore};

use super::Backtest;

impl Backtest {
    /// Returns the account's result, the benchmark's return and any critical finding, or `None` for an indicator.
    pub fn headline(&self) -> Option<String> {
        let AccountReport { score, risk, notes, .. } = self.account()?;
        let has_refused_orders =
            notes.as_ref().is_some_and(|notes| notes.refused_orders.causes().next().is_some());
        let mut text = match score.trades {
            0 if has_refused_orders => "No trades: the broker refused the script's orders".into(),
            0 => "No trades: no order was filled".into(),
            trades if !score.return_pct.is_finite() => {
                let (verb, amount) = (
                    if score.profit < 0.0 { "lost" } else { "gained" },
                    self.money_format().of(score.profit.abs()),
                );
                format!(
                    "With no capital, the account {verb} {amount} {} in {}",
                    self.currency(),
                    count(trades, "trade")
                )
            }
            _ => {
                let amount = format!(" ({} {})", self.money_format().of(score.profit.abs()), self.currency());
                let drawdown = percent(risk.as_ref().map(|risk| risk.max_drawdown_pct));
                format!("{}, with a max drawdown of {drawdown}", describe_score(score, &amount))
            }
        };
        if let Some(benchmark_return) = risk.as_ref().and_then(|risk| risk.benchmark_return_pct) {
            text += &format!(". Holding {} {}", self.benchmark_name(), describe_return(benchmark_return));
        }
        Some(self.findings.qualify(&(plain(&text) + ".")))
    }

    pub fn benchmark_name(&self) -> &str {
        let held = if self.legs.len() > 1 { "the legs in equal weights" } else { "the symbol" };
        self.data.market.benchmark.as_ref().map_or(held, |series| &series.name)
    }

    /// Returns the formatter for amounts of money, which suits the size of the initial capital.
    pub fn money_format(&self) -> Money {
        Money::new(self.spec.job.settings.initial_capital)
    }

    /// Explains why TradingView's net profit is not the account's, if they differ by over 1% and a cause is known.
    pub fn explain_tradingview_profit(&self) -> Option<String> {
        let AccountReport { score, departures, ruined_at, payments, .. } = self.account()?;
        let (dividends, costs) = (payments.dividends, payments.costs());
        let tradingview = &self.outcome.results.score.tradingview;
        let differs = |profit: f64| (profit - score.profit).abs() > 0.01 * score.profit.abs();
        if !differs(tradingview.all.net_profit) {
            return None;
        }
        // If open profit and payments do not close the gap, the trades themselves must have differed.
        let has_other_fills = differs(tradingview.all.net_profit + tradingview.open_pl + payments.net());
        let verb = if dividends < 0.0 { "owed" } else { "received" };
        let paid = format!("the {} {verb} in dividends", self.money_format().of(dividends.abs()));
        let open = format!("an open profit of {}", self.money_format().of(tradingview.open_pl));
        let verb = if costs < 0.0 { "received in funding" } else { "paid in costs of holding" };
        let held = format!("the {} {verb}", self.money_format().of(costs.abs()));
        let left_out = [
            (dividends != 0.0, paid),
            (costs != 0.0, held),
            (ruined_at.is_none() && tradingview.open_pl != 0.0, open),
        ];
        let left_out: Vec<_> =
            left_out.into_iter().filter_map(|(applies, amount)| applies.then_some(amount)).collect();
        let leaves_out = format!(
            "leaves out {}",
            left_out.join(" and ").replacen(" and ", ", ", left_out.len().saturating_sub(2))
        );
        let causes = [
            (self.findings.has(Code::Lookahead), "lets the script see the future"),
            (has_other_fills && departures.heikin_ashi, "fills at Heikin Ashi prices"),
            (has_other_fills && departures.coarse_path, "does not follow the finest bars given"),
            (ruined_at.is_some(), "goes on after the account is empty"),
            (!left_out.is_empty(), &leaves_out),
        ];
        let causes: Vec<_> =
            causes.into_iter().filter_map(|(applies, cause)| applies.then_some(cause)).collect();
        let tradingview_profit = percent(tradingview.all.net_profit_pct);
        let (opening, subject) = match self.spec.shares_capital() {
            true => ("By TradingView's rules the net profit is", "TradingView"),
            false => ("TradingView shows a net profit of", "it"),
        };
        (!causes.is_empty())
            .then(|| format!("{opening} {tradingview_profit}, since {subject} {}.", causes.join(", and ")))
    }
}

/// Returns a short headline, with only the return and the number of trades, for a run of which only a score is kept.
pub fn score_headline(score: &AccountScore) -> String {
    describe_score(score, "") + "."
}

fn describe_score(score: &AccountScore, amount: &str) -> String {
    format!("The account {}{amount} in {}", describe_return(score.return_pct), count(score.trades, "trade"))
}

fn describe_return(return_pct: f64) -> String {
    format!("{} {}", if return_pct < 0.0 { "lost" } else { "gained" }, percent(return_pct.abs()))
}
