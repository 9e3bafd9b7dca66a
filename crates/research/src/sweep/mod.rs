//! Runs a script on many combinations of its inputs and settings.
//!
//! A [`Space`] holds the values to try, and [`Criteria`] filter and rank the results. A [`Plan`] orders the
//! combinations, [`Sweep`] runs them for every front end, and [`Standings`] keeps the best. `store` writes the rows
//! to a file that can be resumed, or merged with other shards.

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
pub use driver::{Sweep, SweepOptions, SweepOutput};
pub use figures::{Metric, MetricValues};
pub use plan::{ChartSpec, Combination, Plan, Shard, SweepResult};
pub use space::{AxisKind, GridPoint, ParameterAxis, Space};
pub use standings::{Conclusion, RankedResult, Standings, failed_runs};
pub use store::{ShardFiles, SweepFile, mixed_releases};
pub use values::AxisValues;
