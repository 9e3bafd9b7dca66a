//! Interned strings.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::recent::RecentStrings;
use crate::base::value::Str;

/// Freed buffers up to this size are kept for the next strings.
const MAX_KEPT_BYTES: usize = 256;

#[derive(Default)]
pub struct StringTable {
    /// Indexed by handle: the empty string, the literals, then those made by the run.
    entries: Vec<StringEntry>,
    /// How many entries are never freed: the empty string and the literals.
    permanent_count: usize,
    table: HashTable<u32>,
    free: Vec<u32>,
    pub recent: RecentStrings,
}

#[derive(Default)]
struct StringEntry {
    /// Empty if the entry is free.
    text: String,
    hash: u64,
    generation: u32,
    pinned: bool,
}

impl StringEntry {
    fn bytes(&self) -> usize {
        size_of::<Self>() + self.text.capacity()
    }
}

impl StringTable {
    pub fn new(literals: &[&str]) -> Self {
        let mut texts = Self { permanent_count: literals.len() + 1, ..Self::default() };
        for text in [""].iter().chain(literals) {
            texts.entries.push(StringEntry { text: (*text).into(), hash: hash(text), ..Default::default() });
        }
        texts.reindex();
        texts
    }

    pub fn reset(&mut self) {
        self.table.retain(|id| (*id as usize) < self.permanent_count);
        self.entries.truncate(self.permanent_count);
        self.free.clear();
        self.recent.clear();
    }

    pub fn count(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn get(&self, handle: Str) -> &str {
        &self.entries[handle.0 as usize].text
    }

    /// The handle of `text`, and the bytes allocated for it, which are 0 if it was already interned.
    #[inline]
    pub fn intern(&mut self, text: &str, generation: u32) -> (Str, usize) {
        let (hash, entries) = (hash(text), &self.entries);
        let is_same = |&id: &u32| entries[id as usize].hash == hash && entries[id as usize].text == text;
        let vacancy = match self.table.entry(hash, is_same, |&id| entries[id as usize].hash) {
            Entry::Occupied(found) => return (Str(*found.get()), 0),
            Entry::Vacant(vacancy) => vacancy,
        };
        let id = self.free.pop().unwrap_or_else(|| {
            self.entries.push(StringEntry::default());
            (self.entries.len() - 1) as u32
        });
        vacancy.insert(id);
        let entry = &mut self.entries[id as usize];
        (entry.hash, entry.generation, entry.pinned) = (hash, generation, false);
        entry.text.push_str(text);
        (Str(id), entry.bytes())
    }

    pub fn pin(&mut self, handle: Str) {
        self.entries[handle.0 as usize].pinned = true;
    }

    /// Frees the unmarked, unpinned strings of `first_generation` and later, and returns the bytes still in
    /// use.
    #[inline(never)]
    pub fn sweep(&mut self, marked: &[bool], first_generation: u32) -> usize {
        let (mut live, free_before) = (0, self.free.len());
        let first = self.permanent_count;
        for (index, (entry, &marked)) in self.entries[first..].iter_mut().zip(&marked[first..]).enumerate() {
            if entry.text.is_empty() {
                continue;
            }
            if marked || entry.pinned || entry.generation < first_generation {
                live += entry.bytes();
                continue;
            }
            entry.text.clear();
            entry.text.shrink_to(MAX_KEPT_BYTES);
            self.free.push((first + index) as u32);
        }
        if self.free.len() > free_before {
            self.recent.clear();
            // Most strings die young, so indexing the survivors again is quicker than removing the rest.
            self.reindex();
        }
        live
    }

    fn reindex(&mut self) {
        self.table.clear();
        for (id, entry) in self.entries.iter().enumerate() {
            if id == 0 || !entry.text.is_empty() {
                self.table.insert_unique(entry.hash, id as u32, |&other| self.entries[other as usize].hash);
            }
        }
    }
}

#[inline]
fn hash(text: &str) -> u64 {
    FixedState::default().hash_one(text)
}
