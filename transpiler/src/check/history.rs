//! `series[offset]`.

use pineforge_syntax::ast;

use super::Checker;
use super::names::dotted;
use crate::builtins;
use crate::ir::{Expr, Kind, VarId};
use crate::sources::{Location, Problem};
use crate::types::{Qualifier, Type};

impl<'a> Checker<'a> {
    pub(super) fn history(&mut self, series: &'a ast::Expr, offset: &'a ast::Expr, at: Location) -> Expr {
        let value = self.read_early(series.span).unwrap_or_else(|| self.value(series));
        let value = self.single(value);
        let offset = self.number(offset, "the offset in `[]`");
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
            Kind::Var(var) => *var,
            Kind::Price { column, offset: now } if now.number() == Some(0.0) => {
                let kind = Kind::Price { column: *column, offset: offset.into() };
                return Expr::new(kind, value.ty, at).at_least(Qualifier::Series);
            }
            Kind::Builtin { row, .. } if row.name == "bar_index" => {
                return Expr::operation("_past_index", vec![offset], Type::Int, at);
            }
            _ => match self.builtin_variable_name(series) {
                Some(name) => self.chart_series(name, value),
                None if self.names_fixed_global(series, &value) => self.hidden_global("series", value),
                None => {
                    let var = self.variable("series", value.ty.clone(), Qualifier::Series);
                    self.scope.lifted.as_mut().unwrap_or(&mut statements).push(Expr::declare(var, value));
                    var
                }
            },
        };
        let past = self.past(var, offset, &mut statements, at);
        Expr::after(statements, past)
    }

    fn past(&mut self, var: VarId, mut offset: Expr, statements: &mut Vec<Expr>, at: Location) -> Expr {
        let now = self.read(var, at);
        // A collection's history holds copies, and this bar's is made only when the bar ends.
        let may_be_now = now.ty.is_collection() && offset.number().is_none();
        if may_be_now {
            offset = self.temporary("offset", offset, statements);
        }
        let is_past = may_be_now
            .then(|| Expr::operation("_ge", vec![offset.clone(), Expr::int(1.0, at)], Type::Bool, at));
        let past = Expr::new(Kind::History { var, offset: offset.into() }, self.nullable(&now.ty), at);
        let past = past.at_least(Qualifier::Series);
        match is_past {
            Some(is_past) => Expr::choice(is_past, past, now),
            None => past,
        }
    }

    fn builtin_variable_name(&mut self, series: &ast::Expr) -> Option<&'static str> {
        let path = dotted(series)?;
        let row = builtins::named(&path, self.version()).find(|row| !row.is_function())?;
        (self.lookup(&path).is_none() && !self.belongs_to_call(row)).then_some(row.name)
    }

    /// A top-level constant or input has no variable, but it has the chart's history all the same.
    fn names_fixed_global(&self, series: &ast::Expr, value: &Expr) -> bool {
        let is_local = |name: &str| self.scope.blocks.iter().any(|block| block.contains_key(name));
        matches!(value.kind, Kind::Const(_) | Kind::Input(_))
            && dotted(series).is_some_and(|name| !is_local(&name))
    }

    /// The hidden global that follows a built-in variable on every bar, wherever it is read.
    pub(super) fn chart_series(&mut self, name: &'static str, value: Expr) -> VarId {
        if let Some(&var) = self.chart_series.get(name) {
            return var;
        }
        let var = self.hidden_global(name, value);
        self.chart_series.insert(name, var);
        var
    }

    fn hidden_global(&mut self, name: &str, value: Expr) -> VarId {
        let var = self.variable(name, value.ty.clone(), Qualifier::Series);
        self.program.variables[var.0].global = true;
        self.run_on_every_bar(Expr::declare(var, value));
        var
    }

    /// Checks operands that may be skipped. An `expr[k]` among them still evaluates its `expr`.
    pub(super) fn lazily(&mut self, check: impl FnOnce(&mut Self) -> Expr) -> Expr {
        if self.scope.lifted.is_some() {
            return check(self);
        }
        self.scope.lifted = Some(Vec::new());
        let value = check(self);
        Expr::after(self.scope.lifted.take().unwrap_or_default(), value)
    }
}
