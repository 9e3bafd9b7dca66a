//! `line.*`: creating, changing and reading lines.

use super::{linefill, point};
use crate::base::color::Color;
use crate::base::value::{Array, Drawing, NA, Object, Str};
use crate::script::context::Context;
use crate::script::output::arguments::arguments;

arguments!(Line {
    x1: f64,
    y1: f64,
    x2: f64,
    y2: f64,
    xloc: Str,
    extend: Str,
    color: Color,
    style: Str,
    width: f64,
    force_overlay: bool,
});

pub fn new(line: Line, cx: &mut Context) -> Drawing {
    let super::Drawings { caps, lines, linefills, .. } = &mut cx.drawings;
    lines.insert_capped(line, caps.lines, |deleted| linefill::delete_fills_of_line(deleted, linefills))
}

/// `line.new` from two `chart.point`s.
pub fn between(first: Object, second: Object, line: Line, cx: &mut Context) -> Drawing {
    let [(x1, y1), (x2, y2)] = [first, second].map(|end| point::coordinates(end, line.xloc, &cx.heap));
    new(Line { x1, y1, x2, y2, ..line }, cx)
}

pub fn delete(id: Drawing, cx: &mut Context) {
    cx.drawings.lines.remove(id);
    linefill::delete_fills_of_line(id, &mut cx.drawings.linefills);
}

copy_and_all!(lines);

setters! { lines:
    set_x1(x1: f64);
    set_y1(y1: f64);
    set_x2(x2: f64);
    set_y2(y2: f64);
    set_xy1(x1: f64, y1: f64);
    set_xy2(x2: f64, y2: f64);
    set_xloc(x1: f64, x2: f64, xloc: Str);
    set_extend(extend: Str);
    set_color(color: Color);
    set_style(style: Str);
    set_width(width: f64);
}

point_setters! { lines:
    set_first_point(x1, y1);
    set_second_point(x2, y2);
}

getters! { lines:
    get_x1(x1), get_y1(y1);
    get_x2(x2), get_y2(y2);
}

/// The line's price at bar `x`, as if it were extended both ways. A vertical line gives na.
pub fn get_price(id: Drawing, x: f64, cx: &Context) -> f64 {
    let Some(line) = cx.drawings.lines.get(id) else { return NA };
    if point::is_bar_time(line.xloc, &cx.heap) {
        fail!("line.get_price: the line must use xloc.bar_index, not xloc.bar_time");
    }
    let (x1, x2) = (line.x1.trunc(), line.x2.trunc());
    if x1 == x2 { NA } else { line.y1 + (line.y2 - line.y1) / (x2 - x1) * (x.trunc() - x1) }
}
