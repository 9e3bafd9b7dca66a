//! Which types stand in for which, and how.

use pineforge_syntax::ast;

use super::Checker;
use crate::interface::Constant;
use crate::ir::{Expr, Kind};
use crate::sources::Problem;
use crate::types::Type;

/// How far a conversion goes. Overloads are chosen by the sum over their arguments.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Conversion {
    Exact = 0,
    Widening = 1,
    Generic = 2,
    /// Accepted only when nothing else is.
    Lossy = 100,
}

impl<'a> Checker<'a> {
    /// The type as a variable of this version holds it: before v6, a bool can be na.
    pub(super) fn nullable(&self, ty: &Type) -> Type {
        match ty {
            Type::Bool | Type::NaBool if self.version() < 6 => Type::NaBool,
            Type::NaBool => Type::Bool,
            Type::Tuple(items) => Type::Tuple(items.iter().map(|item| self.nullable(item)).collect()),
            other => other.clone(),
        }
    }

    /// Whether a bool can stand for 1 or 0, as it can before v3.
    pub(super) fn counts_bools(&self) -> bool {
        self.version() < 3
    }

    /// The one type that holds values of both in this version.
    pub(super) fn join(&self, a: &Type, b: &Type) -> Option<Type> {
        let mixed = [(a, b), (b, a)].into_iter().find(|(a, b)| a.is_bool() && b.is_number());
        match mixed {
            Some((_, number)) if self.counts_bools() => Some(number.clone()),
            Some(_) if self.version() < 6 => Some(Type::NaBool),
            _ => a.join(b),
        }
    }

    pub(super) fn conversion(&self, from: &Type, to: &Type) -> Option<Conversion> {
        Some(match (from, to) {
            _ if from == to || from.is_bool() && to.is_bool() => Conversion::Exact,
            (Type::Error, _) | (_, Type::Error) => Conversion::Exact,
            (Type::Na, _) | (Type::Int, Type::Float) => Conversion::Widening,
            _ if from.is_number() && to.is_bool() && self.version() < 6 => Conversion::Lossy,
            _ if from.is_bool() && to.is_number() && self.counts_bools() => Conversion::Lossy,
            (Type::Array(from), Type::Array(to)) | (Type::Matrix(from), Type::Matrix(to)) => {
                match (&**from, &**to) {
                    (Type::Int, Type::Float) => Conversion::Widening,
                    (Type::Error, _) | (_, Type::Error) => Conversion::Exact,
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
    pub(super) fn expect(&mut self, value: Expr, to: &Type, what: impl FnOnce() -> String) -> Expr {
        if self.conversion(&value.ty, to).is_some() {
            return self.convert(value, to);
        }
        self.problems.push(mismatch(&value, &to.to_string(), &what()));
        Expr::na(to, value.at)
    }

    pub(super) fn condition(&mut self, condition: &'a ast::Expr) -> Expr {
        let value = self.value(condition);
        self.expect(value, &Type::Bool, || "a condition".into())
    }

    pub(super) fn number(&mut self, number: &'a ast::Expr, what: &str) -> Expr {
        let value = self.value(number);
        if value.ty.is_number() { value } else { self.expect(value, &Type::Float, || what.into()) }
    }

    /// Rejects what a variable cannot hold.
    pub(super) fn single(&mut self, value: Expr) -> Expr {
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

    /// The conversion must exist, or be from float to int.
    pub(super) fn convert(&mut self, value: Expr, to: &Type) -> Expr {
        let (at, qualifier) = (value.at, value.qualifier);
        let operation = |name, value| Expr::operation(name, vec![value], to.clone(), at);
        let converted = match (&value.ty, to) {
            (from, to) if from == to => return value,
            (_, Type::Void) => return value.discarded(),
            (Type::Error, _) | (_, Type::Error) => return Expr::na(&Type::Error, at),
            (Type::Na, _) if value.is_trivial() => Expr::na(to, at),
            (Type::Na, _) => Expr::after(vec![value.discarded()], Expr::na(to, at)),
            (Type::Tuple(_), Type::Tuple(items)) => self.convert_tuple(value, items),
            (from, to) if to.is_bool() => match value.value() {
                Some(Constant::Bool(truth)) => Expr::constant(Constant::Bool(*truth), to.clone(), at),
                Some(Constant::Number(number)) => {
                    Expr::constant(Constant::Bool(pineforge_runtime::ops::truthy(*number)), to.clone(), at)
                }
                Some(_) => Expr::na(to, at),
                None if *from == Type::Bool => operation("_widen", value),
                None if *from == Type::NaBool => is_true(value),
                None if *to == Type::Bool => operation("_truthy", value),
                None => operation("_truthy_or_na", value),
            },
            (from, _) if from.is_bool() => {
                let truth = self.convert(value, &Type::Bool);
                let number = |truth| Expr::constant(Constant::Number(f64::from(truth)), to.clone(), at);
                truth.truth().map_or_else(|| Expr::choice(truth, number(true), number(false)), number)
            }
            _ => Expr { ty: to.clone(), ..value },
        };
        converted.at_least(qualifier)
    }

    fn convert_tuple(&mut self, value: Expr, to: &[Type]) -> Expr {
        let at = value.at;
        let (mut statements, items) = match (value.kind, &value.ty) {
            (Kind::Tuple(items), _) => (Vec::new(), items),
            (kind, Type::Tuple(from)) => {
                let vars: Vec<_> =
                    from.iter().map(|ty| self.variable("item", ty.clone(), value.qualifier)).collect();
                let items = vars.iter().map(|&var| self.read(var, at)).collect();
                let value = Box::new(Expr { kind, ..value });
                (vec![Expr::new(Kind::Destructure { vars, value }, Type::Void, at)], items)
            }
            _ => return Expr::na(&Type::Error, at),
        };
        let items = items.into_iter().zip(to).map(|(item, ty)| self.convert(item, ty)).collect();
        Expr::after(std::mem::take(&mut statements), Expr::tuple(items, at))
    }
}

/// A bool that can be na, as a condition. Most never needed their third state.
fn is_true(value: Expr) -> Expr {
    let at = value.at;
    let plain = value.builtin().and_then(|(name, _)| match name {
        "_widen" => Some(""),
        "_same_or_na" | "_different_or_na" => None,
        _ => name.strip_suffix("_or_na"),
    });
    match (plain, value.kind) {
        (Some(""), Kind::Builtin { mut args, .. }) => args.remove(0),
        (Some(name), Kind::Builtin { args, .. }) => Expr::operation(name, args, Type::Bool, at),
        (_, kind) => Expr::operation("_is_true", vec![Expr { kind, ..value }], Type::Bool, at),
    }
}

pub(super) fn mismatch(value: &Expr, expected: &str, what: &str) -> Problem {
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
