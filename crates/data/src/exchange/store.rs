//! Stores downloaded bars in the user's file or in the cache. Nothing is written until the download is complete.

use std::fs::{self, File};
use std::io::Read;
use std::ops::Range;
use std::path::{Path, PathBuf};

use pineforge_base::error::{Error, Result};
use pineforge_base::files;
use pineforge_base::task::Task;
use pineforge_runtime::market::{Bar, Timeframe};

use super::download::{Download, Gap, close_time, find_gaps, gap_warning};
use super::funding::update_funding;
use super::{Listing, exchange_error, now_millis};
use crate::bars::cells::format_time;
use crate::bars::{self, CSV_HEADER, Dialect, infer_timeframe};
use crate::instrument::funding_file::{self, FundingFileInfo};
use crate::instrument::sidecar::{BarFileInfo, Sidecar, SidecarSource};

const DEFAULT_LIMIT: usize = 1000;

#[derive(Clone, Debug)]
pub struct FetchRequest {
    pub listing: Listing,
    pub timeframe: Timeframe,
    /// With `to`, selects the bars that open in `from..to`. Without `from`, a new file gets the latest bars, and an
    /// existing file gets the bars that follow its last.
    pub from: Option<i64>,
    pub to: Option<i64>,
    /// The maximum number of bars in a new file: the first from `from`, or else the latest (1000 by default).
    pub limit: Option<usize>,
    pub path: PathBuf,
    /// Whether an existing file is replaced, rather than extended.
    pub replace: bool,
}

#[derive(Clone, Debug)]
pub struct FetchedBars {
    /// The bars, oldest first. There is at least one.
    pub bars: Vec<Bar>,
    pub added: usize,
    pub pages: usize,
    pub gaps: Vec<Gap>,
    pub sidecar: Sidecar,
    /// The number of funding rates that are saved beside the bars.
    pub funding_rates: usize,
    pub warnings: Vec<String>,
}

/// The contents of a bar file and of its sidecar before a download extends them.
struct StoredBars {
    bars: Vec<Bar>,
    sidecar: Option<Sidecar>,
}

/// Downloads bars into `request.path`, and writes its sidecar and a perpetual's funding rates.
pub fn fetch(request: &FetchRequest, task: &Task) -> Result<FetchedBars> {
    if request.from.zip(request.to).is_some_and(|(from, to)| from >= to) {
        return Err(Error::input("bad_range", "the range is empty: its start is not before its end"));
    }
    let stored = if request.replace { None } else { StoredBars::read(request)? };
    let earlier = Sidecar::read_unchecked(&request.path).ok().flatten();
    let mut fetched = update_file(request, stored, task)?;
    let FetchedBars { bars, sidecar, warnings, .. } = &mut fetched;
    if sidecar.funding.is_none() {
        sidecar.funding = earlier.and_then(|earlier| inherit_funding(request, earlier));
        if sidecar.funding.is_some() {
            warnings.extend(sidecar.write(&request.path).err().map(|error| error.message));
        }
    }
    let times = bars[0].time..=close_time(bars[bars.len() - 1].time, request.timeframe);
    let funding = update_funding(&request.listing, &request.path, sidecar, times, task)?;
    fetched.funding_rates = funding.rates.len();
    fetched.warnings.extend(funding.warnings);
    fetched.gaps = find_gaps(&fetched.bars, request.timeframe);
    fetched.warnings.extend(gap_warning(&fetched.gaps, &request.listing));
    fetched.warnings.extend(request.from.and_then(|from| late_start_warning(request, from, &fetched.bars)));
    Ok(fetched)
}

/// Keeps the rates of replaced bars if they are of the same listing, since the exchange may no longer have them.
/// Those of another listing are deleted, unless the user has changed them.
fn inherit_funding(request: &FetchRequest, earlier: Sidecar) -> Option<FundingFileInfo> {
    if earlier.spec.tickerid == Some(request.listing.to_string()) {
        return earlier.funding;
    }
    if matches!(funding_file::read(&request.path, earlier.funding.as_ref()), Ok(Some(_))) {
        fs::remove_file(funding_file::path_for(&request.path)).ok();
    }
    None
}

