//! `pineforge bars`: shows how a file of bars is read, or converts it to plain CSV.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use pineforge_base::error::{Error, Result};
use pineforge_base::files;
use pineforge_base::findings::Findings;
use pineforge_base::format::{count, significant};
use pineforge_data::bars::cells::format_time;
use pineforge_data::bars::write_csv;
use pineforge_data::market::{Description, LoadedMarket};
use serde::Serialize;
use serde_json::Value;

use super::market_args::MarketArgs;
use super::terminal;

/// A longer list of holidays or half days is shown as a count. `--json` gives it in full.
const MAX_LISTED_DAYS: usize = 4;

#[derive(clap::Args)]
pub struct Args {
    /// A file of bars, `-` for standard input, or EXCHANGE:SYMBOL
    bars: String,
    /// Write the chart's bars as plain CSV; `-` prints them
    #[arg(short, long, value_name = "FILE")]
    out: Option<PathBuf>,
    /// Print the description as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    market: MarketArgs,
}

#[derive(Serialize)]
struct BarsReport<'a> {
    #[serde(flatten)]
    description: &'a Description,
    /// Each funding time on the bars, with its rate.
    #[serde(skip_serializing_if = "<[_]>::is_empty")]
    funding: &'a [(i64, f64)],
    #[serde(flatten)]
    findings: &'a Findings,
}

pub fn run(args: Args) -> Result<ExitCode> {
    args.out.iter().try_for_each(|path| terminal::TASK.writes(path))?;
    let LoadedMarket { market, description, findings } = args.market.load(&args.bars)?;
    terminal::show_findings(&findings);
    let bars = &market.chart.bars;
    if let Some(path) = &args.out {
        files::write_output(path, |out| write_csv(bars, &market.columns, out))?;
        if path.as_os_str() == "-" {
            return Ok(ExitCode::SUCCESS);
        }
    }
    if args.json {
        terminal::print_json(&BarsReport {
            description: &description,
            funding: &market.funding,
            findings: &findings,
        })?;
        return Ok(ExitCode::SUCCESS);
    }
    print(|out| describe(&description, out).and_then(|()| describe_funding(&market.funding, out)))
}

fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<ExitCode> {
    let mut text = Vec::new();
    write(&mut text).map_err(|error| Error::input("file_unwritable", error.to_string()))?;
    terminal::print(String::from_utf8_lossy(&text).trim_end_matches('\n')).map(|()| ExitCode::SUCCESS)
}

fn describe_funding(rates: &[(i64, f64)], out: &mut dyn Write) -> io::Result<()> {
    let (Some(first), Some(last)) = (rates.first(), rates.last()) else { return Ok(()) };
    let (number, first, last) =
        (count(rates.len() as u64, "rate"), format_time(first.0), format_time(last.0));
    let sum = significant(rates.iter().map(|(_, rate)| rate * 100.0).sum(), 6);
    writeln!(out, "{:<13}{number} from {first} to {last}, which add up to {sum}%", "funding")
}

fn describe(description: &Description, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{:<13}{} of timeframe {}", "bars", description.input_bars, description.input_timeframe)?;
    if description.timeframe != description.input_timeframe {
        writeln!(out, "{:<13}{} of timeframe {}", "joined into", description.bars, description.timeframe)?;
    }
    writeln!(out, "{:<13}{}", "first", format_time(description.first_time))?;
    writeln!(out, "{:<13}{}", "last", format_time(description.last_time))?;
    writeln!(out, "{:<13}{}", "market", description.market)?;
    let instrument = serde_json::to_value(&description.instrument)?;
    for (key, value) in instrument.as_object().into_iter().flatten() {
        let Some(origin) = description.origins.get(&**key) else { continue };
        let text = match value {
            Value::String(text) => text.clone(),
            Value::Number(number) => number.as_f64().unwrap_or_default().to_string(),
            Value::Array(days) if days.len() > MAX_LISTED_DAYS => count(days.len() as u64, "day"),
            Value::Object(days) if days.len() > MAX_LISTED_DAYS && key == "half_days" => {
                count(days.len() as u64, "day")
            }
            other => other.to_string(),
        };
        writeln!(out, "{key:<12} {text} ({origin})")?;
    }
    description.reasons.iter().try_for_each(|reason| writeln!(out, "{:<13}{reason}", "because"))?;
    for feed in description.feeds.iter().chain(&description.fx) {
        let kind = feed
            .timeframe
            .as_ref()
            .map_or("values".into(), |timeframe| format!("bars of timeframe {timeframe}"));
        writeln!(out, "{:<13}{}: {} {kind}", "feed", feed.symbol, feed.rows)?;
    }
    Ok(())
}
