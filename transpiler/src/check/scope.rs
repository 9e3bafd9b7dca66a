//! Declares and looks up variables, and tracks their qualifiers.

use std::collections::HashMap;

use pineforge_syntax::ast;

use super::{Checker, ValueUse};
use crate::ir::{NodeKind, TypedExpr, VarId};
use crate::sources::{Location, Problem};
use crate::types::{Qualifier, Type};

/// The surroundings of the code being checked: the top level, or the body of one function.
#[derive(Default)]
pub(super) struct CheckScope<'a> {
    pub module: usize,
    /// Top-level variables and functions are visible if they start before this offset.
    pub visible_before: u32,
    pub blocks: Vec<HashMap<&'a str, Binding>>,
    /// The qualifiers of the conditions that decide whether this code runs.
    pub guards: Vec<Qualifier>,
    pub loops: usize,
    /// Whether a loop in some caller can run this code several times on one bar.
    pub repeats: bool,
    /// Whether some caller can skip this code on some bars. It is tracked only in functions with `calls_window`.
    pub may_be_skipped: bool,
    pub in_function: bool,
    /// The location of the script's call, while a Pine expression from the table is checked. No user names
    /// are visible then.
    pub builtin_call: Option<Location>,
    /// Inside a lazy operand, the declarations of the indexed expressions, which run even if the operand is skipped.
    pub lifted: Option<Vec<TypedExpr>>,
    /// The variable whose initial value is being checked.
    pub declaring: Option<&'a str>,
}

impl CheckScope<'_> {
    pub fn top_level(module: usize, visible_before: u32) -> Self {
        Self { module, visible_before, ..Self::default() }
    }

    /// Whether this code can run on some bars and not on others.
    pub fn may_skip_bars(&self) -> bool {
        self.may_be_skipped || self.lifted.is_some() || self.guards.contains(&Qualifier::Series)
    }
}

#[derive(Clone)]
pub(super) enum Binding {
    Var(VarId),
    /// Another name for a constant, an input or a price.
    Alias(TypedExpr),
}

/// The checker's knowledge of a variable, beyond what the IR keeps.
pub(super) struct VariableFacts {
    /// The strongest qualifier of anything assigned so far.
    pub qualifier: Qualifier,
    pub reassigned: bool,
    /// The location of the declaration, if the variable takes its type from the values assigned to it.
    pub untyped: Option<Location>,
    /// How many guards and loops enclosed the declaration.
    pub guards: usize,
    pub loops: usize,
}

impl<'a> Checker<'a> {
    pub(super) fn new_variable(&mut self, name: &str, ty: Type, qualifier: Qualifier) -> VarId {
        let (guards, loops) = (self.scope.guards.len(), self.scope.loops);
        self.facts.push(VariableFacts { qualifier, reassigned: false, untyped: None, guards, loops });
        self.program.add_local(name, &ty)
    }

    /// Declares a variable that the script names, and may reassign.
    pub(super) fn named_variable(&mut self, name: &'a ast::Name, ty: Type, qualifier: Qualifier) -> VarId {
        let reassigned = self.is_reassigned(name);
        let (ty, qualifier) =
            if reassigned { (self.nullable(&ty), qualifier.max(Qualifier::Simple)) } else { (ty, qualifier) };
        let var = self.new_variable(&name.text, ty, qualifier);
        self.facts[var.0].reassigned = reassigned;
        self.program.variables[var.0].global = self.scope.blocks.is_empty();
        self.bind(name, Binding::Var(var));
        var
    }

    pub(super) fn is_reassigned(&self, name: &ast::Name) -> bool {
        self.names[self.scope.module].reassigned.contains(&name.span)
    }

