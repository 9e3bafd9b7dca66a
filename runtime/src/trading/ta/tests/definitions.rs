//! Checks each indicator against a slow, obvious definition that reads all of its calls so far.

use super::*;
use crate::base::ops::nz;

/// Checks `next` against `defined` on every seed. `defined` takes the calls so far and the current length,
/// and returns the result of the last call.
#[track_caller]
fn check<T: Default>(
    next: impl Fn(&mut T, f64, Length, &Frame) -> f64,
    defined: impl Fn(&[IndicatorCall], usize) -> f64,
) {
    for seed in SEEDS {
        let calls = &synthetic_calls(seed)[..200];
        let expected: Vec<f64> =
            (0..calls.len()).map(|at| defined(&calls[..=at], calls[at].length.bars())).collect();
        assert_same(&run(calls, &next), &expected);
    }
}

fn sources(calls: &[IndicatorCall]) -> Vec<f64> {
    calls.iter().map(|call| call.source).collect()
}

fn numbers(calls: &[IndicatorCall]) -> Vec<f64> {
    sources(calls).into_iter().filter(|source| !source.is_nan()).collect()
}

fn with_last(n: usize, inputs: &[f64], result: impl FnOnce(Vec<f64>) -> f64) -> f64 {
    inputs.len().checked_sub(n).map_or(NA, |start| result(inputs[start..].to_vec()))
}

fn sorted(mut window: Vec<f64>) -> Vec<f64> {
    window.sort_by(f64::total_cmp);
    window
}

fn weighted(window: &[f64], weight: impl Fn(f64) -> f64) -> f64 {
    window.iter().zip(0..).map(|(input, position)| weight(f64::from(position)) * input).sum()
}

/// One input a bar, where a skipped bar repeats the last.
fn repeated(calls: &[IndicatorCall]) -> Vec<f64> {
    let mut inputs: Vec<f64> = Vec::new();
    for call in calls {
        inputs.resize(call.bar, inputs.last().copied().unwrap_or(NA));
        inputs.push(call.source);
    }
    inputs
}

/// The last `n` bars' inputs, as `ta.highest`, `ta.linreg` and `ta.rci` read them.
fn ring_window(calls: &[IndicatorCall], n: usize) -> Vec<f64> {
    let last = calls[calls.len() - 1];
    let bars = (last.bar + 1).saturating_sub(n)..=last.bar;
    if matches!(last.length, Varying(_)) {
        return repeated(calls)[bars].to_vec();
    }
    let mut ring = vec![0.0; n + 1];
    calls.iter().for_each(|call| ring[call.bar % (n + 1)] = call.source);
    bars.map(|bar| ring[bar % (n + 1)]).collect()
}

#[test]
fn the_rolling_sum_is_compensated_step_by_step() {
    for calls in SEEDS.map(synthetic_calls) {
        let (mut total, mut c, mut old_length) = (0.0_f64, 0.0_f64, 0);
        let add = |total: &mut f64, c: &mut f64, value: f64| {
            let (y, t) = (value - *c, *total + (value - *c));
            (*c, *total) = ((t - *total) - y, t);
            y
        };
        // Inputs and their terms, newest first.
        let mut summands: Vec<(f64, f64)> = Vec::new();
        let result = |&IndicatorCall { source: x, length, .. }: &IndicatorCall| {
            let n = length.bars();
            for &(surplus, _) in summands.iter().take(old_length).skip(n).rev() {
                add(&mut total, &mut c, -surplus);
            }
            for &(lacking, _) in summands.iter().take(n).skip(old_length) {
                add(&mut total, &mut c, lacking);
            }
            if c != 0.0 && x != 0.0 && c.abs() - ((x + c.abs()) - x) > 0.0 {
                summands.insert(0, (x, x));
                (total, c) = (summands.iter().take(n).map(|entry| entry.0).sum(), 0.0);
            } else if !x.is_nan() {
                summands.get(n - 1).map(|leaving| add(&mut total, &mut c, -leaving.1));
                summands.insert(0, (x, add(&mut total, &mut c, x)));
            }
            old_length = n;
            if summands.len() >= n { total } else { NA }
        };
        let expected: Vec<f64> = calls.iter().map(result).collect();
        assert_same(&run(&calls, |sum: &mut Sum, x, length, _| sum.next(x, length)), &expected);
    }
}

#[test]
fn wma_is_summed_oldest_first() {
    check(Wma::next, |calls, n| {
        let mut inputs = repeated(calls);
        for at in 1..inputs.len() {
            inputs[at] = if inputs[at].is_nan() { inputs[at - 1] } else { inputs[at] };
        }
        let average =
            with_last(n, &inputs, |window| weighted(&window, |at| at + 1.0) / (n * (n + 1) / 2) as f64);
        if calls[calls.len() - 1].source.is_nan() { NA } else { average }
    });
}

#[test]
fn swma_counts_bars() {
    check(
        |swma: &mut Swma, x, _, frame| swma.next(x, frame),
        |calls, _| with_last(4, &repeated(calls), |x| (x[3] + 2.0 * x[2] + 2.0 * x[1] + x[0]) / 6.0),
    );
}

