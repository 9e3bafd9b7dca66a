//! The page of a portfolio.

use pineforge_backtest::json::{account_json, portfolio_json};
use pineforge_backtest::{Backtest, describe_order};
use pineforge_base::columns::{numbers, texts};
use serde_json::{Value, json};

use super::page::{self, HtmlPage};
use super::run::{curves, trades};
use crate::report::portfolio::heading;

pub fn page(run: &Backtest) -> HtmlPage {
    let (results, bars) = (&run.outcome.results, run.bars());
    let mut trades = trades(&results.trades);
    trades["symbol"] = texts(&run.trade_legs().collect::<Vec<_>>(), |leg| leg.name.clone());
    trades["entry_time"] = numbers(&results.trades, |trade| trade.entry_time as f64);
    trades["exit_time"] = numbers(&results.trades, |trade| trade.exit_time as f64);
    let waiting = run.legs.iter().flat_map(|leg| {
        let notes = leg.run.account().and_then(|account| account.notes.as_ref());
        let orders = notes.into_iter().flat_map(|notes| &notes.waiting_orders);
        orders.map(|order| json!([leg.name, order.id, order.kind, describe_order(order)]))
    });
    let mut account = account_json(run);
    account["benchmark"] = run.benchmark_name().into();
    let page = page::PORTFOLIO.with_data(json!({
        "title": run.spec.script.interface().title,
        "facts": heading(run).into_iter().map(|(_, fact)| fact).collect::<Value>(),
        "currency": run.currency(),
        "settings": {"initial_capital": run.spec.job.settings.initial_capital},
        "headline": run.headline(),
        "findings": run.findings.iter().collect::<Vec<_>>(),
        "account": account,
        "curves": curves(run),
        "portfolio": portfolio_json(run),
        "waiting_orders": waiting.collect::<Value>(),
        "figures": results.score.tradingview,
        "bars": {"time": numbers(bars, |bar| bar.time as f64)},
        "trades": trades,
    }));
    let first = run.legs.iter().map(|leg| leg.run.bars()[0].time).min().unwrap_or(bars[0].time);
    page.with_clock(run.clock(), first..=bars[bars.len() - 1].time)
}
