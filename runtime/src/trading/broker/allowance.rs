//! Holds a leg's entries to the room that the rest of its portfolio leaves.

use super::order::{Funding, Order};
use super::settings::{QtyType, Settings};
use super::units::{MONEY_ROUNDING, Qty, Side, Ticks};
use super::{Account, Broker, Refusal};
use crate::base::value::Str;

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
fn without_message(alert: Option<Str>) -> Option<Str> {
    alert.map(|_| Str::NA)
}

impl Broker {
    /// Checks the position that a fill of `qty` would leave against the leg's allowance, and returns its value.
    fn check_allowance(&self, side: Side, qty: Qty, price: Ticks, account: &Account) -> Result<f64, Refusal> {
        let value = self.terms.value(side.signed(self.ledger.position) + qty, price).abs();
        let profit = account.profit(price) - self.terms.fee_per_lot_step(qty, price) * qty as f64;
        account.allowance.map_or(Ok(()), |allowance| allowance.check(value, profit)).map(|()| value)
    }

    /// Returns the most that fits of `total`, which does not, by cutting up to half of what `order` opens. Only an order
    /// that asks for its leg's share of the equity can be cut, since any other size is the script's own choice.
    fn fitting_qty(&self, order: &Order, total: Qty, price: Ticks, account: &Account) -> Option<Qty> {
        let Settings { default_qty_type, default_qty_value, .. } = self.terms.settings;
        let is_share = default_qty_type == QtyType::PercentOfEquity && default_qty_value <= 100.0;
        let opened = order.qty.min(order.side.signed(self.ledger.position) + total);
        let fits = |qty| self.check_allowance(order.side, qty, price, account).is_ok();
        let (mut low, mut high) = (total - opened / 2, total);
        if !(order.has_default_size && is_share && fits(low)) {
            return None;
        }
        while high - low > 1 {
            let middle = low + (high - low) / 2;
            (low, high) = if fits(middle) { (middle, high) } else { (low, middle) };
        }
        Some(low)
    }

    /// Cuts the order at `index`, if that can make the `total` of the orders that fill with it fit.
    fn reduce_to_fit(&mut self, index: usize, total: Qty, price: Ticks, account: &Account) -> bool {
        let Some(fitting) = self.fitting_qty(&self.book.orders[index], total, price, account) else {
            return false;
        };
        let order = &mut self.book.orders[index];
        self.journal.reduced_orders += u64::from(!order.is_reduced);
        (order.qty, order.is_reduced) = (order.qty - (total - fitting), true);
        true
    }

    /// Returns the quantity and the alert with which the order at `index`, which opens or adds, may fill.
    #[cold]
    pub(super) fn admit_fill(
        &mut self,
        index: usize,
        price: Ticks,
        account: &mut Account,
    ) -> (Qty, Option<Str>) {
        let order = self.book.orders[index];
        if let Err(cause) = self.check_allowance(order.side, order.qty, price, account) {
            self.journal.late_refusals += u64::from(order.is_market());
            if !self.reduce_to_fit(index, order.qty, price, account) {
                self.refuse(order.label.id, cause);
                return (self.ledger.held(order.side.opposite()), without_message(order.alert));
            }
        }
        let (qty, kept) = (self.book.orders[index].qty, self.ledger.held(order.side));
        let position = order.side.signed(self.ledger.position) + qty;
        let drift = (account.entry_tick_value - self.terms.tick_value) * kept as f64 / position as f64;
        account.entry_tick_value = self.terms.tick_value + drift;
        if let Some(allowance) = &mut account.allowance {
            allowance.used = allowance.used.max(self.terms.value(position, price).abs());
        }
        (qty, order.alert)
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
        let is_entry = |order: &Order| order.is_market() && order.opens_lot && order.side == side;
        if let Some(index) = self.book.orders.iter().rposition(is_entry)
            && self.reduce_to_fit(index, qty, price, account)
        {
            return;
        }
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

    /// The value of the largest position that a waiting stop or limit entry could give within the allowance.
    pub fn value_to_reserve(&self, price: f64, account: &Account) -> f64 {
        let value = |order: &Order| {
            let market = order.side.mirror(self.terms.tick.nearest(price));
            let price = order.side.mirror(order.trigger.expected_price(market, self.terms.slippage));
            let check = |qty| self.check_allowance(order.side, qty, price, account).ok();
            check(order.qty).or_else(|| check(self.fitting_qty(order, order.qty, price, account)?))
        };
        let opens = |order: &&Order| order.opens_lot && order.qty > self.ledger.held(order.side.opposite());
        self.book.orders.iter().filter(opens).filter_map(value).fold(0.0, f64::max)
    }
}
