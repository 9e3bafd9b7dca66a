//! What a finished run is turned into: the JSON report, the terminal's summary and CSV files.

pub mod command;
pub mod csv;
pub mod html;
pub mod interface;
pub mod json;
pub mod overview;
pub mod parity;
pub mod research;
pub mod summary;
pub mod sweep;
mod tester;
