//! `box.*`. A box is called a `Rectangle` here, since `Box` is Rust's.

use super::point;
use crate::base::color::Color;
use crate::base::value::{Array, Drawing, NA, Object, Str, Value};
use crate::script::context::Context;
use crate::script::output::arguments::arguments;

arguments!(Rectangle {
    left: f64,
    top: f64,
    right: f64,
    bottom: f64,
    border_color: Color,
    border_width: f64,
    border_style: Str,
    extend: Str,
    xloc: Str,
    bgcolor: Color,
    text: Str,
    text_size: Value,
    text_color: Color,
    text_halign: Str,
    text_valign: Str,
    text_wrap: Str,
    text_font_family: Str,
    force_overlay: bool,
    text_formatting: f64,
});

pub fn new(rectangle: Rectangle, cx: &mut Context) -> Drawing {
    cx.drawings.boxes.insert_capped(rectangle, cx.drawings.caps.boxes, drop)
}

/// `box.new` from two `chart.point`s.
pub fn between(top_left: Object, bottom_right: Object, rectangle: Rectangle, cx: &mut Context) -> Drawing {
    let (left, top) = point::coordinates(top_left, rectangle.xloc, &cx.heap);
    let (right, bottom) = point::coordinates(bottom_right, rectangle.xloc, &cx.heap);
    new(Rectangle { left, top, right, bottom, ..rectangle }, cx)
}

pub fn delete(id: Drawing, cx: &mut Context) {
    cx.drawings.boxes.remove(id);
}

copy_and_all!(boxes);

setters! { boxes:
    set_left(left: f64);
    set_top(top: f64);
    set_right(right: f64);
    set_bottom(bottom: f64);
    set_lefttop(left: f64, top: f64);
    set_rightbottom(right: f64, bottom: f64);
    set_xloc(left: f64, right: f64, xloc: Str);
    set_extend(extend: Str);
    set_bgcolor(bgcolor: Color);
    set_border_color(border_color: Color);
    set_border_width(border_width: f64);
    set_border_style(border_style: Str);
    set_text(text: Str);
    set_text_size(text_size: Value);
    set_text_color(text_color: Color);
    set_text_halign(text_halign: Str);
    set_text_valign(text_valign: Str);
    set_text_wrap(text_wrap: Str);
    set_text_font_family(text_font_family: Str);
    set_text_formatting(text_formatting: f64);
}

point_setters! { boxes:
    set_top_left_point(left, top);
    set_bottom_right_point(right, bottom);
}

getters! { boxes:
    get_left(left), get_top(top);
    get_right(right), get_bottom(bottom);
}
