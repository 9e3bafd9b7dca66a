//! Changes to an array, which for a slice reach the array that owns the elements.

use std::ops::Range;

use crate::base::heap::slot::Shape;
use crate::base::heap::{Heap, check_elements};
use crate::base::value::{Array, Value};

impl Heap {
    pub(super) fn items_mut(&mut self, array: Array, function: &str) -> &mut [Value] {
        let (owner, span) = self.owner(array, function);
        &mut self.writable(owner, function).items[span]
    }

    pub(super) fn insert_items(&mut self, array: Array, index: usize, values: &[Value], function: &str) {
        let (owner, span) = self.owner(array, function);
        self.grow(owner, function, |slot| {
            check_elements(slot.items.size() + values.len(), function);
            slot.items.insert(span.start + index, values);
        });
        self.resize_slices(array.0, values.len() as i32, function);
    }

    pub(super) fn remove_items(&mut self, array: Array, range: Range<usize>, function: &str) {
        let (owner, span) = self.owner(array, function);
        self.writable(owner, function).items.remove(span.start + range.start..span.start + range.end);
        self.resize_slices(array.0, -(range.len() as i32), function);
    }

    /// The slot that holds the elements of an array about to change, and where they lie in it.
    fn owner(&mut self, array: Array, function: &str) -> (u32, Range<usize>) {
        let slot = self.writable(array.0, function);
        match slot.shape {
            Shape::Slice(slice) => (slice.root, self.span(slice, function)),
            _ => (array.0, 0..slot.items.size()),
        }
    }

    fn resize_slices(&mut self, mut id: u32, change: i32, function: &str) {
        while let Shape::Slice(slice) = &mut self.writable(id, function).shape {
            slice.size = slice.size.saturating_add_signed(change);
            id = slice.parent;
        }
    }
}
