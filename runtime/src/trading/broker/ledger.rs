//! The position and its trades.
//!
//! The position is kept twice. Lots size the exits and closes and count toward pyramiding. Trades are
//! what the report and the script see, and close oldest first whichever lot an order was aimed at.

use super::account::Account;
use super::fills::OrderFill;
use super::order::{CloseTarget, OrderLabel};
use super::settings::CloseRule;
use super::tally::TradeTally;
use super::terms::TradingTerms;
use super::units::{PriceSpan, Qty, Side, Ticks, higher, lower};
use crate::base::heap::Tracer;
use crate::base::value::Str;

/// The part of one opening fill that is still open.
#[derive(Clone, Copy, Debug)]
pub struct Lot {
    /// Numbers the lots from 1, in the order that they opened.
    pub serial: u32,
    pub id: Str,
    pub hash_bucket: u8,
    pub price: Ticks,
    pub original_qty: Qty,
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

/// The entry or the exit of a trade.
#[derive(Clone, Copy, Debug)]
pub struct Execution {
    pub label: OrderLabel,
    pub bar: u32,
    pub price: Ticks,
}

#[derive(Clone, Copy, Debug)]
pub struct OpenTrade {
    /// The trade's own copy of its lot. Under FIFO, its quantity can differ from that in `Ledger::lots`.
    pub lot: Lot,
    pub entry: Execution,
    // These four fields are amounts of money for one lot step.
    pub value: f64,
    pub fee: f64,
    best_gain: f64,
    worst_gain: f64,
}

impl OpenTrade {
    /// Updates the run-up and drawdown with the prices in `span`, which is mirrored by the trade's side.
    #[inline]
    fn observe(&mut self, span: PriceSpan, side: Side, tick_value: f64) {
        let entry = side.mirror(self.entry.price);
        self.best_gain = higher((span.high - entry) * tick_value, self.best_gain);
        self.worst_gain = lower((span.low - entry) * tick_value, self.worst_gain);
    }

    /// Returns the record of `qty` of this trade, closed by `exit` at `fee` for each lot step.
    #[inline]
    fn trade_record(&self, side: Side, qty: Qty, exit: Execution, fee: f64, tick_value: f64) -> TradeRecord {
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
            profit: gain * size * tick_value - entry_fee - exit_fee,
            runup: higher(self.best_gain * size - entry_fee, 0.0),
            drawdown: entry_fee - self.worst_gain * size,
            net_profit: 0.0,
        }
    }
}

/// One row of the list of trades.
#[derive(Clone, Copy, Debug)]
pub struct TradeRecord {
    pub serial: u32,
    pub side: Side,
    pub qty: Qty,
    pub entry: Execution,
    pub exit: Execution,
    /// The value of the quantity at the entry price.
    pub value: f64,
    pub entry_fee: f64,
    pub exit_fee: f64,
    pub profit: f64,
    pub runup: f64,
    pub drawdown: f64,
    /// The strategy's net profit just after this trade.
    pub net_profit: f64,
}

impl TradeRecord {
    /// Returns `amount` as TradingView shows it: in percent of the entry's value plus its commission.
    #[inline]
    pub fn percent(&self, amount: f64) -> f64 {
        amount / (self.value + self.entry_fee) * 100.0
    }
}

#[derive(Debug, Default)]
pub struct Ledger {
    /// The position in lot steps, negative for a short.
    pub position: Qty,
    /// The position in contracts. It is stored because scripts read it on every bar.
    pub contracts: f64,
    pub lots: Vec<Lot>,
    pub open: Vec<OpenTrade>,
    pub closed: Vec<TradeRecord>,
    /// The totals of the closed trades.
    pub tally: TradeTally,
    pub max_long: Qty,
    pub max_short: Qty,
    last_serial: u32,
}

impl Ledger {
    /// Starts a run, reusing the last run's allocations.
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

    /// Updates the run-ups and drawdowns of the open trades and the account with the prices in `span`.
    #[inline(always)]
    pub fn observe(&mut self, span: PriceSpan, account: &mut Account) {
        let side = self.side();
        for trade in &mut self.open {
            trade.observe(span.mirror(side), side, account.state.tick_value);
        }
        if self.position != 0 {
            account.extremes.observe(&account.state, span);
        }
    }

