//! Gives the rows that follow a loaded source the treatment that its own rows got.
//!
//! Loading decides from all the rows what their times mean and what needs repair. A few later rows could not show
//! that again, so the decisions are kept, and applied here in the order of `MarketLoader::prepare`.

use pineforge_base::error::{Result, invalid};
use pineforge_runtime::market::{Bar, Calendar, Timeframe};
use pineforge_runtime::time::civil::DAY;

use super::actions::{self, CorporateActions};
use super::input::{BarInput, open_of_date};
use super::recognise::{LocalClock, WrittenZone, open_of_stamp};
use crate::bars::cells::WallClock;
use crate::bars::{Adjustment, BarTable, TimeBasis, unreadable};

/// The number of rows that are kept as the context of later ones.
const CONTEXT_ROWS: usize = 200;

#[derive(Clone, Default)]
pub struct RowTreatment {
    times: TimeBasis,
    /// The time of the last row, as the reader gave it.
    pub last_stamp: i64,
    /// The name of the zone that was recognised for times with no zone.
    pub(super) clock: Option<String>,
    /// The stamp of the last row, if rows are stamped with their close.
    pub(super) last_close_stamp: Option<i64>,
    /// Whether the times stand for dates.
    pub(super) has_dates: bool,
    /// Whether the rows are dated values, which are neither repaired nor adjusted.
    pub(super) is_values: bool,
    pub(super) known_from: Option<KnownFrom>,
    pub(super) ignores_actions: bool,
    /// The last rows, before any adjustment.
    context: Vec<Bar>,
    context_adjustments: Vec<Adjustment>,
    /// The prices before this time were adjusted, and so differ from their rows.
    adjusted_until: Option<i64>,
    has_warned_of_zone: bool,
}

/// The moment of its day from which a value with only a date counts.
#[derive(Clone, Copy)]
pub enum KnownFrom {
    Open,
    Close,
}

impl KnownFrom {
    pub fn time(self, day: i64, calendar: &Calendar) -> i64 {
        match self {
            Self::Open => calendar.day_open(day),
            Self::Close => calendar.day_close(day) - 1,
        }
    }
}

/// The facts of the run that the treatment needs. Dated values have the chart's calendar.
pub struct TreatmentSettings {
    pub calendar: Calendar,
    pub timeframe: Timeframe,
    pub zone: Option<WallClock>,
    pub as_given: bool,
}

/// Rows that are ready for a run, in the order in which they came.
#[derive(Default)]
pub struct TreatedRows {
    pub bars: Vec<Bar>,
    /// For each extra column, one value for each bar.
    pub columns: Vec<Vec<f64>>,
    pub dividends: Vec<(i64, f64)>,
    pub splits: Vec<(i64, f64)>,
    pub warnings: Vec<String>,
}

impl RowTreatment {
    pub(super) fn of(table: &BarTable) -> Self {
        Self {
            times: table.times,
            last_stamp: table.bars.last().map_or(0, |bar| bar.time),
            ..Self::default()
        }
    }

    pub(super) fn remember(&mut self, bars: &[Bar], adjustments: &[Adjustment]) {
        let start = bars.len().saturating_sub(CONTEXT_ROWS);
        self.context = bars[start..].to_vec();
        self.context_adjustments = adjustments.get(start..).unwrap_or_default().to_vec();
    }

    pub(super) fn note_actions(&mut self, actions: &CorporateActions) {
        let split = actions.splits.last().filter(|_| actions.splits_applied > 0);
        let dividend = actions.dividends.last().filter(|_| actions.was_dividend_adjusted);
        self.adjusted_until = split.into_iter().chain(dividend).map(|&(time, _)| time).max();
    }

    /// Treats the rows of `table`. If they are the loaded file read again (`is_reload`), its prices are adjusted as
    /// they were then. Other rows keep their prices, since they are those of their own day.
    pub fn apply(
        &mut self,
        mut table: BarTable,
        settings: &TreatmentSettings,
        is_reload: bool,
    ) -> Result<TreatedRows> {
        if table.single_value && !self.is_values {
            return Err(unreadable("columns", "it has no open, high and low columns"));
        }
        if settings.as_given {
            (table.offsets, table.labels) = Default::default();
        }
        let mut warnings = std::mem::take(&mut table.warnings);
        if (self.times, table.times) == (TimeBasis::Absolute, TimeBasis::Zoneless)
            && settings.zone.is_none()
            && !std::mem::replace(&mut self.has_warned_of_zone, true)
        {
            warnings
                .push("times with no zone were read as UTC; if they are not, pass --bars-timezone".into());
        }
        let is_repaired = !settings.as_given && !self.is_values;
        let mut input = BarInput { table, ..BarInput::default() };
        if is_repaired {
            input.repair_zero_prices_after(if is_reload { &[] } else { &self.context });
        }
        if !input.table.bars.is_empty() {
            self.place_rows(&mut input.table, settings)?;
        }
        if is_repaired && is_reload {
            input.repair_live_row(&settings.calendar, settings.timeframe);
        }
        warnings.extend(input.findings.into_iter().map(|finding| finding.message));
        let BarTable { bars, adjustments, extra_columns, .. } = input.table;
        let mut rows = TreatedRows { bars, columns: extra_columns, warnings, ..TreatedRows::default() };
        if self.is_values {
            rows.bars.iter_mut().for_each(|bar| *bar = Bar::flat(bar.time, bar.close));
        } else if is_repaired {
            let adjustments = if self.ignores_actions { &[] } else { &adjustments[..] };
            self.find_actions(&mut rows, adjustments, settings.timeframe, is_reload);
        }
        Ok(rows)
    }

