//! Screens many symbols. The request carries their sources, since each is loaded only for its one run.

use bytes::Bytes;
use pineforge_backtest::RunSpec;
use pineforge_base::error::Result;
use pineforge_data::market::universe::{list_symbols, unique_names};
use pineforge_research::screen::{ScreenRequest, screen};
use serde::Deserialize;
use serde_json::json;

use super::chart::{LoadRequest, SourceArgument};
use super::message::WireMessage;
use super::run::RunArguments;
use super::script::CompiledScript;
use super::{OptionParsers, part, task};

/// The message's first part is the packed script, and the columns of any DataFrames follow it.
#[derive(Deserialize)]
pub struct ScreenCommand {
    /// The options for every symbol. Its own source is not read.
    options: LoadRequest,
    /// Each source, with the name that the caller gives to its one symbol.
    sources: Vec<(Option<String>, SourceArgument)>,
    arguments: RunArguments,
    conditions: Vec<String>,
    rank: Option<String>,
    threads: Option<usize>,
}

impl ScreenCommand {
    /// Replies with the command's JSON as `result`.
    pub fn run(&self, parts: &[Bytes], parsers: OptionParsers) -> Result<WireMessage> {
        let (compiled, task) = (CompiledScript::unpack(part(parts, 0)?)?, task());
        let (market, mut symbols) = (self.options.market_request(parts, parsers)?, Vec::new());
        for (name, source) in &self.sources {
            let mut listed = list_symbols(vec![source.resolve(parts)?], &market.dialect, &task)?;
            if let (Some(name), [symbol]) = (name, &mut listed[..]) {
                symbol.name.clone_from(name);
            }
            symbols.extend(listed);
        }
        let names = unique_names(symbols.iter().map(|symbol| symbol.name.clone()).collect());
        symbols.iter_mut().zip(names).for_each(|(symbol, name)| symbol.name = name);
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
