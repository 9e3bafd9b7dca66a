//! Writes the program that describes the signals, and connects it to the code that reads them as columns.

use std::collections::{HashMap, HashSet};
use std::mem;

use super::statements::{CodeStatement, in_order};
use super::{Condition, Lifted, SignalPass};
use crate::ir::{ColumnKind, NodeKind, TypedExpr, TypedProgram, VarId};
use crate::passes::usage::drop_unused;
use crate::sources::Location;
use crate::types::{Qualifier, Type};

pub const SIGNAL: Type = Type::Runtime("Signal");

/// A place where code reads a column. If that code is the main script's, the graph must export the column there.
pub(super) struct Export {
    /// How many statements of the graph's program come before it.
    position: usize,
    /// The code runs only if this fixed value holds, so otherwise the signal need not be computed.
    condition: Option<TypedExpr>,
    column: VarId,
}

pub fn signal_operation(name: &str, args: Vec<TypedExpr>, at: Location) -> TypedExpr {
    TypedExpr::operation(name, args, SIGNAL, at)
}

/// A value as a column of numbers holds it.
pub fn as_number(value: TypedExpr) -> TypedExpr {
    let at = value.at;
    match value.ty {
        Type::Bool => TypedExpr::operation("_number_of_flag", vec![value], Type::Float, at),
        Type::NaBool => TypedExpr::operation("_number_of_nabool", vec![value], Type::Float, at),
        _ => value,
    }
}

