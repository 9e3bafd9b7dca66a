//! The lowest layer: values, maths, calendars, bars and the heap's storage.

#[macro_use]
pub mod failure;

pub mod color;
pub mod heap;
pub mod history;
pub mod market;
pub mod math;
pub mod ops;
pub mod site;
pub mod sort;
pub mod time;
pub mod value;
pub mod var;

/// Tells the optimiser that a branch is seldom taken, without making what it calls slower.
#[cold]
#[inline]
pub(crate) fn cold_path() {}
