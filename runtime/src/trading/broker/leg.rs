//! The broker of a portfolio's leg.
//!
//! A leg keeps its own orders, trades and profit. Before it acts, the portfolio tells it its share of the whole equity,
//! and what the other legs hold. Afterwards the portfolio reads what the leg holds and has made.

use std::ops::{Add, Sub};

use super::fills::OrderFill;
use super::margin::MarginCall;
use super::order::{CloseTarget, OrderKind, OrderLabel};
use super::path::PathPoint;
use super::units::{PriceSpan, Qty, Side, Ticks};
use super::{Account, Allowance, Broker, StrategyView};
use crate::base::value::Str;

/// What a leg, or several together, have made and hold. The sums are in the account's currency.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct LegValue {
    /// The net profit plus the open profit.
    pub profit: f64,
    pub open_profit: f64,
    pub long: f64,
    pub short: f64,
    pub positions: i32,
    /// The equity that the positions need if they are not to be cut.
    pub margin: f64,
    /// The value and the number of the positions once the pending market orders have filled.
    pub projected_exposure: f64,
    pub projected_positions: i32,
    /// The commission and the slippage that those fills will cost.
    pub projected_cost: f64,
    /// The further value, and the further positions, that are reserved for stop and limit entries.
    pub reserved: f64,
    pub reserved_positions: i32,
}

impl LegValue {
    pub fn exposure(&self) -> f64 {
        self.long + self.short
    }

    #[inline(always)]
    fn add_times(self, other: Self, sign: i32) -> Self {
        let factor = f64::from(sign);
        Self {
            profit: self.profit + other.profit * factor,
            open_profit: self.open_profit + other.open_profit * factor,
            long: self.long + other.long * factor,
            short: self.short + other.short * factor,
            positions: self.positions + other.positions * sign,
            margin: self.margin + other.margin * factor,
            projected_exposure: self.projected_exposure + other.projected_exposure * factor,
            projected_positions: self.projected_positions + other.projected_positions * sign,
            projected_cost: self.projected_cost + other.projected_cost * factor,
            reserved: self.reserved + other.reserved * factor,
            reserved_positions: self.reserved_positions + other.reserved_positions * sign,
        }
    }
}

impl Add for LegValue {
    type Output = Self;

    #[inline(always)]
    fn add(self, other: Self) -> Self {
        self.add_times(other, 1)
    }
}

impl Sub for LegValue {
    type Output = Self;

    #[inline(always)]
    fn sub(self, other: Self) -> Self {
        self.add_times(other, -1)
    }
}

impl Account {
    pub(super) fn profit(&self, price: Ticks) -> f64 {
        self.net_profit() + self.state.open_profit(price)
    }
}

impl Broker {
    /// Leaves margin to the portfolio. Call it after `reset`.
    pub fn share_capital(&mut self, account: &mut Account) {
        self.terms.waive_margin();
        account.allowance = Some(Allowance::default());
    }

    /// Fills what the open of the bar at `index` triggers. `walk_bar` does the rest of the bar.
    #[inline]
    pub fn fill_open(&mut self, index: usize, account: &mut Account) {
        self.bar_index = index;
        let bar = self.open_bar(account);
        if !self.idle_band.contains(PriceSpan::at(bar.open)) && self.can_reach_open_twice(account) {
            self.reach_point(&PathPoint::open(&bar), account);
        }
    }

    /// Like [`Self::fill_open`], after `begin_bar`. `step_to_next_run` does the rest of the bar.
    pub fn fill_first_point(&mut self, account: &mut Account) {
        if let Some(&open) = self.path.first().filter(|_| self.can_reach_open_twice(account)) {
            self.reach_point(&open, account);
        }
    }

    /// The walk reaches the open again. A single leg's own margin call can place a second, which would then fill too soon.
    #[inline]
    fn can_reach_open_twice(&self, account: &Account) -> bool {
        self.margin_call.is_none() || account.allowance.is_some()
    }

    /// The open and the close of the bar at `index`, as orders fill on it.
    #[inline]
    pub fn open_and_close(&self, index: usize) -> (f64, f64) {
        let bar = &self.bars()[index];
        (bar.open, bar.close)
    }

