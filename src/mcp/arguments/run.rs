//! The arguments that say how a script is run.

use std::time::Duration;

use pineforge_backtest::{Overrides, RunOptions, parse_costs};
use pineforge_base::call::Call;
use pineforge_base::error::{Result, invalid};
use pineforge_base::json::{Object, argument_text, pairs};
use pineforge_data::market::parse_instant;
use pineforge_runtime::engine::Limits;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::Value;

use crate::compat::params::{self, Runtime};

#[derive(Deserialize, JsonSchema)]
pub struct OverrideArgs {
    /// The script's inputs, by title: {"Fast": 10}.
    #[serde(default)]
    inputs: Object,
    /// Arguments of strategy(): {"commission_value": 0.1}. See list_engine_params.
    #[serde(default)]
    overrides: Object,
}

impl OverrideArgs {
    pub fn read(&self) -> Result<Overrides> {
        let inputs = pairs("inputs", &self.inputs)?;
        Ok(Overrides { inputs, settings: pairs("overrides", &self.overrides)? })
    }

    /// Reads the values for a search, which takes a list as its items with commas between them.
    pub fn read_ranges(&self) -> Result<Overrides> {
        let read = |argument: &str, given: &Object| {
            let mut given = given.clone();
            for (key, value) in &mut given {
                let Some(items) = as_list(value) else { continue };
                let items = items
                    .iter()
                    .map(|item| argument_text(argument, key, item))
                    .collect::<Result<Vec<_>>>()?;
                if items.is_empty() || items.iter().any(|item| item.contains(',')) {
                    let message = format!(
                        "the list for `{key}` in `{argument}` needs items, and none may hold a comma"
                    );
                    return Err(invalid(argument, message));
                }
                *value = items.join(",").into();
            }
            pairs(argument, &given)
        };
        Ok(Overrides { inputs: read("inputs", &self.inputs)?, settings: read("overrides", &self.overrides)? })
    }
}

/// Reads the values to try for one input, if they are a list or the JSON of one. No schema gives them a type.
pub fn as_list(value: &Value) -> Option<Vec<Value>> {
    value.as_array().cloned().or_else(|| serde_json::from_str(value.as_str()?).ok())
}

#[derive(Deserialize, JsonSchema)]
pub struct RunArgs {
    #[serde(default)]
    #[schemars(schema_with = "params::runtime_schema")]
    pub runtime: Runtime,
    /// Bars before this date only warm the script up.
    trade_from: Option<String>,
    /// Yearly, on shorts: "3%".
    borrow_rate: Option<String>,
    /// Bid to ask: "0.02" or "0.05%".
    spread: Option<String>,
    /// Seconds for a run, in place of the limits on one bar.
    timeout: Option<f64>,
}

impl RunArgs {
    /// Converts the arguments to run options, within the server's limits.
    pub fn options(&self, call: &Call) -> Result<RunOptions> {
        let trade_from = self.trade_from.as_deref().map(parse_instant).transpose();
        let trade_from = trade_from.map_err(|error| error.during("`trade_from`"))?;
        let (max_time, memory_bytes) = (call.limits().run_time, call.limits().memory_bytes);
        let time = match self.timeout {
            None => max_time,
            Some(seconds) if seconds > 0.0 && seconds <= max_time.as_secs_f64() => {
                Duration::from_secs_f64(seconds)
            }
            Some(_) => {
                let message = format!("`timeout` must be above 0 and at most {}", max_time.as_secs_f64());
                return Err(invalid("timeout", message).hint("the server's --timeout-ms sets that limit"));
            }
        };
        let limits = Limits { time: Some(time), loops: self.timeout.is_none(), memory_bytes };
        let costs = parse_costs(self.borrow_rate.as_deref(), self.spread.as_deref())?;
        Ok(RunOptions { trade_from, now: None, limits, costs, magnifier: self.runtime.magnifier()? })
    }
}
