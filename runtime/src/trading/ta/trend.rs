//! True range, and the trend followers that read the chart's own prices.

use super::{Ema, LastValue, Rma, cold_path, formulas, is_na};
use crate::base::market::{Bar, Frame, Source};
use crate::base::math;
use crate::base::ops::nz;
use crate::base::value::NA;

/// Wilder's true range. With no previous close, it is the bar's range if `handle_na`, and otherwise na.
#[inline]
pub fn true_range(handle_na: bool, frame: &Frame) -> f64 {
    let (Bar { high, low, .. }, previous) = (frame.bar, frame.past(Source::Close, 1));
    if handle_na || !previous.is_nan() { formulas::true_range(high, low, previous) } else { NA }
}

#[derive(Clone, Default)]
pub struct Atr(Rma);

impl Atr {
    #[inline]
    pub fn next(&mut self, length: f64, frame: &Frame) -> f64 {
        self.0.next(true_range(true, frame), length)
    }
}

/// `ta.kc` and `ta.kcw`: Keltner Channels and their width.
#[derive(Clone, Default)]
pub struct Keltner {
    basis: Ema,
    range: Ema,
}

impl Keltner {
    /// The basis, and the upper and lower bands.
    pub fn bands(
        &mut self,
        source: f64,
        length: f64,
        mult: f64,
        use_true_range: bool,
        frame: &Frame,
    ) -> (f64, f64, f64) {
        let range = if use_true_range { true_range(false, frame) } else { frame.bar.high - frame.bar.low };
        let (basis, distance) = (self.basis.next(source, length), self.range.next(range, length) * mult);
        (basis, basis + distance, basis - distance)
    }

    pub fn width(&mut self, source: f64, length: f64, mult: f64, use_true_range: bool, frame: &Frame) -> f64 {
        let (basis, upper, lower) = self.bands(source, length, mult, use_true_range, frame);
        (upper - lower) / basis
    }
}

/// `ta.dmi`, Wilder's Directional Movement Index.
#[derive(Clone, Default)]
pub struct Dmi {
    high: LastValue,
    low: LastValue,
    range: Rma,
    plus: DirectionalIndicator,
    minus: DirectionalIndicator,
    adx: Rma,
}

/// One side of the DMI: +DI or -DI.
#[derive(Clone, Default)]
struct DirectionalIndicator {
    movement: Rma,
    index: LastValue,
}

impl DirectionalIndicator {
    #[inline]
    fn next(&mut self, own: f64, opposite: f64, range: f64, length: f64) -> f64 {
        let movement = self.movement.next(formulas::directional_movement(own, opposite), length);
        self.index.0 = nz(100.0 * movement / range, self.index.0);
        self.index.0
    }
}

impl Dmi {
    /// +DI, -DI and ADX.
    pub fn next(&mut self, length: f64, smoothing: f64, frame: &Frame) -> (f64, f64, f64) {
        let (up, down) = (self.high.change(frame.bar.high), -self.low.change(frame.bar.low));
        let range = self.range.next(true_range(false, frame), length);
        let (plus, minus) =
            (self.plus.next(up, down, range, length), self.minus.next(down, up, range, length));
        (plus, minus, 100.0 * self.adx.next(formulas::directional_index(plus, minus), smoothing))
    }
}

#[derive(Clone, Default)]
pub struct Supertrend {
    atr: Atr,
    bands: SupertrendBands,
}

#[derive(Clone, Default)]
pub struct SupertrendBands {
    /// TradingView keeps the first factor, although it takes a series.
    factor: LastValue,
    /// The previous call's bands, or 0 for none.
    upper: f64,
    lower: f64,
    /// Whether the previous call's line was its upper band, if it had an ATR.
    on_upper: Option<bool>,
}

impl Supertrend {
    /// The line and the direction, which is -1 in an uptrend and 1 in a downtrend.
    #[inline]
    pub fn next(&mut self, factor: f64, length: f64, frame: &Frame) -> (f64, f64) {
        let prices = [Source::Hl2.of(&frame.bar), frame.bar.close, frame.past(Source::Close, 1)];
        self.bands.next(factor, self.atr.next(length, frame), prices)
    }
}

impl SupertrendBands {
    #[inline]
    pub fn next(&mut self, factor: f64, atr: f64, [middle, close, previous_close]: [f64; 3]) -> (f64, f64) {
        if self.factor.0.is_nan() {
            self.factor.0 = factor;
        }
        let distance = self.factor.0 * atr;
        let (upper, lower) = (middle + distance, middle - distance);
        // A band starts afresh after a close beyond it. That is rare, and a branch keeps it from delaying every bar.
        if (previous_close > self.upper) | (previous_close < self.lower) {
            cold_path();
            self.upper = if previous_close > self.upper { upper } else { self.upper };
            self.lower = if previous_close < self.lower { lower } else { self.lower };
        }
        let upper = if upper < self.upper { upper } else { self.upper };
        let lower = if lower > self.lower { lower } else { self.lower };
        let rising =
            self.on_upper.is_some_and(|on_upper| if on_upper { close > upper } else { close >= lower });
        let line = if rising { lower } else { upper };
        if is_na(distance) {
            (self.upper, self.lower, self.on_upper) = (nz(upper, 0.0), nz(lower, 0.0), None);
        } else {
            (self.upper, self.lower, self.on_upper) = (upper, lower, Some(line == upper));
        }
        (line, if rising { -1.0 } else { 1.0 })
    }
}

/// `ta.sar`, Wilder's parabolic stop and reverse. A downtrend is computed as an uptrend in negated prices.
///
/// TradingView starts it from the chart's first two bars, so it stays na at a call site that misses either.
#[derive(Clone, Default)]
pub struct Sar {
    /// 1 while rising, -1 while falling, and 0 before the first trend.
    side: f64,
    stop: f64,
    extreme: f64,
    acceleration: f64,
    saw_first_bar: bool,
}

impl Sar {
    pub fn next(&mut self, start: f64, increment: f64, max: f64, frame: &Frame) -> f64 {
        let (bar, earlier) = (&frame.bar, &frame.feed.bars[..frame.index]);
        if self.side == 0.0 {
            self.saw_first_bar |= earlier.is_empty();
            let ([previous], true) = (earlier, self.saw_first_bar) else { return NA };
            self.side = if bar.close > previous.close { 1.0 } else { -1.0 };
            (self.stop, self.extreme, self.acceleration) =
                (self.trailing_price(previous), self.leading_price(bar), start);
        }
        self.stop += self.acceleration * (self.extreme - self.stop);
        if self.stop > self.trailing_price(bar) {
            self.stop = -self.extreme.max(self.leading_price(bar));
            self.side = -self.side;
            (self.extreme, self.acceleration) = (self.leading_price(bar), start);
        } else if self.leading_price(bar) > self.extreme {
            (self.extreme, self.acceleration) =
                (self.leading_price(bar), math::min(self.acceleration + increment, max));
        }
        for bar in earlier.iter().rev().take(2) {
            self.stop = math::min(self.stop, self.trailing_price(bar));
        }
        self.side * self.stop
    }

    /// The bar's high in an uptrend, or its negated low in a downtrend.
    fn leading_price(&self, bar: &Bar) -> f64 {
        if self.side > 0.0 { bar.high } else { -bar.low }
    }

    /// The bar's low in an uptrend, or its negated high in a downtrend.
    fn trailing_price(&self, bar: &Bar) -> f64 {
        if self.side > 0.0 { bar.low } else { -bar.high }
    }
}
