//! The heap's storage for one collection or object.

use super::items::SlotItems;
use super::keys::KeyIndex;

/// The [`Slot::saved_in`] of a slot that may never change: na, or a snapshot.
pub const READ_ONLY: u32 = 0;
pub const FIRST_EPOCH: u32 = 1;
/// The [`Slot::saved_in`] of a `varip` collection.
pub const NEVER_ROLLED_BACK: u32 = u32::MAX;

pub const SLOT_BYTES: usize = size_of::<Slot>();

#[derive(Clone, Default)]
pub struct Slot {
    pub items: SlotItems,
    pub shape: SlotShape,
    /// The last epoch in which the slot can be written without being copied to the undo log. One comparison
    /// with the heap's epoch thus checks for na, snapshots and the undo log together.
    pub saved_in: u32,
    /// The heap's generation when the slot was allocated.
    pub generation: u32,
}

#[derive(Clone, Default)]
#[repr(u8)]
pub enum SlotShape {
    #[default]
    Free,
    Array,
    /// A slice has no items and no capacity, so it always takes the slow path of an array function.
    Slice(ArraySlice),
    /// The items are alternating keys and values.
    Map(KeyIndex),
    Matrix {
        rows: usize,
        columns: usize,
    },
    Object {
        /// One bit for each field that is `varip`.
        varip_fields: u64,
    },
    /// A snapshot whose bar has not ended.
    Pending {
        source: u32,
    },
}

/// A live view of part of an array.
#[derive(Clone, Copy)]
pub struct ArraySlice {
    /// The array that owns the elements. `from` is an index in it.
    pub root: u32,
    /// The root, or the nearest enclosing slice, which grows and shrinks with this one.
    pub parent: u32,
    pub from: u32,
    pub size: u32,
}

impl Slot {
    pub fn bytes(&self) -> usize {
        let index = if let SlotShape::Map(keys) = &self.shape { keys.bytes() } else { 0 };
        SLOT_BYTES + self.items.bytes() + index
    }
}
