//! Lifts lists of statements.
//!
//! A statement that cannot become kernels stays as code. If it depends only on the bars and inputs, it joins a group
//! with the other statements that use its variables. Once those variables have their values for the bar, the group
//! becomes a loop, and they are signals again. If a decision uses one of them before that, the whole group stays with
//! the decisions.

use std::collections::{BTreeSet, HashMap};
use std::mem;

use pineforge_runtime::sort::CompactSort;

use super::expressions::single_or_tuple;
use super::{Lifted, SignalPass, column_types, fits_column};
use crate::ir::{NodeKind, TypedExpr, VarId};
use crate::passes::effects::Effects;
use crate::passes::usage::Usage;
use crate::sources::Location;
use crate::types::Type;

/// A statement that runs bar by bar.
pub(super) struct CodeStatement {
    position: usize,
    /// The bound variables that the statement needs as real ones, each with its version and its declaration.
    declarations: Vec<(VarId, usize, TypedExpr)>,
    statement: TypedExpr,
    /// If the statement can fail, the number of the last call before it.
    pub call: Option<u32>,
}

/// Returns the code of `statements`. `mark` may give a statement to go before each that can fail.
pub(super) fn in_order(
    mut statements: Vec<CodeStatement>,
    mut mark: impl FnMut(u32, Location) -> Option<TypedExpr>,
) -> Vec<TypedExpr> {
    statements.compact_sort_by_key(|statement| statement.position);
    let (mut code, mut versions) = (Vec::new(), HashMap::new());
    for CodeStatement { declarations, statement, call, .. } in statements {
        let is_new =
            |&(var, version, _): &(VarId, usize, TypedExpr)| versions.insert(var, version) != Some(version);
        code.extend(declarations.into_iter().filter(is_new).map(|(.., declaration)| declaration));
        code.extend(call.and_then(|call| mark(call, statement.at)));
        code.push(statement);
    }
    code
}

#[derive(Default)]
struct Group {
    statements: Vec<CodeStatement>,
    written: BTreeSet<VarId>,
    /// The position of the last statement that must be part of it.
    end: usize,
}

/// The positions in a list of statements at which one variable is used.
#[derive(Default)]
struct Lifetime {
    is_declared: bool,
    last_write: usize,
    last_use: usize,
    first_history_read: Option<usize>,
    is_assigned: bool,
}

