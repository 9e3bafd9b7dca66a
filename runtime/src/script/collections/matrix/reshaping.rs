//! Adding, removing and reordering a matrix's rows and columns in place.

use super::{Axis, check_size, col, row};
use crate::base::heap::Heap;
use crate::base::heap::items::SlotItems;
use crate::base::heap::slot::SlotShape;
use crate::base::value::{Array, Matrix, Value};
use crate::script::collections::SortOrder;
use crate::script::collections::index::{self, to_number};
use crate::script::context::Context;

pub fn add_row(matrix: Matrix, row: f64, array: Array, cx: &mut Context) {
    const NAME: &str = "matrix.add_row";
    cx.heap.with_scratch(|heap, added| {
        let grid = heap.matrix_view(matrix, NAME);
        let (row, rows) = (Axis::rows(grid, NAME).boundary(row), grid.rows);
        read_row_or_column(heap, array, Axis::columns(grid, NAME), rows == 0, added);
        resize(heap, matrix, (rows + 1, added.len()), NAME, |cells| cells.insert(row * added.len(), added));
    });
}

pub fn add_col(matrix: Matrix, column: f64, array: Array, cx: &mut Context) {
    const NAME: &str = "matrix.add_col";
    cx.heap.with_scratch(|heap, scratch| {
        let grid = heap.matrix_view(matrix, NAME);
        let (column, columns) = (Axis::columns(grid, NAME).boundary(column), grid.columns);
        read_row_or_column(heap, array, Axis::rows(grid, NAME), columns == 0, scratch);
        // `scratch` starts with the new column, and the new matrix's cells are appended after it.
        let rows = scratch.len();
        for row in 0..rows {
            let (left, right) = grid.row(row).split_at(column);
            scratch.extend_from_slice(left);
            scratch.push(scratch[row]);
            scratch.extend_from_slice(right);
        }
        resize(heap, matrix, (rows, columns + 1), NAME, |cells| cells.assign(&scratch[rows..]));
    });
}

/// Reads a new row or column, which runs `along` an axis, into `line`. An na array gives na cells. Its length
/// must match the axis, unless it is the matrix's first row or column.
fn read_row_or_column(heap: &Heap, array: Array, along: Axis, is_first: bool, line: &mut Vec<Value>) {
    let Axis { name, length, function, .. } = along;
    if array.is_na() {
        line.resize(length, Value::NA);
    } else {
        line.extend_from_slice(heap.items(array, function));
    }
    if line.len() != length && !is_first {
        fail!("{function}: the array has size {}, but the matrix's {name} count is {length}", line.len());
    }
}

pub fn remove_row(matrix: Matrix, index: f64, cx: &mut Context) -> Array {
    const NAME: &str = "matrix.remove_row";
    let grid = cx.heap.matrix_view(matrix, NAME);
    let (index, rows, columns) = (Axis::rows(grid, NAME).existing_or_last(index), grid.rows, grid.columns);
    let removed = row(matrix, to_number(index), cx);
    let span = index * columns..(index + 1) * columns;
    resize(&mut cx.heap, matrix, (rows - 1, columns), NAME, |cells| cells.remove(span));
    removed
}

pub fn remove_col(matrix: Matrix, index: f64, cx: &mut Context) -> Array {
    const NAME: &str = "matrix.remove_col";
    let index = Axis::columns(cx.heap.matrix_view(matrix, NAME), NAME).existing_or_last(index);
    let removed = col(matrix, to_number(index), cx);
    cx.heap.with_scratch(|heap, kept| {
        let grid = heap.matrix_view(matrix, NAME);
        for row in 0..grid.rows {
            kept.extend_from_slice(&grid.row(row)[..index]);
            kept.extend_from_slice(&grid.row(row)[index + 1..]);
        }
        resize(heap, matrix, (grid.rows, grid.columns - 1), NAME, |cells| cells.assign(kept));
    });
    removed
}

pub fn concat(matrix: Matrix, other: Matrix, cx: &mut Context) -> Matrix {
    const NAME: &str = "matrix.concat";
    cx.heap.with_scratch(|heap, added| {
        let (top, bottom) = (heap.matrix_view(matrix, NAME), heap.matrix_view(other, NAME));
        if top.columns != bottom.columns && top.rows > 0 && bottom.rows > 0 {
            fail!("{NAME}: the matrices must have as many columns as each other, but are {top} and {bottom}");
        }
        added.extend_from_slice(bottom.cells);
        let columns = if bottom.rows > 0 { bottom.columns } else { top.columns };
        resize(heap, matrix, (top.rows + bottom.rows, columns), NAME, |cells| {
            cells.insert(cells.size(), added)
        });
    });
    matrix
}

pub fn reshape(matrix: Matrix, rows: f64, columns: f64, cx: &mut Context) {
    const NAME: &str = "matrix.reshape";
    let (rows, columns) = (index::count(rows, NAME, "rows"), index::count(columns, NAME, "columns"));
    let grid = cx.heap.matrix_view(matrix, NAME);
    if rows.saturating_mul(columns) != grid.cells.len() {
        fail!("{NAME}: the elements of a {grid} matrix do not make a {rows}x{columns} one");
    }
    resize(&mut cx.heap, matrix, (rows, columns), NAME, |_| ());
}

pub fn reverse(matrix: Matrix, cx: &mut Context) {
    cx.heap.writable(matrix.0, "matrix.reverse").items.reverse();
}

pub fn swap_rows(matrix: Matrix, first: f64, second: f64, cx: &mut Context) {
    const NAME: &str = "matrix.swap_rows";
    let grid = cx.heap.matrix_view(matrix, NAME);
    let [first, second] = [first, second].map(|row| Axis::rows(grid, NAME).existing(row) * grid.columns);
    let columns = 0..grid.columns;
    let cells = &mut cx.heap.writable(matrix.0, NAME).items;
    columns.for_each(|column| cells.swap(first + column, second + column));
}

pub fn swap_columns(matrix: Matrix, first: f64, second: f64, cx: &mut Context) {
    const NAME: &str = "matrix.swap_columns";
    let grid = cx.heap.matrix_view(matrix, NAME);
    let [first, second] = [first, second].map(|column| Axis::columns(grid, NAME).existing(column));
    let width = grid.columns;
    cx.heap.writable(matrix.0, NAME).items.chunks_exact_mut(width).for_each(|row| row.swap(first, second));
}

/// `matrix.sort`. `field` is the position of the field that orders objects, or else na.
pub fn sort(matrix: Matrix, column: f64, order: SortOrder, field: f64, cx: &mut Context) {
    const NAME: &str = "matrix.sort";
    cx.heap.with_scratch(|heap, scratch| {
        let grid = heap.matrix_view(matrix, NAME);
        if grid.rows == 0 {
            return;
        }
        let column = Axis::columns(grid, NAME).existing(column);
        scratch.extend(grid.column(column).map(|cell| heap.sort_key(cell, field, NAME)));
        let rows = heap.sorted_positions(scratch, order);
        scratch.clear();
        rows.into_iter().for_each(|row| scratch.extend_from_slice(grid.row(row)));
        heap.writable(matrix.0, NAME).items.copy_from_slice(scratch);
    });
}

/// Gives the matrix a new size, for which `change` supplies the cells.
fn resize(
    heap: &mut Heap,
    matrix: Matrix,
    (rows, columns): (usize, usize),
    function: &str,
    change: impl FnOnce(&mut SlotItems),
) {
    check_size(rows, columns, function);
    heap.grow(matrix.0, function, |slot| {
        change(&mut slot.items);
        slot.shape = SlotShape::Matrix { rows, columns };
    });
}
