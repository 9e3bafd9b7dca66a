//! Parses a script and, through its imports, every library that it needs.

use std::collections::HashMap;

use pineforge_syntax::PartialScript;
use pineforge_syntax::ast::{self, StatementKind};

use crate::sources::{Location, Problem, Sources};
use crate::{LibraryResolver, SourceFile};

const MAX_LIBRARIES: usize = 200;

/// One parsed file. Its index among the modules is also the `file` of its locations.
#[derive(Default)]
pub struct Module {
    pub version: u32,
    pub statements: Vec<ast::Statement>,
    /// Each import's alias, and the module that it names.
    pub imports: Vec<(String, usize)>,
}

/// A script and its libraries, parsed. Module 0 is the script.
#[derive(Default)]
pub struct LoadedModules {
    pub sources: Sources,
    pub modules: Vec<Module>,
    /// Module numbers, each after the modules that it imports.
    pub order: Vec<usize>,
    /// The module number of each library that has been loaded or is being loaded, by import path.
    pub module_by_path: HashMap<String, usize>,
    pub problems: Vec<Problem>,
    /// The lines that do not parse, and the imports that failed. The modules lack what those would define.
    pub damaged: Vec<Location>,
}

pub fn load(script: SourceFile, libraries: LibraryResolver) -> LoadedModules {
    let mut loader = ModuleLoader { loaded: LoadedModules::default(), libraries };
    loader.load_module(script);
    loader.loaded
}

pub fn import_path(author: &str, name: &str, version: u32) -> String {
    format!("{author}/{name}/{version}")
}

struct ModuleLoader<'a> {
    loaded: LoadedModules,
    libraries: LibraryResolver<'a>,
}

impl ModuleLoader<'_> {
    fn load_module(&mut self, source: SourceFile) -> usize {
        let file = self.loaded.sources.add(source);
        self.loaded.modules.push(Module::default());
        let PartialScript { script, errors, damaged } =
            pineforge_syntax::parse_partial(self.loaded.sources.text(file));
        self.loaded.damaged.extend(damaged.into_iter().map(|span| Location { file, span }));
        for error in errors {
            self.loaded.problems.push(Problem::syntax(error, file, &self.loaded.sources));
        }
        let version = self.check_version(file, script.version);
        let imports = script.statements.iter().filter_map(|statement| match &statement.kind {
            StatementKind::Import(import) => {
                self.load_import(import, Location { file, span: statement.span })
            }
            _ => None,
        });
        let imports = imports.collect();
        self.loaded.modules[file] = Module { version, imports, statements: script.statements };
        self.loaded.order.push(file);
        file
    }

    fn check_version(&mut self, file: usize, directive: Option<(u32, ast::ByteSpan)>) -> u32 {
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

    fn load_import(&mut self, import: &ast::Import, at: Location) -> Option<(String, usize)> {
        let path = import_path(&import.author, &import.name, import.version);
        let imported = match self.loaded.module_by_path.get(&path) {
            Some(module) if self.loaded.order.contains(module) => Ok(*module),
            Some(_) => Err("it imports itself, directly or through other libraries".to_owned()),
            None if self.loaded.module_by_path.len() == MAX_LIBRARIES => {
                Err(format!("a script may use {MAX_LIBRARIES} libraries"))
            }
            None => (self.libraries)(&import.author, &import.name, import.version).map(|source| {
                self.loaded.module_by_path.insert(path.clone(), self.loaded.modules.len());
                self.load_module(source)
            }),
        };
        let alias = import.alias.as_ref().map_or(&import.name, |alias| &alias.text);
        let report = |reason| {
            let problem = Problem::error("missing_library", at, format!("cannot import `{path}`"));
            self.loaded.problems.push(problem.hint(reason));
            self.loaded.damaged.push(at);
        };
        imported.map_err(report).ok().map(|module| (alias.clone(), module))
    }
}
