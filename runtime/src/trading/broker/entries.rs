//! Placing `strategy.entry` and `strategy.order`. The quantity is fixed here, and a fill only nets it.

use super::calls::{Entry, OcaType};
use super::order::{CloseTarget, Funding, Kind, Label, Oca, Order, Trigger, slot};
use super::units::{MOST_QTY, Qty, Side, Ticks};
use super::{Account, Broker, Refusal};
use crate::base::heap::Heap;
use crate::base::value::Str;

impl Broker {
    /// `strategy.entry`: an order that respects pyramiding, and reverses an opposite position.
    pub fn entry(&mut self, call: &Entry, side: Side, oca_type: OcaType, heap: &Heap, account: &Account) {
        let (ahead, lots) = if self.book.orders.iter().any(Order::is_market) {
            let ahead = side.signed(self.projected_position());
            (ahead, if ahead > 0 { self.lots_ahead(side, call.id) } else { 0 })
        } else {
            (side.signed(self.ledger.position), self.ledger.lots.len())
        };
        if ahead > 0 && lots >= self.terms.settings.pyramiding.max(1) as usize {
            return self.drop_call(call.id, Refusal::Pyramiding);
        }
        self.place(call, Kind::Entry, side, oca_type, ahead, heap, account);
    }

    /// `strategy.order`.
    pub fn order(&mut self, call: &Entry, side: Side, oca_type: OcaType, heap: &Heap, account: &Account) {
        self.place(call, Kind::Order, side, oca_type, 0, heap, account);
    }

    /// A refused call still removes the order that it was to replace.
    #[inline]
    fn drop_call(&mut self, id: Str, cause: Refusal) {
        self.book.remove(self.book.named(id));
        self.refuse(id, cause);
    }

    /// `ahead` is the projected position on the order's side.
    #[inline(never)]
    #[expect(clippy::too_many_arguments, reason = "a struct of them would go through memory on every order")]
    fn place(
        &mut self,
        call: &Entry,
        kind: Kind,
        side: Side,
        oca_type: OcaType,
        ahead: Qty,
        heap: &Heap,
        account: &Account,
    ) {
        if self.index < self.first_tradable {
            return;
        }
        let mut trigger = Trigger::new(side, call.limit, call.stop, &self.terms.tick);
        let own = match self.terms.fixed_qty {
            Some(qty) if call.qty.is_nan() => Some(qty),
            _ => self.own_qty(call.qty, side, trigger, account),
        };
        let Some(own) = own else {
            return self.drop_call(call.id, Refusal::Size);
        };
        let (price, reversed) = (self.price(), (-ahead).max(0));
        let equity = account.equity(price);
        let own = match self.allowed_qty(own, kind, side, ahead.max(0), price, account) {
            Ok(own) => own,
            Err(cause) if reversed == 0 || cause == Refusal::Halted => return self.drop_call(call.id, cause),
            // A reversal keeps its closing part.
            Err(cause) => {
                self.refuse(call.id, cause);
                0
            }
        };
        let qty = own + reversed;
        let Some(funding) = self.admit(side, qty, trigger, price, equity, account) else {
            return self.drop_call(call.id, Refusal::MarginAtPlacement);
        };
        let (replaced, mut number) = (self.book.named(call.id), self.book.next_number());
        if let Some(old) = replaced.map(|place| &self.book.orders[place])
            && old.trigger.original() == trigger
            && old.side == side
        {
            trigger = old.trigger;
            number = if old.qty == qty { old.number } else { number };
        }
        let oca = match oca_type {
            OcaType::None => Oca::None,
            OcaType::Cancel => Oca::Cancel(call.oca_name),
            OcaType::Reduce => Oca::Reduce(call.oca_name),
        };
        let label = Label { kind, id: call.id, comment: call.comment };
        let alert = (!call.disable_alert).then_some(call.alert_message);
        let slot = if self.terms.settings.pyramiding > 1 { slot(heap.text(call.id)) } else { 0 };
        let order = Order {
            trigger,
            number,
            opens: own > 0,
            funding,
            oca,
            slot,
            ..Order::closing(label, side, qty, alert)
        };
        self.add(order, replaced);
    }

