//! Statistics of arrays. They skip na elements, except for the percentiles, in which na elements count.

use crate::base::ops;
use crate::base::value::{Array, NA, Value, ValueKind};
use crate::script::collections::index::{self, NegativeIndex, to_number};
use crate::script::collections::summary::{self, numbers, select_nth};
use crate::script::context::Context;

pub fn sum(array: Array, cx: &mut Context) -> f64 {
    summary::sum_and_count(cx.heap.items(array, "array.sum")).0
}

pub fn avg(array: Array, cx: &mut Context) -> f64 {
    summary::mean(cx.heap.items(array, "array.avg"))
}

pub fn min(array: Array, nth: f64, cx: &mut Context) -> f64 {
    if nth == 0.0 {
        summary::min(cx.heap.items(array, "array.min"))
    } else {
        nth_extreme(array, nth, 1.0, "array.min", cx)
    }
}

pub fn max(array: Array, nth: f64, cx: &mut Context) -> f64 {
    if nth == 0.0 {
        summary::max(cx.heap.items(array, "array.max"))
    } else {
        nth_extreme(array, nth, -1.0, "array.max", cx)
    }
}

/// The `nth` smallest number or, with a negative `sign`, the `nth` largest.
fn nth_extreme(array: Array, nth: f64, sign: f64, function: &str, cx: &mut Context) -> f64 {
    let rank = index::count(nth, function, "nth");
    cx.heap.with_scratch(|heap, scratch| {
        scratch.extend(numbers(heap.items(array, function)).map(|number| Value::from(sign * number)));
        sign * select_nth(scratch, rank)
    })
}

pub fn range(array: Array, cx: &mut Context) -> f64 {
    let items = cx.heap.items(array, "array.range");
    summary::max(items) - summary::min(items)
}

pub fn median(array: Array, cx: &mut Context) -> f64 {
    cx.heap.with_scratch(|heap, scratch| summary::median(heap.items(array, "array.median"), scratch))
}

pub fn mode(array: Array, cx: &mut Context) -> f64 {
    cx.heap.with_scratch(|heap, scratch| summary::mode(heap.items(array, "array.mode"), scratch))
}

pub fn variance(array: Array, biased: bool, cx: &mut Context) -> f64 {
    variance_of(cx.heap.items(array, "array.variance"), biased)
}

pub fn stdev(array: Array, biased: bool, cx: &mut Context) -> f64 {
    variance_of(cx.heap.items(array, "array.stdev"), biased).sqrt()
}

/// The variance by the one-pass sum-of-squares formula, whose rounding errors TradingView's results show.
fn variance_of(items: &[Value], biased: bool) -> f64 {
    let (sum, squares, count) = numbers(items)
        .fold((0.0, 0.0, 0.0), |(sum, squares, count), x| (sum + x, squares + x * x, count + 1.0));
    let mean = sum / count;
    let variance = if biased {
        squares / count - mean * mean
    } else {
        squares / (count - 1.0) - sum * mean / (count - 1.0)
    };
    if variance < 0.0 { 0.0 } else { variance }
}

pub fn covariance(first: Array, second: Array, biased: bool, cx: &mut Context) -> f64 {
    const NAME: &str = "array.covariance";
    let (xs, ys) = (cx.heap.items(first, NAME), cx.heap.items(second, NAME));
    if xs.len() != ys.len() {
        fail!("{NAME}: the arrays must have the same size, but have sizes {} and {}", xs.len(), ys.len());
    }
    let pairs = xs.iter().zip(ys).map(|(&x, &y)| (f64::from(x), f64::from(y)));
    let pairs = pairs.filter(|(x, y)| x.is_finite() && y.is_finite());
    let (sum_x, sum_y, count) = pairs
        .clone()
        .fold((0.0, 0.0, 0.0), |(sum_x, sum_y, count), (x, y)| (sum_x + x, sum_y + y, count + 1.0));
    if count == 0.0 {
        return NA;
    }
    let (mean_x, mean_y) = (sum_x / count, sum_y / count);
    pairs.fold(0.0, |sum, (x, y)| sum + (x - mean_x) * (y - mean_y))
        / if biased { count } else { count - 1.0 }
}

pub fn standardize(array: Array, cx: &mut Context) -> Array {
    cx.heap.build_array(|heap, values| {
        let items = heap.items(array, "array.standardize");
        let (mean, deviation) = (summary::mean(items), variance_of(items, true).sqrt());
        values.extend(items.iter().map(|&item| Value::from((f64::from(item) - mean) / deviation)));
    })
}

pub fn abs(array: Array, cx: &mut Context) -> Array {
    cx.heap.build_array(|heap, values| {
        values.extend(heap.items(array, "array.abs").iter().map(|&item| Value::from(f64::from(item).abs())));
    })
}

pub fn percentrank(array: Array, index: f64, cx: &mut Context) -> f64 {
    const NAME: &str = "array.percentrank";
    let items = cx.heap.items(array, NAME);
    let Some(index) = index::whole(index).filter(|_| !items.is_empty()) else { return NA };
    let item = f64::from(items[index::element(index, items.len(), NegativeIndex::Fails, NAME)]);
    if ops::is_na(item) {
        return NA;
    }
    let at_most = items.iter().filter(|&&other| ops::le(other.into(), item)).count();
    100.0 * to_number(at_most - 1) / to_number(items.len() - 1)
}

pub fn percentile_nearest_rank(array: Array, percentage: f64, cx: &mut Context) -> f64 {
    percentile(array, percentage, "array.percentile_nearest_rank", cx, |items, size| {
        // `max` turns an na percentage into the first rank.
        select_nth(items, (percentage * size / 100.0).ceil().max(1.0).min(size) as usize - 1)
    })
}

pub fn percentile_linear_interpolation(array: Array, percentage: f64, cx: &mut Context) -> f64 {
    percentile(array, percentage, "array.percentile_linear_interpolation", cx, |items, size| {
        let position = (size * percentage / 100.0 + 0.5).clamp(1.0, size);
        let (rank, fraction) = (position as usize, position - position.floor());
        if fraction == 0.0 {
            select_nth(items, rank - 1)
        } else if fraction.is_nan() || items.iter().any(|item| item.is_na()) {
            NA
        } else {
            select_nth(items, rank - 1) * (1.0 - fraction) + select_nth(&mut items[rank..], 0) * fraction
        }
    })
}

/// Checks `percentage`, and calls `pick` with a copy of the elements and their count. An empty array gives na.
fn percentile(
    array: Array,
    percentage: f64,
    function: &str,
    cx: &mut Context,
    pick: impl FnOnce(&mut [Value], f64) -> f64,
) -> f64 {
    if !ops::is_na(percentage) && !(0.0..=100.0).contains(&percentage) {
        fail!("{function}: the percentage must be from 0 to 100, but is {percentage}");
    }
    cx.heap.with_scratch(|heap, items| {
        items.extend_from_slice(heap.items(array, function));
        let size = to_number(items.len());
        if items.is_empty() { NA } else { pick(items, size) }
    })
}

pub fn every(array: Array, cx: &mut Context) -> bool {
    let items = cx.heap.items(array, "array.every");
    !items.is_empty() && items.iter().all(is_true)
}

pub fn some(array: Array, cx: &mut Context) -> bool {
    cx.heap.items(array, "array.some").iter().any(is_true)
}

fn is_true(&item: &Value) -> bool {
    if item.kind() == ValueKind::Number { ops::truthy(item.into()) } else { item.into() }
}
