//! The `length` argument, and its checked conversions.

use crate::base::history::MAX_DEPTH;

/// The longest window whose length is fixed.
const MAX_FIXED: usize = 100_000;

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
    pub(super) fn bars(self) -> usize {
        self.at_least(1)
    }

    #[inline]
    pub(super) fn at_least(self, least: usize) -> usize {
        match self {
            Self::Fixed(value) => whole(value, least, MAX_FIXED),
            Self::Varying(value) => whole(value, least, MAX_DEPTH),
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

/// A count of bars with its fraction dropped. Ends the run if it is na or outside `least..=most`.
#[inline]
pub(super) fn whole(value: f64, least: usize, most: usize) -> usize {
    let count = value.trunc();
    if !(count >= least as f64 && count <= most as f64) {
        refuse(value, least, most);
    }
    count as u32 as usize
}

#[cold]
fn refuse(value: f64, least: usize, most: usize) -> ! {
    if value.is_finite() {
        fail!("a length or count must be from {least} to {most} here, but it is {value}");
    }
    fail!("a length or count must be from {least} to {most} here, but it is na");
}

/// The length of the last call, so that an unchanged one need not be converted again.
#[derive(Clone, Copy)]
pub(super) struct KnownLength {
    given: u64,
    /// 0 before the first call.
    pub bars: usize,
    /// The same, to divide by.
    pub count: f64,
    pub depth: usize,
}

impl Default for KnownLength {
    fn default() -> Self {
        // These bits are a NaN that neither arithmetic nor a `Value` makes.
        Self { given: u64::MAX, bars: 0, count: 0.0, depth: 0 }
    }
}

impl KnownLength {
    /// Takes the length of this call, and returns it in bars.
    #[inline]
    pub fn update(&mut self, length: Length) -> usize {
        if length.value().to_bits() != self.given {
            self.convert(length, 1);
        }
        self.bars
    }

    #[cold]
    pub fn convert(&mut self, length: Length, least: usize) {
        let bars = length.at_least(least);
        *self = Self { given: length.value().to_bits(), bars, count: bars as f64, depth: length.depth() };
    }

    /// Costs nothing for a fixed length, but then holds before the first call too.
    #[inline]
    pub fn is(&self, length: Length) -> bool {
        match length {
            Length::Fixed(_) => true,
            Length::Varying(value) => value.to_bits() == self.given,
        }
    }
}
