//! The open lots and trades, kept so that the cost of an order does not depend on how many there are.
//!
//! The position is counted twice. Lots size the exits and closes and count toward pyramiding. Trades are what the
//! report and the script see, and under `FIFO` they close oldest first whichever lot an order was aimed at. Each
//! opening fill has one row, with both quantities. A row whose quantities are both 0 stays in place until half of
//! the rows are like it.

use super::ledger::Execution;
use super::order::CloseTarget;
use super::units::{Qty, Ticks};
use crate::base::heap::Tracer;
use crate::base::value::Str;

/// One opening fill, and what is still open of it.
#[derive(Clone, Copy, Debug)]
pub struct Lot {
    /// Numbers the lots from 1, in the order that they opened.
    pub serial: u32,
    pub entry: Execution,
    pub hash_bucket: u8,
    pub original_qty: Qty,
    pub qty: Qty,
    /// The open quantity of the fill's trade. Under `FIFO`, it can differ from `qty`.
    pub trade_qty: Qty,
    // These four fields are amounts of money for one lot step.
    pub value: f64,
    pub fee: f64,
    /// The best and the worst gain at earlier exchange rates.
    pub best_gain: f64,
    pub worst_gain: f64,
    /// The row of the next lot with the same id, if there is one.
    pub next_of_id: u32,
}

impl Lot {
    #[inline]
    pub fn id(&self) -> Str {
        self.entry.label.id
    }

    #[inline]
    pub fn price(&self) -> Ticks {
        self.entry.price
    }

    fn is_spent(&self) -> bool {
        self.qty == 0 && self.trade_qty == 0
    }
}

/// The lots of one entry id, as a list linked through `Lot::next_of_id`. The rows mean nothing while `qty` is 0.
#[derive(Clone, Copy, Debug, Default)]
struct LotsOfId {
    qty: Qty,
    first_row: u32,
    last_row: u32,
}

#[derive(Debug, Default)]
pub struct OpenLots {
    /// Oldest first.
    rows: Vec<Lot>,
    /// The number of rows with an open lot.
    count: usize,
    /// No row before this one has an open lot.
    first_row: usize,
    /// The rows whose trade has closed, in order.
    closed_trades: Vec<usize>,
    spent_rows: usize,
    /// Indexed by the handle of an entry id.
    by_id: Vec<LotsOfId>,
}

impl OpenLots {
    pub fn clear(&mut self) {
        self.clear_indices();
        self.rows.clear();
    }

    /// Like `clear`, when there is one row.
    #[inline(always)]
    pub fn remove_only_row(&mut self) {
        self.by_id[self.rows[0].id().0 as usize].qty = 0;
        self.rows.clear();
        self.count = 0;
    }

    /// Forgets all that is kept about the rows.
    fn clear_indices(&mut self) {
        self.rows.iter().for_each(|lot| self.by_id[lot.id().0 as usize].qty = 0);
        self.closed_trades.clear();
        (self.count, self.first_row, self.spent_rows) = (0, 0, 0);
    }

    #[inline]
    pub fn count(&self) -> usize {
        self.count
    }

    #[inline]
    pub fn trade_count(&self) -> usize {
        self.rows.len() - self.closed_trades.len()
    }

    /// Every row, with those whose lot or trade has closed.
    #[inline]
    pub fn rows(&self) -> &[Lot] {
        &self.rows
    }

    /// The open lots, oldest first.
    pub fn iter(&self) -> impl Iterator<Item = &Lot> {
        self.rows[self.first_row..].iter().filter(|lot| lot.qty > 0)
    }

    /// The rows of the open trades, oldest first.
    pub fn trades(&self) -> impl Iterator<Item = &Lot> {
        self.rows.iter().filter(|lot| lot.trade_qty > 0)
    }

    pub fn trades_mut(&mut self) -> impl Iterator<Item = &mut Lot> {
        self.rows.iter_mut().filter(|lot| lot.trade_qty > 0)
    }

    /// The quantity of the open lots of the entry `id`.
    #[inline]
    pub fn qty_of(&self, id: Str) -> Qty {
        self.by_id.get(id.0 as usize).map_or(0, |lots| lots.qty)
    }

    /// Whether an exit with this `from_entry` covers any lot.
    #[inline]
    pub fn has_lot_from(&self, from_entry: Str) -> bool {
        if from_entry.is_na() { self.count > 0 } else { self.qty_of(from_entry) > 0 }
    }

    /// Returns the lot with this serial number, if it is open.
    pub fn find(&self, serial: u32) -> Option<&Lot> {
        self.row_of(serial).map(|row| &self.rows[row])
    }

    #[inline]
    fn row_of(&self, serial: u32) -> Option<usize> {
        self.rows.binary_search_by_key(&serial, |lot| lot.serial).ok().filter(|&row| self.rows[row].qty > 0)
    }

    /// Returns the open trade that has `older` open trades before it.
    #[inline]
    pub fn trade(&self, older: usize) -> Option<&Lot> {
        self.rows.get(if self.closed_trades.is_empty() { older } else { self.row_of_trade(older) })
    }

