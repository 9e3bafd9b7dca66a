//! Runs a script on many combinations of its inputs and settings.
//!
//! A [`Space`] holds the values to try, and [`Criteria`] say which results count and which are better.
//! [`Sweep`] takes these over a whole grid for every front end, and keeps the rows in a file that can be
//! resumed or merged with others.

mod charts;
mod criteria;
mod driver;
pub mod figures;
mod formula;
mod plan;
mod space;
mod standings;
mod store;
#[cfg(test)]
mod tests;
mod values;

pub use charts::{ChartSource, unequal_histories};
pub use criteria::Criteria;
pub use driver::{Sweep, SweepOptions, Swept};
pub use figures::{Figures, Metric};
pub use plan::{Chart, Combination, Plan, Row, Shard};
pub use space::{Axis, Kind, Point, Space};
pub use standings::{Conclusion, Leader, Standings, failed_runs};
pub use store::{Destination, Shards, mixed_releases};
pub use values::Values;
