//! Variables: declaring them, finding them, and what is known about them.

use std::collections::HashMap;

use pineforge_syntax::ast;

use super::{Checker, Want};
use crate::ir::{Expr, Kind, VarId};
use crate::sources::{Location, Problem};
use crate::types::{Qualifier, Type};

/// The surroundings of the code being checked: the top level, or the body of one function.
#[derive(Default)]
pub(super) struct Scope<'a> {
    pub module: usize,
    /// Top-level variables and functions are visible if they start before this offset.
    pub horizon: u32,
    pub blocks: Vec<HashMap<&'a str, Binding>>,
    /// The qualifiers of the conditions that decide whether this code runs.
    pub guards: Vec<Qualifier>,
    pub loops: usize,
    /// Whether a loop in some caller can run this code several times on one bar.
    pub repeats: bool,
    /// Whether some caller can skip this code. It is followed only into `windowed` functions.
    pub skips: bool,
    pub in_function: bool,
    /// Inside the table's own Pine: the call that it stands for. No user names are visible.
    pub builtin_call: Option<Location>,
    /// Inside a lazy operand: the indexed expressions that run whether or not it does.
    pub lifted: Option<Vec<Expr>>,
    /// The variable whose initial value is being checked.
    pub declaring: Option<&'a str>,
}

impl Scope<'_> {
    pub fn top_level(module: usize, horizon: u32) -> Self {
        Self { module, horizon, ..Self::default() }
    }

    /// Whether this code can run on some bars and not on others.
    pub fn may_skip_bars(&self) -> bool {
        self.skips || self.lifted.is_some() || self.guards.contains(&Qualifier::Series)
    }
}

#[derive(Clone)]
pub(super) enum Binding {
    Var(VarId),
    /// Another name for a constant, an input or a price.
    Alias(Expr),
}

pub(super) struct Facts {
    /// The strongest qualifier of anything assigned so far.
    pub qualifier: Qualifier,
    pub reassigned: bool,
    /// Where it is declared, if it takes its type from the values that it is given.
    pub untyped: Option<Location>,
    /// How many guards and loops enclosed the declaration.
    pub guards: usize,
    pub loops: usize,
}

impl<'a> Checker<'a> {
    pub(super) fn variable(&mut self, name: &str, ty: Type, qualifier: Qualifier) -> VarId {
        let (guards, loops) = (self.scope.guards.len(), self.scope.loops);
        self.facts.push(Facts { qualifier, reassigned: false, untyped: None, guards, loops });
        self.program.temporary(name, &ty)
    }

    /// A variable that the script names, and may reassign.
    pub(super) fn named_variable(&mut self, name: &'a ast::Name, ty: Type, qualifier: Qualifier) -> VarId {
        let reassigned = self.is_reassigned(name);
        let (ty, qualifier) =
            if reassigned { (self.nullable(&ty), qualifier.max(Qualifier::Simple)) } else { (ty, qualifier) };
        let var = self.variable(&name.text, ty, qualifier);
        self.facts[var.0].reassigned = reassigned;
        self.program.variables[var.0].global = self.scope.blocks.is_empty();
        self.bind(name, Binding::Var(var));
        var
    }

    pub(super) fn is_reassigned(&self, name: &ast::Name) -> bool {
        self.names[self.scope.module].reassigned.contains(&name.span)
    }

    /// Evaluates `value` once, among `statements`, and gives an expression that reads it.
    pub(super) fn temporary(&mut self, name: &str, value: Expr, statements: &mut Vec<Expr>) -> Expr {
        let stable = match value.kind {
            Kind::Var(var) => !self.facts[var.0].reassigned,
            _ => value.is_trivial(),
        };
        if stable {
            return value;
        }
        let (var, at) = (self.variable(name, value.ty.clone(), value.qualifier), value.at);
        statements.push(Expr::declare(var, value));
        self.read(var, at)
    }

    pub(super) fn read(&self, var: VarId, at: Location) -> Expr {
        let (variable, facts) = (&self.program.variables[var.0], &self.facts[var.0]);
        // An assignment that has not been checked yet may already have run.
        let unsettled = self.scope.loops > facts.loops || variable.global && self.scope.in_function;
        let least = if facts.reassigned && unsettled { Qualifier::Reassigned } else { Qualifier::Const };
        Expr::new(Kind::Var(var), variable.ty.clone(), at).at_least(facts.qualifier).at_least(least)
    }

    pub(super) fn bind(&mut self, name: &'a ast::Name, binding: Binding) {
        if name.text == "_" {
            return;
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
                self.at(name.span),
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
        self.global(self.scope.module, name, self.scope.horizon)
    }

    /// A top-level variable. A library's is checked on first use, so that its demo code never runs.
    pub(super) fn global(&mut self, module: usize, name: &str, horizon: u32) -> Option<Binding> {
        let names = &self.names[module];
        if let Some(&statement) = names.unchecked.get(name)
            && statement.span.start < horizon
            && !names.globals.contains_key(name)
        {
            let scope = Scope::top_level(module, statement.span.start);
            let checked = self.within(scope, |checker| checker.statement(statement, Want::Nothing));
            self.run_on_every_bar(checked);
        }
        let (start, binding) = self.names[module].globals.get(name)?;
        (*start < horizon).then(|| binding.clone())
    }

    pub(super) fn visible_variables(&self) -> impl Iterator<Item = &'a str> {
        let locals = self.scope.blocks.iter().flat_map(HashMap::keys);
        locals.chain(self.names[self.scope.module].globals.keys()).copied()
    }

    pub(super) fn within<T>(&mut self, scope: Scope<'a>, check: impl FnOnce(&mut Self) -> T) -> T {
        let outer = std::mem::replace(&mut self.scope, scope);
        let checked = check(self);
        self.scope = outer;
        checked
    }

    /// Checks in a new block, which runs or not by a condition with this qualifier.
    pub(super) fn nested<T>(&mut self, guard: Qualifier, check: impl FnOnce(&mut Self) -> T) -> T {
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
