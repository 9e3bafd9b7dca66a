//! The parameters that are varied, and the values of each.

use pineforge_backtest::json::settings_json;
use pineforge_backtest::{Overrides, RunSpec, ScriptSetup, inputs};
use pineforge_base::error::{Error, Result};
use pineforge_runtime::broker::AccountDetail;
use pineforge_runtime::engine::Job;
use pineforge_transpiler::interface::{Input, InputKind, Interface};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::AxisValues;
use super::figures::json_number;

/// One combination of values, as a position on each axis.
pub type GridPoint = Vec<u64>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Space {
    pub axes: Vec<ParameterAxis>,
    /// Every other input and setting with its one value, which conditions may name too.
    pub defaults: Vec<ParameterAxis>,
}

/// An input or a setting, with the values to try.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ParameterAxis {
    /// The name as `--input` or `--set` takes it.
    pub name: String,
    /// Other names that mean only this input.
    pub aliases: Vec<String>,
    /// The input's slot. A setting has none.
    pub slot: Option<usize>,
    pub kind: AxisKind,
    pub values: AxisValues,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum AxisKind {
    Number,
    Bool,
    Text,
}

impl Space {
    /// Builds a space whose last axis varies fastest. Of two axes for one parameter, the later wins.
    pub fn new(interface: &Interface, given: impl IntoIterator<Item = ParameterAxis>) -> Result<Self> {
        let mut axes: Vec<ParameterAxis> = Vec::new();
        for axis in given {
            axes.retain(|earlier| !earlier.is_same_parameter(&axis));
            axes.push(axis);
        }
        let declared = ScriptSetup::declared(interface)?;
        let inputs = declared.inputs.iter().enumerate().map(|(slot, value)| {
            let text = inputs::to_text(&interface.inputs[slot], value);
            ParameterAxis::of_input(&interface.inputs, slot, AxisValues::one(text))
        });
        let settings = settings_json(&declared.settings);
        let settings = settings.as_object().into_iter().flatten();
        let settings = settings
            .map(|(name, value)| ParameterAxis::of_setting(name, value, AxisValues::one(text_of(value))));
        let is_free = |default: &ParameterAxis| !axes.iter().any(|axis| axis.is_same_parameter(default));
        Ok(Self { defaults: inputs.chain(settings).filter(is_free).collect(), axes })
    }

    /// Builds a space from overrides whose values may be ranges and lists.
    pub fn parse(interface: &Interface, overrides: &Overrides) -> Result<Self> {
        Self::read(interface, &overrides.inputs, &overrides.settings, |text, step| {
            AxisValues::parse(text, step)
        })
    }

    /// Builds a space from values of any type. `read` converts each, given the input's declared step.
    pub fn read<T>(
        interface: &Interface,
        inputs: &[(String, T)],
        settings: &[(String, T)],
        read: impl Fn(&T, Option<f64>) -> Result<AxisValues, String>,
    ) -> Result<Self> {
        inputs::check_distinct(&interface.inputs, &mut inputs.iter().map(|(key, _)| key))?;
        let values = |key: &str, given: &T, step| {
            read(given, step).map_err(|message| {
                let message = format!("cannot read the values of `{key}`: {message}");
                Error::input("setting_rejected", message).arg("reason", "invalid_range").arg("key", key)
            })
        };
        let inputs = inputs.iter().map(|(key, given)| {
            let step = interface.inputs[inputs::find_slot(&interface.inputs, key)?].step;
            ParameterAxis::input(interface, key, values(key, given, step)?)
        });
        let settings = settings
            .iter()
            .map(|(name, given)| ParameterAxis::setting(interface, name, values(name, given, None)?));
        Self::new(interface, inputs.chain(settings).collect::<Result<Vec<_>>>()?)
    }

    /// Returns the number of points as a float, since it can overflow any integer.
    pub fn size(&self) -> f64 {
        self.axes.iter().map(|axis| axis.values.count() as f64).product()
    }

    /// Returns the point at `index` in the grid's order. An index past the last point wraps around.
    pub fn point(&self, mut index: u64) -> GridPoint {
        let mut point = vec![0; self.axes.len()];
        for (position, axis) in point.iter_mut().zip(&self.axes).rev() {
            *position = index % axis.values.count();
            index /= axis.values.count();
        }
        point
    }

