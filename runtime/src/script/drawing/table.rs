//! `table.*`. No script can read a cell back, so cells are kept only when the run reports them.

use std::collections::BTreeMap;

use crate::base::color::Color;
use crate::base::heap::Tracer;
use crate::base::value::{Array, Drawing, Str, Value};
use crate::script::context::Context;
use crate::script::output::arguments::arguments;

/// Past this many tables, a new table deletes the oldest one that it hides.
const MAX_TABLES: usize = 50;
const DEFAULT_TEXT_COLOR: Color = Color::rgba(0x363A45FF);

arguments!(TableStyle {
    position: Str,
    columns: f64,
    rows: f64,
    bgcolor: Color,
    frame_color: Color,
    frame_width: f64,
    border_color: Color,
    border_width: f64,
    force_overlay: bool,
});

arguments!(Cell {
    text: Str,
    width: f64,
    height: f64,
    text_color: Color,
    text_halign: Str,
    text_valign: Str,
    text_size: Value,
    bgcolor: Color,
    tooltip: Str,
    text_font_family: Str,
    text_formatting: f64,
});

/// A cell's row and column. Pine's functions take them in the opposite order.
pub(super) type CellPosition = (u32, u32);

#[derive(Clone)]
pub(super) struct Table {
    pub frame: TableStyle,
    pub cells: BTreeMap<CellPosition, Cell>,
    /// Maps the top left cell of each merged area to its bottom right cell.
    pub merges: BTreeMap<CellPosition, CellPosition>,
}

pub(super) fn is_within((row, column): CellPosition, first: CellPosition, last: CellPosition) -> bool {
    (first.0..=last.0).contains(&row) && (first.1..=last.1).contains(&column)
}

impl Table {
    pub fn trace(&self, tracer: &mut Tracer) {
        self.frame.trace(tracer);
        self.cells.values().for_each(|cell| cell.trace(tracer));
    }

    fn checked_place(&self, column: f64, row: f64) -> CellPosition {
        (checked_index(row, self.frame.rows, "row"), checked_index(column, self.frame.columns, "column"))
    }

    fn get_or_insert_cell(&mut self, place: CellPosition) -> &mut Cell {
        self.cells.entry(place).or_insert_with(|| Cell { text_color: DEFAULT_TEXT_COLOR, ..Cell::default() })
    }
}

/// Converts a row or column number to an index below `count`, or fails. An na number counts as 0.
fn checked_index(position: f64, count: f64, axis: &str) -> u32 {
    if position <= -1.0 || position as u32 >= count as u32 {
        fail!("{axis} {} is outside the table, whose number of {axis}s is {}", position as i64, count as u32);
    }
    position as u32
}

pub fn new(frame: TableStyle, cx: &mut Context) -> Drawing {
    let tables = &mut cx.drawings.tables;
    let id = tables.insert(Table { frame, cells: BTreeMap::new(), merges: BTreeMap::new() });
    if tables.len() > MAX_TABLES {
        let hidden = tables.collectable().find(|(_, table)| table.frame.position == frame.position);
        tables.remove(hidden.map_or(Drawing::NA, |(id, _)| id));
    }
    id
}

pub fn delete(id: Drawing, cx: &mut Context) {
    cx.drawings.tables.remove(id);
}

pub fn all(cx: &mut Context) -> Array {
    super::all(|all| &all.tables, cx)
}

/// Returns the cell if the run reports tables. Every run checks the position, so that a script fails the same
/// way with or without outputs.
fn cell_at(id: Drawing, column: f64, row: f64, cx: &mut Context) -> Option<&mut Cell> {
    let table = cx.drawings.tables.get_mut(id)?;
    let place = table.checked_place(column, row);
    cx.outputs.keeps_everything().then(|| table.get_or_insert_cell(place))
}

pub fn cell(id: Drawing, column: f64, row: f64, contents: Cell, cx: &mut Context) {
    if let Some(cell) = cell_at(id, column, row, cx) {
        *cell = contents;
    }
}

/// `table.merge_cells`. `start` and `end` are each a column and a row.
pub fn merge_cells(id: Drawing, start: [f64; 2], end: [f64; 2], cx: &mut Context) {
    let Some(table) = cx.drawings.tables.get_mut(id) else { return };
    let (start, end) = (table.checked_place(start[0], start[1]), table.checked_place(end[0], end[1]));
    if cx.outputs.keeps_everything() {
        let first = (start.0.min(end.0), start.1.min(end.1));
        table.merges.insert(first, (start.0.max(end.0), start.1.max(end.1)));
        table.get_or_insert_cell(first);
    }
}

/// `table.clear`. `start` and `end` are each a column and a row. An na part of `end` defaults to that of
/// `start`.
pub fn clear(id: Drawing, start: [f64; 2], end: [f64; 2], cx: &mut Context) {
    let Some(table) = cx.drawings.tables.get_mut(id) else { return };
    let first = (start[1] as u32, start[0] as u32);
    let last = (end[1].max(start[1]) as u32, end[0].max(start[0]) as u32);
    table.cells.retain(|&place, _| !is_within(place, first, last));
    table.merges.retain(|&place, _| !is_within(place, first, last));
}

macro_rules! frame_setters {
    ($($name:ident($field:ident: $type:ty);)+) => {$(
        pub fn $name(id: Drawing, $field: $type, cx: &mut Context) {
            if let Some(table) = cx.drawings.tables.get_mut(id) {
                table.frame.$field = $field;
            }
        }
    )+};
}

frame_setters! {
    set_position(position: Str);
    set_bgcolor(bgcolor: Color);
    set_frame_color(frame_color: Color);
    set_frame_width(frame_width: f64);
    set_border_color(border_color: Color);
    set_border_width(border_width: f64);
}

macro_rules! cell_setters {
    ($($name:ident($field:ident: $type:ty);)+) => {$(
        pub fn $name(id: Drawing, column: f64, row: f64, $field: $type, cx: &mut Context) {
            if let Some(cell) = cell_at(id, column, row, cx) {
                cell.$field = $field;
            }
        }
    )+};
}

cell_setters! {
    cell_set_text(text: Str);
    cell_set_width(width: f64);
    cell_set_height(height: f64);
    cell_set_text_color(text_color: Color);
    cell_set_text_halign(text_halign: Str);
    cell_set_text_valign(text_valign: Str);
    cell_set_text_size(text_size: Value);
    cell_set_bgcolor(bgcolor: Color);
    cell_set_tooltip(tooltip: Str);
    cell_set_text_font_family(text_font_family: Str);
    cell_set_text_formatting(text_formatting: f64);
}
