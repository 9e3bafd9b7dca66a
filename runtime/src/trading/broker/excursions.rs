//! The range of prices that each open trade has met, which gives its run-up and its drawdown.
//!
//! A trade has met every price that a later one has. So only the newest trade's range is kept up to date. The
//! earlier ranges lie in two monotonic stacks, of the highs and the lows that no later one has reached.

use super::units::{PriceSpan, Ticks, higher, lower};

/// The two ends of the newest range are kept apart, for the reason given at `IdleBand`.
#[derive(Debug)]
#[repr(C)]
pub struct Excursions {
    newest_high: Ticks,
    /// Each high with the serial number of the lot that was the newest when price made it.
    highs: Vec<(u32, Ticks)>,
    newest_low: Ticks,
    /// The same for the lows, negated.
    lows: Vec<(u32, Ticks)>,
}

impl Default for Excursions {
    fn default() -> Self {
        let PriceSpan { low, high } = PriceSpan::EMPTY;
        Self { newest_high: high, highs: Vec::new(), newest_low: low, lows: Vec::new() }
    }
}

impl Excursions {
    pub fn clear(&mut self) {
        self.restart_newest();
        self.highs.clear();
        self.lows.clear();
    }

    #[inline]
    pub fn restart_newest(&mut self) {
        (self.newest_low, self.newest_high) = (PriceSpan::EMPTY.low, PriceSpan::EMPTY.high);
    }

    #[inline]
    pub fn newest(&self) -> PriceSpan {
        PriceSpan::new(self.newest_low, self.newest_high)
    }

    #[inline]
    pub fn has_earlier_ranges(&self) -> bool {
        !self.highs.is_empty()
    }

    #[inline]
    pub fn observe(&mut self, span: PriceSpan) {
        self.newest_high = higher(span.high, self.newest_high);
        self.newest_low = lower(span.low, self.newest_low);
    }

    /// Starts the range of a new trade. `serial` is that of the lot that has been the newest until now.
    #[inline(never)]
    pub fn start_after(&mut self, serial: u32) {
        for (stack, extreme) in [(&mut self.highs, self.newest_high), (&mut self.lows, -self.newest_low)] {
            while stack.pop_if(|(_, earlier)| *earlier <= extreme).is_some() {}
            stack.push((serial, extreme));
        }
        self.restart_newest();
    }

    /// The prices observed since the lot `serial` opened.
    #[inline]
    pub fn since(&self, serial: u32) -> PriceSpan {
        if self.has_earlier_ranges() {
            self.newest().union(self.stacked_since(serial))
        } else {
            self.newest()
        }
    }

    #[inline(never)]
    fn stacked_since(&self, serial: u32) -> PriceSpan {
        let extreme = |stack: &[(u32, Ticks)]| {
            let first = stack.partition_point(|&(newest, _)| newest < serial);
            stack.get(first).map_or(f64::NEG_INFINITY, |&(_, extreme)| extreme)
        };
        PriceSpan::new(-extreme(&self.lows), extreme(&self.highs))
    }
}
