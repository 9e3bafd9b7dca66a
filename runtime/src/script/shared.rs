//! Series that one job of a sweep records, and that later jobs replay instead of computing them again.

use std::sync::Arc;

use super::series_cache::{CacheLookup, CacheReservation, SeriesCache, SeriesKey};
use crate::script::context::Context;
use crate::script::input::InputValue;

/// The state of a call site whose value depends only on the bars and on some inputs.
#[derive(Clone, Default)]
pub struct SharedSeries {
    /// The values of every bar, if an earlier job recorded them. Otherwise it is empty.
    replayed: Arc<[f64]>,
    /// False until the cache has been asked, and while recording.
    is_done_with_cache: bool,
    recording: Recording,
}

/// The values recorded so far, and the memory reserved for them in the cache.
#[derive(Default)]
struct Recording(Option<Box<(Vec<f64>, CacheReservation)>>);

/// A snapshot of a script does not record: only the original owns the reservation.
impl Clone for Recording {
    fn clone(&self) -> Self {
        Self(None)
    }
}

impl SharedSeries {
    /// Returns this bar's value, replayed from the cache or else from `compute`. `series` numbers the shared
    /// series within the script, and `inputs` lists the input slots that it reads.
    #[inline(always)]
    pub fn get(
        &mut self,
        series: u32,
        inputs: &[usize],
        cx: &mut Context,
        compute: impl FnOnce(&mut Context) -> f64,
    ) -> f64 {
        if let Some(&value) = self.replayed.get(cx.frame.index) {
            return value;
        }
        let value = compute(cx);
        if !self.is_done_with_cache {
            self.look_up_or_record(&[value], series, inputs, cx);
        }
        value
    }

    /// Like [`Self::get`], for a call that returns a tuple.
    #[inline(always)]
    pub fn get_all<const N: usize>(
        &mut self,
        series: u32,
        inputs: &[usize],
        cx: &mut Context,
        compute: impl FnOnce(&mut Context) -> [f64; N],
    ) -> [f64; N] {
        if let Some(&values) = self.replayed.as_chunks().0.get(cx.frame.index) {
            return values;
        }
        let values = compute(cx);
        if !self.is_done_with_cache {
            // A copy, so that `values` can stay in registers when this branch is not taken.
            self.look_up_or_record(&{ values }, series, inputs, cx);
        }
        values
    }

    /// Looks the series up on the first bar. If the cache reserves room for it, records each bar's `values` and
    /// stores them after the last bar. The recording is abandoned if a bar is skipped or repeated.
    #[cold]
    #[inline(never)]
    fn look_up_or_record(&mut self, values: &[f64], series: u32, inputs: &[usize], cx: &Context) {
        let (bar, total_values) = (cx.frame.index, cx.frame.feed.bars.len() * values.len());
        if let (None, Some(sharing), 0) = (&self.recording.0, &cx.sharing, bar) {
            match sharing.cache.look_up(sharing.key(series, inputs), total_values) {
                CacheLookup::Hit(cached) => self.replayed = cached,
                CacheLookup::Reserved(reservation) => {
                    self.recording.0 = Some(Box::new((Vec::with_capacity(total_values), reservation)))
                }
                CacheLookup::NotReserved => {}
            }
        }
        if let Some((recorded, _)) = self.recording.0.as_deref_mut()
            && recorded.len() == bar * values.len()
        {
            values.iter().for_each(|&value| recorded.push(value));
            if recorded.len() < total_values {
                return;
            }
        }
        if let Some((recorded, reservation)) = self.recording.0.take().map(|recording| *recording)
            && recorded.len() == total_values
        {
            reservation.fill(recorded.into());
        }
        self.is_done_with_cache = true;
    }
}

/// The series cache, and the settings of one job that go into its keys.
pub(crate) struct SeriesSharing {
    pub cache: Arc<SeriesCache>,
    pub inputs: Vec<InputValue>,
    /// The first bar and the end of the job's range.
    pub bars: (usize, usize),
    pub now: i64,
}

impl SeriesSharing {
    fn key(&self, series: u32, inputs: &[usize]) -> SeriesKey {
        let values: Vec<_> = inputs.iter().map(|&slot| &self.inputs[slot]).collect();
        postcard::to_stdvec(&(series, self.bars, self.now, values)).expect("plain data always encodes").into()
    }
}
