//! Alias analysis: finds which variables may reach the same collections and objects.
//!
//! Two variables are in one region if a statement could make one reach what the other does. The analysis errs
//! towards merging regions, and so towards keeping a statement.

use super::effects::{EffectAnalysis, Effects};
use super::heap_access::HeapAccesses;
use crate::ir::{NodeKind, TypedExpr, TypedProgram, VarId};

pub struct Regions {
    /// A union-find forest over the variables.
    parent: Vec<usize>,
    is_reference: Vec<bool>,
    /// The kinds of heap location that each node reads and writes.
    pub accesses: HeapAccesses,
}

impl Regions {
    pub fn new(program: &TypedProgram, analysis: &EffectAnalysis) -> Self {
        let is_reference = program.variables.iter().map(|variable| variable.ty.is_reference()).collect();
        let parent = (0..program.variables.len()).collect();
        let mut regions = Self { parent, is_reference, accesses: HeapAccesses::new(program) };
        for statement in &program.main {
            statement.walk(&mut |part| {
                let mut linked = Vec::new();
                match &part.kind {
                    NodeKind::Declare { var, value } | NodeKind::Assign { var, value }
                        if value.ty.is_reference() =>
                    {
                        linked.push(*var);
                        regions.collect_reaching(value, analysis, &mut linked);
                    }
                    NodeKind::Destructure { vars, value } if value.ty.is_reference() => {
                        linked.extend(vars.iter().filter(|var| regions.is_reference[var.0]));
                        regions.collect_reaching(value, analysis, &mut linked);
                    }
                    _ if analysis.node_effects(part).contains(Effects::WRITES) => {
                        regions.collect_operands(part, analysis, &mut linked)
                    }
                    _ => {}
                }
                linked.windows(2).for_each(|pair| regions.unite(pair[0], pair[1]));
            });
        }
        regions
    }

    /// The region of a variable that holds a collection or an object.
    pub fn of(&self, var: VarId) -> Option<usize> {
        self.is_reference.get(var.0).is_some_and(|&is| is).then(|| self.root(var.0))
    }

    /// The region that a writing node changes, unless it changes only something newly made.
    pub fn written_by(&self, writer: &TypedExpr, analysis: &EffectAnalysis) -> Option<usize> {
        let mut operands = Vec::new();
        self.collect_operands(writer, analysis, &mut operands);
        operands.first().map(|var| self.root(var.0))
    }

    /// Collects the variables through which the value of `expr` can be reached.
    fn collect_reaching(&self, expr: &TypedExpr, analysis: &EffectAnalysis, reaching: &mut Vec<VarId>) {
        match &expr.kind {
            // A request's result is a copy.
            NodeKind::Request(_) => {}
            _ if !expr.ty.is_reference() => {}
            NodeKind::Var(var) | NodeKind::History { var, .. } => reaching.extend(self.of(*var).map(|_| var)),
            _ => self.collect_operands(expr, analysis, reaching),
        }
    }

    fn collect_operands(&self, expr: &TypedExpr, analysis: &EffectAnalysis, reaching: &mut Vec<VarId>) {
        if let NodeKind::Call { function, .. } = expr.kind {
            reaching.extend(analysis.functions[function].reads.iter().filter(|var| self.is_reference[var.0]));
        }
        expr.children(|child| self.collect_reaching(child, analysis, reaching));
    }

    fn root(&self, mut index: usize) -> usize {
        while self.parent[index] != index {
            index = self.parent[index];
        }
        index
    }

    fn unite(&mut self, a: VarId, b: VarId) {
        let (a, b) = (self.root(a.0), self.root(b.0));
        self.parent[a.max(b)] = a.min(b);
    }
}
