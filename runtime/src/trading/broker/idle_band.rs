//! The fast path for bars on which nothing can happen, which is most of them.
//!
//! The idle band is a range of prices that is clear of every order, margin call and loss limit. While price stays
//! inside it, the broker only records the highest and lowest prices. The ledger gets them at the next fill.

use super::units::{PriceSpan, higher, lower};

/// The band, the extremes visited and the current price. All are the bars' own prices, not rounded to the tick.
///
/// The two ends of each range are kept apart in memory. Side by side, the compiler would update both with one
/// masked vector store, which stalls the next bar's load.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct IdleBand {
    band_high: f64,
    visited_high: f64,
    quote: f64,
    visited_low: f64,
    band_low: f64,
}

impl IdleBand {
    /// A band that contains every price, with none visited yet.
    pub const UNBOUNDED: Self = Self {
        band_high: PriceSpan::ALL.high,
        band_low: PriceSpan::ALL.low,
        visited_high: PriceSpan::EMPTY.high,
        visited_low: PriceSpan::EMPTY.low,
        quote: 0.0,
    };

    /// The current price.
    #[inline]
    pub fn quote(&self) -> f64 {
        self.quote
    }

    /// The range of prices visited since `clear_visited` or `restart_at`.
    #[inline]
    pub fn visited(&self) -> PriceSpan {
        PriceSpan { low: self.visited_low, high: self.visited_high }
    }

    #[inline]
    pub fn clear_visited(&mut self) {
        (self.visited_low, self.visited_high) = (PriceSpan::EMPTY.low, PriceSpan::EMPTY.high);
    }

    /// Forgets the prices visited, and puts price at `quote`.
    #[inline]
    pub fn restart_at(&mut self, quote: f64) {
        (self.visited_low, self.visited_high, self.quote) = (quote, quote, quote);
    }

    /// Records that price has covered `span` and is now at `quote`.
    #[inline]
    pub fn record_move(&mut self, span: PriceSpan, quote: f64) {
        self.visited_high = higher(span.high, self.visited_high);
        self.visited_low = lower(span.low, self.visited_low);
        self.quote = quote;
    }

    #[inline]
    pub fn contains(&self, span: PriceSpan) -> bool {
        span.high < self.band_high && span.low > self.band_low
    }

    /// Records the move and returns true if `span` lies inside the band. Otherwise changes nothing.
    #[inline]
    pub fn try_skip(&mut self, span: PriceSpan, quote: f64) -> bool {
        let is_inside = self.contains(span);
        if is_inside {
            self.record_move(span, quote);
        }
        is_inside
    }

    /// Sets the band to the prices that round to a tick strictly between the two `levels`.
    ///
    /// A bar's price within half a tick of a level rounds onto it. Each end therefore moves inward by 0.6 ticks, of
    /// which 0.1 allows for float error. The band must never be too wide, or a fill would be skipped.
    #[inline]
    pub fn set_band(&mut self, levels: PriceSpan, tick: f64) {
        (self.band_low, self.band_high) = ((levels.low + 0.6) * tick, (levels.high - 0.6) * tick);
    }

    /// Leaves no price inside the band.
    #[inline]
    pub fn clear_band(&mut self) {
        (self.band_low, self.band_high) = (PriceSpan::EMPTY.low, PriceSpan::EMPTY.high);
    }

    pub fn restore_band(&mut self, earlier: &Self) {
        (self.band_low, self.band_high) = (earlier.band_low, earlier.band_high);
    }

    #[inline]
    pub fn narrow_band(&mut self, levels: PriceSpan, tick: f64) {
        let (low, high) = (self.band_low, self.band_high);
        self.set_band(levels, tick);
        (self.band_low, self.band_high) = (higher(self.band_low, low), lower(self.band_high, high));
    }
}
