//! Works out each leg's inputs, settings and weight.

use std::ops::Range;
use std::sync::Arc;

use pineforge_base::error::{Error, Result, invalid};
use pineforge_base::findings::Code;
use pineforge_runtime::broker::{HoldingCosts, Settings};
use pineforge_runtime::engine::portfolio::{Allocation, LegJob, PortfolioJob};
use pineforge_runtime::engine::{InputValue, Job};
use pineforge_transpiler::interface::ScriptKind;

use super::{LegRequest, PortfolioRequest};
use crate::{CheckedScript, Overrides, RunOptions, RunSpec, ScriptSetup, inputs, setting_rejected};

/// The settings that belong to the account, and so to no one leg.
const ACCOUNT_SETTINGS: [&str; 2] = ["initial_capital", "currency"];

/// A portfolio's legs and rules, all validated.
pub struct PortfolioSpec {
    /// The program of all the legs' scripts.
    pub script: Arc<CheckedScript>,
    legs: Vec<LegSpec>,
    allocation: Allocation,
    settings: Vec<(String, String)>,
}

struct LegSpec {
    /// The leg's job before any override of the run's, apart from its inputs and costs.
    job: LegJob,
    /// The slots of the leg's inputs among the program's.
    slots: Range<usize>,
    /// The leg's own inputs, by their slots among the program's, and its own settings.
    inputs: Vec<(usize, InputValue)>,
    settings: Vec<(String, String)>,
    borrow_rate: Option<f64>,
}

impl PortfolioSpec {
    pub(super) fn new(request: &PortfolioRequest) -> Result<Self> {
        let (mut scripts, mut legs) = (Vec::<Arc<CheckedScript>>::new(), Vec::new());
        for (leg, weight) in request.legs.iter().zip(weights(request)?) {
            let position =
                scripts.iter().position(|known| Arc::ptr_eq(known, &leg.script)).unwrap_or(scripts.len());
            scripts.extend((position == scripts.len()).then(|| leg.script.clone()));
            let first_slot = scripts[..position].iter().map(|script| script.interface().inputs.len()).sum();
            let spec = LegSpec::new(leg, &request.settings, position, first_slot, weight);
            legs.push(spec.map_err(|error| {
                if request.title.is_some() { error.during(format!("the leg {}", leg.name)) } else { error }
            })?);
        }
        let script = match &request.title {
            Some(title) => Arc::new(CheckedScript::link(title, scripts, &|slot| is_fixed(&legs, slot))?),
            None => scripts.swap_remove(0),
        };
        Ok(Self { script, legs, allocation: request.allocation.clone(), settings: request.settings.clone() })
    }

    /// Returns the run of the portfolio with `overrides`, which apply to every leg that has no value of its own.
    pub fn run_spec(self: Arc<Self>, overrides: Overrides, options: RunOptions) -> Result<RunSpec> {
        let settings = [&self.settings[..], &overrides.settings].concat();
        let mut spec =
            RunSpec::new(self.script.clone(), Overrides { settings, ..overrides.clone() }, options)?;
        self.set_legs(&mut spec.job, &overrides)?;
        let capital = spec.job.settings.initial_capital;
        if capital == 0.0 && spec.shares_capital() {
            return Err(setting_rejected(
                "invalid_value",
                "initial_capital",
                "the legs have no capital to share".into(),
            )
            .hint("give them some, as in --set initial_capital=100000"));
        }
        let is_given = overrides.settings.iter().any(|(name, _)| name == "initial_capital");
        if !is_given && self.legs.iter().any(|leg| leg.job.settings.initial_capital != capital) {
            let message = format!(
                "the scripts declare different capitals, and the account has the first one's, {capital}"
            );
            spec.findings.push(Code::UnusedOption.note(message));
        }
        Ok(RunSpec { overrides, portfolio: Some(self), ..spec })
    }

    /// Gives `job` its legs. Their inputs come from the job's own, and `given` names the values that the user chose.
    pub fn set_legs(&self, job: &mut Job, given: &Overrides) -> Result<()> {
        let unused = |key: &str| {
            setting_rejected(
                "unused_key",
                key,
                format!("every leg sets its own `{key}`, so another value has no effect"),
            )
        };
        for (key, _) in &given.inputs {
            if is_fixed(&self.legs, inputs::find_slot(&self.script.interface().inputs, key)?) {
                return Err(unused(key).hint("take it out of the portfolio file"));
            }
        }
        let is_own_everywhere =
            |name: &String| self.legs.iter().all(|leg| leg.settings.iter().any(|(own, _)| own == name));
        if let Some((name, _)) = given.settings.iter().find(|(name, _)| is_own_everywhere(name)) {
            return Err(unused(name).hint("take it out of the portfolio file"));
        }
        let legs = self.legs.iter().map(|leg| leg.job(job, &given.settings)).collect::<Result<_>>()?;
        job.portfolio =
            Some(PortfolioJob { legs, allocation: self.allocation.clone(), describes_legs: false });
        Ok(())
    }
}

