//! Whether the market is trending, ranging, breaking out, or unusually wild or calm.

use serde::Serialize;

use super::closed_bars::{Tape, percentile, rounded};
use super::indicators::Movement;

const LEAST_BARS: usize = 30;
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

/// As they are shown, so that a reader can check the verdict.
#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Metrics {
    pub efficiency: f64,
    pub atr_percentile: f64,
    pub adx: f64,
    pub range_in_atr: f64,
}

impl Metrics {
    pub fn new(tape: &Tape, movement: &Movement) -> Result<Self, String> {
        if tape.bars.len() < LEAST_BARS {
            return Err(tape.too_few("the regime", LEAST_BARS));
        }
        let (atr, last) = (movement.atr(), tape.last());
        let bars = tape.tail(EFFICIENCY_BARS + 1);
        let travelled: f64 = bars.windows(2).map(|pair| (pair[1].close - pair[0].close).abs()).sum();
        let earlier =
            &movement.atrs[movement.atrs.len().saturating_sub(VOLATILITY_BARS)..movement.atrs.len() - 1];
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
            adx: rounded(movement.adx, 2),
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