impl SignalPass<'_> {
    pub(super) fn block(&mut self, block: &TypedExpr, items: &[TypedExpr]) -> Lifted {
        let usage = Usage::of(block, self.analysis);
        let can_lift =
            self.depends_only_on_signals(&usage) && !(self.follows_fallible_code && usage.can_fail());
        let lifted = self.attempt(|pass| {
            let value = match column_types(&block.ty) {
                _ if !can_lift => None,
                Some(types) if pass.runs_on_every_bar() => pass.block_on_every_bar(items, types, &block.ty),
                None if pass.runs_on_every_bar() && block.ty == Type::Void => {
                    pass.statements(items, &[]).is_empty().then_some(Lifted::Nothing)
                }
                _ => pass.sequence(items, &block.ty),
            };
            usage.declared.iter().for_each(|&var| pass.unbind(var));
            value
        });
        lifted.unwrap_or_else(|| {
            if self.is_selecting() { Lifted::Code(block.clone()) } else { self.keep_as_code(block) }
        })
    }

    pub(super) fn depends_only_on_signals(&self, usage: &Usage) -> bool {
        !usage.summary.effects.intersects(Effects::DECISION)
            && usage.outer_variables().all(|var| self.bindings.contains_key(&var))
    }

    fn block_on_every_bar(&mut self, items: &[TypedExpr], types: &[Type], ty: &Type) -> Option<Lifted> {
        let results: Vec<_> = types.iter().map(|ty| self.program.add_local("result", ty)).collect();
        let mut items = items.to_vec();
        items.last_mut()?.rewrite(|value| TypedExpr::unpack(results.clone(), value));
        self.statements(&items, &results).is_empty().then_some(())?;
        let values =
            results.iter().map(|var| Some(self.bindings.get(var)?.value.clone())).collect::<Option<_>>()?;
        Some(single_or_tuple(values, ty))
    }

    /// Lifts statements that need no loop, or else none of them.
    fn sequence(&mut self, items: &[TypedExpr], ty: &Type) -> Option<Lifted> {
        let (mut value, mut history) = (Lifted::Nothing, BTreeSet::new());
        items.iter().for_each(|item| history.extend(self.analysis.summary(item).history_reads));
        for item in items {
            if item
                .declared_variables()
                .iter()
                .any(|&var| history.contains(&var) || self.analysis.persists(var))
            {
                return None;
            }
            value = self.lift_statement(item)?;
        }
        Some(if *ty == Type::Void { Lifted::Nothing } else { value })
    }

    /// Lifts the whole of a statement, and binds the variables that it declares.
    fn lift_statement(&mut self, statement: &TypedExpr) -> Option<Lifted> {
        let (NodeKind::Declare { value, .. } | NodeKind::Destructure { value, .. }) = &statement.kind else {
            return Some(self.lift(statement)).filter(|value| !value.is_code());
        };
        let values = match (self.lift(value), &statement.kind) {
            (Lifted::Code(_), _) => return None,
            (Lifted::Signal(_), NodeKind::Declare { var, .. }) if self.analysis.persists(*var) => {
                return None;
            }
            (Lifted::Tuple(values), _) => values,
            (value, _) => vec![value],
        };
        statement.declared_variables().iter().zip(values).for_each(|(&var, value)| self.bind(var, value));
        Some(Lifted::Nothing)
    }

    /// Lifts statements that run on every bar, and returns the code that is left. `results` are read after the last one.
    pub(super) fn statements(&mut self, statements: &[TypedExpr], results: &[VarId]) -> Vec<CodeStatement> {
        let mut flat = Vec::new();
        statements.iter().for_each(|statement| self.flatten(statement.clone(), None, &mut flat));
        let usages: Vec<_> = flat.iter().map(|statement| Usage::of(statement, self.analysis)).collect();
        let lifetimes = lifetimes(&flat, &usages, results);
        let (mut left, mut groups, mut group_of) = (Vec::new(), Vec::<Group>::new(), HashMap::new());
        let follows_fallible_code = self.follows_fallible_code;

        for (position, (statement, usage)) in flat.iter().zip(&usages).enumerate() {
            self.follows_fallible_code = follows_fallible_code;
            let declared = if matches!(statement.kind, NodeKind::Loop { .. }) {
                &[]
            } else {
                statement.declared_variables()
            };
            let is_decision = usage.summary.effects.intersects(Effects::DECISION);
            let can_lift = self.depends_only_on_signals(usage)
                && !declared.iter().any(|var| self.feeds_back(*var, &lifetimes[var]));
            if can_lift && self.attempt(|pass| pass.lift_statement(statement)).is_some() {
                continue;
            }

            let (mut code, code_usage) = self.code_statement(position, statement, usage);
            let mut group = Group::default();
            let mut needs_decisions = is_decision || code_usage.makes_request;
            for var in usage.outer_variables() {
                match group_of.get(&var) {
                    Some(&index) => group.join(mem::take(&mut groups[index])),
                    None => needs_decisions |= !self.bindings.contains_key(&var) && !code.declares(var),
                }
            }
            for var in declared.iter().copied().chain(usage.assigned_outside()) {
                group.written.insert(var);
                group.end = group.end.max(self.end_of_group_with(var, &lifetimes[&var]));
            }
            let is_finished = group.end <= position;
            let stays =
                needs_decisions || group.written.is_empty() || (is_finished && !self.has_room_for_loop());
            if let Some(call) = code.call.as_mut().filter(|_| !stays) {
                self.calls += 1;
                *call = self.calls;
            }
            group.statements.push(code);
            if !stays && !is_finished {
                group_of.extend(group.written.iter().map(|&var| (var, groups.len())));
                groups.push(group);
                continue;
            }
            group.written.iter().for_each(|var| _ = group_of.remove(var));
            if stays {
                left.extend(group.statements);
            } else {
                let is_used_later =
                    |var: &VarId| !lifetimes[var].is_declared || lifetimes[var].last_use > position;
                let outputs: Vec<_> = group.written.into_iter().filter(is_used_later).collect();
                let values = self.add_loop(group.statements, &outputs, statement.at);
                outputs.into_iter().zip(values).for_each(|(var, value)| self.bind(var, value));
            }
        }
        self.follows_fallible_code = follows_fallible_code;
        left.extend(groups.into_iter().flat_map(|group| group.statements));
        left
    }

    /// Whether a variable's value on one bar can depend on its value on an earlier one, or must outlive a rollback.
    fn feeds_back(&self, var: VarId, lifetime: &Lifetime) -> bool {
        (self.analysis.persists(var) && lifetime.is_assigned)
            || lifetime.first_history_read.is_some_and(|read| read <= lifetime.last_write)
    }

    /// The last statement that a group must hold if it writes `var`.
    fn end_of_group_with(&self, var: VarId, lifetime: &Lifetime) -> usize {
        match fits_column(&self.program.variables[var.0].ty) {
            true if lifetime.is_declared && self.feeds_back(var, lifetime) => lifetime.last_write,
            true => 0,
            false if lifetime.is_declared => lifetime.last_use,
            false => usize::MAX,
        }
    }

    /// Keeps a statement as code, with its parts lifted where they can be.
    fn code_statement(
        &mut self,
        position: usize,
        statement: &TypedExpr,
        usage: &Usage,
    ) -> (CodeStatement, Usage) {
        let declarations = self.declarations(usage.assigned_outside());
        usage.assigned_outside().for_each(|var| self.unbind(var));
        let lifted = self.lift(statement);
        let statement = self.code(lifted, &statement.ty, statement.at);
        let (mut code, usage) = self.with_declarations(position, statement);
        code.declarations.extend(declarations);
        (code, usage)
    }

    pub(super) fn with_declarations(
        &mut self,
        position: usize,
        statement: TypedExpr,
    ) -> (CodeStatement, Usage) {
        let usage = Usage::of(&statement, self.analysis);
        let (declarations, call) =
            (self.declarations(usage.outer_variables()), usage.can_fail().then_some(self.calls));
        (CodeStatement { position, declarations, statement, call }, usage)
    }

    /// Declares those of `variables` that are bound, for code that assigns them or reads them in a way of its own.
    fn declarations(&mut self, variables: impl Iterator<Item = VarId>) -> Vec<(VarId, usize, TypedExpr)> {
        let declaration = |var: VarId| {
            let (binding, at) = (self.bindings.get(&var)?.clone(), self.program.declared_at);
            let varies = matches!(binding.value, Lifted::Signal(_));
            let value = self.code(binding.value, &self.program.variables[var.0].ty.clone(), at);
            let mut declaration = TypedExpr::declare(var, value.clone());
            if varies && self.analysis.persists(var) {
                declaration = TypedExpr::after(vec![declaration], TypedExpr::assign(var, value));
            }
            Some((var, binding.version, declaration))
        };
        variables.filter_map(declaration).collect()
    }
}

