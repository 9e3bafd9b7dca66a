//! Checks declarations, assignments and blocks.

use pineforge_syntax::ast::{self, BinaryOp, ExprKind, Persistence, StatementKind};

use super::legacy::NO_VERSION_HINT;
use super::scope::Binding;
use super::{Checker, ValueUse};
use crate::builtins;
use crate::ir::{NodeKind, TypedExpr, VarId};
use crate::sources::{Location, Problem};
use crate::types::{Qualifier, Type};

impl<'a> Checker<'a> {
    /// Checks statements in the current block. Their value is that of the last one.
    pub(super) fn check_statements(&mut self, block: &'a [ast::Statement], value_use: ValueUse) -> TypedExpr {
        let Some((last, earlier)) = block.split_last() else {
            return TypedExpr::nothing(Location::default());
        };
        let mut items = self.declare_early(block);
        items.extend(earlier.iter().map(|statement| self.check_statement(statement, ValueUse::Nothing)));
        items.retain(|item| !item.is_nothing());
        let last = self.check_statement(last, value_use);
        TypedExpr::after(items, last)
    }

    pub(super) fn check_statement(
        &mut self,
        statement: &'a ast::Statement,
        value_use: ValueUse,
    ) -> TypedExpr {
        let at = self.location(statement.span);
        let checked = match &statement.kind {
            StatementKind::Expr(expr) => return self.check_expr(expr, value_use),
            StatementKind::Declare(declaration) => self.check_declaration(declaration, at),
            StatementKind::Destructure { names, value } => self.check_destructure(names, value, at),
            StatementKind::Assign { target, operator, value } => match &target.kind {
                ExprKind::Name(name) => {
                    self.check_assignment(name, self.location(target.span), *operator, value)
                }
                ExprKind::Member { object, name } => {
                    self.assign_field(object, name, *operator, value, value_use)
                }
                _ => self.fail(Problem::error(
                    "bad_assignment",
                    self.location(target.span),
                    "only a variable or an object's field can be assigned to",
                )),
            },
            StatementKind::Break => self.check_jump(NodeKind::Break, "break", at),
            StatementKind::Continue => self.check_jump(NodeKind::Continue, "continue", at),
            StatementKind::Once { condition, body } => self.check_once(condition.as_ref(), body, at),
            StatementKind::Function(_)
            | StatementKind::Type(_)
            | StatementKind::Enum(_)
            | StatementKind::Import(_) => {
                if self.scope.blocks.is_empty() {
                    return TypedExpr::nothing(at);
                }
                let message = "functions, types, enums and imports belong at the top level";
                self.fail(Problem::error("misplaced", at, message).hint("move it out of the block"))
            }
        };
        if value_use == ValueUse::Nothing { flattened(checked.discarded()) } else { checked }
    }

    fn check_declaration(&mut self, declaration: &'a ast::Declaration, at: Location) -> TypedExpr {
        let ast::Declaration { name, persistence, .. } = declaration;
        let outer = self.scope.declaring.replace(&name.text);
        let value = self
            .check_expr(&declaration.value, if name.text == "_" { ValueUse::Maybe } else { ValueUse::Value });
        self.scope.declaring = outer;
        if name.text == "_" {
            return value;
        }
        if self.version() == 1 && *persistence != Persistence::EachBar {
            let problem = Problem::error("unsupported_version", at, "Pine v1 has no `var` or `varip`");
            self.problems.push(problem.hint(NO_VERSION_HINT));
        }
        if let Some(&var) = self.early.get(&self.location(name.span)) {
            return self.declare_late(name, var, value);
        }
        let untyped = self.is_untyped(declaration, &value);
        let mut value = if untyped {
            let ty = self.join(&value.ty, &self.inferred_type(name)).unwrap_or(value.ty.clone());
            self.convert(value, &ty)
        } else {
            self.initial_value(declaration, value)
        };

        let top_level = self.scope.blocks.is_empty() && *persistence == Persistence::EachBar;
        let aliases = match &value.kind {
            NodeKind::Const(_) | NodeKind::Input(_) => true,
            NodeKind::Price { offset, .. } => top_level && offset.number() == Some(0.0),
            _ => false,
        };
        if aliases && !self.is_reassigned(name) {
            self.bind(name, Binding::Alias(value.clone()));
            return value;
        }
        if *persistence != Persistence::EachBar && self.is_reassigned(name) {
            value =
                value.at_least(if self.version() < 6 { Qualifier::Reassigned } else { Qualifier::Series });
        }
        let var = self.named_variable(name, value.ty.clone(), value.qualifier);
        self.program.variables[var.0].persistence = *persistence;
        self.facts[var.0].untyped = untyped.then(|| self.location(name.span));
        let value = self.convert_for_variable(var, value);
        TypedExpr::after(vec![TypedExpr::declare(var, value)], self.read(var, at))
    }

