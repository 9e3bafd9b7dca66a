//! `pineforge container`: the entry point of the release image.

use std::process::{self, ExitCode};

use pineforge_base::error::{ErrorKind, Result};

use super::terminal;
use crate::compat::container::{self, ContainerOutput};

const EXIT_INTERRUPTED: i32 = 130;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> Result<ExitCode> {
    // A container's first process gets only the signals that it handles.
    ctrlc::set_handler(|| process::exit(EXIT_INTERRUPTED)).ok();
    match container::run(&terminal::TASK) {
        Ok(ContainerOutput::Rust(rust)) => terminal::print(&rust)?,
        Ok(ContainerOutput::Backtest(finished)) => {
            terminal::print_line_with(|out| finished.report().write(out))?
        }
        Err(error) => {
            if error.kind == ErrorKind::Run {
                terminal::print_json(&container::failure_json(&error))?;
            }
            return Err(error);
        }
    }
    Ok(ExitCode::SUCCESS)
}
