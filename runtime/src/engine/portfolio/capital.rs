//! The capital that a portfolio's legs share.

use super::PortfolioJob;
use crate::trading::broker::{Allowance, LegValue};

/// As on TradingView, a margin call closes four times what would cover the shortfall.
const MARGIN_CALL_FACTOR: f64 = 4.0;
/// Entries may exceed the equity by a rounding error, which must not bring a margin call.
const MARGIN_TOLERANCE: f64 = 1e-8;

#[derive(Clone, Copy)]
pub struct SharedCapital {
    initial_capital: f64,
    leverage: f64,
    max_positions: i32,
    /// The sum of the legs' values, each at its last known price.
    pub total: LegValue,
}

impl SharedCapital {
    pub fn new(initial_capital: f64, PortfolioJob { allocation, .. }: &PortfolioJob) -> Self {
        let max_positions =
            allocation.max_positions.and_then(|count| count.try_into().ok()).unwrap_or(i32::MAX);
        Self {
            initial_capital,
            leverage: allocation.leverage.unwrap_or(1.0),
            max_positions,
            total: LegValue::default(),
        }
    }

    pub fn equity(&self) -> f64 {
        self.initial_capital + self.total.profit
    }

    /// Leverage would be of no use if a script's own margin still held.
    pub fn max_margin_rate(&self) -> f64 {
        1.0 / self.leverage
    }

    /// Changes one leg's part of the total.
    #[inline]
    pub fn update(&mut self, part: &mut LegValue, new: LegValue) {
        if *part != new {
            self.total = self.total + (new - std::mem::replace(part, new));
            // This clears the float error that the sums have gathered.
            if self.total.positions == 0 {
                self.total = LegValue { open_profit: 0.0, long: 0.0, short: 0.0, margin: 0.0, ..self.total };
            }
        }
    }

    /// The room for fills of the leg whose part of the total is `own`.
    #[inline]
    pub fn allowance(&self, own: &LegValue) -> Allowance {
        let others = self.total - *own;
        Allowance {
            other_equity: self.equity() - own.profit,
            other_exposure: others.exposure() + others.reserved,
            leverage: self.leverage,
            has_free_position: others.positions + others.reserved_positions < self.max_positions,
            used: 0.0,
        }
    }

    /// Like [`Self::allowance`], for new orders, which come after the other legs' pending market orders.
    pub fn projected_allowance(&self, own: &LegValue) -> Allowance {
        let (others, allowance) = (self.total - *own, self.allowance(own));
        Allowance {
            other_equity: allowance.other_equity - others.projected_cost,
            other_exposure: others.projected_exposure + others.reserved,
            has_free_position: others.projected_positions + others.reserved_positions < self.max_positions,
            ..allowance
        }
    }

    /// Counts a position of `used` for the leg whose part of the total is `own`, if that is more.
    pub fn count_entry(&mut self, own: &LegValue, used: f64) {
        if used > 0.0 {
            self.total.long += (used - own.exposure()).max(0.0);
            self.total.positions += 1 - own.positions;
        }
    }

    /// The share of each position to close, if equity does not cover the margin.
    pub fn margin_call(&self) -> Option<f64> {
        let (margin, equity) = (self.total.margin, self.equity());
        let is_uncovered = margin > 0.0 && margin > equity * (1.0 + MARGIN_TOLERANCE);
        is_uncovered.then(|| (MARGIN_CALL_FACTOR * (margin - equity) / margin).min(1.0))
    }
}
