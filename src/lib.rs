//! Backtests TradingView Pine Script on your own bars, as compiled Rust.
//!
//! The interfaces that stay the same from release to release are the command line, the JSON
//! report, the MCP tools and the Python package. This library exposes only [`main`].

mod cli;
mod compat;
mod lsp;
mod mcp;
mod portfolio_file;
mod python;
mod report;

pub use cli::main;
