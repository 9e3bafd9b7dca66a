//! The highest and lowest inputs of a window. The lowest is the highest of the negated inputs.

use std::cell::Cell;
use std::mem;
use std::rc::Rc;

use super::length::CachedLength;
use super::window::BarWindow;
use super::{LastValue, Length, cold_path, finite, formulas, is_na};
use crate::base::market::Frame;
use crate::base::value::NA;

/// The highest input and its bar, for `ta.highestbars`, `ta.lowestbars` and the slow path of [`Highest`].
///
/// As on TradingView, the highest input is remembered until a higher one arrives, and the window is searched
/// only when it leaves. The method affects the results on skipped bars and in loops.
#[derive(Clone, Default)]
pub struct WindowExtreme {
    window: BarWindow,
    length: CachedLength,
    value: LastValue,
    bar: usize,
    /// Whether skipped bars repeat the last input even under a fixed length.
    fills_gaps: bool,
}

impl WindowExtreme {
    pub fn highest_offset(&mut self, source: f64, length: Length, frame: &Frame) -> f64 {
        let bar = frame.index;
        self.next(source, length, bar);
        if self.is_warmed_up(bar) { 0.0 - f64::from((bar - self.bar) as u32) } else { NA }
    }

    #[inline]
    pub fn lowest_offset(&mut self, source: f64, length: Length, frame: &Frame) -> f64 {
        self.highest_offset(-source, length, frame)
    }

    pub(super) fn highest(&mut self, source: f64, length: Length, bar: usize) -> f64 {
        self.next(source, length, bar);
        if self.is_warmed_up(bar) { self.value.0 } else { NA }
    }

    fn is_warmed_up(&self, bar: usize) -> bool {
        bar + 1 >= self.length.bars
    }

    fn next(&mut self, source: f64, length: Length, bar: usize) {
        let (input, old_length) = (finite(source), self.length.bars);
        let bars = self.length.update(length);
        if !self.window.try_push(input, bar) {
            if self.fills_gaps {
                self.window.record(input, self.length.depth, bar);
            } else {
                self.window.record_in_ring(input, length, bar);
            }
        }
        let (grew, is_still_highest) = (bars > old_length, input <= self.value.0);
        // The first call, and one after an na, start from their own input whatever the window holds.
        if !is_still_highest && (!grew || self.value.0.is_nan()) {
            (self.value.0, self.bar) = (input, bar);
        } else if grew || bar - self.bar >= bars {
            self.search();
        }
    }

    /// Searches the window for its highest input, back as far as the last na. The oldest of equal inputs
    /// wins.
    fn search(&mut self) {
        let bars = self.length.bars.min(self.window.next_bar);
        let inputs = self.window.inputs.up_to(bars).iter().rev().map(Cell::get);
        let (mut highest, mut offset) = (f64::NEG_INFINITY, 0);
        for (age, input) in inputs.take_while(|input| !input.is_nan()).enumerate() {
            if input >= highest {
                (highest, offset) = (input, age);
            }
        }
        (self.value.0, self.bar) = (finite(highest), self.window.next_bar.saturating_sub(offset + 1));
    }
}

/// `ta.highest` and `ta.lowest`, by the van Herk/Gil-Werman block maximum.
///
/// The bars are cut into blocks as long as the window, so each window is a suffix of the previous block plus
/// a prefix of the current one. The last bar of a block computes the maximum of each of that block's
/// suffixes. Every other bar only compares one of those with the running maximum of the prefix.
///
/// That needs regular calls: one on every bar, with no na and the same length. Other calls use [`WindowExtreme`].
#[derive(Clone, Default)]
pub struct Highest {
    /// The slow path. While blocks are in use, only its length and its window's `next_bar` are up to date.
    extreme: WindowExtreme,
    /// How many calls in a row were regular. Blocks are used once this reaches the length.
    regular_calls: usize,
    /// One entry for each bar of the current block but its last. Empty while the slow path is in use.
    block: Rc<[BlockEntry]>,
    block_start: usize,
    /// The highest input from `block_start` on.
    prefix_max: f64,
}

#[derive(Clone, Default)]
struct BlockEntry {
    /// The highest input before the block that is still in this bar's window.
    suffix_max: Cell<f64>,
    /// This bar's input. It moves to the window when the block ends, so that a bar writes to one buffer only.
    input: Cell<f64>,
}

impl Highest {
    #[inline]
    pub fn highest(&mut self, source: f64, length: Length, frame: &Frame) -> f64 {
        self.next(source, length, frame.index)
    }

    #[inline]
    pub fn lowest(&mut self, source: f64, length: Length, frame: &Frame) -> f64 {
        0.0 - self.next(-source, length, frame.index)
    }

    #[inline]
    fn next(&mut self, source: f64, length: Length, bar: usize) -> f64 {
        if self.extreme.length.is_unchanged(length)
            && bar == self.extreme.window.next_bar
            && !is_na(source)
            && let Some(entry) = self.block.get(bar.wrapping_sub(self.block_start))
        {
            entry.input.set(source);
            self.extreme.window.next_bar = bar + 1;
            self.prefix_max = higher(self.prefix_max, source);
            return higher(entry.suffix_max.get(), self.prefix_max);
        }
        cold_path();
        self.next_slow(source, length, bar)
    }

