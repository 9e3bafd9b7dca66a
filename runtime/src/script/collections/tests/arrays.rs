//! Tests of `array.*`.

use super::{context, error, list, read, text, value};
use crate::base::color::Color;
use crate::base::heap::MAX_ELEMENTS;
use crate::base::value::{Array, NA, Object, Str, Value};
use crate::script::collections::SortOrder;
use crate::script::collections::array::{self, signed};
use crate::script::collections::object;

#[test]
fn a_negative_index_counts_from_the_end_only_in_v6() {
    let cx = &mut context();
    let a = list(&[1.0, 2.0, 3.0], cx);
    assert_eq!(signed::get(a, -1.0, cx).get::<f64>(), 3.0);
    signed::set(a, -3.0, value(9.0), cx);
    signed::insert(a, -1.0, value(7.0), cx);
    assert_eq!(signed::remove(a, -3.0, cx).get::<f64>(), 2.0);
    assert_eq!(read(a, cx), [9.0, 7.0, 3.0]);
    assert_eq!(
        error(|| signed::get(a, -4.0, cx)),
        "array.get: index -4 is out of bounds for an array of size 3"
    );
    assert_eq!(
        error(|| array::get(a, -1.0, cx)),
        "array.get: index -1 is out of bounds for an array of size 3"
    );
    assert!(error(|| array::set(a, 3.0, Value::NA, cx)).starts_with("array.set: index 3 "));
    assert!(error(|| array::insert(a, 4.0, Value::NA, cx)).starts_with("array.insert: index 4 "));
    assert!(error(|| array::get(a, 4294967296.0, cx)).starts_with("array.get: index 4294967296 "));
}

#[test]
fn an_index_is_truncated_and_may_be_na() {
    let cx = &mut context();
    let a = list(&[1.0, 2.0], cx);
    assert_eq!([1.75, -0.5].map(|index| array::get(a, index, cx).get::<f64>()), [2.0, 1.0]);
    assert!(array::get(a, NA, cx).is_na() && array::remove(a, NA, cx).is_na());
    array::set(a, NA, value(8.0), cx);
    array::insert(a, NA, value(3.0), cx);
    assert_eq!(read(a, cx), [1.0, 2.0, 3.0]);
}

#[test]
fn empty_and_na_arrays_are_errors_that_name_the_function() {
    let cx = &mut context();
    let empty = list(&[], cx);
    for (name, take) in ["pop", "shift", "first", "last"].into_iter().zip([
        array::pop,
        array::shift,
        array::first,
        array::last,
    ]) {
        assert_eq!(error(|| take(empty, cx)), format!("array.{name}: the array is empty"));
        assert_eq!(error(|| take(Array::NA, cx)), format!("array.{name}: the array is na"));
    }
    assert_eq!(error(|| array::size(Array::NA, cx)), "array.size: the array is na");
    assert_eq!(error(|| array::unshift(Array::NA, Value::NA, cx)), "array.unshift: the array is na");
    assert!(error(|| array::slice(empty, 0.0, 0.0, cx)).contains("index 0 is out of bounds"));
    assert!(error(|| array::fill(empty, Value::NA, 0.0, NA, cx)).contains("index 0 is out of bounds"));
}

#[test]
fn sizes_are_limited() {
    let cx = &mut context();
    assert_eq!(error(|| array::new(-1.0, Value::NA, cx)), "array.new: `size` cannot be negative, but is -1");
    assert!(error(|| array::new(1e12, Value::NA, cx)).contains("limit of 100000"));
    let a = list(&[], cx);
    (0..MAX_ELEMENTS).for_each(|_| array::push(a, Value::NA, cx));
    assert_eq!(
        error(|| array::push(a, Value::NA, cx)),
        "array.push: 100001 elements are more than the limit of 100000"
    );
    assert!(error(|| array::unshift(a, Value::NA, cx)).contains("limit"));
}

#[test]
fn a_queue_stays_small_in_either_direction() {
    let cx = &mut context();
    let (forward, backward) = (list(&[0.0; 20], cx), list(&[0.0; 20], cx));
    for _ in 0..10_000 {
        array::push(forward, Value::NA, cx);
        array::shift(forward, cx);
        array::unshift(backward, Value::NA, cx);
        array::pop(backward, cx);
    }
    assert!(cx.heap.bytes() < 2000, "{}", cx.heap.bytes());
}

