//! Puts output, and the work that feeds only output, behind a run-time test of whether output is wanted. Code
//! that can fail, or that trades depend on, is never skipped.

use std::mem;

use super::effects::{EffectAnalysis, Effects};
use super::liveness::Liveness;
use crate::builtins::BuiltinFlags;
use crate::ir::{NodeKind, TypedExpr, TypedProgram};
use crate::types::Type;

const OUTPUTS_WANTED: &str = "_outputs_wanted";

pub fn skip_unless_wanted(program: &mut TypedProgram, analysis: &EffectAnalysis, trading: &Liveness) {
    for statement in &mut program.main {
        if trading.is_needed(statement, false) {
            trading.each_unneeded(statement, false, &mut guard_statement);
        } else {
            guard_statement(statement);
        }
    }
    let reads_text = program
        .bodies()
        .any(|body| body.any(|part| part.builtin().is_some_and(|(name, _)| name == "label.get_text")));
    let (mut main, mut functions) = (mem::take(&mut program.main), mem::take(&mut program.functions));
    let mut calls = CallGuarder { program, analysis, reads_text };
    main.iter_mut()
        .chain(functions.iter_mut().map(|function| &mut function.body))
        .for_each(|body| calls.guard(body));
    (program.main, program.functions) = (merge_guards(main), functions);
}

fn guard_statement(statement: &mut TypedExpr) {
    match &mut statement.kind {
        NodeKind::Block(items) if items.is_empty() => {}
        NodeKind::Declare { value, .. } | NodeKind::Destructure { value, .. } if is_cheap(value) => {}
        NodeKind::Declare { value, .. } | NodeKind::Destructure { value, .. } => value.rewrite(guarded),
        _ => statement.rewrite(|statement| guarded(statement.discarded())),
    }
}

/// Whether the value is plain arithmetic, which needs no guard because the compiler moves it to where it is used.
fn is_cheap(value: &TypedExpr) -> bool {
    !value.any(|part| match &part.kind {
        NodeKind::Builtin { builtin, .. } => !builtin.is_internal() || builtin.uses_context(),
        NodeKind::Call { .. } | NodeKind::Loop { .. } | NodeKind::New { .. } => true,
        _ => false,
    })
}

fn guarded(expr: TypedExpr) -> TypedExpr {
    let skipped = TypedExpr::na(&expr.ty, expr.at);
    TypedExpr::choice(TypedExpr::operation(OUTPUTS_WANTED, Vec::new(), Type::Bool, expr.at), expr, skipped)
}

fn is_guard(expr: &TypedExpr) -> bool {
    matches!(&expr.kind, NodeKind::If { condition, .. } if condition.builtin().is_some_and(|(name, _)| name == OUTPUTS_WANTED))
}

/// Merges consecutive guarded statements under one test. Each group is kept short, so that a long script can
/// still be split into parts.
fn merge_guards(statements: Vec<TypedExpr>) -> Vec<TypedExpr> {
    const MAX_MERGED_STATEMENTS: usize = 16;
    let mut result: Vec<TypedExpr> = Vec::new();
    let mut run = 0;
    for statement in statements {
        run = if is_guard(&statement) { run % MAX_MERGED_STATEMENTS + 1 } else { 0 };
        match (result.last_mut().map(|last| &mut last.kind), statement.kind) {
            (Some(NodeKind::If { then: earlier, .. }), NodeKind::If { then, .. }) if run > 1 => {
                earlier.rewrite(|earlier| TypedExpr::after(vec![earlier], *then));
            }
            (_, kind) => result.push(TypedExpr { kind, ..statement }),
        }
    }
    result
}

/// Guards the output calls and drawing captions inside statements that must run anyway.
struct CallGuarder<'a> {
    program: &'a mut TypedProgram,
    analysis: &'a EffectAnalysis,
    reads_text: bool,
}

impl CallGuarder<'_> {
    fn guard(&mut self, expr: &mut TypedExpr) {
        if is_guard(expr) {
            return;
        }
        expr.children_mut(|child| self.guard(child));
        let NodeKind::Builtin { builtin, args } = &mut expr.kind else { return };
        let is_observable = |arg: &TypedExpr| self.analysis.effects(arg).intersects(Effects::OBSERVABLE);
        if builtin.flags.contains(BuiltinFlags::OUTPUT) {
            let mut statements = Vec::new();
            for (parameter, arg) in builtin.parameters().iter().zip(args) {
                let items = match &mut arg.kind {
                    NodeKind::Tuple(items) => &mut items[..],
                    _ => std::slice::from_mut(arg),
                };
                for item in items.iter_mut().filter(|item| is_observable(item)) {
                    let var = self.program.add_local(parameter.name, &item.ty);
                    let read = TypedExpr::series(var, &item.ty, item.at);
                    statements.push(TypedExpr::declare(var, mem::replace(item, read)));
                }
            }
            expr.rewrite(|call| TypedExpr::after(statements, guarded(call)));
        } else if builtin.flags.contains(BuiltinFlags::DRAWS) && !self.reads_text {
            let captions = builtin
                .parameters()
                .iter()
                .zip(args)
                .filter(|(parameter, _)| ["text", "tooltip"].contains(&parameter.name));
            captions
                .filter(|(_, arg)| !is_cheap(arg) && !is_observable(arg))
                .for_each(|(_, arg)| arg.rewrite(guarded));
        }
    }
}
