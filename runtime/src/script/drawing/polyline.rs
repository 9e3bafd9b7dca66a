//! `polyline.*`: creating and deleting polylines.

use super::point;
use crate::base::color::Color;
use crate::base::value::{Array, Drawing, Str};
use crate::script::context::Context;
use crate::script::output::arguments::arguments;

/// The limit on the points of one polyline, as on TradingView.
const MAX_POINTS: usize = 10_000;

arguments!(PolylineStyle {
    curved: bool,
    closed: bool,
    xloc: Str,
    line_color: Color,
    fill_color: Color,
    line_style: Str,
    line_width: f64,
    force_overlay: bool,
});

#[derive(Clone)]
pub(super) struct Polyline {
    pub look: PolylineStyle,
    /// Empty unless the run reports drawings, since no script can read them back.
    pub points: Vec<(f64, f64)>,
}

pub fn new(points: Array, look: PolylineStyle, cx: &mut Context) -> Drawing {
    let points = cx.heap.items(points, "polyline.new");
    if points.len() > MAX_POINTS {
        fail!("polyline.new: {} points are more than the limit of {MAX_POINTS}", points.len());
    }
    let kept = if cx.outputs.keeps_everything() { points } else { &[] };
    let points = kept.iter().map(|point| point::coordinates(point.get(), look.xloc, &cx.heap)).collect();
    cx.drawings.polylines.insert_capped(Polyline { look, points }, cx.drawings.caps.polylines, drop)
}

pub fn delete(id: Drawing, cx: &mut Context) {
    cx.drawings.polylines.remove(id);
}

pub fn all(cx: &mut Context) -> Array {
    super::all(|all| &all.polylines, cx)
}
