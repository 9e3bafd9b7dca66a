//! Reads a portfolio file. `docs/portfolios.md` lists its keys.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use pineforge_backtest::portfolio::{LegRequest, PortfolioRequest, parse_priority};
use pineforge_backtest::{CheckedScript, Overrides, library_folder, parse_borrow_rate, parse_spread};
use pineforge_base::call::Call;
use pineforge_base::error::{Error, Result, invalid};
use pineforge_base::files;
use pineforge_base::task::Task;
use pineforge_data::instrument::{InstrumentSpec, Preset};
use pineforge_data::market::universe::list_symbols;
use pineforge_data::market::{BarSource, FeedRequest, MarketRequest, parse_instant, parse_timeframe};
use pineforge_runtime::engine::portfolio::Allocation;
use serde::Deserialize;
use toml::{Spanned, Value};

const VERSION: i64 = 1;

type Values = BTreeMap<String, Value>;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct PortfolioFile {
    #[serde(rename = "version")]
    _version: Option<u32>,
    title: Option<String>,
    /// The script of the legs that name none.
    script: Option<String>,
    libraries: Option<String>,
    benchmark: Option<String>,
    leverage: Option<f64>,
    #[serde(alias = "max-positions")]
    max_positions: Option<u32>,
    priority: Option<String>,
    #[serde(default)]
    settings: Values,
    #[serde(default, alias = "leg")]
    legs: Vec<Spanned<LegTable>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct LegTable {
    name: Option<String>,
    script: Option<String>,
    bars: String,
    follow: Option<String>,
    weight: Option<Value>,
    #[serde(default)]
    inputs: Values,
    #[serde(default)]
    settings: Values,
    #[serde(alias = "borrow-rate")]
    borrow_rate: Option<Value>,
    spread: Option<Value>,
    timeframe: Option<Value>,
    from: Option<Value>,
    to: Option<Value>,
    /// A file, or the values themselves.
    syminfo: Option<Value>,
    preset: Option<String>,
    #[serde(alias = "chart-type")]
    chart_type: Option<String>,
    /// The file of each symbol that the script requests.
    #[serde(default)]
    feeds: BTreeMap<String, String>,
    fx: Option<String>,
    funding: Option<String>,
    #[serde(default)]
    columns: Vec<String>,
    #[serde(alias = "bars-timezone")]
    bars_timezone: Option<String>,
}

/// What a portfolio file is read with.
pub struct FileContext<'a> {
    /// The options of every leg's bars, which the leg's own keys replace.
    pub market: &'a MarketRequest,
    /// The folder of libraries, if the file names none.
    pub libraries: Option<&'a Path>,
    /// The tool call, if the file may name only what that may read.
    pub call: Option<&'a Call>,
    pub task: &'a Task,
}

struct FileReader<'a> {
    context: &'a FileContext<'a>,
    /// The folder from which the file's paths start.
    folder: &'a Path,
    libraries: Option<PathBuf>,
    scripts: BTreeMap<PathBuf, Arc<CheckedScript>>,
}

pub fn is_portfolio_file(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml"))
}

