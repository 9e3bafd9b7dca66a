//! `chart.point`, an object whose fields are a time, a bar index and a price.

use crate::base::heap::Heap;
use crate::base::value::{NA, Object, Str};
use crate::script::context::Context;

pub fn new(time: f64, index: f64, price: f64, cx: &mut Context) -> Object {
    cx.heap.new_object(&[time.into(), index.into(), price.into()])
}

/// Whether `xloc` is `xloc.bar_time`.
pub(super) fn is_bar_time(xloc: Str, heap: &Heap) -> bool {
    heap.text(xloc) == "bt"
}

/// Returns the point's time or bar index, as `xloc` selects, and its price. Both are na for an na point.
pub(super) fn coordinates(point: Object, xloc: Str, heap: &Heap) -> (f64, f64) {
    match *heap.fields(point) {
        [time, index, price] => (if is_bar_time(xloc, heap) { time } else { index }.get(), price.get()),
        _ => (NA, NA),
    }
}
