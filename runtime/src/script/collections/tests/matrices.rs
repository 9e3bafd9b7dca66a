//! Tests of `matrix.*`.

use super::{context, error, list, read, value};
use crate::base::value::{Array, Matrix, NA, Value};
use crate::script::collections::SortOrder;
use crate::script::collections::matrix;
use crate::script::context::Context;

fn table<const COLUMNS: usize>(rows: &[[f64; COLUMNS]], cx: &mut Context) -> Matrix {
    let m = matrix::new(0.0, 0.0, Value::NA, cx);
    rows.iter().for_each(|row| matrix::add_row(m, NA, list(row, cx), cx));
    m
}

fn random(rows: usize, columns: usize, rng: &mut fastrand::Rng, cx: &mut Context) -> Matrix {
    let m = matrix::new(0.0, 0.0, Value::NA, cx);
    for _ in 0..rows {
        let row: Vec<f64> = (0..columns).map(|_| rng.i32(-9..=9).into()).collect();
        matrix::add_row(m, NA, list(&row, cx), cx);
    }
    m
}

fn cells(m: Matrix, cx: &Context) -> Vec<f64> {
    cx.heap.matrix_view(m, "test").cells.iter().map(|cell| cell.get()).collect()
}

#[track_caller]
fn assert_close(actual: &[f64], expected: &[f64]) {
    let close = actual.iter().zip(expected).all(|(a, b)| (a - b).abs() < 1e-7);
    assert!(close && actual.len() == expected.len(), "{actual:?} is not {expected:?}");
}

#[test]
fn cells_are_checked_on_both_axes() {
    let cx = &mut context();
    let m = table(&[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], cx);
    matrix::set(m, 1.0, 0.0, value(9.0), cx);
    matrix::set(m, 1.0, NA, value(7.0), cx);
    assert_eq!(matrix::get(m, 1.0, 0.0, cx).get::<f64>(), 9.0);
    assert!(matrix::get(m, NA, 0.0, cx).is_na());
    assert_eq!(
        error(|| matrix::get(m, 0.0, 3.0, cx)),
        "matrix.get: column 3 is out of bounds for a 2x3 matrix"
    );
    assert_eq!(
        error(|| matrix::set(m, 2.0, 0.0, Value::NA, cx)),
        "matrix.set: row 2 is out of bounds for a 2x3 matrix"
    );
    assert_eq!(error(|| matrix::row(m, NA, cx)), "matrix.row: the row is na");
    assert_eq!(error(|| matrix::reverse(Matrix::NA, cx)), "matrix.reverse: the matrix is na");
    assert!(error(|| matrix::new(1000.0, 101.0, Value::NA, cx)).contains("limit of 100000"));
}

#[test]
fn rows_and_columns_are_added_and_removed() {
    let cx = &mut context();
    let m = matrix::new(0.0, 0.0, Value::NA, cx);
    matrix::add_col(m, NA, list(&[1.0, 2.0], cx), cx);
    matrix::add_col(m, 0.0, list(&[3.0, 4.0], cx), cx);
    matrix::add_row(m, 1.0, list(&[5.0, 6.0], cx), cx);
    assert_eq!(cells(m, cx), [3.0, 1.0, 5.0, 6.0, 4.0, 2.0]);
    assert!(error(|| matrix::add_row(m, NA, list(&[1.0], cx), cx)).ends_with("column count is 2"));
    matrix::add_row(m, NA, Array::NA, cx);
    assert!(read(matrix::remove_row(m, NA, cx), cx).iter().all(|cell| cell.is_nan()));
    assert_eq!(read(matrix::remove_col(m, 0.0, cx), cx), [3.0, 5.0, 4.0]);
    assert_eq!(matrix::concat(m, m, cx), m);
    matrix::reshape(m, 2.0, 3.0, cx);
    assert_eq!(read(matrix::row(m, 1.0, cx), cx), [1.0, 6.0, 2.0]);
    assert!(error(|| matrix::reshape(m, 2.0, 2.0, cx)).contains("2x3"));
}

#[test]
fn blocks_exclude_their_ends_and_are_copies() {
    let cx = &mut context();
    let m = table(&[[1.0, 2.0, 3.0], [4.0, 5.0, 6.0]], cx);
    let block = matrix::submatrix(m, [0.0, NA], [1.0, 3.0], cx);
    matrix::fill(m, value(0.0), [0.0, 1.0], [1.0, NA], cx);
    assert_eq!(cells(block, cx), [2.0, 3.0, 5.0, 6.0]);
    assert_eq!(cells(matrix::transpose(m, cx), cx), [1.0, 4.0, 0.0, 5.0, 0.0, 6.0]);
}

