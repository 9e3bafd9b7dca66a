//! Instances of user-defined types.

use crate::base::heap::slot::SlotShape;
use crate::base::value::{Object, Value};
use crate::script::context::Context;

pub fn new(fields: &[Value], cx: &mut Context) -> Object {
    cx.heap.new_object(fields)
}

/// Creates an object with `varip` fields. Bit `i` of `varip_fields` exempts field `i` from rollback, and bit 63
/// also covers every later field.
pub fn with_varip(fields: &[Value], varip_fields: u64, cx: &mut Context) -> Object {
    Object(cx.heap.allocate(SlotShape::Object { varip_fields }, fields))
}

#[inline]
pub fn get(object: Object, field: usize, cx: &mut Context) -> Value {
    match cx.heap.slots.get(object.0 as usize).and_then(|slot| slot.items.field(field)) {
        Some(value) => value,
        None => fail_na("read a field of"),
    }
}

#[inline]
pub fn set(object: Object, field: usize, value: Value, cx: &mut Context) {
    match cx.heap.try_writable(object.0).and_then(|slot| slot.items.field_mut(field)) {
        Some(place) => *place = value,
        None => save_and_set(object, field, value, cx),
    }
}

/// The slow path of [`set`], for an object that is na, read-only or not yet saved for rollback.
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
