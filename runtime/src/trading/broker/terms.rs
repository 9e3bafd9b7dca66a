//! The terms of trading: what a fill costs, how large an order is, and what margin it needs.

use super::settings::{CommissionType, QtyType, Settings};
use super::units::{PriceSpan, Qty, Side, StepGrid, Ticks, is_clearly_covered, round_money};
use crate::base::market::{Feed, Instrument, Timeframe};

/// The settings, applied to an instrument at the current exchange rate.
pub struct TradingTerms {
    pub settings: Settings,
    pub tick: StepGrid,
    pub lot: StepGrid,
    pub slippage: Ticks,
    /// The ticks by which price must pass a limit before it fills: `backtest_fill_limits_assumption`.
    pub limit_excess: Ticks,
    point_value: f64,
    /// The default size, if it does not depend on the price.
    pub fixed_qty: Option<Qty>,
    margin_long: f64,
    margin_short: f64,
    /// Account currency per unit of the symbol's.
    pub rate: f64,
    /// The value of one tick on one lot step, in the account's currency.
    pub tick_value: f64,
}

impl Default for TradingTerms {
    fn default() -> Self {
        let chart =
            Feed { instrument: Instrument::default(), timeframe: Timeframe::Days(1), bars: Vec::new() };
        Self::new(&Settings::default(), &chart)
    }
}

/// Returns the instrument's lot step, but at least 1e-6 if the chart starts below a cent. Such coins are held by
/// the billion, and a finer step would not let a [`Qty`] reach the 1e12 contracts that TradingView allows.
fn lot_step(chart: &Feed) -> f64 {
    let is_cheap = chart.bars.first().is_some_and(|bar| bar.open.abs() < 0.01);
    chart.instrument.mincontract.max(if is_cheap { 1e-6 } else { 0.0 })
}

impl TradingTerms {
    pub fn new(settings: &Settings, chart: &Feed) -> Self {
        let instrument = &chart.instrument;
        let mut terms = Self {
            settings: settings.clone(),
            tick: StepGrid::new(instrument.mintick),
            lot: StepGrid::new(lot_step(chart)),
            slippage: settings.slippage.into(),
            limit_excess: settings.backtest_fill_limits_assumption.into(),
            point_value: instrument.pointvalue,
            fixed_qty: None,
            margin_long: settings.margin_long / 100.0,
            margin_short: settings.margin_short / 100.0,
            rate: 1.0,
            tick_value: 0.0,
        };
        terms.fixed_qty =
            (settings.default_qty_type == QtyType::Fixed).then(|| terms.qty(settings.default_qty_value));
        terms.set_rate(1.0);
        terms
    }

    /// Makes positions need no margin, since a portfolio checks that of all its legs together.
    pub fn waive_margin(&mut self) {
        (self.margin_long, self.margin_short) = (0.0, 0.0);
    }

    pub fn set_rate(&mut self, rate: f64) {
        self.rate = rate;
        self.tick_value = self.tick.step * self.lot.step * self.point_value * rate;
    }

    #[inline]
    pub fn contracts(&self, qty: Qty) -> f64 {
        self.lot.value(qty as f64)
    }

    /// `contracts` floored to the lot step.
    #[inline]
    pub fn qty(&self, contracts: f64) -> Qty {
        self.lot.floor(contracts)
    }

    #[inline]
    pub fn in_ticks(&self, prices: PriceSpan) -> PriceSpan {
        PriceSpan::new(self.tick.nearest(prices.low), self.tick.nearest(prices.high))
    }

    #[inline]
    pub fn slipped(&self, side: Side, price: Ticks) -> Ticks {
        price + side.mirror(self.slippage)
    }

    /// Returns the value of `qty` at `price`, in the account's currency.
    #[inline]
    pub fn value(&self, qty: Qty, price: Ticks) -> f64 {
        qty as f64 * price * self.tick_value
    }

