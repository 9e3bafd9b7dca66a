//! Finds the Rust toolchain, and calls it the same way whatever the user's settings.

use std::env;
use std::env::consts::EXE_SUFFIX;
use std::path::{self, Path, PathBuf};
use std::process::Command;
use std::time::SystemTime;
use std::{fmt, fs};

use pineforge_base::error::{Error, ErrorKind, Result};
use pineforge_base::files;
use serde::{Deserialize, Serialize};

use super::cache::Cache;

const MIN_RUST_VERSION: &str = env!("CARGO_PKG_RUST_VERSION");

/// This variable names a processor to build for in place of this one, since an image will run on others.
/// Any value but `x86-64-v3` means the baseline.
const CPU_VARIABLE: &str = "PINEFORGE_CPU";

const HOMEBREW_PREFIXES: [&str; 3] = ["/opt/homebrew", "/usr/local", "/home/linuxbrew/.linuxbrew"];

#[derive(Serialize, Deserialize)]
pub struct Toolchain {
    /// The real programs' paths where they are known, since rustup's proxies are slow to start.
    cargo: PathBuf,
    rustc: PathBuf,
    /// The time at which `rustc` was last modified.
    installed: Option<SystemTime>,
    /// The output of `rustc -vV`.
    version: String,
}

impl Toolchain {
    /// Returns the toolchain used last time if it has not changed, and otherwise searches for one.
    pub fn find(cache: &Cache) -> Result<Self> {
        let record = cache.toolchain_record();
        let remembered = fs::read(&record).ok().and_then(|json| serde_json::from_slice::<Self>(&json).ok());
        if let Some(toolchain) = remembered
            && toolchain.installed.is_some()
            && toolchain.installed == modified(&toolchain.rustc)
        {
            return Ok(toolchain);
        }
        let toolchain = Self::search()?;
        // The record only saves time, so a cache that cannot be written to can still serve programs.
        files::write_atomically(&record, |file| Ok(serde_json::to_writer(file, &toolchain)?)).ok();
        Ok(toolchain)
    }

    /// Tries the `PATH`, and then the usual places. A desktop app starts pineforge without the shell's `PATH`.
    fn search() -> Result<Self> {
        let on_path: Vec<_> = env::split_paths(&env::var_os("PATH").unwrap_or_default()).collect();
        let mut found = Self::find_in(&on_path);
        for folder in usual_folders().map(|folder| [folder]).filter(|folder| locate("cargo", folder).is_ok())
        {
            if found.is_err() {
                found = Self::find_in(&folder);
            }
        }
        found
    }

    fn find_in(folders: &[PathBuf]) -> Result<Self> {
        let (cargo, rustc) = (locate("cargo", folders)?, locate("rustc", folders)?);
        output_of(&cargo, &["--version"])?;
        let version = output_of(&rustc, &["-vV"])?;
        let bin = [Path::new(output_of(&rustc, &["--print", "sysroot"])?.trim()).join("bin")];
        let real_rustc = locate("rustc", &bin).ok();
        let toolchain = Self {
            // A proxy stays the same when Rust is updated, so only the real program's time will do.
            installed: real_rustc.as_deref().and_then(modified),
            cargo: locate("cargo", &bin).unwrap_or(cargo),
            rustc: real_rustc.unwrap_or(rustc),
            version,
        };
        let numbers = |text: &str| text.split('.').map_while(|part| part.parse().ok()).collect::<Vec<u32>>();
        let release = toolchain.version_field("release");
        if numbers(release) < numbers(MIN_RUST_VERSION) {
            let message = format!("pineforge needs Rust {MIN_RUST_VERSION} or later, and found {release}");
            return Err(
                Error::new(ErrorKind::Build, "toolchain_too_old", message).hint("run `rustup update`")
            );
        }
        Ok(toolchain)
    }

    fn version_field(&self, name: &str) -> &str {
        self.version.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap_or_default()
    }

    pub(super) fn builds_for_x86_64_v3(&self) -> bool {
        let is_v3 = env::var(CPU_VARIABLE).map_or_else(|_| has_x86_64_v3(), |cpu| cpu == "x86-64-v3");
        is_v3 && self.version_field("host").starts_with("x86_64")
    }

