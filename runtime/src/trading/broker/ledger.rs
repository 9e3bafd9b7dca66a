//! The position and the money.
//!
//! The position is kept twice. Lots size the exits and closes and count toward pyramiding. Trades are
//! what the report and the script see, and close oldest first whichever lot an order was aimed at.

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

/// All that equity depends on, apart from the price.
#[derive(Clone, Copy, Debug, Default)]
pub struct EquityState {
    /// The initial capital plus the net profit.
    pub balance: f64,
    /// Signed.
    pub position: f64,
    /// The sum of entry price times signed quantity over the open trades.
    pub cost: f64,
    pub unit: f64,
}

impl EquityState {
    #[inline]
    pub fn open_profit(&self, price: Ticks) -> f64 {
        (self.position * price - self.cost) * self.unit
    }

    #[inline]
    pub fn equity(&self, price: Ticks) -> f64 {
        self.balance + self.open_profit(price)
    }
}

/// The largest fall and rise of equity, as TradingView measures them.
#[derive(Clone, Copy, Debug, Default)]
pub struct EquityExtremes {
    /// The highest closed equity. Open profit never raises it.
    pub peak: f64,
    /// The lowest equity just after an entry.
    trough: f64,
    pub drawdown: f64,
    pub drawdown_share: f64,
    pub runup: f64,
    pub runup_share: f64,
}

impl EquityExtremes {
    #[inline]
    fn observe(&mut self, state: &EquityState, span: Span) {
        let (at_low, at_high) = (state.equity(span.low), state.equity(span.high));
        let top = higher(at_low, at_high);
        let (drawdown, runup) = (self.peak - lower(at_low, at_high), top - self.trough);
        self.drawdown = higher(drawdown, self.drawdown);
        self.drawdown_share = higher(drawdown / self.peak, self.drawdown_share);
        self.runup = higher(runup, self.runup);
        if top > 0.0 {
            self.runup_share = higher(runup / top, self.runup_share);
        }
    }
}

#[derive(Debug, Default)]
pub struct Ledger {
    /// Signed.
    pub position: Qty,
    /// The same in contracts, which scripts read on every bar.
    pub contracts: f64,
    pub state: EquityState,
    pub lots: Vec<Lot>,
    pub open: Vec<OpenTrade>,
    pub closed: Vec<TradeRecord>,
    /// Of the closed trades.
    pub tally: Tally,
    pub extremes: EquityExtremes,
    /// Each state, with the first bar that closed in it.
    pub history: Vec<(usize, EquityState)>,
    pub most_long: Qty,
    pub most_short: Qty,
    /// The entry commission of the open trades.
    pub open_fees: f64,
    closed_profit: f64,
    serials: u32,
}

