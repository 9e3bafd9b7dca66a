//! The index of a map's keys. A map's items are alternating keys and values, in insertion order.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::HashTable;

use super::items::SlotItems;
use crate::base::value::{Array, Value, ValueKind};

/// Up to this many pairs, a scan is as quick as hashing and needs no memory.
const MAX_SCANNED_PAIRS: usize = 8;

/// A key in its canonical form, in which equal keys have equal bits.
#[derive(Clone, Copy)]
pub struct Key(Value);

impl Key {
    /// The value that follows this key in `items`.
    #[inline]
    pub fn scan(self, items: &SlotItems) -> Option<Value> {
        let mut position = 0;
        while items.at(position)?.bits() != self.0.bits() {
            position += 2;
        }
        items.at(position + 1)
    }
}

impl From<Value> for Key {
    /// Inlined into a script, which knows the key's type, this comes to little or nothing.
    #[inline]
    fn from(key: Value) -> Self {
        Self(match key.kind() {
            _ if key.is_na() => Value::NA,
            // Adding zero turns -0 into 0.
            ValueKind::Number => (f64::from(key) + 0.0).into(),
            _ => key,
        })
    }
}

#[derive(Clone, Default)]
pub struct KeyIndex {
    /// The position in the items of each key, once there are too many to scan.
    table: Option<Box<HashTable<u32>>>,
    /// How many removed pairs still take up a place. Leaving them lets removal move nothing.
    tombstones: usize,
}

impl KeyIndex {
    pub fn count(&self, items: &SlotItems) -> usize {
        items.size() / 2 - self.tombstones
    }

    #[inline]
    pub fn is_scanned(&self) -> bool {
        self.table.is_none()
    }

    /// The position in `items` of the value of `key`.
    #[inline(always)]
    pub fn find(&self, items: &[Value], Key(key): Key) -> Option<usize> {
        let position = match &self.table {
            None => 2 * items.as_chunks::<2>().0.iter().position(|pair| pair[0].bits() == key.bits())?,
            Some(table) => find_hashed(table, items, key)?,
        };
        Some(position + 1)
    }

    /// Appends a pair whose key is absent.
    pub fn add(&mut self, items: &mut SlotItems, key: Key, value: Value) {
        let position = items.size();
        items.insert(position, &[key.0, value]);
        match &mut self.table {
            Some(table) => index_key(table, items, position),
            None => self.reindex(items),
        }
    }

    pub fn remove(&mut self, items: &mut SlotItems, key: Key) -> Option<Value> {
        let position = self.find(items, key)? - 1;
        let (key, value) = (items[position], items[position + 1]);
        let Some(table) = &mut self.table else {
            items.remove(position..position + 2);
            return Some(value);
        };
        table.find_entry(hash(key.bits()), |&at| at as usize == position).ok()?.remove();
        items[position..position + 2].fill(tombstone());
        self.tombstones += 1;
        if self.tombstones > self.count(items) {
            self.remove_tombstones(items);
        }
        Some(value)
    }

    pub fn has_tombstones(&self) -> bool {
        self.tombstones > 0
    }

    pub fn remove_tombstones(&mut self, items: &mut SlotItems) {
        let kept: Vec<Value> = pairs(items).flatten().collect();
        items.assign(&kept);
        self.tombstones = 0;
        self.reindex(items);
    }

    pub fn bytes(&self) -> usize {
        self.table.as_ref().map_or(0, |table| table.allocation_size())
    }

    fn reindex(&mut self, items: &[Value]) {
        self.table = (items.len() > 2 * MAX_SCANNED_PAIRS).then(|| {
            let mut table = HashTable::with_capacity(items.len() / 2);
            (0..items.len()).step_by(2).for_each(|position| index_key(&mut table, items, position));
            Box::new(table)
        });
    }
}

/// Each key and its value, oldest first.
pub fn pairs(items: &[Value]) -> impl Iterator<Item = [Value; 2]> {
    items.as_chunks().0.iter().copied().filter(|[key, _]| key.bits() != tombstone().bits())
}

#[inline]
fn find_hashed(table: &HashTable<u32>, items: &[Value], key: Value) -> Option<usize> {
    table.find(hash(key.bits()), |&at| items[at as usize].bits() == key.bits()).map(|&at| at as usize)
}

/// Adds the key at `position` to `table`.
fn index_key(table: &mut HashTable<u32>, items: &[Value], position: usize) {
    table.insert_unique(hash(items[position].bits()), position as u32, |&at| hash(items[at as usize].bits()));
}

/// The marker of a removed pair. It is an array handle, which can never be a key.
fn tombstone() -> Value {
    Array::NA.into()
}

#[inline]
fn hash(bits: u64) -> u64 {
    FixedState::default().hash_one(bits)
}
