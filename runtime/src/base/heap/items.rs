//! A contiguous list that is cheap to change at both ends.

use std::ops::{Deref, DerefMut, Range};

use super::MAX_ELEMENTS;
use crate::base::value::Value;

/// The least gap to open at the front, so that moving the items is worth its cost.
const MIN_GAP: usize = 8;

#[derive(Clone, Default)]
pub struct SlotItems {
    buffer: Vec<Value>,
    /// The length of the unused gap at the buffer's front.
    start: usize,
}

impl SlotItems {
    #[inline]
    pub fn size(&self) -> usize {
        self.buffer.len() - self.start
    }

    #[inline]
    pub fn at(&self, index: usize) -> Option<Value> {
        self.buffer.get(self.start + index).copied()
    }

    #[inline]
    pub fn at_mut(&mut self, index: usize) -> Option<&mut Value> {
        self.buffer.get_mut(self.start + index)
    }

    /// Like [`Self::at`], for an object. Its size is fixed, so it never has a gap.
    #[inline]
    pub fn field(&self, index: usize) -> Option<Value> {
        self.buffer.get(index).copied()
    }

    #[inline]
    pub fn field_mut(&mut self, index: usize) -> Option<&mut Value> {
        self.buffer.get_mut(index)
    }

    /// Appends `value` if the buffer has room and the size limit allows it. Returns whether it did.
    #[inline]
    pub fn try_push(&mut self, value: Value) -> bool {
        let fits = self.buffer.len() != self.buffer.capacity() && self.size() < MAX_ELEMENTS;
        if fits {
            self.buffer.push(value);
        }
        fits
    }

    /// Prepends `value` if the front gap has room and the size limit allows it. Returns whether it did.
    #[inline]
    pub fn try_unshift(&mut self, value: Value) -> bool {
        let fits = self.start > 0 && self.size() < MAX_ELEMENTS;
        if fits {
            self.start -= 1;
            self.buffer[self.start] = value;
        }
        fits
    }

    #[inline]
    pub fn pop(&mut self) -> Option<Value> {
        if self.buffer.len() > self.start { self.buffer.pop() } else { None }
    }

    #[inline]
    pub fn shift(&mut self) -> Option<Value> {
        let first = self.at(0)?;
        self.start += 1;
        Some(first)
    }

    #[inline]
    pub fn assign(&mut self, values: &[Value]) {
        self.refill(|buffer| buffer.extend_from_slice(values));
    }

    /// Replaces the items with those that `write` appends.
    #[inline]
    pub fn refill(&mut self, write: impl FnOnce(&mut Vec<Value>)) {
        self.clear();
        write(&mut self.buffer);
    }

    #[inline]
    pub fn clear(&mut self) {
        self.buffer.clear();
        self.start = 0;
    }

    /// Inserts `values` at `index`, moving whichever side has fewer items.
    pub fn insert(&mut self, index: usize, values: &[Value]) {
        let (count, size) = (values.len(), self.size());
        if index < size - index {
            if self.start < count {
                self.move_to(count + size / 4 + MIN_GAP);
            }
            self.buffer.copy_within(self.start..self.start + index, self.start - count);
            self.start -= count;
        } else {
            // Only a gap larger than the one opened above is closed, so that inserting at alternate ends does
            // not move the items back and forth.
            if self.buffer.capacity() - self.buffer.len() < count && self.start > size / 2 + MIN_GAP {
                self.move_to(0);
            }
            self.buffer.extend_from_slice(values);
            self.copy_within(index..size, index + count);
        }
        self[index..index + count].copy_from_slice(values);
    }

    pub fn remove(&mut self, range: Range<usize>) {
        let size = self.size();
        if range.start < size - range.end {
            self.copy_within(..range.start, range.len());
            self.start += range.len();
        } else {
            self.copy_within(range.end.., range.start);
            self.buffer.truncate(self.buffer.len() - range.len());
        }
    }

    pub fn bytes(&self) -> usize {
        self.buffer.capacity() * size_of::<Value>()
    }

    /// Gives back the memory of a buffer that is mostly unused.
    pub fn trim(&mut self) {
        if self.buffer.capacity() > 4 * (self.size() + MIN_GAP) {
            *self = Self { buffer: self.to_vec(), start: 0 };
        }
    }

    /// Moves the items within the buffer so that they begin at `start`.
    fn move_to(&mut self, start: usize) {
        let (old, end) = (self.start..self.buffer.len(), start + self.size());
        self.buffer.resize(end.max(old.end), Value::NA);
        self.buffer.copy_within(old, start);
        self.buffer.truncate(end);
        self.start = start;
    }
}

impl Deref for SlotItems {
    type Target = [Value];

    #[inline]
    fn deref(&self) -> &[Value] {
        &self.buffer[self.start..]
    }
}

impl DerefMut for SlotItems {
    #[inline]
    fn deref_mut(&mut self) -> &mut [Value] {
        &mut self.buffer[self.start..]
    }
}
