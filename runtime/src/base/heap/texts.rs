//! Interned strings.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::HashTable;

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
            texts.add(text, hash(text), 0);
        }
        texts
    }

    pub fn reset(&mut self) {
        self.table.retain(|id| (*id as usize) < self.permanent_count);
        self.entries.truncate(self.permanent_count);
        self.free.clear();
    }

    pub fn count(&self) -> usize {
        self.entries.len()
    }

    #[inline]
    pub fn get(&self, handle: Str) -> &str {
        &self.entries[handle.0 as usize].text
    }

    /// The handle of `text`, and the bytes allocated for it, which are 0 if it was already interned.
    pub fn intern(&mut self, text: &str, generation: u32) -> (Str, usize) {
        let hash = hash(text);
        match self.table.find(hash, |&id| self.entries[id as usize].text == text) {
            Some(&id) => (Str(id), 0),
            None => self.add(text, hash, generation),
        }
    }

    pub fn pin(&mut self, handle: Str) {
        self.entries[handle.0 as usize].pinned = true;
    }

    /// Frees the unmarked, unpinned strings of `first_generation` and later, and returns the bytes still in
    /// use.
    pub fn sweep(&mut self, marked: &[bool], first_generation: u32) -> usize {
        let mut live = 0;
        for (id, entry) in self.entries.iter_mut().enumerate().skip(self.permanent_count) {
            if entry.text.is_empty() {
                continue;
            }
            if marked[id] || entry.pinned || entry.generation < first_generation {
                live += entry.bytes();
                continue;
            }
            if let Ok(table_entry) = self.table.find_entry(entry.hash, |&other| other as usize == id) {
                table_entry.remove();
            }
            entry.text.clear();
            entry.text.shrink_to(MAX_KEPT_BYTES);
            self.free.push(id as u32);
        }
        live
    }

    fn add(&mut self, text: &str, hash: u64, generation: u32) -> (Str, usize) {
        let id = self.free.pop().unwrap_or_else(|| {
            self.entries.push(StringEntry::default());
            (self.entries.len() - 1) as u32
        });
        let entry = &mut self.entries[id as usize];
        entry.text.push_str(text);
        (entry.hash, entry.generation, entry.pinned) = (hash, generation, false);
        let bytes = entry.bytes();
        self.table.insert_unique(hash, id, |&other| self.entries[other as usize].hash);
        (Str(id), bytes)
    }
}

fn hash(text: &str) -> u64 {
    FixedState::default().hash_one(text)
}