    /// Adds to `older` the number of closed trades that lie before the open one, found by bisection.
    fn row_of_trade(&self, older: usize) -> usize {
        let is_before = |index: usize| self.closed_trades[index] - index <= older;
        let (mut low, mut high) = (0, self.closed_trades.len());
        if high > 0 && is_before(high - 1) {
            low = high;
        }
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if is_before(middle) { (middle + 1, high) } else { (low, middle) };
        }
        older.saturating_add(low)
    }

    #[inline(always)]
    pub fn push(&mut self, lot: Lot) {
        self.rows.push(lot);
        self.link(self.rows.len() - 1, lot.id(), lot.qty);
    }

    /// Counts the lot in `row`, and makes it the last of its id.
    #[inline(always)]
    fn link(&mut self, row: usize, id: Str, qty: Qty) {
        if id.0 as usize >= self.by_id.len() {
            self.make_room_for(id);
        }
        let of_id = &mut self.by_id[id.0 as usize];
        if of_id.qty == 0 {
            of_id.first_row = row as u32;
        } else {
            self.rows[of_id.last_row as usize].next_of_id = row as u32;
        }
        of_id.last_row = row as u32;
        of_id.qty += qty;
        self.count += 1;
    }

    #[cold]
    fn make_room_for(&mut self, id: Str) {
        self.by_id.resize(id.0 as usize + 1, LotsOfId::default());
    }

    /// Counts the lots that a close of `qty` from the entry `id` would take whole.
    pub fn count_closed_by(&self, id: Str, mut qty: Qty) -> usize {
        let LotsOfId { qty: mut left, first_row: mut row, .. } =
            self.by_id.get(id.0 as usize).copied().unwrap_or_default();
        let mut count = 0;
        while left > 0
            && let lot = &self.rows[row as usize]
            && lot.qty <= qty
        {
            count += usize::from(lot.qty > 0);
            (left, qty, row) = (left - lot.qty, qty - lot.qty, lot.next_of_id);
        }
        count
    }

    /// Takes up to `qty` from the oldest lot in `target`, or failing that from the oldest of all. Returns its row
    /// and the quantity taken.
    #[inline]
    pub fn take_from_lot(&mut self, target: CloseTarget, qty: Qty) -> (usize, Qty) {
        let row = self.oldest_in(target).unwrap_or_else(|| {
            while self.rows[self.first_row].qty == 0 {
                self.first_row += 1;
            }
            self.first_row
        });
        let lot = &mut self.rows[row];
        let taken = lot.qty.min(qty);
        lot.qty -= taken;
        self.by_id[lot.id().0 as usize].qty -= taken;
        self.count -= usize::from(lot.qty == 0);
        self.spent_rows += usize::from(lot.is_spent());
        (row, taken)
    }

    #[inline]
    fn oldest_in(&mut self, target: CloseTarget) -> Option<usize> {
        match target {
            CloseTarget::Oldest => None,
            CloseTarget::Lot(serial) => self.row_of(serial),
            CloseTarget::Id(id) => {
                let of_id = self.by_id.get_mut(id.0 as usize).filter(|of_id| of_id.qty > 0)?;
                while self.rows[of_id.first_row as usize].qty == 0 {
                    of_id.first_row = self.rows[of_id.first_row as usize].next_of_id;
                }
                Some(of_id.first_row as usize)
            }
        }
    }

    /// Takes up to `qty` from the trade in `row` if that is open, or else from the oldest trade. Returns the
    /// trade's row and the quantity taken.
    #[inline]
    pub fn take_from_trade(&mut self, row: Option<usize>, qty: Qty) -> (usize, Qty) {
        let row = row.filter(|&row| self.rows[row].trade_qty > 0).unwrap_or_else(|| self.row_of_trade(0));
        let lot = &mut self.rows[row];
        let taken = lot.trade_qty.min(qty);
        lot.trade_qty -= taken;
        self.spent_rows += usize::from(lot.is_spent());
        if lot.trade_qty == 0 {
            self.closed_trades.insert(self.closed_trades.partition_point(|&closed| closed < row), row);
        }
        (row, taken)
    }

    /// Removes the spent rows if they are more than half. Any row number that the caller holds is then void.
    #[inline]
    pub fn compact(&mut self) {
        if 2 * self.spent_rows > self.rows.len() {
            self.remove_spent_rows();
        }
    }

    fn remove_spent_rows(&mut self) {
        self.clear_indices();
        self.rows.retain(|lot| !lot.is_spent());
        for row in 0..self.rows.len() {
            let lot = self.rows[row];
            if lot.qty > 0 {
                self.link(row, lot.id(), lot.qty);
            }
            if lot.trade_qty == 0 {
                self.closed_trades.push(row);
            }
        }
    }

    pub fn trace(&self, tracer: &mut Tracer) {
        self.rows.iter().for_each(|lot| lot.entry.label.trace(tracer));
    }
}
