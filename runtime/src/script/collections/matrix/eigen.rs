//! Eigenvalues and eigenvectors. The eigenvalues of a symmetric matrix are ordered from largest to smallest,
//! and those of any other as in its Schur form. Only the real part of a complex eigenvalue is given.

use nalgebra::{Complex, Schur, SymmetricEigen};

use super::decompositions::{
    DenseMatrix, fail_if_na, fail_to_converge, from_dense, max_iterations, svd, to_dense,
};
use super::properties::is_square_with;
use super::square_grid;
use crate::base::heap::MatrixView;
use crate::base::heap::slot::SlotShape;
use crate::base::ops;
use crate::base::value::{Array, Matrix, Value};
use crate::script::collections::index::to_number;
use crate::script::context::Context;

pub fn eigenvalues(matrix: Matrix, cx: &mut Context) -> Array {
    const NAME: &str = "matrix.eigenvalues";
    let grid = square_grid(&cx.heap, matrix, NAME);
    if let &[a, b, c, d] = grid.cells
        && let cells = [a, b, c, d].map(f64::from)
        && !cells.into_iter().any(ops::is_na)
    {
        let values = eigenvalues_of_2x2(cells).map(|value| Value::from(value.re));
        return Array(cx.heap.allocate_with(SlotShape::Array, |items| items.extend(values)));
    }
    let values = real_eigenvalues(grid, NAME);
    cx.heap.new_array(&values)
}

#[inline(never)]
fn real_eigenvalues(grid: MatrixView, function: &str) -> Vec<Value> {
    fail_if_na(grid, function);
    if is_symmetric(grid) {
        symmetric_eigen(grid, function).0.into_iter().map(Value::from).collect()
    } else {
        general_eigenvalues(grid, function).iter().map(|value| value.re.into()).collect()
    }
}

/// Returns the eigenvectors as columns. Each has length 1, and its largest component is positive.
pub fn eigenvectors(matrix: Matrix, cx: &mut Context) -> Matrix {
    const NAME: &str = "matrix.eigenvectors";
    let grid = square_grid(&cx.heap, matrix, NAME);
    fail_if_na(grid, NAME);
    let mut vectors =
        if is_symmetric(grid) { symmetric_eigen(grid, NAME).1 } else { general_eigenvectors(grid, NAME) };
    for vector in vectors.as_mut_slice().chunks_exact_mut(grid.rows.max(1)) {
        let largest =
            vector.iter().fold(0.0, |best: f64, &x| if ops::gt(x.abs(), best.abs()) { x } else { best });
        vector.iter_mut().for_each(|component| *component *= largest.signum());
    }
    from_dense(&mut cx.heap, &vectors)
}

fn is_symmetric(grid: MatrixView) -> bool {
    is_square_with(grid, |row, column| {
        is_nearly_equal(grid.number(row, column), grid.number(column, row), grid.rows)
    })
}

/// Whether two cells of a matrix with `size` rows differ only by rounding.
fn is_nearly_equal(a: f64, b: f64, size: usize) -> bool {
    (a - b).abs() <= a.abs().max(b.abs()) * 5.0 * to_number(size * size) * f64::EPSILON
}

/// The roots of the characteristic polynomial, in a form that avoids cancellation.
#[inline]
fn eigenvalues_of_2x2([a, b, c, d]: [f64; 4]) -> [Complex<f64>; 2] {
    let half_gap = (a - d) / 2.0;
    let discriminant = half_gap * half_gap + b * c;
    let root = discriminant.abs().sqrt();
    if discriminant < 0.0 {
        return [root, -root].map(|imaginary| Complex::new(d + half_gap, imaginary));
    }
    let step = if half_gap >= 0.0 { half_gap + root } else { half_gap - root };
    let (first, second) = (d + step, if step == 0.0 { d } else { d - b * c / step });
    let ordered = if first < second && is_nearly_equal(b, c, 2) { [second, first] } else { [first, second] };
    ordered.map(|real| Complex::new(real, 0.0))
}

/// The eigenvalues of a symmetric matrix from largest to smallest, and their eigenvectors as columns.
fn symmetric_eigen(grid: MatrixView, function: &str) -> (Vec<f64>, DenseMatrix) {
    if grid.rows == 0 {
        return (Vec::new(), to_dense(grid));
    }
    let eigen = SymmetricEigen::try_new(to_dense(grid), f64::EPSILON, max_iterations(grid.rows));
    let SymmetricEigen { eigenvalues, eigenvectors } = eigen.unwrap_or_else(|| fail_to_converge(function));
    let mut order: Vec<usize> = (0..grid.rows).collect();
    order.sort_by(|&a, &b| eigenvalues[b].total_cmp(&eigenvalues[a]));
    let vectors =
        DenseMatrix::from_fn(grid.rows, grid.rows, |row, column| eigenvectors[(row, order[column])]);
    (order.iter().map(|&index| eigenvalues[index]).collect(), vectors)
}

fn general_eigenvalues(grid: MatrixView, function: &str) -> Vec<Complex<f64>> {
    if let &[a, b, c, d] = grid.cells {
        return eigenvalues_of_2x2([a, b, c, d].map(f64::from)).to_vec();
    }
    let schur = Schur::try_new(to_dense(grid), f64::EPSILON, max_iterations(grid.rows));
    schur.unwrap_or_else(|| fail_to_converge(function)).complex_eigenvalues().as_slice().to_vec()
}

/// The eigenvectors of a matrix `A` that is not symmetric. For each eigenvalue `λ`, it takes the right singular
/// vector of `A - λI` with the smallest singular value, which lies in that matrix's null space.
fn general_eigenvectors(grid: MatrixView, function: &str) -> DenseMatrix {
    let (size, values) = (grid.rows, general_eigenvalues(grid, function));
    let mut vectors = to_dense(grid);
    for (column, value) in values.iter().enumerate() {
        if value.im != 0.0 {
            fail!("{function}: the matrix has complex eigenvalues, whose vectors are not supported");
        }
        let mut shifted = to_dense(grid);
        (0..size).for_each(|index| shifted[(index, index)] -= value.re);
        let svd = svd(shifted, function);
        let Some(directions) = &svd.v_t else { fail_to_converge(function) };
        // A repeated eigenvalue takes the next singular vector, if that one is in the null space too.
        let repeats = values[..column].iter().filter(|earlier| ops::eq(earlier.re, value.re)).count();
        let next = size - 1 - repeats;
        let chosen = if ops::eq(svd.singular_values[next], 0.0) { next } else { size - 1 };
        (0..size).for_each(|row| vectors[(row, column)] = directions[(chosen, row)]);
    }
    vectors
}
