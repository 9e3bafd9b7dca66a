//! One source of bars, with what it says about its own instrument.

use std::io::Read;

use pineforge_base::error::{Result, invalid};
use pineforge_base::findings::{Code, Finding};
use pineforge_runtime::market::{Bar, Calendar, Instrument, Timeframe};

use super::recognise::{Streak, WrittenZone};
use super::{BarSource, Loader, timeframe};
use crate::bars::cells::DAY;
use crate::bars::{self, Labels, Table, Times, unreadable};
use crate::exchange::{self, Listing};
use crate::instrument::sidecar::Sidecar;
use crate::instrument::{InstrumentSpec, Layers, Origin, symbol};

#[derive(Default)]
pub struct Input {
    pub name: String,
    pub file_name: Option<String>,
    pub table: Table,
    pub layers: Layers,
    /// Whether the lot step is an exchange's own.
    pub exchange_lots: bool,
    /// The timeframe that the source states.
    pub timeframe: Option<Timeframe>,
    /// Whether the user gave the zone of times that state none.
    pub has_stated_clock: bool,
    /// The zone that such times were recognised to be in, unless it is UTC, and whether the bars showed it.
    pub clock: Option<String>,
    pub is_clock_shown: bool,
    /// Of intraday bars.
    pub streaks: Vec<Streak>,
    pub rests_at_weekends: bool,
    /// Why the market was recognised as it was.
    pub reasons: Vec<String>,
    /// They do not name the file yet.
    pub findings: Vec<Finding>,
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
        let table = Table { bars: fetched.bars, ..Table::default() };
        let mut input = Input::new(listing.to_string(), table);
        input.learn(Origin::Exchange, &fetched.sidecar);
        Ok(input)
    }

    pub(super) fn read(&mut self, source: &BarSource, window: Window) -> Result<Input> {
        let (name, dialect) = (source.to_string(), &self.request.dialect);
        let mut table = match source {
            BarSource::File(path) => bars::read_file(path, dialect)?,
            BarSource::Bytes(_, bytes) => bars::read_bytes(&name, bytes.clone(), dialect)?,
            BarSource::Frame(_, columns, labels) => {
                let table = bars::read_columns(&name, columns, dialect)?;
                Table { labels: Labels { symbol: table.labels.symbol, ..labels.clone() }, ..table }
            }
            BarSource::Exchange(listing) => return self.download(listing, window),
            BarSource::Stdin => {
                let mut bytes = Vec::new();
                let read = std::io::stdin().read_to_end(&mut bytes);
                read.map_err(|error| unreadable("io", format!("cannot read {name}: {error}")))?;
                bars::read_bytes(&name, bytes.into(), dialect)?
            }
        };
        self.findings.extend(table.warnings.iter().map(|text| Code::IrregularBars.warning(text)));
        if self.request.as_given {
            (table.offsets, table.labels) = Default::default();
        }
        let mut input = Input { has_stated_clock: dialect.zone.is_some(), ..Input::new(name, table) };
        if let BarSource::File(path) = source {
            input.file_name = path.file_name().and_then(|name| name.to_str()).map(str::to_owned);
            let tickerid = input.file_name.as_deref().and_then(symbol::exported_symbol);
            input.layers.add(Origin::Inferred, &InstrumentSpec { tickerid, ..Default::default() });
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
        Self { name, table, ..Self::default() }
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
        match (stated.or(self.timeframe), bars::infer_timeframe(bars)) {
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

    /// The trading day of each bar, if the file gives dates, or midnights that stand for them.
    pub fn days(&self, calendar: &Calendar, timeframe: Timeframe) -> Option<Vec<i64>> {
        let (bars, hours) = (&self.table.bars, &calendar.hours()[0]);
        match self.table.times {
            Times::Dates => midnights(bars, |time| time),
            _ if timeframe.is_intraday() => None,
            // Where days open at midnight and never close, a time cannot be mistaken for a date.
            _ if hours.start == 0 && (0..7).all(|day| calendar.is_trading_day(day)) => None,
            _ => (self.written_days())
                .or_else(|| midnights(bars, |time| calendar.zone().local(time)))
                .or_else(|| midnights(bars, |time| time)),
        }
    }

    /// The dates of times that are midnights by the offsets that they were written with.
    pub fn written_days(&self) -> Option<Vec<i64>> {
        let zone = WrittenZone::of(&self.table)?;
        midnights(&self.table.bars, |time| time + zone.offset(time))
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

/// The date of each bar, if all are stamped at midnight on the clock that `local` gives. The last of
/// several may have the time of its latest trade.
pub fn midnights(bars: &[Bar], local: impl Fn(i64) -> i64) -> Option<Vec<i64>> {
    let settled = if bars.len() > 3 { &bars[..bars.len() - 1] } else { bars };
    let are_midnights = settled.iter().all(|bar| local(bar.time) % DAY == 0);
    are_midnights.then(|| bars.iter().map(|bar| local(bar.time).div_euclid(DAY)).collect())
}
