//! Runs a compiled script as a child process of `pineforge`.
//!
//! The parent sends a market and then any number of jobs ([`protocol`]). Each job goes to a worker thread,
//! whose driver runs the script and the broker over the bars.

mod charts;
mod driver;
mod job;
pub mod protocol;
mod run;
mod server;
mod simulation;
#[cfg(feature = "source")]
pub mod source;
mod stall;
#[cfg(test)]
mod tests;

pub use job::{Handover, Job, JobFailure, JobOutput};
pub use server::serve;

pub use crate::script::input::InputValue;
pub use crate::script::watchdog::{FailureCause, Limits};
