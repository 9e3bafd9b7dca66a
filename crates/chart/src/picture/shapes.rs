//! Draws the user's drawings, with the properties that TradingView gives them.

use pineforge_backtest::inputs::parse_color;
use pineforge_base::error::{Error, Result, invalid};
use pineforge_runtime::color::Color;
use serde_json::Value;

use super::canvas::{Pen, faded, paragraph_size};
use super::drawings::extended;
use super::pane::Pane;
use super::{BLUE, TEXT_SIZE};
use crate::shape::Shape;

/// Each kind of shape, and how many points it has.
const KINDS: [(&str, usize); 8] = [
    ("horizontal_line", 1),
    ("horizontal_ray", 1),
    ("vertical_line", 1),
    ("text", 1),
    ("trend_line", 2),
    ("ray", 2),
    ("extended", 2),
    ("rectangle", 2),
];
/// TradingView's line styles, by their codes.
const LINE_STYLES: [&str; 3] = ["solid", "dotted", "dashed"];

/// Refuses a shape that would not be drawn as it was asked for.
pub fn check(shape: &Shape) -> Result<()> {
    let Some((name, points)) = KINDS.into_iter().find(|(name, _)| *name == shape.name) else {
        return Err(Error::input(
            "unsupported_by_source",
            format!("the local chart has no shape `{}`", shape.name),
        )
        .hint(format!("it has {}", KINDS.map(|(name, _)| name).join(", "))));
    };
    if shape.points.len() != points {
        let takes = if points == 1 { "only `point`" } else { "`point` and `point2`" };
        return Err(invalid("point2", format!("a {name} takes {takes}")));
    }
    match shape
        .properties
        .keys()
        .find(|key| key.to_lowercase().ends_with("color") && color(shape, &[key]).is_none())
    {
        Some(key) => Err(invalid(
            "overrides",
            format!("`{key}` must be a colour such as #2962FF or rgba(41, 98, 255, 0.2)"),
        )),
        None => Ok(()),
    }
}

/// Returns the colour under the first of `keys` that the shape has.
fn color(shape: &Shape, keys: &[&str]) -> Option<Color> {
    let text = keys.iter().find_map(|&key| shape.properties.get(key))?.as_str()?.trim();
    let Some(channels) = text.strip_prefix("rgba(").or_else(|| text.strip_prefix("rgb(")) else {
        return parse_color(text).map(Color::rgba);
    };
    let numbers: Option<Vec<f64>> =
        channels.trim_end_matches(')').split(',').map(|part| part.trim().parse().ok()).collect();
    let [red, green, blue, ref opacity @ ..] = numbers?[..] else { return None };
    Some(pineforge_runtime::color::rgb(red, green, blue, 100.0 * (1.0 - opacity.first().unwrap_or(&1.0))))
}

fn number(shape: &Shape, key: &str) -> Option<f64> {
    shape.properties.get(key)?.as_f64()
}

pub fn draw(pane: &mut Pane, shape: &Shape) {
    let (right, bottom) = (pane.time_scale.right, pane.canvas.height);
    let pixel = |index: usize| {
        let point = shape.points.get(index)?;
        let x = point.time.map_or(0.0, |time| pane.time_scale.x(pane.time_scale.index_at(time)));
        Some((x, point.price.map_or(bottom, |price| pane.y(price))))
    };
    let Some(first) = pixel(0) else { return };
    let second = pixel(1).unwrap_or(first);
    let line_color = color(shape, &["linecolor", "color"]).unwrap_or(BLUE);
    let style =
        number(shape, "linestyle").and_then(|code| LINE_STYLES.get(code as usize)).unwrap_or(&"solid");
    let pen = Pen::new(line_color, number(shape, "linewidth").unwrap_or(2.0) as i64, style);
    let (from, to) = match shape.name.as_str() {
        "horizontal_line" => ((0.0, first.1), (right, first.1)),
        "horizontal_ray" => (first, (right.max(first.0), first.1)),
        "vertical_line" => ((first.0, bottom), (first.0, 0.0)),
        "ray" => (first, extended(pane, first, second)),
        "extended" => (extended(pane, second, first), extended(pane, first, second)),
        _ => (first, second),
    };
    match shape.name.as_str() {
        "text" => {}
        "rectangle" => {
            pane.canvas.fill(from, to, color(shape, &["backgroundColor"]).unwrap_or(faded(line_color, 0.15)));
            pane.canvas.frame(from, to, pen);
        }
        _ => pane.canvas.line(from, to, pen),
    }
    if let Some(text) = shape.properties.get("text").and_then(Value::as_str) {
        let size = number(shape, "fontsize").unwrap_or(TEXT_SIZE).clamp(6.0, 60.0);
        let (width, height) = paragraph_size(text, size);
        // The text stands above the shape's first point, and a level line's at its right end.
        let left = if shape.name == "horizontal_line" { right } else { first.0 + 4.0 };
        let left = if left <= right + 4.0 { left.min(right - width - 8.0) } else { left };
        let text_color = color(shape, &["textcolor", "textColor"]).unwrap_or(line_color);
        pane.canvas.paragraph(
            text,
            (left + width / 2.0, first.1 - height / 2.0 - 2.0),
            size,
            "left",
            text_color,
        );
    }
}
