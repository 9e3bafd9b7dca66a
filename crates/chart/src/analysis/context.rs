//! The state of a market in one reply.

use pineforge_base::error::Result;
use serde::Serialize;

use super::closed_bars::{Findings, Tape, window};
use super::divergence::{self, Divergence};
use super::indicators::{Indicators, Movement, indicators};
use super::regime::{Metrics, Regime};
use super::structure::{self, Structure, Trend};
use super::volume::Volume;
use super::zones::{Clustering, Zone, zones};

/// The optional parts to include.
#[derive(Clone, Copy)]
pub struct Parts {
    pub structure: bool,
    pub zones: bool,
    pub indicators: bool,
}

impl Parts {
    pub const ALL: Self = Self { structure: true, zones: true, indicators: true };
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MarketContext {
    pub regime: Option<Regime>,
    pub regime_metrics: Option<Metrics>,
    pub trend: Option<Trend>,
    pub volume: Option<Volume>,
    pub divergences: Vec<Divergence>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub structure: Option<Structure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zones: Option<Vec<Zone>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub indicators: Option<Indicators>,
}

pub fn context(tape: &Tape, count: usize, parts: Parts) -> Result<Findings<MarketContext>> {
    let (from, mut warnings) = (tape.start_of_last(window(count)?), Vec::new());
    if tape.bars.len() < count {
        warnings.push(tape.too_few("the whole window", count));
    }
    let (scan, movement) = (structure::scan(tape, from), Movement::new(tape));
    let zones = parts.zones.then(|| zones(tape, &scan.swings, Clustering::default()));
    let structure = Structure::new(tape, scan, &mut warnings);
    let regime_metrics = Metrics::new(tape, &movement).map_err(|cause| warnings.push(cause)).ok();
    let context = MarketContext {
        regime: regime_metrics.map(Metrics::regime),
        regime_metrics,
        trend: structure.trend,
        volume: Volume::new(tape, count).map_err(|cause| warnings.push(cause)).ok(),
        divergences: divergence::last(tape, from, 4),
        structure: parts.structure.then_some(structure),
        zones,
        indicators: parts.indicators.then(|| indicators(tape, &movement, &mut warnings)),
    };
    Ok(tape.findings(context, warnings))
}
