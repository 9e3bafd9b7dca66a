//! Reads the column metadata that pandas stores in a Parquet or Feather file.

use jiff::tz::Offset;
use pineforge_base::error::Result;
use pineforge_runtime::time::civil::DAY;

use super::columns::{ColumnData, MISSING, TimeKind};
use crate::bars::io_error;

pub struct PandasMetadata(Vec<serde_json::Value>);

impl PandasMetadata {
    pub fn parse(json: Option<&String>) -> Self {
        let columns = |json: &String| {
            serde_json::from_str::<serde_json::Value>(json).ok()?.get("columns")?.as_array().cloned()
        };
        Self(json.and_then(columns).unwrap_or_default())
    }

    pub fn timezone(&self) -> Option<String> {
        self.0.iter().find_map(|column| column["metadata"]["timezone"].as_str()).map(str::to_owned)
    }

    /// Turns a column of periods, which pandas stores as counts since 1970, into the times at which they begin.
    pub fn convert_periods(&self, name: &str, cells: ColumnData) -> Result<ColumnData> {
        let kind = self
            .0
            .iter()
            .find(|column| column["field_name"] == name)
            .and_then(|column| column["numpy_type"].as_str());
        let (Some(unit), ColumnData::Integers(counts)) =
            (kind.and_then(|kind| kind.strip_prefix("period[")), &cells)
        else {
            return Ok(cells);
        };
        fn month(count: i64) -> Option<i64> {
            let first = jiff::civil::Date::new(
                (1970 + count.div_euclid(12)).try_into().ok()?,
                count.rem_euclid(12) as i8 + 1,
                1,
            );
            Some(Offset::UTC.to_timestamp(first.ok()?.into()).ok()?.as_millisecond())
        }
        let start: fn(i64) -> Option<i64> =
            match unit.trim_start_matches(char::is_numeric).trim_end_matches(']') {
                "s" | "S" => |count| count.checked_mul(1000),
                "min" | "T" => |count| count.checked_mul(60_000),
                "h" | "H" => |count| count.checked_mul(3_600_000),
                "D" => |count| count.checked_mul(DAY),
                // pandas' week 0 begins on Monday 22 December 1969, ten days before 1970.
                "W-SUN" => |count| count.checked_mul(7 * DAY)?.checked_sub(10 * DAY),
                "M" => month,
                "Q-DEC" => |count| month(count.checked_mul(3)?),
                other => {
                    let message = format!("the column `{name}` holds periods of `{other}`");
                    return Err(io_error(message).hint("save the frame after `to_timestamp()`"));
                }
            };
        Ok(ColumnData::Times(
            counts.iter().map(|&count| start(count).unwrap_or(MISSING)).collect(),
            TimeKind::Wall,
        ))
    }
}
