//! Measures how far and how long the account was below its peak.

use crate::base::cold_path;
use crate::trading::broker::units::{higher, lower};

/// The deepest falls of a value from its highest close.
#[derive(Clone, Copy, Default)]
pub struct Drawdown {
    peak: f64,
    /// The lowest close since the peak.
    trough: f64,
    /// The lowest value at any price since the peak.
    low: f64,
    pub money: f64,
    pub share: f64,
    /// The deepest fall that `touch` has met, as a share of the peak.
    share_inside_bars: f64,
}

impl Drawdown {
    pub fn new(start: f64) -> Self {
        Self { peak: start, trough: start, low: start, ..Self::default() }
    }

    /// Whether `value` lies between the peak and the lowest close since.
    #[inline]
    pub fn has_seen(&self, value: f64) -> bool {
        value <= self.peak && value >= self.trough
    }

    /// Whether a bar that falls to `worst` and ends at `close` stays clear of the peak and the lows.
    #[inline(always)]
    pub fn is_quiet(&self, close: f64, worst: f64) -> bool {
        lower(lower(self.peak - close, close - self.trough), worst - self.low) > 0.0
    }

    /// The deepest fall to the worst price inside any bar, as a share of the peak.
    pub fn share_inside_bars(&self) -> f64 {
        self.share_inside_bars.max(self.share)
    }

    #[inline]
    pub fn close_at(&mut self, value: f64) {
        if value > self.peak {
            cold_path();
            (self.peak, self.trough, self.low) = (value, value, value);
        } else if value < self.trough {
            cold_path();
            self.trough = value;
            self.money = higher(self.peak - value, self.money);
            self.share = higher(1.0 - value / self.peak, self.share);
        }
    }

    #[inline]
    pub fn touch(&mut self, value: f64) {
        if value < self.low {
            self.low = value;
            self.share_inside_bars = higher(1.0 - value / self.peak, self.share_inside_bars);
        }
    }
}

#[derive(Clone, Copy)]
pub struct TimeUnderWater {
    peak: f64,
    peak_time: i64,
    /// The time of the latest close below the peak, if there has been one since the peak.
    below_until: Option<i64>,
    /// The longest time from a peak to its recovery.
    longest_recovered: i64,
    /// The number of closes that lay below an earlier peak.
    pub closes: usize,
}

impl TimeUnderWater {
    pub fn new(peak: f64, peak_time: i64) -> Self {
        Self { peak, peak_time, below_until: None, longest_recovered: 0, closes: 0 }
    }

    /// Adds a number of `closes` at `value`, of which the last is at `time`. Only one may end a fall.
    #[inline(always)]
    pub fn close_at(&mut self, value: f64, time: i64, closes: usize) {
        if value < self.peak {
            self.stay_below(time, closes);
        } else {
            cold_path();
            if self.below_until.take().is_some() {
                self.longest_recovered = self.longest_recovered.max(time - self.peak_time);
            }
            (self.peak, self.peak_time) = (value, time);
        }
    }

    /// Like `close_at`, for closes that are known to lie below the peak.
    #[inline(always)]
    pub fn stay_below(&mut self, time: i64, closes: usize) {
        self.below_until = Some(time);
        self.closes += closes;
    }

    /// The longest time in milliseconds from a peak to its recovery or to the end.
    pub fn longest(&self) -> i64 {
        self.longest_recovered.max(self.below_until.map_or(0, |time| time - self.peak_time))
    }
}
