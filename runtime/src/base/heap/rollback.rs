//! The undo log that lets `calc_on_order_fills` run a bar more than once, and the gate that every
//! change to a slot passes through.

use std::mem;

use super::slot::{ESCAPED, FIRST_EPOCH, READ_ONLY, Shape, Slot};
use super::{Heap, fail_na};
use crate::base::value::{Kind, Object, Value};

/// The changes of a run that is set aside.
pub struct UndoLog(Vec<(u32, Slot)>);

impl Heap {
    /// Makes the present state the one that [`Self::rollback`] returns to.
    pub fn checkpoint(&mut self) {
        for (_, saved) in self.undo.drain(..) {
            self.used = self.used.saturating_sub(saved.bytes());
        }
        self.epoch += 1;
    }

    /// Undoes every change since the checkpoint, except to `varip` collections and fields.
    /// The checkpoint stays, so this can be repeated.
    pub fn rollback(&mut self) {
        for (id, mut saved) in self.undo.drain(..) {
            let slot = &mut self.slots[id as usize];
            if slot.saved_in != ESCAPED {
                keep_varip_fields(slot, &mut saved);
                mem::swap(slot, &mut saved);
            }
            self.used = self.used.saturating_sub(saved.bytes());
        }
    }

    /// Starts logging the changes of a nested run, apart from those of the run around it.
    pub fn begin_preview(&mut self) -> UndoLog {
        // Nested runs make their slots in the first epoch.
        self.epoch = FIRST_EPOCH + 1;
        UndoLog(mem::take(&mut self.undo))
    }

    /// Undoes every change since [`Self::begin_preview`].
    pub fn end_preview(&mut self, outer: UndoLog) {
        self.rollback();
        (self.undo, self.epoch) = (outer.0, FIRST_EPOCH);
    }

    /// The slot, if changing it needs no more than the change itself.
    #[inline]
    pub(crate) fn ready(&mut self, id: u32) -> Option<&mut Slot> {
        self.slots.get_mut(id as usize).filter(|slot| slot.saved_in >= self.epoch)
    }

    /// The slot, for a change that allocates nothing.
    pub(crate) fn writable(&mut self, id: u32, function: &str) -> &mut Slot {
        if self.slots[id as usize].saved_in < self.epoch {
            self.save(id, function);
        }
        &mut self.slots[id as usize]
    }

    #[cold]
    fn save(&mut self, id: u32, function: &str) {
        let slot = &mut self.slots[id as usize];
        if id == 0 {
            fail_na(function, function.split('.').next().unwrap_or_default());
        }
        if slot.saved_in == READ_ONLY {
            fail!("{function}: a collection from an earlier bar, or a slice of one, cannot be changed");
        }
        let saved = slot.clone();
        slot.saved_in = self.epoch;
        let bytes = saved.bytes();
        self.undo.push((id, saved));
        self.charge(bytes);
    }

    fn escape(&mut self, mut id: u32) {
        loop {
            let slot = &mut self.slots[id as usize];
            if matches!(slot.shape, Shape::Object { .. }) || matches!(slot.saved_in, READ_ONLY | ESCAPED) {
                return;
            }
            slot.saved_in = ESCAPED;
            let Shape::Slice(slice) = slot.shape else { return };
            id = slice.parent;
        }
    }
}

/// Exempts a collection from rollback, because a `varip` variable or field holds it.
pub fn escape_rollback(value: Value, heap: &mut Heap) -> Value {
    if value.kind() == Kind::Reference {
        heap.escape(Object::from(value).0);
    }
    value
}

fn keep_varip_fields(current: &Slot, saved: &mut Slot) {
    let Shape::Object { varip_fields } = current.shape else { return };
    for (field, &value) in current.items.iter().enumerate() {
        if varip_fields >> field.min(63) & 1 == 1 {
            saved.items[field] = value;
        }
    }
}
