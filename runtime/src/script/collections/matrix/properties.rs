//! Statistics of a matrix's numbers, and the `matrix.is_*` predicates.

use super::square_grid;
use crate::base::heap::MatrixView;
use crate::base::ops;
use crate::base::value::Matrix;
use crate::script::collections::summary;
use crate::script::context::Context;

pub fn avg(matrix: Matrix, cx: &mut Context) -> f64 {
    summary::mean(cx.heap.matrix_view(matrix, "matrix.avg").cells)
}

pub fn min(matrix: Matrix, cx: &mut Context) -> f64 {
    summary::min(cx.heap.matrix_view(matrix, "matrix.min").cells)
}

pub fn max(matrix: Matrix, cx: &mut Context) -> f64 {
    summary::max(cx.heap.matrix_view(matrix, "matrix.max").cells)
}

pub fn median(matrix: Matrix, cx: &mut Context) -> f64 {
    cx.heap.with_scratch(|heap, scratch| {
        summary::median(heap.matrix_view(matrix, "matrix.median").cells, scratch)
    })
}

pub fn mode(matrix: Matrix, cx: &mut Context) -> f64 {
    cx.heap
        .with_scratch(|heap, scratch| summary::mode(heap.matrix_view(matrix, "matrix.mode").cells, scratch))
}

pub fn trace(matrix: Matrix, cx: &mut Context) -> f64 {
    let grid = square_grid(&cx.heap, matrix, "matrix.trace");
    (0..grid.rows).fold(0.0, |sum, index| sum + grid.number(index, index))
}

pub fn is_square(matrix: Matrix, cx: &mut Context) -> bool {
    let grid = cx.heap.matrix_view(matrix, "matrix.is_square");
    grid.rows == grid.columns
}

pub fn is_zero(matrix: Matrix, cx: &mut Context) -> bool {
    cx.heap.matrix_view(matrix, "matrix.is_zero").cells.iter().all(|&cell| f64::from(cell) == 0.0)
}

pub fn is_binary(matrix: Matrix, cx: &mut Context) -> bool {
    cx.heap
        .matrix_view(matrix, "matrix.is_binary")
        .cells
        .iter()
        .all(|&cell| [0.0, 1.0].contains(&cell.into()))
}

pub fn is_identity(matrix: Matrix, cx: &mut Context) -> bool {
    let grid = cx.heap.matrix_view(matrix, "matrix.is_identity");
    is_square_with(grid, |row, column| grid.number(row, column) == f64::from(row == column))
}

pub fn is_diagonal(matrix: Matrix, cx: &mut Context) -> bool {
    let grid = cx.heap.matrix_view(matrix, "matrix.is_diagonal");
    is_square_with(grid, |row, column| row == column || grid.number(row, column) == 0.0)
}

pub fn is_antidiagonal(matrix: Matrix, cx: &mut Context) -> bool {
    let grid = cx.heap.matrix_view(matrix, "matrix.is_antidiagonal");
    is_square_with(grid, |row, column| row + column + 1 == grid.rows || grid.number(row, column) == 0.0)
}

pub fn is_symmetric(matrix: Matrix, cx: &mut Context) -> bool {
    let grid = cx.heap.matrix_view(matrix, "matrix.is_symmetric");
    is_square_with(grid, |row, column| grid.number(row, column) == grid.number(column, row))
}

pub fn is_antisymmetric(matrix: Matrix, cx: &mut Context) -> bool {
    let grid = cx.heap.matrix_view(matrix, "matrix.is_antisymmetric");
    is_square_with(grid, |row, column| grid.number(row, column) == -grid.number(column, row))
}

pub fn is_triangular(matrix: Matrix, cx: &mut Context) -> bool {
    let grid = cx.heap.matrix_view(matrix, "matrix.is_triangular");
    is_square_with(grid, |row, column| row <= column || grid.number(row, column) == 0.0)
        || is_square_with(grid, |row, column| row >= column || grid.number(row, column) == 0.0)
}

pub fn is_stochastic(matrix: Matrix, cx: &mut Context) -> bool {
    let grid = cx.heap.matrix_view(matrix, "matrix.is_stochastic");
    grid.cells.iter().all(|&cell| f64::from(cell) >= 0.0)
        && (0..grid.rows).all(|row| ops::eq(summary::sum_and_count(grid.row(row)).0, 1.0))
}

/// Whether the matrix is square, and `holds` is true for every row and column.
pub(super) fn is_square_with(grid: MatrixView, holds: impl Fn(usize, usize) -> bool) -> bool {
    grid.rows == grid.columns && (0..grid.rows).all(|row| (0..grid.columns).all(|column| holds(row, column)))
}