#[test]
fn alma_is_summed_with_normalised_weights() {
    check(
        |alma: &mut Alma, x, length, frame| alma.next(x, length, 0.85, 6.0, true, frame),
        |calls, n| {
            let (m, s) = ((0.85 * (n - 1) as f64).floor(), n as f64 / 6.0);
            let height = |at: f64| libm::exp(-((at - m) * (at - m)) / (2.0 * s * s));
            let total = weighted(&vec![1.0; n], height);
            with_last(n, &repeated(calls), |window| weighted(&window, |at| height(at) / total))
        },
    );
}

#[test]
fn dev_and_cog_total_the_last_calls_but_weigh_the_last_bars() {
    let total = |calls: &[IndicatorCall]| {
        run(calls, |sum: &mut Sum, x, length, _| sum.next(x, length))[calls.len() - 1]
    };
    check(Deviation::next, |calls, n| {
        let mean = total(calls) / n as f64;
        with_last(n, &repeated(calls), |x| x.iter().rev().map(|x| (x - mean).abs()).sum::<f64>() / n as f64)
    });
    check(Cog::next, |calls, n| {
        let moment = |x: Vec<f64>| weighted(&Vec::from_iter(x.into_iter().rev()), |age| age + 1.0);
        -with_last(n, &repeated(calls), moment) / total(calls)
    });
}

#[test]
fn linreg_is_least_squares_on_its_ring() {
    check(
        |linreg: &mut Linreg, x, length, frame| linreg.next(x, length, 2.0, frame),
        |calls, length| {
            // One bar defines no line, so the last line fitted is kept.
            let is_fitted = |call: &IndicatorCall| (2..=call.bar + 1).contains(&call.length.bars());
            let fitted = if length == 1 { calls.iter().rposition(is_fitted) } else { Some(calls.len() - 1) };
            let Some(calls) = fitted.map(|last| &calls[..=last]) else { return NA };
            let bars = calls[calls.len() - 1].length.bars();
            with_last(bars, &ring_window(calls, bars), |y| {
                let (n, ones) = (bars as f64, vec![1.0; bars]);
                let (t, tt) = (weighted(&ones, |at| at + 1.0), weighted(&ones, |at| (at + 1.0) * (at + 1.0)));
                let (y, ty) = (weighted(&y, |_| 1.0), weighted(&y, |at| at + 1.0));
                let b = (n * ty - t * y) / (n * tt - t * t);
                (y / n - b * t / n + b) + b * (length as f64 - 1.0 - 2.0)
            })
        },
    );
}

#[test]
fn the_highest_is_remembered_until_it_is_beaten_or_leaves() {
    for mut calls in SEEDS.map(synthetic_calls) {
        // As in a loop, some calls share a bar.
        (50..calls.len()).step_by(70).for_each(|at| calls[at].bar = calls[at - 1].bar);
        let (mut highest, mut highest_bar, mut last_n) = (NA, 0, 0);
        let result = |(at, &IndicatorCall { bar, source, length }): (usize, &IndicatorCall)| {
            let n = length.bars();
            if highest.is_nan() || source > highest && n <= last_n {
                (highest, highest_bar) = (source, bar);
            } else if source.is_nan() || n > last_n || bar - highest_bar >= n {
                let window = ring_window(&calls[..=at], n);
                let since_na = window.rsplit(|input| input.is_nan()).next().unwrap();
                highest = since_na.iter().copied().fold(NA, f64::max);
                highest_bar = since_na
                    .iter()
                    .position(|&x| x == highest)
                    .map_or(bar, |at| bar + 1 + at - since_na.len());
            }
            last_n = n;
            if bar + 1 >= n { (highest, highest_bar as f64 - bar as f64) } else { (NA, NA) }
        };
        let (values, offsets): (Vec<f64>, Vec<f64>) = calls.iter().enumerate().map(result).unzip();
        assert_same(&run(&calls, Highest::highest), &values);
        assert_same(
            &run(&calls, |state: &mut Highest, x, length, frame| -state.lowest(-x, length, frame)),
            &values,
        );
        assert_same(&run(&calls, WindowExtreme::highest_offset), &offsets);
    }
}

#[test]
fn stoch_counts_bars_and_repeats_its_last_result_instead_of_na() {
    for calls in SEEDS.map(synthetic_calls) {
        let mut last = NA;
        let result = |(at, call): (usize, &IndicatorCall)| {
            let place = with_last(call.length.bars(), &repeated(&calls[..=at]), |window| {
                let since_na = window.rsplit(|input| input.is_nan()).next().unwrap().iter().copied();
                let (top, bottom) = (since_na.clone().fold(NA, f64::max), since_na.fold(NA, f64::min));
                100.0 * (call.source - bottom) / (top - bottom)
            });
            last = if place.is_nan() { last } else { place };
            last
        };
        let expected: Vec<f64> = calls.iter().enumerate().map(result).collect();
        assert_same(
            &run(&calls, |state: &mut Stochastic, x, length, frame| state.next(x, x, x, length, frame)),
            &expected,
        );
    }
}

