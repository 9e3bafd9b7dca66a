//! Which inputs can change a strategy's orders, and which of those only choose its dates.

use std::collections::HashSet;

use super::effects::{Analysis, Effects};
use super::liveness::Liveness;
use super::lookahead::fixed_values;
use super::regions::Regions;
use crate::interface::{InputRole, Interface};
use crate::ir::{Column, Expr, Kind, Program, VarId};
use crate::types::Qualifier;

pub fn input_roles(program: &Program, interface: &Interface) -> Vec<InputRole> {
    let clocks =
        fixed_values(program).into_iter().filter(|(_, value)| is_date_of_bar(value, &HashSet::new()));
    let (clocks, mut undated) = (clocks.map(|(var, _)| var).collect(), program.clone());
    undated.bodies_mut().for_each(|body| remove_dates(body, &clocks));
    let [all, beyond_dates] = [program, &undated].map(|program| reaching_orders(program, interface));
    let role = |input| match (all.contains(&input), beyond_dates.contains(&input)) {
        (false, _) => InputRole::Display,
        (true, false) => InputRole::Dates,
        (true, true) => InputRole::Trading,
    };
    (0..interface.inputs.len()).map(role).collect()
}

fn reaching_orders(program: &Program, interface: &Interface) -> HashSet<usize> {
    let analysis = Analysis::new(program, interface);
    let regions = Regions::new(program, &analysis);
    let mut liveness = Liveness::new(&analysis, &regions, Effects::ORDERS);
    liveness.settle(&program.main, None);
    liveness.inputs
}

/// Replaces each fixed date, and each comparison of the bar's date with a fixed value, by a constant.
/// A timestamp in the bar's own year is a time of day or a season, which is part of a strategy.
fn remove_dates(expr: &mut Expr, clocks: &HashSet<VarId>) {
    let is_fixed = |part: &Expr| part.qualifier <= Qualifier::Simple;
    let is_date = match expr.builtin() {
        Some(("timestamp", args)) => args.iter().all(is_fixed),
        Some((name, [left, right]))
            if ["_lt", "_le", "_gt", "_ge"].iter().any(|test| name.starts_with(test)) =>
        {
            (is_date_of_bar(left, clocks) && is_fixed(right))
                || (is_fixed(left) && is_date_of_bar(right, clocks))
        }
        _ => false,
    };
    if is_date {
        *expr = Expr::na(&expr.ty, expr.at);
    } else {
        expr.children_mut(|child| remove_dates(child, clocks));
    }
}

fn is_date_of_bar(expr: &Expr, clocks: &HashSet<VarId>) -> bool {
    match &expr.kind {
        Kind::Price { column, .. } => *column == Column::Named("time"),
        Kind::Builtin { row, .. } => ["year", "time_close", "time_tradingday"].contains(&row.name),
        Kind::Var(var) => clocks.contains(var),
        _ => false,
    }
}
