//! The tools that work the app's interface: panels, the pointer, keys and code.

use pineforge_base::error::Result;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{on_desktop, without_arguments};
use crate::mcp::chart::context::ChartToolContext;
use crate::mcp::chart::{ChartTool, Risk};

pub fn tools() -> Vec<ChartTool> {
    on_desktop([
        without_arguments("tv_ui_state", "Describe the interface", Risk::Read, "interfaceState")
            .described("Says which panels are open, and names the visible buttons."),
        ChartTool::in_page::<FindArgs>(
            "ui_find_element",
            "Find elements of the page",
            Risk::Read,
            "findElements",
        ),
        ChartTool::in_page::<PanelArgs>("ui_open_panel", "Open or close a panel", Risk::View, "openPanel"),
        without_arguments("ui_fullscreen", "Toggle the full screen", Risk::View, "toggleFullscreen")
            .described("Turns the chart's full screen on or off."),
        ChartTool::in_page::<ElementArgs>("ui_hover", "Point at an element", Risk::View, "hoverElement")
            .described("Moves the pointer to the first visible element that matches."),
        ChartTool::in_page::<ScrollArgs>("ui_scroll", "Scroll the chart", Risk::View, "scrollChart"),
        ChartTool::in_page::<ElementArgs>("ui_click", "Click an element", Risk::Any, "clickElement")
            .described("Clicks the first visible element that matches, as the user would."),
        ChartTool::in_page::<PointArgs>("ui_mouse_click", "Click at a point", Risk::Any, "clickPoint"),
        ChartTool::in_page::<KeyArgs>("ui_keyboard", "Press a key", Risk::Any, "sendKey"),
        ChartTool::in_page::<TypeArgs>("ui_type_text", "Type text", Risk::Any, "typeText"),
        ChartTool::new("ui_evaluate", "Run JavaScript in the page", Risk::Any, evaluate),
    ])
}

/// Finds up to 20 elements of the page, each with its text, names and place.
#[derive(Serialize, Deserialize, JsonSchema)]
struct FindArgs {
    query: String,
    /// text by default.
    strategy: Option<FindStrategy>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum FindStrategy {
    Text,
    AriaLabel,
    Css,
}

/// Opens or closes one of the app's panels.
#[derive(Serialize, Deserialize, JsonSchema)]
struct PanelArgs {
    panel: PanelName,
    action: PanelAction,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum PanelName {
    PineEditor,
    StrategyTester,
    Watchlist,
    Alerts,
    Trading,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum PanelAction {
    Open,
    Close,
    Toggle,
}

#[derive(Serialize, Deserialize, JsonSchema)]
struct ElementArgs {
    by: ElementKey,
    value: String,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum ElementKey {
    AriaLabel,
    DataName,
    Text,
    ClassContains,
}

/// Turns the mouse wheel over the chart.
#[derive(Serialize, Deserialize, JsonSchema)]
struct ScrollArgs {
    direction: ScrollDirection,
    /// In pixels. 300 by default.
    amount: Option<u16>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum ScrollDirection {
    Up,
    Down,
    Left,
    Right,
}

/// Clicks at a point of the page, in the pixels that ui_find_element gives.
#[derive(Serialize, Deserialize, JsonSchema)]
struct PointArgs {
    x: f64,
    y: f64,
    #[serde(default)]
    button: MouseButton,
    #[serde(default)]
    double_click: bool,
}

#[derive(Default, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum MouseButton {
    #[default]
    Left,
    Right,
    Middle,
}

/// Presses a key in the page. The window's own shortcuts, such as Ctrl+T, cannot be reached.
#[derive(Serialize, Deserialize, JsonSchema)]
struct KeyArgs {
    /// One character, or a name such as Enter, Escape, Tab or ArrowLeft.
    key: String,
    #[serde(default)]
    modifiers: Vec<KeyModifier>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum KeyModifier {
    Alt,
    Ctrl,
    Meta,
    Shift,
}

/// Types into the field that has the focus.
#[derive(Serialize, Deserialize, JsonSchema)]
struct TypeArgs {
    text: String,
}

/// Runs JavaScript in the chart's page, with the user's login, and returns its value.
#[derive(Deserialize, JsonSchema)]
struct EvaluateArgs {
    expression: String,
}

fn evaluate(cx: &mut ChartToolContext, args: EvaluateArgs) -> Result<Value> {
    let call = cx.call;
    Ok(json!({"result": cx.desktop()?.run_code(call, &args.expression)?}))
}
