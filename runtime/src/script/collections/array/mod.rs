//! `array.*`. The common calls have a fast path that reads the heap's slot directly. Slices, na, rollback and
//! errors take a slow path.

mod order;
pub mod signed;
mod statistics;
mod storage;

use std::ops::Range;

pub use order::*;
pub use statistics::*;

use super::index::{self, NegativeIndex};
use crate::base::heap::slot::{ArraySlice, READ_ONLY, SlotShape};
use crate::base::heap::{Heap, MAX_CHARACTERS, check_elements};
use crate::base::value::{Array, Str, Value};
use crate::script::context::Context;

pub fn new(size: f64, initial: Value, cx: &mut Context) -> Array {
    let size = index::count(size, "array.new", "size");
    check_elements(size, "array.new");
    Array(cx.heap.allocate_with(SlotShape::Array, |items| items.resize(size, initial)))
}

pub fn from(values: &[Value], cx: &mut Context) -> Array {
    cx.heap.new_array(values)
}

pub fn from_numbers(numbers: &[f64], cx: &mut Context) -> Array {
    cx.heap.build_array(|_, values| values.extend(numbers.iter().copied().map(Value::from)))
}

pub fn copy(array: Array, cx: &mut Context) -> Array {
    // This fails if the array is na.
    cx.heap.items(array, "array.copy");
    Array(cx.heap.shallow_copy(array.0))
}

#[inline]
pub fn size(array: Array, cx: &mut Context) -> f64 {
    let size = match cx.heap.slots.get(array.0 as usize) {
        Some(slot) if matches!(slot.shape, SlotShape::Array) => slot.items.size(),
        _ => size_slow_path(array, cx),
    };
    index::to_number(size)
}

#[inline]
pub fn get(array: Array, index: f64, cx: &mut Context) -> Value {
    try_get(&cx.heap, array, index).unwrap_or_else(|| get_slow_path(array, index, NegativeIndex::Fails, cx))
}

#[inline]
pub fn set(array: Array, index: f64, value: Value, cx: &mut Context) {
    match try_get_mut(&mut cx.heap, array, index) {
        Some(place) => *place = value,
        None => set_slow_path(array, index, value, NegativeIndex::Fails, cx),
    }
}

pub fn insert(array: Array, index: f64, value: Value, cx: &mut Context) {
    insert_at(array, index, value, NegativeIndex::Fails, cx);
}

pub fn remove(array: Array, index: f64, cx: &mut Context) -> Value {
    remove_at(array, index, NegativeIndex::Fails, cx)
}

pub fn push(array: Array, value: Value, cx: &mut Context) {
    if !cx.heap.try_writable(array.0).is_some_and(|slot| slot.items.try_push(value)) {
        add_at_end(ArrayEnd::Last, array, value, "array.push", cx);
    }
}

pub fn unshift(array: Array, value: Value, cx: &mut Context) {
    if !cx.heap.try_writable(array.0).is_some_and(|slot| slot.items.try_unshift(value)) {
        add_at_end(ArrayEnd::First, array, value, "array.unshift", cx);
    }
}

pub fn pop(array: Array, cx: &mut Context) -> Value {
    let popped = cx.heap.try_writable(array.0).and_then(|slot| slot.items.pop());
    popped.unwrap_or_else(|| take_from_end(ArrayEnd::Last, array, "array.pop", cx))
}

pub fn shift(array: Array, cx: &mut Context) -> Value {
    let shifted = cx.heap.try_writable(array.0).and_then(|slot| slot.items.shift());
    shifted.unwrap_or_else(|| take_from_end(ArrayEnd::First, array, "array.shift", cx))
}

pub fn first(array: Array, cx: &mut Context) -> Value {
    *cx.heap.items(array, "array.first").first().unwrap_or_else(|| fail_empty("array.first"))
}

pub fn last(array: Array, cx: &mut Context) -> Value {
    *cx.heap.items(array, "array.last").last().unwrap_or_else(|| fail_empty("array.last"))
}

pub fn clear(array: Array, cx: &mut Context) {
    let size = cx.heap.items(array, "array.clear").len();
    cx.heap.remove_items(array, 0..size, "array.clear");
}

pub fn concat(array: Array, other: Array, cx: &mut Context) -> Array {
    const NAME: &str = "array.concat";
    cx.heap.with_scratch(|heap, values| {
        values.extend_from_slice(heap.items(other, NAME));
        heap.insert_items(array, heap.items(array, NAME).len(), values, NAME);
    });
    array
}

pub fn fill(array: Array, value: Value, from: f64, to: f64, cx: &mut Context) {
    let items = cx.heap.items_mut(array, "array.fill");
    let range = checked_range(from, to, items.len(), "array.fill");
    items[range].fill(value);
}

pub fn reverse(array: Array, cx: &mut Context) {
    cx.heap.items_mut(array, "array.reverse").reverse();
}

