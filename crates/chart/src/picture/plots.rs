//! Plots, levels, fills and backgrounds.

use pineforge_runtime::color::{Color, from_gradient};
use pineforge_runtime::output::{Between, Fill, Plot};

use super::canvas::{At, Pen};
use super::pane::{Pane, Part, color_at, value_at};
use super::{marks, prices};

/// How many bands of one colour stand for a gradient.
const SHADES: u32 = 12;

pub fn has_base(plot: &Plot) -> bool {
    matches!(plot.style.as_str(), "histogram" | "columns" | "area" | "areabr")
}

/// What lies behind the candles.
pub fn behind(pane: &mut Pane, part: &Part) {
    let (layer, timeline) = (part.layer, pane.timeline);
    for tint in layer.outputs.backgrounds.iter().filter(|tint| part.shows(&tint.placement)) {
        for (bar, index) in timeline.places(layer, &tint.placement) {
            let corner = (timeline.x(index + 0.5), pane.canvas.height);
            pane.canvas.fill((timeline.x(index - 0.5), 0.0), corner, color_at(&tint.colors, bar));
        }
    }
    layer
        .outputs
        .fills
        .iter()
        .filter(|it| !it.placement.display.is_empty())
        .for_each(|it| fill(pane, part, it));
}

pub fn draw(pane: &mut Pane, part: &Part) {
    let (layer, timeline) = (part.layer, pane.timeline);
    for level in layer.outputs.hlines.iter().filter(|level| part.shows(&level.placement)) {
        let y = pane.y(level.price.unwrap_or(f64::NAN));
        pane.canvas.line(
            (0.0, y),
            (timeline.right, y),
            Pen::new(level.color, level.line_width, &level.line_style),
        );
    }
    for candles in layer.outputs.candles.iter().filter(|candles| part.shows(&candles.placement)) {
        for (bar, index) in timeline.places(layer, &candles.placement) {
            let prices =
                [&candles.open, &candles.high, &candles.low, &candles.close].map(|it| value_at(it, bar));
            let color = color_at(&candles.colors, bar);
            let wick = if candles.style == "bar" { color } else { color_at(&candles.wick_colors, bar) };
            prices::candle(pane, index, prices, color, wick);
        }
    }
    part.plots().for_each(|it| plot(pane, part, it));
}

fn plot(pane: &mut Pane, part: &Part, plot: &Plot) {
    let (style, base) = (plot.style.as_str(), pane.y(plot.histbase));
    let bridges_gaps = !style.ends_with("br");
    let mut places = pane.timeline.places(part.layer, &plot.placement).peekable();
    // A line comes in from its last value before the picture.
    let mut before: Option<At> = places.peek().and_then(|&(first, index)| {
        let bar = (0..first).rfind(|&bar| !value_at(&plot.values, bar).is_nan())?;
        (bridges_gaps && plot.placement.show_last.is_none())
            .then(|| pane.at(index - (first - bar) as f64, plot.values[bar]))
    });
    for (bar, index) in places {
        let (here, color) = (pane.at(index, value_at(&plot.values, bar)), color_at(&plot.colors, bar));
        if here.1.is_nan() {
            before = before.filter(|_| bridges_gaps);
            continue;
        }
        let (from, pen) = (before.unwrap_or(here), Pen::new(color, plot.line_width, &plot.line_style));
        match style {
            "columns" => {
                let (left, right) = prices::body(pane, index);
                pane.canvas.fill((left, base), (right, here.1), color);
            }
            "histogram" => pane.canvas.line((here.0, base), here, pen),
            "circles" | "cross" => {
                marks::shape(pane, style.trim_end_matches('s'), here, 1.0 + pen.width, color);
                pane.canvas.line(from, here, Pen::thin(if plot.join { color } else { Color::NA }));
            }
            "area" | "areabr" => pane.canvas.between((from.0, here.0), (from.1, here.1), (base, base), color),
            _ if style.starts_with("stepline") => {
                pane.canvas.line(from, (here.0, from.1), pen);
                pane.canvas.line((here.0, from.1), here, pen);
            }
            _ => pane.canvas.line(from, here, pen),
        }
        before = Some(here);
    }
}

fn fill(pane: &mut Pane, part: &Part, fill: &Fill) {
    let (outputs, [Some(one), Some(other)]) = (part.layer.outputs, fill.edges) else { return };
    let placement =
        if fill.between == Between::Plots { &outputs.plots[one].placement } else { &fill.placement };
    let edge = |edge: usize, bar: usize| match fill.between {
        Between::Hlines => outputs.hlines[edge].price.unwrap_or(f64::NAN),
        Between::Plots => {
            let shift = placement.offset.saturating_sub(outputs.plots[edge].placement.offset);
            bar.checked_add_signed(shift as isize)
                .map_or(f64::NAN, |bar| value_at(&outputs.plots[edge].values, bar))
        }
    };
    if !part.holds(placement.force_overlay) {
        return;
    }
    let mut before = None;
    for (bar, index) in pane.timeline.places(part.layer, placement) {
        let here = (pane.timeline.x(index), pane.y(edge(one, bar)), pane.y(edge(other, bar)));
        if (here.1 + here.2).is_nan() {
            before = before.filter(|_| fill.fill_gaps);
            continue;
        }
        let from = before.replace(here).unwrap_or(here);
        let is_last_level = fill.between == Between::Hlines && index + 1.0 >= pane.timeline.shown.end as f64;
        let span = (from.0, if is_last_level { pane.timeline.right } else { here.0 });
        let Some(gradient) = &fill.gradient else {
            pane.canvas.between(span, (from.1, here.1), (from.2, here.2), color_at(&fill.colors, bar));
            continue;
        };
        let [top, bottom] =
            [&gradient.top_values, &gradient.bottom_values].map(|it| pane.y(value_at(it, bar)));
        let [first, last] = [&gradient.top_colors, &gradient.bottom_colors].map(|it| color_at(it, bar));
        for shade in (0..SHADES).map(f64::from).filter(|_| (top + bottom).is_finite()) {
            let [a, b] = [shade, shade + 1.0].map(|it| top + (bottom - top) * it / f64::from(SHADES));
            let within = |y: f64| y.clamp(a.min(b), a.max(b));
            let (one, other) = ((within(from.1), within(here.1)), (within(from.2), within(here.2)));
            if one != other {
                pane.canvas.between(
                    span,
                    one,
                    other,
                    from_gradient(shade + 0.5, 0.0, f64::from(SHADES), first, last),
                );
            }
        }
    }
}
