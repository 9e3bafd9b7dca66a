//! One account of how TradingView made the export.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use pineforge_backtest::Setup;
use pineforge_runtime::market::{Bar, Instrument, Market};

use crate::zoned_export::Reading;

#[derive(Clone)]
pub struct Scenario {
    pub reading: Rc<Reading>,
    pub market: Arc<Market>,
    pub setup: Setup,
    pub start: Start,
    /// Whether the user or the workbook said where the backtest ends.
    pub has_end: bool,
    pub has_older_defaults: bool,
    /// Whether the exchange rates were read off the export's profits.
    pub has_fitted_rates: bool,
}

/// Where the script's history begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Start {
    /// As the user or the workbook said.
    Known,
    /// At this bar.
    Guessed(usize),
    /// At the first bar, with no orders until just before the export's first trade.
    HeldBack,
}

impl Scenario {
    pub fn bars(&self) -> &[Bar] {
        &self.market.chart.bars
    }

    pub fn instrument(&self) -> &Instrument {
        &self.market.chart.instrument
    }

    /// How many bars have opened by `time`.
    pub fn opened_by(&self, time: i64) -> usize {
        self.bars().partition_point(|bar| bar.time <= time)
    }

    /// The bars to run on, of which there is at least one.
    pub fn range(&self) -> Range<usize> {
        let start = match self.start {
            Start::Known => self.reading.start.map_or(0, |time| self.opened_by(time - 1)),
            Start::Guessed(bar) => bar,
            Start::HeldBack => 0,
        };
        let unstated_end = if self.has_end { i64::MAX } else { self.reading.latest() };
        let start = start.min(self.bars().len() - 1);
        start..self.opened_by(self.reading.end.unwrap_or(unstated_end)).max(start + 1)
    }

    /// The gap between the first two bars.
    pub fn spacing(&self) -> i64 {
        match self.bars() {
            [first, second, ..] => second.time - first.time,
            _ => self.market.chart.timeframe.millis(),
        }
    }

    /// The time before which no order is needed for the export's first trade.
    pub fn first_order(&self) -> i64 {
        let first = self.reading.first_entry();
        let bar_before = self.bars()[self.opened_by(first).saturating_sub(2)].time;
        bar_before.min(first - self.spacing()) - self.market.chart.timeframe.millis()
    }

    pub fn converts_currency(&self) -> bool {
        let symbol_currency = &self.instrument().currency;
        self.setup.settings.account_currency(symbol_currency) != symbol_currency
    }

    /// Some lists leave out the trades that had not ended.
    pub fn ignores_open_trades(&self) -> bool {
        !self.has_end && !self.reading.trades.iter().any(|trade| trade.is_open)
    }

    /// A guessed start was guessed for the times of another reading.
    pub fn read_as(&self, reading: Rc<Reading>) -> Self {
        let start = if self.start == Start::Known { Start::Known } else { Start::HeldBack };
        Self { reading, start, ..self.clone() }
    }

    /// Takes over what `other` assumes about the zone, the history, the instrument and the rates.
    pub fn with_guesses_of(&self, other: &Self) -> Self {
        let market =
            Arc::new(Market { heikin_ashi: self.market.heikin_ashi, ..Market::clone(&other.market) });
        Self {
            market,
            reading: other.reading.clone(),
            start: other.start,
            has_fitted_rates: other.has_fitted_rates,
            ..self.clone()
        }
    }

    pub fn with_market(&self, change: impl FnOnce(&mut Market)) -> Self {
        let mut market = Market::clone(&self.market);
        change(&mut market);
        Self { market: Arc::new(market), ..self.clone() }
    }

    pub fn with_instrument(&self, change: impl FnOnce(&mut Instrument)) -> Self {
        self.with_market(|market| change(&mut Arc::make_mut(&mut market.chart).instrument))
    }
}
