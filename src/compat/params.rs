//! The C++ PineForge's `overrides` and `runtime` parameters, which the MCP server and the container both take.

use pineforge_backtest::MagnifierOptions;
use pineforge_base::error::{Result, invalid};
use pineforge_data::market::{MarketRequest, parse_timeframe};
use pineforge_runtime::broker::{Distribution, Sampling};
use schemars::{Schema, SchemaGenerator, json_schema};
use serde::Deserialize;
use serde_json::{Value, json};

use ParamType::{Json, OneOf};

/// An argument, as `list_engine_params` and the schemas describe it.
pub struct Param {
    key: &'static str,
    kind: ParamType,
    description: &'static str,
}

enum ParamType {
    /// A JSON Schema type, such as `number`.
    Json(&'static str),
    OneOf(&'static [&'static str]),
}

const fn param(key: &'static str, kind: ParamType, description: &'static str) -> Param {
    Param { key, kind, description }
}

pub const OVERRIDES: [Param; 9] = [
    param("initial_capital", Json("number"), "The account's equity at the start."),
    param("pyramiding", Json("integer"), "The most entries open in one direction."),
    param("slippage", Json("integer"), "Ticks lost on each market or stop fill."),
    param("commission_value", Json("number"), "The fee, in the unit of commission_type."),
    param(
        "commission_type",
        OneOf(&["percent", "cash_per_order", "cash_per_contract"]),
        "The unit of commission_value.",
    ),
    param("default_qty_value", Json("number"), "The size of an order that names none."),
    param(
        "default_qty_type",
        OneOf(&["fixed", "percent_of_equity", "cash"]),
        "The unit of default_qty_value.",
    ),
    param("process_orders_on_close", Json("boolean"), "Lets orders fill at the close of their own bar."),
    param("close_entries_rule", OneOf(&["FIFO", "ANY"]), "Close the oldest entry, or the one named."),
];

pub const RUNTIME: [Param; 5] = [
    param("input_tf", Json("string"), "The bars' Pine timeframe, such as 15 or 1D. Detected if absent."),
    param("script_tf", Json("string"), "The chart's timeframe, to which finer bars are aggregated."),
    param("bar_magnifier", Json("boolean"), "Tests orders on samples of the path inside each bar."),
    param("magnifier_samples", Json("integer"), "Samples for each bar, from 2 to 10000. 4 if absent."),
    param(
        "magnifier_dist",
        OneOf(&["uniform", "cosine", "triangle", "endpoints", "front_loaded", "back_loaded"]),
        "Where the samples lie. If absent, endpoints: the four prices, and the rest spread evenly.",
    ),
];

impl Param {
    pub fn to_json(&self) -> Value {
        let Self { key, description, .. } = self;
        match self.kind {
            Json(kind) => json!({"key": key, "type": kind, "description": description}),
            OneOf(names) => {
                json!({"key": key, "type": "enum", "enum": names, "description": description})
            }
        }
    }

    fn property(&self) -> (&'static str, Value) {
        let schema = match self.kind {
            Json(kind) => json!({"type": kind}),
            OneOf(names) => json!({"type": "string", "enum": names}),
        };
        (self.key, schema)
    }
}

pub fn runtime_schema(_: &mut SchemaGenerator) -> Schema {
    let properties: Value = RUNTIME.iter().map(Param::property).collect();
    json_schema!({"type": "object", "description": "See list_engine_params.", "properties": properties})
}

/// The `runtime` argument: the timeframes and the bar magnifier.
#[derive(Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Runtime {
    pub input_tf: Option<String>,
    pub script_tf: Option<String>,
    /// If absent, the script's `use_bar_magnifier` decides.
    pub bar_magnifier: Option<bool>,
    pub magnifier_samples: Option<u32>,
    pub magnifier_dist: Option<Distribution>,
}

impl Runtime {
    pub fn apply_to_market(&self, request: &mut MarketRequest) -> Result<()> {
        let read = |name: &str, text: &Option<String>| {
            let given = text.as_deref().filter(|text| !text.trim().is_empty());
            given.map(parse_timeframe).transpose().map_err(|error| invalid(name, error.message).during(name))
        };
        let chart = read("script_tf", &self.script_tf)?;
        if let Some((one, other)) = chart.zip(request.timeframe).filter(|(one, other)| one != other) {
            return Err(invalid(
                "script_tf",
                format!("the chart's timeframe is given as both {other} and {one}"),
            ));
        }
        request.timeframe = chart.or(request.timeframe);
        request.input_timeframe = read("input_tf", &self.input_tf)?.or(request.input_timeframe);
        Ok(())
    }

    pub fn magnifier(&self) -> Result<MagnifierOptions> {
        let sampling = self.sampling();
        if !(2..=Sampling::MAX_SAMPLES).contains(&sampling.samples) {
            let message = format!("`magnifier_samples` must be from 2 to {}", Sampling::MAX_SAMPLES);
            return Err(invalid("magnifier_samples", message));
        }
        Ok(MagnifierOptions { is_on: self.bar_magnifier, sampling })
    }

    /// Echoes the timeframes and the magnifier's sampling in a report's `applied_runtime`, as they were sent.
    pub fn record(&self, applied: &mut Value) {
        for (key, sent) in [("input_tf", &self.input_tf), ("script_tf", &self.script_tf)] {
            sent.iter().for_each(|sent| applied[key] = json!(sent));
        }
        let Sampling { samples, distribution } = self.sampling();
        (applied["magnifier_samples"], applied["magnifier_dist"]) = (json!(samples), json!(distribution));
    }

    fn sampling(&self) -> Sampling {
        let defaults = Sampling::default();
        Sampling {
            samples: self.magnifier_samples.unwrap_or(defaults.samples),
            distribution: self.magnifier_dist.unwrap_or(defaults.distribution),
        }
    }
}
