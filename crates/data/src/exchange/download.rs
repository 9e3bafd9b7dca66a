//! From an exchange's pages to a range of finished bars.

use std::ops::Range;

use pineforge_base::error::{Error, Result};
use pineforge_base::task::Task;
use pineforge_runtime::market::{Bar, Timeframe};
use serde::Serialize;

use super::client::Client;
use super::venues::{PageRequest, Paging};
use super::{Listing, failed, now};
use crate::bars::cells::{DAY, format_time};

/// 2010, before any of these exchanges opened.
const EARLIEST: i64 = 1_262_304_000_000;
const MAX_BARS: i64 = 20_000_000;

pub struct Download<'a> {
    client: Client<'a>,
    listing: &'a Listing,
    timeframe: Timeframe,
    pub pages: usize,
}

impl<'a> Download<'a> {
    pub fn new(listing: &'a Listing, timeframe: Timeframe, task: &'a Task) -> Result<Self> {
        if !listing.timeframes().contains(&timeframe) {
            return Err(listing.lacks(timeframe));
        }
        let client = Client::new(listing.venue, listing.category, task);
        Ok(Self { client, listing, timeframe, pages: 0 })
    }

    /// The first `limit` finished bars that open in `times`, oldest first.
    pub fn bars(&mut self, times: Range<i64>, limit: usize) -> Result<Vec<Bar>> {
        let (started, step) = (now(), self.timeframe.millis());
        let whole = times.start.max(EARLIEST)..times.end.min(started);
        if (whole.end.saturating_sub(whole.start) / step).min(limit.try_into().unwrap_or(i64::MAX)) > MAX_BARS
        {
            return Err(
                failed("one download may hold at most 20 million bars").hint("ask for a shorter range")
            );
        }
        let (api, symbol) = (self.client.api, self.listing.native_symbol());
        let interval = (api.interval_name)(self.timeframe);
        let (paging, mut left, mut bars) = (api.paging, whole.clone(), Vec::new());
        while !left.is_empty() && (bars.len() < limit || matches!(paging, Paging::Backward)) {
            let asked = match paging {
                Paging::Windows(size) => left.start..left.end.min(left.start / step * step + size * step),
                Paging::Forward | Paging::Backward => left.clone(),
            };
            let request = PageRequest { symbol: &symbol, interval: &interval, times: &asked };
            let mut page = (api.fetch_page)(&mut self.client, &request)?;
            self.pages += 1;
            page.retain(|candle| asked.contains(&candle.bar.time));
            // Only an empty page ends the data: a short one may just be the exchange's limit today.
            let times = page.iter().map(|candle| candle.bar.time);
            left = match (paging, times.clone().min(), times.max()) {
                (Paging::Windows(_), ..) => asked.end..left.end,
                (Paging::Forward, _, Some(newest)) if self.close_of(newest) < left.end => {
                    newest + 1..left.end
                }
                (Paging::Backward, Some(oldest), _) => left.start..oldest,
                _ => left.end..left.end,
            };
            page.retain(|candle| !candle.forming && self.close_of(candle.bar.time) <= started);
            bars.extend(page.iter().map(|candle| candle.bar));
            let share = 1.0 - (left.end - left.start) as f64 / (whole.end - whole.start) as f64;
            let done = share.max(bars.len() as f64 / limit as f64);
            self.client.report(done, &format!("{} bars of {}", bars.len(), self.listing));
        }
        bars.sort_by_key(|bar| bar.time);
        bars.dedup_by_key(|bar| bar.time);
        bars.truncate(limit);
        Ok(bars)
    }

    fn close_of(&self, open: i64) -> i64 {
        close_of(open, self.timeframe)
    }
}

/// Every exchange here counts its candles in UTC.
pub fn close_of(open: i64, timeframe: Timeframe) -> i64 {
    match (timeframe, jiff::Timestamp::from_millisecond(open)) {
        (Timeframe::Months(_), Ok(at)) => {
            open + i64::from(jiff::tz::Offset::UTC.to_datetime(at).days_in_month()) * DAY
        }
        _ => open + timeframe.millis(),
    }
}

/// A stretch for which the exchange has no bars.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Gap {
    pub from: i64,
    pub to: i64,
    pub missing_bars: i64,
}

pub fn gaps(bars: &[Bar], timeframe: Timeframe) -> Vec<Gap> {
    let step = timeframe.millis();
    let gap = |pair: &[Bar]| {
        let (from, to) = (close_of(pair[0].time, timeframe), pair[1].time);
        Some(Gap { from, to, missing_bars: (to - from + step / 2) / step }).filter(|gap| gap.missing_bars > 0)
    };
    bars.windows(2).filter_map(gap).collect()
}

pub fn gap_warning(gaps: &[Gap], listing: &Listing) -> Option<String> {
    let longest = gaps.iter().rev().max_by_key(|gap| gap.missing_bars)?;
    let (from, to) = (format_time(longest.from), format_time(longest.to));
    let missing = match gaps.iter().map(|gap| gap.missing_bars).sum() {
        1 => "1 bar".to_owned(),
        count => format!("{count} bars"),
    };
    let place =
        if gaps.len() == 1 { "a gap".to_owned() } else { format!("{} gaps, the longest", gaps.len()) };
    Some(format!("{listing} lacks {missing} in {place} from {from} to {to}"))
}

impl Listing {
    fn timeframes(&self) -> &'static [Timeframe] {
        self.venue.api(self.category).timeframes
    }

    /// The coarsest timeframe on offer that a chart of `wanted` can be made from.
    pub fn timeframe_for(&self, wanted: Timeframe) -> Result<Timeframe> {
        // TradingView counts three-day bars afresh each year, and Binance does not.
        let suits = |offered: &Timeframe| offered.divides(wanted) && *offered != Timeframe::Days(3);
        self.timeframes().iter().copied().rfind(suits).ok_or_else(|| self.lacks(wanted))
    }

    fn lacks(&self, timeframe: Timeframe) -> Error {
        let offered: Vec<String> = self.timeframes().iter().map(Timeframe::to_string).collect();
        Error::input("bad_timeframe", format!("{self} has no bars of timeframe {timeframe}")).hint(format!(
            "{} offers {}",
            self.venue.name(),
            offered.join(", ")
        ))
    }
}
