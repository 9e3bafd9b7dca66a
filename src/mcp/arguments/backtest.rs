//! All that one backtest takes.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{MarketArgs, OverrideArgs, RunArgs, ScriptArgs};
use crate::backtest::RunSpec;
use crate::error::Result;
use crate::market::Loaded;
use crate::mcp::call::Call;

#[derive(Deserialize, JsonSchema)]
pub struct BacktestArgs {
    #[serde(flatten)]
    pub script: ScriptArgs,
    #[serde(flatten)]
    pub market: MarketArgs,
    #[serde(flatten)]
    pub overrides: OverrideArgs,
    #[serde(flatten)]
    pub run: RunArgs,
}

impl BacktestArgs {
    pub fn spec(&self, call: &Call) -> Result<RunSpec> {
        RunSpec::new(self.script.load(call)?, self.overrides.read()?, self.run.options(call)?)
    }

    pub fn data(&self, call: &Call) -> Result<Loaded> {
        self.market.load(call, |request| self.run.runtime.apply_to_market(request))
    }
}
