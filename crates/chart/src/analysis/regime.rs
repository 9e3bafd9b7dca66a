//! The market's regime: trending, ranging, breaking out, or unusually volatile or quiet.

use serde::Serialize;

use super::closed_bars::{ClosedBars, percentile, rounded};
use super::indicators::AtrAndDmi;

const MIN_BARS: usize = 30;
const EFFICIENCY_BARS: usize = 20;
const VOLATILITY_BARS: usize = 100;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "SCREAMING_SNAKE_CASE")]
pub enum Regime {
    Breakout,
    HighVolatility,
    LowVolatility,
    Trending,
    Ranging,
    Transition,
}

/// The figures that decide the regime. They are rounded first, so that a reader of the reply can check it.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct RegimeMetrics {
    /// Kaufman's efficiency ratio: the net change of the close, over the sum of its bar-to-bar changes.
    pub efficiency: f64,
    pub atr_percentile: f64,
    pub adx: f64,
    pub range_in_atr: f64,
}

impl RegimeMetrics {
    /// Computes the metrics on the last bar. The error says why that is not possible.
    pub fn new(chart: &ClosedBars, atr_dmi: &AtrAndDmi) -> Result<Self, String> {
        if chart.bars.len() < MIN_BARS {
            return Err(chart.too_few_bars_warning("the regime", MIN_BARS));
        }
        let (atr, last) = (atr_dmi.atr(), chart.last());
        let bars = chart.tail(EFFICIENCY_BARS + 1);
        let travelled: f64 = bars.windows(2).map(|pair| (pair[1].close - pair[0].close).abs()).sum();
        let earlier =
            &atr_dmi.atrs[atr_dmi.atrs.len().saturating_sub(VOLATILITY_BARS)..atr_dmi.atrs.len() - 1];
        if atr == 0.0 {
            return Err("no regime: the price does not move".into());
        }
        Ok(Self {
            efficiency: if travelled > 0.0 {
                rounded((last.close - bars[0].close).abs() / travelled, 3)
            } else {
                0.0
            },
            atr_percentile: rounded(percentile(atr, earlier), 1),
            adx: rounded(atr_dmi.adx, 2),
            range_in_atr: rounded((last.high - last.low) / atr, 3),
        })
    }

    pub fn regime(self) -> Regime {
        let Self { efficiency, atr_percentile, adx, range_in_atr } = self;
        match () {
            _ if range_in_atr > 2.0 && efficiency > 0.6 => Regime::Breakout,
            _ if atr_percentile >= 85.0 => Regime::HighVolatility,
            _ if atr_percentile <= 15.0 => Regime::LowVolatility,
            _ if adx >= 25.0 && efficiency >= 0.5 => Regime::Trending,
            _ if adx < 20.0 && efficiency < 0.4 => Regime::Ranging,
            _ => Regime::Transition,
        }
    }
}
