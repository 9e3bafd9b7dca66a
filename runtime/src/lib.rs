//! What strategies compiled by `pineforge` link against: series, indicators, collections, time,
//! requests, drawings and the broker.
//!
//! This crate has no stable API. It changes together with the code generator, and every generated
//! crate is built against the copy that came with the `pineforge` binary that wrote it.
#![doc(hidden)]
#![forbid(unsafe_code)]

#[macro_use]
pub mod failure;

pub mod broker;
pub mod color;
pub mod context;
pub mod drawing;
pub mod engine;
pub mod heap;
pub mod history;
mod input;
pub mod market;
pub mod math;
pub mod ops;
pub mod output;
pub mod prelude;
pub mod request;
pub mod ta;
#[cfg(test)]
mod testing;
pub mod text;
pub mod ticker;
pub mod time;
pub mod timeframe;
pub mod value;
pub mod var;

pub use broker::builtins as strategy;
use engine::{shared, watch};

/// Tells the optimiser that a branch is seldom taken, without making what it calls slower.
#[cold]
#[inline]
fn seldom() {}
