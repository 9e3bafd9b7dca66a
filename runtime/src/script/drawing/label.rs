//! `label.*`: creating, changing and reading labels.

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

/// `label.new` from a `chart.point`.
pub fn at(point: Object, label: Label, cx: &mut Context) -> Drawing {
    let (x, y) = point::coordinates(point, label.xloc, &cx.heap);
    new(Label { x, y, ..label }, cx)
}

pub fn delete(id: Drawing, cx: &mut Context) {
    cx.drawings.labels.remove(id);
}

copy_and_all!(labels);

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

point_setters! { labels:
    set_point(x, y);
}

getters! { labels:
    get_x(x), get_y(y);
}

pub fn get_text(id: Drawing, cx: &Context) -> Str {
    cx.drawings.labels.get(id).map_or(Str::NA, |label| label.text)
}
