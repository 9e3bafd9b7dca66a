//! Pine's `ta.*`, with TradingView's order of operations, so that results match to the last bit.
//!
//! Each type is the state of one call site, and takes one input on each call. Most see only the bars on which
//! they are called. A method that takes the [`Frame`](crate::base::market::Frame) also counts the bars that
//! it misses, or reads the chart's prices.
//!
//! Cloning a state copies no history, since the clone shares it. So a clone is a checkpoint to roll back to,
//! and only one of the two may go on running.
//!
//! Many types have a fast path for the common case: the next bar, the same length, and an input that is not
//! na. A method whose name ends in `_slow` handles every case.

mod averages;
mod dispersion;
mod events;
mod extremes;
pub mod formulas;
pub(crate) mod lanes;
mod length;
mod levels;
mod momentum;
mod pivots;
mod ranks;
mod smoothing;
mod sum;
#[cfg(test)]
mod tests;
mod trend;
mod volume;
mod weighted;
mod window;

pub use averages::{Alma, Hma, Linreg, Swma, Wma};
pub use dispersion::{Bollinger, Correlation, Deviation, Variance};
pub use events::{BarsSince, Cross, Crossover, Streak, ValueWhen};
pub use extremes::{AllTimeExtreme, Highest, Range, Stochastic, WindowExtreme};
pub use length::Length::{self, Fixed, Varying};
pub use levels::PivotLevels;
pub use momentum::{Change, Cmo, Cog, Macd, Mfi, Rsi, Tsi};
pub use pivots::Pivot;
pub use ranks::{PercentRank, Rci, Sorted};
pub use smoothing::{Ema, Rma};
pub use sum::{Cum, Sma, Sum, Vwma};
pub use trend::{Atr, Dmi, Keltner, Sar, Supertrend, SupertrendBands, true_range};
pub use volume::{VolumeIndex, Vwap, accdist_step, iii, obv_step, pvt_step, wad_step, wvad};

use crate::base::cold_path;
use crate::base::ops::is_na;
use crate::base::value::NA;

/// The number, with an infinity turned into na.
#[inline]
pub fn finite(number: f64) -> f64 {
    if is_na(number) { NA } else { number }
}

/// A number remembered from an earlier call: na until there is one.
#[derive(Clone, Copy)]
struct LastValue(f64);

impl Default for LastValue {
    #[inline]
    fn default() -> Self {
        Self(NA)
    }
}

impl LastValue {
    /// Remembers `source`, and returns its change from the previous value.
    #[inline]
    fn change(&mut self, source: f64) -> f64 {
        source - std::mem::replace(&mut self.0, source)
    }
}
