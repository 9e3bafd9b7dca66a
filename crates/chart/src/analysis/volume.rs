//! Measures how unusual the last closed bar's volume is.

use pineforge_runtime::ta::{Fixed, Sma};
use serde::Serialize;

use super::closed_bars::{ClosedBars, percentile, rounded};

const MEAN_BARS: usize = 20;
/// Scales the median absolute deviation (MAD) of a normal distribution to its standard deviation.
const MAD_SCALE: f64 = 1.4826;

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct VolumeStats {
    pub volume: f64,
    /// Relative volume: the bar's volume over the mean of the last `MEAN_BARS` bars.
    pub rvol: f64,
    pub z_score: f64,
    pub percentile: f64,
    pub level: &'static str,
    pub anomaly: bool,
}

impl VolumeStats {
    /// Compares the last bar's volume with the last `count` bars. The error says why that is not possible.
    pub fn new(chart: &ClosedBars, count: usize) -> Result<Self, String> {
        if chart.bars.len() < MEAN_BARS {
            return Err(chart.too_few_bars_warning("relative volume", MEAN_BARS));
        }
        let (recent, volume) = (chart.tail(MEAN_BARS), chart.last().volume);
        if !recent.iter().any(|bar| bar.volume > 0.0) {
            return Err(format!("the last {MEAN_BARS} bars have no volume"));
        }
        if recent.iter().any(|bar| bar.volume.is_nan()) {
            return Err(format!("some of the last {MEAN_BARS} bars have no volume"));
        }
        let mut sma = Sma::default();
        let mean = recent.iter().fold(f64::NAN, |_, bar| sma.next(bar.volume, Fixed(MEAN_BARS as f64)));
        let volumes: Vec<f64> =
            chart.tail(count).iter().map(|bar| bar.volume).filter(|volume| !volume.is_nan()).collect();
        let rvol = rounded(volume / mean, 3);
        let percentile = rounded(percentile(volume, &volumes[..volumes.len() - 1]), 1);
        let level = match percentile {
            99.0.. => "EXTREME",
            90.0.. => "HIGH",
            75.0.. => "ELEVATED",
            _ => "NORMAL",
        };
        let anomaly = rvol >= 2.0 && percentile >= 90.0;
        Ok(Self { volume, rvol, z_score: rounded(z_score(volume, volumes), 3), percentile, level, anomaly })
    }
}

/// A robust z-score, from the median and the MAD. If the MAD is zero, only the sign is returned.
fn z_score(volume: f64, mut volumes: Vec<f64>) -> f64 {
    let middle = median(&mut volumes);
    volumes.iter_mut().for_each(|other| *other = (*other - middle).abs());
    match median(&mut volumes) {
        _ if volume == middle => 0.0,
        0.0 => (volume - middle).signum(),
        deviation => (volume - middle) / (MAD_SCALE * deviation),
    }
}

fn median(numbers: &mut [f64]) -> f64 {
    numbers.sort_by(f64::total_cmp);
    (numbers[(numbers.len() - 1) / 2] + numbers[numbers.len() / 2]) / 2.0
}
