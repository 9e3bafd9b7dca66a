//! Backtests a portfolio. The request carries the sources of its bars, and the reply all the results.

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use pineforge_backtest::portfolio::{PortfolioRequest, parse_priority};
use pineforge_backtest::{BacktestDetail, Evaluator};
use pineforge_base::error::Result;
use pineforge_runtime::engine::portfolio::Allocation;
use serde::Deserialize;
use serde_json::json;

use super::message::WireMessage;
use super::run::{RunArguments, account};
use super::script::CompiledScript;
use super::universe::UniverseArgument;
use super::{OptionParsers, part, task, with_page};
use crate::compat::fingerprint::fingerprinted_report;
use crate::portfolio_file::{FileContext, read_portfolio};
use crate::report::html;

/// Without a `file`, the message's first part is the packed script.
#[derive(Deserialize)]
pub struct PortfolioCommand {
    file: Option<PathBuf>,
    #[serde(flatten)]
    universe: UniverseArgument,
    arguments: RunArguments,
    max_positions: Option<u32>,
    leverage: Option<f64>,
    priority: Option<String>,
}

impl PortfolioCommand {
    /// Replies with the command's JSON as `result`, the account at each close, and the page.
    pub fn run(&self, parts: &[Bytes], parsers: OptionParsers) -> Result<WireMessage> {
        let ((market, symbols), task) = (self.universe.list(parts, parsers)?, &task());
        let (mut request, program) = match &self.file {
            Some(file) => (
                read_portfolio(file, &FileContext { market: &market, libraries: None, call: None, task })?,
                None,
            ),
            None => {
                let compiled = CompiledScript::unpack(part(parts, 0)?)?;
                (
                    PortfolioRequest::of_symbols(compiled.script.clone(), symbols, &market),
                    Some(compiled.install()?),
                )
            }
        };
        let priority = self.priority.as_deref().map(parse_priority);
        request.allocate(Allocation { leverage: self.leverage, max_positions: self.max_positions, priority });
        let spec =
            request.check()?.run_spec(self.arguments.overrides(), (parsers.run)(&self.arguments.options)?)?;
        let data = Arc::new(request.load(&spec, task)?);
        let program = program.map_or_else(|| spec.script.compile(task), Ok)?;
        let run = Evaluator::new(spec.script.clone(), program, data, Some(1)).backtest(
            &spec,
            BacktestDetail::page(&spec),
            task,
        )?;
        with_page(
            account(&run)?.into_message(json!({"result": fingerprinted_report(&run)})),
            &html::run(&run),
        )
    }
}
