//! The indicators that are made of other signals. Equal parts are computed once, as the sum that `ta.sma` and
//! `ta.stdev` both need.

use super::graph::{Computation, Graph, Signal};
use super::operators::{divide, operators};
use crate::base::market::Source;
use crate::base::math;
use crate::base::ops::is_na;
use crate::base::value::NA;
use crate::trading::ta::{self, Fixed, Length, formulas};

operators! { numbers, map:
    finite(number) = ta::finite(number);
    unless_na(number, other) = if is_na(other) { NA } else { number };
    biased_variance(mean, squares, count) = formulas::variance(NA, mean, squares, count, true);
    sample_variance(sum, mean, squares, count) = formulas::variance(sum, mean, squares, count, false);
    correlation_of(covariance, x, y) = formulas::correlation(covariance, x, y);
    commodity_channel(source, mean, deviation) = formulas::cci(source, mean, deviation);
    relative_strength(gains, losses) = formulas::rsi(gains, losses);
    percent_of(value, base, whole) = 100.0 * (value - base) / whole;
    widened_range(high, low, previous) = formulas::true_range(high, low, previous);
    directional_movement(own, opposite) = formulas::directional_movement(own, opposite);
    directional_index(plus, minus) = formulas::directional_index(plus, minus);
    money_flow(source, volume, change) = formulas::money_flow(source, volume, change);
    money_flow_index(inflow, outflow) = formulas::mfi(inflow, outflow);
    regression(sum_y, sum_ty, count, offset) = {
        let (slope, intercept) = formulas::regression_line(sum_y, sum_ty, count);
        formulas::point_on_line(slope, intercept, count, offset)
    };
}

fn count(length: Length) -> Signal {
    Signal::number(length.bars() as f64)
}

impl Graph {
    /// This bar's value of a price.
    pub fn current(&mut self, source: Source) -> Signal {
        self.price(source, 0)
    }

    pub fn sma(&mut self, source: Signal, length: Length) -> Signal {
        let sum = self.sum(source, length);
        // Being costly, the average is what a sweep records, and not the sum.
        let node = self.node("mean", &[sum, count(length)], &[], Computation::Function(divide));
        self.insert(node)
    }

    pub fn vwma(&mut self, source: Signal, length: Length) -> Signal {
        let volume = self.current(Source::Volume);
        let turnover = self.multiply(source, volume);
        let (turnover, volume) = (self.sma(turnover, length), self.sma(volume, length));
        self.divide(turnover, volume)
    }

    pub fn wma(&mut self, source: Signal, length: Length) -> Signal {
        let (bars, filled) = (length.bars(), self.fixnan(source));
        let sum = self.weighted_sum(filled, (0..bars).map(formulas::linear_weight).collect());
        let average = self.divide(sum, Signal::number(formulas::total_linear_weight(bars as f64)));
        self.unless_na(average, source)
    }

    pub fn hma(&mut self, source: Signal, length: Length) -> Signal {
        let [half, whole, root] = formulas::hull_lengths(length.bars()).map(Fixed);
        let (half, whole) = (self.wma(source, half), self.wma(source, whole));
        let doubled = self.multiply(Signal::number(2.0), half);
        let difference = self.subtract(doubled, whole);
        self.wma(difference, root)
    }

    pub fn alma(&mut self, source: Signal, length: Length, offset: f64, sigma: f64, floor: bool) -> Signal {
        let source = self.finite(source);
        self.weighted_sum(source, formulas::gaussian_weights(length.bars(), (offset, sigma, floor)))
    }

    pub fn linreg(&mut self, source: Signal, length: Length, offset: Signal) -> Signal {
        let (bars, source) = (length.bars(), self.finite(source));
        let sum_y = self.plain_sum(source, bars);
        let sum_ty = self.weighted_sum(source, (0..bars).map(formulas::linear_weight).collect());
        self.regression(sum_y, sum_ty, count(length), offset)
    }

    pub fn variance(&mut self, source: Signal, length: Length, biased: bool) -> Signal {
        let (sum, mean, square) =
            (self.sum(source, length), self.sma(source, length), self.multiply(source, source));
        let squares = self.sum(square, length);
        if biased {
            self.biased_variance(mean, squares, count(length))
        } else {
            self.sample_variance(sum, mean, squares, count(length))
        }
    }

    pub fn stdev(&mut self, source: Signal, length: Length, biased: bool) -> Signal {
        let variance = self.variance(source, length, biased);
        self.sqrt(variance)
    }

    pub fn correlation(&mut self, x: Signal, y: Signal, length: Length) -> Signal {
        let (mean_x, mean_y, product) = (self.sma(x, length), self.sma(y, length), self.multiply(x, y));
        let (mean_product, product_of_means) = (self.sma(product, length), self.multiply(mean_x, mean_y));
        let covariance = self.subtract(mean_product, product_of_means);
        let (variance_x, variance_y) = (self.variance(x, length, true), self.variance(y, length, true));
        self.correlation_of(covariance, variance_x, variance_y)
    }

