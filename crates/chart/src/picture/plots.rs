//! Draws a script's plots, horizontal lines, fills and backgrounds.

use pineforge_runtime::color::{Color, from_gradient};
use pineforge_runtime::output::{Between, Plot, PlotFill};

use super::canvas::{Pen, PixelPoint};
use super::pane::{Pane, PaneLayer, color_at, value_at};
use super::{marks, prices};

/// A gradient is drawn as this many bands of solid colour.
const GRADIENT_BANDS: u32 = 12;

/// Whether the plot is drawn from its `histbase`.
pub fn has_base(plot: &Plot) -> bool {
    matches!(plot.style.as_str(), "histogram" | "columns" | "area" | "areabr")
}

/// Draws the backgrounds and fills, which lie behind the candles.
pub fn draw_background(pane: &mut Pane, pane_layer: &PaneLayer) {
    let (layer, time_scale) = (pane_layer.layer, pane.time_scale);
    for tint in layer.outputs.backgrounds.iter().filter(|tint| pane_layer.is_displayed(&tint.placement)) {
        for (bar, index) in time_scale.visible_bars(layer, &tint.placement) {
            let corner = (time_scale.x(index + 0.5), pane.canvas.height);
            pane.canvas.fill((time_scale.x(index - 0.5), 0.0), corner, color_at(&tint.colors, bar));
        }
    }
    layer
        .outputs
        .fills
        .iter()
        .filter(|it| !it.placement.display.is_empty())
        .for_each(|it| draw_fill(pane, pane_layer, it));
}

pub fn draw(pane: &mut Pane, pane_layer: &PaneLayer) {
    let (layer, time_scale) = (pane_layer.layer, pane.time_scale);
    for level in layer.outputs.hlines.iter().filter(|level| pane_layer.is_displayed(&level.placement)) {
        let y = pane.y(level.price.unwrap_or(f64::NAN));
        pane.canvas.line(
            (0.0, y),
            (time_scale.right, y),
            Pen::new(level.color, level.line_width, &level.line_style),
        );
    }
    for candles in layer.outputs.candles.iter().filter(|candles| pane_layer.is_displayed(&candles.placement))
    {
        for (bar, index) in time_scale.visible_bars(layer, &candles.placement) {
            let prices =
                [&candles.open, &candles.high, &candles.low, &candles.close].map(|it| value_at(it, bar));
            let color = color_at(&candles.colors, bar);
            let wick = if candles.style == "bar" { color } else { color_at(&candles.wick_colors, bar) };
            prices::draw_candle(pane, index, prices, color, wick);
        }
    }
    pane_layer.plots().for_each(|it| draw_plot(pane, pane_layer, it));
}

fn draw_plot(pane: &mut Pane, pane_layer: &PaneLayer, plot: &Plot) {
    let (style, base) = (plot.style.as_str(), pane.y(plot.histbase));
    let bridges_gaps = !style.ends_with("br");
    let mut places = pane.time_scale.visible_bars(pane_layer.layer, &plot.placement).peekable();
    // A line enters the picture from its last value before the first bar shown.
    let mut previous: Option<PixelPoint> = places.peek().and_then(|&(first, index)| {
        let bar = (0..first).rfind(|&bar| !value_at(&plot.values, bar).is_nan())?;
        (bridges_gaps && plot.placement.show_last.is_none())
            .then(|| pane.at(index - (first - bar) as f64, plot.values[bar]))
    });
    for (bar, index) in places {
        let (here, color) = (pane.at(index, value_at(&plot.values, bar)), color_at(&plot.colors, bar));
        if here.1.is_nan() {
            previous = previous.filter(|_| bridges_gaps);
            continue;
        }
        let (from, pen) = (previous.unwrap_or(here), Pen::new(color, plot.line_width, &plot.line_style));
        match style {
            "columns" => {
                let (left, right) = prices::body_edges(pane, index);
                pane.canvas.fill((left, base), (right, here.1), color);
            }
            "histogram" => pane.canvas.line((here.0, base), here, pen),
            "circles" | "cross" => {
                marks::draw_shape(pane, style.trim_end_matches('s'), here, 1.0 + pen.width, color);
                pane.canvas.line(from, here, Pen::thin(if plot.join { color } else { Color::NA }));
            }
            "area" | "areabr" => {
                pane.canvas.fill_between((from.0, here.0), (from.1, here.1), (base, base), color)
            }
            _ if style.starts_with("stepline") => {
                pane.canvas.line(from, (here.0, from.1), pen);
                pane.canvas.line((here.0, from.1), here, pen);
            }
            _ => pane.canvas.line(from, here, pen),
        }
        previous = Some(here);
    }
}

fn draw_fill(pane: &mut Pane, pane_layer: &PaneLayer, fill: &PlotFill) {
    let (outputs, [Some(one), Some(other)]) = (pane_layer.layer.outputs, fill.edges) else { return };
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
    if !pane_layer.includes(placement.force_overlay) {
        return;
    }
    let mut previous = None;
    for (bar, index) in pane.time_scale.visible_bars(pane_layer.layer, placement) {
        let here = (pane.time_scale.x(index), pane.y(edge(one, bar)), pane.y(edge(other, bar)));
        if (here.1 + here.2).is_nan() {
            previous = previous.filter(|_| fill.fill_gaps);
            continue;
        }
        let from = previous.replace(here).unwrap_or(here);
        let is_last_level =
            fill.between == Between::Hlines && index + 1.0 >= pane.time_scale.feed.bars.len() as f64;
        let span = (from.0, if is_last_level { pane.time_scale.right } else { here.0 });
        let Some(gradient) = &fill.gradient else {
            pane.canvas.fill_between(span, (from.1, here.1), (from.2, here.2), color_at(&fill.colors, bar));
            continue;
        };
        let [top, bottom] =
            [&gradient.top_values, &gradient.bottom_values].map(|it| pane.y(value_at(it, bar)));
        let [first, last] = [&gradient.top_colors, &gradient.bottom_colors].map(|it| color_at(it, bar));
        for shade in (0..GRADIENT_BANDS).map(f64::from).filter(|_| (top + bottom).is_finite()) {
            let [a, b] = [shade, shade + 1.0].map(|it| top + (bottom - top) * it / f64::from(GRADIENT_BANDS));
            let within = |y: f64| y.clamp(a.min(b), a.max(b));
            let (one, other) = ((within(from.1), within(here.1)), (within(from.2), within(here.2)));
            if one != other {
                pane.canvas.fill_between(
                    span,
                    one,
                    other,
                    from_gradient(shade + 0.5, 0.0, f64::from(GRADIENT_BANDS), first, last),
                );
            }
        }
    }
}
