//! With the `source` feature, lists this crate's own files for `engine::source` to embed.

use std::fmt::Write;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{env, fs, io};

fn main() -> io::Result<()> {
    println!("cargo::rerun-if-changed=build.rs");
    if env::var_os("CARGO_FEATURE_SOURCE").is_none() {
        return Ok(());
    }
    let root = env::current_dir()?;
    // A packaged crate has its own lock file, and keeps the manifest as written under another name.
    let manifest = first_existing(&root, ["Cargo.toml.orig", "Cargo.toml"])?;
    let lock = first_existing(&root, ["Cargo.lock", "../Cargo.lock"])?;
    for watched in [&manifest, &lock, &root.join("src")] {
        println!("cargo::rerun-if-changed={}", watched.display());
    }

    let mut files = vec![("Cargo.lock".to_owned(), lock), ("runtime/Cargo.toml".to_owned(), manifest)];
    list_source_files(&root.join("src"), "runtime/src", &mut files)?;
    files.sort();

    let (mut rows, mut hasher) = (String::new(), DefaultHasher::new());
    for (name, path) in &files {
        (name, fs::read(path)?).hash(&mut hasher);
        writeln!(rows, "({name:?}, include_str!({path:?})),").map_err(io::Error::other)?;
    }
    let out = PathBuf::from(env::var_os("OUT_DIR").ok_or(io::ErrorKind::NotFound)?);
    fs::write(out.join("files.rs"), format!("&[{rows}]"))?;
    println!("cargo::rustc-env=SOURCE_HASH={:016x}", hasher.finish());
    Ok(())
}

fn first_existing(root: &Path, names: [&str; 2]) -> io::Result<PathBuf> {
    let path = names.iter().map(|name| root.join(name)).find(|path| path.exists());
    path.ok_or_else(|| io::Error::other(format!("none of {names:?} exists")))
}

fn list_source_files(folder: &Path, prefix: &str, files: &mut Vec<(String, PathBuf)>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
        if name.starts_with('.') || name == "tests" || name == "tests.rs" {
            continue;
        }
        if path.is_dir() {
            list_source_files(&path, &format!("{prefix}/{name}"), files)?;
        } else {
            files.push((format!("{prefix}/{name}"), path));
        }
    }
    Ok(())
}
