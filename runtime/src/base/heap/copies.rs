//! Shallow copies, deep copies, and the snapshots behind `collection[k]`.

use foldhash::fast::FixedState;
use hashbrown::HashMap;

use super::Heap;
use super::slot::{READ_ONLY, SlotShape};
use crate::base::value::{Object, Value, ValueKind};

/// A handle that will hold a read-only copy of `collection` as it stands when this bar ends.
pub fn snapshot(collection: Value, heap: &mut Heap) -> Value {
    let source = Object::from(collection).0;
    if heap.slots[source as usize].saved_in == READ_ONLY {
        return collection;
    }
    let id = heap.allocate(SlotShape::Pending { source }, &[]);
    heap.slots[id as usize].saved_in = READ_ONLY;
    heap.pending_snapshots.push(id);
    heap.needs_maintenance = true;
    Object(id).into()
}

impl Heap {
    /// A copy that shares no collection or object with `value`, and has the same cycles.
    #[inline]
    pub fn deep_copy(&mut self, value: Value) -> Value {
        if is_reference(value) { Object(self.copy_graph(Object::from(value).0)).into() } else { value }
    }

    fn copy_graph(&mut self, root: u32) -> u32 {
        let first = self.shallow_copy(root);
        if !self.slots[first as usize].items.iter().any(|&item| is_reference(item)) {
            return first;
        }
        let mut copies = HashMap::with_hasher(FixedState::default());
        copies.insert(root, first);
        let mut unfinished = vec![first];
        while let Some(id) = unfinished.pop() {
            for index in 0..self.slots[id as usize].items.size() {
                let item = self.slots[id as usize].items[index];
                if is_reference(item) {
                    let source = Object::from(item).0;
                    let copy = *copies.entry(source).or_insert_with(|| {
                        let copy = self.shallow_copy(source);
                        unfinished.push(copy);
                        copy
                    });
                    self.slots[id as usize].items[index] = Object(copy).into();
                }
            }
        }
        first
    }

    /// A writable copy of any slot but na. The copy of a slice is a plain array.
    pub(crate) fn shallow_copy(&mut self, source: u32) -> u32 {
        let id = self.allocate(SlotShape::Array, &[]);
        self.copy_into(id, source);
        id
    }

    pub(super) fn fill_snapshot(&mut self, id: u32) {
        self.copy_into(id, id);
    }

    fn copy_into(&mut self, id: u32, source: u32) {
        let before = self.slots[id as usize].bytes();
        let mut items = std::mem::take(&mut self.slots[id as usize].items);
        let original = self.slot(source);
        let shape = if let SlotShape::Slice(slice) = original.shape {
            // A slice that outlived its elements is an error only where the script uses it.
            let all = self.slots[slice.root as usize].items.get(slice.from as usize..).unwrap_or_default();
            items.assign(&all[..all.len().min(slice.size as usize)]);
            SlotShape::Array
        } else {
            items.assign(&original.items);
            original.shape.clone()
        };
        let slot = &mut self.slots[id as usize];
        (slot.items, slot.shape) = (items, shape);
        let grown = slot.bytes() - before;
        self.add_used_bytes(grown);
    }
}

#[inline]
fn is_reference(value: Value) -> bool {
    value.kind() == ValueKind::Reference && !Object::from(value).is_na()
}
