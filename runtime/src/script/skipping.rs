//! Passes over the bars on which neither the script nor the broker would do anything.
//!
//! The transpiler gives a strategy an `active_bars` function. For a row of its columns, that returns the word of flags
//! around the row, with a flag for each later bar on which the script might act if nothing has changed by then.

use super::columns::{MAX_BLOCK_LENGTH, WORD};
use super::context::Context;
use crate::base::cold_path;
use crate::base::market::Source;
use crate::base::value::NA;

const MAX_BARS_WITHOUT_ASKING: usize = 32;

/// Asking for the active bars is wasted while every bar is active, so it is done less and less often then.
#[derive(Default)]
pub struct Skipping {
    /// How many times in a row the very next bar was active.
    misses: usize,
    bars_until_asking: usize,
}

impl Context {
    /// Like [`Self::next_bar`], but moves to the next bar on which anything might happen. The script's columns start at
    /// `first_bar`.
    #[inline(always)]
    pub fn next_active_bar(
        &mut self,
        first_bar: usize,
        mut active_bars: impl FnMut(usize, &mut Self) -> u64,
    ) -> bool {
        let mut next = self.frame.index + 1;
        if next >= self.pause_at_bar || self.heap.needs_maintenance() {
            cold_path();
            return false;
        }
        self.broker.finish_bar(&mut self.account);
        if self.skipping.bars_until_asking > 0 {
            self.skipping.bars_until_asking -= 1;
        } else if !self.broker.must_walk(next) {
            let mut active = next;
            while active < self.pause_at_bar {
                let row = (active - first_bar) % MAX_BLOCK_LENGTH;
                let flags = active_bars(row, self) >> (row % WORD);
                if flags != 0 {
                    active += flags.trailing_zeros() as usize;
                    break;
                }
                active += WORD - row % WORD;
            }
            if active == next {
                self.skipping.bars_until_asking = self.skipping.misses.min(MAX_BARS_WITHOUT_ASKING);
                self.skipping.misses += 1;
            } else {
                self.skipping.misses = 0;
                next = self.broker.skip_bars(&self.frame.feed.bars[..active.min(self.pause_at_bar)], next);
                if next == self.pause_at_bar {
                    self.frame.move_to(next - 1);
                    return false;
                }
            }
        }
        self.frame.move_to(next);
        self.broker.walk_bar(next, &self.frame.bar, &mut self.account);
        true
    }
}

/// The flags from the first of `bars` at or after `row` that passes `test`. The run stops there, so later bars need
/// no test.
#[inline(always)]
pub fn from_first(bars: u64, row: usize, test: impl Fn(usize) -> bool) -> u64 {
    let (word_start, first) = (row - row % WORD, (bars & u64::MAX << (row % WORD)).trailing_zeros() as usize);
    (first..WORD).find(|bit| test((word_start + bit) % MAX_BLOCK_LENGTH)).map_or(0, |bit| u64::MAX << bit)
}

/// A price of the bar `offset` bars before the one at `index`, which may lie beyond the last.
#[inline(always)]
pub fn price_at(source: Source, index: usize, offset: f64, cx: &Context) -> f64 {
    cx.frame.feed.bars.get(index.wrapping_sub(offset as usize)).map_or(NA, |bar| source.of(bar))
}
