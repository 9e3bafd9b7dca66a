//! `pineforge fetch`: downloads bars from an exchange to a CSV file.

use std::num::NonZeroUsize;
use std::path::PathBuf;
use std::process::ExitCode;

use pineforge_base::error::Result;
use pineforge_data::bars::cells::format_time;
use pineforge_data::exchange::{self, FetchRequest, Listing, Venue, interval_name};
use pineforge_data::instrument::{funding_file, sidecar};
use pineforge_runtime::market::Timeframe;
use serde_json::json;

use super::market_args::{instant, timeframe};
use super::terminal;

#[derive(clap::Args)]
pub struct Args {
    /// Such as BINANCE:ETHUSDT, or BINANCE:ETHUSDT.P for the perpetual; also BYBIT, OKX and COINBASE
    #[arg(value_name = "EXCHANGE:SYMBOL")]
    symbol: String,
    /// Such as 15m, 4h or 1D
    #[arg(long, value_name = "TF", value_parser = timeframe)]
    timeframe: Timeframe,
    /// The first ISO date or time to fetch (UTC by default) [default: the latest bars, or the file's end]
    #[arg(long, value_name = "TIME", value_parser = instant)]
    from: Option<i64>,
    /// Leave out the bars that open at or after this date or time [default: now]
    #[arg(long, value_name = "TIME", value_parser = instant)]
    to: Option<i64>,
    /// The most bars that a new file gets [default: 1000 without --from]
    #[arg(long, value_name = "BARS")]
    limit: Option<NonZeroUsize>,
    /// The CSV file to write or extend [default: EXCHANGE_SYMBOL_TIMEFRAME.csv]
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Replace the file instead of extending it
    #[arg(long)]
    replace: bool,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let Args { timeframe, from, to, replace, .. } = args;
    let listing = Listing::parse(&args.symbol)?;
    let path = args.out.unwrap_or_else(|| listing.file_name(timeframe).into());
    let request =
        FetchRequest { listing, timeframe, from, to, limit: args.limit.map(usize::from), path, replace };
    let fetched = exchange::fetch(&request, &terminal::TASK)?;
    fetched.warnings.iter().for_each(|warning| terminal::warn(warning));

    let FetchRequest { listing, path, .. } = request;
    let (count, spec) = (fetched.bars.len(), &fetched.sidecar.spec);
    let (first, last) = (fetched.bars[0].time, fetched.bars[count - 1].time);
    let funding_path =
        fetched.sidecar.funding.as_ref().map(|_| funding_file::path_for(&path).display().to_string());
    if args.json {
        terminal::print_json(&json!({
            "output_path": path.display().to_string(),
            "tickerid": listing.to_string(),
            "interval": interval_name(timeframe),
            "bars": count,
            "added": fetched.added,
            "pages": fetched.pages,
            "first_open_time": first,
            "last_open_time": last,
            "gaps": fetched.gaps,
            "instrument": fetched.sidecar,
            "instrument_path": sidecar::path_for(&path).display().to_string(),
            "funding_rates": fetched.funding_rates,
            "funding_path": funding_path,
            "warnings": fetched.warnings,
        }))?;
        return Ok(ExitCode::SUCCESS);
    }
    let (first, last, added) = (format_time(first), format_time(last), fetched.added);
    terminal::print(&format!(
        "{}: {count} bars of {listing} ({added} new), {first} to {last}",
        path.display()
    ))?;
    if let Some(path) = funding_path {
        terminal::print(&format!("{path}: {} funding rates", fetched.funding_rates))?;
    }
    if let Some((tick, step)) = spec.mintick.zip(spec.mincontract) {
        let venue = listing.venue.name();
        let remark = if listing.venue == Venue::Binance {
            "Runs use TradingView's step"
        } else {
            "TradingView's step may differ"
        };
        terminal::print(&format!("Tick size {tick} and lot step {step}, from {venue}. {remark}."))?;
    }
    Ok(ExitCode::SUCCESS)
}
