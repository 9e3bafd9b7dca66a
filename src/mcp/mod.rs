//! The tools of the MCP server, which `pineforge_mcp` serves.
//!
//! `tools` holds those for scripts and backtests, and `chart` those that need a chart. `groups` chooses among them.

pub mod arguments;
pub mod chart;
mod delivery;
pub mod groups;
pub mod instructions;
mod report_files;
mod tools;

pub use tools::in_groups as tools;