impl LegSpec {
    fn new(
        leg: &LegRequest,
        shared: &[(String, String)],
        script: usize,
        first_slot: usize,
        weight: f64,
    ) -> Result<Self> {
        let (interface, own) = (leg.script.interface(), &leg.overrides);
        if interface.kind != ScriptKind::Strategy {
            let message = format!("{} is not a strategy, so it has no trades", leg.script.source.name);
            return Err(
                invalid("script", message).hint("`pineforge screen` runs an indicator on many symbols")
            );
        }
        if let Some((name, _)) =
            own.settings.iter().find(|(name, _)| ACCOUNT_SETTINGS.contains(&name.as_str()))
        {
            return Err(setting_rejected(
                "unknown_key",
                name,
                format!("`{name}` belongs to the whole account"),
            )
            .hint("set it under the file's own [settings], and give the leg a `weight`"));
        }
        let overrides = Overrides { inputs: own.inputs.clone(), settings: [shared, &own.settings].concat() };
        let Job { inputs: values, settings, drawing_caps, .. } =
            ScriptSetup::resolve(interface, &overrides)?.job();
        let own_input = |(key, _): &(String, String)| {
            inputs::find_slot(&interface.inputs, key).map(|slot| (first_slot + slot, values[slot].clone()))
        };
        let costs = HoldingCosts { spread: leg.spread, ..HoldingCosts::default() };
        Ok(Self {
            job: LegJob { script, inputs: Vec::new(), settings, drawing_caps, weight, costs },
            slots: first_slot..first_slot + values.len(),
            inputs: own.inputs.iter().map(own_input).collect::<Result<_>>()?,
            settings: own.settings.clone(),
            borrow_rate: leg.borrow_rate,
        })
    }

    fn job(&self, whole: &Job, given: &[(String, String)]) -> Result<LegJob> {
        let (mut job, costs) = (self.job.clone(), whole.options.costs);
        job.inputs = whole.inputs[self.slots.clone()].to_vec();
        self.inputs.iter().for_each(|(slot, value)| job.inputs[slot - self.slots.start] = value.clone());
        for (name, text) in given.iter().chain(&self.settings) {
            Settings::set(&mut job.settings, name, text)
                .map_err(|why| Error::input("setting_rejected", why))?;
        }
        job.costs = HoldingCosts {
            borrow_rate: self.borrow_rate.unwrap_or(costs.borrow_rate),
            spread: job.costs.spread.or(costs.spread),
        };
        Ok(job)
    }
}

/// Whether every leg that reads the program's input at `slot` has its own value for it.
fn is_fixed(legs: &[LegSpec], slot: usize) -> bool {
    legs.iter()
        .filter(|leg| leg.slots.contains(&slot))
        .all(|leg| leg.inputs.iter().any(|(own, _)| *own == slot))
}

/// The legs without a weight share what the others leave of the equity, unless only some of the legs may be in the
/// market at once. Then each has the share of one position.
fn weights(PortfolioRequest { legs, allocation, .. }: &PortfolioRequest) -> Result<Vec<f64>> {
    let leverage = allocation.leverage.unwrap_or(1.0);
    if !(leverage.is_finite() && leverage > 0.0) {
        return Err(invalid("leverage", format!("the leverage must be a number above 0, not {leverage}")));
    }
    if allocation.max_positions == Some(0) {
        return Err(invalid("max_positions", "a portfolio must be allowed at least one position"));
    }
    let given = || legs.iter().filter_map(|leg| Some((&leg.name, leg.weight?)));
    if let Some((name, weight)) = given().find(|&(_, weight)| !(weight > 0.0 && weight <= leverage.max(1.0)))
    {
        let message =
            format!("the weight of {name} must be above 0 and at most {}, not {weight}", leverage.max(1.0));
        return Err(
            invalid("weight", message).hint("a weight is a share of the equity: write 0.6 or \"60%\"")
        );
    }
    let rest = (1.0 - given().map(|(_, weight)| weight).sum::<f64>()) / (legs.len() - given().count()) as f64;
    let default = match allocation.max_positions.filter(|&most| (most as usize) < legs.len()) {
        Some(most) => 1.0 / f64::from(most),
        None => rest,
    };
    match legs.iter().find(|leg| leg.weight.is_none() && default < 1e-9) {
        Some(leg) => {
            Err(invalid("weight", format!("the other legs' weights leave nothing for {}", leg.name))
                .hint("give it a `weight` too"))
        }
        None => Ok(legs.iter().map(|leg| leg.weight.unwrap_or(default)).collect()),
    }
}
