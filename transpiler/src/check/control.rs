//! `if`, `switch` and `?:`.

use pineforge_syntax::ast::{self, BinaryOp};

use super::{Checker, MAX_DEPTH, Want};
use crate::ir::Expr;
use crate::sources::{Location, Problem};
use crate::types::{Qualifier, Type};

impl<'a> Checker<'a> {
    pub(super) fn ternary(
        &mut self,
        condition: &'a ast::Expr,
        then: &'a ast::Expr,
        otherwise: &'a ast::Expr,
        want: Want,
        at: Location,
    ) -> Expr {
        let condition = self.condition(condition);
        self.lazily(|checker| {
            let (then, otherwise) = (checker.expr(then, want), checker.expr(otherwise, want));
            checker.choose(vec![(condition, then)], otherwise, want, at)
        })
    }

    pub(super) fn switch(
        &mut self,
        subject: Option<&'a ast::Expr>,
        arms: &'a [(ast::Expr, ast::Block)],
        otherwise: Option<&'a ast::Block>,
        want: Want,
        at: Location,
    ) -> Expr {
        let mut statements = Vec::new();
        let subject = subject.map(|subject| {
            let subject = self.value(subject);
            let subject = self.single(subject);
            self.temporary("subject", subject, &mut statements)
        });
        let choice = self.branches(subject.as_ref(), arms, otherwise, want, at);
        Expr::after(statements, choice)
    }

    /// A chain of conditions or, given a subject, of the values that it is compared with.
    pub(super) fn branches(
        &mut self,
        subject: Option<&Expr>,
        branches: &'a [(ast::Expr, ast::Block)],
        otherwise: Option<&'a ast::Block>,
        want: Want,
        at: Location,
    ) -> Expr {
        let depth = self.depth;
        let mut guard = Qualifier::Const;
        let mut arms = Vec::new();
        for (test, body) in branches {
            self.scope.guards.push(guard);
            let condition = match subject {
                Some(subject) => {
                    let case = self.value(test);
                    let equal = self.compare(BinaryOp::Equal, subject.clone(), case, self.at(test.span));
                    self.convert(equal, &Type::Bool)
                }
                None => self.condition(test),
            };
            self.scope.guards.pop();
            guard = guard.max(condition.qualifier);
            arms.push((condition, self.nested(guard, |checker| checker.statements(body, want))));
            // Each further arm nests in the one before.
            self.depth = (self.depth + 1).min(MAX_DEPTH);
        }
        let otherwise = match otherwise {
            Some(body) => self.nested(guard, |checker| checker.statements(body, want)),
            None => Expr::na(&Type::Na, at),
        };
        let chosen =
            if self.depth == MAX_DEPTH { self.too_large(at) } else { self.choose(arms, otherwise, want, at) };
        self.depth = depth;
        chosen
    }

    fn choose(&mut self, arms: Vec<(Expr, Expr)>, otherwise: Expr, want: Want, at: Location) -> Expr {
        let values = arms.iter().map(|(_, value)| value).chain([&otherwise]);
        let ty = match self.common_type(values) {
            _ if want == Want::Nothing => Type::Void,
            Ok(ty) => ty,
            Err(_) if want == Want::Maybe => Type::Void,
            Err(problem) => return self.fail(problem),
        };
        let otherwise = self.convert(otherwise, &ty);
        let chosen = arms.into_iter().rfold(otherwise, |otherwise, (condition, then)| {
            let then = self.convert(then, &ty);
            let qualifier = condition.qualifier.max(then.qualifier).max(otherwise.qualifier);
            match condition.truth() {
                Some(true) => then.at_least(qualifier),
                Some(false) => otherwise.at_least(qualifier),
                None => Expr::choice(condition, then, otherwise),
            }
        });
        Expr { at: if chosen.builtin().is_some() { chosen.at } else { at }, ..chosen }
    }

    fn common_type<'e>(&self, values: impl Iterator<Item = &'e Expr>) -> Result<Type, Problem> {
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
