//! Converts the export's times to UTC, and finds their time zone if it is not stated.

use pineforge_base::error::{Error, Result};
use pineforge_base::format::date_time;
use pineforge_data::bars::TimeBasis;
use pineforge_data::bars::cells::WallClock;
use pineforge_runtime::market::{Bar, Feed};
use pineforge_runtime::time::civil::{DAY, HOUR};

use super::Export;
use super::resolved_request::ResolvedRequest;
use super::trade::{ComparedTrade, sort_by_entry};

/// About how many trades are sampled to score each zone.
const SAMPLE_TRADES: usize = 150;
const MAX_ZONE_CANDIDATES: usize = 4;
/// How far outside its bar, as a share of the price, slippage may put a fill.
const PRICE_TOLERANCE: f64 = 2e-4;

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

/// The export's trades and range in UTC, assuming that its times are in one zone.
pub struct ZonedExport {
    pub zone: String,
    pub clock: WallClock,
    /// The trades, sorted by entry.
    pub trades: Vec<ComparedTrade>,
    /// The start of the workbook's backtesting range. `end` is its end.
    pub start: Option<i64>,
    pub end: Option<i64>,
}

impl ZonedExport {
    pub fn first_entry(&self) -> i64 {
        self.trades[0].entry_time
    }

    pub fn last_entry(&self) -> i64 {
        self.trades[self.trades.len() - 1].entry_time
    }

    pub fn last_time(&self) -> i64 {
        self.trades.iter().map(|trade| trade.exit_time).fold(self.last_entry(), i64::max)
    }

    /// Formats a UTC time as the chart shows it.
    pub fn format_time(&self, time: i64) -> String {
        date_time(wall_time(&self.clock, time))
    }
}

/// Converts a UTC time to the local time of `clock`. The clock only converts the other way, so this tries the
/// offsets of the day before and the day after, and keeps the one that converts back.
pub fn wall_time(clock: &WallClock, time: i64) -> i64 {
    let shifted = |near: i64| Some(time + near - clock.instants(near)?.0);
    let shows =
        |&wall: &i64| clock.instants(wall).is_some_and(|(first, second)| time == first || time == second);
    [time - DAY, time + DAY].into_iter().filter_map(shifted).find(shows).unwrap_or(time)
}

/// Converts an export's times to UTC, using the chart's bars to choose among zones.
#[derive(Clone, Copy)]
pub struct ZoneResolver<'a> {
    pub export: &'a Export,
    pub resolved: &'a ResolvedRequest,
    pub chart: &'a Feed,
}

