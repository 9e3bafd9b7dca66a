//! Turning a row of the table and its arguments into IR.

use std::collections::HashMap;

use super::overloads::Generics;
use super::scope::{Binding, Scope};
use super::{Checker, fold};
use crate::builtins::{self, Flags, Lowering, Parameter, Pattern, Row, Snippet, mentions};
use crate::interface::ScriptKind;
use crate::ir::{Column, Expr, Kind};
use crate::sources::{Location, Problem};
use crate::types::{Qualifier, Type};

impl Checker<'_> {
    pub(super) fn builtin_variable(&mut self, path: &str, at: Location) -> Option<Expr> {
        let row = builtins::named(path, self.version())
            .find(|row| !row.is_function() && self.can_name(row, path))?;
        let value = self.builtin_call(row, Vec::new(), &Generics::default(), at);
        if !row.flags.contains(Flags::GLOBAL) || self.belongs_to_call(row) {
            return Some(value);
        }
        let var = self.chart_series(row.name, value);
        Some(self.read(var, at))
    }

    /// Whether a built-in variable follows only the bars on which the current function runs.
    pub(super) fn belongs_to_call(&self, row: &Row) -> bool {
        row.flags.contains(Flags::PERCALL) && self.scope.in_function
    }

    /// What a parameter accepts. A request's expression, alone among arguments, may be a tuple.
    pub(super) fn builtin_pattern(&self, row: &Row, parameter: &Parameter) -> Pattern {
        if matches!(row.lowering, Lowering::Special) && parameter.name == "expression" {
            Pattern::Exact(Type::Error)
        } else {
            parameter.pattern.clone()
        }
    }

    /// `slots` holds the arguments given for each parameter.
    pub(super) fn builtin_call(
        &mut self,
        row: &'static Row,
        slots: Vec<Vec<Expr>>,
        generics: &Generics,
        at: Location,
    ) -> Expr {
        if row.flags.intersects(Flags::ORDERS | Flags::ACCOUNT)
            && self.interface.kind == ScriptKind::Indicator
        {
            let problem =
                Problem::error("not_a_strategy", at, format!("`{}` works only in a strategy", row.name));
            return self.fail(problem.hint("declare the script with `strategy(...)`"));
        }
        if matches!(row.lowering, Lowering::Special) {
            return self.special(row, slots.into_iter().map(|mut slot| slot.pop()).collect(), at);
        }
        let mut statements = Vec::new();
        let mut args = self.arguments(row, slots, generics, &mut statements, at);
        if row.flags.contains(Flags::OUTPUT) {
            args = args.into_iter().map(|arg| self.on_declared_timeframe(row, arg)).collect();
        }
        let when =
            row.position("when").map(|index| std::mem::replace(&mut args[index], Expr::bool(true, at)));
        let mut call = self.lower(row, args, generics, at);
        if let Some(when) = when.filter(|when| when.truth() != Some(true)) {
            call = Expr::choice(when, call, Expr::nothing(at));
        }
        let call = Expr::after(statements, call);
        if row.flags.contains(Flags::HOISTED) { self.hoist(call) } else { call }
    }

    /// One converted argument for each parameter. Any that is read twice, or that must be evaluated
    /// although the call may not be, is first declared among `statements`.
    fn arguments(
        &mut self,
        row: &'static Row,
        slots: Vec<Vec<Expr>>,
        generics: &Generics,
        statements: &mut Vec<Expr>,
        at: Location,
    ) -> Vec<Expr> {
        let parameters = row.parameters();
        let omitted = parameters.iter().zip(&slots).filter(|(_, slot)| slot.is_empty());
        let defaults: Vec<_> = omitted.filter_map(|(parameter, _)| parameter.default.as_ref()).collect();
        let conditional = row.position("when").is_some_and(|index| !slots[index].is_empty());
        let mut args: Vec<Expr> = Vec::new();
        for (parameter, slot) in parameters.iter().zip(slots) {
            let mut given = slot;
            if let (Some(default), true) = (&parameter.default, given.is_empty()) {
                given.push(self.snippet(default, row, &args, at));
            }
            let mut converted: Vec<_> =
                given.into_iter().map(|value| self.argument(parameter, value, generics)).collect();
            let arg = if parameter.variadic { Expr::tuple(converted, at) } else { converted.remove(0) };
            let declared = conditional && arg.qualifier > Qualifier::Simple && !arg.is_trivial()
                || matches!(row.lowering, Lowering::Pine(_))
                || defaults.iter().any(|default| mentions(default.text, parameter.name));
            args.push(if declared { self.temporary(parameter.name, arg, statements) } else { arg });
        }
        args
    }

    fn argument(&mut self, parameter: &Parameter, value: Expr, generics: &Generics) -> Expr {
        match &parameter.pattern {
            // A message spells the floats of an array in its own way, and only types tell them from ints.
            Pattern::Any if parameter.variadic && value.ty == Type::Array(Type::Float.into()) => {
                let at = value.at;
                Expr::operation("_float_list", vec![value], Type::String, at)
            }
            Pattern::Any => self.titled(value),
            Pattern::Field if value.ty == Type::String => {
                let object = generics.resolve(&Pattern::Generic('T'));
                match self.find_field(&object, value.string().unwrap_or_default()) {
                    Some((index, ..)) => Expr::int(index as f64, value.at),
                    None => self.fail(Problem::error(
                        "unknown_field",
                        value.at,
                        format!("this is not the name of a field of `{object}`"),
                    )),
                }
            }
            pattern => {
                let ty = generics.resolve(pattern);
                let keeps_na = pattern.is_boxed() && (value.ty != Type::Bool || self.version() >= 6);
                self.convert(value, &if keeps_na { self.nullable(&ty) } else { ty })
            }
        }
    }

    fn lower(&mut self, row: &'static Row, args: Vec<Expr>, generics: &Generics, at: Location) -> Expr {
        let declared = generics.resolve(&row.result);
        let ty = if row.result.is_boxed() || declared == Type::NaBool {
            self.nullable(&declared)
        } else {
            declared.clone()
        };
        let value = match &row.lowering {
            Lowering::Pine(snippet) => self.snippet(snippet, row, &args, at),
            Lowering::Rust { .. } | Lowering::Special => {
                let returned = if row.result.is_boxed() { ty.clone() } else { declared };
                fold::folded(Expr::new(Kind::Builtin { row, args }, returned, at))
            }
        };
        self.convert(value, &ty).at_least(row.qualifier)
    }

    /// Checks the table's own Pine, with the row's parameters bound to `args`.
    pub(super) fn snippet(
        &mut self,
        snippet: &'static Snippet,
        row: &Row,
        args: &[Expr],
        at: Location,
    ) -> Expr {
        let given =
            row.parameters().iter().zip(args).filter(|(parameter, _)| mentions(snippet.text, parameter.name));
        let block: HashMap<_, _> =
            given.map(|(parameter, arg)| (parameter.name, Binding::Alias(arg.clone()))).collect();
        let scope = Scope {
            blocks: vec![block],
            builtin_call: Some(at),
            in_function: self.scope.in_function,
            ..Scope::top_level(self.scope.module, 0)
        };
        self.within(scope, |checker| checker.value(snippet.expr()))
    }

    /// Moves a statement to the top level, if what it reads is there.
    fn hoist(&mut self, mut statement: Expr) -> Expr {
        let at = statement.at;
        let mut read = Vec::new();
        statement.walk(&mut |part| {
            if let Kind::Var(var) | Kind::History { var, .. } = part.kind {
                read.push(&self.program.variables[var.0]);
            }
        });
        if !read.iter().all(|variable| variable.global) {
            return statement;
        }
        if statement
            .builtin()
            .is_some_and(|(_, args)| args.iter().all(|arg| arg.qualifier <= Qualifier::Simple))
        {
            let first_bar = Expr::operation("_is_first_bar", Vec::new(), Type::Bool, at);
            statement = Expr::choice(first_bar, statement, Expr::nothing(at));
        }
        let position = if read.is_empty() { 0 } else { self.program.main.len() };
        self.program.main.insert(position, statement);
        Expr::nothing(at)
    }

    fn special(&mut self, row: &'static Row, given: Vec<Option<Expr>>, at: Location) -> Expr {
        let given = Given { row, values: given };
        match row.name {
            "na" => Expr::na(&Type::Na, at),
            "max_bars_back" => Expr::nothing(at),
            "strategy" | "indicator" | "study" | "library" => self.declare_script(given, at),
            name if name.starts_with("input") => self.input(given, at),
            name if name.starts_with("request.") => self.request(given, at),
            name => price(Column::Named(name), Generics::default().resolve(&row.result), at),
        }
    }
}

/// A column of the current bar.
pub(super) fn price(column: Column, ty: Type, at: Location) -> Expr {
    Expr::new(Kind::Price { column, offset: Expr::int(0.0, at).into() }, ty, at).at_least(Qualifier::Series)
}

/// The arguments of a special row, as written.
pub(super) struct Given {
    pub row: &'static Row,
    pub values: Vec<Option<Expr>>,
}

impl Given {
    pub fn take(&mut self, parameter: &str) -> Option<Expr> {
        self.values[self.row.position(parameter)?].take()
    }
}
