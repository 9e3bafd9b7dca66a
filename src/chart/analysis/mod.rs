//! What the `market_*` tools say about a chart: arithmetic on its closed bars.
//!
//! An event (a swing, a break or a divergence) depends on a fixed number of bars up to the one that
//! confirms it. So it is the same whatever window is asked for and whatever bars come later, and the
//! work does not grow with the chart.

mod brief;
mod changes;
mod context;
mod divergence;
mod indicators;
mod overview;
mod patterns;
mod regime;
mod side;
mod smart_volume;
mod structure;
mod tape;
#[cfg(test)]
mod tests;
mod timeframes;
pub mod tools;
mod volume;
mod zones;

pub use overview::Overview;
pub use tape::{DEFAULT_WINDOW, Tape};
