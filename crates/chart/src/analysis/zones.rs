//! Support and resistance: prices at which several swings turned.

use pineforge_base::error::{Error, Result};
use serde::Serialize;

use super::closed_bars::{Findings, Tape, window};
use super::side::Side;
use super::structure::{self, Swing};
use crate::reply::time_as_text;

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
pub struct Zone {
    #[serde(rename = "type")]
    pub kind: &'static str,
    pub high: f64,
    pub low: f64,
    pub mid: f64,
    pub touches: usize,
    #[serde(serialize_with = "time_as_text")]
    pub last_test: i64,
    /// When its last touch was confirmed.
    #[serde(serialize_with = "time_as_text")]
    pub known_at: i64,
    pub status: &'static str,
    #[serde(skip)]
    pub side: Side,
}

impl Zone {
    /// The top of resistance, or the bottom of support.
    pub fn far_edge(&self) -> f64 {
        self.side.pick(self.high, self.low)
    }
}

/// The zones that `swings` make, highest first.
pub fn zones(tape: &Tape, swings: &[Swing], clustering: Clustering) -> Vec<Zone> {
    let mut zones: Vec<Zone> = Vec::new();
    for &Swing { side, price, time, known_at, .. } in swings {
        let is_near = |zone: &&mut Zone| {
            zone.side == side && (price - zone.mid).abs() <= zone.mid.abs() * clustering.tolerance_pct / 100.0
        };
        if let Some(zone) = zones.iter_mut().find(is_near) {
            zone.touches += 1;
            zone.mid += (price - zone.mid) / zone.touches as f64;
            (zone.high, zone.low) = (zone.high.max(price), zone.low.min(price));
            (zone.last_test, zone.known_at) = (time, known_at);
        } else {
            let (kind, [high, low, mid]) = (side.pick("resistance", "support"), [price; 3]);
            zones.push(Zone {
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
    let close = tape.last().close;
    for zone in &mut zones {
        zone.mid = tape.price(zone.mid);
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
pub struct Zones {
    pub zones: Vec<Zone>,
}

pub fn detect_zones(tape: &Tape, count: usize, clustering: Clustering) -> Result<Findings<Zones>> {
    if clustering.min_touches == 0 || !(0.0..=50.0).contains(&clustering.tolerance_pct) {
        let message = "a zone needs at least one touch, and a tolerance from 0 to 50 percent";
        return Err(Error::input("run_request_invalid", message));
    }
    let swings = structure::scan(tape, tape.start_of_last(window(count)?)).swings;
    let warnings = (tape.bars.len() < count).then(|| tape.too_few("the whole window", count));
    Ok(tape.findings(Zones { zones: zones(tape, &swings, clustering) }, Vec::from_iter(warnings)))
}
