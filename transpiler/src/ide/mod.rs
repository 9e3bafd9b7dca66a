//! Answers an editor's questions about a script, in byte offsets.
//!
//! [`analyse`] checks the whole script, errors and all. `declarations` then lists its symbols, and `references`
//! ties each name to them: variables by their scopes, and fields and overloads by the checker's notes. The
//! queries read that index. `completion` and `signature_help` also read the tokens at the cursor, because the line
//! there is rarely finished.

mod comments;
mod completion;
mod declarations;
mod describe;
mod diagnostics;
mod index;
mod navigation;
mod references;
mod rename;
mod signature_help;

use std::io;

pub use completion::{Completion, Completions};
pub use describe::{Hover, Signature, SignatureParameter};
pub use diagnostics::{EditorDiagnostic, QuickFix};
use index::SymbolIndex;
pub use index::SymbolKind;
pub use navigation::{FileSpan, NameUse, OutlineItem, find_references};
use pineforge_syntax::FormatError;
pub use pineforge_syntax::ast::ByteSpan;
pub use rename::rename;
pub use signature_help::SignatureHelp;

use crate::diagnostic::Diagnostic;
use crate::interface::Interface;
use crate::modules::{self, LoadedModules};
use crate::sources::{Location, Problem, Sources, has_errors};
use crate::{LibraryResolver, Passes, SourceFile, check, passes, to_diagnostics, with_deep_stack};

/// Everything that is known of one script. Offsets and spans are in the script, unless they name a file.
pub struct Analysis {
    /// The script and its libraries, without their trees.
    loaded: LoadedModules,
    index: SymbolIndex,
    problems: Vec<Problem>,
    declaration: Option<(Interface, ByteSpan)>,
}

/// Analyses a script, whatever errors it has. Fails only if the system refuses a thread.
pub fn analyse(script: SourceFile, libraries: LibraryResolver) -> io::Result<Analysis> {
    let mut loaded = modules::load(script, libraries);
    with_deep_stack(move || {
        let (check::CheckedProgram { mut program, interface, problems }, notes) =
            check::check_with_notes(&loaded);
        let is_valid = loaded.problems.is_empty() && !has_errors(&problems);
        let mut problems = diagnostics::without_consequences(problems, &loaded);
        problems.append(&mut loaded.problems);
        if is_valid {
            problems.extend(passes::run(&mut program, &interface, Passes::RequiredOnly).0);
        }
        let mut index = SymbolIndex::new(notes, loaded.modules[0].version);
        declarations::add_top_level(&mut index, &loaded);
        references::add_references(&mut index, &loaded);
        loaded.modules.clear();
        Analysis {
            loaded,
            index,
            problems,
            declaration: is_valid.then_some((interface, program.declared_at.span)),
        }
    })
}

impl Analysis {
    pub fn text(&self) -> &str {
        self.loaded.sources.text(0)
    }

    /// The script, and then each library that was read.
    pub fn files(&self) -> impl Iterator<Item = &SourceFile> {
        self.loaded.sources.files()
    }

    /// The settings and inputs of a script without errors, and the span of its `strategy()` or `indicator()`.
    pub fn declaration(&self) -> Option<&(Interface, ByteSpan)> {
        self.declaration.as_ref()
    }

    fn text_at(&self, span: ByteSpan) -> &str {
        self.loaded.sources.text_at(in_script(span))
    }
}

/// Formats a script's white space, or returns the reasons that it must be left as it is.
pub fn format(script: &SourceFile) -> Result<String, Vec<Diagnostic>> {
    pineforge_syntax::format(&script.text).map_err(|error| {
        let mut sources = Sources::default();
        let file = sources.add(script.clone());
        let problems = match error {
            FormatError::Syntax(errors) => {
                errors.into_iter().map(|error| Problem::syntax(error, file, &sources)).collect()
            }
            FormatError::WouldChangeScript => {
                let message = "formatting would change this script's meaning, or make it too large";
                vec![Problem::error("not_formatted", Location::default(), message)]
            }
        };
        to_diagnostics(problems, &sources)
    })
}

fn in_script(span: ByteSpan) -> Location {
    Location { file: 0, span }
}

fn byte_span(start: usize, length: usize) -> ByteSpan {
    ByteSpan { start: start as u32, end: (start + length) as u32 }
}

/// Splits text into its names and numbers.
fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|char| !pineforge_syntax::cursor::is_word_character(char)).filter(|word| !word.is_empty())
}
