//! The tools other than the chart's, with one module for each subject.

mod backtest;
mod coverage;
mod engine;
mod exchange;
mod grid;
mod parity;
mod research;
mod saved;
mod script;

use pineforge_mcp::Tool;

use crate::compat::image;

pub fn all() -> impl Iterator<Item = Tool> {
    // backtest_pine comes first, since shared arguments are described only where they first appear.
    let tables = [
        backtest::tools,
        script::tools,
        grid::tools,
        parity::tools,
        research::tools,
        saved::tools,
        exchange::tools,
        coverage::tools,
        engine::tools,
        image::tools,
    ];
    tables.into_iter().flat_map(|table| table())
}