    /// Converts a declaration's value to the declared type and qualifier.
    fn initial_value(&mut self, declaration: &'a ast::Declaration, value: TypedExpr) -> TypedExpr {
        let name = &declaration.name.text;
        let mut value = self.require_single_value(value);
        if let Some(written) = &declaration.ty {
            let ty = self.resolve_type(written);
            value = self.convert_or_report(value, &ty, || format!("`{name}`"));
        } else if matches!(&declaration.value.kind, ExprKind::Name(name) if name == "na") {
            let problem =
                Problem::error("untyped_na", value.at, format!("`na` does not say what type `{name}` has"));
            return self.fail(problem.hint(format!("name the type, as in `float {name} = na`")));
        } else if value.ty == Type::Na && self.is_reassigned(&declaration.name) {
            value = self.convert(value, &Type::Float);
        }
        let Some(written) = declaration.qualifier.map(Qualifier::from) else { return value };
        // On a reference, `const` only forbids reassignment.
        let is_reference = value.ty.is_reference() || matches!(value.ty, Type::Drawing(_));
        if value.qualifier == Qualifier::Series && written != Qualifier::Series && !is_reference {
            let problem =
                Problem::error("qualifier_mismatch", value.at, format!("`{name}` is declared `{written}`"));
            self.problems.push(problem.label("this can change from bar to bar"));
        }
        value.at_least(written)
    }

    /// Converts a value to a variable's type. A collection stored in a `varip` variable is exempted from rollback.
    pub(super) fn convert_for_variable(&mut self, var: VarId, value: TypedExpr) -> TypedExpr {
        self.infer(var, &value.ty);
        let variable = &self.program.variables[var.0];
        let (name, ty, varip) =
            (variable.name.clone(), variable.ty.clone(), variable.persistence == Persistence::Varip);
        let value = self.convert_or_report(value, &ty, || format!("`{name}`"));
        if varip { exempt_from_rollback(value) } else { value }
    }

    fn check_destructure(&mut self, names: &'a [ast::Name], value: &'a ast::Expr, at: Location) -> TypedExpr {
        let mut value = self.check_value(value);
        let mut types = vec![Type::Error; names.len()];
        match &value.ty {
            Type::Tuple(items) if items.len() == names.len() => types = items.to_vec(),
            Type::Error => {}
            other => {
                let count = if let Type::Tuple(items) = other {
                    items.len()
                } else {
                    usize::from(*other != Type::Void)
                };
                let message = format!("{} names are given {count} values", names.len());
                value = self.fail(
                    Problem::error("type_mismatch", value.at, message).label(format!("this is {other}")),
                );
            }
        }
        let qualifier = value.qualifier;
        let vars: Vec<_> =
            names.iter().zip(types).map(|(name, ty)| self.named_variable(name, ty, qualifier)).collect();
        let items = TypedExpr::tuple(vars.iter().map(|&var| self.read(var, at)).collect(), at);
        let value = self.convert(value, &items.ty).into();
        TypedExpr::after(vec![TypedExpr::new(NodeKind::Destructure { vars, value }, Type::Void, at)], items)
    }

