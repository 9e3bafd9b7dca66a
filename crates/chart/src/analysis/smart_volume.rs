//! The last closed bar's pattern, and a score of how much the bar stands out.

use pineforge_base::error::Result;
use pineforge_base::json::joined;
use pineforge_runtime::market::Timeframe;
use pineforge_runtime::time::civil::HOUR;
use serde::Serialize;
use serde_json::{Value, json};

use super::closed_bars::{ClosedBars, MarketAnalysis, check_window, rounded};
use super::indicators::AtrAndDmi;
use super::patterns::{self, CandleShape, PatternInputs, VolumePattern};
use super::volume::VolumeStats;
use super::zones::{Clustering, zones};
use super::{structure, timeframes};
use crate::reply::time;

#[derive(Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SmartVolume {
    pub pattern: Option<VolumePattern>,
    /// The sum of the parts' points, from 0 to 100.
    pub score: Option<f64>,
    pub score_parts: Vec<ScorePart>,
    pub metrics: Option<SmartVolumeMetrics>,
}

#[derive(Debug, Serialize)]
pub struct ScorePart {
    pub name: &'static str,
    /// The part's strength, from 0 to 1.
    pub value: f64,
    pub weight: f64,
    pub points: f64,
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct SmartVolumeMetrics {
    #[serde(flatten)]
    pub volume: VolumeStats,
    /// The grade of the relative volume: `low`, `normal` or `high`.
    pub effort: &'static str,
    /// The grade of the candle's body in ATRs.
    pub result: &'static str,
    pub body_in_atr: f64,
    pub range_in_atr: f64,
    pub body: f64,
    pub upper_wick: f64,
    pub lower_wick: f64,
    pub close_location: f64,
    /// The trading session, or `None` for daily and longer bars.
    pub session: Option<&'static str>,
}

pub fn smart_volume(chart: &ClosedBars, lookback: usize) -> Result<MarketAnalysis<SmartVolume>> {
    Ok(match score_last_bar(chart, check_window(lookback)?) {
        Ok(result) => chart.analysis(result, Vec::new()),
        Err(cause) => chart.analysis(SmartVolume::default(), vec![cause]),
    })
}

/// Judges the last closed bar of each usual timeframe above the chart's.
pub fn on_higher_timeframes(chart: &ClosedBars, lookback: usize) -> Vec<Value> {
    let judge = |timeframe: Timeframe| {
        let judged = timeframes::on_timeframe(chart, timeframe, |coarse| {
            Ok(joined([json!({"asOf": time(coarse.as_of())}), json!(score_last_bar(coarse, lookback)?)]))
        });
        joined([
            json!({"timeframe": timeframe.to_string()}),
            judged.unwrap_or_else(|cause| json!({"warnings": [cause]})),
        ])
    };
    timeframes::higher_timeframes(chart.timeframe).into_iter().map(judge).collect()
}

fn score_last_bar(chart: &ClosedBars, lookback: usize) -> Result<SmartVolume, String> {
    let (volume, atr, bar) = (VolumeStats::new(chart, lookback)?, AtrAndDmi::new(chart).atr(), chart.last());
    if atr == 0.0 {
        return Err("no volume pattern: the price does not move".into());
    }
    let mut swings = structure::scan(chart, chart.tail_start(lookback)).swings;
    // Only levels that were known before the last bar count.
    swings.retain(|swing| swing.confirmed_index + 1 < chart.bars.len());
    let zones = zones(chart, &swings, Clustering::default());
    let [body_in_atr, range_in_atr] =
        [(bar.close - bar.open).abs(), bar.high - bar.low].map(|size| rounded(size / atr, 3));
    let bars = chart.tail(patterns::ACCUMULATION_BARS);
    let pattern =
        PatternInputs { bars, swings: &swings, zones: &zones, volume, range_in_atr, body_in_atr }.pattern();

    let shape = CandleShape::of(bar);
    let touches_zone = zones.iter().any(|zone| bar.low <= zone.high && bar.high >= zone.low);
    let parts = [
        score_part("volumeAnomaly", 0.30, (volume.rvol - 1.0) / 2.0),
        score_part("effortResult", 0.20, (volume.rvol - body_in_atr).abs() / 2.0),
        score_part("range", 0.15, range_in_atr / 2.0),
        score_part("wick", 0.15, 2.0 * shape.upper_wick.max(shape.lower_wick)),
        score_part("levelContact", 0.10, touches_zone.into()),
        score_part("pattern", 0.10, pattern.is_some().into()),
    ];
    let metrics = SmartVolumeMetrics {
        volume,
        effort: grade(volume.rvol, 0.8, 1.5),
        result: grade(body_in_atr, 0.5, 0.9),
        body_in_atr,
        range_in_atr,
        body: rounded(shape.body, 3),
        upper_wick: rounded(shape.upper_wick, 3),
        lower_wick: rounded(shape.lower_wick, 3),
        close_location: rounded(shape.close_location, 3),
        session: chart.timeframe.is_intraday().then(|| trading_session(bar.time)),
    };
    let score = rounded(parts.iter().map(|part| part.points).sum(), 1);
    Ok(SmartVolume { pattern, score: Some(score), score_parts: parts.into(), metrics: Some(metrics) })
}

fn score_part(name: &'static str, weight: f64, value: f64) -> ScorePart {
    let value = rounded(value.clamp(0.0, 1.0), 3);
    ScorePart { name, value, weight, points: rounded(100.0 * weight * value, 1) }
}

fn grade(value: f64, low: f64, high: f64) -> &'static str {
    match value {
        _ if value >= high => "high",
        _ if value < low => "low",
        _ => "normal",
    }
}

/// Names the trading session from the hour in UTC, with no allowance for daylight saving.
fn trading_session(time: i64) -> &'static str {
    match time.div_euclid(HOUR).rem_euclid(24) {
        0..7 => "asia",
        7..12 => "london",
        12..16 => "overlap",
        16..21 => "new_york",
        _ => "off_hours",
    }
}
