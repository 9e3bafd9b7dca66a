//! The tool that lists the settings of a backtest.

use pineforge_base::call::Call;
use pineforge_base::error::Result;
use pineforge_mcp::{Hints, NoArguments, Tool, ToolReply};
use pineforge_runtime::broker::Settings;
use serde_json::{Value, json};

use crate::compat::params::{OVERRIDES, Param, RUNTIME};

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::new("list_engine_params", "List the engine's parameters", Hints::LOOKUP, list_params)
            .with_description("Explains the keys of `overrides` and `runtime`."),
    ]
}

fn list_params(_: &Call, _: NoArguments) -> Result<ToolReply> {
    let list = |params: &[Param]| params.iter().map(Param::to_json).collect::<Vec<Value>>();
    let overrides = list(&OVERRIDES);
    let others =
        Settings::NAMES.into_iter().filter(|name| overrides.iter().all(|param| param["key"] != *name));
    let others: Vec<_> = others.collect();
    ToolReply::json(
        &json!({"strategy_overrides": overrides, "other_overrides": others, "runtime_args": list(&RUNTIME)}),
    )
}
