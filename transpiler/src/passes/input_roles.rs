//! Finds which inputs can change a strategy's orders, and which of those only choose its dates.

use std::collections::HashSet;

use super::effects::{EffectAnalysis, Effects};
use super::liveness::Liveness;
use super::lookahead::fixed_values;
use super::regions::Regions;
use crate::interface::{InputRole, Interface};
use crate::ir::{NodeKind, PriceColumn, TypedExpr, TypedProgram, VarId};
use crate::types::Qualifier;

pub fn input_roles(program: &TypedProgram, interface: &Interface) -> Vec<InputRole> {
    let date_variables =
        fixed_values(program).into_iter().filter(|(_, value)| is_date_of_bar(value, &HashSet::new()));
    let (date_variables, mut undated) = (date_variables.map(|(var, _)| var).collect(), program.clone());
    undated.bodies_mut().for_each(|body| remove_dates(body, &date_variables));
    let [all, beyond_dates] = [program, &undated].map(|program| inputs_reaching_orders(program, interface));
    let role = |input| match (all.contains(&input), beyond_dates.contains(&input)) {
        (false, _) => InputRole::Display,
        (true, false) => InputRole::Dates,
        (true, true) => InputRole::Trading,
    };
    (0..interface.inputs.len()).map(role).collect()
}

fn inputs_reaching_orders(program: &TypedProgram, interface: &Interface) -> HashSet<usize> {
    let analysis = EffectAnalysis::new(program, interface);
    let regions = Regions::new(program, &analysis);
    let mut liveness = Liveness::new(&analysis, &regions, Effects::ORDERS);
    liveness.mark_needed(&program.main, None);
    liveness.inputs
}

/// Replaces each fixed date, and each comparison of the bar's date with a fixed value, by a constant. A
/// timestamp built from the bar's own date is a time of day or a season, which is trading logic, so it stays.
fn remove_dates(expr: &mut TypedExpr, date_variables: &HashSet<VarId>) {
    let is_fixed = |part: &TypedExpr| part.qualifier <= Qualifier::Simple;
    let is_date = match expr.builtin() {
        Some(("timestamp", args)) => args.iter().all(is_fixed),
        Some((name, [left, right]))
            if ["_lt", "_le", "_gt", "_ge"].iter().any(|test| name.starts_with(test)) =>
        {
            (is_date_of_bar(left, date_variables) && is_fixed(right))
                || (is_fixed(left) && is_date_of_bar(right, date_variables))
        }
        _ => false,
    };
    if is_date {
        *expr = TypedExpr::na(&expr.ty, expr.at);
    } else {
        expr.children_mut(|child| remove_dates(child, date_variables));
    }
}

fn is_date_of_bar(expr: &TypedExpr, date_variables: &HashSet<VarId>) -> bool {
    match &expr.kind {
        NodeKind::Price { column, .. } => *column == PriceColumn::Named("time"),
        NodeKind::Builtin { builtin, .. } => {
            ["year", "time_close", "time_tradingday"].contains(&builtin.name)
        }
        NodeKind::Var(var) => date_variables.contains(var),
        _ => false,
    }
}