#[test]
fn reordering_moves_whole_rows_and_columns() {
    let cx = &mut context();
    let m = table(&[[1.0, 9.0], [2.0, 7.0], [3.0, 8.0]], cx);
    matrix::sort(m, 1.0, SortOrder::Ascending, NA, cx);
    assert_eq!(cells(m, cx), [2.0, 7.0, 3.0, 8.0, 1.0, 9.0]);
    matrix::swap_rows(m, 0.0, 2.0, cx);
    matrix::swap_columns(m, 0.0, 1.0, cx);
    assert_eq!(cells(m, cx), [9.0, 1.0, 8.0, 3.0, 7.0, 2.0]);
    matrix::reverse(m, cx);
    assert_eq!(cells(m, cx), [2.0, 7.0, 3.0, 8.0, 1.0, 9.0]);
}

#[test]
fn arithmetic_and_statistics_give_known_results() {
    let cx = &mut context();
    let (m, row) = (table(&[[1.0, 2.0], [3.0, 4.0]], cx), table(&[[1.0, 10.0]], cx));
    assert_eq!(cells(matrix::sum(m, m, cx), cx), cells(matrix::mult_scalar(m, 2.0, cx), cx));
    assert_eq!(cells(matrix::diff(matrix::sum_scalar(m, 1.0, cx), m, cx), cx), [1.0; 4]);
    assert_eq!(cells(matrix::diff_scalar(row, 1.0, cx), cx), [0.0, 9.0]);
    assert_eq!(cells(matrix::mult(row, m, cx), cx), [31.0, 42.0]);
    assert_eq!(read(matrix::mult_array(m, list(&[1.0, 10.0], cx), cx), cx), [21.0, 43.0]);
    assert_eq!(cells(matrix::pow(m, 5.0, cx), cx), [1069.0, 1558.0, 2337.0, 3406.0]);
    assert!(matrix::is_identity(matrix::pow(m, 0.0, cx), cx));
    assert_eq!(cells(matrix::kron(row, m, cx), cx), [1.0, 2.0, 10.0, 20.0, 3.0, 4.0, 30.0, 40.0]);
    assert_eq!(error(|| matrix::mult(m, row, cx)), "matrix.mult: cannot multiply a 2x2 matrix by a 1x2 one");
    assert!(error(|| matrix::sum(m, row, cx)).contains("same size"));
    let statistics =
        [matrix::avg, matrix::min, matrix::max, matrix::median, matrix::mode, matrix::trace, matrix::det];
    assert_close(&statistics.map(|statistic| statistic(m, cx)), &[2.5, 1.0, 4.0, 2.5, 1.0, 5.0, -2.0]);
}

#[test]
fn each_predicate_accepts_its_example_and_rejects_a_plain_matrix() {
    type Case = (fn(Matrix, &mut Context) -> bool, [[f64; 2]; 2]);
    let cx = &mut context();
    let plain = table(&[[1.0, 2.0], [3.0, 4.0]], cx);
    let cases: [Case; 9] = [
        (matrix::is_zero, [[0.0, 0.0], [0.0, 0.0]]),
        (matrix::is_binary, [[0.0, 1.0], [1.0, 1.0]]),
        (matrix::is_identity, [[1.0, 0.0], [0.0, 1.0]]),
        (matrix::is_diagonal, [[2.0, 0.0], [0.0, 3.0]]),
        (matrix::is_antidiagonal, [[0.0, 2.0], [3.0, 0.0]]),
        (matrix::is_symmetric, [[1.0, 2.0], [2.0, 3.0]]),
        (matrix::is_antisymmetric, [[0.0, 2.0], [-2.0, 0.0]]),
        (matrix::is_triangular, [[1.0, 0.0], [2.0, 3.0]]),
        (matrix::is_stochastic, [[0.3, 0.7], [1.0, 0.0]]),
    ];
    for (test, rows) in cases {
        assert!(test(table(&rows, cx), cx) && !test(plain, cx), "{rows:?}");
    }
}

