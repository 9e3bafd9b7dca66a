//! The position and its trades.
//!
//! The position is kept twice. Lots size the exits and closes and count toward pyramiding. Trades are
//! what the report and the script see, and close oldest first whichever lot an order was aimed at.

use super::account::Account;
use super::fills::Fill;
use super::order::{CloseTarget, Label};
use super::settings::CloseRule;
use super::tally::Tally;
use super::terms::Terms;
use super::units::{Qty, Side, Span, Ticks, higher, lower};
use crate::base::heap::Tracer;
use crate::base::value::Str;

/// What is left of one opening fill.
#[derive(Clone, Copy, Debug)]
pub struct Lot {
    /// Rises with each lot.
    pub serial: u32,
    pub id: Str,
    pub slot: u8,
    pub price: Ticks,
    pub original: Qty,
    pub qty: Qty,
}

impl Lot {
    #[inline]
    pub fn is_in(&self, target: CloseTarget) -> bool {
        match target {
            CloseTarget::Oldest => true,
            CloseTarget::Id(id) => self.id == id,
            CloseTarget::Lot(serial) => self.serial == serial,
        }
    }
}

/// One end of a trade.
#[derive(Clone, Copy, Debug)]
pub struct Execution {
    pub label: Label,
    pub bar: u32,
    pub price: Ticks,
}

#[derive(Clone, Copy, Debug)]
pub struct OpenTrade {
    pub lot: Lot,
    pub entry: Execution,
    // All four are money for one lot step.
    pub value: f64,
    pub fee: f64,
    best_gain: f64,
    worst_gain: f64,
}

impl OpenTrade {
    /// Notes that price has covered `span`, which is mirrored by the trade's side.
    #[inline]
    fn observe(&mut self, span: Span, side: Side, unit: f64) {
        let entry = side.mirror(self.entry.price);
        self.best_gain = higher((span.high - entry) * unit, self.best_gain);
        self.worst_gain = lower((span.low - entry) * unit, self.worst_gain);
    }

    /// The row for `qty` of this trade, closed by `exit` at `fee` for each lot step.
    #[inline]
    fn row(&self, side: Side, qty: Qty, exit: Execution, fee: f64, unit: f64) -> TradeRecord {
        let size = qty as f64;
        let (entry_fee, exit_fee) = (self.fee * size, fee * size);
        let gain = side.mirror(exit.price) - side.mirror(self.entry.price);
        TradeRecord {
            serial: self.lot.serial,
            side,
            qty,
            entry: self.entry,
            exit,
            value: self.value * size,
            entry_fee,
            exit_fee,
            profit: gain * size * unit - entry_fee - exit_fee,
            runup: higher(self.best_gain * size - entry_fee, 0.0),
            drawdown: entry_fee - self.worst_gain * size,
            net_profit: 0.0,
        }
    }
}

/// A line of the list of trades.
#[derive(Clone, Copy, Debug)]
pub struct TradeRecord {
    pub serial: u32,
    pub side: Side,
    pub qty: Qty,
    pub entry: Execution,
    pub exit: Execution,
    /// What the entry was worth.
    pub value: f64,
    pub entry_fee: f64,
    pub exit_fee: f64,
    pub profit: f64,
    pub runup: f64,
    pub drawdown: f64,
    /// The strategy's, just after this row.
    pub net_profit: f64,
}

impl TradeRecord {
    /// `amount` as TradingView shows it: in percent of the entry's value and commission.
    #[inline]
    pub fn percent(&self, amount: f64) -> f64 {
        amount / (self.value + self.entry_fee) * 100.0
    }
}

#[derive(Debug, Default)]
pub struct Ledger {
    /// Signed.
    pub position: Qty,
    /// The same in contracts, which scripts read on every bar.
    pub contracts: f64,
    pub lots: Vec<Lot>,
    pub open: Vec<OpenTrade>,
    pub closed: Vec<TradeRecord>,
    /// Of the closed trades.
    pub tally: Tally,
    pub most_long: Qty,
    pub most_short: Qty,
    serials: u32,
}

impl Ledger {
    /// Starts a run, keeping the memory of the last.
    pub fn reset(&mut self) {
        fn emptied<T>(list: &mut Vec<T>) -> Vec<T> {
            list.clear();
            std::mem::take(list)
        }
        *self = Self {
            lots: emptied(&mut self.lots),
            open: emptied(&mut self.open),
            closed: emptied(&mut self.closed),
            ..Self::default()
        };
    }

    #[inline]
    pub fn side(&self) -> Side {
        Side::of(self.position)
    }

    /// The size of the position if it is on `side`, or else 0.
    #[inline]
    pub fn held(&self, side: Side) -> Qty {
        side.signed(self.position).max(0)
    }

    /// Notes that price has covered `span` since the last change.
    #[inline(always)]
    pub fn observe(&mut self, span: Span, account: &mut Account) {
        let side = self.side();
        for trade in &mut self.open {
            trade.observe(span.mirror(side), side, account.state.unit);
        }
        if self.position != 0 {
            account.extremes.observe(&account.state, span);
        }
    }

