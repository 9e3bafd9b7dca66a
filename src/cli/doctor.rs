//! `pineforge doctor`: checks the cache and the toolchain, and runs a trial backtest. Or probes TradingView Desktop.

use std::process::ExitCode;

use anstyle::AnsiColor;
use indicatif::DecimalBytes;
use pineforge_backtest::build::{Cache, Toolchain};
use pineforge_backtest::{CheckedScript, Evaluator, Overrides, RunOptions, RunSpec};
use pineforge_base::call::Call;
use pineforge_base::error::{Error, ErrorKind, Result};
use pineforge_data::market::{self, BarSource, MarketRequest};
use pineforge_transpiler::SourceFile;
use serde_json::{Value, json};

use super::chart_args::DesktopArgs;
use super::terminal;

/// Buys one unit at the second open, and holds it to the last close.
const TRIAL_SCRIPT: &str = r#"//@version=6
strategy("Doctor")
if bar_index == 0
    strategy.entry("Long", strategy.long, 1)
"#;
const TRIAL_BARS: &str = "time,open,high,low,close,volume
2024-01-01,100,101,99,100,1
2024-01-02,100,104,99,103,1
2024-01-03,103,108,102,107,1
";
const TRIAL_PROFIT: f64 = 7.0;

/// A check, which returns a description of what it found. Each one relies on those before it in [`CHECKS`].
type HealthCheck = fn(&Args) -> Result<String>;
const DESKTOP_CHECKS: [(&str, HealthCheck); 1] = [("desktop", desktop)];
const CHECKS: [(&str, HealthCheck); 3] = [("cache", cache), ("toolchain", toolchain), ("backtest", backtest)];

#[derive(clap::Args)]
pub struct Args {
    /// Probe the running TradingView Desktop instead, and name what its page lacks
    #[arg(long)]
    desktop: bool,
    #[command(flatten)]
    connection: DesktopArgs,
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut results = Vec::new();
    let checks: &[_] = if args.desktop { &DESKTOP_CHECKS } else { &CHECKS };
    let outcome = checks.iter().try_for_each(|(name, check)| {
        let result = check(&args);
        results.push(check_json(name, &result));
        if !args.json {
            terminal::print(&check_line(name, &result))?;
        }
        result.map(drop)
    });
    if args.json {
        let version = env!("CARGO_PKG_VERSION");
        terminal::print_json(&json!({"ok": outcome.is_ok(), "version": version, "checks": results}))?;
    }
    outcome.map(|()| ExitCode::SUCCESS)
}

fn check_json(name: &str, result: &Result<String>) -> Value {
    match result {
        Ok(message) => json!({"name": name, "ok": true, "message": message}),
        Err(Error { code, message, hint, .. }) => {
            json!({"name": name, "ok": false, "message": message, "code": code, "hint": hint})
        }
    }
}

fn check_line(name: &str, result: &Result<String>) -> String {
    let (green, red) = (AnsiColor::Green.on_default(), AnsiColor::BrightRed.on_default());
    match result {
        Ok(message) => format!("{green}ok{green:#}      {name:9}  {message}"),
        Err(_) => format!("{red}failed{red:#}  {name}"),
    }
}

fn desktop(args: &Args) -> Result<String> {
    let health = args.connection.desktop().health(&Call::for_command()?)?;
    let faults = health.faults.iter().map(|cause| format!("\n  for reading the chart: {cause}"));
    let lacks = health.lacks.iter().map(|part| format!("\n  for {}: {}", part.needed_for, part.cause));
    let missing: String = faults.chain(lacks).collect();
    if !missing.is_empty() {
        return Err(Error::input(
            "desktop_page_changed",
            format!("the app's page lacks what some tools need:{missing}"),
        )
        .hint("the other tools should work; please report this with the app's version"));
    }
    Ok(format!(
        "{} has every object that is probed for. The Pine editor is probed only while it is open",
        health.url
    ))
}

fn cache(_: &Args) -> Result<String> {
    let cache = Cache::open()?;
    cache.scratch()?;
    let usage = cache.usage();
    Ok(format!("{} is writable and holds {}", usage.path, DecimalBytes(usage.total_bytes)))
}

fn toolchain(_: &Args) -> Result<String> {
    Toolchain::find(&Cache::open()?).map(|toolchain| toolchain.to_string())
}

fn backtest(_: &Args) -> Result<String> {
    let script =
        CheckedScript::check(SourceFile { name: "doctor.pine".into(), text: TRIAL_SCRIPT.into() }, None)?;
    let bars = BarSource::Bytes("doctor.csv".into(), TRIAL_BARS.into());
    let data = market::load(&MarketRequest { bars, ..MarketRequest::default() }, &terminal::TASK)?;
    let spec = RunSpec::new(script, Overrides::default(), RunOptions::default())?;
    let mut evaluator = Evaluator::compile(&spec.script, data, Some(1), &terminal::TASK)?;
    let outcome = evaluator.run_one(spec.job, &terminal::TASK);
    // The program is removed, since a cached copy would let the next `doctor` pass with a broken toolchain.
    std::fs::remove_file(&evaluator.program.path).ok();

    let profit = outcome?.results.score.summary.net_pnl;
    if profit != TRIAL_PROFIT {
        let message = format!("a trial backtest made {profit} instead of {TRIAL_PROFIT}");
        return Err(Error::new(ErrorKind::Run, "harness_internal_error", message)
            .hint("run `pineforge cache clear`; if that does not help, please report it"));
    }
    Ok("a trial strategy compiled, ran and gave the right profit".into())
}
