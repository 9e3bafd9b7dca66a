//! Pine text to Rust text, or to diagnostics. Internal to `pineforge`: this crate has no stable API.
#![doc(hidden)]

mod builtins;
mod check;
pub mod coverage;
pub mod diagnostic;
mod emit;
pub mod interface;
mod ir;
mod modules;
mod passes;
mod sources;
mod types;

use std::collections::HashSet;
use std::sync::OnceLock;
use std::thread;

use diagnostic::{Diagnostic, Place, Severity};
use interface::{InputRole, Interface};
use pineforge_runtime::site::SiteId;
use sources::{Problem, Sources};

/// A Pine file.
#[derive(Clone, Debug)]
pub struct Source {
    /// What diagnostics call it.
    pub name: String,
    pub text: String,
}

/// Finds the library that `import author/name/version` names, or says what to do about it.
pub type Libraries<'a> = &'a dyn Fn(&str, &str, u32) -> Result<Source, String>;

/// A script without errors.
pub struct Checked {
    pub interface: Interface,
    pub warnings: Vec<Diagnostic>,
    program: ir::Program,
    sources: Sources,
    generated: OnceLock<emit::Generated>,
}

/// Checks a strategy, an indicator or a library. A failure holds the errors and the warnings.
pub fn check(script: Source, libraries: Libraries) -> Result<Checked, Vec<Diagnostic>> {
    let loaded = modules::load(script, libraries);
    if !loaded.problems.is_empty() {
        return Err(diagnose(loaded.problems, &loaded.sources));
    }
    with_deep_stack(move || {
        let check::Outcome { mut program, interface, mut problems } = check::check(&loaded);
        let has_errors =
            |problems: &[Problem]| problems.iter().any(|problem| problem.severity == Severity::Error);
        if !has_errors(&problems) {
            problems.extend(passes::run(&mut program, &interface));
        }
        let (failed, diagnostics) = (has_errors(&problems), diagnose(problems, &loaded.sources));
        if failed {
            Err(diagnostics)
        } else {
            Ok(Checked {
                interface,
                warnings: diagnostics,
                program,
                sources: loaded.sources,
                generated: OnceLock::new(),
            })
        }
    })
}

impl Checked {
    /// The `main.rs` of the script's crate.
    pub fn rust(&self) -> &str {
        &self.generated().rust
    }

    /// The line of a site that the compiled program reported, in the script or a library.
    pub fn locate(&self, site: SiteId) -> Option<Place> {
        let at = self.generated().sites.get((site.0 as usize).checked_sub(1)?)?;
        Some(self.sources.whole_line(*at))
    }

    fn generated(&self) -> &emit::Generated {
        self.generated.get_or_init(|| with_deep_stack(|| emit::generate(&self.program, &self.interface)))
    }

    /// The role of each input, in the order of `interface.inputs`.
    pub fn input_roles(&self) -> Vec<InputRole> {
        with_deep_stack(|| passes::input_roles(&self.program, &self.interface))
    }

    /// Whether anything that the script does or shows depends on the volume.
    pub fn reads_volume(&self) -> bool {
        with_deep_stack(|| passes::reads_volume(&self.program))
    }
}

/// In source order, errors first. A function is checked once for each way it is called, so one
/// mistake can have been found several times.
fn diagnose(mut problems: Vec<Problem>, sources: &Sources) -> Vec<Diagnostic> {
    const MOST: usize = 100;
    let mut seen = HashSet::new();
    problems
        .sort_by_key(|problem| (problem.severity != Severity::Error, problem.at.file, problem.at.span.start));
    problems.retain(|problem| seen.insert((problem.code, problem.at)));
    problems.into_iter().take(MOST).map(|problem| sources.diagnose(problem)).collect()
}

/// Every stage recurses over the tree, as deep as the checker allows. Only the part of the stack
/// that is used takes memory.
fn with_deep_stack<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    thread::scope(|scope| {
        let worker = thread::Builder::new().stack_size(512 << 20).spawn_scoped(scope, work);
        worker.expect("a thread can be started").join().unwrap_or_else(|bug| std::panic::resume_unwind(bug))
    })
}
