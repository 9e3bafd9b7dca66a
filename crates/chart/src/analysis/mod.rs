//! The market analysis behind the `market_*` tools. It reads only a chart's closed bars.
//!
//! An event (a swing, a break or a divergence) depends on a fixed number of bars, ending with the one that confirms
//! it. So an event is the same whatever window is asked for and whatever bars come later, and the work does not
//! grow with the chart.

pub mod brief;
pub mod changes;
pub mod closed_bars;
pub mod context;
mod divergence;
pub mod indicators;
mod patterns;
mod regime;
mod side;
pub mod smart_volume;
pub mod structure;
#[cfg(test)]
mod tests;
pub mod timeframes;
mod volume;
pub mod zones;

pub use closed_bars::{ClosedBars, DEFAULT_WINDOW};
