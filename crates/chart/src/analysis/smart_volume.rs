//! The last closed bar's pattern, and a score of how much the bar stands out.

use pineforge_base::error::Result;
use serde::Serialize;

use super::closed_bars::{Findings, Tape, rounded, window};
use super::indicators::Movement;
use super::patterns::{self, Evidence, Pattern, Shape};
use super::structure;
use super::volume::Volume;
use super::zones::{Clustering, zones};

const HOUR: i64 = 3_600_000;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SmartVolume {
    pub pattern: Option<Pattern>,
    /// The sum of the parts' points, from 0 to 100.
    pub score: Option<f64>,
    pub score_parts: Vec<Part>,
    pub metrics: Option<Metrics>,
}

#[derive(Debug, Serialize)]
pub struct Part {
    pub name: &'static str,
    /// From 0 to 1.
    pub value: f64,
    pub weight: f64,
    pub points: f64,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Metrics {
    #[serde(flatten)]
    pub volume: Volume,
    pub effort: &'static str,
    pub result: &'static str,
    pub body_in_atr: f64,
    pub range_in_atr: f64,
    pub body: f64,
    pub upper_wick: f64,
    pub lower_wick: f64,
    pub close_location: f64,
    /// `None` for daily and longer bars.
    pub session: Option<&'static str>,
}

pub fn smart_volume(tape: &Tape, lookback: usize) -> Result<Findings<SmartVolume>> {
    Ok(match judge(tape, window(lookback)?) {
        Ok(found) => tape.findings(found, Vec::new()),
        Err(cause) => tape.findings(SmartVolume::default(), vec![cause]),
    })
}

fn judge(tape: &Tape, lookback: usize) -> Result<SmartVolume, String> {
    let (volume, atr, bar) = (Volume::new(tape, lookback)?, Movement::new(tape).atr(), tape.last());
    if atr == 0.0 {
        return Err("no volume pattern: the price does not move".into());
    }
    let mut swings = structure::scan(tape, tape.start_of_last(lookback)).swings;
    swings.retain(|swing| swing.confirmed + 1 < tape.bars.len());
    let zones = zones(tape, &swings, Clustering::default());
    let [body_in_atr, range_in_atr] =
        [(bar.close - bar.open).abs(), bar.high - bar.low].map(|it| rounded(it / atr, 3));
    let bars = tape.tail(patterns::BARS);
    let pattern =
        Evidence { bars, swings: &swings, zones: &zones, volume, range_in_atr, body_in_atr }.pattern();

    let shape = Shape::of(bar);
    let touches_zone = zones.iter().any(|zone| bar.low <= zone.high && bar.high >= zone.low);
    let parts = [
        part("volumeAnomaly", 0.30, (volume.rvol - 1.0) / 2.0),
        part("effortResult", 0.20, (volume.rvol - body_in_atr).abs() / 2.0),
        part("range", 0.15, range_in_atr / 2.0),
        part("wick", 0.15, 2.0 * shape.upper_wick.max(shape.lower_wick)),
        part("levelContact", 0.10, touches_zone.into()),
        part("pattern", 0.10, pattern.is_some().into()),
    ];
    let metrics = Metrics {
        volume,
        effort: grade(volume.rvol, 0.8, 1.5),
        result: grade(body_in_atr, 0.5, 0.9),
        body_in_atr,
        range_in_atr,
        body: rounded(shape.body, 3),
        upper_wick: rounded(shape.upper_wick, 3),
        lower_wick: rounded(shape.lower_wick, 3),
        close_location: rounded(shape.close_location, 3),
        session: tape.timeframe.is_intraday().then(|| session(bar.time)),
    };
    let score = rounded(parts.iter().map(|part| part.points).sum(), 1);
    Ok(SmartVolume { pattern, score: Some(score), score_parts: parts.into(), metrics: Some(metrics) })
}

fn part(name: &'static str, weight: f64, value: f64) -> Part {
    let value = rounded(value.clamp(0.0, 1.0), 3);
    Part { name, value, weight, points: rounded(100.0 * weight * value, 1) }
}

fn grade(value: f64, low: f64, high: f64) -> &'static str {
    match value {
        _ if value >= high => "high",
        _ if value < low => "low",
        _ => "normal",
    }
}

fn session(time: i64) -> &'static str {
    match time.div_euclid(HOUR).rem_euclid(24) {
        0..7 => "asia",
        7..12 => "london",
        12..16 => "overlap",
        16..21 => "new_york",
        _ => "off_hours",
    }
}
