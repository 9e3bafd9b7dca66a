//! Crosses, streaks, and looking back to when a condition held.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::rc::Rc;

use super::length::checked_count;
use super::{LastValue, Length, is_na};
use crate::base::heap::Tracer;
use crate::base::market::Frame;
use crate::base::ops::{EPSILON, ne};
use crate::base::value::{NaBool, Value};

/// `ta.crossover`, and with its arguments swapped `ta.crossunder`. Pine's `>` ignores differences of 1e-10 or
/// less, but a cross does not:
///
/// ```
/// # use pineforge_runtime::{ops::gt, ta::Crossover};
/// let mut cross = Crossover::default();
/// cross.next(1.0, 1.0);
/// assert!(cross.next(1.0 + 1e-12, 1.0) && !gt(1.0 + 1e-12, 1.0));
/// ```
#[derive(Clone, Default)]
pub struct Crossover {
    /// Whether `a <= b` on the last call on which both were numbers.
    was_at_or_below: bool,
}

impl Crossover {
    #[inline]
    pub fn next(&mut self, a: f64, b: f64) -> bool {
        let crossed = self.was_at_or_below & (a > b);
        self.was_at_or_below = (self.was_at_or_below ^ crossed) | (a <= b);
        crossed
    }

    /// The cross before v6, which is na if an input is.
    #[inline]
    pub fn next_or_na(&mut self, a: f64, b: f64) -> NaBool {
        cross_or_na(self.next(a, b), a, b)
    }
}

/// `ta.cross`. Touching the other series and turning back does not count as a cross.
#[derive(Clone, Default)]
pub struct Cross {
    /// The last `a - b` that was further than `EPSILON` from 0.
    gap: f64,
}

impl Cross {
    #[inline]
    pub fn next(&mut self, a: f64, b: f64) -> bool {
        let crossed = (self.gap < 0.0) & (a > b) | (self.gap > 0.0) & (a < b);
        if ne(a, b) {
            self.gap = a - b;
        }
        crossed
    }

    /// The cross before v6, which is na if an input is.
    #[inline]
    pub fn next_or_na(&mut self, a: f64, b: f64) -> NaBool {
        cross_or_na(self.next(a, b), a, b)
    }
}

/// `crossed`, or na if an input is na. Testing `crossed` first lets the optimiser drop the na test where the
/// result is only used as a condition.
#[inline]
fn cross_or_na(crossed: bool, a: f64, b: f64) -> NaBool {
    if !crossed && (a.is_nan() || b.is_nan()) { NaBool::Na } else { crossed.into() }
}

/// `ta.rising` and `ta.falling`. A step with na at either end neither extends nor breaks the streak.
#[derive(Clone, Default)]
pub struct Streak {
    last: LastValue,
    rises: usize,
}

impl Streak {
    #[inline]
    pub fn rising(&mut self, source: f64, length: f64) -> bool {
        let needed = checked_count(length, 1, u32::MAX as usize);
        let step = self.last.change(source);
        if !is_na(step) {
            self.rises = if step > EPSILON { self.rises + 1 } else { 0 };
        }
        self.rises >= needed
    }

    #[inline]
    pub fn falling(&mut self, source: f64, length: f64) -> bool {
        self.rising(-source, length)
    }
}

#[derive(Clone, Default)]
pub struct BarsSince(LastValue);

impl BarsSince {
    #[inline]
    pub fn next(&mut self, condition: bool) -> f64 {
        let LastValue(bars) = &mut self.0;
        *bars = if condition { 0.0 } else { *bars + 1.0 };
        *bars
    }
}

/// `ta.valuewhen`. When a loop calls it several times on one bar, only the last call is kept, as for other
/// indicators. But TradingView never rolls its records back, so a bar that is run again after a fill adds
/// another record. Only a preview, such as a live tick, works on a copy of them.
#[derive(Clone, Default)]
pub struct ValueWhen {
    /// The source's values on the calls where the condition held, newest first.
    records: Rc<RefCell<VecDeque<Value>>>,
    /// The bar of the newest record, unless that run of the bar was rolled back.
    recorded_on: Option<usize>,
}

impl ValueWhen {
    #[inline]
    pub fn next(&mut self, condition: bool, source: Value, occurrence: Length, frame: &Frame) -> Value {
        if self.recorded_on.take() == Some(frame.index) {
            self.records.borrow_mut().pop_front();
        }
        if condition {
            if frame.is_preview {
                Rc::make_mut(&mut self.records);
            }
            self.add(source, occurrence.depth());
            self.recorded_on = Some(frame.index);
        }
        self.get(occurrence.at_least(0))
    }

    /// Adds a record, and keeps `depth` earlier ones.
    pub(crate) fn add(&mut self, source: Value, depth: usize) {
        let mut records = self.records.borrow_mut();
        records.truncate(depth);
        records.push_front(source);
    }

    #[inline]
    pub(crate) fn get(&self, occurrence: usize) -> Value {
        self.records.borrow().get(occurrence).copied().unwrap_or_default()
    }

    pub fn trace(&self, tracer: &mut Tracer) {
        self.records.borrow().iter().for_each(|&value| tracer.mark(value));
    }
}