impl SignalPass<'_> {
    /// Adds a statement to the graph's program, and returns the variable that holds its value.
    pub(super) fn add(&mut self, value: TypedExpr) -> VarId {
        let name = value.builtin().map_or("value", |(name, _)| name.rsplit('.').next().unwrap_or(name));
        let var = self.program.add_local(name, &value.ty);
        self.program.signals.push(TypedExpr::declare(var, value));
        var
    }

    pub(super) fn add_fixed(&mut self, value: TypedExpr) -> TypedExpr {
        let (ty, at) = (value.ty.clone(), value.at);
        TypedExpr::new(NodeKind::Var(self.add(value)), ty, at)
    }

    /// Adds a call that can fail, and so is made only if the script would make it.
    pub(super) fn add_fallible(&mut self, mut call: TypedExpr, needs_number: bool) -> Vec<VarId> {
        let types = if let Type::Tuple(items) = &call.ty { items.to_vec() } else { vec![call.ty.clone()] };
        let name = call.builtin().map_or("value", |(name, _)| name.rsplit('.').next().unwrap_or(name));
        let vars: Vec<_> = types.iter().map(|ty| self.program.add_local(name, ty)).collect();
        let number = needs_number.then(|| {
            self.calls += 1;
            TypedExpr::operation(
                "_try_call",
                vec![TypedExpr::int(self.calls.into(), call.at)],
                Type::Bool,
                call.at,
            )
        });
        for condition in number.into_iter().chain(self.fixed_condition()) {
            call.rewrite(|call| TypedExpr::choice(condition, call.clone(), TypedExpr::na(&call.ty, call.at)));
        }
        self.fallible.extend(&vars);
        self.program.signals.push(TypedExpr::unpack(vars.clone(), call));
        vars
    }

    /// Gives the next call that can fail its number.
    pub(super) fn begin_call(&mut self, at: Location) {
        self.calls += 1;
        self.program.signals.push(call_marker("_begin_call", self.calls, at));
    }

    pub(super) fn fixed_condition(&self) -> Option<TypedExpr> {
        self.conditions.iter().rev().find_map(|condition| match condition {
            Condition::Fixed(condition) => Some(condition.clone()),
            Condition::Signal(_) | Condition::Unknown => None,
        })
    }

    /// A lifted value as an argument of a kernel.
    pub(super) fn signal(&self, value: Lifted, at: Location) -> TypedExpr {
        match value {
            Lifted::Signal(var) => TypedExpr::series(var, &SIGNAL, at),
            Lifted::Fixed(value) if value.ty == Type::Bool => {
                signal_operation("_signal_of_flag", vec![value], at)
            }
            Lifted::Fixed(value) => signal_operation("_signal_of_number", vec![as_number(value)], at),
            Lifted::Tuple(items) => {
                TypedExpr::tuple(items.into_iter().map(|item| self.signal(item, at)).collect(), at)
            }
            Lifted::Nothing | Lifted::Code(_) => unreachable!("a kernel's arguments are values"),
        }
    }

    /// The signals of type `types` that a loop or a request gives, from its `first` column of numbers.
    pub(super) fn outputs(&mut self, first: VarId, types: &[Type], at: Location) -> Vec<Lifted> {
        let output = |(position, ty): (usize, &Type)| {
            let args = vec![TypedExpr::series(first, &SIGNAL, at), TypedExpr::int(position as f64, at)];
            let numbers = signal_operation("_output", args, at);
            Lifted::Signal(self.add(if *ty == Type::Bool {
                signal_operation("_signal_truthy", vec![numbers], at)
            } else {
                numbers
            }))
        };
        types.iter().enumerate().map(output).collect()
    }

    /// Returns code that gives the `value` of type `ty` on each bar. Until [`number_columns`], a column goes by its
    /// variable in the graph's program.
    pub(super) fn code(&mut self, value: Lifted, ty: &Type, at: Location) -> TypedExpr {
        let (kind, column) = match (value, ty) {
            (Lifted::Code(code), _) => return code,
            (Lifted::Nothing, _) => return TypedExpr::nothing(at),
            (Lifted::Tuple(items), Type::Tuple(types)) => {
                return TypedExpr::tuple(
                    items.into_iter().zip(types.iter()).map(|(item, ty)| self.code(item, ty, at)).collect(),
                    at,
                );
            }
            (Lifted::Tuple(_), _) => unreachable!("a tuple has a tuple's type"),
            (Lifted::Fixed(TypedExpr { kind: NodeKind::Var(var), .. }), _) => (ColumnKind::Fixed, var),
            (Lifted::Fixed(constant), _) => return constant,
            (Lifted::Signal(var), Type::Bool) => (ColumnKind::Flags, var),
            (Lifted::Signal(var), _) => (ColumnKind::Numbers, var),
        };
        self.exports.push(Export {
            position: self.program.signals.len(),
            condition: self.fixed_condition(),
            column,
        });
        let read = |ty| TypedExpr::new(NodeKind::Column { kind, position: column.0 }, ty, at);
        match (kind, ty) {
            (ColumnKind::Fixed, _) => read(ty.clone()).at_least(Qualifier::Simple),
            (_, Type::NaBool) => {
                TypedExpr::operation("_truthy_or_na", vec![read(Type::Float)], Type::NaBool, at)
                    .at_least(Qualifier::Series)
            }
            _ => read(ty.clone()).at_least(Qualifier::Series),
        }
    }

    /// Makes `decisions` the main script, and exports the columns that it reads.
    pub(super) fn finish(mut self, decisions: Vec<CodeStatement>) -> TypedProgram {
        let mut reached = 0;
        let mut main = in_order(decisions, |call, at| {
            (mem::replace(&mut reached, call) < call).then(|| call_marker("_reach_call", call, at))
        });
        let mut positions = HashMap::new();
        for (name, columns) in
            ["_export_series", "_export_flags", "_export_fixed"].into_iter().zip(number_columns(&mut main))
        {
            positions
                .extend(columns.into_iter().enumerate().map(|(position, column)| (column, (name, position))));
        }
        let mut exported = HashSet::new();
        let mut exports = self.exports.into_iter().peekable();
        let (statements, at) = (mem::take(&mut self.program.signals), self.program.declared_at);
        for (index, statement) in statements.into_iter().enumerate() {
            self.program.signals.push(statement);
            while let Some(Export { condition, column, .. }) =
                exports.next_if(|export| export.position == index + 1)
            {
                let Some(&(name, position)) = positions.get(&column) else { continue };
                if exported.contains(&column) {
                    continue;
                }
                let value = TypedExpr::series(column, &self.program.variables[column.0].ty, at);
                let export = TypedExpr::operation(
                    name,
                    vec![TypedExpr::int(position as f64, at), value],
                    Type::Void,
                    at,
                );
                self.program.signals.push(match condition {
                    Some(condition) => TypedExpr::choice(condition, export, TypedExpr::nothing(at)),
                    None => {
                        exported.insert(column);
                        export
                    }
                });
            }
        }
        drop_unused(&mut self.program.signals, |var| self.fallible.contains(&var));
        TypedProgram { main, ..self.program }
    }
}

pub(super) fn call_marker(name: &str, call: u32, at: Location) -> TypedExpr {
    TypedExpr::operation(name, vec![TypedExpr::int(call.into(), at)], Type::Void, at)
}

/// Gives the columns that one script reads their positions. Returns their variables in the graph's program: those of
/// numbers, of flags and of fixed values.
pub(super) fn number_columns(statements: &mut [TypedExpr]) -> [Vec<VarId>; 3] {
    fn visit(expr: &mut TypedExpr, positions: &mut HashMap<VarId, usize>, columns: &mut [Vec<VarId>; 3]) {
        if let NodeKind::Column { kind, position } = &mut expr.kind {
            let (var, columns) = (VarId(*position), &mut columns[*kind as usize]);
            *position = *positions.entry(var).or_insert_with(|| {
                columns.push(var);
                columns.len() - 1
            });
        }
        expr.children_mut(|child| visit(child, positions, columns));
    }
    let (mut positions, mut columns) = Default::default();
    statements.iter_mut().for_each(|statement| visit(statement, &mut positions, &mut columns));
    columns
}
