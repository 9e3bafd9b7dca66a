//! The recent inputs of an indicator.

use std::cell::Cell;
use std::iter;
use std::rc::Rc;

use super::Length;

/// The slots that a full-sized buffer has besides those that its depth needs.
const SLACK: usize = 512;

/// Recent inputs, oldest first and contiguous, so that a read never wraps around.
///
/// Inputs are appended until the buffer ends, and then the last `depth` move to its front. Clones share the
/// buffer, which is large enough for a clone to stay valid through `2 * depth` later inputs.
#[derive(Clone, Default)]
pub(super) struct Window<T: Copy = f64> {
    slots: Rc<[Cell<T>]>,
    filled: usize,
}

impl<T: Copy + Default> Window<T> {
    /// Appends `input`, and keeps at least the last `depth` inputs.
    #[inline]
    pub fn push(&mut self, input: T, depth: usize) {
        if !self.try_push(input) {
            self.make_room(depth);
            self.try_push(input);
        }
    }

    /// Appends `input` if the buffer has a free slot, and returns whether it did.
    #[inline]
    pub fn try_push(&mut self, input: T) -> bool {
        let Some(free) = self.slots.get(self.filled) else { return false };
        free.set(input);
        self.filled += 1;
        true
    }

    /// Appends `count` slots, which is at most `depth`, for the caller to fill.
    #[inline]
    pub fn append(&mut self, count: usize, depth: usize) -> &[Cell<T>] {
        self.reserve(count, depth);
        self.filled += count;
        &self.slots[self.filled - count..self.filled]
    }

    /// Makes sure of `count` free slots, which is at most `depth` or `SLACK`.
    #[inline]
    pub fn reserve(&mut self, count: usize, depth: usize) {
        while self.filled + count > self.slots.len() {
            self.make_room(depth);
        }
    }

    /// Removes the last `count` inputs.
    pub fn remove_last(&mut self, count: usize) -> &[Cell<T>] {
        self.filled -= count;
        &self.slots[self.filled..][..count]
    }

    /// Moves a full window of `length` on by one. Returns the input that leaves, and the slot for the one
    /// that enters. Does nothing if there are too few inputs or the buffer has no free slot.
    #[inline]
    pub fn slide(&mut self, length: usize) -> Option<(T, &Cell<T>)> {
        let free = self.slots.get(self.filled)?;
        let leaving = self.slots.get(self.filled.wrapping_sub(length))?.get();
        self.filled += 1;
        Some((leaving, free))
    }

    /// The slots that the next `N` calls of [`Self::slide`] would leave and enter, if all of them could. Call
    /// [`Self::advance`] with the number that were used.
    #[inline]
    pub fn next_slots<const N: usize>(&self, length: usize) -> Option<[&[Cell<T>; N]; 2]> {
        let entering = self.slots.get(self.filled..)?.first_chunk()?;
        Some([self.slots.get(self.filled.checked_sub(length)?..)?.first_chunk()?, entering])
    }

    #[inline]
    pub fn advance(&mut self, count: usize) {
        self.filled += count;
    }

    /// The last `count` inputs, if there are that many.
    #[inline]
    pub fn last(&self, count: usize) -> Option<&[Cell<T>]> {
        self.slots.get(self.filled.checked_sub(count)?..self.filled)
    }

    /// The last `count` inputs, or all of them if there are fewer.
    #[inline]
    pub fn up_to(&self, count: usize) -> &[Cell<T>] {
        &self.slots[self.filled.saturating_sub(count)..self.filled]
    }

    /// The input `offset` places before the newest.
    #[inline]
    pub fn ago(&self, offset: usize) -> Option<T> {
        self.slots.get(self.filled.checked_sub(offset + 1)?).map(Cell::get)
    }

    /// Grows the buffer or, once it has its full size, moves the last `depth` inputs to its front.
    #[cold]
    fn make_room(&mut self, depth: usize) {
        let (size, full_size) = (self.slots.len(), 4 * depth + SLACK);
        let (old, end) = (Rc::clone(&self.slots), self.filled);
        if size < full_size {
            self.slots = iter::repeat_n(Cell::default(), (2 * size + SLACK).min(full_size)).collect();
        } else {
            self.filled = depth;
        }
        for (slot, kept) in self.slots.iter().zip(&old[end - self.filled..end]) {
            slot.set(kept.get());
        }
    }
}

/// Recent inputs, one for each bar, whether or not the indicator was called on it.
#[derive(Clone, Default)]
pub(super) struct BarWindow {
    pub inputs: Window,
    /// The first bar with no input.
    pub next_bar: usize,
}

impl BarWindow {
    /// Appends `input` if `bar` is `next_bar` and the buffer has a free slot, and returns whether it did.
    #[inline]
    pub fn try_push(&mut self, input: f64, bar: usize) -> bool {
        let pushed = bar == self.next_bar && self.inputs.try_push(input);
        if pushed {
            self.next_bar = bar + 1;
        }
        pushed
    }

    /// Like [`Self::try_push`], but needs at least `earlier` inputs. Returns that many, followed by the new
    /// one.
    #[inline]
    pub fn try_slide(&mut self, input: f64, earlier: usize, bar: usize) -> Option<&[Cell<f64>]> {
        let Window { slots, filled } = &mut self.inputs;
        let window = slots.get(filled.checked_sub(earlier)?..=*filled).filter(|_| bar == self.next_bar)?;
        window.last()?.set(input);
        (*filled, self.next_bar) = (*filled + 1, bar + 1);
        Some(window)
    }

    /// Stores the input of `bar`, and returns whether it only moved the window on by one.
    #[inline]
    pub fn push(&mut self, input: f64, depth: usize, bar: usize) -> bool {
        self.try_push(input, bar) || self.push_slow(input, depth, bar)
    }

    #[cold]
    #[inline(never)]
    fn push_slow(&mut self, input: f64, depth: usize, bar: usize) -> bool {
        let follows = bar == self.next_bar;
        self.record(input, depth, bar);
        follows
    }

    /// Stores the input of `bar`. Skipped bars repeat the last input.
    pub fn record(&mut self, input: f64, depth: usize, bar: usize) {
        if bar < self.next_bar {
            return self.inputs.up_to(1)[0].set(input);
        }
        if let Some(last) = self.inputs.ago(0) {
            for _ in 0..(bar - self.next_bar).min(depth) {
                self.inputs.push(last, depth);
            }
        }
        self.inputs.push(input, depth);
        self.next_bar = bar + 1;
    }

    /// Like [`Self::record`], except that with a fixed length TradingView writes to a ring of
    /// `length + 1` zeros: a skipped bar reads as whatever was last left in its slot.
    pub fn record_in_ring(&mut self, input: f64, length: Length, bar: usize) {
        let depth = length.depth();
        if matches!(length, Length::Fixed(_)) && bar >= self.next_bar {
            let unwritten = if self.next_bar == 0 { depth } else { (bar - self.next_bar) % depth };
            for _ in 0..unwritten {
                self.inputs.push(self.inputs.ago(depth - 1).unwrap_or(0.0), depth);
            }
            self.next_bar = bar;
        }
        self.record(input, depth, bar);
    }
}
