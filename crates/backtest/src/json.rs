//! Converts a run's account, portfolio and settings to the JSON that every kind of result includes.

use pineforge_base::json::joined;
use pineforge_runtime::broker::{AccountNotes, Payments, Settings};
use serde_json::{Value, json};

use super::Backtest;

/// Returns the account, which is the result that a trader would have had, or null for an indicator.
pub fn account_json(run: &Backtest) -> Value {
    let Some(account) = run.account() else { return Value::Null };
    let (notes, time) = (account.notes.as_ref(), |bar: usize| Some(run.bars().get(bar)?.time));
    let details = json!({
        "benchmark": run.data.market.benchmark.as_ref().map(|series| &series.name),
        "first_time": time(account.bars.start),
        "ruined_time": account.ruined_at.and_then(time),
        "worst_path_return_pct": run.worst_path.as_ref().map(|worst| worst.return_pct),
        "position": notes.map(|notes| notes.position).filter(|_| !run.spec.shares_capital()),
        "open_profit": notes.map(|notes| notes.open_profit),
        "waiting_orders": notes.map(|_| waiting_orders(run)),
        "explanation": run.explain_tradingview_profit(),
    });
    joined([json!(account.score), json!(account.risk), payments_json(&account.payments), details])
}

fn payments_json(payments: &Payments) -> Value {
    let Payments { dividends, funding, borrow, spread } = payments;
    json!({
        "dividends": dividends,
        "funding_paid": payments.costs(),
        "holding_costs": {"funding": funding, "borrow": borrow, "spread": spread},
    })
}

/// The orders that wait after the last bar. Those of a portfolio have their leg's name as `symbol`.
fn waiting_orders(run: &Backtest) -> Value {
    let orders = |run| notes_of(run).into_iter().flat_map(|notes| &notes.waiting_orders);
    if !run.spec.shares_capital() {
        return orders(run).map(|order| json!(order)).collect();
    }
    let of_legs = run.legs.iter().flat_map(|leg| orders(&leg.run).map(|order| (&leg.name, order)));
    of_legs.map(|(symbol, order)| joined([json!({"symbol": symbol}), json!(order)])).collect()
}

fn notes_of(run: &Backtest) -> Option<&AccountNotes> {
    run.account()?.notes.as_deref()
}

/// Returns the rules of a portfolio, each leg's part in its result, and its exposure. It is null for any other run.
pub fn portfolio_json(run: &Backtest) -> Value {
    let Some((job, output)) = run.spec.job.portfolio.as_ref().zip(run.outcome.portfolio.as_ref()) else {
        return Value::Null;
    };
    let legs = run.legs.iter().map(|leg| {
        let (own, bars, notes) = (&leg.run, leg.run.bars(), notes_of(&leg.run));
        let (account, results) = (own.account(), &own.outcome.results);
        let figures = json!({
            "symbol": leg.name,
            "tickerid": own.instrument().tickerid,
            "script": own.spec.script.source.name,
            "source": own.data.description.source,
            "timeframe": own.data.market.chart.timeframe.to_string(),
            "currency": own.instrument().currency,
            "bars": bars.len(),
            "first_time": bars[0].time,
            "last_time": bars[bars.len() - 1].time,
            "weight": leg.weight,
            "profit": account.map(|account| account.score.profit),
            "contribution_pct": run.contribution_pct(leg),
            "trades": account.map(|account| account.score.trades),
            "percent_profitable": results.score.tradingview.all.percent_profitable,
            "profit_factor": results.score.tradingview.all.profit_factor,
            "correlation_with_rest": run.correlation_with_rest(leg),
            "position": notes.map(|notes| notes.position),
            "open_profit": notes.map(|notes| notes.open_profit),
            "refused_orders": notes.map(|notes| &notes.refused_orders),
            "findings": own.findings.iter().collect::<Vec<_>>(),
        });
        joined([figures, account.map_or(Value::Null, |account| payments_json(&account.payments))])
    });
    json!({
        "leverage": job.allocation.leverage.unwrap_or(1.0),
        "max_positions": job.allocation.max_positions,
        "priority": job.allocation.priority,
        "legs": legs.collect::<Value>(),
        "mean_correlation": output.correlations.mean,
        "correlations": output.correlations.matrix,
        "exposure": output.exposure,
    })
}

/// Returns the arguments of `strategy()`, by name.
pub fn settings_json(settings: &Settings) -> Value {
    let all = json!(settings);
    Settings::NAMES.iter().map(|&name| (name, all[name].clone())).collect()
}