#[test]
fn a_slice_is_a_live_view() {
    let cx = &mut context();
    let a = list(&[0.0, 1.0, 2.0, 3.0, 4.0], cx);
    let outer = array::slice(a, 1.0, 4.0, cx);
    let inner = array::slice(outer, 1.0, NA, cx);
    array::set(a, 2.0, value(20.0), cx);
    array::push(inner, value(9.0), cx);
    array::reverse(inner, cx);
    assert_eq!(read(inner, cx), [9.0, 3.0, 20.0]);
    assert_eq!(read(outer, cx), [1.0, 9.0, 3.0, 20.0]);
    assert_eq!(read(a, cx), [0.0, 1.0, 9.0, 3.0, 20.0, 4.0]);

    let copy = array::copy(outer, cx);
    array::clear(a, cx);
    assert_eq!(array::size(copy, cx), 4.0);
    assert_eq!(
        error(|| array::size(outer, cx)),
        "array.size: the slice ends at index 5, but its array has shrunk to size 0"
    );
    assert!(error(|| array::slice(copy, 0.0, 5.0, cx)).contains("index 5"));
    assert!(error(|| array::slice(copy, 2.0, 1.0, cx)).contains("is after"));
}

#[test]
fn concat_and_fill_change_their_first_argument() {
    let cx = &mut context();
    let a = list(&[1.0, 2.0], cx);
    assert_eq!(array::concat(a, a, cx), a);
    array::fill(a, value(0.0), 1.0, 3.0, cx);
    assert_eq!(read(a, cx), [1.0, 0.0, 0.0, 2.0]);
}

#[test]
fn statistics_skip_na() {
    let cx = &mut context();
    let (a, nothing) = (list(&[4.0, NA, 1.0, 4.0, 1.0, 5.0], cx), list(&[NA], cx));
    let statistics = [array::sum, array::avg, array::range, array::median, array::mode];
    assert_eq!(statistics.map(|statistic| statistic(a, cx)), [15.0, 3.0, 4.0, 4.0, 1.0]);
    assert!(statistics.iter().all(|statistic| statistic(nothing, cx).is_nan()));
    assert_eq!(
        [0.0, 2.0].map(|nth| [array::min(a, nth, cx), array::max(a, nth, cx)]),
        [[1.0, 5.0], [4.0, 4.0]]
    );
    assert!(array::max(a, 5.0, cx).is_nan() && array::stdev(nothing, true, cx).is_nan());
    assert_eq!([true, false].map(|biased| array::variance(a, biased, cx)), [59.0 / 5.0 - 9.0, 3.5]);
    assert_eq!(array::median(list(&[4.0, 1.0, 2.0, 9.0], cx), cx), 3.0);
    assert_eq!(read(array::standardize(list(&[1.0, 5.0], cx), cx), cx), [-1.0, 1.0]);
    assert_eq!(read(array::abs(list(&[-1.0, 5.0], cx), cx), cx), [1.0, 5.0]);
}

#[test]
fn covariance_uses_complete_pairs() {
    let cx = &mut context();
    let (x, y) = (list(&[1.0, 100.0, 3.0], cx), list(&[2.0, NA, 6.0], cx));
    assert_eq!([true, false].map(|biased| array::covariance(x, y, biased, cx)), [2.0, 4.0]);
    assert!(error(|| array::covariance(x, list(&[], cx), true, cx)).ends_with("sizes 3 and 0"));
}