    fn check_assignment(
        &mut self,
        name: &str,
        at: Location,
        operator: Option<BinaryOp>,
        value: &'a ast::Expr,
    ) -> TypedExpr {
        let value = self.check_value(value);
        let var = match self.lookup(name) {
            Some(Binding::Var(var)) if !(self.program.variables[var.0].global && self.scope.in_function) => {
                var
            }
            Some(_) => {
                let message = format!("a function cannot assign to the global variable `{name}`");
                let hint = "return the new value, or keep it in an object's field";
                return self.fail(Problem::error("bad_assignment", at, message).hint(hint));
            }
            None if builtins::named(name, self.version()).any(|builtin| !builtin.is_function()) => {
                return self.fail(Problem::error(
                    "bad_assignment",
                    at,
                    format!("the built-in `{name}` cannot be assigned to"),
                ));
            }
            None => {
                let problem = Problem::error("unknown_name", at, format!("`{name}` has not been declared"));
                let problem = problem.hint(format!("declare it first, with `{name} = ...`"));
                return self.fail_with_suggestion(problem, |checker, problem| {
                    problem.suggest(name, checker.visible_variables())
                });
            }
        };
        let value = match operator {
            Some(operator) => self.arithmetic(operator, self.read(var, at), value, at),
            None => value,
        };
        let value = self.convert_for_variable(var, value);
        let facts = &mut self.facts[var.0];
        let guards = self.scope.guards.iter().skip(facts.guards).copied();
        facts.qualifier = guards.fold(facts.qualifier.max(value.qualifier), Qualifier::max);
        TypedExpr::after(vec![TypedExpr::assign(var, value)], self.read(var, at))
    }

    fn check_jump(&mut self, kind: NodeKind, word: &str, at: Location) -> TypedExpr {
        if self.scope.loops == 0 {
            return self.fail(Problem::error("misplaced", at, format!("`{word}` must be inside a loop")));
        }
        // A jump never gives a value, so it gets the type of `na`, which fits whatever the other branches give.
        TypedExpr::after(vec![TypedExpr::new(kind, Type::Void, at)], TypedExpr::na(&Type::Na, at))
    }

    fn check_once(
        &mut self,
        condition: Option<&'a ast::Expr>,
        body: &'a ast::StatementBlock,
        at: Location,
    ) -> TypedExpr {
        let done = self.new_variable("done", Type::Bool, Qualifier::Series);
        self.program.variables[done.0].persistence = Persistence::Var;
        let condition =
            condition.map_or(TypedExpr::bool(true, at), |condition| self.check_condition(condition));
        let body =
            self.with_block(Qualifier::Series, |checker| checker.check_statements(body, ValueUse::Nothing));
        let body = TypedExpr::after(vec![TypedExpr::assign(done, TypedExpr::bool(true, at))], body);
        let pending = TypedExpr::operation("_not", vec![self.read(done, at)], Type::Bool, at);
        let due = TypedExpr::new(
            NodeKind::Lazy { and: true, left: pending.into(), right: condition.into() },
            Type::Bool,
            at,
        );
        TypedExpr::after(
            vec![TypedExpr::declare(done, TypedExpr::bool(false, at))],
            TypedExpr::choice(due, body, TypedExpr::nothing(at)),
        )
    }
}

pub(super) fn exempt_from_rollback(value: TypedExpr) -> TypedExpr {
    let (ty, at) = (value.ty.clone(), value.at);
    if ty.is_collection() { TypedExpr::operation("_escape_rollback", vec![value], ty, at) } else { value }
}

/// Removes the block that joined a statement to its value, so that a declaration belongs to the enclosing block.
fn flattened(statement: TypedExpr) -> TypedExpr {
    let NodeKind::Block(mut items) = statement.kind else { return statement };
    if let [TypedExpr { kind: NodeKind::Destructure { .. }, .. }, _] = items[..] {
        items.pop();
    }
    items.retain(|item| !item.is_nothing());
    match items.len() {
        1 if items[0].ty == Type::Void => items.remove(0),
        _ => TypedExpr { kind: NodeKind::Block(items), ..statement },
    }
}
