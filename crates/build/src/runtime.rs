//! Builds the runtime's libraries, and checks that they are still intact.

use std::fs;
use std::path::{Path, PathBuf};

use pineforge_base::error::Result;

use super::cache::{self, Cache, cannot_write};
use super::cargo::{self, Artifacts};
use super::{BuildStep, RUSTC_INFO, Toolchain, package};

/// Debug builds compile the runtime incrementally, since developers edit it often.
pub const IS_INCREMENTAL: bool = cfg!(debug_assertions);

/// Lists a runtime's libraries with their sizes. Disk cleaners delete files and leave their folders.
const INVENTORY: &str = "inventory.json";

/// Returns the folder of libraries of the runtime called `key`, and builds it if it is missing or damaged.
pub fn find_or_build(
    key: &str,
    cache: &Cache,
    toolchain: &Toolchain,
    on_step: &mut dyn FnMut(BuildStep),
) -> Result<PathBuf> {
    let cached = cache.runtimes().join(key);
    let mut candidates = cache::prebuilt_runtime(key).into_iter().chain([cached.clone()]);
    if let Some(folder) = candidates.find(|folder| cache::mark_used(folder) && is_intact(folder)) {
        return Ok(folder);
    }

    let build_folder = cache.build_folders().join(toolchain.key());
    let _lock = cache::lock(&build_folder, || on_step(BuildStep::Waiting))?;
    if is_intact(&cached) {
        return Ok(cached);
    }
    on_step(BuildStep::Started);
    let (package, target) = (build_folder.join("crate"), build_folder.join("target"));
    if cached.exists() {
        // The libraries are hard links into the target directory, where cargo would not notice the damage.
        cache.discard(&cached).and(cache.discard(&target))?;
    }
    cache.discard(&package)?;
    package::write_with_runtime(&package, "pine-runtime-only", "fn main() {}")?;

    let mut build = || {
        cargo::run(cargo_build(toolchain, &package, &target), &mut |name| {
            on_step(BuildStep::Built(name.into()))
        })
    };
    let is_reused = target.exists();
    let artifacts = match build() {
        // A disk cleaner may have taken files from the target directory that cargo does not know to make again.
        Err(_) if is_reused => cache.discard(&target).map(|()| build())?,
        first => first,
    };
    let artifacts = artifacts.map_err(|failure| failure.explain("cannot build pineforge's runtime"))?;
    store(&artifacts, &target, cache, &cached).map(|()| cached)
}

fn cargo_build(toolchain: &Toolchain, package: &Path, target: &Path) -> std::process::Command {
    let mut command = toolchain.cargo("build", package, target);
    if IS_INCREMENTAL {
        command.env("CARGO_INCREMENTAL", "1");
        command.arg("--config=profile.release.package.pineforge-runtime.codegen-units=256");
    }
    command
}

/// Gathers the libraries in a scratch folder, and renames it to `destination`.
fn store(artifacts: &Artifacts, target: &Path, cache: &Cache, destination: &Path) -> Result<()> {
    let scratch = cache.scratch()?;
    let staged = scratch.path().join("libraries");
    let gather = || {
        fs::create_dir(&staged)?;
        let mut inventory = Vec::new();
        for library in &artifacts.libraries {
            let name = library.file_name().unwrap_or_default();
            let link = staged.join(name);
            fs::hard_link(library, &link).or_else(|_| fs::copy(library, &link).map(drop))?;
            inventory.push((name.to_string_lossy(), fs::metadata(link)?.len()));
        }
        fs::copy(target.join(RUSTC_INFO), staged.join(RUSTC_INFO)).ok();
        fs::write(staged.join(INVENTORY), serde_json::to_vec(&inventory)?)?;
        fs::rename(&staged, destination)
    };
    gather().map_err(cannot_write(destination))
}

fn is_intact(folder: &Path) -> bool {
    let text = fs::read(folder.join(INVENTORY)).unwrap_or_default();
    let has_size =
        |(name, size): &(String, u64)| fs::metadata(folder.join(name)).is_ok_and(|file| file.len() == *size);
    serde_json::from_slice::<Vec<_>>(&text).is_ok_and(|inventory| inventory.iter().all(has_size))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_runtime_with_a_missing_or_short_library_is_not_intact() {
        let folder = tempfile::tempdir().unwrap();
        assert!(!is_intact(folder.path()));
        fs::write(folder.path().join(INVENTORY), r#"[["a.rlib", 3]]"#).unwrap();
        assert!(!is_intact(folder.path()));
        for (bytes, expected) in [("ab", false), ("abc", true)] {
            fs::write(folder.path().join("a.rlib"), bytes).unwrap();
            assert_eq!(is_intact(folder.path()), expected);
        }
    }
}
