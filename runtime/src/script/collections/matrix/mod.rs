//! `matrix.*`. This file holds the functions that work on cells of any type. Cells are stored row by row.

mod arithmetic;
mod decompositions;
mod eigen;
mod properties;
mod reshaping;

use std::ops::Range;

pub use arithmetic::*;
pub use decompositions::{det, inv, pinv, rank};
pub use eigen::*;
pub use properties::*;
pub use reshaping::*;

use super::index::{self, to_number};
use crate::base::heap::slot::SlotShape;
use crate::base::heap::{Heap, MAX_ELEMENTS, MatrixView};
use crate::base::value::{Array, Matrix, Value};
use crate::script::context::Context;

pub fn new(rows: f64, columns: f64, initial: Value, cx: &mut Context) -> Matrix {
    const NAME: &str = "matrix.new";
    let (rows, columns) = (index::count(rows, NAME, "rows"), index::count(columns, NAME, "columns"));
    check_size(rows, columns, NAME);
    build_matrix(&mut cx.heap, |_, cells| {
        cells.resize(rows * columns, initial);
        (rows, columns)
    })
}

pub fn copy(matrix: Matrix, cx: &mut Context) -> Matrix {
    // This fails if the matrix is na.
    cx.heap.matrix_view(matrix, "matrix.copy");
    Matrix(cx.heap.shallow_copy(matrix.0))
}

pub fn rows(matrix: Matrix, cx: &mut Context) -> f64 {
    to_number(cx.heap.matrix_view(matrix, "matrix.rows").rows)
}

pub fn columns(matrix: Matrix, cx: &mut Context) -> f64 {
    to_number(cx.heap.matrix_view(matrix, "matrix.columns").columns)
}

pub fn elements_count(matrix: Matrix, cx: &mut Context) -> f64 {
    to_number(cx.heap.matrix_view(matrix, "matrix.elements_count").cells.len())
}

#[inline]
pub fn get(matrix: Matrix, row: f64, column: f64, cx: &mut Context) -> Value {
    let slot = cx.heap.slots.get(matrix.0 as usize);
    let cell = slot.and_then(|slot| slot.items.at(try_position(&slot.shape, row, column)?));
    cell.unwrap_or_else(|| get_slow_path(matrix, row, column, cx))
}

#[inline]
pub fn set(matrix: Matrix, row: f64, column: f64, value: Value, cx: &mut Context) {
    match cx
        .heap
        .try_writable(matrix.0)
        .and_then(|slot| slot.items.at_mut(try_position(&slot.shape, row, column)?))
    {
        Some(place) => *place = value,
        None => set_slow_path(matrix, row, column, value, cx),
    }
}

/// The position of a cell, for the fast path.
#[inline]
fn try_position(shape: &SlotShape, row: f64, column: f64) -> Option<usize> {
    let &SlotShape::Matrix { rows, columns } = shape else { return None };
    let (row, column) = (index::position(row), index::position(column));
    (row < rows && column < columns).then(|| row * columns + column)
}

#[cold]
fn get_slow_path(matrix: Matrix, row: f64, column: f64, cx: &mut Context) -> Value {
    let grid = cx.heap.matrix_view(matrix, "matrix.get");
    position(grid, row, column, "matrix.get").map_or(Value::NA, |position| grid.cells[position])
}

#[cold]
fn set_slow_path(matrix: Matrix, row: f64, column: f64, value: Value, cx: &mut Context) {
    const NAME: &str = "matrix.set";
    if let Some(position) = position(cx.heap.matrix_view(matrix, NAME), row, column, NAME) {
        cx.heap.writable(matrix.0, NAME).items[position] = value;
    }
}

/// The position of a cell, or `None` if an index is na. As in an array, an na index is not an error.
fn position(grid: MatrixView, row: f64, column: f64, function: &str) -> Option<usize> {
    let (rows, columns) = (Axis::rows(grid, function), Axis::columns(grid, function));
    (row.is_finite() && column.is_finite())
        .then(|| rows.existing(row) * grid.columns + columns.existing(column))
}

pub fn row(matrix: Matrix, row: f64, cx: &mut Context) -> Array {
    cx.heap.build_array(|heap, values| {
        let grid = heap.matrix_view(matrix, "matrix.row");
        values.extend_from_slice(grid.row(Axis::rows(grid, "matrix.row").existing(row)));
    })
}

pub fn col(matrix: Matrix, column: f64, cx: &mut Context) -> Array {
    cx.heap.build_array(|heap, values| {
        let grid = heap.matrix_view(matrix, "matrix.col");
        values.extend(grid.column(Axis::columns(grid, "matrix.col").existing(column)));
    })
}

