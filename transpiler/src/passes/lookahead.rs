//! Tells which requests with `lookahead_on` can read a bar's final values before it closes.

use std::collections::{HashMap, HashSet};

use crate::ir::{Column, Expr, Kind, Program, Request, Subject, VarId};
use crate::types::Qualifier;

/// The field of the runtime's `Query` that marks such a request.
pub const NEEDS_FINAL_BAR: &str = "needs_final_bar";

/// Usual functions that read the current bar besides their arguments.
const READ_THE_BAR: [&str; 5] = ["ta.vwma", "ta.mfi", "ta.vwap", "ta.kc", "ta.kcw"];
/// Those that are known not to, like all of `math`.
const READ_ONLY_ARGUMENTS: [&str; 8] =
    ["na", "nz", "ta.sma", "ta.ema", "ta.rma", "ta.wma", "ta.rsi", "ta.stdev"];

/// Marks every request that is not proven harmless. The run then shows whether it changes a trade.
pub fn mark_requests(program: &mut Program) {
    let (mut suspects, values) = (HashSet::new(), fixed_values(program));
    let reading = Reading { values: &values, needs_proof: true };
    for body in program.bodies() {
        body.walk(&mut |part| {
            if let Kind::Request(request) = &part.kind
                && let Subject::Expr(subject) = &request.subject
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

fn may_look_ahead(request: &Request) -> bool {
    request.query.iter().any(|(name, value)| *name == "lookahead" && value.truth() != Some(false))
}

fn mark(expr: &mut Expr, is_suspect: &impl Fn(&Expr) -> bool) {
    expr.children_mut(|child| mark(child, is_suspect));
    let (is_marked, at) = (is_suspect(expr), expr.at);
    if let Kind::Request(request) = &mut expr.kind
        && is_marked
    {
        request.query.push((NEEDS_FINAL_BAR, Expr::bool(true, at)));
    }
}

/// The value of each variable that is never assigned again.
pub fn fixed_values(program: &Program) -> HashMap<VarId, &Expr> {
    let (mut values, mut assigned) = (HashMap::new(), Vec::new());
    for body in program.bodies() {
        body.walk(&mut |part| match &part.kind {
            Kind::Declare { var, value } => values.extend([(*var, &**value)]),
            Kind::Assign { var, .. } => assigned.push(var),
            _ => {}
        });
    }
    assigned.into_iter().for_each(|var| _ = values.remove(var));
    values
}

/// Works out how much of its bar an expression reads.
pub struct Reading<'a> {
    pub values: &'a HashMap<VarId, &'a Expr>,
    /// Otherwise, what is usually written to avoid looking ahead gets the benefit of the doubt.
    pub needs_proof: bool,
}

impl Reading<'_> {
    pub fn is_known_at_open(&self, expr: &Expr) -> bool {
        match &expr.kind {
            Kind::Price { column: Column::Named("open" | "time"), .. } => true,
            Kind::Price { .. } | Kind::History { .. } => self.is_past(expr),
            Kind::Block(items) => items.last().is_none_or(|last| self.is_known_at_open(last)),
            _ if expr.qualifier <= Qualifier::Simple => true,
            Kind::Var(var) => self.values.get(var).is_some_and(|value| self.is_past(value)),
            Kind::Call { .. } | Kind::Request(_) if self.needs_proof => false,
            Kind::Builtin { row, .. } if self.may_read_bar(row.name) => false,
            _ => {
                let (mut parts, mut known) = (0, true);
                expr.children(|child| {
                    parts += usize::from(child.qualifier > Qualifier::Simple);
                    known &= self.is_known_at_open(child);
                });
                parts > 0 && known
            }
        }
    }

    fn may_read_bar(&self, function: &str) -> bool {
        let is_proven = function.starts_with("math.") || READ_ONLY_ARGUMENTS.contains(&function);
        if self.needs_proof { !is_proven } else { READ_THE_BAR.contains(&function) }
    }

    /// Whether the value is an earlier bar's.
    fn is_past(&self, value: &Expr) -> bool {
        match &value.kind {
            Kind::Price { offset, .. } | Kind::History { offset, .. } => {
                offset.number().map_or(!self.needs_proof, |bars| bars >= 1.0)
            }
            Kind::Block(items) => items.last().is_some_and(|last| self.is_past(last)),
            _ => false,
        }
    }
}
