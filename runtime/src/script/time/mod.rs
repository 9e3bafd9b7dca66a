//! The time built-ins: calendar fields, `timestamp`, `time()`, `timeframe.change()` and `session.*`.

mod clock;
mod grid;
pub mod session;

pub use clock::{DateFieldCall, TimestampCall, timestamp};
pub(super) use clock::{whole_units, zone_named};
pub use grid::{BarTimeCall, Period, TimeframeChange};
