//! `pineforge build`: compiles a script into the cache and prints the program's path.

use std::process::ExitCode;

use pineforge_base::error::Result;

use super::script_args::ScriptArgs;
use super::terminal;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    script: ScriptArgs,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let program = args.script.load()?.compile(&terminal::TASK)?;
    terminal::print(&program.path.display().to_string())?;
    Ok(ExitCode::SUCCESS)
}
