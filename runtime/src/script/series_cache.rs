//! The shared series of one market, within a cap on their memory.

use std::collections::{BTreeMap, HashMap};
use std::hash::BuildHasher;
use std::sync::{Arc, Mutex};

/// What an entry takes beside its key and its values.
const ENTRY_BYTES: usize = 160;
const MISSES_REMEMBERED: usize = 1 << 16;

/// The encoded site, and all that its values depend on.
pub type Key = Arc<[u8]>;

pub(crate) struct SeriesCache(Mutex<Store>);

/// Times count the look-ups.
#[derive(Default)]
struct Store {
    series: HashMap<Key, (u64, Arc<[f64]>)>,
    by_last_use: BTreeMap<u64, Key>,
    /// When each series that found no room was last wanted, by the hash of its key.
    misses: HashMap<u64, u64>,
    free_bytes: usize,
    now: u64,
}

pub enum Lookup {
    Found(Arc<[f64]>),
    /// The series is worth recording.
    Wanted(CacheReservation),
    Unwanted,
}

/// Memory set aside for a series that is being recorded. It is given back unless it is filled.
pub struct CacheReservation {
    cache: Arc<SeriesCache>,
    key: Key,
    bytes: usize,
}

fn bytes(key: &Key, length: usize) -> usize {
    ENTRY_BYTES + key.len() + length * size_of::<f64>()
}

impl SeriesCache {
    pub fn new(capacity_bytes: usize) -> Self {
        Self(Mutex::new(Store { free_bytes: capacity_bytes, ..Store::default() }))
    }

    /// Looks for a series of `length` values.
    pub fn look_up(self: &Arc<Self>, key: Key, length: usize) -> Lookup {
        let Ok(mut store) = self.0.lock() else { return Lookup::Unwanted };
        store.now += 1;
        let bytes = bytes(&key, length);
        match store.touch(&key) {
            Some(values) => Lookup::Found(values),
            None if store.reserve(&key, bytes) => {
                Lookup::Wanted(CacheReservation { cache: self.clone(), key, bytes })
            }
            None => Lookup::Unwanted,
        }
    }
}

impl Store {
    fn touch(&mut self, key: &Key) -> Option<Arc<[f64]>> {
        let (last_use, values) = self.series.get_mut(key)?;
        let key = self.by_last_use.remove(last_use)?;
        *last_use = self.now;
        self.by_last_use.insert(self.now, key);
        Some(values.clone())
    }

    /// A series displaces only those that have lain unused since it was last wanted. So one that no
    /// two jobs share displaces nothing, and a cycle too long to fit keeps part of itself.
    fn reserve(&mut self, key: &Key, bytes: usize) -> bool {
        if self.free_bytes < bytes {
            if self.misses.len() >= MISSES_REMEMBERED {
                self.misses.clear();
            }
            let last_wanted = self.misses.insert(self.series.hasher().hash_one(key), self.now).unwrap_or(0);
            while self.free_bytes < bytes {
                let Some(oldest) = self.by_last_use.first_entry().filter(|used| *used.key() < last_wanted)
                else {
                    return false;
                };
                if let Some((key, (_, values))) = self.series.remove_entry(&oldest.remove()) {
                    self.free_bytes += self::bytes(&key, values.len());
                }
            }
        }
        self.free_bytes -= bytes;
        true
    }
}

impl CacheReservation {
    pub fn fill(mut self, values: Arc<[f64]>) {
        let Ok(mut store) = self.cache.0.lock() else { return };
        // Another thread may have recorded the same series meanwhile.
        if !store.series.contains_key(&self.key) {
            store.now += 1;
            let now = store.now;
            store.series.insert(self.key.clone(), (now, values));
            store.by_last_use.insert(now, self.key.clone());
            self.bytes = 0;
        }
    }
}

impl Drop for CacheReservation {
    fn drop(&mut self) {
        if let Ok(mut store) = self.cache.0.lock() {
            store.free_bytes += self.bytes;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LENGTH: usize = 100;

    fn with_room_for(series: usize) -> Arc<SeriesCache> {
        Arc::new(SeriesCache::new(series * bytes(&key(0), LENGTH)))
    }

    fn key(number: u32) -> Key {
        number.to_le_bytes().into()
    }

    /// How many of these series were found, and how many recorded.
    fn run(cache: &Arc<SeriesCache>, numbers: impl IntoIterator<Item = u32>) -> (usize, usize) {
        let (mut found, mut recorded) = (0, 0);
        for number in numbers {
            let values: Arc<[f64]> = [number.into(); LENGTH].into();
            match cache.look_up(key(number), LENGTH) {
                Lookup::Found(kept) => found += usize::from(kept == values),
                Lookup::Wanted(reservation) => {
                    reservation.fill(values);
                    recorded += 1;
                }
                Lookup::Unwanted => {}
            }
        }
        (found, recorded)
    }

    #[test]
    fn recordings_count_against_the_cap_until_they_end() {
        let cache = with_room_for(2);
        let reservations = [1, 1].map(|number| cache.look_up(key(number), LENGTH));
        assert_eq!(run(&cache, [2, 2, 2]), (0, 0));
        drop(reservations);
        assert_eq!(run(&cache, [2, 3, 2, 3]), (2, 2));
    }

    #[test]
    fn a_full_cache_takes_only_what_is_wanted_again() {
        let cache = with_room_for(10);
        assert_eq!(run(&cache, 100..200), (0, 10));
        assert_eq!(run(&cache, (0..15).cycle().take(30)), (0, 10));
        assert_eq!(run(&cache, (0..15).cycle().take(60)), (40, 0));
        assert_eq!(cache.0.lock().unwrap().series.len(), 10);
    }
}
