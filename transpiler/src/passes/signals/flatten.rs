//! Breaks statements that run on every bar into the smallest ones, so that each can become a signal or not on its own.

use std::mem;

use super::SignalPass;
use crate::ir::{NodeKind, TypedExpr};
use crate::passes::effects::Effects;
use crate::types::{Qualifier, Type};

impl SignalPass<'_> {
    /// Appends `statement`, which runs only if the fixed `condition` holds, to `flat`.
    pub(super) fn flatten(
        &mut self,
        mut statement: TypedExpr,
        condition: Option<&TypedExpr>,
        flat: &mut Vec<TypedExpr>,
    ) {
        if let NodeKind::Block(items) = statement.kind {
            return items.into_iter().for_each(|item| self.flatten(item, condition, flat));
        }
        self.hoist_blocks(&mut statement, &mut None, condition, flat);
        let at = statement.at;
        match (statement.kind, condition) {
            (NodeKind::If { condition: test, then, otherwise }, _)
                if test.qualifier <= Qualifier::Simple
                    && (writes_variable(&then) || writes_variable(&otherwise)) =>
            {
                let is_true = self.name_condition(*test, condition, flat);
                self.flatten(*then, Some(&is_true), flat);
                if !otherwise.is_nothing() {
                    let is_false = TypedExpr::operation("_not", vec![is_true], Type::Bool, at);
                    let is_false = self.name_condition(is_false, condition, flat);
                    self.flatten(*otherwise, Some(&is_false), flat);
                }
            }
            (kind, None) => flat.push(TypedExpr { kind, ..statement }),
            (kind, Some(condition)) => {
                let mut statement = TypedExpr { kind, ..statement };
                let guard = |value: TypedExpr| {
                    let skipped = TypedExpr::na(&value.ty, at);
                    TypedExpr::choice(condition.clone(), value, skipped)
                };
                match &mut statement.kind {
                    NodeKind::Declare { value, .. } | NodeKind::Destructure { value, .. } => {
                        value.rewrite(guard)
                    }
                    _ => statement.rewrite(|statement| guard(statement.discarded())),
                }
                flat.push(statement);
            }
        }
    }

    /// Declares a variable that holds if both `outer` and `test` do.
    fn name_condition(
        &mut self,
        test: TypedExpr,
        outer: Option<&TypedExpr>,
        flat: &mut Vec<TypedExpr>,
    ) -> TypedExpr {
        let (var, at) = (self.program.add_local("is_enabled", &Type::Bool), test.at);
        self.flatten(TypedExpr::declare(var, test), outer, flat);
        TypedExpr::series(var, &Type::Bool, at)
    }

    /// Moves the statements of blocks inside `expr`, such as the one that `f()[1]` needs, in front of it. `passed` has the
    /// effects of what was evaluated before, if anything was.
    fn hoist_blocks(
        &mut self,
        expr: &mut TypedExpr,
        passed: &mut Option<Effects>,
        condition: Option<&TypedExpr>,
        flat: &mut Vec<TypedExpr>,
    ) {
        match &mut expr.kind {
            NodeKind::Const(_) | NodeKind::Input(_) => return,
            NodeKind::Block(items) if expr.ty != Type::Void => {
                let (value, earlier) = items.split_last().expect("a block with a value has items");
                let moved = earlier
                    .iter()
                    .fold(Effects::empty(), |effects, item| effects | self.analysis.effects(item));
                let changes = Effects::OBSERVABLE - Effects::FAILS;
                if passed.is_none_or(|passed| {
                    !(passed | moved).intersects(changes) && !(passed & moved).contains(Effects::FAILS)
                }) {
                    let value = TypedExpr { ty: expr.ty.clone(), ..value.clone() };
                    items.pop();
                    mem::take(items).into_iter().for_each(|item| self.flatten(item, condition, flat));
                    *expr = value;
                    return self.hoist_blocks(expr, passed, condition, flat);
                }
            }
            NodeKind::If { condition: first, .. } | NodeKind::Lazy { left: first, .. } => {
                self.hoist_blocks(first, passed, condition, flat)
            }
            NodeKind::Block(_) | NodeKind::Loop { .. } | NodeKind::Cached(_) => {}
            NodeKind::Declare { var, .. } if self.analysis.persists(*var) => {}
            _ => {
                expr.children_mut(|child| self.hoist_blocks(child, passed, condition, flat));
                *passed.get_or_insert_default() |= self.analysis.node_effects(expr);
                return;
            }
        }
        *passed.get_or_insert_default() |= self.analysis.effects(expr);
    }
}

fn writes_variable(branch: &TypedExpr) -> bool {
    branch.any(|part| {
        matches!(part.kind, NodeKind::Declare { .. } | NodeKind::Destructure { .. } | NodeKind::Assign { .. })
    })
}
