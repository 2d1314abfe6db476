//! Exact draws from a tall posterior for one pass over the rows each: surrogate transitions (Liu, Monte Carlo
//! Strategies in Scientific Computing, section 9.4.3).
//!
//! The surrogate keeps the few rows that matter most as they are, and replaces the rest and the prior by their
//! second-order expansion at the mode. A kernel that is reversible for it, as NUTS is, proposes a move at a small
//! cost, however stiff those few rows make it. The move is accepted with probability min(1, exp(R - R')), where R is
//! what the whole potential has beyond the surrogate.

mod bounds;
mod corrected;
mod slice;
mod split;
mod subsampled;
mod thinning;

use mc_core::simd::inner_product;
use mc_core::{Gradient, LogDensity, Stream};
use mcmc::linalg::Cholesky;
use ndarray::{Array1, Array2, ArrayView1, ArrayView2, aview1};

use crate::laplace::Subset;
use crate::{Batch, Laplace, Posterior, Potential};
pub use bounds::{Ball, Bounds, RowBound};
pub use corrected::Corrected;
use slice::Axes;
pub use slice::Slice;
pub use subsampled::{Subsample, Subsampled};

/// A row is kept as it is if it matters this many times as much as the average one.
const HEAVY: f64 = 10.0;
/// At most one row in this many is, so that a trajectory costs about one pass at worst.
const ROWS_FOR_EACH_HEAVY: usize = 200;
/// The expansion is tried at this many draws from its own normal law. With a larger sd of R, under two thirds of the
/// moves would be accepted.
const TRIALS: usize = 32;
const MOST_SPREAD: f64 = 0.6;
/// It is also tried this many sds out along each coordinate. A posterior that is heavier there by more than this, in
/// log density, has a tail that the proposals would seldom reach.
const TAIL: f64 = 4.0;
const MOST_TAIL_EXCESS: f64 = 1.5;

/// A sweep of slices reads the heavy rows a few times for each axis. With more axes, trajectories cost less.
const MOST_AXES: usize = 200;
/// A sweep may read this many rows however short the table is: under a millisecond.
const QUICK_SWEEP: usize = 20_000;

/// The second-order expansion about `centre` at `theta`, less its value there. Overwrites `gradient` with its own.
fn quadratic_form(
    centre: ArrayView1<'_, f64>,
    slope: &Array1<f64>,
    hessian: &Array2<f64>,
    theta: &[f64],
    gradient: &mut [f64],
) -> f64 {
    mc_core::with_scratch(theta.len(), |offset| {
        (0..theta.len()).for_each(|j| offset[j] = theta[j] - centre[j]);
        let rows = hessian
            .as_slice()
            .expect("it is row-major")
            .chunks_exact(theta.len());
        let mut value = 0.0;
        for (((sum, row), slope), own) in gradient.iter_mut().zip(rows).zip(slope).zip(&*offset) {
            *sum = slope + inner_product(row, offset);
            value += 0.5 * own * (slope + *sum);
        }
        value
    })
}

/// The gradient and Hessian of `part` of a potential at the mode.
fn expand(part: &dyn Potential, laplace: &Laplace) -> (Array1<f64>, Array2<f64>) {
    let mut slope = laplace.mode.clone();
    Posterior(part).evaluate(&laplace.mode, &mut slope);
    (
        slope.into(),
        laplace.hessian_of(part).as_standard_layout().into_owned(),
    )
}

/// A cheap likeness of a potential, and the target of a [`Corrected`] kernel.
pub struct Surrogate<'a> {
    potential: &'a dyn Potential,
    heavy: Vec<usize>,
    ones: Vec<f64>,
    centre: Array1<f64>,
    /// The gradient and Hessian of the prior and the other rows at the centre.
    slope: Array1<f64>,
    hessian: Array2<f64>,
    axes: Option<Axes>,
    /// Row terms evaluated in making it.
    pub rows_visited: u64,
}

impl<'a> Surrogate<'a> {
    /// Absent if the expansion is not close to the rows that it stands for, or they give no values.
    pub fn new(potential: &'a dyn Potential, laplace: &Laplace) -> Option<Self> {
        let (rows, dimension) = (potential.rows(), laplace.mode.len());
        if laplace.hessian.is_none() || !potential.ranges_are_separate() {
            return None;
        }
        let (chances, weighing) = laplace.row_importance(potential);
        let mut heavy: Vec<usize> = (0..rows)
            .filter(|&row| chances[row] * rows as f64 > HEAVY)
            .collect();
        heavy.sort_by(|&a, &b| chances[b].total_cmp(&chances[a]));
        heavy.truncate(rows / ROWS_FOR_EACH_HEAVY);
        heavy.sort_unstable();
        let mut surrogate = Self::keeping(potential, laplace, heavy);
        surrogate.rows_visited += weighing + ((1 + TRIALS + 2 * dimension) * rows) as u64;
        surrogate.find_axes(laplace.hessian.as_ref()?.view());
        surrogate.is_close().then_some(surrogate)
    }

