//! The runtime's third layer: a running script's [`Context`](context::Context), and the built-ins that need it.

pub mod barstate;
#[cfg(any(test, feature = "scripts"))]
pub mod collections;
pub mod columns;
pub mod context;
pub mod deferred;
pub mod drawing;
#[cfg(any(test, feature = "scripts"))]
pub mod explain;
pub mod input;
pub mod output;
pub mod request;
pub mod series_cache;
#[cfg(any(test, feature = "scripts"))]
pub mod signals;
pub mod skipping;
pub mod slow_call;
pub mod strategy;
pub mod syminfo;
#[cfg(test)]
mod testing;
pub mod text;
pub mod ticker;
pub mod time;
pub mod timeframe;
pub mod watchdog;
