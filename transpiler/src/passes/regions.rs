//! Which variables may reach the same collections and objects.
//!
//! Two variables are in one region if a statement could make one reach what the other does. That
//! errs towards too few regions, and so towards keeping a statement.

use super::heap_access::Accesses;
use super::effects::{Analysis, Effects};
use crate::ir::{Expr, Kind, Program, VarId};

pub struct Regions {
    /// A union-find forest over the variables.
    parent: Vec<usize>,
    is_reference: Vec<bool>,
    /// Which parts of a region each node touches.
    pub accesses: Accesses,
}

impl Regions {
    pub fn new(program: &Program, analysis: &Analysis) -> Self {
        let is_reference = program.variables.iter().map(|variable| variable.ty.is_reference()).collect();
        let parent = (0..program.variables.len()).collect();
        let mut regions = Self { parent, is_reference, accesses: Accesses::new(program) };
        for statement in &program.main {
            statement.walk(&mut |part| {
                let mut linked = Vec::new();
                match &part.kind {
                    Kind::Declare { var, value } | Kind::Assign { var, value } if value.ty.is_reference() => {
                        linked.push(*var);
                        regions.reached(value, analysis, &mut linked);
                    }
                    Kind::Destructure { vars, value } if value.ty.is_reference() => {
                        linked.extend(vars.iter().filter(|var| regions.is_reference[var.0]));
                        regions.reached(value, analysis, &mut linked);
                    }
                    _ if analysis.own(part).contains(Effects::WRITES) => {
                        regions.operands(part, analysis, &mut linked)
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
    pub fn written_by(&self, writer: &Expr, analysis: &Analysis) -> Option<usize> {
        let mut operands = Vec::new();
        self.operands(writer, analysis, &mut operands);
        operands.first().map(|var| self.root(var.0))
    }

    /// The variables through which the value of `expr` can be reached.
    fn reached(&self, expr: &Expr, analysis: &Analysis, found: &mut Vec<VarId>) {
        match &expr.kind {
            // A request's result is a copy.
            Kind::Request(_) => {}
            _ if !expr.ty.is_reference() => {}
            Kind::Var(var) | Kind::History { var, .. } => found.extend(self.of(*var).map(|_| var)),
            _ => self.operands(expr, analysis, found),
        }
    }

    fn operands(&self, expr: &Expr, analysis: &Analysis, found: &mut Vec<VarId>) {
        if let Kind::Call { function, .. } = expr.kind {
            found.extend(analysis.functions[function].reads.iter().filter(|var| self.is_reference[var.0]));
        }
        expr.children(|child| self.reached(child, analysis, found));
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
