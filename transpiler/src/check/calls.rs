//! Resolves a call to a built-in, a user function, a method or a constructor.

use pineforge_runtime::sort::CompactSort;
use pineforge_syntax::ast::{self, ExprKind};

use super::Checker;
use super::conversions::ConversionCost;
use super::names::dotted_path;
use super::notes::{NotedCall, NotedCallee, add_once};
use super::overloads::{
    CheckedArgument, FormalParameter, Generics, Signature, SignatureMatch, SignatureMismatch,
};
use crate::builtins::{self, Builtin, TypePattern};
use crate::ir::TypedExpr;
use crate::sources::{Location, Problem};
use crate::types::{NamedType, Qualifier, Type};

#[derive(Clone)]
enum Callee {
    Builtin(&'static Builtin),
    /// An index into the checker's `definitions`.
    User(usize),
    Constructor(NamedType),
    Copy(NamedType),
}

struct Candidate {
    callee: Callee,
    /// Whether the expression before the dot is the callee's first argument.
    method: bool,
}

impl<'a> Checker<'a> {
    pub(super) fn check_call(
        &mut self,
        callee: &'a ast::Expr,
        type_arguments: &'a [ast::TypeName],
        arguments: &'a [ast::Argument],
        at: Location,
    ) -> TypedExpr {
        let path = dotted_path(callee);
        let functions = path.as_deref().map(|path| self.function_candidates(path)).unwrap_or_default();
        let receiver = self.check_receiver(callee, functions.is_empty());
        let methods = receiver
            .as_ref()
            .map(|(value, name)| self.method_candidates(&value.ty, &name.text))
            .unwrap_or_default();
        if let [Callee::Builtin(builtin), ..] = functions[..] {
            self.check_direction(builtin, arguments);
        }
        let types: Vec<_> = type_arguments.iter().map(|written| self.item_type(written)).collect();
        let argument = |argument: &'a ast::Argument| CheckedArgument {
            name: argument.name.as_ref(),
            value: self.check_value(&argument.value),
        };
        let mut arguments: Vec<_> = arguments.iter().map(argument).collect();
        if let [Callee::Builtin(builtin), ..] = functions[..] {
            self.modernise_arguments(builtin, &mut arguments);
        }

        let candidates = methods.into_iter().map(|callee| Candidate { callee, method: true });
        let candidates: Vec<_> = candidates
            .chain(functions.into_iter().map(|callee| Candidate { callee, method: false }))
            .collect();
        if candidates.is_empty() {
            return self.report_uncallable(callee, path, receiver);
        }
        let receiver = receiver.map(|(value, _)| CheckedArgument { name: None, value });
        let callee_name =
            if let ExprKind::Member { name, .. } = &callee.kind { name.span } else { callee.span };
        let (Candidate { callee, method }, fit) =
            match self.choose_overload(candidates, receiver.as_ref(), &arguments, &types, at) {
                Ok(chosen) => chosen,
                Err(problem) => return self.fail(problem),
            };
        self.note_call(callee_name, &callee, method);
        arguments.splice(0..0, receiver.filter(|_| method));
        if types.contains(&Type::Error) || arguments.iter().any(|argument| argument.value.ty == Type::Error) {
            return TypedExpr::na(&Type::Error, at);
        }
        self.build_call(callee, fit, arguments, at)
    }

    fn check_receiver(
        &mut self,
        callee: &'a ast::Expr,
        no_function: bool,
    ) -> Option<(TypedExpr, &'a ast::Name)> {
        let ExprKind::Member { object, name } = &callee.kind else { return None };
        let is_value = match dotted_path(object) {
            None => true,
            Some(path) if no_function => self.is_value(&path),
            Some(path) => self.lookup(&path).is_some(),
        };
        let receiver = is_value.then(|| self.check_value(object))?;
        self.note_receiver(name.span, &receiver.ty);
        Some((receiver, name))
    }

    fn note_call(&mut self, name: ast::ByteSpan, callee: &Callee, is_method: bool) {
        let callee = match *callee {
            Callee::Builtin(builtin) => NotedCallee::Builtin(builtin),
            Callee::User(index) => NotedCallee::Function(self.definitions[index].name_location()),
            Callee::Constructor(_) | Callee::Copy(_) => NotedCallee::OfType,
        };
        self.note(name, |notes, at| add_once(&mut notes.calls, at, NotedCall { callee, is_method }));
    }

