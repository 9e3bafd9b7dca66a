//! `pineforge cache`: shows or clears the cache.

use std::process::ExitCode;

use indicatif::DecimalBytes;
use pineforge_backtest::build::{Cache, CacheUsage};
use pineforge_base::error::Result;
use pineforge_base::format::{count, table};
use serde_json::json;

use super::terminal;

#[derive(clap::Args)]
pub struct Args {
    #[command(subcommand)]
    action: Option<CacheAction>,

    /// Print JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(clap::Subcommand)]
enum CacheAction {
    /// Show where the cache is and what it holds (the default)
    Show,
    /// Remove the compiled scripts and the runtime, which are built again when needed
    Clear {
        /// Remove the bars downloaded from exchanges too
        #[arg(long)]
        bars: bool,
    },
}

pub fn run(args: Args) -> Result<ExitCode> {
    let cache = Cache::open()?;
    let mut usage = cache.usage();
    let mut freed = None;
    if let Some(CacheAction::Clear { bars }) = args.action {
        let before = usage.total_bytes;
        cache.clear(|| eprintln!("Waiting for another pineforge to build the runtime."))?;
        if bars {
            cache.clear_bars()?;
        }
        usage = cache.usage();
        freed = Some(before.saturating_sub(usage.total_bytes));
    }
    if args.json {
        let mut report = json!(usage);
        freed.iter().for_each(|bytes| report["freed_bytes"] = json!(bytes));
        terminal::print_json(&report)?;
    } else if let Some(bytes) = freed {
        terminal::print(&format!("Removed {} from {}", DecimalBytes(bytes), usage.path))?;
    } else {
        terminal::print(&render(&usage))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn render(usage: &CacheUsage) -> String {
    let rows = [
        (count(usage.scripts, "compiled script"), usage.script_bytes),
        (count(usage.runtimes, "runtime"), usage.runtime_bytes),
        ("Build files".into(), usage.build_bytes),
        ("Downloaded bars".into(), usage.bar_bytes),
        ("Total".into(), usage.total_bytes),
    ];
    format!(
        "{}\n{}",
        usage.path,
        table(rows.map(|(name, bytes)| vec![name, DecimalBytes(bytes).to_string()]), 1)
    )
}