#[test]
fn percentiles_interpolate_and_count_na() {
    let cx = &mut context();
    let a = list(&[40.0, 10.0, 30.0, 20.0], cx);
    let percentages = [0.0, 25.0, 50.0, 62.5, 100.0];
    assert_eq!(percentages.map(|p| array::percentile_nearest_rank(a, p, cx)), [10.0, 10.0, 20.0, 30.0, 40.0]);
    assert_eq!(
        percentages.map(|p| array::percentile_linear_interpolation(a, p, cx)),
        [10.0, 15.0, 25.0, 30.0, 40.0]
    );
    assert!(error(|| array::percentile_nearest_rank(a, 101.0, cx)).contains("from 0 to 100"));
    assert_eq!(array::percentile_nearest_rank(a, NA, cx), 10.0);
    assert!(array::percentile_linear_interpolation(a, NA, cx).is_nan());
    let with_na = list(&[NA, 2.0, 1.0], cx);
    assert_eq!(array::percentile_nearest_rank(with_na, 50.0, cx), 2.0);
    assert_eq!([0.0, 50.0].map(|p| array::percentile_linear_interpolation(with_na, p, cx)), [1.0, 2.0]);
    assert!(array::percentile_linear_interpolation(with_na, 30.0, cx).is_nan());
    assert_eq!(array::percentrank(list(&[1.0, 1.0 + 1e-11, 2.0], cx), 0.0, cx), 50.0);
}

#[test]
fn sorting_puts_numeric_na_last_and_string_na_first() {
    let cx = &mut context();
    let a = list(&[2.0, NA, 1.0, 2.0], cx);
    assert_eq!(read(array::sort_indices(a, SortOrder::Ascending, NA, cx), cx), [2.0, 0.0, 3.0, 1.0]);
    assert_eq!(read(array::sort_indices(a, SortOrder::Descending, NA, cx), cx), [1.0, 3.0, 0.0, 2.0]);
    array::sort_numbers(a, SortOrder::Descending, cx);
    let comma: Str = text(",", cx).get();
    let joined = array::join(a, comma, Some(crate::script::text::write_number), cx);
    assert_eq!(cx.heap.text(joined), "NaN,2,2,1");

    let words = array::from(&[text("b", cx), Value::NA, text("B", cx), text("a", cx)], cx);
    array::sort(words, SortOrder::Ascending, NA, cx);
    let joined = array::join(words, comma, None, cx);
    assert_eq!(cx.heap.text(joined), ",B,a,b");
}

#[test]
fn objects_sort_and_search_by_a_field() {
    let cx = &mut context();
    let objects = [3.0, 1.0, 2.0].map(|key| Value::from(object::new(&[value(-key), value(key)], cx)));
    let a = array::from(&objects, cx);
    array::sort(a, SortOrder::Ascending, 1.0, cx);
    assert_eq!(array::indexof(a, objects[0], cx), 2.0);
    assert_eq!(array::binary_search(a, value(2.0), 1.0, cx), 1.0);
    assert!(error(|| array::binary_search(a, text("2", cx), 1.0, cx)).contains("differ in type"));
    array::push(a, Object::NA.into(), cx);
    assert!(error(|| array::sort(a, SortOrder::Ascending, 1.0, cx)).contains("object that is na"));
}

#[test]
fn linear_searches_are_tolerant_and_binary_ones_exact() {
    let cx = &mut context();
    let a = list(&[1.0, 3.0, 3.0, 3.0, 5.0], cx);
    let near = value(3.0 + 1e-11);
    assert_eq!([array::indexof(a, near, cx), array::lastindexof(a, near, cx)], [1.0, 3.0]);
    assert_eq!(array::binary_search(a, near, NA, cx), -1.0);
    let wanted = [0.0, 3.0, 4.0, 6.0].map(value);
    assert_eq!(wanted.map(|x| array::binary_search_leftmost(a, x, NA, cx)), [0.0, 1.0, 3.0, 4.0]);
    assert_eq!(wanted.map(|x| array::binary_search_rightmost(a, x, NA, cx)), [0.0, 3.0, 4.0, 5.0]);

    let blank = array::new(1.0, Value::NA, cx);
    assert!(array::includes(blank, Str::NA.into(), cx));
    assert!(!array::includes(blank, Color::rgba(0).into(), cx));
}

#[test]
fn every_and_some_are_false_when_empty() {
    let cx = &mut context();
    let cases: [&[Value]; 4] = [&[], &[true.into()], &[true.into(), false.into()], &[value(2.0), Value::NA]];
    let answers =
        cases.map(|flags| array::from(flags, cx)).map(|a| (array::every(a, cx), array::some(a, cx)));
    assert_eq!(answers, [(false, false), (true, true), (false, true), (false, true)]);
}
