//! `pineforge transpile`: prints a script as Rust, or writes it as a crate.

use std::path::PathBuf;
use std::process::ExitCode;

use pineforge_backtest::build;
use pineforge_base::error::Result;

use super::script_args::ScriptArgs;
use super::terminal;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    script: ScriptArgs,

    /// Write a whole crate, with its own copy of the runtime, to this folder
    #[arg(short, long, value_name = "DIR")]
    out: Option<PathBuf>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let script = args.script.load()?;
    match args.out {
        Some(folder) => {
            build::export(
                &folder,
                &script.interface().title,
                script.formatted_rust()?,
                &script.list_sites(),
            )?;
            terminal::print(&format!("Wrote a crate to {}", folder.display()))?;
        }
        None => terminal::print(script.formatted_rust()?.trim_end())?,
    }
    Ok(ExitCode::SUCCESS)
}
