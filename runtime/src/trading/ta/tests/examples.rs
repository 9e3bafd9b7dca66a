//! Worked examples of each indicator's rules.

use super::*;
use crate::base::failure::catch;
use crate::base::heap::Heap;
use crate::base::value::{NaBool, Value};

/// The results of calling `next` once for each of `sources`.
fn on<T: Default>(sources: &[f64], mut next: impl FnMut(&mut T, f64) -> f64) -> Vec<f64> {
    let mut state = T::default();
    sources.iter().map(|&source| next(&mut state, source)).collect()
}

/// Like [`on`], for an indicator that counts bars.
fn on_each_bar<T: Default>(sources: &[f64], mut next: impl FnMut(&mut T, f64, &Frame) -> f64) -> Vec<f64> {
    let call = |(bar, &source)| IndicatorCall { bar, source, length: Fixed(NA) };
    let calls: Vec<IndicatorCall> = sources.iter().enumerate().map(call).collect();
    run(&calls, |state, source, _, frame| next(state, source, frame))
}

/// The results of calls on only some bars.
fn on_bars<T: Default>(
    inputs: &[(usize, f64)],
    length: Length,
    next: fn(&mut T, f64, Length, &Frame) -> f64,
) -> Vec<f64> {
    let calls: Vec<IndicatorCall> =
        inputs.iter().map(|&(bar, source)| IndicatorCall { bar, source, length }).collect();
    run(&calls, next)
}

fn on_chart<T: Default>(prices: &[[f64; 5]], mut next: impl FnMut(&mut T, &Frame) -> f64) -> Vec<f64> {
    let (mut state, mut frame) = (T::default(), chart(prices));
    let result = |bar| {
        frame.move_to(bar);
        next(&mut state, &frame)
    };
    (0..prices.len()).map(result).collect()
}

/// A rise, a gap up, a flat bar and a fall.
const PRICES: [[f64; 5]; 5] = [
    [10.0, 12.0, 8.0, 11.0, 100.0],
    [11.0, 14.0, 10.0, 13.0, 200.0],
    [16.0, 18.0, 16.0, 17.0, 100.0],
    [17.0, 17.0, 17.0, 17.0, 50.0],
    [17.0, 17.0, 5.0, 8.0, 400.0],
];

#[test]
fn each_average_has_its_own_warm_up_and_na_rule() {
    let sources = [NA, 2.0, 4.0, 6.0, f64::INFINITY, 10.0];
    assert_same(
        &on(&sources, |sma: &mut Sma, x| sma.next(x, Fixed(3.0))),
        &[NA, NA, NA, 4.0, 4.0, 20.0 / 3.0],
    );
    assert_same(&on(&sources, |ema: &mut Ema, x| ema.next(x, 3.0)), &[NA, NA, NA, 4.0, NA, 7.0]);
    assert_same(&on(&sources, |rma: &mut Rma, x| rma.next(x, 3.0)), &[NA, NA, NA, 4.0, NA, 6.0]);
    assert_same(
        &on_each_bar(&sources, |wma: &mut Wma, x, frame| wma.next(x, Fixed(3.0), frame)),
        &[NA, NA, NA, 28.0 / 6.0, NA, 8.0],
    );
    assert_same(&on_each_bar(&[6.0, 12.0, 6.0, 18.0, NA], Swma::next), &[NA, NA, NA, 10.0, NA]);
    assert_same(&on(&sources, Cum::next), &[NA, 2.0, 6.0, 12.0, NA, 22.0]);
    assert_same(&on(&sources, AllTimeExtreme::max), &[NA, 2.0, 4.0, 6.0, 6.0, 10.0]);
}

#[test]
fn a_length_of_one_or_a_little_more_gives_the_source() {
    let sources = [3.0, 1.0, 4.0, 1.0, 5.0];
    assert_same(&on(&sources, |sma: &mut Sma, x| sma.next(x, Fixed(1.75))), &sources);
    assert_same(&on(&sources, |ema: &mut Ema, x| ema.next(x, 1.75)), &sources);
    assert_same(&on(&sources, |rma: &mut Rma, x| rma.next(x, 1.75)), &sources);
    assert_same(&on_each_bar(&sources, |hma: &mut Hma, x, frame| hma.next(x, 1.75, frame)), &sources);
}

