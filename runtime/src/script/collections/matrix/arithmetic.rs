//! Sums and products of matrices, added up in index order so that every machine rounds alike.

use super::{build_matrix, check_size, square_grid};
use crate::base::heap::{Heap, MatrixView};
use crate::base::value::{Array, Matrix, Value};
use crate::script::collections::index;
use crate::script::context::Context;

pub fn sum(first: Matrix, second: Matrix, cx: &mut Context) -> Matrix {
    combine_cells(&mut cx.heap, first, second, "matrix.sum", |a, b| a + b)
}

pub fn diff(first: Matrix, second: Matrix, cx: &mut Context) -> Matrix {
    combine_cells(&mut cx.heap, first, second, "matrix.diff", |a, b| a - b)
}

pub fn sum_scalar(matrix: Matrix, number: f64, cx: &mut Context) -> Matrix {
    combine_with_scalar(&mut cx.heap, matrix, number, "matrix.sum", |a, b| a + b)
}

pub fn diff_scalar(matrix: Matrix, number: f64, cx: &mut Context) -> Matrix {
    combine_with_scalar(&mut cx.heap, matrix, number, "matrix.diff", |a, b| a - b)
}

pub fn mult_scalar(matrix: Matrix, number: f64, cx: &mut Context) -> Matrix {
    combine_with_scalar(&mut cx.heap, matrix, number, "matrix.mult", |a, b| a * b)
}

pub fn mult(first: Matrix, second: Matrix, cx: &mut Context) -> Matrix {
    const NAME: &str = "matrix.mult";
    build_matrix(&mut cx.heap, |heap, cells| {
        let (left, right) = (heap.matrix_view(first, NAME), heap.matrix_view(second, NAME));
        if left.columns != right.rows {
            fail!("{NAME}: cannot multiply a {left} matrix by a {right} one");
        }
        check_size(left.rows, right.columns, NAME);
        multiply(left, right, cells);
        (left.rows, right.columns)
    })
}

pub fn mult_array(matrix: Matrix, array: Array, cx: &mut Context) -> Array {
    const NAME: &str = "matrix.mult";
    cx.heap.build_array(|heap, values| {
        let (left, cells) = (heap.matrix_view(matrix, NAME), heap.items(array, NAME));
        if left.columns != cells.len() {
            fail!("{NAME}: cannot multiply a {left} matrix by an array of size {}", cells.len());
        }
        multiply(left, MatrixView { rows: cells.len(), columns: 1, cells }, values);
    })
}

pub fn pow(matrix: Matrix, power: f64, cx: &mut Context) -> Matrix {
    const NAME: &str = "matrix.pow";
    let power = index::count(power, NAME, "power");
    build_matrix(&mut cx.heap, |heap, cells| {
        let base = square_grid(heap, matrix, NAME);
        let Some(highest_bit) = power.checked_ilog2() else {
            let on_diagonal = |cell| cell % (base.rows + 1) == 0;
            cells.extend((0..base.cells.len()).map(|cell| Value::from(f64::from(on_diagonal(cell)))));
            return (base.rows, base.columns);
        };
        cells.extend_from_slice(base.cells);
        // Exponentiation by squaring, from the highest bit of the power down.
        for bit in (0..highest_bit).rev() {
            let product = MatrixView { cells: &std::mem::take(cells), ..base };
            multiply(product, product, cells);
            if power >> bit & 1 == 1 {
                multiply(MatrixView { cells: &std::mem::take(cells), ..base }, base, cells);
            }
        }
        (base.rows, base.columns)
    })
}

/// The Kronecker product.
pub fn kron(first: Matrix, second: Matrix, cx: &mut Context) -> Matrix {
    const NAME: &str = "matrix.kron";
    build_matrix(&mut cx.heap, |heap, cells| {
        let (outer, inner) = (heap.matrix_view(first, NAME), heap.matrix_view(second, NAME));
        let (rows, columns) = (outer.rows * inner.rows, outer.columns * inner.columns);
        check_size(rows, columns, NAME);
        for row in 0..rows {
            for &factor in outer.row(row / inner.rows) {
                let scaled = |&cell| Value::from(f64::from(factor) * f64::from(cell));
                cells.extend(inner.row(row % inner.rows).iter().map(scaled));
            }
        }
        (rows, columns)
    })
}

fn multiply(left: MatrixView, right: MatrixView, product: &mut Vec<Value>) {
    product.resize(left.rows * right.columns, 0.0.into());
    for row in 0..left.rows {
        let sums = &mut product[row * right.columns..][..right.columns];
        for (step, &factor) in left.row(row).iter().enumerate() {
            for (sum, &cell) in sums.iter_mut().zip(right.row(step)) {
                *sum = (f64::from(*sum) + f64::from(factor) * f64::from(cell)).into();
            }
        }
    }
}

type CellOperation = fn(f64, f64) -> f64;

fn combine_cells(
    heap: &mut Heap,
    first: Matrix,
    second: Matrix,
    function: &str,
    operation: CellOperation,
) -> Matrix {
    build_matrix(heap, |heap, cells| {
        let (left, right) = (heap.matrix_view(first, function), heap.matrix_view(second, function));
        if (left.rows, left.columns) != (right.rows, right.columns) {
            fail!("{function}: the matrices must have the same size, but are {left} and {right}");
        }
        let pairs = left.cells.iter().zip(right.cells);
        cells.extend(pairs.map(|(&a, &b)| Value::from(operation(a.into(), b.into()))));
        (left.rows, left.columns)
    })
}

fn combine_with_scalar(
    heap: &mut Heap,
    matrix: Matrix,
    number: f64,
    function: &str,
    operation: CellOperation,
) -> Matrix {
    build_matrix(heap, |heap, cells| {
        let grid = heap.matrix_view(matrix, function);
        cells.extend(grid.cells.iter().map(|&cell| Value::from(operation(cell.into(), number))));
        (grid.rows, grid.columns)
    })
}
