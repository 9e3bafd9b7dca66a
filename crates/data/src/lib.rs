//! Turns files and exchanges into the market that a script runs on.
//!
//! `bars` reads files, `instrument` describes a symbol, `exchange` downloads, and `market` puts these together.

pub mod bars;
pub mod exchange;
pub mod instrument;
pub mod market;
