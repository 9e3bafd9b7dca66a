//! Chooses the values to search, from the user's ranges and from the limits of the script's inputs.

use pineforge_backtest::{CheckedScript, Overrides, inputs};
use pineforge_base::error::{Result, invalid};
use pineforge_base::findings::{Code, Findings};
use pineforge_transpiler::interface::{Input, InputKind, InputRole};

use super::results::SearchedParameter;
use crate::sweep::{AxisKind, AxisValues, ParameterAxis, Space};

/// The most input names that one finding lists.
const MAX_NAMES_LISTED: usize = 8;

pub struct Ranges {
    pub space: Space,
    /// The axes that have more than one value.
    pub parameters: Vec<SearchedParameter>,
    pub findings: Findings,
}

/// Which inputs to search, besides those that the user gave values for.
#[derive(Clone, Copy, PartialEq)]
pub enum SearchScope {
    /// No other input.
    Given,
    /// Every input that has a range and can change a trade, other than by choosing the dates.
    Trading,
    /// Every input that has a range, as in a journal of version 1.
    All,
}

impl Ranges {
    /// Builds the space to search. The values in `given` may be ranges and lists.
    pub fn new(script: &CheckedScript, given: &Overrides, scope: SearchScope) -> Result<Self> {
        let interface = script.interface();
        let mut axes = Space::parse(interface, given)?.axes;
        let given_axes = axes.len();
        let [mut unbounded, mut of_dates, mut of_display] = [const { Vec::new() }; 3];
        for ((slot, input), role) in interface.inputs.iter().enumerate().zip(script.input_roles()?) {
            if scope == SearchScope::Given || axes.iter().any(|axis| axis.slot == Some(slot)) {
                continue;
            }
            let key = inputs::unique_key(&interface.inputs, slot);
            match (declared_values(input), if scope == SearchScope::All { InputRole::Trading } else { role })
            {
                (Some(values), InputRole::Trading) => {
                    axes.push(ParameterAxis::input(interface, &key, values)?)
                }
                (Some(_), InputRole::Dates) => of_dates.push(key),
                (Some(_), InputRole::Display) => of_display.push(key),
                (None, InputRole::Trading) if matches!(input.kind, InputKind::Int | InputKind::Float) => {
                    unbounded.push(key)
                }
                (None, _) => {}
            }
        }
        let searched_axes = axes.iter().enumerate().filter(|(_, axis)| axis.values.count() > 1);
        let parameters: Vec<_> =
            searched_axes.map(|(index, axis)| describe(axis, index >= given_axes)).collect();
        if parameters.is_empty() {
            let example = unbounded.first().map_or("TITLE", String::as_str);
            return Err(invalid("input", "there is nothing to search, since no input that changes trades has a range").hint(format!(
                "give one, as in --input \"{example}=5..50\", or declare both `minval` and `maxval` in the script"
            )));
        }
        let left_alone = [
            (unbounded, "for lack of a range or of both minval and maxval"),
            (of_dates, "since they only choose the dates of the test"),
            (of_display, "since they reach no order"),
        ];
        let findings = left_alone.into_iter().filter(|(names, _)| !names.is_empty()).map(|(names, why)| {
            let more = if names.len() > MAX_NAMES_LISTED { " and others" } else { "" };
            Code::NotSearched.note(format!(
                "not searched, {why}: {}{more}",
                names[..names.len().min(MAX_NAMES_LISTED)].join(", ")
            ))
        });
        Ok(Self { space: Space::new(interface, axes)?, parameters, findings: findings.collect() })
    }
}

/// Returns the axes that have more than one value, each with its index in a point.
pub(super) fn searched_axes(space: &Space) -> impl Iterator<Item = (usize, &ParameterAxis)> {
    space.axes.iter().enumerate().filter(|(_, axis)| axis.values.count() > 1)
}

fn describe(axis: &ParameterAxis, from_script: bool) -> SearchedParameter {
    let count = axis.values.count();
    let (name, numeric) = (axis.name.clone(), axis.kind == AxisKind::Number);
    SearchedParameter { name, numeric, count, first: axis.json(0), last: axis.json(count - 1), from_script }
}

/// Returns the values that an input's options, or its `minval`, `maxval` and `step`, allow.
fn declared_values(input: &Input) -> Option<AxisValues> {
    if !input.options.is_empty() || matches!(input.kind, InputKind::Enum(_)) {
        return AxisValues::list(inputs::options(input).iter().map(|value| inputs::to_text(input, value)))
            .ok();
    }
    let (min, max) = input.min.zip(input.max)?;
    let step = match input.step {
        Some(step) => step.to_string(),
        None if input.kind == InputKind::Int || min == max => "1".into(),
        None => round_step(max - min)?,
    };
    AxisValues::parse(&format!("{min}..{max}:{step}"), None).ok()
}

/// Returns the power of ten that divides `width` into 20 to 200 steps.
fn round_step(width: f64) -> Option<String> {
    let exponent = libm::log10(width / 20.0).floor();
    format!("1e{exponent}").parse::<f64>().ok().map(|step| step.to_string())
}