    /// The surrogate that keeps the `heavy` rows, which are in order.
    fn keeping(potential: &'a dyn Potential, laplace: &Laplace, heavy: Vec<usize>) -> Self {
        let mut surrogate = Self {
            potential,
            ones: vec![1.0; heavy.len()],
            heavy,
            centre: aview1(&laplace.mode).to_owned(),
            slope: Array1::zeros(0),
            hessian: Array2::zeros((0, 0)),
            axes: None,
            rows_visited: (1 + laplace.hessian_passes(potential)) * potential.rows() as u64,
        };
        (surrogate.slope, surrogate.hessian) = match &surrogate.heavy[..] {
            [] => expand(potential, laplace),
            _ => expand(
                &Subset::of(potential, surrogate.gaps().flatten().collect()),
                laplace,
            ),
        };
        surrogate
    }

    /// Prepares for slices, if a sweep is affordable. `whole` is about the Hessian of all rows.
    fn find_axes(&mut self, whole: ArrayView2<'_, f64>) {
        let dimension = self.centre.len();
        if dimension <= MOST_AXES
            && dimension * self.heavy.len() <= self.potential.rows().max(QUICK_SWEEP)
        {
            self.axes = Axes::of(self, whole);
        }
    }

    /// The stretches of rows between the heavy ones.
    fn gaps(&self) -> impl Iterator<Item = std::ops::Range<usize>> {
        let firsts = [0].into_iter().chain(self.heavy.iter().map(|row| row + 1));
        let ends = self.heavy.iter().copied().chain([self.potential.rows()]);
        firsts
            .zip(ends)
            .map(|(first, end)| first..end)
            .filter(|gap| !gap.is_empty())
    }

    /// The rows that are kept as they are.
    pub fn heavy_rows(&self) -> &[usize] {
        &self.heavy
    }

    /// Whether a sweep of [`Slice`] costs no more than a few passes over all rows.
    pub fn suits_slices(&self) -> bool {
        self.axes.is_some()
    }

    /// Adds the gradient of the heavy rows' potential, and returns its value.
    fn add_heavy(&self, theta: &[f64], gradient: &mut [f64]) -> f64 {
        self.potential.add_batch_and_values(
            theta,
            Batch {
                rows: &self.heavy,
                weights: &self.ones,
            },
            gradient,
        )
    }

    /// R, up to a constant.
    fn excess(&self, theta: &[f64]) -> f64 {
        self.log_density(theta) - Posterior(self.potential).log_density(theta)
    }

    /// The part of the potential that the expansion stands for.
    fn without_heavy_rows(&self, theta: &[f64]) -> f64 {
        let rows: f64 = self
            .gaps()
            .map(|gap| self.potential.range_value(theta, gap))
            .sum();
        rows + self.potential.add_prior(theta, &mut theta.to_vec())
    }

    /// Judges the expansion across its own normal law, which is at least as wide as the posterior.
    fn is_close(&self) -> bool {
        let Some(factor) = Cholesky::new(self.hessian.view()) else {
            return false;
        };
        let root = factor.inverse_lower();
        // The heavy rows are left out of both sides, as out there they may overflow.
        let at_centre = self.without_heavy_rows(&self.centre.to_vec());
        let excess = |white: Array1<f64>| {
            let offset = white.dot(&root);
            let expansion = offset.dot(&self.slope) + 0.5 * white.dot(&white);
            self.without_heavy_rows(&(offset + &self.centre).to_vec()) - at_centre - expansion
        };
        let mut rng = Stream::new(0, 0);
        let mut draw = |_| excess(Array1::from_shape_simple_fn(root.nrows(), || rng.normal()));
        let holds_tail = |column: ndarray::ArrayView1<'_, f64>| {
            let reach = TAIL / column.dot(&column).sqrt();
            [reach, -reach]
                .iter()
                .all(|&reach| excess(&column * reach) > -MOST_TAIL_EXCESS)
        };
        Array1::from_shape_fn(TRIALS, &mut draw).std(1.0) < MOST_SPREAD
            && root.columns().into_iter().all(holds_tail)
    }
}

impl LogDensity for Surrogate<'_> {
    fn log_density(&self, theta: &[f64]) -> f64 {
        mc_core::with_scratch(theta.len(), |unused| {
            self.log_density_and_gradient(theta, unused)
        })
    }

    fn dimension(&self) -> Option<usize> {
        Some(self.centre.len())
    }
}

impl Gradient for Surrogate<'_> {
    fn log_density_and_gradient(&self, theta: &[f64], gradient: &mut [f64]) -> f64 {
        let expansion = quadratic_form(
            self.centre.view(),
            &self.slope,
            &self.hessian,
            theta,
            gradient,
        );
        let value = expansion + self.add_heavy(theta, gradient);
        gradient.iter_mut().for_each(|slope| *slope = -*slope);
        -value
    }
}
