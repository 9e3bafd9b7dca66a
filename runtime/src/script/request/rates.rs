//! Exchange rates. As on TradingView, a day's close applies once that day is over.

use super::feeds::MissingData;
use super::series::find_series;
use super::sources::{on_timeframe, sources};
use crate::base::market::{Bar, Feed, Frame, Market, Ticker, Timeframe};
use crate::base::time::civil::DAY;

/// Each rate with the time from which it applies, oldest first.
pub struct Rates(Vec<(i64, f64)>);

impl Rates {
    /// Finds the prices of the currency `from` in `to`. Returns `None` if no conversion is needed.
    pub fn find(market: &Market, from: &str, to: &str) -> Result<Option<Self>, MissingData> {
        if matches!(to, "" | "NONE") || from.eq_ignore_ascii_case(to) {
            return Ok(None);
        }
        let inverse = || {
            Some(daily_closes(market, to, from)?.into_iter().map(|(time, rate)| (time, 1.0 / rate)).collect())
        };
        match daily_closes(market, from, to).or_else(inverse) {
            Some(rates) => Ok(Some(Self(rates))),
            None => Err(MissingData::Series { name: format!("currency/{from}{to}") }),
        }
    }

    pub fn at(&self, time: i64) -> Option<f64> {
        self.0[..self.0.partition_point(|&(from, _)| from <= time)].last().map(|&(_, rate)| rate)
    }

    /// Whether a live run may have learnt of a rate for `time` since these were found.
    pub fn may_lack(&self, time: i64) -> bool {
        self.0.last().is_none_or(|&(from, _)| time >= from)
    }

    pub fn convert_bar(&self, bar: &Bar) -> Option<Bar> {
        let rate = self.at(bar.time)?;
        let [open, high, low, close] = [bar.open, bar.high, bar.low, bar.close].map(|price| price * rate);
        Some(Bar { open, high, low, close, ..*bar })
    }

    /// Returns `feed` priced in `currency`, without the bars that come before the first rate.
    pub fn convert(&self, feed: &Feed, currency: &str) -> Feed {
        let convert = |bar| self.convert_bar(bar);
        let mut instrument = feed.instrument.clone();
        instrument.currency = currency.to_owned();
        Feed { instrument, timeframe: feed.timeframe, bars: feed.bars.iter().filter_map(convert).collect() }
    }
}

/// Returns a pair's daily closes, each with the time from which it applies. They come from a series, or else
/// from the bars of a symbol such as `EURUSD`.
fn daily_closes(market: &Market, from: &str, to: &str) -> Option<Vec<(i64, f64)>> {
    let pair = format!("{from}{to}");
    if let Some(position) = find_series(market, &format!("currency/{pair}")) {
        return Some(market.series[position].points.iter().map(|&(day, close)| (day + DAY, close)).collect());
    }
    let daily = Timeframe::Days(1);
    let source =
        sources(market, &Ticker::parse(&pair), daily).into_iter().find(|feed| !feed.bars.is_empty())?;
    let days = Frame::new(on_timeframe(source, daily));
    Some(days.feed.bars.iter().enumerate().map(|(index, bar)| (days.close_of(index), bar.close)).collect())
}
