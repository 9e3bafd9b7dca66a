//! The time built-ins: calendar fields, `timestamp`, `time()`, `timeframe.change()` and `session.*`.

mod clock;
mod grid;
pub mod session;

pub use clock::{Clock, Stamp, timestamp};
pub use grid::{Change, Grid, Period};
