//! The parameters that are varied, and the values of each.

use pineforge_backtest::json::settings;
use pineforge_backtest::{Overrides, RunSpec, Setup, inputs};
use pineforge_base::error::{Error, Result};
use pineforge_runtime::broker::AccountDetail;
use pineforge_runtime::engine::Job;
use pineforge_transpiler::interface::{Input, InputKind, Interface};
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::Values;
use super::figures::json_number;

/// A position among the values of each axis.
pub type Point = Vec<u64>;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Space {
    pub axes: Vec<Axis>,
    /// Every other input and setting with its one value, which conditions may name too.
    pub defaults: Vec<Axis>,
}

/// An input or a setting, with the values to try.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Axis {
    /// As `--input` or `--set` takes it.
    pub name: String,
    /// Other names that mean only this input.
    pub aliases: Vec<String>,
    /// The input's slot. A setting has none.
    pub slot: Option<usize>,
    pub kind: Kind,
    pub values: Values,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    Number,
    Bool,
    Text,
}

impl Space {
    /// The last axis varies fastest. Of two axes for one parameter, the later wins.
    pub fn new(interface: &Interface, given: impl IntoIterator<Item = Axis>) -> Result<Self> {
        let mut axes: Vec<Axis> = Vec::new();
        for axis in given {
            axes.retain(|earlier| !earlier.is_same_parameter(&axis));
            axes.push(axis);
        }
        let declared = Setup::declared(interface)?;
        let inputs = declared.inputs.iter().enumerate().map(|(slot, value)| {
            let text = inputs::to_text(&interface.inputs[slot], value);
            Axis::of_input(&interface.inputs, slot, Values::one(text))
        });
        let settings = settings(&declared.settings);
        let settings = settings.as_object().into_iter().flatten();
        let settings =
            settings.map(|(name, value)| Axis::of_setting(name, value, Values::one(text_of(value))));
        let is_free = |default: &Axis| !axes.iter().any(|axis| axis.is_same_parameter(default));
        Ok(Self { defaults: inputs.chain(settings).filter(is_free).collect(), axes })
    }

    /// From overrides whose values may be ranges and lists.
    pub fn parse(interface: &Interface, overrides: &Overrides) -> Result<Self> {
        Self::read(interface, &overrides.inputs, &overrides.settings, |text, step| Values::parse(text, step))
    }

    /// `read` makes the values of what was given for a parameter, knowing the input's own step.
    pub fn read<T>(
        interface: &Interface,
        inputs: &[(String, T)],
        settings: &[(String, T)],
        read: impl Fn(&T, Option<f64>) -> Result<Values, String>,
    ) -> Result<Self> {
        let values = |key: &str, given: &T, step| {
            read(given, step).map_err(|message| {
                let message = format!("cannot read the values of `{key}`: {message}");
                Error::input("setting_rejected", message).arg("reason", "invalid_range").arg("key", key)
            })
        };
        let inputs = inputs.iter().map(|(key, given)| {
            let step = interface.inputs[inputs::find(&interface.inputs, key)?].step;
            Axis::input(interface, key, values(key, given, step)?)
        });
        let settings =
            settings.iter().map(|(name, given)| Axis::setting(interface, name, values(name, given, None)?));
        Self::new(interface, inputs.chain(settings).collect::<Result<Vec<_>>>()?)
    }

    /// The number of points, which can be far more than an integer holds.
    pub fn size(&self) -> f64 {
        self.axes.iter().map(|axis| axis.values.count() as f64).product()
    }

    /// The point that comes `index`th in the grid. Past the last, they start again.
    pub fn point(&self, mut index: u64) -> Point {
        let mut point = vec![0; self.axes.len()];
        for (position, axis) in point.iter_mut().zip(&self.axes).rev() {
            *position = index % axis.values.count();
            index /= axis.values.count();
        }
        point
    }

