//! The bars, the instrument and the other symbols' feeds.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use pineforge_base::error::{Error, Result};
use pineforge_base::files;
use pineforge_base::findings::Code;
use pineforge_base::task::Task;
use pineforge_data::instrument::InstrumentSpec;
use pineforge_data::market::{self, BarSource, FeedRequest, Loaded, MarketRequest, parse_timeframe};
use pineforge_runtime::time::Zone;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use super::variables::Variable;

pub const CHART_TZ: Variable = Variable("CHART_TZ");
const MOST_FEEDS: usize = 256;
const REFUSED: &str = "symbol_feeds_refused";

#[derive(Deserialize)]
struct FeedIndex {
    symbols: BTreeMap<String, IndexedSymbol>,
}

#[derive(Deserialize)]
struct IndexedSymbol {
    syminfo: Option<Value>,
    /// A file for each timeframe.
    feeds: BTreeMap<String, PathBuf>,
}

pub fn request(bars: PathBuf) -> Result<MarketRequest> {
    let syminfo = read_named_file(Variable("SYMINFO"), syminfo)?;
    let feeds = read_named_file(Variable("SYMBOL_FEEDS"), |path| {
        feeds(path).map_err(|error| Error { code: REFUSED, ..error })
    })?;
    let fx = Variable("FX").path().map(BarSource::File);
    Ok(MarketRequest { bars: BarSource::File(bars), syminfo, feeds, fx, ..MarketRequest::default() })
}

/// Pine reads dates on the instrument's clock, so a chart's zone becomes the instrument's.
pub fn load(request: &MarketRequest, chart_zone: Option<&str>, task: &Task) -> Result<Loaded> {
    let data = market::load(request, task)?;
    let Some(name) = chart_zone else { return Ok(data) };
    let zone: Zone = name.parse().map_err(|message| CHART_TZ.invalid(format_args!("is wrong: {message}")))?;
    let chart = &data.market.chart;
    let own = &chart.instrument.timezone;
    let agrees = |own: Zone| chart.bars.iter().all(|bar| own.offset(bar.time) == zone.offset(bar.time));
    if own.parse().is_ok_and(agrees) {
        return Ok(data);
    }
    let is_stated = data.description.origins.get("timezone").is_some_and(|origin| origin.is_stated());
    if is_stated && !chart.instrument.session.eq_ignore_ascii_case("24x7") {
        return Err(CHART_TZ
            .unsupported(format_args!(
                "is {name}, which would move the instrument's trading hours out of {own}"
            ))
            .hint("unset it, and give the zone in the script, as in hour(time, \"Asia/Tokyo\")"));
    }
    let syminfo = InstrumentSpec { timezone: Some(name.into()), ..request.syminfo.clone() };
    let mut data = market::load(&MarketRequest { syminfo, ..request.clone() }, task)?;
    let message = format!("{CHART_TZ} made {name} the instrument's zone, so daily bars start there too");
    data.findings.push(Code::AssumedZone.warning(message));
    Ok(data)
}

fn read_named_file<T: Default>(variable: Variable, read: impl FnOnce(&Path) -> Result<T>) -> Result<T> {
    variable.path().map_or(Ok(T::default()), |path| read(&path).map_err(|error| error.during(variable)))
}

fn read_json<T: DeserializeOwned>(path: &Path, code: &'static str) -> Result<T> {
    let text = files::read_text(path).map_err(|error| Error { code, ..error })?;
    serde_json::from_str(&text)
        .map_err(|error| Error::input(code, format!("cannot load {}: {error}", path.display())))
}

fn syminfo(path: &Path) -> Result<InstrumentSpec> {
    let json: Value = read_json(path, "syminfo_unreadable")?;
    let lot_step = json!({"mincontract": json.get("syminfo").unwrap_or(&json).get("mincontract")});
    InstrumentSpec::from_json(&lot_step, false)
        .map_err(|error| Error { code: "lot_grid_rejected", ..error })?;
    InstrumentSpec::from_json(&json, true)
}

fn feeds(index: &Path) -> Result<Vec<FeedRequest>> {
    let FeedIndex { symbols } = read_json(index, REFUSED)?;
    if symbols.values().map(|symbol| symbol.feeds.len()).sum::<usize>() > MOST_FEEDS {
        return Err(Error::input(REFUSED, format!("an index may name at most {MOST_FEEDS} feeds")));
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
