//! Finding what a call calls.

use pineforge_syntax::ast::{self, ExprKind};

use super::Checker;
use super::conversions::Conversion;
use super::names::dotted;
use super::overloads::{Argument, Fit, Formal, Generics, Misfit, Signature};
use crate::builtins::{self, Pattern, Row};
use crate::ir::Expr;
use crate::sources::{Location, Problem};
use crate::types::{Named, Qualifier, Type};

#[derive(Clone)]
enum Callee {
    Builtin(&'static Row),
    /// A position among the definitions.
    User(usize),
    Constructor(Named),
    Copy(Named),
}

struct Candidate {
    callee: Callee,
    /// Whether the expression before the dot is its first argument.
    method: bool,
}

impl<'a> Checker<'a> {
    pub(super) fn call(
        &mut self,
        callee: &'a ast::Expr,
        type_arguments: &'a [ast::TypeName],
        arguments: &'a [ast::Argument],
        at: Location,
    ) -> Expr {
        let path = dotted(callee);
        let functions = path.as_deref().map(|path| self.functions(path)).unwrap_or_default();
        let receiver = self.receiver(callee, functions.is_empty());
        let methods =
            receiver.as_ref().map(|(value, name)| self.methods(&value.ty, &name.text)).unwrap_or_default();
        let types: Vec<_> = type_arguments.iter().map(|written| self.item_type(written)).collect();
        let argument = |argument: &'a ast::Argument| Argument {
            name: argument.name.as_ref(),
            value: self.value(&argument.value),
        };
        let mut arguments: Vec<_> = arguments.iter().map(argument).collect();
        if let [Callee::Builtin(row), ..] = functions[..] {
            self.modernise_arguments(row, &mut arguments);
        }

        let candidates = methods.into_iter().map(|callee| Candidate { callee, method: true });
        let candidates: Vec<_> = candidates
            .chain(functions.into_iter().map(|callee| Candidate { callee, method: false }))
            .collect();
        if candidates.is_empty() {
            return self.uncallable(callee, path, receiver);
        }
        let receiver = receiver.map(|(value, _)| Argument { name: None, value });
        let (Candidate { callee, method }, fit) =
            match self.best(candidates, receiver.as_ref(), &arguments, &types, at) {
                Ok(chosen) => chosen,
                Err(problem) => return self.fail(problem),
            };
        arguments.splice(0..0, receiver.filter(|_| method));
        if types.contains(&Type::Error) || arguments.iter().any(|argument| argument.value.ty == Type::Error) {
            return Expr::na(&Type::Error, at);
        }
        self.apply(callee, fit, arguments, at)
    }

    fn receiver(&mut self, callee: &'a ast::Expr, no_function: bool) -> Option<(Expr, &'a ast::Name)> {
        let ExprKind::Member { object, name } = &callee.kind else { return None };
        let is_value = match dotted(object) {
            None => true,
            Some(path) if no_function => self.is_value(&path),
            Some(path) => self.lookup(&path).is_some(),
        };
        is_value.then(|| (self.value(object), name))
    }

    fn functions(&self, path: &str) -> Vec<Callee> {
        let mut found = Vec::new();
        match path.rsplit_once('.') {
            None => found.extend(self.own_functions(path).map(Callee::User)),
            Some((owner, name)) => {
                found.extend(
                    self.imported(owner).flat_map(|library| self.exported(library, name)).map(Callee::User),
                );
                match (self.user_type(owner), name) {
                    (Some(Type::Object(named)), "new") => found.push(Callee::Constructor(named)),
                    (Some(Type::Object(named)), "copy") => found.push(Callee::Copy(named)),
                    _ => {}
                }
            }
        }
        let visible = |row: &&Row| row.is_function() && self.can_name(row, path);
        found.extend(builtins::named(path, self.version()).filter(visible).map(Callee::Builtin));
        found
    }

    fn methods(&self, receiver: &Type, name: &str) -> Vec<Callee> {
        let others = (1..self.modules.len())
            .filter(|&module| module != self.scope.module && self.scope.builtin_call.is_none());
        let imports = &self.modules[self.scope.module].imports;
        // An object can come from a library that only another library imports.
        let home = if let Type::Object(named) = receiver { self.objects[named.index].module } else { 0 };
        let libraries =
            others.filter(|&module| module == home || imports.iter().any(|&(_, import)| import == module));
        let defined =
            self.own_functions(name).chain(libraries.flat_map(|library| self.exported(library, name)));
        let mut found: Vec<_> =
            defined.filter(|&index| self.definitions[index].syntax.method).map(Callee::User).collect();
        match (receiver.namespace(), receiver) {
            (Some(namespace), _) => {
                let rows = builtins::named(&format!("{namespace}.{name}"), self.version());
                found.extend(rows.filter(|row| row.is_function()).map(Callee::Builtin));
            }
            (None, Type::Object(named)) if name == "copy" => found.push(Callee::Copy(named.clone())),
            (None, _) => {}
        }
        found
    }

    fn own_functions(&self, name: &str) -> impl Iterator<Item = usize> {
        let defined = self.names[self.scope.module].functions.get(name).into_iter().flatten().copied();
        defined.filter(|&index| {
            self.scope.builtin_call.is_none() && self.definitions[index].start < self.scope.horizon
        })
    }

    fn exported(&self, library: usize, name: &str) -> impl Iterator<Item = usize> {
        let defined = self.names[library].functions.get(name).into_iter().flatten().copied();
        defined.filter(|&index| self.definitions[index].syntax.exported)
    }

