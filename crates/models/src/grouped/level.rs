//! The algebra of single levels, whose likelihood is taken for that of y ~ N(Rᵀ u, I / s²).
//!
//! R Rᵀ is the level's curvature and s a sharpness. With effects u = T L v for a standard normal v, and
//! B = s Rᵀ T L, the pseudo-observation s y has the covariance M = I + B Bᵀ, and v given y has the precision
//! N = I + Bᵀ B. Neither L nor R is ever inverted here, so an sd of 0 and a level of one row are no special cases.

use super::Factor;

/// A pivot below this share of its diagonal entry is rounding.
pub(super) const ROUNDING: f64 = 1e-11;

/// A bound on one side leaves an effect over a third of its prior's variance, however wide that is. So such a level's
/// Bᵀ B is let grow only to about this.
const ONE_SIDED: f64 = 1.4;

/// Calls `function::<N>` for the least N that holds so many `terms`. Loops over one or two are then unrolled.
macro_rules! sized {
    ($terms:expr, $($function:ident).+($($argument:expr),*)) => {
        match $terms {
            1 => $($function).+::<1>($($argument),*),
            2 => $($function).+::<2>($($argument),*),
            3 | 4 => $($function).+::<4>($($argument),*),
            _ => $($function).+::<{ super::Factor::MOST_TERMS }>($($argument),*),
        }
    };
}
pub(super) use sized;

/// Writes a Cholesky factor of the lower triangle of `matrix`, with each pivot as `mend(place, pivot)` has it. A
/// pivot of 0 leaves its column 0.
pub(super) fn factor(
    matrix: &[f64],
    size: usize,
    lower: &mut [f64],
    mend: impl Fn(usize, f64) -> f64,
) {
    lower.fill(0.0);
    for (i, j) in (0..size).flat_map(|i| (0..=i).map(move |j| (i, j))) {
        let rest = matrix[i * size + j] - dot(&lower[i * size..][..j], &lower[j * size..][..j]);
        let pivot = lower[j * size + j];
        lower[i * size + j] = match () {
            () if i == j => mend(i, rest).sqrt(),
            () if pivot > 0.0 => rest / pivot,
            () => 0.0,
        };
    }
}

/// The same for a matrix that may be singular.
pub(super) fn factor_semidefinite(matrix: &[f64], size: usize, lower: &mut [f64]) {
    factor(matrix, size, lower, |k, pivot| {
        if pivot > ROUNDING * matrix[k * size + k] {
            pivot
        } else {
            0.0
        }
    });
}

/// Σ `term`(k). An iterator's sum is not always inlined, and its loop is then not unrolled.
#[inline(always)]
pub(super) fn sum_over(places: std::ops::Range<usize>, term: impl Fn(usize) -> f64) -> f64 {
    // Adding to -0 changes nothing, so the first addition is compiled away.
    let mut sum = -0.0;
    for k in places {
        sum += term(k);
    }
    sum
}

#[inline(always)]
pub(super) fn dot(a: &[f64], b: &[f64]) -> f64 {
    if a.len() > Factor::MOST_TERMS {
        return mc_core::simd::inner_product(a, b);
    }
    sum_over(0..a.len().min(b.len()), |k| a[k] * b[k])
}

/// Overwrites `values` with `lower`⁻¹ times them, and with 0 where a pivot is 0.
#[inline(always)]
pub(super) fn solve_lower(lower: &[f64], values: &mut [f64]) {
    let size = values.len();
    for i in 0..size {
        let (pivot, rest) = (
            lower[i * size + i],
            values[i] - dot(&lower[i * size..][..i], &values[..i]),
        );
        values[i] = if pivot > 0.0 { rest / pivot } else { 0.0 };
    }
}

/// The same with the transpose of `lower`.
pub(super) fn solve_upper(lower: &[f64], values: &mut [f64]) {
    let size = values.len();
    for i in (0..size).rev() {
        let pivot = lower[i * size + i];
        values[i] = if pivot > 0.0 { values[i] / pivot } else { 0.0 };
        (0..i).for_each(|j| values[j] -= lower[i * size + j] * values[i]);
    }
}

