//! The release image's contract: files under `/in`, settings in `PINEFORGE_*`, one line of JSON out.

mod market;
mod request;
mod timing;
mod variables;

use std::path::PathBuf;

use pineforge_backtest::json_report::JsonReport;
use pineforge_backtest::{Backtest, BacktestDetail, CheckedScript, Evaluator, RunSpec};
use pineforge_base::error::{Error, ErrorKind, Result};
use pineforge_base::task::Task;
use serde_json::{Value, json};

use crate::compat::fingerprint::fingerprinted_report;
use request::ContainerRequest;
use variables::EnvVar;

const MISSING_MOUNT: &str = "missing_mount";
const MAX_ERROR_BYTES: usize = 16 << 10;

pub enum ContainerOutput {
    Rust(String),
    Backtest(Box<FinishedBacktest>),
}

pub struct FinishedBacktest {
    request: ContainerRequest,
    run: Backtest,
}

impl FinishedBacktest {
    pub fn report(&self) -> JsonReport<'_> {
        let mut report = fingerprinted_report(&self.run);
        self.request.record(&self.run.data, &mut report.head["applied_runtime"]);
        self.request
            .timing
            .iter()
            .for_each(|timing| timing.record(&self.run.outcome, &mut report.head["diagnostics"]));
        report
    }
}

/// Transpiles or backtests, as the environment asks.
///
/// The contract reports bad input as a failed run. Only a missing mount, rejected Pine and a failed build have
/// exit codes of their own.
pub fn run(task: &Task) -> Result<ContainerOutput> {
    transpile_or_backtest(task).map_err(|error| match error.kind {
        ErrorKind::Input if error.code != MISSING_MOUNT => Error { kind: ErrorKind::Run, ..error },
        _ => error,
    })
}

/// The JSON that a failed run prints in place of a report.
pub fn failure_json(error: &Error) -> Value {
    let message = error.message.char_indices().take_while(|(at, c)| at + c.len_utf8() <= MAX_ERROR_BYTES);
    let message: String = message.map(|(_, c)| c).collect();
    let args: Value = error.args.iter().map(|(name, value)| (*name, value.as_str())).collect();
    json!({"engine": "pineforge", "error": message, "code": error.code, "args": args})
}

fn transpile_or_backtest(task: &Task) -> Result<ContainerOutput> {
    let folder = EnvVar("IN_DIR").path().unwrap_or_else(|| "/in".into());
    if !folder.join("strategy.pine").exists() && folder.join("strategy.cpp").exists() {
        let message = format!("{} holds strategy.cpp, but this engine compiles no C++", folder.display());
        return Err(Error::input(MISSING_MOUNT, message).hint("mount the Pine source as strategy.pine"));
    }
    let source = require_mounted_file(folder.join("strategy.pine"))?;
    let load_script = || CheckedScript::load(&source, Some(&folder.join("libraries")));
    if EnvVar("TRANSPILE_ONLY").flag()? == Some(true) {
        return Ok(ContainerOutput::Rust(load_script()?.formatted_rust()?.into()));
    }
    let bars = require_mounted_file(folder.join("ohlcv.csv"))?;
    backtest(load_script()?, ContainerRequest::from_environment(bars)?, task)
}

/// Checks that a file was mounted. Docker creates a folder instead if the file does not exist on the host.
fn require_mounted_file(path: PathBuf) -> Result<PathBuf> {
    match path.metadata() {
        Ok(metadata) if !metadata.is_dir() => Ok(path),
        Ok(_) => Err(Error::input(MISSING_MOUNT, format!("{} is a folder", path.display()))
            .hint("check that the file exists on the host, and mount it by its absolute path")),
        Err(cause) => Err(Error::input(MISSING_MOUNT, format!("cannot read {}: {cause}", path.display()))
            .hint(format!("mount it with -v \"$PWD/FILE:{}:ro\"", path.display()))),
    }
}

fn backtest(script: CheckedScript, request: ContainerRequest, task: &Task) -> Result<ContainerOutput> {
    let mut spec = RunSpec::new(script, request.overrides.clone(), request.options()?)?;
    let data = market::load(&request.market, request.chart_zone.as_deref(), task)?;
    request.complete(&mut spec, &data)?;
    let wanted = BacktestDetail {
        extra_runs: request.timing.map_or(0, |timing| timing.runs() - 1),
        ..BacktestDetail::REPORT
    };
    let run = Evaluator::compile(&spec.script, data, Some(1), task)?.backtest(&spec, wanted, task)?;
    Ok(ContainerOutput::Backtest(FinishedBacktest { request, run }.into()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_error_is_cut_between_characters() {
        let shown = failure_json(&Error::input("any", "€".repeat(MAX_ERROR_BYTES)));
        assert_eq!(shown["error"], "€".repeat(MAX_ERROR_BYTES / 3));
    }
}
