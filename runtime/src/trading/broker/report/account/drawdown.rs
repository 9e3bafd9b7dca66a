//! Measures how far and how long the account was below its peak.

use std::collections::HashSet;
use std::slice;

use crate::trading::broker::StrategyView;
use crate::trading::broker::units::higher;

/// The deepest falls of a value from its highest close.
#[derive(Default)]
pub struct Drawdown {
    peak: f64,
    /// The lowest close since the peak.
    trough: f64,
    /// The lowest value at any price since the peak.
    low: f64,
    pub money: f64,
    pub share: f64,
    /// The deepest fall to the worst price inside any bar, as a share of the peak.
    pub share_inside_bars: f64,
}

impl Drawdown {
    fn new(start: f64) -> Self {
        Self { peak: start, trough: start, low: start, ..Self::default() }
    }

    #[inline]
    fn close_at(&mut self, value: f64) {
        if value > self.peak {
            (self.peak, self.trough, self.low) = (value, value, value);
        } else if value < self.trough {
            self.trough = value;
            self.money = higher(self.peak - value, self.money);
            self.share = higher(1.0 - value / self.peak, self.share);
        }
    }

    #[inline]
    fn touch(&mut self, value: f64) {
        if value < self.low {
            self.low = value;
            self.share_inside_bars = higher(1.0 - value / self.peak, self.share_inside_bars);
        }
    }
}

impl StrategyView<'_> {
    /// Returns the account's drawdown from `equity` at the chart's closes. The closes of finer bars count too,
    /// wherever the position during the bar is known.
    pub(super) fn drawdown(&self, equity: &[f64]) -> Drawdown {
        let (first, tick, finest) = (self.tradable_bars().start, self.terms.tick, self.data.finest());
        let (mut drawdown, filled_inside) =
            (Drawdown::new(self.initial_capital()), self.bars_filled_inside());
        for (range, state) in self.equity_segments() {
            for index in range.start.max(first)..range.end {
                let (bar, at_close) = (&self.data.chart.bars[index], equity[index - first]);
                let is_held_throughout = || index > range.start || !filled_inside.contains(&index);
                if state.position != 0.0 && at_close > 0.0 && is_held_throughout() {
                    let equity_at = |price| {
                        at_close
                            + state.position
                                * state.tick_value
                                * (tick.nearest(price) - tick.nearest(bar.close))
                    };
                    for part in finest.map_or(slice::from_ref(bar), |finest| finest.bars(index)) {
                        drawdown.touch(equity_at(if state.position > 0.0 { part.low } else { part.high }));
                        drawdown.close_at(equity_at(part.close));
                    }
                }
                drawdown.close_at(at_close);
            }
        }
        Drawdown { share_inside_bars: drawdown.share_inside_bars.max(drawdown.share), ..drawdown }
    }

    /// Returns the drawdown of the benchmark's `levels`. Finer bars count if the benchmark is the chart's symbol.
    pub(super) fn benchmark_drawdown(&self, levels: &[f64]) -> Drawdown {
        let finest = self.data.finest().filter(|_| self.data.benchmark.is_none());
        let mut drawdown = Drawdown::new(self.initial_capital());
        for (&level, index) in levels.iter().zip(self.tradable_bars()) {
            for part in finest.map_or(&[][..], |finest| finest.bars(index)) {
                drawdown.close_at(level * part.close / self.data.chart.bars[index].close);
            }
            drawdown.close_at(level);
        }
        drawdown
    }

    /// The bars with a fill after the open, in which the position changed at an unknown time.
    fn bars_filled_inside(&self) -> HashSet<usize> {
        let closed = self.ledger.closed.iter().flat_map(|record| [record.entry, record.exit]);
        let fills = closed.chain(self.ledger.open.iter().map(|trade| trade.entry));
        let open = |bar: u32| self.terms.tick.nearest(self.data.chart.bars[bar as usize].open);
        let inside = fills.filter(|fill| (fill.price - open(fill.bar)).abs() > self.terms.slippage);
        inside.map(|fill| fill.bar as usize).collect()
    }

    /// Counts the chart's closes that lay below an earlier peak, and finds the longest time in milliseconds from
    /// a peak to its recovery or to the end.
    pub(super) fn time_under_water(&self, equity: &[f64]) -> (usize, i64) {
        let bars = &self.data.chart.bars[self.tradable_bars()];
        let (mut peak, mut peak_time) = (self.initial_capital(), bars[0].time);
        let (mut closes, mut longest, mut is_below) = (0, 0, false);
        for (&value, bar) in equity.iter().zip(bars) {
            if is_below || value < peak {
                longest = longest.max(bar.time - peak_time);
            }
            is_below = value < peak;
            if is_below {
                closes += 1;
            } else {
                (peak, peak_time) = (value, bar.time);
            }
        }
        (closes, longest)
    }
}
