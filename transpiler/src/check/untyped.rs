//! The variables of old scripts whose declaration does not say what type they have.
//!
//! Before v4 `x = na` needs no type, and an int can be assigned a float. Before v3 a variable's past
//! can be read above its declaration, or inside it, and then it is declared as na at the start of its
//! block. Each takes the type of the values that it is given, and the script is checked again until
//! those types stop changing.

use std::collections::HashMap;

use pineforge_syntax::ast::{self, Span, StatementKind};

use super::Checker;
use super::scope::Binding;
use crate::ir::{Expr, VarId};
use crate::sources::Location;
use crate::types::{Qualifier, Type};

/// The type of each such variable, by where its name is declared.
pub(super) type Inferred = HashMap<Location, Type>;

impl<'a> Checker<'a> {
    /// Whether the values that are assigned later decide the type of the declared variable.
    pub(super) fn is_untyped(&self, declaration: &ast::Declaration, value: &Expr) -> bool {
        let is_open = value.ty == Type::Na || value.ty == Type::Int && self.is_reassigned(&declaration.name);
        self.version() < 4 && declaration.ty.is_none() && is_open
    }

    /// What is known so far of the variable's type.
    pub(super) fn inferred_type(&self, name: &ast::Name) -> Type {
        self.inferred.get(&self.at(name.span)).cloned().unwrap_or(Type::Na)
    }

    /// Notes that a variable is given a value of this type.
    pub(super) fn infer(&mut self, var: VarId, ty: &Type) {
        let Some(declared) = self.facts[var.0].untyped else { return };
        if matches!(ty, Type::Na | Type::Error | Type::Void | Type::Tuple(_)) {
            return;
        }
        let ty = self.nullable(ty);
        let joined = self.inferred.get(&declared).map_or(Some(ty.clone()), |known| self.join(known, &ty));
        self.inferred.extend(joined.map(|joined| (declared, joined)));
    }

    /// Declares the variables of a block whose past is read before they are given a value.
    pub(super) fn declare_early(&mut self, block: &'a [ast::Statement]) -> Vec<Expr> {
        let mut declarations = Vec::new();
        for statement in block {
            if let StatementKind::Declare(ast::Declaration { name, .. }) = &statement.kind
                && self.names[self.scope.module].read_early.values().any(|span| *span == name.span)
            {
                let (ty, at) = (self.inferred_type(name), self.at(name.span));
                let var = self.variable(&name.text, ty.clone(), Qualifier::Series);
                (self.facts[var.0].reassigned, self.facts[var.0].untyped) = (true, Some(at));
                let variable = &mut self.program.variables[var.0];
                (variable.global, variable.early) = (self.scope.blocks.is_empty(), true);
                self.early.insert(at, var);
                declarations.push(Expr::declare(var, Expr::na(&ty, at)));
            }
        }
        declarations
    }

    /// The variable that the name at `span` reads the past of, if its declaration is still to come.
    pub(super) fn read_early(&self, span: Span) -> Option<Expr> {
        let names = &self.names[self.scope.module];
        let declared = names.read_early.get(&span).filter(|_| self.scope.builtin_call.is_none())?;
        Some(self.read(*self.early.get(&self.at(*declared))?, self.at(span)))
    }

    /// The declaration of a variable that was declared early, which is then an assignment.
    pub(super) fn declare_late(&mut self, name: &'a ast::Name, var: VarId, value: Expr) -> Expr {
        let value = self.stored_in(var, value);
        self.bind(name, Binding::Var(var));
        Expr::after(vec![Expr::assign(var, value)], self.read(var, self.at(name.span)))
    }
}
