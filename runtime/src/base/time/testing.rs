//! Synthetic instruments and bars for tests.

use crate::base::market::{Bar, Calendar, Feed, Instrument, Timeframe};

pub fn at(text: &str) -> i64 {
    super::parse_timestamp(text).unwrap()
}

pub fn calendar(instrument: &Instrument) -> Calendar {
    Calendar::new(instrument).unwrap()
}

pub fn stock() -> Instrument {
    Instrument {
        tickerid: "TEST:STOCK".into(),
        kind: "stock".into(),
        timezone: "America/New_York".into(),
        session: "0930-1600:23456".into(),
        holidays: vec!["2024-07-04".into()],
        half_days: vec![("2024-07-03".into(), "0930-1300".into())],
        ..Instrument::default()
    }
}

pub fn forex() -> Instrument {
    Instrument {
        tickerid: "TEST:FOREX".into(),
        kind: "forex".into(),
        timezone: "America/New_York".into(),
        session: "1700-1700:23456".into(),
        ..Instrument::default()
    }
}

/// Evenly spaced bars, whatever the session. Each bar's closing price is its index.
pub fn feed(instrument: Instrument, timeframe: Timeframe, first: &str, count: usize) -> Feed {
    let first = at(first);
    let bar = |index| {
        let (time, close) = (first + index as i64 * timeframe.millis(), index as f64);
        Bar { time, open: close - 0.5, high: close + 1.0, low: close - 1.0, close, volume: 1.0 }
    };
    Feed { instrument, timeframe, bars: (0..count).map(bar).collect() }
}
