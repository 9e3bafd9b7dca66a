//! The values to search: those that were given, and those that the script's inputs allow.

use pineforge_backtest::{Overrides, Script, inputs};
use pineforge_base::error::{Result, invalid};
use pineforge_base::findings::{Code, Findings};
use pineforge_transpiler::interface::{Input, InputKind, InputRole};

use super::results::Parameter;
use crate::sweep::{Axis, Kind, Space, Values};

/// How many names a message lists.
const MOST_NAMED: usize = 8;

pub struct Ranges {
    pub space: Space,
    /// The axes that have more than one value.
    pub parameters: Vec<Parameter>,
    pub findings: Findings,
}

/// Which inputs are searched besides those that were given values.
#[derive(Clone, Copy, PartialEq)]
pub enum Scope {
    Given,
    /// Those with a range that can change a trade, other than by choosing the dates.
    Trading,
    /// All with a range, as in a journal of version 1.
    All,
}

impl Ranges {
    /// The values of `given` may be ranges and lists.
    pub fn new(script: &Script, given: &Overrides, scope: Scope) -> Result<Self> {
        let interface = script.interface();
        let mut axes = Space::parse(interface, given)?.axes;
        let given_axes = axes.len();
        let [mut unbounded, mut of_dates, mut of_display] = [const { Vec::new() }; 3];
        for ((slot, input), role) in interface.inputs.iter().enumerate().zip(script.input_roles()) {
            if scope == Scope::Given || axes.iter().any(|axis| axis.slot == Some(slot)) {
                continue;
            }
            let key = inputs::key(&interface.inputs, slot);
            match (declared_values(input), if scope == Scope::All { InputRole::Trading } else { role }) {
                (Some(values), InputRole::Trading) => axes.push(Axis::input(interface, &key, values)?),
                (Some(_), InputRole::Dates) => of_dates.push(key),
                (Some(_), InputRole::Display) => of_display.push(key),
                (None, InputRole::Trading) if matches!(input.kind, InputKind::Int | InputKind::Float) => {
                    unbounded.push(key)
                }
                (None, _) => {}
            }
        }
        let searched = axes.iter().enumerate().filter(|(_, axis)| axis.values.count() > 1);
        let parameters: Vec<_> = searched.map(|(place, axis)| describe(axis, place >= given_axes)).collect();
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
            let more = if names.len() > MOST_NAMED { " and others" } else { "" };
            Code::NotSearched.note(format!(
                "not searched, {why}: {}{more}",
                names[..names.len().min(MOST_NAMED)].join(", ")
            ))
        });
        Ok(Self { space: Space::new(interface, axes)?, parameters, findings: findings.collect() })
    }
}

/// The axes that have more than one value, each with its place in a point.
pub(super) fn searched(space: &Space) -> impl Iterator<Item = (usize, &Axis)> {
    space.axes.iter().enumerate().filter(|(_, axis)| axis.values.count() > 1)
}

fn describe(axis: &Axis, from_script: bool) -> Parameter {
    let count = axis.values.count();
    let (name, numeric) = (axis.name.clone(), axis.kind == Kind::Number);
    Parameter { name, numeric, count, first: axis.json(0), last: axis.json(count - 1), from_script }
}

fn declared_values(input: &Input) -> Option<Values> {
    if !input.options.is_empty() || matches!(input.kind, InputKind::Enum(_)) {
        return Values::list(inputs::options(input).iter().map(|value| inputs::to_text(input, value))).ok();
    }
    let (min, max) = input.min.zip(input.max)?;
    let step = match input.step {
        Some(step) => step.to_string(),
        None if input.kind == InputKind::Int || min == max => "1".into(),
        None => round_step(max - min)?,
    };
    Values::parse(&format!("{min}..{max}:{step}"), None).ok()
}

/// The power of ten that divides `width` into 20 to 200 steps.
fn round_step(width: f64) -> Option<String> {
    let exponent = libm::log10(width / 20.0).floor();
    format!("1e{exponent}").parse::<f64>().ok().map(|step| step.to_string())
}
