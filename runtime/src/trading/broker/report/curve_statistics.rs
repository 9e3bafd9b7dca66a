//! The falls, rises and returns of a curve of equity.

use std::array::from_fn;

use super::defined;
use super::lanes::LANES;
use crate::base::cold_path;
use crate::trading::broker::units::{higher, lower};

/// The number of closes whose returns are worked out together.
const BLOCK: usize = 64;

#[derive(Clone, Copy, Default)]
pub struct CurveStatistics {
    pub equity: f64,
    pub peak: f64,
    /// The lowest equity since the peak.
    pub trough: f64,
    pub drawdown: f64,
    /// The deepest fall in percent, among those that a new peak has ended.
    pub drawdown_pct: f64,
    pub runup: f64,
    pub runup_from: f64,
    pub returns: ReturnStatistics,
}

impl CurveStatistics {
    /// Most runs of closes set no new extreme, which their highest and lowest show.
    #[inline(never)]
    fn track_runs(&mut self, closes: &[f64]) {
        for run in closes.as_chunks::<{ 4 * LANES }>().0 {
            let (mut highs, mut lows) = ([f64::MIN; LANES], [f64::MAX; LANES]);
            for group in run.as_chunks::<LANES>().0 {
                highs = from_fn(|lane| higher(group[lane], highs[lane]));
                lows = from_fn(|lane| lower(group[lane], lows[lane]));
            }
            let (high, low) =
                (highs.into_iter().fold(f64::MIN, higher), lows.into_iter().fold(f64::MAX, lower));
            if high > self.peak || low < self.trough || high - self.trough > self.runup {
                run.iter().for_each(|&close| self.track_extremes(close));
            }
        }
    }

    #[inline(always)]
    fn track_extremes(&mut self, equity: f64) {
        if equity > self.peak {
            if self.trough < self.peak {
                self.drawdown_pct = higher(percent(self.peak - self.trough, self.peak), self.drawdown_pct);
            }
            (self.peak, self.trough) = (equity, equity);
        } else if equity < self.trough {
            self.trough = equity;
            self.drawdown = higher(self.peak - equity, self.drawdown);
        } else if equity - self.trough > self.runup {
            self.runup = equity - self.trough;
            self.runup_from = self.trough;
        }
    }
}

/// Gathers closes into blocks, so that the divisions of their returns can use vector instructions. The sums still
/// take the returns one at a time, in order.
pub struct CurveBlocks {
    statistics: CurveStatistics,
    /// The last close of the previous block, and then the `count` closes of this one.
    closes: [f64; 1 + BLOCK + LANES],
    /// The number of bars that each of this block's closes stands for. It is 1 unless the close repeats the last.
    bars: [i32; BLOCK + LANES],
    count: usize,
    gains: [f64; BLOCK],
    shortfall_squares: [f64; BLOCK],
}

impl CurveBlocks {
    pub fn new(equity: f64, risk_free: f64) -> Self {
        let returns = ReturnStatistics::new(risk_free);
        Self {
            statistics: CurveStatistics {
                peak: equity,
                trough: equity,
                returns,
                ..CurveStatistics::default()
            },
            closes: [equity; 1 + BLOCK + LANES],
            bars: [1; BLOCK + LANES],
            count: 0,
            gains: [0.0; BLOCK],
            shortfall_squares: [0.0; BLOCK],
        }
    }

    /// Adds the first `count` of `closes`.
    #[inline(always)]
    pub fn add_closes(&mut self, closes: [f64; LANES], count: usize) {
        self.closes[1 + self.count % BLOCK..][..LANES].copy_from_slice(&closes);
        self.count += count;
        if self.count >= BLOCK {
            cold_path();
            self.finish_block();
        }
    }

    /// Adds one or more bars that all close with the same equity.
    #[inline(always)]
    pub fn add_flat(&mut self, equity: f64, bars: usize) {
        self.bars[1 + self.count % BLOCK] = bars as i32 - 1;
        self.add_closes([equity; LANES], 2);
    }

    pub fn finish(&mut self) -> CurveStatistics {
        let equity = self.closes[self.count];
        self.closes[self.count..].fill(equity);
        self.bars[self.count..].fill(0);
        self.finish_block();
        CurveStatistics { equity, ..self.statistics }
    }

    /// Takes in a whole block, and starts the next with the closes that were over.
    #[inline(never)]
    fn finish_block(&mut self) {
        let (risk_free, mut periods) = (self.statistics.returns.risk_free, 0);
        for index in 0..BLOCK {
            let (from, to) = (self.closes[index], self.closes[index + 1]);
            // A period that starts with no equity has no return.
            let (gain, bars) = if from > 0.0 { ((to - from) / from, self.bars[index]) } else { (0.0, 0) };
            let shortfall = lower(gain - risk_free, 0.0);
            (self.gains[index], self.shortfall_squares[index]) =
                (gain, f64::from(bars) * shortfall * shortfall);
            periods += bars;
        }
        self.statistics.returns.add_block(periods as usize, &self.gains, &self.shortfall_squares);
        self.statistics.track_runs(&self.closes[1..=BLOCK]);
        self.closes.copy_within(BLOCK.., 0);
        self.bars.copy_within(BLOCK.., 0);
        self.bars[LANES..].fill(1);
        self.count %= BLOCK;
    }
}

pub fn percent(part: f64, whole: f64) -> f64 {
    if whole > 0.0 { part / whole * 100.0 } else { 0.0 }
}

/// The sums behind the Sharpe and Sortino ratios.
#[derive(Clone, Copy, Default)]
pub struct ReturnStatistics {
    /// The risk-free return of one period.
    risk_free: f64,
    count: usize,
    sum: f64,
    squares: f64,
    /// The sum of the squares of the amounts by which returns fell short of the risk-free return.
    shortfall_squares: f64,
}

impl ReturnStatistics {
    pub fn new(risk_free: f64) -> Self {
        Self { risk_free, ..Self::default() }
    }

    /// Adds a period. One that starts with no equity has no return.
    #[inline]
    pub fn add(&mut self, from: f64, to: f64) {
        if from > 0.0 {
            let gain = (to - from) / from;
            let shortfall = lower(gain - self.risk_free, 0.0);
            self.count += 1;
            self.add_to_sums(gain, shortfall * shortfall);
        }
    }

    #[inline(never)]
    fn add_block(&mut self, periods: usize, gains: &[f64; BLOCK], shortfall_squares: &[f64; BLOCK]) {
        self.count += periods;
        gains.iter().zip(shortfall_squares).for_each(|(&gain, &square)| self.add_to_sums(gain, square));
    }

    #[inline(always)]
    fn add_to_sums(&mut self, gain: f64, shortfall_square: f64) {
        self.sum += gain;
        self.squares += gain * gain;
        self.shortfall_squares += shortfall_square;
    }

    /// Returns the Sharpe ratio of one period. `bessel_correction` is 1 for the sample deviation, and 0 for the
    /// population's.
    pub fn sharpe(&self, bessel_correction: f64) -> Option<f64> {
        let count = self.count as f64;
        self.excess_over((self.squares - self.sum * self.sum / count) / (count - bessel_correction))
    }

    pub fn sortino(&self) -> Option<f64> {
        self.excess_over(self.shortfall_squares / self.count as f64)
    }

    fn excess_over(&self, variance: f64) -> Option<f64> {
        defined((self.sum / self.count as f64 - self.risk_free) / variance.sqrt()).filter(|_| self.count >= 2)
    }
}
