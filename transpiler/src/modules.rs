//! Parses a script and, through its imports, every library that it needs.

use std::collections::HashMap;

use pineforge_syntax::ast::{self, StatementKind};

use crate::sources::{Location, Problem, Sources};
use crate::{Libraries, Source};

const MAX_LIBRARIES: usize = 200;

/// One parsed file. Its position among the modules is its file number.
#[derive(Default)]
pub struct Module {
    pub version: u32,
    pub statements: Vec<ast::Statement>,
    /// Each import's alias, and the module that it names.
    pub imports: Vec<(String, usize)>,
}

pub struct Loaded {
    pub sources: Sources,
    pub modules: Vec<Module>,
    /// Module numbers, each after the modules that it imports.
    pub order: Vec<usize>,
    pub problems: Vec<Problem>,
}

pub fn load(script: Source, libraries: Libraries) -> Loaded {
    let loaded =
        Loaded { sources: Sources::default(), modules: Vec::new(), order: Vec::new(), problems: Vec::new() };
    let mut loader = Loader { loaded, libraries, seen: HashMap::new() };
    loader.module(script);
    loader.loaded
}

struct Loader<'a> {
    loaded: Loaded,
    libraries: Libraries<'a>,
    seen: HashMap<String, usize>,
}

impl Loader<'_> {
    fn module(&mut self, source: Source) -> usize {
        let file = self.loaded.sources.add(source);
        self.loaded.modules.push(Module::default());
        match pineforge_syntax::parse(self.loaded.sources.text(file)) {
            Ok(script) => {
                let version = self.version(file, script.version);
                let imports = script.statements.iter().filter_map(|statement| match &statement.kind {
                    StatementKind::Import(import) => {
                        self.import(import, Location { file, span: statement.span })
                    }
                    _ => None,
                });
                let imports = imports.collect();
                self.loaded.modules[file] = Module { version, imports, statements: script.statements };
            }
            Err(errors) => self.loaded.problems.extend(errors.into_iter().map(|error| Problem {
                label: error.label,
                hint: error.hint,
                ..Problem::error("syntax", Location { file, span: error.span }, error.message)
            })),
        }
        self.loaded.order.push(file);
        file
    }

    fn version(&mut self, file: usize, directive: Option<(u32, ast::Span)>) -> u32 {
        match directive {
            None => 1,
            Some((version @ 1..=6, _)) => version,
            Some((version, span)) => {
                let message = format!("Pine v{version} is not supported");
                let problem = Problem::error("unsupported_version", Location { file, span }, message);
                self.loaded.problems.push(problem.hint("versions 1 to 6 are"));
                6
            }
        }
    }

    fn import(&mut self, import: &ast::Import, at: Location) -> Option<(String, usize)> {
        let path = format!("{}/{}/{}", import.author, import.name, import.version);
        let found = match self.seen.get(&path) {
            Some(module) if self.loaded.order.contains(module) => Ok(*module),
            Some(_) => Err("it imports itself, directly or through other libraries".to_owned()),
            None if self.seen.len() == MAX_LIBRARIES => {
                Err(format!("a script may use {MAX_LIBRARIES} libraries"))
            }
            None => (self.libraries)(&import.author, &import.name, import.version).map(|source| {
                self.seen.insert(path.clone(), self.loaded.modules.len());
                self.module(source)
            }),
        };
        let alias = import.alias.as_ref().map_or(&import.name, |alias| &alias.text);
        let report = |why| {
            let problem = Problem::error("missing_library", at, format!("cannot import `{path}`"));
            self.loaded.problems.push(problem.hint(why));
        };
        found.map_err(report).ok().map(|module| (alias.clone(), module))
    }
}