impl CodeStatement {
    fn declares(&self, var: VarId) -> bool {
        self.declarations.iter().any(|&(declared, ..)| declared == var)
    }
}

impl Group {
    fn join(&mut self, mut other: Self) {
        if other.statements.len() > self.statements.len() {
            mem::swap(self, &mut other);
        }
        self.statements.extend(other.statements);
        self.written.extend(other.written);
        self.end = self.end.max(other.end);
    }
}

fn lifetimes(statements: &[TypedExpr], usages: &[Usage], results: &[VarId]) -> HashMap<VarId, Lifetime> {
    let mut lifetimes = HashMap::<_, Lifetime>::new();
    for (position, (statement, usage)) in statements.iter().zip(usages).enumerate() {
        for &var in statement.declared_variables() {
            let lifetime = lifetimes.entry(var).or_default();
            (lifetime.is_declared, lifetime.last_write, lifetime.last_use) = (true, position, position);
        }
        usage.outer_variables().for_each(|var| lifetimes.entry(var).or_default().last_use = position);
        for var in usage.assigned_outside() {
            let lifetime = lifetimes.entry(var).or_default();
            (lifetime.is_assigned, lifetime.last_write) = (true, position);
        }
        for &var in &usage.summary.history_reads {
            lifetimes.entry(var).or_default().first_history_read.get_or_insert(position);
        }
    }
    results.iter().for_each(|&var| lifetimes.entry(var).or_default().last_use = usize::MAX);
    lifetimes
}