/// `rows` and `columns` are each a start and an exclusive end.
pub fn fill(matrix: Matrix, value: Value, rows: [f64; 2], columns: [f64; 2], cx: &mut Context) {
    const NAME: &str = "matrix.fill";
    let grid = cx.heap.matrix_view(matrix, NAME);
    let (rows, columns) = (Axis::rows(grid, NAME).range(rows), Axis::columns(grid, NAME).range(columns));
    let width = grid.columns;
    let cells = &mut cx.heap.writable(matrix.0, NAME).items;
    rows.for_each(|row| cells[row * width..][columns.clone()].fill(value));
}

/// `rows` and `columns` are each a start and an exclusive end.
pub fn submatrix(matrix: Matrix, rows: [f64; 2], columns: [f64; 2], cx: &mut Context) -> Matrix {
    const NAME: &str = "matrix.submatrix";
    build_matrix(&mut cx.heap, |heap, cells| {
        let grid = heap.matrix_view(matrix, NAME);
        let (rows, columns) = (Axis::rows(grid, NAME).range(rows), Axis::columns(grid, NAME).range(columns));
        rows.clone().for_each(|row| cells.extend_from_slice(&grid.row(row)[columns.clone()]));
        (rows.len(), columns.len())
    })
}

pub fn transpose(matrix: Matrix, cx: &mut Context) -> Matrix {
    build_matrix(&mut cx.heap, |heap, cells| {
        let grid = heap.matrix_view(matrix, "matrix.transpose");
        (0..grid.columns).for_each(|column| cells.extend(grid.column(column)));
        (grid.columns, grid.rows)
    })
}

/// Creates a matrix. `write` appends the cells, and returns the numbers of rows and columns.
fn build_matrix(heap: &mut Heap, write: impl FnOnce(&Heap, &mut Vec<Value>) -> (usize, usize)) -> Matrix {
    heap.with_scratch(|heap, cells| {
        let (rows, columns) = write(heap, cells);
        Matrix(heap.allocate(SlotShape::Matrix { rows, columns }, cells))
    })
}

fn check_size(rows: usize, columns: usize, function: &str) {
    if rows.max(1).saturating_mul(columns.max(1)) > MAX_ELEMENTS {
        fail!("{function}: a {rows}x{columns} matrix is over the limit of {MAX_ELEMENTS} elements");
    }
}

/// Returns the matrix's cells, and fails unless it is square.
#[inline(always)]
fn square_grid<'heap>(heap: &'heap Heap, matrix: Matrix, function: &str) -> MatrixView<'heap> {
    let grid = heap.matrix_view(matrix, function);
    if grid.rows != grid.columns {
        fail!("{function}: the matrix must be square, but is {grid}");
    }
    grid
}

/// Checks indexes against the rows or the columns of a matrix.
#[derive(Clone, Copy)]
struct Axis<'call> {
    name: &'static str,
    length: usize,
    grid: MatrixView<'call>,
    function: &'call str,
}

impl<'call> Axis<'call> {
    fn rows(grid: MatrixView<'call>, function: &'call str) -> Self {
        Self { name: "row", length: grid.rows, grid, function }
    }

    fn columns(grid: MatrixView<'call>, function: &'call str) -> Self {
        Self { name: "column", length: grid.columns, grid, function }
    }

    fn existing(self, index: f64) -> usize {
        self.checked_below(self.length, index)
    }

    fn existing_or_last(self, index: f64) -> usize {
        self.existing(if index.is_finite() { index } else { to_number(self.length.saturating_sub(1)) })
    }

    /// Checks an index that may also be one past the last. An na index means one past the last.
    fn boundary(self, index: f64) -> usize {
        if index.is_finite() { self.checked_below(self.length + 1, index) } else { self.length }
    }

    fn range(self, [from, to]: [f64; 2]) -> Range<usize> {
        let (from, to) = (if from.is_finite() { self.boundary(from) } else { 0 }, self.boundary(to));
        if from > to {
            fail!("{}: the start {} {from} is after the end {to}", self.function, self.name);
        }
        from..to
    }

    fn checked_below(self, end: usize, index: f64) -> usize {
        let Self { name, grid, function, .. } = self;
        match index::whole(index) {
            Some(index) if (0..end as i64).contains(&index) => index as usize,
            Some(index) => fail!("{function}: {name} {index} is out of bounds for a {grid} matrix"),
            None => fail!("{function}: the {name} is na"),
        }
    }
}
