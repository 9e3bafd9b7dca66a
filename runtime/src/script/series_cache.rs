//! A least-recently-used cache of the series that a sweep's jobs share on one market, with a memory limit.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::{Arc, Mutex};

/// The memory charged for each entry, besides its values.
const ENTRY_OVERHEAD_BYTES: usize = 160;
const MAX_REMEMBERED_MISSES: usize = 1 << 16;

/// Identifies a series: a hash of everything that its values depend on.
pub type SeriesKey = u128;

/// The series cache, and the settings of one job that go into its keys.
pub(crate) struct SeriesSharing {
    pub cache: Arc<SeriesCache>,
    pub bars: Range<usize>,
    pub now: i64,
}

pub(crate) struct SeriesCache(Mutex<CacheState>);

/// The contents of the cache. Every time in it is a value of `clock`.
#[derive(Default)]
struct CacheState {
    /// Each series' time of last use, and its values.
    series: HashMap<SeriesKey, (u64, Arc<Vec<f64>>)>,
    by_last_use: BTreeMap<u64, SeriesKey>,
    /// The time at which each series last missed.
    misses: HashMap<SeriesKey, u64>,
    free_bytes: usize,
    /// A logical clock, which advances on each look-up and each insertion.
    clock: u64,
}

pub enum CacheLookup {
    Hit(Arc<Vec<f64>>),
    /// The series is not cached, and the caller should record it.
    Reserved(CacheReservation),
    /// The series is not cached, and there is no room for it.
    NotReserved,
}

/// Memory set aside for a series that is being recorded. It is given back unless it is filled.
pub struct CacheReservation {
    cache: Arc<SeriesCache>,
    key: SeriesKey,
    bytes: usize,
}

fn entry_bytes(length: usize) -> usize {
    ENTRY_OVERHEAD_BYTES + length * size_of::<f64>()
}

impl SeriesCache {
    pub fn new(capacity_bytes: usize) -> Self {
        Self(Mutex::new(CacheState { free_bytes: capacity_bytes, ..CacheState::default() }))
    }

    /// Looks for a series of `length` values. If it is missing and `may_record`, reserves room for it at once if it
    /// `is_costly`, and otherwise only if another job has missed it before.
    pub fn look_up(
        self: &Arc<Self>,
        key: SeriesKey,
        length: usize,
        may_record: bool,
        is_costly: bool,
    ) -> CacheLookup {
        let Ok(mut state) = self.0.lock() else { return CacheLookup::NotReserved };
        state.clock += 1;
        let bytes = entry_bytes(length);
        match state.get_and_mark_used(&key) {
            Some(values) => CacheLookup::Hit(values),
            None if may_record && state.reserve(key, bytes, is_costly) => {
                CacheLookup::Reserved(CacheReservation { cache: self.clone(), key, bytes })
            }
            None => CacheLookup::NotReserved,
        }
    }
}

impl CacheState {
    fn get_and_mark_used(&mut self, key: &SeriesKey) -> Option<Arc<Vec<f64>>> {
        let (last_use, values) = self.series.get_mut(key)?;
        let key = self.by_last_use.remove(last_use)?;
        *last_use = self.clock;
        self.by_last_use.insert(self.clock, key);
        Some(values.clone())
    }

    /// Sets `bytes` aside for a series, evicting others if need be, and returns whether it could.
    ///
    /// A series evicts only entries that have not been used since its own previous miss. So a series that only
    /// one job needs evicts nothing. And when jobs cycle through more series than fit, some stay cached, where
    /// plain LRU would evict each just before its next use.
    fn reserve(&mut self, key: SeriesKey, bytes: usize, is_costly: bool) -> bool {
        if self.misses.len() >= MAX_REMEMBERED_MISSES {
            self.misses.clear();
        }
        let previous_miss = self.misses.insert(key, self.clock).unwrap_or(0);
        if previous_miss == 0 && !is_costly {
            return false;
        }
        while self.free_bytes < bytes {
            let Some(oldest) = self.by_last_use.first_entry().filter(|used| *used.key() < previous_miss)
            else {
                return false;
            };
            if let Some((_, values)) = self.series.remove(&oldest.remove()) {
                self.free_bytes += entry_bytes(values.len());
            }
        }
        self.free_bytes -= bytes;
        true
    }
}

impl CacheReservation {
    /// Stores the recorded series in the reserved memory.
    pub fn fill(mut self, values: Arc<Vec<f64>>) {
        let Ok(mut state) = self.cache.0.lock() else { return };
        // Another thread may have recorded the same series meanwhile.
        if !state.series.contains_key(&self.key) {
            state.clock += 1;
            let clock = state.clock;
            state.series.insert(self.key, (clock, values));
            state.by_last_use.insert(clock, self.key);
            self.bytes = 0;
        }
    }
}

impl Drop for CacheReservation {
    fn drop(&mut self) {
        if let Ok(mut state) = self.cache.0.lock() {
            state.free_bytes += self.bytes;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LENGTH: usize = 100;

    fn cache_with_capacity(series: usize) -> Arc<SeriesCache> {
        Arc::new(SeriesCache::new(series * entry_bytes(LENGTH)))
    }

    /// Looks up each series, and records it if the cache asks. Returns the numbers of hits and of recordings.
    fn look_up_all(cache: &Arc<SeriesCache>, numbers: impl IntoIterator<Item = u32>) -> (usize, usize) {
        let (mut hits, mut recorded) = (0, 0);
        for number in numbers {
            let values = Arc::new(vec![number.into(); LENGTH]);
            match cache.look_up(number.into(), LENGTH, true, true) {
                CacheLookup::Hit(cached) => hits += usize::from(cached == values),
                CacheLookup::Reserved(reservation) => {
                    reservation.fill(values);
                    recorded += 1;
                }
                CacheLookup::NotReserved => {}
            }
        }
        (hits, recorded)
    }

    #[test]
    fn recordings_count_against_the_cap_until_they_end() {
        let cache = cache_with_capacity(2);
        let reservations = [1_u32, 1].map(|number| cache.look_up(number.into(), LENGTH, true, true));
        assert_eq!(look_up_all(&cache, [2, 2, 2]), (0, 0));
        drop(reservations);
        assert_eq!(look_up_all(&cache, [2, 3, 2, 3]), (2, 2));
    }

    #[test]
    fn a_full_cache_admits_only_series_that_miss_twice() {
        let cache = cache_with_capacity(10);
        assert_eq!(look_up_all(&cache, 100..200), (0, 10));
        assert_eq!(look_up_all(&cache, (0..15).cycle().take(30)), (0, 10));
        assert_eq!(look_up_all(&cache, (0..15).cycle().take(60)), (40, 0));
        assert_eq!(cache.0.lock().unwrap().series.len(), 10);
    }
}
