//! Draws a script's boxes, lines, polylines and labels.

use pineforge_runtime::color::Color;
use pineforge_runtime::drawing::{DrawnBox, DrawnLabel, DrawnLine, DrawnText};

use super::canvas::{Pen, PixelPoint, alignment_fraction, paragraph_size};
use super::marks::{self, BubbleText, text_size};
use super::pane::{Pane, PaneLayer};

pub fn draw(pane: &mut Pane, pane_layer: &PaneLayer) {
    let drawn = &pane_layer.layer.outputs.drawings;
    drawn
        .boxes
        .iter()
        .filter(|it| pane_layer.includes(it.force_overlay))
        .for_each(|it| draw_box(pane, pane_layer, it));
    for fill in
        drawn.linefills.iter().filter(|it| pane_layer.includes(drawn.lines[it.lines[0]].force_overlay))
    {
        let [one, other] = fill.lines.map(|line| line_ends(pane, pane_layer, &drawn.lines[line]));
        if (one.0.0, one.1.0) == (other.0.0, other.1.0) {
            pane.canvas.fill_between(
                (one.0.0, one.1.0),
                (one.0.1, one.1.1),
                (other.0.1, other.1.1),
                fill.color,
            );
        } else {
            pane.canvas.polygon(&[one.0, one.1, other.1, other.0], fill.color);
        }
    }
    for line in drawn.lines.iter().filter(|it| pane_layer.includes(it.force_overlay)) {
        let (from, to) = line_ends(pane, pane_layer, line);
        pane.canvas.line(from, to, Pen::new(line.color, line.width, &line.style));
    }
    for polyline in drawn.polylines.iter().filter(|it| pane_layer.includes(it.force_overlay)) {
        let mut points: Vec<_> =
            polyline.points.iter().map(|&point| pane.point(pane_layer.layer, point)).collect();
        pane.canvas.polygon(&points, polyline.fill_color);
        points.extend(points.first().copied().filter(|_| polyline.closed));
        let pen = Pen::new(polyline.color, polyline.width, &polyline.style);
        points.windows(2).for_each(|pair| pane.canvas.line(pair[0], pair[1], pen));
    }
    drawn
        .labels
        .iter()
        .filter(|it| pane_layer.includes(it.force_overlay))
        .for_each(|it| draw_label(pane, pane_layer, it));
}

/// Returns whether a drawing extends past its first point, and whether it extends past its second.
fn extension_sides(extend: &str) -> (bool, bool) {
    (matches!(extend, "left" | "both"), matches!(extend, "right" | "both"))
}

/// Returns the ends of a line after any extension, the left one first.
fn line_ends(pane: &Pane, pane_layer: &PaneLayer, line: &DrawnLine) -> (PixelPoint, PixelPoint) {
    let (from, to) = (pane.point(pane_layer.layer, line.from), pane.point(pane_layer.layer, line.to));
    let beyond = |start, end| extended(pane, start, end);
    let (extends_back, extends_forward) = extension_sides(&line.extend);
    let (from, to) = (
        if extends_back { beyond(to, from) } else { from },
        if extends_forward { beyond(from, to) } else { to },
    );
    if from.0 <= to.0 { (from, to) } else { (to, from) }
}

/// Returns the point at which the line from `start` through `end` leaves the pane.
pub fn extended(pane: &Pane, start: PixelPoint, end: PixelPoint) -> PixelPoint {
    if start.0 == end.0 {
        return (end.0, if start.1 == end.1 { end.1 } else { (end.1 - start.1).signum() * 1e4 });
    }
    let x = if end.0 > start.0 { end.0.max(pane.time_scale.right) } else { end.0.min(0.0) };
    (x, end.1 + (end.1 - start.1) * (x - end.0) / (end.0 - start.0))
}

fn draw_box(pane: &mut Pane, pane_layer: &PaneLayer, drawn_box: &DrawnBox) {
    let (one, other) = (
        pane.point(pane_layer.layer, drawn_box.top_left),
        pane.point(pane_layer.layer, drawn_box.bottom_right),
    );
    let ((extends_back, extends_forward), edge) = (extension_sides(&drawn_box.extend), pane.time_scale.right);
    let left = if extends_back { -1.0 } else { one.0.min(other.0).max(-1.0) };
    let right = if extends_forward { edge + 1.0 } else { one.0.max(other.0).min(edge + 1.0) };
    if left > right || (one.0 + one.1 + other.0 + other.1).is_nan() {
        return;
    }
    let (top_left, bottom_right) = ((left, one.1.min(other.1)), (right, one.1.max(other.1)));
    pane.canvas.fill(top_left, bottom_right, drawn_box.bgcolor);
    if drawn_box.border_width > 0 {
        pane.canvas.frame(
            top_left,
            bottom_right,
            Pen::new(drawn_box.border_color, drawn_box.border_width, &drawn_box.border_style),
        );
    }
    let mut size = text_size(&drawn_box.content.size);
    if drawn_box.content.size == "auto" {
        let (width, height) = paragraph_size(&drawn_box.content.text, size);
        size *= ((right - left) / (width + 8.0)).min((bottom_right.1 - top_left.1) / height).clamp(0.5, 1.0);
    }
    draw_aligned_text(pane, top_left, bottom_right, &drawn_box.content, size);
}

/// Draws text, aligned within a rectangle.
pub fn draw_aligned_text(
    pane: &mut Pane,
    (left, top): PixelPoint,
    (right, bottom): PixelPoint,
    content: &DrawnText,
    size: f64,
) {
    let (width, height) = paragraph_size(&content.text, size);
    let x = left + 4.0 + width / 2.0 + (right - left - 8.0 - width) * alignment_fraction(&content.halign);
    let y = top + 2.0 + height / 2.0 + (bottom - top - 4.0 - height) * alignment_fraction(&content.valign);
    pane.canvas.paragraph(&content.text, (x, y), size, &content.halign, content.text_color);
}

/// Returns how many pixels a label reaches to the right of its point.
pub fn width_right_of_anchor(label: &DrawnLabel) -> f64 {
    let (width, _) = paragraph_size(&label.content.text, text_size(&label.content.size));
    (width + 20.0) * (1.0 - alignment_fraction(label.style.rsplit('_').next().unwrap_or_default()))
}

fn draw_label(pane: &mut Pane, pane_layer: &PaneLayer, label: &DrawnLabel) {
    let (x, y) = pane.point(pane_layer.layer, label.point);
    let bar = pane.time_scale.bar(pane.time_scale.index_of(pane_layer.layer, label.point));
    let y = match (label.yloc.as_str(), bar) {
        ("price", _) => y,
        ("abovebar", Some(bar)) => pane.y(bar.high) - 4.0,
        (_, bar) => bar.map_or(f64::NAN, |bar| pane.y(bar.low) + 4.0),
    };
    if !(0.0..pane.time_scale.right).contains(&x) {
        return;
    }
    let DrawnText { text, text_color, size, halign, .. } = &label.content;
    let note = BubbleText { text, size: text_size(size), align: halign, color: *text_color };
    let side = if label.yloc == "belowbar" { "up" } else { "down" };
    match (label.style.strip_prefix("label_"), label.style.as_str()) {
        (Some(direction), _) => marks::draw_bubble(pane, (x, y), direction, label.color, &note),
        (None, "none" | "text_outline") => marks::draw_bubble(pane, (x, y), side, Color::NA, &note),
        (None, style) => {
            marks::draw_shape(pane, style, (x, y), note.size * 0.45, label.color);
            marks::draw_bubble(pane, (x, y), side, Color::NA, &note);
        }
    }
}
