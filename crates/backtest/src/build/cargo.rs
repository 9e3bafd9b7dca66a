//! Running cargo and reading what it says.

use std::io::{BufRead, BufReader};
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::{io, thread};

use pineforge_base::error::Error;
use serde::Deserialize;

use super::{failed, toolchain};

const MAX_LINES_SHOWN: usize = 60;

#[derive(Default)]
pub struct Built {
    /// The files of every library, dependencies included.
    pub libraries: Vec<PathBuf>,
    pub executable: Option<PathBuf>,
}

pub enum Failure {
    NotStarted(io::Error),
    /// rustc's errors.
    Rejected(String),
    /// cargo's own.
    Other(String),
}

#[derive(Deserialize)]
#[serde(tag = "reason", rename_all = "kebab-case")]
enum Message {
    CompilerArtifact { target: Target, filenames: Vec<PathBuf>, executable: Option<PathBuf> },
    CompilerMessage { message: Remark },
}

#[derive(Deserialize)]
struct Target {
    name: String,
    crate_types: Vec<String>,
}

#[derive(Deserialize)]
struct Remark {
    level: String,
    rendered: String,
}

/// Runs a cargo command that prints JSON, and reports each library as it is finished.
pub fn run(command: &mut Command, on_library: &mut dyn FnMut(&str)) -> Result<Built, Failure> {
    command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped());
    let mut child = command.spawn().map_err(Failure::NotStarted)?;
    let stderr = child.stderr.take().map(|pipe| thread::spawn(|| io::read_to_string(pipe)));
    let lines = child.stdout.take().into_iter().flat_map(|pipe| BufReader::new(pipe).lines());

    let (mut built, mut errors) = (Built::default(), String::new());
    for message in lines.map_while(Result::ok).filter_map(|line| serde_json::from_str(&line).ok()) {
        match message {
            Message::CompilerArtifact { executable: Some(path), .. } => built.executable = Some(path),
            Message::CompilerArtifact { target, filenames, .. } if target.crate_types != ["bin"] => {
                on_library(&target.name);
                built.libraries.extend(filenames);
            }
            Message::CompilerMessage { message } if message.level.starts_with("error") => {
                errors.push_str(&message.rendered);
            }
            Message::CompilerArtifact { .. } | Message::CompilerMessage { .. } => {}
        }
    }
    if child.wait().map_err(Failure::NotStarted)?.success() {
        Ok(built)
    } else if errors.is_empty() {
        Err(Failure::Other(stderr.and_then(|reader| reader.join().ok()?.ok()).unwrap_or_default()))
    } else {
        Err(Failure::Rejected(errors))
    }
}

impl Failure {
    pub fn explain(self, attempt: &str) -> Error {
        let (details, hint) = match self {
            Self::NotStarted(error) => return toolchain::missing("cargo", error),
            Self::Rejected(errors) if errors.starts_with("error: link") => {
                let hint = "Rust needs the system's linker: install build-essential on Debian and Ubuntu, \
                    run `xcode-select --install` on macOS, or install the C++ Build Tools on Windows";
                (errors, hint)
            }
            Self::Rejected(errors) => {
                (errors, "this is a bug in pineforge, not in your script; please report it with the script")
            }
            Self::Other(errors) => {
                (errors, "the first build downloads a few crates, so it needs the network and some free disk")
            }
        };
        let shown: Vec<_> = details.trim().lines().take(MAX_LINES_SHOWN).collect();
        failed(format!("{attempt}\n{}", shown.join("\n"))).hint(hint)
    }
}
