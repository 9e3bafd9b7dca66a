//! Instances of user-defined types.

use crate::base::heap::slot::Shape;
use crate::base::value::{Object, Value};
use crate::script::context::Context;

pub fn new(fields: &[Value], cx: &mut Context) -> Object {
    cx.heap.new_object(fields)
}

/// Bit `i` of `varip_fields` exempts field `i` from rollback. Later fields follow bit 63.
pub fn with_varip(fields: &[Value], varip_fields: u64, cx: &mut Context) -> Object {
    Object(cx.heap.allocate(Shape::Object { varip_fields }, fields))
}

#[inline]
pub fn get(object: Object, field: usize, cx: &mut Context) -> Value {
    match cx.heap.slots.get(object.0 as usize).and_then(|slot| slot.items.at(field)) {
        Some(value) => value,
        None => fail_na("read a field of"),
    }
}

#[inline]
pub fn set(object: Object, field: usize, value: Value, cx: &mut Context) {
    match cx.heap.ready(object.0).and_then(|slot| slot.items.at_mut(field)) {
        Some(place) => *place = value,
        None => save_and_set(object, field, value, cx),
    }
}

#[cold]
fn save_and_set(object: Object, field: usize, value: Value, cx: &mut Context) {
    if object.is_na() {
        fail_na("set a field of");
    }
    cx.heap.writable(object.0, "object").items[field] = value;
}

pub fn copy(object: Object, cx: &mut Context) -> Object {
    if object.is_na() {
        fail_na("copy");
    }
    Object(cx.heap.shallow_copy(object.0))
}

#[cold]
fn fail_na(action: &str) -> ! {
    fail!("cannot {action} an object that is na")
}
