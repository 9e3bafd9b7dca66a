//! The `strategy.*` values that a script reads. One that is undefined comes out as 0/0, which is na.

use std::ops::Deref;

use super::account::EquityExtremes;
use super::ledger::{Execution, TradeRecord};
use super::order::{Kind, Label};
use super::units::{Side, round_down};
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
    equity = self.account.state.equity(self.price());
    netprofit = self.account.net_profit();
    grossprofit = self.ledger.tally.wins.money;
    grossloss = self.ledger.tally.losses.money + self.account.open_fees;
    openprofit = self.account.state.open_profit(self.price());
    netprofit_percent = self.netprofit() / self.initial_capital() * 100.0;
    grossprofit_percent = self.grossprofit() / self.initial_capital() * 100.0;
    grossloss_percent = self.grossloss() / self.initial_capital() * 100.0;
    openprofit_percent = self.openprofit() / self.account.state.balance * 100.0;
    opentrades = self.ledger.open.len() as i64 as f64;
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
    max_contracts_held_all = self.terms.contracts(self.ledger.most_long.max(self.ledger.most_short));
    max_contracts_held_long = self.terms.contracts(self.ledger.most_long);
    max_contracts_held_short = self.terms.contracts(self.ledger.most_short);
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
    pub(super) fn extremes(&self) -> EquityExtremes {
        let mut extremes = self.account.extremes;
        if self.has_position() {
            extremes.observe(&self.account.state, self.seen());
        }
        extremes
    }

    pub fn position_entry_name(&self) -> Str {
        self.ledger.open.first().map_or(Str::NA, |trade| trade.lot.id)
    }

    pub fn capital_held(&self) -> f64 {
        let unmargined = self.terms.settings.margin_long == 0.0 && self.terms.settings.margin_short == 0.0;
        if unmargined { NA } else { self.account.state.cost.abs() * self.terms.unit }
    }

    pub fn margin_liquidation_price(&self) -> f64 {
        let (side, state) = (self.ledger.side(), &self.account.state);
        let margin = self.terms.margin(side);
        if self.ledger.position == 0 || margin == 0.0 || (side == Side::Long && margin == 1.0) {
            return NA;
        }
        let level = state.equity(0.0) / ((state.position.abs() * margin - state.position) * state.unit);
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
        let row = place(trade_num).and_then(|place| self.ledger.closed.get(place).copied());
        TradeView { broker: self.broker, row }
    }

    /// `strategy.opentrades.*(trade_num)`.
    #[inline]
    pub fn open_trade(&self, trade_num: f64) -> TradeView<'a> {
        TradeView { broker: self.broker, row: place(trade_num).and_then(|place| self.open_row(place)) }
    }

    /// An open trade, as if it were closed where price stands.
    #[inline]
    pub(super) fn open_row(&self, place: usize) -> Option<TradeRecord> {
        let exit =
            Execution { label: Label::forced(Kind::Exit), bar: self.index as u32, price: self.price() };
        let trade = *self.ledger.open.get(place)?;
        Some(self.ledger.preview(trade, self.seen(), exit, &self.terms, self.account))
    }
}

#[inline]
fn place(trade_num: f64) -> Option<usize> {
    (trade_num >= 0.0).then_some(trade_num as usize)
}

/// One trade as a script sees it. Asking about a trade that does not exist is not an error.
pub struct TradeView<'a> {
    broker: &'a Broker,
    row: Option<TradeRecord>,
}

macro_rules! fields {
    ($($name:ident($broker:pat, $row:ident) -> $type:ty = $value:expr, else $missing:expr;)*) => {
        impl TradeView<'_> {$(
            #[inline]
            pub fn $name(&self) -> $type {
                let $broker = self.broker;
                self.row.as_ref().map_or($missing, |$row| $value)
            }
        )*}
    };
}

fields! {
    size(broker, row) -> f64 = broker.terms.contracts(row.side.signed(row.qty)), else 0.0;
    profit(_, row) -> f64 = row.profit, else 0.0;
    profit_percent(_, row) -> f64 = row.percent(row.profit), else NA;
    commission(_, row) -> f64 = row.entry_fee + row.exit_fee, else 0.0;
    entry_commission(_, row) -> f64 = row.entry_fee, else 0.0;
    max_runup(_, row) -> f64 = row.runup, else NA;
    max_runup_percent(_, row) -> f64 = row.percent(row.runup), else NA;
    max_drawdown(_, row) -> f64 = row.drawdown, else NA;
    max_drawdown_percent(_, row) -> f64 = row.percent(row.drawdown), else NA;
    entry_id(_, row) -> Str = row.entry.label.id, else Str::NA;
    entry_comment(_, row) -> Str = row.entry.label.comment, else Str::NA;
    entry_price(broker, row) -> f64 = broker.terms.tick.value(row.entry.price), else NA;
    entry_bar_index(_, row) -> f64 = row.entry.bar.into(), else NA;
    entry_time(broker, row) -> f64 = broker.time(row.entry.bar as usize) as f64, else NA;
    exit_comment(_, row) -> Str = row.exit.label.comment, else Str::NA;
    exit_price(broker, row) -> f64 = broker.terms.tick.value(row.exit.price), else NA;
    exit_bar_index(_, row) -> f64 = row.exit.bar.into(), else NA;
    exit_time(broker, row) -> f64 = broker.time(row.exit.bar as usize) as f64, else NA;
}

impl TradeView<'_> {
    /// The id of the order that closed the trade. The broker words some of them itself.
    pub fn exit_id(&self, heap: &mut crate::base::heap::Heap) -> Str {
        match self.row.map(|row| row.exit.label) {
            None => Str::NA,
            Some(label) if label.kind == Kind::Exit || label.kind.is_named() => label.id,
            Some(label) => {
                let text = label.id_text(heap).into_owned();
                heap.intern(&text)
            }
        }
    }
}