    /// Returns the job of `base` with the values at `point`. With `all_metrics`, the job also computes the metrics
    /// of the equity curve.
    pub fn job(&self, base: &RunSpec, point: &[u64], all_metrics: bool) -> Result<Job> {
        let (mut job, interface) = (Job { shares_series: true, ..base.job.clone() }, base.script.interface());
        if all_metrics {
            (job.parts.metrics, job.account) = (true, AccountDetail::Risk);
        }
        for (axis, &position) in self.axes.iter().zip(point) {
            let text = axis.values.text(position);
            match axis.slot {
                Some(slot) => job.inputs[slot] = inputs::parse(&interface.inputs[slot], &axis.name, &text)?,
                None => job
                    .settings
                    .set(&axis.name, &text)
                    .map_err(|why| Error::input("setting_rejected", why))?,
            }
        }
        if let Some(portfolio) = &base.portfolio {
            portfolio.set_legs(&mut job, &self.overrides(point))?;
        }
        base.magnifier.apply(&mut job);
        Ok(job)
    }

    /// Returns the spec of a single run with the values at `point`.
    pub fn spec(&self, base: &RunSpec, point: &[u64]) -> Result<RunSpec> {
        Ok(RunSpec { overrides: self.overrides(point), job: self.job(base, point, false)?, ..base.clone() })
    }

    /// Returns the overrides that give a single run the values at `point`.
    pub fn overrides(&self, point: &[u64]) -> Overrides {
        let mut overrides = Overrides::default();
        for (axis, &position) in self.axes.iter().zip(point) {
            let pairs = if axis.slot.is_some() { &mut overrides.inputs } else { &mut overrides.settings };
            pairs.push((axis.name.clone(), axis.values.text(position).into_owned()));
        }
        overrides
    }
}

impl ParameterAxis {
    /// Builds the axis of the input `key`, and refuses values that the input does not allow.
    pub fn input(interface: &Interface, key: &str, mut values: AxisValues) -> Result<Self> {
        let slot = inputs::find_slot(&interface.inputs, key)?;
        let input = &interface.inputs[slot];
        // A range is checked only at its ends. Two leading values test its step, and more values than the input has
        // options must include one that is not an option.
        let leading = inputs::options(input).len() as u64 + 2;
        values.check(leading, |text| {
            inputs::parse(input, key, text).map(|value| inputs::to_text(input, &value))
        })?;
        Ok(Self::of_input(&interface.inputs, slot, values))
    }

    /// Builds the axis of an argument of `strategy()`, and refuses values that it cannot have.
    pub fn setting(interface: &Interface, name: &str, mut values: AxisValues) -> Result<Self> {
        let declared = ScriptSetup::declared(interface)?;
        values.check(2, |text| {
            let mut setup = declared.clone();
            setup.set(interface, name, text).map(|()| text_of(&settings_json(&setup.settings)[name]))
        })?;
        Ok(Self::of_setting(name, &settings_json(&declared.settings)[name], values))
    }

    fn of_input(declared: &[Input], slot: usize, values: AxisValues) -> Self {
        let (input, name) = (&declared[slot], inputs::unique_key(declared, slot));
        let grouped = input.group.as_ref().map(|group| format!("{group}/{}", input.title));
        let aliases = [input.variable.clone(), grouped, Some(format!("#{}", slot + 1))].into_iter().flatten();
        let aliases =
            aliases.filter(|alias| *alias != name && inputs::find_slot(declared, alias).ok() == Some(slot));
        let kind = match input.kind {
            InputKind::Int | InputKind::Float | InputKind::Price | InputKind::Time => AxisKind::Number,
            InputKind::Bool => AxisKind::Bool,
            _ => AxisKind::Text,
        };
        Self { aliases: aliases.collect(), name, slot: Some(slot), kind, values }
    }

    fn of_setting(name: &str, example: &Value, values: AxisValues) -> Self {
        let kind = match example {
            Value::Number(_) => AxisKind::Number,
            Value::Bool(_) => AxisKind::Bool,
            _ => AxisKind::Text,
        };
        Self { name: name.into(), aliases: Vec::new(), slot: None, kind, values }
    }

    fn is_same_parameter(&self, other: &Self) -> bool {
        (self.slot, &self.name) == (other.slot, &other.name)
    }

    /// Returns the value at `position` as a number. True is 1, false is 0, and other text that is not a number is
    /// NaN.
    pub fn number(&self, position: u64) -> f64 {
        match &*self.values.text(position) {
            "true" => 1.0,
            "false" => 0.0,
            text => text.parse().unwrap_or(f64::NAN),
        }
    }

    pub fn json(&self, position: u64) -> Value {
        match self.kind {
            AxisKind::Number => json_number(self.number(position)),
            AxisKind::Bool => (self.number(position) == 1.0).into(),
            AxisKind::Text => self.values.text(position).into(),
        }
    }
}

fn text_of(setting: &Value) -> String {
    match setting {
        Value::String(text) => text.clone(),
        other => other.as_f64().map_or_else(|| other.to_string(), |number| number.to_string()),
    }
}
