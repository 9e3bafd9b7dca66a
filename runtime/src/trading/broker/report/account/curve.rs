//! The account at each close, and the figures that take a pass over all of them.

use std::ops::Range;

use super::cash_flows::CashFlows;
use super::drawdown::{Drawdown, TimeUnderWater};
use crate::trading::broker::StrategyView;
use crate::trading::broker::account::EquityState;
use crate::trading::broker::ledger::Execution;
use crate::trading::broker::report::lanes::{LANES, for_each_group, keep_first};

pub struct AccountCurve<'a> {
    pub strategy: StrategyView<'a>,
    /// The bar from which equity is 0.
    pub ruined_at: Option<usize>,
    pub cash_flows: CashFlows,
}

#[derive(Clone, Copy)]
pub struct CurveFigures {
    /// The closes of finer bars count too, wherever the position during the bar is known.
    pub drawdown: Drawdown,
    pub under_water: TimeUnderWater,
    /// The bars that close with a position, or that hold a whole trade.
    pub bars_in_market: usize,
    /// The sums over all closes of the position's value as a share of equity, without and with its sign.
    pub exposure: f64,
    pub net_exposure: f64,
}

impl AccountCurve<'_> {
    /// The equity at the close of a bar that has been walked.
    pub fn equity_at(&self, bar: usize) -> f64 {
        let is_ruined = self.ruined_at.is_some_and(|ruin| bar >= ruin);
        if is_ruined { 0.0 } else { self.strategy.equity_at(bar) + self.cash_flows.total_at(bar) }
    }

    /// The equity at the close of each tradable bar.
    pub fn equities(&self) -> Vec<f64> {
        let (tradable, tick) = (self.strategy.tradable_bars(), self.strategy.terms.tick);
        let (bars, ruin) = (self.strategy.bars(), self.ruined_at.unwrap_or(tradable.end));
        let mut equities = Vec::with_capacity(tradable.len());
        for (range, state) in self.strategy.equity_segments() {
            let bars = bars.get(range.start.max(tradable.start)..range.end.min(ruin)).unwrap_or_default();
            equities.extend(bars.iter().map(|bar| state.equity(tick.nearest(bar.close))));
        }
        if !self.cash_flows.is_empty() {
            equities
                .iter_mut()
                .zip(tradable.clone())
                .for_each(|(equity, bar)| *equity += self.cash_flows.total_at(bar));
        }
        equities.resize(tradable.len(), 0.0);
        equities
    }

    /// There must be a tradable bar.
    #[inline(never)]
    pub fn figures(&self) -> CurveFigures {
        let (strategy, capital) = (&self.strategy, self.strategy.initial_capital());
        let (tradable, filled_inside) = (strategy.tradable_bars(), self.bars_filled_inside());
        let ruin = self.ruined_at.map_or(tradable.end, |ruin| ruin.max(tradable.start));
        let mut figures = CurveFigures {
            drawdown: Drawdown::new(capital),
            under_water: TimeUnderWater::new(capital, strategy.time(tradable.start)),
            bars_in_market: 0,
            exposure: 0.0,
            net_exposure: 0.0,
        };
        let is_plain =
            strategy.data.finest().is_none() && strategy.fills_on_real_bars() && self.cash_flows.is_empty();
        let mut earlier = strategy.equity_state_at(0);
        for (range, state) in strategy.equity_segments() {
            let bars = range.start.max(tradable.start)..range.end.min(ruin);
            if state.position == 0.0 {
                figures.bars_in_market +=
                    usize::from(earlier.position == 0.0 && earlier.balance != state.balance);
                // A payment can reach an account without a position only on its first such bar.
                self.stay_at(state.balance + self.cash_flows.total_at(bars.start), bars, &mut figures);
            } else if !bars.is_empty() {
                let first_whole = range.start + usize::from(filled_inside[range.start]);
                self.hold(state, bars, first_whole, is_plain, &mut figures);
            }
            earlier = state;
        }
        self.stay_at(0.0, ruin..tradable.end, &mut figures);
        figures
    }

    #[inline]
    fn stay_at(&self, equity: f64, bars: Range<usize>, figures: &mut CurveFigures) {
        if !bars.is_empty() {
            figures.drawdown.close_at(equity);
            figures.under_water.close_at(equity, self.strategy.time(bars.start), 1);
            figures.under_water.close_at(equity, self.strategy.time(bars.end - 1), bars.len() - 1);
        }
    }

    /// Follows a position over `bars`. From the bar `first_whole`, it is held from open to close.
    ///
    /// Most bars set no new peak or low. If `is_plain`, the bars' own prices are all that moves equity, and can show
    /// that for a whole group.
    #[inline(always)]
    fn hold(
        &self,
        state: EquityState,
        bars: Range<usize>,
        first_whole: usize,
        is_plain: bool,
        figures: &mut CurveFigures,
    ) {
        let (tick, per_tick) = (self.strategy.terms.tick, state.position * state.tick_value);
        let (sign, mut exposure) = (1_f64.copysign(state.position), 0.0);
        figures.bars_in_market += bars.len();
        for_each_group(self.strategy.bars(), bars, |group, indices| {
            let (mut equities, mut shares, mut is_quiet) = ([0.0; LANES], [0.0; LANES], is_plain);
            for (lane, bar) in group.iter().enumerate() {
                let price = tick.nearest(bar.close);
                let equity = state.equity(price);
                // A tick beyond the bar's worst price allows for its rounding, and saves a division.
                let beyond_worst = tick.steps(if sign > 0.0 { bar.low } else { bar.high }) - sign;
                is_quiet &= figures.drawdown.is_quiet(equity, equity + per_tick * (beyond_worst - price));
                (equities[lane], shares[lane]) = (equity, price / equity);
            }
            let count = indices.end - indices.start;
            exposure = keep_first(shares, count).iter().fold(exposure, |sum, share| sum + share);
            if is_quiet {
                figures.under_water.stay_below(group[count - 1].time, count);
            } else {
                self.follow_bars(&state, indices, &equities, first_whole, figures);
            }
        });
        figures.exposure += (exposure * state.position * state.tick_value).abs();
        figures.net_exposure += exposure * state.position * state.tick_value;
    }

    /// Follows a position through each of `bars`, or through their finer bars. `equities` leave out the cash flows.
    #[cold]
    fn follow_bars(
        &self,
        state: &EquityState,
        bars: Range<usize>,
        equities: &[f64],
        first_whole: usize,
        figures: &mut CurveFigures,
    ) {
        let (data, tick) = (&self.strategy.data, self.strategy.terms.tick);
        for (index, equity) in bars.zip(equities) {
            let (bar, at_close) = (&data.chart.bars[index], equity + self.cash_flows.total_at(index));
            if at_close > 0.0 && index >= first_whole {
                let equity_at = |price| {
                    at_close
                        + state.position * state.tick_value * (tick.nearest(price) - tick.nearest(bar.close))
                };
                for part in data.finest().map_or(std::slice::from_ref(bar), |finest| finest.bars(index)) {
                    figures.drawdown.touch(equity_at(if state.position > 0.0 {
                        part.low
                    } else {
                        part.high
                    }));
                    figures.drawdown.close_at(equity_at(part.close));
                }
            }
            figures.drawdown.close_at(at_close);
            figures.under_water.close_at(at_close, bar.time, 1);
        }
    }

    /// Whether each bar has a fill after its open, so that the position changed at an unknown time.
    fn bars_filled_inside(&self) -> Vec<bool> {
        let (ledger, terms, bars) =
            (&self.strategy.ledger, &self.strategy.terms, &self.strategy.data.chart.bars);
        let mut filled_inside = vec![false; bars.len()];
        let mut note = |fill: &Execution| {
            let open = terms.tick.nearest(bars[fill.bar as usize].open);
            filled_inside[fill.bar as usize] |= (fill.price - open).abs() > terms.slippage;
        };
        for record in &ledger.closed {
            note(&record.entry);
            note(&record.exit);
        }
        ledger.lots.trades().for_each(|lot| note(&lot.entry));
        filled_inside
    }
}
