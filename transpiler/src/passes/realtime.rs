//! Finds what can make a script's orders or alerts differ between a live run and a backtest.

use std::collections::HashSet;

use pineforge_syntax::ast::Persistence;

use super::effects::{EffectAnalysis, Effects};
use super::liveness::Liveness;
use super::lookahead::NEEDS_FINAL_BAR;
use super::regions::Regions;
use crate::interface::{Constant, Interface, Lookahead, ScriptKind};
use crate::ir::{NodeKind, RequestCall, RequestSubject, TypedExpr, TypedProgram};
use crate::sources::{Location, Problem};

const LAST_BAR: &str = "a backtest has one last bar, but each live bar is the last";
const ON_TICKS: &str = "on a stream it runs on each tick, which a backtest never sees";

/// The built-ins whose value on a live bar is not the one that a later backtest gives, and why.
const VARIABLES: [(&str, &str); 8] = [
    ("barstate.isrealtime", "it is true on live bars, and never in a backtest"),
    ("barstate.ishistory", "it is false on live bars, and never in a backtest"),
    ("barstate.islast", LAST_BAR),
    ("barstate.islastconfirmedhistory", "it marks the end of the warm-up, and not the last bar"),
    ("last_bar_index", LAST_BAR),
    ("last_bar_time", LAST_BAR),
    ("chart.right_visible_bar_time", "it stays at the end of the warm-up"),
    ("timenow", "it is the clock on live bars, but one fixed time in a backtest"),
];

const SETTINGS: [(&str, &str); 4] = [
    ("calc_on_every_tick", ON_TICKS),
    ("calc_on_every_history_tick", ON_TICKS),
    (
        "calc_on_order_fills",
        "on a stream it runs at each fill, without the final prices that a backtest shows it",
    ),
    ("calc_bars_count", "a live run keeps its first bar, while a backtest counts back from its last"),
];

/// Returns one warning for each cause, and whether a request that orders or alerts depend on looks ahead.
/// `lint_warnings` tell where that is certain.
pub fn differences(
    program: &TypedProgram,
    interface: &Interface,
    (analysis, regions): (&EffectAnalysis, &Regions),
    lint_warnings: &[Problem],
) -> (Vec<Problem>, Lookahead) {
    let is_strategy = interface.kind == ScriptKind::Strategy;
    let mut search = DifferenceSearch {
        program,
        is_strategy,
        lint_warnings,
        seen: HashSet::new(),
        causes: Vec::new(),
        lookahead: Lookahead::None,
    };
    // Most scripts have no cause at all, and need no further analysis.
    program.bodies().for_each(|body| body.walk(&mut |part| search.inspect(part)));
    if !search.causes.is_empty() {
        (search.causes, search.lookahead) = (Vec::new(), Lookahead::None);
        let mut liveness = Liveness::new(analysis, regions, Effects::ORDERS | Effects::ALERTS);
        liveness.mark_needed(&program.main, None);
        let mut needed = program.main.clone();
        liveness.remove_dead(&mut needed);
        needed.iter().for_each(|statement| search.visit(statement));
    }
    for (name, reason) in SETTINGS.into_iter().filter(|_| is_strategy) {
        let is_on = |value: &Constant| matches!(value, Constant::Bool(true) | Constant::Number(1.0..));
        if interface.settings.iter().any(|(setting, value)| setting == name && is_on(value)) {
            search.add(name, reason, program.declared_at);
        }
    }
    let warning = |(name, reason, at): (&str, &str, Location)| {
        let message = format!("this script can act differently live, because of `{name}`");
        Problem::warning("live_differs", at, message).label(reason)
    };
    (search.causes.into_iter().map(warning).collect(), search.lookahead)
}

struct DifferenceSearch<'a> {
    program: &'a TypedProgram,
    is_strategy: bool,
    lint_warnings: &'a [Problem],
    /// The functions and, marked as true, the slices that have been visited.
    seen: HashSet<(bool, usize)>,
    causes: Vec<(&'static str, &'static str, Location)>,
    lookahead: Lookahead,
}

impl DifferenceSearch<'_> {
    /// Inspects `expr`, and the functions and slices that it runs.
    fn visit(&mut self, expr: &TypedExpr) {
        let (program, mut unvisited) = (self.program, vec![expr]);
        while let Some(body) = unvisited.pop() {
            body.walk(&mut |part| {
                self.inspect(part);
                match &part.kind {
                    &NodeKind::Call { function, .. } if self.seen.insert((false, function)) => {
                        unvisited.push(&program.functions[function].body)
                    }
                    NodeKind::Request(request) => {
                        if let RequestSubject::Slice(slice) = request.subject
                            && self.seen.insert((true, slice))
                        {
                            unvisited.extend(&program.slices[slice]);
                        }
                    }
                    _ => {}
                }
            });
        }
    }

    fn inspect(&mut self, expr: &TypedExpr) {
        match &expr.kind {
            NodeKind::Builtin { builtin, args }
                if builtin.name == "alert" && !self.is_strategy && !waits_for_close(&args[1]) =>
            {
                self.add(
                    "alert",
                    "on a stream it can fire on a tick that the bar's close does not confirm",
                    expr.at,
                );
            }
            NodeKind::Builtin { builtin, .. } => {
                if let Some(&(name, reason)) = VARIABLES.iter().find(|(name, _)| *name == builtin.name) {
                    self.add(name, reason, expr.at);
                }
            }
            // A strategy runs on ticks only by a setting, which has its own warning.
            NodeKind::Declare { var, .. }
                if !self.is_strategy && self.program.variables[var.0].persistence == Persistence::Varip =>
            {
                self.add("varip", "it keeps what each tick does to it, and a backtest has no ticks", expr.at);
            }
            NodeKind::Request(request) => self.inspect_request(request, expr.at),
            _ => {}
        }
    }

    fn inspect_request(&mut self, request: &RequestCall, at: Location) {
        let argument =
            |name: &str| request.query.iter().find(|(field, _)| *field == name).map(|(_, value)| value);
        if let Some(lookahead) = argument("lookahead").filter(|_| argument(NEEDS_FINAL_BAR).is_some()) {
            let is_certain = self
                .lint_warnings
                .iter()
                .any(|warning| (warning.code, warning.at) == ("lookahead", lookahead.at));
            self.lookahead =
                self.lookahead.max(if is_certain { Lookahead::Certain } else { Lookahead::Possible });
            self.add(
                "lookahead_on",
                "a live run cannot show the final values of a bar that has not closed",
                at,
            );
        }
        if argument("calc_bars_count")
            .is_some_and(|count| !matches!(count.kind, NodeKind::Const(Constant::Na)))
        {
            self.add(SETTINGS[3].0, SETTINGS[3].1, at);
        }
    }

    fn add(&mut self, name: &'static str, reason: &'static str, at: Location) {
        if self.causes.iter().all(|cause| cause.0 != name) {
            self.causes.push((name, reason, at));
        }
    }
}

fn waits_for_close(frequency: &TypedExpr) -> bool {
    matches!(&frequency.kind, NodeKind::Const(Constant::Text(text)) if text == "once_per_bar_close")
}
