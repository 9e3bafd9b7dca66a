//! Finds the Rust toolchain, and calls it the same way whatever the user's settings.

use std::env;
use std::env::consts::EXE_SUFFIX;
use std::path::{Path, PathBuf};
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
    /// Returns the toolchain used last time if it has not changed, and otherwise the one on the `PATH`.
    pub fn find(cache: &Cache) -> Result<Self> {
        let record = cache.toolchain_record();
        let remembered = fs::read(&record).ok().and_then(|json| serde_json::from_slice::<Self>(&json).ok());
        if let Some(toolchain) = remembered
            && toolchain.installed.is_some()
            && toolchain.installed == modified(&toolchain.rustc)
        {
            return Ok(toolchain);
        }
        let toolchain = Self::find_on_path()?;
        // The record only saves time, so a cache that cannot be written to can still serve programs.
        files::write_atomically(&record, |file| Ok(serde_json::to_writer(file, &toolchain)?)).ok();
        Ok(toolchain)
    }

    fn find_on_path() -> Result<Self> {
        output_of("cargo", &["--version"])?;
        let bin = Path::new(output_of("rustc", &["--print", "sysroot"])?.trim()).join("bin");
        let tool = |name: &str| {
            let path = bin.join(format!("{name}{EXE_SUFFIX}"));
            if path.exists() { path } else { name.into() }
        };
        let (cargo, rustc) = (tool("cargo"), tool("rustc"));
        let toolchain =
            Self { installed: modified(&rustc), cargo, rustc, version: output_of("rustc", &["-vV"])? };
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

fn output_of(program: &str, arguments: &[&str]) -> Result<String> {
    let output = Command::new(program).args(arguments).output().map_err(|error| missing(program, error))?;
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
