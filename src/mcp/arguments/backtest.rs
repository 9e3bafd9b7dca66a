//! The arguments of one backtest.

use pineforge_backtest::RunSpec;
use pineforge_base::call::Call;
use pineforge_base::error::Result;
use pineforge_data::market::LoadedMarket;
use pineforge_data::market::arguments::MarketCallArgs;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{OverrideArgs, RunArgs, ScriptArgs};

#[derive(Deserialize, JsonSchema)]
pub struct BacktestArgs {
    #[serde(flatten)]
    pub script: ScriptArgs,
    #[serde(flatten)]
    pub market: MarketCallArgs,
    #[serde(flatten)]
    pub overrides: OverrideArgs,
    #[serde(flatten)]
    pub run: RunArgs,
}

impl BacktestArgs {
    pub fn spec(&self, call: &Call) -> Result<RunSpec> {
        RunSpec::new(self.script.load(call)?, self.overrides.read()?, self.run.options(call)?)
    }

    pub fn data(&self, call: &Call) -> Result<LoadedMarket> {
        self.market.load(call, |request| self.run.runtime.apply_to_market(request))
    }
}
