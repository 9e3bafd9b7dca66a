//! The names that generated code, and so the built-in table, may use.

pub use crate::color::{self, Color};
pub use crate::context::{Context, Script, at_line, past_price, stop};
pub use crate::heap::{self, Tracer};
pub use crate::history::{DeepHistory, History, past_index};
pub use crate::market::Source;
pub use crate::ops::*;
pub use crate::shared::Shared;
pub use crate::value::{Array, Drawing, Map, Matrix, NA, NaBool, Object, Str, Value};
pub use crate::var::{FixNan, InLoop, Varip};
pub use crate::{
    broker, drawing, engine, market, math, output, request, strategy, ta, text, ticker, time, timeframe,
};
