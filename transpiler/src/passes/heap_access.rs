//! Finds which kinds of heap location each node reads and writes.
//!
//! Types tell apart what `regions` cannot: a write to one field of an object leaves its other fields alone.

use std::collections::HashSet;

use crate::builtins::{BuiltinFlags, TypePattern};
use crate::ir::{NodeKind, TypedExpr, TypedProgram};
use crate::types::Type;

/// A kind of heap location, identified by type.
#[derive(Clone, PartialEq, Eq, Hash)]
pub enum HeapLocation {
    /// The field at this position, of any object of this type.
    Field(Type, usize),
    /// The contents of any collection that holds this type.
    Items(Type),
    /// Every location. It is only ever read, never written.
    Any,
}

/// The heap locations that each function reads and writes.
#[derive(Default)]
pub struct HeapAccesses {
    reads: Vec<HashSet<HeapLocation>>,
    writes: Vec<HashSet<HeapLocation>>,
}

impl HeapAccesses {
    pub fn new(program: &TypedProgram) -> Self {
        let mut accesses = Self::default();
        for function in &program.functions {
            let (mut reads, mut writes) = (HashSet::new(), HashSet::new());
            function.body.walk(&mut |part| {
                accesses.read(part, &mut |location| reads.extend([location]));
                accesses.written(part, &mut |location| writes.extend([location]));
            });
            accesses.reads.push(reads);
            accesses.writes.push(writes);
        }
        accesses
    }

    /// Visits the locations that this node reads, not counting its children.
    pub fn read(&self, node: &TypedExpr, visit: &mut impl FnMut(HeapLocation)) {
        match &node.kind {
            NodeKind::Field { object, index } => visit(HeapLocation::Field(object.ty.clone(), *index)),
            NodeKind::Call { function, .. } => self.reads[*function].iter().cloned().for_each(visit),
            NodeKind::Builtin { builtin, args } => {
                args.iter().for_each(|arg| items(arg, visit));
                if builtin.parameters().iter().any(|parameter| parameter.pattern == TypePattern::Field) {
                    visit(HeapLocation::Any);
                }
            }
            _ => {}
        }
    }

    /// Visits the locations that this node changes, not counting its children.
    pub fn written(&self, node: &TypedExpr, visit: &mut impl FnMut(HeapLocation)) {
        match &node.kind {
            NodeKind::SetField { object, index, .. } => visit(HeapLocation::Field(object.ty.clone(), *index)),
            NodeKind::Call { function, .. } => self.writes[*function].iter().cloned().for_each(visit),
            NodeKind::Builtin { builtin, args } if builtin.flags.contains(BuiltinFlags::WRITES) => {
                args.iter().for_each(|arg| items(arg, visit));
            }
            _ => {}
        }
    }
}

fn items(argument: &TypedExpr, visit: &mut impl FnMut(HeapLocation)) {
    match (&argument.ty, &argument.kind) {
        // A collection of ints can pass for one of floats.
        (Type::Array(item) | Type::Matrix(item) | Type::Map(_, item), _) => {
            visit(HeapLocation::Items(if item.is_number() { Type::Float } else { item.stored() }));
        }
        (_, NodeKind::Tuple(variadic)) => variadic.iter().for_each(|argument| items(argument, visit)),
        _ => {}
    }
}
