//! A scenario: one guess at the setup with which TradingView made the export.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use pineforge_backtest::ScriptSetup;
use pineforge_runtime::market::{Bar, Instrument, Market};

use crate::zoned_export::ZonedExport;

#[derive(Clone)]
pub struct Scenario {
    pub zoned_export: Rc<ZonedExport>,
    pub market: Arc<Market>,
    pub setup: ScriptSetup,
    pub start: HistoryStart,
    /// Whether the user or the workbook said where the backtest ends.
    pub has_end: bool,
    /// Whether the order size and the capital take the older defaults of Pine v6.
    pub has_older_defaults: bool,
    /// Whether the exchange rates were estimated from the export's profits.
    pub has_fitted_rates: bool,
}

/// Where the script's history begins.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HistoryStart {
    /// At the time that the user or the workbook gave.
    Known,
    /// At the bar with this index.
    Guessed(usize),
    /// At the first bar, with no orders until just before the export's first trade.
    WarmUpOnly,
}

impl Scenario {
    pub fn bars(&self) -> &[Bar] {
        &self.market.chart.bars
    }

    pub fn instrument(&self) -> &Instrument {
        &self.market.chart.instrument
    }

    /// Counts the bars that open at or before `time`.
    pub fn bars_opened_by(&self, time: i64) -> usize {
        self.bars().partition_point(|bar| bar.time <= time)
    }

    /// Returns the bars to run on, of which there is at least one.
    pub fn range(&self) -> Range<usize> {
        let start = match self.start {
            HistoryStart::Known => self.zoned_export.start.map_or(0, |time| self.bars_opened_by(time - 1)),
            HistoryStart::Guessed(bar) => bar,
            HistoryStart::WarmUpOnly => 0,
        };
        let unstated_end = if self.has_end { i64::MAX } else { self.zoned_export.last_time() };
        let start = start.min(self.bars().len() - 1);
        start..self.bars_opened_by(self.zoned_export.end.unwrap_or(unstated_end)).max(start + 1)
    }

    /// Returns the time between the first two bars.
    pub fn spacing(&self) -> i64 {
        match self.bars() {
            [first, second, ..] => second.time - first.time,
            _ => self.market.chart.timeframe.millis(),
        }
    }

    /// Returns a time early enough that the export's first trade needs no order from before it.
    pub fn first_order_time(&self) -> i64 {
        let first = self.zoned_export.first_entry();
        let bar_before = self.bars()[self.bars_opened_by(first).saturating_sub(2)].time;
        bar_before.min(first - self.spacing()) - self.market.chart.timeframe.millis()
    }

    pub fn converts_currency(&self) -> bool {
        let symbol_currency = &self.instrument().currency;
        self.setup.settings.account_currency(symbol_currency) != symbol_currency
    }

    /// Whether to leave open trades out of the comparison, as some exports omit them.
    pub fn ignores_open_trades(&self) -> bool {
        !self.has_end && !self.zoned_export.trades.iter().any(|trade| trade.is_open)
    }

    /// Switches to another time zone. A guessed start is dropped, since it was fitted to the old zone's times.
    pub fn with_zoned_export(&self, zoned_export: Rc<ZonedExport>) -> Self {
        let start =
            if self.start == HistoryStart::Known { HistoryStart::Known } else { HistoryStart::WarmUpOnly };
        Self { zoned_export, start, ..self.clone() }
    }

    /// Copies the assumptions of `other` about the zone, the history, the instrument and the rates.
    pub fn with_guesses_of(&self, other: &Self) -> Self {
        let market =
            Arc::new(Market { heikin_ashi: self.market.heikin_ashi, ..Market::clone(&other.market) });
        Self {
            market,
            zoned_export: other.zoned_export.clone(),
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
