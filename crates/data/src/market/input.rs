//! Reads one source of bars, with the facts that it gives about its own instrument.

use pineforge_base::error::{Result, invalid};
use pineforge_base::findings::{Code, Finding};
use pineforge_runtime::market::{Bar, Calendar, Instrument, Timeframe};
use pineforge_runtime::time::civil::DAY;

use super::recognise::{BarRun, WrittenZone};
use super::record::{FileStamp, SourceRecord};
use super::{BarSource, MarketLoader, timeframe};
use crate::bars::{self, BarTable, Dialect, TimeBasis, unreadable};
use crate::exchange::{self, Listing};
use crate::instrument::funding_file::FundingFileInfo;
use crate::instrument::sidecar::Sidecar;
use crate::instrument::{InstrumentLayers, InstrumentSpec, ValueOrigin, symbol};

#[derive(Default)]
pub struct BarInput {
    pub name: String,
    pub file_name: Option<String>,
    pub table: BarTable,
    pub layers: InstrumentLayers,
    /// Whether the lot step is an exchange's own.
    pub has_exchange_lot_step: bool,
    /// The funding rates that were downloaded with the file's bars.
    pub funding_file: Option<FundingFileInfo>,
    /// The timeframe that the source states.
    pub timeframe: Option<Timeframe>,
    /// Whether the user gave the zone of times that state none.
    pub has_stated_zone: bool,
    /// The zone that was recognised for times with no zone, unless it is UTC.
    pub clock: Option<String>,
    /// Whether the bars themselves confirm the zone in which those times were read.
    pub is_clock_confirmed: bool,
    /// The unbroken runs of bars. It is empty unless the bars are intraday.
    pub runs: Vec<BarRun>,
    pub is_closed_at_weekends: bool,
    /// The reasons why the market was recognised as it was.
    pub reasons: Vec<String>,
    /// The findings so far. `finish` adds the file's name to each.
    pub findings: Vec<Finding>,
    pub record: SourceRecord,
}

/// The bars to download if the source is an exchange.
#[derive(Clone, Copy)]
pub struct DownloadRange {
    pub timeframe: Option<Timeframe>,
    pub from: Option<i64>,
    pub to: Option<i64>,
}

impl MarketLoader<'_> {
    fn download(&mut self, listing: &Listing, window: DownloadRange) -> Result<BarInput> {
        let (timeframe, from) = window.timeframe.zip(window.from).ok_or_else(|| {
            invalid("bars", format!("{listing} needs a timeframe and a start to download"))
                .hint("pass, for example, `--timeframe 1h --from 2025-01-01`")
        })?;
        let asked_at = exchange::now_millis();
        let times = from..window.to.unwrap_or(i64::MAX);
        let fetched = exchange::fetch_cached(listing, listing.timeframe_for(timeframe)?, times, self.task)?;
        self.findings.extend(fetched.warnings.iter().map(|text| Code::Download.warning(text)));
        let table = BarTable { bars: fetched.bars, ..BarTable::default() };
        let mut input = BarInput::new(listing.to_string(), table);
        input.record.downloaded_at = Some(asked_at);
        input.apply_sidecar(ValueOrigin::Exchange, &fetched.sidecar);
        Ok(input)
    }

    pub(super) fn read(&mut self, source: &BarSource, window: DownloadRange) -> Result<BarInput> {
        self.read_with_columns(source, window, &[])
    }

    pub(super) fn read_with_columns(
        &mut self,
        source: &BarSource,
        window: DownloadRange,
        columns: &[String],
    ) -> Result<BarInput> {
        let dialect = &Dialect { extra_columns: columns.to_vec(), ..self.request.dialect.clone() };
        let name = source.to_string();
        // The stamp is taken first, so that a change during the reading is noticed later.
        let stamp = source.path().and_then(FileStamp::of);
        let mut table = match source {
            BarSource::Exchange(listing) => return self.download(listing, window),
            source => source.read_table(dialect)?,
        };
        self.findings.extend(table.warnings.iter().map(|text| Code::IrregularBars.warning(text)));
        if self.request.as_given {
            (table.offsets, table.labels) = Default::default();
        }
        let mut input = BarInput { has_stated_zone: dialect.zone.is_some(), ..BarInput::new(name, table) };
        input.record.stamp = stamp;
        if let BarSource::Symbol(bars) = source {
            // The symbol tells as much about the market as the name of its own file would.
            input.file_name = Some(format!("{}.csv", bars.symbol));
        }
        if let BarSource::File(path) = source {
            input.file_name = path.file_name().and_then(|name| name.to_str()).map(str::to_owned);
            let tickerid = input.file_name.as_deref().and_then(symbol::exported_symbol);
            input.layers.add(ValueOrigin::Inferred, &InstrumentSpec { tickerid, ..Default::default() });
            match Sidecar::read(path, &input.table.bars) {
                Ok(sidecar) => sidecar
                    .into_iter()
                    .for_each(|sidecar| input.apply_sidecar(ValueOrigin::Sidecar, &sidecar)),
                Err(warning) => self.findings.push(Code::AssumedInstrument.warning(warning)),
            }
        }
        Ok(input)
    }
}

