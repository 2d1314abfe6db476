//! A posterior as a sum over rows of data.

mod generative;
mod posterior;
mod probing;

use std::ops::Range;

use ndarray::{Array2, ArrayView2};

use crate::{Draws, Hierarchy};
pub use generative::{Generative, Outcomes};
pub use posterior::Posterior;

/// Some rows, each with a weight. A row may occur more than once.
#[derive(Clone, Copy, Debug)]
pub struct Batch<'a> {
    /// Row numbers, counted from 0.
    pub rows: &'a [usize],
    /// One weight for each of them.
    pub weights: &'a [f64],
}

/// U(θ) = U₀(θ) + Σᵢ Uᵢ(θ): minus the log prior, and minus the log likelihood of each row.
///
/// Four methods are required, and [`RowSum`] supplies them from two closures. The rest have
/// defaults built on those four, which a model overrides for speed. [`Posterior`]
/// makes any potential a target for the exact samplers.
///
/// A model that knows only its gradients may return NaN for the values. Stochastic-gradient
/// samplers and the search for the mode do without them.
pub trait Potential: Sync + AsPotential {
    /// The length of θ.
    fn dimension(&self) -> usize;

    /// The number of row terms.
    fn rows(&self) -> usize;

    /// Adds ∇U₀(θ) to `gradient` and returns U₀(θ).
    fn add_prior(&self, theta: &[f64], gradient: &mut [f64]) -> f64;

    /// Adds `weight` × ∇Uᵢ(θ) to `gradient` and returns Uᵢ(θ), unweighted, for i = `row`.
    fn add_row(&self, theta: &[f64], row: usize, weight: f64, gradient: &mut [f64]) -> f64;

    /// Adds Σ wᵢ ∇Uᵢ(θ) over `batch` to `gradient`.
    fn add_batch(&self, theta: &[f64], batch: Batch<'_>, gradient: &mut [f64]) {
        for (&row, &weight) in batch.rows.iter().zip(batch.weights) {
            self.add_row(theta, row, weight, gradient);
        }
    }

    /// As [`add_batch`](Self::add_batch), and returns Σ wᵢ Uᵢ(θ).
    fn add_batch_and_values(&self, theta: &[f64], batch: Batch<'_>, gradient: &mut [f64]) -> f64 {
        let terms = batch.rows.iter().zip(batch.weights);
        terms
            .map(|(&row, &weight)| weight * self.add_row(theta, row, weight, gradient))
            .sum()
    }

    /// Adds Σ wᵢ (∇Uᵢ(θ) - ∇Uᵢ(`centre`)) over `batch` to `gradient`.
    fn add_batch_change(
        &self,
        theta: &[f64],
        centre: &[f64],
        batch: Batch<'_>,
        gradient: &mut [f64],
    ) {
        crate::with_scratch(gradient.len(), |at_centre| {
            self.add_batch(theta, batch, gradient);
            self.add_batch(centre, batch, at_centre);
            gradient
                .iter_mut()
                .zip(at_centre)
                .for_each(|(sum, part)| *sum -= *part);
        });
    }

    /// Adds Σ ∇Uᵢ(θ) over `rows` to `gradient` and returns Σ Uᵢ(θ).
    fn add_range(&self, theta: &[f64], rows: Range<usize>, gradient: &mut [f64]) -> f64 {
        rows.map(|row| self.add_row(theta, row, 1.0, gradient))
            .sum()
    }

    /// Adds ∇U(θ) to `gradient` and returns U(θ): the prior and every row, in one piece.
    fn add_whole(&self, theta: &[f64], gradient: &mut [f64]) -> f64 {
        self.add_range(theta, 0..self.rows(), gradient) + self.add_prior(theta, gradient)
    }

    /// About how many operations a row takes, for a model that is far quicker on many rows at once than on one.
    fn bulk_cost(&self) -> Option<usize> {
        None
    }

    /// The same posterior in coordinates without a funnel, if it has pooled parameters.
    fn hierarchy(&self) -> Option<&dyn Hierarchy> {
        None
    }

    /// Writes the log likelihood of each row from `first` on, one for each of `out`. Unlike Uᵢ, which may drop
    /// constants, it is the whole of it. By default it is -Uᵢ.
    fn log_likelihoods(&self, theta: &[f64], first: usize, out: &mut [f64]) {
        for (out, row) in out.iter_mut().zip(first..) {
            *out = -self.range_value(theta, row..row + 1);
        }
    }

    /// The name of each coordinate of θ. By default, `x[1]`, `x[2]`, ...
    fn coordinate_names(&self) -> Vec<String> {
        Draws::default_names(self.dimension())
    }

    /// The names of the quantities that a draw records. By default, the coordinates.
    fn names(&self) -> Vec<String> {
        self.coordinate_names()
    }

