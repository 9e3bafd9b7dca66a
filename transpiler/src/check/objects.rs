//! Checks field access, constructors and enum titles.

use pineforge_syntax::ast::{self, BinaryOp};

use super::scope::CheckScope;
use super::statements::exempt_from_rollback;
use super::{Checker, ValueUse};
use crate::ir::{NodeKind, TypedExpr};
use crate::sources::{Location, Problem};
use crate::types::{NamedType, Qualifier, Type};

impl<'a> Checker<'a> {
    /// Returns the field's position, its type and whether it is `varip`.
    pub(super) fn find_field(&self, ty: &Type, name: &str) -> Option<(usize, Type, bool)> {
        let Type::Object(named) = ty else { return None };
        let mut fields = self.objects[named.index].fields.iter().enumerate();
        let (index, field) = fields.find(|(_, field)| field.name == name)?;
        Some((index, self.nullable(&field.ty), field.varip))
    }

    pub(super) fn read_field(&mut self, object: TypedExpr, name: &ast::Name, at: Location) -> TypedExpr {
        self.note_receiver(name.span, &object.ty);
        if let Some((index, ty, _)) = self.find_field(&object.ty, &name.text) {
            return TypedExpr::new(NodeKind::Field { object: object.into(), index }, ty, at)
                .at_least(Qualifier::Series);
        }
        let message = format!("`{}` has no field `{}`", object.ty, name.text);
        let problem = Problem::error("unknown_field", self.location(name.span), message);
        match &object.ty {
            Type::Error => object,
            Type::Object(named) => self.fail_with_suggestion(problem, |checker, problem| {
                problem.suggest(&name.text, &checker.program.fields[named.index])
            }),
            _ => self.fail(problem),
        }
    }

    pub(super) fn assign_field(
        &mut self,
        object: &'a ast::Expr,
        name: &'a ast::Name,
        operator: Option<BinaryOp>,
        value: &'a ast::Expr,
        value_use: ValueUse,
    ) -> TypedExpr {
        let at = self.location(name.span);
        let mut statements = Vec::new();
        let (mut object, mut value) = (self.check_value(object), self.check_value(value));
        self.note_receiver(name.span, &object.ty);
        let Some((index, ty, varip)) = self.find_field(&object.ty, &name.text) else {
            return self.read_field(object, name, at);
        };
        if let Some(operator) = operator {
            object = self.evaluate_once("object", object, &mut statements);
            let old = self.read_field(object.clone(), name, at);
            value = self.arithmetic(operator, old, value, at);
        }
        value = self.convert_or_report(value, &ty, || format!("the field `{}`", name.text));
        let mut result = TypedExpr::nothing(at);
        if value_use != ValueUse::Nothing {
            value = self.evaluate_once(&name.text, value, &mut statements);
            result = value.clone();
        }
        let value = if varip { exempt_from_rollback(value) } else { value };
        statements.push(TypedExpr::new(
            NodeKind::SetField { object: object.into(), index, value: value.into() },
            Type::Void,
            at,
        ));
        TypedExpr::after(statements, result)
    }

    /// Builds `T.new(..)`. `given` holds each field's argument, or `None` if it was omitted.
    pub(super) fn construct_object(
        &mut self,
        named: NamedType,
        given: Vec<Option<TypedExpr>>,
        at: Location,
    ) -> TypedExpr {
        let object = self.objects[named.index].clone();
        let (mut fields, mut varip_fields) = (Vec::new(), 0);
        for (index, (field, given)) in object.fields.iter().zip(given).enumerate() {
            let scope =
                CheckScope { in_function: true, ..CheckScope::top_level(object.module, object.start) };
            let default = || {
                field.default.map(|default| self.with_scope(scope, |checker| checker.check_value(default)))
            };
            let value = given.or_else(default).unwrap_or(TypedExpr::na(&Type::Na, at));
            let value = self.convert_or_report(value, &self.nullable(&field.ty), || {
                format!("the field `{}`", field.name)
            });
            varip_fields |= u64::from(field.varip) << index.min(63);
            fields.push(if field.varip { exempt_from_rollback(value) } else { value });
        }
        TypedExpr::new(NodeKind::New { fields, varip_fields }, Type::Object(named), at)
    }

    /// Converts an enum member to its title. Any other value is returned unchanged.
    pub(super) fn enum_to_title(&mut self, value: TypedExpr) -> TypedExpr {
        let Type::Enum(named) = &value.ty else { return value };
        let (titles, at, qualifier) = (self.titles[named.index].clone(), value.at, value.qualifier);
        if let Some(position) = value.number() {
            return TypedExpr::text(&titles[position as usize], at).at_least(qualifier);
        }
        let mut statements = Vec::new();
        let member = self.evaluate_once("member", value, &mut statements);
        let title =
            titles.into_iter().enumerate().rfold(TypedExpr::text("", at), |otherwise, (position, title)| {
                let is_member = TypedExpr::operation(
                    "_eq",
                    vec![member.clone(), TypedExpr::int(position as f64, at)],
                    Type::Bool,
                    at,
                );
                TypedExpr::choice(is_member, TypedExpr::text(title, at), otherwise)
            });
        TypedExpr::after(statements, title)
    }
}
