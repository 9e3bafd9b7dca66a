//! Downloads a range of finished bars, page by page.

use std::ops::Range;

use pineforge_base::error::{Error, Result};
use pineforge_base::task::Task;
use pineforge_runtime::market::{Bar, Timeframe};
use pineforge_runtime::sort::CompactSort;
use pineforge_runtime::time::civil::DAY;
use serde::Serialize;

use super::client::ExchangeClient;
use super::venues::{ExchangeCandle, PageRequest, Paging};
use super::{Listing, exchange_error, now_millis};
use crate::bars::cells::format_time;

/// The start of 2010 in Unix milliseconds, which is before any of these exchanges opened.
const MIN_TIME: i64 = 1_262_304_000_000;
const MAX_BARS: i64 = 20_000_000;

pub struct Download<'a> {
    client: ExchangeClient<'a>,
    listing: &'a Listing,
    timeframe: Timeframe,
    pub pages: usize,
}

impl<'a> Download<'a> {
    pub fn new(listing: &'a Listing, timeframe: Timeframe, task: &'a Task) -> Result<Self> {
        if !listing.timeframes().contains(&timeframe) {
            return Err(listing.unsupported_timeframe(timeframe));
        }
        let client = ExchangeClient::for_listing(listing, task);
        Ok(Self { client, listing, timeframe, pages: 0 })
    }

    /// Makes the download end when `task` is cancelled, in place of the task that hears its progress.
    pub fn stopped_by(mut self, task: &'a Task) -> Self {
        self.client.stopper = task;
        self
    }

    /// Downloads the first `limit` finished bars that open in `times`, oldest first.
    pub fn fetch_bars(&mut self, times: Range<i64>, limit: usize) -> Result<Vec<Bar>> {
        let (started, step) = (now_millis(), self.timeframe.millis());
        let full_range = times.start.max(MIN_TIME)..times.end.min(started);
        if (full_range.end.saturating_sub(full_range.start) / step).min(limit.try_into().unwrap_or(i64::MAX))
            > MAX_BARS
        {
            return Err(exchange_error("one download may hold at most 20 million bars")
                .hint("ask for a shorter range"));
        }
        let (mut remaining, mut bars) = (full_range.clone(), Vec::new());
        while !remaining.is_empty()
            && (bars.len() < limit || matches!(self.client.api.paging, Paging::Backward))
        {
            let mut page = self.fetch_page(&mut remaining)?;
            page.retain(|candle| !candle.is_forming && self.close_time(candle.bar.time) <= started);
            bars.extend(page.iter().map(|candle| candle.bar));
            let share =
                1.0 - (remaining.end - remaining.start) as f64 / (full_range.end - full_range.start) as f64;
            let done = share.max(bars.len() as f64 / limit as f64);
            self.client.report_progress(done, &format!("{} bars of {}", bars.len(), self.listing));
        }
        bars.compact_sort_by_key(|bar| bar.time);
        bars.dedup_by_key(|bar| bar.time);
        bars.truncate(limit);
        Ok(bars)
    }

    /// Downloads the earliest candles that open in `times`, finished or not, oldest first. It does not page forward,
    /// since a later page would make the last candle of a stale one look finished.
    pub fn fetch_earliest(&mut self, mut times: Range<i64>) -> Result<Vec<ExchangeCandle>> {
        let mut candles = Vec::new();
        while !times.is_empty() && (candles.is_empty() || matches!(self.client.api.paging, Paging::Backward))
        {
            candles.extend(self.fetch_page(&mut times)?);
        }
        candles.compact_sort_by_key(|candle| candle.bar.time);
        candles.dedup_by_key(|candle| candle.bar.time);
        Ok(candles)
    }

    /// The time of the last reply, by the exchange's clock if it is known.
    pub fn replied_at(&self) -> i64 {
        self.client.replied_at.unwrap_or_else(now_millis)
    }

    /// Downloads one page, and takes the times that it covers out of `remaining`.
    fn fetch_page(&mut self, remaining: &mut Range<i64>) -> Result<Vec<ExchangeCandle>> {
        let (api, symbol, step) = (self.client.api, self.listing.native_symbol(), self.timeframe.millis());
        let interval = (api.interval_name)(self.timeframe);
        let page_range = match api.paging {
            Paging::Windows(size) => {
                remaining.start..remaining.end.min(remaining.start / step * step + size * step)
            }
            Paging::Forward | Paging::Backward => remaining.clone(),
        };
        let request = PageRequest { symbol: &symbol, interval: &interval, times: &page_range };
        let mut page = (api.fetch_page)(&mut self.client, &request)?;
        self.pages += 1;
        page.retain(|candle| page_range.contains(&candle.bar.time));
        // A short page does not end the data, since the exchange may have lowered its page size.
        let times = page.iter().map(|candle| candle.bar.time);
        *remaining = match (api.paging, times.clone().min(), times.max()) {
            (Paging::Windows(_), ..) => page_range.end..remaining.end,
            (Paging::Forward, _, Some(newest)) if self.close_time(newest) < remaining.end => {
                newest + 1..remaining.end
            }
            (Paging::Backward, Some(oldest), _) => remaining.start..oldest,
            _ => remaining.end..remaining.end,
        };
        Ok(page)
    }

    fn close_time(&self, open: i64) -> i64 {
        close_time(open, self.timeframe)
    }
}

/// Returns the time at which a bar closes. Every exchange here aligns its candles in UTC.
pub fn close_time(open: i64, timeframe: Timeframe) -> i64 {
    match (timeframe, jiff::Timestamp::from_millisecond(open)) {
        (Timeframe::Months(_), Ok(at)) => {
            open + i64::from(jiff::tz::Offset::UTC.to_datetime(at).days_in_month()) * DAY
        }
        _ => open + timeframe.millis(),
    }
}

/// A time range in which the exchange has no bars.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Gap {
    pub from: i64,
    pub to: i64,
    pub missing_bars: i64,
}

pub fn find_gaps(bars: &[Bar], timeframe: Timeframe) -> Vec<Gap> {
    let step = timeframe.millis();
    let gap = |pair: &[Bar]| {
        let (from, to) = (close_time(pair[0].time, timeframe), pair[1].time);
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

    /// Returns the coarsest timeframe on offer from which bars of `wanted` can be aggregated.
    pub fn timeframe_for(&self, wanted: Timeframe) -> Result<Timeframe> {
        // TradingView counts three-day bars afresh each year, and Binance does not.
        let suits = |offered: &Timeframe| offered.divides(wanted) && *offered != Timeframe::Days(3);
        self.timeframes().iter().copied().rfind(suits).ok_or_else(|| self.unsupported_timeframe(wanted))
    }

    fn unsupported_timeframe(&self, timeframe: Timeframe) -> Error {
        let offered: Vec<String> = self.timeframes().iter().map(Timeframe::to_string).collect();
        Error::input("bad_timeframe", format!("{self} has no bars of timeframe {timeframe}")).hint(format!(
            "{} offers {}",
            self.venue.name(),
            offered.join(", ")
        ))
    }
}
