//! The position and its trades.

use std::cell::RefCell;

use super::account::Account;
use super::excursions::Excursions;
use super::fills::OrderFill;
use super::lots::{Lot, OpenLots};
use super::order::{CloseTarget, OrderLabel};
use super::settings::CloseRule;
use super::tally::TradeTally;
use super::terms::TradingTerms;
use super::units::{MAX_QTY, PriceSpan, Qty, Side, Ticks, higher, lower};
use crate::base::heap::Tracer;
use crate::base::value::Str;

/// The entry or the exit of a trade.
#[derive(Clone, Copy, Debug)]
pub struct Execution {
    pub label: OrderLabel,
    pub bar: u32,
    pub price: Ticks,
}

/// A closing fill, as the ledger books it.
#[derive(Clone, Copy)]
struct TradeExit {
    execution: Execution,
    /// The commission for each lot step.
    fee: f64,
}

impl Lot {
    /// Returns the best and the worst gain of one lot step, once price has also visited `span`.
    #[inline(always)]
    fn extreme_gains(&self, span: PriceSpan, side: Side, tick_value: f64) -> (f64, f64) {
        let [at_low, at_high] = [span.low, span.high].map(|price| (price - self.price()) * tick_value);
        let gains = PriceSpan::new(at_low, at_high).mirror(side);
        (higher(gains.high, self.best_gain), lower(gains.low, self.worst_gain))
    }

