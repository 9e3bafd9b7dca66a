//! Searches TradingView's symbols. The service is public, so the app is not involved.

use std::env;
use std::fmt::Display;

use pineforge_base::error::{Error, Result};
use pineforge_data::exchange::https_agent;
use serde_json::Value;

use super::timeout;
use crate::source::{FoundSymbol, SymbolSearch};

const URL_VARIABLE: &str = "PINEFORGE_SYMBOL_SEARCH_URL";
const DEFAULT_URL: &str = "https://symbol-search.tradingview.com";

pub fn search(query: &str, kind: Option<&str>) -> Result<SymbolSearch> {
    let failed = |cause: &dyn Display| {
        Error::input("search_failed", format!("TradingView's symbol search failed: {cause}"))
    };
    let base = env::var(URL_VARIABLE).unwrap_or_else(|_| DEFAULT_URL.into());
    let request = https_agent(timeout()?)
        .get(format!("{}/symbol_search/v3/", base.trim_end_matches('/')))
        .query_pairs([
            ("text", query),
            ("search_type", kind.unwrap_or_default()),
            ("lang", "en"),
            ("domain", "production"),
        ])
        .header("Origin", "https://www.tradingview.com");
    let mut reply = request.call().map_err(|cause| failed(&cause))?;
    if !reply.status().is_success() {
        return Err(failed(&reply.status()));
    }
    let body = reply.body_mut().read_to_vec().map_err(|cause| failed(&cause))?;
    let body: Value = serde_json::from_slice(&body).map_err(|cause| failed(&cause))?;
    let symbols = body["symbols"].as_array().ok_or_else(|| failed(&"its reply has no `symbols`"))?;
    Ok(SymbolSearch { results: symbols.iter().map(found_symbol).collect(), warnings: Vec::new() })
}

fn found_symbol(item: &Value) -> FoundSymbol {
    // The service marks what matched.
    let text = |key: &str| item[key].as_str().unwrap_or_default().replace("<em>", "").replace("</em>", "");
    let (symbol, exchange) = (text("symbol"), text("exchange"));
    // `exchange` is a name for people, such as `NYSE Arca`, and `prefix` is given where a ticker id has another.
    let prefix =
        Some(text("prefix")).filter(|prefix| !prefix.is_empty()).unwrap_or_else(|| exchange.to_uppercase());
    FoundSymbol {
        full_name: format!("{prefix}:{symbol}"),
        symbol,
        description: text("description"),
        exchange,
        kind: text("type"),
    }
}
