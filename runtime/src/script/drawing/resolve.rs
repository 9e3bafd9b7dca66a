//! Converts the live drawings to the report's types, replacing string handles by text and constants by their
//! names.

use super::boxes::Rectangle;
use super::label::Label;
use super::line::Line;
use super::polyline::Polyline;
use super::table::{Cell, CellPosition, Table, is_within};
use super::{
    Drawn, DrawnBox, DrawnCell, DrawnLabel, DrawnLine, DrawnLinefill, DrawnPoint, DrawnPolyline, DrawnTable,
    DrawnText, point,
};
use crate::base::color::Color;
use crate::base::value::{Drawing, Str, Value, ValueKind};
use crate::script::context::Context;
use crate::script::output::arguments::{non_na, to_integer};
use crate::script::output::names;

/// The bits of `text.format_bold` and `text.format_italic`.
const BOLD: u32 = 1;
const ITALIC: u32 = 2;

pub(crate) fn resolve_drawings(cx: &Context) -> Drawn {
    let drawings = &cx.drawings;
    let position = |line: Drawing| drawings.lines.iter().position(|(id, _)| id == line);
    let linefills = drawings.linefills.iter().filter_map(|(_, fill)| {
        Some(DrawnLinefill { lines: [position(fill.lines[0])?, position(fill.lines[1])?], color: fill.color })
    });
    let mut tables: Vec<DrawnTable> = Vec::new();
    for newer in drawings.tables.iter().map(|(_, item)| resolve_table(item, cx)) {
        tables.retain(|older| older.position != newer.position);
        tables.push(newer);
    }
    Drawn {
        lines: drawings.lines.iter().map(|(_, item)| resolve_line(item, cx)).collect(),
        labels: drawings.labels.iter().map(|(_, item)| resolve_label(item, cx)).collect(),
        boxes: drawings.boxes.iter().map(|(_, item)| resolve_box(item, cx)).collect(),
        polylines: drawings.polylines.iter().map(|(_, item)| resolve_polyline(item, cx)).collect(),
        linefills: linefills.collect(),
        tables,
    }
}

/// Fills in a point's bar index from its time, or its time from its bar index. Only the bars run so far are
/// consulted, so a run that stops early reveals nothing about later bars.
fn resolve_point(x: f64, y: f64, xloc: Str, cx: &Context) -> DrawnPoint {
    let bars = cx.frame.feed.bars.get(..=cx.frame.index).unwrap_or_default();
    let (x, price) = (to_integer(x), non_na(y));
    if point::is_bar_time(xloc, &cx.heap) {
        let inside = x.filter(|&time| bars.last().is_some_and(|last| time <= last.time));
        let bar = inside.and_then(|time| bars.partition_point(|bar| bar.time <= time).checked_sub(1));
        DrawnPoint { bar_index: bar.map(|index| index as i64), time: x, price }
    } else {
        let bar = x.and_then(|index| bars.get(usize::try_from(index).ok()?));
        DrawnPoint { bar_index: x, time: bar.map(|bar| bar.time), price }
    }
}

fn resolve_text(
    (text, text_color, size): (Str, Color, Value),
    (halign, valign): (Str, Str),
    (font, formatting): (Str, f64),
    cx: &Context,
) -> DrawnText {
    let size = match (size.kind(), to_integer(size.get())) {
        (ValueKind::Str, _) => names::SIZES.of(size.get(), cx).into(),
        (_, Some(points @ 1..)) => points.to_string(),
        (_, Some(_)) => "auto".into(),
        (_, None) => "normal".into(),
    };
    DrawnText {
        text: cx.heap.text(text).into(),
        text_color,
        size,
        halign: names::HALIGNS.of(halign, cx).into(),
        valign: names::VALIGNS.of(valign, cx).into(),
        font: names::FONTS.of(font, cx).into(),
        bold: formatting as u32 & BOLD != 0,
        italic: formatting as u32 & ITALIC != 0,
    }
}

