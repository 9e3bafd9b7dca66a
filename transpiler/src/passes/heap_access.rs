//! Which kinds of place in the heap each node reads and writes.
//!
//! Types tell apart what regions cannot: drawing into one field of an object leaves its others alone.

use std::collections::HashSet;

use crate::builtins::{Flags, Pattern};
use crate::ir::{Expr, Kind, Program};
use crate::types::Type;

#[derive(Clone, PartialEq, Eq, Hash)]
pub enum Cell {
    /// The field at this position, of any object of this type.
    Field(Type, usize),
    /// The contents of any collection that holds this type.
    Items(Type),
    /// Everything, which is only ever read.
    Any,
}

/// What each function reads and writes.
#[derive(Default)]
pub struct Accesses {
    reads: Vec<HashSet<Cell>>,
    writes: Vec<HashSet<Cell>>,
}

impl Accesses {
    pub fn new(program: &Program) -> Self {
        let mut accesses = Self::default();
        for function in &program.functions {
            let (mut reads, mut writes) = (HashSet::new(), HashSet::new());
            function.body.walk(&mut |part| {
                accesses.read(part, &mut |cell| reads.extend([cell]));
                accesses.written(part, &mut |cell| writes.extend([cell]));
            });
            accesses.reads.push(reads);
            accesses.writes.push(writes);
        }
        accesses
    }

    /// Visits what this node reads, apart from its parts.
    pub fn read(&self, node: &Expr, visit: &mut impl FnMut(Cell)) {
        match &node.kind {
            Kind::Field { object, index } => visit(Cell::Field(object.ty.clone(), *index)),
            Kind::Call { function, .. } => self.reads[*function].iter().cloned().for_each(visit),
            Kind::Builtin { row, args } => {
                args.iter().for_each(|arg| items(arg, visit));
                if row.parameters().iter().any(|parameter| parameter.pattern == Pattern::Field) {
                    visit(Cell::Any);
                }
            }
            _ => {}
        }
    }

    /// Visits what this node changes, apart from its parts.
    pub fn written(&self, node: &Expr, visit: &mut impl FnMut(Cell)) {
        match &node.kind {
            Kind::SetField { object, index, .. } => visit(Cell::Field(object.ty.clone(), *index)),
            Kind::Call { function, .. } => self.writes[*function].iter().cloned().for_each(visit),
            Kind::Builtin { row, args } if row.flags.contains(Flags::WRITES) => {
                args.iter().for_each(|arg| items(arg, visit));
            }
            _ => {}
        }
    }
}

fn items(argument: &Expr, visit: &mut impl FnMut(Cell)) {
    match (&argument.ty, &argument.kind) {
        // A collection of ints can pass for one of floats.
        (Type::Array(item) | Type::Matrix(item) | Type::Map(_, item), _) => {
            visit(Cell::Items(if item.is_number() { Type::Float } else { item.stored() }));
        }
        (_, Kind::Tuple(variadic)) => variadic.iter().for_each(|argument| items(argument, visit)),
        _ => {}
    }
}
