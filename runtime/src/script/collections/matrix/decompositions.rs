//! What LU and singular value decompositions answer. Each of nalgebra's algorithms is used for
//! one matrix type only, since every instance adds seconds to the first build.

use nalgebra::{DMatrix, Dyn, LU, SVD};

use super::{build, square};
use crate::base::heap::{Grid, Heap};
use crate::base::value::{Matrix, NA, Value};
use crate::script::collections::index::to_number;
use crate::script::context::Context;

/// TradingView calls a matrix singular when a pivot is smaller than this.
const MIN_PIVOT: f64 = 1e-11;

pub(super) type Dense = DMatrix<f64>;

pub fn det(matrix: Matrix, cx: &mut Context) -> f64 {
    let grid = square(&cx.heap, matrix, "matrix.det");
    if has_na(grid) { NA } else { LU::new(dense(grid)).determinant() }
}

pub fn inv(matrix: Matrix, cx: &mut Context) -> Matrix {
    const NAME: &str = "matrix.inv";
    let inverse = inverse(square(&cx.heap, matrix, NAME));
    let inverse = inverse.unwrap_or_else(|| fail!("{NAME}: the matrix is singular, so it has no inverse"));
    store(&mut cx.heap, &inverse)
}

pub fn pinv(matrix: Matrix, cx: &mut Context) -> Matrix {
    const NAME: &str = "matrix.pinv";
    let grid = cx.heap.grid(matrix, NAME);
    let inverse = inverse(grid).unwrap_or_else(|| {
        let svd = svd(dense(grid), NAME);
        let (Some(u), Some(v_t)) = (&svd.u, &svd.v_t) else { fail_to_converge(NAME) };
        let rank = rank_of(&svd, grid);
        Dense::from_fn(grid.columns, grid.rows, |row, column| {
            (0..rank).fold(0.0, |sum, k| sum + v_t[(k, row)] * u[(column, k)] / svd.singular_values[k])
        })
    });
    store(&mut cx.heap, &inverse)
}

pub fn rank(matrix: Matrix, cx: &mut Context) -> f64 {
    const NAME: &str = "matrix.rank";
    let grid = cx.heap.grid(matrix, NAME);
    refuse_na(grid, NAME);
    if grid.cells.is_empty() { 0.0 } else { to_number(rank_of(&svd(dense(grid), NAME), grid)) }
}

/// The inverse by LU, if there is one. An na cell spreads to all.
fn inverse(grid: Grid) -> Option<Dense> {
    if has_na(grid) || grid.cells.is_empty() {
        return Some(Dense::from_element(grid.columns, grid.rows, NA));
    }
    let lu = (grid.rows == grid.columns).then(|| LU::new(dense(grid)))?;
    let is_regular = (0..grid.rows).all(|index| lu.lu_internal()[(index, index)].abs() >= MIN_PIVOT);
    if is_regular { lu.try_inverse() } else { None }
}

/// With the singular values from largest to smallest.
pub(super) fn svd(matrix: Dense, function: &str) -> SVD<f64, Dyn, Dyn> {
    let iterations = max_iterations(matrix.nrows().min(matrix.ncols()));
    SVD::try_new(matrix, true, true, 5.0 * f64::EPSILON, iterations)
        .unwrap_or_else(|| fail_to_converge(function))
}

fn rank_of(svd: &SVD<f64, Dyn, Dyn>, grid: Grid) -> usize {
    let noise = to_number(grid.rows.max(grid.columns)) * svd.singular_values[0] * f64::EPSILON;
    svd.singular_values.as_slice().iter().filter(|&&value| value > noise).count()
}

/// Far more than the few that each value normally takes.
pub(super) fn max_iterations(values: usize) -> usize {
    100 * (values + 1)
}

pub(super) fn fail_to_converge(function: &str) -> ! {
    fail!("{function}: the calculation does not converge for this matrix")
}

pub(super) fn refuse_na(grid: Grid, function: &str) {
    if has_na(grid) {
        fail!("{function}: the matrix holds an na value");
    }
}

fn has_na(grid: Grid) -> bool {
    grid.cells.iter().any(|&cell| !f64::from(cell).is_finite())
}

pub(super) fn dense(grid: Grid) -> Dense {
    Dense::from_fn(grid.rows, grid.columns, |row, column| grid.number(row, column))
}

pub(super) fn store(heap: &mut Heap, matrix: &Dense) -> Matrix {
    build(heap, |_, cells| {
        for row in 0..matrix.nrows() {
            cells.extend((0..matrix.ncols()).map(|column| Value::from(matrix[(row, column)])));
        }
        matrix.shape()
    })
}
