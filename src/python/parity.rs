//! Compares a run with TradingView's export. The export can change how the bars are loaded, so the request
//! carries their sources, and not a packed chart.

use std::path::PathBuf;

use bytes::Bytes;
use pineforge_base::error::Result;
use pineforge_parity::{Export, ParityRequest};
use serde::Deserialize;
use serde_json::json;

use super::chart::LoadRequest;
use super::message::WireMessage;
use super::research::whole_number;
use super::run::RunArguments;
use super::script::CompiledScript;
use super::{OptionParsers, part, task, with_page};
use crate::report::{html, parity};

/// The message's first part is the packed script, and the columns of any DataFrames follow it.
#[derive(Deserialize)]
pub struct CompareRequest {
    bars: LoadRequest,
    arguments: RunArguments,
    export: PathBuf,
    properties: Option<PathBuf>,
    timezone: Option<String>,
    max_mismatches: String,
}

impl CompareRequest {
    /// Replies with the command's JSON as `result`, its text as `summary`, and the web page.
    pub fn run(&self, parts: &[Bytes], parsers: OptionParsers) -> Result<WireMessage> {
        let compiled = CompiledScript::unpack(part(parts, 0)?)?;
        let market = self.bars.market_request(parts, parsers)?;
        let mut export = Export::load_as(&self.export, &market.dialect)?;
        if let Some(path) = &self.properties {
            export.load_properties(path)?;
        }
        let request = ParityRequest {
            script: &compiled.script,
            program: &compiled.install()?,
            export: &export,
            market,
            overrides: self.arguments.overrides(),
            chart_timezone: self.timezone.clone(),
            options: (parsers.run)(&self.arguments.options)?,
            max_mismatches: whole_number("max_mismatches", &self.max_mismatches, 0..=u32::MAX.into())?
                as usize,
        };
        let result = pineforge_parity::check(&request, &task())?;
        let summary = anstream::adapter::strip_str(&parity::render(&result)).to_string();
        let page = html::parity(&compiled.script.interface().title, &result);
        with_page(WireMessage::new(&json!({"result": result, "summary": summary})), &page)
    }
}
