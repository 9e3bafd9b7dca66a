//! A few lines on one market, for a list of them.

use pineforge_base::error::Result;
use serde::Serialize;

use super::closed_bars::{DEFAULT_WINDOW, Findings, Tape, rounded};
use super::context::{MarketContext, Parts, context};
use super::regime::Regime;
use super::structure::{Break, Trend};
use super::zones::Zone;

#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Brief {
    /// Of the last closed bar, from the close before it.
    pub change_pct: Option<f64>,
    pub trend: Option<Trend>,
    pub regime: Option<Regime>,
    pub rsi: Option<f64>,
    pub atr: Option<f64>,
    pub rvol: Option<f64>,
    pub last_event: Option<Break>,
    /// The nearest that are not broken.
    pub resistance: Option<Zone>,
    pub support: Option<Zone>,
}

pub fn brief(tape: &Tape) -> Result<Findings<Brief>> {
    let Findings { market, found, warnings } = context(tape, DEFAULT_WINDOW, Parts::ALL)?;
    let MarketContext { trend, regime, volume, structure, zones, indicators, .. } = found;
    let holding =
        |kind| zones.iter().flatten().filter(move |zone| zone.kind == kind && zone.status != "broken");
    let change_pct = match tape.tail(2) {
        [before, last] => Some(rounded(100.0 * (last.close - before.close) / before.close.abs(), 3)),
        _ => None,
    };
    let found = Brief {
        change_pct,
        trend,
        regime,
        rsi: indicators.as_ref().map(|indicators| indicators.rsi),
        atr: indicators.as_ref().map(|indicators| indicators.atr),
        rvol: volume.map(|volume| volume.rvol),
        last_event: structure.and_then(|structure| structure.last_event),
        resistance: holding("resistance").next_back().copied(),
        support: holding("support").next().copied(),
    };
    Ok(Findings { market, found, warnings })
}
