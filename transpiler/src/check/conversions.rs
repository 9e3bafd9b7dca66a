//! Implicit conversions between types, and the errors for values that cannot be converted.

use pineforge_syntax::ast;

use super::Checker;
use crate::interface::Constant;
use crate::ir::{NodeKind, TypedExpr};
use crate::sources::Problem;
use crate::types::Type;

/// The cost of a conversion. Overloads are ranked by the sum of the costs of their arguments.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ConversionCost {
    Exact = 0,
    Widening = 1,
    Generic = 2,
    /// Far dearer than the others, so that a lossy overload is chosen only when no other fits.
    Lossy = 100,
}

impl<'a> Checker<'a> {
    /// Returns the type as a variable holds it in this version: before v6, a bool can be na.
    pub(super) fn nullable(&self, ty: &Type) -> Type {
        match ty {
            Type::Bool | Type::NaBool if self.version() < 6 => Type::NaBool,
            Type::NaBool => Type::Bool,
            Type::Tuple(items) => Type::Tuple(items.iter().map(|item| self.nullable(item)).collect()),
            other => other.clone(),
        }
    }

    /// Whether a bool can stand for 1 or 0, as it can before v3.
    pub(super) fn allows_bool_as_number(&self) -> bool {
        self.version() < 3
    }

    /// Returns the type that can hold values of both types in this version.
    pub(super) fn join(&self, a: &Type, b: &Type) -> Option<Type> {
        let mixed = [(a, b), (b, a)].into_iter().find(|(a, b)| a.is_bool() && b.is_number());
        match mixed {
            Some((_, number)) if self.allows_bool_as_number() => Some(number.clone()),
            Some(_) if self.version() < 6 => Some(Type::NaBool),
            _ => a.join(b),
        }
    }

    pub(super) fn conversion(&self, from: &Type, to: &Type) -> Option<ConversionCost> {
        Some(match (from, to) {
            _ if from == to || from.is_bool() && to.is_bool() => ConversionCost::Exact,
            (Type::Error, _) | (_, Type::Error) => ConversionCost::Exact,
            (Type::Na, _) | (Type::Int, Type::Float) => ConversionCost::Widening,
            _ if from.is_number() && to.is_bool() && self.version() < 6 => ConversionCost::Lossy,
            _ if from.is_bool() && to.is_number() && self.allows_bool_as_number() => ConversionCost::Lossy,
            (Type::Array(from), Type::Array(to)) | (Type::Matrix(from), Type::Matrix(to)) => {
                match (&**from, &**to) {
                    (Type::Int, Type::Float) => ConversionCost::Widening,
                    (Type::Error, _) | (_, Type::Error) => ConversionCost::Exact,
                    _ => return None,
                }
            }
            (Type::Tuple(from), Type::Tuple(to)) if from.len() == to.len() => {
                let each = from.iter().zip(to.iter()).map(|(from, to)| self.conversion(from, to));
                each.collect::<Option<Vec<_>>>()?.into_iter().max()?
            }
            _ => return None,
        })
    }

    /// Converts `value`, or reports that `what` needs another type.
    pub(super) fn convert_or_report(
        &mut self,
        value: TypedExpr,
        to: &Type,
        what: impl FnOnce() -> String,
    ) -> TypedExpr {
        if self.conversion(&value.ty, to).is_some() {
            return self.convert(value, to);
        }
        self.problems.push(type_mismatch(&value, &to.to_string(), &what()));
        TypedExpr::na(to, value.at)
    }

    pub(super) fn check_condition(&mut self, condition: &'a ast::Expr) -> TypedExpr {
        let value = self.check_value(condition);
        self.convert_or_report(value, &Type::Bool, || "a condition".into())
    }

    pub(super) fn check_number(&mut self, number: &'a ast::Expr, what: &str) -> TypedExpr {
        let value = self.check_value(number);
        if value.ty.is_number() { value } else { self.convert_or_report(value, &Type::Float, || what.into()) }
    }

    /// Reports a void value or a tuple, neither of which a variable can hold.
    pub(super) fn require_single_value(&mut self, value: TypedExpr) -> TypedExpr {
        let problem = match &value.ty {
            Type::Void => Problem::error("no_value", value.at, "this gives no value"),
            Type::Tuple(items) => Problem::error(
                "type_mismatch",
                value.at,
                format!("this gives {} values where one is needed", items.len()),
            )
            .hint("unpack them first, as in `[a, b] = ...`"),
            _ => return value,
        };
        self.fail(problem)
    }

