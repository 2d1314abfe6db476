//! A posterior as a sum over rows of data.

use std::ops::Range;

use ndarray::{Array2, ArrayView2};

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
/// defaults built on those four, which a model overrides for speed. [`Posterior`](crate::Posterior)
/// makes any potential a target for the exact samplers.
///
/// A model that knows only its gradients may return NaN for the values. Stochastic-gradient
/// samplers and the search for the mode do without them.
pub trait Potential: Sync {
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

    /// Adds Σ wᵢ (∇Uᵢ(θ) - ∇Uᵢ(`centre`)) over `batch` to `gradient`.
    fn add_batch_change(
        &self,
        theta: &[f64],
        centre: &[f64],
        batch: Batch<'_>,
        gradient: &mut [f64],
    ) {
        mc_core::with_scratch(gradient.len(), |at_centre| {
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

    /// Any text that changes with the meaning of θ, if that depends on the data, as under standardised
    /// predictors. [`Sharded`](crate::Sharded) refuses shards whose texts differ.
    fn coordinates(&self) -> String {
        String::new()
    }

    /// Whether a range costs in proportion to its length. If not, a pass over all rows is never split among threads.
    fn ranges_are_separate(&self) -> bool {
        true
    }

    /// Σ Uᵢ(θ) over `rows`.
    fn range_value(&self, theta: &[f64], rows: Range<usize>) -> f64 {
        mc_core::with_scratch(theta.len(), |unused| self.add_range(theta, rows, unused))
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
    /// each row's gradient at twelve points.
    fn sensitivities(
        &self,
        centre: &[f64],
        directions: ArrayView2<'_, f64>,
        rows: &[usize],
        out: &mut [f64],
    ) -> u64 {
        crate::laplace::sensitivity::by_probing(self, centre, directions, rows, out)
    }

    /// A hint that `rows` are wanted soon, so their data may be fetched into the cache.
    fn prefetch(&self, rows: &[usize]) {
        let _ = rows;
    }
}

/// A [`Potential`] made of two closures. The [crate docs](crate) have an example.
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
