//! The tools that add, change, hide and remove the chart's scripts.

use pineforge_base::call::Call;
use pineforge_base::error::{Error, Result, invalid};
use pineforge_base::json::{Object, joined};
use pineforge_chart::ChartDataSource;
use pineforge_chart::local::{AttachedStudy, LocalChart};
use pineforge_chart::source::StudyInfo;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::context::ChartToolContext;
use super::symbol::with_inputs;
use super::{ChartKind, ChartTool, Risk, studies};

/// A longer text among a script's inputs is not a setting, but data of its own.
const MAX_INPUT_CHARACTERS: usize = 500;

pub fn tools() -> Vec<ChartTool> {
    vec![
        ChartTool::new("chart_manage_indicator", "Add or remove a script", Risk::View, manage)
            .only_on(ChartKind::Local),
        ChartTool::new("indicator_set_inputs", "Change a script's inputs", Risk::View, set_inputs)
            .only_on(ChartKind::Local),
        ChartTool::new("data_get_indicator", "Read a script's inputs", Risk::Read, get),
        ChartTool::new("indicator_toggle_visibility", "Hide or show a script", Risk::View, set_visible),
    ]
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
pub enum IndicatorAction {
    Add,
    Remove,
}

#[derive(Deserialize, JsonSchema)]
struct InputArgs {
    /// Values for the script's inputs, by title: {"Length": 50}.
    #[serde(default)]
    inputs: Object,
    /// Values for the arguments of strategy(): {"initial_capital": 5000}.
    #[serde(default)]
    overrides: Object,
}

fn manage(cx: &mut ChartToolContext, args: ManageArgs) -> Result<Value> {
    let (call, chart) = (cx.call, cx.local()?);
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
    let (call, chart) = (cx.call, cx.local()?);
    chart.set_inputs(call, &args.entity_id, args.values.inputs, args.values.overrides)?;
    study_with_values(cx, &args.entity_id)
}

/// Gives whether a script is visible, and the value of each of its inputs.
#[derive(Deserialize, JsonSchema)]
struct IndicatorArgs {
    /// As chart_get_state gives it.
    entity_id: String,
}

fn get(cx: &mut ChartToolContext, args: IndicatorArgs) -> Result<Value> {
    let study = find(cx, &args.entity_id)?;
    let is_setting = |(_, value): &(&String, &Value)| {
        value.as_str().is_none_or(|text| text.chars().count() <= MAX_INPUT_CHARACTERS)
    };
    let inputs: Value =
        study.inputs.iter().filter(is_setting).map(|(id, value)| json!({"id": id, "value": value})).collect();
    Ok(json!({"entity_id": study.id, "name": study.name, "visible": !study.hidden, "inputs": inputs}))
}

/// Hides or shows a script. It stays on the chart, with its inputs.
#[derive(Deserialize, JsonSchema)]
struct VisibilityArgs {
    /// As chart_get_state gives it.
    entity_id: String,
    visible: bool,
}

fn set_visible(cx: &mut ChartToolContext, args: VisibilityArgs) -> Result<Value> {
    cx.source.set_study_visible(cx.call, &args.entity_id, args.visible)?;
    Ok(json!({"entity_id": args.entity_id, "visible": args.visible}))
}

fn find(cx: &mut ChartToolContext, id: &str) -> Result<StudyInfo> {
    let studies = cx.source.state(cx.call)?.studies;
    studies.iter().find(|study| study.id == id).cloned().ok_or_else(|| {
        Error::input("study_unknown", format!("no script on the chart has the entity_id `{id}`"))
            .hint(format!("it has {}", studies::names(&studies)))
    })
}

pub fn study_with_values(cx: &mut ChartToolContext, id: &str) -> Result<Value> {
    Ok(joined([with_inputs(&find(cx, id)?), studies::values_of(cx, id)?]))
}