    /// Returns the record of `qty` of this lot's trade, which has met the prices in `span`.
    #[inline(always)]
    fn trade_record(
        &self,
        side: Side,
        qty: Qty,
        span: PriceSpan,
        exit: TradeExit,
        tick_value: f64,
    ) -> TradeRecord {
        let size = qty as f64;
        let (entry_fee, exit_fee) = (self.fee * size, exit.fee * size);
        let gain = side.mirror(exit.execution.price) - side.mirror(self.price());
        let (best_gain, worst_gain) = self.extreme_gains(span, side, tick_value);
        TradeRecord {
            serial: self.serial,
            side,
            qty,
            entry: self.entry,
            exit: exit.execution,
            value: self.value * size,
            entry_fee,
            exit_fee,
            profit: gain * size * tick_value - entry_fee - exit_fee,
            runup: higher(best_gain * size - entry_fee, 0.0),
            drawdown: entry_fee - worst_gain * size,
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
    pub lots: OpenLots,
    excursions: Excursions,
    /// The lots that the latest partial close took from, each as its serial number and the quantity left.
    pub reduced: Vec<(u32, Qty)>,
    pub closed: Vec<TradeRecord>,
    /// The totals of the closed trades.
    pub tally: TradeTally,
    /// The same for the longs and the shorts, kept only once there have been both.
    side_tallies: [TradeTally; 2],
    pub max_long: Qty,
    pub max_short: Qty,
    last_serial: u32,
    closed_texts: RefCell<ClosedTexts>,
}

/// The distinct strings of the closed trades, so that a garbage collection need not visit every trade.
#[derive(Debug, Default)]
struct ClosedTexts {
    /// The number of trades that have been read.
    trades: usize,
    texts: Vec<Str>,
    /// Indexed by handle.
    is_listed: Vec<bool>,
}

impl Ledger {
    /// Starts a run, reusing the last run's allocations.
    pub fn reset(&mut self) {
        let Self { mut lots, mut closed, .. } = std::mem::take(self);
        lots.clear();
        closed.clear();
        (self.lots, self.closed) = (lots, closed);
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

    /// The totals of all closed trades, of the longs and of the shorts.
    pub fn tallies(&self) -> [TradeTally; 3] {
        match (self.max_long, self.max_short) {
            (_, 0) => [self.tally, self.tally, TradeTally::default()],
            (0, _) => [self.tally, TradeTally::default(), self.tally],
            _ => [self.tally, self.side_tallies[0], self.side_tallies[1]],
        }
    }

    /// Values the prices that the open trades have met, and those in `visited`. Call it before the exchange rate
    /// changes.
    pub fn value_excursions(&mut self, visited: PriceSpan, account: &mut Account) {
        if self.position == 0 {
            return;
        }
        account.extremes.observe(&account.state, visited);
        self.excursions.observe(visited);
        let tick_value = account.state.tick_value;
        let side = self.side();
        for lot in self.lots.trades_mut() {
            (lot.best_gain, lot.worst_gain) =
                lot.extreme_gains(self.excursions.since(lot.serial), side, tick_value);
        }
        self.excursions.clear();
    }

    /// Returns the record that the trade of `lot` would have if price visited `span` and `execution` then closed it.
    #[inline]
    pub fn preview_close(
        &self,
        lot: &Lot,
        span: PriceSpan,
        execution: Execution,
        terms: &TradingTerms,
        account: &Account,
    ) -> TradeRecord {
        let exit = TradeExit { execution, fee: terms.fee_per_lot_step(lot.trade_qty, execution.price) };
        let span = self.excursions.since(lot.serial).union(span);
        let record = lot.trade_record(self.side(), lot.trade_qty, span, exit, terms.tick_value);
        TradeRecord { net_profit: account.net_profit() + record.profit, ..record }
    }

    /// Nets a fill on `bar` against the position, and opens a lot with any excess. Every fill passes through here.
    /// `fee` is for each lot step, and `visited` gives the prices since the previous fill.
    #[inline(always)]
    pub fn book_fill(
        &mut self,
        fill: &OrderFill,
        fee: f64,
        bar: usize,
        visited: impl FnOnce() -> PriceSpan,
        terms: &TradingTerms,
        account: &mut Account,
    ) {
        let execution = Execution { label: fill.label, bar: bar as u32, price: fill.price };
        let mut opening = fill.qty;
        if self.position != 0 {
            // For the trades that are open, a slipped price counts as a point of the path.
            let span = visited().including(fill.price);
            account.extremes.observe(&account.state, span);
            self.excursions.observe(span);
            let held = -fill.side.signed(self.position);
            if held > 0 {
                self.close_qty(fill.target, fill.qty.min(held), TradeExit { execution, fee }, terms, account);
                if fill.qty <= held {
                    return self.update_account(bar, terms, account);
                }
                opening -= held;
            } else {
                self.excursions.start_after(self.last_serial);
            }
        }
        self.open_lot(fill, opening, execution, fee, terms, account);
        self.update_account(bar, terms, account);
        account.extremes.trough = lower(account.equity(fill.price), account.extremes.trough);
    }

    /// Opens a lot and a trade with `qty` of a fill, at `fee` for each lot step.
    #[inline(always)]
    fn open_lot(
        &mut self,
        &OrderFill { side, hash_bucket, .. }: &OrderFill,
        qty: Qty,
        entry: Execution,
        fee: f64,
        terms: &TradingTerms,
        account: &mut Account,
    ) {
        self.last_serial += 1;
        self.lots.push(Lot {
            serial: self.last_serial,
            entry,
            hash_bucket,
            original_qty: qty,
            qty,
            trade_qty: qty,
            value: entry.price * terms.tick_value,
            fee,
            best_gain: 0.0,
            worst_gain: 0.0,
            next_of_id: 0,
        });
        self.position += side.signed(qty);
        account.book_entry(side.mirror(qty as f64) * entry.price, fee * qty as f64, terms.margin_rate(side));
        if self.position > self.max_long || -self.position > self.max_short {
            self.note_largest_position(terms);
        }
    }

    #[cold]
    fn note_largest_position(&mut self, terms: &TradingTerms) {
        if self.position.abs() >= MAX_QTY {
            let contracts = terms.contracts(self.position);
            fail!("the position has grown to {contracts:e} contracts, too many for the lot step");
        }
        let [_, longs, shorts] = self.tallies();
        self.side_tallies = [longs, shorts];
        self.max_long = self.max_long.max(self.position);
        self.max_short = self.max_short.max(-self.position);
    }

    /// Closes `qty`, which is at most the position.
    #[inline(always)]
    fn close_qty(
        &mut self,
        target: CloseTarget,
        qty: Qty,
        exit: TradeExit,
        terms: &TradingTerms,
        account: &mut Account,
    ) {
        if matches!(self.lots.rows(), [lot] if lot.trade_qty == qty) && !self.excursions.has_earlier_ranges()
        {
            self.record_closed_trade(0, qty, self.excursions.newest(), exit, account);
            self.lots.remove_only_row();
            self.excursions.restart_newest();
            self.position = 0;
            account.book_flat();
        } else {
            self.close_across_lots(target, qty, &{ exit }, terms.settings.close_entries_rule, account);
        }
        account.extremes.peak = higher(account.initial_capital + account.net_profit(), account.extremes.peak);
    }

    /// Closes part of a lot, or several lots.
    #[inline(never)]
    fn close_across_lots(
        &mut self,
        target: CloseTarget,
        qty: Qty,
        exit: &TradeExit,
        rule: CloseRule,
        account: &mut Account,
    ) {
        if qty == self.position.abs() && rule == CloseRule::Fifo {
            for row in 0..self.lots.rows().len() {
                let qty = self.lots.rows()[row].trade_qty;
                if qty > 0 {
                    self.close_trade(row, qty, exit, account);
                }
            }
        } else {
            self.take_from_lots(target, qty, exit, rule, account);
        }
        self.position -= self.side().signed(qty);
        if self.position == 0 {
            self.lots.clear();
            self.excursions.clear();
            account.book_flat();
        }
    }

    /// Takes `qty` from the lots in `target`, oldest first, and any remainder from the oldest of all. The trades
    /// follow the lots only under `ANY`.
    #[inline(always)]
    fn take_from_lots(
        &mut self,
        target: CloseTarget,
        qty: Qty,
        exit: &TradeExit,
        rule: CloseRule,
        account: &mut Account,
    ) {
        let (mut from_lots, mut from_trades) = (qty, 0);
        self.reduced.clear();
        while from_lots > 0 {
            let (row, taken) = self.lots.take_from_lot(target, from_lots);
            let lot = &self.lots.rows()[row];
            self.reduced.push((lot.serial, lot.qty));
            (from_lots, from_trades) = (from_lots - taken, from_trades + taken);
            // Under `FIFO` the trades wait for the last lot, or they would be split where the lots end.
            while from_trades > 0 && (rule == CloseRule::Any || from_lots == 0) {
                let (row, taken) =
                    self.lots.take_from_trade((rule == CloseRule::Any).then_some(row), from_trades);
                self.close_trade(row, taken, exit, account);
                from_trades -= taken;
            }
        }
        self.lots.compact();
    }

    #[inline(never)]
    fn close_trade(&mut self, row: usize, qty: Qty, exit: &TradeExit, account: &mut Account) {
        let span = self.excursions.since(self.lots.rows()[row].serial);
        self.record_closed_trade(row, qty, span, *exit, account);
    }

    #[inline(always)]
    fn record_closed_trade(
        &mut self,
        row: usize,
        qty: Qty,
        span: PriceSpan,
        exit: TradeExit,
        account: &mut Account,
    ) {
        let side = self.side();
        let record = self.lots.rows()[row].trade_record(side, qty, span, exit, account.state.tick_value);
        account.book_exit(side.mirror(qty as f64) * record.entry.price, record.entry_fee, record.profit);
        let percent = record.percent(record.profit);
        self.tally.add(&record, percent);
        if self.max_long.min(self.max_short) > 0 {
            self.side_tallies[usize::from(side == Side::Short)].add(&record, percent);
        }
        self.closed.push(TradeRecord { net_profit: account.net_profit(), ..record });
    }

    /// Brings the account up to date after a fill or a new exchange rate on `bar`.
    #[inline(always)]
    pub fn update_account(&mut self, bar: usize, terms: &TradingTerms, account: &mut Account) {
        self.contracts = terms.contracts(self.position);
        account.update_state(bar, self.position, terms);
    }

    pub fn trace(&self, tracer: &mut Tracer) {
        self.lots.trace(tracer);
        let ClosedTexts { trades, texts, is_listed } = &mut *self.closed_texts.borrow_mut();
        for TradeRecord { entry, exit, .. } in &self.closed[*trades..] {
            for text in [entry.label.id, entry.label.comment, exit.label.id, exit.label.comment] {
                if text.0 as usize >= is_listed.len() {
                    is_listed.resize(text.0 as usize + 1, false);
                }
                if !std::mem::replace(&mut is_listed[text.0 as usize], true) {
                    texts.push(text);
                }
            }
        }
        *trades = self.closed.len();
        texts.iter().for_each(|&text| tracer.mark(text.into()));
    }
}
