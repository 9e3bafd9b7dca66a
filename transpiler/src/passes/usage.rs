//! The variables that an expression reads and writes, and a sweep for dead code in straight-line programs.

use std::collections::{BTreeSet, HashSet};

use super::effects::{EffectAnalysis, EffectSummary, Effects};
use crate::ir::{NodeKind, TypedExpr, VarId};
use crate::types::Type;

pub struct Usage {
    /// Its effects and reads, with those of the functions that it calls.
    pub summary: EffectSummary,
    pub declared: BTreeSet<VarId>,
    pub assigned: BTreeSet<VarId>,
    pub makes_request: bool,
}

impl Usage {
    pub fn of(expr: &TypedExpr, analysis: &EffectAnalysis) -> Self {
        let (declared, assigned) = Default::default();
        let mut usage = Self { summary: analysis.summary(expr), declared, assigned, makes_request: false };
        expr.walk(&mut |part| match part.kind {
            NodeKind::Assign { var, .. } => usage.assigned.extend([var]),
            NodeKind::Request(_) => usage.makes_request = true,
            _ => usage.declared.extend(part.declared_variables()),
        });
        usage
    }

    /// The variables that it reads or assigns, and does not declare.
    pub fn outer_variables(&self) -> impl Iterator<Item = VarId> {
        self.summary.reads.union(&self.assigned).copied().filter(|var| !self.declared.contains(var))
    }

    pub fn assigned_outside(&self) -> impl Iterator<Item = VarId> {
        self.assigned.difference(&self.declared).copied()
    }

    pub fn can_fail(&self) -> bool {
        self.summary.effects.contains(Effects::FAILS)
    }
}

/// Drops the declarations that no later statement reads, unless they are `needed`.
pub fn drop_unused(statements: &mut Vec<TypedExpr>, is_needed: impl Fn(VarId) -> bool) {
    let mut read = HashSet::new();
    statements.reverse();
    statements.retain(|statement| {
        let declared = statement.declared_variables();
        let is_kept = statement.ty != Type::Void
            || declared.is_empty()
            || declared.iter().any(|&var| read.contains(&var) || is_needed(var));
        if is_kept {
            statement.walk(&mut |part| {
                if let NodeKind::Var(var) = part.kind {
                    read.insert(var);
                }
            });
        }
        is_kept
    });
    statements.reverse();
}
