//! The calls whose index, since v6, counts from the end when it is negative.

use super::{get_slowly, insert_at, remove_at, set_slowly, try_get, try_place};
use crate::base::value::{Array, Value};
use crate::script::collections::index::Negative::FromEnd;
use crate::script::context::Context;

pub fn get(array: Array, index: f64, cx: &mut Context) -> Value {
    try_get(&cx.heap, array, index).unwrap_or_else(|| get_slowly(array, index, FromEnd, cx))
}

pub fn set(array: Array, index: f64, value: Value, cx: &mut Context) {
    match try_place(&mut cx.heap, array, index) {
        Some(place) => *place = value,
        None => set_slowly(array, index, value, FromEnd, cx),
    }
}

pub fn insert(array: Array, index: f64, value: Value, cx: &mut Context) {
    insert_at(array, index, value, FromEnd, cx);
}

pub fn remove(array: Array, index: f64, cx: &mut Context) -> Value {
    remove_at(array, index, FromEnd, cx)
}
