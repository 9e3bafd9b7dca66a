//! Finds keys among a map's items, which are keys and values in turn, in insertion order.

use std::hash::BuildHasher;

use foldhash::fast::FixedState;
use hashbrown::HashTable;

use super::items::Items;
use crate::base::value::{Array, Kind, Str, Value};

/// Up to this many pairs, a scan is as quick as hashing and needs no memory.
const MAX_SCANNED: usize = 8;

#[derive(Clone, Default)]
pub struct Keys {
    /// The position in the items of each key, once there are too many to scan.
    table: Option<Box<HashTable<u32>>>,
    /// Removed pairs that still take up a place, so that removal moves nothing.
    holes: usize,
}

impl Keys {
    pub fn count(&self, items: &Items) -> usize {
        items.size() / 2 - self.holes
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
    pub fn add(&mut self, items: &mut Items, key: Value, value: Value) {
        let position = items.size();
        items.insert(position, &[canonical(key), value]);
        match &mut self.table {
            Some(table) => record(table, items, position),
            None => self.reindex(items),
        }
    }

    pub fn remove(&mut self, items: &mut Items, key: Value) -> Option<Value> {
        let position = self.find(items, key)? - 1;
        let (key, value) = (items[position], items[position + 1]);
        let Some(table) = &mut self.table else {
            items.remove(position..position + 2);
            return Some(value);
        };
        table.find_entry(hash(key.bits()), |&at| at as usize == position).ok()?.remove();
        items[position..position + 2].fill(hole());
        self.holes += 1;
        if self.holes > self.count(items) {
            self.close_holes(items);
        }
        Some(value)
    }

    pub fn has_holes(&self) -> bool {
        self.holes > 0
    }

    pub fn close_holes(&mut self, items: &mut Items) {
        let kept: Vec<Value> = pairs(items).flatten().collect();
        items.assign(&kept);
        self.holes = 0;
        self.reindex(items);
    }

    pub fn bytes(&self) -> usize {
        self.table.as_ref().map_or(0, |table| table.allocation_size())
    }

    fn reindex(&mut self, items: &[Value]) {
        self.table = (items.len() > 2 * MAX_SCANNED).then(|| {
            let mut table = HashTable::with_capacity(items.len() / 2);
            (0..items.len()).step_by(2).for_each(|position| record(&mut table, items, position));
            Box::new(table)
        });
    }
}

/// Each key and its value, oldest first.
pub fn pairs(items: &[Value]) -> impl Iterator<Item = [Value; 2]> {
    items.as_chunks().0.iter().copied().filter(|[key, _]| key.bits() != hole().bits())
}

fn record(table: &mut HashTable<u32>, items: &[Value], position: usize) {
    table.insert_unique(hash(items[position].bits()), position as u32, |&at| hash(items[at as usize].bits()));
}

/// No key is a collection.
fn hole() -> Value {
    Array::NA.into()
}

/// The one spelling of a key, so that equal keys have equal bits.
#[inline]
fn canonical(key: Value) -> Value {
    let number = f64::from(key);
    match key.kind() {
        Kind::Str if !Str::from(key).is_na() => key,
        // Adding zero turns -0 into 0.
        Kind::Number if number.is_finite() => (number + 0.0).into(),
        _ if key.is_na() => Value::NA,
        _ => key,
    }
}

#[inline]
fn hash(bits: u64) -> u64 {
    FixedState::default().hash_one(bits)
}
