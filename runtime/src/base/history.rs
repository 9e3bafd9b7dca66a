//! The past values of a variable, for `x[k]`.
//!
//! History counts bars, not executions: a bar on which the variable was not written repeats the
//! entry before it.

use crate::base::heap::Tracer;
use crate::base::market::Frame;
use crate::base::value::{NA, Value};

/// The history of a variable that is read at most one bar back. Unlike a ring, it can stay in registers.
#[derive(Clone, Default)]
pub struct ShortHistory([Value; 2]);

impl ShortHistory {
    /// Call this at the start of each bar that runs.
    #[inline]
    pub fn begin_bar(&mut self) {
        self.0[1] = self.0[0];
    }

    #[inline]
    pub fn record(&mut self, value: Value, _: &Frame) {
        self.0[0] = value;
    }

    #[inline]
    pub fn ago(&self, offset: usize, _: &Frame) -> Value {
        self.0[offset]
    }

    pub fn trace(&self, tracer: &mut Tracer) {
        self.0.iter().for_each(|&value| tracer.mark(value));
    }
}

/// The history of a variable whose offsets are all constants below `N`, a power of two.
#[derive(Clone)]
pub struct History<const N: usize> {
    ring: [Value; N],
    /// The first bar that has not been written.
    next_bar: usize,
}

impl<const N: usize> Default for History<N> {
    fn default() -> Self {
        Self { ring: [Value::NA; N], next_bar: 0 }
    }
}

impl<const N: usize> History<N> {
    /// Stores this bar's value of a variable that is written on every bar.
    #[inline]
    pub fn record(&mut self, value: Value, frame: &Frame) {
        self.ring[frame.index % N] = value;
    }

    /// Stores this bar's value of a variable whose scope may have skipped bars.
    #[inline]
    pub fn resume(&mut self, value: Value, frame: &Frame) {
        let bar = frame.index;
        if bar > self.next_bar {
            repeat_last(&mut self.ring, self.next_bar, bar);
        }
        self.next_bar = bar + 1;
        self.record(value, frame);
    }

    /// The value `offset` bars ago. This bar's value must have been stored.
    #[inline]
    pub fn ago(&self, offset: usize, frame: &Frame) -> Value {
        self.ring[frame.index.wrapping_sub(offset) % N]
    }

    pub fn trace(&self, tracer: &mut Tracer) {
        self.ring.iter().for_each(|&value| tracer.mark(value));
    }
}

/// Fills the slots of the skipped bars `from..to` with the entry before them.
#[inline(never)]
fn repeat_last(ring: &mut [Value], from: usize, to: usize) {
    let mask = ring.len() - 1;
    let last = ring[from.wrapping_sub(1) & mask];
    for bar in from.max(to.saturating_sub(ring.len()))..to {
        ring[bar & mask] = last;
    }
}

/// How many bars of history a variable can keep. Prices have no such limit. TradingView allows 5,000.
pub const MAX_DEPTH: usize = 1 << 14;

/// The history of a variable with a computed or a large offset.
#[derive(Clone, Default)]
pub struct DeepHistory {
    ring: Vec<Value>,
    next_bar: usize,
}

impl DeepHistory {
    /// Stores this bar's value.
    #[inline]
    pub fn resume(&mut self, value: Value, frame: &Frame) {
        let bar = frame.index;
        if bar > self.next_bar || bar % MAX_DEPTH >= self.ring.len() {
            self.catch_up(bar);
        }
        self.next_bar = bar + 1;
        self.ring[bar % MAX_DEPTH] = value;
    }

    /// Grows the ring to hold `bar`, and fills in any skipped bars.
    #[cold]
    fn catch_up(&mut self, bar: usize) {
        if bar >= self.ring.len() && self.ring.len() < MAX_DEPTH {
            // Until the ring is full a bar's slot is its index, so growing moves nothing. One slot
            // is always spare, so that the bar before the first reads as na.
            self.ring.resize((bar + 2).next_power_of_two().min(MAX_DEPTH), Value::NA);
        }
        if bar > self.next_bar {
            repeat_last(&mut self.ring, self.next_bar, bar);
        }
    }

    /// The value `offset` bars ago. This bar's value must have been stored.
    #[inline]
    pub fn ago(&self, offset: f64, frame: &Frame) -> Value {
        let bars = bars_back(offset);
        match frame.index.checked_sub(bars) {
            None => Value::NA,
            Some(bar) if bars < MAX_DEPTH => self.ring[bar % MAX_DEPTH],
            Some(_) => fail_too_deep(bars),
        }
    }

    pub fn trace(&self, tracer: &mut Tracer) {
        self.ring.iter().for_each(|&value| tracer.mark(value));
    }
}

#[cold]
pub fn fail_too_deep(bars: usize) -> ! {
    fail!("cannot look {bars} bars back: history holds {MAX_DEPTH} bars")
}

/// `bar_index[offset]`
#[inline]
pub fn past_index(offset: f64, frame: &Frame) -> f64 {
    frame.index.checked_sub(bars_back(offset)).map_or(NA, |index| index as f64)
}

/// The `k` of `x[k]`: a fraction is dropped, and na counts as 0.
#[inline]
pub fn bars_back(offset: f64) -> usize {
    /// Adding 2^52 to a small whole number leaves that number in the low bits, which is far cheaper than
    /// `as`.
    const SHIFT: f64 = (1_u64 << 52) as f64;
    if offset >= 0.0 && offset <= u32::MAX.into() {
        return (offset.floor() + SHIFT).to_bits() as u32 as usize;
    }
    bars_back_slow(offset)
}

#[cold]
fn bars_back_slow(offset: f64) -> usize {
    if offset <= -1.0 {
        fail!("cannot look {offset} bars back: the offset in `[]` must not be negative");
    }
    if offset.is_finite() { offset as usize } else { 0 }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_offset_drops_its_fraction() {
        let offsets = [0.0, 2.9, -0.5, NA, 4_294_967_295.0, 5e9];
        assert_eq!(
            offsets.map(|offset| bars_back(offset) as f64),
            [0.0, 2.0, 0.0, 0.0, 4_294_967_295.0, 5e9]
        );
    }
}
