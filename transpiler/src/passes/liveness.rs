//! Liveness analysis: finds the statements that a given set of effects and values needs.

use std::collections::HashSet;

use super::effects::{EffectAnalysis, Effects};
use super::heap_access::HeapLocation;
use super::regions::Regions;
use crate::ir::{NodeKind, PriceColumn, RequestSubject, TypedExpr, VarId};
use crate::types::Type;

pub struct Liveness<'a> {
    analysis: &'a EffectAnalysis,
    regions: &'a Regions,
    /// The effects that must happen.
    roots: Effects,
    variables: HashSet<VarId>,
    live_regions: HashSet<usize>,
    heap_locations: HashSet<HeapLocation>,
    /// The inputs that the needed code reads.
    pub inputs: HashSet<usize>,
}

impl<'a> Liveness<'a> {
    pub fn new(analysis: &'a EffectAnalysis, regions: &'a Regions, roots: Effects) -> Self {
        let (variables, live_regions, heap_locations, inputs) = Default::default();
        Self { analysis, regions, roots, variables, live_regions, heap_locations, inputs }
    }

    /// Marks everything that `result` and the needed `statements` depend on, repeating until nothing changes.
    pub fn mark_needed(&mut self, statements: &[TypedExpr], result: Option<&TypedExpr>) {
        // A collection or an object is returned whole, so any part of it may be read.
        self.heap_locations
            .extend(result.filter(|result| result.ty.is_reference()).map(|_| HeapLocation::Any));
        let (mut before, mut order) = (None, Vec::from_iter(statements.iter().rev()));
        while before != Some((self.variables.len(), self.heap_locations.len(), self.roots)) {
            before = Some((self.variables.len(), self.heap_locations.len(), self.roots));
            result.iter().for_each(|result| self.require(result, false));
            for statement in &order {
                if self.is_needed(statement, false) {
                    self.require(statement, false);
                }
            }
            // A value can also reach an earlier statement on the next bar, so the direction alternates.
            order.reverse();
        }
    }

    /// Whether a statement is needed. In a loop that is kept, every `break` and `continue` is needed too.
    pub fn is_needed(&self, expr: &TypedExpr, in_loop: bool) -> bool {
        let own = self.analysis.node_effects(expr);
        let mut is_needed = own.intersects(self.roots)
            || match &expr.kind {
                NodeKind::Break | NodeKind::Continue => in_loop,
                NodeKind::Declare { var, .. } | NodeKind::Assign { var, .. } => self.variables.contains(var),
                NodeKind::Destructure { vars, .. } => vars.iter().any(|var| self.variables.contains(var)),
                _ if own.contains(Effects::WRITES) => self.is_write_observed(expr),
                _ => false,
            };
        let in_loop = in_loop && !matches!(expr.kind, NodeKind::Loop { .. });
        expr.children(|child| is_needed = is_needed || self.is_needed(child, in_loop));
        is_needed
    }

    /// Whether needed code may read the heap locations that `writer` changes.
    fn is_write_observed(&self, writer: &TypedExpr) -> bool {
        let mut is_read = self.heap_locations.contains(&HeapLocation::Any);
        self.regions
            .accesses
            .written(writer, &mut |location| is_read |= self.heap_locations.contains(&location));
        is_read
            && self
                .regions
                .written_by(writer, self.analysis)
                .is_some_and(|region| self.live_regions.contains(&region))
    }

    /// Marks `expr` as evaluated, and everything that it reads as needed.
    fn require(&mut self, expr: &TypedExpr, in_loop: bool) {
        if !self.roots.is_empty() && self.analysis.node_effects(expr).contains(Effects::READS_DRAWINGS) {
            self.roots |= Effects::DRAWS;
        }
        self.regions.accesses.read(expr, &mut |location| self.heap_locations.extend([location]));
        match &expr.kind {
            NodeKind::Var(var) | NodeKind::History { var, .. } | NodeKind::Assign { var, .. } => {
                self.read(*var)
            }
            NodeKind::Call { function, .. } => {
                let callee = &self.analysis.functions[*function];
                callee.reads.iter().for_each(|&var| self.read(var));
                self.inputs.extend(&callee.inputs);
            }
            NodeKind::Input(input) | NodeKind::Price { column: PriceColumn::Input(input), .. } => {
                self.inputs.extend([input])
            }
            NodeKind::Request(request) => {
                if let RequestSubject::Slice(slice) = request.subject {
                    self.inputs.extend(&self.analysis.slices[slice].inputs);
                }
            }
            _ => {}
        }
        let in_loop = in_loop || matches!(expr.kind, NodeKind::Loop { .. });
        let mut parts = Vec::new();
        expr.children(|child| parts.push(child));
        for (index, part) in parts.into_iter().enumerate().rev() {
            if !is_optional(expr, index, part) || self.is_needed(part, in_loop) {
                self.require(part, in_loop);
            }
        }
    }

    fn read(&mut self, var: VarId) {
        self.variables.insert(var);
        self.live_regions.extend(self.regions.of(var));
    }

    /// Calls `unneeded` on each outermost statement within `expr` that is not needed.
    pub fn each_unneeded(
        &self,
        expr: &mut TypedExpr,
        in_loop: bool,
        unneeded: &mut impl FnMut(&mut TypedExpr),
    ) {
        let in_loop = in_loop || matches!(expr.kind, NodeKind::Loop { .. });
        let mut optional = Vec::new();
        expr.children(|child| optional.push(is_optional(expr, optional.len(), child)));
        let mut optional = optional.into_iter();
        expr.children_mut(|part| match optional.next() {
            Some(true) if !self.is_needed(part, in_loop) => unneeded(part),
            _ => self.each_unneeded(part, in_loop, unneeded),
        });
    }

    pub fn remove_dead(&self, statements: &mut Vec<TypedExpr>) {
        statements.retain(|statement| self.is_needed(statement, false));
        statements.iter_mut().for_each(|statement| self.prune(statement));
    }

    /// Removes the unneeded statements from within a needed expression.
    pub fn prune(&self, expr: &mut TypedExpr) {
        self.each_unneeded(expr, false, &mut |dead| *dead = TypedExpr::nothing(dead.at));
    }
}

/// Whether `part`, the child at `index`, contributes no value to `whole`, and so can be left out.
fn is_optional(whole: &TypedExpr, index: usize, part: &TypedExpr) -> bool {
    match &whole.kind {
        NodeKind::Block(items) if whole.ty == Type::Void || index + 1 < items.len() => true,
        _ => part.ty == Type::Void,
    }
}
