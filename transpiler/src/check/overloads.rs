//! Matching a call's arguments to one signature, and what that costs.

use pineforge_syntax::ast;

use super::Checker;
use super::conversions::{Conversion, mismatch};
use crate::builtins::Pattern;
use crate::ir::Expr;
use crate::sources::{Location, Problem};
use crate::types::{Qualifier, Type};

pub(super) struct Argument<'a> {
    pub name: Option<&'a ast::Name>,
    pub value: Expr,
}

pub(super) struct Signature<'s> {
    pub name: &'s str,
    pub formals: Vec<Formal<'s>>,
    pub builtin: bool,
}

pub(super) struct Formal<'s> {
    pub name: &'s str,
    pub pattern: Pattern,
    pub qualifier: Qualifier,
    pub optional: bool,
    pub variadic: bool,
}

pub(super) struct Fit {
    /// The formal that each argument goes to. A repeated argument goes to none.
    pub targets: Vec<Option<usize>>,
    pub generics: Generics,
    pub conversions: u32,
    /// Among qualifier variants, the weakest that fits wins.
    pub qualifiers: u32,
}

/// Why a signature does not fit. The one that matched the most arguments is reported.
pub(super) struct Misfit {
    pub matched: usize,
    pub problem: Problem,
}

#[derive(Clone, Default)]
pub(super) struct Generics {
    /// Each with whether a collection or a type argument fixed it.
    bound: Vec<(char, Type, bool)>,
    /// Whether any `N` was a float.
    float: bool,
}

impl Generics {
    pub fn fixed(names: &[char], types: &[Type]) -> Self {
        Self {
            bound: names.iter().zip(types).map(|(&name, ty)| (name, ty.clone(), true)).collect(),
            float: false,
        }
    }

    /// The type that the pattern stands for in this call.
    pub fn resolve(&self, pattern: &Pattern) -> Type {
        let item = |pattern| self.resolve(pattern).stored().into();
        match pattern {
            Pattern::Exact(ty) => ty.clone(),
            Pattern::Number if !self.float => Type::Int,
            Pattern::Generic(name) => match self.bound.iter().find(|(bound, ..)| bound == name) {
                Some((_, ty, _)) if *ty != Type::Na => ty.clone(),
                _ => Type::Float,
            },
            Pattern::Number | Pattern::Any | Pattern::Field | Pattern::List => Type::Float,
            Pattern::Array(inner) => Type::Array(item(inner)),
            Pattern::Matrix(inner) => Type::Matrix(item(inner)),
            Pattern::Map(key, value) => Type::Map(item(key), item(value)),
            Pattern::Tuple(items) => Type::Tuple(items.iter().map(|item| self.resolve(item)).collect()),
        }
    }

    fn describe(&self, pattern: &Pattern) -> String {
        match pattern {
            Pattern::Generic(name) if self.bound.iter().all(|(bound, ..)| bound != name) => "value".into(),
            Pattern::Any => "value".into(),
            Pattern::Number => "number".into(),
            Pattern::Field => "field name".into(),
            Pattern::List => "list in `[]`".into(),
            Pattern::Array(item) if self.describe(item) == "value" => "array".into(),
            Pattern::Matrix(item) if self.describe(item) == "value" => "matrix".into(),
            Pattern::Map(key, _) if self.describe(key) == "value" => "map".into(),
            Pattern::Array(item) if **item == Pattern::Number => "array of numbers".into(),
            Pattern::Matrix(item) if **item == Pattern::Number => "matrix of numbers".into(),
            other => self.resolve(other).to_string(),
        }
    }
}

impl<'a> Checker<'a> {
    pub(super) fn fit(
        &self,
        signature: &Signature,
        arguments: &[&Argument],
        mut generics: Generics,
        at: Location,
    ) -> Result<Fit, Misfit> {
        let targets =
            self.targets(signature, arguments, at).map_err(|problem| Misfit { matched: 0, problem })?;
        let (mut conversions, mut qualifiers) = (0, 0);
        for (index, (argument, target)) in arguments.iter().zip(&targets).enumerate() {
            let Some(formal) = target.map(|target| &signature.formals[target]) else { continue };
            let value = &argument.value;
            let misfit = |problem| Misfit { matched: index + 1, problem };
            let Some(conversion) = self.accepts(&formal.pattern, &value.ty, signature.builtin, &mut generics)
            else {
                let what = format!("the `{}` of `{}`", formal.name, signature.name);
                return Err(misfit(mismatch(value, &generics.describe(&formal.pattern), &what)));
            };
            conversions += conversion as u32;
            qualifiers += formal.qualifier as u32;
            if formal.qualifier < Qualifier::Series && !value.ty.is_reference() {
                match value.qualifier {
                    Qualifier::Series => return Err(misfit(varies(signature.name, formal, value))),
                    Qualifier::Reassigned => conversions += Conversion::Lossy as u32,
                    given if given > formal.qualifier => conversions += Conversion::Widening as u32,
                    _ => {}
                }
            }
        }
        Ok(Fit { targets, generics, conversions, qualifiers })
    }