#[test]
fn the_range_skips_na_and_its_top_is_at_least_zero() {
    let range = |window: Vec<f64>| window.iter().fold(0.0, |top: f64, &x| top.max(x)) - sorted(window)[0];
    check(
        |state: &mut Range, x, length, _| state.next(x, length),
        |calls, n| with_last(n, &numbers(calls), range),
    );
}

#[test]
fn change_counts_bars() {
    check(Change::next, |calls, n| with_last(n + 1, &repeated(calls), |window| window[n] - window[0]));
}

#[test]
fn the_median_and_mode_skip_na() {
    let median = |window: Vec<f64>| (window[(window.len() - 1) / 2] + window[window.len() / 2]) / 2.0;
    check(
        |state: &mut Sorted, x, length, _| state.median(x, length),
        |calls, n| with_last(n, &numbers(calls), |window| median(sorted(window))),
    );
    let mode = |window: Vec<f64>| {
        let count = |value: f64| window.iter().filter(|&&other| other == value).count();
        window.iter().fold(window[0], |best, &value| if count(value) > count(best) { value } else { best })
    };
    check(
        |state: &mut Sorted, x, length, _| state.mode(x, length),
        |calls, n| with_last(n, &numbers(calls), |window| mode(sorted(window))),
    );
}

#[test]
fn percentiles_leave_na_where_it_arrived() {
    let listed = |inputs: &[f64], n: usize| {
        let mut list: Vec<f64> = Vec::new();
        for (at, &input) in inputs.iter().enumerate() {
            if let Some(leaving) = at.checked_sub(n).map(|at| inputs[at].to_bits()) {
                list.remove(list.iter().position(|item| item.to_bits() == leaving).unwrap());
            }
            list.insert(list.iter().position(|&item| item > input).unwrap_or(list.len()), input);
        }
        list
    };
    check(
        |state: &mut Sorted, x, _, _| state.nearest_rank(x, 7.0, 70.0),
        |calls, _| with_last(7, &listed(&sources(calls), 7), |list| list[4]),
    );
    check(
        |state: &mut Sorted, x, length, _| state.nearest_rank(nz(x, 0.0), length.value(), 80.0),
        |calls, n| {
            let inputs: Vec<f64> = calls.iter().map(|call| nz(call.source, 0.0)).collect();
            with_last(n, &inputs, |window| sorted(window)[(80 * n).div_ceil(100) - 1])
        },
    );
}

#[test]
fn percentrank_counts_the_previous_bars() {
    let rank = |window: Vec<f64>| {
        let (x, earlier) = window.split_last().unwrap();
        100.0 * earlier.iter().filter(|&input| input <= x).count() as f64 / earlier.len() as f64
    };
    check(PercentRank::next, |calls, n| with_last(n + 1, &repeated(calls), rank));
}

#[test]
fn rci_correlates_average_ranks_with_time() {
    let rci = |window: &[f64]| {
        let n = window.len() as f64;
        let count = |keep: &dyn Fn(f64) -> bool| window.iter().filter(|&&other| keep(other)).count() as f64;
        let rank = |&x: &f64| count(&|other| other < x) + (count(&|other| other == x) - 1.0) / 2.0 + 0.0 * x;
        let (ranks, mean): (Vec<f64>, _) = (window.iter().map(rank).collect(), (n - 1.0) / 2.0);
        let stdev =
            |ranks: &[f64]| (ranks.iter().map(|rank| rank * rank).sum::<f64>() / n - mean * mean).sqrt();
        let covariance = weighted(&ranks, |at| at - mean) / n;
        100.0 * covariance / (stdev(&ranks) * stdev(&[0.0, 1.0, 2.0, 3.0, 4.0, 5.0]))
    };
    check(
        |state: &mut Rci, x, _, frame| state.next(x, 6.0, frame),
        |calls, _| {
            let fixed: Vec<IndicatorCall> =
                calls.iter().map(|&call| IndicatorCall { length: Fixed(6.0), ..call }).collect();
            if calls[calls.len() - 1].bar < 6 { NA } else { rci(&ring_window(&fixed, 6)) }
        },
    );
}

#[test]
fn a_pivot_allows_ties_on_its_left_only_and_looks_no_further_than_an_na() {
    let pivot = |window: Vec<f64>| {
        let at = window.len() - 3;
        let mut left = window[..at].iter().rev().take_while(|x| !x.is_nan());
        let mut right = window[at + 1..].iter().take_while(|x| !x.is_nan());
        if left.all(|&x| x <= window[at]) && right.all(|&x| x < window[at]) { window[at] } else { NA }
    };
    check(
        |state: &mut Pivot, x, left, frame| -state.low(-x, left, Fixed(2.0), frame),
        |calls, n| with_last(n + 3, &repeated(calls)[calls[0].bar..], pivot),
    );
}