pub fn read_portfolio(path: &Path, context: &FileContext) -> Result<PortfolioRequest> {
    context.task.reads(path)?;
    let (name, text) = (path.display().to_string(), files::read_text(path)?);
    let place = |offset: usize| {
        format!("{name}: line {}", text.bytes().take(offset).filter(|&byte| byte == b'\n').count() + 1)
    };
    let unreadable = |error: toml::de::Error| {
        let place = error.span().map_or(name.clone(), |span| place(span.start));
        Error::input("portfolio_unreadable", format!("{place}: {}", error.message().trim()))
    };
    let version =
        toml::from_str::<Values>(&text).map_err(unreadable)?.get("version").and_then(Value::as_integer);
    if let Some(version) = version.filter(|&version| version != VERSION) {
        let message = format!("{name} is of version {version}, and this release reads version {VERSION}");
        return Err(Error::input("portfolio_unreadable", message).hint("upgrade pineforge"));
    }
    let file: PortfolioFile = toml::from_str(&text).map_err(unreadable)?;

    let folder = path.parent().unwrap_or(Path::new(""));
    let mut reader = FileReader {
        context,
        folder,
        libraries: context.libraries.map(Into::into),
        scripts: BTreeMap::new(),
    };
    if let Some(libraries) = file.libraries.as_ref().map(|given| folder.join(given)) {
        let confined =
            context.call.map(|call| library_folder(call, &libraries.to_string_lossy())).transpose()?;
        reader.libraries = Some(confined.unwrap_or(libraries));
    }
    let mut legs = Vec::new();
    for table in &file.legs {
        let read = reader.legs(table.get_ref(), file.script.as_deref());
        legs.extend(read.map_err(|error| error.during(place(table.span().start)))?);
    }
    let stem = path.file_stem().unwrap_or_default().to_string_lossy();
    let priority = file.priority.as_deref().map(parse_priority);
    Ok(PortfolioRequest {
        title: Some(file.title.unwrap_or(stem.into())),
        legs,
        allocation: Allocation { leverage: file.leverage, max_positions: file.max_positions, priority },
        settings: pairs(&file.settings).map_err(|error| error.during(&name))?,
        benchmark: context
            .market
            .benchmark
            .clone()
            .map_or_else(|| reader.optional_source(&file.benchmark), |given| Ok(Some(given)))?,
        name,
    })
}

impl FileReader<'_> {
    /// Returns a leg for each symbol of the table's bars.
    fn legs(&mut self, table: &LegTable, default_script: Option<&str>) -> Result<Vec<LegRequest>> {
        let script = table
            .script
            .as_deref()
            .or(default_script)
            .ok_or_else(|| invalid("script", "the leg names no `script`"))?;
        let (script, market) = (self.script(script)?, self.market(table)?);
        let symbols = list_symbols(vec![self.source(&table.bars)?], &market.dialect, self.context.task)?;
        let mut legs: Vec<_> =
            symbols.into_iter().map(|symbol| LegRequest::new(&script, symbol, &market)).collect();
        let overrides = Overrides { inputs: pairs(&table.inputs)?, settings: pairs(&table.settings)? };
        let weight = parse(&table.weight, parse_weight)?.map(|weight| weight / legs.len() as f64);
        let (borrow_rate, spread) =
            (parse(&table.borrow_rate, parse_borrow_rate)?, parse(&table.spread, parse_spread)?);
        let count = legs.len();
        if let Some(follow) = &table.follow {
            let [leg @ LegRequest { market: MarketRequest { bars: BarSource::File(_), .. }, .. }] =
                &mut legs[..]
            else {
                return Err(invalid("follow", "`follow` needs `bars` that are one file of one symbol"));
            };
            leg.follow = Some(self.path(follow)?);
        }
        for leg in &mut legs {
            leg.listed.1 = count;
            if let Some(name) = &table.name {
                leg.name = if count == 1 { name.clone() } else { format!("{name}/{}", leg.name) };
            }
            (leg.overrides, leg.weight, leg.borrow_rate, leg.spread) =
                (overrides.clone(), weight, borrow_rate, spread);
        }
        Ok(legs)
    }

    fn path(&self, given: &str) -> Result<PathBuf> {
        let path = self.folder.join(given);
        self.context.call.map_or(Ok(path.clone()), |call| call.workspace().resolve(&path))
    }

    fn source(&self, given: &str) -> Result<BarSource> {
        let path = self.path(given)?;
        match BarSource::parse(given) {
            Ok(listing @ BarSource::Exchange(_)) if !path.exists() => Ok(listing),
            Err(error) if !path.exists() => Err(error),
            _ => Ok(BarSource::File(path)),
        }
    }

    fn optional_source(&self, given: &Option<String>) -> Result<Option<BarSource>> {
        given.as_deref().map(|given| self.source(given)).transpose()
    }

    /// Legs with the same script share it, so that it is compiled once and has one set of inputs.
    fn script(&mut self, given: &str) -> Result<Arc<CheckedScript>> {
        let path = self.path(given)?;
        let key = path.canonicalize().unwrap_or_else(|_| path.clone());
        if let Some(script) = self.scripts.get(&key) {
            return Ok(script.clone());
        }
        let script = Arc::new(CheckedScript::load(&path, self.libraries.as_deref())?);
        script
            .imports
            .values()
            .chain([&script.source])
            .try_for_each(|source| self.context.task.reads(source.name.as_ref()))?;
        self.scripts.insert(key, script.clone());
        Ok(script)
    }

    fn market(&self, table: &LegTable) -> Result<MarketRequest> {
        let mut market = self.context.market.clone();
        market.timeframe = parse(&table.timeframe, parse_timeframe)?.or(market.timeframe);
        market.from = parse(&table.from, parse_instant)?.or(market.from);
        market.to = parse(&table.to, parse_instant)?.or(market.to);
        market.fx = self.optional_source(&table.fx)?.or(market.fx);
        market.funding = self.optional_source(&table.funding)?.or(market.funding);
        market.columns.extend(table.columns.clone());
        for (symbol, file) in &table.feeds {
            let symbol = Some(symbol.clone()).filter(|symbol| !symbol.is_empty());
            market.feeds.push(FeedRequest { symbol, source: self.source(file)?, ..FeedRequest::default() });
        }
        match &table.syminfo {
            Some(Value::String(file)) => {
                let path = self.path(file)?;
                market.syminfo = self.context.task.reads(&path).and_then(|()| InstrumentSpec::read(&path))?;
            }
            Some(values) => market.syminfo = InstrumentSpec::from_json(&to_json(values), false)?,
            None => {}
        }
        if let Some(name) = &table.preset {
            let presets = [
                ("us-stocks", Preset::UsStocks),
                ("forex", Preset::Forex),
                ("cme", Preset::Cme),
                ("crypto", Preset::Crypto),
            ];
            market.preset = Some(choose("preset", name, &presets)?);
        }
        if let Some(name) = &table.chart_type {
            market.heikin_ashi = choose("chart_type", name, &[("candles", false), ("heikin-ashi", true)])?;
        }
        if let Some(zone) = &table.bars_timezone {
            market.dialect.zone =
                Some(zone.parse().map_err(|message: String| invalid("bars_timezone", message))?);
        }
        Ok(market)
    }
}

