//! The exact comparison: every trade, in its side, both times, both prices, size and profit.

use std::collections::VecDeque;

use super::trade::{Trade, relative_gap};

/// How many of our trades of one entry time are searched for a twin. Both lists are in closing order.
const REACH: usize = 64;

/// How far two trades agree. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Agreement {
    /// One of them is missing.
    Nothing,
    /// The side and the time of the entry.
    Entry,
    Times,
    Prices,
    Size,
    Everything,
}

#[derive(Clone, Copy, Debug)]
pub struct Pair<'a> {
    pub exported: Option<&'a Trade>,
    pub ours: Option<&'a Trade>,
    pub agreement: Agreement,
}

impl<'a> Pair<'a> {
    pub fn both(&self) -> Option<(&'a Trade, &'a Trade)> {
        self.exported.zip(self.ours)
    }

    /// The time of the first fill that differs.
    pub fn parting_time(&self) -> i64 {
        let trades = self.exported.into_iter().chain(self.ours);
        let entered_alike =
            self.both().is_some_and(|(exported, ours)| same_price(exported.entry_price, ours.entry_price));
        let exits = trades.clone().filter(|trade| !trade.is_open).map(|trade| trade.exit_time);
        let exit = exits.min().filter(|_| entered_alike && self.agreement != Agreement::Prices);
        exit.or(trades.map(|trade| trade.entry_time).min()).unwrap_or_default()
    }

    /// The first thing that differs, in words.
    pub fn difference(&self) -> &'static str {
        let entered_alike =
            self.both().is_some_and(|(exported, ours)| same_price(exported.entry_price, ours.entry_price));
        match self.agreement {
            Agreement::Nothing if self.ours.is_none() => "only TradingView has it",
            Agreement::Nothing => "only pineforge has it",
            _ if !entered_alike => "entry price",
            Agreement::Entry => "exit time",
            Agreement::Times => "exit price",
            Agreement::Prices => "size",
            Agreement::Size => "profit",
            Agreement::Everything => "nothing",
        }
    }
}

/// How much of a difference an export's rounding can hide.
#[derive(Clone, Copy)]
pub struct Rounding {
    relative: f64,
    qty: f64,
}

impl Rounding {
    /// Exports hold about seven digits, and exchange rates are published to five decimals.
    pub fn new(lot_step: f64, converts_currency: bool) -> Self {
        Self { relative: if converts_currency { 2e-5 } else { 2e-7 }, qty: (lot_step / 2.0).min(5e-5) }
    }

    fn agreement(self, exported: &Trade, ours: &Trade) -> Agreement {
        let if_closed = |agrees: bool| exported.is_open || agrees;
        let profit_slack = exported.pnl_unit + 1e-6 + 2.0 * self.relative * exported.pnl.abs();
        if exported.is_open != ours.is_open || !if_closed(exported.exit_time == ours.exit_time) {
            Agreement::Entry
        } else if !same_price(exported.entry_price, ours.entry_price)
            || !if_closed(same_price(exported.exit_price, ours.exit_price))
        {
            Agreement::Times
        } else if exported.qty > 0.0
            && (exported.qty - ours.qty).abs() > self.qty + self.relative * exported.qty
        {
            Agreement::Prices
        } else if !if_closed((exported.pnl - ours.pnl).abs() <= profit_slack) {
            Agreement::Size
        } else {
            Agreement::Everything
        }
    }
}

fn same_price(a: f64, b: f64) -> bool {
    a == b || relative_gap(a, b) < 1e-9
}

/// Pairs the trades that enter on the same bar and side, the most alike first. Both lists are by entry.
pub fn compare<'a>(
    exported: impl Iterator<Item = &'a Trade>,
    ours: impl Iterator<Item = &'a Trade>,
    rounding: Rounding,
) -> Vec<Pair<'a>> {
    let (mut exported, mut ours) = (exported.peekable(), ours.peekable());
    let (mut pairs, mut group) = (Vec::new(), Group::default());
    while let Some(time) = exported.peek().into_iter().chain(ours.peek()).map(|trade| trade.entry_time).min()
    {
        group.exported.extend(std::iter::from_fn(|| exported.next_if(|trade| trade.entry_time == time)));
        group.ours.extend(std::iter::from_fn(|| ours.next_if(|trade| trade.entry_time == time)));
        group.drain_into(&mut pairs, rounding);
    }
    pairs
}

/// The trades that enter on one bar.
#[derive(Default)]
struct Group<'a> {
    exported: Vec<&'a Trade>,
    ours: VecDeque<&'a Trade>,
}