    /// Returns the open of an exchange's candle in the run's calendar.
    pub fn place_candle(&self, time: i64, settings: &TreatmentSettings) -> i64 {
        if self.has_dates && !self.is_values { self.place_date(time, None, settings) } else { time }
    }

    /// Turns each row's stamp into its bar's open.
    fn place_rows(&mut self, table: &mut BarTable, settings: &TreatmentSettings) -> Result<()> {
        let TreatmentSettings { calendar, timeframe, zone, .. } = settings;
        // A few local times that all fall on midnight look like dates.
        if table.times == TimeBasis::Dates && (self.times == TimeBasis::Zoneless || timeframe.is_intraday()) {
            table.times = TimeBasis::Zoneless;
            for bar in &mut table.bars {
                bar.time = zone
                    .as_ref()
                    .and_then(|zone| zone.instants(bar.time))
                    .map_or(bar.time, |(first, _)| first);
            }
        }
        let written = WrittenZone::of(table);
        let clock = self.clock.as_deref().filter(|_| table.times == TimeBasis::Zoneless);
        let clock =
            clock.map(LocalClock::named).transpose().map_err(|error| invalid("bars_timezone", error))?;
        let are_dates = table.times == TimeBasis::Dates;
        for bar in &mut table.bars {
            self.last_stamp = bar.time;
            let mut time = clock.as_ref().map_or(bar.time, |clock| clock.instant(bar.time));
            if let Some(before) = self.last_close_stamp.as_mut().filter(|_| !are_dates) {
                // A row that comes again must not pass for the bar after it.
                let before = Some(std::mem::replace(before, time)).filter(|&before| before < time);
                time = open_of_stamp(time, before.unwrap_or(i64::MIN), *timeframe, calendar);
            }
            bar.time = if self.is_values {
                self.place_value(time, written.as_ref(), calendar)
            } else if are_dates {
                open_of_date(time.div_euclid(DAY), calendar, *timeframe)
            } else if self.has_dates && !timeframe.is_intraday() {
                self.place_date(time, written.as_ref(), settings)
            } else {
                time
            };
        }
        Ok(())
    }

    /// Moves a time that stands for a date to that day's open. The date is that of the first clock which shows
    /// midnight, as in `BarInput::trading_days`.
    fn place_date(&self, time: i64, written: Option<&WrittenZone>, settings: &TreatmentSettings) -> i64 {
        let calendar = &settings.calendar;
        let clocks = written
            .map(|zone| time + zone.offset(time))
            .into_iter()
            .chain([calendar.zone().local(time), time]);
        let midnight = clocks.into_iter().find(|local| local % DAY == 0);
        let day = midnight.map_or_else(|| calendar.trading_day(time), |midnight| midnight / DAY);
        open_of_date(day, calendar, settings.timeframe)
    }

    fn place_value(&self, time: i64, written: Option<&WrittenZone>, calendar: &Calendar) -> i64 {
        let written = written.filter(|_| self.has_dates);
        let time = written.map_or(time, |zone| (time + zone.offset(time)).div_euclid(DAY) * DAY);
        self.known_from.filter(|_| time % DAY == 0).map_or(time, |known| known.time(time / DAY, calendar))
    }

    /// Finds the dividends and splits of `rows`. Both show as steps from the row before, so the context goes first.
    fn find_actions(
        &mut self,
        rows: &mut TreatedRows,
        adjustments: &[Adjustment],
        timeframe: Timeframe,
        is_reload: bool,
    ) {
        let Some(first) = rows.bars.first().map(|bar| bar.time) else { return };
        let earlier =
            if is_reload { 0 } else { self.context.iter().take_while(|bar| bar.time < first).count() };
        let mut bars = [&self.context[..earlier], &rows.bars].concat();
        let mut all_adjustments = Vec::new();
        if !adjustments.is_empty() {
            all_adjustments.clone_from(&self.context_adjustments);
            all_adjustments.resize(earlier, [f64::NAN; 3].into());
            all_adjustments.extend_from_slice(adjustments);
        }
        self.remember(&bars, &all_adjustments);
        if !adjustments.is_empty() {
            let actions = actions::apply(&mut bars, &all_adjustments, timeframe.is_intraday());
            let is_new = |&(time, _): &(i64, f64)| time >= first;
            rows.dividends = actions.dividends.iter().copied().filter(is_new).collect();
            rows.splits = actions.splits.iter().copied().filter(is_new).collect();
            if is_reload {
                self.note_actions(&actions);
                rows.bars = bars;
            }
        }
        // Old rows whose prices were adjusted when they were loaded would look revised.
        if let Some(until) = self.adjusted_until.filter(|_| !is_reload) {
            let old = rows.bars.iter().take_while(|bar| bar.time < until).count();
            rows.bars.drain(..old);
            rows.columns.iter_mut().for_each(|values| _ = values.drain(..old));
        }
    }
}
