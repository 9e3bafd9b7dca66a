//! Screens many symbols. The request carries their sources, since each is loaded only for its one run.

use bytes::Bytes;
use pineforge_backtest::RunSpec;
use pineforge_base::error::Result;
use pineforge_research::screen::{ScreenRequest, screen};
use serde::Deserialize;
use serde_json::json;

use super::message::WireMessage;
use super::run::RunArguments;
use super::script::CompiledScript;
use super::universe::UniverseArgument;
use super::{OptionParsers, part, task};

/// The message's first part is the packed script, and the columns of any DataFrames follow it.
#[derive(Deserialize)]
pub struct ScreenCommand {
    #[serde(flatten)]
    universe: UniverseArgument,
    arguments: RunArguments,
    conditions: Vec<String>,
    rank: Option<String>,
    threads: Option<usize>,
}

impl ScreenCommand {
    /// Replies with the command's JSON as `result`.
    pub fn run(&self, parts: &[Bytes], parsers: OptionParsers) -> Result<WireMessage> {
        let (compiled, task) = (CompiledScript::unpack(part(parts, 0)?)?, task());
        let (market, symbols) = self.universe.list(parts, parsers)?;
        let options = (parsers.run)(&self.arguments.options)?;
        let request = ScreenRequest {
            spec: &RunSpec::new(compiled.script.clone(), self.arguments.overrides(), options)?,
            program: compiled.install()?,
            market,
            symbols,
            conditions: &self.conditions,
            rank: self.rank.as_deref(),
            threads: self.threads,
        };
        Ok(WireMessage::new(&json!({"result": screen(&request, &task)?})))
    }
}
