//! Clones share their history, so a run that is thrown away must leave no trace in it.

use super::*;
use crate::base::value::Value;
use crate::base::var::InLoop;

/// Checks that the results do not change when each call is preceded by two calls on clones, with other
/// arguments.
#[track_caller]
fn check<T: Default + Clone>(next: impl Fn(&mut T, f64, Length, &Frame) -> f64) {
    for calls in SEEDS.map(synthetic_calls) {
        let disturbed = run(&calls, |state: &mut T, source, length, frame| {
            let other_length = if let Varying(bars) = length { Varying(bars + 3.0) } else { length };
            next(&mut state.clone(), NA, other_length, frame);
            next(&mut state.clone(), 1000.0, length, frame);
            next(state, source, length, frame)
        });
        assert_same(&disturbed, &run(&calls, &next));
    }
}

#[test]
fn a_discarded_clone_changes_nothing() {
    check(|state: &mut Sum, x, length, _| state.next(x, length));
    check(|state: &mut Ema, x, length, _| state.next(x, length.value()));
    check(Wma::next);
    check(Deviation::next);
    check(PercentRank::next);
    check(|state: &mut Range, x, length, _| state.next(x, length));
    check(|state: &mut Rci, x, _, frame| state.next(x, 6.0, frame));
    check(|state: &mut Stochastic, x, length, frame| state.next(x, x, x, length, frame));
    check(|state: &mut Linreg, x, length, frame| state.next(x, length, 0.0, frame));
    check(|state: &mut Sorted, x, length, _| state.median(x, length));
    check(|state: &mut Pivot, x, length, frame| state.high(x, length, length, frame));
    check(Change::next);
    check(Highest::highest);
    check(WindowExtreme::lowest_offset);
}

/// The windows are long, so that their buffers move while a block still holds inputs.
#[test]
fn the_block_maximum_survives_discarded_clones_and_skipped_bars() {
    let (mut rng, mut frame) = (Rng::with_seed(5), chart(&[]));
    for length in [Fixed(2.0), Fixed(150.0), Fixed(400.0), Varying(150.0)] {
        let (mut by_blocks, mut by_search) = (Highest::default(), WindowExtreme::default());
        frame.index = 0;
        for _ in 0..20_000 {
            let skipped = if rng.u32(..700) == 0 { rng.usize(..500) } else { 0 };
            frame.index += 1 + skipped;
            let source = rng.f64();
            if rng.u8(..50) == 0 {
                by_blocks.clone().highest([NA, 9.0][rng.usize(..2)], length, &frame);
            }
            let expected = by_search.highest(source, length, frame.index);
            assert_same(&[by_blocks.highest(source, length, &frame)], &[expected]);
        }
    }
}

#[test]
fn a_loop_keeps_its_last_call() {
    for calls in SEEDS.map(synthetic_calls) {
        let looped = run(&calls, |state: &mut InLoop<Wma>, source, length, frame| {
            state.restart(frame).next(-source, length, frame);
            state.restart(frame).next(source, length, frame)
        });
        assert_same(&looped, &run(&calls, Wma::next));
    }
}

#[test]
fn valuewhen_restarts_in_a_loop_but_is_not_rolled_back() {
    let (mut state, mut frame) = (ValueWhen::default(), chart(&[]));
    let previous = |state: &mut ValueWhen, source: f64, frame: &Frame| -> f64 {
        state.next(true, Value::from(source), Fixed(1.0), frame).get()
    };
    previous(&mut state, 1.0, &frame);
    assert!(previous(&mut state, 2.0, &frame).is_nan());
    frame.index = 1;
    assert_eq!(previous(&mut state.clone(), 3.0, &frame), 2.0);
    assert_eq!(previous(&mut state, 4.0, &frame), 3.0);
}

#[test]
fn a_varying_length_reaches_back_as_far_as_history_goes() {
    let depth = crate::base::history::MAX_DEPTH as f64;
    let mut sum = Sum::default();
    for _ in 0..60_000 {
        sum.next(1.0, Varying(2.0));
    }
    assert_eq!(sum.next(1.0, Varying(depth)), depth);
    assert!(crate::base::failure::catch(|| sum.next(1.0, Varying(depth + 1.0))).is_err());
}
