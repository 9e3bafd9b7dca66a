//! The tools that write in the app's Pine editor, and open and save the account's scripts.
//!
//! The editor is bound to one saved script, which any save replaces. So only `pine_save` saves, and it replaces a
//! script only if the call names it.

use pineforge_base::error::Result;
use pineforge_base::json::joined;
use pineforge_mcp::NoArguments;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{on_desktop, without_arguments};
use crate::mcp::chart::context::ChartToolContext;
use crate::mcp::chart::{ChartTool, Risk, studies};

pub fn tools() -> Vec<ChartTool> {
    on_desktop([
        ChartTool::in_page::<SetSourceArgs>(
            "pine_set_source",
            "Write in the Pine editor",
            Risk::Loss,
            "setSource",
        ),
        ChartTool::new(
            "pine_smart_compile",
            "Put the editor's script on the chart",
            Risk::Loss,
            smart_compile,
        ),
        ChartTool::new("pine_compile", "Click Add to chart", Risk::Loss, |cx, _: NoArguments| {
            cx.in_page("compileScript", json!([{}]))
        })
        .described(
            "Clicks the editor's Add to chart or Update on chart, and gives any errors. It never saves.",
        ),
        without_arguments("pine_list_scripts", "List the saved scripts", Risk::Read, "listScripts")
            .described("Lists the scripts that are saved in the account."),
        ChartTool::in_page::<OpenArgs>("pine_open", "Open a saved script", Risk::Loss, "openScript"),
        ChartTool::in_page::<NewArgs>("pine_new", "Start a new script", Risk::Loss, "newScript"),
        ChartTool::in_page::<SaveArgs>("pine_save", "Save the editor's script", Risk::Loss, "saveScript"),
    ])
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct DiscardArgs {
    /// Go on even if the editor holds unsaved changes of the user's, which are lost.
    #[serde(default)]
    discard_changes: bool,
}

/// Replaces the text in the Pine editor. It saves nothing. `bound_to` is the saved script that the editor is on.
#[derive(Serialize, Deserialize, JsonSchema)]
struct SetSourceArgs {
    /// The whole Pine Script.
    source: String,
    /// This is another script, so start a new one first.
    #[serde(default)]
    new: bool,
    #[serde(flatten)]
    discard: DiscardArgs,
}

/// Adds the editor's script to the chart, or updates it there. Returns its errors, or its entity_id and latest
/// values. It never saves: if the app insists, use pine_save first.
#[derive(Serialize, Deserialize, JsonSchema)]
struct CompileArgs {
    /// Put this Pine Script in the editor first.
    source: Option<String>,
    #[serde(flatten)]
    discard: DiscardArgs,
}

fn smart_compile(cx: &mut ChartToolContext, args: CompileArgs) -> Result<Value> {
    let reply = cx.in_page("compileScript", json!([args]))?;
    match reply["entity_id"].as_str() {
        Some(id) if reply["has_errors"] == false => Ok(joined([reply.clone(), studies::values_of(cx, id)?])),
        _ => Ok(reply),
    }
}

/// Opens a saved script in the Pine editor.
#[derive(Serialize, Deserialize, JsonSchema)]
struct OpenArgs {
    /// Its name, title or id, or a part that only it has.
    name: String,
    #[serde(flatten)]
    discard: DiscardArgs,
}

/// Starts a new script in the Pine editor, from a template.
#[derive(Serialize, Deserialize, JsonSchema)]
struct NewArgs {
    #[serde(rename = "type")]
    kind: ScriptType,
    #[serde(flatten)]
    discard: DiscardArgs,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum ScriptType {
    Indicator,
    Strategy,
    Library,
}

/// Saves the editor's text as a new script. It replaces a saved script only if `overwrite` names it.
#[derive(Serialize, Deserialize, JsonSchema)]
struct SaveArgs {
    /// The new script's name. By default, the title that it declares.
    name: Option<String>,
    /// The name of the saved script to replace, which must be the one that the editor is bound to.
    overwrite: Option<String>,
}
