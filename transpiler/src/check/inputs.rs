//! Checks `input()` and `input.*()`, and adds each input to the script's interface.

use pineforge_runtime::market::Source;

use super::Checker;
use super::builtin_calls::{SpecialArguments, price};
use super::declaration::not_constant_error;
use crate::interface::{Constant, Input, InputKind};
use crate::ir::{NodeKind, PriceColumn, TypedExpr};
use crate::sources::{Location, Problem};
use crate::types::{Qualifier, Type};

impl Checker<'_> {
    pub(super) fn check_input(&mut self, mut given: SpecialArguments, at: Location) -> TypedExpr {
        let Some(default) = given.take("defval") else { return TypedExpr::na(&Type::Error, at) };
        // The kind comes from the function's name (`input.int`), from v4's `type`, or else from the default.
        let written = given.take("type").and_then(|ty| ty.string().map(String::from));
        let written = given.builtin.name.strip_prefix("input.").or(written.as_deref());
        let (kind, ty, default) = match self.input_default(written, default) {
            Ok(overridable) => overridable,
            Err(fixed) => return fixed,
        };

        let variable = self.scope.declaring.map(String::from);
        let title = given.take("title").and_then(|title| title.string().map(String::from));
        let title = title.or_else(|| variable.clone()).unwrap_or_default();
        let options = match given.take("options").map(|options| options.kind) {
            Some(NodeKind::Tuple(items)) => items.iter().map(|item| item.value().cloned()).collect(),
            _ => None,
        };
        let options = options.unwrap_or_default();
        let [group, tooltip] = ["group", "tooltip"]
            .map(|name| given.take(name).and_then(|text| text.string().map(String::from)));
        let [min, max, step] =
            ["minval", "maxval", "step"].map(|name| given.take(name).and_then(|number| number.number()));

        let index = self.interface.inputs.len();
        let value = match kind {
            InputKind::Source => price(PriceColumn::Input(index), ty, at),
            _ => TypedExpr::new(NodeKind::Input(index), ty, at).at_least(Qualifier::Input),
        };
        let line = self.sources.line(at);
        self.interface.inputs.push(Input {
            title,
            variable,
            group,
            tooltip,
            kind,
            default,
            min,
            max,
            step,
            options,
            line,
        });
        value
    }

    /// Returns the input's kind, type and default. If no input can be made, the error is the expression to use instead.
    fn input_default(
        &mut self,
        written: Option<&str>,
        default: TypedExpr,
    ) -> Result<(InputKind, Type, Constant), TypedExpr> {
        if let NodeKind::Price { column: PriceColumn::Named(name), offset } = &default.kind
            && let Some(position) = Source::ALL.iter().position(|(source, _)| source == name)
            && offset.number() == Some(0.0)
        {
            return Ok((InputKind::Source, Type::Float, Constant::Number(position as f64)));
        }
        let is_source = written.map_or(default.qualifier == Qualifier::Series, |kind| kind == "source");
        let Some((kind, ty)) = self.input_kind(written, &default.ty) else {
            let message = format!("an input cannot be of type {}", default.ty);
            return Err(self.fail(Problem::error("type_mismatch", default.at, message)));
        };
        let default = self.convert_or_report(default, &ty, || "this input's default".into());
        match default.value() {
            Some(value) if !is_source => Ok((kind, ty, value.clone())),
            _ if is_source && ty.is_number() || default.qualifier <= Qualifier::Simple => {
                let problem = Problem::warning("fixed_input", default.at, "this input cannot be overridden");
                self.problems.push(problem.label("its default is worked out only during the run"));
                Err(default.at_least(if is_source { Qualifier::Series } else { Qualifier::Input }))
            }
            _ => Err(self.fail(not_constant_error(&default, "an input's default"))),
        }
    }

    fn input_kind(&self, written: Option<&str>, default: &Type) -> Option<(InputKind, Type)> {
        Some(match (written, default) {
            (_, Type::Enum(named)) => {
                let members = self.program.members[named.index].iter().cloned();
                (
                    InputKind::Enum(members.zip(self.titles[named.index].iter().cloned()).collect()),
                    default.clone(),
                )
            }
            (Some("enum"), _) => return None,
            (Some("time"), _) => (InputKind::Time, Type::Int),
            (Some("price"), _) => (InputKind::Price, Type::Float),
            (Some("text_area"), _) => (InputKind::TextArea, Type::String),
            (Some("symbol"), _) => (InputKind::Symbol, Type::String),
            (Some("timeframe"), _) => (InputKind::Timeframe, Type::String),
            (Some("session"), _) => (InputKind::Session, Type::String),
            (Some("bool"), _) | (_, Type::Bool | Type::NaBool) => (InputKind::Bool, Type::Bool),
            (Some("float"), _) | (_, Type::Float) => (InputKind::Float, Type::Float),
            (Some("int"), _) | (_, Type::Int) => (InputKind::Int, Type::Int),
            (Some("color"), _) | (_, Type::Color) => (InputKind::Color, Type::Color),
            (Some("string"), _) | (_, Type::String) => (InputKind::String, Type::String),
            _ => return None,
        })
    }
}
