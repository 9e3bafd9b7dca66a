//! The effects analysis: what each expression depends on, and what it does besides giving its value.

use std::collections::BTreeSet;

use pineforge_syntax::ast::Persistence;

use super::lookahead::NEEDS_FINAL_BAR;
use crate::builtins::{Builtin, BuiltinFlags};
use crate::interface::{Constant, Interface};
use crate::ir::{LoopHeader, NodeKind, PriceColumn, RequestSubject, TypedExpr, TypedProgram, VarId};
use crate::types::{Qualifier, Type};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Effects: u16 {
        /// Can end the run, other than by passing one of pineforge's own limits, such as the depth of a history.
        const FAILS = 1;
        /// Changes a collection or an object.
        const WRITES = 1 << 1;
        /// Reads the broker.
        const ACCOUNT = 1 << 2;
        /// Changes the broker.
        const ORDERS = 1 << 3;
        /// Makes or changes a drawing.
        const DRAWS = 1 << 4;
        /// Reads a drawing, or can fail depending on one.
        const READS_DRAWINGS = 1 << 5;
        const OUTPUT = 1 << 6;
        /// Gives a variable a new value, or leaves a loop.
        const ASSIGNS = 1 << 7;
        /// Can change from bar to bar.
        const SERIES = 1 << 8;
        /// Depends on more than the bars and inputs: `varip`, random numbers, requests that look ahead, and
        /// calls that add a warning to the results or can stall.
        const VOLATILE = 1 << 9;
        /// Raises an alert, which is also `OUTPUT`.
        const ALERTS = 1 << 10;

        /// The effects that make evaluating an expression observable, even if its value is dropped.
        const OBSERVABLE = Self::FAILS.bits() | Self::WRITES.bits() | Self::ORDERS.bits() | Self::DRAWS.bits()
            | Self::OUTPUT.bits() | Self::ASSIGNS.bits();
        /// The effects that keep code from being a signal, and so from running ahead of the script.
        const DECISION = Self::ACCOUNT.bits() | Self::ORDERS.bits() | Self::DRAWS.bits() | Self::READS_DRAWINGS.bits()
            | Self::OUTPUT.bits() | Self::VOLATILE.bits();
    }
}

#[derive(Clone, Default)]
pub struct EffectSummary {
    pub effects: Effects,
    pub reads: BTreeSet<VarId>,
    /// Those of `reads` whose history is read.
    pub history_reads: BTreeSet<VarId>,
    pub inputs: BTreeSet<usize>,
    /// How many pieces of state the expression owns: stateful built-ins, history reads and persistent variables.
    pub state: usize,
}

pub struct EffectAnalysis {
    /// The summary of each function, with only the globals among its reads.
    pub functions: Vec<EffectSummary>,
    /// The summary of each slice that has been extracted so far.
    pub slices: Vec<EffectSummary>,
    /// The smallest value that each input can be given.
    minimums: Vec<f64>,
    persistence: Vec<Persistence>,
}

impl EffectAnalysis {
    pub fn new(program: &TypedProgram, interface: &Interface) -> Self {
        let minimums = interface.inputs.iter().map(|input| {
            let number =
                |value: &Constant| if let Constant::Number(number) = value { *number } else { f64::MIN };
            let allowed = input.min.or(input.options.iter().map(number).reduce(f64::min));
            allowed.unwrap_or(f64::MIN).min(number(&input.default))
        });
        let mut analysis = Self {
            functions: Vec::new(),
            slices: Vec::new(),
            minimums: minimums.collect(),
            persistence: program.variables.iter().map(|variable| variable.persistence).collect(),
        };
        for function in &program.functions {
            let mut summary = analysis.summary(&function.body);
            summary.reads.retain(|var| program.variables[var.0].global);
            summary.history_reads.retain(|var| program.variables[var.0].global);
            summary.effects -= Effects::ASSIGNS;
            analysis.functions.push(summary);
        }
        program.slices.iter().for_each(|slice| analysis.add_slice(slice));
        analysis
    }

    pub fn add_slice(&mut self, statements: &[TypedExpr]) {
        let mut whole = EffectSummary::default();
        for EffectSummary { effects, inputs, .. } in
            statements.iter().map(|statement| self.summary(statement))
        {
            whole.effects |= effects;
            whole.inputs.extend(inputs);
        }
        self.slices.push(whole);
    }

    pub fn summary(&self, expr: &TypedExpr) -> EffectSummary {
        let mut summary = EffectSummary::default();
        expr.walk(&mut |part| {
            summary.effects |= self.node_effects(part);
            let mut state = 0;
            match &part.kind {
                NodeKind::Var(var) => summary.reads.extend([var]),
                NodeKind::History { var, .. } => {
                    summary.reads.insert(*var);
                    summary.history_reads.insert(*var);
                    state = 1;
                }
                NodeKind::Input(input) | NodeKind::Price { column: PriceColumn::Input(input), .. } => {
                    summary.inputs.extend([input])
                }
                NodeKind::Call { function, .. } => {
                    let callee = &self.functions[*function];
                    summary.reads.extend(&callee.reads);
                    summary.history_reads.extend(&callee.history_reads);
                    summary.inputs.extend(&callee.inputs);
                    state = callee.state;
                }
                NodeKind::Request(request) => {
                    if let RequestSubject::Slice(slice) = request.subject {
                        summary.inputs.extend(&self.slices[slice].inputs);
                    }
                }
                NodeKind::Builtin { builtin, .. } => state = usize::from(builtin.has_state()),
                NodeKind::Declare { var, .. } => state = usize::from(self.persists(*var)),
                _ => {}
            }
            summary.state = summary.state.saturating_add(state);
        });
        summary
    }

