//! Infers the tick size from a file's prices.

use pineforge_runtime::market::Bar;

const SAMPLE_BARS: usize = 4000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct InferredTick {
    pub size: f64,
    /// Whether the prices lie on a grid. If they do not, `size` is only a typical tick for prices of their size.
    pub is_observed: bool,
}

/// Finds the fewest decimals that fit 99.9% of a sample of the prices, and then the step that the prices share.
pub fn infer_tick(bars: &[Bar], intraday: bool) -> InferredTick {
    let sample = bars.iter().step_by(bars.len().div_ceil(SAMPLE_BARS).max(1));
    let prices: Vec<f64> =
        sample.flat_map(|bar| [bar.open, bar.high, bar.low, bar.close].map(f64::abs)).collect();
    let low = low_price(&prices);
    let grid = (0..=12).find(|&decimals| are_mostly_on_grid(prices.iter(), scale(decimals), 0.999));
    match grid {
        // Shares are quoted in cents, but some trades print between them.
        Some(3 | 4) if low >= 1.0 && is_quoted_in_cents(&prices) => {
            InferredTick { size: 0.01, is_observed: true }
        }
        Some(decimals) if !looks_adjusted(decimals, low, intraday) => {
            InferredTick { size: common_step(&prices, scale(decimals)) / scale(decimals), is_observed: true }
        }
        _ => {
            let decimals =
                if low >= 10.0 { 2 } else { (5..12).find(|&d| low * scale(d) >= 1e4).unwrap_or(12) };
            InferredTick { size: 1.0 / scale(decimals), is_observed: false }
        }
    }
}

/// Infers a share's tick size, from its latest bars if need be. Adjusting for splits and dividends takes the
/// earlier prices off the grid, but not the latest.
pub fn infer_share_tick(bars: &[Bar], intraday: bool) -> InferredTick {
    let (overall, is_penny_stock) = (infer_tick(bars, intraday), bars[bars.len() - 1].close < 1.0);
    if overall.is_observed && overall.size >= 0.01 {
        return overall;
    }
    let latest = [250, 60, 15].map(|count| infer_tick(&bars[bars.len().saturating_sub(count)..], intraday));
    let finest = if is_penny_stock { 0.0001 } else { 0.001 };
    let on_grid = latest.into_iter().find(|tick| tick.is_observed && tick.size >= finest);
    on_grid.unwrap_or(if is_penny_stock { overall } else { InferredTick { size: 0.01, is_observed: false } })
}

fn scale(decimals: u32) -> f64 {
    10_u64.pow(decimals) as f64
}

/// Returns the tenth percentile of the positive prices, or 1 if there are none.
fn low_price(prices: &[f64]) -> f64 {
    let mut positive: Vec<f64> = prices.iter().copied().filter(|&price| price > 0.0).collect();
    let tenth = positive.len() / 10;
    if positive.is_empty() { 1.0 } else { *positive.select_nth_unstable_by(tenth, f64::total_cmp).1 }
}

/// Whether `price` is a multiple of `1 / scale`, or was before it went through single precision and
/// was perhaps printed with six decimals.
fn is_on_grid(price: f64, scale: f64) -> bool {
    let steps = price * scale;
    // 1.2e-7 is the relative precision of an `f32`, and 5e-7 is half of the sixth decimal. Noise of a quarter step
    // or more would let most prices pass, so only the error of an `f64` is allowed then.
    let noise = (price * 1.2e-7 + if price >= 1.0 { 5e-7 } else { 0.0 }) * scale;
    (steps - steps.round()).abs() <= if noise < 0.25 { noise } else { steps * 1e-14 }
}

/// Whether at least `share` of the prices are on the grid.
fn are_mostly_on_grid<'a>(prices: impl ExactSizeIterator<Item = &'a f64>, scale: f64, share: f64) -> bool {
    let allowed = (prices.len() as f64 * (1.0 - share)) as usize;
    prices.filter(|&&price| !is_on_grid(price, scale)).nth(allowed).is_none()
}

/// Whether 70% of all prices and 95% of the closes, which are every fourth price, are in whole cents.
fn is_quoted_in_cents(prices: &[f64]) -> bool {
    are_mostly_on_grid(prices.iter(), 100.0, 0.7)
        && are_mostly_on_grid(prices.iter().skip(3).step_by(4), 100.0, 0.95)
}

/// Whether the prices have more digits than any market quotes, as they do after adjusting for splits and dividends.
fn looks_adjusted(decimals: u32, low: f64, intraday: bool) -> bool {
    let digits_in_excess = decimals > 4 && low * scale(decimals) >= 1e7;
    digits_in_excess || (!intraday && decimals >= 4 && low >= 20.0)
}

/// Returns the number of units of the last decimal in a tick, such as 25 for quarters.
fn common_step(prices: &[f64], scale: f64) -> f64 {
    let mut changes = prices.windows(2).filter(|pair| pair[0] != pair[1]);
    // Among a few prices, a common step may be chance.
    if changes.nth(20).is_none() {
        return 1.0;
    }
    // The powers of five are the binary fractions, from 1/128 (0.0078125) up to 1/2.
    let steps = [78_125.0, 15_625.0, 3125.0, 625.0, 125.0, 25.0, 5.0, 2.0];
    let divides_all = |&step: &f64| prices.iter().all(|price| (price * scale).round() % step == 0.0);
    steps.into_iter().find(divides_all).unwrap_or(1.0)
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Infers the tick of random prices above `start`, on a grid of `units / scale`, that have gone through
    /// `store`.
    fn infer(start: f64, units: u64, scale: f64, store: impl Fn(f64) -> f64) -> InferredTick {
        let mut random = fastrand::Rng::with_seed(units);
        let first = (start * scale) as u64 / units;
        let mut price = || store(((first + random.u64(0..500)) * units) as f64 / scale);
        let bar =
            |time| Bar { time, open: price(), high: price(), low: price(), close: price(), volume: 0.0 };
        infer_tick(&(0..60).map(bar).collect::<Vec<_>>(), false)
    }

    #[test]
    fn finds_the_grid() {
        for (start, units, scale, size) in [
            (95_000.0, 1, 100.0, 0.01),
            (5000.0, 25, 100.0, 0.25),
            (70.0, 25, 1000.0, 0.025),
            (1.1, 1, 1e5, 0.00001),
            (0.00001, 1, 1e8, 1e-8),
            (30_000.0, 5, 1.0, 5.0),
        ] {
            assert_eq!(infer(start, units, scale, |price| price), InferredTick { size, is_observed: true });
        }
    }

    #[test]
    fn finds_the_grid_of_single_precision_prices() {
        let single = |price: f64| f64::from(price as f32);
        let printed = |price: f64| (single(price) * 1e6).round() / 1e6;
        assert_eq!(infer(1277.0, 1, 100.0, single), InferredTick { size: 0.01, is_observed: true });
        assert_eq!(infer(3.0, 1, 100.0, printed), InferredTick { size: 0.01, is_observed: true });
        assert_eq!(infer(1.1, 1, 1e5, single), InferredTick { size: 0.00001, is_observed: true });
    }

    #[test]
    fn falls_back_for_adjusted_prices() {
        let cents = InferredTick { size: 0.01, is_observed: false };
        assert_eq!(infer(250.0, 1, 100.0, |price| price * 0.245_678_912_3), cents);
        assert_eq!(infer(250.0, 1, 100.0, |price| (price * 2456.789).round() / 1e4), cents);
    }
}
