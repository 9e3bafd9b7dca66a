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
use serde::Deserialize;
use serde_json::{Value, json};

use super::frame::Frame;
use super::message::Message;
use super::{Options, enter, garbled, part, task};

#[derive(Deserialize)]
pub struct Request {
    folder: PathBuf,
    bars: Bars,
    feeds: Vec<(Option<String>, Bars)>,
    fx: Option<Source>,
    benchmark: Option<Source>,
}

#[derive(Deserialize)]
struct Bars {
    source: Source,
    /// As on the command line.
    options: Vec<String>,
    /// In place of a `--syminfo` file.
    syminfo: Option<Value>,
}

#[derive(Deserialize)]
#[serde(untagged)]
enum Source {
    /// A path or `EXCHANGE:SYMBOL`.
    Named(String),
    Frame(Frame),
}

impl Request {
    /// The reply lists the files that would change the chart if they changed.
    pub fn load(&self, parts: &[Bytes], options: Options) -> Result<Message> {
        enter(&self.folder)?;
        let mut request = self.bars.request(parts, options)?;
        for (symbol, bars) in &self.feeds {
            let MarketRequest { bars, input_timeframe, syminfo, .. } = bars.request(parts, options)?;
            request.feeds.push(FeedRequest {
                symbol: symbol.clone(),
                source: bars,
                timeframe: input_timeframe,
                syminfo,
            });
        }
        request.fx = self.fx.as_ref().map(|fx| fx.resolve(parts)).transpose()?;
        request.benchmark = self.benchmark.as_ref().map(|bars| bars.resolve(parts)).transpose()?;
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
        Ok(Message::new(&header).with(packed))
    }
}

impl Bars {
    fn request(&self, parts: &[Bytes], options: Options) -> Result<MarketRequest> {
        let mut request =
            MarketRequest { bars: self.source.resolve(parts)?, ..(options.market)(&self.options)? };
        if let Some(syminfo) = &self.syminfo {
            request.syminfo =
                InstrumentSpec::from_json(syminfo, false).map_err(|error| error.during("syminfo"))?;
        }
        Ok(request)
    }
}

impl Source {
    fn resolve(&self, parts: &[Bytes]) -> Result<BarSource> {
        match self {
            // Standard input is taken.
            Self::Named(name) if name == "-" => Ok(BarSource::File(name.into())),
            Self::Named(name) => BarSource::parse(name),
            Self::Frame(frame) => {
                Ok(BarSource::Frame(frame.name.clone(), frame.columns(parts)?.into(), frame.labels.clone()))
            }
        }
    }
}

fn pack(data: &LoadedMarket) -> Result<Bytes> {
    let mut market = Vec::new();
    protocol::Request::Load(Arc::new(data.market.clone())).write(&mut market).map_err(garbled)?;
    Ok(Message::new(&json!([data.description, data.findings])).with(market).pack())
}

pub fn unpack(packed: &Bytes) -> Result<LoadedMarket> {
    let message = Message::unpack(packed)?;
    let (description, findings) = message.header()?;
    match protocol::Request::read(&mut &part(&message.parts, 0)?[..]).map_err(garbled)? {
        protocol::Request::Load(market) => {
            Ok(LoadedMarket { market: Arc::unwrap_or_clone(market), description, findings })
        }
        _ => Err(garbled("it holds no market")),
    }
}
