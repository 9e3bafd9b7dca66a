//! The `strategy.*` values that a script reads. An undefined value is NaN, which is na, often as the result of 0/0.

use std::ops::Deref;

use super::account::EquityExtremes;
use super::ledger::{Execution, TradeRecord};
use super::lots::Lot;
use super::order::{OrderKind, OrderLabel};
use super::units::{Qty, Side, round_down};
use super::{Account, Broker};
use crate::base::value::{NA, Str};

/// A broker together with its account, for reading.
#[derive(Clone, Copy)]
pub struct StrategyView<'a> {
    pub broker: &'a Broker,
    pub account: &'a Account,
}

impl Deref for StrategyView<'_> {
    type Target = Broker;

    #[inline]
    fn deref(&self) -> &Broker {
        self.broker
    }
}

macro_rules! values {
    ($broker:ident; $($name:ident = $value:expr;)*) => {
        impl StrategyView<'_> {$(
            #[inline]
            pub fn $name(&$broker) -> f64 {
                $value
            }
        )*}
    };
}

values! { self;
    initial_capital = self.account.initial_capital;
    position_size = self.ledger.contracts;
    position_avg_price = self.terms.tick.value(self.account.state.cost / self.account.state.position);
    equity = self.account.usable_equity(self.price());
    netprofit = self.account.net_profit();
    grossprofit = self.ledger.tally.wins.money;
    grossloss = self.ledger.tally.losses.money + self.account.open_fees;
    openprofit = self.account.state.open_profit(self.price());
    netprofit_percent = self.netprofit() / self.initial_capital() * 100.0;
    grossprofit_percent = self.grossprofit() / self.initial_capital() * 100.0;
    grossloss_percent = self.grossloss() / self.initial_capital() * 100.0;
    openprofit_percent = self.openprofit() / self.account.state.balance * 100.0;
    opentrades = self.ledger.lots.trade_count() as i64 as f64;
    closedtrades = self.ledger.closed.len() as i64 as f64;
    wintrades = self.ledger.tally.wins.count as i64 as f64;
    losstrades = self.ledger.tally.losses.count as i64 as f64;
    eventrades = self.ledger.tally.even.count as i64 as f64;
    avg_trade = mean(self.netprofit(), self.closedtrades());
    avg_winning_trade = self.grossprofit() / self.wintrades();
    avg_losing_trade = mean(self.grossloss(), self.losstrades());
    avg_trade_percent = (self.ledger.tally.wins.percent - self.ledger.tally.losses.percent) / self.closedtrades();
    avg_winning_trade_percent = self.ledger.tally.wins.percent / self.wintrades();
    avg_losing_trade_percent = -self.ledger.tally.losses.percent / self.losstrades();
    max_contracts_held_all = self.terms.contracts(self.ledger.max_long.max(self.ledger.max_short));
    max_contracts_held_long = self.terms.contracts(self.ledger.max_long);
    max_contracts_held_short = self.terms.contracts(self.ledger.max_short);
    max_drawdown = self.extremes().drawdown;
    max_drawdown_percent = self.extremes().drawdown_share * 100.0;
    max_runup = self.extremes().runup;
    max_runup_percent = self.extremes().runup_share * 100.0;
}

#[inline]
fn mean(total: f64, count: f64) -> f64 {
    if count > 0.0 { total / count } else { NA }
}

impl<'a> StrategyView<'a> {
    /// Returns the account's extremes, including the prices visited since the ledger was last updated.
    pub(super) fn extremes(&self) -> EquityExtremes {
        let mut extremes = self.account.extremes;
        if self.has_position() {
            extremes.observe(&self.account.state, self.visited());
        }
        extremes
    }

    pub fn position_entry_name(&self) -> Str {
        self.ledger.lots.trade(0).map_or(Str::NA, Lot::id)
    }

    pub fn capital_held(&self) -> f64 {
        let unmargined = self.terms.settings.margin_long == 0.0 && self.terms.settings.margin_short == 0.0;
        if unmargined { NA } else { self.account.state.cost.abs() * self.terms.tick_value }
    }

    pub fn margin_liquidation_price(&self) -> f64 {
        let (side, state) = (self.ledger.side(), &self.account.state);
        let margin = self.terms.margin_rate(side);
        if self.ledger.position == 0 || margin == 0.0 || (side == Side::Long && margin == 1.0) {
            return NA;
        }
        let level = state.equity(0.0) / ((state.position.abs() * margin - state.position) * state.tick_value);
        self.terms.tick.value(side.mirror(round_down(side.mirror(level))))
    }

    pub fn default_entry_qty(&self, fill_price: f64) -> f64 {
        let contracts = self.terms.default_size(self.terms.tick.nearest(fill_price), self.equity());
        if contracts.is_finite() { self.terms.contracts(self.terms.qty(contracts).max(0)) } else { NA }
    }

    pub fn convert_to_account(&self, value: f64) -> f64 {
        value * self.terms.rate
    }

    pub fn convert_to_symbol(&self, value: f64) -> f64 {
        value / self.terms.rate
    }

