//! Loads and checks a script with its libraries, and maps the sites that its program reports back to Pine lines.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pineforge_base::call::Call;
use pineforge_base::digest::sha256;
use pineforge_base::error::{Error, ErrorKind, Result};
use pineforge_base::files;
use pineforge_runtime::engine::source;
use pineforge_runtime::site::SiteId;
use pineforge_transpiler::diagnostic::{Diagnostic, DiagnosticSeverity, SourcePlace};
use pineforge_transpiler::interface::{Input, InputRole, Interface, Lookahead, ScriptKind};
use pineforge_transpiler::probes::Probe;
use pineforge_transpiler::{CheckError, LibraryResolver, Passes, SourceFile, TranspiledScript};

/// A Pine script that has passed the transpiler's checks, or the scripts of a portfolio file as one program.
pub struct CheckedScript {
    pub source: SourceFile,
    /// The libraries that it uses, by `author/name/version`.
    pub imports: BTreeMap<String, SourceFile>,
    checked: Arc<TranspiledScript>,
    /// With this, `source` and `checked` are those of the first script.
    linked: Option<LinkedScripts>,
}

struct LinkedScripts {
    scripts: Vec<Arc<CheckedScript>>,
    /// The inputs are those of each script in turn.
    interface: Interface,
    input_roles: Vec<InputRole>,
    rust: String,
}

impl CheckedScript {
    /// Reads and checks the script at `path`. `libraries` is the folder in which `import a/b/3` finds `a/b/3.pine`.
    pub fn load(path: &Path, libraries: Option<&Path>) -> Result<Self> {
        Self::check(read_source(path)?, libraries)
    }

    /// Checks `source`, and reads its imports from the folder `libraries`.
    pub fn check(source: SourceFile, libraries: Option<&Path>) -> Result<Self> {
        Self::check_with(source, &|author, name, version| read_library(libraries, author, name, version))
    }

    /// Checks `source`, and calls `libraries` for the source of each import.
    pub fn check_with(source: SourceFile, libraries: LibraryResolver) -> Result<Self> {
        Self::check_with_passes(source, libraries, Passes::All)
    }

    /// Checks a script for a live run, whose program takes one bar at a time. `imports` holds its libraries.
    pub fn for_live(source: SourceFile, imports: &BTreeMap<String, SourceFile>) -> Result<Self> {
        Self::check_with_imports(source, imports, Passes::BarByBar)
    }

    /// Returns the same script with a program that logs its orders, and reports the values of its [`Self::probes`].
    pub fn instrumented(&self) -> Result<Self> {
        Self::check_with_imports(self.source.clone(), &self.imports, Passes::Instrumented)
    }

    pub fn probes(&self) -> Result<Vec<Probe>> {
        self.checked.probes().map_err(Error::out_of_resources)
    }

    fn check_with_imports(
        source: SourceFile,
        imports: &BTreeMap<String, SourceFile>,
        passes: Passes,
    ) -> Result<Self> {
        let library = |author: &str, name: &str, version| {
            imports
                .get(&format!("{author}/{name}/{version}"))
                .cloned()
                .ok_or_else(|| "it was not saved".to_owned())
        };
        Self::check_with_passes(source, &library, passes)
    }

    fn check_with_passes(source: SourceFile, libraries: LibraryResolver, passes: Passes) -> Result<Self> {
        let imports = RefCell::new(BTreeMap::new());
        let find_and_record = |author: &str, name: &str, version| {
            libraries(author, name, version).inspect(|library| {
                imports.borrow_mut().insert(format!("{author}/{name}/{version}"), library.clone());
            })
        };
        let is_unoptimised = crate::is_unoptimised() && passes != Passes::Instrumented;
        let passes = if is_unoptimised { Passes::RequiredOnly } else { passes };
        match pineforge_transpiler::check(source.clone(), &find_and_record, passes) {
            Ok(checked) => {
                Ok(Self { source, imports: imports.take(), checked: checked.into(), linked: None })
            }
            Err(CheckError::NoThread(error)) => Err(Error::out_of_resources(error)),
            Err(CheckError::Rejected(diagnostics)) => {
                let errors = diagnostics
                    .iter()
                    .filter(|diagnostic| diagnostic.severity == DiagnosticSeverity::Error)
                    .count();
                let plural = if errors == 1 { "" } else { "s" };
                let message = format!("{} has {errors} error{plural}", source.name);
                Err(Error { diagnostics, ..Error::new(ErrorKind::Pine, "pine_rejected", message) })
            }
        }
    }

