//! Tests of how long values live: interning, snapshots, copies, garbage collection and rollback.

use super::{collect, context, error, list, read, text, value};
use crate::base::heap::{Heap, MAX_CHARACTERS, escape_rollback, snapshot};
use crate::base::value::{Array, NA, Object, Str, Value};
use crate::script::collections::{array, map, matrix, object};

#[test]
fn strings_are_interned_and_literals_outlive_everything() {
    let mut heap = Heap::new(&["long", "short"]);
    let (pinned, loose) = (heap.intern("pinned"), heap.intern("loose"));
    heap.pin(pinned);
    heap.collect(|_| ());
    assert_eq!(heap.intern("pinned"), pinned);
    assert_eq!(heap.intern("other"), loose);
    heap.reset();
    assert_eq!((heap.intern(""), heap.intern("short"), heap.bytes()), (Str::NA, Str::literal(1), 0));
    heap.intern(&"é".repeat(MAX_CHARACTERS));
    assert!(error(|| heap.intern(&"e".repeat(MAX_CHARACTERS + 1))).contains("40960 characters"));
}

#[test]
fn an_na_object_is_an_error() {
    let cx = &mut context();
    assert_eq!(error(|| object::get(Object::NA, 0, cx)), "cannot read a field of an object that is na");
    assert_eq!(
        error(|| object::set(Object::NA, 0, Value::NA, cx)),
        "cannot set a field of an object that is na"
    );
    assert_eq!(error(|| object::copy(Object::NA, cx)), "cannot copy an object that is na");
}

#[test]
fn a_snapshot_holds_the_end_of_its_bar_and_is_read_only() {
    let cx = &mut context();
    let a = list(&[1.0], cx);
    let past: Array = snapshot(a.into(), &mut cx.heap).get();
    array::push(a, value(2.0), cx);
    assert!(cx.heap.needs_maintenance() && array::size(past, cx) == 2.0);
    cx.heap.end_bar();
    array::clear(a, cx);
    assert!(!cx.heap.needs_maintenance());
    assert_eq!(read(past, cx), [1.0, 2.0]);
    for frozen in [past, array::slice(past, 0.0, 1.0, cx)] {
        assert!(error(|| array::set(frozen, 0.0, Value::NA, cx)).ends_with("cannot be changed"));
    }
    let copy = array::copy(past, cx);
    assert_eq!(array::pop(copy, cx).get::<f64>(), 2.0);
    assert!(snapshot(Value::NA, &mut cx.heap).is_na());
}

#[test]
fn maps_and_matrices_have_snapshots_too() {
    let cx = &mut context();
    let (pairs, cells) = (map::new(cx), matrix::new(1.0, 1.0, value(1.0), cx));
    let (past_pairs, past_cells) =
        (snapshot(pairs.into(), &mut cx.heap).get(), snapshot(cells.into(), &mut cx.heap).get());
    map::put(pairs, value(1.0), value(2.0), cx);
    cx.heap.end_bar();
    map::clear(pairs, cx);
    matrix::set(cells, 0.0, 0.0, value(5.0), cx);
    assert_eq!(map::get(past_pairs, value(1.0), cx).get::<f64>(), 2.0);
    assert_eq!(matrix::get(past_cells, 0.0, 0.0, cx).get::<f64>(), 1.0);
    assert!(error(|| map::clear(past_pairs, cx)).ends_with("cannot be changed"));
}

#[test]
fn a_deep_copy_keeps_cycles_and_shares_nothing() {
    let cx = &mut context();
    let children = list(&[], cx);
    let parent = object::new(&[children.into(), value(1.0)], cx);
    array::push(children, parent.into(), cx);
    let copy: Object = cx.heap.deep_copy(parent.into()).get();
    let copied_children: Array = object::get(copy, 0, cx).get();
    assert!(copy != parent && copied_children != children);
    assert_eq!(array::first(copied_children, cx).get::<Object>(), copy);
    assert_eq!(object::get(object::copy(parent, cx), 0, cx).get::<Array>(), children);
}

