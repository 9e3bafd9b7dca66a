//! What a name, or a dotted path of names, stands for.

use pineforge_syntax::ast::{self, ExprKind};

use super::scope::Binding;
use super::{Checker, legacy};
use crate::builtins;
use crate::interface::Constant;
use crate::ir::Expr;
use crate::sources::{Location, Problem};
use crate::types::Type;

/// The text of `a.b.c`.
pub(super) fn dotted(expr: &ast::Expr) -> Option<String> {
    match &expr.kind {
        ExprKind::Name(name) => Some(name.clone()),
        ExprKind::Member { object, name } => Some(dotted(object)? + "." + &name.text),
        _ => None,
    }
}

pub(super) fn root(path: &str) -> &str {
    path.split('.').next().unwrap_or(path)
}

impl<'a> Checker<'a> {
    pub(super) fn name(&mut self, name: &str, at: Location) -> Expr {
        if let Some(binding) = self.lookup(name) {
            return self.bound(binding, at);
        }
        self.builtin_variable(name, at).unwrap_or_else(|| self.unknown(name, false, at))
    }

    fn bound(&self, binding: Binding, at: Location) -> Expr {
        match binding {
            Binding::Var(var) => self.read(var, at),
            Binding::Alias(value) => Expr { at, ..value },
        }
    }

    pub(super) fn member(&mut self, object: &'a ast::Expr, name: &'a ast::Name, at: Location) -> Expr {
        if let Some(owner) = dotted(object) {
            // A variable hides a namespace or a type only if it has such a field.
            let variable = self.lookup(root(&owner)).map(|binding| self.bound(binding, at).ty);
            let first_field = owner.split('.').nth(1).unwrap_or(&name.text);
            if variable.as_ref().is_none_or(|ty| self.find_field(ty, first_field).is_none()) {
                if let Some(value) = self.static_member(&owner, name, at) {
                    return value;
                }
                if variable.is_none() {
                    return self.unknown(&format!("{owner}.{}", name.text), false, at);
                }
            }
        }
        let object = self.value(object);
        self.field(object, name, at)
    }

    /// An enum's member, a library's constant or a built-in variable.
    fn static_member(&mut self, owner: &str, name: &ast::Name, at: Location) -> Option<Expr> {
        if let Some(Type::Enum(named)) = self.user_type(owner) {
            let members = &self.program.members[named.index];
            if let Some(position) = members.iter().position(|member| *member == name.text) {
                return Some(Expr::constant(Constant::Number(position as f64), Type::Enum(named), at));
            }
            if builtins::named(&format!("{owner}.{}", name.text), self.version()).next().is_none() {
                let problem =
                    Problem::error("unknown_name", at, format!("`{owner}` has no member `{}`", name.text));
                let problem = problem.suggest(&name.text, members);
                return Some(self.fail(problem));
            }
        }
        let libraries: Vec<_> = self.imported(owner).collect();
        match libraries.into_iter().find_map(|library| self.global(library, &name.text, u32::MAX)) {
            Some(binding) => Some(self.bound(binding, at)),
            None => self.builtin_variable(&format!("{owner}.{}", name.text), at),
        }
    }

    /// Whether the path gives a value, rather than naming a namespace, a library or a type.
    pub(super) fn is_value(&mut self, path: &str) -> bool {
        let (owner, name) = path.rsplit_once('.').unwrap_or_default();
        self.lookup(root(path)).is_some()
            || builtins::named(path, self.version()).any(|row| !row.is_function())
            || matches!(self.user_type(owner), Some(Type::Enum(_)))
            || self.imported(owner).any(|library| self.names[library].unchecked.contains_key(name))
    }

    pub(super) fn unknown(&mut self, path: &str, called: bool, at: Location) -> Expr {
        let what = if called { "function" } else { "variable" };
        let problem = Problem::error("unknown_name", at, format!("there is no {what} called `{path}`"));
        let problem = match self.explain_unknown(path, called) {
            Some(hint) => problem.hint(hint),
            None => {
                let known = self.known_names(called);
                // Mixing up `ta` and `math` is likelier than a misspelling.
                let kindred = |name: &str| ["ta", "math"].contains(&root(name));
                let ending = format!(".{}", path.rsplit('.').next().unwrap_or(path));
                match known.iter().find(|name| kindred(path) && kindred(name) && name.ends_with(&ending)) {
                    Some(name) => problem.hint(format!("did you mean `{name}`?")),
                    None => problem.suggest(path, &known),
                }
            }
        };
        self.fail(problem)
    }

    /// Why a name that exists somewhere is not available here.
    fn explain_unknown(&self, path: &str, called: bool) -> Option<String> {
        let version = self.version();
        let names = &self.names[self.scope.module];
        let is_function =
            names.functions.contains_key(path) || builtins::named(path, version).any(|row| row.is_function());
        let exists_in = |other| builtins::named(path, other).any(|row| row.is_function() == called);
        Some(match builtins::later_name(path, 4) {
            Some(later) if version > 4 && exists_in(4) => format!("since v5 it is called `{later}`"),
            _ if version == 1 && (4..=6).any(exists_in) => legacy::NO_VERSION_HINT.to_owned(),
            _ if called && path == "study" => "since v5 it is called `indicator`".to_owned(),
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
        let rows = builtins::all().filter(|row| row.exists_in(version) && row.is_function() == called);
        let older = (version.max(3)..=4).flat_map(builtins::renamed).map(|(old, _)| old);
        let mut known: Vec<_> = rows.map(|row| row.name).chain(older).map(String::from).collect();
        if called {
            known.extend(self.names[self.scope.module].functions.keys().map(|name| name.to_string()));
            for (alias, library) in &self.modules[self.scope.module].imports {
                known.extend(self.names[*library].functions.keys().map(|name| format!("{alias}.{name}")));
            }
        } else {
            known.extend(self.visible_variables().chain(["true", "false"]).map(String::from));
        }
        known
    }
}
