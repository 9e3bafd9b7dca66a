//! Arguments that several chart tools share.

use std::borrow::Cow;

use pineforge_base::error::{Error, Result};
use pineforge_chart::source::{ChartBars, goes_by};
use pineforge_data::market::{parse_instant, parse_timeframe};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, de};
use serde_json::{Value, json};

/// A time in Unix milliseconds. It is given as ISO text, or as Unix seconds or milliseconds.
#[derive(Clone, Copy)]
pub struct TimeArgument(pub i64);

impl<'de> Deserialize<'de> for TimeArgument {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let given = Value::deserialize(deserializer)?;
        let text = given.as_str().map_or_else(|| given.to_string(), str::to_owned);
        match text.trim().parse::<f64>() {
            // As seconds, a smaller number would be before March 1973. It is a date, such as 20240105, or a mistake.
            Ok(number) if (1e8..1e14).contains(&number) || number == 0.0 => {
                Ok(Self(if number < 1e11 { number * 1000.0 } else { number } as i64))
            }
            Ok(_) if text.trim().len() != 8 => {
                Err(de::Error::custom(format!("{text} is not a date, nor a time in Unix seconds")))
            }
            _ => parse_instant(&text).map(Self).map_err(|error| de::Error::custom(error.message)),
        }
    }
}

impl JsonSchema for TimeArgument {
    fn schema_name() -> Cow<'static, str> {
        "Time".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        String::json_schema(generator)
    }
}

/// Notes in a reply each argument that was given and had no effect. Each is its name, whether it was given, and why.
pub fn with_ignored(mut reply: Value, arguments: &[(&str, bool, &str)]) -> Value {
    for (name, _, why) in arguments.iter().filter(|(_, was_given, _)| *was_given) {
        reply["ignored"][name] = json!(format!("had no effect: {why}"));
    }
    reply
}

// Flattened into a tool's arguments, so that a caller can detect that another has changed a shared chart.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExpectedChart {
    /// Fail unless the chart shows this symbol.
    expected_symbol: Option<String>,
    /// Fail unless the chart is on this timeframe.
    expected_tf: Option<String>,
}

impl ExpectedChart {
    pub fn check(&self, bars: &ChartBars) -> Result<()> {
        let stale = |shown: &dyn std::fmt::Display, wanted: &str| {
            Err(Error::input("STALE_CHART_STATE", format!("the chart shows {shown}, not {wanted}"))
                .hint("chart_get_state says what is on it"))
        };
        if let Some(wanted) = self.expected_symbol.as_deref().map(str::trim)
            && !goes_by(&bars.symbol, wanted)
            && !goes_by(&bars.feed.instrument.tickerid, wanted)
        {
            return stale(&bars.symbol, wanted);
        }
        match &self.expected_tf {
            Some(wanted) if parse_timeframe(wanted)? != bars.feed.timeframe => {
                stale(&format_args!("the timeframe {}", bars.feed.timeframe), wanted)
            }
            _ => Ok(()),
        }
    }
}