    /// Whether any pending order could open a position or add to one.
    #[inline]
    pub fn may_enter(&self) -> bool {
        self.book.orders.iter().any(|order| order.opens_lot)
    }

    /// Whether the pending market orders will reduce or reverse the position.
    pub fn is_leaving_position(&self) -> bool {
        self.has_position()
            && self.ledger.side().signed(self.projected_position()) < self.ledger.position.abs()
    }

    /// Makes the script see `equity` while the price is `price`.
    #[inline]
    pub fn set_usable_equity(&self, equity: f64, price: f64, account: &mut Account) {
        account.transfer = equity - account.equity(self.terms.tick.nearest(price));
    }

    /// Places a margin call for `share` of the position, which fills at the next open.
    pub fn cut_position(&mut self, share: f64) {
        self.margin_call = Some(MarginCall::of_portfolio(self.ledger.side(), self.cut_qty(share)));
        self.idle_band.clear_band();
    }

    /// The call takes no more than the pending market orders leave, since those would then open the other side.
    pub(super) fn cut_qty(&self, share: f64) -> Qty {
        let (held, left) = (self.ledger.position.abs(), self.ledger.side().signed(self.projected_position()));
        ((held as f64 * share).ceil() as Qty).min(left.clamp(0, held))
    }

    /// Cancels every order, and closes the position at the last price.
    pub fn close_at_end_of_bars(&mut self, account: &mut Account) {
        self.cancel_all();
        self.book.orders.clear();
        let (side, qty) = (self.ledger.side().opposite(), self.ledger.position.abs());
        if qty > 0 {
            let (label, price) =
                (OrderLabel::forced(OrderKind::EndOfBars), self.terms.slipped(side, self.price()));
            let (target, alert) = (CloseTarget::Oldest, Some(Str::NA));
            self.execute(&OrderFill { label, side, qty, price, target, hash_bucket: 0, alert }, account);
        }
    }

    #[inline]
    pub fn closed_trades(&self) -> usize {
        self.ledger.closed.len()
    }
}

impl StrategyView<'_> {
    /// Values the leg at `price`. Its position needs the script's own margin, but no more than `max_margin_rate`.
    #[inline]
    pub fn leg_value(&self, price: f64, max_margin_rate: f64) -> LegValue {
        let (position, projected) = (self.ledger.position, self.projected_position());
        if position == 0 && projected == 0 {
            return LegValue { profit: self.account.net_profit(), ..LegValue::default() };
        }
        let (price, settings) = (self.terms.tick.nearest(price), &self.terms.settings);
        // The equity gains nothing on the currency of what was paid, so neither may the value that it has to cover.
        let rate_change =
            self.account.allowance.map_or(0.0, |_| self.terms.tick_value - self.account.entry_tick_value);
        let currency_gain = self.account.state.cost.abs() * rate_change;
        let value = self.terms.value(position, price).abs() - currency_gain;
        let (projected_exposure, projected_cost) = match projected - position {
            0 => (value, 0.0),
            change => {
                let (qty, fill_price) = (change.abs(), self.terms.slipped(Side::of(change), price));
                let fee = self.terms.fee_per_lot_step(qty, fill_price) * qty as f64;
                (self.terms.value(projected, price).abs(), fee + self.terms.value(qty, self.terms.slippage))
            }
        };
        let (long, short, margin) = if position > 0 {
            (value, 0.0, settings.margin_long)
        } else {
            (0.0, value, settings.margin_short)
        };
        LegValue {
            profit: self.account.profit(price),
            open_profit: self.account.state.open_profit(price),
            long,
            short,
            positions: (position != 0).into(),
            margin: value * max_margin_rate.min(margin / 100.0),
            projected_exposure,
            projected_positions: (projected != 0).into(),
            projected_cost,
            ..LegValue::default()
        }
    }

    /// How much less the position was worth at the current bar's worst price than at its close.
    #[inline]
    pub fn dip_in_bar(&self) -> f64 {
        let (bar, position) = (&self.bars()[self.bar_index], self.ledger.position);
        let worst = if position > 0 { bar.low } else { bar.high };
        self.terms.value(position, self.terms.tick.steps(bar.close - worst))
    }
}
