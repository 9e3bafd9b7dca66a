//! Tests whether a strategy's profit is likely to last.
//!
//! [`sweep`] runs a whole grid of parameters, and [`optimize()`] searches one. [`walk_forward`] trades the best
//! values on bars that the search has not seen. [`overfitting`] and `verdict` judge a profit against luck and
//! harsher fills, and [`lookahead`] checks that a script does not see later bars. [`results`] has their output
//! types. [`screen`] runs one script on many symbols, and picks among them with a sweep's formulas.
//!
//! A [`ParameterStudy`] is a strategy with the values to try and the criteria to rank by. Every result here follows
//! from the study and a seed, whatever the number of threads.

pub mod lookahead;
mod optimize;
pub mod overfitting;
mod ranges;
pub mod results;
pub mod screen;
mod search;
mod study;
pub mod sweep;
mod verdict;
pub mod walk_forward;

pub use optimize::optimize;
pub use search::{JournalFile, Method, SearchOptions};
pub use study::{ParameterStudy, StudyRequest};

/// Formats a share out of 1 as a whole percentage.
pub fn format_share(share: f64) -> String {
    format!("{}%", (share * 100.0).round())
}

/// Returns the value below which `share` of the `sorted` values lie, by linear interpolation. `sorted` must not be
/// empty.
fn percentile(sorted: &[f64], share: f64) -> f64 {
    let position = share * (sorted.len() - 1) as f64;
    let (below, above) = (sorted[position.floor() as usize], sorted[position.ceil() as usize]);
    below + (above - below) * position.fract()
}