    fn uncallable(
        &mut self,
        callee: &ast::Expr,
        path: Option<String>,
        receiver: Option<(Expr, &ast::Name)>,
    ) -> Expr {
        let at = self.at(callee.span);
        match (receiver, path) {
            (Some((receiver, _)), _) if receiver.ty == Type::Error => receiver,
            (Some((receiver, name)), _) => {
                let prefix = format!("{}.", receiver.ty.namespace().unwrap_or_default());
                let builtin = builtins::all().filter_map(|row| row.name.strip_prefix(&prefix));
                let defined = self.definitions.iter().filter(|definition| definition.syntax.method);
                let known = defined.map(|definition| definition.syntax.name.text.as_str()).chain(builtin);
                let message = format!("`{}` has no method `{}`", receiver.ty, name.text);
                let problem =
                    Problem::error("unknown_name", self.at(name.span), message).suggest(&name.text, known);
                self.fail(problem)
            }
            (None, Some(path)) => self.unknown(&path, true, at),
            (None, None) => {
                self.fail(Problem::error("type_mismatch", at, "only a function or a method can be called"))
            }
        }
    }

    fn best(
        &self,
        candidates: Vec<Candidate>,
        receiver: Option<&Argument>,
        arguments: &[Argument],
        types: &[Type],
        at: Location,
    ) -> Result<(Candidate, Fit), Problem> {
        let (mut fits, mut misfits) = (Vec::new(), Vec::new());
        for candidate in candidates {
            let given: Vec<_> = receiver.filter(|_| candidate.method).into_iter().chain(arguments).collect();
            let signature = self.signature(&candidate.callee);
            let expected = match candidate.callee {
                Callee::Builtin(row) if row.name == "array.from" && !types.is_empty() => &['T'],
                Callee::Builtin(row) => &row.type_parameters[..],
                _ => &[],
            };
            let fit = if expected.len() == types.len() {
                self.fit(&signature, &given, Generics::fixed(expected, types), at)
            } else {
                let message = format!(
                    "`{}` takes {} types in `<>`, not {}",
                    signature.name,
                    expected.len(),
                    types.len()
                );
                Err(Misfit { matched: 0, problem: Problem::error("bad_arguments", at, message) })
            };
            match fit {
                Ok(fit) => fits.push((signature.builtin, candidate, fit)),
                Err(misfit) => misfits.push(misfit),
            }
        }
        // The script's own function hides a built-in, unless it fits only at a loss.
        let rank = |(builtin, _, fit): &(bool, Candidate, Fit)| {
            (fit.conversions / Conversion::Lossy as u32, *builtin, fit.conversions, fit.qualifiers)
        };
        fits.into_iter().min_by_key(rank).map(|(_, candidate, fit)| (candidate, fit)).ok_or_else(|| {
            misfits.sort_by_key(|misfit| std::cmp::Reverse(misfit.matched));
            misfits.remove(0).problem
        })
    }

    fn signature<'s>(&'s self, callee: &'s Callee) -> Signature<'s> {
        let formal = |name, pattern, optional| Formal {
            name,
            pattern,
            qualifier: Qualifier::Series,
            optional,
            variadic: false,
        };
        let (name, formals) = match callee {
            Callee::Builtin(row) => {
                let formals = row.parameters().iter().map(|parameter| Formal {
                    qualifier: parameter.qualifier,
                    variadic: parameter.variadic,
                    ..formal(
                        parameter.name,
                        self.builtin_pattern(row, parameter),
                        parameter.default.is_some(),
                    )
                });
                (row.name, formals.collect())
            }
            Callee::User(index) => {
                let definition = &self.definitions[*index];
                let formals = definition.syntax.parameters.iter().zip(&definition.patterns).map(
                    |(parameter, pattern)| Formal {
                        qualifier: parameter.qualifier.map_or(Qualifier::Series, Qualifier::from),
                        ..formal(&parameter.name.text, pattern.clone(), parameter.default.is_some())
                    },
                );
                (definition.syntax.name.text.as_str(), formals.collect())
            }
            Callee::Constructor(named) => {
                let fields = self.objects[named.index].fields.iter();
                (
                    &*named.name,
                    fields.map(|field| formal(field.name, Pattern::Exact(field.ty.clone()), true)).collect(),
                )
            }
            Callee::Copy(named) => {
                ("copy", vec![formal("id", Pattern::Exact(Type::Object(named.clone())), false)])
            }
        };
        Signature { name, formals, builtin: matches!(callee, Callee::Builtin(_)) }
    }

    fn apply(&mut self, callee: Callee, fit: Fit, arguments: Vec<Argument>, at: Location) -> Expr {
        let mut slots: Vec<Vec<Expr>> = self.signature(&callee).formals.iter().map(|_| Vec::new()).collect();
        for (argument, target) in arguments.into_iter().zip(fit.targets) {
            if let Some(target) = target {
                slots[target].push(argument.value);
            }
        }
        let single = |slots: Vec<Vec<Expr>>| slots.into_iter().map(|mut slot| slot.pop()).collect();
        match callee {
            Callee::Builtin(row) => self.builtin_call(row, slots, &fit.generics, at),
            Callee::User(index) => self.user_call(index, single(slots), at),
            Callee::Constructor(named) => self.construct(named, single(slots), at),
            Callee::Copy(named) => {
                let ty = Type::Object(named);
                let original =
                    slots.into_iter().flatten().map(|original| self.convert(original, &ty)).collect();
                Expr::operation("_copy", original, ty, at)
            }
        }
    }
}
