//! Compiles a script, and packs it with its libraries and its program.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use pineforge_backtest::build::{CompiledProgram, PortableProgram};
use pineforge_backtest::{CheckedScript, ScriptSetup, check_program_starts};
use pineforge_base::digest::sha256;
use pineforge_base::error::{Error, Result};
use pineforge_research::sweep::Metric;
use pineforge_transpiler::SourceFile;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::message::{WireMessage, version_mismatch};
use super::{change_directory, part, task};
use crate::report::interface;

#[derive(Deserialize)]
pub struct CompileRequest {
    folder: PathBuf,
    /// The script's path, unless `text` is given.
    name: String,
    text: Option<String>,
    libraries: Option<PathBuf>,
}

/// A source file's name and its text.
type NamedText = (String, String);

#[derive(Serialize, Deserialize)]
struct PackedScript {
    script: NamedText,
    imports: BTreeMap<String, NamedText>,
    /// Lets the unpacking process check that it transpiles the script to the same Rust.
    rust_sha256: String,
    program: PortableProgram,
}

pub struct CompiledScript {
    pub script: Arc<CheckedScript>,
    program: PortableProgram,
    executable: Vec<u8>,
}

impl CompileRequest {
    pub fn compile(self) -> Result<WireMessage> {
        change_directory(&self.folder)?;
        let script = match self.text {
            Some(text) => {
                CheckedScript::check(SourceFile { name: self.name, text }, self.libraries.as_deref())?
            }
            None => CheckedScript::load(self.name.as_ref(), self.libraries.as_deref())?,
        };
        let interface = interface::to_json(script.interface(), &ScriptSetup::declared(script.interface())?);
        let (program, executable) = PortableProgram::of(&script.compile(&task())?)?;
        let file = |source: &SourceFile| (source.name.clone(), source.text.clone());
        let packed = PackedScript {
            script: file(&script.source),
            imports: script.imports.iter().map(|(path, source)| (path.clone(), file(source))).collect(),
            rust_sha256: sha256(script.rust()?.as_bytes()),
            program,
        };
        let packed = json!(packed);
        let metrics: Vec<_> = Metric::all().map(names).collect();
        let header =
            json!({"key": sha256(packed.to_string().as_bytes()), "interface": interface, "metrics": metrics});
        Ok(WireMessage::new(&header).with(WireMessage::new(&packed).with(executable).pack()))
    }
}

/// The names of `metric`, the shortest first.
fn names(metric: Metric) -> Vec<&'static str> {
    let mut names: Vec<_> =
        metric.spellings().filter(|name| name.len() >= metric.short_name().len()).collect();
    names.reverse();
    names
}

impl CompiledScript {
    pub fn unpack(packed: &Bytes) -> Result<Self> {
        let message = WireMessage::unpack(packed)?;
        let PackedScript { script, imports, rust_sha256, program } = message.header()?;
        let source = |(name, text): NamedText| SourceFile { name, text };
        let script = CheckedScript::check_with(source(script), &|author, name, version| {
            imports.get(&format!("{author}/{name}/{version}")).cloned().map(source).ok_or_else(String::new)
        })?;
        if sha256(script.rust()?.as_bytes()) != rust_sha256 {
            return Err(version_mismatch(env!("CARGO_PKG_VERSION")));
        }
        Ok(Self { script: script.into(), program, executable: part(&message.parts, 0)?.to_vec() })
    }

    pub fn install(&self) -> Result<CompiledProgram> {
        self.program.install(&self.executable)
    }

    pub fn check_runs_here(&self) -> Result<WireMessage> {
        check_program_starts(&self.install()?).map_err(|error| match error {
            Error { ref message, .. } if message.contains("GLIBC_") => {
                error.hint("compile the script on a system whose C library is no newer than this one's")
            }
            other => other,
        })?;
        Ok(WireMessage::new(&json!({})))
    }
}
