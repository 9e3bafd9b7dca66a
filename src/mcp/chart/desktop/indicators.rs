//! The tools that find, add, change and remove the studies of Desktop's chart.

use pineforge_base::error::{Result, invalid};
use pineforge_base::json::{Object, joined};
use pineforge_chart::local::tradingview_name;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::on_desktop;
use crate::mcp::chart::context::ChartToolContext;
use crate::mcp::chart::indicators::{IndicatorAction, study_with_values};
use crate::mcp::chart::{ChartTool, Risk, studies};

pub fn tools() -> Vec<ChartTool> {
    on_desktop([
        ChartTool::new("chart_manage_indicator", "Add or remove an indicator", Risk::View, manage),
        ChartTool::new("indicator_set_inputs", "Change a script's inputs", Risk::View, set_inputs),
        ChartTool::in_page::<SearchArgs>(
            "indicator_search",
            "Search for an indicator",
            Risk::Read,
            "searchIndicators",
        ),
        ChartTool::in_page::<AddArgs>(
            "indicator_add",
            "Add an indicator by searching",
            Risk::View,
            "addFoundIndicator",
        ),
    ])
}

/// Adds a built-in indicator, and returns its entity_id, inputs and latest values. Or removes a script: one that
/// these tools did not add needs `--allow loss`.
#[derive(Deserialize, JsonSchema)]
struct ManageArgs {
    /// add or remove.
    action: IndicatorAction,
    /// To add: the full name, such as Relative Strength Index, or SMA, EMA, RSI, MACD, BB, ATR or VWAP.
    indicator: Option<String>,
    /// To remove: as chart_get_state gives it. Or give `indicator`, if only one script has that name.
    entity_id: Option<String>,
    /// Values for its inputs, by id or title: {"length": 50}.
    #[serde(default)]
    inputs: Object,
}

fn manage(cx: &mut ChartToolContext, args: ManageArgs) -> Result<Value> {
    let name = args.indicator.as_deref().map(tradingview_name);
    let id = match (args.action, name, args.entity_id) {
        (IndicatorAction::Add, Some(name), None) => {
            let id = cx.in_page("addStudy", json!([name, args.inputs]))?;
            return study_with_values(cx, id.as_str().unwrap_or_default());
        }
        (IndicatorAction::Add, ..) => {
            return Err(invalid("indicator", "to add, give `indicator` and no `entity_id`"));
        }
        (IndicatorAction::Remove, _, Some(id)) => id,
        (IndicatorAction::Remove, name, None) => {
            let all = cx.source.state(cx.call)?.studies;
            let named: Vec<_> = all
                .iter()
                .filter(|study| name.is_some_and(|name| study.name.eq_ignore_ascii_case(name)))
                .collect();
            let [study] = named[..] else {
                return Err(invalid("entity_id", "to remove, give the `entity_id` of one script")
                    .hint(format!("the chart has {}", studies::names(&all))));
            };
            study.id.clone()
        }
    };
    if cx.in_page("isAddedStudy", json!([id]))? != true {
        cx.require(Risk::Loss, "removing a script that the user added")?;
    }
    cx.in_page("removeStudy", json!([id]))?;
    Ok(json!({"removed": id}))
}

/// Changes some inputs of a script, and returns its new values, and in `previous` what the inputs were.
#[derive(Deserialize, JsonSchema)]
struct SetInputsArgs {
    /// As chart_get_state gives it.
    entity_id: String,
    /// Values by the ids that data_get_indicator lists, or by title: {"in_0": 50}.
    inputs: Object,
}

fn set_inputs(cx: &mut ChartToolContext, args: SetInputsArgs) -> Result<Value> {
    let previous = cx.in_page("setInputs", json!([args.entity_id, args.inputs]))?;
    Ok(joined([study_with_values(cx, &args.entity_id)?, previous]))
}

/// Searches the app's Indicators dialog, which has the built-in, saved and community scripts.
#[derive(Serialize, Deserialize, JsonSchema)]
struct SearchArgs {
    query: String,
    /// 25 by default.
    limit: Option<usize>,
}

/// Adds a script that the Indicators dialog finds, and returns its entity_id.
#[derive(Serialize, Deserialize, JsonSchema)]
struct AddArgs {
    query: String,
    /// The title of the result to add, or a part that only it has. By default, `query`.
    #[serde(rename = "match")]
    title: Option<String>,
    /// Look only under this heading, as indicator_search gives it.
    section: Option<String>,
}