    pub fn bb(&mut self, source: Signal, length: Length, mult: Signal) -> (Signal, Signal, Signal) {
        let (basis, deviation) = (self.sma(source, length), self.stdev(source, length, true));
        self.bands(basis, deviation, mult)
    }

    pub fn kc(
        &mut self,
        source: Signal,
        length: Length,
        mult: Signal,
        use_true_range: bool,
    ) -> (Signal, Signal, Signal) {
        let (high, low) = (self.current(Source::High), self.current(Source::Low));
        let range = if use_true_range { self.tr(false) } else { self.subtract(high, low) };
        let (basis, range) = (self.ema(source, length), self.ema(range, length));
        self.bands(basis, range, mult)
    }

    fn bands(&mut self, basis: Signal, unit: Signal, mult: Signal) -> (Signal, Signal, Signal) {
        let distance = self.multiply(unit, mult);
        (basis, self.add(basis, distance), self.subtract(basis, distance))
    }

    pub fn dev(&mut self, source: Signal, length: Length) -> Signal {
        let mean = self.sma(source, length);
        let total = self.total_distance(source, mean, length.bars());
        let deviation = self.divide(total, count(length));
        self.finite(deviation)
    }

    pub fn cci(&mut self, source: Signal, length: Length) -> Signal {
        let (mean, deviation) = (self.sma(source, length), self.dev(source, length));
        self.commodity_channel(source, mean, deviation)
    }

    pub fn tr(&mut self, handle_na: bool) -> Signal {
        let (high, low, previous) =
            (self.current(Source::High), self.current(Source::Low), self.price(Source::Close, 1));
        let range = self.widened_range(high, low, previous);
        if handle_na { range } else { self.unless_na(range, previous) }
    }

    pub fn atr(&mut self, length: Length) -> Signal {
        let range = self.tr(true);
        self.rma(range, length)
    }

    pub fn change(&mut self, source: Signal, length: Length) -> Signal {
        let earlier = self.delay(source, length.bars());
        self.subtract(source, earlier)
    }

    pub fn roc(&mut self, source: Signal, length: Length) -> Signal {
        let earlier = self.delay(source, length.bars());
        self.percent_of(source, earlier, earlier)
    }

    pub fn rsi(&mut self, source: Signal, length: Length) -> Signal {
        let change = self.change(source, Fixed(1.0));
        let gain = self.numbers("gain", &[change], |block| block.map(|[change]| math::max(0.0, change)));
        let loss = self.subtract(gain, change);
        let (gains, losses) = (self.rma(gain, length), self.rma(loss, length));
        self.relative_strength(gains, losses)
    }

    pub fn macd(
        &mut self,
        source: Signal,
        fast: Length,
        slow: Length,
        signal: Length,
    ) -> (Signal, Signal, Signal) {
        let (fast, slow) = (self.ema(source, fast), self.ema(source, slow));
        let line = self.subtract(fast, slow);
        let signal = self.ema(line, signal);
        (line, signal, self.subtract(line, signal))
    }

    pub fn mfi(&mut self, source: Signal, length: Length) -> Signal {
        let (volume, rise) = (self.current(Source::Volume), self.change(source, Fixed(1.0)));
        let [inflow, outflow] = [rise, self.negate(rise)].map(|change| {
            let flow = self.money_flow(source, volume, change);
            self.sum(flow, length)
        });
        self.money_flow_index(inflow, outflow)
    }

    pub fn stoch(&mut self, source: Signal, high: Signal, low: Signal, length: Length) -> Signal {
        let (top, bottom) = (self.highest(high, length), self.lowest(low, length));
        let range = self.subtract(top, bottom);
        let position = self.percent_of(source, bottom, range);
        self.replace_na("stoch", position, formulas::stochastic_for_na)
    }

    pub fn wpr(&mut self, length: Length) -> Signal {
        let [high, low, close] = [Source::High, Source::Low, Source::Close].map(|price| self.current(price));
        let (top, bottom) = (self.highest(high, length), self.lowest(low, length));
        let range = self.subtract(top, bottom);
        self.percent_of(close, top, range)
    }

    pub fn dmi(&mut self, length: Length, smoothing: Length) -> (Signal, Signal, Signal) {
        let (high, low, range) = (self.current(Source::High), self.current(Source::Low), self.tr(false));
        let (up, low_change, range) =
            (self.change(high, Fixed(1.0)), self.change(low, Fixed(1.0)), self.rma(range, length));
        let down = self.negate(low_change);
        let [plus, minus] = [(up, down), (down, up)].map(|(own, opposite)| {
            let movement = self.directional_movement(own, opposite);
            let smoothed = self.rma(movement, length);
            let index = self.percent_of(smoothed, Signal::number(0.0), range);
            self.fixnan(index)
        });
        let index = self.directional_index(plus, minus);
        let average = self.rma(index, smoothing);
        (plus, minus, self.multiply(Signal::number(100.0), average))
    }
}
