//! Finds the requests with `lookahead_on` that can read a bar's final values before it closes.

use std::collections::{HashMap, HashSet};

use crate::ir::{NodeKind, PriceColumn, RequestCall, RequestSubject, TypedExpr, TypedProgram, VarId};
use crate::types::Qualifier;

/// The field of the runtime's `Query` that marks such a request.
pub const NEEDS_FINAL_BAR: &str = "needs_final_bar";

/// Common functions that read the current bar as well as their arguments.
const READ_CURRENT_BAR: [&str; 5] = ["ta.vwma", "ta.mfi", "ta.vwap", "ta.kc", "ta.kcw"];
/// Functions that are known to read only their arguments, as all of `math` does too.
const READ_ONLY_ARGUMENTS: [&str; 8] =
    ["na", "nz", "ta.sma", "ta.ema", "ta.rma", "ta.wma", "ta.rsi", "ta.stdev"];

/// Marks every request that is not proven free of look-ahead. The run then shows whether it changes a trade.
pub fn mark_requests(program: &mut TypedProgram) {
    let (mut suspects, values) = (HashSet::new(), fixed_values(program));
    let reading = BarReadAnalysis { values: &values, needs_proof: true };
    for body in program.bodies() {
        body.walk(&mut |part| {
            if let NodeKind::Request(request) = &part.kind
                && let RequestSubject::Expr(subject) = &request.subject
                && may_look_ahead(request)
                && !reading.is_known_at_open(subject)
            {
                suspects.insert(part.at);
            }
        });
    }
    if !suspects.is_empty() {
        program.bodies_mut().for_each(|body| mark(body, &|request| suspects.contains(&request.at)));
    }
}

fn may_look_ahead(request: &RequestCall) -> bool {
    request.query.iter().any(|(name, value)| *name == "lookahead" && value.as_bool() != Some(false))
}

fn mark(expr: &mut TypedExpr, is_suspect: &impl Fn(&TypedExpr) -> bool) {
    expr.children_mut(|child| mark(child, is_suspect));
    let (is_marked, at) = (is_suspect(expr), expr.at);
    if let NodeKind::Request(request) = &mut expr.kind
        && is_marked
    {
        request.query.push((NEEDS_FINAL_BAR, TypedExpr::bool(true, at)));
    }
}

/// The value of each variable that is never assigned again.
pub fn fixed_values(program: &TypedProgram) -> HashMap<VarId, &TypedExpr> {
    let (mut values, mut assigned) = (HashMap::new(), Vec::new());
    for body in program.bodies() {
        body.walk(&mut |part| match &part.kind {
            NodeKind::Declare { var, value } => values.extend([(*var, &**value)]),
            NodeKind::Assign { var, .. } => assigned.push(var),
            _ => {}
        });
    }
    assigned.into_iter().for_each(|var| _ = values.remove(var));
    values
}

/// Decides whether an expression reads only what is known when its bar opens.
pub struct BarReadAnalysis<'a> {
    pub values: &'a HashMap<VarId, &'a TypedExpr>,
    /// Whether doubtful code counts as looking ahead. If false, the usual ways to avoid look-ahead are trusted.
    pub needs_proof: bool,
}

impl BarReadAnalysis<'_> {
    pub fn is_known_at_open(&self, expr: &TypedExpr) -> bool {
        match &expr.kind {
            NodeKind::Price { column: PriceColumn::Named("open" | "time"), .. } => true,
            NodeKind::Price { .. } | NodeKind::History { .. } => self.is_past(expr),
            NodeKind::Block(items) => items.last().is_none_or(|last| self.is_known_at_open(last)),
            _ if expr.qualifier <= Qualifier::Simple => true,
            NodeKind::Var(var) => self.values.get(var).is_some_and(|value| self.is_past(value)),
            NodeKind::Call { .. } | NodeKind::Request(_) if self.needs_proof => false,
            NodeKind::Builtin { builtin, .. } if self.may_read_bar(builtin.name) => false,
            _ => {
                let (mut parts, mut all_known) = (0, true);
                expr.children(|child| {
                    parts += usize::from(child.qualifier > Qualifier::Simple);
                    all_known &= self.is_known_at_open(child);
                });
                parts > 0 && all_known
            }
        }
    }

    fn may_read_bar(&self, function: &str) -> bool {
        let is_proven = function.starts_with("math.") || READ_ONLY_ARGUMENTS.contains(&function);
        if self.needs_proof { !is_proven } else { READ_CURRENT_BAR.contains(&function) }
    }

    /// Whether the value is an earlier bar's.
    fn is_past(&self, value: &TypedExpr) -> bool {
        match &value.kind {
            NodeKind::Price { offset, .. } | NodeKind::History { offset, .. } => {
                offset.number().map_or(!self.needs_proof, |bars| bars >= 1.0)
            }
            NodeKind::Block(items) => items.last().is_some_and(|last| self.is_past(last)),
            _ => false,
        }
    }
}
