//! The highest and lowest inputs of a window. The lowest is the highest of the negated inputs.

use std::cell::Cell;
use std::mem;
use std::rc::Rc;

use super::length::KnownLength;
use super::window::BarWindow;
use super::{Last, Length, cold_path, finite, missing};
use crate::base::market::Frame;
use crate::base::value::NA;

/// The highest input and its bar, found as TradingView does: it is remembered until it is beaten,
/// and searched for when it leaves the window. That shows on skipped bars and in loops.
#[derive(Clone, Default)]
pub struct Extreme {
    window: BarWindow,
    length: KnownLength,
    value: Last,
    bar: usize,
    /// Whether skipped bars repeat the last input even under a fixed length.
    fills_gaps: bool,
}

impl Extreme {
    pub fn highest_offset(&mut self, source: f64, length: Length, frame: &Frame) -> f64 {
        let bar = frame.index;
        self.next(source, length, bar);
        if self.is_warm(bar) { 0.0 - f64::from((bar - self.bar) as u32) } else { NA }
    }

    #[inline]
    pub fn lowest_offset(&mut self, source: f64, length: Length, frame: &Frame) -> f64 {
        self.highest_offset(-source, length, frame)
    }

    pub(super) fn highest(&mut self, source: f64, length: Length, bar: usize) -> f64 {
        self.next(source, length, bar);
        if self.is_warm(bar) { self.value.0 } else { NA }
    }

    fn is_warm(&self, bar: usize) -> bool {
        bar + 1 >= self.length.bars
    }

    fn next(&mut self, source: f64, length: Length, bar: usize) {
        let (input, before) = (finite(source), self.length.bars);
        let bars = self.length.update(length);
        if !self.window.try_push(input, bar) {
            if self.fills_gaps {
                self.window.record(input, self.length.depth, bar);
            } else {
                self.window.record_in_ring(input, length, bar);
            }
        }
        let (grew, holds) = (bars > before, input <= self.value.0);
        // The first call, and one after an na, start from their own input whatever the window holds.
        if !holds && (!grew || self.value.0.is_nan()) {
            (self.value.0, self.bar) = (input, bar);
        } else if grew || bar - self.bar >= bars {
            self.search();
        }
    }

    /// Looks back as far as the last na. The oldest of equal inputs wins.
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

/// `ta.highest` and `ta.lowest`.
///
/// While every bar brings one number, no search is needed. Time is cut into laps of one window.
/// A lap starts by noting the highest of each tail of the window, and each of its bars compares
/// the tail that is still inside with the highest input since.
#[derive(Clone, Default)]
pub struct Highest {
    /// Out of date during laps, but for its length and its window's `next_bar`.
    extreme: Extreme,
    /// How many calls in a row brought a number for the next bar with the same length. Laps begin
    /// when it reaches that length.
    regular_calls: usize,
    /// One step for each bar from `lap_start` on. Empty outside a lap.
    lap: Rc<[Step]>,
    lap_start: usize,
    highest_of_lap: f64,
}

#[derive(Clone, Default)]
struct Step {
    /// The highest of the inputs before the lap that are still in the window.
    tail: Cell<f64>,
    /// Waits here until the lap ends, which spares each bar a second buffer.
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
        if self.extreme.length.is(length)
            && bar == self.extreme.window.next_bar
            && !missing(source)
            && let Some(step) = self.lap.get(bar.wrapping_sub(self.lap_start))
        {
            step.input.set(source);
            self.extreme.window.next_bar = bar + 1;
            self.highest_of_lap = higher(self.highest_of_lap, source);
            return higher(step.tail.get(), self.highest_of_lap);
        }
        cold_path();
        self.next_in_general(source, length, bar)
    }

    #[inline(never)]
    fn next_in_general(&mut self, source: f64, length: Length, bar: usize) -> f64 {
        let Extreme { window, length: known, .. } = &self.extreme;
        let regular = known.is(length) && bar == window.next_bar && !missing(source);
        if regular && !self.lap.is_empty() {
            self.turn_lap(source)
        } else {
            self.next_outside_lap(source, length, bar, regular)
        }
    }

