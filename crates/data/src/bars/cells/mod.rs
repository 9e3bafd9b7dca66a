//! Parses numbers and times as exports and spreadsheets write them.

mod number;
mod short_year;
mod stamp;
mod wall_clock;

pub use number::{DecimalMark, is_missing};
pub use short_year::is_year_first;
pub use stamp::{DateOrder, DateOrderClue, ParsedTime, format_time, parse_time_of_day};
pub use wall_clock::WallClock;
