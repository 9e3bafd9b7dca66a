//! A context for tests of outputs, drawings and text.

use std::sync::Arc;

use super::{Level, Outputs};
use crate::base::market::{Bar, Feed, Instrument};
use crate::script::context::Context;

/// A context that records everything, over synthetic bars that open at 1000, 2000 and so on.
pub fn context(bars: i64) -> Context {
    let bars = (1..=bars).map(|count| Bar { time: count * 1000, ..Bar::default() }).collect();
    let feed = Feed { instrument: Instrument::default(), timeframe: "1S".parse().unwrap(), bars };
    let mut cx = Context::standalone(Arc::new(feed));
    cx.outputs = Outputs::new(Level::Everything);
    cx
}
