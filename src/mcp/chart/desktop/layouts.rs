//! The tools for the app's panes, saved layouts and tabs.

use pineforge_base::error::Result;
use pineforge_chart::desktop::ExpectedTab;
use pineforge_mcp::NoArguments;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{on_desktop, without_arguments};
use crate::mcp::chart::context::ChartToolContext;
use crate::mcp::chart::{ChartTool, Risk};

pub fn tools() -> Vec<ChartTool> {
    on_desktop([
        without_arguments("pane_list", "List the panes", Risk::Read, "listPanes")
            .described("Lists the charts of the tab's grid. The other tools work on the active one."),
        ChartTool::in_page::<GridArgs>("pane_set_layout", "Arrange the panes", Risk::View, "setGrid"),
        ChartTool::in_page::<PaneArgs>("pane_focus", "Make a pane the active one", Risk::View, "focusPane"),
        ChartTool::new("pane_set_symbol", "Put a symbol in a pane", Risk::View, set_pane_symbol),
        without_arguments("layout_list", "List the saved layouts", Risk::Read, "listLayouts")
            .described("Lists the layouts that are saved in the account."),
        ChartTool::new("layout_switch", "Load a saved layout", Risk::Loss, switch_layout),
        ChartTool::new("layout_new", "Make a layout in a new tab", Risk::Account, new_layout),
        ChartTool::new("tab_list", "List the tabs", Risk::Read, list_tabs)
            .described("Lists the app's tabs in the order of its bar, and under `charts` every open chart."),
        ChartTool::new("tab_new", "Open a tab", Risk::View, new_tab)
            .described("Opens a tab, which has no chart until a layout is chosen in it."),
        ChartTool::new("tab_switch", "Bring a tab to the front", Risk::View, switch_tab),
        ChartTool::new("tab_close", "Close the active tab", Risk::Loss, close_tab),
        ChartTool::new("tab_attach", "Choose the chart that tools use", Risk::Read, attach),
    ])
}

/// Sets the grid of charts in the tab.
#[derive(Serialize, Deserialize, JsonSchema)]
struct GridArgs {
    /// s, 2h, 2v, 2-1, 1-2, 3h, 3v, 3s, 4, 4h, 4v, 4s, 6, 8, 10, 12, 14 or 16; or single, 2x1, 1x2, 2x2 and the like.
    layout: String,
}

/// Makes a pane the active one, on which the other tools then work.
#[derive(Serialize, Deserialize, JsonSchema)]
struct PaneArgs {
    /// From 0, as pane_list gives it.
    index: usize,
}

/// Makes a pane the active one, and puts a symbol in it.
#[derive(Deserialize, JsonSchema)]
struct PaneSymbolArgs {
    #[serde(flatten)]
    pane: PaneArgs,
    symbol: String,
}

fn set_pane_symbol(cx: &mut ChartToolContext, args: PaneSymbolArgs) -> Result<Value> {
    cx.in_page("focusPane", json!([args.pane]))?;
    cx.source.set_symbol(cx.call, &args.symbol)?;
    Ok(json!({"index": args.pane.index, "symbol": cx.source.state(cx.call)?.symbol}))
}

/// Loads a saved layout in place of the chart's.
#[derive(Deserialize, JsonSchema)]
struct SwitchLayoutArgs {
    /// Its name or id, as layout_list gives them.
    name: String,
    /// Go on even if the layout or the Pine editor has unsaved changes, which are lost.
    #[serde(default)]
    discard_changes: bool,
}

fn switch_layout(cx: &mut ChartToolContext, args: SwitchLayoutArgs) -> Result<Value> {
    let call = cx.call;
    cx.desktop()?.switch_layout(call, &args.name, args.discard_changes)
}

/// Opens a tab and makes a layout in it, on which the other tools then work.
#[derive(Deserialize, JsonSchema)]
struct NewLayoutArgs {
    /// "New layout" by default.
    name: Option<String>,
}

fn new_layout(cx: &mut ChartToolContext, args: NewLayoutArgs) -> Result<Value> {
    let (call, name) = (cx.call, args.name.as_deref().map(str::trim).filter(|name| !name.is_empty()));
    cx.desktop()?.create_layout(call, name.unwrap_or("New layout"))
}

fn list_tabs(cx: &mut ChartToolContext, _: NoArguments) -> Result<Value> {
    let call = cx.call;
    cx.desktop()?.list_tabs(call)
}

fn new_tab(cx: &mut ChartToolContext, _: NoArguments) -> Result<Value> {
    let call = cx.call;
    cx.desktop()?.open_tab(call)
}

/// Brings a tab to the front. The other tools then work on its chart.
#[derive(Deserialize, JsonSchema)]
struct SwitchTabArgs {
    /// From 0, as tab_list gives it.
    index: usize,
}

fn switch_tab(cx: &mut ChartToolContext, args: SwitchTabArgs) -> Result<Value> {
    let call = cx.call;
    cx.desktop()?.switch_tab(call, args.index)
}

/// Closes the active tab, unless it is the last.
#[derive(Deserialize, JsonSchema)]
struct CloseTabArgs {
    /// Fail unless the active tab has this layout.
    expected_layout_name: Option<String>,
    /// Fail unless the active tab has this id, as tab_list gives it.
    shell_tab_id: Option<String>,
    /// Go on even if its layout or Pine editor has unsaved changes, which are lost.
    #[serde(default)]
    discard_changes: bool,
}

fn close_tab(cx: &mut ChartToolContext, args: CloseTabArgs) -> Result<Value> {
    let (call, expected) =
        (cx.call, ExpectedTab { shell_tab_id: args.shell_tab_id, layout: args.expected_layout_name });
    cx.desktop()?.close_tab(call, expected, args.discard_changes)
}

/// Makes the other tools work on one chart, whichever tab is in front, until tab_switch.
#[derive(Deserialize, JsonSchema)]
struct AttachArgs {
    /// A chart's id or its layout's name, as tab_list gives them. If absent, tools follow the tab in front again.
    target_id: Option<String>,
}

fn attach(cx: &mut ChartToolContext, args: AttachArgs) -> Result<Value> {
    let call = cx.call;
    cx.desktop()?.attach(call, args.target_id.as_deref())
}
