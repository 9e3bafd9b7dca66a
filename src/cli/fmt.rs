//! `pineforge fmt`: formats the white space of scripts.

use std::fs;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use pineforge_base::error::{Error, ErrorKind, Result};
use pineforge_base::files;
use pineforge_transpiler::{SourceFile, ide};

use super::{print_error, terminal};

#[derive(clap::Args)]
pub struct Args {
    /// The Pine files, or - to format standard input to standard output
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// Change nothing: list the files that are not formatted, and exit with 1 if there are any
    #[arg(long)]
    check: bool,
}

/// A file that fails does not stop the others. The exit code is the highest of any file's.
pub fn run(args: Args) -> Result<ExitCode> {
    let exit_code = |path: &PathBuf| match format_file(path, args.check) {
        Ok(is_changed) => u8::from(is_changed && args.check),
        Err(error) => {
            print_error(&error);
            error.exit_code()
        }
    };
    Ok(ExitCode::from(args.files.iter().map(exit_code).max().unwrap_or(0)))
}

/// Returns whether formatting changes the file.
fn format_file(path: &Path, only_check: bool) -> Result<bool> {
    let is_stdin = path.as_os_str() == "-";
    let original = read(path, is_stdin).map_err(|error| Error::unreadable(path, error))?;
    let text =
        files::decode(&original).map_err(|why| Error::unreadable(path, why).hint(files::SAVE_AS_UTF_8))?;
    let script = SourceFile { name: path.display().to_string(), text: text.into_owned() };
    let formatted = ide::format(&script).map_err(|diagnostics| Error {
        diagnostics,
        ..Error::new(ErrorKind::Pine, "pine_rejected", format!("{} was left as it is", script.name))
    })?;
    let formatted = encode_like(&original, &formatted);
    let is_changed = formatted != original;
    if is_stdin && !only_check {
        files::write_output(path, |out| out.write_all(&formatted))?;
    } else if is_changed && only_check {
        terminal::print(&format!("{} is not formatted", script.name))?;
    } else if is_changed {
        replace(path, &formatted)?;
        terminal::print(&format!("formatted {}", script.name))?;
    }
    Ok(is_changed)
}

fn read(path: &Path, is_stdin: bool) -> io::Result<Vec<u8>> {
    if is_stdin {
        let mut bytes = Vec::new();
        io::stdin().read_to_end(&mut bytes).map(|_| bytes)
    } else if fs::metadata(path)?.is_file() {
        fs::read(path)
    } else {
        Err(io::Error::other("it is not a file"))
    }
}

/// Encodes text as `original` is encoded, with the same byte-order mark.
fn encode_like(original: &[u8], text: &str) -> Vec<u8> {
    let marked = || format!("\u{feff}{text}");
    match original {
        [0xFF, 0xFE, ..] => marked().encode_utf16().flat_map(u16::to_le_bytes).collect(),
        [0xFE, 0xFF, ..] => marked().encode_utf16().flat_map(u16::to_be_bytes).collect(),
        [0xEF, 0xBB, 0xBF, ..] => marked().into_bytes(),
        _ => text.into(),
    }
}

/// Replaces a file atomically, and keeps its permissions.
fn replace(path: &Path, contents: &[u8]) -> Result<()> {
    let permissions = fs::metadata(path).map_err(|error| Error::unwritable(path, error))?.permissions();
    // A rename would replace even a file that cannot be written.
    if permissions.readonly() {
        return Err(Error::unwritable(path, "it is read-only"));
    }
    files::write_output(path, |out| out.write_all(contents))?;
    fs::set_permissions(path, permissions).map_err(|error| Error::unwritable(path, error))
}