#[test]
fn a_bad_length_ends_the_run() {
    for length in [0.0, 0.9, -3.0, NA, f64::INFINITY, 1e9] {
        assert!(catch(|| Sma::default().next(1.0, Varying(length))).is_err());
        assert!(catch(|| Ema::default().next(NA, length)).is_err());
        assert!(catch(|| Highest::default().highest(1.0, Fixed(length), &chart(&[]))).is_err());
    }
    let message = catch(|| Wma::default().next(1.0, Fixed(NA), &chart(&[]))).unwrap_err();
    assert_eq!(message, "a length or count must be from 1 to 100000 here, but it is na");
}

#[test]
fn a_median_of_na_length_is_na_but_keeps_its_input() {
    let mut state = Sorted::default();
    assert!(state.median(1.0, Varying(NA)).is_nan() && state.median(9.0, Varying(NA)).is_nan());
    assert_eq!(state.median(2.0, Varying(3.0)), 2.0);
}

#[test]
fn the_hull_average_floors_its_lengths() {
    // On a straight line, wma(2) is 1/3 behind and wma(5) 4/3, so twice one less the other is 2/3 ahead.
    let line = [3.0, 6.0, 9.0, 12.0, 15.0, 18.0];
    assert_same(
        &on_each_bar(&line, |hma: &mut Hma, x, frame| hma.next(x, 5.0, frame)),
        &[NA, NA, NA, NA, NA, 19.0],
    );
}

#[test]
fn dispersion_of_a_small_window() {
    let (sources, two) = ([1.0, 5.0, 5.0], Fixed(2.0));
    assert_same(&on(&sources, |state: &mut Variance, x| state.stdev(x, two, true)), &[NA, 2.0, 0.0]);
    assert_same(&on(&sources, |state: &mut Variance, x| state.next(x, two, false)), &[NA, 8.0, 0.0]);
    assert_same(
        &on_each_bar(&sources, |state: &mut Deviation, x, frame| state.cci(x, two, frame)),
        &[NA, 2.0 / 0.03, 0.0],
    );
    assert_same(&on(&sources, |state: &mut Bollinger, x| state.width(x, two, 1.5)), &[NA, 200.0, 0.0]);
    assert_same(&on(&sources, |state: &mut Correlation, x| state.next(x, -x, two)), &[NA, -1.0, 0.0]);
}

#[test]
fn skipped_bars_leave_stale_slots_only_under_a_fixed_length() {
    let inputs = [(0, 5.0), (1, 1.0), (2, 7.0), (3, 8.0), (5, 9.0)];
    assert_same(&on_bars(&inputs, Fixed(2.0), Highest::lowest), &[NA, 1.0, 1.0, 7.0, 1.0]);
    assert_same(&on_bars(&inputs, Varying(2.0), Highest::lowest), &[NA, 1.0, 1.0, 7.0, 8.0]);
    assert_same(&on_bars(&inputs, Fixed(2.0), Change::next), &[NA, NA, 2.0, 7.0, 1.0]);
}

#[test]
fn a_late_first_call_or_one_after_an_na_starts_from_its_own_input() {
    let inputs = [(20, 5.0), (21, 7.0), (22, 4.0), (25, NA), (29, 6.0)];
    assert_same(&on_bars(&inputs, Fixed(4.0), Highest::lowest), &[5.0, 5.0, 4.0, NA, 6.0]);
    assert_same(&on_bars(&inputs, Fixed(4.0), WindowExtreme::lowest_offset), &[0.0, -1.0, 0.0, 0.0, 0.0]);
    assert_same(&on_bars(&inputs, Fixed(4.0), PercentRank::next), &[0.0, 25.0, 0.0, 0.0, 0.0]);
}

#[test]
fn na_empties_the_window_of_an_extreme() {
    let inputs = [(0, 9.0), (1, 9.0), (2, 1.0), (3, NA), (4, 2.0)];
    assert_same(&on_bars(&inputs, Fixed(3.0), Highest::highest), &[NA, NA, 9.0, NA, 2.0]);
    assert_same(&on_bars(&inputs, Fixed(3.0), WindowExtreme::highest_offset), &[NA, NA, -2.0, 0.0, 0.0]);
}

