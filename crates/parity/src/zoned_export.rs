//! The export's times as instants, and the search for the time zone that it does not state.

use pineforge_base::error::{Error, Result};
use pineforge_base::format::date_time;
use pineforge_data::bars::Times;
use pineforge_data::bars::cells::{DAY, WallClock};
use pineforge_runtime::market::{Bar, Feed};

use super::Export;
use super::resolved_request::Stated;
use super::trade::{Trade, sort_by_entry};

pub const HOUR: i64 = 3_600_000;
/// How many trades the first look at each zone takes.
const SAMPLE: usize = 150;
const ZONES_KEPT: usize = 4;
/// How far outside its bar, as a share of the price, slippage may put a fill.
const SLACK: f64 = 2e-4;

/// Zones that change their clocks, or that are not a whole number of hours from UTC.
const NAMED_ZONES: [&str; 37] = [
    "America/New_York",
    "America/Chicago",
    "America/Denver",
    "America/Los_Angeles",
    "America/Anchorage",
    "America/Halifax",
    "America/St_Johns",
    "America/Mexico_City",
    "America/Caracas",
    "America/Santiago",
    "America/Sao_Paulo",
    "America/Argentina/Buenos_Aires",
    "Atlantic/Azores",
    "Europe/London",
    "Europe/Berlin",
    "Europe/Athens",
    "Europe/Istanbul",
    "Europe/Moscow",
    "Africa/Cairo",
    "Africa/Casablanca",
    "Asia/Jerusalem",
    "Asia/Tehran",
    "Asia/Kabul",
    "Asia/Karachi",
    "Asia/Almaty",
    "Asia/Kolkata",
    "Asia/Kathmandu",
    "Asia/Yangon",
    "Asia/Shanghai",
    "Asia/Tokyo",
    "Australia/Perth",
    "Australia/Darwin",
    "Australia/Adelaide",
    "Australia/Sydney",
    "Pacific/Norfolk",
    "Pacific/Auckland",
    "Pacific/Chatham",
];

/// The export, read in one zone.
pub struct Reading {
    pub zone: String,
    pub clock: WallClock,
    /// By entry.
    pub trades: Vec<Trade>,
    /// The workbook's range.
    pub start: Option<i64>,
    pub end: Option<i64>,
}

impl Reading {
    pub fn first_entry(&self) -> i64 {
        self.trades[0].entry_time
    }

    pub fn last_entry(&self) -> i64 {
        self.trades[self.trades.len() - 1].entry_time
    }

    pub fn latest(&self) -> i64 {
        self.trades.iter().map(|trade| trade.exit_time).fold(self.last_entry(), i64::max)
    }

    /// An instant as the chart shows it.
    pub fn show(&self, time: i64) -> String {
        date_time(wall_time(&self.clock, time))
    }
}

/// What `clock` shows at an instant. Its offset is that of the day before or of the day after.
pub fn wall_time(clock: &WallClock, time: i64) -> i64 {
    let shifted = |near: i64| Some(time + near - clock.instants(near)?.0);
    let shows =
        |&wall: &i64| clock.instants(wall).is_some_and(|(first, second)| time == first || time == second);
    [time - DAY, time + DAY].into_iter().filter_map(shifted).find(shows).unwrap_or(time)
}

/// Reads an export beside the bars that it should have come from.
#[derive(Clone, Copy)]
pub struct Reader<'a> {
    pub export: &'a Export,
    pub stated: &'a Stated,
    pub chart: &'a Feed,
}