    #[inline(never)]
    fn next_slow(&mut self, source: f64, length: Length, bar: usize) -> f64 {
        let WindowExtreme { window, length: cached_length, .. } = &self.extreme;
        let regular = cached_length.is_unchanged(length) && bar == window.next_bar && !is_na(source);
        if regular && !self.block.is_empty() {
            self.finish_block(source)
        } else {
            self.next_outside_block(source, length, bar, regular)
        }
    }

    /// Ends the block with `source`: moves its inputs to the window, and computes their suffix maxima for the
    /// next block. Returns the highest of the inputs.
    #[inline(always)]
    fn finish_block(&mut self, source: f64) -> f64 {
        let WindowExtreme { window, length, .. } = &mut self.extreme;
        let (slots, newest) =
            window.inputs.append(self.block.len() + 1, length.depth).split_at(self.block.len());
        newest[0].set(source);
        let mut highest = source;
        for (entry, slot) in self.block.iter().zip(slots).rev() {
            let input = entry.input.get();
            slot.set(input);
            entry.suffix_max.set(highest);
            highest = higher(input, highest);
        }
        window.next_bar += 1;
        (self.block_start, self.prefix_max) = (window.next_bar, f64::NEG_INFINITY);
        highest
    }

    #[inline(never)]
    fn next_outside_block(&mut self, source: f64, length: Length, bar: usize, regular: bool) -> f64 {
        if !self.block.is_empty() {
            self.abandon_block();
        }
        let WindowExtreme { window, length: cached_length, .. } = &mut self.extreme;
        self.regular_calls = if regular { self.regular_calls + 1 } else { 0 };
        if cached_length.bars > 1 && self.regular_calls >= cached_length.bars {
            let entry = |input: &Cell<f64>| BlockEntry { input: input.clone(), ..BlockEntry::default() };
            self.block = window.inputs.remove_last(cached_length.bars - 1).iter().map(entry).collect();
            return self.finish_block(source);
        }
        self.extreme.highest(source, length, bar)
    }

    /// Abandons the current block, and brings `extreme` up to date.
    fn abandon_block(&mut self) {
        let WindowExtreme { window, length, .. } = &mut self.extreme;
        for entry in &mem::take(&mut self.block)[..window.next_bar - self.block_start] {
            window.inputs.push(entry.input.get(), length.depth);
        }
        self.extreme.search();
    }
}

#[inline]
fn higher(older: f64, newer: f64) -> f64 {
    if newer > older { newer } else { older }
}

/// The highest high and the lowest low of a window, in which a skipped bar repeats the last inputs.
#[derive(Clone)]
struct Channel {
    top: Highest,
    bottom: Highest,
}

impl Default for Channel {
    fn default() -> Self {
        let side = || Highest {
            extreme: WindowExtreme { fills_gaps: true, ..WindowExtreme::default() },
            ..Highest::default()
        };
        Self { top: side(), bottom: side() }
    }
}

impl Channel {
    #[inline]
    fn next(&mut self, high: f64, low: f64, length: Length, bar: usize) -> (f64, f64) {
        (self.top.next(high, length, bar), 0.0 - self.bottom.next(-low, length, bar))
    }
}

/// `ta.stoch` and `ta.wpr`: Lane's stochastic oscillator and Williams %R, the position of a price in a
/// channel.
#[derive(Clone, Default)]
pub struct Stochastic {
    channel: Channel,
    last: LastValue,
}

impl Stochastic {
    #[inline]
    pub fn next(&mut self, source: f64, high: f64, low: f64, length: Length, frame: &Frame) -> f64 {
        let (top, bottom) = self.channel.next(high, low, length, frame.index);
        let mut position = 100.0 * (source - bottom) / (top - bottom);
        if is_na(position) {
            cold_path();
            position = formulas::stochastic_for_na(position, self.last.0);
        }
        self.last.0 = position;
        position
    }

    pub fn wpr(&mut self, length: Length, frame: &Frame) -> f64 {
        let bar = &frame.bar;
        let (top, bottom) = self.channel.next(bar.high, bar.low, length, frame.index);
        100.0 * (bar.close - top) / (top - bottom)
    }
}

/// `ta.range`, over the last calls whose input was not na.
#[derive(Clone, Default)]
pub struct Range {
    channel: Channel,
    /// How many inputs were not na. The channel takes this count in place of a bar index.
    input_count: usize,
    /// The last input that was not na. A call with na passes it to the channel again, at the same position.
    last: LastValue,
}

impl Range {
    /// The highest input less the lowest. As on TradingView, a negative highest input counts as 0.
    #[inline]
    pub fn next(&mut self, source: f64, length: Length) -> f64 {
        let position = if is_na(source) {
            cold_path();
            self.input_count.saturating_sub(1)
        } else {
            self.last.0 = source;
            self.input_count += 1;
            self.input_count - 1
        };
        let (top, bottom) = self.channel.next(self.last.0, self.last.0, length, position);
        higher(top, 0.0) - bottom
    }
}

/// `ta.max` and `ta.min`: the extreme of all inputs so far.
#[derive(Clone, Default)]
pub struct AllTimeExtreme(LastValue);

impl AllTimeExtreme {
    #[inline]
    pub fn max(&mut self, source: f64) -> f64 {
        self.0.0 = self.0.0.max(finite(source));
        self.0.0
    }

    #[inline]
    pub fn min(&mut self, source: f64) -> f64 {
        self.0.0 = self.0.0.min(finite(source));
        self.0.0
    }
}
