//! The local chart's watchlist, of files and of exchanges' symbols.

use pineforge_base::call::Call;
use pineforge_base::error::{Result, invalid};
use pineforge_base::json::joined;
use serde_json::json;

use super::LocalChart;
use super::symbol::one_spelling;
use crate::reply::error_json;
use crate::source::{ChartBars, ChartDataSource, SymbolTimeframe, WatchedSymbol, Watchlist, goes_by};

/// Reading the list loads the bars of each symbol.
const MAX_SYMBOLS: usize = 200;

/// Gives each symbol's last price, and its change from the bar before, on the chart's timeframe.
pub fn read(chart: &mut LocalChart, call: &Call) -> Result<Watchlist> {
    let mut symbols = Vec::new();
    for symbol in chart.layout.watchlist.clone() {
        let quote = last_bars(chart, call, &symbol).map(|bars| {
            let ((change, percent), last) = (bars.last_change(), bars.feed.bars[bars.feed.bars.len() - 1].close);
            json!({"last": last, "change": change, "change_percent": percent, "timeframe": bars.feed.timeframe.to_string()})
        });
        call.check_cancelled()?;
        symbols.push(joined([json!({"symbol": symbol}), quote.unwrap_or_else(|error| error_json(&error))]));
    }
    Ok(Watchlist { list_name: None, symbols, warnings: Vec::new() })
}

/// Adds a symbol whose bars load.
pub fn add(chart: &mut LocalChart, call: &Call, symbol: &str) -> Result<WatchedSymbol> {
    let added_as = one_spelling(call, &last_bars(chart, call, symbol)?.symbol);
    let watchlist = &mut chart.layout.watchlist;
    let is_new = !watchlist.contains(&added_as);
    if is_new && watchlist.len() >= MAX_SYMBOLS {
        return Err(invalid(
            "symbol",
            format!("the watchlist has {MAX_SYMBOLS} symbols, which is the most it keeps"),
        ));
    }
    watchlist.extend(is_new.then(|| added_as.clone()));
    Ok(WatchedSymbol { added_as, is_new })
}

pub fn remove(watchlist: &mut Vec<String>, symbols: &[String]) -> Result<Vec<String>> {
    let mut removed = Vec::new();
    for symbol in symbols {
        let is_named = |own: &&String| goes_by(own, symbol);
        let exact = watchlist.iter().find(|own| *own == symbol);
        let matches: Vec<_> =
            exact.map_or_else(|| watchlist.iter().filter(is_named).collect(), |own| vec![own]);
        let [own] = matches[..] else {
            let message = format!(
                "`{symbol}` names {} symbols of the watchlist, not one, so none was removed",
                matches.len()
            );
            return Err(invalid("symbols", message));
        };
        removed.extend((!removed.contains(own)).then(|| own.clone()));
    }
    watchlist.retain(|own| !removed.contains(own));
    Ok(removed)
}

fn last_bars(chart: &mut LocalChart, call: &Call, symbol: &str) -> Result<ChartBars> {
    let mut bars = None;
    chart.visit(call, SymbolTimeframe { symbol: Some(symbol), timeframe: None }, &mut |chart| {
        chart.bars(call, 2).map(|loaded| bars = Some(loaded))
    })?;
    Ok(bars.expect("a visit that succeeds has called its visitor"))
}
