//! The standard indicators on the last closed bar, computed by the runtime's `ta`.

use std::sync::Arc;

use pineforge_runtime::market::{Bar, Frame, Source};
use pineforge_runtime::ta::{Atr, Bollinger, Dmi, Ema, Fixed, Macd, Rsi, Vwap};
use serde::Serialize;

use super::closed_bars::{ClosedBars, rounded};

/// The number of bars that indicators run over. After that many, the starting value of the slowest average, the
/// 200-bar EMA, has a weight of two billionths.
pub const WARM_UP: usize = 2000;
const EMA_LENGTHS: [f64; 4] = [9.0, 20.0, 50.0, 200.0];

/// The indicators' last values. Each is NaN, and so null in JSON, until there are enough bars for it.
#[derive(Debug, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Indicators {
    pub rsi: f64,
    pub macd: f64,
    pub macd_signal: f64,
    pub macd_histogram: f64,
    pub ema9: f64,
    pub ema20: f64,
    pub ema50: f64,
    pub ema200: f64,
    pub bollinger_basis: f64,
    pub bollinger_upper: f64,
    pub bollinger_lower: f64,
    pub atr: f64,
    pub adx: f64,
    pub plus_di: f64,
    pub minus_di: f64,
    pub vwap: f64,
}

/// The 14-bar ATR and directional movement, which both the regime and the indicators use.
pub struct AtrAndDmi {
    /// The ATR of each bar up to the last, starting from the first bar that has one.
    pub atrs: Vec<f64>,
    pub plus_di: f64,
    pub minus_di: f64,
    pub adx: f64,
}

impl AtrAndDmi {
    pub fn new(chart: &ClosedBars) -> Self {
        let (mut atr, mut dmi, unit) = (Atr::default(), Dmi::default(), chart.price_unit());
        let mut atrs = Vec::new();
        let directional = run_on_bars(chart, chart.tail(WARM_UP), |frame| {
            atrs.push(atr.next(14.0, frame) * unit);
            dmi.next(14.0, 14.0, frame)
        });
        atrs.retain(|atr| !atr.is_nan());
        let (plus_di, minus_di, adx) = directional;
        Self { atrs, plus_di, minus_di, adx }
    }

    pub fn atr(&self) -> f64 {
        self.atrs.last().copied().unwrap_or(f64::NAN)
    }
}

pub fn indicators(chart: &ClosedBars, atr_dmi: &AtrAndDmi, warnings: &mut Vec<String>) -> Indicators {
    let (mut rsi, mut macd, mut bollinger) = (Rsi::default(), Macd::default(), Bollinger::default());
    let mut emas = EMA_LENGTHS.map(|length| (Ema::default(), length));
    let (rsi, (line, signal, histogram), (basis, upper, lower), emas) =
        run_on_bars(chart, chart.tail(WARM_UP), |frame| {
            let close = frame.bar.close;
            (
                rsi.next(close, 14.0),
                macd.next(close, 12.0, 26.0, 9.0),
                bollinger.bands(close, Fixed(20.0), 2.0),
                emas.each_mut().map(|(ema, length)| ema.next(close, *length)),
            )
        });
    if chart.bars.len() < 200 {
        warnings.push(chart.too_few_bars_warning("every indicator", 200));
    }
    let vwap = vwap(chart).unwrap_or_else(|cause| {
        warnings.push(format!("no VWAP: {cause}"));
        f64::NAN
    });
    let price = |units: f64| chart.round_price(units * chart.price_unit());
    let [ema9, ema20, ema50, ema200] = emas.map(price);
    Indicators {
        rsi: rounded(rsi, 2),
        macd: price(line),
        macd_signal: price(signal),
        macd_histogram: price(histogram),
        ema9,
        ema20,
        ema50,
        ema200,
        bollinger_basis: price(basis),
        bollinger_upper: price(upper),
        bollinger_lower: price(lower),
        atr: chart.round_price(atr_dmi.atr()),
        adx: rounded(atr_dmi.adx, 2),
        plus_di: rounded(atr_dmi.plus_di, 2),
        minus_di: rounded(atr_dmi.minus_di, 2),
        vwap: price(vwap),
    }
}

/// Returns the VWAP since the trading day began, like `ta.vwap(hlc3)`, in [`ClosedBars::price_unit`]s.
fn vwap(chart: &ClosedBars) -> Result<f64, &'static str> {
    let mut today = chart.tail(1);
    if chart.timeframe.is_intraday() {
        let day = chart.calendar.trading_day(chart.last().time);
        if chart.bars[0].time > chart.calendar.day_open(day) {
            return Err("the bars start after the trading day did");
        }
        let start = chart.calendar.day_start(day).min(chart.last().time);
        today = &chart.bars[chart.bars.partition_point(|bar| bar.time < start)..];
    }
    let mut vwap = Vwap::default();
    let value =
        run_on_bars(chart, today, |frame| vwap.next(Source::Hlc3.of(&frame.bar), frame.index == 0, frame));
    if value.is_nan() { Err("the bars have no volume") } else { Ok(value) }
}

/// Calls `step` on each of `bars`, with prices in [`ClosedBars::price_unit`]s, and returns its last result.
fn run_on_bars<T>(chart: &ClosedBars, bars: &[Bar], mut step: impl FnMut(&Frame) -> T) -> T {
    let unit = chart.price_unit();
    let in_units = |bar: &Bar| Bar {
        open: bar.open / unit,
        high: bar.high / unit,
        low: bar.low / unit,
        close: bar.close / unit,
        ..*bar
    };
    let mut frame = Frame::new(Arc::new(chart.feed(bars.iter().map(in_units).collect())));
    (1..bars.len()).fold(step(&frame), |_, index| {
        frame.move_to(index);
        step(&frame)
    })
}
