//! Checks the history operator, `series[offset]`.

use pineforge_syntax::ast;

use super::Checker;
use super::names::dotted_path;
use crate::builtins;
use crate::ir::{NodeKind, TypedExpr, VarId};
use crate::sources::{Location, Problem};
use crate::types::{Qualifier, Type};

impl<'a> Checker<'a> {
    pub(super) fn check_history(
        &mut self,
        series: &'a ast::Expr,
        offset: &'a ast::Expr,
        at: Location,
    ) -> TypedExpr {
        let value = self.read_early(series.span).unwrap_or_else(|| self.check_value(series));
        let value = self.require_single_value(value);
        let offset = self.check_number(offset, "the offset in `[]`");
        match offset.number() {
            Some(bars) if bars <= -1.0 => {
                let problem =
                    Problem::error("negative_offset", offset.at, "the offset in `[]` cannot be negative");
                return self.fail(problem.hint("a script cannot read later bars"));
            }
            Some(bars) if bars < 1.0 => return value.at_least(Qualifier::Series),
            _ if value.ty == Type::Error => return value,
            _ => {}
        }
        let mut statements = Vec::new();
        let var = match &value.kind {
            NodeKind::Var(var) => *var,
            NodeKind::Price { column, offset: now } if now.number() == Some(0.0) => {
                let kind = NodeKind::Price { column: *column, offset: offset.into() };
                return TypedExpr::new(kind, value.ty, at).at_least(Qualifier::Series);
            }
            NodeKind::Builtin { builtin, .. } if builtin.name == "bar_index" => {
                return TypedExpr::operation("_past_index", vec![offset], Type::Int, at);
            }
            _ => match self.builtin_variable_name(series) {
                Some(name) => self.chart_series(name, value),
                None if self.is_fixed_global(series, &value) => self.hidden_global("series", value),
                None => {
                    let var = self.new_variable("series", value.ty.clone(), Qualifier::Series);
                    self.scope
                        .lifted
                        .as_mut()
                        .unwrap_or(&mut statements)
                        .push(TypedExpr::declare(var, value));
                    var
                }
            },
        };
        let past = self.read_history(var, offset, &mut statements, at);
        TypedExpr::after(statements, past)
    }

    fn read_history(
        &mut self,
        var: VarId,
        mut offset: TypedExpr,
        statements: &mut Vec<TypedExpr>,
        at: Location,
    ) -> TypedExpr {
        let now = self.read(var, at);
        // A collection's history holds copies, so an offset that may be 0 must read the variable itself.
        let may_be_now = now.ty.is_collection() && offset.number().is_none();
        if may_be_now {
            offset = self.evaluate_once("offset", offset, statements);
        }
        let is_past = may_be_now.then(|| {
            TypedExpr::operation("_ge", vec![offset.clone(), TypedExpr::int(1.0, at)], Type::Bool, at)
        });
        let past =
            TypedExpr::new(NodeKind::History { var, offset: offset.into() }, self.nullable(&now.ty), at);
        let past = past.at_least(Qualifier::Series);
        match is_past {
            Some(is_past) => TypedExpr::choice(is_past, past, now),
            None => past,
        }
    }

    fn builtin_variable_name(&mut self, series: &ast::Expr) -> Option<&'static str> {
        let path = dotted_path(series)?;
        let builtin = builtins::named(&path, self.version()).find(|builtin| !builtin.is_function())?;
        (self.lookup(&path).is_none() && !self.is_per_call(builtin)).then_some(builtin.name)
    }

    /// Whether `series` names a top-level constant or input, which has no variable but still has a value on
    /// every chart bar.
    fn is_fixed_global(&self, series: &ast::Expr, value: &TypedExpr) -> bool {
        let is_local = |name: &str| self.scope.blocks.iter().any(|block| block.contains_key(name));
        matches!(value.kind, NodeKind::Const(_) | NodeKind::Input(_))
            && dotted_path(series).is_some_and(|name| !is_local(&name))
    }

    /// Returns the hidden global that records a built-in variable on every bar, wherever the script reads it.
    pub(super) fn chart_series(&mut self, name: &'static str, value: TypedExpr) -> VarId {
        if let Some(&var) = self.chart_series.get(name) {
            return var;
        }
        let var = self.hidden_global(name, value);
        self.chart_series.insert(name, var);
        var
    }

    fn hidden_global(&mut self, name: &str, value: TypedExpr) -> VarId {
        let var = self.new_variable(name, value.ty.clone(), Qualifier::Series);
        self.program.variables[var.0].global = true;
        self.run_on_every_bar(TypedExpr::declare(var, value));
        var
    }

    /// Checks operands that may be skipped. The `expr` of an `expr[k]` among them is moved in front, so that
    /// it is evaluated even when the operand is skipped.
    pub(super) fn check_lazy_operands(&mut self, check: impl FnOnce(&mut Self) -> TypedExpr) -> TypedExpr {
        if self.scope.lifted.is_some() {
            return check(self);
        }
        self.scope.lifted = Some(Vec::new());
        let value = check(self);
        TypedExpr::after(self.scope.lifted.take().unwrap_or_default(), value)
    }
}
