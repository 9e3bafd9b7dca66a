//! The tools for the price alerts of the user's account.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{on_desktop, without_arguments};
use crate::mcp::chart::{ChartTool, Risk};

pub fn tools() -> Vec<ChartTool> {
    on_desktop([
        without_arguments("alert_list", "List the alerts", Risk::Read, "listAlerts")
            .described("Lists the account's alerts, each with its alert_id, symbol, condition and message."),
        ChartTool::in_page::<CreateAlertArgs>(
            "alert_create",
            "Create a price alert",
            Risk::Account,
            "createAlert",
        ),
        ChartTool::in_page::<DeleteAlertArgs>("alert_delete", "Delete alerts", Risk::Loss, "deleteAlerts"),
    ])
}

/// Creates a price alert on the chart's symbol. It fires once, as a popup, and expires in 30 days.
#[derive(Serialize, Deserialize, JsonSchema)]
struct CreateAlertArgs {
    condition: AlertCondition,
    price: f64,
    message: Option<String>,
}

#[derive(Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum AlertCondition {
    Crossing,
    GreaterThan,
    LessThan,
}

/// Deletes one alert, or all of them. An alert may be driving real orders.
#[derive(Serialize, Deserialize, JsonSchema)]
struct DeleteAlertArgs {
    /// As alert_list gives it.
    alert_id: Option<String>,
    #[serde(default)]
    delete_all: bool,
}
