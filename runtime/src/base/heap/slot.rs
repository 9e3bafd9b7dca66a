//! What a handle stands for.

use super::items::Items;
use super::keys::Keys;

/// [`Slot::saved_in`] of what may never change: na and snapshots.
pub const READ_ONLY: u32 = 0;
pub const FIRST_EPOCH: u32 = 1;
/// [`Slot::saved_in`] of a `varip` collection, which is never rolled back.
pub const ESCAPED: u32 = u32::MAX;

pub const SLOT_BYTES: usize = size_of::<Slot>();

#[derive(Clone, Default)]
pub struct Slot {
    pub items: Items,
    pub shape: Shape,
    /// The last epoch in which the slot can be written without more ado. One comparison with the
    /// heap's epoch thus covers na, snapshots and the undo log.
    pub saved_in: u32,
    pub generation: u32,
}

#[derive(Clone, Default)]
#[repr(u8)]
pub enum Shape {
    #[default]
    Free,
    Array,
    /// Has no items and no capacity, so every fast path of arrays misses it.
    Slice(Slice),
    /// The items are keys and values in turn.
    Map(Keys),
    Matrix {
        rows: usize,
        columns: usize,
    },
    Object {
        varip_fields: u64,
    },
    /// A snapshot whose bar has not ended.
    Pending {
        source: u32,
    },
}

/// A live view of part of an array.
#[derive(Clone, Copy)]
pub struct Slice {
    /// The array that owns the elements, and in which `from` counts.
    pub root: u32,
    /// The root, or the nearest enclosing slice, which grows and shrinks with this one.
    pub parent: u32,
    pub from: u32,
    pub size: u32,
}

impl Slot {
    pub fn bytes(&self) -> usize {
        let index = if let Shape::Map(keys) = &self.shape { keys.bytes() } else { 0 };
        SLOT_BYTES + self.items.bytes() + index
    }
}
