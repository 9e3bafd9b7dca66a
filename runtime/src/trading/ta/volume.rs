//! Volume indicators. Each `_step` function returns this bar's addition to a [`Cum`](super::Cum).

use super::{LastValue, is_na};
use crate::base::market::{Bar, Frame, Source};
use crate::base::math;
use crate::base::ops::nz;
use crate::base::value::NA;

/// `ta.vwap`, the volume-weighted average price since the last anchor. It is na before the first anchor.
#[derive(Clone, Default)]
pub struct Vwap {
    volume: LastValue,
    turnover: f64,
    squares: f64,
}

impl Vwap {
    #[inline]
    pub fn next(&mut self, source: f64, anchor: bool, frame: &Frame) -> f64 {
        if anchor {
            *self = Self { volume: LastValue(0.0), turnover: 0.0, squares: 0.0 };
        }
        let volume = frame.bar.volume;
        if is_na(source * volume) {
            return NA;
        }
        self.volume.0 += volume;
        self.turnover += source * volume;
        self.squares += source * source * volume;
        self.turnover / self.volume.0
    }

    /// The average, and the upper and lower bands.
    pub fn bands(&mut self, source: f64, anchor: bool, mult: f64, frame: &Frame) -> (f64, f64, f64) {
        let mean = self.next(source, anchor, frame);
        let distance = mult * math::max(0.0, self.squares / self.volume.0 - mean * mean).sqrt();
        (mean, mean + distance, mean - distance)
    }
}

/// `ta.nvi` and `ta.pvi`, the Negative and Positive Volume Indexes: the close's compounded growth over the
/// bars on which volume fell, or rose.
#[derive(Clone, Default)]
pub struct VolumeIndex(f64);

impl VolumeIndex {
    pub fn negative(&mut self, frame: &Frame) -> f64 {
        self.next(frame.bar.volume < frame.past(Source::Volume, 1), frame)
    }

    pub fn positive(&mut self, frame: &Frame) -> f64 {
        self.next(frame.bar.volume > frame.past(Source::Volume, 1), frame)
    }

    fn next(&mut self, is_counted: bool, frame: &Frame) -> f64 {
        if self.0 == 0.0 {
            self.0 = 1.0;
        }
        if is_counted && frame.bar.close != 0.0 {
            self.0 += nz(growth(frame), 0.0) * self.0;
        }
        self.0
    }
}

fn growth(frame: &Frame) -> f64 {
    let previous = frame.past(Source::Close, 1);
    (frame.bar.close - previous) / previous
}

/// On-Balance Volume.
pub fn obv_step(frame: &Frame) -> f64 {
    math::sign(frame.bar.close - frame.past(Source::Close, 1)) * frame.bar.volume
}

/// Price-Volume Trend.
pub fn pvt_step(frame: &Frame) -> f64 {
    growth(frame) * frame.bar.volume
}

/// Chaikin's Accumulation/Distribution.
pub fn accdist_step(frame: &Frame) -> f64 {
    let Bar { high, low, close, volume, .. } = frame.bar;
    let balance = if high == low { 0.0 } else { ((close - low) - (high - close)) / (high - low) };
    balance * volume
}

/// Williams Accumulation/Distribution.
pub fn wad_step(frame: &Frame) -> f64 {
    let (Bar { high, low, close, .. }, previous) = (frame.bar, frame.past(Source::Close, 1));
    if close > previous {
        close - low.min(previous)
    } else if close < previous {
        close - high.max(previous)
    } else {
        0.0
    }
}

/// Williams Variable Accumulation/Distribution.
pub fn wvad(frame: &Frame) -> f64 {
    let Bar { open, high, low, close, volume, .. } = frame.bar;
    (close - open) / (high - low) * volume
}

/// The Intraday Intensity Index.
pub fn iii(frame: &Frame) -> f64 {
    let Bar { high, low, close, volume, .. } = frame.bar;
    (2.0 * close - high - low) / ((high - low) * volume)
}
