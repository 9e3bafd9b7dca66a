//! Checks user-defined functions, once for each combination of argument types and qualifiers.

use std::collections::HashMap;

use pineforge_syntax::ast;

use super::definitions::FunctionDefinition;
use super::scope::{Binding, CheckScope};
use super::{Checker, ValueUse};
use crate::builtins::TypePattern;
use crate::diagnostic::DiagnosticSeverity;
use crate::interface::ScriptKind;
use crate::ir::{NodeKind, TypedExpr, TypedFunction};
use crate::sources::{Location, Problem};
use crate::types::{Qualifier, Type};

/// The key of one checked copy of a function. The flags are those of its body's `CheckScope`.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Specialisation {
    definition: usize,
    arguments: Vec<(Type, Qualifier)>,
    repeats: bool,
    may_be_skipped: bool,
}

impl<'a> Checker<'a> {
    pub(super) fn user_call(
        &mut self,
        index: usize,
        given: Vec<Option<TypedExpr>>,
        at: Location,
    ) -> TypedExpr {
        self.called.insert(index);
        let definition = self.definitions[index].clone();
        let args: Vec<_> = given
            .into_iter()
            .enumerate()
            .map(|(position, arg)| self.user_argument(&definition, position, arg, at))
            .collect();
        let repeats = self.scope.repeats || self.scope.loops > 0;
        let may_be_skipped = definition.calls_window && self.scope.may_skip_bars();
        let call = if definition.expanded {
            self.expand_call(&definition, args, repeats, may_be_skipped)
        } else {
            let arguments = args.iter().map(|arg| (arg.ty.clone(), arg.qualifier)).collect();
            let mut key = Specialisation { definition: index, arguments, repeats, may_be_skipped };
            if may_be_skipped {
                self.assume_series(&definition, &mut key);
            }
            let function = self.specialise(&definition, key);
            let TypedExpr { ty, qualifier, .. } = &self.program.functions[function].body;
            TypedExpr { kind: NodeKind::Call { function, args }, ty: ty.clone(), qualifier: *qualifier, at }
        };
        // The callee may be in a library of an earlier version, whose bools can be na.
        let ty = if self.version() >= 6 { self.nullable(&call.ty) } else { call.ty.clone() };
        self.convert(call, &ty).at_least(Qualifier::Simple)
    }

    fn user_argument(
        &mut self,
        definition: &FunctionDefinition<'a>,
        position: usize,
        given: Option<TypedExpr>,
        at: Location,
    ) -> TypedExpr {
        let parameter = &definition.syntax.parameters[position];
        let value = given.unwrap_or_else(|| match &parameter.default {
            Some(default) => self.with_scope(body_scope(definition), |checker| checker.check_value(default)),
            None => TypedExpr::na(&Type::Error, at),
        });
        let TypePattern::Exact(ty) = &definition.patterns[position] else {
            return self.require_single_value(value);
        };
        // A typed parameter is never const.
        let min_qualifier =
            parameter.qualifier.map_or(Qualifier::Simple, Qualifier::from).max(Qualifier::Simple);
        self.convert_or_report(value, ty, || format!("`{}`", parameter.name.text)).at_least(min_qualifier)
    }

    /// Raises typed parameters to series in `key`, as Pine does unless the body needs them to be simple.
    ///
    /// The difference shows only in a window function that skips bars. So other calls do not come here, and
    /// their parameters keep the cheaper qualifiers of their arguments.
    fn assume_series(&mut self, definition: &FunctionDefinition<'a>, key: &mut Specialisation) {
        for (position, parameter) in definition.syntax.parameters.iter().enumerate() {
            let unqualified = parameter.ty.is_some() && parameter.qualifier.is_none();
            if unqualified && key.arguments[position].1 < Qualifier::Series {
                let mut trial = key.clone();
                trial.arguments[position].1 = Qualifier::Series;
                let place = (key.definition, position);
                let cached = self.needs_simple.get(&place).copied();
                let needs_simple =
                    cached.unwrap_or_else(|| self.rejects_qualifiers(definition, trial.clone()));
                self.needs_simple.insert(place, needs_simple);
                if !needs_simple {
                    *key = trial;
                }
            }
        }
    }

    /// Checks the body with the qualifiers in `key`, and returns whether it rejects them. If it does, the
    /// qualifier errors and the specialisations of this attempt are discarded.
    fn rejects_qualifiers(&mut self, definition: &FunctionDefinition<'a>, key: Specialisation) -> bool {
        let (problems, functions) = (self.problems.len(), self.program.functions.len());
        self.specialise(definition, key);
        let is_qualifier_error = |problem: &mut Problem| problem.code == "qualifier_mismatch";
        let is_rejected = self.problems.extract_if(problems.., is_qualifier_error).count() > 0;
        if is_rejected {
            self.specialisations.retain(|_, function| *function < functions);
        }
        is_rejected
    }

