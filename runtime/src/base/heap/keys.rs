//! The index of a map's keys. A map's items are alternating keys and values, in insertion order.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::HashTable;

use super::items::SlotItems;
use crate::base::value::{Array, Str, Value, ValueKind};

/// Up to this many pairs, a scan is as quick as hashing and needs no memory.
const MAX_SCANNED_PAIRS: usize = 8;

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

    /// The position in `items` of the value of `key`.
    #[inline(always)]
    pub fn find(&self, items: &[Value], key: Value) -> Option<usize> {
        let key = canonical(key).bits();
        let position = match &self.table {
            None => 2 * items.as_chunks::<2>().0.iter().position(|pair| pair[0].bits() == key)?,
            Some(table) => *table.find(hash(key), |&at| items[at as usize].bits() == key)? as usize,
        };
        Some(position + 1)
    }

    /// Appends a pair whose key is absent.
    pub fn add(&mut self, items: &mut SlotItems, key: Value, value: Value) {
        let position = items.size();
        items.insert(position, &[canonical(key), value]);
        match &mut self.table {
            Some(table) => index_key(table, items, position),
            None => self.reindex(items),
        }
    }

    pub fn remove(&mut self, items: &mut SlotItems, key: Value) -> Option<Value> {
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

/// Adds the key at `position` to `table`.
fn index_key(table: &mut HashTable<u32>, items: &[Value], position: usize) {
    table.insert_unique(hash(items[position].bits()), position as u32, |&at| hash(items[at as usize].bits()));
}

/// The marker of a removed pair. It is an array handle, which can never be a key.
fn tombstone() -> Value {
    Array::NA.into()
}

/// The canonical form of a key, so that equal keys have equal bits.
#[inline]
fn canonical(key: Value) -> Value {
    let number = f64::from(key);
    match key.kind() {
        ValueKind::Str if !Str::from(key).is_na() => key,
        // Adding zero turns -0 into 0.
        ValueKind::Number if number.is_finite() => (number + 0.0).into(),
        _ if key.is_na() => Value::NA,
        _ => key,
    }
}

#[inline]
fn hash(bits: u64) -> u64 {
    FixedState::default().hash_one(bits)
}