    /// Returns the record that an open trade would have if price visited `span` and `exit` then closed it.
    pub fn preview_close(
        &self,
        mut trade: OpenTrade,
        span: PriceSpan,
        exit: Execution,
        terms: &TradingTerms,
        account: &Account,
    ) -> TradeRecord {
        let (side, qty) = (self.side(), trade.lot.qty);
        trade.observe(span.mirror(side), side, terms.tick_value);
        let record =
            trade.trade_record(side, qty, exit, terms.fee_per_lot_step(qty, exit.price), terms.tick_value);
        TradeRecord { net_profit: account.net_profit() + record.profit, ..record }
    }

    /// Opens a lot and a trade with `qty` of a fill, at `fee` for each lot step.
    #[inline]
    pub fn open_lot(
        &mut self,
        &OrderFill { side, hash_bucket, .. }: &OrderFill,
        qty: Qty,
        entry: Execution,
        fee: f64,
        terms: &TradingTerms,
        account: &mut Account,
    ) -> Lot {
        self.last_serial += 1;
        let lot = Lot {
            serial: self.last_serial,
            id: entry.label.id,
            hash_bucket,
            price: entry.price,
            original_qty: qty,
            qty,
        };
        let value = entry.price * terms.tick_value;
        self.lots.push(lot);
        self.open.push(OpenTrade { lot, entry, value, fee, best_gain: 0.0, worst_gain: 0.0 });
        self.position += side.signed(qty);
        account.book_entry(side.signed(qty) as f64 * entry.price, fee * qty as f64, terms.margin_rate(side));
        self.max_long = self.max_long.max(self.position);
        self.max_short = self.max_short.max(-self.position);
        self.update_account(entry.bar as usize, terms, account);
        account.extremes.trough = lower(account.equity(entry.price), account.extremes.trough);
        lot
    }

    /// Closes `qty`, which is at most the position, at `fee` for each lot step.
    #[inline]
    pub fn close_qty(
        &mut self,
        target: CloseTarget,
        qty: Qty,
        exit: Execution,
        fee: f64,
        terms: &TradingTerms,
        account: &mut Account,
    ) {
        if let [trade] = self.open[..]
            && qty == trade.lot.qty
        {
            self.record_closed_trade(&trade, qty, exit, fee, account);
        } else {
            self.close_across_trades(target, qty, exit, fee, terms.settings.close_entries_rule, account);
        }
        self.position -= self.side().signed(qty);
        if self.position == 0 {
            self.open.clear();
            self.lots.clear();
            account.book_flat();
        }
        self.update_account(exit.bar as usize, terms, account);
        account.extremes.peak = higher(account.state.balance, account.extremes.peak);
    }

    /// Closes part of a trade, or several trades. Lots always close by `target`, but trades do only under `ANY`.
    #[inline(never)]
    fn close_across_trades(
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
            |trade, qty| self.record_closed_trade(trade, qty, exit, fee, account),
        );
        self.open = open;
    }

    #[inline(always)]
    fn record_closed_trade(
        &mut self,
        trade: &OpenTrade,
        qty: Qty,
        exit: Execution,
        fee: f64,
        account: &mut Account,
    ) {
        let record = trade.trade_record(self.side(), qty, exit, fee, account.state.tick_value);
        account.book_exit(
            record.side.signed(qty) as f64 * record.entry.price,
            record.entry_fee,
            record.profit,
        );
        self.tally.add(&record, record.percent(record.profit));
        self.closed.push(TradeRecord { net_profit: account.net_profit(), ..record });
    }

    /// Brings the account up to date after a fill or a new exchange rate on `bar`.
    #[inline]
    pub fn update_account(&mut self, bar: usize, terms: &TradingTerms, account: &mut Account) {
        self.contracts = terms.contracts(self.position);
        account.update_state(bar, self.position, terms);
    }

    pub fn trace(&self, tracer: &mut Tracer) {
        self.lots.iter().for_each(|lot| tracer.mark(lot.id.into()));
        let closed = self.closed.iter().flat_map(|record| [record.entry, record.exit]);
        self.open.iter().map(|trade| trade.entry).chain(closed).for_each(|end| end.label.trace(tracer));
    }
}

/// Takes `qty` from the items in `target`, oldest first, and any remainder from the oldest of all. Calls `taken`
/// with each item and the quantity taken from it.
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
