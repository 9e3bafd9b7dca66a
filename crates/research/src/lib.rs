//! Tells whether a strategy is real: searches, walk-forward tests, overfitting and look-ahead.
//!
//! A [`Study`] is a strategy with the values to try and what counts as good.
//! Every result here follows from the study and a seed, whatever the number of threads.

pub mod lookahead;
mod optimize;
pub mod overfitting;
mod ranges;
pub mod results;
mod search;
mod study;
pub mod sweep;
mod verdict;
pub mod walk_forward;

pub use optimize::optimize;
pub use search::{JournalFile, Method, Search};
pub use study::{Study, StudyRequest};

/// A share out of 1, as a whole percentage.
pub fn share(share: f64) -> String {
    format!("{}%", (share * 100.0).round())
}

/// The value below which `share` of the `sorted` values lie. There must be at least one.
fn percentile(sorted: &[f64], share: f64) -> f64 {
    let place = share * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[place.floor() as usize], sorted[place.ceil() as usize]);
    below + (above - below) * place.fract()
}
