//! Unary and binary operators.

use pineforge_syntax::ast::{self, BinaryOp, ExprKind, UnaryOp};

use super::{Checker, fold};
use crate::diagnostic::Severity;
use crate::ir::{Expr, Kind};
use crate::sources::{Location, Problem};
use crate::types::{Qualifier, Type};

impl<'a> Checker<'a> {
    pub(super) fn unary(&mut self, operator: UnaryOp, operand: &'a ast::Expr, at: Location) -> Expr {
        match operator {
            UnaryOp::Plus => self.number(operand, "`+`"),
            UnaryOp::Minus => {
                let operand = self.number(operand, "`-`");
                let ty = operand.ty.clone();
                fold::operation("_negate", vec![operand], ty, at)
            }
            UnaryOp::Not => fold::operation("_not", vec![self.condition(operand)], Type::Bool, at),
        }
    }

    pub(super) fn binary(
        &mut self,
        operator: BinaryOp,
        left: &'a ast::Expr,
        right: &'a ast::Expr,
        at: Location,
    ) -> Expr {
        match operator {
            BinaryOp::And | BinaryOp::Or => self.logic(operator == BinaryOp::And, left, right, at),
            BinaryOp::Add
            | BinaryOp::Subtract
            | BinaryOp::Multiply
            | BinaryOp::Divide
            | BinaryOp::Remainder => {
                let (left, right) = (self.value(left), self.value(right));
                self.arithmetic(operator, left, right, at)
            }
            BinaryOp::Less
            | BinaryOp::LessEqual
            | BinaryOp::Greater
            | BinaryOp::GreaterEqual
            | BinaryOp::Equal
            | BinaryOp::NotEqual => {
                if [left, right].iter().any(|side| matches!(&side.kind, ExprKind::Name(name) if name == "na"))
                {
                    // Older scripts compiled with this mistake in them.
                    let severity = if self.version() < 6 { Severity::Warning } else { Severity::Error };
                    let problem =
                        Problem::error("compared_with_na", at, "comparing a number with `na` is never true");
                    self.problems.push(Problem { severity, ..problem.hint("use `na(x)` or `not na(x)`") });
                }
                let (left, right) = (self.value(left), self.value(right));
                self.compare(operator, left, right, at)
            }
        }
    }

    fn logic(&mut self, and: bool, left: &'a ast::Expr, right: &'a ast::Expr, at: Location) -> Expr {
        let left = self.condition(left);
        if self.version() < 6 {
            let right = self.condition(right);
            return fold::operation(if and { "_both" } else { "_either" }, vec![left, right], Type::Bool, at);
        }
        self.lazily(|checker| {
            let right = checker.condition(right);
            let qualifier = left.qualifier.max(right.qualifier);
            match left.truth() {
                Some(truth) => if truth == and { right } else { left }.at_least(qualifier),
                None => Expr::new(Kind::Lazy { and, left: left.into(), right: right.into() }, Type::Bool, at),
            }
        })
    }

    pub(super) fn arithmetic(&mut self, operator: BinaryOp, left: Expr, right: Expr, at: Location) -> Expr {
        let (left, right) = (self.counted(left), self.counted(right));
        let ty = match left.ty.join(&right.ty) {
            Some(Type::Error) => return Expr::na(&Type::Error, at),
            Some(Type::Na) => Type::Float,
            Some(ty) if ty.is_number() || ty == Type::String && operator == BinaryOp::Add => ty,
            _ => return self.unsuited(operator, &left, &right, at),
        };
        let constants = left.qualifier.max(right.qualifier) == Qualifier::Const;
        let name = match operator {
            BinaryOp::Add if ty == Type::String => "_concat",
            BinaryOp::Divide if ty == Type::Int && constants && self.version() < 6 => "_divide_whole",
            _ => spelling(operator).1,
        };
        let operands = vec![self.convert(left, &ty), self.convert(right, &ty)];
        fold::operation(name, operands, ty, at)
    }

    pub(super) fn compare(&mut self, operator: BinaryOp, left: Expr, right: Expr, at: Location) -> Expr {
        let equality = matches!(operator, BinaryOp::Equal | BinaryOp::NotEqual);
        let identity = if operator == BinaryOp::Equal { "_same" } else { "_different" };
        let three_valued = self.version() < 6;
        let (left, right) = if equality { (left, right) } else { (self.counted(left), self.counted(right)) };
        let (ty, name, or_na) = match self.join(&left.ty, &right.ty) {
            Some(Type::Error) => return Expr::na(&Type::Error, at),
            Some(Type::Int | Type::Float | Type::Na) => (Type::Float, spelling(operator).1, three_valued),
            Some(ty @ Type::Enum(_)) if equality => (ty, spelling(operator).1, false),
            Some(ty) if equality && ty.is_bool() => (self.nullable(&ty), identity, three_valued),
            Some(ty @ (Type::String | Type::Color | Type::Drawing(_))) if equality => (ty, identity, false),
            _ => return self.unsuited(operator, &left, &right, at),
        };
        let operands = vec![self.convert(left, &ty), self.convert(right, &ty)];
        if or_na {
            fold::operation(&format!("{name}_or_na"), operands, Type::NaBool, at)
        } else {
            fold::operation(name, operands, Type::Bool, at)
        }
    }

    fn unsuited(&mut self, operator: BinaryOp, left: &Expr, right: &Expr, at: Location) -> Expr {
        let message = format!("`{}` does not work on {} and {}", spelling(operator).0, left.ty, right.ty);
        let problem = Problem::error("type_mismatch", at, message);
        let either = |test: fn(&Type) -> bool| test(&left.ty) || test(&right.ty);
        self.fail(if operator == BinaryOp::Add && either(|ty| *ty == Type::String) {
            problem.hint("turn the other value into text with `str.tostring(x)`")
        } else if either(Type::is_bool) && either(Type::is_number) {
            problem.hint("turn the bool into a number with `x ? 1 : 0`")
        } else {
            problem
        })
    }
}

/// The operator in Pine, and its operation on numbers.
fn spelling(operator: BinaryOp) -> (&'static str, &'static str) {
    match operator {
        BinaryOp::Add => ("+", "_add"),
        BinaryOp::Subtract => ("-", "_subtract"),
        BinaryOp::Multiply => ("*", "_multiply"),
        BinaryOp::Divide => ("/", "_divide"),
        BinaryOp::Remainder => ("%", "_remainder"),
        BinaryOp::Less => ("<", "_lt"),
        BinaryOp::LessEqual => ("<=", "_le"),
        BinaryOp::Greater => (">", "_gt"),
        BinaryOp::GreaterEqual => (">=", "_ge"),
        BinaryOp::Equal => ("==", "_eq"),
        BinaryOp::NotEqual => ("!=", "_ne"),
        BinaryOp::And => ("and", "_both"),
        BinaryOp::Or => ("or", "_either"),
    }
}
