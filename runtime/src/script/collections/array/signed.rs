//! The calls whose index, since v6, counts from the end when it is negative.

use super::{get_slow_path, insert_at, remove_at, set_slow_path, try_get, try_get_mut};
use crate::base::value::{Array, Value};
use crate::script::collections::index::NegativeIndex::FromEnd;
use crate::script::context::Context;

#[inline]
pub fn get(array: Array, index: f64, cx: &mut Context) -> Value {
    try_get(&cx.heap, array, index).unwrap_or_else(|| get_slow_path(array, index, FromEnd, cx))
}

#[inline]
pub fn set(array: Array, index: f64, value: Value, cx: &mut Context) {
    match try_get_mut(&mut cx.heap, array, index) {
        Some(place) => *place = value,
        None => set_slow_path(array, index, value, FromEnd, cx),
    }
}

pub fn insert(array: Array, index: f64, value: Value, cx: &mut Context) {
    insert_at(array, index, value, FromEnd, cx);
}

pub fn remove(array: Array, index: f64, cx: &mut Context) -> Value {
    remove_at(array, index, FromEnd, cx)
}