fn choose<T: Copy>(key: &str, given: &str, choices: &[(&str, T)]) -> Result<T> {
    let chosen =
        choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&given.trim().replace(['_', ' '], "-")));
    let names = || choices.iter().map(|&(name, _)| name).collect::<Vec<_>>().join(", ");
    chosen
        .map(|&(_, choice)| choice)
        .ok_or_else(|| invalid(key, format!("`{key}` must be one of {}, not `{given}`", names())))
}

/// Returns a value as it would be typed on the command line.
fn text_of(value: &Value) -> Result<String> {
    match value {
        Value::String(text) => Ok(text.clone()),
        Value::Integer(number) => Ok(number.to_string()),
        Value::Float(number) => Ok(number.to_string()),
        Value::Boolean(flag) => Ok(flag.to_string()),
        Value::Datetime(time) => Ok(time.to_string()),
        Value::Array(_) | Value::Table(_) => {
            Err(invalid("portfolio", "one value is expected, not a list or a table"))
        }
    }
}

fn parse<T>(value: &Option<Value>, parse: fn(&str) -> Result<T>) -> Result<Option<T>> {
    value.as_ref().map(|value| parse(&text_of(value)?)).transpose()
}

fn pairs(values: &Values) -> Result<Vec<(String, String)>> {
    values
        .iter()
        .map(|(key, value)| {
            Ok((key.clone(), text_of(value).map_err(|error| error.during(format!("`{key}`")))?))
        })
        .collect()
}

fn parse_weight(text: &str) -> Result<f64> {
    let (number, whole) = text.trim().strip_suffix('%').map_or((text, 1.0), |percent| (percent, 100.0));
    let weight = number.trim().parse::<f64>().map(|number| number / whole);
    weight.map_err(|_| {
        invalid("weight", format!("a weight is a share of the equity, such as 0.6 or \"60%\", not `{text}`"))
    })
}

/// TOML has dates, which serde would not turn into text.
fn to_json(value: &Value) -> serde_json::Value {
    match value {
        Value::Datetime(date) => date.to_string().into(),
        Value::Array(items) => items.iter().map(to_json).collect(),
        Value::Table(table) => table.iter().map(|(key, value)| (key.clone(), to_json(value))).collect(),
        other => serde_json::json!(other),
    }
}