    pub fn effects(&self, expr: &TypedExpr) -> Effects {
        let mut effects = Effects::empty();
        expr.walk(&mut |part| effects |= self.node_effects(part));
        effects
    }

    /// Returns the effects of this node, not counting those of its children.
    pub fn node_effects(&self, expr: &TypedExpr) -> Effects {
        let when = |condition: bool, effects| if condition { effects } else { Effects::empty() };
        let effects = match &expr.kind {
            NodeKind::Builtin { builtin, args } => self.builtin_effects(builtin, args, &expr.ty),
            NodeKind::Call { function, .. } => self.functions[*function].effects,
            NodeKind::Request(request) => {
                let inside = match request.subject {
                    RequestSubject::Slice(slice) => self.slices[slice].effects & Effects::VOLATILE,
                    RequestSubject::Expr(_) => Effects::empty(),
                };
                // The account simulation hides future bars, so such a request has other values there.
                let looks_ahead = request.query.iter().any(|(name, _)| *name == NEEDS_FINAL_BAR);
                Effects::FAILS | inside | when(looks_ahead, Effects::VOLATILE)
            }
            NodeKind::Price { offset, .. } | NodeKind::History { offset, .. } => {
                when(!self.is_at_least(offset, 0.0), Effects::FAILS)
            }
            NodeKind::Field { .. } => Effects::FAILS,
            NodeKind::SetField { .. } => Effects::FAILS | Effects::WRITES,
            // In practice a string reaches the length limit only by accumulating, so a concatenation counts
            // as able to fail only when it is assigned.
            NodeKind::Assign { value, .. } => {
                let grows = value.builtin().is_some_and(|(name, _)| name == "_concat");
                Effects::ASSIGNS | when(grows, Effects::FAILS)
            }
            NodeKind::Break | NodeKind::Continue => Effects::ASSIGNS,
            NodeKind::Declare { var, .. } => {
                when(self.persistence(*var) == Persistence::Varip, Effects::VOLATILE)
            }
            NodeKind::New { varip_fields, .. } => when(*varip_fields != 0, Effects::VOLATILE),
            NodeKind::Loop { header, .. } => {
                let may_not_end = match header {
                    LoopHeader::While(_) => true,
                    LoopHeader::Range { step, .. } => step.number().is_none_or(|step| step == 0.0),
                    LoopHeader::Each { .. } => false,
                };
                when(may_not_end, Effects::FAILS)
            }
            NodeKind::Const(_)
            | NodeKind::Input(_)
            | NodeKind::Var(_)
            | NodeKind::Tuple(_)
            | NodeKind::Destructure { .. }
            | NodeKind::Block(_)
            | NodeKind::If { .. }
            | NodeKind::Lazy { .. }
            | NodeKind::Cached(_)
            | NodeKind::Column { .. }
            | NodeKind::Source(_)
            | NodeKind::Slice(_) => Effects::empty(),
        };
        effects | when(expr.qualifier > Qualifier::Simple, Effects::SERIES)
    }

    fn builtin_effects(&self, builtin: &Builtin, args: &[TypedExpr], result: &Type) -> Effects {
        let mut effects = Effects::empty();
        effects.set(Effects::FAILS, builtin.name != "_concat" && self.can_fail(builtin, args));
        effects.set(Effects::ACCOUNT, builtin.flags.contains(BuiltinFlags::ACCOUNT));
        effects.set(Effects::ORDERS, builtin.flags.contains(BuiltinFlags::ORDERS));
        effects.set(Effects::OUTPUT, builtin.flags.contains(BuiltinFlags::OUTPUT));
        effects.set(Effects::ALERTS, matches!(builtin.name, "alert" | "alertcondition"));
        effects.set(Effects::VOLATILE, builtin.flags.intersects(BuiltinFlags::WARNS | BuiltinFlags::SLOW));
        if builtin.flags.contains(BuiltinFlags::DRAWS) {
            let changes =
                *result == Type::Void || builtin.name.ends_with(".new") || builtin.name.ends_with(".copy");
            effects.set(Effects::DRAWS, changes);
            effects.set(Effects::READS_DRAWINGS, !changes || effects.contains(Effects::FAILS));
        } else {
            effects.set(Effects::WRITES, builtin.flags.contains(BuiltinFlags::WRITES));
        }
        if builtin.name == "math.random" {
            // Unseeded calls share one generator, so removing one would change the others. `FAILS` keeps the call.
            effects |= Effects::FAILS | Effects::VOLATILE;
        }
        effects
    }

    pub fn can_fail(&self, builtin: &Builtin, args: &[TypedExpr]) -> bool {
        let valid =
            |name: &&str| builtin.position(name).is_some_and(|index| self.is_at_least(&args[index], 1.0));
        builtin.flags.contains(BuiltinFlags::FAILS)
            && (builtin.length_parameters.is_empty() || !builtin.length_parameters.iter().all(valid))
    }

    /// Whether the number is known to be at least `least`, as a constant or by an input's minimum.
    pub fn is_at_least(&self, number: &TypedExpr, least: f64) -> bool {
        match number.kind {
            NodeKind::Input(input) => self.minimums[input] >= least,
            _ => number.number().is_some_and(|number| number >= least),
        }
    }

    pub fn persists(&self, var: VarId) -> bool {
        self.persistence(var) != Persistence::EachBar
    }

    /// Variables that passes add after the analysis are not listed, and none of them persists.
    fn persistence(&self, var: VarId) -> Persistence {
        self.persistence.get(var.0).copied().unwrap_or(Persistence::EachBar)
    }
}
