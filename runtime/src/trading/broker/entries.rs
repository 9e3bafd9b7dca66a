//! Places the orders of `strategy.entry` and `strategy.order`.
//!
//! The quantity is fixed here, including the part that reverses a position. The fill only nets it against whatever
//! the position has become.

use super::calls::{Entry, OcaType};
use super::order::{CloseTarget, Funding, Oca, Order, OrderKind, OrderLabel, Trigger, hash_bucket};
use super::units::{MAX_QTY, Qty, Side, Ticks, finite, is_clearly_covered};
use super::{Account, Broker, Refusal};
use crate::base::heap::Heap;
use crate::base::value::Str;

impl Broker {
    /// `strategy.entry`: an order that respects pyramiding, and reverses an opposite position.
    pub fn entry(&mut self, call: &Entry, side: Side, oca_type: OcaType, heap: &Heap, account: &Account) {
        if self.has_orders() {
            return self.entry_among_orders(call, side, oca_type, heap, account);
        }
        let position = side.signed(self.ledger.position);
        if position > 0 && self.ledger.lots.count() >= self.terms.settings.pyramiding as usize {
            return self.refuse(call.id, Refusal::Pyramiding);
        }
        self.place_order(call, OrderKind::Entry, side, oca_type, position, heap, account);
    }

    #[inline(never)]
    fn entry_among_orders(
        &mut self,
        call: &Entry,
        side: Side,
        oca_type: OcaType,
        heap: &Heap,
        account: &Account,
    ) {
        let projected = side.signed(self.projected_position());
        if projected > 0
            && self.projected_lot_count(side, call.id) >= self.terms.settings.pyramiding.max(1) as usize
        {
            return self.refuse_call(call.id, Refusal::Pyramiding);
        }
        self.place_order(call, OrderKind::Entry, side, oca_type, projected, heap, account);
    }

    /// `strategy.order`.
    pub fn order(&mut self, call: &Entry, side: Side, oca_type: OcaType, heap: &Heap, account: &Account) {
        self.place_order(call, OrderKind::Order, side, oca_type, 0, heap, account);
    }

    /// Counts a refused call, and removes the order that the call would have replaced.
    #[inline]
    fn refuse_call(&mut self, id: Str, cause: Refusal) {
        self.book.remove_by_id(id);
        self.refuse(id, cause);
    }

    /// Sizes an order, applies the risk and margin checks, and adds it to the book.
    ///
    /// `projected` is the projected position, positive if it is on the order's side. If it is negative, the order
    /// grows by that much, to reverse it. `strategy.order` passes 0.
    #[inline(always)]
    #[expect(clippy::too_many_arguments, reason = "a struct of them would go through memory on every order")]
    fn place_order(
        &mut self,
        call: &Entry,
        kind: OrderKind,
        side: Side,
        oca_type: OcaType,
        projected: Qty,
        heap: &Heap,
        account: &Account,
    ) {
        if call.limit.is_nan() && call.stop.is_nan() {
            self.size_and_add::<false>(call, kind, side, oca_type, projected, heap, account);
        } else {
            self.size_and_add::<true>(call, kind, side, oca_type, projected, heap, account);
        }
    }