    /// Stores `value` in a variable declared in `statements`, and returns a read of it. A value that is safe
    /// to repeat is returned unchanged.
    pub(super) fn evaluate_once(
        &mut self,
        name: &str,
        value: TypedExpr,
        statements: &mut Vec<TypedExpr>,
    ) -> TypedExpr {
        let stable = match value.kind {
            NodeKind::Var(var) => !self.facts[var.0].reassigned,
            _ => value.is_trivial(),
        };
        if stable {
            return value;
        }
        let (var, at) = (self.new_variable(name, value.ty.clone(), value.qualifier), value.at);
        statements.push(TypedExpr::declare(var, value));
        self.read(var, at)
    }

    pub(super) fn read(&self, var: VarId, at: Location) -> TypedExpr {
        let (variable, facts) = (&self.program.variables[var.0], &self.facts[var.0]);
        // In a loop or a function, an assignment that has not been checked yet may already have run.
        let unsettled = self.scope.loops > facts.loops || variable.global && self.scope.in_function;
        let least = if facts.reassigned && unsettled { Qualifier::Reassigned } else { Qualifier::Const };
        TypedExpr::new(NodeKind::Var(var), variable.ty.clone(), at).at_least(facts.qualifier).at_least(least)
    }

    pub(super) fn bind(&mut self, name: &'a ast::Name, binding: Binding) {
        if name.text == "_" {
            return;
        }
        match &binding {
            Binding::Var(var) => self.note(name.span, |notes, at| notes.variables.push((at, *var))),
            Binding::Alias(value) => self.note_value(name.span, &value.ty, value.qualifier),
        }
        let repeated = match self.scope.blocks.last_mut() {
            Some(block) => block.insert(&name.text, binding).is_some(),
            None => {
                self.names[self.scope.module].globals.insert(&name.text, (name.span.start, binding)).is_some()
            }
        };
        if repeated {
            let problem = Problem::error(
                "already_defined",
                self.location(name.span),
                format!("`{}` is already defined", name.text),
            );
            self.problems.push(problem.hint("use `:=` to give an existing variable a new value"));
        }
    }

    pub(super) fn lookup(&mut self, name: &str) -> Option<Binding> {
        if let Some(local) = self.scope.blocks.iter().rev().find_map(|block| block.get(name)) {
            return Some(local.clone());
        }
        if self.scope.builtin_call.is_some() {
            return None;
        }
        self.lookup_global(self.scope.module, name, self.scope.visible_before)
    }

    /// Looks up a top-level variable. A library's variable is checked on first use, so that the library's
    /// demo code never runs.
    pub(super) fn lookup_global(
        &mut self,
        module: usize,
        name: &str,
        visible_before: u32,
    ) -> Option<Binding> {
        let names = &self.names[module];
        if let Some(&statement) = names.unchecked.get(name)
            && statement.span.start < visible_before
            && !names.globals.contains_key(name)
        {
            let scope = CheckScope::top_level(module, statement.span.start);
            let checked =
                self.with_scope(scope, |checker| checker.check_statement(statement, ValueUse::Nothing));
            self.run_on_every_bar(checked);
        }
        let (start, binding) = self.names[module].globals.get(name)?;
        (*start < visible_before).then(|| binding.clone())
    }

    pub(super) fn visible_variables(&self) -> impl Iterator<Item = &'a str> {
        let locals = self.scope.blocks.iter().flat_map(HashMap::keys);
        locals.chain(self.names[self.scope.module].globals.keys()).copied()
    }

    pub(super) fn with_scope<T>(&mut self, scope: CheckScope<'a>, check: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.scope, scope);
        let checked = check(self);
        self.scope = outer;
        checked
    }

    /// Runs `check` in a new block. `guard` is the qualifier of the condition that decides whether the block runs.
    pub(super) fn with_block<T>(&mut self, guard: Qualifier, check: impl FnOnce(&mut Self) -> T) -> T {
        let lifted = self.scope.lifted.take();
        self.scope.blocks.push(HashMap::new());
        self.scope.guards.push(guard);
        let checked = check(self);
        self.scope.guards.pop();
        self.scope.blocks.pop();
        self.scope.lifted = lifted;
        checked
    }
}
