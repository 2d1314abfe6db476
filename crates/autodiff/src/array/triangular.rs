//! Cholesky factors and triangular solves, with their sweeps (Murray 2016, arXiv 1602.07527).
//!
//! Matrices are stored row after row, so all of it is products and sums of the starts of rows.

use mc_core::simd::{self, Lanes, Simd, WithSimd, add_scaled, dot};

use crate::tape::{LINE, Op, Slopes, with_tape};
use crate::{Array, Dual};

/// Runs `$body` on `$values` in the widest instructions.
macro_rules! in_lanes {
    (|$simd:ident, $($name:ident: $kind:ty),*| -> $Output:ty $body:block) => {{
        struct Work<'a> {
            $($name: $kind),*
        }
        impl WithSimd for Work<'_> {
            type Output = $Output;
            #[inline(always)]
            fn with_simd<S: Simd>(self, $simd: S) -> $Output {
                let Self { $($name),* } = self;
                $body
            }
        }
        simd::dispatch(Work { $($name),* })
    }};
}

/// Rows that are updated together, and so share each load of the rows that update them.
const TOGETHER: usize = 4;

/// Row t of `targets` += Σₖ `weights[k][t]` × row k of `rows`, from column `first` on. All rows are `stride` long.
#[inline(always)]
fn add_rows<S: Simd, const T: usize>(
    simd: S,
    targets: &mut [f64],
    rows: &[f64],
    stride: usize,
    weights: &[[f64; T]],
    first: usize,
) {
    const STRIP: usize = 2;
    let (width, mut first) = (Lanes::<S>::WIDTH, first / LINE * LINE);
    while first + STRIP * width <= stride {
        add_tile::<S, T, STRIP>(simd, targets, rows, stride, weights, first);
        first += STRIP * width;
    }
    if first < stride {
        add_tile::<S, T, 1>(simd, targets, rows, stride, weights, first);
    }
}

/// The same for V registers of each row, whose sums stay in registers.
#[inline(always)]
fn add_tile<S: Simd, const T: usize, const V: usize>(
    simd: S,
    targets: &mut [f64],
    rows: &[f64],
    stride: usize,
    weights: &[[f64; T]],
    first: usize,
) {
    let (zero, width) = (Lanes::splat(simd, 0.0), Lanes::<S>::WIDTH);
    let mut sums = [[zero; V]; T];
    for (k, weights) in weights.iter().enumerate() {
        let part = &rows[k * stride + first..][..V * width];
        for t in 0..T {
            for v in 0..V {
                sums[t][v] = Lanes::load(simd, &part[v * width..])
                    .mul_add(zero.constant(weights[t]), sums[t][v]);
            }
        }
    }
    for t in 0..T {
        for v in 0..V {
            let place = &mut targets[t * stride + first + v * width..];
            (Lanes::load(simd, place) + sums[t][v]).store(place);
        }
    }
}

/// Writes U = Lᵀ for the lower triangle of `matrix` into `upper`, in padded rows of `stride`. `weights` has room for
/// [`TOGETHER`] rows.
#[inline(always)]
fn factor_upper<S: Simd>(
    simd: S,
    matrix: &[f64],
    size: usize,
    upper: &mut [f64],
    stride: usize,
    weights: &mut [f64],
) {
    upper.fill(0.0);
    for (i, row) in matrix.chunks_exact(size).take(size).enumerate() {
        for (j, &entry) in row[..=i].iter().enumerate() {
            upper[j * stride + i] = entry;
        }
    }
    let mut applied = 0;
    for j in 0..size {
        let (done, rest) = upper.split_at_mut(j * stride);
        if j % TOGETHER == 0 && j + TOGETHER <= size {
            let weights = &mut weights.as_chunks_mut::<TOGETHER>().0[..j];
            for (k, weights) in weights.iter_mut().enumerate() {
                let entries = &done[k * stride + j..][..TOGETHER];
                *weights = std::array::from_fn(|t| -entries[t]);
            }
            add_rows(simd, rest, done, stride, weights, j);
            applied = j;
        } else if j % TOGETHER == 0 {
            applied = 0;
        }
        let (row, first) = (&mut rest[..stride], j / LINE * LINE);
        for earlier in done[applied * stride..].chunks_exact(stride) {
            add_scaled(simd, &mut row[first..], -earlier[j], &earlier[first..]);
        }
        let inverse = row[j].sqrt().recip();
        for entry in &mut row[first..] {
            *entry *= inverse;
        }
        row[first..j].fill(0.0);
    }
}

