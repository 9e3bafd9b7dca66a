//! Lets several indicators of one kind advance side by side. Each step waits for the one before, so together they take
//! little longer than one alone.

/// The bars that are computed between two checks.
pub const BATCH: usize = 32;
pub type Batch = [f64; BATCH];

/// An indicator that depends on its own last value.
pub trait Recurrence: Clone + 'static {
    fn of_length(bars: usize) -> Self;

    fn next_value(&mut self, source: f64) -> f64;

    /// Like [`Self::next_value`] for each source. Returns false if the attempt to be quicker than that was wasted.
    fn next_batch<const N: usize>(
        lanes: &mut [Self; N],
        sources: [&Batch; N],
        results: [&mut Batch; N],
    ) -> bool;

    #[inline(never)]
    fn next_values(&mut self, sources: &[f64], results: &mut [f64]) {
        results.iter_mut().zip(sources).for_each(|(result, &source)| *result = self.next_value(source));
    }
}