    fn flags(&self) -> &'static str {
        if self.builds_for_x86_64_v3() { "-Ctarget-cpu=x86-64-v3" } else { "" }
    }

    /// Returns a name that differs between toolchains whose libraries cannot be mixed.
    pub fn key(&self) -> String {
        super::cache_key(&[&self.version, self.flags()])
    }

    /// Prepares `cargo SUBCOMMAND` for an optimised build of the crate in `folder`.
    pub fn cargo(&self, subcommand: &str, folder: &Path, target: &Path) -> Command {
        let mut command = Command::new(&self.cargo);
        for (name, _) in env::vars_os() {
            if ["CARGO_PROFILE_", "CARGO_BUILD_"]
                .iter()
                .any(|prefix| name.to_string_lossy().starts_with(prefix))
                && name != "CARGO_BUILD_JOBS"
            {
                command.env_remove(name);
            }
        }
        // Each of these wins over the user's environment and over cargo's configuration files.
        command.envs([
            ("CARGO_ENCODED_RUSTFLAGS", self.flags()),
            ("CARGO_INCREMENTAL", "0"),
            ("CARGO_PROFILE_RELEASE_PANIC", "unwind"),
            ("CARGO_PROFILE_RELEASE_OPT_LEVEL", "3"),
            ("CARGO_PROFILE_RELEASE_LTO", "false"),
            ("CARGO_PROFILE_RELEASE_OVERFLOW_CHECKS", "false"),
            ("CARGO_PROFILE_RELEASE_DEBUG_ASSERTIONS", "false"),
            ("RUSTC_WRAPPER", ""),
            ("RUSTC_WORKSPACE_WRAPPER", ""),
        ]);
        command
            .env("RUSTC", &self.rustc)
            .env("CARGO_TARGET_DIR", target)
            .env("CARGO_BUILD_BUILD_DIR", target);
        command.current_dir(folder).arg(subcommand);
        command.args([
            "--release",
            "--quiet",
            "--message-format=json",
            "--target",
            self.version_field("host"),
        ]);
        command
    }
}

impl fmt::Display for Toolchain {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(
            f,
            "Rust {} for {}, at {}",
            self.version_field("release"),
            self.version_field("host"),
            self.rustc.display()
        )
    }
}

fn modified(path: &Path) -> Option<SystemTime> {
    fs::metadata(path).and_then(|metadata| metadata.modified()).ok()
}

/// The folders in which rustup and Homebrew install cargo and rustc.
fn usual_folders() -> impl Iterator<Item = PathBuf> {
    let variable = |name| env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let mut roots: Vec<_> = variable("CARGO_HOME").into_iter().collect();
    roots.extend(env::home_dir().map(|home| home.join(".cargo")));
    let homebrew = match variable("HOMEBREW_PREFIX") {
        Some(prefix) => vec![prefix],
        None if cfg!(unix) => HOMEBREW_PREFIXES.map(PathBuf::from).into(),
        None => Vec::new(),
    };
    for prefix in homebrew {
        // Homebrew does not link its rustup's proxies into its own `bin`.
        roots.extend([prefix.join("opt/rustup"), prefix]);
    }
    roots.into_iter().map(|root| root.join("bin"))
}

/// Returns the full path of `program`, so that it can be run later under any `PATH`.
fn locate(program: &str, folders: &[PathBuf]) -> Result<PathBuf> {
    let mut paths =
        folders.iter().flat_map(|folder| path::absolute(folder.join(format!("{program}{EXE_SUFFIX}"))));
    paths
        .find(|path| path.is_file())
        .ok_or_else(|| missing(program, "it is not on the PATH, nor where rustup or Homebrew installs it"))
}

fn output_of(path: &Path, arguments: &[&str]) -> Result<String> {
    let program = &path.display().to_string();
    let output = Command::new(path).args(arguments).output().map_err(|error| missing(program, error))?;
    if !output.status.success() {
        return Err(missing(program, String::from_utf8_lossy(&output.stderr).trim()));
    }
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

pub fn missing(program: &str, cause: impl fmt::Display) -> Error {
    let message = format!("pineforge compiles scripts with Rust, but cannot run `{program}`: {cause}");
    Error::new(ErrorKind::Build, "toolchain_missing", message)
        .hint("install Rust from https://rustup.rs, then open a new terminal")
}

#[cfg(target_arch = "x86_64")]
pub(super) fn has_x86_64_v3() -> bool {
    macro_rules! all {
        ($($feature:tt)*) => { $(is_x86_feature_detected!($feature))&&* };
    }
    all!("avx2" "bmi1" "bmi2" "f16c" "fma" "lzcnt" "movbe" "xsave")
}

#[cfg(not(target_arch = "x86_64"))]
pub(super) fn has_x86_64_v3() -> bool {
    false
}