    /// The share of a position's value that equity must cover.
    #[inline]
    pub fn margin_rate(&self, side: Side) -> f64 {
        if side == Side::Long { self.margin_long } else { self.margin_short }
    }

    /// The gross profit of a trade in the symbol's currency, worked out in prices instead of ticks.
    pub fn float_profit(&self, side: Side, qty: Qty, entry: Ticks, exit: Ticks) -> f64 {
        side.mirror(exit * self.tick.step - entry * self.tick.step) * self.contracts(qty) * self.point_value
    }

    /// The equity that a position of `qty` needs at `price`.
    #[inline]
    pub fn required_margin(&self, side: Side, qty: Qty, price: Ticks) -> f64 {
        self.value(qty, price) * self.margin_rate(side)
    }

    /// Whether `equity` can pay the margin on `qty` at `price`. Near the limit, both the equity and the highest
    /// price that it can pay are rounded to ten digits.
    #[inline(always)]
    pub fn can_afford(&self, equity: f64, side: Side, qty: Qty, price: Ticks) -> bool {
        is_clearly_covered(equity, self.required_margin(side, qty, price))
            || self.max_affordable_price(equity, side, qty) >= price * self.tick.step
    }

    #[cold]
    fn max_affordable_price(&self, equity: f64, side: Side, qty: Qty) -> f64 {
        round_money(
            round_money(equity)
                / (self.contracts(qty) * self.point_value * self.rate * self.margin_rate(side)),
        )
    }

    /// The commission on a fill, for each of its lot steps.
    #[inline]
    pub fn fee_per_lot_step(&self, qty: Qty, price: Ticks) -> f64 {
        if self.settings.commission_value == 0.0 { 0.0 } else { self.commission(qty, price) / qty as f64 }
    }

    #[inline(never)]
    fn commission(&self, qty: Qty, price: Ticks) -> f64 {
        let fee = self.settings.commission_value;
        round_money(match self.settings.commission_type {
            CommissionType::Percent => self.value(qty, price.abs()) * fee / 100.0,
            CommissionType::CashPerContract => self.contracts(qty) * fee,
            CommissionType::CashPerOrder => fee,
        })
    }

    /// The contracts in an order that names no quantity and is expected to fill at `price`.
    #[inline(always)]
    pub fn default_size(&self, price: Ticks, equity: f64) -> f64 {
        let Settings { default_qty_value: value, commission_value: fee, .. } = self.settings;
        let contract = || self.tick.value(price) * self.point_value * self.rate;
        match self.settings.default_qty_type {
            QtyType::Fixed => value,
            QtyType::Cash => round_money(value) / contract(),
            QtyType::PercentOfEquity => {
                let budget = round_money(equity * value / 100.0);
                match self.settings.commission_type {
                    CommissionType::Percent => budget / (contract() * (1.0 + fee / 100.0)),
                    CommissionType::CashPerContract => budget / (contract() + fee),
                    CommissionType::CashPerOrder => (budget - fee) / contract(),
                }
            }
        }
    }

    /// Returns the quantity that an exit or a close asks for out of `whole`: `qty`, else `percent`, else all of it.
    #[inline(always)]
    pub fn portion(&self, whole: Qty, qty: f64, percent: f64) -> Qty {
        if qty.is_nan() && percent.is_nan() { whole } else { self.explicit_portion(whole, qty, percent) }
    }

    /// A `qty` below one lot step counts as omitted. A percentage is rounded down, but to one lot step at least.
    /// The 1e-6 keeps float error from losing a whole step.
    #[inline(never)]
    fn explicit_portion(&self, whole: Qty, qty: f64, percent: f64) -> Qty {
        if qty.is_finite() && self.qty(qty.abs()) > 0 {
            self.qty(qty.abs())
        } else if percent < 100.0 {
            ((whole as f64 * percent / 100.0 + 1e-6) as Qty).max(1)
        } else {
            whole
        }
    }
}
