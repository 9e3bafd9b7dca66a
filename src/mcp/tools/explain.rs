//! The tool that explains a trade or a bar.

use pineforge_base::call::Call;
use pineforge_base::error::Result;
use pineforge_explain::{Subject, explain};
use pineforge_mcp::{Hints, Tool, ToolReply};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::mcp::arguments::BacktestArgs;

/// These change only the account and no trade, so they are accepted and not listed.
const ACCOUNT_ARGUMENTS: [&str; 4] = ["benchmark_path", "funding_path", "borrow_rate", "spread"];

pub fn tools() -> Vec<Tool> {
    let mut tool = Tool::new("explain_pine", "Explain a trade", Hints::WORK, explain_pine);
    for name in ACCOUNT_ARGUMENTS {
        tool.schema["properties"][name]["deprecated"] = true.into();
    }
    vec![tool]
}

/// Says why a trade happened, or why a bar has none.
#[derive(Deserialize, JsonSchema)]
struct ExplainArgs {
    #[serde(flatten)]
    backtest: BacktestArgs,
    /// "3" or "3..5".
    trade: Option<String>,
    /// Or a bar's time.
    at: Option<String>,
}

fn explain_pine(call: &Call, args: ExplainArgs) -> Result<ToolReply> {
    let subject = Subject::parse(args.trade.as_deref(), args.at.as_deref())?;
    let (spec, data) = (args.backtest.spec(call)?, args.backtest.data(call)?);
    ToolReply::json(&explain(&spec, data, &subject, &call.work())?)
}
