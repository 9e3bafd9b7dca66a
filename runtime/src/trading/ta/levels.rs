//! `ta.pivot_point_levels`: support and resistance from the prices of a period.

use crate::base::heap::Heap;
use crate::base::market::Bar;
use crate::base::value::{Array, NA, Str, Value};

#[derive(Clone, Default)]
pub struct PivotLevels {
    /// The current period, merged into one bar.
    running: Option<Bar>,
    /// The previous period, merged into one bar.
    completed: Option<Bar>,
}

impl PivotLevels {
    /// `[P, R1, S1, .. R5, S5]`, with na for the levels that `kind` lacks.
    pub fn next(&mut self, kind: Str, anchor: bool, developing: bool, bar: Bar, heap: &mut Heap) -> Array {
        if anchor {
            self.completed = self.running.take();
        }
        let running = self.running.get_or_insert(bar);
        running.high = running.high.max(bar.high);
        running.low = running.low.min(bar.low);
        running.close = bar.close;

        let kind = heap.text(kind);
        if developing && kind == "Woodie" {
            fail!("Woodie pivot levels cannot be `developing`: they need the next period's open");
        }
        let unknown = Bar { open: NA, high: NA, low: NA, close: NA, ..bar };
        let period = if developing { *running } else { self.completed.unwrap_or(unknown) };
        let levels = levels(kind, period, running.open);
        heap.new_array(&levels.map(Value::from))
    }
}

fn levels(kind: &str, Bar { open, high, low, close, .. }: Bar, next_open: f64) -> [f64; 11] {
    let range = high - low;
    let typical = (high + low + close) / 3.0;
    let mirrored = |pivot: f64| [2.0 * pivot - low, 2.0 * pivot - high];
    let around = |centre: f64, distance: f64| [centre + distance, centre - distance];
    match kind {
        "Traditional" => {
            let outer = |k: f64| [k * typical + (high - k * low), k * typical - (k * high - low)];
            level_array(
                typical,
                &[mirrored(typical), around(typical, range), outer(2.0), outer(3.0), outer(4.0)],
            )
        }
        "Classic" => {
            let outer = |k: f64| around(typical, k * range);
            level_array(typical, &[mirrored(typical), outer(1.0), outer(2.0), outer(3.0)])
        }
        "Fibonacci" => level_array(typical, &[0.382, 0.618, 1.0].map(|k| around(typical, k * range))),
        "Woodie" => {
            let pivot = (high + low + 2.0 * next_open) / 4.0;
            let third = [high + 2.0 * (pivot - low), low - 2.0 * (high - pivot)];
            let fourth = [third[0] + range, third[1] - range];
            level_array(pivot, &[mirrored(pivot), around(pivot, range), third, fourth])
        }
        "DM" => {
            let total = if close > open {
                2.0 * high + low + close
            } else if close < open {
                high + 2.0 * low + close
            } else {
                high + low + 2.0 * close
            };
            level_array(total / 4.0, &[mirrored(total / 4.0)])
        }
        "Camarilla" => {
            let [first, second, third, fourth] =
                [12.0, 6.0, 4.0, 2.0].map(|k| around(close, 1.1 * range / k));
            let top = high / low * close;
            level_array(typical, &[first, second, third, fourth, [top, 2.0 * close - top]])
        }
        _ => fail!(
            "there are no {kind:?} pivot levels: use Traditional, Fibonacci, Woodie, Classic, DM or Camarilla"
        ),
    }
}

/// The pivot, then each pair of resistance and support.
fn level_array(pivot: f64, pairs: &[[f64; 2]]) -> [f64; 11] {
    let mut levels = [NA; 11];
    levels[0] = pivot;
    levels[1..=2 * pairs.len()].copy_from_slice(pairs.as_flattened());
    levels
}
