//! The documents that the editor has open, and the files around them. An open document hides its file on disk.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::rc::Rc;

use lsp_server::ErrorCode;
use pineforge_base::files;
use pineforge_transpiler::SourceFile;
use pineforge_transpiler::ide::{self, Analysis, NameUse};

use super::lines::LineIndex;
use super::protocol::{ContentChange, DocumentChange, Reply, TextDocument, failure};
use super::uri;

/// The most files and folders that a search for a library's users looks at.
const MAX_SEARCHED: usize = 100_000;
/// Folders that are often huge, and hold no scripts of the user's.
const SKIPPED_FOLDERS: [&str; 2] = ["node_modules", "target"];

pub struct Workspace {
    roots: Vec<PathBuf>,
    libraries: Option<PathBuf>,
    /// The open documents, by URI.
    documents: BTreeMap<String, OpenDocument>,
    /// The URIs whose diagnostics are out of date. The last is the most urgent.
    unpublished: Vec<String>,
}

struct OpenDocument {
    source: SourceFile,
    version: Option<i64>,
    analysis: Option<Rc<Analysis>>,
}

impl Workspace {
    pub fn new(roots: Vec<PathBuf>, libraries: Option<PathBuf>) -> Self {
        Self { roots, libraries, documents: BTreeMap::new(), unpublished: Vec::new() }
    }

    pub fn open(&mut self, TextDocument { uri, version, text }: TextDocument) {
        let name = uri::to_path(&uri).map_or_else(|| uri.clone(), |path| file_name(&path));
        let source = SourceFile { name, text: text.unwrap_or_default() };
        self.documents.insert(uri.clone(), OpenDocument { source, version, analysis: None });
        self.recheck_importers();
        self.recheck(uri);
    }

    pub fn change(&mut self, DocumentChange { text_document, content_changes }: DocumentChange) {
        let Some(document) = self.documents.get_mut(&text_document.uri) else { return };
        let text = &mut document.source.text;
        for ContentChange { range, text: new_text } in content_changes {
            let replaced = range.map_or(0..text.len(), |range| LineIndex::new(text).span(range).range());
            text.replace_range(replaced, &new_text);
        }
        document.version = text_document.version;
        let name = document.source.name.clone();
        self.recheck_where(|other| {
            other.analysis.as_ref().is_some_and(|known| known.files().any(|file| file.name == name))
        });
        self.recheck(text_document.uri);
    }

    pub fn close(&mut self, uri: &str) {
        self.documents.remove(uri);
        self.unpublished.retain(|other| other != uri);
        self.recheck_importers();
    }

    /// Checks again every document that may import a library, since one may have changed, appeared or gone.
    pub fn recheck_importers(&mut self) {
        self.recheck_where(|document| document.source.text.contains("import"));
    }

    fn recheck_where(&mut self, test: impl Fn(&OpenDocument) -> bool) {
        let stale: Vec<_> = self
            .documents
            .iter()
            .filter(|(_, document)| test(document))
            .map(|(uri, _)| uri.clone())
            .collect();
        stale.into_iter().for_each(|uri| self.recheck(uri));
    }

    fn recheck(&mut self, uri: String) {
        if let Some(document) = self.documents.get_mut(&uri) {
            document.analysis = None;
            self.unpublished.retain(|other| *other != uri);
            self.unpublished.push(uri);
        }
    }

    pub fn has_unpublished(&self) -> bool {
        !self.unpublished.is_empty()
    }

    pub fn take_unpublished(&mut self) -> Option<String> {
        self.unpublished.pop()
    }

    pub fn version(&self, uri: &str) -> Option<i64> {
        self.documents.get(uri)?.version
    }

    /// Returns the URI of a file that an analysis names, as the editor spells it if the file is open.
    pub fn uri_of(&self, name: &str) -> String {
        self.find_open(name).map_or_else(|| uri::from_path(Path::new(name)), |(uri, _)| uri.clone())
    }

    fn find_open(&self, name: &str) -> Option<(&String, &OpenDocument)> {
        self.documents.iter().find(|(_, document)| document.source.name == name)
    }

    pub fn analysis(&mut self, uri: &str) -> Reply<Rc<Analysis>> {
        let document = self.documents.get(uri);
        let document =
            document.ok_or_else(|| failure(ErrorCode::InvalidParams, format!("{uri} is not open")))?;
        let analysis = document.analysis.clone().map_or_else(|| self.analyse(document.source.clone()), Ok)?;
        self.documents.entry(uri.into()).and_modify(|document| document.analysis = Some(analysis.clone()));
        Ok(analysis)
    }

