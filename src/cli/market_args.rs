//! The options that say which bars to run on.

use std::path::PathBuf;

use clap::builder::{PossibleValue, PossibleValuesParser, TypedValueParser};
use pineforge_base::error::Result;
use pineforge_data::bars::Dialect;
use pineforge_data::bars::cells::{DateOrder, DecimalMark, WallClock};
use pineforge_data::instrument::{InstrumentSpec, Preset};
use pineforge_data::market::{self, BarSource, FeedRequest, LoadedMarket, MarketRequest};
use pineforge_runtime::market::Timeframe;

use super::terminal::TASK;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Bars")]
pub struct MarketArgs {
    /// The instrument, as JSON: tick size, lot step, currency, trading hours
    #[arg(long, value_name = "FILE")]
    syminfo: Option<PathBuf>,
    /// The usual trading hours of a kind of market
    #[arg(long, ignore_case = true, value_parser = one_of(PRESETS))]
    preset: Option<Preset>,
    /// Recognise no market, and adjust and mend no bar
    #[arg(long)]
    as_given: bool,
    /// Drop the bars that open before this ISO date or time (UTC by default)
    #[arg(long, value_name = "TIME", value_parser = instant)]
    from: Option<i64>,
    /// Drop the bars that open at or after this date or time
    #[arg(long, value_name = "TIME", value_parser = instant)]
    to: Option<i64>,
    /// The chart's timeframe, such as 15m, 4h or 1D; finer bars are aggregated
    #[arg(long, value_name = "TF", value_parser = timeframe)]
    pub timeframe: Option<Timeframe>,
    /// The bars that the script sees
    #[arg(long, value_name = "TYPE", ignore_case = true, value_parser = one_of(CHART_TYPES))]
    chart_type: Option<ChartType>,
    /// Bars or dated values for requests; FILE alone is the chart's own symbol. Repeatable
    #[arg(long, value_name = "SYMBOL=FILE")]
    feed: Vec<String>,
    /// Daily closes of the symbol's currency in the account's
    #[arg(long, value_name = "FILE")]
    fx: Option<String>,
    /// A perpetual's funding rates, as timestamp,rate or EXCHANGE:SYMBOL.P [default: those downloaded with the bars]
    #[arg(long, value_name = "FILE")]
    funding: Option<String>,
    /// Bars to compare the account with [default: holding the symbol]
    #[arg(long, value_name = "FILE")]
    benchmark: Option<String>,
    /// An extra column of the bars to load, which a source input reads as column:NAME. Repeatable
    #[arg(long, value_name = "NAME")]
    column: Vec<String>,
    /// The timeframe of the bars themselves, if their spacing misleads
    #[arg(long, value_name = "TF", value_parser = timeframe)]
    bars_timeframe: Option<Timeframe>,
    /// The zone of times that state none, such as Europe/London, UTC+3 or NY+7 [default: UTC, or the market's if only that fits]
    #[arg(long, value_name = "ZONE", allow_hyphen_values = true)]
    bars_timezone: Option<WallClock>,
    /// How to read a date such as 01/02/2024, if the file does not show it
    #[arg(long, value_name = "ORDER", ignore_case = true, value_parser = one_of(DATE_ORDERS))]
    date_order: Option<DateOrder>,
    /// The decimal mark, if the file does not show it
    #[arg(long, value_name = "MARK", ignore_case = true, value_parser = one_of(DECIMAL_MARKS))]
    decimal: Option<DecimalMark>,
}

#[derive(Clone, Copy, PartialEq)]
enum ChartType {
    Candles,
    HeikinAshi,
}

const CHART_TYPES: &[(&str, ChartType)] =
    &[("candles", ChartType::Candles), ("heikin-ashi", ChartType::HeikinAshi)];
const PRESETS: &[(&str, Preset)] = &[
    ("us-stocks", Preset::UsStocks),
    ("forex", Preset::Forex),
    ("cme", Preset::Cme),
    ("crypto", Preset::Crypto),
];
const DATE_ORDERS: &[(&str, DateOrder)] = &[
    ("day-first", DateOrder::DayFirst),
    ("month-first", DateOrder::MonthFirst),
    ("year-first", DateOrder::YearFirst),
];
const DECIMAL_MARKS: &[(&str, DecimalMark)] = &[("point", DecimalMark::Point), ("comma", DecimalMark::Comma)];

impl MarketArgs {
    /// `bars` is a path, `-` or `EXCHANGE:SYMBOL`.
    pub fn request(&self, bars: &str) -> Result<MarketRequest> {
        let request = MarketRequest {
            bars: BarSource::parse(bars)?,
            exchange: InstrumentSpec::default(),
            preset: self.preset,
            as_given: self.as_given,
            syminfo: self.syminfo.as_deref().map(InstrumentSpec::read).transpose()?.unwrap_or_default(),
            from: self.from,
            to: self.to,
            timeframe: self.timeframe,
            input_timeframe: self.bars_timeframe,
            heikin_ashi: self.chart_type == Some(ChartType::HeikinAshi),
            feeds: self.feed.iter().map(|argument| parse_feed(argument)).collect::<Result<_>>()?,
            fx: self.fx.as_deref().map(BarSource::parse).transpose()?,
            funding: self.funding.as_deref().map(BarSource::parse).transpose()?,
            benchmark: self.benchmark.as_deref().map(BarSource::parse).transpose()?,
            columns: self.column.clone(),
            dialect: Dialect {
                zone: self.bars_timezone.clone(),
                date_order: self.date_order,
                decimal: self.decimal,
                ..Dialect::default()
            },
        };
        request.files().chain(self.syminfo.clone()).try_for_each(|path| TASK.reads(&path))?;
        Ok(request)
    }

    pub fn load(&self, bars: &str) -> Result<LoadedMarket> {
        market::load(&self.request(bars)?, &TASK)
    }
}

/// Parses `SYMBOL=FILE`, or a file alone.
///
/// Symbols (`EURUSD=X`) and paths may both contain `=`, so the split is at the first `=` that an existing file
/// follows. Failing that, it is at the first `=`, unless the whole argument is a file.
fn parse_feed(argument: &str) -> Result<FeedRequest> {
    let exists = |path: &str| std::path::Path::new(path).exists();
    let mut splits = argument.match_indices('=').map(|(at, _)| (&argument[..at], &argument[at + 1..]));
    let split =
        splits.clone().find(|(_, path)| exists(path)).or_else(|| splits.next().filter(|_| !exists(argument)));
    let (symbol, source) = split.unwrap_or(("", argument));
    let source = BarSource::parse(source)?;
    let symbol = match (symbol.trim(), &source) {
        ("", BarSource::Exchange(listing)) => Some(listing.to_string()),
        ("", _) => None,
        (symbol, _) => Some(symbol.to_owned()),
    };
    Ok(FeedRequest { symbol, source, ..FeedRequest::default() })
}

pub fn instant(text: &str) -> Result<i64, String> {
    market::parse_instant(text).map_err(|error| error.message)
}

pub fn timeframe(text: &str) -> Result<Timeframe, String> {
    market::parse_timeframe(text).map_err(|error| error.message)
}

/// A parser that maps names to values, for library types that do not depend on clap.
pub fn one_of<T: Copy + Send + Sync>(choices: &'static [(&str, T)]) -> impl TypedValueParser<Value = T> {
    PossibleValuesParser::new(choices.iter().map(|&(name, _)| PossibleValue::new(name))).try_map(|chosen| {
        let choice = choices.iter().find(|(name, _)| name.eq_ignore_ascii_case(&chosen));
        choice.map(|&(_, value)| value).ok_or("it is not one of the possible values")
    })
}
