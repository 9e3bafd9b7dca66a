//! The exact comparison: every trade, in its side, both times, both prices, size and profit.

use std::collections::VecDeque;

use super::trade::{ComparedTrade, relative_gap};

/// How many of our trades with one entry time are searched for a match. Both lists are in closing order, so a match
/// is near the front.
const MAX_CANDIDATES: usize = 64;

/// How far two trades agree. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Agreement {
    /// One list lacks the trade.
    Nothing,
    /// The side and the entry time agree.
    Entry,
    Times,
    Prices,
    Size,
    Everything,
}

#[derive(Clone, Copy, Debug)]
pub struct TradePair<'a> {
    pub exported: Option<&'a ComparedTrade>,
    pub ours: Option<&'a ComparedTrade>,
    pub agreement: Agreement,
}

impl<'a> TradePair<'a> {
    pub fn both(&self) -> Option<(&'a ComparedTrade, &'a ComparedTrade)> {
        self.exported.zip(self.ours)
    }

    /// Returns the time of the first fill that differs.
    pub fn first_difference_time(&self) -> i64 {
        let trades = self.exported.into_iter().chain(self.ours);
        let has_same_entry_price =
            self.both().is_some_and(|(exported, ours)| is_same_price(exported.entry_price, ours.entry_price));
        let exits = trades.clone().filter(|trade| !trade.is_open).map(|trade| trade.exit_time);
        let exit = exits.min().filter(|_| has_same_entry_price && self.agreement != Agreement::Prices);
        exit.or(trades.map(|trade| trade.entry_time).min()).unwrap_or_default()
    }

    /// Names the first thing that differs.
    pub fn difference(&self) -> &'static str {
        let has_same_entry_price =
            self.both().is_some_and(|(exported, ours)| is_same_price(exported.entry_price, ours.entry_price));
        match self.agreement {
            Agreement::Nothing if self.ours.is_none() => "only TradingView has it",
            Agreement::Nothing => "only pineforge has it",
            _ if !has_same_entry_price => "entry price",
            Agreement::Entry => "exit time",
            Agreement::Times => "exit price",
            Agreement::Prices => "size",
            Agreement::Size => "profit",
            Agreement::Everything => "nothing",
        }
    }
}

/// The differences that an export's rounding can account for.
#[derive(Clone, Copy)]
pub struct RoundingTolerance {
    relative: f64,
    qty: f64,
}

impl RoundingTolerance {
    /// Exports hold about seven digits, and exchange rates are published to five decimals.
    pub fn new(lot_step: f64, converts_currency: bool) -> Self {
        Self { relative: if converts_currency { 2e-5 } else { 2e-7 }, qty: (lot_step / 2.0).min(5e-5) }
    }

    fn agreement(self, exported: &ComparedTrade, ours: &ComparedTrade) -> Agreement {
        let if_closed = |agrees: bool| exported.is_open || agrees;
        let profit_slack = exported.pnl_unit + 1e-6 + 2.0 * self.relative * exported.pnl.abs();
        if exported.is_open != ours.is_open || !if_closed(exported.exit_time == ours.exit_time) {
            Agreement::Entry
        } else if !is_same_price(exported.entry_price, ours.entry_price)
            || !if_closed(is_same_price(exported.exit_price, ours.exit_price))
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

fn is_same_price(a: f64, b: f64) -> bool {
    a == b || relative_gap(a, b) < 1e-9
}

/// Pairs the trades that enter at the same time and on the same side, the most alike first. Both lists must be
/// sorted by entry time.
pub fn compare<'a>(
    exported: impl Iterator<Item = &'a ComparedTrade>,
    ours: impl Iterator<Item = &'a ComparedTrade>,
    rounding: RoundingTolerance,
) -> Vec<TradePair<'a>> {
    let (mut exported, mut ours) = (exported.peekable(), ours.peekable());
    let (mut pairs, mut group) = (Vec::new(), SameEntryTrades::default());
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
struct SameEntryTrades<'a> {
    exported: Vec<&'a ComparedTrade>,
    ours: VecDeque<&'a ComparedTrade>,
}

