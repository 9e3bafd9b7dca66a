//! Mark and sweep, run between bars, when no handle is held in a local variable.

use std::mem;

use super::Heap;
use super::items::Items;
use super::slot::{FIRST_EPOCH, READ_ONLY, SLOT_BYTES, Shape, Slot};
use crate::base::value::{Kind, Object, Str, Value};

/// The least garbage worth collecting. Little enough for the reused slots to stay in cache.
const MIN_GARBAGE_BYTES: usize = 64 << 10;
/// Freed buffers up to this size are kept for the next collections and objects.
const MAX_KEPT_BYTES: usize = 8 << 10;

/// Collects the roots of a collection.
#[derive(Default)]
pub struct Tracer {
    slots: Vec<bool>,
    texts: Vec<bool>,
    unscanned: Vec<u32>,
    roots: usize,
}

impl Tracer {
    pub fn mark(&mut self, value: Value) {
        self.roots += 1;
        self.visit(value);
    }

    fn visit(&mut self, value: Value) {
        match value.kind() {
            Kind::Str => self.texts[Str::from(value).0 as usize] = true,
            Kind::Reference => self.visit_slot(Object::from(value).0),
            Kind::Number | Kind::Bool | Kind::Color | Kind::Drawing => {}
        }
    }

    fn visit_slot(&mut self, id: u32) {
        if !mem::replace(&mut self.slots[id as usize], true) {
            self.unscanned.push(id);
        }
    }

    fn scan(&mut self, slot: &Slot) {
        match slot.shape {
            Shape::Slice(slice) => self.visit_slot(slice.root),
            Shape::Pending { source } => self.visit_slot(source),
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

/// The part of the heap that belongs to the program now running.
#[derive(Clone, Copy, Default)]
pub(super) struct Scope {
    first_generation: u32,
    first_pending: usize,
    has_collected: bool,
}

/// What [`Heap::enter_nested`] set aside.
#[must_use]
pub struct Outer {
    scope: Scope,
    epoch: u32,
}

impl Heap {
    /// Whether this bar must finish with [`Self::end_bar`], and [`Self::collect`] if that is due.
    #[inline]
    pub fn needs_maintenance(&self) -> bool {
        self.needs_maintenance
    }

    #[inline]
    pub fn collection_due(&self) -> bool {
        self.used > self.collect_at
    }

    /// Fills the snapshots that were asked for on this bar.
    pub fn end_bar(&mut self) {
        for index in self.scope.first_pending..self.pending.len() {
            self.fill_snapshot(self.pending[index]);
        }
        self.pending.truncate(self.scope.first_pending);
        self.note_chores();
    }

    /// Frees whatever cannot be reached from what `roots` marks.
    pub fn collect(&mut self, roots: impl FnOnce(&mut Tracer)) {
        self.tracer.restart(self.slots.len(), self.texts.count());
        roots(&mut self.tracer);
        self.finish_collection();
    }

    /// Starts running a request's bars in the middle of a bar. Until [`Self::leave_nested`],
    /// `end_bar` and `collect` spare all that exists now, and no change is logged for rollback.
    pub fn enter_nested(&mut self) -> Outer {
        self.generation += 1;
        let scope = Scope {
            first_generation: self.generation,
            first_pending: self.pending.len(),
            has_collected: false,
        };
        Outer {
            scope: mem::replace(&mut self.scope, scope),
            epoch: mem::replace(&mut self.epoch, FIRST_EPOCH),
        }
    }

    pub fn leave_nested(&mut self, outer: Outer) {
        if self.scope.has_collected {
            // The outer program's garbage was spared and counted as live, so it needs a turn too.
            self.collect_at = 0;
        }
        (self.scope, self.epoch) = (outer.scope, outer.epoch);
        self.note_chores();
    }

    fn note_chores(&mut self) {
        self.needs_maintenance = self.collection_due() || self.pending.len() > self.scope.first_pending;
    }

    fn finish_collection(&mut self) {
        self.mark_own_roots();
        while let Some(id) = self.tracer.unscanned.pop() {
            self.tracer.scan(&self.slots[id as usize]);
        }
        self.used = self.sweep_slots()
            + self.texts.sweep(&self.tracer.texts, self.scope.first_generation)
            + self.undo.iter().map(|(_, saved)| saved.bytes()).sum::<usize>();
        let overhead = (self.slots.len() + self.texts.count() + self.tracer.roots) * SLOT_BYTES / 4;
        self.collect_at = next_collection(self.used, overhead, self.memory_cap);
        self.scope.has_collected = true;
        self.note_chores();
    }

    fn mark_own_roots(&mut self) {
        let tracer = &mut self.tracer;
        tracer.slots[0] = true;
        self.pending.iter().for_each(|&id| tracer.visit_slot(id));
        for (id, saved) in &self.undo {
            tracer.visit_slot(*id);
            tracer.scan(saved);
            if let Shape::Slice(slice) = saved.shape {
                tracer.visit_slot(slice.parent);
            }
        }
        if self.scope.first_generation > 0 {
            for (id, slot) in self.slots.iter().enumerate() {
                if slot.generation < self.scope.first_generation && !matches!(slot.shape, Shape::Free) {
                    tracer.visit_slot(id as u32);
                }
            }
        }
    }

    /// Frees the unmarked slots, and returns the bytes left.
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
                (slot.shape, slot.saved_in) = (Shape::Free, READ_ONLY);
                if slot.items.bytes() > MAX_KEPT_BYTES {
                    slot.items = Items::default();
                }
                slot.items.clear();
                self.free.push(id as u32);
            }
        }
        live
    }

    /// A slice does not keep its parent alive, or `a := a.slice(..)` would build an endless chain.
    fn skip_dead_parents(&mut self, id: usize) {
        let Shape::Slice(mut slice) = self.slots[id].shape else { return };
        while let Shape::Slice(outer) = self.slots[slice.parent as usize].shape
            && !self.tracer.slots[slice.parent as usize]
        {
            slice.parent = outer.parent;
        }
        self.slots[id].shape = Shape::Slice(slice);
    }
}

/// Waits for as much garbage as a collection has work, but for no more than half the room left.
pub(super) fn next_collection(live: usize, overhead: usize, cap: usize) -> usize {
    let garbage = (live + overhead).max(MIN_GARBAGE_BYTES);
    (live + garbage.min(cap.saturating_sub(live) / 2)).min(cap)
}