/// Writes `matrix` times each level's `values`.
pub(super) fn multiply(matrix: &[f64], terms: usize, values: &[f64], out: &mut Vec<f64>) {
    fn each<const N: usize>(matrix: &[f64], terms: usize, values: &[f64], out: &mut [f64]) {
        let terms = width::<N>(terms);
        for (values, out) in values.chunks_exact(terms).zip(out.chunks_exact_mut(terms)) {
            for i in 0..terms {
                out[i] = dot(&matrix[i * terms..][..terms], values);
            }
        }
    }
    out.resize(values.len(), 0.0);
    sized!(terms, each(matrix, terms, values, out));
}

/// `terms`, as a constant where [`sized`] has made it one.
#[inline(always)]
pub(super) fn width<const N: usize>(terms: usize) -> usize {
    if N <= 2 { N } else { terms }
}

/// Writes each level's y, from its `effects` and from the slopes in `sums`, which come after a value. The slopes are
/// overwritten with R⁻¹ times them, whose sum of squares is returned.
pub(super) fn observe(
    roots: &[f64],
    terms: usize,
    effects: &[f64],
    sums: &mut [f64],
    targets: &mut Vec<f64>,
) -> f64 {
    fn each<const N: usize>(
        roots: &[f64],
        terms: usize,
        effects: &[f64],
        sums: &mut [f64],
        targets: &mut [f64],
    ) -> f64 {
        let (terms, mut squares) = (width::<N>(terms), 0.0);
        let given = roots
            .chunks_exact(terms * terms)
            .zip(effects.chunks_exact(terms));
        for ((root, effects), (sums, y)) in given.zip(
            sums.chunks_exact_mut(terms + 1)
                .zip(targets.chunks_exact_mut(terms)),
        ) {
            let slopes = &mut sums[1..];
            solve_lower(root, slopes);
            squares += dot(slopes, slopes);
            for i in 0..terms {
                y[i] = sum_over(i..terms, |k| root[k * terms + i] * effects[k]) - slopes[i];
            }
        }
        squares
    }
    targets.resize(effects.len(), 0.0);
    sized!(terms, each(roots, terms, effects, sums, targets))
}

/// All levels of a factor, at one covariance.
#[derive(Clone, Copy)]
pub(super) struct Levels<'a> {
    pub(super) terms: usize,
    /// Each level's R.
    pub(super) roots: &'a [f64],
    /// T L.
    pub(super) spread: &'a [f64],
    pub(super) sharpness: f64,
    /// Nothing, or for each level whether its rows bound it on one side only, as a level of no successes does.
    pub(super) open: &'a [bool],
}

/// One level's B, and M or N as U D Uᵀ with a unit lower triangle U.
pub(super) struct Level<const N: usize> {
    terms: usize,
    b: [[f64; N]; N],
    unit: [[f64; N]; N],
    pivots: [f64; N],
    inverses: [f64; N],
}

impl<const N: usize> Level<N> {
    #[inline(always)]
    pub(super) fn new(terms: usize) -> Self {
        Self {
            terms,
            b: [[0.0; N]; N],
            unit: [[0.0; N]; N],
            pivots: [0.0; N],
            inverses: [0.0; N],
        }
    }

    #[inline(always)]
    fn terms(&self) -> usize {
        width::<N>(self.terms)
    }

