//! Probes a value and the parts that it is made of.

use pineforge_syntax::ast::Persistence;

use super::Instrumenter;
use crate::interface::Constant;
use crate::ir::{NodeKind, TypedExpr};
use crate::probes::{Operator, ProbeKind};
use crate::sources::Location;
use crate::types::Type;

/// Operators whose chains are shown as one list of operands.
#[derive(Clone, Copy, PartialEq)]
enum Chain {
    And,
    Or,
    Arithmetic,
}

impl Chain {
    fn of(expr: &TypedExpr) -> Option<Self> {
        if let NodeKind::Lazy { and, .. } = expr.kind {
            return Some(if and { Self::And } else { Self::Or });
        }
        match expr.builtin()?.0 {
            "_both" => Some(Self::And),
            "_either" => Some(Self::Or),
            "_add" | "_subtract" | "_multiply" | "_divide" | "_divide_whole" | "_remainder" | "_negate" => {
                Some(Self::Arithmetic)
            }
            _ => None,
        }
    }
}

impl Instrumenter<'_> {
    /// Probes `expr` and its parts, and returns its probe, unless its type cannot be shown.
    pub(super) fn value(&mut self, expr: &mut TypedExpr) -> Option<usize> {
        let enum_members = match &expr.ty {
            Type::Enum(named) => self.program.members[named.index].clone(),
            ty if ty.is_number() || ty.is_bool() || *ty == Type::String => Vec::new(),
            _ => {
                self.visit(expr);
                return None;
            }
        };
        match &mut expr.kind {
            NodeKind::Block(items) => {
                let ((last, earlier), depth) = (items.split_last_mut()?, self.guards.len());
                earlier.iter_mut().for_each(|statement| self.visit_in_block(statement));
                let value = self.value(last);
                self.guards.truncate(depth);
                value
            }
            NodeKind::Builtin { builtin, args } if matches!(builtin.name, "_is_true" | "_widen") => {
                self.value(&mut args[0])
            }
            _ => {
                let mut parts = Vec::new();
                let operator = self.parts(expr, &mut parts);
                Some(self.wrap("_probe", expr, ProbeKind::Value { operator, parts, enum_members }))
            }
        }
    }

    /// Like `value`, for a part of the expression at `whole`. A part with that same location is not the script's own
    /// Pine, but a default argument or a piece of a built-in.
    pub(super) fn operand(&mut self, part: &mut TypedExpr, whole: Location) -> Option<usize> {
        if part.at == whole || part.value() == Some(&Constant::Na) {
            self.visit(part);
            return None;
        }
        self.value(part)
    }

    /// Probes the parts of `expr`, and returns how they make its value.
    fn parts(&mut self, expr: &mut TypedExpr, parts: &mut Vec<usize>) -> Operator {
        let (at, is_bool, chain) = (expr.at, expr.ty.is_bool(), Chain::of(expr));
        let matters = self.matters_below(expr);
        let operator = match &mut expr.kind {
            _ if matters => {
                self.visit(expr);
                return Operator::Other;
            }
            NodeKind::Const(_) => return Operator::Constant,
            NodeKind::Var(var) if is_bool => {
                self.found.variables.insert(*var);
                let variable = &self.program.variables[var.0];
                let (is_global, persists) = (variable.global, variable.persistence != Persistence::EachBar);
                let followed = Operator::Variable { variable: var.0, is_global, persists };
                return if self.followed.variables.contains(var) { followed } else { Operator::Other };
            }
            NodeKind::Call { function, .. } if is_bool => {
                let is_followed = self.followed.functions.contains(function);
                self.found.functions.insert(*function);
                self.visit(expr);
                return if is_followed { Operator::Call } else { Operator::Other };
            }
            // The comparison of a `switch` has the location of its arm, and a number as a condition has its own.
            NodeKind::Builtin { builtin, args }
                if builtin.is_internal() && is_bool && is_last_only_part_at(args, at) =>
            {
                parts.extend(args.iter_mut().filter_map(|arg| self.value(arg)));
                let is_case = ["_eq", "_same"].contains(&builtin.name.trim_end_matches("_or_na"));
                return if is_case && parts.len() == 2 { Operator::Case } else { Operator::Other };
            }
            _ if chain == Some(Chain::And) => Operator::And,
            _ if chain == Some(Chain::Or) => Operator::Or,
            NodeKind::If { .. } => Operator::Choice,
            NodeKind::Builtin { builtin, .. } if builtin.name == "_not" => Operator::Not,
            NodeKind::Builtin { builtin, .. } if builtin.name.starts_with("ta.cross") && !self.repeats => {
                Operator::Cross
            }
            NodeKind::Builtin { .. } if is_bool || chain.is_some() => Operator::Other,
            _ => {
                self.visit(expr);
                return Operator::Other;
            }
        };
        self.operands(expr, chain, parts);
        operator
    }

    fn operands(&mut self, expr: &mut TypedExpr, chain: Option<Chain>, parts: &mut Vec<usize>) {
        let at = expr.at;
        expr.children_mut(|child| {
            let mut continues_chain =
                chain.is_some() && Chain::of(child) == chain && !self.matters_below(child);
            child.children(|part| continues_chain &= part.at != child.at);
            if continues_chain {
                self.operands(child, chain, parts);
            } else {
                parts.extend(self.operand(child, at));
            }
        });
    }
}

fn is_last_only_part_at(args: &[TypedExpr], at: Location) -> bool {
    args.split_last().is_some_and(|(last, others)| last.at == at && others.iter().all(|arg| arg.at != at))
}