    /// The body of `place_order`. Market orders have their own copy, which is much shorter.
    #[inline(never)]
    #[expect(clippy::too_many_arguments, reason = "a struct of them would go through memory on every order")]
    fn size_and_add<const HAS_LEVELS: bool>(
        &mut self,
        call: &Entry,
        kind: OrderKind,
        side: Side,
        oca_type: OcaType,
        projected: Qty,
        heap: &Heap,
        account: &Account,
    ) {
        if self.bar_index < self.first_tradable {
            return;
        }
        let mut trigger = if HAS_LEVELS {
            Trigger::new(side, call.limit, call.stop, &self.terms.tick)
        } else {
            Trigger::Market
        };
        let price = self.price();
        let equity = account.usable_equity(price);
        let own = match self.terms.fixed_qty {
            Some(qty) if call.qty.is_nan() => Some(qty),
            _ => self.order_size(call.qty, side, trigger, price, equity),
        };
        let Some(mut own) = own else {
            return self.refuse_call(call.id, Refusal::Size);
        };
        let (reversed, held) = ((-projected).max(0), side.signed(self.ledger.position));
        // If equity covers the largest quantity that any margin check takes, at the highest price, all of them pass.
        let most =
            self.terms.required_margin(side, own.max(held + own + reversed), price + self.terms.slippage);
        if self.risk.is_in_force || own == 0 || !is_clearly_covered(equity, most) {
            let slips = side == Side::Long && matches!(trigger, Trigger::Market | Trigger::Stop(_));
            let label = OrderLabel { kind, id: call.id, comment: call.comment };
            let Some(admitted) = self.admit(label, side, own, projected, slips, account) else { return };
            own = admitted;
        }
        let qty = own + reversed;
        let funding = Funding { qty: qty.min((held + qty).max(0)), equity };
        self.book.has_moving_orders |= matches!(trigger, Trigger::StopLimit { .. });
        // A repeated call with the same side and levels leaves a triggered stop-limit triggered. If the quantity is
        // unchanged too, the order keeps its turn.
        let (replaced, mut sequence) = (self.book.find_by_id(call.id), self.book.next_sequence());
        if let Some(old) = replaced.map(|index| &self.book.orders[index])
            && old.trigger.original() == trigger
            && old.side == side
        {
            trigger = old.trigger;
            sequence = if old.qty == qty { old.sequence } else { sequence };
        }
        let oca = match oca_type {
            OcaType::None => Oca::None,
            OcaType::Cancel => Oca::Cancel(call.oca_name),
            OcaType::Reduce => Oca::Reduce(call.oca_name),
        };
        let label = OrderLabel { kind, id: call.id, comment: call.comment };
        let alert = (!call.disable_alert).then_some(call.alert_message);
        let hash_bucket =
            if self.terms.settings.pyramiding > 1 { hash_bucket(heap.text(call.id)) } else { 0 };
        let order = Order {
            trigger,
            sequence,
            opens_lot: own > 0,
            funding,
            oca,
            hash_bucket,
            has_default_size: call.qty.is_nan(),
            ..Order::closing(label, side, qty, alert)
        };
        self.add_order(order, replaced);
    }

    /// Puts an order in the book, overwriting the one at `replaced` if that is given.
    #[inline(always)]
    pub(super) fn add_order(&mut self, order: Order, replaced: Option<usize>) {
        if order.is_market() {
            self.idle_band.clear_band();
            self.fills_at_close |= self.terms.settings.process_orders_on_close;
        } else {
            self.narrow_idle_band(order.trigger_bounds(self.terms.limit_excess));
        }
        match replaced {
            Some(index) => self.book.orders[index] = order,
            None => self.book.orders.push(order),
        }
    }

    /// Applies the risk rules and the margin checks to an order of `own`, which leaves out any reversing part.
    /// Returns how much of that is allowed, or `None` if the whole call is refused.
    #[cold]
    #[inline(never)]
    fn admit(
        &mut self,
        OrderLabel { kind, id, .. }: OrderLabel,
        side: Side,
        own: Qty,
        projected: Qty,
        slips: bool,
        account: &Account,
    ) -> Option<Qty> {
        let (price, reversed) = (self.price(), (-projected).max(0));
        let own = match self.allowed_qty(own, kind, side, projected.max(0), price, account) {
            Ok(own) => own,
            Err(cause) if reversed == 0 || cause == Refusal::Halted => {
                self.refuse_call(id, cause);
                return None;
            }
            // A reversal keeps its closing part.
            Err(cause) => {
                self.refuse(id, cause);
                0
            }
        };
        if !self.is_funded(side, own + reversed, slips, price, account) {
            self.refuse_call(id, Refusal::MarginAtPlacement);
            return None;
        }
        Some(own)
    }

