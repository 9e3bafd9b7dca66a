//! Lines, labels, boxes, polylines, linefills and tables.
//!
//! Scripts read drawings back, so they are kept whether or not the run asked for outputs. On an na or deleted
//! drawing, getters give na and setters do nothing.

/// Declares setters that assign their arguments to the fields of the same names.
macro_rules! setters {
    ($store:ident: $($name:ident($($field:ident: $type:ty),+);)+) => {$(
        pub fn $name(id: Drawing, $($field: $type,)+ cx: &mut Context) {
            if let Some(item) = cx.drawings.$store.get_mut(id) {
                $(item.$field = $field;)+
            }
        }
    )+};
}

/// Declares getters of coordinates. An x is a bar index or a time, and so is read without its fraction.
macro_rules! getters {
    ($store:ident: $($get_x:ident($x:ident), $get_y:ident($y:ident);)+) => {$(
        #[inline]
        pub fn $get_x(id: Drawing, cx: &Context) -> f64 {
            cx.drawings.$store.get(id).map_or(NA, |item| item.$x.trunc())
        }

        #[inline]
        pub fn $get_y(id: Drawing, cx: &Context) -> f64 {
            cx.drawings.$store.get(id).map_or(NA, |item| item.$y)
        }
    )+};
}

/// Declares setters that take a pair of coordinates from a `chart.point`.
macro_rules! point_setters {
    ($store:ident: $($name:ident($x:ident, $y:ident);)+) => {$(
        pub fn $name(id: Drawing, point: Object, cx: &mut Context) {
            if let Some(item) = cx.drawings.$store.get_mut(id) {
                (item.$x, item.$y) = point::coordinates(point, item.xloc, &cx.heap);
            }
        }
    )+};
}

/// Declares `copy` and `all` for a kind of drawing. The module must define `new`.
macro_rules! copy_and_all {
    ($store:ident) => {
        pub fn copy(id: Drawing, cx: &mut Context) -> Drawing {
            cx.drawings.$store.get(id).copied().map_or(Drawing::NA, |item| new(item, cx))
        }

        pub fn all(cx: &mut Context) -> Array {
            super::all(|all| &all.$store, cx)
        }
    };
}

pub mod boxes;
pub mod drawn;
pub mod label;
pub mod line;
pub mod linefill;
pub mod point;
pub mod polyline;
mod resolve;
mod store;
pub mod table;
#[cfg(test)]
mod tests;

pub use drawn::*;
pub(crate) use resolve::resolve_drawings;
use store::DrawingStore;

use crate::base::heap::Tracer;
use crate::base::value::{Array, Drawing, Value};
use crate::script::context::Context;

// The kinds of drawing, as stored in the low bits of a handle.
const LINE: u32 = 1;
const LABEL: u32 = 2;
const BOX: u32 = 3;
const POLYLINE: u32 = 4;
const LINEFILL: u32 = 5;
const TABLE: u32 = 6;

/// How many drawings of each kind a script keeps.
#[derive(Clone, Copy, Debug)]
pub struct DrawingCaps {
    pub lines: usize,
    pub labels: usize,
    pub boxes: usize,
    pub polylines: usize,
}

impl DrawingCaps {
    /// Takes the declaration's `max_*_count` arguments, with na for one that is not given. The default of 50
    /// and the maximums are TradingView's.
    pub fn new(lines: f64, labels: f64, boxes: f64, polylines: f64) -> Self {
        let cap = |count: f64, max: f64| if count >= 1.0 { count.min(max) as usize } else { 50 };
        Self {
            lines: cap(lines, 500.0),
            labels: cap(labels, 500.0),
            boxes: cap(boxes, 500.0),
            polylines: cap(polylines, 100.0),
        }
    }
}

impl Default for DrawingCaps {
    fn default() -> Self {
        Self { lines: 50, labels: 50, boxes: 50, polylines: 50 }
    }
}

/// Every live drawing. A clone is a checkpoint to roll back to.
#[derive(Clone, Default)]
pub struct Drawings {
    caps: DrawingCaps,
    lines: DrawingStore<line::Line, LINE>,
    labels: DrawingStore<label::Label, LABEL>,
    boxes: DrawingStore<boxes::Rectangle, BOX>,
    polylines: DrawingStore<polyline::Polyline, POLYLINE>,
    linefills: DrawingStore<linefill::Linefill, LINEFILL>,
    tables: DrawingStore<table::Table, TABLE>,
}

impl Drawings {
    pub fn new(caps: DrawingCaps) -> Self {
        Self { caps, ..Self::default() }
    }

    /// Marks the strings that the drawings hold.
    pub fn trace(&self, tracer: &mut Tracer) {
        self.lines.iter().for_each(|(_, line)| line.trace(tracer));
        self.labels.iter().for_each(|(_, label)| label.trace(tracer));
        self.boxes.iter().for_each(|(_, rectangle)| rectangle.trace(tracer));
        self.polylines.iter().for_each(|(_, polyline)| polyline.look.trace(tracer));
        self.tables.iter().for_each(|(_, table)| table.trace(tracer));
    }

    /// The number of variables that hold the drawing, or `None` if it is na or deleted.
    fn holder_count(&mut self, id: Drawing) -> Option<&mut u32> {
        match store::kind(id) {
            LINE => self.lines.holder_count(id),
            LABEL => self.labels.holder_count(id),
            BOX => self.boxes.holder_count(id),
            POLYLINE => self.polylines.holder_count(id),
            LINEFILL => self.linefills.holder_count(id),
            TABLE => self.tables.holder_count(id),
            _ => None,
        }
    }

    fn move_holder(&mut self, old: Drawing, new: Drawing) {
        if let Some(holder_count) = self.holder_count(old) {
            *holder_count = holder_count.saturating_sub(1);
        }
        if let Some(holder_count) = self.holder_count(new) {
            *holder_count = holder_count.saturating_add(1);
        }
    }
}

/// Notes that a `var` or history-indexed variable now holds `new` in place of `old`, and returns
/// `new`. The caps spare a drawing that such a variable holds.
#[inline]
pub fn hold(old: Drawing, new: Drawing, cx: &mut Context) -> Drawing {
    if old != new {
        cx.drawings.move_holder(old, new);
    }
    new
}

/// `na(id)`, which is also true for a deleted drawing.
#[inline]
pub fn is_na(id: Drawing, cx: &mut Context) -> bool {
    id.is_na() || cx.drawings.holder_count(id).is_none()
}

fn all<T, const KIND: u32>(store: fn(&Drawings) -> &DrawingStore<T, KIND>, cx: &mut Context) -> Array {
    let ids: Vec<Value> = store(&cx.drawings).iter().map(|(id, _)| id.into()).collect();
    cx.heap.new_array(&ids)
}