#[test]
fn a_singular_matrix_has_only_a_pseudoinverse() {
    let cx = &mut context();
    let singular = table(&[[1.0, 2.0], [2.0, 4.0]], cx);
    assert!(error(|| matrix::inv(singular, cx)).contains("singular"));
    assert!(error(|| matrix::inv(table(&[[1e-12]], cx), cx)).contains("singular"));
    assert_close(&cells(matrix::pinv(singular, cx), cx), &[0.04, 0.08, 0.08, 0.16]);
    assert_eq!(matrix::rank(singular, cx), 1.0);
    assert_close(&cells(matrix::inv(table(&[[1.0, 2.0], [3.0, 4.0]], cx), cx), cx), &[-2.0, 1.0, 1.5, -0.5]);
}

#[test]
fn algebra_survives_empty_zero_and_na_matrices() {
    let cx = &mut context();
    for size in [0.0, 1.0, 2.0, 3.0] {
        let zero = matrix::new(size, size, value(0.0), cx);
        assert!(matrix::is_zero(matrix::pinv(zero, cx), cx));
        assert_eq!((matrix::rank(zero, cx), matrix::det(zero, cx)), (0.0, f64::from(size == 0.0)));
        assert_eq!(read(matrix::eigenvalues(zero, cx), cx), vec![0.0; size as usize]);
        assert_eq!(matrix::rank(matrix::eigenvectors(zero, cx), cx), size);
    }
    let blank = matrix::new(3.0, 3.0, Value::NA, cx);
    assert!(matrix::det(blank, cx).is_nan() && matrix::avg(matrix::inv(blank, cx), cx).is_nan());
    assert_eq!(error(|| matrix::eigenvalues(blank, cx)), "matrix.eigenvalues: the matrix holds an na value");
}

#[test]
fn a_pseudoinverse_undoes_its_matrix() {
    let (cx, rng) = (&mut context(), &mut fastrand::Rng::with_seed(1));
    for _ in 0..300 {
        let (rows, inner, columns) = (rng.usize(1..6), rng.usize(1..6), rng.usize(1..6));
        let m = matrix::mult(random(rows, inner, rng, cx), random(inner, columns, rng, cx), cx);
        let round_trip = matrix::mult(matrix::mult(m, matrix::pinv(m, cx), cx), m, cx);
        assert_close(&cells(round_trip, cx), &cells(m, cx));
        assert!(matrix::rank(m, cx) <= inner as f64);
    }
}

#[track_caller]
fn assert_eigenpairs(m: Matrix, cx: &mut Context) {
    let vectors = matrix::eigenvectors(m, cx);
    for (column, value) in read(matrix::eigenvalues(m, cx), cx).into_iter().enumerate() {
        let vector = matrix::col(vectors, column as f64, cx);
        let scaled: Vec<f64> = read(vector, cx).iter().map(|x| x * value).collect();
        assert_close(&read(matrix::mult_array(m, vector, cx), cx), &scaled);
    }
    assert_eq!(matrix::rank(vectors, cx), matrix::rows(m, cx));
}

#[test]
fn symmetric_eigenvalues_descend_and_match_their_vectors() {
    let (cx, rng) = (&mut context(), &mut fastrand::Rng::with_seed(2));
    for size in (1..7).cycle().take(300) {
        let half = random(size, size, rng, cx);
        let m = matrix::sum(half, matrix::transpose(half, cx), cx);
        assert!(read(matrix::eigenvalues(m, cx), cx).is_sorted_by(|a, b| a >= b));
        assert_eigenpairs(m, cx);
    }
}

#[test]
fn other_matrices_have_eigenvalues_too() {
    let (cx, rng) = (&mut context(), &mut fastrand::Rng::with_seed(3));
    assert_eigenpairs(table(&[[2.0, 4.0], [6.0, 8.0]], cx), cx);
    assert_eigenpairs(table(&[[2.0, 0.0, 1.0], [0.0, 2.0, 1.0], [0.0, 0.0, 5.0]], cx), cx);
    let rotation = table(&[[1.0, -2.0], [2.0, 1.0]], cx);
    assert_eq!(read(matrix::eigenvalues(rotation, cx), cx), [1.0, 1.0]);
    assert!(error(|| matrix::eigenvectors(rotation, cx)).contains("complex"));
    for size in (2..6).cycle().take(200) {
        let m = random(size, size, rng, cx);
        assert_close(&[read(matrix::eigenvalues(m, cx), cx).iter().sum()], &[matrix::trace(m, cx)]);
    }
}