#[test]
fn oscillators_on_flat_and_one_sided_inputs() {
    let (sources, two) = ([4.0, 4.0, 4.0, 2.0, 5.0], Fixed(2.0));
    assert_same(&on(&sources, |rsi: &mut Rsi, x| rsi.next(x, 2.0)), &[NA, NA, 100.0, 0.0, 75.0]);
    assert_same(&on(&sources, |cmo: &mut Cmo, x| cmo.next(x, two)), &[NA, NA, NA, -100.0, 20.0]);
    assert_same(&on(&sources, |tsi: &mut Tsi, x| tsi.next(x, 1.0, 1.0)), &[NA, NA, NA, -1.0, 1.0]);
    assert_same(
        &on_each_bar(&sources, |cog: &mut Cog, x, frame| cog.next(x, two, frame)),
        &[NA, -1.5, -1.5, -10.0 / 6.0, -9.0 / 7.0],
    );
    assert_same(
        &on_each_bar(&sources, |state: &mut Stochastic, x, frame| state.next(3.0, x, x, two, frame))[..4],
        &[NA, NA, NA, 50.0],
    );
    assert_same(&on(&sources, |macd: &mut Macd, x| macd.next(x, 1.0, 3.0, 2.0).1)[..4], &[NA, NA, NA, -0.5]);
}

#[test]
fn an_interpolated_percentile_is_clamped_to_the_ends() {
    let last = |percentage| {
        on(&[40.0, 10.0, 30.0, 20.0], |state: &mut Sorted, x| state.interpolated(x, 4.0, percentage))[3]
    };
    assert_same(&[0.0, 25.0, 50.0, 100.0, NA].map(last), &[10.0, 15.0, 25.0, 40.0, NA]);
}

#[test]
fn an_interpolated_percentile_needs_both_neighbours() {
    let median = |state: &mut Sorted, x| state.interpolated(x, 3.0, 50.0);
    assert_same(&on(&[NA, 1.0, 2.0, NA], median), &[NA, NA, 1.0, NA]);
    assert_same(&on(&[2.0, 1.0], |state: &mut Sorted, x| state.nearest_rank(x, 2.0, NA)), &[NA, 1.0]);
}

#[test]
fn touching_and_turning_back_is_a_crossover_but_not_a_cross() {
    let gaps = [1.0, 0.0, 1.0, -1.0, NA, 1e-12];
    assert_same(
        &on(&gaps, |state: &mut Crossover, x| state.next(x, 0.0).into()),
        &[0.0, 0.0, 1.0, 0.0, 0.0, 1.0],
    );
    assert_same(
        &on(&gaps, |state: &mut Cross, x| state.next(x, 0.0).into()),
        &[0.0, 0.0, 0.0, 1.0, 0.0, 1.0],
    );
}

#[test]
fn a_streak_needs_every_step() {
    let sources = [1.0, 2.0, 3.0, 3.0 + 1e-12, 4.0, 5.0];
    assert_same(
        &on(&sources, |state: &mut Streak, x| state.rising(x, 2.0).into()),
        &[0.0, 0.0, 1.0, 0.0, 0.0, 1.0],
    );
}

#[test]
fn a_streak_ignores_steps_to_and_from_na() {
    let sources = [1.0, 2.0, NA, 0.0, 1.0, NA, 9.0, 8.0];
    assert_same(
        &on(&sources, |state: &mut Streak, x| state.rising(x, 2.0).into()),
        &[0.0, 0.0, 0.0, 0.0, 1.0, 1.0, 1.0, 0.0],
    );
}

#[test]
fn looking_back_to_a_condition() {
    let sources = [-1.0, 2.0, -3.0, NA, 5.0];
    assert_same(&on(&sources, |state: &mut BarsSince, x| state.next(x > 0.0)), &[NA, 0.0, 1.0, 2.0, 0.0]);
    let inputs: Vec<_> = sources.into_iter().enumerate().collect();
    let when_not_negative = |state: &mut ValueWhen, x: f64, occurrence, frame: &Frame| {
        state.next(x.is_nan() || x > 0.0, Value::from(x), occurrence, frame).get()
    };
    assert_same(&on_bars(&inputs, Fixed(0.0), when_not_negative), &[NA, 2.0, 2.0, NA, 5.0]);
    assert_same(&on_bars(&inputs, Fixed(2.0), when_not_negative), &[NA, NA, NA, NA, 2.0]);
    let has_changed = |state: &mut Change, x: f64, length, frame: &Frame| {
        state
            .has_changed(if x.is_nan() { NaBool::Na } else { (x > 0.0).into() }, length, frame)
            .is_true()
            .into()
    };
    assert_same(&on_bars(&inputs, Fixed(1.0), has_changed), &[0.0, 1.0, 1.0, 0.0, 0.0]);
}

