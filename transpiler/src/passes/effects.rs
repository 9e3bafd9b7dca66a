//! What each expression depends on, and what it does besides giving its value.

use std::collections::BTreeSet;

use pineforge_syntax::ast::Persistence;

use super::lookahead::NEEDS_FINAL_BAR;
use crate::builtins::{Flags, Row};
use crate::interface::{Constant, Interface};
use crate::ir::{Column, Expr, Header, Kind, Program, Subject, VarId};
use crate::types::{Qualifier, Type};

bitflags::bitflags! {
    #[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
    pub struct Effects: u16 {
        /// Can end the run.
        const FAILS = 1;
        /// Changes a collection or an object.
        const WRITES = 1 << 1;
        const ACCOUNT = 1 << 2;
        const ORDERS = 1 << 3;
        /// Makes or changes a drawing.
        const DRAWS = 1 << 4;
        const SEES_DRAWINGS = 1 << 5;
        const OUTPUT = 1 << 6;
        /// Gives a variable a new value, or leaves a loop.
        const ASSIGNS = 1 << 7;
        /// Can change from bar to bar.
        const SERIES = 1 << 8;
        /// Depends on how often it ran, or on what else did: `varip` and random numbers.
        const VOLATILE = 1 << 9;
        /// Worth sharing between the jobs of a sweep.
        const COSTLY = 1 << 10;

        /// What makes evaluating an expression visible, even if its value is dropped.
        const ACTS = Self::FAILS.bits() | Self::WRITES.bits() | Self::ORDERS.bits() | Self::DRAWS.bits()
            | Self::OUTPUT.bits() | Self::ASSIGNS.bits();
    }
}

#[derive(Clone, Default)]
pub struct Summary {
    pub effects: Effects,
    pub reads: BTreeSet<VarId>,
    pub inputs: BTreeSet<usize>,
    /// How many pieces of state it owns.
    pub state: usize,
}

pub struct Analysis {
    /// Of each function, with only the globals among its reads.
    pub functions: Vec<Summary>,
    /// Of each slice that has been cut.
    pub slices: Vec<Summary>,
    /// The least value that each input can be given.
    minimums: Vec<f64>,
    persistence: Vec<Persistence>,
}

