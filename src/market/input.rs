//! One source of bars, with what it says about its own instrument.

use std::io::Read;
use std::path::Path;

use pineforge_runtime::market::{Bar, Calendar, Instrument, Timeframe};

use super::{BarSource, Loader, invalid, timeframe};
use crate::bars::cells::DAY;
use crate::bars::{self, Table, Times, unreadable};
use crate::error::Result;
use crate::exchange::{self, Listing};
use crate::findings::Code;
use crate::instrument::sidecar::Sidecar;
use crate::instrument::{InstrumentSpec, Layers, Origin, infer_tick};

pub struct Input {
    pub name: String,
    pub table: Table,
    pub layers: Layers,
    /// Whether the lot step is an exchange's own.
    pub exchange_lots: bool,
    /// The timeframe that the source states.
    pub timeframe: Option<Timeframe>,
}

/// Which bars to get if the source is an exchange.
#[derive(Clone, Copy)]
pub struct Window {
    pub timeframe: Option<Timeframe>,
    pub from: Option<i64>,
    pub to: Option<i64>,
}

impl Loader<'_> {
    fn download(&mut self, listing: &Listing, window: Window) -> Result<Input> {
        let (timeframe, from) = window.timeframe.zip(window.from).ok_or_else(|| {
            invalid("bars", format!("{listing} needs a timeframe and a start to download"))
                .hint("pass, for example, `--timeframe 1h --from 2025-01-01`")
        })?;
        let times = from..window.to.unwrap_or(i64::MAX);
        let fetched = exchange::cached(listing, listing.timeframe_for(timeframe)?, times, self.task)?;
        self.findings.extend(fetched.warnings.iter().map(|text| Code::Download.warning(text)));
        let table =
            Table { bars: fetched.bars, times: Times::Absolute, single_value: false, warnings: Vec::new() };
        let mut input = Input::new(listing.to_string(), table);
        input.learn(Origin::Exchange, &fetched.sidecar);
        Ok(input)
    }

    pub(super) fn read(&mut self, source: &BarSource, window: Window) -> Result<Input> {
        let (name, dialect) = (source.to_string(), &self.request.dialect);
        let table = match source {
            BarSource::File(path) => bars::read_file(path, dialect)?,
            BarSource::Bytes(_, bytes) => bars::read_bytes(&name, bytes.clone(), dialect)?,
            BarSource::Exchange(listing) => return self.download(listing, window),
            BarSource::Stdin => {
                let mut bytes = Vec::new();
                let read = std::io::stdin().read_to_end(&mut bytes);
                read.map_err(|error| unreadable("io", format!("cannot read {name}: {error}")))?;
                bars::read_bytes(&name, bytes.into(), dialect)?
            }
        };
        self.findings.extend(table.warnings.iter().map(|text| Code::IrregularBars.warning(text)));
        let mut input = Input::new(name, table);
        if let BarSource::File(path) = source {
            input.layers.add(
                Origin::Inferred,
                &InstrumentSpec { tickerid: exported_symbol(path), ..Default::default() },
            );
            match Sidecar::read(path, &input.table.bars) {
                Ok(sidecar) => sidecar.into_iter().for_each(|sidecar| input.learn(Origin::Sidecar, &sidecar)),
                Err(warning) => self.findings.push(Code::AssumedInstrument.warning(warning)),
            }
        }
        Ok(input)
    }
}

impl Input {
    fn new(name: String, table: Table) -> Self {
        Self { name, table, layers: Layers::default(), exchange_lots: false, timeframe: None }
    }

    fn learn(&mut self, origin: Origin, sidecar: &Sidecar) {
        self.layers.add(origin, &sidecar.spec);
        self.exchange_lots = sidecar.source.kind == "exchange";
        self.timeframe =
            sidecar.csv.interval.as_deref().and_then(|text| timeframe::parse_timeframe(text).ok());
    }

    /// The timeframe of the bars. `wanted` decides where their spacing cannot.
    pub fn timeframe(&self, stated: Option<Timeframe>, wanted: Option<Timeframe>) -> Result<Timeframe> {
        let (name, bars) = (&self.name, &self.table.bars);
        match (stated.or(self.timeframe), timeframe::infer_timeframe(bars)) {
            (Some(stated), Some(seen)) if seen.seconds() < stated.seconds() => Err(invalid(
                "input_tf",
                format!("the bars of {name} are {seen} apart, so they cannot be of {stated}"),
            )),
            (Some(timeframe), _) => Ok(timeframe),
            // Two or three days' bars may span a weekend.
            (None, Some(Timeframe::Days(_))) if bars.len() <= 2 => Ok(Timeframe::Days(1)),
            (None, Some(timeframe)) => Ok(timeframe),
            (None, None) if bars.len() == 1 => Ok(wanted.unwrap_or(Timeframe::Days(1))),
            (None, None) => {
                Err(unreadable("value", format!("the bars of {name} are less than a second apart"))
                    .hint("check the time column; ticks must be made into bars first"))
            }
        }
    }

    /// Infers the tick size unless it is known. False if it had to be guessed.
    pub fn settle_tick(&mut self, timeframe: Timeframe) -> bool {
        if self.layers.origin("mintick") > Origin::Inferred {
            return true;
        }
        let tick = infer_tick(&self.table.bars, timeframe.is_intraday());
        self.layers.add(Origin::Inferred, &InstrumentSpec { mintick: Some(tick.size), ..Default::default() });
        tick.observed
    }

    /// The trading day of each bar, if the file gives dates, or midnights that stand for them.
    pub fn days(&self, calendar: &Calendar, timeframe: Timeframe) -> Option<Vec<i64>> {
        let at_midnight = |clock: &dyn Fn(i64) -> i64| {
            let day = |bar: &Bar| Some(clock(bar.time)).filter(|time| time % DAY == 0).map(|time| time / DAY);
            self.table.bars.iter().map(day).collect::<Option<Vec<_>>>()
        };
        match self.table.times {
            Times::Dates => at_midnight(&|time| time),
            _ if timeframe.is_intraday() => None,
            // Where days open at midnight, a time cannot be mistaken for a date.
            _ if calendar.zone().local(calendar.day_open(0)) == 0 => None,
            _ => at_midnight(&|time| calendar.zone().local(time)).or_else(|| at_midnight(&|time| time)),
        }
    }

    /// Moves bars that are named by their day to the time at which that day opens.
    pub fn open_on_trading_days(&mut self, calendar: &Calendar, timeframe: Timeframe) {
        for (day, bar) in self.days(calendar, timeframe).into_iter().flatten().zip(&mut self.table.bars) {
            // A week or a month may be named by a day on which the market is shut.
            let shut = matches!(timeframe, Timeframe::Weeks(_) | Timeframe::Months(_))
                && !calendar.is_trading_day(day);
            bar.time = if shut { calendar.next_open(calendar.day_open(day)) } else { calendar.day_open(day) };
        }
    }
}

pub fn calendar(instrument: &Instrument) -> Result<Calendar> {
    Calendar::new(instrument).map_err(|message| invalid("syminfo", message))
}

/// TradingView names its exports like `BINANCE_BTCUSDT, 240.csv`.
fn exported_symbol(path: &Path) -> Option<String> {
    let (symbol, _) = path.file_name()?.to_str()?.split_once(", ")?;
    let (exchange, ticker) = symbol.rsplit_once('_')?;
    let is_plain =
        symbol.bytes().all(|b| b.is_ascii_uppercase() || b.is_ascii_digit() || b"_.!".contains(&b));
    (is_plain && !exchange.is_empty() && !ticker.is_empty()).then(|| format!("{exchange}:{ticker}"))
}