    /// Applies the risk rules and the first margin check to `own`, the quantity without any reversing part. `held`
    /// is the projected position on the order's side.
    #[inline(always)]
    fn allowed_qty(
        &mut self,
        mut own: Qty,
        kind: OrderKind,
        side: Side,
        held: Qty,
        price: Ticks,
        account: &Account,
    ) -> Result<Qty, Refusal> {
        if self.risk.is_in_force {
            own = self.risk.allowed_qty(kind, side, own, held, &self.terms)?;
        }
        if own == 0 {
            Err(Refusal::Size)
        } else if kind == OrderKind::Entry
            && !self.equity_covers(account.usable_equity(price), side, own, price, account)
        {
            Err(Refusal::MarginAtPlacement)
        } else {
            Ok(own)
        }
    }

    /// Whether equity covers the position that an order would leave, and can pay for the part that opens or adds.
    #[inline(always)]
    fn is_funded(&mut self, side: Side, qty: Qty, slips: bool, price: Ticks, account: &Account) -> bool {
        let (position, equity) =
            ((side.signed(self.ledger.position) + qty).max(0), account.usable_equity(price));
        let asked = if slips { price + self.terms.slippage } else { price };
        self.equity_covers(equity, side, position, price, account)
            && self.terms.can_afford(equity, side, qty.min(position), asked)
    }

    /// Converts `contracts` to lot steps, using the default size if it is na. Returns `None` if the size is
    /// negative or undefined.
    #[inline(always)]
    fn order_size(
        &self,
        mut contracts: f64,
        side: Side,
        trigger: Trigger,
        price: Ticks,
        equity: f64,
    ) -> Option<Qty> {
        if finite(contracts).is_nan() {
            let expected = side.mirror(trigger.expected_price(side.mirror(price), self.terms.slippage));
            contracts = self.terms.default_size(expected, equity);
        }
        (finite(contracts) >= 0.0).then(|| self.terms.qty(contracts))
    }

    /// The position once the market orders in the book have filled.
    #[inline]
    pub(super) fn projected_position(&self) -> Qty {
        let market_orders = self.book.orders.iter().filter(|order| order.is_market());
        let add = |position: Qty, order: &Order| position.saturating_add(order.side.signed(order.qty));
        market_orders.fold(self.ledger.position, add).clamp(-MAX_QTY, MAX_QTY)
    }

    /// Counts the lots `side` will have once the market orders in the book, apart from `id`, have filled.
    #[inline(never)]
    fn projected_lot_count(&self, side: Side, id: Str) -> usize {
        let open = if self.ledger.held(side) > 0 { self.ledger.lots.count() } else { 0 };

        let market_orders = self.book.orders.iter().filter(|order| order.is_market());
        let entries = market_orders
            .clone()
            .filter(|order| order.side == side && order.opens_lot && order.label.id != id);
        let closes = open > 0 && market_orders.clone().any(|order| order.label.kind.is_close());
        entries.count() + if closes { self.lots_after_closes() } else { open }
    }

    /// Counts the lots that will remain once the pending closes have filled.
    #[inline(never)]
    fn lots_after_closes(&self) -> usize {
        if self.book.orders.iter().any(|order| order.label.kind == OrderKind::CloseAll) {
            return 0;
        }
        let (orders, lots) = (&self.book.orders, &self.ledger.lots);
        let closed = orders.iter().enumerate().map(|(index, order)| match order.target {
            CloseTarget::Id(id) if orders[..index].iter().all(|earlier| earlier.target != order.target) => {
                lots.count_closed_by(id, self.pending_close_qty(id))
            }
            _ => 0,
        });
        lots.count() - closed.sum::<usize>()
    }

    /// Returns the quantity that pending closes will take from the entry `id`.
    #[inline]
    pub(super) fn pending_close_qty(&self, id: Str) -> Qty {
        self.book
            .orders
            .iter()
            .filter(|order| order.target == CloseTarget::Id(id))
            .map(|order| order.qty)
            .sum()
    }
}
