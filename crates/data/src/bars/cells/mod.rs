//! Numbers and times as exports and spreadsheets spell them.

mod number;
mod short_year;
mod stamp;
mod wall_clock;

pub use number::{DecimalMark, is_missing};
pub use short_year::is_year_first;
pub use stamp::{DAY, DateOrder, Spelling, Stamp, clock_time, format_time};
pub use wall_clock::WallClock;
