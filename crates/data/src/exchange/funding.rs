//! Downloads a perpetual's funding rates, and stores them beside its bars or in the cache.

use std::collections::BTreeMap;
use std::fs;
use std::ops::RangeInclusive;
use std::path::Path;

use pineforge_base::error::{Error, Result};
use pineforge_base::task::Task;
use pineforge_runtime::sort::CompactSort;
use pineforge_runtime::time::civil::{DAY, HOUR};

use super::client::ExchangeClient;
use super::store::cache_folder;
use super::venues::FundingApi;
use super::{Category, Listing, exchange_error, now_millis};
use crate::bars::cells::format_time;
use crate::bars::{MAX_FUNDING_DELAY, funding_instant};
use crate::instrument::funding_file::{self, FundingFileInfo};
use crate::instrument::sidecar::Sidecar;

/// An exchange may take this long to publish a rate, so a later download asks for that stretch again.
const PUBLISHING_TIME: i64 = 10 * 60_000;

#[derive(Clone, Debug, Default)]
pub struct FetchedFunding {
    /// Each funding time and its rate, oldest first.
    pub rates: Vec<(i64, f64)>,
    pub warnings: Vec<String>,
}

/// Returns the rates at `times`, and downloads only those that the cache lacks. A failed download is a warning.
pub fn fetch_funding_cached(
    listing: &Listing,
    times: RangeInclusive<i64>,
    task: &Task,
) -> Result<FetchedFunding> {
    // All timeframes share the rates, so these have a sidecar of their own, and no bars.
    let path = cache_folder()?.join(listing.to_string().replace(':', "_"));
    let mut sidecar = Sidecar::read_unchecked(&path).ok().flatten().unwrap_or_default();
    if funding_file::read(&path, sidecar.funding.as_ref()).is_err() {
        fs::remove_file(funding_file::path_for(&path)).ok();
        sidecar.funding = None;
    }
    let mut fetched = update_funding(listing, &path, &mut sidecar, times.clone(), task)?;
    fetched.rates.retain(|(time, _)| times.contains(time));
    Ok(fetched)
}

/// Extends the rates beside the bars at `path` to cover `times`, and records them in the sidecar. Only
/// cancellation is an error, since the bars are of use without them.
pub(super) fn update_funding(
    listing: &Listing,
    path: &Path,
    sidecar: &mut Sidecar,
    times: RangeInclusive<i64>,
    task: &Task,
) -> Result<FetchedFunding> {
    let api = listing.venue.api(listing.category).funding.as_ref();
    let Some(api) = api.filter(|_| listing.category == Category::UsdtPerp) else {
        return Ok(FetchedFunding::default());
    };
    let mut rates = Vec::new();
    let warning =
        match extend_file(&mut rates, FundingDownload::new(listing, api, task), path, sidecar, &times) {
            Ok(()) => late_start_warning(listing, api, &rates, &times),
            Err(error) if task.is_cancelled() => return Err(error),
            Err(error) => {
                Some(format!("the funding rates of {listing} are not up to date: {}", error.message))
            }
        };
    Ok(FetchedFunding { rates, warnings: warning.into_iter().collect() })
}

/// Leaves in `rates` all that are known, even if it fails.
fn extend_file(
    rates: &mut Vec<(i64, f64)>,
    mut download: FundingDownload,
    path: &Path,
    sidecar: &mut Sidecar,
    times: &RangeInclusive<i64>,
) -> Result<()> {
    let in_the_way = |why| {
        let file = funding_file::path_for(path);
        Error::unwritable(&file, format!("{why}; delete it to download the rates again"))
    };
    let stored = funding_file::read(path, sidecar.funding.as_ref()).map_err(in_the_way)?;
    let covered = sidecar.funding.as_ref().filter(|_| stored.is_some()).map(|info| (info.from, info.to));
    *rates = stored.unwrap_or_default();

    let (start, end) = (*times.start(), now_millis().min(*times.end()));
    let (from, to) = covered.unwrap_or((start, start - 1));
    if from <= start && end <= to {
        return Ok(());
    }
    let mut all = download.fetch_rates(start..=from - 1)?;
    all.extend(rates.iter().copied());
    all.extend(download.fetch_rates(to + 1..=end)?);
    *rates = all.into_iter().collect();
    let (from, to) = (from.min(start), to.max(end.min(now_millis() - PUBLISHING_TIME)));
    sidecar.funding = Some(FundingFileInfo { from, to, sha256: funding_file::write(path, rates)? });
    sidecar.write(path).map(drop)
}

fn late_start_warning(
    listing: &Listing,
    api: &FundingApi,
    rates: &[(i64, f64)],
    times: &RangeInclusive<i64>,
) -> Option<String> {
    let first = rates.iter().map(|&(time, _)| time).find(|time| times.contains(time)).unwrap_or(*times.end());
    let limit = api.history.map(|span| format!(", since {} keeps only {span} of them", listing.venue.name()));
    (first - times.start() > DAY).then(|| {
        format!("{listing} has no funding rates before {}{}", format_time(first), limit.unwrap_or_default())
    })
}

struct FundingDownload<'a> {
    client: ExchangeClient<'a>,
    listing: &'a Listing,
    api: &'a FundingApi,
}

impl<'a> FundingDownload<'a> {
    fn new(listing: &'a Listing, api: &'a FundingApi, task: &'a Task) -> Self {
        let mut client = ExchangeClient::for_listing(listing, task);
        client.request_spacing = api.request_spacing;
        Self { client, listing, api }
    }

    /// Downloads the rate of each funding in `instants`.
    fn fetch_rates(&mut self, instants: RangeInclusive<i64>) -> Result<BTreeMap<i64, f64>> {
        let (symbol, mut rates) = (self.listing.native_symbol(), BTreeMap::new());
        let mut remaining = *instants.start()..=instants.end() + MAX_FUNDING_DELAY;
        while !instants.is_empty() && !remaining.is_empty() {
            let mut page = (self.api.fetch_page)(&mut self.client, &symbol, &remaining)?;
            page.retain(|(time, _)| remaining.contains(time));
            page.compact_sort_by_key(|&(time, _)| time);
            page.dedup();
            let (Some(&(oldest, _)), Some(&(newest, _))) = (page.first(), page.last()) else { break };
            for (time, rate) in page {
                if rate.abs() >= 1.0 {
                    return Err(exchange_error(format!("the rate of {} is {rate}", format_time(time))));
                }
                // Binance lists a charge for a dividend beside the regular rate of the same instant.
                *rates.entry(funding_instant(time)).or_insert(0.0) += rate;
            }
            // A short page does not end the data, but no interval is under an hour.
            remaining = match self.api.is_oldest_first {
                true if funding_instant(newest) + HOUR > *instants.end() => break,
                true => newest + 1..=*remaining.end(),
                false if funding_instant(oldest) - HOUR < *instants.start() => break,
                false => *remaining.start()..=oldest - 1,
            };
            self.client.report_progress(1.0, &format!("{} funding rates of {}", rates.len(), self.listing));
        }
        rates.retain(|time, _| instants.contains(time));
        Ok(rates)
    }
}
