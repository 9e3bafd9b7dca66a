//! `label.*`.

use super::point;
use crate::base::color::Color;
use crate::base::value::{Array, Drawing, NA, Object, Str, Value};
use crate::script::context::Context;
use crate::script::output::arguments::arguments;

arguments!(Label {
    x: f64,
    y: f64,
    text: Str,
    xloc: Str,
    yloc: Str,
    color: Color,
    style: Str,
    textcolor: Color,
    size: Value,
    textalign: Str,
    tooltip: Str,
    text_font_family: Str,
    force_overlay: bool,
    text_formatting: f64,
});

pub fn new(label: Label, cx: &mut Context) -> Drawing {
    cx.drawings.labels.insert_capped(label, cx.drawings.caps.labels, drop)
}

pub fn at(point: Object, label: Label, cx: &mut Context) -> Drawing {
    let (x, y) = point::coordinates(point, label.xloc, cx);
    new(Label { x, y, ..label }, cx)
}

pub fn copy(id: Drawing, cx: &mut Context) -> Drawing {
    cx.drawings.labels.get(id).copied().map_or(Drawing::NA, |label| new(label, cx))
}

pub fn delete(id: Drawing, cx: &mut Context) {
    cx.drawings.labels.remove(id);
}

pub fn all(cx: &mut Context) -> Array {
    super::all(|all| &all.labels, cx)
}

setters! { labels:
    set_x(x: f64);
    set_y(y: f64);
    set_xy(x: f64, y: f64);
    set_xloc(x: f64, xloc: Str);
    set_yloc(yloc: Str);
    set_text(text: Str);
    set_color(color: Color);
    set_style(style: Str);
    set_textcolor(textcolor: Color);
    set_size(size: Value);
    set_textalign(textalign: Str);
    set_tooltip(tooltip: Str);
    set_text_font_family(text_font_family: Str);
    set_text_formatting(text_formatting: f64);
}

pub fn set_point(id: Drawing, point: Object, cx: &mut Context) {
    if let Some(label) = cx.drawings.labels.get(id) {
        let (x, y) = point::coordinates(point, label.xloc, cx);
        set_xy(id, x, y, cx);
    }
}

pub fn get_x(id: Drawing, cx: &Context) -> f64 {
    cx.drawings.labels.get(id).map_or(NA, |label| label.x.trunc())
}

pub fn get_y(id: Drawing, cx: &Context) -> f64 {
    cx.drawings.labels.get(id).map_or(NA, |label| label.y)
}

pub fn get_text(id: Drawing, cx: &Context) -> Str {
    cx.drawings.labels.get(id).map_or(Str::NA, |label| label.text)
}