    fn specialise(&mut self, definition: &FunctionDefinition<'a>, key: Specialisation) -> usize {
        if let Some(&function) = self.specialisations.get(&key) {
            return function;
        }
        let syntax = definition.syntax;
        let scope =
            CheckScope { repeats: key.repeats, may_be_skipped: key.may_be_skipped, ..body_scope(definition) };
        let (parameters, body) = self.with_scope(scope, |checker| {
            let declare = |(parameter, (ty, qualifier)): (&'a ast::Parameter, &(Type, Qualifier))| {
                checker.named_variable(&parameter.name, ty.clone(), *qualifier)
            };
            let parameters = syntax.parameters.iter().zip(&key.arguments).map(declare).collect();
            (parameters, checker.check_body(definition))
        });
        let stateless = self.is_stateless(&body);
        let function = self.program.functions.len();
        let repeats = key.repeats && !stateless;
        self.program.functions.push(TypedFunction {
            name: syntax.name.text.clone(),
            parameters,
            body,
            repeats,
            stateless,
        });
        if stateless {
            self.specialisations.insert(Specialisation { repeats: !key.repeats, ..key.clone() }, function);
        }
        self.specialisations.insert(key, function);
        function
    }

    /// Whether no built-in in `body` keeps state, so that calling it from a loop changes nothing.
    fn is_stateless(&self, body: &TypedExpr) -> bool {
        !body.any(|part| match &part.kind {
            NodeKind::Builtin { builtin, .. } => builtin.has_state(),
            NodeKind::Call { function, .. } => !self.program.functions[*function].stateless,
            _ => false,
        })
    }

    /// Puts the function's body in place of the call, so that a request's slice can include the arguments.
    fn expand_call(
        &mut self,
        definition: &FunctionDefinition<'a>,
        args: Vec<TypedExpr>,
        repeats: bool,
        may_be_skipped: bool,
    ) -> TypedExpr {
        let scope =
            CheckScope { declaring: self.scope.declaring, repeats, may_be_skipped, ..body_scope(definition) };
        self.with_scope(scope, |checker| {
            let mut statements = Vec::new();
            for (parameter, arg) in definition.syntax.parameters.iter().zip(args) {
                if matches!(arg.kind, NodeKind::Const(_) | NodeKind::Input(_)) {
                    checker.bind(&parameter.name, Binding::Alias(arg));
                } else {
                    let var = checker.named_variable(&parameter.name, arg.ty.clone(), arg.qualifier);
                    statements.push(TypedExpr::declare(var, arg));
                }
            }
            TypedExpr::after(statements, checker.check_body(definition))
        })
    }

    fn check_body(&mut self, definition: &FunctionDefinition<'a>) -> TypedExpr {
        let mut names = definition.syntax.parameters.iter().map(|parameter| &parameter.name);
        if let Some(name) = names.find(|name| self.is_reassigned(name)) {
            let message = format!("the parameter `{}` cannot be assigned to", name.text);
            let problem = Problem::error("bad_assignment", self.location(name.span), message);
            return self.fail(problem.hint("copy it into a variable of the function, and change that"));
        }
        let body = self.with_block(Qualifier::Const, |checker| {
            checker.check_statements(&definition.syntax.body, ValueUse::Maybe)
        });
        self.note_value(definition.syntax.name.span, &body.ty, body.qualifier.max(Qualifier::Simple));
        body
    }

    /// Checks the script's functions that nothing calls. They change no result, so their errors become
    /// warnings, unless the script is a library.
    pub(super) fn check_uncalled_functions(&mut self) {
        let (main, problems) = (std::mem::take(&mut self.program.main), self.problems.len());
        let (interface, functions) = (self.interface.clone(), self.program.functions.len());
        for (index, definition) in self.definitions.clone().into_iter().enumerate() {
            if definition.module == 0 && !self.called.contains(&index) {
                let argument = |(parameter, pattern): (&ast::Parameter, &TypePattern)| {
                    let ty = if let TypePattern::Exact(ty) = pattern { ty.clone() } else { Type::Error };
                    (ty, parameter.qualifier.map_or(Qualifier::Simple, Qualifier::from))
                };
                let arguments =
                    definition.syntax.parameters.iter().zip(&definition.patterns).map(argument).collect();
                self.specialise(
                    &definition,
                    Specialisation { definition: index, arguments, repeats: false, may_be_skipped: false },
                );
            }
        }
        if interface.kind != ScriptKind::Library {
            self.problems[problems..]
                .iter_mut()
                .for_each(|problem| problem.severity = DiagnosticSeverity::Warning);
        }
        self.program.functions.truncate(functions);
        (self.program.main, self.interface) = (main, interface);
    }
}

fn body_scope<'a>(definition: &FunctionDefinition) -> CheckScope<'a> {
    let blocks = vec![HashMap::new()];
    CheckScope { blocks, in_function: true, ..CheckScope::top_level(definition.module, definition.start) }
}
