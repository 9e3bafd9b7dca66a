//! Converts a run's account and settings to the JSON that every kind of result includes.

use pineforge_base::json::joined;
use pineforge_runtime::broker::Settings;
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
        "dividends": account.dividends,
        "position": notes.map(|notes| notes.position),
        "open_profit": notes.map(|notes| notes.open_profit),
        "waiting_orders": notes.map(|notes| &notes.waiting_orders),
        "explanation": run.explain_tradingview_profit(),
    });
    joined([json!(account.score), json!(account.risk), details])
}

/// Returns the arguments of `strategy()`, by name.
pub fn settings_json(settings: &Settings) -> Value {
    let all = json!(settings);
    Settings::NAMES.iter().map(|&name| (name, all[name].clone())).collect()
}
