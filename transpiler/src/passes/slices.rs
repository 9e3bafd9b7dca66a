//! Extracts each request's expression, with the earlier statements that it depends on, into a program of its
//! own, called a slice.

use std::collections::HashSet;
use std::mem;

use super::effects::{EffectAnalysis, Effects};
use super::liveness::Liveness;
use super::regions::Regions;
use crate::builtins::BuiltinFlags;
use crate::ir::{NodeKind, RequestSubject, TypedExpr, TypedProgram, VarId};
use crate::sources::Problem;
use crate::types::Type;

pub fn extract_slices(
    program: &mut TypedProgram,
    analysis: &mut EffectAnalysis,
    regions: &Regions,
) -> Vec<Problem> {
    let statements = mem::take(&mut program.main);
    let mut extractor = SliceExtractor {
        program,
        analysis,
        regions,
        earlier: Vec::new(),
        carried: Vec::new(),
        problems: Vec::new(),
    };
    extractor.program.main = extractor.statements(statements);
    extractor.problems
}

struct SliceExtractor<'a> {
    program: &'a mut TypedProgram,
    analysis: &'a mut EffectAnalysis,
    regions: &'a Regions,
    /// The statements before the current one, in each enclosing block. The conditions of those blocks are
    /// left out, since a request's bars all run whether or not the chart reaches the call.
    earlier: Vec<TypedExpr>,
    /// The variables that the enclosing loops carry from one iteration to the next.
    carried: Vec<VarId>,
    problems: Vec<Problem>,
}

impl SliceExtractor<'_> {
    fn statements(&mut self, statements: Vec<TypedExpr>) -> Vec<TypedExpr> {
        let start = self.earlier.len();
        for mut statement in statements {
            self.expr(&mut statement);
            self.earlier.push(statement);
        }
        self.earlier.split_off(start)
    }

    fn expr(&mut self, expr: &mut TypedExpr) {
        if let NodeKind::Block(items) = &mut expr.kind {
            *items = self.statements(mem::take(items));
            return;
        }
        let outside = self.carried.len();
        if matches!(expr.kind, NodeKind::Loop { .. }) {
            self.note_carried(expr);
        }
        expr.children_mut(|child| self.expr(child));
        self.carried.truncate(outside);
        if let NodeKind::Request(request) = &mut expr.kind
            && let RequestSubject::Expr(subject) =
                mem::replace(&mut request.subject, RequestSubject::Slice(self.program.slices.len()))
        {
            let slice = self.slice(subject);
            self.analysis.add_slice(&slice);
            self.program.slices.push(slice);
        }
    }

    fn note_carried(&mut self, repeated: &TypedExpr) {
        let mut fresh = HashSet::new();
        repeated.walk(&mut |part| match part.kind {
            NodeKind::Assign { var, .. } if !fresh.contains(&var) => self.carried.push(var),
            _ => fresh.extend(
                part.declared_variables().iter().filter(|&&var| !self.analysis.persists(var)).copied(),
            ),
        });
    }

    fn slice(&mut self, mut subject: TypedExpr) -> Vec<TypedExpr> {
        let mut liveness = Liveness::new(self.analysis, self.regions, Effects::empty());
        let earlier = if self.analysis.summary(&subject).reads.is_empty() { &[] } else { &self.earlier[..] };
        liveness.mark_needed(earlier, Some(&subject));
        let needed = earlier.iter().filter(|statement| liveness.is_needed(statement, false));
        let mut slice: Vec<_> = needed.cloned().collect();
        slice.iter_mut().chain([&mut subject]).for_each(|part| liveness.prune(part));
        slice.iter_mut().for_each(keep_only_arguments);
        let at = subject.at;
        let items = self.items(subject, &mut slice);
        slice.push(TypedExpr::operation("_give", vec![TypedExpr::tuple(items, at)], Type::Void, at));
        if let Some(obstacle) = self.unsupported_action(&slice) {
            self.problems.push(Problem::error(
                "bad_request",
                at,
                format!("a requested expression cannot {obstacle}"),
            ));
        }
        slice
    }

    /// Returns the values that the request gives back, unpacking a tuple in `slice` if necessary.
    fn items(&mut self, subject: TypedExpr, slice: &mut Vec<TypedExpr>) -> Vec<TypedExpr> {
        let at = subject.at;
        match (subject.kind, &subject.ty) {
            (NodeKind::Tuple(items), _) => items,
            (kind, Type::Tuple(types)) => {
                let vars: Vec<_> = types.iter().map(|ty| self.program.add_local("item", ty)).collect();
                let items =
                    vars.iter().zip(types.iter()).map(|(&var, ty)| TypedExpr::series(var, ty, at)).collect();
                slice.push(TypedExpr::unpack(vars, TypedExpr { kind, ..subject }));
                items
            }
            (kind, _) => vec![TypedExpr { kind, ..subject }],
        }
    }

    /// Describes something that the slice does which cannot be done over other bars, if there is anything.
    fn unsupported_action(&self, slice: &[TypedExpr]) -> Option<String> {
        let (mut declared, mut effects, mut reads) = (HashSet::<VarId>::new(), Effects::empty(), Vec::new());
        let is_early = |var: &VarId| self.program.variables[var.0].early;
        for statement in slice {
            statement.walk(&mut |part| match &part.kind {
                NodeKind::Assign { var, .. } => declared.extend(Some(var).filter(|var| is_early(var))),
                _ => declared.extend(part.declared_variables().iter().filter(|var| !is_early(var))),
            });
            let summary = self.analysis.summary(statement);
            effects |= summary.effects;
            reads.extend(summary.reads);
        }
        if let Some(var) = reads.into_iter().find(|var| !declared.contains(var) || self.carried.contains(var))
        {
            let name = &self.program.variables[var.0].name;
            return Some(if is_early(&var) {
                format!("depend on `{name}`, which gets its value after the request")
            } else {
                format!("depend on the loop variable `{name}`")
            });
        }
        let forbidden = [
            (Effects::ORDERS, "place orders"),
            (Effects::ACCOUNT, "depend on the strategy's position or results"),
            (Effects::DRAWS | Effects::READS_DRAWINGS, "make or read drawings"),
        ];
        forbidden.into_iter().find(|(effect, _)| effects.intersects(*effect)).map(|(_, what)| what.to_owned())
    }
}

/// Replaces each order, drawing or output call with its arguments. Such a call is in a slice only because an
/// argument changes something that the request reads. The call itself belongs to the chart.
fn keep_only_arguments(expr: &mut TypedExpr) {
    expr.children_mut(keep_only_arguments);
    if let NodeKind::Builtin { builtin, args } = &mut expr.kind
        && expr.ty == Type::Void
        && builtin.flags.intersects(BuiltinFlags::ORDERS | BuiltinFlags::DRAWS | BuiltinFlags::OUTPUT)
    {
        expr.kind = NodeKind::Block(mem::take(args));
    }
}
