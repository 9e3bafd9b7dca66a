//! Runs a compiled script as a child process of `pineforge`.
//!
//! The parent sends a market and then any number of jobs ([`protocol`]). Each job goes to a
//! worker thread, whose driver takes the script and the broker over the bars.

mod charts;
mod driver;
mod job;
pub mod protocol;
mod series_cache;
mod server;
mod shared;
mod simulation;
#[cfg(feature = "source")]
pub mod source;
#[cfg(test)]
mod tests;
mod watch;

pub use job::{Cause, Failure, Handover, InputValue, Job, Limits, Outcome};
pub use server::serve;
pub use shared::Shared;
pub(crate) use shared::Sharing;
pub(crate) use watch::Watch;
