//! The determinant, inverses and rank, from LU and singular value decompositions. Each of nalgebra's algorithms
//! is used for one matrix type only, since every instantiation adds seconds to the first build.

use nalgebra::{DMatrix, Dyn, LU, SVD};

use super::{build_matrix, square_grid};
use crate::base::heap::{Heap, MatrixView};
use crate::base::value::{Matrix, NA, Value};
use crate::script::collections::index::to_number;
use crate::script::context::Context;

/// TradingView calls a matrix singular when a pivot is smaller than this.
const MIN_PIVOT: f64 = 1e-11;

pub(super) type DenseMatrix = DMatrix<f64>;

pub fn det(matrix: Matrix, cx: &mut Context) -> f64 {
    let grid = square_grid(&cx.heap, matrix, "matrix.det");
    if has_na(grid) { NA } else { LU::new(to_dense(grid)).determinant() }
}

pub fn inv(matrix: Matrix, cx: &mut Context) -> Matrix {
    const NAME: &str = "matrix.inv";
    let inverse = inverse(square_grid(&cx.heap, matrix, NAME));
    let inverse = inverse.unwrap_or_else(|| fail!("{NAME}: the matrix is singular, so it has no inverse"));
    from_dense(&mut cx.heap, &inverse)
}

/// The Moore-Penrose pseudoinverse. An invertible matrix gets its inverse by LU, and any other uses the SVD.
pub fn pinv(matrix: Matrix, cx: &mut Context) -> Matrix {
    const NAME: &str = "matrix.pinv";
    let grid = cx.heap.matrix_view(matrix, NAME);
    let inverse = inverse(grid).unwrap_or_else(|| {
        let svd = svd(to_dense(grid), NAME);
        let (Some(u), Some(v_t)) = (&svd.u, &svd.v_t) else { fail_to_converge(NAME) };
        let rank = rank_of(&svd, grid);
        DenseMatrix::from_fn(grid.columns, grid.rows, |row, column| {
            (0..rank).fold(0.0, |sum, k| sum + v_t[(k, row)] * u[(column, k)] / svd.singular_values[k])
        })
    });
    from_dense(&mut cx.heap, &inverse)
}

pub fn rank(matrix: Matrix, cx: &mut Context) -> f64 {
    const NAME: &str = "matrix.rank";
    let grid = cx.heap.matrix_view(matrix, NAME);
    fail_if_na(grid, NAME);
    if grid.cells.is_empty() { 0.0 } else { to_number(rank_of(&svd(to_dense(grid), NAME), grid)) }
}

/// The inverse by LU decomposition, if there is one. If any cell is na, every cell of the result is.
fn inverse(grid: MatrixView) -> Option<DenseMatrix> {
    if has_na(grid) || grid.cells.is_empty() {
        return Some(DenseMatrix::from_element(grid.columns, grid.rows, NA));
    }
    let lu = (grid.rows == grid.columns).then(|| LU::new(to_dense(grid)))?;
    let is_invertible = (0..grid.rows).all(|index| lu.lu_internal()[(index, index)].abs() >= MIN_PIVOT);
    if is_invertible { lu.try_inverse() } else { None }
}

/// The singular value decomposition, with the values from largest to smallest.
pub(super) fn svd(matrix: DenseMatrix, function: &str) -> SVD<f64, Dyn, Dyn> {
    let iterations = max_iterations(matrix.nrows().min(matrix.ncols()));
    SVD::try_new(matrix, true, true, 5.0 * f64::EPSILON, iterations)
        .unwrap_or_else(|| fail_to_converge(function))
}

/// Counts the singular values that are too large to be rounding error.
fn rank_of(svd: &SVD<f64, Dyn, Dyn>, grid: MatrixView) -> usize {
    let tolerance = to_number(grid.rows.max(grid.columns)) * svd.singular_values[0] * f64::EPSILON;
    svd.singular_values.as_slice().iter().filter(|&&value| value > tolerance).count()
}

/// The iteration limit for finding this many eigenvalues or singular values. Each normally takes only a few.
pub(super) fn max_iterations(values: usize) -> usize {
    100 * (values + 1)
}

pub(super) fn fail_to_converge(function: &str) -> ! {
    fail!("{function}: the calculation does not converge for this matrix")
}

pub(super) fn fail_if_na(grid: MatrixView, function: &str) {
    if has_na(grid) {
        fail!("{function}: the matrix holds an na value");
    }
}

fn has_na(grid: MatrixView) -> bool {
    grid.cells.iter().any(|&cell| !f64::from(cell).is_finite())
}

pub(super) fn to_dense(grid: MatrixView) -> DenseMatrix {
    DenseMatrix::from_fn(grid.rows, grid.columns, |row, column| grid.number(row, column))
}

pub(super) fn from_dense(heap: &mut Heap, matrix: &DenseMatrix) -> Matrix {
    build_matrix(heap, |_, cells| {
        for row in 0..matrix.nrows() {
            cells.extend((0..matrix.ncols()).map(|column| Value::from(matrix[(row, column)])));
        }
        matrix.shape()
    })
}
