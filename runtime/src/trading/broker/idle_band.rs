//! All that the broker touches on a bar that changes nothing, which is most of them.
//!
//! It keeps a band of prices that is clear of every order, margin call and loss limit, and inside it
//! only notes the extremes. They reach the ledger when the next fill needs them.

use super::units::{Span, higher, lower};

/// Prices here are the bars' own, not yet rounded to the tick.
///
/// The two ends of a span are kept apart. Side by side, the compiler would update both with one masked
/// vector store, which stalls the next bar's load.
#[derive(Clone, Copy, Debug, Default)]
#[repr(C)]
pub struct IdleBand {
    band_high: f64,
    seen_high: f64,
    quote: f64,
    seen_low: f64,
    band_low: f64,
}

impl IdleBand {
    /// With nothing seen, and nothing to look out for.
    pub const UNBOUNDED: Self = Self {
        band_high: Span::ALL.high,
        band_low: Span::ALL.low,
        seen_high: Span::EMPTY.high,
        seen_low: Span::EMPTY.low,
        quote: 0.0,
    };

    /// Where price stands.
    #[inline]
    pub fn quote(&self) -> f64 {
        self.quote
    }

    /// The prices passed since they were last forgotten.
    #[inline]
    pub fn seen(&self) -> Span {
        Span { low: self.seen_low, high: self.seen_high }
    }

    #[inline]
    pub fn forget(&mut self, kept: Span) {
        (self.seen_low, self.seen_high) = (kept.low, kept.high);
    }

    /// Notes that price has covered `span` and now stands at `quote`.
    #[inline]
    pub fn pass(&mut self, span: Span, quote: f64) {
        self.seen_high = higher(span.high, self.seen_high);
        self.seen_low = lower(span.low, self.seen_low);
        self.quote = quote;
    }

    #[inline]
    pub fn contains(&self, span: Span) -> bool {
        span.high < self.band_high && span.low > self.band_low
    }

    /// Passes over `span` if it lies inside the band.
    #[inline]
    pub fn skip(&mut self, span: Span, quote: f64) -> bool {
        let calm = self.contains(span);
        if calm {
            self.pass(span, quote);
        }
        calm
    }

    /// Sets the band between two `levels` in ticks, leaving out the prices that round to either.
    #[inline]
    pub fn set_band(&mut self, levels: Span, tick: f64) {
        (self.band_low, self.band_high) = ((levels.low + 0.6) * tick, (levels.high - 0.6) * tick);
    }

    #[inline]
    pub fn narrow_band(&mut self, levels: Span, tick: f64) {
        let (low, high) = (self.band_low, self.band_high);
        self.set_band(levels, tick);
        (self.band_low, self.band_high) = (higher(self.band_low, low), lower(self.band_high, high));
    }
}
