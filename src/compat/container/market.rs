//! Loads the container's bars, instrument and feeds of other symbols.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use pineforge_base::error::{Error, Result};
use pineforge_base::files;
use pineforge_base::findings::Code;
use pineforge_base::task::Task;
use pineforge_data::instrument::InstrumentSpec;
use pineforge_data::market::{self, BarSource, FeedRequest, LoadedMarket, MarketRequest, parse_timeframe};
use pineforge_runtime::time::Zone;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::variables::EnvVar;

pub const CHART_TZ: EnvVar = EnvVar("CHART_TZ");
const MAX_FEEDS: usize = 256;
const FEEDS_REFUSED: &str = "symbol_feeds_refused";

/// The JSON file that `PINEFORGE_SYMBOL_FEEDS` names.
#[derive(Deserialize)]
struct FeedIndex {
    symbols: BTreeMap<String, IndexedSymbol>,
}

#[derive(Deserialize)]
struct IndexedSymbol {
    syminfo: Option<Value>,
    /// The file for each timeframe, relative to the index.
    feeds: BTreeMap<String, PathBuf>,
}

pub fn request(bars: PathBuf) -> Result<MarketRequest> {
    let syminfo = read_named_file(EnvVar("SYMINFO"), read_syminfo)?;
    let feeds = read_named_file(EnvVar("SYMBOL_FEEDS"), |path| {
        read_feed_index(path).map_err(|error| Error { code: FEEDS_REFUSED, ..error })
    })?;
    let fx = EnvVar("FX").path().map(BarSource::File);
    Ok(MarketRequest { bars: BarSource::File(bars), syminfo, feeds, fx, ..MarketRequest::default() })
}

/// Loads the market. Pine reads dates in the instrument's time zone, so a `chart_zone` that differs from it on
/// any bar replaces it. That is refused if it would move trading hours whose zone was stated.
pub fn load(request: &MarketRequest, chart_zone: Option<&str>, task: &Task) -> Result<LoadedMarket> {
    let data = market::load(request, task)?;
    let Some(name) = chart_zone else { return Ok(data) };
    let zone: Zone = name.parse().map_err(|message| CHART_TZ.invalid(format_args!("is wrong: {message}")))?;
    let chart = &data.market.chart;
    let instrument_zone = &chart.instrument.timezone;
    let agrees = |other: Zone| chart.bars.iter().all(|bar| other.offset(bar.time) == zone.offset(bar.time));
    if instrument_zone.parse().is_ok_and(agrees) {
        return Ok(data);
    }
    let is_stated = data.description.origins.get("timezone").is_some_and(|origin| origin.is_stated());
    if is_stated && !chart.instrument.session.eq_ignore_ascii_case("24x7") {
        return Err(CHART_TZ
            .unsupported(format_args!(
                "is {name}, which would move the instrument's trading hours out of {instrument_zone}"
            ))
            .hint("unset it, and give the zone in the script, as in hour(time, \"Asia/Tokyo\")"));
    }
    let syminfo = InstrumentSpec { timezone: Some(name.into()), ..request.syminfo.clone() };
    let mut data = market::load(&MarketRequest { syminfo, ..request.clone() }, task)?;
    let message = format!("{CHART_TZ} made {name} the instrument's zone, so daily bars start there too");
    data.findings.push(Code::AssumedZone.warning(message));
    Ok(data)
}

/// Reads the file that `variable` names, or returns the default if the variable is unset.
fn read_named_file<T: Default>(variable: EnvVar, read: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    variable.path().map_or(Ok(T::default()), |path| read(&path).map_err(|error| error.during(variable)))
}

fn read_json<T: DeserializeOwned>(path: &Path, code: &'static str) -> Result<T> {
    let text = files::read_text(path).map_err(|error| Error { code, ..error })?;
    serde_json::from_str(&text)
        .map_err(|error| Error::input(code, format!("cannot load {}: {error}", path.display())))
}

fn read_syminfo(path: &Path) -> Result<InstrumentSpec> {
    let json: Value = read_json(path, "syminfo_unreadable")?;
    // The lot step is checked alone first, because a bad one has an error code of its own.
    let lot_step = json!({"mincontract": json.get("syminfo").unwrap_or(&json).get("mincontract")});
    InstrumentSpec::from_json(&lot_step, false)
        .map_err(|error| Error { code: "lot_grid_rejected", ..error })?;
    InstrumentSpec::from_json(&json, true)
}

fn read_feed_index(index: &Path) -> Result<Vec<FeedRequest>> {
    let FeedIndex { symbols } = read_json(index, FEEDS_REFUSED)?;
    if symbols.values().map(|symbol| symbol.feeds.len()).sum::<usize>() > MAX_FEEDS {
        return Err(Error::input(FEEDS_REFUSED, format!("an index may name at most {MAX_FEEDS} feeds")));
    }
    let mut requests = Vec::new();
    for (name, symbol) in symbols {
        let syminfo = symbol.syminfo.map(|json| InstrumentSpec::from_json(&json, true)).transpose();
        let syminfo = syminfo.map_err(|error| error.during(&name))?.unwrap_or_default();
        for (timeframe, file) in symbol.feeds {
            requests.push(FeedRequest {
                symbol: Some(name.clone()),
                source: BarSource::File(index.parent().unwrap_or(index).join(file)),
                timeframe: Some(parse_timeframe(&timeframe).map_err(|error| error.during(&name))?),
                syminfo: syminfo.clone(),
            });
        }
    }
    Ok(requests)
}
