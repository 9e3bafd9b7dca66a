//! Marks the series that a sweep can compute once for each value of the inputs they depend on.
//!
//! Such a series is evaluated on every bar, does nothing but give its value, and depends on neither
//! the broker nor anything in the heap.

use std::collections::{BTreeSet, HashMap};

use super::effects::{EffectAnalysis, EffectSummary, Effects};
use crate::ir::{NodeKind, TypedExpr, TypedProgram, VarId};
use crate::types::Type;

/// Rust converts tuples of up to this many items to and from arrays.
const MAX_TUPLE_WIDTH: usize = 12;

/// Each shared site lists its inputs, so with no limit the code for a long chain of sites would grow quadratically.
const MAX_INPUTS: usize = 32;

/// The inputs that a value depends on, or `None` if it depends on more than inputs and bars, or on too many inputs.
type Dependence = Option<BTreeSet<usize>>;

pub fn mark_shared_series(program: &mut TypedProgram, analysis: &EffectAnalysis) {
    let mut sharing = SharingPass { analysis, variables: HashMap::new() };
    let references = program.variables.iter().enumerate().filter(|(_, variable)| variable.ty.is_reference());
    sharing.variables.extend(references.map(|(index, _)| (VarId(index), None)));
    sharing.follow_variables(&program.main);
    program.main.iter_mut().for_each(|statement| sharing.mark(statement, None));
}

struct SharingPass<'a> {
    analysis: &'a EffectAnalysis,
    variables: HashMap<VarId, Dependence>,
}

impl SharingPass<'_> {
    /// Finds each variable's dependencies, repeating until nothing changes. Every variable that a top-level
    /// statement writes is taken to depend on all that the statement reads.
    fn follow_variables(&mut self, statements: &[TypedExpr]) {
        let written = |statement: &TypedExpr| {
            let mut written = Vec::new();
            statement.walk(&mut |part| match part.kind {
                NodeKind::Assign { var, .. } => written.push(var),
                _ => written.extend(part.declared_variables()),
            });
            written
        };
        let mut statements: Vec<_> = statements
            .iter()
            .map(|statement| (self.analysis.summary(statement), written(statement)))
            .collect();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (summary, written) in &statements {
                let dependence = self.dependence(summary);
                for var in written {
                    let current = self.variables.entry(*var).or_insert(Some(BTreeSet::new()));
                    let joined =
                        current.as_ref().zip(dependence.as_ref()).map(|(current, more)| current | more);
                    changed |= *current != joined;
                    *current = joined;
                }
            }
            // A value can also reach an earlier statement on the next bar, so the direction alternates.
            statements.reverse();
        }
    }

    fn dependence(&self, summary: &EffectSummary) -> Dependence {
        if summary.effects.intersects(Effects::ACCOUNT | Effects::READS_DRAWINGS | Effects::VOLATILE) {
            return None;
        }
        let mut inputs = summary.inputs.clone();
        for dependence in summary.reads.iter().filter_map(|var| self.variables.get(var)) {
            inputs.extend(dependence.as_ref()?);
        }
        (inputs.len() <= MAX_INPUTS).then_some(inputs)
    }

    /// Wraps the shareable series in `expr`. `outer` is the number of inputs of the enclosing shared series,
    /// if any. An inner series is shared too only if it depends on fewer inputs.
    fn mark(&self, expr: &mut TypedExpr, outer: Option<usize>) {
        let inputs = self.shareable(expr).filter(|inputs| outer.is_none_or(|outer| inputs.len() < outer));
        let within = inputs.as_ref().map(BTreeSet::len).or(outer);
        match &mut expr.kind {
            NodeKind::If { condition: always, .. } | NodeKind::Lazy { left: always, .. } => {
                self.mark(always, within)
            }
            NodeKind::Loop { .. } | NodeKind::Cached(_) => {}
            NodeKind::Declare { var, .. } if self.analysis.persists(*var) => {}
            _ => expr.children_mut(|child| self.mark(child, within)),
        }
        if let Some(inputs) = inputs {
            let inputs = inputs.into_iter().collect();
            expr.rewrite(|value| TypedExpr {
                ty: value.ty.clone(),
                qualifier: value.qualifier,
                at: value.at,
                kind: NodeKind::Shared { inputs, value: value.into() },
            });
        }
    }

    fn shareable(&self, expr: &TypedExpr) -> Dependence {
        let numeric = match &expr.ty {
            Type::Tuple(items) => items.len() <= MAX_TUPLE_WIDTH && items.iter().all(Type::is_number),
            other => other.is_number(),
        };
        let is_unit = matches!(expr.kind, NodeKind::If { .. })
            || self.analysis.node_effects(expr).contains(Effects::COSTLY);
        let summary = (numeric && is_unit).then(|| self.analysis.summary(expr))?;
        // A shareable series reads no collection or object variable, so it can write only to those that it made.
        let is_observable =
            summary.effects.intersects(Effects::OBSERVABLE - Effects::FAILS - Effects::WRITES);
        self.dependence(&summary).filter(|_| summary.effects.contains(Effects::COSTLY) && !is_observable)
    }
}