    fn function_candidates(&self, path: &str) -> Vec<Callee> {
        let mut callees = Vec::new();
        match path.rsplit_once('.') {
            None => callees.extend(self.own_functions(path).map(Callee::User)),
            Some((owner, name)) => {
                callees.extend(
                    self.imported_modules(owner)
                        .flat_map(|library| self.exported_functions(library, name))
                        .map(Callee::User),
                );
                match (self.user_type(owner), name) {
                    (Some(Type::Object(named)), "new") => callees.push(Callee::Constructor(named)),
                    (Some(Type::Object(named)), "copy") => callees.push(Callee::Copy(named)),
                    _ => {}
                }
            }
        }
        let visible = |builtin: &&Builtin| builtin.is_function() && self.can_name(builtin, path);
        callees.extend(builtins::named(path, self.version()).filter(visible).map(Callee::Builtin));
        callees
    }

    fn method_candidates(&self, receiver: &Type, name: &str) -> Vec<Callee> {
        let others = (1..self.modules.len())
            .filter(|&module| module != self.scope.module && self.scope.builtin_call.is_none());
        let imports = &self.modules[self.scope.module].imports;
        // An object can come from a library that only another library imports.
        let defining_module =
            if let Type::Object(named) = receiver { self.objects[named.index].module } else { 0 };
        let libraries = others.filter(|&module| {
            module == defining_module || imports.iter().any(|&(_, import)| import == module)
        });
        let defined = self
            .own_functions(name)
            .chain(libraries.flat_map(|library| self.exported_functions(library, name)));
        let mut callees: Vec<_> =
            defined.filter(|&index| self.definitions[index].syntax.method).map(Callee::User).collect();
        match (receiver.namespace(), receiver) {
            (Some(namespace), _) => {
                let rows = builtins::named(&format!("{namespace}.{name}"), self.version());
                callees.extend(rows.filter(|builtin| builtin.is_function()).map(Callee::Builtin));
            }
            (None, Type::Object(named)) if name == "copy" => callees.push(Callee::Copy(named.clone())),
            (None, _) => {}
        }
        callees
    }

    fn own_functions(&self, name: &str) -> impl Iterator<Item = usize> {
        let defined = self.names[self.scope.module].functions.get(name).into_iter().flatten().copied();
        defined.filter(|&index| {
            self.scope.builtin_call.is_none() && self.definitions[index].start < self.scope.visible_before
        })
    }

    fn exported_functions(&self, library: usize, name: &str) -> impl Iterator<Item = usize> {
        let defined = self.names[library].functions.get(name).into_iter().flatten().copied();
        defined.filter(|&index| self.definitions[index].syntax.exported)
    }

    fn report_uncallable(
        &mut self,
        callee: &ast::Expr,
        path: Option<String>,
        receiver: Option<(TypedExpr, &ast::Name)>,
    ) -> TypedExpr {
        let at = self.location(callee.span);
        match (receiver, path) {
            (Some((receiver, _)), _) if receiver.ty == Type::Error => receiver,
            (Some((receiver, name)), _) => {
                let message = format!("`{}` has no method `{}`", receiver.ty, name.text);
                let problem = Problem::error("unknown_name", self.location(name.span), message);
                self.fail_with_suggestion(problem, |checker, problem| {
                    let prefix = format!("{}.", receiver.ty.namespace().unwrap_or_default());
                    let builtin_methods =
                        builtins::all().filter_map(|builtin| builtin.name.strip_prefix(&prefix));
                    let defined = checker.definitions.iter().filter(|definition| definition.syntax.method);
                    let defined = defined.map(|definition| definition.syntax.name.text.as_str());
                    problem.suggest(&name.text, defined.chain(builtin_methods))
                })
            }
            (None, Some(path)) => self.report_unknown_name(&path, true, at),
            (None, None) => {
                self.fail(Problem::error("type_mismatch", at, "only a function or a method can be called"))
            }
        }
    }