    /// The row that an open trade would make if `exit` closed it, once `span` is observed.
    pub fn preview(
        &self,
        mut trade: OpenTrade,
        span: Span,
        exit: Execution,
        terms: &Terms,
        account: &Account,
    ) -> TradeRecord {
        let (side, qty) = (self.side(), trade.lot.qty);
        trade.observe(span.mirror(side), side, terms.unit);
        let row = trade.row(side, qty, exit, terms.fee(qty, exit.price), terms.unit);
        TradeRecord { net_profit: account.net_profit() + row.profit, ..row }
    }

    /// Opens a lot and a trade with `qty` of a fill, at `fee` for each lot step.
    #[inline]
    pub fn enter(
        &mut self,
        &Fill { side, slot, .. }: &Fill,
        qty: Qty,
        entry: Execution,
        fee: f64,
        terms: &Terms,
        account: &mut Account,
    ) -> Lot {
        self.serials += 1;
        let lot =
            Lot { serial: self.serials, id: entry.label.id, slot, price: entry.price, original: qty, qty };
        let value = entry.price * terms.unit;
        self.lots.push(lot);
        self.open.push(OpenTrade { lot, entry, value, fee, best_gain: 0.0, worst_gain: 0.0 });
        self.position += side.signed(qty);
        account.book_entry(side.signed(qty) as f64 * entry.price, fee * qty as f64, terms.margin(side));
        self.most_long = self.most_long.max(self.position);
        self.most_short = self.most_short.max(-self.position);
        self.restate(entry.bar as usize, terms, account);
        account.extremes.trough = lower(account.equity(entry.price), account.extremes.trough);
        lot
    }

    /// Closes `qty`, which is at most the position, at `fee` for each lot step.
    #[inline]
    pub fn leave(
        &mut self,
        target: CloseTarget,
        qty: Qty,
        exit: Execution,
        fee: f64,
        terms: &Terms,
        account: &mut Account,
    ) {
        if let [trade] = self.open[..]
            && qty == trade.lot.qty
        {
            self.record(&trade, qty, exit, fee, account);
        } else {
            self.leave_several(target, qty, exit, fee, terms.settings.close_entries_rule, account);
        }
        self.position -= self.side().signed(qty);
        if self.position == 0 {
            self.open.clear();
            self.lots.clear();
            account.book_flat();
        }
        self.restate(exit.bar as usize, terms, account);
        account.extremes.peak = higher(account.state.balance, account.extremes.peak);
    }

    #[inline(never)]
    fn leave_several(
        &mut self,
        target: CloseTarget,
        qty: Qty,
        exit: Execution,
        fee: f64,
        rule: CloseRule,
        account: &mut Account,
    ) {
        drain(&mut self.lots, |lot| lot, target, qty, |_, _| {});
        let mut open = std::mem::take(&mut self.open);
        let target = if rule == CloseRule::Any { target } else { CloseTarget::Oldest };
        drain(
            &mut open,
            |trade| &mut trade.lot,
            target,
            qty,
            |trade, qty| self.record(trade, qty, exit, fee, account),
        );
        self.open = open;
    }

    #[inline(always)]
    fn record(&mut self, trade: &OpenTrade, qty: Qty, exit: Execution, fee: f64, account: &mut Account) {
        let row = trade.row(self.side(), qty, exit, fee, account.state.unit);
        account.book_exit(row.side.signed(qty) as f64 * row.entry.price, row.entry_fee, row.profit);
        self.tally.add(&row, row.percent(row.profit));
        self.closed.push(TradeRecord { net_profit: account.net_profit(), ..row });
    }

    /// Brings the account up to date after a fill or a new exchange rate on `bar`.
    #[inline]
    pub fn restate(&mut self, bar: usize, terms: &Terms, account: &mut Account) {
        self.contracts = terms.contracts(self.position);
        account.restate(bar, self.position, terms);
    }

    pub fn trace(&self, tracer: &mut Tracer) {
        self.lots.iter().for_each(|lot| tracer.mark(lot.id.into()));
        let closed = self.closed.iter().flat_map(|row| [row.entry, row.exit]);
        self.open.iter().map(|trade| trade.entry).chain(closed).for_each(|end| end.label.trace(tracer));
    }
}

/// Takes `qty` from the items in `target`, oldest first, and what they cannot cover from the oldest of all.
fn drain<T>(
    items: &mut Vec<T>,
    lot_of: impl Fn(&mut T) -> &mut Lot,
    target: CloseTarget,
    mut qty: Qty,
    mut taken: impl FnMut(&T, Qty),
) {
    for target in [target, CloseTarget::Oldest] {
        for item in items.iter_mut() {
            let lot = lot_of(item);
            let part = lot.qty.min(qty);
            if part > 0 && lot.is_in(target) {
                lot.qty -= part;
                qty -= part;
                taken(item, part);
            }
        }
    }
    items.retain_mut(|item| lot_of(item).qty > 0);
}
