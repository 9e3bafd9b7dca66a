//! Compiles a script's Rust into a program, and caches it.
//!
//! cargo builds the runtime under a lock, in a target directory that keeps its dependencies, and
//! the resulting libraries are set aside. Each script is then built against those in a scratch
//! folder of its own, so any number of builds can overlap. Files enter the cache by being renamed
//! into place, so a build that is killed leaves only its scratch folder behind.

mod cache;
mod cargo;
mod package;
mod portable;
mod process_group;
mod runtime;
mod toolchain;
mod upkeep;

use std::env::consts::EXE_SUFFIX;
use std::fs;
use std::path::{Path, PathBuf};

use pineforge_base::digest::Hasher;
use pineforge_base::error::{Error, ErrorKind, Result};
use pineforge_runtime::engine::source;

pub use cache::Cache;
pub use package::export;
pub use portable::PortableProgram;
pub use toolchain::Toolchain;
pub use upkeep::CacheUsage;

use cache::cannot_write;

/// The file in which cargo caches facts about rustc. Without it, finding them takes a third of a small build.
const RUSTC_INFO: &str = ".rustc_info.json";

/// A compiled script.
#[derive(Clone, Debug)]
pub struct CompiledProgram {
    pub path: PathBuf,
    /// The name of its package. The program sends it on starting, so that a wrong file is noticed.
    pub name: String,
}

/// The stage that a build of the runtime has reached.
#[derive(Clone, Debug)]
pub enum BuildStep {
    /// Another process is building it.
    Waiting,
    Started,
    /// The crate of this name is done.
    Built(String),
}

/// The cache, and the toolchain that fills it.
pub struct Compiler {
    cache: Cache,
    toolchain: Toolchain,
    runtime_key: String,
}

impl Compiler {
    pub fn find() -> Result<Self> {
        let cache = Cache::open()?;
        let toolchain = Toolchain::find(&cache)?;
        let is_incremental = runtime::IS_INCREMENTAL.to_string();
        let runtime_key = cache_key(&[&toolchain.key(), source::HASH, package::MANIFEST, &is_incremental]);
        Ok(Self { cache, toolchain, runtime_key })
    }

    /// Returns the program whose `main.rs` is `rust`, if it has been built.
    pub fn cached(&self, rust: &str) -> Option<CompiledProgram> {
        Some(self.program(rust)).filter(|program| cache::mark_used(&program.path))
    }

    /// Returns the folder of the runtime's libraries. It reports steps only if they have to be built.
    pub fn build_runtime(&self, on_step: &mut dyn FnMut(BuildStep)) -> Result<PathBuf> {
        runtime::find_or_build(&self.runtime_key, &self.cache, &self.toolchain, on_step)
    }

    /// Returns the program whose `main.rs` is `rust`, and builds it unless it is cached.
    pub fn build_program(&self, rust: &str) -> Result<CompiledProgram> {
        let program = self.program(rust);
        if !cache::mark_used(&program.path) {
            build_script(&self.cache, &self.toolchain, &self.build_runtime(&mut drop)?, rust, &program)?;
            self.cache.trim();
        }
        Ok(program)
    }

    fn program(&self, rust: &str) -> CompiledProgram {
        let name = format!("pine-{}", cache_key(&[&self.runtime_key, rust]));
        CompiledProgram { path: self.cache.programs().join(format!("{name}{EXE_SUFFIX}")), name }
    }
}

fn build_script(
    cache: &Cache,
    toolchain: &Toolchain,
    runtime: &Path,
    rust: &str,
    program: &CompiledProgram,
) -> Result<()> {
    let scratch = cache.scratch()?;
    package::write_alone(scratch.path(), &program.name, rust)?;
    let target = scratch.path().join("target");
    fs::create_dir(&target).and_then(|()| fs::copy(runtime.join(RUSTC_INFO), target.join(RUSTC_INFO))).ok();
    let mut command = toolchain.cargo("rustc", scratch.path(), &target);
    // The Rust is all on one line, of which an error should show only the part at fault.
    command
        .args([
            "--offline",
            "--",
            "--cap-lints=allow",
            "--diagnostic-width=120",
            "--extern=pineforge_runtime",
            "-L",
        ])
        .arg(runtime);
    let artifacts = cargo::run(command, &mut |_| {})
        .map_err(|failure| failure.explain("cannot build the Rust that pineforge wrote for this script"))?;
    let executable = artifacts.executable.ok_or_else(|| build_failed("cargo built no program".into()))?;
    put_in_place(&executable, &program.path)
}

/// Renames `executable` to its `path` in the cache.
fn put_in_place(executable: &Path, path: &Path) -> Result<()> {
    match fs::rename(executable, path) {
        // Windows cannot replace the same program once another process has built and started it.
        Err(_) if path.exists() => Ok(()),
        moved => moved.map_err(cannot_write(path)),
    }
}

fn build_failed(message: String) -> Error {
    Error::new(ErrorKind::Build, "build_failed", message)
}

/// Hashes `parts` to a short name that is fit for a file.
fn cache_key(parts: &[&str]) -> String {
    let mut hasher = Hasher::default();
    for part in parts {
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hasher.finish()[..24].to_owned()
}
