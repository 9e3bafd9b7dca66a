//! The tools that list and change the chart's symbol, timeframe and scripts.

use pineforge_base::call::Call;
use pineforge_base::error::{Result, invalid};
use pineforge_base::json::{Object, joined};
use pineforge_chart::local::{AttachedStudy, ChartSymbol, LocalChart};
use pineforge_chart::reply::time;
use pineforge_chart::source::StudyInfo;
use pineforge_chart::{ChartDataSource, unsupported};
use pineforge_data::market::parse_timeframe;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{object_or_text, studies, with_list};
use crate::mcp::chart::tool::{ChartTool, ChartToolContext};

pub fn tools() -> Vec<ChartTool> {
    vec![
        ChartTool::reads("chart_get_state", "Say what is on the chart", get_state),
        ChartTool::changes("chart_set_symbol", "Put a symbol on the chart", set_symbol),
        ChartTool::changes("chart_set_timeframe", "Change the chart's timeframe", set_timeframe),
        ChartTool::changes("chart_manage_indicator", "Add or remove a script", manage),
        ChartTool::changes("indicator_set_inputs", "Change a script's inputs", set_inputs),
    ]
}

/// Gives the chart's symbol and timeframe, and the name and entity_id of each script on it.
#[derive(Default, Deserialize, JsonSchema)]
pub struct StateArgs {
    /// Add the values of each script's inputs.
    #[serde(default)]
    verbose: bool,
}

pub fn get_state(cx: &mut ChartToolContext, args: StateArgs) -> Result<Value> {
    if cx.source_as::<LocalChart>().is_some_and(|chart| chart.is_blank()) {
        return Ok(json!({"symbol": null, "studies": [], "note": "chart_set_symbol puts bars on the chart"}));
    }
    let (call, state) = (cx.call, cx.source.state(cx.call)?);
    let study = |study: &StudyInfo| if args.verbose { with_inputs(study) } else { json!(study) };
    let mut reply =
        json!({"symbol": state.symbol, "timeframe": state.timeframe, "chart_type": state.chart_type});
    if let Some(chart) = cx.source_as::<LocalChart>() {
        let ((bars, first), clock) = (chart.extent(call)?, chart.clock());
        let last = cx.source.bars(call, 1)?.feed.bars[0].time;
        reply = joined([reply, json!({"bars": bars, "first_bar": time(first), "last_bar": time(last)})]);
        clock.into_iter().for_each(|clock| reply["replay_time"] = json!(time(clock)));
    }
    reply["studies"] = state.studies.iter().map(study).collect();
    Ok(reply)
}

fn with_inputs(study: &StudyInfo) -> Value {
    joined([json!(study), json!({"inputs": study.inputs})])
}

fn set_symbol(cx: &mut ChartToolContext, args: ChartSymbol) -> Result<Value> {
    let call = cx.call;
    match cx.source_as::<LocalChart>() {
        Some(chart) => chart.open(call, args)?,
        None if args.is_bare() => {
            let timeframe = args.timeframe.as_deref().map(parse_timeframe).transpose()?;
            cx.source.set_symbol(call, &args.symbol)?;
            timeframe.into_iter().try_for_each(|timeframe| cx.source.set_timeframe(call, timeframe))?;
        }
        None => return Err(unsupported("chart_set_symbol with more than `symbol` and `timeframe`")),
    }
    state_with_warnings(cx)
}

/// Changes the chart's timeframe. A file's bars can be joined into longer ones, but not split.
#[derive(Deserialize, JsonSchema)]
struct TimeframeArgs {
    /// Such as 15, 4h, 1D or 1W.
    timeframe: String,
}

fn set_timeframe(cx: &mut ChartToolContext, args: TimeframeArgs) -> Result<Value> {
    cx.source.set_timeframe(cx.call, parse_timeframe(&args.timeframe)?)?;
    state_with_warnings(cx)
}

