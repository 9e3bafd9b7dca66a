//! A row of the table of tools, and what its handler can reach.

use std::any::Any;
use std::sync::Arc;

use pineforge_base::call::Call;
use pineforge_base::error::{Error, Result};
use pineforge_chart::source::{Bars, Place, Source};
use pineforge_chart::{Chart, reply, unsupported};
use pineforge_data::market::parse_timeframe;
use schemars::JsonSchema;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::mcp::{Hints, Reply, Tool};

/// The doc comment of `A` describes the tool, and those of its fields the arguments. The reply is an object.
type Handler<A> = fn(&mut Context, A) -> Result<Value>;

/// A tool that has yet to be given its chart.
pub struct Row(Box<dyn FnOnce(Arc<Chart>) -> Tool>);

const READS: Hints = Hints { open_world: true, ..Hints::LOOKUP };
const CHANGES: Hints = Hints { read_only: false, idempotent: false, ..READS };

impl Row {
    /// A tool that leaves the chart as it was.
    pub fn reads<A: Arguments>(name: &'static str, title: &'static str, handler: Handler<A>) -> Self {
        Self::new(name, title, READS, handler)
    }

    pub fn changes<A: Arguments>(name: &'static str, title: &'static str, handler: Handler<A>) -> Self {
        Self::new(name, title, CHANGES, handler)
    }

    /// A tool that may write a file, replacing one of that name.
    pub fn writes<A: Arguments>(name: &'static str, title: &'static str, handler: Handler<A>) -> Self {
        Self::new(name, title, Hints { destructive: true, ..CHANGES }, handler)
    }

    /// For a tool whose arguments are shared with others, and so cannot describe it.
    pub fn described(self, description: &'static str) -> Self {
        Self(Box::new(move |chart| self.on(chart).described(description)))
    }

    pub fn on(self, chart: Arc<Chart>) -> Tool {
        self.0(chart)
    }

    fn new<A: Arguments>(name: &'static str, title: &'static str, hints: Hints, handler: Handler<A>) -> Self {
        Self(Box::new(move |chart| {
            Tool::new(name, title, hints, move |call: &Call, arguments: A| {
                let mut turn = chart.turn(call)?;
                let mut cx = Context { call, source: turn.source(), tool: name, images: Vec::new() };
                let mut answer = handler(&mut cx, arguments)?;
                reply::tidy(&mut answer);
                Ok(Reply { images: cx.images, ..Reply::text(answer.to_string()) })
            })
        }))
    }
}

pub trait Arguments: DeserializeOwned + JsonSchema + 'static {}

impl<A: DeserializeOwned + JsonSchema + 'static> Arguments for A {}

/// One call, which has the chart to itself.
pub struct Context<'a> {
    pub call: &'a Call,
    pub source: &'a mut dyn Source,
    pub tool: &'static str,
    /// PNGs to send with the reply.
    pub images: Vec<Vec<u8>>,
}

impl Context<'_> {
    /// Answers as if the chart were at `place`.
    pub fn visit(
        &mut self,
        place: Place,
        mut answer: impl FnMut(&mut Context) -> Result<Value>,
    ) -> Result<Value> {
        let (call, tool, mut reply) = (self.call, self.tool, Value::Null);
        self.source.visit(call, place, &mut |source| {
            let mut there = Context { call, source, tool, images: Vec::new() };
            reply = answer(&mut there)?;
            self.images.append(&mut there.images);
            Ok(())
        })?;
        Ok(reply)
    }

    /// The source, if it is an `S`.
    pub fn source_as<S: Source>(&mut self) -> Option<&mut S> {
        (&mut *self.source as &mut dyn Any).downcast_mut()
    }

    /// The same, for a tool that no other source offers.
    pub fn only<S: Source>(&mut self) -> Result<&mut S> {
        let tool = self.tool;
        self.source_as().ok_or_else(|| unsupported(tool))
    }
}

// Flattened into the arguments of a tool, for callers that share a chart.
#[derive(Default, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Expected {
    /// Fail unless the chart shows this symbol.
    expected_symbol: Option<String>,
    /// Fail unless the chart is on this timeframe.
    expected_tf: Option<String>,
}

impl Expected {
    pub fn check(&self, bars: &Bars) -> Result<()> {
        let stale = |shown: &dyn std::fmt::Display, wanted: &str| {
            Err(Error::input("STALE_CHART_STATE", format!("the chart shows {shown}, not {wanted}"))
                .hint("chart_get_state says what is on it"))
        };
        if let Some(wanted) = self.expected_symbol.as_deref().map(str::trim) {
            let names = [bars.symbol.as_str(), &bars.feed.instrument.tickerid];
            // Without the exchange, or the folder.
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
