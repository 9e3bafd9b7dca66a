//! Tests of `map.*`.

use super::{context, error, read, text, value};
use crate::base::value::{Map, NA, Str, Value};
use crate::script::collections::map;

#[test]
fn keys_keep_their_first_position() {
    let cx = &mut context();
    let m = map::new(cx);
    let (b, a) = (text("b", cx), text("a", cx));
    assert!(map::put(m, b, value(1.0), cx).is_na());
    map::put(m, a, value(2.0), cx);
    assert_eq!(map::put(m, b, value(3.0), cx).get::<f64>(), 1.0);
    assert_eq!(read(map::values(m, cx), cx), [3.0, 2.0]);

    let copy = map::copy(m, cx);
    assert_eq!(map::remove(m, b, cx).get::<f64>(), 3.0);
    assert!(map::get(m, b, cx).is_na() && map::remove(m, b, cx).is_na());
    map::put_all(m, copy, cx);
    assert_eq!(read(map::values(m, cx), cx), [2.0, 3.0]);
}

#[test]
fn every_spelling_of_na_or_zero_is_one_key() {
    let cx = &mut context();
    for (stored, asked) in [(value(NA), value(-NA)), (value(0.0), value(-0.0)), (Str::NA.into(), Value::NA)] {
        let m = map::new(cx);
        map::put(m, stored, value(1.0), cx);
        assert!(map::contains(m, asked, cx));
    }
}

#[test]
fn a_loop_refuses_a_resized_map() {
    let cx = &mut context();
    let m = map::new(cx);
    map::put(m, value(1.0), value(2.0), cx);
    assert_eq!(map::entry(m, 0.0, 1.0, cx).1.get::<f64>(), 2.0);
    map::put(m, value(3.0), value(4.0), cx);
    assert_eq!(
        error(|| map::entry(m, 0.0, 1.0, cx)),
        "for...in: the map's size changed from 1 to 2 during the loop"
    );
}

#[test]
fn full_and_na_maps_are_errors() {
    let cx = &mut context();
    let m = map::new(cx);
    for key in 0..50_000 {
        map::put(m, value(key.into()), Value::NA, cx);
    }
    map::put(m, value(7.0), Value::NA, cx);
    assert_eq!(
        error(|| map::put(m, value(-1.0), Value::NA, cx)),
        "map.put: a map cannot hold more than 50000 pairs"
    );
    assert_eq!(error(|| map::put(Map::NA, Value::NA, Value::NA, cx)), "map.put: the map is na");
    assert_eq!(error(|| map::get(Map::NA, Value::NA, cx)), "map.get: the map is na");
}
