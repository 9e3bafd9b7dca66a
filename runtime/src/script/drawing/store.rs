//! The live drawings of one kind, in order of age.

use crate::base::value::Drawing;

/// The number of low bits of a handle that hold its kind. The bits above them hold its serial number.
const KIND_BITS: u32 = 3;
/// TradingView lets a kind exceed its cap by this many before it deletes the oldest.
const MAX_OVER_CAP: usize = 5;

pub(super) fn kind(id: Drawing) -> u32 {
    id.0 & ((1 << KIND_BITS) - 1)
}

#[derive(Clone)]
struct DrawingEntry<T> {
    id: Drawing,
    older: Drawing,
    newer: Drawing,
    /// The number of variables that hold the drawing. See [`super::hold`].
    holder_count: u32,
    item: T,
}

/// A table of drawings by handle, threaded with a doubly linked list from oldest to newest.
///
/// The low bits of a drawing's serial number are the index of its slot, and `insert` skips serial numbers whose
/// slot is taken. Serial numbers are not reused, so the handle of a deleted drawing finds nothing. Slots are
/// reused, so memory does not grow with the number of drawings ever made.
#[derive(Clone)]
pub(super) struct DrawingStore<T, const KIND: u32> {
    /// The length is a power of two, and at most half of the slots are in use.
    slots: Vec<Option<DrawingEntry<T>>>,
    last_serial: u32,
    len: usize,
    oldest: Drawing,
    newest: Drawing,
}

impl<T, const KIND: u32> Default for DrawingStore<T, KIND> {
    fn default() -> Self {
        Self { slots: Vec::new(), last_serial: 0, len: 0, oldest: Drawing::NA, newest: Drawing::NA }
    }
}

impl<T, const KIND: u32> DrawingStore<T, KIND> {
    fn slot(&self, id: Drawing) -> usize {
        (id.0 >> KIND_BITS) as usize & self.slots.len().wrapping_sub(1)
    }

    fn entry(&self, id: Drawing) -> Option<&DrawingEntry<T>> {
        self.slots.get(self.slot(id))?.as_ref().filter(|entry| entry.id == id)
    }

    fn entry_mut(&mut self, id: Drawing) -> Option<&mut DrawingEntry<T>> {
        let slot = self.slot(id);
        self.slots.get_mut(slot)?.as_mut().filter(|entry| entry.id == id)
    }

    pub fn get(&self, id: Drawing) -> Option<&T> {
        self.entry(id).map(|entry| &entry.item)
    }

    pub fn get_mut(&mut self, id: Drawing) -> Option<&mut T> {
        self.entry_mut(id).map(|entry| &mut entry.item)
    }

    pub fn holder_count(&mut self, id: Drawing) -> Option<&mut u32> {
        self.entry_mut(id).map(|entry| &mut entry.holder_count)
    }

    fn entries(&self) -> impl Iterator<Item = &DrawingEntry<T>> {
        std::iter::successors(self.entry(self.oldest), |entry| self.entry(entry.newer))
    }

    /// Iterates from oldest to newest.
    pub fn iter(&self) -> impl Iterator<Item = (Drawing, &T)> {
        self.entries().map(|entry| (entry.id, &entry.item))
    }

    /// The drawings that a cap may delete, oldest first: all but the newest and those that a variable holds.
    pub fn collectable(&self) -> impl Iterator<Item = (Drawing, &T)> {
        let unheld = self.entries().filter(|entry| entry.holder_count == 0 && entry.id != self.newest);
        unheld.map(|entry| (entry.id, &entry.item))
    }

    pub fn len(&self) -> usize {
        self.len
    }

    pub fn insert(&mut self, item: T) -> Drawing {
        if self.len * 2 >= self.slots.len() {
            self.grow();
        }
        let (id, slot) = loop {
            self.last_serial = self.last_serial.wrapping_add(1);
            let id = Drawing(self.last_serial << KIND_BITS | KIND);
            if self.slots[self.slot(id)].is_none() {
                break (id, self.slot(id));
            }
        };
        self.slots[slot] =
            Some(DrawingEntry { id, older: self.newest, newer: Drawing::NA, holder_count: 0, item });
        self.link(self.newest, id);
        self.newest = id;
        self.len += 1;
        id
    }

    /// Inserts `item`, and calls `deleted` with each drawing that is then deleted to meet `cap`.
    pub fn insert_capped(&mut self, item: T, cap: usize, mut deleted: impl FnMut(Drawing)) -> Drawing {
        let id = self.insert(item);
        if self.len > cap + MAX_OVER_CAP {
            while self.len > cap {
                let Some((oldest, _)) = self.collectable().next() else { break };
                self.remove(oldest);
                deleted(oldest);
            }
        }
        id
    }

    pub fn remove(&mut self, id: Drawing) {
        if let Some(&DrawingEntry { older, newer, .. }) = self.entry(id) {
            let slot = self.slot(id);
            self.slots[slot] = None;
            self.link(older, newer);
            self.len -= 1;
        }
    }

    /// Makes two drawings neighbours in the list. An na handle stands for that end of the list.
    fn link(&mut self, older: Drawing, newer: Drawing) {
        match self.entry_mut(older) {
            Some(entry) => entry.newer = newer,
            None => self.oldest = newer,
        }
        match self.entry_mut(newer) {
            Some(entry) => entry.older = older,
            None => self.newest = older,
        }
    }

    #[cold]
    fn grow(&mut self) {
        let old = std::mem::take(&mut self.slots);
        self.slots.resize_with((old.len() * 2).max(4), || None);
        for entry in old.into_iter().flatten() {
            let slot = self.slot(entry.id);
            self.slots[slot] = Some(entry);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn behaves_like_a_list_in_flat_memory() {
        let mut random = fastrand::Rng::with_seed(3);
        let mut store = DrawingStore::<u32, 1>::default();
        let (mut live, mut dead) = (Vec::new(), vec![Drawing::NA]);
        for item in 0..5000 {
            if live.len() < 30 && random.bool() {
                live.push((store.insert(item), item));
            } else if !live.is_empty() {
                dead.push(live.remove(random.usize(..live.len())).0);
                store.remove(dead[dead.len() - 1]);
            }
            assert!(store.iter().map(|(id, &item)| (id, item)).eq(live.iter().copied()));
            assert!(store.get(dead[random.usize(..dead.len())]).is_none());
        }
        assert!(store.slots.len() <= 64);
    }
}
