//! `pineforge inspect`: lists a script's inputs, settings and requests.

use std::process::ExitCode;

use pineforge_backtest::ScriptSetup;
use pineforge_base::error::Result;

use super::script_args::ScriptArgs;
use super::terminal;
use crate::report::interface;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    script: ScriptArgs,

    /// Print it all as JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let script = args.script.load()?;
    let setup = ScriptSetup::declared(script.interface())?;
    if args.json {
        terminal::print_json(&interface::to_json(script.interface(), &setup))?;
    } else {
        terminal::print(&interface::render(script.interface(), &setup))?;
    }
    Ok(ExitCode::SUCCESS)
}
