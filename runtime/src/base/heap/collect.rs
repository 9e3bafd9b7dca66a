//! The mark-and-sweep garbage collector. It runs between bars, when no local variable holds a handle.

use std::mem;

use super::Heap;
use super::items::SlotItems;
use super::slot::{FIRST_EPOCH, READ_ONLY, SLOT_BYTES, Slot, SlotShape};
use crate::base::value::{Object, Str, Value, ValueKind};

/// The least garbage worth collecting. It is small enough for the reused slots to stay in the CPU's cache.
const MIN_GARBAGE_BYTES: usize = 64 << 10;
/// A freed slot keeps a buffer up to this size, for the next collection or object that takes the slot.
const MAX_KEPT_BYTES: usize = 8 << 10;

/// The marking state of a garbage collection. Each holder of values passes them to [`Self::mark`].
#[derive(Default)]
pub struct Tracer {
    slots: Vec<bool>,
    texts: Vec<bool>,
    /// Slots that are marked, but whose contents are not yet.
    unscanned: Vec<u32>,
    roots: usize,
}

impl Tracer {
    #[inline]
    pub fn mark(&mut self, value: Value) {
        self.roots += 1;
        self.visit(value);
    }

    #[inline]
    fn visit(&mut self, value: Value) {
        match value.kind() {
            ValueKind::Str => self.texts[Str::from(value).0 as usize] = true,
            ValueKind::Reference => self.visit_slot(Object::from(value).0),
            ValueKind::Number | ValueKind::Bool | ValueKind::Color | ValueKind::Drawing => {}
        }
    }

    #[inline(never)]
    fn visit_slot(&mut self, id: u32) {
        if !mem::replace(&mut self.slots[id as usize], true) {
            self.unscanned.push(id);
        }
    }

    fn scan(&mut self, slot: &Slot) {
        match slot.shape {
            SlotShape::Slice(slice) => self.visit_slot(slice.root),
            SlotShape::Pending { source } => self.visit_slot(source),
            _ => slot.items.iter().for_each(|&item| self.visit(item)),
        }
    }

    fn restart(&mut self, slots: usize, texts: usize) {
        for (marks, count) in [(&mut self.slots, slots), (&mut self.texts, texts)] {
            marks.clear();
            marks.resize(count, false);
        }
        self.roots = 0;
    }
}

/// The part of the heap that belongs to the running program: the script, or a request nested in it.
#[derive(Clone, Copy, Default)]
pub(super) struct GcScope {
    first_generation: u32,
    first_pending: usize,
    has_collected: bool,
}

/// The state that [`Heap::enter_nested`] saves and [`Heap::leave_nested`] restores.
#[must_use]
pub struct OuterScope {
    scope: GcScope,
    epoch: u32,
}

impl Heap {
    /// Whether this bar must finish with [`Self::end_bar`], and [`Self::collect`] if that is due.
    #[inline]
    pub fn needs_maintenance(&self) -> bool {
        self.needs_maintenance
    }

    #[inline]
    pub fn is_collection_due(&self) -> bool {
        self.used_bytes > self.collect_at
    }

    /// Fills the snapshots that were asked for on this bar.
    pub fn end_bar(&mut self) {
        for index in self.scope.first_pending..self.pending_snapshots.len() {
            self.fill_snapshot(self.pending_snapshots[index]);
        }
        self.pending_snapshots.truncate(self.scope.first_pending);
        self.update_needs_maintenance();
    }

    /// Frees every slot and string that cannot be reached from the values that `roots` marks.
    pub fn collect(&mut self, roots: impl FnOnce(&mut Tracer)) {
        self.tracer.restart(self.slots.len(), self.texts.count());
        roots(&mut self.tracer);
        self.finish_collection();
    }

    /// Starts running a request's bars in the middle of a bar. Until [`Self::leave_nested`], `end_bar` and
    /// `collect` leave alone everything that exists now, and no change is logged for rollback.
    pub fn enter_nested(&mut self) -> OuterScope {
        self.generation += 1;
        let scope = GcScope {
            first_generation: self.generation,
            first_pending: self.pending_snapshots.len(),
            has_collected: false,
        };
        OuterScope {
            scope: mem::replace(&mut self.scope, scope),
            epoch: mem::replace(&mut self.epoch, FIRST_EPOCH),
        }
    }