impl BarInput {
    fn new(name: String, table: BarTable) -> Self {
        Self { name, record: SourceRecord::of(&table), table, ..Self::default() }
    }

    fn apply_sidecar(&mut self, origin: ValueOrigin, sidecar: &Sidecar) {
        self.layers.add(origin, &sidecar.spec);
        self.funding_file.clone_from(&sidecar.funding);
        self.has_exchange_lot_step = sidecar.source.kind == "exchange";
        self.timeframe =
            sidecar.csv.interval.as_deref().and_then(|text| timeframe::parse_timeframe(text).ok());
    }

    /// Returns the timeframe of the bars. `wanted` is used only for a single bar, which has no spacing.
    pub fn timeframe(&self, stated: Option<Timeframe>, wanted: Option<Timeframe>) -> Result<Timeframe> {
        let (name, bars) = (&self.name, &self.table.bars);
        match (stated.or(self.timeframe), bars::infer_timeframe(bars)) {
            (Some(stated), Some(inferred)) if inferred.seconds() < stated.seconds() => Err(invalid(
                "input_tf",
                format!("the bars of {name} are {inferred} apart, so they cannot be of {stated}"),
            )),
            (Some(timeframe), _) => Ok(timeframe),
            // The one gap between two daily bars may span a weekend.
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
    pub fn trading_days(&self, calendar: &Calendar, timeframe: Timeframe) -> Option<Vec<i64>> {
        let (bars, hours) = (&self.table.bars, &calendar.hours()[0]);
        match self.table.times {
            TimeBasis::Dates => midnight_dates(bars, |time| time),
            _ if timeframe.is_intraday() => None,
            // Where days open at midnight and never close, a time cannot be mistaken for a date.
            _ if hours.start == 0 && (0..7).all(|day| calendar.is_trading_day(day)) => None,
            _ => (self.written_days())
                .or_else(|| midnight_dates(bars, |time| calendar.zone().local(time)))
                .or_else(|| midnight_dates(bars, |time| time)),
        }
    }

    /// Returns the date of each bar, if every time is a midnight at the offset that it was written with.
    pub fn written_days(&self) -> Option<Vec<i64>> {
        let zone = WrittenZone::of(&self.table)?;
        midnight_dates(&self.table.bars, |time| time + zone.offset(time))
    }

    /// Moves each bar that has only a date to the time at which that trading day opens.
    pub fn move_dates_to_opens(&mut self, calendar: &Calendar, timeframe: Timeframe) {
        let days = self.trading_days(calendar, timeframe);
        self.record.treatment.has_dates = days.is_some();
        for (day, bar) in days.into_iter().flatten().zip(&mut self.table.bars) {
            bar.time = open_of_date(day, calendar, timeframe);
        }
    }
}

/// Returns the open of the bar that has the date `day`.
pub fn open_of_date(day: i64, calendar: &Calendar, timeframe: Timeframe) -> i64 {
    // A weekly or monthly bar may have the date of a day on which the market is closed.
    let shut =
        matches!(timeframe, Timeframe::Weeks(_) | Timeframe::Months(_)) && !calendar.is_trading_day(day);
    if shut { calendar.next_open(calendar.day_open(day)) } else { calendar.day_open(day) }
}

pub fn calendar(instrument: &Instrument) -> Result<Calendar> {
    Calendar::new(instrument).map_err(|message| invalid("syminfo", message))
}

/// Returns the date of each bar, if all are stamped at midnight on the clock that `local` gives. The last of four
/// or more bars is exempt, since it may have the time of its latest trade.
pub fn midnight_dates(bars: &[Bar], local: impl Fn(i64) -> i64) -> Option<Vec<i64>> {
    let settled = if bars.len() > 3 { &bars[..bars.len() - 1] } else { bars };
    let are_midnights = settled.iter().all(|bar| local(bar.time) % DAY == 0);
    are_midnights.then(|| bars.iter().map(|bar| local(bar.time).div_euclid(DAY)).collect())
}