impl Ledger {
    /// Starts a run, keeping the memory of the last.
    pub fn reset(&mut self, terms: &Terms) {
        fn emptied<T>(list: &mut Vec<T>) -> Vec<T> {
            list.clear();
            std::mem::take(list)
        }
        *self = Self {
            lots: emptied(&mut self.lots),
            open: emptied(&mut self.open),
            closed: emptied(&mut self.closed),
            history: emptied(&mut self.history),
            extremes: EquityExtremes {
                peak: terms.settings.initial_capital,
                trough: f64::INFINITY,
                ..EquityExtremes::default()
            },
            ..Self::default()
        };
        self.restate(0, terms);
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

    #[inline]
    pub fn net_profit(&self) -> f64 {
        self.closed_profit - self.open_fees
    }

    /// Notes that price has covered `span` since the last change.
    #[inline(always)]
    pub fn observe(&mut self, span: Span) {
        let side = self.side();
        for trade in &mut self.open {
            trade.observe(span.mirror(side), side, self.state.unit);
        }
        if self.position != 0 {
            self.extremes.observe(&self.state, span);
        }
    }

    /// The extremes, once `span` is observed.
    #[inline]
    pub fn extremes_with(&self, span: Span) -> EquityExtremes {
        let mut extremes = self.extremes;
        if self.position != 0 {
            extremes.observe(&self.state, span);
        }
        extremes
    }

    /// The row that an open trade would make if `exit` closed it, once `span` is observed.
    pub fn preview(&self, mut trade: OpenTrade, span: Span, exit: Execution, terms: &Terms) -> TradeRecord {
        let (side, qty) = (self.side(), trade.lot.qty);
        trade.observe(span.mirror(side), side, terms.unit);
        let row = trade.row(side, qty, exit, terms.fee(qty, exit.price), terms.unit);
        TradeRecord { net_profit: self.net_profit() + row.profit, ..row }
    }

    /// Opens a lot and a trade, at `fee` for each lot step.
    #[inline]
    pub fn enter(
        &mut self,
        side: Side,
        qty: Qty,
        entry: Execution,
        slot: u8,
        fee: f64,
        terms: &Terms,
    ) -> Lot {
        self.serials += 1;
        let lot =
            Lot { serial: self.serials, id: entry.label.id, slot, price: entry.price, original: qty, qty };
        let value = entry.price * terms.unit;
        self.lots.push(lot);
        self.open.push(OpenTrade { lot, entry, value, fee, best_gain: 0.0, worst_gain: 0.0 });
        self.position += side.signed(qty);
        self.state.cost += side.signed(qty) as f64 * entry.price;
        self.open_fees += fee * qty as f64;
        self.most_long = self.most_long.max(self.position);
        self.most_short = self.most_short.max(-self.position);
        self.restate(entry.bar as usize, terms);
        self.extremes.trough = lower(self.state.equity(entry.price), self.extremes.trough);
        lot
    }

    /// Closes `qty`, which is at most the position, at `fee` for each lot step.
    #[inline]
    pub fn leave(&mut self, target: CloseTarget, qty: Qty, exit: Execution, fee: f64, terms: &Terms) {
        if let [trade] = self.open[..]
            && qty == trade.lot.qty
        {
            self.record(&trade, qty, exit, fee);
        } else {
            self.leave_several(target, qty, exit, fee, terms.settings.close_entries_rule);
        }
        self.position -= self.side().signed(qty);
        if self.position == 0 {
            self.open.clear();
            self.lots.clear();
            (self.state.cost, self.open_fees) = (0.0, 0.0);
        }
        self.restate(exit.bar as usize, terms);
        self.extremes.peak = higher(self.state.balance, self.extremes.peak);
    }

    #[inline(never)]
    fn leave_several(&mut self, target: CloseTarget, qty: Qty, exit: Execution, fee: f64, rule: CloseRule) {
        drain(&mut self.lots, |lot| lot, target, qty, |_, _| {});
        let mut open = std::mem::take(&mut self.open);
        let target = if rule == CloseRule::Any { target } else { CloseTarget::Oldest };
        drain(
            &mut open,
            |trade| &mut trade.lot,
            target,
            qty,
            |trade, qty| self.record(trade, qty, exit, fee),
        );
        self.open = open;
    }

    #[inline(always)]
    fn record(&mut self, trade: &OpenTrade, qty: Qty, exit: Execution, fee: f64) {
        let row = trade.row(self.side(), qty, exit, fee, self.state.unit);
        self.state.cost -= row.side.signed(qty) as f64 * row.entry.price;
        self.open_fees -= row.entry_fee;
        self.closed_profit += row.profit;
        self.tally.add(&row, row.percent(row.profit));
        self.closed.push(TradeRecord { net_profit: self.closed_profit - self.open_fees, ..row });
    }

    /// Brings the state up to date after a fill or a new exchange rate on `bar`.
    #[inline]
    pub fn restate(&mut self, bar: usize, terms: &Terms) {
        self.contracts = terms.contracts(self.position);
        self.state.balance = terms.settings.initial_capital + self.net_profit();
        self.state.position = self.position as f64;
        self.state.unit = terms.unit;
        match self.history.last_mut() {
            Some(last) if last.0 == bar => last.1 = self.state,
            _ => self.history.push((bar, self.state)),
        }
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
