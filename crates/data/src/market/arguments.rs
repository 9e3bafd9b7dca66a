//! The JSON arguments that name a market. The MCP tools take them, and so does the local chart.

use std::path::Path;

use pineforge_base::call::Call;
use pineforge_base::error::{Error, Result, invalid};
use pineforge_base::findings::Code;
use schemars::{JsonSchema, Schema};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use crate::bars::Dialect;
use crate::bars::cells::{DateOrder, DecimalMark};
use crate::exchange::{Category, Listing, Venue};
use crate::instrument::sidecar::Sidecar;
use crate::instrument::{InstrumentSpec, Preset};
use crate::market::universe::{SymbolSource, list_symbols};
use crate::market::{
    self, BarSource, FeedRequest, LoadedMarket, MarketRequest, parse_instant, parse_timeframe,
};

#[derive(Deserialize, JsonSchema)]
#[serde(rename = "MarketArgs")]
pub struct MarketCallArgs {
    /// A file of bars. Without it they are downloaded, by `symbol`, `interval` and `from`.
    ohlcv_csv_path: Option<String>,
    /// Such as BINANCE:BTCUSDT or BYBIT:ETHUSDT.P. With a file, it gives only the tick and lot size.
    symbol: Option<String>,
    /// binance (default), bybit, okx or coinbase.
    venue: Option<String>,
    /// spot by default.
    market: Option<CategoryName>,
    /// Such as 15m, 4h or 1D. Finer bars are aggregated.
    interval: Option<String>,
    /// The first ISO date or time, in UTC by default.
    from: Option<String>,
    /// The end, exclusive.
    to: Option<String>,
    /// Any of mintick, mincontract, pointvalue, type, currency, basecurrency, tickerid,
    /// timezone, session, extended_session, holidays, half_days, facts.
    #[serde(default)]
    syminfo: Syminfo,
    /// Trading hours.
    preset: Option<PresetName>,
    /// Recognise no market, and adjust no bar.
    #[serde(default)]
    as_given: bool,
    chart_type: Option<ChartType>,
    /// Data for request.*: `symbol` as the script names it, downloaded unless `path` is given.
    #[serde(default)]
    feeds: Vec<FeedArgs>,
    /// Daily rates of the symbol's currency in the account's.
    fx_path: Option<String>,
    /// A perpetual's timestamp,rate rows. Downloads have their own.
    funding_path: Option<String>,
    /// Bars to compare the account with.
    benchmark_path: Option<String>,
    /// Extra columns to load. A source input reads "column:NAME".
    #[serde(default)]
    columns: Vec<String>,
    /// The zone of the file's times, such as Europe/London.
    bars_timezone: Option<String>,
    date_order: Option<DateOrderName>,
    decimal: Option<DecimalName>,
}

