//! Draws the shapes of `plotshape`, `plotchar` and `plotarrow`, and the bubbles that labels share with them.

use pineforge_runtime::color::Color;

use super::canvas::{Pen, PixelPoint, paragraph_size};
use super::pane::{Pane, PaneLayer};

const POINTER_LENGTH: f64 = 6.0;

/// Returns the text height in pixels for a name from `size.*`, or for a number of points.
pub fn text_size(size: &str) -> f64 {
    match size {
        "tiny" => 10.0,
        "small" => 12.0,
        "large" => 19.0,
        "huge" => 26.0,
        _ => size.parse().map_or(14.0, |points: f64| (points * 1.16).clamp(6.0, 60.0)),
    }
}

pub fn draw(pane: &mut Pane, pane_layer: &PaneLayer) {
    let (layer, time_scale) = (pane_layer.layer, pane.time_scale);
    for shapes in layer.outputs.shapes.iter().filter(|shapes| pane_layer.is_displayed(&shapes.placement)) {
        let radius = if shapes.size == "auto" { 4.0 } else { text_size(&shapes.size) * 0.45 };
        for (bar, index) in time_scale.visible_bars(layer, &shapes.placement) {
            let Ok(position) = shapes.marks.binary_search_by_key(&bar, |mark| mark.bar_index) else {
                continue;
            };
            let mark = &shapes.marks[position];
            let (style, location) = match shapes.style.as_str() {
                "arrow" if mark.value > 0.0 => ("arrowup", "belowbar"),
                "arrow" => ("arrowdown", "abovebar"),
                style => (style, shapes.location.as_str()),
            };
            // `y` is the shape's anchor. `away` is -1 if the shape stands above it, 1 if below, and 0 if on it.
            let (y, away) = match (location, time_scale.bar(index).filter(|_| pane_layer.is_price_pane)) {
                ("absolute", _) => (pane.y(mark.value), 0.0),
                ("abovebar", Some(bar)) => (pane.y(bar.high) - 4.0, -1.0),
                ("belowbar", Some(bar)) => (pane.y(bar.low) + 4.0, 1.0),
                ("top" | "abovebar", _) => (4.0, 1.0),
                _ => (pane.canvas.height - 4.0, -1.0),
            };
            let x = time_scale.x(index);
            if let Some(direction) = style.strip_prefix("label") {
                let note =
                    BubbleText { text: &shapes.text, size: 12.0, align: "center", color: mark.text_color };
                let is_against = (direction == "up") == (away < 0.0);
                let room = if is_against {
                    paragraph_size(note.text, note.size).1 + 8.0 + POINTER_LENGTH
                } else {
                    0.0
                };
                draw_bubble(pane, (x, y + away * room), direction, mark.color, &note);
                continue;
            }
            let middle = (x, y + away * radius);
            match style {
                "char" => pane.canvas.paragraph(&shapes.char, middle, radius * 3.0, "center", mark.color),
                _ => draw_shape(pane, style, middle, radius, mark.color),
            }
            let further = (radius + 2.0 + paragraph_size(&shapes.text, 12.0).1 / 2.0)
                * if away > 0.0 { 1.0 } else { -1.0 };
            pane.canvas.paragraph(&shapes.text, (x, middle.1 + further), 12.0, "center", mark.text_color);
        }
    }
}

/// Draws a shape centred on a point. `style` is a name from `shape.*`.
pub fn draw_shape(pane: &mut Pane, style: &str, (x, y): PixelPoint, radius: f64, color: Color) {
    let flip = if style.ends_with("down") { -1.0 } else { 1.0 };
    let place = |&(dx, dy): &PixelPoint| (x + dx * radius, y + dy * radius * flip);
    let corners: &[PixelPoint] = match style {
        "triangleup" | "triangledown" => &[(0.0, -1.0), (1.0, 0.8), (-1.0, 0.8)],
        "arrowup" | "arrowdown" => {
            &[(0.0, -1.0), (0.8, 0.1), (0.25, 0.1), (0.25, 1.0), (-0.25, 1.0), (-0.25, 0.1), (-0.8, 0.1)]
        }
        "square" => &[(-0.8, -0.8), (0.8, -0.8), (0.8, 0.8), (-0.8, 0.8)],
        "diamond" => &[(0.0, -1.0), (1.0, 0.0), (0.0, 1.0), (-1.0, 0.0)],
        "flag" => &[(-0.7, 1.0), (-0.7, -1.0), (1.0, -0.4), (-0.5, 0.2), (-0.5, 1.0)],
        "cross" | "xcross" => {
            let ends = if style == "cross" { [(1.0, 0.0), (0.0, 1.0)] } else { [(0.8, 0.8), (0.8, -0.8)] };
            let pen = Pen { width: 1.5, ..Pen::thin(color) };
            return ends
                .iter()
                .for_each(|&(dx, dy)| pane.canvas.line(place(&(dx, dy)), place(&(-dx, -dy)), pen));
        }
        _ => return pane.canvas.disc((x, y), radius * 0.8, color),
    };
    pane.canvas.polygon(&corners.iter().map(place).collect::<Vec<_>>(), color);
}

pub struct BubbleText<'a> {
    pub text: &'a str,
    pub size: f64,
    pub align: &'a str,
    pub color: Color,
}

/// Draws text in a box. The box's pointer is on the side named by `direction`, and ends at `tip`.
pub fn draw_bubble(pane: &mut Pane, tip: PixelPoint, direction: &str, color: Color, note: &BubbleText) {
    let (width, height) = paragraph_size(note.text, note.size);
    let (half_width, half_height) = (width / 2.0 + 5.0, height / 2.0 + 4.0);
    let toward = |ahead: &str, behind: &str| {
        f64::from(direction.contains(ahead)) - f64::from(direction.contains(behind))
    };
    let (dx, dy) = (toward("left", "right"), toward("up", "down") - f64::from(direction.contains("lower")));
    let near = (tip.0 + dx * POINTER_LENGTH, tip.1 + dy * POINTER_LENGTH);
    let (x, y) = (near.0 + dx * half_width, near.1 + dy * half_height);
    pane.canvas.fill((x - half_width, y - half_height), (x + half_width, y + half_height), color);
    if (dx, dy) != (0.0, 0.0) {
        let (across, down) = (dy * 4.0, dx * -4.0);
        pane.canvas
            .polygon(&[tip, (near.0 + across, near.1 + down), (near.0 - across, near.1 - down)], color);
    }
    pane.canvas.paragraph(note.text, (x, y), note.size, note.align, note.color);
}
