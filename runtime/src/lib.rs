//! The library that strategies compiled by `pineforge` link against: series, indicators, collections, time,
//! requests, drawings and the broker.
//!
//! Each folder is a layer, and uses only those before it: `base`, `trading`, `script`, `engine`.
//!
//! This crate has no stable API. It changes together with the code generator, and every generated crate is
//! built against the copy that came with the `pineforge` binary that wrote it.
#![doc(hidden)]
#![cfg_attr(
    not(any(test, feature = "scripts")),
    allow(dead_code, unused_imports, reason = "only scripts use the rest")
)]

#[macro_use]
mod base;
pub mod engine;
#[cfg(any(test, feature = "scripts"))]
pub mod prelude;
mod script;
mod trading;

// `pineforge` and the transpiler use these modules. Generated code uses the prelude.
pub use base::{color, failure, heap, market, math, ops, site, sort, time, value};
pub use script::drawing::drawn as drawing;
pub use script::{output, text};
pub use trading::{broker, ta};
