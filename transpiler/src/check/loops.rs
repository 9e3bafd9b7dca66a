//! Checks `for`, `for ... in` and `while` loops.

use pineforge_syntax::ast::{self, ExprKind};

use super::{Checker, ValueUse};
use crate::ir::{LoopHeader, NodeKind, TypedExpr};
use crate::sources::{Location, Problem};
use crate::types::{Qualifier, Type};

impl<'a> Checker<'a> {
    pub(super) fn while_loop(
        &mut self,
        condition: &'a ast::Expr,
        body: &'a ast::StatementBlock,
        value_use: ValueUse,
        at: Location,
    ) -> TypedExpr {
        self.build_loop(body, value_use, at, |checker| {
            (LoopHeader::While(checker.check_condition(condition).into()), Vec::new())
        })
    }

    pub(super) fn for_range(
        &mut self,
        counter: &'a ast::Name,
        bounds: [&'a ast::Expr; 2],
        step: Option<&'a ast::Expr>,
        body: &'a ast::StatementBlock,
        value_use: ValueUse,
        at: Location,
    ) -> TypedExpr {
        let from = self.check_number(bounds[0], "the start of a loop");
        let step = step.map_or(TypedExpr::int(1.0, at), |step| self.check_number(step, "the step of a loop"));
        self.build_loop(body, value_use, at, |checker| {
            let end = checker.check_number(bounds[1], "the end of a loop");
            let ty = from.ty.join(&step.ty).unwrap_or(Type::Float);
            let counter = checker.named_variable(counter, ty, Qualifier::Series);
            let reread = checker.version() >= 6 && end.qualifier > Qualifier::Simple;
            (
                LoopHeader::Range { counter, from: from.into(), end: end.into(), step: step.into(), reread },
                Vec::new(),
            )
        })
    }

    pub(super) fn for_in(
        &mut self,
        index: Option<&'a ast::Name>,
        item: &'a ast::Name,
        collection: &'a ast::Expr,
        body: &'a ast::StatementBlock,
        value_use: ValueUse,
        at: Location,
    ) -> TypedExpr {
        // In `for x in items[1]`, TradingView ignores the offset and iterates over the current collection.
        let collection =
            if let ExprKind::History { series, .. } = &collection.kind { series } else { collection };
        let mut before = Vec::new();
        let collection = self.check_value(collection);
        let collection = self.evaluate_once("items", collection, &mut before);
        let (size, [first, second]) = match self.iteration_operations(&collection, index.is_some()) {
            Ok(iteration) => iteration,
            Err(problem) => {
                self.problems.extend(problem);
                ("_array_size", [None, Some(("_array_item", Type::Error))])
            }
        };
        let size = TypedExpr::operation(size, vec![collection.clone()], Type::Int, at);
        let first_size = first.is_some().then(|| self.evaluate_once("size", size.clone(), &mut before));

        let looped = self.build_loop(body, value_use, at, |checker| {
            let position = checker.new_variable("position", Type::Int, Qualifier::Series);
            let mut declarations = Vec::new();
            for (name, source) in [(index, first), (Some(item), second)] {
                let Some(name) = name else { continue };
                let value = source.map_or(checker.read(position, at), |(operation, ty)| {
                    let args = [collection.clone(), checker.read(position, at)]
                        .into_iter()
                        .chain(first_size.clone());
                    TypedExpr::operation(operation, args.collect(), checker.nullable(&ty), at)
                });
                let var = checker.named_variable(name, value.ty.clone(), Qualifier::Series);
                declarations.push(TypedExpr::declare(var, value));
            }
            (LoopHeader::Each { index: position, size: size.into() }, declarations)
        });
        TypedExpr::after(before, looped)
    }

    /// Returns the operations that iterate over a collection. The error is `None` if it has already been reported.
    fn iteration_operations(
        &self,
        collection: &TypedExpr,
        paired: bool,
    ) -> Result<IterationOperations, Option<Problem>> {
        let problem = match &collection.ty {
            Type::Array(item) => return Ok(("_array_size", [None, Some(("_array_item", (**item).clone()))])),
            Type::Matrix(item) => {
                return Ok(("_matrix_size", [None, Some(("_matrix_item", Type::Array(item.clone())))]));
            }
            Type::Map(key, value) if paired => {
                return Ok((
                    "_map_size",
                    [Some(("_map_key", (**key).clone())), Some(("_map_value", (**value).clone()))],
                ));
            }
            Type::Map(..) => {
                Problem::error("type_mismatch", collection.at, "a map gives a key and a value on each pass")
                    .hint("write `for [key, value] in ...`")
            }
            Type::Error => return Err(None),
            other => Problem::error(
                "type_mismatch",
                collection.at,
                "`for ... in` needs an array, a matrix or a map",
            )
            .label(format!("this is {other}")),
        };
        Err(Some(problem))
    }

    /// Builds a loop, whose value is that of its last iteration. `open` returns the header, and the
    /// statements that begin each iteration.
    fn build_loop(
        &mut self,
        body: &'a ast::StatementBlock,
        value_use: ValueUse,
        at: Location,
        open: impl FnOnce(&mut Self) -> (LoopHeader, Vec<TypedExpr>),
    ) -> TypedExpr {
        self.scope.loops += 1;
        let (header, body) = self.with_block(Qualifier::Reassigned, |checker| {
            let (header, declarations) = open(checker);
            let body =
                checker.with_block(Qualifier::Const, |checker| checker.check_statements(body, value_use));
            (header, TypedExpr::after(declarations, body))
        });
        self.scope.loops -= 1;
        let repeat =
            |body: TypedExpr| TypedExpr::new(NodeKind::Loop { header, body: body.into() }, Type::Void, at);
        if body.ty == Type::Void {
            return repeat(body);
        }
        let ty = self.nullable(&body.ty);
        let result = self.new_variable("result", ty.clone(), Qualifier::Series);
        let pass = TypedExpr::assign(result, self.convert(body, &ty));
        TypedExpr::after(
            vec![TypedExpr::declare(result, TypedExpr::na(&ty, at)), repeat(pass)],
            self.read(result, at),
        )
    }
}

/// The operation that returns a collection's size, and the operations that return the loop's two variables,
/// with their types. If the first variable has no operation, it is the index.
type IterationOperations = (&'static str, [Option<(&'static str, Type)>; 2]);
