//! A short summary of one market, for the list that `morning_brief` returns.

use pineforge_base::error::Result;
use serde::Serialize;

use super::closed_bars::{ClosedBars, DEFAULT_WINDOW, MarketAnalysis, rounded};
use super::context::{ContextParts, MarketContext, context};
use super::regime::Regime;
use super::structure::{StructureBreak, Trend};
use super::zones::PriceZone;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct MarketBrief {
    /// The last closed bar's change from the previous close.
    pub change_pct: Option<f64>,
    pub trend: Option<Trend>,
    pub regime: Option<Regime>,
    pub rsi: Option<f64>,
    pub atr: Option<f64>,
    pub rvol: Option<f64>,
    pub last_event: Option<StructureBreak>,
    /// The lowest resistance zone that is not broken.
    pub resistance: Option<PriceZone>,
    /// The highest support zone that is not broken.
    pub support: Option<PriceZone>,
}

pub fn brief(chart: &ClosedBars) -> Result<MarketAnalysis<MarketBrief>> {
    let MarketAnalysis { market, result, warnings } = context(chart, DEFAULT_WINDOW, ContextParts::ALL)?;
    let MarketContext { trend, regime, volume, structure, zones, indicators, .. } = result;
    let unbroken =
        |kind| zones.iter().flatten().filter(move |zone| zone.kind == kind && zone.status != "broken");
    let change_pct = match chart.tail(2) {
        [before, last] => Some(rounded(100.0 * (last.close - before.close) / before.close.abs(), 3)),
        _ => None,
    };
    let result = MarketBrief {
        change_pct,
        trend,
        regime,
        rsi: indicators.as_ref().map(|indicators| indicators.rsi),
        atr: indicators.as_ref().map(|indicators| indicators.atr),
        rvol: volume.map(|volume| volume.rvol),
        last_event: structure.and_then(|structure| structure.last_event),
        resistance: unbroken("resistance").next_back().copied(),
        support: unbroken("support").next().copied(),
    };
    Ok(MarketAnalysis { market, result, warnings })
}