    /// Joins one or more `scripts` into one program called `title`. With several, each one's inputs are in a group that
    /// has its file's name. `is_fixed` tells the slots of the joined inputs that can change no trade.
    pub fn link(title: &str, scripts: Vec<Arc<Self>>, is_fixed: &dyn Fn(usize) -> bool) -> Result<Self> {
        let (first, mut inputs, mut input_roles) = (scripts[0].clone(), Vec::new(), Vec::new());
        let mut imports = first.imports.clone();
        for (position, script) in scripts.iter().enumerate() {
            let stem = Path::new(&script.source.name).file_stem().filter(|_| scripts.len() > 1);
            for (input, role) in script.interface().inputs.iter().zip(script.input_roles()?) {
                let group = stem.map(|stem| stem.to_string_lossy().into()).or_else(|| input.group.clone());
                input_roles.push(if is_fixed(inputs.len()) { InputRole::Display } else { role });
                inputs.push(Input { group, ..input.clone() });
            }
            imports.extend(script.imports.clone());
            imports.extend((position > 0).then(|| (position.to_string(), script.source.clone())));
        }
        let requests = scripts.iter().flat_map(|script| script.interface().requests.clone()).collect();
        let interface = Interface { title: title.into(), inputs, requests, ..first.interface().clone() };
        let rust = match &scripts[..] {
            [only] => only.rust()?.into(),
            all => pineforge_transpiler::link(&all.iter().map(|script| &*script.checked).collect::<Vec<_>>())
                .map_err(Error::out_of_resources)?,
        };
        let linked = Some(LinkedScripts { scripts, interface, input_roles, rust });
        Ok(Self { source: first.source.clone(), imports, checked: first.checked.clone(), linked })
    }

    /// The scripts of a linked program, in order. A plain script has none.
    pub fn linked_scripts(&self) -> &[Arc<Self>] {
        self.linked.as_ref().map_or(&[], |linked| &linked.scripts)
    }

    pub fn interface(&self) -> &Interface {
        self.linked.as_ref().map_or(&self.checked.interface, |linked| &linked.interface)
    }

    pub fn warnings(&self) -> &[Diagnostic] {
        &self.checked.warnings
    }

    /// Returns the Pine line of a call site that the compiled program reported.
    pub fn locate(&self, site: SiteId) -> Option<SourcePlace> {
        self.checked.locate(site)
    }

    /// Returns the Pine lines of `sites`, without duplicates.
    pub fn distinct_lines(&self, sites: &[SiteId]) -> Vec<SourcePlace> {
        let mut seen_lines = HashSet::new();
        let places = sites.iter().filter_map(|&site| self.locate(site));
        places.filter(|place| seen_lines.insert((place.file.clone(), place.line))).collect()
    }

    /// Lists every site with its line, for a reader of the Rust.
    pub fn list_sites(&self) -> String {
        let describe = |number| {
            let SourcePlace { file, line, source_line, .. } = self.locate(SiteId(number))?;
            Some(format!("SiteId({number})\t{file}:{line}\t{}\n", source_line.trim()))
        };
        (1..).map_while(describe).collect()
    }