    /// Converts `value` without checking. The conversion must exist, or be from float to int.
    pub(super) fn convert(&mut self, value: TypedExpr, to: &Type) -> TypedExpr {
        let (at, qualifier) = (value.at, value.qualifier);
        let operation = |name, value| TypedExpr::operation(name, vec![value], to.clone(), at);
        let converted = match (&value.ty, to) {
            (from, to) if from == to => return value,
            (_, Type::Void) => return value.discarded(),
            (Type::Error, _) | (_, Type::Error) => return TypedExpr::na(&Type::Error, at),
            (Type::Na, _) if value.is_trivial() => TypedExpr::na(to, at),
            (Type::Na, _) => TypedExpr::after(vec![value.discarded()], TypedExpr::na(to, at)),
            (Type::Tuple(_), Type::Tuple(items)) => self.convert_tuple(value, items),
            (from, to) if to.is_bool() => match value.value() {
                Some(Constant::Bool(truth)) => TypedExpr::constant(Constant::Bool(*truth), to.clone(), at),
                Some(Constant::Number(number)) => TypedExpr::constant(
                    Constant::Bool(pineforge_runtime::ops::truthy(*number)),
                    to.clone(),
                    at,
                ),
                Some(_) => TypedExpr::na(to, at),
                None if *from == Type::Bool => operation("_widen", value),
                None if *from == Type::NaBool => to_plain_bool(value),
                None if *to == Type::Bool => operation("_truthy", value),
                None => operation("_truthy_or_na", value),
            },
            (from, _) if from.is_bool() => {
                let truth = self.convert(value, &Type::Bool);
                let number = |truth| TypedExpr::constant(Constant::Number(f64::from(truth)), to.clone(), at);
                truth.as_bool().map_or_else(|| TypedExpr::choice(truth, number(true), number(false)), number)
            }
            _ => TypedExpr { ty: to.clone(), ..value },
        };
        converted.at_least(qualifier)
    }

    fn convert_tuple(&mut self, value: TypedExpr, to: &[Type]) -> TypedExpr {
        let at = value.at;
        let (mut statements, items) = match (value.kind, &value.ty) {
            (NodeKind::Tuple(items), _) => (Vec::new(), items),
            (kind, Type::Tuple(from)) => {
                let vars: Vec<_> =
                    from.iter().map(|ty| self.new_variable("item", ty.clone(), value.qualifier)).collect();
                let items = vars.iter().map(|&var| self.read(var, at)).collect();
                let value = Box::new(TypedExpr { kind, ..value });
                (vec![TypedExpr::new(NodeKind::Destructure { vars, value }, Type::Void, at)], items)
            }
            _ => return TypedExpr::na(&Type::Error, at),
        };
        let items = items.into_iter().zip(to).map(|(item, ty)| self.convert(item, ty)).collect();
        TypedExpr::after(std::mem::take(&mut statements), TypedExpr::tuple(items, at))
    }
}

/// Converts a bool that can be na to a plain bool. If the value was only just widened, or comes from an
/// ordering or a numeric equality, the plain form is used directly.
fn to_plain_bool(value: TypedExpr) -> TypedExpr {
    let at = value.at;
    let plain = value.builtin().and_then(|(name, _)| match name {
        "_widen" => Some(""),
        "_same_or_na" | "_different_or_na" => None,
        _ => name.strip_suffix("_or_na"),
    });
    match (plain, value.kind) {
        (Some(""), NodeKind::Builtin { mut args, .. }) => args.remove(0),
        (Some(name), NodeKind::Builtin { args, .. }) => TypedExpr::operation(name, args, Type::Bool, at),
        (_, kind) => TypedExpr::operation("_is_true", vec![TypedExpr { kind, ..value }], Type::Bool, at),
    }
}

pub(super) fn type_mismatch(value: &TypedExpr, expected: &str, what: &str) -> Problem {
    let found = match &value.ty {
        Type::Void => "this gives no value".to_owned(),
        ty => format!("{} {ty}", value.qualifier),
    };
    let article = if expected.starts_with(['a', 'e', 'i', 'o', 'u']) { "an" } else { "a" };
    let problem =
        Problem::error("type_mismatch", value.at, format!("{what} needs {article} {expected}")).label(found);
    match (&value.ty, expected) {
        (Type::Int | Type::Float, "bool") => problem.hint("compare it, as in `x != 0`, or use `bool(x)`"),
        (Type::Float, "int") => {
            problem.hint("use `int(x)` or `math.round(x)`, or declare the variable as `float`")
        }
        (Type::Int | Type::Float | Type::Bool | Type::NaBool, "string") => {
            problem.hint("use `str.tostring(x)`")
        }
        (Type::Bool | Type::NaBool, "int" | "float") => problem.hint("use `x ? 1 : 0`"),
        _ => problem,
    }
}