#[test]
fn a_long_chain_needs_no_stack() {
    let cx = &mut context();
    let head = (0..100_000).fold(Value::NA, |next, _| object::new(&[next], cx).into());
    let copy = cx.heap.deep_copy(head);
    let both = cx.heap.bytes();
    collect(&[copy], cx);
    assert_eq!(cx.heap.bytes(), both / 2);
}

#[test]
fn memory_does_not_grow_with_the_bars() {
    let cx = &mut context();
    for bar in 0..20_000 {
        let cycle = object::new(&[text(&bar.to_string(), cx), Value::NA], cx);
        object::set(cycle, 1, cycle.into(), cx);
        array::new(50.0, cycle.into(), cx);
        if cx.heap.needs_maintenance() {
            collect(&[], cx);
        }
    }
    assert!(cx.heap.slots.len() < 1000 && cx.heap.texts.count() < 1000);
}

#[test]
fn slicing_a_slice_keeps_no_chain_alive() {
    let cx = &mut context();
    let root = array::new(1000.0, value(0.0), cx);
    let kept = array::slice(root, 1.0, NA, cx);
    let last = (0..998).fold(kept, |outer, _| array::slice(outer, 1.0, NA, cx));
    collect(&[kept.into(), last.into()], cx);
    assert!(cx.heap.bytes() < 9000);
    array::push(last, value(1.0), cx);
    assert_eq!([root, kept, last].map(|a| array::size(a, cx)), [1001.0, 1000.0, 2.0]);
}

#[test]
fn the_memory_cap_holds_within_a_bar() {
    let cx = &mut context();
    cx.heap.set_memory_cap(1 << 20);
    let (a, m) = (list(&[], cx), map::new(cx));
    let message = error(|| {
        for key in 0..40_000 {
            array::push(a, Value::NA, cx);
            map::put(m, value(key.into()), Value::NA, cx);
        }
    });
    assert!(message.ends_with("more than 1 MB of memory"));
    cx.heap.reset();
    assert!(
        error(|| (0..100_000).map(|number| text(&number.to_string(), cx)).collect::<Vec<_>>())
            .contains("1 MB")
    );
}

#[test]
fn varip_collections_and_fields_escape_rollback() {
    let cx = &mut context();
    let (plain, varip) = (list(&[], cx), list(&[], cx));
    let counter = object::with_varip(&[value(0.0); 70], 1 << 1 | 1 << 63, cx);
    escape_rollback(varip.into(), &mut cx.heap);
    escape_rollback(counter.into(), &mut cx.heap);
    cx.heap.checkpoint();
    for _ in 0..3 {
        [plain, varip].into_iter().for_each(|a| array::push(a, Value::NA, cx));
        for field in [0, 1, 69] {
            object::set(counter, field, value(object::get(counter, field, cx).get::<f64>() + 1.0), cx);
        }
        cx.heap.rollback();
    }
    assert_eq!([plain, varip].map(|a| array::size(a, cx)), [0.0, 3.0]);
    assert_eq!([0, 1, 69].map(|field| object::get(counter, field, cx).get::<f64>()), [0.0, 3.0, 3.0]);
}

#[test]
fn a_nested_run_leaves_the_outer_bar_alone() {
    let cx = &mut context();
    let (local, word) = (list(&[1.0], cx), text("local", cx));
    let past: Array = snapshot(local.into(), &mut cx.heap).get();
    let state = list(&[], cx);
    cx.heap.checkpoint();

    let outer = cx.heap.enter_nested();
    array::push(state, value(5.0), cx);
    array::new(10_000.0, Value::NA, cx);
    cx.heap.end_bar();
    collect(&[], cx);
    assert!(cx.heap.bytes() < 1000);
    cx.heap.leave_nested(outer);

    cx.heap.rollback();
    array::push(local, value(2.0), cx);
    assert!(cx.heap.needs_maintenance());
    cx.heap.end_bar();
    assert_eq!(
        (read(past, cx), read(state, cx), cx.heap.text(word.get())),
        (vec![1.0, 2.0], vec![5.0], "local")
    );
}