    fn choose_overload(
        &self,
        candidates: Vec<Candidate>,
        receiver: Option<&CheckedArgument>,
        arguments: &[CheckedArgument],
        types: &[Type],
        at: Location,
    ) -> Result<(Candidate, SignatureMatch), Problem> {
        let (mut fits, mut mismatches) = (Vec::new(), Vec::new());
        for candidate in candidates {
            let given: Vec<_> = receiver.filter(|_| candidate.method).into_iter().chain(arguments).collect();
            let signature = self.signature(&candidate.callee);
            let expected = match candidate.callee {
                Callee::Builtin(builtin) if builtin.name == "array.from" && !types.is_empty() => &['T'],
                Callee::Builtin(builtin) => &builtin.type_parameters[..],
                _ => &[],
            };
            let fit = if expected.len() == types.len() {
                self.match_signature(&signature, &given, Generics::fixed(expected, types), at)
            } else {
                let message = format!(
                    "`{}` takes {} types in `<>`, not {}",
                    signature.name,
                    expected.len(),
                    types.len()
                );
                Err(SignatureMismatch::new(0, Problem::error("bad_arguments", at, message)))
            };
            match fit {
                Ok(fit) => fits.push((signature.builtin, candidate, fit)),
                Err(mismatch) => mismatches.push(mismatch),
            }
        }
        // The script's own function hides a built-in, unless it needs more lossy conversions.
        let rank = |(is_builtin, _, fit): &(bool, Candidate, SignatureMatch)| {
            (fit.conversions / ConversionCost::Lossy as u32, *is_builtin, fit.conversions, fit.qualifiers)
        };
        fits.into_iter().min_by_key(rank).map(|(_, candidate, fit)| (candidate, fit)).ok_or_else(|| {
            mismatches.compact_sort_by_key(|mismatch| std::cmp::Reverse(mismatch.matched));
            *mismatches.remove(0).problem
        })
    }

    fn signature<'s>(&'s self, callee: &'s Callee) -> Signature<'s> {
        let formal = |name, pattern, optional| FormalParameter {
            name,
            pattern,
            qualifier: Qualifier::Series,
            optional,
            variadic: false,
        };
        let (name, formals) = match callee {
            Callee::Builtin(builtin) => {
                let formals = builtin.parameters().iter().map(|parameter| FormalParameter {
                    qualifier: parameter.qualifier,
                    variadic: parameter.variadic,
                    ..formal(
                        parameter.name,
                        self.builtin_pattern(builtin, parameter),
                        parameter.default.is_some(),
                    )
                });
                (builtin.name, formals.collect())
            }
            Callee::User(index) => {
                let definition = &self.definitions[*index];
                let formals = definition.syntax.parameters.iter().zip(&definition.patterns).map(
                    |(parameter, pattern)| FormalParameter {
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
                    fields
                        .map(|field| formal(field.name, TypePattern::Exact(field.ty.clone()), true))
                        .collect(),
                )
            }
            Callee::Copy(named) => {
                ("copy", vec![formal("id", TypePattern::Exact(Type::Object(named.clone())), false)])
            }
        };
        Signature { name, formals, builtin: matches!(callee, Callee::Builtin(_)) }
    }

    fn build_call(
        &mut self,
        callee: Callee,
        fit: SignatureMatch,
        arguments: Vec<CheckedArgument>,
        at: Location,
    ) -> TypedExpr {
        let mut slots: Vec<Vec<TypedExpr>> =
            self.signature(&callee).formals.iter().map(|_| Vec::new()).collect();
        for (argument, target) in arguments.into_iter().zip(fit.targets) {
            if let Some(target) = target {
                slots[target].push(argument.value);
            }
        }
        let single = |slots: Vec<Vec<TypedExpr>>| slots.into_iter().map(|mut slot| slot.pop()).collect();
        match callee {
            Callee::Builtin(builtin) => self.builtin_call(builtin, slots, &fit.generics, at),
            Callee::User(index) => self.user_call(index, single(slots), at),
            Callee::Constructor(named) => self.construct_object(named, single(slots), at),
            Callee::Copy(named) => {
                let ty = Type::Object(named);
                let original =
                    slots.into_iter().flatten().map(|original| self.convert(original, &ty)).collect();
                TypedExpr::operation("_copy", original, ty, at)
            }
        }
    }
}
