//! Resolves names and dotted paths, and explains unknown ones.

use pineforge_syntax::ast::{self, ExprKind};

use super::scope::Binding;
use super::{Checker, legacy};
use crate::builtins;
use crate::interface::Constant;
use crate::ir::TypedExpr;
use crate::sources::{Location, Problem};
use crate::types::Type;

/// Returns the text of a path such as `a.b.c`, or `None` for any other expression.
pub fn dotted_path(expr: &ast::Expr) -> Option<String> {
    match &expr.kind {
        ExprKind::Name(name) => Some(name.clone()),
        ExprKind::Member { object, name } => Some(dotted_path(object)? + "." + &name.text),
        _ => None,
    }
}

pub(super) fn first_segment(path: &str) -> &str {
    path.split('.').next().unwrap_or(path)
}

impl<'a> Checker<'a> {
    pub(super) fn check_name(&mut self, name: &str, at: Location) -> TypedExpr {
        if let Some(binding) = self.lookup(name) {
            return self.read_binding(binding, at);
        }
        self.builtin_variable(name, at).unwrap_or_else(|| self.report_unknown_name(name, false, at))
    }

    fn read_binding(&self, binding: Binding, at: Location) -> TypedExpr {
        match binding {
            Binding::Var(var) => self.read(var, at),
            Binding::Alias(value) => TypedExpr { at, ..value },
        }
    }

    pub(super) fn check_member(
        &mut self,
        object: &'a ast::Expr,
        name: &'a ast::Name,
        at: Location,
    ) -> TypedExpr {
        if let Some(owner) = dotted_path(object) {
            // A variable hides a namespace or a type only if it has such a field.
            let variable =
                self.lookup(first_segment(&owner)).map(|binding| self.read_binding(binding, at).ty);
            let first_field = owner.split('.').nth(1).unwrap_or(&name.text);
            if variable.as_ref().is_none_or(|ty| self.find_field(ty, first_field).is_none()) {
                if let Some(value) = self.static_member(&owner, name, at) {
                    return value;
                }
                if variable.is_none() {
                    return self.report_unknown_name(&format!("{owner}.{}", name.text), false, at);
                }
            }
        }
        let object = self.check_value(object);
        self.read_field(object, name, at)
    }

    /// Resolves `owner.name` as an enum's member, a library's constant or a built-in variable.
    fn static_member(&mut self, owner: &str, name: &ast::Name, at: Location) -> Option<TypedExpr> {
        if let Some(Type::Enum(named)) = self.user_type(owner) {
            let members = &self.program.members[named.index];
            if let Some(position) = members.iter().position(|member| *member == name.text) {
                return Some(TypedExpr::constant(Constant::Number(position as f64), Type::Enum(named), at));
            }
            if builtins::named(&format!("{owner}.{}", name.text), self.version()).next().is_none() {
                let problem =
                    Problem::error("unknown_name", at, format!("`{owner}` has no member `{}`", name.text));
                let problem = problem.suggest(&name.text, members);
                return Some(self.fail(problem));
            }
        }
        let libraries: Vec<_> = self.imported_modules(owner).collect();
        match libraries.into_iter().find_map(|library| self.lookup_global(library, &name.text, u32::MAX)) {
            Some(binding) => Some(self.read_binding(binding, at)),
            None => self.builtin_variable(&format!("{owner}.{}", name.text), at),
        }
    }

    /// Whether the path gives a value, rather than naming a namespace, a library or a type.
    pub(super) fn is_value(&mut self, path: &str) -> bool {
        let (owner, name) = path.rsplit_once('.').unwrap_or_default();
        self.lookup(first_segment(path)).is_some()
            || builtins::named(path, self.version()).any(|builtin| !builtin.is_function())
            || matches!(self.user_type(owner), Some(Type::Enum(_)))
            || self.imported_modules(owner).any(|library| self.names[library].unchecked.contains_key(name))
    }

    pub(super) fn report_unknown_name(&mut self, path: &str, called: bool, at: Location) -> TypedExpr {
        let what = if called { "function" } else { "variable" };
        let problem = Problem::error("unknown_name", at, format!("there is no {what} called `{path}`"));
        if let Some(later) = self.renamed_in_v5(path, called) {
            return self
                .fail(problem.hint(format!("since v5 it is called `{later}`")).replacing(path, later));
        }
        if let Some(hint) = self.explain_unknown(path, called) {
            return self.fail(problem.hint(hint));
        }
        self.fail_with_suggestion(problem, |checker, problem| {
            let candidates = checker.known_names(called);
            // Mixing up `ta` and `math` is likelier than a misspelling.
            let is_ta_or_math = |name: &str| ["ta", "math"].contains(&first_segment(name));
            let ending = format!(".{}", path.rsplit('.').next().unwrap_or(path));
            match candidates
                .iter()
                .find(|name| is_ta_or_math(path) && is_ta_or_math(name) && name.ends_with(&ending))
            {
                Some(name) => problem.did_you_mean(path, name),
                None => problem.suggest(path, &candidates),
            }
        })
    }

    fn renamed_in_v5(&self, path: &str, called: bool) -> Option<&'static str> {
        let later = if path == "study" { Some("indicator") } else { builtins::later_name(path, 4) };
        later.filter(|_| {
            self.version() > 4 && builtins::named(path, 4).any(|builtin| builtin.is_function() == called)
        })
    }

    /// Returns a hint for a name that exists somewhere, but is not available here.
    fn explain_unknown(&self, path: &str, called: bool) -> Option<String> {
        let version = self.version();
        let names = &self.names[self.scope.module];
        let is_function = names.functions.contains_key(path)
            || builtins::named(path, version).any(|builtin| builtin.is_function());
        let exists_in = |other| builtins::named(path, other).any(|builtin| builtin.is_function() == called);
        Some(match version {
            1 if (4..=6).any(exists_in) => legacy::NO_VERSION_HINT.to_owned(),
            _ if called && names.functions.contains_key(path) => {
                "a function must be defined above its calls, and cannot call itself".to_owned()
            }
            _ if !called && is_function => format!("`{path}` is a function: call it, as in `{path}(...)`"),
            _ if !called && names.globals.contains_key(path) => "it is declared further down".to_owned(),
            _ => format!(
                "it exists in Pine v{}, and this script is v{version}",
                (4..=6).rfind(|&other| exists_in(other))?
            ),
        })
    }

    fn known_names(&self, called: bool) -> Vec<String> {
        let version = self.version();
        let rows =
            builtins::all().filter(|builtin| builtin.exists_in(version) && builtin.is_function() == called);
        let older = (version.max(3)..=4).flat_map(builtins::renamed).map(|(old, _)| old);
        let mut candidates: Vec<_> =
            rows.map(|builtin| builtin.name).chain(older).map(String::from).collect();
        if called {
            candidates.extend(self.names[self.scope.module].functions.keys().map(|name| name.to_string()));
            for (alias, library) in &self.modules[self.scope.module].imports {
                candidates
                    .extend(self.names[*library].functions.keys().map(|name| format!("{alias}.{name}")));
            }
        } else {
            candidates.extend(self.visible_variables().chain(["true", "false"]).map(String::from));
        }
        candidates
    }
}
