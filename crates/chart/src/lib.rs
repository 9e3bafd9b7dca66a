//! A chart that assistants and programs can read and change.
//!
//! A [`ChartDataSource`] is either the [`local`] chart, which runs Pine itself, or the chart in TradingView
//! [`desktop`]. [`analysis`] describes a chart's bars, `picture` draws the local chart, [`session`] stores a chart,
//! and [`reply`] formats values for tool replies.

pub mod analysis;
pub mod desktop;
pub mod local;
mod picture;
pub mod reply;
pub mod session;
pub mod shape;
mod shared;
pub mod source;
pub mod style;

use pineforge_base::error::Error;

pub use local::{LocalChart, during_replay, ends_early};
pub use session::ChartSession;
pub use shared::SharedChart;
pub use source::ChartDataSource;

/// The error for a `feature` that the source lacks: a tool, or an argument of one.
pub fn unsupported(feature: &str) -> Error {
    Error::input("unsupported_by_source", format!("{feature} is not available on this chart's source"))
        .hint("docs/chart.md lists what the local chart and TradingView Desktop each offer")
}
