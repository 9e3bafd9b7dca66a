//! Turns Pine text into Rust text, or into diagnostics. Internal to `pineforge`: this crate has no stable API.
//!
//! `modules` parses a script and its libraries, `check` builds the typed `ir`, `passes` rewrites it, and
//! `emit` writes the Rust. `builtins` holds the table that declares every built-in. `ide` answers an editor.
#![doc(hidden)]

mod builtins;
mod check;
pub mod coverage;
pub mod diagnostic;
mod emit;
pub mod ide;
pub mod interface;
mod ir;
mod modules;
mod passes;
pub mod probes;
mod sources;
mod types;

use std::sync::OnceLock;
use std::{io, thread};

use diagnostic::{Diagnostic, SourcePlace};
use interface::{InputRole, Interface, Lookahead};
pub use passes::Passes;
use pineforge_runtime::site::SiteId;
use sources::{Problem, Sources, has_errors, to_report};

/// A Pine file.
#[derive(Clone, Debug)]
pub struct SourceFile {
    /// The file name that diagnostics show.
    pub name: String,
    pub text: String,
}

/// Finds the library that `import author/name/version` names. The error is a hint for the user.
pub type LibraryResolver<'a> = &'a dyn Fn(&str, &str, u32) -> Result<SourceFile, String>;

/// A script without errors.
pub struct TranspiledScript {
    pub interface: Interface,
    pub warnings: Vec<Diagnostic>,
    /// Whether anything that the script does or shows depends on the volume.
    pub reads_volume: bool,
    pub lookahead: Lookahead,
    program: ir::TypedProgram,
    passes: Passes,
    sources: Sources,
    generated: OnceLock<emit::GeneratedRust>,
    formatted: OnceLock<String>,
}

#[derive(Debug)]
pub enum CheckError {
    /// The script's errors, and its warnings.
    Rejected(Vec<Diagnostic>),
    /// The system refused the thread that the transpiler works on.
    NoThread(io::Error),
}

/// Checks a strategy, an indicator or a library.
pub fn check(
    script: SourceFile,
    libraries: LibraryResolver,
    passes: Passes,
) -> Result<TranspiledScript, CheckError> {
    let loaded = modules::load(script, libraries);
    if !loaded.problems.is_empty() {
        return Err(CheckError::Rejected(to_diagnostics(loaded.problems, &loaded.sources)));
    }
    with_deep_stack(move || {
        let check::CheckedProgram { mut program, interface, mut problems } = check::check(&loaded);
        let (later_problems, lookahead) = if has_errors(&problems) {
            Default::default()
        } else {
            passes::run(&mut program, &interface, passes)
        };
        problems.extend(later_problems);
        let (failed, diagnostics) = (has_errors(&problems), to_diagnostics(problems, &loaded.sources));
        if failed {
            Err(CheckError::Rejected(diagnostics))
        } else {
            Ok(TranspiledScript {
                interface,
                warnings: diagnostics,
                reads_volume: passes::reads_volume(&program),
                lookahead,
                program,
                passes,
                sources: loaded.sources,
                generated: OnceLock::new(),
                formatted: OnceLock::new(),
            })
        }
    })
    .map_err(CheckError::NoThread)?
}

/// The methods that return `io::Result` fail only if the system refuses a thread, like [`CheckError::NoThread`].
impl TranspiledScript {
    /// The `main.rs` of the script's crate, on one line.
    pub fn rust(&self) -> io::Result<&str> {
        Ok(&self.generated()?.rust)
    }

    /// The crate's `main.rs`, formatted for people to read. A run uses [`Self::rust`], since formatting is slow.
    pub fn formatted_rust(&self) -> io::Result<&str> {
        if let Some(formatted) = self.formatted.get() {
            return Ok(formatted);
        }
        let rust = self.rust()?;
        with_deep_stack(|| emit::format(rust))
            .map(|formatted| self.formatted.get_or_init(|| formatted).as_str())
    }

    /// The line of a site that the compiled program reported, in the script or a library.
    pub fn locate(&self, site: SiteId) -> Option<SourcePlace> {
        let at = self.generated().ok()?.sites.get((site.0 as usize).checked_sub(1)?)?;
        Some(self.sources.whole_line(*at))
    }

    fn generated(&self) -> io::Result<&emit::GeneratedRust> {
        if let Some(generated) = self.generated.get() {
            return Ok(generated);
        }
        let generated = with_deep_stack(|| {
            let split = passes::split(&self.program, &self.interface, self.passes);
            emit::generate(split.as_ref().unwrap_or(&self.program), &self.interface)
        })?;
        Ok(self.generated.get_or_init(|| generated))
    }

    /// The role of each input, in the order of `interface.inputs`.
    pub fn input_roles(&self) -> io::Result<Vec<InputRole>> {
        with_deep_stack(|| passes::input_roles(&self.program, &self.interface))
    }
}

/// Returns the `main.rs` of one crate that holds all of `scripts`, for the legs of a portfolio.
pub fn link(scripts: &[&TranspiledScript]) -> io::Result<String> {
    Ok(emit::link(&scripts.iter().map(|script| script.generated()).collect::<io::Result<Vec<_>>>()?))
}

fn to_diagnostics(problems: Vec<Problem>, sources: &Sources) -> Vec<Diagnostic> {
    to_report(problems).into_iter().map(|problem| sources.diagnose(problem)).collect()
}

/// The stack size of the transpiler's thread. Every stage recurses over the tree, as deep as the checker
/// allows. At that depth the largest use measured is 23 MB, in a debug build. Only the part that is used
/// takes memory.
const STACK_BYTES: usize = 64 << 20;

fn with_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> io::Result<T> {
    thread::scope(|scope| {
        let worker = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work)?;
        Ok(worker.join().unwrap_or_else(|bug| std::panic::resume_unwind(bug)))
    })
}
