//! `matrix.*`. This file holds what works on cells of any type.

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
use crate::base::heap::slot::Shape;
use crate::base::heap::{Grid, Heap, MAX_ELEMENTS};
use crate::base::value::{Array, Matrix, Value};
use crate::script::context::Context;

pub fn new(rows: f64, columns: f64, initial: Value, cx: &mut Context) -> Matrix {
    const NAME: &str = "matrix.new";
    let (rows, columns) = (index::count(rows, NAME, "rows"), index::count(columns, NAME, "columns"));
    check_size(rows, columns, NAME);
    build(&mut cx.heap, |_, cells| {
        cells.resize(rows * columns, initial);
        (rows, columns)
    })
}

pub fn copy(matrix: Matrix, cx: &mut Context) -> Matrix {
    cx.heap.grid(matrix, "matrix.copy");
    Matrix(cx.heap.shallow_copy(matrix.0))
}

pub fn rows(matrix: Matrix, cx: &mut Context) -> f64 {
    to_number(cx.heap.grid(matrix, "matrix.rows").rows)
}

pub fn columns(matrix: Matrix, cx: &mut Context) -> f64 {
    to_number(cx.heap.grid(matrix, "matrix.columns").columns)
}

pub fn elements_count(matrix: Matrix, cx: &mut Context) -> f64 {
    to_number(cx.heap.grid(matrix, "matrix.elements_count").cells.len())
}

#[inline]
pub fn get(matrix: Matrix, row: f64, column: f64, cx: &mut Context) -> Value {
    let slot = cx.heap.slots.get(matrix.0 as usize);
    let found = slot.and_then(|slot| slot.items.at(try_position(&slot.shape, row, column)?));
    found.unwrap_or_else(|| get_slowly(matrix, row, column, cx))
}

#[inline]
pub fn set(matrix: Matrix, row: f64, column: f64, value: Value, cx: &mut Context) {
    match cx.heap.ready(matrix.0).and_then(|slot| slot.items.at_mut(try_position(&slot.shape, row, column)?))
    {
        Some(place) => *place = value,
        None => set_slowly(matrix, row, column, value, cx),
    }
}

/// A row past the last gives a position past the cells.
#[inline]
fn try_position(shape: &Shape, row: f64, column: f64) -> Option<usize> {
    let &Shape::Matrix { columns, .. } = shape else { return None };
    let (row, column) = (index::natural(row)?, index::natural(column)?);
    (column < columns).then_some(row * columns + column)
}

#[cold]
fn get_slowly(matrix: Matrix, row: f64, column: f64, cx: &mut Context) -> Value {
    let grid = cx.heap.grid(matrix, "matrix.get");
    position(grid, row, column, "matrix.get").map_or(Value::NA, |position| grid.cells[position])
}

#[cold]
fn set_slowly(matrix: Matrix, row: f64, column: f64, value: Value, cx: &mut Context) {
    const NAME: &str = "matrix.set";
    if let Some(position) = position(cx.heap.grid(matrix, NAME), row, column, NAME) {
        cx.heap.writable(matrix.0, NAME).items[position] = value;
    }
}

/// As in an array, an na index names no cell and is no error.
fn position(grid: Grid, row: f64, column: f64, function: &str) -> Option<usize> {
    let (rows, columns) = (Axis::rows(grid, function), Axis::columns(grid, function));
    (row.is_finite() && column.is_finite())
        .then(|| rows.existing(row) * grid.columns + columns.existing(column))
}

pub fn row(matrix: Matrix, row: f64, cx: &mut Context) -> Array {
    cx.heap.build_array(|heap, values| {
        let grid = heap.grid(matrix, "matrix.row");
        values.extend_from_slice(grid.row(Axis::rows(grid, "matrix.row").existing(row)));
    })
}

pub fn col(matrix: Matrix, column: f64, cx: &mut Context) -> Array {
    cx.heap.build_array(|heap, values| {
        let grid = heap.grid(matrix, "matrix.col");
        values.extend(grid.column(Axis::columns(grid, "matrix.col").existing(column)));
    })
}

