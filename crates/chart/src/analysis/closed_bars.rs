//! The closed bars that are analysed, with their instrument's calendar and precision.

use pineforge_base::error::{Error, Result};
use pineforge_runtime::market::{Bar, Calendar, Feed, Instrument, Timeframe};
use serde::Serialize;

use crate::reply::time_as_text;

pub const DEFAULT_WINDOW: usize = 100;
const WINDOW_RANGE: std::ops::RangeInclusive<usize> = 20..=5000;

pub struct ClosedBars<'a> {
    pub instrument: &'a Instrument,
    pub timeframe: Timeframe,
    /// Never empty.
    pub(super) bars: &'a [Bar],
    pub(super) calendar: Calendar,
    forming: Option<Bar>,
    price_decimals: i32,
}

/// The symbol, timeframe and last bar that an analysis describes.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct AnalysedMarket {
    pub symbol: String,
    pub timeframe: String,
    /// The close time of the last closed bar.
    #[serde(serialize_with = "time_as_text")]
    pub as_of: i64,
    pub last_bar: CandleJson,
    /// The bar that has yet to close. It is reported, but not analysed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forming_bar: Option<CandleJson>,
}

#[derive(Debug, Serialize)]
pub struct CandleJson {
    #[serde(serialize_with = "time_as_text")]
    pub time: i64,
    pub open: f64,
    pub high: f64,
    pub low: f64,
    pub close: f64,
    pub volume: f64,
}

impl From<Bar> for CandleJson {
    fn from(Bar { time, open, high, low, close, volume }: Bar) -> Self {
        Self { time, open, high, low, close, volume }
    }
}

/// A tool's result, with warnings that say why any part of it is missing.
#[derive(Debug, Serialize)]
pub struct MarketAnalysis<T> {
    pub market: AnalysedMarket,
    #[serde(flatten)]
    pub result: T,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl<'a> ClosedBars<'a> {
    pub fn new(
        instrument: &'a Instrument,
        timeframe: Timeframe,
        bars: &'a [Bar],
        last_is_forming: bool,
    ) -> Result<Self> {
        let (bars, forming) = bars.split_at(bars.len().saturating_sub(last_is_forming.into()));
        if bars.is_empty() {
            return Err(Error::input(
                "too_few_bars",
                format!("{} has no closed bar yet", instrument.tickerid),
            ));
        }
        let calendar =
            Calendar::new(instrument).map_err(|cause| Error::input("syminfo_unreadable", cause))?;
        // Two decimals more than the tick has: an average lies between ticks, and a bar may span only a few.
        let price_decimals = instrument.pricescale().log10().round() as i32 + 2;
        Ok(Self { instrument, timeframe, bars, calendar, forming: forming.first().copied(), price_decimals })
    }

    pub(super) fn last(&self) -> &Bar {
        &self.bars[self.bars.len() - 1]
    }

    /// Returns the index of the first of the last `count` bars.
    pub(super) fn tail_start(&self, count: usize) -> usize {
        self.bars.len().saturating_sub(count)
    }

    pub(super) fn tail(&self, count: usize) -> &'a [Bar] {
        &self.bars[self.tail_start(count)..]
    }

    /// Returns the bar's close time. Later bars are not consulted, so that their arrival cannot change it.
    pub(super) fn close_time(&self, index: usize) -> i64 {
        self.calendar.bar_close(&self.bars[..=index], index, self.timeframe)
    }

    pub(super) fn as_of(&self) -> i64 {
        self.close_time(self.bars.len() - 1)
    }

    pub(super) fn feed(&self, bars: Vec<Bar>) -> Feed {
        Feed { instrument: self.instrument.clone(), timeframe: self.timeframe, bars }
    }

    /// Rounds a computed price to two decimals more than the tick has.
    pub(super) fn round_price(&self, price: f64) -> f64 {
        rounded(price, self.price_decimals)
    }

    /// The largest power of two that is no larger than the tick.
    ///
    /// Pine's indicators treat anything under 1e-10 as zero, and a very cheap coin can move by less than that. So
    /// indicators are given prices divided by this unit. Dividing by a power of two is exact.
    pub(super) fn price_unit(&self) -> f64 {
        libm::exp2(libm::log2(self.instrument.mintick).floor())
    }

    pub(super) fn too_few_bars_warning(&self, purpose: &str, needed: usize) -> String {
        format!(
            "too few bars for {purpose}: {needed} closed bars are needed, and there are {}",
            self.bars.len()
        )
    }

    pub(super) fn analysis<T>(&self, result: T, warnings: Vec<String>) -> MarketAnalysis<T> {
        let market = AnalysedMarket {
            symbol: self.instrument.tickerid.clone(),
            timeframe: self.timeframe.to_string(),
            as_of: self.as_of(),
            last_bar: (*self.last()).into(),
            forming_bar: self.forming.map(CandleJson::from),
        };
        MarketAnalysis { market, result, warnings }
    }
}

/// Returns `count` if it is an allowed number of bars to analyse.
pub fn check_window(count: usize) -> Result<usize> {
    let message = || {
        format!("from {} to {} bars can be analysed, not {count}", WINDOW_RANGE.start(), WINDOW_RANGE.end())
    };
    WINDOW_RANGE
        .contains(&count)
        .then_some(count)
        .ok_or_else(|| Error::input("run_request_invalid", message()))
}

pub fn rounded(number: f64, decimals: i32) -> f64 {
    let scale = libm::exp10(decimals.into());
    // Adding zero turns -0 into 0.
    (number * scale).round() / scale + 0.0
}

/// Returns the percentage of `others` that are below `value`. Equal values count half, so that a constant series is
/// not at an extreme.
pub fn percentile(value: f64, others: &[f64]) -> f64 {
    let tolerance = value.abs() * 1e-9;
    let count = |limit: f64| others.iter().filter(|&&other| other < limit).count();
    50.0 * (count(value - tolerance) + count((value + tolerance).next_up())) as f64 / others.len() as f64
}

pub fn keep_last<T>(count: usize, mut items: Vec<T>) -> Vec<T> {
    items.split_off(items.len().saturating_sub(count))
}
