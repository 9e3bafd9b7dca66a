//! Support and resistance: prices at which several swings turned.

use pineforge_base::error::{Error, Result};
use serde::Serialize;

use super::closed_bars::{ClosedBars, MarketAnalysis, check_window};
use super::side::MarketSide;
use super::structure::{self, Swing};
use crate::reply::time_as_text;

/// The rules for grouping swings into zones.
#[derive(Clone, Copy)]
pub struct Clustering {
    pub min_touches: usize,
    pub tolerance_pct: f64,
}

impl Default for Clustering {
    fn default() -> Self {
        Self { min_touches: 2, tolerance_pct: 0.5 }
    }
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct PriceZone {
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub high: f64,
    pub low: f64,
    pub mid: f64,
    pub touches: usize,
    #[serde(serialize_with = "time_as_text")]
    pub last_test: i64,
    /// The time at which the zone's last touch was confirmed.
    #[serde(serialize_with = "time_as_text")]
    pub known_at: i64,
    pub status: &'static str,
    #[serde(skip)]
    pub side: MarketSide,
}

impl PriceZone {
    /// Returns the top of a resistance zone, or the bottom of a support zone.
    pub fn far_edge(&self) -> f64 {
        self.side.pick(self.high, self.low)
    }
}

/// Groups `swings` into zones, highest first. A swing joins the first zone of its side whose mean is near it.
pub fn zones(chart: &ClosedBars, swings: &[Swing], clustering: Clustering) -> Vec<PriceZone> {
    let mut zones: Vec<PriceZone> = Vec::new();
    for &Swing { side, price, time, known_at, .. } in swings {
        let is_near = |zone: &&mut PriceZone| {
            zone.side == side && (price - zone.mid).abs() <= zone.mid.abs() * clustering.tolerance_pct / 100.0
        };
        if let Some(zone) = zones.iter_mut().find(is_near) {
            zone.touches += 1;
            zone.mid += (price - zone.mid) / zone.touches as f64;
            (zone.high, zone.low) = (zone.high.max(price), zone.low.min(price));
            (zone.last_test, zone.known_at) = (time, known_at);
        } else {
            let (kind, [high, low, mid]) = (side.pick("resistance", "support"), [price; 3]);
            zones.push(PriceZone {
                kind,
                high,
                low,
                mid,
                touches: 1,
                last_test: time,
                known_at,
                status: "active",
                side,
            });
        }
    }
    zones.retain(|zone| zone.touches >= clustering.min_touches);
    let close = chart.last().close;
    for zone in &mut zones {
        zone.mid = chart.round_price(zone.mid);
        if zone.side.is_beyond(close, zone.far_edge()) {
            zone.status = "broken";
        } else if (zone.low..=zone.high).contains(&close) {
            zone.status = "testing";
        }
    }
    zones.sort_by(|a, b| b.mid.total_cmp(&a.mid));
    zones
}

#[derive(Debug, Serialize)]
pub struct PriceZones {
    pub zones: Vec<PriceZone>,
}

pub fn detect_zones(
    chart: &ClosedBars,
    count: usize,
    clustering: Clustering,
) -> Result<MarketAnalysis<PriceZones>> {
    if clustering.min_touches == 0 || !(0.0..=50.0).contains(&clustering.tolerance_pct) {
        let message = "a zone needs at least one touch, and a tolerance from 0 to 50 percent";
        return Err(Error::input("run_request_invalid", message));
    }
    let swings = structure::scan(chart, chart.tail_start(check_window(count)?)).swings;
    let warnings = (chart.bars.len() < count).then(|| chart.too_few_bars_warning("the whole window", count));
    Ok(chart.analysis(PriceZones { zones: zones(chart, &swings, clustering) }, Vec::from_iter(warnings)))
}
