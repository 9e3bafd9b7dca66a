//! The closed bars that are analysed, with their instrument's calendar and precision.

use pineforge_base::error::{Error, Result};
use pineforge_runtime::market::{Bar, Calendar, Feed, Instrument, Timeframe};
use serde::Serialize;

use crate::reply::time_as_text;

pub const DEFAULT_WINDOW: usize = 100;
const WINDOWS: std::ops::RangeInclusive<usize> = 20..=5000;

pub struct Tape<'a> {
    pub instrument: &'a Instrument,
    pub timeframe: Timeframe,
    /// Never empty.
    pub(super) bars: &'a [Bar],
    pub(super) calendar: Calendar,
    forming: Option<Bar>,
    price_decimals: i32,
}

/// What was analysed.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Subject {
    pub symbol: String,
    pub timeframe: String,
    /// When the last closed bar closed.
    #[serde(serialize_with = "time_as_text")]
    pub as_of: i64,
    pub last_bar: Candle,
    /// Shown, and used for nothing.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub forming_bar: Option<Candle>,
}

#[derive(Debug, Serialize)]
pub struct Candle {
    #[serde(serialize_with = "time_as_text")]
    pub time: i64,
    pub open: f64,
    pub high: f64,
    pub low: f64,
    pub close: f64,
    pub volume: f64,
}

impl From<Bar> for Candle {
    fn from(Bar { time, open, high, low, close, volume }: Bar) -> Self {
        Self { time, open, high, low, close, volume }
    }
}

/// What a tool found, with why any part of it is missing.
#[derive(Debug, Serialize)]
pub struct Findings<T> {
    pub market: Subject,
    #[serde(flatten)]
    pub found: T,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl<'a> Tape<'a> {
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
        // An average lies between ticks, and a bar's range may be only a few of them.
        let price_decimals = instrument.pricescale().log10().round() as i32 + 2;
        Ok(Self { instrument, timeframe, bars, calendar, forming: forming.first().copied(), price_decimals })
    }

    pub(super) fn last(&self) -> &Bar {
        &self.bars[self.bars.len() - 1]
    }

    /// The index of the first of the last `count` bars.
    pub(super) fn start_of_last(&self, count: usize) -> usize {
        self.bars.len().saturating_sub(count)
    }

    pub(super) fn tail(&self, count: usize) -> &'a [Bar] {
        &self.bars[self.start_of_last(count)..]
    }

    /// When the bar closes, judged without the next one, so that its arrival changes nothing.
    pub(super) fn close_time(&self, index: usize) -> i64 {
        self.calendar.bar_close(&self.bars[..=index], index, self.timeframe)
    }

    pub(super) fn as_of(&self) -> i64 {
        self.close_time(self.bars.len() - 1)
    }

    pub(super) fn feed(&self, bars: Vec<Bar>) -> Feed {
        Feed { instrument: self.instrument.clone(), timeframe: self.timeframe, bars }
    }

    /// A computed price, to two digits more than the tick has.
    pub(super) fn price(&self, price: f64) -> f64 {
        rounded(price, self.price_decimals)
    }

    /// About a tick. Pine's indicators take anything under 1e-10 for zero, which the moves of a very
    /// small coin can be, so they are given prices in this unit. A power of two changes no digit.
    pub(super) fn unit(&self) -> f64 {
        libm::exp2(libm::log2(self.instrument.mintick).floor())
    }

    pub(super) fn too_few(&self, what: &str, needed: usize) -> String {
        format!("too few bars for {what}: {needed} closed bars are needed, and there are {}", self.bars.len())
    }

    pub(super) fn findings<T>(&self, found: T, warnings: Vec<String>) -> Findings<T> {
        let market = Subject {
            symbol: self.instrument.tickerid.clone(),
            timeframe: self.timeframe.to_string(),
            as_of: self.as_of(),
            last_bar: (*self.last()).into(),
            forming_bar: self.forming.map(Candle::from),
        };
        Findings { market, found, warnings }
    }
}

/// `count`, if that many bars can be asked for.
pub fn window(count: usize) -> Result<usize> {
    let message =
        || format!("from {} to {} bars can be analysed, not {count}", WINDOWS.start(), WINDOWS.end());
    WINDOWS.contains(&count).then_some(count).ok_or_else(|| Error::input("run_request_invalid", message()))
}

pub fn rounded(number: f64, decimals: i32) -> f64 {
    let scale = libm::exp10(decimals.into());
    (number * scale).round() / scale + 0.0
}

/// The share of `others` that are below `value`, in percent. Equal ones count half, so that a series
/// that never changes is not at an extreme.
pub fn percentile(value: f64, others: &[f64]) -> f64 {
    let slack = value.abs() * 1e-9;
    let count = |limit: f64| others.iter().filter(|&&other| other < limit).count();
    50.0 * (count(value - slack) + count((value + slack).next_up())) as f64 / others.len() as f64
}

pub fn last_of<T>(count: usize, mut items: Vec<T>) -> Vec<T> {
    items.split_off(items.len().saturating_sub(count))
}