impl<'a> SameEntryTrades<'a> {
    fn drain_into(&mut self, pairs: &mut Vec<TradePair<'a>>, rounding: RoundingTolerance) {
        use Agreement::{Entry, Everything, Nothing, Prices, Size, Times};
        for agreement in [Everything, Size, Prices, Times, Entry] {
            if self.exported.is_empty() || self.ours.is_empty() {
                break;
            }
            self.exported.retain(|&exported| {
                let is_match = |ours: &&ComparedTrade| {
                    ours.side == exported.side && rounding.agreement(exported, ours) >= agreement
                };
                let ours = self
                    .ours
                    .iter()
                    .take(MAX_CANDIDATES)
                    .position(is_match)
                    .and_then(|at| self.ours.remove(at));
                pairs.extend(ours.map(|_| TradePair { exported: Some(exported), ours, agreement }));
                ours.is_none()
            });
        }
        pairs.extend(self.exported.drain(..).map(|trade| TradePair {
            exported: Some(trade),
            ours: None,
            agreement: Nothing,
        }));
        pairs.extend(self.ours.drain(..).map(|trade| TradePair {
            exported: None,
            ours: Some(trade),
            agreement: Nothing,
        }));
    }
}

/// Scores how far two lists are apart, which is 0 only if they are the same. Each level of agreement that a pair
/// lacks costs 2, or 1 if the trade is in only one list.
pub fn distance(pairs: &[TradePair]) -> usize {
    let lacking = |pair: &TradePair| Agreement::Everything as usize - pair.agreement as usize;
    pairs.iter().map(|pair| lacking(pair) * if pair.agreement == Agreement::Nothing { 1 } else { 2 }).sum()
}

/// Returns the pairs that differ, earliest first.
pub fn differences<'a>(pairs: &[TradePair<'a>]) -> Vec<TradePair<'a>> {
    let mut differing: Vec<TradePair> =
        pairs.iter().filter(|pair| pair.agreement < Agreement::Everything).copied().collect();
    differing.sort_by_cached_key(TradePair::first_difference_time);
    differing
}

#[cfg(test)]
pub mod tests {
    use pineforge_runtime::broker::Side;

    use super::*;
    use pineforge_runtime::time::civil::HOUR;

    /// Returns a long trade of one contract, with its times in hours.
    pub fn trade(entry: i64, entry_price: f64, exit: i64, exit_price: f64) -> ComparedTrade {
        ComparedTrade {
            number: entry as u64,
            entry_time: entry * HOUR,
            entry_price,
            exit_time: exit * HOUR,
            exit_price,
            qty: 1.0,
            pnl: exit_price - entry_price,
            pnl_unit: 0.01,
            entry_number: entry as u64,
            ..ComparedTrade::default()
        }
    }

    fn pairs<'a>(exported: &'a [ComparedTrade], ours: &'a [ComparedTrade]) -> Vec<TradePair<'a>> {
        compare(exported.iter(), ours.iter(), RoundingTolerance::new(0.001, false))
    }

    #[test]
    fn names_the_first_thing_that_differs_and_when() {
        let exported = trade(1, 100.0, 5, 110.0);
        for (ours, difference, hour) in [
            (ComparedTrade { pnl: 10.004, ..exported.clone() }, "nothing", 5),
            (ComparedTrade { pnl: 10.02, ..exported.clone() }, "profit", 5),
            (ComparedTrade { qty: 1.001, ..exported.clone() }, "size", 1),
            (trade(1, 100.0, 5, 110.01), "exit price", 5),
            (trade(1, 100.0, 4, 110.0), "exit time", 4),
            (ComparedTrade { is_open: true, ..exported.clone() }, "exit time", 5),
            (trade(1, 100.01, 5, 110.0), "entry price", 1),
            (ComparedTrade { side: Side::Short, ..exported.clone() }, "only TradingView has it", 1),
        ] {
            let (exported, ours) = ([exported.clone()], [ours]);
            let first = pairs(&exported, &ours)[0];
            assert_eq!((first.difference(), first.first_difference_time()), (difference, hour * HOUR));
        }
    }

    #[test]
    fn lists_are_the_same_in_any_order_and_differ_once_a_trade_is_gone() {
        let mut random = fastrand::Rng::with_seed(4);
        for _ in 0..200 {
            let mut draw = || trade(random.i64(0..6), 100.0, random.i64(6..9), f64::from(random.u8(99..102)));
            let mut exported: Vec<ComparedTrade> = (0..20).map(|_| draw()).collect();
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
