//! Boxes, lines, polylines and labels.

use pineforge_runtime::color::Color;
use pineforge_runtime::drawing::{DrawnBox, DrawnLabel, DrawnLine, DrawnText};

use super::canvas::{At, Pen, paragraph_size, share};
use super::marks::{self, Note, text_size};
use super::pane::{Pane, Part};

pub fn draw(pane: &mut Pane, part: &Part) {
    let drawn = &part.layer.outputs.drawings;
    drawn.boxes.iter().filter(|it| part.holds(it.force_overlay)).for_each(|it| zone(pane, part, it));
    for fill in drawn.linefills.iter().filter(|it| part.holds(drawn.lines[it.lines[0]].force_overlay)) {
        let [one, other] = fill.lines.map(|line| ends(pane, part, &drawn.lines[line]));
        if (one.0.0, one.1.0) == (other.0.0, other.1.0) {
            pane.canvas.between((one.0.0, one.1.0), (one.0.1, one.1.1), (other.0.1, other.1.1), fill.color);
        } else {
            pane.canvas.polygon(&[one.0, one.1, other.1, other.0], fill.color);
        }
    }
    for line in drawn.lines.iter().filter(|it| part.holds(it.force_overlay)) {
        let (from, to) = ends(pane, part, line);
        pane.canvas.line(from, to, Pen::new(line.color, line.width, &line.style));
    }
    for polyline in drawn.polylines.iter().filter(|it| part.holds(it.force_overlay)) {
        let mut points: Vec<_> = polyline.points.iter().map(|&point| pane.point(part.layer, point)).collect();
        pane.canvas.polygon(&points, polyline.fill_color);
        points.extend(points.first().copied().filter(|_| polyline.closed));
        let pen = Pen::new(polyline.color, polyline.width, &polyline.style);
        points.windows(2).for_each(|pair| pane.canvas.line(pair[0], pair[1], pen));
    }
    drawn.labels.iter().filter(|it| part.holds(it.force_overlay)).for_each(|it| label(pane, part, it));
}

/// Whether it goes on past its first point, and past its second.
fn extends(extend: &str) -> (bool, bool) {
    (matches!(extend, "left" | "both"), matches!(extend, "right" | "both"))
}

/// The left one first.
fn ends(pane: &Pane, part: &Part, line: &DrawnLine) -> (At, At) {
    let (from, to) = (pane.point(part.layer, line.from), pane.point(part.layer, line.to));
    let beyond = |start: At, end: At| {
        if start.0 == end.0 {
            return (end.0, if start.1 == end.1 { end.1 } else { (end.1 - start.1).signum() * 1e4 });
        }
        let x = if end.0 > start.0 { end.0.max(pane.timeline.right) } else { end.0.min(0.0) };
        (x, end.1 + (end.1 - start.1) * (x - end.0) / (end.0 - start.0))
    };
    let (back, on) = extends(&line.extend);
    let (from, to) = (if back { beyond(to, from) } else { from }, if on { beyond(from, to) } else { to });
    if from.0 <= to.0 { (from, to) } else { (to, from) }
}

fn zone(pane: &mut Pane, part: &Part, zone: &DrawnBox) {
    let (one, other) = (pane.point(part.layer, zone.top_left), pane.point(part.layer, zone.bottom_right));
    let ((back, on), edge) = (extends(&zone.extend), pane.timeline.right);
    let left = if back { -1.0 } else { one.0.min(other.0).max(-1.0) };
    let right = if on { edge + 1.0 } else { one.0.max(other.0).min(edge + 1.0) };
    if left > right || (one.0 + one.1 + other.0 + other.1).is_nan() {
        return;
    }
    let (top_left, bottom_right) = ((left, one.1.min(other.1)), (right, one.1.max(other.1)));
    pane.canvas.fill(top_left, bottom_right, zone.bgcolor);
    if zone.border_width > 0 {
        pane.canvas.frame(
            top_left,
            bottom_right,
            Pen::new(zone.border_color, zone.border_width, &zone.border_style),
        );
    }
    let mut size = text_size(&zone.content.size);
    if zone.content.size == "auto" {
        let (width, height) = paragraph_size(&zone.content.text, size);
        size *= ((right - left) / (width + 8.0)).min((bottom_right.1 - top_left.1) / height).clamp(0.5, 1.0);
    }
    within(pane, top_left, bottom_right, &zone.content, size);
}

/// Text, aligned in a rectangle.
pub fn within(pane: &mut Pane, (left, top): At, (right, bottom): At, content: &DrawnText, size: f64) {
    let (width, height) = paragraph_size(&content.text, size);
    let x = left + 4.0 + width / 2.0 + (right - left - 8.0 - width) * share(&content.halign);
    let y = top + 2.0 + height / 2.0 + (bottom - top - 4.0 - height) * share(&content.valign);
    pane.canvas.paragraph(&content.text, (x, y), size, &content.halign, content.text_color);
}

/// How far past its point a label ends.
pub fn reach_to_the_right(label: &DrawnLabel) -> f64 {
    let (width, _) = paragraph_size(&label.content.text, text_size(&label.content.size));
    (width + 20.0) * (1.0 - share(label.style.rsplit('_').next().unwrap_or_default()))
}

fn label(pane: &mut Pane, part: &Part, label: &DrawnLabel) {
    let (x, y) = pane.point(part.layer, label.point);
    let bar = pane.timeline.bar(pane.timeline.index_of(part.layer, label.point));
    let y = match (label.yloc.as_str(), bar) {
        ("price", _) => y,
        ("abovebar", Some(bar)) => pane.y(bar.high) - 4.0,
        (_, bar) => bar.map_or(f64::NAN, |bar| pane.y(bar.low) + 4.0),
    };
    if !(0.0..pane.timeline.right).contains(&x) {
        return;
    }
    let DrawnText { text, text_color, size, halign, .. } = &label.content;
    let note = Note { text, size: text_size(size), align: halign, color: *text_color };
    let side = if label.yloc == "belowbar" { "up" } else { "down" };
    match (label.style.strip_prefix("label_"), label.style.as_str()) {
        (Some(direction), _) => marks::bubble(pane, (x, y), direction, label.color, &note),
        (None, "none" | "text_outline") => marks::bubble(pane, (x, y), side, Color::NA, &note),
        (None, style) => {
            marks::shape(pane, style, (x, y), note.size * 0.45, label.color);
            marks::bubble(pane, (x, y), side, Color::NA, &note);
        }
    }
}