    /// Puts a numbered order in the book, in place of another or beside them.
    #[inline(always)]
    pub(super) fn add(&mut self, order: Order, replaced: Option<usize>) {
        self.watch(order.gates(self.terms.limit_excess));
        match replaced {
            Some(place) => self.book.orders[place] = order,
            None => self.book.orders.push(order),
        }
    }

    /// What the risk rules and equity leave of an order's `own` quantity, where `held` is on its side.
    #[inline(always)]
    fn allowed_qty(
        &self,
        mut own: Qty,
        kind: Kind,
        side: Side,
        held: Qty,
        price: Ticks,
        account: &Account,
    ) -> Result<Qty, Refusal> {
        if self.risk.is_in_force {
            own = self.risk.limit(kind, side, own, held)?;
        }
        if own == 0 {
            Err(Refusal::Size)
        } else if kind == Kind::Entry && !self.covers(account.equity(price), side, own, price, account) {
            Err(Refusal::MarginAtPlacement)
        } else {
            Ok(own)
        }
    }

    /// Takes an order if equity covers the position that it would leave, and can pay for the new part.
    #[inline(always)]
    fn admit(
        &self,
        side: Side,
        qty: Qty,
        trigger: Trigger,
        price: Ticks,
        equity: f64,
        account: &Account,
    ) -> Option<Funding> {
        let position = (side.signed(self.ledger.position) + qty).max(0);
        let funding = Funding { qty: qty.min(position), equity };
        let slips = side == Side::Long && matches!(trigger, Trigger::Market | Trigger::Stop(_));
        let asked = if slips { price + self.terms.slippage } else { price };
        (self.covers(equity, side, position, price, account)
            && self.terms.affords(equity, side, funding.qty, asked))
        .then_some(funding)
    }

    /// `contracts` or, if that is na, the default size. `None` if it is negative or undefined.
    #[inline(never)]
    fn own_qty(&self, mut contracts: f64, side: Side, trigger: Trigger, account: &Account) -> Option<Qty> {
        if !contracts.is_finite() {
            let price = self.price();
            let expected = side.mirror(trigger.expected_price(side.mirror(price), self.terms.slippage));
            contracts = self.terms.default_size(expected, account.equity(price));
        }
        (0.0..f64::INFINITY).contains(&contracts).then(|| self.terms.qty(contracts))
    }

    /// The position once the market orders in the book have filled.
    #[inline]
    pub(super) fn projected_position(&self) -> Qty {
        let waiting = self.book.orders.iter().filter(|order| order.is_market());
        let add = |position: Qty, order: &Order| position.saturating_add(order.side.signed(order.qty));
        waiting.fold(self.ledger.position, add).clamp(-MOST_QTY, MOST_QTY)
    }

    /// How many lots `side` will have once the market orders in the book, apart from `id`, have filled.
    #[inline(never)]
    fn lots_ahead(&self, side: Side, id: Str) -> usize {
        let open = if self.ledger.held(side) > 0 { self.ledger.lots.len() } else { 0 };

        let waiting = self.book.orders.iter().filter(|order| order.is_market());
        let entries =
            waiting.clone().filter(|order| order.side == side && order.opens && order.label.id != id);
        let closes = open > 0 && waiting.clone().any(|order| order.label.kind.is_close());
        entries.count() + if closes { self.lots_after_closes() } else { open }
    }

    #[inline(never)]
    fn lots_after_closes(&self) -> usize {
        if self.book.orders.iter().any(|order| order.label.kind == Kind::CloseAll) {
            return 0;
        }
        let lots = &self.ledger.lots;
        let outlasts = |place: &usize| {
            let id = lots[*place].id;
            lots[..=*place].iter().filter(|lot| lot.id == id).map(|lot| lot.qty).sum::<Qty>()
                > self.closing(id)
        };
        (0..lots.len()).filter(outlasts).count()
    }

    /// How much of the entry `id` the closes in the book will take.
    #[inline]
    pub(super) fn closing(&self, id: Str) -> Qty {
        self.book
            .orders
            .iter()
            .filter(|order| order.target == CloseTarget::Id(id))
            .map(|order| order.qty)
            .sum()
    }
}