pub(super) fn cholesky(matrix: Array, size: usize) -> Array {
    with_tape(|tape| {
        let (input, stride) = (matrix.start_on(tape), size.next_multiple_of(LINE));
        let (out, work) = (
            tape.reserve(size * size),
            tape.reserve((size + TOGETHER) * stride),
        );
        let (earlier, own) = tape.values.split_at_mut(out);
        let (matrix_values, (lower, scratch)) = (&earlier[input..], own.split_at_mut(work - out));
        in_lanes!(|simd,
                   matrix_values: &'a [f64],
                   lower: &'a mut [f64],
                   scratch: &'a mut [f64],
                   size: usize,
                   stride: usize|
         -> () {
            let (upper, weights) = scratch.split_at_mut(size * stride);
            factor_upper(simd, matrix_values, size, upper, stride, weights);
            for i in 0..size {
                (0..size).for_each(|j| lower[i * size + j] = upper[j * stride + i]);
            }
        });
        tape.push(Op::Other(sweep_cholesky, [out, input, size, 0, 0, 0]));
        Array::on(tape, out, size * size, matrix.is_constant())
    })
}

/// Undoes Lᵢⱼ = (Aᵢⱼ - Σₖ Lᵢₖ Lⱼₖ) / Lⱼⱼ entry by entry, from the last. The factor's adjoints are used up.
fn sweep_cholesky(values: &[f64], adjoints: &mut [f64], [out, input, size, ..]: [usize; 6]) {
    let (earlier, by_lower) = adjoints.split_at_mut(out);
    let (lower, by_matrix) = (&values[out..], &mut earlier[input..]);
    in_lanes!(|simd,
               lower: &'a [f64],
               by_lower: &'a mut [f64],
               by_matrix: &'a mut [f64],
               size: usize|
     -> () {
        for i in (0..size).rev() {
            let (above, rest) = by_lower.split_at_mut(i * size);
            let (own, row) = (&mut rest[..=i], &lower[i * size..][..=i]);
            let share = own[i] / row[i];
            by_matrix[i * size + i] += 0.5 * share;
            add_scaled(simd, &mut own[..i], -share, &row[..i]);
            for j in (0..i).rev() {
                let other = &lower[j * size..][..=j];
                let share = own[j] / other[j];
                by_matrix[i * size + j] += share;
                add_scaled(simd, &mut own[..j], -share, &other[..j]);
                add_scaled(simd, &mut above[j * size..][..=j], -share, &row[..=j]);
            }
        }
    });
}

pub(super) fn solve_lower(lower: Array, size: usize, right: Array) -> Array {
    with_tape(|tape| {
        let (at_lower, input, len) = (lower.start_on(tape), right.start_on(tape), right.len());
        let out = tape.reserve(len);
        tape.values.copy_within(input..input + len, out);
        let (earlier, own) = tape.values.split_at_mut(out);
        let (triangle, solutions) = (&earlier[at_lower..], &mut own[..len]);
        in_lanes!(
            |simd, triangle: &'a [f64], solutions: &'a mut [f64], size: usize| -> () {
                for x in solutions.chunks_exact_mut(size) {
                    for (i, row) in triangle.chunks_exact(size).take(size).enumerate() {
                        x[i] = (x[i] - dot(simd, &row[..i], &x[..i])) / row[i];
                    }
                }
            }
        );
        tape.push(Op::Other(sweep_solve, [out, input, at_lower, size, len, 0]));
        Array::on(tape, out, len, lower.is_constant() && right.is_constant())
    })
}

fn sweep_solve(values: &[f64], adjoints: &mut [f64], slots: [usize; 6]) {
    in_lanes!(
        |simd, values: &'a [f64], adjoints: &'a mut [f64], slots: [usize; 6]| -> () {
            let [out, input, lower, size, len, _] = slots;
            let (earlier, own) = adjoints.split_at_mut(out);
            for first in (0..len).step_by(size) {
                for i in (0..size).rev() {
                    let row = &values[lower + i * size..][..=i];
                    let share = own[first + i] / row[i];
                    earlier[input + first + i] += share;
                    add_scaled(simd, &mut own[first..][..i], -share, &row[..i]);
                    add_scaled(
                        simd,
                        &mut earlier[lower + i * size..][..=i],
                        -share,
                        &values[out + first..][..=i],
                    );
                }
            }
        }
    );
}

