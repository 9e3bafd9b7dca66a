//! Matches a call's arguments to one signature, and computes the cost of the match.

use pineforge_syntax::ast;

use super::Checker;
use super::conversions::{ConversionCost, type_mismatch};
use crate::builtins::TypePattern;
use crate::ir::TypedExpr;
use crate::sources::{Location, Problem};
use crate::types::{Qualifier, Type};

pub(super) struct CheckedArgument<'a> {
    pub name: Option<&'a ast::Name>,
    pub value: TypedExpr,
}

pub(super) struct Signature<'s> {
    pub name: &'s str,
    pub formals: Vec<FormalParameter<'s>>,
    pub builtin: bool,
}

pub(super) struct FormalParameter<'s> {
    pub name: &'s str,
    pub pattern: TypePattern,
    pub qualifier: Qualifier,
    pub optional: bool,
    pub variadic: bool,
}

pub(super) struct SignatureMatch {
    /// The index of the parameter that each argument goes to, or `None` for a repeated argument.
    pub targets: Vec<Option<usize>>,
    pub generics: Generics,
    /// The sum of the arguments' conversion costs.
    pub conversions: u32,
    /// The sum of the parameters' qualifiers. Among overloads that differ only in those, the weakest wins.
    pub qualifiers: u32,
}

/// The reason that a signature does not fit. Among overloads, the one that matched the most arguments is reported.
pub(super) struct SignatureMismatch {
    pub matched: usize,
    pub problem: Box<Problem>,
}

impl SignatureMismatch {
    pub fn new(matched: usize, problem: Problem) -> Self {
        Self { matched, problem: Box::new(problem) }
    }
}

/// The types that a signature's generics stand for in one call.
#[derive(Clone, Default)]
pub(super) struct Generics {
    /// Each generic's letter, its type, and whether a collection or a type argument fixed that type.
    bound: Vec<(char, Type, bool)>,
    /// Whether any argument for an `N` parameter was a float.
    has_float: bool,
}

impl Generics {
    pub fn fixed(names: &[char], types: &[Type]) -> Self {
        Self {
            bound: names.iter().zip(types).map(|(&name, ty)| (name, ty.clone(), true)).collect(),
            has_float: false,
        }
    }

    /// The type that the pattern stands for in this call.
    pub fn resolve(&self, pattern: &TypePattern) -> Type {
        let item = |pattern| self.resolve(pattern).stored().into();
        match pattern {
            TypePattern::Exact(ty) => ty.clone(),
            TypePattern::Number if !self.has_float => Type::Int,
            TypePattern::Generic(name) => match self.bound.iter().find(|(bound, ..)| bound == name) {
                Some((_, ty, _)) if *ty != Type::Na => ty.clone(),
                _ => Type::Float,
            },
            TypePattern::Number | TypePattern::Any | TypePattern::Field | TypePattern::List => Type::Float,
            TypePattern::Array(inner) => Type::Array(item(inner)),
            TypePattern::Matrix(inner) => Type::Matrix(item(inner)),
            TypePattern::Map(key, value) => Type::Map(item(key), item(value)),
            TypePattern::Tuple(items) => Type::Tuple(items.iter().map(|item| self.resolve(item)).collect()),
        }
    }

    fn describe(&self, pattern: &TypePattern) -> String {
        match pattern {
            TypePattern::Generic(name) if self.bound.iter().all(|(bound, ..)| bound != name) => {
                "value".into()
            }
            TypePattern::Any => "value".into(),
            TypePattern::Number => "number".into(),
            TypePattern::Field => "field name".into(),
            TypePattern::List => "list in `[]`".into(),
            TypePattern::Array(item) if self.describe(item) == "value" => "array".into(),
            TypePattern::Matrix(item) if self.describe(item) == "value" => "matrix".into(),
            TypePattern::Map(key, _) if self.describe(key) == "value" => "map".into(),
            TypePattern::Array(item) if **item == TypePattern::Number => "array of numbers".into(),
            TypePattern::Matrix(item) if **item == TypePattern::Number => "matrix of numbers".into(),
            other => self.resolve(other).to_string(),
        }
    }
}

