//! Runs cargo and reads its messages.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{io, thread};

use pineforge_base::error::Error;
use serde::Deserialize;

use super::process_group::ProcessGroup;
use super::{build_failed, toolchain};

const MAX_LINES_SHOWN: usize = 60;

#[derive(Default)]
pub struct Artifacts {
    /// The files of every library, dependencies included.
    pub libraries: Vec<PathBuf>,
    pub executable: Option<PathBuf>,
}

pub enum CargoFailure {
    NotStarted(io::Error),
    /// rustc refused the code, with these errors.
    Rejected(String),
    /// cargo itself failed, and printed this.
    Other(String),
}

#[derive(Deserialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
enum CargoMessage {
    CompilerArtifact { target: CargoTarget, filenames: Vec<PathBuf>, executable: Option<PathBuf> },
    CompilerMessage { message: CompilerDiagnostic },
}

#[derive(Deserialize)]
struct CargoTarget {
    name: String,
    crate_types: Vec<String>,
}

#[derive(Deserialize)]
struct CompilerDiagnostic {
    level: String,
    rendered: String,
}

/// Runs a cargo command that prints JSON, and reports each library as it is finished.
pub fn run(mut command: Command, on_library: &mut dyn FnMut(&str)) -> Result<Artifacts, CargoFailure> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let _group = ProcessGroup::around(&mut command);
    let mut child = command.spawn().map_err(CargoFailure::NotStarted)?;
    let stderr = child.stderr.take().map(|pipe| thread::Builder::new().spawn(|| io::read_to_string(pipe)));
    let stderr = stderr.transpose().map_err(|error| {
        child.kill().and_then(|()| child.wait()).ok();
        CargoFailure::NotStarted(error)
    })?;
    let lines = child.stdout.take().into_iter().flat_map(|pipe| BufReader::new(pipe).lines());

    let (mut artifacts, mut errors) = (Artifacts::default(), String::new());
    for message in lines.map_while(Result::ok).filter_map(|line| serde_json::from_str(&line).ok()) {
        match message {
            CargoMessage::CompilerArtifact { executable: Some(path), .. } => {
                artifacts.executable = Some(path)
            }
            CargoMessage::CompilerArtifact { target, filenames, .. } if target.crate_types != ["bin"] => {
                on_library(&target.name);
                artifacts.libraries.extend(filenames);
            }
            CargoMessage::CompilerMessage { message } if message.level.starts_with("error") => {
                errors.push_str(&message.rendered);
            }
            CargoMessage::CompilerArtifact { .. } | CargoMessage::CompilerMessage { .. } => {}
        }
    }
    if child.wait().map_err(CargoFailure::NotStarted)?.success() {
        Ok(artifacts)
    } else if errors.is_empty() {
        Err(CargoFailure::Other(stderr.and_then(|reader| reader.join().ok()?.ok()).unwrap_or_default()))
    } else {
        Err(CargoFailure::Rejected(errors))
    }
}

impl CargoFailure {
    /// Converts the failure to an error with a hint. `attempt` says what could not be built.
    pub fn explain(self, attempt: &str) -> Error {
        let (details, hint) = match self {
            Self::NotStarted(error)
                if matches!(error.kind(), io::ErrorKind::OutOfMemory | io::ErrorKind::WouldBlock) =>
            {
                return Error::out_of_resources(error);
            }
            Self::NotStarted(error) => return toolchain::missing("cargo", error),
            Self::Rejected(errors) if errors.starts_with("error: link") => {
                let hint = "Rust needs the system's linker: install build-essential on Debian and Ubuntu, \
                    run `xcode-select --install` on macOS, or install the C++ Build Tools on Windows";
                (errors, hint)
            }
            Self::Rejected(errors) => {
                let hint = "your script is not at fault; if `pineforge cache clear` does not cure this, \
                    it is a bug in pineforge, so please report it with the script";
                (errors, hint)
            }
            Self::Other(errors) => {
                (errors, "the first build downloads a few crates, so it needs the network and some free disk")
            }
        };
        let shown: Vec<_> = details.trim().lines().take(MAX_LINES_SHOWN).collect();
        build_failed(format!("{attempt}\n{}", shown.join("\n"))).hint(hint)
    }
}
