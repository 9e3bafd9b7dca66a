//! Refuses a bool as the direction of an order, which only v4 and earlier allow.
//!
//! The table declares `strategy.long` as a bool, so types cannot tell the two apart. Only an argument that is
//! plainly `true`, `false` or a condition is refused.

use pineforge_syntax::ast::{self, BinaryOp, ExprKind, UnaryOp};

use super::Checker;
use crate::builtins::Builtin;
use crate::sources::Problem;

impl Checker<'_> {
    pub(super) fn check_direction(&mut self, builtin: &Builtin, arguments: &[ast::Argument]) {
        let takes_direction = matches!(builtin.name, "strategy.entry" | "strategy.order");
        if !takes_direction || self.version() < 5 || self.scope.builtin_call.is_some() {
            return;
        }
        let is_direction = |(position, argument): &(usize, &ast::Argument)| match &argument.name {
            Some(name) => name.text == "direction",
            None => builtin.position("direction") == Some(*position),
        };
        let direction = arguments.iter().enumerate().find(is_direction).map(|(_, argument)| &argument.value);
        let Some(direction) = direction.filter(|direction| is_plainly_bool(direction)) else { return };
        let message = format!("since v5 the `direction` of `{}` is not a bool", builtin.name);
        let problem = Problem::error("type_mismatch", self.location(direction.span), message);
        self.problems.push(match direction.kind {
            ExprKind::Bool(is_long) => {
                let constant = if is_long { "strategy.long" } else { "strategy.short" };
                problem.hint(format!("write `{constant}`")).replacing(&is_long.to_string(), constant)
            }
            _ => problem.hint("write `condition ? strategy.long : strategy.short`"),
        });
    }
}

fn is_plainly_bool(expr: &ast::Expr) -> bool {
    use BinaryOp::*;
    match &expr.kind {
        ExprKind::Bool(_) | ExprKind::Unary { operator: UnaryOp::Not, .. } => true,
        ExprKind::Binary { operator, .. } => {
            !matches!(operator, Add | Subtract | Multiply | Divide | Remainder)
        }
        ExprKind::Ternary { then, otherwise, .. } => is_plainly_bool(then) || is_plainly_bool(otherwise),
        _ => false,
    }
}