impl<'a> Checker<'a> {
    pub(super) fn match_signature(
        &self,
        signature: &Signature,
        arguments: &[&CheckedArgument],
        mut generics: Generics,
        at: Location,
    ) -> Result<SignatureMatch, SignatureMismatch> {
        let targets = self
            .assign_arguments(signature, arguments, at)
            .map_err(|problem| SignatureMismatch::new(0, problem))?;
        let (mut conversions, mut qualifiers) = (0, 0);
        for (index, (argument, target)) in arguments.iter().zip(&targets).enumerate() {
            let Some(formal) = target.map(|target| &signature.formals[target]) else { continue };
            let value = &argument.value;
            let rejection = |problem| SignatureMismatch::new(index + 1, problem);
            let Some(conversion) =
                self.argument_cost(&formal.pattern, &value.ty, signature.builtin, &mut generics)
            else {
                let what = format!("the `{}` of `{}`", formal.name, signature.name);
                return Err(rejection(type_mismatch(value, &generics.describe(&formal.pattern), &what)));
            };
            conversions += conversion as u32;
            qualifiers += formal.qualifier as u32;
            if formal.qualifier < Qualifier::Series && !value.ty.is_reference() {
                match value.qualifier {
                    Qualifier::Series => {
                        return Err(rejection(qualifier_mismatch(signature.name, formal, value)));
                    }
                    Qualifier::Reassigned => conversions += ConversionCost::Lossy as u32,
                    given if given > formal.qualifier => conversions += ConversionCost::Widening as u32,
                    _ => {}
                }
            }
        }
        Ok(SignatureMatch { targets, generics, conversions, qualifiers })
    }

    fn assign_arguments(
        &self,
        signature: &Signature,
        arguments: &[&CheckedArgument],
        at: Location,
    ) -> Result<Vec<Option<usize>>, Problem> {
        let Signature { name: function, formals, .. } = signature;
        let mut targets = Vec::new();
        for (position, argument) in arguments.iter().enumerate() {
            let target = match argument.name {
                Some(name) => self.named_parameter_index(signature, name)?,
                None if position < formals.len() => position,
                None if formals.last().is_some_and(|last| last.variadic) => formals.len() - 1,
                None => {
                    let message = format!("`{function}` takes at most {} arguments", formals.len());
                    return Err(
                        Problem::error("bad_arguments", argument.value.at, message).label("one too many")
                    );
                }
            };
            let repeated = !formals[target].variadic && targets.contains(&Some(target));
            let is_same_constant = |earlier: usize| {
                argument.value.value().is_some_and(|value| arguments[earlier].value.value() == Some(value))
            };
            if repeated
                && self.version() >= 6
                && !targets.iter().position(|&earlier| earlier == Some(target)).is_some_and(is_same_constant)
            {
                let message = format!("`{}` is given twice", formals[target].name);
                return Err(Problem::error("bad_arguments", argument.value.at, message));
            }
            targets.push((!repeated).then_some(target));
        }
        let missing = |&(index, formal): &(usize, &FormalParameter)| {
            !formal.optional && !formal.variadic && !targets.contains(&Some(index))
        };
        match formals.iter().enumerate().find(missing) {
            Some((_, formal)) => {
                let names: Vec<_> =
                    formals.iter().filter(|formal| !formal.optional).map(|formal| formal.name).collect();
                let problem =
                    Problem::error("bad_arguments", at, format!("`{function}` needs its `{}`", formal.name));
                Err(problem.hint(format!("call it as `{function}({})`", names.join(", "))))
            }
            None => Ok(targets),
        }
    }

    fn named_parameter_index(&self, signature: &Signature, name: &ast::Name) -> Result<usize, Problem> {
        let position = |name: &str| signature.formals.iter().position(|formal| formal.name == name);
        let v4_position = || match name.text.as_str() {
            "x" | "source_a" | "series" | "source" => Some(0),
            "y" | "source_b" => Some(1),
            "resolution" => position("timeframe"),
            "resolution_gaps" => position("timeframe_gaps"),
            "long" => position("direction"),
            _ => None,
        };
        let renamed = || {
            v4_position()
                .filter(|&index| signature.builtin && self.version() <= 4 && index < signature.formals.len())
        };
        position(&name.text).or_else(renamed).ok_or_else(|| {
            let message = format!("`{}` has no argument called `{}`", signature.name, name.text);
            let problem = Problem::error("bad_arguments", self.location(name.span), message);
            match name.text.as_str() {
                "when" => problem.hint("v6 removed `when`: put the call inside an `if`"),
                "type" if signature.name == "input" => {
                    problem.hint("since v5 each type has its own function, such as `input.int`")
                }
                "transp" => problem.hint("v6 removed `transp`: use `color.new(colour, transparency)`"),
                text => problem.suggest(text, signature.formals.iter().map(|formal| formal.name)),
            }
        })
    }

