//! `pineforge check`: reports a script's errors and warnings.

use std::process::ExitCode;

use pineforge_backtest::{CheckedScript, ScriptSetup};
use pineforge_base::error::{ErrorKind, Result};
use pineforge_base::format::count;
use pineforge_transpiler::diagnostic::Diagnostic;
use serde_json::json;

use super::script_args::ScriptArgs;
use super::terminal;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    script: ScriptArgs,

    /// Print the diagnostics as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let checked =
        args.script.load().and_then(|script| ScriptSetup::declared(script.interface()).map(|_| script));
    match checked {
        Ok(script) if args.json => print_json(script.warnings(), None)?,
        Ok(script) => print_success(&script)?,
        Err(error) if args.json && error.kind == ErrorKind::Pine => {
            print_json(&error.diagnostics, Some(&error.message))?;
            return Ok(ExitCode::from(error.exit_code()));
        }
        Err(error) => return Err(error),
    }
    Ok(ExitCode::SUCCESS)
}

fn print_json(diagnostics: &[Diagnostic], error: Option<&str>) -> Result<()> {
    terminal::print_json(&json!({"ok": error.is_none(), "error": error, "diagnostics": diagnostics}))
}

fn print_success(script: &CheckedScript) -> Result<()> {
    terminal::show_warnings(script);
    let warnings = count(script.warnings().len() as u64, "warning");
    terminal::print(&format!("{}: no errors, {warnings}", script.source.name))
}
