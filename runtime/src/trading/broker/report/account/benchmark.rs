//! The value of the account's capital had it been invested in the benchmark.

use std::ops::Range;

use super::drawdown::Drawdown;
use crate::base::cold_path;
use crate::base::market::{Bar, DatedSeries};
use crate::trading::broker::StrategyView;
use crate::trading::broker::report::defined;

/// The terms on which the benchmark is held, from the bar `start` until they next change.
#[derive(Clone, Copy)]
struct Holding {
    start: usize,
    /// The exchange rate or, if the benchmark is a series of its own, that series' level.
    rate: f64,
    /// The shares that each first one has become, with dividends reinvested.
    shares: f64,
}

/// A value is NaN where it is unknown.
pub struct Benchmark<'a> {
    strategy: StrategyView<'a>,
    /// The first starts at the first tradable bar.
    holdings: Vec<Holding>,
    /// The units that the capital buys.
    units: f64,
}

impl<'a> Benchmark<'a> {
    /// There must be a tradable bar.
    pub fn new(strategy: StrategyView<'a>) -> Self {
        let (start, holdings) = match &strategy.data.benchmark {
            Some(series) => hold_series(&strategy, series),
            None => hold_symbol(&strategy),
        };
        let units = if start > 0.0 { strategy.initial_capital() / start } else { f64::NAN };
        Self { strategy, holdings, units }
    }

    /// The value at the close of a tradable bar.
    pub fn value_at(&self, bar: usize) -> f64 {
        let holding = self.holdings[self.holdings.partition_point(|holding| holding.start <= bar) - 1];
        self.value(holding, &self.strategy.data.chart.bars[bar])
    }

    #[inline(always)]
    fn value(&self, holding: Holding, bar: &Bar) -> f64 {
        let price = if self.strategy.data.benchmark.is_some() { 1.0 } else { bar.close };
        price * holding.rate * holding.shares * self.units
    }

    /// Each holding, with its bars.
    fn spans(&self) -> impl Iterator<Item = (Holding, Range<usize>)> {
        let ends =
            self.holdings[1..].iter().map(|next| next.start).chain([self.strategy.tradable_bars().end]);
        self.holdings.iter().zip(ends).map(|(&holding, end)| (holding, holding.start..end))
    }

    /// The value at the close of each tradable bar.
    pub fn values(&self) -> Vec<f64> {
        let mut values = Vec::with_capacity(self.strategy.tradable_bars().len());
        for (holding, bars) in self.spans() {
            values.extend(self.strategy.data.chart.bars[bars].iter().map(|bar| self.value(holding, bar)));
        }
        values
    }

    /// Returns `None` if any value is unknown. Finer bars count if the benchmark is the chart's symbol.
    #[inline(never)]
    pub fn drawdown(&self) -> Option<Drawdown> {
        let data = &self.strategy.data;
        let finest = data.finest().filter(|_| data.benchmark.is_none());
        let mut drawdown = Drawdown::new(self.strategy.initial_capital());
        for (holding, bars) in self.spans() {
            for (bar, index) in data.chart.bars[bars.clone()].iter().zip(bars.start..) {
                let value = self.value(holding, bar);
                if let Some(finest) = finest {
                    finest
                        .bars(index)
                        .iter()
                        .for_each(|part| drawdown.close_at(value * part.close / bar.close));
                }
                if !drawdown.has_seen(value) {
                    cold_path();
                    drawdown.close_at(defined(value)?);
                }
            }
        }
        Some(drawdown)
    }
}

/// Returns the series' level before the first tradable bar, and the holdings from there on.
fn hold_series(strategy: &StrategyView, DatedSeries { points, .. }: &DatedSeries) -> (f64, Vec<Holding>) {
    let (tradable, bars) = (strategy.tradable_bars(), &strategy.data.chart.bars);
    let (earlier, later) =
        points.split_at(points.partition_point(|point| point.0 < bars[tradable.start].time));
    let first = earlier.last().map_or(f64::NAN, |point| point.1);
    let starts = later.iter().map(|&(time, level)| (bars.partition_point(|bar| bar.time < time), level));
    let levels =
        [(tradable.start, first)].into_iter().chain(starts.take_while(|&(start, _)| start < tradable.end));
    (first, levels.map(|(start, rate)| Holding { start, rate, shares: 1.0 }).collect())
}

/// Like `hold_series`, for the chart's real prices, in the account's currency and with dividends reinvested.
fn hold_symbol(strategy: &StrategyView) -> (f64, Vec<Holding>) {
    let (tradable, bars) = (strategy.tradable_bars(), &strategy.data.chart.bars);
    let mut rates = strategy.rates().iter().peekable();
    let ex_dates = strategy.data.ex_dates().iter();
    let mut ex_dates = ex_dates
        .filter(|ex_date| ex_date.bar + usize::from(ex_date.is_inside_bar) > tradable.start)
        .peekable();
    let mut holding =
        Holding { start: tradable.start, rate: strategy.opening_rate(strategy.account), shares: 1.0 };
    let mut holdings = Vec::new();
    while holding.start < tradable.end {
        while let Some(&(_, rate)) = rates.next_if(|next| next.0 <= holding.start) {
            holding.rate = rate;
        }
        while let Some(ex_date) = ex_dates.next_if(|ex_date| ex_date.bar <= holding.start) {
            holding.shares *= 1.0 + ex_date.amount / bars[holding.start].close;
        }
        holdings.push(holding);
        let changes = [rates.peek().map(|next| next.0), ex_dates.peek().map(|ex_date| ex_date.bar)];
        holding.start = changes.into_iter().flatten().min().unwrap_or(tradable.end);
    }
    (bars[tradable.start].open * holdings[0].rate, holdings)
}
