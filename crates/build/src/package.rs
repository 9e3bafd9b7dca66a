//! Writes the files of a generated crate.

use std::fs;
use std::path::Path;

use pineforge_base::error::{Error, Result};
use pineforge_base::files;
use pineforge_runtime::engine::source;

use super::cache::cannot_write;

pub const MANIFEST: &str = include_str!("Cargo.toml.in");
const RUNTIME_DEPENDENCY: &str = r#"pineforge-runtime = { path = "runtime", features = ["scripts"] }

# The runtime uses only the generic code of these, which is optimised with the runtime's own.
[profile.release.package]
nalgebra.opt-level = 0
serde_core.opt-level = 0
simba.opt-level = 0
# What runs on each bar is inlined or generic in these too.
jiff.opt-level = 1
regress.opt-level = 1
"#;

/// Writes a crate for the user to keep, named after `title`, with its own copy of the runtime.
/// `sites` gives the Pine line of each `SiteId` in `rust`.
pub fn export(folder: &Path, title: &str, rust: &str, sites: &str) -> Result<()> {
    let signature = MANIFEST.lines().next().unwrap_or_default();
    let is_earlier_export =
        fs::read_to_string(folder.join("Cargo.toml")).is_ok_and(|text| text.starts_with(signature));
    let manifest = manifest(&package_name(title)) + RUNTIME_DEPENDENCY;
    let contents = || {
        crate_files(&manifest, rust)
            .into_iter()
            .chain([("sites.txt", sites)])
            .chain(source::FILES.iter().copied())
    };
    if !is_earlier_export && let Some((name, _)) = contents().find(|(name, _)| folder.join(name).exists()) {
        let message = format!("{} exists, and pineforge did not write it", folder.join(name).display());
        return Err(Error::input("file_unwritable", message).hint("name a new or empty folder"));
    }
    contents().try_for_each(|(name, text)| {
        files::write_atomically(&folder.join(name), |file| file.write_all(text.as_bytes()))
    })
}

pub fn write_with_runtime(folder: &Path, name: &str, rust: &str) -> Result<()> {
    write(folder, &crate_files(&(manifest(name) + RUNTIME_DEPENDENCY), rust))?;
    write(folder, source::FILES)
}

/// Writes a crate with no dependencies, to be linked against a runtime that is already built.
pub fn write_alone(folder: &Path, name: &str, rust: &str) -> Result<()> {
    write(folder, &crate_files(&manifest(name), rust))
}

fn crate_files<'a>(manifest: &'a str, rust: &'a str) -> [(&'a str, &'a str); 2] {
    [("Cargo.toml", manifest), ("src/main.rs", rust)]
}

fn manifest(name: &str) -> String {
    MANIFEST.replace("{name}", name)
}

fn write(folder: &Path, files: &[(&str, &str)]) -> Result<()> {
    files.iter().try_for_each(|(name, text)| {
        let path = folder.join(name);
        fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&path, text))
            .map_err(cannot_write(&path))
    })
}

fn package_name(title: &str) -> String {
    let words = title.split(|c: char| !c.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    ["pine"].into_iter().chain(words.take(6)).collect::<Vec<_>>().join("-").to_ascii_lowercase()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_title_makes_a_package_name() {
        assert_eq!(package_name("SMA \"Cross\"\n[v2]"), "pine-sma-cross-v2");
        assert_eq!(package_name("均線"), "pine");
    }

    #[test]
    fn an_export_replaces_only_an_earlier_export() {
        let folder = tempfile::tempdir().unwrap();
        export(folder.path(), "a", "fn main() {}", "").unwrap();
        export(folder.path(), "b", "fn main() {}", "").unwrap();
        assert!(folder.path().join("runtime/src/lib.rs").exists());

        fs::write(folder.path().join("Cargo.toml"), "mine").unwrap();
        assert!(export(folder.path(), "c", "", "").is_err());
        assert_eq!(fs::read_to_string(folder.path().join("Cargo.toml")).unwrap(), "mine");
    }
}
