//! Takes the signals out of the main script: the series that depend only on the bars and the inputs.
//!
//! What is left of the script makes the decisions, and reads the signals as columns. The signals become a program
//! that runs once, before the first bar, and describes them to the runtime's graph. That program also works out the
//! values that are fixed for a run, such as `length * 2`.
//!
//! The pass goes through the script once, and knows for each variable whether it holds a signal, a fixed value or
//! neither. `expressions` turns operators and built-ins into the graph's kernels, and `branches` turns an `if` into a
//! selection. `statements` gathers what must run bar by bar, such as a variable that depends on its own past, and
//! `loops` compiles that as a script of its own. `flatten` prepares the statements, and `graph` writes the program.

mod branches;
mod expressions;
mod flatten;
mod graph;
mod loops;
mod statements;

use std::collections::{HashMap, HashSet};

use super::effects::EffectAnalysis;
use crate::ir::{TypedExpr, TypedProgram, VarId};
use crate::types::Type;

/// Each inlined node is more code to compile. Past this many, a call runs bar by bar.
const MAX_INLINED_NODES: usize = 4_000;
/// The pass tries some expressions more than once. Past this many visits, it makes no more attempts.
const MAX_VISITS: usize = 1_000_000;

/// Returns `source` with its signals taken out.
pub fn extract_signals(source: &TypedProgram, analysis: &EffectAnalysis) -> TypedProgram {
    let mut pass = SignalPass {
        source,
        analysis,
        program: source.clone(),
        bindings: HashMap::new(),
        undo_log: Vec::new(),
        conditions: Vec::new(),
        exports: Vec::new(),
        fallible: HashSet::new(),
        calls: 0,
        follows_fallible_code: false,
        is_in_test: false,
        inlined_nodes: 0,
        visits: 0,
    };
    let decisions = pass.statements(&source.main, &[]);
    pass.finish(decisions)
}

struct SignalPass<'a> {
    source: &'a TypedProgram,
    analysis: &'a EffectAnalysis,
    program: TypedProgram,
    /// The variables whose current values are signals or are fixed.
    bindings: HashMap<VarId, Binding>,
    /// Each change of a binding, with what it replaced.
    undo_log: Vec<(VarId, Option<Binding>)>,
    /// The conditions under which the current code runs, outermost first.
    conditions: Vec<Condition>,
    /// Each place where code reads a column.
    exports: Vec<graph::Export>,
    /// The variables of the graph's program that must be worked out even if nothing reads them.
    fallible: HashSet<VarId>,
    /// The number of the last call that can fail.
    calls: u32,
    /// Whether an earlier part of this statement stays as code and can fail. A signal's failure is reported before its
    /// statement runs, so no later part that can fail may become one.
    follows_fallible_code: bool,
    /// Whether the current code is part of a bool, whose flags can spare the script from running at all.
    is_in_test: bool,
    inlined_nodes: usize,
    visits: usize,
}

/// What an expression has become.
#[derive(Clone)]
enum Lifted {
    /// A value that is the same on every bar: a constant, an input, or a variable of the graph's program.
    Fixed(TypedExpr),
    /// The variable of the graph's program that holds the signal.
    Signal(VarId),
    Tuple(Vec<Lifted>),
    /// A statement whose whole effect is in the bindings.
    Nothing,
    /// Code that still has to run bar by bar.
    Code(TypedExpr),
}

#[derive(Clone)]
struct Binding {
    value: Lifted,
    /// Whether the variable is declared on every bar, so that its history is that of its signal.
    has_history: bool,
    /// Tells this value apart from the variable's others.
    version: usize,
}

enum Condition {
    /// A fixed value, which includes the fixed conditions around it.
    Fixed(TypedExpr),
    /// A signal. The code under it is computed for every bar, and so must be cheap and keep no state.
    Signal(TypedExpr),
    /// Something that only running the code will show.
    Unknown,
}

impl Lifted {
    fn is_code(&self) -> bool {
        matches!(self, Self::Code(_))
    }
}

/// Whether a column can hold values of this type.
fn fits_column(ty: &Type) -> bool {
    matches!(ty, Type::Int | Type::Float | Type::Enum(_) | Type::Bool | Type::NaBool)
}

/// The types of the columns that would hold a value or a tuple.
fn column_types(ty: &Type) -> Option<&[Type]> {
    let items = if let Type::Tuple(items) = ty { &items[..] } else { std::slice::from_ref(ty) };
    items.iter().all(fits_column).then_some(items)
}

impl SignalPass<'_> {
    /// Whether the current code runs on every bar, or else on none.
    fn runs_on_every_bar(&self) -> bool {
        self.conditions.iter().all(|condition| matches!(condition, Condition::Fixed(_)))
    }

    fn under<T>(&mut self, condition: Condition, work: impl FnOnce(&mut Self) -> T) -> T {
        self.conditions.push(condition);
        let result = work(self);
        self.conditions.pop();
        result
    }

    fn bind(&mut self, var: VarId, mut value: Lifted) {
        // The emitter trusts a constant offset to be valid, since the checker has seen it.
        if let Lifted::Fixed(constant) = &value
            && constant.number().is_some_and(|number| number < 0.0)
        {
            value = Lifted::Fixed(self.add_fixed(constant.clone()));
        }
        let has_history = self.bindings.get(&var).map_or(self.runs_on_every_bar(), |old| old.has_history);
        self.visits += 1;
        let binding = Binding { value, has_history, version: self.visits };
        self.undo_log.push((var, self.bindings.insert(var, binding)));
    }

    fn unbind(&mut self, var: VarId) {
        self.undo_log.extend(self.bindings.remove(&var).map(|old| (var, Some(old))));
    }

    /// Restores the bindings to what they were when the undo log had this `length`.
    fn undo_bindings(&mut self, length: usize) {
        for (var, old) in self.undo_log.drain(length..).rev() {
            match old {
                Some(old) => self.bindings.insert(var, old),
                None => self.bindings.remove(&var),
            };
        }
    }

    /// Runs `work`, and undoes all that it did if it gives nothing.
    fn attempt<T>(&mut self, work: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let (signals, slices) = (self.program.signals.len(), self.program.slices.len());
        let (log, exports, follows_fallible_code) =
            (self.undo_log.len(), self.exports.len(), self.follows_fallible_code);
        let result = if self.visits < MAX_VISITS { work(self) } else { None };
        if result.is_none() {
            self.program.signals.truncate(signals);
            self.program.slices.truncate(slices);
            self.exports.truncate(exports);
            self.follows_fallible_code = follows_fallible_code;
            self.undo_bindings(log);
        }
        result
    }
}
