//! The tools that read and change the watchlist.

use pineforge_base::error::{Result, invalid};
use pineforge_base::json::joined;
use pineforge_mcp::NoArguments;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::context::ChartToolContext;
use super::{ChartTool, Risk};

const MAX_SYMBOLS: usize = 200;

pub fn tools() -> Vec<ChartTool> {
    vec![
        ChartTool::new("watchlist_get", "Read the watchlist", Risk::Read, get).described(
            "Gives each symbol of the watchlist, with its last price and change. On Desktop those are the panel's \
             texts, and null for a row that is off the screen.",
        ),
        ChartTool::new("watchlist_add", "Add a symbol to the watchlist", Risk::Account, add),
        ChartTool::new("watchlist_add_bulk", "Add symbols to the watchlist", Risk::Account, add_all)
            .described("Adds several symbols to the watchlist. One that fails has an `error`."),
        ChartTool::new("watchlist_remove", "Remove symbols from the watchlist", Risk::Loss, remove)
            .described("Removes symbols from the watchlist. If any is not on it, none is removed."),
    ]
}

fn get(cx: &mut ChartToolContext, _: NoArguments) -> Result<Value> {
    let watchlist = cx.source.watchlist(cx.call)?;
    Ok(joined([json!({"count": watchlist.symbols.len()}), json!(watchlist)]))
}

/// Adds a symbol to the watchlist, unless it is there. `added_as` is its full name.
#[derive(Deserialize, JsonSchema)]
struct AddArgs {
    /// As chart_set_symbol takes it.
    symbol: String,
}

fn add(cx: &mut ChartToolContext, args: AddArgs) -> Result<Value> {
    let symbol = args.symbol.trim();
    if symbol.is_empty() || symbol.contains(char::is_control) {
        return Err(invalid("symbol", "a symbol is one line of text, and is not empty"));
    }
    let watched = cx.source.watch(cx.call, symbol)?;
    let action = if watched.is_new { "added" } else { "already_present" };
    Ok(json!({"symbol": symbol, "added_as": watched.added_as, "action": action}))
}

#[derive(Deserialize, JsonSchema)]
struct SymbolsArgs {
    /// Up to 200.
    symbols: Vec<String>,
}

impl SymbolsArgs {
    fn checked(self) -> Result<Vec<String>> {
        if !(1..=MAX_SYMBOLS).contains(&self.symbols.len()) {
            return Err(invalid("symbols", format!("`symbols` must name from 1 to {MAX_SYMBOLS} symbols")));
        }
        Ok(self.symbols)
    }
}

fn add_all(cx: &mut ChartToolContext, args: SymbolsArgs) -> Result<Value> {
    let mut results = Vec::new();
    for symbol in args.checked()? {
        let outcome = add(cx, AddArgs { symbol: symbol.clone() });
        results.push(joined([json!({"symbol": symbol}), cx.entry(outcome)?]));
    }
    let added = results.iter().filter(|result| result["action"] == "added").count();
    let failed = results.iter().filter(|result| result.get("error").is_some()).count();
    Ok(json!({"added": added, "failed": failed, "results": results}))
}

fn remove(cx: &mut ChartToolContext, args: SymbolsArgs) -> Result<Value> {
    Ok(json!({"removed": cx.source.unwatch(cx.call, &args.checked()?)?}))
}
