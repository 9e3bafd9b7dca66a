//! The regime, trend, volume, structure, zones and indicators of a market, in one reply.

use pineforge_base::error::Result;
use serde::Serialize;

use super::closed_bars::{ClosedBars, MarketAnalysis, check_window};
use super::divergence::{self, Divergence};
use super::indicators::{AtrAndDmi, Indicators, indicators};
use super::regime::{Regime, RegimeMetrics};
use super::structure::{self, MarketStructure, Trend};
use super::volume::VolumeStats;
use super::zones::{Clustering, PriceZone, zones};

/// The optional parts to include in a [`MarketContext`].
#[derive(Clone, Copy)]
pub struct ContextParts {
    pub structure: bool,
    pub zones: bool,
    pub indicators: bool,
}

impl ContextParts {
    pub const ALL: Self = Self { structure: true, zones: true, indicators: true };
}

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MarketContext {
    pub regime: Option<Regime>,
    pub regime_metrics: Option<RegimeMetrics>,
    pub trend: Option<Trend>,
    pub volume: Option<VolumeStats>,
    pub divergences: Vec<Divergence>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub structure: Option<MarketStructure>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub zones: Option<Vec<PriceZone>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub indicators: Option<Indicators>,
}

pub fn context(
    chart: &ClosedBars,
    count: usize,
    parts: ContextParts,
) -> Result<MarketAnalysis<MarketContext>> {
    let (from, mut warnings) = (chart.tail_start(check_window(count)?), Vec::new());
    if chart.bars.len() < count {
        warnings.push(chart.too_few_bars_warning("the whole window", count));
    }
    let (scan, atr_dmi) = (structure::scan(chart, from), AtrAndDmi::new(chart));
    let zones = parts.zones.then(|| zones(chart, &scan.swings, Clustering::default()));
    let structure = MarketStructure::new(chart, scan, &mut warnings);
    let regime_metrics = RegimeMetrics::new(chart, &atr_dmi).map_err(|cause| warnings.push(cause)).ok();
    let context = MarketContext {
        regime: regime_metrics.map(RegimeMetrics::regime),
        regime_metrics,
        trend: structure.trend,
        volume: VolumeStats::new(chart, count).map_err(|cause| warnings.push(cause)).ok(),
        divergences: divergence::most_recent(chart, from, 4),
        structure: parts.structure.then_some(structure),
        zones,
        indicators: parts.indicators.then(|| indicators(chart, &atr_dmi, &mut warnings)),
    };
    Ok(chart.analysis(context, warnings))
}
