//! A least-recently-used cache of the series that a sweep's jobs share on one market, with a memory limit.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::{Arc, Mutex};

/// The memory charged for each entry, besides its values.
const ENTRY_OVERHEAD_BYTES: usize = 160;
const MAX_REMEMBERED_MISSES: usize = 1 << 16;

/// A hash of everything that a series' values depend on.
type SeriesKey = u128;

/// A series, and how much of it a job needs.
#[derive(Clone, Copy)]
pub struct SeriesId {
    pub key: SeriesKey,
    pub bars: usize,
    /// The number of values that hold those bars.
    pub length: usize,
}

/// The caches, and the settings of one job that go into their keys.
pub(crate) struct SeriesSharing {
    pub cache: Arc<SeriesCache>,
    /// The flags that were computed for the job's batch, and that go with it.
    pub batch_flags: Arc<SeriesCache>,
    /// Tells apart the markets that have used `cache`.
    pub market_serial: u64,
    pub bars: Range<usize>,
    pub now: i64,
}

struct CachedSeries {
    last_use: u64,
    bars: usize,
    values: Arc<Vec<f64>>,
}

pub(crate) struct SeriesCache(Mutex<CacheState>);

/// The contents of the cache. Every time in it is a value of `clock`.
#[derive(Default)]
struct CacheState {
    series: HashMap<SeriesKey, CachedSeries>,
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
    id: SeriesId,
    bytes: usize,
}

fn entry_bytes(length: usize) -> usize {
    ENTRY_OVERHEAD_BYTES + length * size_of::<f64>()
}

impl SeriesCache {
    pub fn new(capacity_bytes: usize) -> Self {
        Self(Mutex::new(CacheState { free_bytes: capacity_bytes, ..CacheState::default() }))
    }

    pub fn get(&self, id: SeriesId) -> Option<Arc<Vec<f64>>> {
        let state = self.0.lock().ok()?;
        state.series.get(&id.key).filter(|cached| cached.bars >= id.bars).map(|cached| cached.values.clone())
    }

    /// Looks for a series. If it is missing and `may_record`, reserves room for it at once if it `is_costly`, and
    /// otherwise only if another job has missed it before.
    pub fn look_up(self: &Arc<Self>, id: SeriesId, may_record: bool, is_costly: bool) -> CacheLookup {
        let Ok(mut state) = self.0.lock() else { return CacheLookup::NotReserved };
        state.clock += 1;
        let bytes = entry_bytes(id.length);
        match state.get_and_mark_used(id) {
            Some(values) => CacheLookup::Hit(values),
            None if may_record && state.reserve(id.key, bytes, is_costly) => {
                CacheLookup::Reserved(CacheReservation { cache: self.clone(), id, bytes })
            }
            None => CacheLookup::NotReserved,
        }
    }
}

impl CacheState {
    fn get_and_mark_used(&mut self, id: SeriesId) -> Option<Arc<Vec<f64>>> {
        let cached = self.series.get_mut(&id.key).filter(|cached| cached.bars >= id.bars)?;
        self.by_last_use.remove(&cached.last_use);
        cached.last_use = self.clock;
        self.by_last_use.insert(self.clock, id.key);
        Some(cached.values.clone())
    }

    fn remove(&mut self, key: SeriesKey) {
        if let Some(cached) = self.series.remove(&key) {
            self.by_last_use.remove(&cached.last_use);
            self.free_bytes += entry_bytes(cached.values.len());
        }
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
            match self.by_last_use.first_key_value() {
                Some((&last_use, &oldest)) if last_use < previous_miss => self.remove(oldest),
                _ => return false,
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
        let SeriesId { key, bars, .. } = self.id;
        // Another thread may have recorded as much of the same series meanwhile.
        if state.series.get(&key).is_none_or(|cached| cached.bars < bars) {
            state.remove(key);
            state.clock += 1;
            let last_use = state.clock;
            state.series.insert(key, CachedSeries { last_use, bars, values });
            state.by_last_use.insert(last_use, key);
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

    fn id(number: u32) -> SeriesId {
        SeriesId { key: number.into(), bars: LENGTH, length: LENGTH }
    }

    /// Looks up each series, and records it if the cache asks. Returns the numbers of hits and of recordings.
    fn look_up_all(cache: &Arc<SeriesCache>, numbers: impl IntoIterator<Item = u32>) -> (usize, usize) {
        let (mut hits, mut recorded) = (0, 0);
        for number in numbers {
            let values = Arc::new(vec![number.into(); LENGTH]);
            match cache.look_up(id(number), true, true) {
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
        let reservations = [1_u32, 1].map(|number| cache.look_up(id(number), true, true));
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