#[test]
fn true_range_reads_the_charts_previous_close() {
    assert_same(&on_chart(&PRICES, |(), frame| true_range(false, frame)), &[NA, 4.0, 5.0, 0.0, 12.0]);
    assert_same(
        &on_chart(&PRICES, |atr: &mut Atr, frame| atr.next(2.0, frame)),
        &[NA, 4.0, 4.5, 2.25, 7.125],
    );
    let on_even_bars = |atr: &mut Atr, frame: &Frame| {
        if frame.index.is_multiple_of(2) { atr.next(2.0, frame) } else { NA }
    };
    assert_same(&on_chart(&PRICES, on_even_bars), &[NA, NA, 4.5, NA, 8.25]);
}

#[test]
fn trend_followers_turn_with_the_prices() {
    let line = |state: &mut Supertrend, frame: &Frame| {
        let (line, direction) = state.next(1.0 + frame.index as f64, 2.0, frame);
        line * direction
    };
    assert_same(&on_chart(&PRICES, line), &[0.0, 16.0, -12.5, -14.75, 18.125]);
    assert_same(
        &on_chart(&PRICES, |sar: &mut Sar, frame| sar.next(0.25, 0.25, 0.5, frame)),
        &[NA, 8.0, 8.0, 10.0, 18.0],
    );
    for missed in [0, 1] {
        let stop = |sar: &mut Sar, frame: &Frame| {
            if frame.index == missed { NA } else { sar.next(0.25, 0.25, 0.5, frame) }
        };
        assert_same(&on_chart(&PRICES, stop), &[NA; 5]);
    }
    let plus = on_chart(&PRICES, |dmi: &mut Dmi, frame| dmi.next(2.0, 2.0, frame).0);
    assert_same(&plus[..3], &[NA, NA, 300.0 / 4.5]);
}

#[test]
fn volume_accumulates() {
    let total = |step: fn(&Frame) -> f64| on_chart(&PRICES, |cum: &mut Cum, frame| cum.next(step(frame)));
    assert_same(&total(obv_step), &[NA, 200.0, 300.0, 300.0, -100.0]);
    assert_same(&total(accdist_step), &[50.0, 150.0, 150.0, 150.0, -50.0]);
    assert_same(&total(wad_step), &[0.0, 3.0, 7.0, 7.0, -2.0]);
    let negative = on_chart(&PRICES, |index: &mut VolumeIndex, frame| index.negative(frame));
    assert_same(&negative[..3], &[1.0, 1.0, 1.0 + 4.0 / 13.0]);
    let flow = on_chart(&PRICES, |mfi: &mut Mfi, frame| mfi.next(frame.bar.close, Fixed(2.0), frame));
    assert_same(&flow, &[NA, 100.0 - 100.0 / (1.0 + 3700.0 / 1100.0), 100.0, 100.0, 0.0]);
}

#[test]
fn vwap_waits_for_its_anchor_and_restarts_on_it() {
    let vwap =
        on_chart(&PRICES, |vwap: &mut Vwap, frame| vwap.next(frame.bar.close, frame.index % 2 == 1, frame));
    assert_same(&vwap, &[NA, 13.0, 4300.0 / 300.0, 17.0, 9.0]);
}

#[test]
fn pivot_levels_come_from_the_completed_period() {
    let level = |kind: &str, developing: bool, place: usize| {
        on_chart(&PRICES, |state: &mut PivotLevels, frame| {
            let mut heap = Heap::new(&[]);
            let kind = heap.intern(kind);
            let levels = state.next(kind, frame.index == 2, developing, frame.bar, &mut heap);
            heap.items(levels, "array.get")[place].get()
        })
    };
    assert_same(&level("Woodie", false, 0), &[NA, NA, 13.5, 13.5, 13.5]);
    assert_same(&level("DM", true, 1), &[13.5, 16.5, 18.5, 18.5, 13.0]);
    assert_same(&level("Classic", false, 9), &[NA; 5]);
    assert!(catch(|| level("Woodie", true, 0)).is_err() && catch(|| level("Weekly", false, 0)).is_err());
}
