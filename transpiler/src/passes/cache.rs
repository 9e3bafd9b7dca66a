//! Caches expressions that have the same value on every bar, such as `timestamp(2020, 1, 1)`.

use super::effects::{EffectAnalysis, Effects};
use crate::ir::{NodeKind, TypedExpr, TypedProgram};
use crate::types::Type;

pub fn cache_invariants(program: &mut TypedProgram, analysis: &EffectAnalysis) {
    for body in program.bodies_mut() {
        if visit(body, analysis) == CacheBenefit::Worthwhile {
            cache(body);
        }
    }
}

/// Whether an expression is worth caching. It takes the greatest value among its node and its children.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum CacheBenefit {
    Cheap,
    Worthwhile,
    Varies,
}

/// Caches the largest invariant parts of an expression that is not invariant itself.
fn visit(expr: &mut TypedExpr, analysis: &EffectAnalysis) -> CacheBenefit {
    let mut parts = Vec::new();
    expr.children_mut(|child| parts.push(visit(child, analysis)));
    let cost = parts.iter().copied().fold(own_cost(expr, analysis), CacheBenefit::max);
    if cost == CacheBenefit::Varies {
        let mut parts = parts.into_iter();
        expr.children_mut(|child| {
            if parts.next() == Some(CacheBenefit::Worthwhile) {
                cache(child);
            }
        });
    }
    cost
}

fn own_cost(expr: &TypedExpr, analysis: &EffectAnalysis) -> CacheBenefit {
    let is_statement =
        matches!(expr.ty, Type::Void | Type::Tuple(_)) && !matches!(expr.kind, NodeKind::Tuple(_));
    if is_statement || !(analysis.node_effects(expr) - Effects::FAILS).is_empty() {
        return CacheBenefit::Varies;
    }
    let worthwhile = match &expr.kind {
        NodeKind::Builtin { builtin, args } if builtin.uses_context() => {
            !args.is_empty() || expr.ty == Type::String || builtin.name.starts_with("timeframe.")
        }
        NodeKind::Builtin { builtin, .. } => {
            builtin.name.starts_with("math.") && !["math.abs", "math.max", "math.min"].contains(&builtin.name)
        }
        NodeKind::Call { .. } => true,
        _ => false,
    };
    if worthwhile { CacheBenefit::Worthwhile } else { CacheBenefit::Cheap }
}

fn cache(expr: &mut TypedExpr) {
    // A list of arguments is not a value, so its items stay as they are.
    if !matches!(expr.kind, NodeKind::Tuple(_)) {
        expr.rewrite(|value| TypedExpr {
            ty: value.ty.clone(),
            qualifier: value.qualifier,
            at: value.at,
            kind: NodeKind::Cached(value.into()),
        });
    }
}
