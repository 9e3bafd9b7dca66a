//! Changes to an array's elements. A change to a slice is made in the array that owns the elements.

use std::ops::Range;

use crate::base::heap::slot::{Slot, SlotShape};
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
        if let Some(Slot { items, shape: SlotShape::Array, .. }) = self.try_writable(array.0) {
            return items.remove(range);
        }
        let (owner, span) = self.owner(array, function);
        self.writable(owner, function).items.remove(span.start + range.start..span.start + range.end);
        self.resize_slices(array.0, -(range.len() as i32), function);
    }

    /// The slot that holds the elements of an array about to change, and where they lie in it.
    fn owner(&mut self, array: Array, function: &str) -> (u32, Range<usize>) {
        let slot = self.writable(array.0, function);
        match slot.shape {
            SlotShape::Slice(slice) => (slice.root, self.slice_range(slice, function)),
            _ => (array.0, 0..slot.items.size()),
        }
    }

    /// Adds `change` to the size of the slice `id`, and of each slice that it was cut from.
    fn resize_slices(&mut self, mut id: u32, change: i32, function: &str) {
        while let SlotShape::Slice(slice) = &mut self.writable(id, function).shape {
            slice.size = slice.size.saturating_add_signed(change);
            id = slice.parent;
        }
    }
}
