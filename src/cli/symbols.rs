//! `pineforge symbols`: searches an exchange's symbols.

use std::process::ExitCode;

use pineforge_base::error::Result;
use pineforge_data::exchange::{self, Category, SymbolQuery, Venue};

use super::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// binance, bybit, okx or coinbase
    exchange: String,
    /// Any part of the symbol, such as eth
    query: Option<String>,
    /// List perpetuals instead of spot markets
    #[arg(long)]
    perpetual: bool,
    /// Only markets in this coin
    #[arg(long, value_name = "COIN")]
    base: Option<String>,
    /// Only markets priced in this currency
    #[arg(long, value_name = "CURRENCY")]
    quote: Option<String>,
    /// Only markets with this status, in the exchange's own word
    #[arg(long)]
    status: Option<String>,
    /// Show at most this many
    #[arg(long, value_name = "COUNT")]
    limit: Option<usize>,
    /// Print the list as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let Args { query, base, quote, status, limit, .. } = args;
    let query = SymbolQuery { query, base, quote, status, contract_type: None, limit };
    let category = if args.perpetual { Category::UsdtPerp } else { Category::Spot };
    let result = exchange::symbols(Venue::parse(&args.exchange)?, category, &query, &terminal::TASK)?;
    if args.json {
        return terminal::print_json(&result).map(|()| ExitCode::SUCCESS);
    }
    let line = |[id, base, quote, tick, step, status]: [&str; 6]| {
        format!("{id:<28} {base:<12} {quote:<6} {tick:<12} {step:<12} {status}")
    };
    let mut lines = vec![line(["Symbol", "Base", "Quote", "Tick size", "Lot step", "Status"])];
    for entry in &result.symbols {
        let symbol = &entry.symbol;
        let [tick, step] =
            [symbol.mintick, symbol.qty_step].map(|size| size.map_or("-".into(), |size| size.to_string()));
        let id = entry.tickerid.as_ref().unwrap_or(&symbol.symbol);
        lines.push(line([id, &symbol.base, &symbol.quote, &tick, &step, &symbol.status]));
    }
    let shown =
        if result.truncated { format!("; the first {} are shown", result.returned) } else { String::new() };
    lines.push(format!("{} of {} symbols match{shown}.", result.matched, result.total_symbols));
    terminal::print(&lines.join("\n")).map(|()| ExitCode::SUCCESS)
}
