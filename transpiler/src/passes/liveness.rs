//! Which statements a given set of effects and values needs.

use std::collections::HashSet;

use super::heap_access::Cell;
use super::effects::{Analysis, Effects};
use super::regions::Regions;
use crate::ir::{Column, Expr, Kind, Subject, VarId};
use crate::types::Type;

pub struct Liveness<'a> {
    analysis: &'a Analysis,
    regions: &'a Regions,
    /// The effects that must happen.
    roots: Effects,
    variables: HashSet<VarId>,
    live_regions: HashSet<usize>,
    cells: HashSet<Cell>,
    /// The inputs that what is needed reads.
    pub inputs: HashSet<usize>,
}

impl<'a> Liveness<'a> {
    pub fn new(analysis: &'a Analysis, regions: &'a Regions, roots: Effects) -> Self {
        let (variables, live_regions, cells, inputs) = Default::default();
        Self { analysis, regions, roots, variables, live_regions, cells, inputs }
    }

    /// Finds all that `result` and the needed ones among `statements` need in turn.
    pub fn settle(&mut self, statements: &[Expr], result: Option<&Expr>) {
        // A collection or an object is handed over whole.
        self.cells.extend(result.filter(|result| result.ty.is_reference()).map(|_| Cell::Any));
        let (mut before, mut order) = (None, Vec::from_iter(statements.iter().rev()));
        while before != Some((self.variables.len(), self.cells.len(), self.roots)) {
            before = Some((self.variables.len(), self.cells.len(), self.roots));
            result.iter().for_each(|result| self.require(result, false));
            for statement in &order {
                if self.matters(statement, false) {
                    self.require(statement, false);
                }
            }
            // A value can also reach an earlier statement, by way of the next bar.
            order.reverse();
        }
    }

    /// Whether a statement is needed. In a loop that is kept, so is every way out of it.
    pub fn matters(&self, expr: &Expr, in_loop: bool) -> bool {
        let own = self.analysis.own(expr);
        let mut matters = own.intersects(self.roots)
            || match &expr.kind {
                Kind::Break | Kind::Continue => in_loop,
                Kind::Declare { var, .. } | Kind::Assign { var, .. } => self.variables.contains(var),
                Kind::Destructure { vars, .. } => vars.iter().any(|var| self.variables.contains(var)),
                _ if own.contains(Effects::WRITES) => self.sees(expr),
                _ => false,
            };
        let in_loop = in_loop && !matches!(expr.kind, Kind::Loop { .. });
        expr.children(|child| matters = matters || self.matters(child, in_loop));
        matters
    }

    /// Whether something needed may read what a writing node changes.
    fn sees(&self, writer: &Expr) -> bool {
        let mut is_read = self.cells.contains(&Cell::Any);
        self.regions.accesses.written(writer, &mut |cell| is_read |= self.cells.contains(&cell));
        is_read
            && self
                .regions
                .written_by(writer, self.analysis)
                .is_some_and(|region| self.live_regions.contains(&region))
    }

    /// Notes that `expr` is evaluated.
    fn require(&mut self, expr: &Expr, in_loop: bool) {
        if !self.roots.is_empty() && self.analysis.own(expr).contains(Effects::SEES_DRAWINGS) {
            self.roots |= Effects::DRAWS;
        }
        self.regions.accesses.read(expr, &mut |cell| self.cells.extend([cell]));
        match &expr.kind {
            Kind::Var(var) | Kind::History { var, .. } | Kind::Assign { var, .. } => self.read(*var),
            Kind::Call { function, .. } => {
                let callee = &self.analysis.functions[*function];
                callee.reads.iter().for_each(|&var| self.read(var));
                self.inputs.extend(&callee.inputs);
            }
            Kind::Input(input) | Kind::Price { column: Column::Input(input), .. } => {
                self.inputs.extend([input])
            }
            Kind::Request(request) => {
                if let Subject::Slice(slice) = request.subject {
                    self.inputs.extend(&self.analysis.slices[slice].inputs);
                }
            }
            _ => {}
        }
        let in_loop = in_loop || matches!(expr.kind, Kind::Loop { .. });
        let mut parts = Vec::new();
        expr.children(|child| parts.push(child));
        for (index, part) in parts.into_iter().enumerate().rev() {
            if !is_optional(expr, index, part) || self.matters(part, in_loop) {
                self.require(part, in_loop);
            }
        }
    }

    fn read(&mut self, var: VarId) {
        self.variables.insert(var);
        self.live_regions.extend(self.regions.of(var));
    }

    /// Calls `unneeded` on each outermost statement within `expr` that does not matter.
    pub fn each_unneeded(&self, expr: &mut Expr, in_loop: bool, unneeded: &mut impl FnMut(&mut Expr)) {
        let in_loop = in_loop || matches!(expr.kind, Kind::Loop { .. });
        let mut optional = Vec::new();
        expr.children(|child| optional.push(is_optional(expr, optional.len(), child)));
        let mut optional = optional.into_iter();
        expr.children_mut(|part| match optional.next() {
            Some(true) if !self.matters(part, in_loop) => unneeded(part),
            _ => self.each_unneeded(part, in_loop, unneeded),
        });
    }

    pub fn remove_dead(&self, statements: &mut Vec<Expr>) {
        statements.retain(|statement| self.matters(statement, false));
        statements.iter_mut().for_each(|statement| self.prune(statement));
    }

    /// Removes what is not needed from an expression that is.
    pub fn prune(&self, expr: &mut Expr) {
        self.each_unneeded(expr, false, &mut |dead| *dead = Expr::nothing(dead.at));
    }
}

/// Whether the part at `index` of `whole` gives it no value, and so can be left out.
fn is_optional(whole: &Expr, index: usize, part: &Expr) -> bool {
    match &whole.kind {
        Kind::Block(items) if whole.ty == Type::Void || index + 1 < items.len() => true,
        _ => part.ty == Type::Void,
    }
}
