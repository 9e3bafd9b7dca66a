//! Presents results: as text for the terminal, and as JSON, CSV and web pages.

pub mod command;
pub mod csv;
pub mod explain;
pub mod html;
pub mod interface;
pub mod live;
pub mod overview;
pub mod parity;
mod portfolio;
pub mod research;
pub mod screen;
pub mod summary;
pub mod sweep;
mod tester;
