//! The time built-ins.

mod clock;
mod grid;
pub mod session;

pub use clock::{Clock, Stamp, timestamp};
pub use grid::{Change, Grid, Period};
