//! The context that a chart tool's handler is given.

use std::any::Any;

use pineforge_base::call::Call;
use pineforge_base::error::Result;
use pineforge_chart::desktop::{self, Desktop};
use pineforge_chart::reply::error_json;
use pineforge_chart::source::{ChartDataSource, SymbolTimeframe};
use pineforge_chart::{LocalChart, unsupported};
use serde_json::Value;

use super::risk::Risk;
use super::tool::ChartAccess;

/// The context of one tool call, which has exclusive access to the chart.
pub struct ChartToolContext<'a> {
    pub call: &'a Call,
    pub access: &'a ChartAccess,
    pub source: &'a mut dyn ChartDataSource,
    /// The tool's name, for error messages.
    pub tool: &'static str,
    /// PNGs to send with the reply.
    pub images: Vec<Vec<u8>>,
}

impl ChartToolContext<'_> {
    /// Runs `handler` with the chart on another symbol or timeframe, and then leaves the chart as it was.
    pub fn visit(
        &mut self,
        target: SymbolTimeframe,
        mut handler: impl FnMut(&mut ChartToolContext) -> Result<Value>,
    ) -> Result<Value> {
        let (call, access, tool, mut reply) = (self.call, self.access, self.tool, Value::Null);
        self.source.visit(call, target, &mut |source| {
            let mut visiting = ChartToolContext { call, access, source, tool, images: Vec::new() };
            reply = handler(&mut visiting)?;
            self.images.append(&mut visiting.images);
            Ok(())
        })?;
        Ok(reply)
    }

    /// Turns the outcome for one item of a list into its entry. A failure ends the list only if the next would fail too.
    pub fn entry(&self, outcome: Result<Value>) -> Result<Value> {
        self.call.check_cancelled()?;
        outcome.or_else(
            |error| if desktop::is_app_failure(&error) { Err(error) } else { Ok(error_json(&error)) },
        )
    }

    /// Fails unless the user has allowed `risk`, which only this use of the tool has.
    pub fn require(&self, risk: Risk, action: &str) -> Result<()> {
        risk.check(&self.access.allowed, action)
    }

    pub fn local(&mut self) -> Result<&mut LocalChart> {
        self.source_as()
    }

    pub fn desktop(&mut self) -> Result<&mut Desktop> {
        self.source_as()
    }

    /// Calls a function of the script in Desktop's page, with the list of arguments `values`.
    pub fn in_page(&mut self, function: &'static str, values: Value) -> Result<Value> {
        let call = self.call;
        self.desktop()?.request(call, function, values)
    }

    fn source_as<S: ChartDataSource>(&mut self) -> Result<&mut S> {
        let tool = self.tool;
        (&mut *self.source as &mut dyn Any).downcast_mut().ok_or_else(|| unsupported(tool))
    }
}