fn resolve_line(line: &Line, cx: &Context) -> DrawnLine {
    DrawnLine {
        from: resolve_point(line.x1, line.y1, line.xloc, cx),
        to: resolve_point(line.x2, line.y2, line.xloc, cx),
        extend: names::EXTENDS.of(line.extend, cx).into(),
        color: line.color,
        style: names::LINE_STYLES.of(line.style, cx).into(),
        width: to_integer(line.width).unwrap_or(1),
        force_overlay: line.force_overlay,
    }
}

fn resolve_label(label: &Label, cx: &Context) -> DrawnLabel {
    let font = (label.text_font_family, label.text_formatting);
    DrawnLabel {
        point: resolve_point(label.x, label.y, label.xloc, cx),
        yloc: names::YLOCS.of(label.yloc, cx).into(),
        style: names::LABEL_STYLES.of(label.style, cx).into(),
        color: label.color,
        content: resolve_text(
            (label.text, label.textcolor, label.size),
            (label.textalign, Str::NA),
            font,
            cx,
        ),
        tooltip: cx.heap.text(label.tooltip).into(),
        force_overlay: label.force_overlay,
    }
}

fn resolve_box(rectangle: &Rectangle, cx: &Context) -> DrawnBox {
    let &Rectangle { left, top, right, bottom, xloc, text, text_color, text_size, .. } = rectangle;
    let font = (rectangle.text_font_family, rectangle.text_formatting);
    DrawnBox {
        top_left: resolve_point(left, top, xloc, cx),
        bottom_right: resolve_point(right, bottom, xloc, cx),
        extend: names::EXTENDS.of(rectangle.extend, cx).into(),
        bgcolor: rectangle.bgcolor,
        border_color: rectangle.border_color,
        border_style: names::LINE_STYLES.of(rectangle.border_style, cx).into(),
        border_width: to_integer(rectangle.border_width).unwrap_or(1),
        content: resolve_text(
            (text, text_color, text_size),
            (rectangle.text_halign, rectangle.text_valign),
            font,
            cx,
        ),
        wrap: cx.heap.text(rectangle.text_wrap) == "auto",
        force_overlay: rectangle.force_overlay,
    }
}

fn resolve_polyline(Polyline { look, points }: &Polyline, cx: &Context) -> DrawnPolyline {
    DrawnPolyline {
        points: points.iter().map(|&(x, y)| resolve_point(x, y, look.xloc, cx)).collect(),
        curved: look.curved,
        closed: look.closed,
        color: look.line_color,
        fill_color: look.fill_color,
        style: names::LINE_STYLES.of(look.line_style, cx).into(),
        width: to_integer(look.line_width).unwrap_or(1),
        force_overlay: look.force_overlay,
    }
}

fn resolve_table(Table { frame, cells, merges }: &Table, cx: &Context) -> DrawnTable {
    let is_covered =
        |place: CellPosition| merges.range(..place).any(|(&first, &last)| is_within(place, first, last));
    let shown = cells.iter().filter(|&(&place, _)| !is_covered(place));
    DrawnTable {
        position: names::POSITIONS.of(frame.position, cx).into(),
        columns: frame.columns as u32,
        rows: frame.rows as u32,
        bgcolor: frame.bgcolor,
        frame_color: frame.frame_color,
        frame_width: frame.frame_width as i64,
        border_color: frame.border_color,
        border_width: frame.border_width as i64,
        force_overlay: frame.force_overlay,
        cells: shown
            .map(|(first, item)| resolve_cell(item, *first, *merges.get(first).unwrap_or(first), cx))
            .collect(),
    }
}

fn resolve_cell(cell: &Cell, (row, column): CellPosition, last: CellPosition, cx: &Context) -> DrawnCell {
    let font = (cell.text_font_family, cell.text_formatting);
    DrawnCell {
        row,
        column,
        row_span: last.0 - row + 1,
        column_span: last.1 - column + 1,
        content: resolve_text(
            (cell.text, cell.text_color, cell.text_size),
            (cell.text_halign, cell.text_valign),
            font,
            cx,
        ),
        bgcolor: cell.bgcolor,
        width: non_na(cell.width).filter(|&width| width > 0.0),
        height: non_na(cell.height).filter(|&height| height > 0.0),
        tooltip: cx.heap.text(cell.tooltip).into(),
    }
}
