//! Cuts each request's expression, with the earlier statements that it depends on, out into a
//! program of its own.

use std::collections::HashSet;
use std::mem;

use super::effects::{Analysis, Effects};
use super::liveness::Liveness;
use super::regions::Regions;
use crate::builtins::Flags;
use crate::ir::{Expr, Kind, Program, Subject, VarId};
use crate::sources::Problem;
use crate::types::Type;

pub fn cut(program: &mut Program, analysis: &mut Analysis, regions: &Regions) -> Vec<Problem> {
    let statements = mem::take(&mut program.main);
    let mut cutter =
        Cutter { program, analysis, regions, earlier: Vec::new(), carried: Vec::new(), problems: Vec::new() };
    cutter.program.main = cutter.statements(statements);
    cutter.problems
}

struct Cutter<'a> {
    program: &'a mut Program,
    analysis: &'a mut Analysis,
    regions: &'a Regions,
    /// What precedes the current statement in each block around it. The conditions of those blocks
    /// are left out, since a request's bars all run whether or not the chart reaches the call.
    earlier: Vec<Expr>,
    /// The variables that the loops around the current statement carry from pass to pass.
    carried: Vec<VarId>,
    problems: Vec<Problem>,
}

impl Cutter<'_> {
    fn statements(&mut self, statements: Vec<Expr>) -> Vec<Expr> {
        let start = self.earlier.len();
        for mut statement in statements {
            self.expr(&mut statement);
            self.earlier.push(statement);
        }
        self.earlier.split_off(start)
    }

    fn expr(&mut self, expr: &mut Expr) {
        if let Kind::Block(items) = &mut expr.kind {
            *items = self.statements(mem::take(items));
            return;
        }
        let outside = self.carried.len();
        if matches!(expr.kind, Kind::Loop { .. }) {
            self.note_carried(expr);
        }
        expr.children_mut(|child| self.expr(child));
        self.carried.truncate(outside);
        if let Kind::Request(request) = &mut expr.kind
            && let Subject::Expr(subject) =
                mem::replace(&mut request.subject, Subject::Slice(self.program.slices.len()))
        {
            let slice = self.slice(subject);
            self.analysis.add_slice(&slice);
            self.program.slices.push(slice);
        }
    }

    fn note_carried(&mut self, repeated: &Expr) {
        let mut fresh = HashSet::new();
        repeated.walk(&mut |part| match part.kind {
            Kind::Assign { var, .. } if !fresh.contains(&var) => self.carried.push(var),
            _ => fresh.extend(part.declares().iter().filter(|&&var| !self.analysis.persists(var)).copied()),
        });
    }

    fn slice(&mut self, mut subject: Expr) -> Vec<Expr> {
        let mut liveness = Liveness::new(self.analysis, self.regions, Effects::empty());
        let earlier = if self.analysis.summary(&subject).reads.is_empty() { &[] } else { &self.earlier[..] };
        liveness.settle(earlier, Some(&subject));
        let needed = earlier.iter().filter(|statement| liveness.matters(statement, false));
        let mut slice: Vec<_> = needed.cloned().collect();
        slice.iter_mut().chain([&mut subject]).for_each(|part| liveness.prune(part));
        slice.iter_mut().for_each(keep_only_arguments);
        let at = subject.at;
        let items = self.items(subject, &mut slice);
        slice.push(Expr::operation("_give", vec![Expr::tuple(items, at)], Type::Void, at));
        if let Some(obstacle) = self.obstacle(&slice) {
            self.problems.push(Problem::error(
                "bad_request",
                at,
                format!("a requested expression cannot {obstacle}"),
            ));
        }
        slice
    }

    /// The values that the request returns.
    fn items(&mut self, subject: Expr, slice: &mut Vec<Expr>) -> Vec<Expr> {
        let at = subject.at;
        match (subject.kind, &subject.ty) {
            (Kind::Tuple(items), _) => items,
            (kind, Type::Tuple(types)) => {
                let vars: Vec<_> = types.iter().map(|ty| self.program.temporary("item", ty)).collect();
                let items =
                    vars.iter().zip(types.iter()).map(|(&var, ty)| Expr::series(var, ty, at)).collect();
                slice.push(Expr::new(
                    Kind::Destructure { vars, value: Expr { kind, ..subject }.into() },
                    Type::Void,
                    at,
                ));
                items
            }
            (kind, _) => vec![Expr { kind, ..subject }],
        }
    }

    /// What the slice does that cannot be done over other bars.
    fn obstacle(&self, slice: &[Expr]) -> Option<String> {
        let (mut declared, mut effects, mut reads) = (HashSet::<VarId>::new(), Effects::empty(), Vec::new());
        let is_early = |var: &VarId| self.program.variables[var.0].early;
        for statement in slice {
            statement.walk(&mut |part| match &part.kind {
                Kind::Assign { var, .. } => declared.extend(Some(var).filter(|var| is_early(var))),
                _ => declared.extend(part.declares().iter().filter(|var| !is_early(var))),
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
            (Effects::DRAWS | Effects::SEES_DRAWINGS, "make or read drawings"),
        ];
        forbidden.into_iter().find(|(effect, _)| effects.intersects(*effect)).map(|(_, what)| what.to_owned())
    }
}

/// An order or a drawing call is in a slice only because an argument changes something that the
/// request reads. The call itself belongs to the chart.
fn keep_only_arguments(expr: &mut Expr) {
    expr.children_mut(keep_only_arguments);
    if let Kind::Builtin { row, args } = &mut expr.kind
        && expr.ty == Type::Void
        && row.flags.intersects(Flags::ORDERS | Flags::DRAWS | Flags::OUTPUT)
    {
        expr.kind = Kind::Block(mem::take(args));
    }
}
