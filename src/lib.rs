//! Backtests TradingView Pine Script on your own bars, as compiled Rust.
//!
//! The interfaces that stay the same from release to release are the command line, the JSON
//! report, the MCP tools and the Python package. This library exposes only [`main`].

mod backtest;
mod bars;
mod build;
mod chart;
mod cli;
mod container;
mod digest;
mod error;
mod exchange;
mod files;
mod findings;
mod html;
mod instrument;
mod json;
mod market;
mod mcp;
mod parity;
mod report;
mod research;
mod serve;
mod sweep;
mod task;

pub use cli::main;
