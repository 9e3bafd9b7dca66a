//! The sentences that lead a result: what a trader would have had, and why TradingView shows otherwise.

use pineforge_base::findings::Code;
use pineforge_base::format::{Money, count, percent, plain};
use pineforge_runtime::broker::{AccountReport, AccountScore};

use super::Backtest;

impl Backtest {
    /// An indicator has none.
    pub fn headline(&self) -> Option<String> {
        let AccountReport { score, risk, notes, .. } = self.account()?;
        let is_refused = notes.as_ref().is_some_and(|notes| notes.refused_orders.causes().next().is_some());
        let mut text = match score.trades {
            0 if is_refused => "No trades: the broker refused the script's orders".into(),
            0 => "No trades: no order was filled".into(),
            trades if !score.return_pct.is_finite() => {
                let (verb, sum) =
                    (if score.profit < 0.0 { "lost" } else { "gained" }, self.money().of(score.profit.abs()));
                format!(
                    "With no capital, the account {verb} {sum} {} in {}",
                    self.currency(),
                    count(trades, "trade")
                )
            }
            _ => {
                let sum = format!(" ({} {})", self.money().of(score.profit.abs()), self.currency());
                let drawdown = percent(risk.as_ref().map(|risk| risk.max_drawdown_pct));
                format!("{}, with a max drawdown of {drawdown}", result(score, &sum))
            }
        };
        if let Some(held) = risk.as_ref().and_then(|risk| risk.benchmark_return_pct) {
            text += &format!(". Holding {} {}", self.benchmark_name(), change(held));
        }
        Some(self.findings.qualify(&(plain(&text) + ".")))
    }

    pub fn benchmark_name(&self) -> &str {
        self.data.market.benchmark.as_ref().map_or("the symbol", |series| &series.name)
    }

    pub fn money(&self) -> Money {
        Money::new(self.spec.job.settings.initial_capital)
    }

    /// Why TradingView's net profit is not the account's, if the two differ by more than a hundredth.
    pub fn explanation(&self) -> Option<String> {
        let AccountReport { score, departures, ruined_at, dividends, .. } = self.account()?;
        let tester = &self.outcome.results.score.tradingview;
        let differs = |profit: f64| (profit - score.profit).abs() > 0.01 * score.profit.abs();
        if !differs(tester.all.net_profit) {
            return None;
        }
        let has_other_fills = differs(tester.all.net_profit + tester.open_pl + dividends);
        let verb = if *dividends < 0.0 { "owed" } else { "received" };
        let paid = format!("the {} {verb} in dividends", self.money().of(dividends.abs()));
        let open = format!("an open profit of {}", self.money().of(tester.open_pl));
        let left_out = [(*dividends != 0.0, paid), (ruined_at.is_none() && tester.open_pl != 0.0, open)];
        let left_out: Vec<_> =
            left_out.into_iter().filter_map(|(applies, sum)| applies.then_some(sum)).collect();
        let leaves_out = format!("leaves out {}", left_out.join(" and "));
        let causes = [
            (self.findings.has(Code::Lookahead), "lets the script see the future"),
            (has_other_fills && departures.heikin_ashi, "fills at Heikin Ashi prices"),
            (has_other_fills && departures.coarse_path, "does not follow the finest bars given"),
            (ruined_at.is_some(), "goes on after the account is empty"),
            (!left_out.is_empty(), &leaves_out),
        ];
        let causes: Vec<_> =
            causes.into_iter().filter_map(|(applies, cause)| applies.then_some(cause)).collect();
        let shown = percent(tester.all.net_profit_pct);
        (!causes.is_empty()).then(|| {
            format!("TradingView shows a net profit of {shown}, since it {}.", causes.join(", and "))
        })
    }
}

/// As much of a headline as a stored score gives.
pub fn headline(score: &AccountScore) -> String {
    result(score, "") + "."
}

fn result(score: &AccountScore, sum: &str) -> String {
    format!("The account {}{sum} in {}", change(score.return_pct), count(score.trades, "trade"))
}

fn change(return_pct: f64) -> String {
    format!("{} {}", if return_pct < 0.0 { "lost" } else { "gained" }, percent(return_pct.abs()))
}