impl Reader<'_> {
    /// Whether the export's instants depend on the chart's zone.
    pub fn needs_zone(self) -> bool {
        self.export.times == Times::Zoneless
            || self.export.times == Times::Dates && self.chart.timeframe.is_intraday()
    }

    /// Dates name trading days, whatever zone the chart was shown in.
    fn has_days(self) -> bool {
        self.export.times == Times::Dates && !self.needs_zone()
    }

    /// The reading in the zone that was given, or else those that fit the bars best.
    pub fn readings(self) -> Result<Vec<Reading>> {
        let given = self.stated.zone.as_deref().map(|zone| self.read(zone, 1)).transpose()?;
        match given {
            Some(given) if !self.has_days() => Ok(vec![given]),
            None if self.export.times == Times::Absolute => Ok(vec![self.read("UTC", 1)?]),
            _ => Ok(self.likely()),
        }
    }

    /// The readings that put the most fills inside their bars, best first. Prices alone cannot tell a
    /// bar's open from the close before it, so it takes a run to choose among them.
    pub fn likely(self) -> Vec<Reading> {
        let stride = self.export.trades.len().div_ceil(SAMPLE);
        let mut samples: Vec<_> =
            self.all(stride).map(|sample| (fit(&sample.trades, self.chart), sample)).collect();
        samples.sort_by(|a, b| b.0.total_cmp(&a.0));
        let best = samples[0].0;
        let mut kept: Vec<Reading> = Vec::new();
        for (_, sample) in samples.iter().take_while(|(fit, _)| *fit >= 0.9 * best) {
            let reading = self.read(&sample.zone, 1).ok();
            kept.extend(reading.filter(|new| kept.iter().all(|known| known.trades != new.trades)));
            if kept.len() == ZONES_KEPT {
                break;
            }
        }
        kept
    }

    /// Every `stride`th trade, in each zone. Of zones that fit equally well, the earlier is the plainer.
    pub fn all(self, stride: usize) -> impl Iterator<Item = Reading> {
        let offsets = (1..=14).chain((-12..0).rev()).map(|hours| format!("UTC{hours:+}"));
        let zones = ["UTC".into()].into_iter().chain(offsets).chain(NAMED_ZONES.map(String::from));
        zones.filter_map(move |zone| self.read(&zone, stride).ok())
    }

    pub fn read(self, zone: &str, stride: usize) -> Result<Reading> {
        let clock: WallClock = zone.parse().map_err(|message| Error::input("bad_timezone", message))?;
        let fill = |time, price| match self.export.times {
            Times::Absolute => time,
            _ => self.instant(&clock, time, price),
        };
        let trades = self.export.trades.iter().step_by(stride).map(|trade| Trade {
            entry_time: fill(trade.entry_time, trade.entry_price),
            exit_time: fill(trade.exit_time, trade.exit_price),
            ..trade.clone()
        });
        let mut trades: Vec<Trade> = trades.collect();
        sort_by_entry(&mut trades);
        let bound = |wall: Option<i64>| wall.map(|wall| self.instant(&clock, wall, f64::NAN));
        Ok(Reading {
            zone: zone.into(),
            trades,
            start: bound(self.stated.start),
            end: bound(self.stated.end),
            clock,
        })
    }

    /// In the hour that repeats when summer time ends, the price tells which bar is meant.
    fn instant(self, clock: &WallClock, wall: i64, price: f64) -> i64 {
        let (first, second) =
            clock.instants(wall).or_else(|| clock.instants(wall + HOUR)).unwrap_or((wall, wall));
        if self.has_days() {
            let next = self.chart.bars.get(self.chart.bars.partition_point(|bar| bar.time < first));
            return next.map(|bar| bar.time).filter(|&time| time < first + DAY).unwrap_or(first);
        }
        let score = |time| fill_fit(self.chart, time, price);
        if first != second && score(second) > score(first) { second } else { first }
    }
}

/// The bar that opens at `time`.
pub fn bar_at(chart: &Feed, time: i64) -> Option<&Bar> {
    chart.bars.binary_search_by_key(&time, |bar| bar.time).ok().map(|index| &chart.bars[index])
}

/// Whether a bar opens at `time`, and traded at `price` give or take `slack`.
pub fn lies_on_bar(chart: &Feed, time: i64, price: f64, slack: f64) -> bool {
    bar_at(chart, time).is_some_and(|bar| (bar.low - slack..=bar.high + slack).contains(&price))
}

fn fill_fit(chart: &Feed, time: i64, price: f64) -> f64 {
    let at_open = bar_at(chart, time).is_some_and(|bar| bar.open == price);
    f64::from(lies_on_bar(chart, time, price, SLACK * price.abs())) + 0.01 * f64::from(at_open)
}

fn fit(trades: &[Trade], chart: &Feed) -> f64 {
    trades.iter().flat_map(Trade::fills).map(|(time, price)| fill_fit(chart, time, price)).sum()
}
