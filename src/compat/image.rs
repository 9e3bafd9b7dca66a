//! The MCP tools and fields with which the C++ PineForge manages its Docker image. Here the engine is built in.

use pineforge_backtest::CheckedScript;
use pineforge_base::call::Call;
use pineforge_base::error::Result;
use pineforge_mcp::{Hints, NoArguments, Tool, ToolReply};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

/// The value that results give where the C++ PineForge names its Docker image.
pub const IMAGE: &str = "local";
const NO_IMAGE_NOTE: &str = "The engine is built into this server, so there is no image to pull or to compare. \
    To update it, update pineforge.";

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::new("engine_info", "Show the engine's version", Hints::LOOKUP, info)
            .with_description("Gives the engine's version."),
        Tool::new("pull_engine_image", "Pull the engine's image", Hints::LOOKUP, pull_image)
            .with_description("Does nothing: the engine is built in."),
        Tool::new("check_engine_image", "Check the engine's image", Hints::LOOKUP, check_image),
    ]
}

#[derive(Deserialize, JsonSchema)]
pub struct ImageArg {
    #[serde(rename = "image")]
    #[schemars(extend("deprecated" = true))]
    _image: Option<String>,
}

/// The reply's `_meta` field. `strategy_cpp_bytes` is the C++ PineForge's name for `strategy_source_bytes`.
pub fn meta(script: &CheckedScript) -> Result<Value> {
    let bytes = script.formatted_rust()?.len();
    Ok(json!({"strategy_source_bytes": bytes, "strategy_cpp_bytes": bytes, "image": IMAGE}))
}

fn info(_: &Call, _: NoArguments) -> Result<ToolReply> {
    ToolReply::json(&json!({"mode": "local", "baked_in": true, "version": env!("CARGO_PKG_VERSION")}))
}

fn pull_image(_: &Call, _: ImageArg) -> Result<ToolReply> {
    ToolReply::json(&json!({"image": IMAGE, "pulled": false, "output": NO_IMAGE_NOTE}))
}

/// Does nothing: the engine is built in.
#[derive(Deserialize, JsonSchema)]
struct CheckImageArgs {
    #[serde(flatten)]
    _image: ImageArg,
    #[serde(rename = "auto_pull")]
    #[schemars(extend("deprecated" = true))]
    _auto_pull: Option<bool>,
}

fn check_image(_: &Call, _: CheckImageArgs) -> Result<ToolReply> {
    ToolReply::json(&json!({
        "image": IMAGE,
        "local_present": true,
        "local_digest": null,
        "remote_digest": null,
        "remote_digests_all": [],
        "up_to_date": null,
        "recommend_pull": false,
        "notes": [NO_IMAGE_NOTE],
    }))
}
