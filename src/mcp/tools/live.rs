//! The tool that reads the status of a live run.

use pineforge_base::call::Call;
use pineforge_base::error::Result;
use pineforge_live::JournalStatus;
use pineforge_mcp::{Hints, Tool, ToolReply};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

pub fn tools() -> Vec<Tool> {
    // Its calls are queued, since a long journal takes a moment to read.
    vec![Tool::new(
        "live_status",
        "Read a live run's status",
        Hints { queued: true, ..Hints::LOOKUP },
        status,
    )]
}

/// Reads the journal of `pineforge live`: its state, position, orders, account, latest events and undelivered signals.
#[derive(Deserialize, JsonSchema)]
struct LiveStatusArgs {
    journal_path: String,
}

fn status(call: &Call, args: LiveStatusArgs) -> Result<ToolReply> {
    ToolReply::json(&json!(JournalStatus::read(&call.input(&args.journal_path)?)?))
}
