//! `map.*`.

use super::index::{self, to_number};
use crate::base::heap::items::Items;
use crate::base::heap::keys::{Keys, pairs};
use crate::base::heap::slot::{Shape, Slot};
use crate::base::heap::{Heap, fail_na};
use crate::base::value::{Array, Map, Value};
use crate::script::context::Context;

/// As on TradingView.
const MAX_PAIRS: usize = 50_000;

pub fn new(cx: &mut Context) -> Map {
    Map(cx.heap.allocate(Shape::Map(Keys::default()), &[]))
}

pub fn copy(map: Map, cx: &mut Context) -> Map {
    read(&cx.heap, map, "map.copy");
    Map(cx.heap.shallow_copy(map.0))
}

pub fn size(map: Map, cx: &mut Context) -> f64 {
    let (keys, items) = read(&cx.heap, map, "map.size");
    to_number(keys.count(items))
}

pub fn get(map: Map, key: Value, cx: &mut Context) -> Value {
    let (keys, items) = read(&cx.heap, map, "map.get");
    keys.find(items, key).and_then(|position| items.at(position)).unwrap_or_default()
}

pub fn contains(map: Map, key: Value, cx: &mut Context) -> bool {
    let (keys, items) = read(&cx.heap, map, "map.contains");
    keys.find(items, key).is_some()
}

pub fn put(map: Map, key: Value, value: Value, cx: &mut Context) -> Value {
    store(&mut cx.heap, map, key, value, "map.put")
}

pub fn put_all(map: Map, other: Map, cx: &mut Context) {
    const NAME: &str = "map.put_all";
    cx.heap.writable(map.0, NAME);
    cx.heap.with_scratch(|heap, items| {
        items.extend_from_slice(read(heap, other, NAME).1);
        for [key, value] in pairs(items) {
            store(heap, map, key, value, NAME);
        }
    });
}

pub fn remove(map: Map, key: Value, cx: &mut Context) -> Value {
    let (keys, items) = parts(cx.heap.writable(map.0, "map.remove"), "map.remove");
    keys.remove(items, key).unwrap_or_default()
}

pub fn clear(map: Map, cx: &mut Context) {
    cx.heap.grow(map.0, "map.clear", |slot| {
        slot.items.clear();
        slot.shape = Shape::Map(Keys::default());
    });
}

pub fn keys(map: Map, cx: &mut Context) -> Array {
    cx.heap.build_array(|heap, keys| keys.extend(pairs(read(heap, map, "map.keys").1).map(|[key, _]| key)))
}

pub fn values(map: Map, cx: &mut Context) -> Array {
    cx.heap.build_array(|heap, values| {
        values.extend(pairs(read(heap, map, "map.values").1).map(|[_, value]| value))
    })
}

/// The key and value for one pass of `for [key, value] in map`.
pub fn entry(map: Map, index: f64, size_at_loop_start: f64, cx: &mut Context) -> (Value, Value) {
    const NAME: &str = "for...in";
    let id = cx.heap.source(map.0);
    // Closing holes changes nothing that a script can see, so it needs no permission to write.
    let (keys, items) = parts(&mut cx.heap.slots[id as usize], NAME);
    if keys.has_holes() {
        keys.close_holes(items);
    }
    let size = to_number(keys.count(items));
    match index::natural(index).and_then(|index| items.as_chunks().0.get(index)) {
        Some(&[key, value]) if size == size_at_loop_start => (key, value),
        _ => fail!("{NAME}: the map's size changed from {size_at_loop_start} to {size} during the loop"),
    }
}

#[inline]
fn store(heap: &mut Heap, map: Map, key: Value, value: Value, function: &str) -> Value {
    let (keys, items) = parts(heap.writable(map.0, function), function);
    if let Some(place) = keys.find(items, key).and_then(|position| items.at_mut(position)) {
        return std::mem::replace(place, value);
    }
    add(heap, map, key, value, function);
    Value::NA
}

#[inline(never)]
fn add(heap: &mut Heap, map: Map, key: Value, value: Value, function: &str) {
    heap.grow(map.0, function, |slot| {
        let (keys, items) = parts(slot, function);
        if keys.count(items) == MAX_PAIRS {
            fail!("{function}: a map cannot hold more than {MAX_PAIRS} pairs");
        }
        keys.add(items, key, value);
    });
}

#[inline]
fn read<'heap>(heap: &'heap Heap, map: Map, function: &str) -> (&'heap Keys, &'heap Items) {
    let slot = heap.slot(map.0);
    let Shape::Map(keys) = &slot.shape else { fail_na(function, "map") };
    (keys, &slot.items)
}

#[inline]
fn parts<'slot>(slot: &'slot mut Slot, function: &str) -> (&'slot mut Keys, &'slot mut Items) {
    let Shape::Map(keys) = &mut slot.shape else { fail_na(function, "map") };
    (keys, &mut slot.items)
}
