//! The broker of a portfolio's leg.
//!
//! A leg keeps its own orders, trades and profit. Before it acts, the portfolio tells it its share of the whole equity,
//! and what the other legs hold. Afterwards the portfolio reads what the leg holds and has made.

use std::ops::{Add, Sub};

use super::fills::OrderFill;
use super::margin::MarginCall;
use super::order::{CloseTarget, Funding, OrderKind, OrderLabel};
use super::path::PathPoint;
use super::units::{MONEY_ROUNDING, PriceSpan, Qty, Side, Ticks};
use super::{Account, Broker, Refusal, StrategyView};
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

/// The room that the rest of a portfolio leaves for one leg.
#[derive(Clone, Copy, Debug, Default)]
pub struct Allowance {
    /// The portfolio's equity, less this leg's profit.
    pub other_equity: f64,
    pub other_exposure: f64,
    /// The most that all the legs may hold, as a multiple of the equity.
    pub leverage: f64,
    /// Whether the other legs leave room for this one to have a position.
    pub has_free_position: bool,
    /// The largest value that the leg's entries have given its position under this allowance.
    pub used: f64,
}

impl Allowance {
    /// Checks a position of `value`, for a leg that will then have made `profit`.
    fn check(&self, value: f64, profit: f64) -> Result<(), Refusal> {
        let most = self.leverage * (self.other_equity + profit) * (1.0 + MONEY_ROUNDING);
        match self.other_exposure + value <= most {
            _ if !self.has_free_position => Err(Refusal::MaxPositions),
            true => Ok(()),
            false => Err(Refusal::Capital),
        }
    }
}

/// Returns the alert of what is left of a refused reversal. The entry's message would tell a receiver to enter.
pub(super) fn without_message(alert: Option<Str>) -> Option<Str> {
    alert.map(|_| Str::NA)
}

impl Account {
    fn profit(&self, price: Ticks) -> f64 {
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
        if !self.idle_band.contains(PriceSpan::at(bar.open)) {
            self.reach_point(&PathPoint::open(&bar), account);
        }
    }

    /// Like [`Self::fill_open`], after `begin_bar`. `step_to_next_run` does the rest of the bar.
    pub fn fill_first_point(&mut self, account: &mut Account) {
        if let Some(&open) = self.path.first() {
            self.reach_point(&open, account);
        }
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

    /// Checks the position that a fill of `qty` would leave against the leg's allowance.
    fn check_allowance(&self, side: Side, qty: Qty, price: Ticks, account: &Account) -> Result<f64, Refusal> {
        let value = self.terms.value(side.signed(self.ledger.position) + qty, price).abs();
        let profit = account.profit(price) - self.terms.fee_per_lot_step(qty, price) * qty as f64;
        account.allowance.map_or(Ok(()), |allowance| allowance.check(value, profit)).map(|()| value)
    }

    /// Whether the allowance covers a fill that opens or adds. If not, the order is counted as refused.
    #[cold]
    pub(super) fn admit_fill(
        &mut self,
        id: Str,
        side: Side,
        qty: Qty,
        price: Ticks,
        account: &mut Account,
    ) -> bool {
        let checked = self.check_allowance(side, qty, price, account);
        match (checked, &mut account.allowance) {
            (Ok(value), Some(allowance)) => allowance.used = allowance.used.max(value),
            (Ok(_), None) => {}
            (Err(cause), _) => self.refuse(id, cause),
        }
        checked.is_ok()
    }

    /// Refuses the pending market entries if the allowance does not cover the position that they lead to. A reversal
    /// keeps its closing part.
    pub fn admit_market_orders(&mut self, account: &Account) {
        let (position, projected) = (self.ledger.position, self.projected_position());
        let (side, qty) = (Side::of(projected), (projected - position).abs());
        if side.signed(projected) <= side.signed(position).max(0) {
            return;
        }
        let price = self.terms.slipped(side, self.price());
        let Err(cause) = self.check_allowance(side, qty, price, account) else { return };
        let closes = self.book.orders.iter().filter(|order| order.is_market() && !order.opens_lot);
        let mut unclosed = position.abs() - closes.map(|order| order.qty).sum::<Qty>().min(position.abs());
        let mut refused = Vec::new();
        self.book.orders.retain_mut(|order| {
            if order.is_market() && order.opens_lot {
                let closing = if order.side.signed(position) < 0 { order.qty.min(unclosed) } else { 0 };
                if closing < order.qty {
                    refused.push(order.label.id);
                    order.alert = without_message(order.alert);
                }
                (order.qty, order.opens_lot, order.funding) = (closing, false, Funding::default());
                unclosed -= closing;
            }
            order.qty > 0
        });
        refused.into_iter().for_each(|id| self.refuse(id, cause));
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
        let value = self.terms.value(position, price).abs();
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
            projected_exposure: self.terms.value(projected, price).abs(),
            projected_positions: (projected != 0).into(),
        }
    }
}