/// `array.join`. `write_number` formats each element of an array of numbers, and is `None` for strings.
pub fn join(
    array: Array,
    separator: Str,
    write_number: Option<fn(&mut String, f64)>,
    cx: &mut Context,
) -> Str {
    let mut joined = String::new();
    for (index, &item) in cx.heap.items(array, "array.join").iter().enumerate() {
        if index > 0 {
            joined.push_str(cx.heap.text(separator));
        }
        match write_number {
            Some(write) => write(&mut joined, item.into()),
            None => joined.push_str(cx.heap.text(item.into())),
        }
        // One UTF-16 unit takes at most 3 bytes, so this string is too long already, and interning will fail.
        if joined.len() > 3 * MAX_CHARACTERS {
            break;
        }
    }
    cx.heap.intern(&joined)
}

pub fn slice(array: Array, from: f64, to: f64, cx: &mut Context) -> Array {
    let heap = &mut cx.heap;
    let range = checked_range(from, to, heap.items(array, "array.slice").len(), "array.slice");
    let read_only = heap.slots[array.0 as usize].saved_in == READ_ONLY;
    let parent = heap.resolve_snapshot(array.0);
    let (root, offset) = match heap.slots[parent as usize].shape {
        SlotShape::Slice(outer) => (outer.root, outer.from),
        _ => (parent, 0),
    };
    let slice = ArraySlice { root, parent, from: offset + range.start as u32, size: range.len() as u32 };
    Array(heap.allocate_view(SlotShape::Slice(slice), read_only))
}

/// The range `from..to`, where `from` must be an existing index. An na bound means that end of the array.
fn checked_range(from: f64, to: f64, size: usize, function: &str) -> Range<usize> {
    let from = index::element(index::whole(from).unwrap_or(0), size, NegativeIndex::Fails, function);
    let to = index::whole(to).map_or(size, |to| index::boundary(to, size, NegativeIndex::Fails, function));
    if from > to {
        fail!("{function}: the start index {from} is after the end index {to}");
    }
    from..to
}

#[inline]
fn try_get(heap: &Heap, array: Array, index: f64) -> Option<Value> {
    let position = index::position(index);
    heap.slots.get(array.0 as usize)?.items.at(position)
}

#[inline]
fn try_get_mut(heap: &mut Heap, array: Array, index: f64) -> Option<&mut Value> {
    let position = index::position(index);
    heap.try_writable(array.0)?.items.at_mut(position)
}

#[cold]
fn size_slow_path(array: Array, cx: &Context) -> usize {
    cx.heap.items(array, "array.size").len()
}

#[cold]
fn get_slow_path(array: Array, index: f64, negative: NegativeIndex, cx: &mut Context) -> Value {
    let items = cx.heap.items(array, "array.get");
    index::whole(index)
        .map_or(Value::NA, |index| items[index::element(index, items.len(), negative, "array.get")])
}

#[cold]
fn set_slow_path(array: Array, index: f64, value: Value, negative: NegativeIndex, cx: &mut Context) {
    let items = cx.heap.items_mut(array, "array.set");
    if let Some(index) = index::whole(index) {
        items[index::element(index, items.len(), negative, "array.set")] = value;
    }
}

fn insert_at(array: Array, index: f64, value: Value, negative: NegativeIndex, cx: &mut Context) {
    const NAME: &str = "array.insert";
    let size = cx.heap.items(array, NAME).len();
    let index = index::whole(index).map_or(size, |index| index::boundary(index, size, negative, NAME));
    cx.heap.insert_items(array, index, &[value], NAME);
}

fn remove_at(array: Array, index: f64, negative: NegativeIndex, cx: &mut Context) -> Value {
    const NAME: &str = "array.remove";
    let items = cx.heap.items(array, NAME);
    let Some(index) = index::whole(index) else { return Value::NA };
    let index = index::element(index, items.len(), negative, NAME);
    let value = items[index];
    cx.heap.remove_items(array, index..index + 1, NAME);
    value
}

#[derive(Clone, Copy, PartialEq)]
enum ArrayEnd {
    First,
    Last,
}

#[inline(never)]
fn add_at_end(end: ArrayEnd, array: Array, value: Value, function: &str, cx: &mut Context) {
    let index = if end == ArrayEnd::First { 0 } else { cx.heap.items(array, function).len() };
    cx.heap.insert_items(array, index, &[value], function);
}

#[inline(never)]
fn take_from_end(end: ArrayEnd, array: Array, function: &str, cx: &mut Context) -> Value {
    let items = cx.heap.items(array, function);
    let last = items.len().checked_sub(1).unwrap_or_else(|| fail_empty(function));
    let index = if end == ArrayEnd::First { 0 } else { last };
    let value = items[index];
    cx.heap.remove_items(array, index..index + 1, function);
    value
}

#[cold]
fn fail_empty(function: &str) -> ! {
    fail!("{function}: the array is empty")
}
