//! Checks `if`, `switch` and `?:`.

use pineforge_syntax::ast::{self, BinaryOp};

use super::{Checker, MAX_DEPTH, ValueUse};
use crate::ir::TypedExpr;
use crate::sources::{Location, Problem};
use crate::types::{Qualifier, Type};

impl<'a> Checker<'a> {
    pub(super) fn check_ternary(
        &mut self,
        condition: &'a ast::Expr,
        then: &'a ast::Expr,
        otherwise: &'a ast::Expr,
        value_use: ValueUse,
        at: Location,
    ) -> TypedExpr {
        let condition = self.check_condition(condition);
        self.check_lazy_operands(|checker| {
            let (then, otherwise) =
                (checker.check_expr(then, value_use), checker.check_expr(otherwise, value_use));
            checker.build_if_chain(vec![(condition, then)], otherwise, value_use, at)
        })
    }

    pub(super) fn check_switch(
        &mut self,
        subject: Option<&'a ast::Expr>,
        arms: &'a [(ast::Expr, ast::StatementBlock)],
        otherwise: Option<&'a ast::StatementBlock>,
        value_use: ValueUse,
        at: Location,
    ) -> TypedExpr {
        let mut statements = Vec::new();
        let subject = subject.map(|subject| {
            let subject = self.check_value(subject);
            let subject = self.require_single_value(subject);
            self.evaluate_once("subject", subject, &mut statements)
        });
        let choice = self.check_branches(subject.as_ref(), arms, otherwise, value_use, at);
        TypedExpr::after(statements, choice)
    }

    /// Checks the arms of an `if` or a `switch`. With a subject, each arm's test is a value to compare it with.
    pub(super) fn check_branches(
        &mut self,
        subject: Option<&TypedExpr>,
        branches: &'a [(ast::Expr, ast::StatementBlock)],
        otherwise: Option<&'a ast::StatementBlock>,
        value_use: ValueUse,
        at: Location,
    ) -> TypedExpr {
        let depth = self.depth;
        let mut guard = Qualifier::Const;
        let mut arms = Vec::new();
        for (test, body) in branches {
            self.scope.guards.push(guard);
            let condition = match subject {
                Some(subject) => {
                    let case = self.check_value(test);
                    let equal =
                        self.compare(BinaryOp::Equal, subject.clone(), case, self.location(test.span));
                    self.convert(equal, &Type::Bool)
                }
                None => self.check_condition(test),
            };
            self.scope.guards.pop();
            guard = guard.max(condition.qualifier);
            arms.push((
                condition,
                self.with_block(guard, |checker| checker.check_statements(body, value_use)),
            ));
            // Each arm becomes the `else` of the arm before, so it adds a level of nesting.
            self.depth = (self.depth + 1).min(MAX_DEPTH);
        }
        let otherwise = match otherwise {
            Some(body) => self.with_block(guard, |checker| checker.check_statements(body, value_use)),
            None => TypedExpr::na(&Type::Na, at),
        };
        let chosen = if self.depth == MAX_DEPTH {
            self.report_too_large(at)
        } else {
            self.build_if_chain(arms, otherwise, value_use, at)
        };
        self.depth = depth;
        chosen
    }

    fn build_if_chain(
        &mut self,
        arms: Vec<(TypedExpr, TypedExpr)>,
        otherwise: TypedExpr,
        value_use: ValueUse,
        at: Location,
    ) -> TypedExpr {
        let values = arms.iter().map(|(_, value)| value).chain([&otherwise]);
        let ty = match self.common_type(values) {
            _ if value_use == ValueUse::Nothing => Type::Void,
            Ok(ty) => ty,
            Err(_) if value_use == ValueUse::Maybe => Type::Void,
            Err(problem) => return self.fail(problem),
        };
        let otherwise = self.convert(otherwise, &ty);
        let chosen = arms.into_iter().rfold(otherwise, |otherwise, (condition, then)| {
            let then = self.convert(then, &ty);
            let qualifier = condition.qualifier.max(then.qualifier).max(otherwise.qualifier);
            match condition.as_bool() {
                Some(true) => then.at_least(qualifier),
                Some(false) => otherwise.at_least(qualifier),
                None => TypedExpr::choice(condition, then, otherwise),
            }
        });
        TypedExpr { at: if chosen.builtin().is_some() { chosen.at } else { at }, ..chosen }
    }

    fn common_type<'e>(&self, values: impl Iterator<Item = &'e TypedExpr>) -> Result<Type, Problem> {
        let (mut common, mut missing) = (Type::Na, false);
        for value in values {
            let ty = &value.ty;
            missing |= *ty == Type::Na || matches!(ty, Type::Tuple(items) if items.contains(&Type::Na));
            common = match self.join(&common, ty) {
                Some(joined) => joined,
                None => {
                    let problem =
                        Problem::error("type_mismatch", value.at, "the branches give different types");
                    return Err(problem.label(format!("this is {ty}, but an earlier branch gives {common}")));
                }
            };
        }
        Ok(if missing { self.nullable(&common) } else { common })
    }
}
