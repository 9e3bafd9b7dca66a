//! A script that has passed the checker.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use pineforge_base::call::Call;
use pineforge_base::digest::sha256;
use pineforge_base::error::{Error, ErrorKind, Result};
use pineforge_base::files;
use pineforge_runtime::engine::source;
use pineforge_runtime::site::SiteId;
use pineforge_transpiler::diagnostic::{Diagnostic, Place, Severity};
use pineforge_transpiler::interface::{InputRole, Interface, ScriptKind};
use pineforge_transpiler::{CheckError, Checked, Libraries, Source};

pub struct Script {
    pub source: Source,
    /// The libraries that it uses, by `author/name/version`.
    pub imports: BTreeMap<String, Source>,
    checked: Checked,
}

impl Script {
    /// `libraries` is the folder in which `import a/b/3` finds `a/b/3.pine`.
    pub fn load(path: &Path, libraries: Option<&Path>) -> Result<Self> {
        Self::check(read(path)?, libraries)
    }

    pub fn check(source: Source, libraries: Option<&Path>) -> Result<Self> {
        Self::check_with(source, &|author, name, version| library(libraries, author, name, version))
    }

    pub fn check_with(source: Source, libraries: Libraries) -> Result<Self> {
        let imports = RefCell::new(BTreeMap::new());
        let find = |author: &str, name: &str, version| {
            libraries(author, name, version).inspect(|found| {
                imports.borrow_mut().insert(format!("{author}/{name}/{version}"), found.clone());
            })
        };
        match pineforge_transpiler::check(source.clone(), &find) {
            Ok(checked) => Ok(Self { source, imports: imports.take(), checked }),
            Err(CheckError::NoThread(error)) => Err(Error::out_of_resources(error)),
            Err(CheckError::Rejected(diagnostics)) => {
                let errors = diagnostics.iter().filter(|found| found.severity == Severity::Error).count();
                let plural = if errors == 1 { "" } else { "s" };
                let message = format!("{} has {errors} error{plural}", source.name);
                Err(Error { diagnostics, ..Error::new(ErrorKind::Pine, "pine_rejected", message) })
            }
        }
    }

    pub fn interface(&self) -> &Interface {
        &self.checked.interface
    }

    pub fn warnings(&self) -> &[Diagnostic] {
        &self.checked.warnings
    }

    /// The line of a site that the compiled program reported.
    pub fn locate(&self, site: SiteId) -> Option<Place> {
        self.checked.locate(site)
    }

    /// The lines of `sites`, each once.
    pub fn lines_of(&self, sites: &[SiteId]) -> Vec<Place> {
        let mut seen = HashSet::new();
        let places = sites.iter().filter_map(|&site| self.locate(site));
        places.filter(|place| seen.insert((place.file.clone(), place.line))).collect()
    }

    /// Lists every site with its line, for a reader of the Rust.
    pub fn list_sites(&self) -> String {
        let describe = |number| {
            let Place { file, line, source_line, .. } = self.locate(SiteId(number))?;
            Some(format!("SiteId({number})\t{file}:{line}\t{}\n", source_line.trim()))
        };
        (1..).map_while(describe).collect()
    }

    /// Such as "line 4", or "lines 4, 9 of lib.pine", for sites that the compiled program reported.
    pub fn name_lines(&self, sites: &[SiteId]) -> Option<String> {
        let name = |Place { file, line, .. }| {
            if file == self.source.name { line.to_string() } else { format!("{line} of {file}") }
        };
        let names: Vec<_> = self.lines_of(sites).into_iter().map(name).collect();
        let noun = if names.len() == 1 { "line" } else { "lines" };
        (!names.is_empty()).then(|| format!("{noun} {}", names.join(", ")))
    }

    pub fn reads_volume(&self) -> bool {
        self.checked.reads_volume
    }

    pub fn input_roles(&self) -> Result<Vec<InputRole>> {
        self.checked.input_roles().map_err(Error::out_of_resources)
    }

    /// The `main.rs` of the script's crate. A library has none.
    pub fn rust(&self) -> Result<&str> {
        if self.interface().kind == ScriptKind::Library {
            let message = format!("{} is a library, which cannot run by itself", self.source.name);
            return Err(Error::new(ErrorKind::Pine, "pine_rejected", message)
                .hint("import it from a strategy or an indicator, and name its folder with --libraries"));
        }
        self.checked.rust().map_err(Error::out_of_resources)
    }

    /// The same Rust, laid out for people to read.
    pub fn formatted_rust(&self) -> Result<&str> {
        self.rust()?;
        self.checked.formatted_rust().map_err(Error::out_of_resources)
    }

    /// Of its text, and of that of its libraries. Checkouts on Windows differ in their line ends alone.
    pub fn digests(&self) -> [String; 2] {
        let digest = |source: &Source| sha256(source.text.replace("\r\n", "\n"));
        [digest(&self.source), sha256(self.imports.values().map(digest).collect::<String>())]
    }

    /// Names what pineforge makes of the script, and so differs between releases that may not agree.
    pub fn engine(&self) -> Result<String> {
        let build = sha256([source::HASH, self.rust()?].concat());
        Ok(format!("{}+{}", env!("CARGO_PKG_VERSION"), &build[..16]))
    }
}

fn read(path: &Path) -> Result<Source> {
    Ok(Source { name: path.display().to_string(), text: files::read_text(path)? })
}

fn library(folder: Option<&Path>, author: &str, name: &str, version: u32) -> Result<Source, String> {
    let is_plain = |part: &str| !part.starts_with('.') && !part.contains(['/', '\\', ':']);
    if !is_plain(author) || !is_plain(name) {
        return Err("a library is named `author/name/version`".into());
    }
    let relative = Path::new(author).join(name).join(format!("{version}.pine"));
    let Some(folder) = folder else {
        let path = Path::new("DIR").join(relative);
        return Err(format!("save its source as {} and add `--libraries DIR`", path.display()));
    };
    let path = folder.join(relative);
    if !path.exists() {
        return Err(format!("save its source as {}", path.display()));
    }
    read(&path).map_err(|error| error.message)
}

/// Any AUTHOR/NAME/VERSION.pine in the folder may be imported, so each must be a file that the call may read.
pub fn library_folder(call: &Call, given: &str) -> Result<PathBuf> {
    let folder = call.workspace().resolve(Path::new(given))?;
    let children =
        |folder: PathBuf| folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let is_library = |path: &PathBuf| path.extension().is_some_and(|it| it.eq_ignore_ascii_case("pine"));
    for path in children(folder.clone()).flat_map(children).flat_map(children).filter(is_library) {
        call.input(path)?;
    }
    Ok(folder)
}
