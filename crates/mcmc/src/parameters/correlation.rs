//! The Cholesky factor of a correlation matrix from free coordinates, as in Lewandowski, Kurowicka and Joe (2009).
//!
//! Row i has i coordinates u. Its entry j is tanh uⱼ times the product of sech u over those before j, and its diagonal
//! entry is the whole product, so the row has length 1.

use std::f64::consts::LN_2;

/// How far from 1 the length of a given row may be.
const LENGTH_TOLERANCE: f64 = 1e-8;

/// Where the coordinates of `row` lie.
fn coordinates(row: usize) -> std::ops::Range<usize> {
    row * row.saturating_sub(1) / 2..(row + 1) * row / 2
}

/// The free coordinates of a factor with `length` entries.
pub(super) fn dimension(length: usize) -> usize {
    coordinates(length.isqrt()).start
}

pub(super) fn constrain(free: &[f64], values: &mut [f64]) {
    values.fill(0.0);
    for (row, entries) in values
        .chunks_exact_mut(values.len().isqrt().max(1))
        .enumerate()
    {
        let mut rest = 1.0;
        for (entry, u) in entries.iter_mut().zip(&free[coordinates(row)]) {
            *entry = rest * u.tanh();
            rest /= u.cosh();
        }
        entries[row] = rest;
    }
}

/// Each coordinate's power of sech u in the determinant: 2 for its own entry, and 1 for each later one in its row.
fn powers() -> impl Iterator<Item = f64> {
    (1..).flat_map(|row: u32| (0..row).map(move |j| f64::from(row + 1 - j)))
}

pub(super) fn log_jacobian(free: &[f64]) -> f64 {
    let ln_sech = |u: f64| LN_2 - u.abs() - (-2.0 * u.abs()).exp().ln_1p();
    free.iter()
        .zip(powers())
        .map(|(&u, power)| power * ln_sech(u))
        .sum()
}

pub(super) fn add_pulled_back(
    free: &[f64],
    values: &[f64],
    slopes: &[f64],
    jacobian: f64,
    out: &mut [f64],
) {
    let size = values.len().isqrt();
    for row in 1..size {
        let (values, slopes) = (&values[row * size..], &slopes[row * size..]);
        let (mut rest, mut later) = (values[row], slopes[row] * values[row]);
        for (j, k) in coordinates(row).enumerate().rev() {
            let (tanh, cosh) = (free[k].tanh(), free[k].cosh());
            out[k] += slopes[j] * rest / cosh - tanh * (later + jacobian * (row + 1 - j) as f64);
            rest *= cosh;
            later += slopes[j] * values[j];
        }
    }
}

/// Writes the coordinates of `values`, unless they are no such factor.
pub(super) fn unconstrain(values: &[f64], free: &mut [f64]) -> Option<()> {
    for (row, entries) in values.chunks_exact(values.len().isqrt().max(1)).enumerate() {
        let mut rest = entries[row];
        for (j, k) in coordinates(row).enumerate().rev() {
            free[k] = (entries[j] / rest).asinh();
            rest = rest.hypot(entries[j]);
        }
        let is_lower = entries[row + 1..].iter().all(|&entry| entry == 0.0);
        (is_lower && entries[row] > 0.0 && (rest - 1.0).abs() <= LENGTH_TOLERANCE).then_some(())?;
    }
    Some(())
}
