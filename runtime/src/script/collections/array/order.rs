//! Sorting and searching. `field` is the position of the field that orders objects, or else na.

use std::cmp::Ordering;

use crate::base::heap::Heap;
use crate::base::ops;
use crate::base::value::{Array, Str, Value, ValueKind};
use crate::script::collections::SortOrder;
use crate::script::collections::index::to_number;
use crate::script::collections::ordering::compare_numbers;
use crate::script::context::Context;

const NOT_FOUND: f64 = -1.0;

pub fn sort_numbers(array: Array, order: SortOrder, cx: &mut Context) {
    let items = cx.heap.items_mut(array, "array.sort");
    items.sort_unstable_by(compare_numbers);
    if order == SortOrder::Descending {
        items.reverse();
    }
}

pub fn sort(array: Array, order: SortOrder, field: f64, cx: &mut Context) {
    const NAME: &str = "array.sort";
    let positions = sorted_positions(&mut cx.heap, array, order, field, NAME);
    cx.heap.with_scratch(|heap, sorted| {
        let items = heap.items_mut(array, NAME);
        sorted.extend(positions.iter().map(|&position| items[position]));
        items.copy_from_slice(sorted);
    });
}

pub fn sort_indices(array: Array, order: SortOrder, field: f64, cx: &mut Context) -> Array {
    let positions = sorted_positions(&mut cx.heap, array, order, field, "array.sort_indices");
    cx.heap.build_array(|_, values| values.extend(positions.iter().map(|&at| Value::from(to_number(at)))))
}

fn sorted_positions(
    heap: &mut Heap,
    array: Array,
    order: SortOrder,
    field: f64,
    function: &str,
) -> Vec<usize> {
    heap.with_scratch(|heap, keys| {
        keys.extend(heap.items(array, function).iter().map(|&item| heap.sort_key(item, field, function)));
        heap.sorted_positions(keys, order)
    })
}

pub fn includes(array: Array, value: Value, cx: &mut Context) -> bool {
    cx.heap.items(array, "array.includes").iter().any(|&item| is_match(item, value))
}

pub fn indexof(array: Array, value: Value, cx: &mut Context) -> f64 {
    cx.heap
        .items(array, "array.indexof")
        .iter()
        .position(|&item| is_match(item, value))
        .map_or(NOT_FOUND, to_number)
}

pub fn lastindexof(array: Array, value: Value, cx: &mut Context) -> f64 {
    let items = cx.heap.items(array, "array.lastindexof");
    items.iter().rposition(|&item| is_match(item, value)).map_or(NOT_FOUND, to_number)
}

/// Whether a linear search accepts `item`. Numbers compare with Pine's tolerance, as `==` does.
#[inline]
fn is_match(item: Value, target: Value) -> bool {
    match target.kind() {
        ValueKind::Number => ops::eq(item.into(), target.into()),
        ValueKind::Color => item.bits() == target.bits(),
        // Converting to `Str` compares only the payloads, so that a typed na matches an untyped one.
        ValueKind::Bool | ValueKind::Str | ValueKind::Reference | ValueKind::Drawing => {
            Str::from(item) == Str::from(target)
        }
    }
}

pub fn binary_search(array: Array, value: Value, field: f64, cx: &mut Context) -> f64 {
    let search = BinarySearch::new(&cx.heap, array, value, field, "array.binary_search");
    let (mut low, mut end) = (0, search.items.len());
    while low < end {
        let middle = (low + end - 1) / 2;
        match search.compare(search.items[middle]) {
            Ordering::Less => low = middle + 1,
            Ordering::Equal => return to_number(middle),
            Ordering::Greater => end = middle,
        }
    }
    NOT_FOUND
}

/// The index of the first match. Without one, the index of the last smaller element, or 0.
pub fn binary_search_leftmost(array: Array, value: Value, field: f64, cx: &mut Context) -> f64 {
    let search = BinarySearch::new(&cx.heap, array, value, field, "array.binary_search_leftmost");
    let below = search.items.partition_point(|&item| search.compare(item).is_lt());
    to_number(if search.matches_at(below) { below } else { below.saturating_sub(1) })
}

/// The index of the last match. Without one, the index of the first larger element, or the array's size.
pub fn binary_search_rightmost(array: Array, value: Value, field: f64, cx: &mut Context) -> f64 {
    let search = BinarySearch::new(&cx.heap, array, value, field, "array.binary_search_rightmost");
    let up_to = search.items.partition_point(|&item| search.compare(item).is_le());
    to_number(if up_to > 0 && search.matches_at(up_to - 1) { up_to - 1 } else { up_to })
}

struct BinarySearch<'heap> {
    heap: &'heap Heap,
    items: &'heap [Value],
    target: Value,
    field: f64,
    function: &'static str,
}

impl<'heap> BinarySearch<'heap> {
    fn new(heap: &'heap Heap, array: Array, target: Value, field: f64, function: &'static str) -> Self {
        Self { heap, items: heap.items(array, function), target, field, function }
    }

    fn compare(&self, item: Value) -> Ordering {
        let key = self.heap.sort_key(item, self.field, self.function);
        let has_other_kind = |value: Value, kind| !value.is_na() && value.kind() != kind;
        if has_other_kind(key, self.target.kind()) && has_other_kind(self.target, key.kind()) {
            fail!("{}: the value and the field that it is compared with differ in type", self.function);
        }
        self.heap.compare(key, self.target)
    }

    fn matches_at(&self, index: usize) -> bool {
        self.items.get(index).is_some_and(|&item| self.compare(item).is_eq())
    }
}
