//! `pineforge lsp`: serves an editor on standard input and output.

use std::path::PathBuf;
use std::process::ExitCode;

use pineforge_base::error::Result;

#[derive(clap::Args)]
pub struct Args {
    /// Where `import a/b/3` finds DIR/a/b/3.pine, unless the editor names a folder
    #[arg(long, value_name = "DIR")]
    libraries: Option<PathBuf>,

    /// Some editors pass this, though there is no other transport
    #[arg(long, hide = true)]
    stdio: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    crate::lsp::serve(args.libraries)
}
