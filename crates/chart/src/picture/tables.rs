//! Draws the scripts' tables.

use pineforge_runtime::drawing::{DrawnCell, DrawnTable};

use super::canvas::{Pen, alignment_fraction, faded, paragraph_size};
use super::marks::text_size;
use super::pane::{Pane, PaneLayer};
use super::{WHITE, drawings};

const MARGIN: f64 = 6.0;

/// Draws the script's tables. They stay below `legend_end`, unless they are on the right.
pub fn draw(pane: &mut Pane, pane_layer: &PaneLayer, legend_end: f64) {
    for table in pane_layer
        .layer
        .outputs
        .drawings
        .tables
        .iter()
        .filter(|table| pane_layer.includes(table.force_overlay))
    {
        let (vertical, horizontal) = table.position.split_once('_').unwrap_or_default();
        let top = MARGIN + if horizontal == "right" { 0.0 } else { legend_end };
        let room = (pane.time_scale.right - 2.0 * MARGIN, pane.canvas.height - top - MARGIN);
        let (columns, rows) = (edges(table, 0, room.0), edges(table, 1, room.1));
        let (width, height) = (columns[columns.len() - 1], rows[rows.len() - 1]);
        if width * height == 0.0 {
            continue;
        }
        // A table that is too large shrinks to fit, down to 40% of its size.
        let scale = (room.0 / width).min(room.1 / height).clamp(0.4, 1.0);
        let left = (MARGIN + (room.0 - width * scale) * alignment_fraction(horizontal)).round();
        let top = (top + (room.1 - height * scale).max(0.0) * alignment_fraction(vertical)).round();
        let corner = |column: usize, row: usize| (left + columns[column] * scale, top + rows[row] * scale);

        let whole = (corner(0, 0), corner(columns.len() - 1, rows.len() - 1));
        pane.canvas.fill(whole.0, whole.1, faded(WHITE, 0.85));
        pane.canvas.fill(whole.0, whole.1, table.bgcolor);
        for cell in &table.cells {
            let [(column, across), (row, down)] = [0, 1].map(|axis| extent(cell, axis));
            let (from, to) = (corner(column, row), corner(column + across, row + down));
            pane.canvas.fill(from, to, cell.bgcolor);
            if table.border_width > 0 {
                pane.canvas.frame(from, to, Pen::new(table.border_color, table.border_width, "solid"));
            }
            drawings::draw_aligned_text(pane, from, to, &cell.content, text_size(&cell.content.size) * scale);
        }
        if table.frame_width > 0 {
            pane.canvas.frame(whole.0, whole.1, Pen::new(table.frame_color, table.frame_width, "solid"));
        }
    }
}

/// Returns the width that the table hides on the right of a pane, where the latest bars would be.
pub fn width_hidden_on_right(table: &DrawnTable, room: f64) -> f64 {
    let width = table.position.ends_with("right").then(|| edges(table, 0, room).pop()).flatten();
    width.map_or(0.0, |width| width + 5.0 * MARGIN)
}

/// Returns a cell's first column and column span on axis 0, or its first row and row span on axis 1.
fn extent(cell: &DrawnCell, axis: usize) -> (usize, usize) {
    let (first, span) = [(cell.column, cell.column_span), (cell.row, cell.row_span)][axis];
    (first as usize, span as usize)
}

/// Returns the offset at which each column (axis 0) or row (axis 1) begins, and then where the last ends.
fn edges(table: &DrawnTable, axis: usize, room: f64) -> Vec<f64> {
    let mut cells: Vec<_> = table.cells.iter().map(|cell| (extent(cell, axis), cell)).collect();
    cells.sort_by_key(|&((_, span), _)| span);
    let mut sizes = vec![0.0; cells.iter().map(|((first, span), _)| first + span).max().unwrap_or(0)];
    for ((first, span), cell) in cells {
        let (width, height) = paragraph_size(&cell.content.text, text_size(&cell.content.size));
        let (percent, fitted) = [(cell.width, width + 12.0), (cell.height, height + 6.0)][axis];
        let spanned = &mut sizes[first..first + span];
        let shortfall =
            percent.map_or(fitted, |percent| room * percent / 100.0) - spanned.iter().sum::<f64>();
        spanned.iter_mut().for_each(|size| *size += (shortfall.max(0.0) / span as f64).ceil());
    }
    let ends = sizes.iter().scan(0.0, |end, size| {
        *end += size;
        Some(*end)
    });
    std::iter::once(0.0).chain(ends).collect()
}
