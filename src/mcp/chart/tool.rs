//! The definition of a chart tool, and the context that its handler is given.

use std::any::Any;
use std::sync::Arc;

use pineforge_base::call::Call;
use pineforge_base::error::{Error, Result};
use pineforge_chart::source::{ChartBars, ChartDataSource, SymbolTimeframe};
use pineforge_chart::{SharedChart, reply, unsupported};
use pineforge_data::market::parse_timeframe;
use pineforge_mcp::{Hints, Tool, ToolReply};
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

/// The function behind a tool, which returns a JSON object. The doc comment of `A` is the tool's description, and
/// the doc comments of its fields describe the arguments.
type ChartToolHandler<A> = fn(&mut ChartToolContext, A) -> Result<Value>;

/// A tool that is not yet bound to a chart.
pub struct ChartTool(Box<dyn FnOnce(Arc<SharedChart>) -> Tool>);

const READS: Hints = Hints { open_world: true, ..Hints::LOOKUP };
const CHANGES: Hints = Hints { read_only: false, idempotent: false, ..READS };

impl ChartTool {
    /// Defines a tool that leaves the chart as it was.
    pub fn reads<A: ChartToolArguments>(
        name: &'static str,
        title: &'static str,
        handler: ChartToolHandler<A>,
    ) -> Self {
        Self::new(name, title, READS, handler)
    }

    /// Defines a tool that may change the chart.
    pub fn changes<A: ChartToolArguments>(
        name: &'static str,
        title: &'static str,
        handler: ChartToolHandler<A>,
    ) -> Self {
        Self::new(name, title, CHANGES, handler)
    }

    /// Defines a tool that may write a file, replacing one of that name.
    pub fn writes<A: ChartToolArguments>(
        name: &'static str,
        title: &'static str,
        handler: ChartToolHandler<A>,
    ) -> Self {
        Self::new(name, title, Hints { destructive: true, ..CHANGES }, handler)
    }

    /// Sets the description, for a tool whose argument type is shared and so cannot describe it.
    pub fn described(self, description: &'static str) -> Self {
        Self(Box::new(move |chart| self.bind(chart).with_description(description)))
    }

    pub fn bind(self, chart: Arc<SharedChart>) -> Tool {
        self.0(chart)
    }

    fn new<A: ChartToolArguments>(
        name: &'static str,
        title: &'static str,
        hints: Hints,
        handler: ChartToolHandler<A>,
    ) -> Self {
        Self(Box::new(move |chart| {
            Tool::new(name, title, hints, move |call: &Call, arguments: A| {
                let mut guard = chart.lock(call)?;
                let mut cx =
                    ChartToolContext { call, source: guard.source(), tool: name, images: Vec::new() };
                let mut json = handler(&mut cx, arguments)?;
                reply::round_floats(&mut json);
                Ok(ToolReply { images: cx.images, ..ToolReply::text(json.to_string()) })
            })
        }))
    }
}

pub trait ChartToolArguments: DeserializeOwned + JsonSchema + 'static {}

impl<A: DeserializeOwned + JsonSchema + 'static> ChartToolArguments for A {}

/// The context of one tool call, which has exclusive access to the chart.
pub struct ChartToolContext<'a> {
    pub call: &'a Call,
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
        let (call, tool, mut reply) = (self.call, self.tool, Value::Null);
        self.source.visit(call, target, &mut |source| {
            let mut visiting = ChartToolContext { call, source, tool, images: Vec::new() };
            reply = handler(&mut visiting)?;
            self.images.append(&mut visiting.images);
            Ok(())
        })?;
        Ok(reply)
    }

    /// Returns the source, if it is an `S`.
    pub fn source_as<S: ChartDataSource>(&mut self) -> Option<&mut S> {
        (&mut *self.source as &mut dyn Any).downcast_mut()
    }

    /// Returns the source if it is an `S`, or else an error saying that this tool is not available.
    pub fn require_source<S: ChartDataSource>(&mut self) -> Result<&mut S> {
        let tool = self.tool;
        self.source_as().ok_or_else(|| unsupported(tool))
    }
}

// Flattened into a tool's arguments, so that a caller can detect that another has changed a shared chart.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct ExpectedChart {
    /// Fail unless the chart shows this symbol.
    expected_symbol: Option<String>,
    /// Fail unless the chart is on this timeframe.
    expected_tf: Option<String>,
}

impl ExpectedChart {
    pub fn check(&self, bars: &ChartBars) -> Result<()> {
        let stale = |shown: &dyn std::fmt::Display, wanted: &str| {
            Err(Error::input("STALE_CHART_STATE", format!("the chart shows {shown}, not {wanted}"))
                .hint("chart_get_state says what is on it"))
        };
        if let Some(wanted) = self.expected_symbol.as_deref().map(str::trim) {
            let names = [bars.symbol.as_str(), &bars.feed.instrument.tickerid];
            // A name also matches without its exchange or its folder.
            let tickers = names.into_iter().filter_map(|name| Some(name.rsplit_once([':', '/', '\\'])?.1));
            if !names.into_iter().chain(tickers).any(|name| name.eq_ignore_ascii_case(wanted)) {
                return stale(&bars.symbol, wanted);
            }
        }
        match &self.expected_tf {
            Some(wanted) if parse_timeframe(wanted)? != bars.feed.timeframe => {
                stale(&format_args!("the timeframe {}", bars.feed.timeframe), wanted)
            }
            _ => Ok(()),
        }
    }
}