    /// Describes the lines of `sites`, such as "line 4" or "lines 4, 9 of lib.pine". Returns `None` if there are none.
    pub fn describe_lines(&self, sites: &[SiteId]) -> Option<String> {
        let name = |SourcePlace { file, line, .. }| {
            if file == self.source.name { line.to_string() } else { format!("{line} of {file}") }
        };
        let names: Vec<_> = self.distinct_lines(sites).into_iter().map(name).collect();
        let noun = if names.len() == 1 { "line" } else { "lines" };
        (!names.is_empty()).then(|| format!("{noun} {}", names.join(", ")))
    }

    pub fn reads_volume(&self) -> bool {
        self.checked.reads_volume
    }

    pub fn lookahead(&self) -> Lookahead {
        self.checked.lookahead
    }

    /// The text of the script's `//@strategy_alert_message` line, which is the template of its fills' messages.
    pub fn alert_template(&self) -> Option<&str> {
        self.source.text.lines().find_map(|line| {
            let text =
                line.trim().strip_prefix("//")?.trim_start().strip_prefix("@strategy_alert_message")?;
            text.starts_with(char::is_whitespace).then(|| text.trim())
        })
    }

    pub fn input_roles(&self) -> Result<Vec<InputRole>> {
        match &self.linked {
            Some(linked) => Ok(linked.input_roles.clone()),
            None => self.checked.input_roles().map_err(Error::out_of_resources),
        }
    }

    /// Returns the `main.rs` of the script's crate, or an error if the script is a library.
    pub fn rust(&self) -> Result<&str> {
        if self.interface().kind == ScriptKind::Library {
            let message = format!("{} is a library, which cannot run by itself", self.source.name);
            return Err(Error::new(ErrorKind::Pine, "pine_rejected", message)
                .hint("import it from a strategy or an indicator, and name its folder with --libraries"));
        }
        self.linked
            .as_ref()
            .map_or_else(|| self.checked.rust().map_err(Error::out_of_resources), |linked| Ok(&linked.rust))
    }

    /// Returns [`Self::rust`], formatted for people to read.
    pub fn formatted_rust(&self) -> Result<&str> {
        if self.linked_scripts().len() > 1 {
            return self.rust();
        }
        self.rust()?;
        self.checked.formatted_rust().map_err(Error::out_of_resources)
    }

    /// Returns a SHA-256 of the script's text, and one of its libraries. Line endings are normalised first, so that a
    /// checkout on Windows gives the same digests.
    pub fn digests(&self) -> [String; 2] {
        let digest = |source: &SourceFile| sha256(source.text.replace("\r\n", "\n"));
        [digest(&self.source), sha256(self.imports.values().map(digest).collect::<String>())]
    }

    /// Returns pineforge's version with a hash of the runtime and of the script's Rust. Two releases that could give
    /// different results for this script give different versions.
    pub fn engine_version(&self) -> Result<String> {
        let build = sha256([source::HASH, self.rust()?].concat());
        Ok(format!("{}+{}", env!("CARGO_PKG_VERSION"), &build[..16]))
    }
}

fn read_source(path: &Path) -> Result<SourceFile> {
    Ok(SourceFile { name: path.display().to_string(), text: files::read_text(path)? })
}

/// Reads `folder/author/name/version.pine`. Names that could lead out of the folder are refused.
fn read_library(folder: Option<&Path>, author: &str, name: &str, version: u32) -> Result<SourceFile, String> {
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
    read_source(&path).map_err(|error| error.message)
}

/// Resolves the library folder that a tool call names.
///
/// A script could import any `AUTHOR/NAME/VERSION.pine` in it, so each must be a file that the call may read.
pub fn library_folder(call: &Call, given: &str) -> Result<PathBuf> {
    let folder = call.workspace().resolve(Path::new(given))?;
    let children =
        |folder: PathBuf| folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path());
    let is_library =
        |path: &PathBuf| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("pine"));
    for path in children(folder.clone()).flat_map(children).flat_map(children).filter(is_library) {
        call.input(path)?;
    }
    Ok(folder)
}
