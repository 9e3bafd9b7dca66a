//! Time zones, dates and the time built-ins.

pub mod civil;
mod clock;
mod grid;
pub mod session;
#[cfg(test)]
pub(crate) mod testing;
mod timestamp;
mod zone;

pub use clock::{Clock, Stamp, timestamp};
pub use grid::{Change, Grid, Period};
pub use timestamp::parse_timestamp;
pub use zone::Zone;