    /// The job of `base` with the values at `point`. With `all_metrics`, it also works out those that
    /// take a pass over the bars.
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
        base.magnifier.apply(&mut job);
        Ok(job)
    }

    /// The single run that takes the values at `point`.
    pub fn spec(&self, base: &RunSpec, point: &[u64]) -> Result<RunSpec> {
        Ok(RunSpec { overrides: self.overrides(point), job: self.job(base, point, false)?, ..base.clone() })
    }

    /// What makes a single run take the values at `point`.
    pub fn overrides(&self, point: &[u64]) -> Overrides {
        let mut overrides = Overrides::default();
        for (axis, &position) in self.axes.iter().zip(point) {
            let pairs = if axis.slot.is_some() { &mut overrides.inputs } else { &mut overrides.settings };
            pairs.push((axis.name.clone(), axis.values.text(position).into_owned()));
        }
        overrides
    }
}

impl Axis {
    /// Refuses values that the input called `key` does not allow.
    pub fn input(interface: &Interface, key: &str, mut values: Values) -> Result<Self> {
        let slot = inputs::find(&interface.inputs, key)?;
        let input = &interface.inputs[slot];
        // Two values of a range show its step, and one more than there are options shows any stray.
        let leading = inputs::options(input).len() as u64 + 2;
        values.check(leading, |text| {
            inputs::parse(input, key, text).map(|value| inputs::to_text(input, &value))
        })?;
        Ok(Self::of_input(&interface.inputs, slot, values))
    }

    /// Refuses values that this argument of `strategy()` cannot have.
    pub fn setting(interface: &Interface, name: &str, mut values: Values) -> Result<Self> {
        let declared = Setup::declared(interface)?;
        values.check(2, |text| {
            let mut setup = declared.clone();
            setup.set(interface, name, text).map(|()| text_of(&settings(&setup.settings)[name]))
        })?;
        Ok(Self::of_setting(name, &settings(&declared.settings)[name], values))
    }

    fn of_input(declared: &[Input], slot: usize, values: Values) -> Self {
        let (input, name) = (&declared[slot], inputs::key(declared, slot));
        let grouped = input.group.as_ref().map(|group| format!("{group}/{}", input.title));
        let aliases = [input.variable.clone(), grouped, Some(format!("#{}", slot + 1))].into_iter().flatten();
        let aliases =
            aliases.filter(|alias| *alias != name && inputs::find(declared, alias).ok() == Some(slot));
        let kind = match input.kind {
            InputKind::Int | InputKind::Float | InputKind::Price | InputKind::Time => Kind::Number,
            InputKind::Bool => Kind::Bool,
            _ => Kind::Text,
        };
        Self { aliases: aliases.collect(), name, slot: Some(slot), kind, values }
    }

    fn of_setting(name: &str, example: &Value, values: Values) -> Self {
        let kind = match example {
            Value::Number(_) => Kind::Number,
            Value::Bool(_) => Kind::Bool,
            _ => Kind::Text,
        };
        Self { name: name.into(), aliases: Vec::new(), slot: None, kind, values }
    }

    fn is_same_parameter(&self, other: &Self) -> bool {
        (self.slot, &self.name) == (other.slot, &other.name)
    }

    /// True is 1 and false is 0. Text that is no number is NaN.
    pub fn number(&self, position: u64) -> f64 {
        match &*self.values.text(position) {
            "true" => 1.0,
            "false" => 0.0,
            text => text.parse().unwrap_or(f64::NAN),
        }
    }

    pub fn json(&self, position: u64) -> Value {
        match self.kind {
            Kind::Number => json_number(self.number(position)),
            Kind::Bool => (self.number(position) == 1.0).into(),
            Kind::Text => self.values.text(position).into(),
        }
    }
}

fn text_of(setting: &Value) -> String {
    match setting {
        Value::String(text) => text.clone(),
        other => other.as_f64().map_or_else(|| other.to_string(), |number| number.to_string()),
    }
}
