//! `linefill.*`. Linefills have no cap: each is deleted when either of its lines is.

use super::LINEFILL;
use super::store::DrawingStore;
use crate::base::color::Color;
use crate::base::value::{Array, Drawing};
use crate::script::context::Context;

#[derive(Clone, Copy)]
pub(super) struct Linefill {
    pub lines: [Drawing; 2],
    pub color: Color,
}

/// Replaces any fill that the two lines already have.
pub fn new(first: Drawing, second: Drawing, color: Color, cx: &mut Context) -> Drawing {
    let super::Drawings { lines, linefills, .. } = &mut cx.drawings;
    if lines.get(first).is_none() || lines.get(second).is_none() {
        return Drawing::NA;
    }
    delete_where(linefills, |lines| lines == [first, second] || lines == [second, first]);
    linefills.insert(Linefill { lines: [first, second], color })
}

pub(super) fn delete_fills_of_line(line: Drawing, fills: &mut DrawingStore<Linefill, LINEFILL>) {
    if fills.len() > 0 {
        delete_where(fills, |lines| lines.contains(&line));
    }
}

fn delete_where(fills: &mut DrawingStore<Linefill, LINEFILL>, should_delete: impl Fn([Drawing; 2]) -> bool) {
    let ids: Vec<_> = fills.iter().filter(|(_, fill)| should_delete(fill.lines)).map(|(id, _)| id).collect();
    ids.into_iter().for_each(|id| fills.remove(id));
}

pub fn delete(id: Drawing, cx: &mut Context) {
    cx.drawings.linefills.remove(id);
}

pub fn all(cx: &mut Context) -> Array {
    super::all(|all| &all.linefills, cx)
}

setters! { linefills:
    set_color(color: Color);
}

pub fn get_line1(id: Drawing, cx: &Context) -> Drawing {
    cx.drawings.linefills.get(id).map_or(Drawing::NA, |fill| fill.lines[0])
}

pub fn get_line2(id: Drawing, cx: &Context) -> Drawing {
    cx.drawings.linefills.get(id).map_or(Drawing::NA, |fill| fill.lines[1])
}
