//! Adds probes to a program, for `pineforge explain`. This file follows the way to each order, and `values` takes
//! conditions apart.
//!
//! A probe wraps an expression where it stands and hands its value on. Nothing is moved, repeated or evaluated early,
//! so the script's laziness and its state stay as they are.

mod values;

use std::collections::BTreeSet;

use crate::builtins::BuiltinFlags;
use crate::ir::{LoopHeader, NodeKind, TypedExpr, TypedProgram, VarId};
use crate::probes::{Guard, ProbeKind};
use crate::sources::Location;
use crate::types::Type;

/// How many variables and functions deep a condition is followed.
const MAX_ROUNDS: usize = 12;

/// The arguments of an order whose values are shown.
const SHOWN_ARGUMENTS: [&str; 9] =
    ["qty", "qty_percent", "limit", "stop", "profit", "loss", "trail_price", "trail_points", "trail_offset"];

/// The bool variables, and the functions with a bool result, that the orders' conditions read.
#[derive(Clone, Default, PartialEq)]
struct ConditionSources {
    variables: BTreeSet<VarId>,
    functions: BTreeSet<usize>,
}

/// Returns the program with its probes, and the kind and location of each.
pub fn instrument(program: &TypedProgram) -> (TypedProgram, Vec<(ProbeKind, Location)>) {
    // Probing a variable's definition shows which others it reads, so each round goes one level deeper.
    let (mut followed, mut rounds) = (ConditionSources::default(), 0);
    loop {
        let mut instrumenter = Instrumenter {
            program,
            found: followed.clone(),
            followed: &followed,
            function_orders: Vec::new(),
            probes: Vec::new(),
            guards: Vec::new(),
            orders: BTreeSet::new(),
            loop_matters: false,
            repeats: false,
        };
        let instrumented = instrumenter.whole_program();
        let Instrumenter { found, probes, .. } = instrumenter;
        rounds += 1;
        if found == followed || rounds == MAX_ROUNDS {
            return (instrumented, probes);
        }
        followed = found;
    }
}

struct Instrumenter<'a> {
    program: &'a TypedProgram,
    followed: &'a ConditionSources,
    found: ConditionSources,
    /// For each function that has probes, those of the orders that it can lead to.
    function_orders: Vec<Option<Vec<usize>>>,
    probes: Vec<(ProbeKind, Location)>,
    /// The conditions on which the current code runs.
    guards: Vec<Guard>,
    /// The orders that the current function can lead to.
    orders: BTreeSet<usize>,
    /// Whether leaving the innermost loop can skip an order or a followed variable's write.
    loop_matters: bool,
    /// Whether the current code can run several times in one call, or on one bar.
    repeats: bool,
}

