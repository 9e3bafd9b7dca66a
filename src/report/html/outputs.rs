//! Converts a script's plots and drawings to a page's data, with the long lists packed.

use pineforge_base::columns::{numbers, texts};
use pineforge_runtime::color::Color;
use pineforge_runtime::output::{Candles, ColorChange, Gradient, Plot, PlotFill, Recorded, Shapes, Tint};
use serde_json::{Value, json};

pub fn data(recorded: &Recorded) -> Value {
    json!({
        "plots": recorded.plots.iter().map(plot).collect::<Value>(),
        "shapes": recorded.shapes.iter().map(shapes).collect::<Value>(),
        "candles": recorded.candles.iter().map(candles).collect::<Value>(),
        "hlines": recorded.hlines,
        "fills": recorded.fills.iter().map(fill).collect::<Value>(),
        "backgrounds": recorded.backgrounds.iter().map(tint).collect::<Value>(),
        "bar_colors": recorded.bar_colors.iter().map(tint).collect::<Value>(),
        "drawings": recorded.drawings,
    })
}

fn plot(plot: &Plot) -> Value {
    json!({
        "title": plot.title,
        "style": plot.style,
        "line_style": plot.line_style,
        "line_width": plot.line_width,
        "histbase": plot.histbase,
        "precision": plot.precision,
        "placement": plot.placement,
        "values": series(&plot.values),
        "colors": changes(&plot.colors),
    })
}

fn shapes(shapes: &Shapes) -> Value {
    json!({
        "style": shapes.style,
        "char": shapes.char,
        "text": shapes.text,
        "location": shapes.location,
        "size": shapes.size,
        "placement": shapes.placement,
        "bars": numbers(&shapes.marks, |mark| mark.bar_index as f64),
        "values": numbers(&shapes.marks, |mark| mark.value),
        "colors": texts(&shapes.marks, |mark| hex(mark.color)),
        "text_colors": texts(&shapes.marks, |mark| hex(mark.text_color)),
    })
}

fn candles(candles: &Candles) -> Value {
    json!({
        "placement": candles.placement,
        "open": series(&candles.open),
        "high": series(&candles.high),
        "low": series(&candles.low),
        "close": series(&candles.close),
        "colors": changes(&candles.colors),
    })
}

fn fill(fill: &PlotFill) -> Value {
    json!({
        "between": fill.between,
        "edges": fill.edges,
        "placement": fill.placement,
        "colors": changes(&fill.colors),
        "gradient": fill.gradient.as_ref().map(gradient),
    })
}

fn gradient(gradient: &Gradient) -> Value {
    json!({
        "top_values": series(&gradient.top_values),
        "bottom_values": series(&gradient.bottom_values),
        "top_colors": changes(&gradient.top_colors),
        "bottom_colors": changes(&gradient.bottom_colors),
    })
}

fn tint(tint: &Tint) -> Value {
    json!({"placement": tint.placement, "colors": changes(&tint.colors)})
}

fn series(values: &[f64]) -> Value {
    numbers(values, |&value| value)
}

fn changes(changes: &[ColorChange]) -> Value {
    json!({
        "bars": numbers(changes, |change| change.bar_index as f64),
        "colors": texts(changes, |change| hex(change.color)),
    })
}

/// A colour in hexadecimal, or an empty string for na.
fn hex(color: Color) -> String {
    json!(color).as_str().unwrap_or_default().into()
}
