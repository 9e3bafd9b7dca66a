//! `pineforge bars`.

use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use pineforge_base::error::{Error, Result};
use pineforge_base::files;
use pineforge_base::findings::Findings;
use pineforge_base::format::count;
use pineforge_data::bars::cells::format_time;
use pineforge_data::bars::write_csv;
use pineforge_data::market::{Description, Loaded};
use serde::Serialize;
use serde_json::Value;

use super::market_args::MarketArgs;
use super::terminal;

/// Longer lists of holidays and half days are left to `--json`.
const MOST_DAYS: usize = 4;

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
struct Report<'a> {
    #[serde(flatten)]
    description: &'a Description,
    #[serde(flatten)]
    findings: &'a Findings,
}

pub fn run(args: Args) -> Result<ExitCode> {
    args.out.iter().try_for_each(|path| terminal::TASK.writes(path))?;
    let Loaded { market, description, findings } = args.market.load(&args.bars)?;
    terminal::show_findings(&findings);
    let bars = &market.chart.bars;
    if let Some(path) = &args.out {
        files::write_output(path, |out| write_csv(bars, out))?;
        if path.as_os_str() == "-" {
            return Ok(ExitCode::SUCCESS);
        }
    }
    if args.json {
        terminal::print_json(&Report { description: &description, findings: &findings })?;
        return Ok(ExitCode::SUCCESS);
    }
    print(|out| describe(&description, out))
}

fn print(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<ExitCode> {
    let mut text = Vec::new();
    write(&mut text).map_err(|error| Error::input("file_unwritable", error.to_string()))?;
    terminal::print(String::from_utf8_lossy(&text).trim_end_matches('\n')).map(|()| ExitCode::SUCCESS)
}

fn describe(found: &Description, out: &mut dyn Write) -> io::Result<()> {
    writeln!(out, "{:<13}{} of timeframe {}", "bars", found.input_bars, found.input_timeframe)?;
    if found.timeframe != found.input_timeframe {
        writeln!(out, "{:<13}{} of timeframe {}", "joined into", found.bars, found.timeframe)?;
    }
    writeln!(out, "{:<13}{}", "first", format_time(found.first_time))?;
    writeln!(out, "{:<13}{}", "last", format_time(found.last_time))?;
    writeln!(out, "{:<13}{}", "market", found.market)?;
    let instrument = serde_json::to_value(&found.instrument)?;
    for (key, value) in instrument.as_object().into_iter().flatten() {
        let Some(origin) = found.origins.get(&**key) else { continue };
        let text = match value {
            Value::String(text) => text.clone(),
            Value::Number(number) => number.as_f64().unwrap_or_default().to_string(),
            Value::Array(days) if days.len() > MOST_DAYS => count(days.len() as u64, "day"),
            Value::Object(days) if days.len() > MOST_DAYS && key == "half_days" => {
                count(days.len() as u64, "day")
            }
            other => other.to_string(),
        };
        writeln!(out, "{key:<12} {text} ({origin})")?;
    }
    found.reasons.iter().try_for_each(|reason| writeln!(out, "{:<13}{reason}", "because"))?;
    for feed in found.feeds.iter().chain(&found.fx) {
        let kind = feed
            .timeframe
            .as_ref()
            .map_or("values".into(), |timeframe| format!("bars of timeframe {timeframe}"));
        writeln!(out, "{:<13}{}: {} {kind}", "feed", feed.symbol, feed.rows)?;
    }
    Ok(())
}