/// -½ rᵀ Σ⁻¹ r - ½ ln det Σ. Its slopes are -α by r and ½ (α αᵀ - Σ⁻¹) by Σ, for α = Σ⁻¹ r; forming Σ⁻¹ costs less
/// than a sweep through the factor.
pub(super) fn normal_form(covariance: Array, residual: Array) -> Dual {
    let [by_covariance, by_residual] = with_tape(|tape| {
        let (input, at_residual, size) = (
            covariance.start_on(tape),
            residual.start_on(tape),
            residual.len(),
        );
        let stride = size.next_multiple_of(LINE);
        let slopes = tape.reserve(size * size + size);
        // The working memory is given back at once, so that its adjoints are never cleared.
        let (used, work) = (tape.used, tape.reserve((2 * size + TOGETHER) * stride));
        tape.used = used;
        let (earlier, own) = tape.values.split_at_mut(slopes);
        let (matrix, r, (out, scratch)) = (
            &earlier[input..],
            &earlier[at_residual..][..size],
            own.split_at_mut(work - slopes),
        );
        let inverts = !covariance.is_constant();
        let value = in_lanes!(|simd,
                               matrix: &'a [f64],
                               r: &'a [f64],
                               out: &'a mut [f64],
                               scratch: &'a mut [f64],
                               stride: usize,
                               inverts: bool|
         -> f64 {
            let size = r.len();
            let (upper, rest) = scratch.split_at_mut(size * stride);
            let (inverse, weights) = rest.split_at_mut(size * stride);
            let (by_matrix, alpha) = out[..size * size + size].split_at_mut(size * size);
            factor_upper(simd, matrix, size, upper, stride, weights);
            alpha.copy_from_slice(r);
            let mut value = 0.0;
            for (j, row) in upper.chunks_exact(stride).enumerate() {
                let white = alpha[j] / row[j];
                alpha[j] = white;
                add_scaled(simd, &mut alpha[j + 1..], -white, &row[j + 1..size]);
                value -= 0.5 * white * white + row[j].ln();
            }
            for (j, row) in upper.chunks_exact(stride).enumerate().rev() {
                alpha[j] = (alpha[j] - dot(simd, &row[j + 1..size], &alpha[j + 1..])) / row[j];
            }
            if inverts {
                invert(simd, upper, inverse, stride, weights);
                for (i, out) in by_matrix.chunks_exact_mut(size).enumerate() {
                    for ((out, inverse), other) in
                        out.iter_mut().zip(&inverse[i * stride..]).zip(&*alpha)
                    {
                        *out = 0.5 * (alpha[i] * other - inverse);
                    }
                }
            }
            alpha.iter_mut().for_each(|slope| *slope = -*slope);
            value
        });
        [(covariance, slopes), (residual, slopes + size * size)]
            .map(|(input, at)| input.reduce(tape, value, Slopes::At(at)))
    });
    Dual::chain_all(
        by_covariance.value(),
        [(by_covariance, 1.0), (by_residual, 1.0)],
    )
}

/// Writes Σ⁻¹ from Σ = Uᵀ U, row by row from the last: U Σ⁻¹ is lower triangular with the diagonal 1 / Uᵢᵢ.
#[inline(always)]
fn invert<S: Simd>(
    simd: S,
    upper: &[f64],
    inverse: &mut [f64],
    stride: usize,
    weights: &mut [f64],
) {
    let size = upper.len() / stride;
    inverse.fill(0.0);
    // The rows from `applied` on have been added to those of the present group, in the columns from there on.
    let mut applied = size;
    for (i, factor) in upper.chunks_exact(stride).enumerate().rev() {
        let (upto, later) = inverse.split_at_mut((i + 1) * stride);
        if (i + 1) % TOGETHER == 0 {
            let (first, weights) = (
                i + 1 - TOGETHER,
                &mut weights.as_chunks_mut::<TOGETHER>().0[..size - i - 1],
            );
            for t in 0..TOGETHER {
                let entries = &upper[(first + t) * stride..][i + 1..size];
                weights
                    .iter_mut()
                    .zip(entries)
                    .for_each(|(weights, entry)| weights[t] = *entry);
            }
            add_rows(
                simd,
                &mut upto[first * stride..],
                later,
                stride,
                weights,
                i + 1,
            );
            applied = i + 1;
        }
        let (row, pivot, first) = (
            &mut upto[i * stride..],
            factor[i].recip(),
            applied / LINE * LINE,
        );
        for (other, &entry) in later.chunks_exact(stride).zip(&factor[i + 1..applied]) {
            add_scaled(simd, &mut row[first..], entry, &other[first..]);
        }
        for (k, other) in (i + 1..applied).zip(later.chunks_exact(stride)) {
            row[k] = dot(simd, &factor[i + 1..size], &other[i + 1..size]);
        }
        for entry in &mut row[i / LINE * LINE..] {
            *entry *= -pivot;
        }
        row[i] = pivot * (pivot - dot(simd, &factor[i + 1..size], &row[i + 1..size]));
        for (other, &entry) in later.chunks_exact_mut(stride).zip(&row[i + 1..size]) {
            other[i] = entry;
        }
    }
}
