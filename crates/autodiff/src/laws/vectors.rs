//! Laws of vectors and matrices. Several observations lie end to end.

use std::f64::consts::PI;

use mc_core::Stream;

use super::univariate::{draw_gamma, sampled};
use super::{Fault, Law, Placement, Support, is_simplex, visit_value};
use crate::kernel::Slope::{Argument, Constant};
use crate::kernel::{apply, kernel};
use crate::special::{HALF_LN_TAU, ln, times};
use crate::{Array, Dual, Grid, Value};

/// `at` in rows of `width`.
fn observations(at: Value, width: usize) -> Grid {
    Grid::new(at.spread(1), width)
}

fn row_sums(grid: Grid) -> Array {
    grid.dot(Value::from(1.0).spread(grid.columns()))
}

/// The first observation that `is_sound` refuses.
fn first_unsound(
    at: Value,
    width: usize,
    is_sound: impl Fn(Array) -> bool,
    words: &str,
) -> Option<Fault> {
    let all = observations(at, width);
    (0..all.rows())
        .find(|&index| !is_sound(all.row(index)))
        .map(|index| (index, words.into()))
}

/// Shares that sum to 1: Γ(Σ a) Π xₖ^(aₖ - 1) / Γ(aₖ), for a = `concentrations`.
pub fn dirichlet(concentrations: impl Into<Array>) -> Dirichlet {
    Dirichlet(concentrations.into())
}

/// What [`dirichlet`] makes.
#[derive(Clone, Copy, Debug)]
pub struct Dirichlet(Array);

kernel!(Power[2], |[x, a]| (
    times(a - 1.0, ln(x)),
    [times(a - 1.0, x.recip()), ln(x)]
));

impl Law for Dirichlet {
    fn terms(&self, at: Value) -> Value {
        let shares = observations(at, self.width()).entries();
        let powers = apply(
            Power,
            [shares.into(), Value::from(self.0).repeated(shares.len())],
        );
        let constant = if self.0.iter().all(|a| a > 0.0) {
            self.0.sum().ln_gamma() - self.0.ln_gamma().sum()
        } else {
            f64::NAN.into()
        };
        (row_sums(observations(powers, self.width())) + constant).into()
    }

    fn support(&self) -> Support {
        Support::Simplex
    }

    fn draw(&self, rng: &mut Stream, out: &mut [f64]) {
        for shares in out.chunks_mut(self.width().max(1)) {
            // A gamma of a small shape underflows, so it is drawn as a logarithm: G(a) = G(a + 1) U^(1/a).
            for (log, a) in shares.iter_mut().zip(self.0.iter().map(Dual::value)) {
                *log = draw_gamma(a + 1.0, rng).ln() - rng.exponential() / a;
            }
            crate::array(&*shares).softmax().write(shares);
        }
    }

    fn arrays(&mut self, visit: &mut dyn FnMut(&mut Array)) {
        visit(&mut self.0);
    }

    fn fault(&self, at: Value) -> Option<Fault> {
        if !self.0.iter().all(|a| a > 0.0) {
            return Some((
                0,
                "the concentrations of `dirichlet` must be positive".into(),
            ));
        }
        first_unsound(
            at,
            self.width(),
            is_simplex,
            "the shares must be 0 or more, and sum to 1",
        )
    }

    fn width(&self) -> usize {
        self.0.len()
    }
}

/// The multivariate normal law. The `mean` is one number, one vector, or a vector for each observation.
pub fn multi_normal(mean: impl Into<Value>, covariance: Grid) -> MultiNormal {
    MultiNormal {
        mean: mean.into(),
        matrix: covariance,
        factored: false,
    }
}

/// [`multi_normal`], whose covariance is L Lᵀ for this lower-triangular `factor` L.
pub fn multi_normal_cholesky(mean: impl Into<Value>, factor: Grid) -> MultiNormal {
    MultiNormal {
        mean: mean.into(),
        matrix: factor,
        factored: true,
    }
}

/// What [`multi_normal`] makes.
#[derive(Clone, Copy, Debug)]
pub struct MultiNormal {
    mean: Value,
    matrix: Grid,
    factored: bool,
}

impl MultiNormal {
    /// The mean of each of `count` numbers.
    fn means(&self, count: usize) -> Value {
        let width = self.width();
        if let Some(length) = self
            .mean
            .length()
            .filter(|length| ![1, width, count].contains(length))
        {
            crate::note_mistake(format!(
                "the mean of `multi_normal` has {length} numbers, but needs {width} for all rows or for each"
            ));
        }
        self.mean.repeated(count)
    }

    fn factor(&self) -> Grid {
        if self.factored {
            self.matrix
        } else {
            self.matrix.cholesky()
        }
    }
}

/// |L⁻¹ r|² for each of the `residuals` r.
fn squared_lengths(factor: Grid, residuals: Array) -> Array {
    /// Short vectors leave most of a register empty, so many of them are solved for together, a component at a time.
    const SHORT: usize = 24;
    let (size, all) = (factor.columns(), Grid::new(residuals, factor.columns()));
    if size > SHORT || all.rows() < SHORT {
        let white = factor.solve_lower(residuals);
        return row_sums(Grid::new(white * white, size));
    }
    let (mut white, mut sum) = ([Value::from(0.0); SHORT], Value::from(0.0));
    for k in 0..size {
        let row = factor.row(k);
        let rest = (0..k).fold(all.column(k).into(), |rest, j| {
            apply(TimesPlus, [(-row.at(j)).into(), white[j], rest])
        });
        white[k] = rest * row.at(k).recip();
        sum = apply(TimesPlus, [white[k], white[k], sum]);
    }
    sum.spread(all.rows())
}