impl Analysis {
    pub fn new(program: &Program, interface: &Interface) -> Self {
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
            summary.effects -= Effects::ASSIGNS;
            analysis.functions.push(summary);
        }
        program.slices.iter().for_each(|slice| analysis.add_slice(slice));
        analysis
    }

    pub fn add_slice(&mut self, statements: &[Expr]) {
        let mut whole = Summary::default();
        for Summary { effects, inputs, .. } in statements.iter().map(|statement| self.summary(statement)) {
            whole.effects |= effects;
            whole.inputs.extend(inputs);
        }
        self.slices.push(whole);
    }

    pub fn summary(&self, expr: &Expr) -> Summary {
        let mut summary = Summary::default();
        expr.walk(&mut |part| {
            summary.effects |= self.own(part);
            let mut state = 0;
            match &part.kind {
                Kind::Var(var) => summary.reads.extend([var]),
                Kind::History { var, .. } => {
                    summary.reads.insert(*var);
                    state = 1;
                }
                Kind::Input(input) | Kind::Price { column: Column::Input(input), .. } => {
                    summary.inputs.extend([input])
                }
                Kind::Call { function, .. } => {
                    let callee = &self.functions[*function];
                    summary.reads.extend(&callee.reads);
                    summary.inputs.extend(&callee.inputs);
                    state = callee.state;
                }
                Kind::Request(request) => {
                    if let Subject::Slice(slice) = request.subject {
                        summary.inputs.extend(&self.slices[slice].inputs);
                    }
                }
                Kind::Builtin { row, .. } => state = usize::from(row.has_state()),
                Kind::Declare { var, .. } => state = usize::from(self.persists(*var)),
                _ => {}
            }
            summary.state = summary.state.saturating_add(state);
        });
        summary
    }

    pub fn effects(&self, expr: &Expr) -> Effects {
        let mut effects = Effects::empty();
        expr.walk(&mut |part| effects |= self.own(part));
        effects
    }

    /// The effects of this node, apart from those of its parts.
    pub fn own(&self, expr: &Expr) -> Effects {
        let when = |condition: bool, effects| if condition { effects } else { Effects::empty() };
        let effects = match &expr.kind {
            Kind::Builtin { row, args } => self.of_row(row, args, &expr.ty),
            Kind::Call { function, .. } => self.functions[*function].effects,
            Kind::Request(request) => {
                let inside = match request.subject {
                    Subject::Slice(slice) => self.slices[slice].effects & Effects::VOLATILE,
                    Subject::Expr(_) => Effects::empty(),
                };
                // The account's simulation hides the future, and so gets other values.
                let looks_ahead = request.query.iter().any(|(name, _)| *name == NEEDS_FINAL_BAR);
                Effects::FAILS | Effects::COSTLY | inside | when(looks_ahead, Effects::VOLATILE)
            }
            Kind::Price { offset, .. } | Kind::History { offset, .. } => {
                when(!self.at_least(offset, 0.0), Effects::FAILS)
            }
            Kind::Field { .. } => Effects::FAILS,
            Kind::SetField { .. } => Effects::FAILS | Effects::WRITES,
            // Only by accumulating does a string reach the longest length allowed.
            Kind::Assign { value, .. } => {
                let grows = value.builtin().is_some_and(|(name, _)| name == "_concat");
                Effects::ASSIGNS | when(grows, Effects::FAILS)
            }
            Kind::Break | Kind::Continue => Effects::ASSIGNS,
            Kind::Declare { var, .. } => {
                when(self.persistence(*var) == Persistence::Varip, Effects::VOLATILE)
            }
            Kind::New { varip_fields, .. } => when(*varip_fields != 0, Effects::VOLATILE),
            Kind::Loop { header, .. } => {
                let may_not_end = match header {
                    Header::While(_) => true,
                    Header::Range { step, .. } => step.number().is_none_or(|step| step == 0.0),
                    Header::Each { .. } => false,
                };
                Effects::COSTLY | when(may_not_end, Effects::FAILS)
            }
            Kind::Const(_)
            | Kind::Input(_)
            | Kind::Var(_)
            | Kind::Tuple(_)
            | Kind::Destructure { .. }
            | Kind::Block(_)
            | Kind::If { .. }
            | Kind::Lazy { .. }
            | Kind::Cached(_)
            | Kind::Shared { .. } => Effects::empty(),
        };
        effects | when(expr.qualifier > Qualifier::Simple, Effects::SERIES)
    }

    fn of_row(&self, row: &Row, args: &[Expr], result: &Type) -> Effects {
        let mut effects = Effects::empty();
        effects.set(Effects::FAILS, row.name != "_concat" && self.can_fail(row, args));
        effects.set(Effects::ACCOUNT, row.flags.contains(Flags::ACCOUNT));
        effects.set(Effects::ORDERS, row.flags.contains(Flags::ORDERS));
        effects.set(Effects::OUTPUT, row.flags.contains(Flags::OUTPUT));
        effects.set(Effects::COSTLY, row.flags.contains(Flags::SHARED));
        if row.flags.contains(Flags::DRAWS) {
            let changes = *result == Type::Void || row.name.ends_with(".new") || row.name.ends_with(".copy");
            effects.set(Effects::DRAWS, changes);
            effects.set(Effects::SEES_DRAWINGS, !changes || effects.contains(Effects::FAILS));
        } else {
            effects.set(Effects::WRITES, row.flags.contains(Flags::WRITES));
        }
        if row.name == "math.random" {
            // Unseeded calls draw on one generator, so none may be left out.
            effects |= Effects::FAILS | Effects::VOLATILE;
        }
        effects
    }

    pub fn can_fail(&self, row: &Row, args: &[Expr]) -> bool {
        let valid = |name: &&str| row.position(name).is_some_and(|index| self.at_least(&args[index], 1.0));
        row.flags.contains(Flags::FAILS) && (row.lengths.is_empty() || !row.lengths.iter().all(valid))
    }

    /// Whether the number is sure to be at least `least`.
    pub fn at_least(&self, number: &Expr, least: f64) -> bool {
        match number.kind {
            Kind::Input(input) => self.minimums[input] >= least,
            _ => number.number().is_some_and(|number| number >= least),
        }
    }

    pub fn persists(&self, var: VarId) -> bool {
        self.persistence(var) != Persistence::EachBar
    }

    /// Passes add only plain variables.
    fn persistence(&self, var: VarId) -> Persistence {
        self.persistence.get(var.0).copied().unwrap_or(Persistence::EachBar)
    }
}
