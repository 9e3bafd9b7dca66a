//! Loads a chart with its instrument and feeds, and packs it.

use std::path::PathBuf;
use std::sync::Arc;

use bytes::Bytes;
use pineforge_backtest::findings;
use pineforge_base::digest::sha256;
use pineforge_base::error::Result;
use pineforge_data::instrument::InstrumentSpec;
use pineforge_data::market::{self, BarSource, FeedRequest, LoadedMarket, MarketRequest};
use pineforge_runtime::engine::protocol;
use pineforge_runtime::market::Source;
use serde::Deserialize;
use serde_json::{Value, json};

use super::frame::EncodedFrame;
use super::message::WireMessage;
use super::table::ReplyTable;
use super::{OptionParsers, change_directory, part, protocol_error, task};

#[derive(Deserialize)]
pub struct LoadRequest {
    folder: PathBuf,
    bars: BarsArgument,
    feeds: Vec<(Option<String>, BarsArgument)>,
    fx: Option<SourceArgument>,
    funding: Option<SourceArgument>,
    benchmark: Option<SourceArgument>,
    /// The extra columns that source inputs name.
    columns: Vec<String>,
}

#[derive(Deserialize)]
struct BarsArgument {
    source: SourceArgument,
    /// Options as words of the command line.
    options: Vec<String>,
    /// The instrument, given in place of a `--syminfo` file.
    syminfo: Option<Value>,
}

#[derive(Deserialize)]
#[serde(untagged)]
pub enum SourceArgument {
    /// A path or `EXCHANGE:SYMBOL`.
    Named(String),
    Frame(EncodedFrame),
}

impl LoadRequest {
    pub fn market_request(&self, parts: &[Bytes], parsers: OptionParsers) -> Result<MarketRequest> {
        change_directory(&self.folder)?;
        let mut request = self.bars.request(parts, parsers)?;
        for (symbol, bars) in &self.feeds {
            let MarketRequest { bars, input_timeframe, syminfo, .. } = bars.request(parts, parsers)?;
            request.feeds.push(FeedRequest {
                symbol: symbol.clone(),
                source: bars,
                timeframe: input_timeframe,
                syminfo,
            });
        }
        request.fx = self.fx.as_ref().map(|fx| fx.resolve(parts)).transpose()?;
        request.funding = self.funding.as_ref().map(|rates| rates.resolve(parts)).transpose()?;
        request.benchmark = self.benchmark.as_ref().map(|bars| bars.resolve(parts)).transpose()?;
        request.columns.clone_from(&self.columns);
        Ok(request)
    }

    /// Replies with the packed chart, and lists the files that it was read from.
    pub fn load(&self, parts: &[Bytes], parsers: OptionParsers) -> Result<WireMessage> {
        let request = self.market_request(parts, parsers)?;
        let data = market::load(&request, &task())?;

        let is_open_ended = request.to.is_none_or(|to| to > jiff::Timestamp::now().as_millisecond());
        let packed = pack(&data)?;
        let header = json!({
            "key": sha256(&packed),
            "findings": findings::of_bars(&data).collect::<Vec<_>>(),
            "bars_timezone": data.description.bars_timezone,
            "years": data.description.years(),
            "files": request.files().collect::<Vec<_>>(),
            "can_grow": is_open_ended && request.sources().any(|source| matches!(source, BarSource::Exchange(_))),
        });
        Ok(WireMessage::new(&header).with(packed))
    }
}

impl BarsArgument {
    fn request(&self, parts: &[Bytes], parsers: OptionParsers) -> Result<MarketRequest> {
        let mut request =
            MarketRequest { bars: self.source.resolve(parts)?, ..(parsers.market)(&self.options)? };
        if let Some(syminfo) = &self.syminfo {
            request.syminfo =
                InstrumentSpec::from_json(syminfo, false).map_err(|error| error.during("syminfo"))?;
        }
        Ok(request)
    }
}

impl SourceArgument {
    pub fn resolve(&self, parts: &[Bytes]) -> Result<BarSource> {
        match self {
            // Standard input carries the requests, so `-` can only be a file's name.
            Self::Named(name) if name == "-" => Ok(BarSource::File(name.into())),
            Self::Named(name) => BarSource::parse(name),
            Self::Frame(frame) => {
                Ok(BarSource::Frame(frame.name.clone(), frame.columns(parts)?.into(), frame.labels.clone()))
            }
        }
    }
}

/// Replies with the bars of a packed chart.
pub fn bars_table(packed: &Bytes) -> Result<WireMessage> {
    let chart = unpack(packed)?.market.chart;
    let times: Vec<_> = chart.bars.iter().map(|bar| bar.time).collect();
    let mut table = ReplyTable::by_bar(&chart.instrument, &times)?;
    for (name, source) in Source::ALL.into_iter().take_while(|&(_, source)| source != Source::Hl2) {
        table.floats(name, chart.bars.iter().map(|bar| Some(source.of(bar))));
    }
    Ok(table.into_message(json!({})))
}

fn pack(data: &LoadedMarket) -> Result<Bytes> {
    let mut market = Vec::new();
    protocol::EngineRequest::Load(Arc::new(data.market.clone()))
        .write(&mut market)
        .map_err(protocol_error)?;
    Ok(WireMessage::new(&json!([data.description, data.findings])).with(market).pack())
}

pub fn unpack(packed: &Bytes) -> Result<LoadedMarket> {
    let message = WireMessage::unpack(packed)?;
    let (description, findings) = message.header()?;
    match protocol::EngineRequest::read(&mut &part(&message.parts, 0)?[..]).map_err(protocol_error)? {
        protocol::EngineRequest::Load(market) => {
            Ok(LoadedMarket { market: Arc::unwrap_or_clone(market), description, findings })
        }
        _ => Err(protocol_error("it holds no market")),
    }
}