impl Instrumenter<'_> {
    fn whole_program(&mut self) -> TypedProgram {
        let mut program = TypedProgram { logs_orders: true, ..self.program.clone() };
        for (index, function) in program.functions.iter_mut().enumerate() {
            let has_result = self.followed.functions.contains(&index);
            // A function's probes make sense only if each of its calls is probed too.
            let has_probes = has_result
                || function.body.any(|part| match &part.kind {
                    NodeKind::Call { function, .. } => self.function_orders[*function].is_some(),
                    _ => is_order(part),
                });
            if has_probes {
                self.repeats = function.repeats;
                self.function_body(&mut function.body, has_result);
            }
            let orders = std::mem::take(&mut self.orders);
            self.function_orders.push(has_probes.then(|| orders.into_iter().collect()));
        }
        self.repeats = false;
        program.main.iter_mut().for_each(|statement| self.visit(statement));
        let orders = self.orders.iter().copied().collect();
        self.probes.push((ProbeKind::Script { orders }, program.declared_at));
        program.main.insert(0, TypedExpr::operation("_log_run", Vec::new(), Type::Void, program.declared_at));
        program
    }

    fn function_body(&mut self, body: &mut TypedExpr, has_result: bool) {
        if !has_result {
            self.visit(body);
        } else if let Some(value) = self.value(body) {
            self.wrap("_probe", body, ProbeKind::Result { value });
        }
        let start = self.mark("_mark", ProbeKind::Body, body.at);
        body.rewrite(|body| TypedExpr::after(vec![start], body));
    }

    /// Probes the orders in `expr`, the followed variables' writes, and the conditions and calls that lead to them.
    fn visit(&mut self, expr: &mut TypedExpr) {
        let (places_order, matters, depth) = (is_order(expr), self.matters_below(expr), self.guards.len());
        match &mut expr.kind {
            NodeKind::Builtin { .. } if places_order => self.order(expr),
            NodeKind::Call { .. } => self.call(expr),
            NodeKind::Block(items) => items.iter_mut().for_each(|item| self.visit_in_block(item)),
            NodeKind::If { .. } if matters => self.visit_in_block(expr),
            NodeKind::Lazy { and, left, right } if matters => {
                let branch = self.branch(left);
                self.visit_guarded(right, branch, *and);
            }
            NodeKind::Loop { header, body } => {
                let outer = (self.loop_matters, self.repeats);
                (self.loop_matters, self.repeats) = (false, true);
                self.loop_matters = self.matters(body);
                if let (LoopHeader::While(condition), true) = (header, self.loop_matters) {
                    let branch = self.branch(condition);
                    self.visit_guarded(body, branch, true);
                } else {
                    expr.children_mut(|child| self.visit(child));
                }
                (self.loop_matters, self.repeats) = outer;
            }
            NodeKind::Declare { var, value } if self.followed.variables.contains(var) => {
                self.write(*var, value, Vec::new());
            }
            NodeKind::Assign { var, value } if self.followed.variables.contains(var) => {
                self.write(*var, value, self.guards.clone());
            }
            _ => expr.children_mut(|child| self.visit(child)),
        }
        self.guards.truncate(depth);
    }

    /// Like `visit`, but an `if` that ends in `break` or `continue` goes on guarding the rest of the block.
    fn visit_in_block(&mut self, statement: &mut TypedExpr) {
        let matters = self.matters_below(statement);
        let (NodeKind::If { condition, then, otherwise }, true) = (&mut statement.kind, matters) else {
            return self.visit(statement);
        };
        let branch = self.branch(condition);
        let jumps = [always_jumps(then), always_jumps(otherwise)];
        self.visit_guarded(then, branch, true);
        self.visit_guarded(otherwise, branch, false);
        if jumps[0] != jumps[1] {
            self.guards.extend(branch.map(|branch| Guard { branch, needs: jumps[1] }));
        }
    }

    fn visit_guarded(&mut self, expr: &mut TypedExpr, branch: Option<usize>, needs: bool) {
        let depth = self.guards.len();
        self.guards.extend(branch.map(|branch| Guard { branch, needs }));
        self.visit(expr);
        self.guards.truncate(depth);
    }

    fn branch(&mut self, condition: &mut TypedExpr) -> Option<usize> {
        let value = self.value(condition)?;
        Some(self.wrap("_probe", condition, ProbeKind::Branch { condition: value }))
    }

    fn write(&mut self, variable: VarId, expr: &mut TypedExpr, guards: Vec<Guard>) {
        let constant = expr.as_bool();
        if let Some(value) = self.value(expr) {
            self.wrap("_probe", expr, ProbeKind::Write { variable: variable.0, value, constant, guards });
        }
    }

    fn order(&mut self, call: &mut TypedExpr) {
        let (at, mut arguments) = (call.at, Vec::new());
        let NodeKind::Builtin { builtin, args } = &mut call.kind else { return };
        for (parameter, arg) in builtin.parameters().iter().zip(args) {
            if SHOWN_ARGUMENTS.contains(&parameter.name) {
                arguments.extend(self.operand(arg, at).map(|value| (parameter.name, value)));
            } else {
                self.visit(arg);
            }
        }
        self.orders.insert(self.probes.len());
        let made = self.mark("_mark_call", ProbeKind::Order { arguments, guards: self.guards.clone() }, at);
        call.rewrite(|call| TypedExpr::after(vec![call], made));
    }

    fn call(&mut self, call: &mut TypedExpr) {
        let NodeKind::Call { function, args } = &mut call.kind else { return };
        let Some(orders) = self.function_orders[*function].clone() else {
            return args.iter_mut().for_each(|arg| self.visit(arg));
        };
        let mut arguments = Vec::new();
        for (parameter, arg) in self.program.functions[*function].parameters.iter().zip(args) {
            if self.followed.variables.contains(parameter) {
                arguments.extend(self.value(arg).map(|value| (parameter.0, value)));
            } else {
                self.visit(arg);
            }
        }
        self.orders.extend(&orders);
        let start =
            self.mark("_mark", ProbeKind::Call { arguments, orders, guards: self.guards.clone() }, call.at);
        call.rewrite(|call| TypedExpr::after(vec![start], call));
        self.wrap("_mark_after", call, ProbeKind::Return);
    }

    /// Whether it matters to an explanation that `expr` runs.
    fn matters(&self, expr: &TypedExpr) -> bool {
        expr.any(|part| match &part.kind {
            NodeKind::Call { function, .. } => {
                self.function_orders[*function].as_ref().is_some_and(|orders| !orders.is_empty())
            }
            NodeKind::Assign { var, .. } => self.followed.variables.contains(var),
            NodeKind::Break | NodeKind::Continue => self.loop_matters,
            _ => is_order(part),
        })
    }

    /// Whether `expr` chooses if code that matters runs.
    fn matters_below(&self, expr: &TypedExpr) -> bool {
        match &expr.kind {
            NodeKind::If { then, otherwise, .. } => self.matters(then) || self.matters(otherwise),
            NodeKind::Lazy { right, .. } => self.matters(right),
            _ => false,
        }
    }

    /// Adds a probe, and returns the statement that reports it.
    fn mark(&mut self, operation: &str, kind: ProbeKind, at: Location) -> TypedExpr {
        self.probes.push((kind, at));
        TypedExpr::operation(
            operation,
            vec![TypedExpr::int((self.probes.len() - 1) as f64, at)],
            Type::Void,
            at,
        )
    }

    /// Adds a probe that follows `expr`, and returns its index.
    fn wrap(&mut self, operation: &str, expr: &mut TypedExpr, kind: ProbeKind) -> usize {
        let (index, ty, at) = (self.probes.len(), expr.ty.clone(), expr.at);
        self.probes.push((kind, at));
        expr.rewrite(|value| {
            TypedExpr::operation(operation, vec![value, TypedExpr::int(index as f64, at)], ty, at)
        });
        index
    }
}

/// Whether `expr` places or cancels orders. The other calls that change the broker are its risk rules, which are hoisted.
fn is_order(expr: &TypedExpr) -> bool {
    let NodeKind::Builtin { builtin, .. } = expr.kind else { return false };
    builtin.flags.contains(BuiltinFlags::ORDERS) && !builtin.flags.contains(BuiltinFlags::HOISTED)
}

fn always_jumps(statement: &TypedExpr) -> bool {
    match &statement.kind {
        NodeKind::Block(items) => items.iter().any(always_jumps),
        kind => matches!(kind, NodeKind::Break | NodeKind::Continue),
    }
}
