//! The undo log that lets `calc_on_order_fills` run a bar more than once, and the write check that every
//! change to a slot goes through.

use std::mem;

use super::slot::{FIRST_EPOCH, NEVER_ROLLED_BACK, READ_ONLY, Slot, SlotShape};
use super::{Heap, fail_na};
use crate::base::value::{Object, Value, ValueKind};

/// The outer run's undo log, saved while a preview runs.
pub struct UndoLog(Vec<(u32, Slot)>);

impl Heap {
    /// Makes the present state the one that [`Self::rollback`] returns to.
    pub fn checkpoint(&mut self) {
        for (_, saved) in self.undo_log.drain(..) {
            self.used_bytes = self.used_bytes.saturating_sub(saved.bytes());
        }
        self.epoch += 1;
    }

    /// Undoes every change since the checkpoint, except to `varip` collections and fields.
    /// The checkpoint stays, so this can be repeated.
    pub fn rollback(&mut self) {
        for (id, mut saved) in self.undo_log.drain(..) {
            let slot = &mut self.slots[id as usize];
            if slot.saved_in != NEVER_ROLLED_BACK {
                keep_varip_fields(slot, &mut saved);
                mem::swap(slot, &mut saved);
            }
            self.used_bytes = self.used_bytes.saturating_sub(saved.bytes());
        }
    }

    /// Starts logging the changes of a nested run, apart from those of the run around it.
    pub fn begin_preview(&mut self) -> UndoLog {
        // Nested runs make their slots in the first epoch.
        self.epoch = FIRST_EPOCH + 1;
        UndoLog(mem::take(&mut self.undo_log))
    }

    /// Undoes every change since [`Self::begin_preview`].
    pub fn end_preview(&mut self, outer: UndoLog) {
        self.rollback();
        (self.undo_log, self.epoch) = (outer.0, FIRST_EPOCH);
    }

    /// The slot, if it can be changed at once: it is not read-only, and needs no copy in the undo log.
    #[inline]
    pub(crate) fn try_writable(&mut self, id: u32) -> Option<&mut Slot> {
        self.slots.get_mut(id as usize).filter(|slot| slot.saved_in >= self.epoch)
    }

    /// The slot, for a change that allocates nothing. It is first copied to the undo log if need be. Ends the
    /// run if the slot is na or read-only.
    pub(crate) fn writable(&mut self, id: u32, function: &str) -> &mut Slot {
        if self.slots[id as usize].saved_in < self.epoch {
            self.save_to_undo_log(id, function);
        }
        &mut self.slots[id as usize]
    }

    #[cold]
    fn save_to_undo_log(&mut self, id: u32, function: &str) {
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
        self.undo_log.push((id, saved));
        self.add_used_bytes(bytes);
    }

    fn exempt_from_rollback(&mut self, mut id: u32) {
        loop {
            let slot = &mut self.slots[id as usize];
            if matches!(slot.shape, SlotShape::Object { .. })
                || matches!(slot.saved_in, READ_ONLY | NEVER_ROLLED_BACK)
            {
                return;
            }
            slot.saved_in = NEVER_ROLLED_BACK;
            let SlotShape::Slice(slice) = slot.shape else { return };
            id = slice.parent;
        }
    }
}

/// Exempts a collection from rollback, because a `varip` variable or field holds it.
pub fn escape_rollback(value: Value, heap: &mut Heap) -> Value {
    if value.kind() == ValueKind::Reference {
        heap.exempt_from_rollback(Object::from(value).0);
    }
    value
}

fn keep_varip_fields(current: &Slot, saved: &mut Slot) {
    let SlotShape::Object { varip_fields } = current.shape else { return };
    for (field, &value) in current.items.iter().enumerate() {
        // Bit 63 stands for every field from index 63 on.
        if varip_fields >> field.min(63) & 1 == 1 {
            saved.items[field] = value;
        }
    }
}