    /// Moves the inputs of a whole lap, and `source`, to the window. Returns their highest.
    #[inline(always)]
    fn turn_lap(&mut self, source: f64) -> f64 {
        let Extreme { window, length, .. } = &mut self.extreme;
        let (slots, newest) = window.inputs.append(self.lap.len() + 1, length.depth).split_at(self.lap.len());
        newest[0].set(source);
        let mut highest = source;
        for (step, slot) in self.lap.iter().zip(slots).rev() {
            let input = step.input.get();
            slot.set(input);
            step.tail.set(highest);
            highest = higher(input, highest);
        }
        window.next_bar += 1;
        (self.lap_start, self.highest_of_lap) = (window.next_bar, f64::NEG_INFINITY);
        highest
    }

    #[inline(never)]
    fn next_outside_lap(&mut self, source: f64, length: Length, bar: usize, regular: bool) -> f64 {
        if !self.lap.is_empty() {
            self.leave_lap();
        }
        let Extreme { window, length: known, .. } = &mut self.extreme;
        self.regular_calls = if regular { self.regular_calls + 1 } else { 0 };
        if known.bars > 1 && self.regular_calls >= known.bars {
            let step = |input: &Cell<f64>| Step { input: input.clone(), ..Step::default() };
            self.lap = window.inputs.take_back(known.bars - 1).iter().map(step).collect();
            return self.turn_lap(source);
        }
        self.extreme.highest(source, length, bar)
    }

    /// Brings `extreme` up to date.
    fn leave_lap(&mut self) {
        let Extreme { window, length, .. } = &mut self.extreme;
        for step in &mem::take(&mut self.lap)[..window.next_bar - self.lap_start] {
            window.inputs.push(step.input.get(), length.depth);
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
        let side =
            || Highest { extreme: Extreme { fills_gaps: true, ..Extreme::default() }, ..Highest::default() };
        Self { top: side(), bottom: side() }
    }
}

impl Channel {
    #[inline]
    fn next(&mut self, high: f64, low: f64, length: Length, bar: usize) -> (f64, f64) {
        (self.top.next(high, length, bar), 0.0 - self.bottom.next(-low, length, bar))
    }
}

/// `ta.stoch` and `ta.wpr`, which place a price in a channel.
#[derive(Clone, Default)]
pub struct Stochastic {
    channel: Channel,
    last: Last,
}

impl Stochastic {
    /// An na input, or a source that lies on a flat channel, repeats the last result.
    #[inline]
    pub fn next(&mut self, source: f64, high: f64, low: f64, length: Length, frame: &Frame) -> f64 {
        let (top, bottom) = self.channel.next(high, low, length, frame.index);
        let mut place = 100.0 * (source - bottom) / (top - bottom);
        if missing(place) {
            cold_path();
            place = if place.is_nan() { self.last.0 } else { NA };
        }
        self.last.0 = place;
        place
    }

    pub fn wpr(&mut self, length: Length, frame: &Frame) -> f64 {
        let bar = &frame.bar;
        let (top, bottom) = self.channel.next(bar.high, bar.low, length, frame.index);
        100.0 * (bar.close - top) / (top - bottom)
    }
}

/// `ta.range`, over the last calls with a number.
#[derive(Clone, Default)]
pub struct Range {
    channel: Channel,
    numbers: usize,
    /// The last number, which an na call gives the channel again in its old place.
    last: Last,
}

impl Range {
    /// TradingView never takes the highest input below 0.
    #[inline]
    pub fn next(&mut self, source: f64, length: Length) -> f64 {
        let place = if missing(source) {
            cold_path();
            self.numbers.saturating_sub(1)
        } else {
            self.last.0 = source;
            self.numbers += 1;
            self.numbers - 1
        };
        let (top, bottom) = self.channel.next(self.last.0, self.last.0, length, place);
        higher(top, 0.0) - bottom
    }
}

/// `ta.max` and `ta.min`: the extreme of all inputs so far.
#[derive(Clone, Default)]
pub struct Record(Last);

impl Record {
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