    fn analyse(&self, script: SourceFile) -> Reply<Rc<Analysis>> {
        let analysis =
            ide::analyse(script, &|author, name, version| self.read_library(author, name, version));
        analysis.map(Rc::new).map_err(|error| failure(ErrorCode::InternalError, error))
    }

    /// The parser has refused any `author` or `name` that could lead out of the folder.
    fn read_library(&self, author: &str, name: &str, version: u32) -> Result<SourceFile, String> {
        let path = self
            .libraries
            .as_deref()
            .unwrap_or(Path::new("DIR"))
            .join(author)
            .join(name)
            .join(format!("{version}.pine"));
        let advice = format!("save its source as {}", path.display());
        if self.libraries.is_none() {
            return Err(advice + ", and name DIR in the editor's `libraries` setting");
        }
        self.read(file_name(&path)).map_err(|why| if path.is_file() { why } else { advice })
    }

    fn read(&self, name: String) -> Result<SourceFile, String> {
        match self.find_open(&name) {
            Some((_, document)) => Ok(document.source.clone()),
            // Reading a pipe could wait for ever.
            None if !Path::new(&name).is_file() => Err(format!("{name} is not a file")),
            None => files::read_text(Path::new(&name))
                .map(|text| SourceFile { name, text })
                .map_err(|error| error.message),
        }
    }

    /// Analyses every script that could use a name of the document `uri`. For a library's name, those are the open
    /// documents and the `.pine` files of the workspace and the library folder.
    pub fn scripts_using(&mut self, uri: &str, name: &NameUse) -> Reply<Vec<Rc<Analysis>>> {
        let folder = self.libraries.as_deref().map(file_name);
        let is_library =
            |file: &str| folder.as_ref().is_some_and(|folder| Path::new(file).starts_with(folder));
        if !name.is_importable || !name.definitions.iter().any(|definition| is_library(&definition.file)) {
            return Ok(vec![self.analysis(uri)?]);
        }
        let mut names = pine_files(self.roots.iter().chain(&self.libraries).cloned().collect())?;
        names.extend(self.documents.values().map(|document| document.source.name.clone()));
        names.extend(name.definitions.iter().map(|definition| definition.file.clone()));
        let may_use = |file: &SourceFile| {
            file.text.contains(&name.name) && (is_library(&file.name) || file.text.contains("import"))
        };
        let mut scripts = Vec::new();
        for file in names.into_iter().filter_map(|name| self.read(name).ok()).filter(may_use) {
            let script = self.analyse(file)?;
            if script
                .files()
                .any(|file| name.definitions.iter().any(|definition| definition.file == file.name))
            {
                scripts.push(script);
            }
        }
        Ok(scripts)
    }
}

/// Returns one name for a file, however the editor and the library folder spell its path. It need not exist yet.
fn file_name(path: &Path) -> String {
    let path = std::path::absolute(path).unwrap_or_else(|_| path.into());
    let resolve = |existing: &Path| {
        let rest = path.strip_prefix(existing).ok()?;
        existing
            .canonicalize()
            .ok()
            .map(|start| start.components().chain(rest.components()).collect::<PathBuf>())
    };
    path.ancestors().find_map(resolve).unwrap_or_else(|| path.clone()).display().to_string()
}

/// Lists the `.pine` files under these folders. Hidden folders and links to folders are not entered.
fn pine_files(mut folders: Vec<PathBuf>) -> Reply<BTreeSet<String>> {
    let (mut found, mut searched) = (BTreeSet::new(), 0);
    while let Some(folder) = folders.pop() {
        for entry in folder.read_dir().into_iter().flatten().flatten() {
            searched += 1;
            if searched > MAX_SEARCHED {
                let message =
                    format!("the workspace has over {MAX_SEARCHED} files to search: open a smaller folder");
                return Err(failure(ErrorCode::RequestFailed, message));
            }
            let name = entry.file_name().to_string_lossy().to_lowercase();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                folders.extend(
                    (!name.starts_with('.') && !SKIPPED_FOLDERS.contains(&name.as_str()))
                        .then(|| entry.path()),
                );
            } else if name.ends_with(".pine") {
                found.insert(file_name(&entry.path()));
            }
        }
    }
    Ok(found)
}
