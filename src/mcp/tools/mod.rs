//! The tools other than the chart's, with one module for each subject.

mod backtest;
mod coverage;
mod engine;
mod exchange;
mod grid;
mod parity;
mod research;
mod script;

use pineforge_mcp::Tool;

use crate::compat::image;

pub fn all() -> impl Iterator<Item = Tool> {
    let tables = [
        script::tools,
        backtest::tools,
        grid::tools,
        parity::tools,
        research::tools,
        exchange::tools,
        coverage::tools,
        engine::tools,
        image::tools,
    ];
    tables.into_iter().flat_map(|table| table())
}