/// Returns the bars that open in `times`, and downloads only those that the cache lacks.
pub fn fetch_cached(
    listing: &Listing,
    timeframe: Timeframe,
    times: Range<i64>,
    task: &Task,
) -> Result<FetchedBars> {
    let path = cache_folder()?.join(listing.file_name(timeframe));
    let (from, to) = (Some(times.start), Some(times.end));
    let request =
        FetchRequest { listing: listing.clone(), timeframe, from, to, limit: None, path, replace: false };
    // Cached bars are replaced if the gap to them is longer than both the request and 50,000 bars, since filling it
    // would download much that nobody asked for.
    let max_gap = (times.end.min(now_millis()) - times.start).max(50_000 * timeframe.millis());
    let is_near = |bars: &[Bar]| {
        bars[0].time.saturating_sub(times.end) < max_gap && times.start - bars[bars.len() - 1].time < max_gap
    };
    let is_intact = |bars: &[Bar]| matches!(Sidecar::read(&request.path, bars), Ok(Some(_)));
    let stored = StoredBars::read(&request)
        .ok()
        .flatten()
        .filter(|stored| is_near(&stored.bars) && is_intact(&stored.bars));

    let mut fetched = update_file(&request, stored, task)?;
    fetched.bars.retain(|bar| times.contains(&bar.time));
    if fetched.bars.is_empty() {
        return Err(no_bars(listing));
    }
    fetched.gaps = find_gaps(&fetched.bars, timeframe);
    fetched.warnings.extend(gap_warning(&fetched.gaps, listing));
    fetched.warnings.extend(late_start_warning(&request, times.start, &fetched.bars));
    Ok(fetched)
}

pub(super) fn cache_folder() -> Result<PathBuf> {
    let chosen = |variable| std::env::var_os(variable).filter(|path| !path.is_empty()).map(PathBuf::from);
    if let Some(folder) = chosen("PINEFORGE_BARS_DIR") {
        return Ok(folder);
    }
    let base = chosen("PINEFORGE_CACHE_DIR")
        .or_else(|| Some(dirs::cache_dir()?.join("pineforge")))
        .ok_or_else(|| {
            Error::input("cache_unusable", "this account has no cache folder").hint("set PINEFORGE_CACHE_DIR")
        })?;
    Ok(base.join("bars").join("v1"))
}

fn update_file(request: &FetchRequest, stored: Option<StoredBars>, task: &Task) -> Result<FetchedBars> {
    let mut download = Download::new(&request.listing, request.timeframe, task)?;
    let before = stored.as_ref().map_or(0, |stored| stored.bars.len());
    let (bars, previous) = match stored {
        Some(stored) => (stored.download_missing(request, &mut download)?, stored.sidecar),
        None => (download_new_bars(request, &mut download)?, None),
    };
    let (added, pages, mut warnings) = (bars.len().saturating_sub(before), download.pages, Vec::new());
    let sidecar = match previous {
        Some(previous) if pages == 0 && previous.resolved => previous,
        previous => {
            let mut sidecar = build_sidecar(request, previous, task)?;
            warnings.extend(
                sidecar.reason.iter().map(|why| format!("the tick size and lot step are unknown: {why}")),
            );
            files::write_atomically(&request.path, |out| bars::write_csv(&bars, &[], out))?;
            let csv = BarFileInfo::describe(&request.path, &bars)
                .map_err(|error| exchange_error(error.to_string()))?;
            let BarFileInfo { interval, searched_from, .. } = sidecar.csv;
            sidecar.csv = BarFileInfo { interval, searched_from, ..csv };
            warnings.extend(sidecar.write(&request.path).err().map(|error| error.message));
            sidecar
        }
    };
    Ok(FetchedBars { bars, added, pages, gaps: Vec::new(), sidecar, funding_rates: 0, warnings })
}

fn download_new_bars(request: &FetchRequest, download: &mut Download) -> Result<Vec<Bar>> {
    let to = request.to.unwrap_or(i64::MAX).min(now_millis());
    let bars = match request.from {
        Some(from) => download.fetch_bars(from..to, request.limit.unwrap_or(usize::MAX))?,
        None => {
            let limit = request.limit.unwrap_or(DEFAULT_LIMIT);
            // Two spare bars allow for the unfinished one, and for long months.
            let count = i64::try_from(limit).unwrap_or(i64::MAX).saturating_add(2);
            let from = to.saturating_sub(count.saturating_mul(request.timeframe.millis()));
            let mut bars = download.fetch_bars(from..to, usize::MAX)?;
            bars.split_off(bars.len().saturating_sub(limit))
        }
    };
    if bars.is_empty() { Err(no_bars(&request.listing)) } else { Ok(bars) }
}

/// Builds the sidecar, except for the file's times, bar count and digest. If the exchange does not answer, the
/// instrument of the `previous` sidecar is kept.
fn build_sidecar(request: &FetchRequest, previous: Option<Sidecar>, task: &Task) -> Result<Sidecar> {
    let listing = &request.listing;
    let searched_from = previous
        .as_ref()
        .and_then(|previous| previous.csv.searched_from)
        .into_iter()
        .chain(request.from)
        .min();
    let csv = BarFileInfo {
        interval: Some(interval_name(request.timeframe)),
        searched_from,
        ..BarFileInfo::default()
    };
    let source = |kind: &str| SidecarSource {
        kind: kind.into(),
        venue: listing.venue.name().to_lowercase(),
        market: listing.category.name().into(),
        symbol: listing.native_symbol(),
        fetched_at: format!("{:.0}", jiff::Timestamp::now()),
    };
    let funding = previous.as_ref().and_then(|previous| previous.funding.clone());
    Ok(match (listing.fetch_instrument(task), previous.filter(|previous| previous.resolved)) {
        (Ok(spec), _) => {
            Sidecar { resolved: true, reason: None, spec, source: source("exchange"), csv, funding }
        }
        (Err(error), _) if task.is_cancelled() => return Err(error),
        (Err(_), Some(previous)) => Sidecar { csv, ..previous },
        (Err(error), None) => {
            let spec = listing.default_instrument();
            Sidecar {
                resolved: false,
                reason: Some(error.message),
                spec,
                source: source("default"),
                csv,
                funding,
            }
        }
    })
}

