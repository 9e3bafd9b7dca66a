//! The folder that tools may read and write.

use std::fs;
use std::path::{Component, Path, PathBuf};

use crate::error::{Error, Result};

pub struct Workspace {
    /// A canonical path, with no symbolic links in it.
    root: PathBuf,
    /// Whether paths outside `root` are refused.
    confined: bool,
    /// The path of `root` on the host, if the server runs in a container.
    host_root: Option<PathBuf>,
}

impl Workspace {
    pub fn new(root: &Path, confined: bool, host_root: Option<PathBuf>) -> Result<Self> {
        let unusable = |cause: &dyn std::fmt::Display| {
            Error::input("file_unreadable", format!("cannot work in {}: {cause}", root.display()))
        };
        match fs::canonicalize(root).map_err(|error| unusable(&error))? {
            root if root.is_dir() => Ok(Self { root, confined, host_root }),
            _ => Err(unusable(&"it is not a folder")),
        }
    }

    /// Returns the absolute path of `given`, after following `..` and symbolic links. The file need not exist yet.
    pub fn resolve(&self, given: &Path) -> Result<PathBuf> {
        let forbidden = |why: &str| Error::input("path_forbidden", format!("{} {why}", given.display()));
        let relative = self.host_root.iter().find_map(|host| given.strip_prefix(host).ok()).unwrap_or(given);
        let mut path = self.root.clone();
        for component in relative.components() {
            match component {
                Component::CurDir => {}
                Component::ParentDir => drop(path.pop()),
                Component::Prefix(_) | Component::RootDir => path.push(component),
                Component::Normal(name) => {
                    path.push(name);
                    if path.symlink_metadata().is_ok() {
                        path = path.canonicalize().map_err(|_| forbidden("goes through a broken link"))?;
                    }
                }
            }
        }
        if self.confined && !path.starts_with(&self.root) {
            return Err(forbidden(&format!("is outside the working directory, {}", self.root.display()))
                .hint("use a path inside it, or start the server elsewhere with --workdir"));
        }
        Ok(path)
    }

    /// Converts a resolved path to the path by which the client knows the file.
    pub fn name(&self, path: &Path) -> String {
        match (path.strip_prefix(&self.root), &self.host_root) {
            (Ok(relative), Some(host)) => host.join(relative).display().to_string(),
            (Ok(relative), None) => relative.display().to_string(),
            (Err(_), _) => path.display().to_string(),
        }
    }
}