    /// Takes up the level at `index`, and factors its N if `INNER`, or else its M.
    #[inline(always)]
    pub(super) fn load<const INNER: bool>(&mut self, levels: Levels<'_>, index: usize) {
        let terms = self.terms();
        let (root, spread) = (
            &levels.roots[index * terms * terms..][..terms * terms],
            &levels.spread[..terms * terms],
        );
        for i in 0..terms {
            for j in 0..terms {
                self.b[i][j] = levels.sharpness
                    * sum_over(i..terms, |k| root[k * terms + i] * spread[k * terms + j]);
            }
        }
        if levels.open.get(index) == Some(&true) {
            let size = sum_over(0..terms, |i| {
                sum_over(0..terms, |j| self.b[i][j] * self.b[i][j])
            });
            let share = (1.0 + size / (ONE_SIDED * terms as f64)).sqrt().recip();
            for row in &mut self.b[..terms] {
                row[..terms].iter_mut().for_each(|entry| *entry *= share);
            }
        }
        for i in 0..terms {
            for j in 0..=i {
                let product = |k: usize| {
                    if INNER {
                        self.b[k][i] * self.b[k][j]
                    } else {
                        self.b[i][k] * self.b[j][k]
                    }
                };
                let earlier: f64 =
                    sum_over(0..j, |k| self.unit[i][k] * self.unit[j][k] * self.pivots[k]);
                let rest = sum_over(0..terms, product) - earlier;
                if i == j {
                    self.pivots[i] = if rest < 0.0 { 1.0 } else { 1.0 + rest };
                    self.inverses[i] = self.pivots[i].recip();
                } else {
                    self.unit[i][j] = rest * self.inverses[j];
                }
            }
        }
    }

    /// U⁻¹ times `values`.
    #[inline(always)]
    fn forward(&self, values: &[f64]) -> [f64; N] {
        let mut out = [0.0; N];
        for i in 0..self.terms() {
            out[i] = values[i] - sum_over(0..i, |k| self.unit[i][k] * out[k]);
        }
        out
    }

    /// U⁻ᵀ times `values`.
    #[inline(always)]
    fn backward(&self, mut values: [f64; N]) -> [f64; N] {
        for i in (0..self.terms()).rev() {
            values[i] -= sum_over(i + 1..self.terms(), |k| self.unit[k][i] * values[k]);
        }
        values
    }

    /// The inverse of the factored matrix times `values`.
    #[inline(always)]
    pub(super) fn solve(&self, values: &[f64]) -> [f64; N] {
        let mut half = self.forward(values);
        for (half, inverse) in half[..self.terms()].iter_mut().zip(&self.inverses) {
            *half *= inverse;
        }
        self.backward(half)
    }

    /// Turns standard normal values into ones whose precision is the factored matrix.
    #[inline(always)]
    pub(super) fn colour(&self, normals: &[f64]) -> [f64; N] {
        let mut scaled = [0.0; N];
        for i in 0..self.terms() {
            scaled[i] = normals[i] * self.inverses[i].sqrt();
        }
        self.backward(scaled)
    }

    /// The inverse of [`colour`](Self::colour).
    #[inline(always)]
    pub(super) fn whiten(&self, values: &[f64]) -> [f64; N] {
        let (terms, mut out) = (self.terms(), [0.0; N]);
        for i in 0..terms {
            out[i] = (values[i] + sum_over(i + 1..terms, |k| self.unit[k][i] * values[k]))
                * self.pivots[i].sqrt();
        }
        out
    }

    /// `scale` Bᵀ times `values`.
    #[inline(always)]
    fn pull(&self, scale: f64, values: &[f64]) -> [f64; N] {
        let (terms, mut out) = (self.terms(), [0.0; N]);
        for (j, out) in out[..terms].iter_mut().enumerate() {
            *out = scale * sum_over(0..terms, |i| self.b[i][j] * values[i]);
        }
        out
    }
}

/// The logarithm of a product of many numbers from 1 up, with few logarithms taken.
struct LogProduct(f64, f64);

impl LogProduct {
    const ONE: Self = Self(0.0, 1.0);

    #[inline(always)]
    fn times(&mut self, factor: f64) {
        self.1 *= factor;
        if self.1 > 1e150 {
            *self = Self(self.value(), 1.0);
        }
    }

    fn value(&self) -> f64 {
        self.0 + self.1.ln()
    }
}

