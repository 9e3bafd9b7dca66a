//! `map.*`. A map keeps its pairs in insertion order.

use super::index::{self, to_number};
use crate::base::heap::items::SlotItems;
use crate::base::heap::keys::{Key, KeyIndex, pairs};
use crate::base::heap::slot::{Slot, SlotShape};
use crate::base::heap::{Heap, fail_na};
use crate::base::value::{Array, Map, Value};
use crate::script::context::Context;

/// The limit on the pairs of one map, as on TradingView.
const MAX_PAIRS: usize = 50_000;

pub fn new(cx: &mut Context) -> Map {
    Map(cx.heap.allocate(SlotShape::Map(KeyIndex::default()), &[]))
}

pub fn copy(map: Map, cx: &mut Context) -> Map {
    // This fails if the map is na.
    map_parts(&cx.heap, map, "map.copy");
    Map(cx.heap.shallow_copy(map.0))
}

pub fn size(map: Map, cx: &mut Context) -> f64 {
    let (keys, items) = map_parts(&cx.heap, map, "map.size");
    to_number(keys.count(items))
}

#[inline]
pub fn get(map: Map, key: Value, cx: &mut Context) -> Value {
    find(&cx.heap, map, key.into(), "map.get").unwrap_or_default()
}

#[inline]
pub fn contains(map: Map, key: Value, cx: &mut Context) -> bool {
    find(&cx.heap, map, key.into(), "map.contains").is_some()
}

#[inline]
pub fn put(map: Map, key: Value, value: Value, cx: &mut Context) -> Value {
    put_pair(&mut cx.heap, map, key.into(), value, "map.put")
}

pub fn put_all(map: Map, other: Map, cx: &mut Context) {
    const NAME: &str = "map.put_all";
    cx.heap.writable(map.0, NAME);
    cx.heap.with_scratch(|heap, items| {
        items.extend_from_slice(map_parts(heap, other, NAME).1);
        for [key, value] in pairs(items) {
            put_pair(heap, map, key.into(), value, NAME);
        }
    });
}

pub fn remove(map: Map, key: Value, cx: &mut Context) -> Value {
    let (keys, items) = map_parts_mut(cx.heap.writable(map.0, "map.remove"), "map.remove");
    keys.remove(items, key.into()).unwrap_or_default()
}

pub fn clear(map: Map, cx: &mut Context) {
    cx.heap.grow(map.0, "map.clear", |slot| {
        slot.items.clear();
        slot.shape = SlotShape::Map(KeyIndex::default());
    });
}

pub fn keys(map: Map, cx: &mut Context) -> Array {
    cx.heap
        .build_array(|heap, keys| keys.extend(pairs(map_parts(heap, map, "map.keys").1).map(|[key, _]| key)))
}

pub fn values(map: Map, cx: &mut Context) -> Array {
    cx.heap.build_array(|heap, values| {
        values.extend(pairs(map_parts(heap, map, "map.values").1).map(|[_, value]| value))
    })
}

/// The key and value for one pass of `for [key, value] in map`.
pub fn entry(map: Map, index: f64, size_at_loop_start: f64, cx: &mut Context) -> (Value, Value) {
    const NAME: &str = "for...in";
    let id = cx.heap.resolve_snapshot(map.0);
    // Removed pairs leave holes, which must be closed before indexing. A script cannot see that change, so it
    // bypasses `Heap::writable`: it needs no rollback, and is allowed on a read-only map.
    let (keys, items) = map_parts_mut(&mut cx.heap.slots[id as usize], NAME);
    if keys.has_tombstones() {
        keys.remove_tombstones(items);
    }
    let size = to_number(keys.count(items));
    match items.as_chunks().0.get(index::position(index)) {
        Some(&[key, value]) if size == size_at_loop_start => (key, value),
        _ => fail!("{NAME}: the map's size changed from {size_at_loop_start} to {size} during the loop"),
    }
}

/// The value of `key`. A small map is searched here, with no further call.
#[inline]
fn find(heap: &Heap, map: Map, key: Key, function: &str) -> Option<Value> {
    match heap.slots.get(map.0 as usize) {
        Some(Slot { shape: SlotShape::Map(keys), items, .. }) if keys.is_scanned() => key.scan(items),
        _ => find_in_any_map(heap, map, key, function),
    }
}

#[inline(never)]
fn find_in_any_map(heap: &Heap, map: Map, key: Key, function: &str) -> Option<Value> {
    let (keys, items) = map_parts(heap, map, function);
    items.at(keys.find(items, key)?)
}

/// Sets the value of `key`, and returns the previous value, or na.
fn put_pair(heap: &mut Heap, map: Map, key: Key, value: Value, function: &str) -> Value {
    let (keys, items) = map_parts_mut(heap.writable(map.0, function), function);
    if let Some(place) = keys.find(items, key).and_then(|position| items.at_mut(position)) {
        return std::mem::replace(place, value);
    }
    add_pair(heap, map, key, value, function);
    Value::NA
}

#[inline(never)]
fn add_pair(heap: &mut Heap, map: Map, key: Key, value: Value, function: &str) {
    heap.grow(map.0, function, |slot| {
        let (keys, items) = map_parts_mut(slot, function);
        if keys.count(items) == MAX_PAIRS {
            fail!("{function}: a map cannot hold more than {MAX_PAIRS} pairs");
        }
        keys.add(items, key, value);
    });
}

#[inline]
fn map_parts<'heap>(heap: &'heap Heap, map: Map, function: &str) -> (&'heap KeyIndex, &'heap SlotItems) {
    let slot = heap.slot(map.0);
    let SlotShape::Map(keys) = &slot.shape else { fail_na(function, "map") };
    (keys, &slot.items)
}

#[inline]
fn map_parts_mut<'slot>(
    slot: &'slot mut Slot,
    function: &str,
) -> (&'slot mut KeyIndex, &'slot mut SlotItems) {
    let SlotShape::Map(keys) = &mut slot.shape else { fail_na(function, "map") };
    (keys, &mut slot.items)
}
