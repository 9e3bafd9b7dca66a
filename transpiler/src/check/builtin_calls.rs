//! Turns a call of a built-in, once its overload is chosen, into IR.

use std::collections::HashMap;

use super::overloads::Generics;
use super::scope::{Binding, CheckScope};
use super::{Checker, fold};
use crate::builtins::{
    self, Builtin, BuiltinFlags, BuiltinParameter, Lowering, PineSnippet, TypePattern, mentions,
};
use crate::interface::ScriptKind;
use crate::ir::{NodeKind, PriceColumn, TypedExpr};
use crate::sources::{Location, Problem};
use crate::types::{Qualifier, Type};

impl Checker<'_> {
    pub(super) fn builtin_variable(&mut self, path: &str, at: Location) -> Option<TypedExpr> {
        let builtin = builtins::named(path, self.version())
            .find(|builtin| !builtin.is_function() && self.can_name(builtin, path))?;
        let value = self.builtin_call(builtin, Vec::new(), &Generics::default(), at);
        if !builtin.flags.contains(BuiltinFlags::GLOBAL) || self.is_per_call(builtin) {
            return Some(value);
        }
        let var = self.chart_series(builtin.name, value);
        Some(self.read(var, at))
    }

    /// Whether a built-in variable has its own state at each call site of the current function, and so
    /// follows only the bars on which that call runs.
    pub(super) fn is_per_call(&self, builtin: &Builtin) -> bool {
        builtin.flags.contains(BuiltinFlags::PERCALL) && self.scope.in_function
    }

    /// Returns the pattern that a parameter accepts. A request's expression is the only argument that may be
    /// a tuple, so it gets the error type, which accepts anything.
    pub(super) fn builtin_pattern(&self, builtin: &Builtin, parameter: &BuiltinParameter) -> TypePattern {
        if matches!(builtin.lowering, Lowering::Special) && parameter.name == "expression" {
            TypePattern::Exact(Type::Error)
        } else {
            parameter.pattern.clone()
        }
    }

    /// Builds a call of a built-in. `slots` holds the arguments given for each parameter.
    pub(super) fn builtin_call(
        &mut self,
        builtin: &'static Builtin,
        slots: Vec<Vec<TypedExpr>>,
        generics: &Generics,
        at: Location,
    ) -> TypedExpr {
        if builtin.flags.intersects(BuiltinFlags::ORDERS | BuiltinFlags::ACCOUNT)
            && self.interface.kind == ScriptKind::Indicator
        {
            let problem =
                Problem::error("not_a_strategy", at, format!("`{}` works only in a strategy", builtin.name));
            return self.fail(problem.hint("declare the script with `strategy(...)`"));
        }
        if matches!(builtin.lowering, Lowering::Special) {
            return self.check_special(builtin, slots.into_iter().map(|mut slot| slot.pop()).collect(), at);
        }
        let mut statements = Vec::new();
        let mut args = self.convert_arguments(builtin, slots, generics, &mut statements, at);
        if builtin.flags.contains(BuiltinFlags::OUTPUT) {
            args = args.into_iter().map(|arg| self.on_declared_timeframe(builtin, arg)).collect();
        }
        let when = builtin
            .position("when")
            .map(|index| std::mem::replace(&mut args[index], TypedExpr::bool(true, at)));
        let mut call = self.lower_builtin(builtin, args, generics, at);
        if let Some(when) = when.filter(|when| when.as_bool() != Some(true)) {
            call = TypedExpr::choice(when, call, TypedExpr::nothing(at));
        }
        let call = TypedExpr::after(statements, call);
        if builtin.flags.contains(BuiltinFlags::HOISTED) { self.hoist(call) } else { call }
    }

    /// Returns one converted argument for each parameter. An argument that may be read twice, or that must be
    /// evaluated even if `when` skips the call, is first stored in a variable declared in `statements`.
    fn convert_arguments(
        &mut self,
        builtin: &'static Builtin,
        slots: Vec<Vec<TypedExpr>>,
        generics: &Generics,
        statements: &mut Vec<TypedExpr>,
        at: Location,
    ) -> Vec<TypedExpr> {
        let parameters = builtin.parameters();
        let omitted = parameters.iter().zip(&slots).filter(|(_, slot)| slot.is_empty());
        let defaults: Vec<_> = omitted.filter_map(|(parameter, _)| parameter.default.as_ref()).collect();
        let conditional = builtin.position("when").is_some_and(|index| !slots[index].is_empty());
        let mut args: Vec<TypedExpr> = Vec::new();
        for (parameter, slot) in parameters.iter().zip(slots) {
            let mut given = slot;
            if let (Some(default), true) = (&parameter.default, given.is_empty()) {
                given.push(self.check_snippet(default, builtin, &args, at));
            }
            let mut converted: Vec<_> =
                given.into_iter().map(|value| self.convert_argument(parameter, value, generics)).collect();
            let arg = if parameter.variadic { TypedExpr::tuple(converted, at) } else { converted.remove(0) };
            let declared = conditional && arg.qualifier > Qualifier::Simple && !arg.is_trivial()
                || matches!(builtin.lowering, Lowering::Pine(_))
                || defaults.iter().any(|default| mentions(default.text, parameter.name));
            args.push(if declared { self.evaluate_once(parameter.name, arg, statements) } else { arg });
        }
        args
    }

    fn convert_argument(
        &mut self,
        parameter: &BuiltinParameter,
        value: TypedExpr,
        generics: &Generics,
    ) -> TypedExpr {
        match &parameter.pattern {
            // A formatted message prints an array of floats differently from one of ints, and only the static
            // type tells them apart.
            TypePattern::Any if parameter.variadic && value.ty == Type::Array(Type::Float.into()) => {
                let at = value.at;
                TypedExpr::operation("_float_list", vec![value], Type::String, at)
            }
            TypePattern::Any => self.enum_to_title(value),
            TypePattern::Field if value.ty == Type::String => {
                let object = generics.resolve(&TypePattern::Generic('T'));
                match self.find_field(&object, value.string().unwrap_or_default()) {
                    Some((index, ..)) => TypedExpr::int(index as f64, value.at),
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

    fn lower_builtin(
        &mut self,
        builtin: &'static Builtin,
        args: Vec<TypedExpr>,
        generics: &Generics,
        at: Location,
    ) -> TypedExpr {
        let declared = generics.resolve(&builtin.result);
        let ty = if builtin.result.is_boxed() || declared == Type::NaBool {
            self.nullable(&declared)
        } else {
            declared.clone()
        };
        let value = match &builtin.lowering {
            Lowering::Pine(snippet) => self.check_snippet(snippet, builtin, &args, at),
            Lowering::Rust { .. } | Lowering::Special => {
                let returned = if builtin.result.is_boxed() { ty.clone() } else { declared };
                fold::folded(TypedExpr::new(NodeKind::Builtin { builtin, args }, returned, at))
            }
        };
        self.convert(value, &ty).at_least(builtin.qualifier)
    }

    /// Checks a Pine expression from the table, with the built-in's parameters bound to `args`.
    pub(super) fn check_snippet(
        &mut self,
        snippet: &'static PineSnippet,
        builtin: &Builtin,
        args: &[TypedExpr],
        at: Location,
    ) -> TypedExpr {
        let given = builtin
            .parameters()
            .iter()
            .zip(args)
            .filter(|(parameter, _)| mentions(snippet.text, parameter.name));
        let block: HashMap<_, _> =
            given.map(|(parameter, arg)| (parameter.name, Binding::Alias(arg.clone()))).collect();
        let scope = CheckScope {
            blocks: vec![block],
            builtin_call: Some(at),
            in_function: self.scope.in_function,
            ..CheckScope::top_level(self.scope.module, 0)
        };
        self.with_scope(scope, |checker| checker.check_value(snippet.expr()))
    }

    /// Moves a statement to the top level, if it reads only global variables. A call whose arguments are the
    /// same on every bar then runs only on the first bar.
    fn hoist(&mut self, mut statement: TypedExpr) -> TypedExpr {
        let at = statement.at;
        let mut read = Vec::new();
        statement.walk(&mut |part| {
            if let NodeKind::Var(var) | NodeKind::History { var, .. } = part.kind {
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
            let first_bar = TypedExpr::operation("_is_first_bar", Vec::new(), Type::Bool, at);
            statement = TypedExpr::choice(first_bar, statement, TypedExpr::nothing(at));
        }
        let position = if read.is_empty() { 0 } else { self.program.main.len() };
        self.program.main.insert(position, statement);
        TypedExpr::nothing(at)
    }

    fn check_special(
        &mut self,
        builtin: &'static Builtin,
        given: Vec<Option<TypedExpr>>,
        at: Location,
    ) -> TypedExpr {
        let given = SpecialArguments { builtin, values: given };
        match builtin.name {
            "na" => TypedExpr::na(&Type::Na, at),
            "max_bars_back" => TypedExpr::nothing(at),
            "strategy" | "indicator" | "study" | "library" => self.declare_script(given, at),
            name if name.starts_with("input") => self.check_input(given, at),
            name if name.starts_with("request.") => self.request(given, at),
            name => price(PriceColumn::Named(name), Generics::default().resolve(&builtin.result), at),
        }
    }
}

/// Builds a read of one column of the current bar.
pub(super) fn price(column: PriceColumn, ty: Type, at: Location) -> TypedExpr {
    TypedExpr::new(NodeKind::Price { column, offset: TypedExpr::int(0.0, at).into() }, ty, at)
        .at_least(Qualifier::Series)
}

/// The arguments of a built-in that the table marks `special`: one for each parameter, or `None` if omitted.
pub(super) struct SpecialArguments {
    pub builtin: &'static Builtin,
    pub values: Vec<Option<TypedExpr>>,
}

impl SpecialArguments {
    pub fn take(&mut self, parameter: &str) -> Option<TypedExpr> {
        self.values[self.builtin.position(parameter)?].take()
    }
}
