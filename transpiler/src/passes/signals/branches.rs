//! Lifts `if`, `?:`, `and` and `or`. Both branches are computed for every bar, and the condition selects between them.

use std::collections::BTreeMap;

use super::graph::signal_operation;
use super::{Condition, Lifted, SignalPass, fits_column};
use crate::ir::{NodeKind, TypedExpr, VarId};
use crate::sources::Location;
use crate::types::Type;

impl SignalPass<'_> {
    /// Whether the current code is a branch that is being lifted whole, or else not at all.
    pub(super) fn is_selecting(&self) -> bool {
        self.conditions.iter().any(|condition| matches!(condition, Condition::Signal(_)))
    }

    pub(super) fn choice(
        &mut self,
        whole: &TypedExpr,
        condition: &TypedExpr,
        branches: [&TypedExpr; 2],
    ) -> Lifted {
        let (test, at) = (self.lift(condition), whole.at);
        let is_fixed = matches!(test, Lifted::Fixed(_));
        let assigns = branches.iter().any(|branch| self.assigns_bound_variable(branch));
        let gives_values = assigns || whole.ty != Type::Void;
        if !test.is_code() && (assigns || (!is_fixed && gives_values && self.is_worth_a_column())) {
            let selected = self.attempt(|pass| {
                let [then, otherwise] = [0, 1].map(|side| pass.branch(&test, side == 0, branches[side]));
                pass.merge(&test, then, otherwise, &whole.ty, at)
            });
            if let Some(selected) = selected {
                return selected;
            }
        }
        if assigns || (!is_fixed && self.is_selecting()) {
            return Lifted::Code(whole.clone());
        }
        let [then, otherwise] = [0, 1].map(|side| {
            let condition = if is_fixed { self.condition(&test, side == 0, at) } else { Condition::Unknown };
            self.under(condition, |pass| pass.lift(branches[side]))
        });
        if is_fixed && let Some(selected) = self.select(&test, &then, &otherwise, &whole.ty, at) {
            return selected;
        }
        let children = match whole.kind {
            NodeKind::Lazy { and, .. } => vec![test, if and { then } else { otherwise }],
            _ => vec![test, then, otherwise],
        };
        self.with_children(whole, children)
    }

    /// The condition of the branch that runs when `test` has this `outcome`.
    fn condition(&mut self, test: &Lifted, outcome: bool, at: Location) -> Condition {
        let Lifted::Fixed(value) = test else {
            let signal = self.signal(test.clone(), at);
            return Condition::Signal(if outcome {
                signal
            } else {
                self.add_fixed(signal_operation("_signal_not", vec![signal], at))
            });
        };
        let operation = |name, args| TypedExpr::operation(name, args, Type::Bool, at);
        let own = if outcome { value.clone() } else { operation("_not", vec![value.clone()]) };
        Condition::Fixed(match self.fixed_condition() {
            Some(outer) => self.add_fixed(operation("_both", vec![outer, own])),
            None => own,
        })
    }

    /// Lifts a branch, and returns its value and the values that it gives to the variables around it. Their bindings are
    /// left as they were.
    fn branch(
        &mut self,
        test: &Lifted,
        outcome: bool,
        branch: &TypedExpr,
    ) -> (Lifted, BTreeMap<VarId, Lifted>) {
        let (condition, start) = (self.condition(test, outcome, branch.at), self.undo_log.len());
        let value = self.under(condition, |pass| pass.lift(branch));
        let changed = self.undo_log[start..]
            .iter()
            .filter_map(|(var, _)| Some((*var, self.bindings.get(var)?.value.clone())));
        let mut changed: BTreeMap<_, _> = changed.collect();
        self.undo_bindings(start);
        changed.retain(|var, _| self.bindings.contains_key(var));
        (value, changed)
    }

    fn merge(
        &mut self,
        test: &Lifted,
        (then, then_changed): (Lifted, BTreeMap<VarId, Lifted>),
        (otherwise, otherwise_changed): (Lifted, BTreeMap<VarId, Lifted>),
        ty: &Type,
        at: Location,
    ) -> Option<Lifted> {
        let value = self.select(test, &then, &otherwise, ty, at)?;
        let only_otherwise = otherwise_changed.keys().filter(|var| !then_changed.contains_key(var));
        for var in then_changed.keys().chain(only_otherwise) {
            let (old, ty) = (self.bindings[var].value.clone(), self.program.variables[var.0].ty.clone());
            let [then, otherwise] =
                [&then_changed, &otherwise_changed].map(|changed| changed.get(var).unwrap_or(&old));
            let selected = self.select(test, then, otherwise, &ty, at)?;
            self.bind(*var, selected);
        }
        Some(value)
    }

    fn select(
        &mut self,
        test: &Lifted,
        then: &Lifted,
        otherwise: &Lifted,
        ty: &Type,
        at: Location,
    ) -> Option<Lifted> {
        match (test, then, otherwise, ty) {
            (_, Lifted::Code(_), _, _) | (_, _, Lifted::Code(_), _) => None,
            (_, _, _, Type::Void) => Some(Lifted::Nothing),
            (_, Lifted::Tuple(then), Lifted::Tuple(otherwise), Type::Tuple(types)) => {
                let items = then.iter().zip(otherwise).zip(types.iter());
                items
                    .map(|((then, otherwise), ty)| self.select(test, then, otherwise, ty, at))
                    .collect::<Option<_>>()
                    .map(Lifted::Tuple)
            }
            (Lifted::Fixed(test), Lifted::Fixed(then), Lifted::Fixed(otherwise), _) => {
                let choice = TypedExpr::choice(test.clone(), then.clone(), otherwise.clone());
                Some(Lifted::Fixed(self.add_fixed(TypedExpr { ty: ty.clone(), ..choice })))
            }
            _ if fits_column(ty) => {
                let args = [test, then, otherwise].map(|value| self.signal(value.clone(), at)).into();
                let name = if *ty == Type::Bool { "_select_flag" } else { "_select" };
                Some(Lifted::Signal(self.add(signal_operation(name, args, at))))
            }
            _ => None,
        }
    }
}
