//! Works out the funding, the borrow fees and the spread that a run's trades would have paid.

use super::Payments;
use crate::base::market::{Bar, Calendar};
use crate::base::sort::CompactSort;
use crate::base::time::civil::DAY;
use crate::trading::broker::ledger::Execution;
use crate::trading::broker::units::Qty;
use crate::trading::broker::{Spread, StrategyView};

/// Brokers charge a day's borrow at a 360th of the yearly rate.
const BORROW_YEAR: f64 = 360.0 * DAY as f64;

impl StrategyView<'_> {
    pub(super) fn add_holding_costs(&self, payments: &mut Vec<(usize, Payments)>) {
        let (costs, nothing) = (self.options.costs, Payments::default());
        if !self.data.funding.is_empty() {
            payments.extend(self.funding().map(|(bar, funding)| (bar, Payments { funding, ..nothing })));
        }
        if costs.borrow_rate > 0.0 {
            payments.extend(self.borrow_fees().map(|(bar, borrow)| (bar, Payments { borrow, ..nothing })));
        }
        if let Some(spread) = costs.spread {
            payments.extend(self.spreads(spread).map(|(bar, spread)| (bar, Payments { spread, ..nothing })));
        }
    }

    /// Each trade's signed quantity, its entry, and its exit if it has closed.
    fn executions(&self) -> impl Iterator<Item = (Qty, Execution, Option<Execution>)> {
        let (ledger, closed) = (&self.ledger, self.ledger.closed.iter());
        let open = ledger.lots.trades().map(|lot| (ledger.side().signed(lot.trade_qty), lot.entry, None));
        closed.map(|record| (record.side.signed(record.qty), record.entry, Some(record.exit))).chain(open)
    }

    /// At each funding time, the position that was held just before it pays its value times the rate.
    fn funding(&self) -> impl Iterator<Item = (usize, f64)> {
        let (calendar, bars) = (self.data.calendar(), &self.data.chart.bars);
        let mut changes = Vec::new();
        for (qty, entry, exit) in self.executions() {
            let entered = self.time_of_fill(entry, &calendar);
            changes.push((entered, qty));
            changes.extend(exit.map(|exit| (self.time_of_fill(exit, &calendar).max(entered), -qty)));
        }
        changes.compact_sort_by_key(|&(time, _)| time);
        let (mut changes, mut position) = (changes.into_iter().peekable(), 0);
        let end = self.bar_close(self.bar_index, &calendar);
        let due = self.data.funding.iter().take_while(move |&&(time, _)| time <= end);
        due.filter_map(move |&(time, rate)| {
            while let Some((_, qty)) = changes.next_if(|&(filled, _)| filled < time) {
                position += qty;
            }
            let index =
                bars.partition_point(|bar| bar.time < time).checked_sub(1).filter(|_| position != 0)?;
            let ticks = self.terms.tick.steps(self.price_at(time, index, &calendar));
            Some((index, position as f64 * ticks * self.equity_state_at(index).tick_value * rate))
        })
    }

    fn bar_close(&self, index: usize, calendar: &Calendar) -> i64 {
        calendar.bar_close(&self.data.chart.bars, index, self.data.chart.timeframe)
    }

    fn finer_bars(&self, index: usize) -> &[Bar] {
        self.data.finest().map_or(&[], |finest| finest.bars(index))
    }

    /// The price at `time`, which comes after the open of the bar at `index`, and not after the next one's.
    fn price_at(&self, time: i64, index: usize, calendar: &Calendar) -> f64 {
        let (bars, finer) = (&self.data.chart.bars, self.finer_bars(index));
        let (bar, close) = (&bars[index], self.bar_close(index, calendar));
        if let Some(opening) = finer.iter().chain(bars.get(index + 1)).find(|bar| bar.time == time) {
            return opening.open;
        }
        let passed = ((time - bar.time) as f64 / (close - bar.time) as f64).min(1.0);
        let closed = finer.iter().take_while(|part| part.time < time).last();
        closed.map_or(bar.open + (bar.close - bar.open) * passed, |part| part.close)
    }

    /// A fill inside a bar is taken to come in the first finer bar that reaches its price, or else half-way through.
    fn time_of_fill(&self, fill: Execution, calendar: &Calendar) -> i64 {
        let (index, terms) = (fill.bar as usize, &self.terms);
        let (bar, close) = (&self.data.chart.bars[index], self.bar_close(index, calendar));
        let distance = |price: f64| fill.price - terms.tick.nearest(price);
        let [is_at_open, is_at_close] =
            [bar.open, bar.close].map(|price| distance(price).abs() <= terms.slippage);
        if is_at_close && (terms.settings.process_orders_on_close || !is_at_open) {
            return close;
        }
        if is_at_open {
            return bar.time;
        }
        let reaches =
            |part: &&Bar| distance(part.low) >= -terms.slippage && distance(part.high) <= terms.slippage;
        self.finer_bars(index).iter().find(reaches).map_or(bar.time.midpoint(close), |part| part.time) + 1
    }

    /// A short that is held at a bar's close pays for the time from that bar's open to the next one's.
    fn borrow_fees(&self) -> impl Iterator<Item = (usize, f64)> {
        let (bars, rate) = (&self.data.chart.bars, self.options.costs.borrow_rate);
        let shorts = self.equity_segments().filter(|(_, state)| state.position < 0.0);
        shorts.flat_map(move |(held, state)| {
            (held.start..held.end.min(self.bar_index)).map(move |index| {
                let value = state.position * self.terms.tick.nearest(bars[index].close) * state.tick_value;
                (
                    index + 1,
                    value.abs() * rate * (bars[index + 1].time - bars[index].time) as f64 / BORROW_YEAR,
                )
            })
        })
    }

    fn spreads(&self, spread: Spread) -> impl Iterator<Item = (usize, f64)> {
        let fills =
            self.executions().flat_map(|(qty, entry, exit)| exit.into_iter().chain([entry]).zip([qty; 2]));
        fills.map(move |(fill, qty)| {
            let ticks = match spread {
                Spread::Price(price) => self.terms.tick.steps(price),
                Spread::ShareOfPrice(share) => fill.price.abs() * share,
            };
            let bar = fill.bar as usize;
            (bar, qty.abs() as f64 * ticks / 2.0 * self.equity_state_at(bar).tick_value)
        })
    }
}
