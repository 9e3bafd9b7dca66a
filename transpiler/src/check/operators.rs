//! Checks unary and binary operators.

use pineforge_syntax::ast::{self, BinaryOp, ExprKind, UnaryOp};

use super::{Checker, fold};
use crate::diagnostic::DiagnosticSeverity;
use crate::ir::{NodeKind, TypedExpr};
use crate::sources::{Location, Problem};
use crate::types::{Qualifier, Type};

impl<'a> Checker<'a> {
    pub(super) fn check_unary(
        &mut self,
        operator: UnaryOp,
        operand: &'a ast::Expr,
        at: Location,
    ) -> TypedExpr {
        match operator {
            UnaryOp::Plus => self.check_number(operand, "`+`"),
            UnaryOp::Minus => {
                let operand = self.check_number(operand, "`-`");
                let ty = operand.ty.clone();
                fold::operation("_negate", vec![operand], ty, at)
            }
            UnaryOp::Not => fold::operation("_not", vec![self.check_condition(operand)], Type::Bool, at),
        }
    }

    pub(super) fn check_binary(
        &mut self,
        operator: BinaryOp,
        left: &'a ast::Expr,
        right: &'a ast::Expr,
        at: Location,
    ) -> TypedExpr {
        match operator {
            BinaryOp::And | BinaryOp::Or => self.check_logical(operator == BinaryOp::And, left, right, at),
            BinaryOp::Add
            | BinaryOp::Subtract
            | BinaryOp::Multiply
            | BinaryOp::Divide
            | BinaryOp::Remainder => {
                let (left, right) = (self.check_value(left), self.check_value(right));
                self.arithmetic(operator, left, right, at)
            }
            BinaryOp::Less
            | BinaryOp::LessEqual
            | BinaryOp::Greater
            | BinaryOp::GreaterEqual
            | BinaryOp::Equal
            | BinaryOp::NotEqual => {
                let is_na = |side: &ast::Expr| matches!(&side.kind, ExprKind::Name(name) if name == "na");
                if is_na(left) || is_na(right) {
                    self.report_comparison_with_na(operator, if is_na(left) { right } else { left }, at);
                }
                let (left, right) = (self.check_value(left), self.check_value(right));
                self.compare(operator, left, right, at)
            }
        }
    }

    fn report_comparison_with_na(&mut self, operator: BinaryOp, operand: &ast::Expr, at: Location) {
        // Before v6 TradingView compiles this mistake, so it is only a warning there.
        let severity =
            if self.version() < 6 { DiagnosticSeverity::Warning } else { DiagnosticSeverity::Error };
        let problem = Problem::error("compared_with_na", at, "comparing a number with `na` is never true");
        let problem = Problem { severity, ..problem.hint("use `na(x)` or `not na(x)`") };
        let [written, operand] = [at, self.location(operand.span)].map(|at| self.sources.text_at(at));
        self.problems.push(match operator {
            BinaryOp::Equal => problem.replacing(written, &format!("na({operand})")),
            BinaryOp::NotEqual => problem.replacing(written, &format!("not na({operand})")),
            _ => problem,
        });
    }

    fn check_logical(
        &mut self,
        and: bool,
        left: &'a ast::Expr,
        right: &'a ast::Expr,
        at: Location,
    ) -> TypedExpr {
        let left = self.check_condition(left);
        if self.version() < 6 {
            let right = self.check_condition(right);
            return fold::operation(if and { "_both" } else { "_either" }, vec![left, right], Type::Bool, at);
        }
        self.check_lazy_operands(|checker| {
            let right = checker.check_condition(right);
            let qualifier = left.qualifier.max(right.qualifier);
            match left.as_bool() {
                Some(truth) => if truth == and { right } else { left }.at_least(qualifier),
                None => TypedExpr::new(
                    NodeKind::Lazy { and, left: left.into(), right: right.into() },
                    Type::Bool,
                    at,
                ),
            }
        })
    }

    pub(super) fn arithmetic(
        &mut self,
        operator: BinaryOp,
        left: TypedExpr,
        right: TypedExpr,
        at: Location,
    ) -> TypedExpr {
        let (left, right) = (self.bool_to_number(left), self.bool_to_number(right));
        let ty = match left.ty.join(&right.ty) {
            Some(Type::Error) => return TypedExpr::na(&Type::Error, at),
            Some(Type::Na) => Type::Float,
            Some(ty) if ty.is_number() || ty == Type::String && operator == BinaryOp::Add => ty,
            _ => return self.report_operand_types(operator, &left, &right, at),
        };
        let constants = left.qualifier.max(right.qualifier) == Qualifier::Const;
        let name = match operator {
            BinaryOp::Add if ty == Type::String => "_concat",
            BinaryOp::Divide if ty == Type::Int && constants && self.version() < 6 => "_divide_whole",
            _ => symbol_and_operation(operator).1,
        };
        let operands = vec![self.convert(left, &ty), self.convert(right, &ty)];
        fold::operation(name, operands, ty, at)
    }

    pub(super) fn compare(
        &mut self,
        operator: BinaryOp,
        left: TypedExpr,
        right: TypedExpr,
        at: Location,
    ) -> TypedExpr {
        let equality = matches!(operator, BinaryOp::Equal | BinaryOp::NotEqual);
        let identity = if operator == BinaryOp::Equal { "_same" } else { "_different" };
        let three_valued = self.version() < 6;
        let (left, right) =
            if equality { (left, right) } else { (self.bool_to_number(left), self.bool_to_number(right)) };
        let (ty, name, or_na) = match self.join(&left.ty, &right.ty) {
            Some(Type::Error) => return TypedExpr::na(&Type::Error, at),
            Some(Type::Int | Type::Float | Type::Na) => {
                (Type::Float, symbol_and_operation(operator).1, three_valued)
            }
            Some(ty @ Type::Enum(_)) if equality => (ty, symbol_and_operation(operator).1, false),
            Some(ty) if equality && ty.is_bool() => (self.nullable(&ty), identity, three_valued),
            Some(ty @ (Type::String | Type::Color | Type::Drawing(_))) if equality => (ty, identity, false),
            _ => return self.report_operand_types(operator, &left, &right, at),
        };
        let operands = vec![self.convert(left, &ty), self.convert(right, &ty)];
        if or_na {
            fold::operation(&format!("{name}_or_na"), operands, Type::NaBool, at)
        } else {
            fold::operation(name, operands, Type::Bool, at)
        }
    }

    fn report_operand_types(
        &mut self,
        operator: BinaryOp,
        left: &TypedExpr,
        right: &TypedExpr,
        at: Location,
    ) -> TypedExpr {
        let message =
            format!("`{}` does not work on {} and {}", symbol_and_operation(operator).0, left.ty, right.ty);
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

/// Returns the operator's Pine symbol, and the name of its internal built-in.
fn symbol_and_operation(operator: BinaryOp) -> (&'static str, &'static str) {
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
