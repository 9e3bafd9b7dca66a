//! What the checker learns about each name, which is recorded only for an editor.

use std::collections::HashMap;

use pineforge_syntax::ast::ByteSpan;

use super::Checker;
use crate::builtins::Builtin;
use crate::ir::VarId;
use crate::sources::Location;
use crate::types::{Qualifier, Type};

/// Each table is keyed by the location of a name. A function is checked once for each way it is called, so a
/// name in it can have several entries.
#[derive(Default)]
pub struct CheckerNotes {
    /// The values of each variable and parameter, and the results of each function, by the name that defines it.
    pub values: HashMap<Location, Vec<(Type, Qualifier)>>,
    /// The written type of each field and parameter.
    pub declared_types: HashMap<Location, Type>,
    /// The types of the value before the dot, by the name of the field or method after it.
    pub receivers: HashMap<Location, Vec<Type>>,
    /// The overloads that each call chose, by the last name of its callee.
    pub calls: HashMap<Location, Vec<NotedCall>>,
    /// The name that defines each object type and enum.
    pub type_names: HashMap<Type, Location>,
    /// The declaration that each read in the script means, where v1 and v2 let it come first.
    pub early_reads: HashMap<ByteSpan, ByteSpan>,
    /// The variables that are not yet in `values`, since a later assignment can raise their qualifiers.
    pub(super) variables: Vec<(Location, VarId)>,
}

#[derive(Clone, Copy, PartialEq)]
pub struct NotedCall {
    pub callee: NotedCallee,
    /// Whether the expression before the dot is the first argument.
    pub is_method: bool,
}

#[derive(Clone, Copy, PartialEq)]
pub enum NotedCallee {
    Builtin(&'static Builtin),
    /// A user's function, by the name that defines it.
    Function(Location),
    /// The `new` or `copy` that every object type has.
    OfType,
}

pub(super) fn add_once<T: PartialEq>(table: &mut HashMap<Location, Vec<T>>, at: Location, entry: T) {
    let entries = table.entry(at).or_default();
    if !entries.contains(&entry) {
        entries.push(entry);
    }
}

impl Checker<'_> {
    /// Calls `record` with the location of a name, if notes are wanted and the name is in a user's file.
    pub(super) fn note(&mut self, name: ByteSpan, record: impl FnOnce(&mut CheckerNotes, Location)) {
        if let Some(notes) = &mut self.notes
            && self.scope.builtin_call.is_none()
        {
            record(notes, Location { file: self.scope.module, span: name });
        }
    }

    pub(super) fn note_value(&mut self, name: ByteSpan, ty: &Type, qualifier: Qualifier) {
        self.note(name, |notes, at| add_once(&mut notes.values, at, (ty.stored(), qualifier)));
    }

    pub(super) fn note_declared_type(&mut self, name: ByteSpan, ty: &Type) {
        self.note(name, |notes, at| drop(notes.declared_types.insert(at, ty.clone())));
    }

    pub(super) fn note_receiver(&mut self, member: ByteSpan, ty: &Type) {
        self.note(member, |notes, at| add_once(&mut notes.receivers, at, ty.clone()));
    }

    pub(super) fn finish_notes(&mut self) -> Option<CheckerNotes> {
        let mut notes = self.notes.take()?;
        for (at, var) in std::mem::take(&mut notes.variables) {
            let value = (self.program.variables[var.0].ty.stored(), self.facts[var.0].qualifier);
            add_once(&mut notes.values, at, value);
        }
        notes.early_reads = std::mem::take(&mut self.names[0].read_early);
        Some(notes)
    }
}
