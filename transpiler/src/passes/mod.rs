//! The passes that check and rewrite the typed program before it is emitted. Most use the analysis in `effects`.
//!
//! In order: `lint` warns, `lookahead` marks requests, `slices` extracts them, `realtime` warns of what differs live, `storage` simplifies variables,
//! `liveness` removes dead code, `outputs` guards output, and `cache` caches invariants. `regions` and `heap_access`
//! track aliasing. `input_roles` and `volume` answer questions about the program as it then stands. Just before it is
//! emitted, `signals` takes out what can be computed in blocks of bars, and `active_bars` finds the bars that the rest
//! can skip. For `pineforge explain`, `instrument` adds probes instead.

mod active_bars;
mod cache;
pub mod effects;
mod heap_access;
mod input_roles;
mod instrument;
mod lint;
mod liveness;
mod lookahead;
mod outputs;
mod realtime;
mod regions;
mod signals;
mod slices;
mod storage;
mod usage;

mod volume;

use crate::interface::{Interface, Lookahead, ScriptKind};
use crate::ir::TypedProgram;
use crate::sources::Problem;
use effects::{EffectAnalysis, Effects};
pub use input_roles::input_roles;
pub use instrument::instrument;
use liveness::Liveness;
use regions::Regions;
pub use volume::reads_volume;

/// How many pieces of state a script may own, counting a function's once for each path of calls.
const MAX_STATE: usize = 200_000;

/// Chooses which passes run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Passes {
    All,
    /// Leaves the signals in the script, since a live run has one bar at a time.
    BarByBar,
    /// Like `BarByBar`, and adds the probes and the order log of `pineforge explain`.
    Instrumented,
    /// Leaves out every optimisation. Tests compare such a program with the optimised one.
    RequiredOnly,
}

/// Makes the program ready to emit, and returns its warnings and any remaining errors, and whether it looks ahead.
pub fn run(program: &mut TypedProgram, interface: &Interface, passes: Passes) -> (Vec<Problem>, Lookahead) {
    let mut problems = lint::warnings(program, interface);
    lookahead::mark_requests(program);
    let mut analysis = EffectAnalysis::new(program, interface);
    let regions = Regions::new(program, &analysis);
    problems.extend(slices::extract_slices(program, &mut analysis, &regions));
    let (differences, lookahead) =
        realtime::differences(program, interface, (&analysis, &regions), &problems);
    problems.extend(differences);

    if passes != Passes::RequiredOnly {
        analysis = optimise(program, interface);
    }
    problems.extend(too_much_state(program, &analysis));
    (problems, lookahead)
}

/// Runs the passes that only make the program faster. No result may depend on them. Returns their analysis.
fn optimise(program: &mut TypedProgram, interface: &Interface) -> EffectAnalysis {
    program.is_optimised = true;
    storage::unpack_objects(program);
    storage::drop_needless_persistence(program, &EffectAnalysis::new(program, interface));

    let analysis = EffectAnalysis::new(program, interface);
    let regions = Regions::new(program, &analysis);
    let visible = Effects::ORDERS | Effects::FAILS;
    let mut used = Liveness::new(&analysis, &regions, visible | Effects::OUTPUT | Effects::DRAWS);
    used.mark_needed(&program.main, None);
    used.remove_dead(&mut program.main);
    let mut trading = Liveness::new(&analysis, &regions, visible);
    trading.mark_needed(&program.main, None);
    outputs::skip_unless_wanted(program, &analysis, &trading);

    cache::cache_invariants(program, &analysis);
    analysis
}

/// Returns the program with its signals split from its decisions, if that makes it faster, or with its probes.
/// No result may depend on it.
pub fn split(program: &TypedProgram, interface: &Interface, passes: Passes) -> Option<TypedProgram> {
    if passes == Passes::Instrumented {
        return Some(instrument(program).0);
    }
    // A script that runs inside bars computes its signals one bar at a time, which is quicker as ordinary code.
    if passes != Passes::All || interface.runs_inside_bars() {
        return None;
    }
    let analysis = EffectAnalysis::new(program, interface);
    let mut program = signals::extract_signals(program, &analysis);
    if interface.kind == ScriptKind::Strategy {
        program.active_bars = active_bars::active_bars(&mut program, &analysis);
    }
    Some(program)
}

fn too_much_state(program: &TypedProgram, analysis: &EffectAnalysis) -> Option<Problem> {
    let mut total = 0usize;
    let statement = program.main.iter().find(|statement| {
        total = total.saturating_add(analysis.summary(statement).state);
        total > MAX_STATE
    })?;
    let message = format!("by this line the script has more than {MAX_STATE} calls that keep state");
    Some(Problem::error("limit", statement.at, message).hint("every path of function calls has its own"))
}
