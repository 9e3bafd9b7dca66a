//! The names that generated code, and so the built-in table, may use.

pub use crate::base::color::{self, Color};
pub use crate::base::heap::{self, Tracer};
pub use crate::base::history::{DeepHistory, History, ShortHistory, past_index};
pub use crate::base::market::{self, Source};
pub use crate::base::math;
pub use crate::base::ops::*;
pub use crate::base::site::SiteId;
pub use crate::base::value::{Array, Drawing, Map, Matrix, NA, NaBool, Object, Str, Value};
pub use crate::base::var::{FixNan, InLoop, Varip};
pub use crate::engine;
pub use crate::script::collections::{SortOrder, array, map, matrix, object};
pub use crate::script::columns::{Columns, ColumnsMut};
pub use crate::script::context::{Context, NewScript, Script, at_site, past_price, runtime_error};
pub use crate::script::signals::{Graph, Signal, with_signals};
pub use crate::script::skipping;
pub use crate::script::{
    barstate, drawing, explain, output, request, strategy, syminfo, text, ticker, time, timeframe,
};
pub use crate::trading::broker::{OcaType, Side};
pub use crate::trading::ta;
