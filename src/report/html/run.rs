//! The page of one run.

use std::path::Path;

use pineforge_backtest::json::{account_json, settings_json};
use pineforge_backtest::{Backtest, inputs};
use pineforge_base::columns::{numbers, texts};
use pineforge_base::format;
use pineforge_data::instrument::ValueOrigin;
use pineforge_data::market::Description;
use pineforge_runtime::broker::Trade;
use pineforge_transpiler::interface::Constant;
use serde_json::{Value, json};

use super::page::{self, HtmlPage};
use super::{outputs, portfolio};

/// Builds the page of a run, which must have been made with `BacktestDetail::page`.
pub fn run(run: &Backtest) -> HtmlPage {
    if run.spec.shares_capital() {
        return portfolio::page(run);
    }
    let (interface, results, bars) = (run.spec.script.interface(), &run.outcome.results, run.bars());
    let is_overlay = |(name, value): &(String, Constant)| name == "overlay" && *value == Constant::Bool(true);
    let input_values = interface.inputs.iter().zip(&run.spec.job.inputs).enumerate();
    let input_values = input_values.map(|(slot, (input, value))| {
        json!([inputs::unique_key(&interface.inputs, slot), inputs::to_text(input, value)])
    });
    let waiting = run
        .account()
        .and_then(|account| account.notes.as_ref())
        .into_iter()
        .flat_map(|notes| &notes.waiting_orders);
    let page = page::RUN.with_data(json!({
        "title": interface.title,
        "is_strategy": run.spec.is_strategy(),
        "overlay": interface.settings.iter().any(is_overlay),
        "symbol": symbol(run),
        "mintick": run.instrument().mintick,
        "timeframe": format::timeframe(run.data.market.chart.timeframe),
        "market": run.data.description.market,
        "heikin_ashi": run.data.market.heikin_ashi,
        "currency": run.currency(),
        "headline": run.headline(),
        "findings": run.findings.iter().collect::<Vec<_>>(),
        "account": account_json(run),
        "curves": curves(run),
        "waiting_orders": waiting.map(|order| json!([order.id, order.kind, pineforge_backtest::describe_order(order)])).collect::<Value>(),
        "inputs": input_values.collect::<Value>(),
        "settings": settings_json(&run.spec.job.settings),
        "instrument": run.data.description.instrument,
        "figures": results.score.tradingview,
        "bars": {
            "time": numbers(bars, |bar| bar.time as f64),
            "open": numbers(bars, |bar| bar.open),
            "high": numbers(bars, |bar| bar.high),
            "low": numbers(bars, |bar| bar.low),
            "close": numbers(bars, |bar| bar.close),
            "volume": numbers(bars, |bar| bar.volume),
        },
        "trades": trades(&results.trades),
        "outputs": outputs::data(&run.outcome.outputs),
    }));
    page.with_clock(run.clock(), bars[0].time..=bars[bars.len() - 1].time)
}

/// The symbol to show, which is the file's name if the bars name no symbol.
fn symbol(run: &Backtest) -> String {
    let Description { origins, source, .. } = &run.data.description;
    let is_named = origins.get("tickerid").is_some_and(|origin| !matches!(origin, ValueOrigin::Default));
    let file = Path::new(source).file_name().filter(|_| !is_named);
    file.map_or_else(|| run.instrument().tickerid.clone(), |name| name.to_string_lossy().into())
}

pub fn curves(run: &Backtest) -> Option<Value> {
    run.account().map(|account| {
        json!({
            "first_bar": account.bars.start,
            "equity": numbers(&account.equity, |&equity| equity),
            "benchmark": numbers(&account.benchmark, |&level| level),
            "days": numbers(&account.days, |day| day.time_ms as f64),
            "rolling_sharpe": numbers(&account.days, |day| day.rolling_sharpe.unwrap_or(f64::NAN)),
        })
    })
}

pub fn trades(trades: &[Trade]) -> Value {
    json!({
        "number": numbers(trades, |trade| trade.n as f64),
        "direction": numbers(trades, |trade| f64::from(trade.side as i8)),
        "is_open": numbers(trades, |trade| f64::from(u8::from(trade.open_at_end))),
        "qty": numbers(trades, |trade| trade.qty),
        "entry_bar": numbers(trades, |trade| trade.entry_bar_index as f64),
        "exit_bar": numbers(trades, |trade| trade.exit_bar_index as f64),
        "entry_price": numbers(trades, |trade| trade.entry_price),
        "exit_price": numbers(trades, |trade| trade.exit_price),
        "entry_signal": texts(trades, |trade| trade.entry_signal.to_string()),
        "exit_signal": texts(trades, |trade| trade.exit_signal.to_string()),
        "pnl": numbers(trades, |trade| trade.pnl),
        // This is TradingView's definition, so that it agrees with the metrics beside it.
        "pnl_pct": numbers(trades, |trade| 100.0 * trade.pnl / (trade.entry_value + trade.entry_commission)),
        "runup": numbers(trades, |trade| trade.max_runup),
        "drawdown": numbers(trades, |trade| trade.max_drawdown),
        "cumulative": numbers(trades, |trade| trade.cumulative_pnl),
    })
}
