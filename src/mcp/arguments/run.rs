//! The arguments that say how a script is run.

use std::time::Duration;

use pineforge_backtest::{Overrides, RunOptions};
use pineforge_base::call::Call;
use pineforge_base::error::{Result, invalid};
use pineforge_base::json::{Object, pairs};
use pineforge_data::market::parse_instant;
use pineforge_runtime::engine::Limits;
use schemars::JsonSchema;
use serde::Deserialize;

use crate::compat::params::{self, Runtime};

#[derive(Deserialize, JsonSchema)]
pub struct OverrideArgs {
    /// Values for the script's inputs, by title: {"Fast": 10}.
    #[serde(default)]
    inputs: Object,
    /// Values for the arguments of strategy(): these, or any other that pine_inspect lists.
    #[serde(default)]
    #[schemars(schema_with = "params::overrides_schema")]
    overrides: Object,
}

impl OverrideArgs {
    pub fn read(&self) -> Result<Overrides> {
        let inputs = pairs("inputs", &self.inputs)?;
        Ok(Overrides { inputs, settings: pairs("overrides", &self.overrides)? })
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct RunArgs {
    /// Timeframes, and the bar magnifier.
    #[serde(default)]
    #[schemars(schema_with = "params::runtime_schema")]
    pub runtime: Runtime,
    /// Place no orders before this ISO date or time: earlier bars only warm the script up.
    trade_from: Option<String>,
    /// Stop a run after this many seconds, in place of the limits on one bar.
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
        Ok(RunOptions { trade_from, now: None, limits, magnifier: self.runtime.magnifier()? })
    }
}