    /// Returns the cost of passing a `ty` for `pattern`, or `None` if it does not fit. Built-ins are
    /// `lenient`: TradingView accepts a float where their published type is int.
    fn argument_cost(
        &self,
        pattern: &TypePattern,
        ty: &Type,
        lenient: bool,
        generics: &mut Generics,
    ) -> Option<ConversionCost> {
        let convert = |to: &Type| match (ty, to) {
            (Type::Float, Type::Int) if lenient => Some(ConversionCost::Lossy),
            _ => self.conversion(ty, to),
        };
        match (pattern, ty) {
            (_, Type::Error) => Some(ConversionCost::Exact),
            (TypePattern::List, Type::Tuple(_)) => Some(ConversionCost::Exact),
            (TypePattern::Exact(to), _) => convert(to),
            (TypePattern::List, _) | (_, Type::Void | Type::Tuple(_)) => None,
            (TypePattern::Number, Type::Bool | Type::NaBool) => self.conversion(ty, &Type::Int),
            (TypePattern::Number, Type::Int | Type::Float | Type::Na) => {
                generics.has_float |= *ty == Type::Float;
                Some(ConversionCost::Exact)
            }
            (TypePattern::Generic(name), _) => {
                match generics.bound.iter_mut().find(|(bound, ..)| bound == name) {
                    Some((_, to, true)) => return convert(to),
                    Some((_, to, false)) => {
                        *to = self.join(to, ty).or_else(|| convert(to).map(|_| to.clone()))?
                    }
                    None => generics.bound.push((*name, ty.clone(), false)),
                }
                Some(ConversionCost::Generic)
            }
            (TypePattern::Any, _) | (TypePattern::Field, Type::Int | Type::String) => {
                Some(ConversionCost::Generic)
            }
            (_, Type::Na) => Some(ConversionCost::Generic),
            (TypePattern::Array(item), Type::Array(ty)) | (TypePattern::Matrix(item), Type::Matrix(ty)) => {
                item_cost(item, ty, generics)
            }
            (TypePattern::Map(key, value), Type::Map(key_type, value_type)) => {
                item_cost(key, key_type, generics).and(item_cost(value, value_type, generics))
            }
            _ => None,
        }
    }
}

/// Returns the cost of matching a collection's item type `ty` to `pattern`, or `None` if it does not fit.
fn item_cost(pattern: &TypePattern, ty: &Type, generics: &mut Generics) -> Option<ConversionCost> {
    match (pattern, ty) {
        (TypePattern::Any, _) => Some(ConversionCost::Generic),
        (TypePattern::Number, Type::Int | Type::Float) => {
            generics.has_float |= *ty == Type::Float;
            Some(ConversionCost::Exact)
        }
        (TypePattern::Exact(Type::Float), Type::Int) => Some(ConversionCost::Widening),
        (TypePattern::Exact(item), _) => (item.stored() == *ty).then_some(ConversionCost::Exact),
        (TypePattern::Generic(name), _) => match generics.bound.iter().find(|(bound, ..)| bound == name) {
            Some((_, item, _)) => (item.join(ty).as_ref() == Some(item)).then_some(ConversionCost::Exact),
            None => {
                generics.bound.push((*name, ty.clone(), true));
                Some(ConversionCost::Generic)
            }
        },
        _ => None,
    }
}

fn qualifier_mismatch(function: &str, formal: &FormalParameter, value: &TypedExpr) -> Problem {
    let message = format!("`{function}` needs a `{}` that is fixed before the first bar", formal.name);
    Problem::error("qualifier_mismatch", value.at, message)
        .label(format!("series {0}, expected {1} {0}", value.ty, formal.qualifier))
        .hint("take it from an input, or use a constant")
}