    /// Writes those quantities for `theta`, such as parameters in their own units.
    fn record(&self, theta: &[f64], out: &mut [f64]) {
        out.copy_from_slice(theta);
    }

    /// The inverse of [`record`](Self::record): the θ of a `draw`, if it can be told. A model that overrides one
    /// overrides both, or cannot be compared.
    fn coordinates_of(&self, draw: &[f64]) -> Option<Vec<f64>> {
        draw.get(..self.dimension()).map(<[f64]>::to_vec)
    }

    /// The same model by its laws, if it knows them.
    fn generative(&self) -> Option<&dyn Generative> {
        None
    }

    /// Any text that changes with the meaning of θ, if that depends on the data, as under standardised
    /// predictors. Shards of one posterior must have the same text.
    fn coordinates(&self) -> String {
        String::new()
    }

    /// Whether a range costs in proportion to its length. If not, a pass over all rows is never split among threads.
    fn ranges_are_separate(&self) -> bool {
        true
    }

    /// Σ Uᵢ(θ) over `rows`.
    fn range_value(&self, theta: &[f64], rows: Range<usize>) -> f64 {
        crate::with_scratch(theta.len(), |unused| self.add_range(theta, rows, unused))
    }

    /// Σ wᵢ ∇²Uᵢ(θ) over `batch`, if the model knows it. Otherwise it is found from differences of
    /// gradients, at the cost of 2 d of them.
    fn batch_hessian(&self, theta: &[f64], batch: Batch<'_>) -> Option<Array2<f64>> {
        let _ = (theta, batch);
        None
    }

    /// Writes, for each of `rows`, the root mean square of |D (∇Uᵢ(θ) - ∇Uᵢ(`centre`))| for
    /// θ ~ N(`centre`, Dᵀ D), with D = `directions`. Returns about how many row gradients that was worth.
    ///
    /// Rows are best picked in proportion to this, and a rough figure will do. By default it comes from
    /// each row's gradient at twelve points, or from its values if it has a [`bulk_cost`](Self::bulk_cost).
    fn sensitivities(
        &self,
        centre: &[f64],
        directions: ArrayView2<'_, f64>,
        rows: &[usize],
        out: &mut [f64],
    ) -> u64 {
        probing::sensitivities(self.as_potential(), centre, directions, rows, out)
    }

    /// A hint that `rows` are wanted soon, so their data may be fetched into the cache.
    fn prefetch(&self, rows: &[usize]) {
        let _ = rows;
    }
}

/// Lets generic code hand a [`Potential`] to functions that are compiled only once. Every potential has it.
pub trait AsPotential {
    /// The potential behind a pointer.
    fn as_potential(&self) -> &dyn Potential;
}

impl<P: Potential> AsPotential for P {
    fn as_potential(&self) -> &dyn Potential {
        self
    }
}

/// A [`Potential`] made of two closures.
///
/// ```
/// use mc_core::{LogDensity, Posterior, RowSum};
///
/// // y ~ N(θ, 1) with a flat prior.
/// let y = [1.0, 3.0];
/// let model = RowSum::new(1, y.len(), |_, _| 0.0, |theta, row, weight, gradient| {
///     gradient[0] += weight * (theta[0] - y[row]);
///     0.5 * (theta[0] - y[row]).powi(2)
/// });
/// assert_eq!(Posterior(&model).log_density(&[2.0]), -1.0);
/// ```
#[derive(Clone, Copy, Debug)]
pub struct RowSum<P, R> {
    dimension: usize,
    rows: usize,
    prior: P,
    row: R,
}

impl<P, R> RowSum<P, R>
where
    P: Fn(&[f64], &mut [f64]) -> f64 + Sync,
    R: Fn(&[f64], usize, f64, &mut [f64]) -> f64 + Sync,
{
    /// `prior` acts as [`Potential::add_prior`], and `row` as [`Potential::add_row`].
    pub fn new(dimension: usize, rows: usize, prior: P, row: R) -> Self {
        Self {
            dimension,
            rows,
            prior,
            row,
        }
    }
}

impl<P, R> Potential for RowSum<P, R>
where
    P: Fn(&[f64], &mut [f64]) -> f64 + Sync,
    R: Fn(&[f64], usize, f64, &mut [f64]) -> f64 + Sync,
{
    fn dimension(&self) -> usize {
        self.dimension
    }

    fn rows(&self) -> usize {
        self.rows
    }

    fn add_prior(&self, theta: &[f64], gradient: &mut [f64]) -> f64 {
        (self.prior)(theta, gradient)
    }

    fn add_row(&self, theta: &[f64], row: usize, weight: f64, gradient: &mut [f64]) -> f64 {
        (self.row)(theta, row, weight, gradient)
    }
}