impl<'a> Group<'a> {
    fn drain_into(&mut self, pairs: &mut Vec<Pair<'a>>, rounding: Rounding) {
        use Agreement::{Entry, Everything, Nothing, Prices, Size, Times};
        for agreement in [Everything, Size, Prices, Times, Entry] {
            if self.exported.is_empty() || self.ours.is_empty() {
                break;
            }
            self.exported.retain(|&exported| {
                let is_twin = |ours: &&Trade| {
                    ours.side == exported.side && rounding.agreement(exported, ours) >= agreement
                };
                let ours = self.ours.iter().take(REACH).position(is_twin).and_then(|at| self.ours.remove(at));
                pairs.extend(ours.map(|_| Pair { exported: Some(exported), ours, agreement }));
                ours.is_none()
            });
        }
        pairs.extend(self.exported.drain(..).map(|trade| Pair {
            exported: Some(trade),
            ours: None,
            agreement: Nothing,
        }));
        pairs.extend(self.ours.drain(..).map(|trade| Pair {
            exported: None,
            ours: Some(trade),
            agreement: Nothing,
        }));
    }
}

/// One number for how far two lists are apart, which is 0 only if they are the same.
pub fn distance(pairs: &[Pair]) -> usize {
    let lacking = |pair: &Pair| Agreement::Everything as usize - pair.agreement as usize;
    pairs.iter().map(|pair| lacking(pair) * if pair.agreement == Agreement::Nothing { 1 } else { 2 }).sum()
}

/// The pairs that differ, earliest first.
pub fn differences<'a>(pairs: &[Pair<'a>]) -> Vec<Pair<'a>> {
    let mut differing: Vec<Pair> =
        pairs.iter().filter(|pair| pair.agreement < Agreement::Everything).copied().collect();
    differing.sort_by_cached_key(Pair::parting_time);
    differing
}

#[cfg(test)]
pub mod tests {
    use pineforge_runtime::broker::Side;

    use super::*;
    use crate::zoned_export::HOUR;

    /// A long of one contract, with times in hours.
    pub fn trade(entry: i64, entry_price: f64, exit: i64, exit_price: f64) -> Trade {
        Trade {
            number: entry as u64,
            entry_time: entry * HOUR,
            entry_price,
            exit_time: exit * HOUR,
            exit_price,
            qty: 1.0,
            pnl: exit_price - entry_price,
            pnl_unit: 0.01,
            incarnation: entry as u64,
            ..Trade::default()
        }
    }

    fn pairs<'a>(exported: &'a [Trade], ours: &'a [Trade]) -> Vec<Pair<'a>> {
        compare(exported.iter(), ours.iter(), Rounding::new(0.001, false))
    }

    #[test]
    fn names_the_first_thing_that_differs_and_when() {
        let exported = trade(1, 100.0, 5, 110.0);
        for (ours, difference, hour) in [
            (Trade { pnl: 10.004, ..exported.clone() }, "nothing", 5),
            (Trade { pnl: 10.02, ..exported.clone() }, "profit", 5),
            (Trade { qty: 1.001, ..exported.clone() }, "size", 1),
            (trade(1, 100.0, 5, 110.01), "exit price", 5),
            (trade(1, 100.0, 4, 110.0), "exit time", 4),
            (Trade { is_open: true, ..exported.clone() }, "exit time", 5),
            (trade(1, 100.01, 5, 110.0), "entry price", 1),
            (Trade { side: Side::Short, ..exported.clone() }, "only TradingView has it", 1),
        ] {
            let (exported, ours) = ([exported.clone()], [ours]);
            let first = pairs(&exported, &ours)[0];
            assert_eq!((first.difference(), first.parting_time()), (difference, hour * HOUR));
        }
    }

    #[test]
    fn lists_are_the_same_in_any_order_and_differ_once_a_trade_is_gone() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..200 {
            let mut draw = || trade(random.i64(0..6), 100.0, random.i64(6..9), f64::from(random.u8(99..102)));
            let mut exported: Vec<Trade> = (0..20).map(|_| draw()).collect();
            let mut ours = exported.clone();
            random.shuffle(&mut ours);
            [&mut exported, &mut ours]
                .into_iter()
                .for_each(|list| list.sort_by_key(|trade| trade.entry_time));
            assert_eq!(distance(&pairs(&exported, &ours)), 0);
            ours.remove(random.usize(..20));
            assert_eq!(differences(&pairs(&exported, &ours)).len(), 1);
        }
    }
}
