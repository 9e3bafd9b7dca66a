//! What a finished run is turned into: the JSON report, the terminal's summary and CSV files.

pub mod command;
pub mod csv;
pub mod fingerprint;
pub mod format;
pub mod interface;
pub mod json;
pub mod summary;
mod tester;
