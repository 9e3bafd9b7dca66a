//! Warnings about code that makes a backtest misleading, or makes it fail.

use std::collections::HashMap;

use super::lookahead::{BarReadAnalysis, fixed_values};
use crate::builtins::BuiltinFlags;
use crate::interface::{Constant, Interface, ScriptKind};
use crate::ir::{NodeKind, RequestSubject, TypedExpr, TypedProgram, VarId};
use crate::sources::Problem;
use crate::types::Qualifier;

pub fn warnings(program: &TypedProgram, interface: &Interface) -> Vec<Problem> {
    let mut lint = Lint::new(program, interface);
    program.bodies().for_each(|body| lint.visit(body, false));
    let sets_commission =
        |(name, value): &(String, Constant)| name == "commission_value" && *value != Constant::Number(0.0);
    if interface.kind == ScriptKind::Strategy && !interface.settings.iter().any(sets_commission) {
        let problem =
            Problem::warning("no_commission", program.declared_at, "this strategy pays no commission");
        lint.problems
            .push(problem.hint("real results will be worse: set `commission_value`, and perhaps `slippage`"));
    }
    lint.problems.retain(|problem| problem.at.file == 0);
    lint.problems
}

struct Lint<'a> {
    interface: &'a Interface,
    /// The value of each variable that is never assigned again.
    values: HashMap<VarId, &'a TypedExpr>,
    /// How many uses of each variable might change an array's size, or pass the array elsewhere.
    other_uses: HashMap<VarId, i32>,
    /// For each function, the name of one stateful indicator that it calls, if there is any.
    indicators: Vec<Option<&'static str>>,
    problems: Vec<Problem>,
}

impl<'a> Lint<'a> {
    fn new(program: &'a TypedProgram, interface: &'a Interface) -> Self {
        let (values, other_uses) = (fixed_values(program), HashMap::new());
        let mut lint = Self { interface, values, other_uses, indicators: Vec::new(), problems: Vec::new() };
        for body in program.bodies() {
            body.walk(&mut |part| match &part.kind {
                NodeKind::Var(var) => *lint.other_uses.entry(*var).or_default() += 1,
                NodeKind::Builtin { builtin, args } if keeps_size(builtin.name, builtin.flags) => {
                    if let Some(NodeKind::Var(var)) = args.first().map(|array| &array.kind) {
                        *lint.other_uses.entry(*var).or_default() -= 1;
                    }
                }
                _ => {}
            });
        }
        for function in &program.functions {
            let mut indicator = None;
            function.body.walk(&mut |part| indicator = indicator.or(lint.indicator(part)));
            lint.indicators.push(indicator);
        }
        lint
    }

    fn visit(&mut self, expr: &TypedExpr, conditional: bool) {
        let warnings_here = [self.look_ahead(expr), self.heikin_ashi(expr), self.bad_index(expr)];
        self.problems.extend(warnings_here.into_iter().flatten());
        if let Some(indicator) = self.indicator(expr).filter(|_| conditional) {
            let problem = Problem::warning(
                "conditional_call",
                expr.at,
                format!("`{indicator}` is not called on every bar"),
            );
            let problem = problem.label("it sees only the bars on which this runs");
            self.problems
                .push(problem.hint("compute it into a variable at the top level, and use that here"));
        }
        // After a condition that varies, the remaining children run on only some bars.
        let mut skippable = conditional;
        expr.children(|child| {
            self.visit(child, skippable && !matches!(expr.kind, NodeKind::Request(_)));
            skippable |= matches!(expr.kind, NodeKind::If { .. } | NodeKind::Lazy { .. })
                && child.qualifier == Qualifier::Series
                && is_condition(expr, child);
        });
    }

    fn indicator(&self, expr: &TypedExpr) -> Option<&'static str> {
        match &expr.kind {
            NodeKind::Builtin { builtin, .. }
                if builtin.has_state() && (builtin.name.starts_with("ta.") || builtin.name == "math.sum") =>
            {
                Some(builtin.name)
            }
            NodeKind::Call { function, .. } => self.indicators[*function],
            _ => None,
        }
    }

    fn look_ahead(&self, expr: &TypedExpr) -> Option<Problem> {
        let NodeKind::Request(request) = &expr.kind else { return None };
        let RequestSubject::Expr(subject) = &request.subject else { return None };
        let (_, lookahead) = request
            .query
            .iter()
            .find(|(name, value)| *name == "lookahead" && value.as_bool() == Some(true))?;
        (!BarReadAnalysis { values: &self.values, needs_proof: false }.is_known_at_open(subject)).then(|| {
            Problem::warning(
                "lookahead",
                lookahead.at,
                "`lookahead_on` without an offset lets the script see the future",
            )
            .label("each bar gets the final value of a period that has not ended")
            .hint("request the previous period, as in `close[1]`, or use `barmerge.lookahead_off`")
            .replacing("barmerge.lookahead_on", "barmerge.lookahead_off")
        })
    }

    fn heikin_ashi(&self, expr: &TypedExpr) -> Option<Problem> {
        let (name, _) = expr.builtin()?;
        (name == "ticker.heikinashi" && self.interface.kind == ScriptKind::Strategy).then(|| {
            Problem::warning(
                "heikin_ashi",
                expr.at,
                "Heikin Ashi prices are averages at which nobody could trade",
            )
            .hint(
                "orders still fill at real prices: do not use these as limits or stops, or to judge a profit",
            )
        })
    }

    fn bad_index(&self, expr: &TypedExpr) -> Option<Problem> {
        let ("array.get" | "array.set" | "array.remove", [array, index, ..]) = expr.builtin()? else {
            return None;
        };
        let position = index.number()?.trunc();
        let message = if position < 0.0 && self.interface.version < 6 {
            "a negative index needs Pine v6".to_owned()
        } else {
            let size = self.fixed_size(array).filter(|&size| position >= size || position < -size)?;
            format!("index {position} is out of range: this array always has {size} items")
        };
        Some(Problem::warning("index_out_of_range", index.at, message).label("the run ends if it gets here"))
    }

    fn fixed_size(&self, array: &TypedExpr) -> Option<f64> {
        let made = match array.kind {
            NodeKind::Var(var) if self.other_uses[&var] == 0 => self.values.get(&var)?,
            _ => array,
        };
        match made.builtin()? {
            (name, [size, ..]) if name.starts_with("array.new") => size.number(),
            ("array.from", args) => Some(
                args.iter()
                    .map(|arg| if let NodeKind::Tuple(items) = &arg.kind { items.len() } else { 1 })
                    .sum::<usize>() as f64,
            ),
            _ => None,
        }
    }
}

fn is_condition(choice: &TypedExpr, part: &TypedExpr) -> bool {
    matches!(&choice.kind, NodeKind::If { condition, .. } | NodeKind::Lazy { left: condition, .. } if std::ptr::eq(&**condition, part))
}

fn keeps_size(name: &str, flags: BuiltinFlags) -> bool {
    name.starts_with("array.")
        && name != "array.slice"
        && (name == "array.set" || !flags.contains(BuiltinFlags::WRITES))
}
