//! A price bar, and the series that are read from one.

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Bar {
    /// The opening time, in Unix milliseconds.
    pub time: i64,
    pub open: f64,
    pub high: f64,
    pub low: f64,
    pub close: f64,
    /// NaN when the data has none.
    pub volume: f64,
}

impl Bar {
    /// A bar at a single price, with no volume.
    pub fn flat(time: i64, price: f64) -> Self {
        Self { time, open: price, high: price, low: price, close: price, volume: 0.0 }
    }

    /// Merges the `later` bar into this one.
    #[inline]
    pub fn extend(&mut self, later: &Self) {
        self.high = if later.high > self.high { later.high } else { self.high };
        self.low = if later.low < self.low { later.low } else { self.low };
        self.close = later.close;
        self.add_volume(later.volume);
    }

    #[inline]
    pub(super) fn add_volume(&mut self, volume: f64) {
        let sum = self.volume + volume;
        // A bar without a volume adds none. `max` gives whichever is not NaN.
        self.volume = if sum.is_nan() { self.volume.max(volume) } else { sum };
    }

    /// The Heikin Ashi form of this bar, given the `open` that earlier bars decide.
    pub fn to_heikin_ashi(self, open: f64) -> Self {
        let close = (self.open + self.high + self.low + self.close) / 4.0;
        Self { open, high: self.high.max(open).max(close), low: self.low.min(open).min(close), close, ..self }
    }
}

/// A series that is read straight from the bars, and that `input.source` can name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Source {
    Open,
    High,
    Low,
    #[default]
    Close,
    Volume,
    Hl2,
    Hlc3,
    Ohlc4,
    Hlcc4,
    Time,
    /// A position in `Market::columns`. The value is not in the bar, so `Context::past` reads it.
    Column(u32),
}

impl Source {
    /// Every source with its Pine name. A source input's value is a position in this list, or past
    /// its end a position among the market's columns.
    pub const ALL: [(&str, Self); 10] = [
        ("open", Self::Open),
        ("high", Self::High),
        ("low", Self::Low),
        ("close", Self::Close),
        ("volume", Self::Volume),
        ("hl2", Self::Hl2),
        ("hlc3", Self::Hlc3),
        ("ohlc4", Self::Ohlc4),
        ("hlcc4", Self::Hlcc4),
        ("time", Self::Time),
    ];

    #[inline]
    pub fn of(self, bar: &Bar) -> f64 {
        match self {
            Self::Open => bar.open,
            Self::High => bar.high,
            Self::Low => bar.low,
            Self::Close => bar.close,
            Self::Volume => bar.volume,
            Self::Hl2 => (bar.high + bar.low) / 2.0,
            Self::Hlc3 => (bar.high + bar.low + bar.close) / 3.0,
            Self::Ohlc4 => (bar.open + bar.high + bar.low + bar.close) / 4.0,
            Self::Hlcc4 => (bar.high + bar.low + 2.0 * bar.close) / 4.0,
            Self::Time => bar.time as f64,
            Self::Column(_) => f64::NAN,
        }
    }
}

impl From<crate::base::value::Value> for Source {
    #[inline]
    fn from(value: crate::base::value::Value) -> Self {
        let position = value.get::<f64>() as usize;
        match Self::ALL.get(position) {
            Some(&(_, source)) => source,
            None => Self::Column((position - Self::ALL.len()) as u32),
        }
    }
}