    pub fn leave_nested(&mut self, outer: OuterScope) {
        if self.scope.has_collected {
            // The outer program's garbage was kept and counted as live, so that program must collect too.
            self.collect_at = 0;
        }
        (self.scope, self.epoch) = (outer.scope, outer.epoch);
        self.update_needs_maintenance();
    }

    fn update_needs_maintenance(&mut self) {
        self.needs_maintenance =
            self.is_collection_due() || self.pending_snapshots.len() > self.scope.first_pending;
    }

    fn finish_collection(&mut self) {
        self.mark_own_roots();
        while let Some(id) = self.tracer.unscanned.pop() {
            self.tracer.scan(&self.slots[id as usize]);
        }
        self.used_bytes = self.sweep_slots()
            + self.texts.sweep(&self.tracer.texts, self.scope.first_generation)
            + self.undo_log.iter().map(|(_, saved)| saved.bytes()).sum::<usize>();
        let overhead = (self.slots.len() + self.texts.count() + self.tracer.roots) * SLOT_BYTES / 4;
        self.collect_at = collection_threshold(self.used_bytes, overhead, self.memory_cap);
        self.scope.has_collected = true;
        self.update_needs_maintenance();
    }

    /// Marks the heap's own roots: the na slot, pending snapshots, the undo log and the slots of outer
    /// programs.
    fn mark_own_roots(&mut self) {
        let tracer = &mut self.tracer;
        tracer.slots[0] = true;
        self.pending_snapshots.iter().for_each(|&id| tracer.visit_slot(id));
        for (id, saved) in &self.undo_log {
            tracer.visit_slot(*id);
            tracer.scan(saved);
            if let SlotShape::Slice(slice) = saved.shape {
                tracer.visit_slot(slice.parent);
            }
        }
        if self.scope.first_generation > 0 {
            for (id, slot) in self.slots.iter().enumerate() {
                if slot.generation < self.scope.first_generation && !matches!(slot.shape, SlotShape::Free) {
                    tracer.visit_slot(id as u32);
                }
            }
        }
    }

    /// Frees the unmarked slots, and returns the bytes still in use.
    fn sweep_slots(&mut self) -> usize {
        let mut live = 0;
        for id in 1..self.slots.len() {
            if self.tracer.slots[id] {
                self.skip_dead_parents(id);
                self.slots[id].items.trim();
                live += self.slots[id].bytes();
            }
        }
        self.free.clear();
        for (id, (slot, &marked)) in self.slots.iter_mut().zip(&self.tracer.slots).enumerate().rev() {
            if !marked {
                (slot.shape, slot.saved_in) = (SlotShape::Free, READ_ONLY);
                if slot.items.bytes() > MAX_KEPT_BYTES {
                    slot.items = SlotItems::default();
                }
                slot.items.clear();
                self.free.push(id as u32);
            }
        }
        live
    }

    /// Links a slice to its nearest live ancestor. A slice does not keep its parent alive, or
    /// `a := a.slice(..)` would build an endless chain.
    fn skip_dead_parents(&mut self, id: usize) {
        let SlotShape::Slice(mut slice) = self.slots[id].shape else { return };
        while let SlotShape::Slice(outer) = self.slots[slice.parent as usize].shape
            && !self.tracer.slots[slice.parent as usize]
        {
            slice.parent = outer.parent;
        }
        self.slots[id].shape = SlotShape::Slice(slice);
    }
}

/// The heap size at which to collect next.
///
/// The garbage allowed equals the work of a collection (`live + overhead`), so the cost for each allocated
/// byte is constant. It is at most half the room left under `cap`.
pub(super) fn collection_threshold(live: usize, overhead: usize, cap: usize) -> usize {
    let garbage = (live + overhead).max(MIN_GARBAGE_BYTES);
    (live + garbage.min(cap.saturating_sub(live) / 2)).min(cap)
}
