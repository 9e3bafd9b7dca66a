//! Changes over time, and the oscillators built on them.

use super::length::CachedLength;
use super::window::BarWindow;
use super::{Ema, LastValue, Length, Rma, Sum, cold_path, finite, formulas};
use crate::base::market::Frame;
use crate::base::math;
use crate::base::ops::{ge, ne, or_na};
use crate::base::value::{NA, NaBool};

/// `ta.change`, `ta.mom` and `ta.roc`. Their length counts bars, not calls.
#[derive(Clone, Default)]
pub struct Change {
    window: BarWindow,
    length: CachedLength,
}

impl Change {
    #[inline]
    pub fn next(&mut self, source: f64, length: Length, frame: &Frame) -> f64 {
        source - self.earlier(source, length, frame.index)
    }

    #[inline]
    pub fn percent(&mut self, source: f64, length: Length, frame: &Frame) -> f64 {
        let earlier = self.earlier(source, length, frame.index);
        100.0 * (source - earlier) / earlier
    }

    /// `ta.change` of a bool: whether it differs from its value `length` bars ago.
    #[inline]
    pub fn has_changed(&mut self, source: NaBool, length: Length, frame: &Frame) -> NaBool {
        let number = source.to_number();
        or_na(ne, number, self.earlier(number, length, frame.index))
    }

    /// Stores `source`, and returns the input `length` bars ago.
    #[inline]
    fn earlier(&mut self, source: f64, length: Length, bar: usize) -> f64 {
        if self.length.is_unchanged(length)
            && bar == self.window.next_bar
            && let Some((earlier, entering)) = self.window.inputs.slide(self.length.bars)
        {
            entering.set(source);
            self.window.next_bar = bar + 1;
            return earlier;
        }
        cold_path();
        self.earlier_slow(source, length, bar)
    }

    #[inline(never)]
    fn earlier_slow(&mut self, source: f64, length: Length, bar: usize) -> f64 {
        let bars = self.length.update(length);
        self.window.record(source, self.length.depth, bar);
        self.window.inputs.ago(bars).unwrap_or(NA)
    }
}

/// `ta.rsi`, Wilder's Relative Strength Index.
#[derive(Clone, Default)]
pub struct Rsi {
    last: LastValue,
    gains: Rma,
    losses: Rma,
}

impl Rsi {
    #[inline]
    pub fn next(&mut self, source: f64, length: f64) -> f64 {
        let change = self.last.change(source);
        let gain = math::max(0.0, change);
        let (gains, losses) = (self.gains.next(gain, length), self.losses.next(gain - change, length));
        formulas::rsi(gains, losses)
    }
}

/// `ta.macd`, Appel's moving average convergence/divergence.
#[derive(Clone, Default)]
pub struct Macd {
    fast: Ema,
    slow: Ema,
    signal: Ema,
}

impl Macd {
    /// The line, its signal and the histogram.
    #[inline]
    pub fn next(&mut self, source: f64, fast: f64, slow: f64, signal: f64) -> (f64, f64, f64) {
        let line = self.fast.next(source, fast) - self.slow.next(source, slow);
        let signal = self.signal.next(line, signal);
        (line, signal, line - signal)
    }
}

/// `ta.tsi`, Blau's True Strength Index: the twice-smoothed change over the twice-smoothed absolute change.
#[derive(Clone, Default)]
pub struct Tsi {
    last: LastValue,
    change: [Ema; 2],
    size: [Ema; 2],
}

impl Tsi {
    pub fn next(&mut self, source: f64, short: f64, long: f64) -> f64 {
        let smooth = |[first, second]: &mut [Ema; 2], input| second.next(first.next(input, long), short);
        let change = self.last.change(source);
        smooth(&mut self.change, change) / smooth(&mut self.size, change.abs())
    }
}

/// `ta.cmo`, the Chande Momentum Oscillator.
#[derive(Clone, Default)]
pub struct Cmo {
    last: LastValue,
    gains: Sum,
    losses: Sum,
}

impl Cmo {
    pub fn next(&mut self, source: f64, length: Length) -> f64 {
        let change = self.last.change(source);
        let (gain, loss) = if ge(change, 0.0) { (change, 0.0) } else { (0.0, -change) };
        let (gains, losses) = (self.gains.next(gain, length), self.losses.next(loss, length));
        100.0 * (gains - losses) / (gains + losses)
    }
}

/// `ta.mfi`, the Money Flow Index.
#[derive(Clone, Default)]
pub struct Mfi {
    last: LastValue,
    inflow: Sum,
    outflow: Sum,
}

impl Mfi {
    pub fn next(&mut self, source: f64, length: Length, frame: &Frame) -> f64 {
        let change = self.last.change(source);
        let flow = |change| formulas::money_flow(source, frame.bar.volume, change);
        formulas::mfi(self.inflow.next(flow(change), length), self.outflow.next(flow(-change), length))
    }
}

/// `ta.cog`, Ehlers's centre of gravity. Its weighted sum is added newest first, so it is recomputed on every
/// bar.
///
/// The weights apply to the last bars, but the divisor is the total of the last calls whose input was not na.
#[derive(Clone, Default)]
pub struct Cog {
    sum: Sum,
    window: BarWindow,
}

impl Cog {
    pub fn next(&mut self, source: f64, length: Length, frame: &Frame) -> f64 {
        let total = self.sum.next(source, length);
        self.window.push(source, self.sum.length.depth, frame.index);
        let inputs = self.window.inputs.up_to(self.sum.length.bars).iter().rev();
        let moment: f64 = inputs.zip(1..).map(|(input, age)| input.get() * f64::from(age)).sum();
        -finite(moment) / total
    }
}