impl Levels<'_> {
    #[inline(always)]
    fn each<const N: usize, const INNER: bool>(
        self,
        mut work: impl FnMut(&Level<N>, std::ops::Range<usize>),
    ) {
        let (terms, mut level) = (width::<N>(self.terms), Level::new(self.terms));
        for index in 0..self.roots.len() / (terms * terms) {
            level.load::<INNER>(self, index);
            work(&level, index * terms..(index + 1) * terms);
        }
    }

    /// With the effects integrated out: the sums of s² yᵀ M⁻¹ y and of ln det M over the `targets` y.
    pub(super) fn marginal(self, targets: &[f64]) -> [f64; 2] {
        sized!(self.terms, self.marginal_in(targets))
    }

    fn marginal_in<const N: usize>(self, targets: &[f64]) -> [f64; 2] {
        let (mut squares, mut determinant) = (0.0, LogProduct::ONE);
        self.each::<N, false>(|level, places| {
            let half = level.forward(&targets[places]);
            for (i, half) in half.iter().enumerate().take(level.terms()) {
                squares += half * half * level.inverses[i];
                determinant.times(level.pivots[i]);
            }
        });
        [
            squares * self.sharpness * self.sharpness,
            determinant.value(),
        ]
    }

    /// Writes M⁻¹ times each level's part of each of `columns`.
    pub(super) fn weigh(self, columns: &[f64], out: &mut Vec<f64>) {
        out.resize(columns.len(), 0.0);
        sized!(self.terms, self.weigh_in(columns, out));
    }

    fn weigh_in<const N: usize>(self, columns: &[f64], out: &mut [f64]) {
        let length = self.roots.len() / self.terms;
        self.each::<N, false>(|level, places| {
            for (column, out) in columns
                .chunks_exact(length)
                .zip(out.chunks_exact_mut(length))
            {
                out[places.clone()]
                    .copy_from_slice(&level.solve(&column[places.clone()])[..level.terms()]);
            }
        });
    }

    /// Multiplies each level's part of each of `columns` by Bᵀ.
    pub(super) fn pull(self, columns: &mut [f64]) {
        sized!(self.terms, self.pull_in(columns));
    }

    fn pull_in<const N: usize>(self, columns: &mut [f64]) {
        let length = self.roots.len() / self.terms;
        self.each::<N, false>(|level, places| {
            for column in columns.chunks_exact_mut(length) {
                let pulled = level.pull(1.0, &column[places.clone()]);
                column[places.clone()].copy_from_slice(&pulled[..level.terms()]);
            }
        });
    }

    /// Writes the v that lies as far from its mean given the `targets` as `normals` lie from 0. Returns minus the log
    /// of v's prior density times the Jacobian.
    pub(super) fn place(self, targets: &[f64], normals: &[f64], standard: &mut [f64]) -> f64 {
        sized!(self.terms, self.place_in(targets, normals, standard))
    }

    fn place_in<const N: usize>(
        self,
        targets: &[f64],
        normals: &[f64],
        standard: &mut [f64],
    ) -> f64 {
        let (mut squares, mut determinant) = (0.0, LogProduct::ONE);
        self.each::<N, true>(|level, places| {
            let mean = level.solve(&level.pull(self.sharpness, &targets[places.clone()]));
            let noise = level.colour(&normals[places.clone()]);
            for (i, v) in standard[places].iter_mut().enumerate() {
                *v = mean[i] + noise[i];
                squares += *v * *v;
                determinant.times(level.pivots[i]);
            }
        });
        0.5 * (squares + determinant.value())
    }

    /// The inverse of [`place`](Self::place).
    pub(super) fn unplace(self, targets: &[f64], standard: &[f64], normals: &mut [f64]) {
        sized!(self.terms, self.unplace_in(targets, standard, normals));
    }

    fn unplace_in<const N: usize>(self, targets: &[f64], standard: &[f64], normals: &mut [f64]) {
        self.each::<N, true>(|level, places| {
            let mut away = level.solve(&level.pull(self.sharpness, &targets[places.clone()]));
            away.iter_mut()
                .zip(&standard[places.clone()])
                .for_each(|(mean, v)| *mean = v - *mean);
            normals[places].copy_from_slice(&level.whiten(&away)[..level.terms()]);
        });
    }

    /// For each level, about the least share of the prior's variance that its rows explain in any direction.
    pub(super) fn reliabilities(self) -> Vec<f64> {
        let mut shares = Vec::new();
        self.each::<{ Factor::MOST_TERMS }, true>(|level, _| {
            shares.push((1.0 - level.inverses[..level.terms()].iter().sum::<f64>()).max(0.0));
        });
        shares
    }
}
