//! The tools of the MCP server, which `pineforge_mcp` serves.
//!
//! `tools` holds those for scripts and backtests, and `chart` those that need a chart.

pub mod arguments;
pub mod chart;
mod delivery;
pub mod instructions;
mod report_files;
mod tools;

pub use tools::all as tools;