// These name many symbols, and the options with which each is loaded.
#[derive(Deserialize, JsonSchema)]
#[schemars(transform = drop_single_symbol_arguments)]
pub struct UniverseCallArgs {
    /// Folders, files, or symbols such as BINANCE:BTCUSDT.
    #[serde(default)]
    bars: Vec<String>,
    #[serde(flatten)]
    options: MarketCallArgs,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct FeedArgs {
    // This is the chart's own symbol if absent.
    symbol: Option<String>,
    path: Option<String>,
    timeframe: Option<String>,
    #[serde(default)]
    syminfo: Syminfo,
}

// The map is checked when it is used, not when it is deserialised, so that its errors keep their own code and hint.
#[derive(Clone, Default, Deserialize, JsonSchema)]
pub struct Syminfo(Map<String, Value>);

impl Syminfo {
    pub fn spec(&self) -> Result<InstrumentSpec> {
        InstrumentSpec::from_json(&json!(self.0), false).map_err(|error| error.during("`syminfo`"))
    }
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename = "Market", rename_all = "snake_case")]
pub enum CategoryName {
    #[default]
    Spot,
    UsdtPerp,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum PresetName {
    UsStocks,
    Forex,
    Cme,
    Crypto,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum ChartType {
    Candles,
    HeikinAshi,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
#[expect(clippy::enum_variant_names, reason = "these are the names that clients send")]
enum DateOrderName {
    DayFirst,
    MonthFirst,
    YearFirst,
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
enum DecimalName {
    Point,
    Comma,
}

impl From<CategoryName> for Category {
    fn from(market: CategoryName) -> Self {
        match market {
            CategoryName::Spot => Self::Spot,
            CategoryName::UsdtPerp => Self::UsdtPerp,
        }
    }
}

/// Resolves a path inside the workspace to a source of bars.
pub fn file_source(call: &Call, path: &str) -> Result<BarSource> {
    call.input(path).map(BarSource::File)
}

fn parse_argument<T>(
    argument: &str,
    text: &Option<String>,
    parse: fn(&str) -> Result<T>,
) -> Result<Option<T>> {
    let named = |error: Error| invalid(argument, format!("`{argument}`: {}", error.message));
    text.as_deref().map(parse).transpose().map_err(named)
}

impl MarketCallArgs {
    /// Loads the market. `adjust` may first change the request with what the caller's other arguments say.
    pub fn load(
        &self,
        call: &Call,
        adjust: impl FnOnce(&mut MarketRequest) -> Result<()>,
    ) -> Result<LoadedMarket> {
        let mut warnings = Vec::new();
        let mut request = self.request(call, &mut warnings)?;
        adjust(&mut request)?;
        if let (BarSource::File(path), Some(symbol)) = (&request.bars, &self.symbol) {
            request.exchange = self.look_up_instrument(call, symbol, path, &mut warnings)?;
        }
        let mut data = market::load(&request, &call.preparation())?;
        data.findings.extend(warnings.into_iter().map(|text| Code::AssumedInstrument.warning(text)));
        Ok(data)
    }

    fn request(&self, call: &Call, warnings: &mut Vec<String>) -> Result<MarketRequest> {
        let bars = match (&self.ohlcv_csv_path, &self.symbol) {
            (Some(path), _) => file_source(call, path)?,
            (None, Some(symbol)) => BarSource::Exchange(self.listing(symbol, None, warnings)?),
            (None, None) => {
                return Err(invalid("ohlcv_csv_path", "no bars are given")
                    .hint("give `ohlcv_csv_path`, or `symbol`, `interval` and `from` to download them"));
            }
        };
        self.request_for(call, bars)
    }

    fn request_for(&self, call: &Call, bars: BarSource) -> Result<MarketRequest> {
        Ok(MarketRequest {
            bars,
            preset: self.preset.map(|name| match name {
                PresetName::UsStocks => Preset::UsStocks,
                PresetName::Forex => Preset::Forex,
                PresetName::Cme => Preset::Cme,
                PresetName::Crypto => Preset::Crypto,
            }),
            as_given: self.as_given,
            syminfo: self.syminfo.spec()?,
            from: parse_argument("from", &self.from, parse_instant)?,
            to: parse_argument("to", &self.to, parse_instant)?,
            timeframe: parse_argument("interval", &self.interval, parse_timeframe)?,
            heikin_ashi: self.chart_type == Some(ChartType::HeikinAshi),
            feeds: self.feeds.iter().map(|feed| feed.request(call)).collect::<Result<_>>()?,
            fx: self.fx_path.as_deref().map(|path| file_source(call, path)).transpose()?,
            funding: self.funding_path.as_deref().map(|path| file_source(call, path)).transpose()?,
            benchmark: self.benchmark_path.as_deref().map(|path| file_source(call, path)).transpose()?,
            columns: self.columns.clone(),
            dialect: self.dialect()?,
            ..MarketRequest::default()
        })
    }

    fn dialect(&self) -> Result<Dialect> {
        let zone = self.bars_timezone.as_deref().map(str::parse).transpose();
        Ok(Dialect {
            zone: zone.map_err(|message: String| invalid("bars_timezone", message))?,
            date_order: self.date_order.map(|name| match name {
                DateOrderName::DayFirst => DateOrder::DayFirst,
                DateOrderName::MonthFirst => DateOrder::MonthFirst,
                DateOrderName::YearFirst => DateOrder::YearFirst,
            }),
            decimal: self.decimal.map(|name| match name {
                DecimalName::Point => DecimalMark::Point,
                DecimalName::Comma => DecimalMark::Comma,
            }),
            ..Dialect::default()
        })
    }

    /// Returns the listing that `symbol`, `venue` and `market` name. The file's own listing fills in what they
    /// omit.
    fn listing(
        &self,
        symbol: &str,
        of_file: Option<&Listing>,
        warnings: &mut Vec<String>,
    ) -> Result<Listing> {
        let (venue, market) =
            (parse_argument("venue", &self.venue, Venue::parse)?, self.market.map(Category::from));
        let agrees = |listing: &Listing| {
            venue.is_none_or(|venue| venue == listing.venue)
                && market.is_none_or(|kind| kind == listing.category)
        };
        let exchange = venue.unwrap_or(Venue::Binance);
        if symbol.contains(':') || symbol.to_uppercase().ends_with(".P") {
            let prefix = if symbol.contains(':') { String::new() } else { format!("{}:", exchange.name()) };
            return Some(Listing::parse(&format!("{prefix}{symbol}"))?)
                .filter(agrees)
                .ok_or_else(|| invalid("symbol", format!("`venue` or `market` contradicts {symbol}")));
        }
        let is_named = |file_listing: &&Listing| {
            Listing::new(file_listing.venue, file_listing.category, symbol)
                .is_ok_and(|named| named.to_string() == file_listing.to_string())
        };
        if let Some(file_listing) = of_file.filter(is_named).filter(|file_listing| agrees(file_listing)) {
            return Ok(file_listing.clone());
        }
        if market.is_none() {
            warnings.push(format!("no `market` was given for {symbol}, so it was taken to be spot"));
        }
        Listing::new(exchange, market.unwrap_or(Category::Spot), symbol)
    }

    /// Looks up the instrument of a file's bars. If the exchange cannot say, the run goes ahead with a warning.
    fn look_up_instrument(
        &self,
        call: &Call,
        symbol: &str,
        bars: &Path,
        warnings: &mut Vec<String>,
    ) -> Result<InstrumentSpec> {
        let name_only = |name: String| InstrumentSpec { tickerid: Some(name), ..InstrumentSpec::default() };
        if symbol.split_once(':').is_some_and(|(exchange, _)| Venue::parse(exchange).is_err()) {
            return Ok(name_only(symbol.into()));
        }
        let sidecar = Sidecar::read_unchecked(bars).ok().flatten();
        let of_file = sidecar.as_ref().and_then(listing_of);
        let listing = self.listing(symbol, of_file.as_ref(), warnings)?;
        let is_same = of_file.is_some_and(|file_listing| file_listing.to_string() == listing.to_string());
        if let Some(sidecar) = sidecar.filter(|sidecar| sidecar.resolved && is_same) {
            return Ok(InstrumentSpec { tickerid: Some(listing.to_string()), ..sidecar.spec });
        }
        Ok(listing.fetch_instrument(&call.preparation()).unwrap_or_else(|error| {
            warnings.push(format!("the tick size and lot step of {listing} are unknown: {}", error.message));
            name_only(listing.to_string())
        }))
    }
}

/// Leaves out the arguments that `bars` replaces, or that suit only one symbol. The server then refuses them.
fn drop_single_symbol_arguments(schema: &mut Schema) {
    let dropped = ["ohlcv_csv_path", "symbol", "venue", "market", "funding_path"];
    if let Some(Value::Object(arguments)) = schema.get_mut("properties") {
        arguments.retain(|name, _| !dropped.contains(&name.as_str()));
    }
}

impl UniverseCallArgs {
    /// Returns the options for every symbol, and the symbols. All their files are inside the workspace.
    pub fn list(&self, call: &Call) -> Result<(MarketRequest, Vec<SymbolSource>)> {
        let source = |given: &String| match call.workspace().resolve(Path::new(given))? {
            folder if folder.is_dir() => Ok(BarSource::File(folder)),
            path if path.exists() => file_source(call, given),
            // A missing file fails by itself when it is loaded.
            path => match BarSource::parse(given)? {
                listing @ BarSource::Exchange(_) => Ok(listing),
                _ => Ok(BarSource::File(path)),
            },
        };
        let sources = self.bars.iter().map(source).collect::<Result<_>>()?;
        let request = self.options.request_for(call, BarSource::Bytes(String::new(), Default::default()))?;
        let symbols = list_symbols(sources, &request.dialect, call)?;
        // A folder may hold links that lead out of the workspace. Its files have not been opened yet.
        for path in symbols.iter().filter_map(|symbol| symbol.bars.path()) {
            call.reads(&call.workspace().resolve(path)?)?;
        }
        Ok((request, symbols))
    }
}

fn listing_of(Sidecar { source, .. }: &Sidecar) -> Option<Listing> {
    let category =
        [Category::Spot, Category::UsdtPerp].into_iter().find(|kind| kind.name() == source.market)?;
    let venue = Venue::parse(&source.venue).unwrap_or(Venue::Binance);
    Listing::new(venue, category, source.symbol.trim_end_matches("-SWAP")).ok()
}

impl FeedArgs {
    pub fn request(&self, call: &Call) -> Result<FeedRequest> {
        let source = match (&self.path, &self.symbol) {
            (Some(path), _) => file_source(call, path)?,
            (None, Some(symbol)) => BarSource::Exchange(Listing::parse(symbol)?),
            (None, None) => return Err(invalid("feeds", "a feed needs a `path` or a `symbol`")),
        };
        let timeframe = parse_argument("feeds", &self.timeframe, parse_timeframe)?;
        Ok(FeedRequest { symbol: self.symbol.clone(), source, timeframe, syminfo: self.syminfo.spec()? })
    }
}
