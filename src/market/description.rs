//! What was loaded, for reports.

use std::collections::BTreeMap;

use pineforge_runtime::market::{Feed, Series, Ticker, Timeframe};
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::BarSource;
use crate::bars::cells::DAY;
use crate::instrument::{InstrumentSpec, Layers, Origin};
use crate::report::format::Clock;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Description {
    /// The path or symbol that the bars came from.
    pub source: String,
    /// The instrument in effect, with every key that matters filled in.
    pub instrument: InstrumentSpec,
    /// Where each of its values came from.
    pub origins: BTreeMap<String, Origin>,
    #[serde(serialize_with = "in_pine", deserialize_with = "from_pine")]
    pub input_timeframe: Timeframe,
    /// The chart's, which is coarser if the bars were aggregated.
    #[serde(serialize_with = "in_pine", deserialize_with = "from_pine")]
    pub timeframe: Timeframe,
    /// The bars in the range asked for, before aggregation.
    pub input_bars: usize,
    pub bars: usize,
    /// When the first and the last input bar open, in Unix milliseconds.
    pub first_time: i64,
    pub last_time: i64,
    pub heikin_ashi: bool,
    pub feeds: Vec<FeedDescription>,
    pub fx: Option<FeedDescription>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FeedDescription {
    pub symbol: String,
    pub source: String,
    /// Absent for dated values, as is `instrument`.
    pub timeframe: Option<String>,
    pub rows: usize,
    pub instrument: Option<InstrumentSpec>,
}

fn in_pine<S: Serializer>(timeframe: &Timeframe, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(timeframe)
}

fn from_pine<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Timeframe, D::Error> {
    String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
}

impl Description {
    /// From the first bar to the last.
    pub fn years(&self) -> f64 {
        (self.last_time - self.first_time) as f64 / (365.25 * DAY as f64)
    }

    pub fn clock(&self) -> Clock {
        Clock::new(self.instrument.timezone.as_deref().unwrap_or_default())
    }

    pub(super) fn new(source: &BarSource, input: &Feed, chart: &Feed, layers: &Layers) -> Self {
        Self {
            source: source.to_string(),
            instrument: (&chart.instrument).into(),
            origins: layers.origins().into_iter().map(|(key, origin)| (key.into(), origin)).collect(),
            input_timeframe: input.timeframe,
            timeframe: chart.timeframe,
            input_bars: input.bars.len(),
            bars: chart.bars.len(),
            first_time: input.bars[0].time,
            last_time: input.bars[input.bars.len() - 1].time,
            heikin_ashi: false,
            feeds: Vec::new(),
            fx: None,
        }
    }
}

impl FeedDescription {
    pub(super) fn of_feed(feed: &Feed, source: &BarSource) -> Self {
        Self {
            symbol: feed.instrument.tickerid.clone(),
            source: source.to_string(),
            timeframe: Some(feed.timeframe.to_string()),
            rows: feed.bars.len(),
            instrument: Some((&feed.instrument).into()),
        }
    }

    pub(super) fn of_series(series: &Series, source: &BarSource) -> Self {
        let (symbol, rows) = (series.name.clone(), series.points.len());
        Self { symbol, source: source.to_string(), timeframe: None, rows, instrument: None }
    }

    pub(super) fn is_same(&self, other: &Self) -> bool {
        let (ours, theirs) = (Ticker::parse(&self.symbol), Ticker::parse(&other.symbol));
        self.timeframe == other.timeframe
            && ours.is_same_symbol(&theirs)
            && ours.modifiers == theirs.modifiers
    }
}