kernel!(TimesPlus[3], slopes [Argument(1), Argument(0), Constant(1.0)], |[a, b, c]| (a.mul_add(b, c), [b, a, a.constant(1.0)]));

impl Law for MultiNormal {
    fn terms(&self, at: Value) -> Value {
        let (size, at) = (self.width(), at.spread(1));
        let (residuals, constant) = (at - self.means(at.len()), -HALF_LN_TAU * size as f64);
        if !self.factored && residuals.len() == size {
            return crate::array([self.matrix.normal_form(residuals) + constant]).into();
        }
        let factor = self.factor();
        (-0.5 * squared_lengths(factor, residuals) + (constant - factor.diagonal().ln().sum()))
            .into()
    }

    fn support(&self) -> Support {
        Support::REAL
    }

    fn draw(&self, rng: &mut Stream, out: &mut [f64]) {
        rng.fill_normal(out);
        let noise = Grid::new(&*out, self.width())
            .times_transposed(self.factor())
            .entries();
        (noise + self.means(out.len())).write(out);
    }

    fn arrays(&mut self, visit: &mut dyn FnMut(&mut Array)) {
        visit_value(&mut self.mean, visit);
        visit(self.matrix.entries_mut());
    }

    fn fault(&self, at: Value) -> Option<Fault> {
        let (size, entries) = (self.width(), self.matrix.entries());
        let mut pairs = (0..self.matrix.rows().min(size))
            .flat_map(|i| (0..i).map(move |j| (i * size + j, j * size + i)));
        let misshapen = pairs.any(|(below, above)| {
            match (entries.at(below).value(), entries.at(above).value()) {
                (_, above) if self.factored => above != 0.0,
                (below, above) => (below - above).abs() > 1e-8 * (below.abs() + above.abs()),
            }
        });
        if misshapen || !self.factor().diagonal().iter().all(|pivot| pivot > 0.0) {
            let factor = "the factor of `multi_normal_cholesky` must be lower triangular, with a positive diagonal";
            let covariance =
                "the covariance of `multi_normal` must be symmetric and positive definite";
            return Some((0, if self.factored { factor } else { covariance }.into()));
        }
        first_unsound(
            at,
            size,
            |vector| vector.iter().all(|x| x.value().is_finite()),
            "the values must be finite",
        )
    }

    fn width(&self) -> usize {
        self.matrix.columns()
    }

    fn placement(&self) -> Option<Placement> {
        Some(Placement::Correlated(self.mean, self.factor()))
    }
}

/// The Cholesky factor, row after row, of a `size` × `size` correlation matrix R whose density is in proportion to
/// det(R)^(`shape` - 1) (Lewandowski, Kurowicka and Joe 2009). The density is over the entries below the diagonal.
pub fn lkj_cholesky(size: usize, shape: impl Into<Dual>) -> Lkj {
    Lkj {
        size,
        shape: shape.into(),
    }
}

/// What [`lkj_cholesky`] makes.
#[derive(Clone, Copy, Debug)]
pub struct Lkj {
    size: usize,
    shape: Dual,
}

impl Lkj {
    /// Rows are independent, and row i's first i entries v have a density in proportion to (1 - |v|²)^(this - 1).
    fn power(&self, row: usize) -> Dual {
        self.shape + (self.size - row - 1) as f64 / 2.0
    }
}

impl Law for Lkj {
    fn terms(&self, at: Value) -> Value {
        let all = observations(at, self.width());
        let row_term = |factor: Array, row: usize| {
            let (power, half) = (self.power(row), row as f64 / 2.0);
            2.0 * (power - 1.0) * factor.at(row * (self.size + 1)).ln() + (power + half).ln_gamma()
                - power.ln_gamma()
                - half * PI.ln()
        };
        let term = |index| {
            (1..self.size)
                .map(|row| row_term(all.row(index), row))
                .sum::<Dual>()
                + if self.shape > 0.0 { 0.0 } else { f64::NAN }
        };
        Array::from_fn(all.rows(), term).into()
    }

    fn support(&self) -> Support {
        Support::CorrelationFactor
    }

    fn draw(&self, rng: &mut Stream, out: &mut [f64]) {
        out.fill(0.0);
        for (entries, row) in out
            .chunks_exact_mut(self.size.max(1))
            .zip((0..self.size).cycle())
        {
            let square = if row == 0 {
                0.0
            } else {
                sampled(
                    rand_distr::Beta::new(row as f64 / 2.0, self.power(row).value()),
                    rng,
                )
            };
            entries[..row].fill_with(|| rng.normal());
            let stretch = (square / entries.iter().map(|x| x * x).sum::<f64>()).sqrt();
            entries[..row].iter_mut().for_each(|x| *x *= stretch);
            entries[row] = (1.0 - square).sqrt();
        }
    }

    fn arrays(&mut self, _: &mut dyn FnMut(&mut Array)) {}

    fn fault(&self, at: Value) -> Option<Fault> {
        if self.shape <= 0.0 {
            return Some((0, "the shape of `lkj_cholesky` must be positive".into()));
        }
        let is_unit = |factor: Array, row: usize| {
            let entries = factor.slice(row * self.size..row * self.size + row + 1);
            (entries.dot(entries).value() - 1.0).abs() < 1e-8
        };
        let is_sound = |factor| (0..self.size).all(|row| is_unit(factor, row));
        first_unsound(
            at,
            self.width(),
            is_sound,
            "each row of a correlation matrix's factor must have length 1",
        )
    }

    fn width(&self) -> usize {
        self.size * self.size
    }
}