/// `rows` and `columns` are each a start and an exclusive end.
pub fn fill(matrix: Matrix, value: Value, rows: [f64; 2], columns: [f64; 2], cx: &mut Context) {
    const NAME: &str = "matrix.fill";
    let grid = cx.heap.grid(matrix, NAME);
    let (rows, columns) = (Axis::rows(grid, NAME).range(rows), Axis::columns(grid, NAME).range(columns));
    let width = grid.columns;
    let cells = &mut cx.heap.writable(matrix.0, NAME).items;
    rows.for_each(|row| cells[row * width..][columns.clone()].fill(value));
}

/// `rows` and `columns` are each a start and an exclusive end.
pub fn submatrix(matrix: Matrix, rows: [f64; 2], columns: [f64; 2], cx: &mut Context) -> Matrix {
    const NAME: &str = "matrix.submatrix";
    build(&mut cx.heap, |heap, cells| {
        let grid = heap.grid(matrix, NAME);
        let (rows, columns) = (Axis::rows(grid, NAME).range(rows), Axis::columns(grid, NAME).range(columns));
        rows.clone().for_each(|row| cells.extend_from_slice(&grid.row(row)[columns.clone()]));
        (rows.len(), columns.len())
    })
}

pub fn transpose(matrix: Matrix, cx: &mut Context) -> Matrix {
    build(&mut cx.heap, |heap, cells| {
        let grid = heap.grid(matrix, "matrix.transpose");
        (0..grid.columns).for_each(|column| cells.extend(grid.column(column)));
        (grid.columns, grid.rows)
    })
}

/// A new matrix of the cells that `write` appends, and of the rows and columns that it returns.
fn build(heap: &mut Heap, write: impl FnOnce(&Heap, &mut Vec<Value>) -> (usize, usize)) -> Matrix {
    heap.with_scratch(|heap, cells| {
        let (rows, columns) = write(heap, cells);
        Matrix(heap.allocate(Shape::Matrix { rows, columns }, cells))
    })
}

fn check_size(rows: usize, columns: usize, function: &str) {
    if rows.max(1).saturating_mul(columns.max(1)) > MAX_ELEMENTS {
        fail!("{function}: a {rows}x{columns} matrix is over the limit of {MAX_ELEMENTS} elements");
    }
}

fn square<'heap>(heap: &'heap Heap, matrix: Matrix, function: &str) -> Grid<'heap> {
    let grid = heap.grid(matrix, function);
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
    grid: Grid<'call>,
    function: &'call str,
}

impl<'call> Axis<'call> {
    fn rows(grid: Grid<'call>, function: &'call str) -> Self {
        Self { name: "row", length: grid.rows, grid, function }
    }

    fn columns(grid: Grid<'call>, function: &'call str) -> Self {
        Self { name: "column", length: grid.columns, grid, function }
    }

    fn existing(self, index: f64) -> usize {
        self.below(self.length, index)
    }

    fn existing_or_last(self, index: f64) -> usize {
        self.existing(if index.is_finite() { index } else { to_number(self.length.saturating_sub(1)) })
    }

    /// An existing index or the one past the end, which is also what na means.
    fn boundary(self, index: f64) -> usize {
        if index.is_finite() { self.below(self.length + 1, index) } else { self.length }
    }

    fn range(self, [from, to]: [f64; 2]) -> Range<usize> {
        let (from, to) = (if from.is_finite() { self.boundary(from) } else { 0 }, self.boundary(to));
        if from > to {
            fail!("{}: the start {} {from} is after the end {to}", self.function, self.name);
        }
        from..to
    }

    fn below(self, end: usize, index: f64) -> usize {
        let Self { name, grid, function, .. } = self;
        match index::whole(index) {
            Some(index) if (0..end as i64).contains(&index) => index as usize,
            Some(index) => fail!("{function}: {name} {index} is out of bounds for a {grid} matrix"),
            None => fail!("{function}: the {name} is na"),
        }
    }
}
