//! Compiles code that depends only on signals, but has no kernel, as a script that the graph runs bar by bar.

use std::collections::BTreeSet;

use super::expressions::single_or_tuple;
use super::graph::{as_number, call_marker, number_columns, signal_operation};
use super::statements::{CodeStatement, in_order};
use super::{Lifted, SignalPass, column_types};
use crate::ir::{ColumnKind, NodeKind, TypedExpr, VarId};
use crate::passes::usage::Usage;
use crate::sources::Location;
use crate::types::Type;

/// Each loop takes a while to compile. Past this many, code stays with the decisions.
const MAX_LOOPS: usize = 40;

impl SignalPass<'_> {
    pub(super) fn has_room_for_loop(&self) -> bool {
        self.program.slices.len() < self.source.slices.len() + MAX_LOOPS
    }

    pub(super) fn can_loop(&self, code: &TypedExpr, follows_fallible_code: bool) -> bool {
        let is_value = column_types(&code.ty).is_some() && !matches!(code.kind, NodeKind::Tuple(_));
        if !(is_value && self.runs_on_every_bar() && self.has_room_for_loop()) {
            return false;
        }
        let usage = Usage::of(code, self.analysis);
        self.depends_only_on_signals(&usage)
            && usage.assigned_outside().next().is_none()
            && !(usage.makes_request || (follows_fallible_code && usage.can_fail()))
    }

    pub(super) fn loop_of_expression(&mut self, code: TypedExpr) -> Lifted {
        let (ty, at) = (code.ty.clone(), code.at);
        let types = column_types(&ty).unwrap_or_default();
        let results: Vec<_> = types.iter().map(|ty| self.program.add_local("result", ty)).collect();
        self.calls += u32::from(Usage::of(&code, self.analysis).can_fail());
        let (statement, _) = self.with_declarations(0, TypedExpr::unpack(results.clone(), code));
        single_or_tuple(self.add_loop(vec![statement], &results, at), &ty)
    }

    /// Adds a loop that runs `statements`, and returns the signals of the variables in `outputs`.
    pub(super) fn add_loop(
        &mut self,
        statements: Vec<CodeStatement>,
        outputs: &[VarId],
        at: Location,
    ) -> Vec<Lifted> {
        let can_fail = statements.iter().any(|statement| statement.call.is_some());
        let mut body = in_order(statements, |call, at| Some(call_marker("_begin_call", call, at)));
        body.iter_mut().for_each(|statement| self.read_prices_from_columns(statement));
        let columns = number_columns(&mut body);
        let types: Vec<_> = outputs.iter().map(|var| self.program.variables[var.0].ty.clone()).collect();
        for ((&var, ty), position) in outputs.iter().zip(&types).zip(columns[0].len()..) {
            let column =
                TypedExpr::new(NodeKind::Column { kind: ColumnKind::Numbers, position }, Type::Float, at);
            body.push(TypedExpr::operation(
                "_store",
                vec![column, as_number(TypedExpr::series(var, ty, at))],
                Type::Void,
                at,
            ));
        }
        let inputs = body.iter().flat_map(|statement| self.analysis.summary(statement).inputs).collect();
        let mut args = Vec::from(script_and_inputs(self.program.slices.len(), &inputs, at));
        let read = |var: VarId| TypedExpr::series(var, &self.program.variables[var.0].ty, at);
        args.extend(columns.map(|columns| TypedExpr::tuple(columns.into_iter().map(read).collect(), at)));
        args.push(TypedExpr::bool(can_fail, at));
        self.program.slices.push(body);
        let call = signal_operation("_run_loop", args, at);
        let first = if can_fail { self.add_fallible(call, false)[0] } else { self.add(call) };
        self.outputs(first, &types, at)
    }

    /// A loop that reads only columns need not move from bar to bar.
    fn read_prices_from_columns(&mut self, expr: &mut TypedExpr) {
        if matches!(expr.kind, NodeKind::Price { .. }) && expr.is_trivial() {
            let price = self.lift(expr);
            *expr = self.code(price, &expr.ty, expr.at);
        }
        expr.children_mut(|child| self.read_prices_from_columns(child));
    }
}

/// The arguments that identify a slice, and the inputs that it reads.
pub(super) fn script_and_inputs(slice: usize, inputs: &BTreeSet<usize>, at: Location) -> [TypedExpr; 2] {
    let slots = inputs.iter().map(|&slot| TypedExpr::int(slot as f64, at)).collect();
    [TypedExpr::new(NodeKind::Slice(slice), Type::Runtime("NewScript"), at), TypedExpr::tuple(slots, at)]
}
