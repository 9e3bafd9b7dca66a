//! Series that the jobs of a sweep compute once between them.

use std::sync::Arc;

use super::series_cache::{CacheReservation, Key, Lookup, SeriesCache};
use crate::script::context::Context;
use crate::script::input::InputValue;

/// The state of a call site whose value depends only on the bars and on some inputs.
#[derive(Clone, Default)]
pub struct SharedSeries {
    /// Every bar's values, if an earlier job left them.
    replayed: Arc<[f64]>,
    /// False until the cache has been asked, and while recording.
    settled: bool,
    recording: Recording,
}

/// The values so far, and their place in the cache.
#[derive(Default)]
struct Recording(Option<Box<(Vec<f64>, CacheReservation)>>);

/// A copy of a script leaves the recording to the original.
impl Clone for Recording {
    fn clone(&self) -> Self {
        Self(None)
    }
}

impl SharedSeries {
    /// This bar's value of `compute`, which is the script's shared series number `series` and reads the input slots `inputs`.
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
        if !self.settled {
            self.offer(&[value], series, inputs, cx);
        }
        value
    }

    /// The same for a tuple.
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
        if !self.settled {
            // A copy, so that `values` can stay in registers when this branch is not taken.
            self.offer(&{ values }, series, inputs, cx);
        }
        values
    }

    /// Asks the cache on the first bar, and records until the last if it had nothing.
    #[cold]
    #[inline(never)]
    fn offer(&mut self, values: &[f64], series: u32, inputs: &[usize], cx: &Context) {
        let (bar, all) = (cx.frame.index, cx.frame.feed.bars.len() * values.len());
        if let (None, Some(sharing), 0) = (&self.recording.0, &cx.sharing, bar) {
            match sharing.cache.look_up(sharing.key(series, inputs), all) {
                Lookup::Found(found) => self.replayed = found,
                Lookup::Wanted(reservation) => {
                    self.recording.0 = Some(Box::new((Vec::with_capacity(all), reservation)))
                }
                Lookup::Unwanted => {}
            }
        }
        if let Some((recorded, _)) = self.recording.0.as_deref_mut()
            && recorded.len() == bar * values.len()
        {
            values.iter().for_each(|&value| recorded.push(value));
            if recorded.len() < all {
                return;
            }
        }
        if let Some((recorded, reservation)) = self.recording.0.take().map(|recording| *recording)
            && recorded.len() == all
        {
            reservation.fill(recorded.into());
        }
        self.settled = true;
    }
}

/// One job's way into the cache.
pub(crate) struct Sharing {
    pub cache: Arc<SeriesCache>,
    pub inputs: Vec<InputValue>,
    /// The first bar and the end of the job's range.
    pub bars: (usize, usize),
    pub now: i64,
}

impl Sharing {
    fn key(&self, series: u32, inputs: &[usize]) -> Key {
        let values: Vec<_> = inputs.iter().map(|&slot| &self.inputs[slot]).collect();
        postcard::to_stdvec(&(series, self.bars, self.now, values)).expect("plain data always encodes").into()
    }
}