impl ZoneResolver<'_> {
    /// Whether the export's instants depend on the chart's zone.
    pub fn needs_zone(self) -> bool {
        self.export.times == TimeBasis::Zoneless
            || self.export.times == TimeBasis::Dates && self.chart.timeframe.is_intraday()
    }

    /// Whether the export's dates name trading days, which are the same whatever zone the chart was shown in.
    fn has_trading_days(self) -> bool {
        self.export.times == TimeBasis::Dates && !self.needs_zone()
    }

    /// Returns the export in the zone that was given, or else in the zones that fit the bars best.
    pub fn candidates(self) -> Result<Vec<ZonedExport>> {
        let given = self.resolved.zone.as_deref().map(|zone| self.in_zone(zone, 1)).transpose()?;
        match given {
            Some(given) if !self.has_trading_days() => Ok(vec![given]),
            None if self.export.times == TimeBasis::Absolute => Ok(vec![self.in_zone("UTC", 1)?]),
            _ => Ok(self.best_fitting()),
        }
    }

    /// Returns the export in the zones that put the most fills inside their bars, best first. Several are kept,
    /// because prices alone cannot tell a bar's open from the close before it, and only a run can.
    pub fn best_fitting(self) -> Vec<ZonedExport> {
        let stride = self.export.trades.len().div_ceil(SAMPLE_TRADES);
        let mut samples: Vec<_> =
            self.in_every_zone(stride).map(|sample| (fit(&sample.trades, self.chart), sample)).collect();
        samples.sort_by(|a, b| b.0.total_cmp(&a.0));
        let best = samples[0].0;
        let mut kept: Vec<ZonedExport> = Vec::new();
        for (_, sample) in samples.iter().take_while(|(fit, _)| *fit >= 0.9 * best) {
            let zoned_export = self.in_zone(&sample.zone, 1).ok();
            kept.extend(zoned_export.filter(|new| kept.iter().all(|earlier| earlier.trades != new.trades)));
            if kept.len() == MAX_ZONE_CANDIDATES {
                break;
            }
        }
        kept
    }

    /// Returns every `stride`th trade in each zone. Plainer zones come first, so that they win ties.
    pub fn in_every_zone(self, stride: usize) -> impl Iterator<Item = ZonedExport> {
        let offsets = (1..=14).chain((-12..0).rev()).map(|hours| format!("UTC{hours:+}"));
        let zones = ["UTC".into()].into_iter().chain(offsets).chain(NAMED_ZONES.map(String::from));
        zones.filter_map(move |zone| self.in_zone(&zone, stride).ok())
    }

    pub fn in_zone(self, zone: &str, stride: usize) -> Result<ZonedExport> {
        let clock: WallClock = zone.parse().map_err(|message| Error::input("bad_timezone", message))?;
        let fill = |time, price| match self.export.times {
            TimeBasis::Absolute => time,
            _ => self.instant(&clock, time, price),
        };
        let trades = self.export.trades.iter().step_by(stride).map(|trade| ComparedTrade {
            entry_time: fill(trade.entry_time, trade.entry_price),
            exit_time: fill(trade.exit_time, trade.exit_price),
            ..trade.clone()
        });
        let mut trades: Vec<ComparedTrade> = trades.collect();
        sort_by_entry(&mut trades);
        let bound = |wall: Option<i64>| wall.map(|wall| self.instant(&clock, wall, f64::NAN));
        Ok(ZonedExport {
            zone: zone.into(),
            trades,
            start: bound(self.resolved.start),
            end: bound(self.resolved.end),
            clock,
        })
    }

    /// Converts a local time to UTC. In the hour that repeats when summer time ends, `price` decides which bar is
    /// meant.
    fn instant(self, clock: &WallClock, wall: i64, price: f64) -> i64 {
        let (first, second) =
            clock.instants(wall).or_else(|| clock.instants(wall + HOUR)).unwrap_or((wall, wall));
        if self.has_trading_days() {
            let next = self.chart.bars.get(self.chart.bars.partition_point(|bar| bar.time < first));
            return next.map(|bar| bar.time).filter(|&time| time < first + DAY).unwrap_or(first);
        }
        let score = |time| fill_fit(self.chart, time, price);
        if first != second && score(second) > score(first) { second } else { first }
    }
}

/// Returns the bar that opens at `time`.
pub fn bar_at(chart: &Feed, time: i64) -> Option<&Bar> {
    chart.bars.binary_search_by_key(&time, |bar| bar.time).ok().map(|index| &chart.bars[index])
}

/// Whether a bar opens at `time` and its range holds `price`, give or take `tolerance`.
pub fn is_price_in_bar(chart: &Feed, time: i64, price: f64, tolerance: f64) -> bool {
    bar_at(chart, time).is_some_and(|bar| (bar.low - tolerance..=bar.high + tolerance).contains(&price))
}

/// Scores 1 for a fill inside its bar, plus 0.01 for one exactly at the open, to break ties between zones.
fn fill_fit(chart: &Feed, time: i64, price: f64) -> f64 {
    let at_open = bar_at(chart, time).is_some_and(|bar| bar.open == price);
    f64::from(is_price_in_bar(chart, time, price, PRICE_TOLERANCE * price.abs())) + 0.01 * f64::from(at_open)
}

fn fit(trades: &[ComparedTrade], chart: &Feed) -> f64 {
    trades.iter().flat_map(ComparedTrade::fills).map(|(time, price)| fill_fit(chart, time, price)).sum()
}
