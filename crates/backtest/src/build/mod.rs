//! Turns a script's Rust into a program, once.
//!
//! cargo builds the runtime under a lock, in a target directory that keeps its dependencies, and
//! the resulting libraries are set aside. Each script is then built against those in a scratch
//! folder of its own, so any number of builds can overlap. Whatever enters the cache is renamed
//! into place whole: a build that is killed leaves only scratch behind.

mod cache;
mod cargo;
mod package;
mod portable;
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
pub use portable::Portable;
pub use toolchain::Toolchain;
pub use upkeep::Usage;

use cache::at;

/// Where in a target directory cargo keeps rustc's answers. Asking again is a third of a small build.
const RUSTC_NOTES: &str = ".rustc_info.json";

/// Whoever runs a debug build is changing the runtime, and would otherwise wait for all of it each time.
const INCREMENTAL_RUNTIME: bool = cfg!(debug_assertions);

/// A compiled script.
#[derive(Clone, Debug)]
pub struct Program {
    pub path: PathBuf,
    /// Its package's name, which it states when it starts.
    pub name: String,
}

/// What a build is busy with.
#[derive(Clone, Copy, Debug)]
pub enum Step<'a> {
    /// Another process is building the runtime.
    Waiting,
    /// The first build of the runtime, with the crate finished last.
    Runtime(Option<&'a str>),
    Script,
}

/// The program whose `main.rs` is `rust`, from the cache if it is there.
pub fn compile(rust: &str, on_step: &mut dyn FnMut(Step)) -> Result<Program> {
    let cache = Cache::open()?;
    let toolchain = Toolchain::find(&cache)?;
    let runtime_key =
        key(&[&toolchain.key(), source::HASH, package::MANIFEST, &INCREMENTAL_RUNTIME.to_string()]);
    let name = format!("pine-{}", key(&[&runtime_key, rust]));
    let program = Program { path: cache.programs().join(format!("{name}{EXE_SUFFIX}")), name };
    if !cache::reuse(&program.path) {
        let runtime =
            cache::prebuilt_runtime(&runtime_key).unwrap_or_else(|| cache.runtimes().join(runtime_key));
        if !cache::reuse(&runtime) {
            build_runtime(&cache, &toolchain, &runtime, on_step)?;
        }
        on_step(Step::Script);
        build_script(&cache, &toolchain, &runtime, rust, &program)?;
        cache.trim();
    }
    Ok(program)
}

fn build_runtime(
    cache: &Cache,
    toolchain: &Toolchain,
    destination: &Path,
    on_step: &mut dyn FnMut(Step),
) -> Result<()> {
    let workshop = cache.workshops().join(toolchain.key());
    let _lock = cache::lock(&workshop, || on_step(Step::Waiting))?;
    if destination.exists() {
        return Ok(());
    }
    on_step(Step::Runtime(None));
    let folder = workshop.join("crate");
    if folder.exists() {
        fs::remove_dir_all(&folder).map_err(at(&folder))?;
    }
    package::write_with_runtime(&folder, "pine-runtime-only", "fn main() {}")?;
    let target = workshop.join("target");
    let mut command = toolchain.cargo("build", &folder, &target);
    if INCREMENTAL_RUNTIME {
        command.env("CARGO_INCREMENTAL", "1");
        command.arg("--config=profile.release.package.pineforge-runtime.codegen-units=256");
    }
    let built = cargo::run(&mut command, &mut |name| on_step(Step::Runtime(Some(name))))
        .map_err(|failure| failure.explain("cannot build pineforge's runtime"))?;

    let scratch = cache.scratch()?;
    let staged = scratch.path().join("libraries");
    fs::create_dir(&staged).map_err(at(&staged))?;
    for library in &built.libraries {
        let link = staged.join(library.file_name().unwrap_or_default());
        fs::hard_link(library, &link).or_else(|_| fs::copy(library, &link).map(drop)).map_err(at(&link))?;
    }
    fs::copy(target.join(RUSTC_NOTES), staged.join(RUSTC_NOTES)).ok();
    fs::rename(&staged, destination).map_err(at(destination))
}

fn build_script(
    cache: &Cache,
    toolchain: &Toolchain,
    runtime: &Path,
    rust: &str,
    program: &Program,
) -> Result<()> {
    let scratch = cache.scratch()?;
    package::write_alone(scratch.path(), &program.name, rust)?;
    let target = scratch.path().join("target");
    fs::create_dir(&target).and_then(|()| fs::copy(runtime.join(RUSTC_NOTES), target.join(RUSTC_NOTES))).ok();
    let mut command = toolchain.cargo("rustc", scratch.path(), &target);
    command.args(["--offline", "--", "--cap-lints=allow", "--extern=pineforge_runtime", "-L"]).arg(runtime);
    let built = cargo::run(&mut command, &mut |_| {})
        .map_err(|failure| failure.explain("cannot build the Rust that pineforge wrote for this script"))?;
    let executable = built.executable.ok_or_else(|| failed("cargo built no program".into()))?;
    put_in_place(&executable, &program.path)
}

fn put_in_place(executable: &Path, path: &Path) -> Result<()> {
    match fs::rename(executable, path) {
        // Windows cannot replace the twin that another process has just built and started.
        Err(_) if path.exists() => Ok(()),
        moved => moved.map_err(at(path)),
    }
}

fn failed(message: String) -> Error {
    Error::new(ErrorKind::Build, "build_failed", message)
}

/// A short name for `parts`, fit for a file.
fn key(parts: &[&str]) -> String {
    let mut hasher = Hasher::default();
    for part in parts {
        hasher.update((part.len() as u64).to_le_bytes());
        hasher.update(part);
    }
    hasher.finish()[..24].to_owned()
}
