//! Keeps a perpetual's funding rates up to date. They change no order, so no bar waits for them.

use std::path::PathBuf;
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use pineforge_base::error::Result;
use pineforge_base::task::Task;
use pineforge_data::bars::{Dialect, TableContent};
use pineforge_data::exchange::{Category, Listing, fetch_funding_cached};
use pineforge_data::instrument::funding_file;
use pineforge_data::instrument::sidecar::Sidecar;
use pineforge_data::market::BarSource;
use pineforge_data::market::record::FileStamp;
use pineforge_runtime::market::{Market, SeriesId};
use pineforge_runtime::time::civil::HOUR;

use super::actions::PointQueue;
use super::file::whole_lines;
use super::{FollowRequest, MarketTail};

const DOWNLOAD_INTERVAL: Duration = Duration::from_secs(600);

pub struct FundingRates {
    pub queue: PointQueue,
    source: Option<RateSource>,
}

enum RateSource {
    /// The user's file, with its stamp when it was last read.
    File(PathBuf, Dialect, Option<FileStamp>),
    /// The bars beside which `fetch` saves the rates, with the rates' stamp.
    Fetched(PathBuf, Option<FileStamp>),
    Exchange(RateDownload),
}

struct RateDownload {
    listing: Listing,
    task: Task,
    /// The open of the last bar that the run had at the start.
    from: i64,
    asked_at: Option<Instant>,
    thread: Option<JoinHandle<Vec<(i64, f64)>>>,
}

impl FundingRates {
    /// Queues the `loaded` rates that the run lacks. Returns `None` if there is no source of rates.
    pub fn new(request: &FollowRequest, loaded: &Market, tail: &MarketTail, task: &Task) -> Option<Self> {
        let market = &request.market;
        let source = match (&market.funding, &market.bars) {
            (None, _) if market.as_given => None,
            (Some(BarSource::File(path)), _) if path.is_file() => {
                let Dialect { zone, date_order, .. } = market.dialect.clone();
                let dialect =
                    Dialect { zone, date_order, content: TableContent::FundingRates, ..Dialect::default() };
                Some(RateSource::File(path.clone(), dialect, None))
            }
            (Some(BarSource::Exchange(listing)), _) | (None, BarSource::Exchange(listing)) => {
                let from = tail.main.feed.bars.last().map_or(0, |bar| bar.time);
                let (listing, task) = (listing.clone(), task.clone());
                (listing.category != Category::Spot && !request.once).then_some(RateSource::Exchange(
                    RateDownload { listing, task, from, asked_at: None, thread: None },
                ))
            }
            (None, BarSource::File(bars)) if !loaded.funding.is_empty() => {
                Some(RateSource::Fetched(bars.clone(), None))
            }
            _ => None,
        };
        let mut queue = PointQueue::new(SeriesId::Funding, "", tail.funding);
        queue.extend(&loaded.funding);
        (source.is_some() || !loaded.funding.is_empty()).then_some(Self { queue, source })
    }

    /// Queues what is new at the source, now that there are bars up to `close`.
    pub fn refresh(&mut self, close: i64, notices: &mut Vec<String>) {
        let rates = match &mut self.source {
            Some(RateSource::File(path, dialect, read)) => {
                let stamp = FileStamp::of(path);
                if std::mem::replace(read, stamp) == stamp {
                    return;
                }
                let table = whole_lines(path).read_table(dialect);
                table.map(|table| table.bars.iter().map(|bar| (bar.time, bar.close)).collect())
            }
            Some(RateSource::Fetched(bars, read)) => {
                let stamp = FileStamp::of(&funding_file::path_for(bars));
                let Some(sidecar) = (stamp != *read).then(|| Sidecar::read_unchecked(bars).ok()?).flatten()
                else {
                    return;
                };
                // The rates fail their check until `fetch` has also written the sidecar, so they are tried again.
                let Ok(rates) = funding_file::read(bars, sidecar.funding.as_ref()) else { return };
                *read = stamp;
                Ok(rates.unwrap_or_default())
            }
            Some(RateSource::Exchange(download)) => Ok(download.poll(self.queue.last_time, close)),
            None => return,
        };
        self.add(rates, notices);
    }

    fn add(&mut self, rates: Result<Vec<(i64, f64)>>, notices: &mut Vec<String>) {
        match rates {
            Ok(rates) => self.queue.extend(&rates),
            Err(error) => {
                notices.push(format!("{}; the funding rates are read again when it changes", error.message))
            }
        }
    }
}

impl RateDownload {
    /// Returns the rates of a download that has finished, and starts another if one may be due by `close`. A failed
    /// download gives none, and the report's findings show the gap if no later one fills it.
    fn poll(&mut self, last_rate: Option<i64>, close: i64) -> Vec<(i64, f64)> {
        let finished = self.thread.take_if(|thread| thread.is_finished());
        let rates = finished.and_then(|thread| thread.join().ok()).unwrap_or_default();
        let last_rate = rates.last().map(|&(time, _)| time).or(last_rate);
        let (last, is_rested) = (
            last_rate.unwrap_or(self.from),
            self.asked_at.is_none_or(|at| at.elapsed() >= DOWNLOAD_INTERVAL),
        );
        // No exchange pays funding more often than hourly.
        if self.thread.is_none() && is_rested && close >= last + HOUR {
            let (listing, task) = (self.listing.clone(), self.task.clone());
            let download =
                move || fetch_funding_cached(&listing, last + 1..=close, &task).unwrap_or_default().rates;
            (self.asked_at, self.thread) =
                (Some(Instant::now()), thread::Builder::new().spawn(download).ok());
        }
        rates
    }
}