    /// `strategy.closedtrades.*(trade_num)`.
    #[inline]
    pub fn closed_trade(&self, trade_num: f64) -> TradeView<'a> {
        let record = trade_index(trade_num).and_then(|index| self.broker.ledger.closed.get(index));
        TradeView { strategy: *self, trade: record.map(TradeRef::Closed) }
    }

    /// `strategy.opentrades.*(trade_num)`.
    #[inline]
    pub fn open_trade(&self, trade_num: f64) -> TradeView<'a> {
        let lot = trade_index(trade_num).and_then(|index| self.broker.ledger.lots.trade(index));
        TradeView { strategy: *self, trade: lot.map(TradeRef::Open) }
    }

    /// Returns the record of each open trade, as if it were closed at the current price.
    pub(super) fn open_records(&self) -> impl Iterator<Item = TradeRecord> {
        self.ledger.lots.trades().map(|lot| self.open_record(lot))
    }

    fn open_record(&self, lot: &Lot) -> TradeRecord {
        let exit = Execution {
            label: OrderLabel::forced(OrderKind::Exit),
            bar: self.bar_index as u32,
            price: self.price(),
        };
        self.ledger.preview_close(lot, self.visited(), exit, &self.terms, self.account)
    }
}

#[inline]
fn trade_index(trade_num: f64) -> Option<usize> {
    (trade_num >= 0.0).then_some(trade_num as usize)
}

/// One trade as a script sees it. Asking about a trade that does not exist is not an error.
pub struct TradeView<'a> {
    strategy: StrategyView<'a>,
    trade: Option<TradeRef<'a>>,
}

#[derive(Clone, Copy)]
enum TradeRef<'a> {
    Open(&'a Lot),
    Closed(&'a TradeRecord),
}

/// An open trade's record takes some working out, so the fields that do not need it have their own readers.
impl TradeView<'_> {
    #[inline]
    fn record(&self) -> Option<TradeRecord> {
        self.trade.map(|trade| match trade {
            TradeRef::Open(lot) => self.strategy.open_record(lot),
            TradeRef::Closed(record) => *record,
        })
    }

    #[inline]
    fn entry(&self) -> Option<Execution> {
        self.trade.map(|trade| match trade {
            TradeRef::Open(lot) => lot.entry,
            TradeRef::Closed(record) => record.entry,
        })
    }

    #[inline]
    fn signed_qty(&self) -> Option<Qty> {
        self.trade.map(|trade| match trade {
            TradeRef::Open(lot) => self.strategy.ledger.side().signed(lot.trade_qty),
            TradeRef::Closed(record) => record.side.signed(record.qty),
        })
    }
}

/// Each field names the reader that it needs.
macro_rules! fields {
    ($($name:ident($broker:pat, $reader:ident) -> $type:ty = $value:expr, else $missing:expr;)*) => {
        impl TradeView<'_> {$(
            #[inline]
            pub fn $name(&self) -> $type {
                let $broker = self.strategy.broker;
                self.$reader().map_or($missing, |$reader| $value)
            }
        )*}
    };
}

fields! {
    size(broker, signed_qty) -> f64 = broker.terms.contracts(signed_qty), else 0.0;
    profit(_, record) -> f64 = record.profit, else 0.0;
    profit_percent(_, record) -> f64 = record.percent(record.profit), else NA;
    commission(_, record) -> f64 = record.entry_fee + record.exit_fee, else 0.0;
    entry_commission(_, record) -> f64 = record.entry_fee, else 0.0;
    max_runup(_, record) -> f64 = record.runup, else NA;
    max_runup_percent(_, record) -> f64 = record.percent(record.runup), else NA;
    max_drawdown(_, record) -> f64 = record.drawdown, else NA;
    max_drawdown_percent(_, record) -> f64 = record.percent(record.drawdown), else NA;
    entry_id(_, entry) -> Str = entry.label.id, else Str::NA;
    entry_comment(_, entry) -> Str = entry.label.comment, else Str::NA;
    entry_price(broker, entry) -> f64 = broker.terms.tick.value(entry.price), else NA;
    entry_bar_index(_, entry) -> f64 = entry.bar.into(), else NA;
    entry_time(broker, entry) -> f64 = broker.time(entry.bar as usize) as f64, else NA;
    exit_comment(_, record) -> Str = record.exit.label.comment, else Str::NA;
    exit_price(broker, record) -> f64 = broker.terms.tick.value(record.exit.price), else NA;
    exit_bar_index(_, record) -> f64 = record.exit.bar.into(), else NA;
    exit_time(broker, record) -> f64 = broker.time(record.exit.bar as usize) as f64, else NA;
}

impl TradeView<'_> {
    /// The id of the order that closed the trade. The broker words some of them itself.
    pub fn exit_id(&self, heap: &mut crate::base::heap::Heap) -> Str {
        match self.record().map(|record| record.exit.label) {
            None => Str::NA,
            Some(label) if label.kind == OrderKind::Exit || label.kind.is_entry_or_order() => label.id,
            Some(label) => {
                let text = label.id_text(heap).into_owned();
                heap.intern(&text)
            }
        }
    }
}
