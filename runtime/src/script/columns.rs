//! The values of signals for one block of bars, as compiled code reads them.

use std::array;

use crate::base::market::Frame;
use crate::base::value::{NA, Value};

/// The most bars that signals are computed for at once. A script's columns then fit in the processor's caches.
pub const MAX_BLOCK_LENGTH: usize = 256;
/// The bars in one word of flags.
pub const WORD: usize = u64::BITS as usize;

pub type Numbers = [f64; MAX_BLOCK_LENGTH];
/// One bit for each bar, from the lowest bit of the first word.
pub type Flags = [u64; MAX_BLOCK_LENGTH / WORD];

/// One signal's values: flags for a bool, and numbers for anything else. A bool that can be na is 1, 0 or na.
#[derive(Clone)]
#[repr(align(32))]
pub struct Column {
    pub numbers: Numbers,
    pub flags: Flags,
}

impl Default for Column {
    fn default() -> Self {
        Self { numbers: [NA; MAX_BLOCK_LENGTH], flags: Flags::default() }
    }
}

/// The signals that one compiled script reads or writes, and the values that were worked out for it before the
/// first bar.
#[derive(Clone)]
pub struct Columns<const NUMBERS: usize, const FLAGS: usize, const FIXED: usize> {
    pub first_bar: usize,
    pub series: [Column; NUMBERS],
    pub flags: [Flags; FLAGS],
    pub fixed: [Value; FIXED],
}

/// [`Columns`] of any size.
pub struct ColumnsMut<'a> {
    pub first_bar: &'a mut usize,
    pub series: &'a mut [Column],
    pub flags: &'a mut [Flags],
    pub fixed: &'a mut [Value],
}

impl<const NUMBERS: usize, const FLAGS: usize, const FIXED: usize> Default
    for Columns<NUMBERS, FLAGS, FIXED>
{
    fn default() -> Self {
        let series = array::from_fn(|_| Column::default());
        Self { first_bar: 0, series, flags: [Flags::default(); FLAGS], fixed: [Value::NA; FIXED] }
    }
}

impl<const NUMBERS: usize, const FLAGS: usize, const FIXED: usize> Columns<NUMBERS, FLAGS, FIXED> {
    /// The position of the current bar in every column. The remainder saves a bounds check on each read.
    #[inline(always)]
    pub fn row(&self, frame: &Frame) -> usize {
        frame.index.wrapping_sub(self.first_bar) % MAX_BLOCK_LENGTH
    }

    #[inline(always)]
    pub fn flag(&self, column: usize, row: usize) -> bool {
        self.flag_word(column, row) >> (row % WORD) & 1 == 1
    }

    #[inline(always)]
    pub fn flag_word(&self, column: usize, row: usize) -> u64 {
        self.flags[column][row / WORD % (MAX_BLOCK_LENGTH / WORD)]
    }

    pub fn as_mut(&mut self) -> ColumnsMut<'_> {
        let Self { first_bar, series, flags, fixed } = self;
        ColumnsMut { first_bar, series, flags, fixed }
    }
}
