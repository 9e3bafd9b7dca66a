//! The `length` argument, and its checked conversions.

use crate::base::history::MAX_DEPTH;

/// The longest window whose length is fixed.
const MAX_FIXED_LENGTH: usize = 100_000;

/// A window's length, and whether it may change from call to call.
#[derive(Clone, Copy, Debug)]
pub enum Length {
    /// A `simple int`. It must be the same on every call.
    Fixed(f64),
    /// A `series int`. It may grow, so history is kept beyond the window.
    Varying(f64),
}

impl Length {
    #[inline]
    pub(super) fn value(self) -> f64 {
        let (Self::Fixed(value) | Self::Varying(value)) = self;
        value
    }

    #[inline]
    pub(crate) fn bars(self) -> usize {
        self.at_least(1)
    }

    #[inline]
    pub(crate) fn at_least(self, min: usize) -> usize {
        match self {
            Self::Fixed(value) => checked_count(value, min, MAX_FIXED_LENGTH),
            Self::Varying(value) => checked_count(value, min, MAX_DEPTH),
        }
    }

    /// How many inputs to keep: the longest window there can be, and the input before it.
    #[inline]
    pub(super) fn depth(self) -> usize {
        match self {
            Self::Fixed(_) => self.at_least(0) + 1,
            Self::Varying(_) => MAX_DEPTH + 1,
        }
    }
}

/// A count of bars with its fraction dropped. Ends the run if it is na or outside `min..=max`.
#[inline]
pub(super) fn checked_count(value: f64, min: usize, max: usize) -> usize {
    let count = value.trunc();
    if !(count >= min as f64 && count <= max as f64) {
        fail_out_of_range(value, min, max);
    }
    count as u32 as usize
}

#[cold]
fn fail_out_of_range(value: f64, min: usize, max: usize) -> ! {
    if value.is_finite() {
        fail!("a length or count must be from {min} to {max} here, but it is {value}");
    }
    fail!("a length or count must be from {min} to {max} here, but it is na");
}

/// The length of the last call, cached so that an unchanged length is not checked and converted again.
#[derive(Clone, Copy)]
pub(super) struct CachedLength {
    /// The bits of the `f64` that the script passed.
    argument_bits: u64,
    /// The length in bars, or 0 before the first call.
    pub bars: usize,
    /// `bars` as an `f64`, for use as a divisor.
    pub count: f64,
    pub depth: usize,
}

impl Default for CachedLength {
    fn default() -> Self {
        // These bits are a NaN that neither arithmetic nor a `Value` makes, so no argument matches them.
        Self { argument_bits: u64::MAX, bars: 0, count: 0.0, depth: 0 }
    }
}

impl CachedLength {
    /// Takes the length of this call, and returns it in bars.
    #[inline]
    pub fn update(&mut self, length: Length) -> usize {
        if length.value().to_bits() != self.argument_bits {
            self.convert(length, 1);
        }
        self.bars
    }

    #[cold]
    pub fn convert(&mut self, length: Length, min: usize) {
        let bars = length.at_least(min);
        *self =
            Self { argument_bits: length.value().to_bits(), bars, count: bars as f64, depth: length.depth() };
    }

    /// Whether `length` is the cached length. For a fixed length this is true without a comparison, even
    /// before the first call.
    #[inline]
    pub fn is_unchanged(&self, length: Length) -> bool {
        match length {
            Length::Fixed(_) => true,
            Length::Varying(value) => value.to_bits() == self.argument_bits,
        }
    }
}
