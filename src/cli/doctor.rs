//! `pineforge doctor`: checks the cache and the toolchain, and runs a trial backtest.

use std::process::ExitCode;

use anstyle::AnsiColor;
use indicatif::DecimalBytes;
use pineforge_backtest::build::{Cache, Toolchain};
use pineforge_backtest::{CheckedScript, Evaluator, Overrides, RunOptions, RunSpec};
use pineforge_base::error::{Error, ErrorKind, Result};
use pineforge_data::market::{self, BarSource, MarketRequest};
use pineforge_transpiler::SourceFile;
use serde_json::{Value, json};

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
type HealthCheck = fn() -> Result<String>;
const CHECKS: [(&str, HealthCheck); 3] = [("cache", cache), ("toolchain", toolchain), ("backtest", backtest)];

#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut results = Vec::new();
    let outcome = CHECKS.into_iter().try_for_each(|(name, check)| {
        let result = check();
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

fn cache() -> Result<String> {
    let cache = Cache::open()?;
    cache.scratch()?;
    let usage = cache.usage();
    Ok(format!("{} is writable and holds {}", usage.path, DecimalBytes(usage.total_bytes)))
}

fn toolchain() -> Result<String> {
    Toolchain::find(&Cache::open()?).map(|toolchain| toolchain.to_string())
}

fn backtest() -> Result<String> {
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
