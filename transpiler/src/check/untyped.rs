//! Infers the types of variables in old scripts whose declarations do not state one.
//!
//! Before v4, `x = na` needs no type, and an int variable can be assigned a float. Before v3, a variable's
//! history can be read above or inside its declaration, and the variable is then declared as na at the start
//! of its block. Each such variable takes the type of the values assigned to it, and the script is checked
//! again until those types stop changing.

use std::collections::HashMap;

use pineforge_syntax::ast::{self, ByteSpan, StatementKind};

use super::Checker;
use super::scope::Binding;
use crate::ir::{TypedExpr, VarId};
use crate::sources::Location;
use crate::types::{Qualifier, Type};

/// The inferred type of each untyped variable, by the location of its name in its declaration.
pub(super) type InferredTypes = HashMap<Location, Type>;

impl<'a> Checker<'a> {
    /// Whether the values that are assigned later decide the type of the declared variable.
    pub(super) fn is_untyped(&self, declaration: &ast::Declaration, value: &TypedExpr) -> bool {
        let is_open = value.ty == Type::Na || value.ty == Type::Int && self.is_reassigned(&declaration.name);
        self.version() < 4 && declaration.ty.is_none() && is_open
    }

    /// Returns the type inferred so far for the variable, or the type of `na` if there is none.
    pub(super) fn inferred_type(&self, name: &ast::Name) -> Type {
        self.inferred.get(&self.location(name.span)).cloned().unwrap_or(Type::Na)
    }

    /// Notes that a variable is given a value of this type.
    pub(super) fn infer(&mut self, var: VarId, ty: &Type) {
        let Some(declared) = self.facts[var.0].untyped else { return };
        if matches!(ty, Type::Na | Type::Error | Type::Void | Type::Tuple(_)) {
            return;
        }
        let ty = self.nullable(ty);
        let joined = self.inferred.get(&declared).map_or(Some(ty.clone()), |earlier| self.join(earlier, &ty));
        self.inferred.extend(joined.map(|joined| (declared, joined)));
    }

    /// Declares as na each variable of a block whose history is read before its declaration.
    pub(super) fn declare_early(&mut self, block: &'a [ast::Statement]) -> Vec<TypedExpr> {
        let mut declarations = Vec::new();
        for statement in block {
            if let StatementKind::Declare(ast::Declaration { name, .. }) = &statement.kind
                && self.names[self.scope.module].read_early.values().any(|span| *span == name.span)
            {
                let (ty, at) = (self.inferred_type(name), self.location(name.span));
                let var = self.new_variable(&name.text, ty.clone(), Qualifier::Series);
                (self.facts[var.0].reassigned, self.facts[var.0].untyped) = (true, Some(at));
                let variable = &mut self.program.variables[var.0];
                (variable.global, variable.early) = (self.scope.blocks.is_empty(), true);
                self.early.insert(at, var);
                declarations.push(TypedExpr::declare(var, TypedExpr::na(&ty, at)));
            }
        }
        declarations
    }

    /// Returns a read of the variable that the name at `span` refers to, if its declaration is still to come.
    pub(super) fn read_early(&self, span: ByteSpan) -> Option<TypedExpr> {
        let names = &self.names[self.scope.module];
        let declared = names.read_early.get(&span).filter(|_| self.scope.builtin_call.is_none())?;
        Some(self.read(*self.early.get(&self.location(*declared))?, self.location(span)))
    }

    /// Turns the script's declaration of a variable that was declared early into an assignment.
    pub(super) fn declare_late(&mut self, name: &'a ast::Name, var: VarId, value: TypedExpr) -> TypedExpr {
        let value = self.convert_for_variable(var, value);
        self.bind(name, Binding::Var(var));
        TypedExpr::after(vec![TypedExpr::assign(var, value)], self.read(var, self.location(name.span)))
    }
}
