//! Lines up the extra columns of the input bars with the chart's bars.

use pineforge_base::error::{Result, invalid};
use pineforge_runtime::market::{Bar, DatedSeries, Feed, Timeframe, aggregate};
use pineforge_runtime::sort::CompactSort;

/// A series for each of `names`, as `Market::columns` holds them. `columns` have a value for each bar of `input`.
pub fn on_chart(
    names: &[String],
    columns: &[Vec<f64>],
    input: &Feed,
    timeframe: Timeframe,
) -> Result<Vec<DatedSeries>> {
    let mut all_series = Vec::new();
    for (name, values) in names.iter().zip(columns) {
        if values.iter().all(|value| value.is_nan()) {
            return Err(invalid("column", format!("the column `{name}` holds no number on these bars")));
        }
        // As closes, the values go through the very aggregation that made the chart. So a chart's bar gets
        // the value of its last row, and never that of a row after its close, such as one after hours.
        let bars = input.bars.iter().zip(values).map(|(bar, &close)| Bar { close, ..*bar }).collect();
        let mut feed = Feed { instrument: input.instrument.clone(), timeframe: input.timeframe, bars };
        if timeframe != input.timeframe {
            feed = aggregate(&feed, timeframe).map_err(|message| invalid("script_tf", message))?;
        }
        let points = feed.bars.iter().map(|bar| (bar.time, bar.close)).collect();
        all_series.push(DatedSeries { name: name.clone(), points });
    }
    // The order in which they were asked for must not change the market's digest.
    all_series.compact_sort_by(|a, b| a.name.cmp(&b.name));
    all_series.dedup_by(|a, b| a.name == b.name);
    Ok(all_series)
}
