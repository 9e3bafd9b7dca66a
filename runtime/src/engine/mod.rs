//! Runs a compiled script as a child process of `pineforge`.
//!
//! The parent sends a market and then any number of jobs ([`protocol`]). Each job goes to a worker thread,
//! whose driver runs the script and the broker over the bars. A [`live`] run instead goes on as updates come,
//! and a [`portfolio`] runs several scripts or markets on one account.

#[cfg(any(test, feature = "scripts"))]
mod charts;
#[cfg(any(test, feature = "scripts"))]
mod driver;
mod job;
pub mod live;
pub mod portfolio;
pub mod protocol;
#[cfg(any(test, feature = "scripts"))]
mod run;
#[cfg(any(test, feature = "scripts"))]
mod server;
#[cfg(test)]
mod sharing_tests;
#[cfg(any(test, feature = "scripts"))]
mod simulation;
#[cfg(feature = "source")]
pub mod source;
#[cfg(any(test, feature = "scripts"))]
mod stall;
#[cfg(test)]
mod tests;

#[cfg(any(test, feature = "scripts"))]
pub use driver::CompiledScript;
pub use job::{FailedLeg, Handover, Job, JobFailure, JobOutput};
#[cfg(any(test, feature = "scripts"))]
pub use server::{serve, serve_scripts};

pub use crate::script::input::InputValue;
pub use crate::script::watchdog::{FailureCause, Limits};