fn state_with_warnings(cx: &mut ChartToolContext) -> Result<Value> {
    let call = cx.call;
    let warnings = cx.source_as::<LocalChart>().map(|chart| chart.warnings(call)).transpose()?;
    Ok(with_list(get_state(cx, StateArgs::default())?, "warnings", &warnings.unwrap_or_default()))
}

/// Adds a Pine indicator or strategy to the local chart, and returns its entity_id, inputs and latest values.
/// Or removes one.
#[derive(Deserialize, JsonSchema)]
struct ManageArgs {
    /// add or remove.
    action: IndicatorAction,
    /// To add: the path of a Pine script, or SMA, EMA, RSI, MACD, BB, ATR, VWAP, Stochastic or Supertrend.
    indicator: Option<String>,
    /// To add: the Pine Script itself, in place of `indicator`.
    source: Option<String>,
    /// To remove: as chart_get_state gives it. Or give `indicator`, if only one script has that name.
    entity_id: Option<String>,
    /// The folder in which `import a/b/3` finds a/b/3.pine.
    libraries: Option<String>,
    #[serde(flatten)]
    values: InputArgs,
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum IndicatorAction {
    Add,
    Remove,
}

#[derive(Deserialize, JsonSchema)]
struct InputArgs {
    /// Values for the script's inputs, by title: {"Length": 50}.
    #[serde(default, deserialize_with = "object_or_text")]
    inputs: Object,
    /// Values for the arguments of strategy(): {"initial_capital": 5000}.
    #[serde(default, deserialize_with = "object_or_text")]
    overrides: Object,
}

fn manage(cx: &mut ChartToolContext, args: ManageArgs) -> Result<Value> {
    let (call, chart) = (cx.call, cx.require_source::<LocalChart>()?);
    let study = match (args.action, args.indicator, args.source, args.entity_id) {
        (IndicatorAction::Add, Some(name), None, None) => {
            AttachedStudy::from_name(call, &name, args.libraries)?
        }
        (IndicatorAction::Add, None, Some(text), None) => AttachedStudy::from_text(text, args.libraries),
        (IndicatorAction::Add, ..) => {
            return Err(invalid("indicator", "to add, give one of `indicator` and `source`"));
        }
        (IndicatorAction::Remove, _, _, Some(id)) => {
            return chart.remove_study(&id).map(|()| json!({"removed": id}));
        }
        (IndicatorAction::Remove, Some(name), ..) => return remove_named(call, chart, &name),
        (IndicatorAction::Remove, ..) => {
            return Err(
                invalid("entity_id", "to remove, give `entity_id`").hint("chart_get_state lists them")
            );
        }
    };
    let id = chart.add_study(call, study.with_overrides(args.values.inputs, args.values.overrides))?;
    study_with_values(cx, &id)
}

fn remove_named(call: &Call, chart: &mut LocalChart, name: &str) -> Result<Value> {
    let [id] = &chart.find_studies_named(call, name)?[..] else {
        return Err(invalid("indicator", format!("`{name}` does not name exactly one script on the chart"))
            .hint(format!(
                "give the `entity_id` of one of {}",
                studies::names(&chart.state(call)?.studies)
            )));
    };
    chart.remove_study(id).map(|()| json!({"removed": id}))
}

/// Changes some inputs of a script on the local chart, and returns its new values. The others stay.
#[derive(Deserialize, JsonSchema)]
struct SetInputsArgs {
    /// As chart_get_state gives it.
    entity_id: String,
    #[serde(flatten)]
    values: InputArgs,
}

fn set_inputs(cx: &mut ChartToolContext, args: SetInputsArgs) -> Result<Value> {
    let (call, chart) = (cx.call, cx.require_source::<LocalChart>()?);
    chart.set_inputs(call, &args.entity_id, args.values.inputs, args.values.overrides)?;
    study_with_values(cx, &args.entity_id)
}

fn study_with_values(cx: &mut ChartToolContext, id: &str) -> Result<Value> {
    let call = cx.call;
    let study = cx.require_source::<LocalChart>()?.describe(call, id)?;
    Ok(joined([with_inputs(&study), studies::values_of(cx, id)?]))
}
