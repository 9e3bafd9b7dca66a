//! Describes the loaded market, for reports.

use std::collections::BTreeMap;
use std::sync::Arc;

use pineforge_base::format::{Clock, count};
use pineforge_runtime::market::{DatedSeries, Feed, Instrument, Ticker, Timeframe};
use pineforge_runtime::time::civil::DAY;
use serde::{Deserialize, Deserializer, Serialize, Serializer};

use super::actions::CorporateActions;
use super::input::BarInput;
use super::portfolio::LegDescription;
use super::{BarSource, LoadRecord};
use crate::instrument::{InstrumentSpec, ValueOrigin};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Description {
    /// The path or symbol that the bars came from.
    pub source: String,
    /// The instrument in effect, with every key that matters filled in.
    pub instrument: InstrumentSpec,
    /// The origin of each of the instrument's values.
    pub origins: BTreeMap<String, ValueOrigin>,
    /// The market in one line, and why it was recognised so.
    pub market: String,
    pub reasons: Vec<String>,
    /// The zone that was recognised for times with no zone, unless it is UTC.
    pub bars_timezone: Option<String>,
    #[serde(serialize_with = "serialize_timeframe", deserialize_with = "deserialize_timeframe")]
    pub input_timeframe: Timeframe,
    /// The chart's timeframe, which is coarser than the input's if the bars were aggregated.
    #[serde(serialize_with = "serialize_timeframe", deserialize_with = "deserialize_timeframe")]
    pub timeframe: Timeframe,
    /// The number of bars in the requested range, before aggregation.
    pub input_bars: usize,
    pub bars: usize,
    /// When the first and the last input bar open, in Unix milliseconds.
    pub first_time: i64,
    pub last_time: i64,
    pub heikin_ashi: bool,
    pub feeds: Vec<FeedDescription>,
    pub fx: Option<FeedDescription>,
    /// How the sources were read. Only a market that this process has loaded has it.
    #[serde(skip)]
    pub record: Option<Arc<LoadRecord>>,
    /// The legs of a portfolio, in the order of their markets.
    #[serde(skip)]
    pub legs: Arc<[LegDescription]>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct FeedDescription {
    pub symbol: String,
    pub source: String,
    /// The feed's timeframe. Like `instrument`, it is absent for dated values.
    pub timeframe: Option<String>,
    pub rows: usize,
    pub instrument: Option<InstrumentSpec>,
}

fn serialize_timeframe<S: Serializer>(timeframe: &Timeframe, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(timeframe)
}

fn deserialize_timeframe<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Timeframe, D::Error> {
    String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
}

impl Description {
    /// Returns the years from the first bar to the last.
    pub fn years(&self) -> f64 {
        (self.last_time - self.first_time) as f64 / (365.25 * DAY as f64)
    }

    pub fn origin(&self, key: &str) -> ValueOrigin {
        self.origins.get(key).copied().unwrap_or(ValueOrigin::Default)
    }

    pub fn clock(&self) -> Clock {
        Clock::new(self.instrument.timezone.as_deref().unwrap_or_default())
    }

    pub(super) fn new(
        source: &BarSource,
        input: &Feed,
        chart: &Feed,
        bar_input: &BarInput,
        actions: &CorporateActions,
    ) -> Self {
        let layers = &bar_input.layers;
        Self {
            source: source.to_string(),
            instrument: (&chart.instrument).into(),
            origins: layers.origins().into_iter().map(|(key, origin)| (key.into(), origin)).collect(),
            market: summary_line(&chart.instrument, bar_input, actions),
            reasons: bar_input.reasons.clone(),
            bars_timezone: bar_input.clock.clone(),
            input_timeframe: input.timeframe,
            timeframe: chart.timeframe,
            input_bars: input.bars.len(),
            bars: chart.bars.len(),
            first_time: input.bars[0].time,
            last_time: input.bars[input.bars.len() - 1].time,
            heikin_ashi: false,
            feeds: Vec::new(),
            fx: None,
            record: None,
            legs: Arc::default(),
        }
    }
}

/// Summarises the market in one line, such as `stock in USD, 0930-1600 America/New_York, 9 holidays, 4 dividends
/// (recognised from the bars)`.
fn summary_line(instrument: &Instrument, bar_input: &BarInput, actions: &CorporateActions) -> String {
    let Instrument { kind, currency, timezone, session, extended_session, pointvalue, .. } = instrument;
    let hours = match session.trim_end_matches(":23456") {
        "24x7" => "always open in",
        "0000-0000" => "weekdays in",
        hours => hours,
    };
    let priced = if bar_input.layers.origin("currency") == ValueOrigin::Default {
        kind.clone()
    } else {
        format!("{kind} in {currency}")
    };
    let mut parts = vec![priced, format!("{hours} {timezone}")];
    parts.extend((!extended_session.is_empty()).then(|| format!("extended to {extended_session}")));
    parts.extend((*pointvalue != 1.0).then(|| format!("point value {pointvalue}")));
    let counts = [
        (instrument.holidays.len(), "holiday"),
        (instrument.half_days.len(), "half day"),
        (actions.splits.len(), "split"),
        (actions.dividends.len(), "dividend"),
    ];
    parts.extend(
        counts.into_iter().filter(|&(number, _)| number > 0).map(|(number, noun)| count(number as u64, noun)),
    );
    let origin_text = match bar_input.layers.origin("session").max(bar_input.layers.origin("type")) {
        ValueOrigin::Default => " (assumed)",
        ValueOrigin::Inferred => " (recognised from the bars)",
        ValueOrigin::Catalogue => " (recognised from the symbol)",
        _ => "",
    };
    parts.join(", ") + origin_text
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

    pub(super) fn of_series(series: &DatedSeries, source: &BarSource) -> Self {
        let (symbol, rows) = (series.name.clone(), series.points.len());
        Self { symbol, source: source.to_string(), timeframe: None, rows, instrument: None }
    }

    pub(super) fn is_same_feed(&self, other: &Self) -> bool {
        let (ours, theirs) = (Ticker::parse(&self.symbol), Ticker::parse(&other.symbol));
        self.timeframe == other.timeframe
            && ours.is_same_symbol(&theirs)
            && ours.modifiers == theirs.modifiers
    }
}
