//! Finds how each variable is used, which decides where it is stored.

use std::collections::{BTreeSet, HashMap, HashSet};

use crate::ir::{NodeKind, TypedExpr, TypedProgram, VarId};

/// The largest ring buffer that a variable's history keeps inline. Longer offsets use `DeepHistory`.
const MAX_RING_SIZE: usize = 256;

#[derive(Default)]
pub struct VariableUsage {
    pub assigned: HashSet<VarId>,
    /// The globals that functions read.
    pub captured: BTreeSet<VarId>,
    pub history: HashMap<VarId, HistoryDepth>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum HistoryDepth {
    /// The current and the previous value, which the script moves on at the start of each bar.
    Short,
    /// A ring buffer of this size, a power of two, covers every offset.
    Ring(usize),
    /// Some offset is computed, or is too large for a ring buffer.
    Deep,
}

impl VariableUsage {
    pub fn of(program: &TypedProgram) -> Self {
        let (mut usage, mut called) = (Self::default(), HashSet::new());
        for statement in program.main.iter().chain(&program.signals).chain(program.slices.iter().flatten()) {
            usage.record_uses(statement, &mut called, &|_| false);
        }
        // A function comes after those that it calls, so in reverse order every caller is seen first.
        for (index, function) in program.functions.iter().enumerate().rev() {
            if called.contains(&index) {
                usage.record_uses(&function.body, &mut called, &|var| program.variables[var.0].global);
            }
        }
        usage
    }

    fn record_uses(
        &mut self,
        body: &TypedExpr,
        called: &mut HashSet<usize>,
        captures: &dyn Fn(VarId) -> bool,
    ) {
        body.walk(&mut |part| {
            if let NodeKind::Var(var) | NodeKind::History { var, .. } = part.kind {
                self.captured.extend(captures(var).then_some(var));
            }
            match &part.kind {
                NodeKind::Assign { var, .. } => self.assigned.extend([var]),
                NodeKind::Call { function, .. } => called.extend([function]),
                NodeKind::History { var, offset } => {
                    let small = offset.number().filter(|&bars| bars < MAX_RING_SIZE as f64);
                    let depth = small.map_or(HistoryDepth::Deep, |bars| {
                        HistoryDepth::Ring((bars as usize + 1).next_power_of_two())
                    });
                    self.history
                        .entry(*var)
                        .and_modify(|deepest| *deepest = depth.max(*deepest))
                        .or_insert(depth);
                }
                _ => {}
            }
        });
    }
}

/// LLVM's compile time grows faster than a function's size, so a long `on_bar` is split into parts of about
/// this many nodes.
const PART_SIZE: usize = 1_000;

/// Splits the statements into parts, and also returns the variables that more than one part uses.
pub fn split(statements: &[TypedExpr]) -> (Vec<&[TypedExpr]>, HashSet<VarId>) {
    let (mut parts, mut shared_between_parts) = (Vec::new(), HashSet::new());
    let (mut start, mut size, mut first_part) = (0, 0, HashMap::new());
    for (index, statement) in statements.iter().enumerate() {
        statement.walk(&mut |part| {
            size += usize::from(part.value().is_none());
            let mentioned = match &part.kind {
                NodeKind::Var(var) | NodeKind::Assign { var, .. } => std::slice::from_ref(var),
                _ => part.declared_variables(),
            };
            shared_between_parts.extend(
                mentioned.iter().filter(|&&var| *first_part.entry(var).or_insert(parts.len()) != parts.len()),
            );
        });
        if size >= PART_SIZE || index + 1 == statements.len() {
            parts.push(&statements[start..=index]);
            (start, size) = (index + 1, 0);
        }
    }
    (parts, shared_between_parts)
}