/// Returns a timeframe in Binance's spelling, which sidecars use too.
pub fn interval_name(timeframe: Timeframe) -> String {
    match timeframe {
        Timeframe::Minutes(minutes) if minutes.is_multiple_of(60) => format!("{}h", minutes / 60),
        Timeframe::Minutes(minutes) => format!("{minutes}m"),
        Timeframe::Months(_) => timeframe.to_string(),
        _ => timeframe.to_string().to_lowercase(),
    }
}

/// Warns if the first bar opens more than one bar after `from`. The extra tenth allows for long months.
fn late_start_warning(request: &FetchRequest, from: i64, bars: &[Bar]) -> Option<String> {
    let first = bars[0].time;
    (first.saturating_sub(from) > request.timeframe.millis() * 11 / 10)
        .then(|| format!("{} has no bars in the range before {}", request.listing, format_time(first)))
}

fn no_bars(listing: &Listing) -> Error {
    Error::input("no_bars", format!("{listing} has no finished bars in that range"))
}

fn not_extensible(path: &Path, why: &str) -> Error {
    Error::input("file_not_extensible", format!("cannot extend {}: {why}", path.display()))
        .hint("choose another file, or pass --replace")
}

impl StoredBars {
    fn read(request: &FetchRequest) -> Result<Option<Self>> {
        let FetchRequest { path, listing, timeframe, .. } = request;
        let refuse = |why: &str| not_extensible(path, why);
        let mut start = Vec::new();
        match File::open(path).and_then(|file| file.take(64).read_to_end(&mut start)) {
            Err(error) if error.kind() != std::io::ErrorKind::NotFound => {
                return Err(refuse(&error.to_string()));
            }
            Err(_) | Ok(0) => return Ok(None),
            Ok(_) => {}
        }
        // Rewriting a file with any other header would lose its extra columns.
        if start.split(|byte| b"\r\n".contains(byte)).next() != Some(CSV_HEADER.as_bytes()) {
            return Err(refuse(&format!("its header is not `{CSV_HEADER}`")));
        }
        let bars = bars::read_file(path, &Dialect::default()).map_err(|error| refuse(&error.message))?.bars;
        let sidecar = Sidecar::read_unchecked(path).ok().flatten();
        let symbol = sidecar.as_ref().and_then(|sidecar| sidecar.spec.tickerid.clone());
        if let Some(other) = symbol.filter(|symbol| *symbol != listing.to_string()) {
            return Err(refuse(&format!("it holds {other}")));
        }
        let stated = sidecar.as_ref().and_then(|sidecar| sidecar.csv.interval.clone());
        let interval = stated.or_else(|| infer_timeframe(&bars).map(interval_name));
        if let Some(other) = interval.filter(|interval| *interval != interval_name(*timeframe)) {
            return Err(refuse(&format!("it holds bars of {other}")));
        }
        Ok(Some(Self { bars, sidecar }))
    }

    /// Returns the stored bars, with those that the request adds before and after them.
    fn download_missing(&self, request: &FetchRequest, download: &mut Download) -> Result<Vec<Bar>> {
        let (first, last) = (self.bars[0], self.bars[self.bars.len() - 1]);
        let csv = self
            .sidecar
            .as_ref()
            .map(|sidecar| &sidecar.csv)
            .filter(|csv| csv.first_open_time == Some(first.time));
        let searched_from = csv.and_then(|csv| csv.searched_from).unwrap_or(first.time).min(first.time);
        let mut bars = match request.from.filter(|&from| from < searched_from) {
            Some(from) => download.fetch_bars(from..searched_from, usize::MAX)?,
            None => Vec::new(),
        };
        bars.extend(&self.bars);

        let (next, to) = (close_time(last.time, request.timeframe), request.to.unwrap_or(i64::MAX));
        if (next < to && close_time(next, request.timeframe) <= now_millis()) || self.sidecar.is_none() {
            // The last stored bar is downloaded again. It may have been unfinished, and its open shows whether the
            // file holds this listing's bars.
            let later = download.fetch_bars(last.time..to.max(next), usize::MAX)?;
            if later.first().is_some_and(|again| (again.time, again.open) == (last.time, last.open)) {
                bars.pop();
                bars.extend(later);
            } else if !later.is_empty() || self.sidecar.is_none() {
                let why = format!("its bar of {} is not that of {}", format_time(last.time), request.listing);
                return Err(not_extensible(&request.path, &why));
            }
        }
        Ok(bars)
    }
}
