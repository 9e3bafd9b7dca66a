//! Eigenvalues and eigenvectors. A symmetric matrix's come from largest to smallest; any other's
//! in the order of its Schur form, and only the real part of a complex value is given.

use nalgebra::{Complex, Schur, SymmetricEigen};

use super::decompositions::{Dense, dense, fail_to_converge, max_iterations, refuse_na, store, svd};
use super::properties::is_square_with;
use super::square;
use crate::base::heap::Grid;
use crate::base::ops;
use crate::base::value::{Array, Matrix, Value};
use crate::script::collections::index::to_number;
use crate::script::context::Context;

pub fn eigenvalues(matrix: Matrix, cx: &mut Context) -> Array {
    const NAME: &str = "matrix.eigenvalues";
    let grid = square(&cx.heap, matrix, NAME);
    refuse_na(grid, NAME);
    if let &[a, b, c, d] = grid.cells {
        let values = values_of_2x2([a, b, c, d].map(f64::from));
        return cx.heap.new_array(&values.map(|value| value.re.into()));
    }
    let values: Vec<Value> = if is_symmetric(grid) {
        symmetric(grid, NAME).0.into_iter().map(Value::from).collect()
    } else {
        general_values(grid, NAME).iter().map(|value| value.re.into()).collect()
    };
    cx.heap.new_array(&values)
}

/// Each column has length 1, and its largest component is positive.
pub fn eigenvectors(matrix: Matrix, cx: &mut Context) -> Matrix {
    const NAME: &str = "matrix.eigenvectors";
    let grid = square(&cx.heap, matrix, NAME);
    refuse_na(grid, NAME);
    let mut vectors = if is_symmetric(grid) { symmetric(grid, NAME).1 } else { general_vectors(grid, NAME) };
    for vector in vectors.as_mut_slice().chunks_exact_mut(grid.rows.max(1)) {
        let largest =
            vector.iter().fold(0.0, |most: f64, &x| if ops::gt(x.abs(), most.abs()) { x } else { most });
        vector.iter_mut().for_each(|component| *component *= largest.signum());
    }
    store(&mut cx.heap, &vectors)
}

fn is_symmetric(grid: Grid) -> bool {
    is_square_with(grid, |row, column| mirrors(grid.number(row, column), grid.number(column, row), grid.rows))
}

/// Whether two cells of a matrix with `size` rows differ only by rounding.
fn mirrors(a: f64, b: f64, size: usize) -> bool {
    (a - b).abs() <= a.abs().max(b.abs()) * 5.0 * to_number(size * size) * f64::EPSILON
}

/// The roots of the characteristic polynomial, in a form that avoids cancellation.
fn values_of_2x2([a, b, c, d]: [f64; 4]) -> [Complex<f64>; 2] {
    let half_gap = (a - d) / 2.0;
    let discriminant = half_gap * half_gap + b * c;
    let root = discriminant.abs().sqrt();
    if discriminant < 0.0 {
        return [root, -root].map(|imaginary| Complex::new(d + half_gap, imaginary));
    }
    let step = if half_gap >= 0.0 { half_gap + root } else { half_gap - root };
    let (first, second) = (d + step, if step == 0.0 { d } else { d - b * c / step });
    let ordered = if first < second && mirrors(b, c, 2) { [second, first] } else { [first, second] };
    ordered.map(|real| Complex::new(real, 0.0))
}

fn symmetric(grid: Grid, function: &str) -> (Vec<f64>, Dense) {
    if grid.rows == 0 {
        return (Vec::new(), dense(grid));
    }
    let eigen = SymmetricEigen::try_new(dense(grid), f64::EPSILON, max_iterations(grid.rows));
    let SymmetricEigen { eigenvalues, eigenvectors } = eigen.unwrap_or_else(|| fail_to_converge(function));
    let mut order: Vec<usize> = (0..grid.rows).collect();
    order.sort_by(|&a, &b| eigenvalues[b].total_cmp(&eigenvalues[a]));
    let vectors = Dense::from_fn(grid.rows, grid.rows, |row, column| eigenvectors[(row, order[column])]);
    (order.iter().map(|&index| eigenvalues[index]).collect(), vectors)
}

fn general_values(grid: Grid, function: &str) -> Vec<Complex<f64>> {
    if let &[a, b, c, d] = grid.cells {
        return values_of_2x2([a, b, c, d].map(f64::from)).to_vec();
    }
    let schur = Schur::try_new(dense(grid), f64::EPSILON, max_iterations(grid.rows));
    schur.unwrap_or_else(|| fail_to_converge(function)).complex_eigenvalues().as_slice().to_vec()
}

/// For each value, the direction that the matrix less that value shrinks most.
fn general_vectors(grid: Grid, function: &str) -> Dense {
    let (size, values) = (grid.rows, general_values(grid, function));
    let mut vectors = dense(grid);
    for (column, value) in values.iter().enumerate() {
        if value.im != 0.0 {
            fail!("{function}: the matrix has complex eigenvalues, whose vectors are not supported");
        }
        let mut shifted = dense(grid);
        (0..size).for_each(|index| shifted[(index, index)] -= value.re);
        let svd = svd(shifted, function);
        let Some(directions) = &svd.v_t else { fail_to_converge(function) };
        // A repeated value takes the next direction, if the matrix has one for it.
        let repeats = values[..column].iter().filter(|earlier| ops::eq(earlier.re, value.re)).count();
        let next = size - 1 - repeats;
        let chosen = if ops::eq(svd.singular_values[next], 0.0) { next } else { size - 1 };
        (0..size).for_each(|row| vectors[(row, column)] = directions[(chosen, row)]);
    }
    vectors
}
