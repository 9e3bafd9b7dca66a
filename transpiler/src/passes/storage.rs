//! Simplifies how values are stored, so that the later passes can see more of them.

use std::collections::{HashMap, HashSet};
use std::mem;

use pineforge_runtime::sort::CompactSort;
use pineforge_syntax::ast::Persistence;

use super::effects::EffectAnalysis;
use crate::ir::{NodeKind, TypedExpr, TypedProgram, TypedVariable, VarId};
use crate::types::Type;

/// Replaces each object that only one variable ever holds by a variable for each of its fields.
pub fn unpack_objects(program: &mut TypedProgram) {
    let mut objects = HashMap::new();
    let lists = [&program.main].into_iter().chain(&program.slices);
    lists.flatten().for_each(|statement| note_new_object(statement, &mut objects));
    program.bodies().for_each(|body| {
        body.walk(&mut |part| {
            if let NodeKind::Block(items) = &part.kind {
                items.iter().for_each(|item| note_new_object(item, &mut objects));
            }
        });
    });
    objects.retain(|var, _| program.variables[var.0].persistence != Persistence::Varip);
    program.bodies().for_each(|body| drop_escaping(body, &mut objects));
    // A function cannot assign to a global variable.
    for function in &program.functions {
        function.body.walk(&mut |part| match part.kind {
            NodeKind::Var(var) if program.variables[var.0].global => _ = objects.remove(&var),
            _ => {}
        });
    }

    let mut objects: Vec<_> = objects.into_iter().collect();
    objects.compact_sort_by_key(|&(var, _)| var);
    let mut first_fields = HashMap::new();
    for (var, types) in objects {
        let object = program.variables[var.0].clone();
        let Type::Object(named) = &object.ty else { continue };
        first_fields.insert(var, program.variables.len());
        for (field, ty) in program.fields[named.index].iter().zip(types) {
            program.variables.push(TypedVariable { name: format!("{}_{field}", object.name), ty, ..object });
        }
    }
    program.bodies_mut().for_each(|body| replace_fields(body, &first_fields));
    [&mut program.main]
        .into_iter()
        .chain(&mut program.slices)
        .for_each(|list| declare_fields(list, &first_fields));
}

/// Notes the types of the fields, if `statement` declares a variable with a new object.
fn note_new_object(statement: &TypedExpr, objects: &mut HashMap<VarId, Vec<Type>>) {
    if let NodeKind::Declare { var, value } = &statement.kind
        && let NodeKind::New { fields, varip_fields: 0 } = &value.kind
        // A drawing that a variable holds is kept longer than one that a field holds.
        && !fields.iter().any(|field| matches!(field.ty, Type::Drawing(_)))
    {
        objects.insert(*var, fields.iter().map(|field| field.ty.clone()).collect());
    }
}

/// Forgets the objects that `expr` uses in any way but to read or set a field.
fn drop_escaping(expr: &TypedExpr, objects: &mut HashMap<VarId, Vec<Type>>) {
    let (object, index, ty, value) = match &expr.kind {
        NodeKind::Field { object, index } => (object, *index, &expr.ty, None),
        NodeKind::SetField { object, index, value } => (object, *index, &value.ty, Some(value)),
        other => {
            if let NodeKind::Var(var) | NodeKind::History { var, .. } | NodeKind::Assign { var, .. } = other {
                objects.remove(var);
            }
            return expr.children(|child| drop_escaping(child, objects));
        }
    };
    let fits = |types: &Vec<Type>| types[index] == *ty || (types[index].is_number() && ty.is_number());
    if !matches!(object.kind, NodeKind::Var(var) if objects.get(&var).is_some_and(fits)) {
        drop_escaping(object, objects);
    }
    value.into_iter().for_each(|value| drop_escaping(value, objects));
}

fn replace_fields(expr: &mut TypedExpr, first_fields: &HashMap<VarId, usize>) {
    expr.children_mut(|child| replace_fields(child, first_fields));
    let field = |object: &TypedExpr, index: usize| match object.kind {
        NodeKind::Var(var) => first_fields.get(&var).map(|first| VarId(first + index)),
        _ => None,
    };
    match &mut expr.kind {
        NodeKind::Field { object, index } => {
            field(object, *index).into_iter().for_each(|var| expr.kind = NodeKind::Var(var));
        }
        NodeKind::SetField { object, index, value } => {
            if let Some(var) = field(object, *index) {
                expr.kind = NodeKind::Assign { var, value: value.clone() };
            }
        }
        NodeKind::Block(items) => declare_fields(items, first_fields),
        _ => {}
    }
}

fn declare_fields(statements: &mut Vec<TypedExpr>, first_fields: &HashMap<VarId, usize>) {
    for statement in mem::take(statements) {
        if let NodeKind::Declare { var, value } = &statement.kind
            && let (Some(&first), NodeKind::New { fields, .. }) = (first_fields.get(var), &value.kind)
        {
            statements.extend(
                (first..).zip(fields).map(|(var, value)| TypedExpr::declare(VarId(var), value.clone())),
            );
        } else {
            statements.push(statement);
        }
    }
}

/// Makes a top-level `var` an ordinary variable if every bar sets it before reading it. That must hold in each slice
/// too, since a slice shares the script's variables but has only some of its statements.
pub fn drop_needless_persistence(program: &mut TypedProgram, analysis: &EffectAnalysis) {
    let mut is_set_first = HashMap::new();
    for statements in [&program.main].into_iter().chain(&program.slices) {
        let mut unread = HashSet::new();
        let mut found = HashMap::new();
        for statement in statements {
            analysis.summary(statement).reads.iter().for_each(|var| _ = unread.remove(var));
            match &statement.kind {
                NodeKind::Declare { var, value } => {
                    found.insert(*var, false);
                    unread.extend(value.is_trivial().then_some(*var));
                }
                NodeKind::Assign { var, .. } if unread.remove(var) => _ = found.insert(*var, true),
                _ => {}
            }
        }
        found.into_iter().for_each(|(var, here)| *is_set_first.entry(var).or_insert(true) &= here);
    }
    for (var, _) in is_set_first.into_iter().filter(|&(_, everywhere)| everywhere) {
        let variable = &mut program.variables[var.0];
        // A `var` also keeps its drawing from being collected.
        if variable.persistence == Persistence::Var && !matches!(variable.ty, Type::Drawing(_)) {
            variable.persistence = Persistence::EachBar;
        }
    }
}