    fn targets(
        &self,
        signature: &Signature,
        arguments: &[&Argument],
        at: Location,
    ) -> Result<Vec<Option<usize>>, Problem> {
        let Signature { name: function, formals, .. } = signature;
        let mut targets = Vec::new();
        for (position, argument) in arguments.iter().enumerate() {
            let target = match argument.name {
                Some(name) => self.named_target(signature, name)?,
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
            let says_the_same = |earlier: usize| {
                argument.value.value().is_some_and(|value| arguments[earlier].value.value() == Some(value))
            };
            if repeated
                && self.version() >= 6
                && !targets.iter().position(|&earlier| earlier == Some(target)).is_some_and(says_the_same)
            {
                let message = format!("`{}` is given twice", formals[target].name);
                return Err(Problem::error("bad_arguments", argument.value.at, message));
            }
            targets.push((!repeated).then_some(target));
        }
        let missing = |&(index, formal): &(usize, &Formal)| {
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

    fn named_target(&self, signature: &Signature, name: &ast::Name) -> Result<usize, Problem> {
        let position = |name: &str| signature.formals.iter().position(|formal| formal.name == name);
        let older = || match name.text.as_str() {
            "x" | "source_a" | "series" | "source" => Some(0),
            "y" | "source_b" => Some(1),
            "resolution" => position("timeframe"),
            "resolution_gaps" => position("timeframe_gaps"),
            "long" => position("direction"),
            _ => None,
        };
        let renamed = || {
            older()
                .filter(|&index| signature.builtin && self.version() <= 4 && index < signature.formals.len())
        };
        position(&name.text).or_else(renamed).ok_or_else(|| {
            let message = format!("`{}` has no argument called `{}`", signature.name, name.text);
            let problem = Problem::error("bad_arguments", self.at(name.span), message);
            match name.text.as_str() {
                "when" => problem.hint("v6 removed `when`: put the call inside an `if`"),
                "transp" => problem.hint("v6 removed `transp`: use `color.new(colour, transparency)`"),
                text => problem.suggest(text, signature.formals.iter().map(|formal| formal.name)),
            }
        })
    }

    /// Built-ins are `lenient`: TradingView compiles more than their published types allow.
    fn accepts(
        &self,
        pattern: &Pattern,
        ty: &Type,
        lenient: bool,
        generics: &mut Generics,
    ) -> Option<Conversion> {
        let convert = |to: &Type| match (ty, to) {
            (Type::Float, Type::Int) if lenient => Some(Conversion::Lossy),
            _ => self.conversion(ty, to),
        };
        match (pattern, ty) {
            (_, Type::Error) => Some(Conversion::Exact),
            (Pattern::List, Type::Tuple(_)) => Some(Conversion::Exact),
            (Pattern::Exact(to), _) => convert(to),
            (Pattern::List, _) | (_, Type::Void | Type::Tuple(_)) => None,
            (Pattern::Number, Type::Bool | Type::NaBool) => self.conversion(ty, &Type::Int),
            (Pattern::Number, Type::Int | Type::Float | Type::Na) => {
                generics.float |= *ty == Type::Float;
                Some(Conversion::Exact)
            }
            (Pattern::Generic(name), _) => {
                match generics.bound.iter_mut().find(|(bound, ..)| bound == name) {
                    Some((_, to, true)) => return convert(to),
                    Some((_, to, false)) => {
                        *to = self.join(to, ty).or_else(|| convert(to).map(|_| to.clone()))?
                    }
                    None => generics.bound.push((*name, ty.clone(), false)),
                }
                Some(Conversion::Generic)
            }
            (Pattern::Any, _) | (Pattern::Field, Type::Int | Type::String) => Some(Conversion::Generic),
            (_, Type::Na) => Some(Conversion::Generic),
            (Pattern::Array(item), Type::Array(ty)) | (Pattern::Matrix(item), Type::Matrix(ty)) => {
                holds(item, ty, generics)
            }
            (Pattern::Map(key, value), Type::Map(key_type, value_type)) => {
                holds(key, key_type, generics).and(holds(value, value_type, generics))
            }
            _ => None,
        }
    }
}

/// Whether a collection of `ty` is one of `pattern`.
fn holds(pattern: &Pattern, ty: &Type, generics: &mut Generics) -> Option<Conversion> {
    match (pattern, ty) {
        (Pattern::Any, _) => Some(Conversion::Generic),
        (Pattern::Number, Type::Int | Type::Float) => {
            generics.float |= *ty == Type::Float;
            Some(Conversion::Exact)
        }
        (Pattern::Exact(Type::Float), Type::Int) => Some(Conversion::Widening),
        (Pattern::Exact(item), _) => (item.stored() == *ty).then_some(Conversion::Exact),
        (Pattern::Generic(name), _) => match generics.bound.iter().find(|(bound, ..)| bound == name) {
            Some((_, item, _)) => (item.join(ty).as_ref() == Some(item)).then_some(Conversion::Exact),
            None => {
                generics.bound.push((*name, ty.clone(), true));
                Some(Conversion::Generic)
            }
        },
        _ => None,
    }
}

fn varies(function: &str, formal: &Formal, value: &Expr) -> Problem {
    let message = format!("`{function}` needs a `{}` that is fixed before the first bar", formal.name);
    Problem::error("qualifier_mismatch", value.at, message)
        .label(format!("series {0}, expected {1} {0}", value.ty, formal.qualifier))
        .hint("take it from an input, or use a constant")
}
