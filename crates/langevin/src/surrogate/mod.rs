//! Exact draws from a tall posterior for one pass over the rows each: surrogate transitions (Liu, Monte Carlo
//! Strategies in Scientific Computing, section 9.4.3).
//!
//! The surrogate keeps the few rows that matter most as they are, and replaces the rest and the prior by their
//! second-order expansion at the mode. A kernel that is reversible for it, as NUTS is, proposes a move at a small
//! cost, however stiff those few rows make it. The move is accepted with probability min(1, exp(R - R')), where R is
//! what the whole potential has beyond the surrogate.

mod slice;

use mc_core::{
    Gradient, Kernel, LogDensity, Resumable, RunFacts, Statistic, Step, StepError, Stream, Warmup,
};
use mcmc::linalg::Cholesky;
use ndarray::{Array1, Array2, aview1};

use crate::laplace::Subset;
use crate::{Batch, Laplace, Posterior, Potential};
use slice::Axes;
pub use slice::Slice;

/// A row is kept as it is if it matters this many times as much as the average one.
const HEAVY: f64 = 10.0;
/// At most one row in this many is, so that a trajectory costs about one pass at worst.
const ROWS_FOR_EACH_HEAVY: usize = 200;
/// Transitions on the surrogate for each correction. Two leave little of the last draw.
const TRANSITIONS: usize = 2;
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
        let is_light = |row| f64::from(heavy.binary_search(&row).is_err());
        let light = Subset::draw(potential, is_light, &mut Stream::new(0, 0));
        let mut slope = laplace.mode.clone();
        Posterior(&light).evaluate(&laplace.mode, &mut slope);
        let (hessian, passes) = laplace.hessian_of(&light);
        let passes = passes + (2 + TRIALS + 2 * dimension) as u64;
        let mut surrogate = Self {
            potential,
            ones: vec![1.0; heavy.len()],
            heavy,
            centre: aview1(&laplace.mode).to_owned(),
            slope: slope.into(),
            hessian,
            axes: None,
            rows_visited: weighing + passes * rows as u64,
        };
        if dimension <= MOST_AXES && dimension * surrogate.heavy.len() <= rows {
            surrogate.axes = laplace
                .hessian
                .as_ref()
                .and_then(|whole| Axes::of(&surrogate, whole.view()));
        }
        surrogate.is_close().then_some(surrogate)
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
        let firsts = [0].into_iter().chain(self.heavy.iter().map(|row| row + 1));
        let ends = self.heavy.iter().copied().chain([self.potential.rows()]);
        let gaps = firsts.zip(ends).filter(|(first, end)| first < end);
        let rows: f64 = gaps
            .map(|(first, end)| self.potential.range_value(theta, first..end))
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
        let expansion = mc_core::with_scratch(theta.len(), |offset| {
            (0..theta.len()).for_each(|j| offset[j] = theta[j] - self.centre[j]);
            let offset = aview1(offset);
            for ((sum, row), slope) in gradient
                .iter_mut()
                .zip(self.hessian.rows())
                .zip(&self.slope)
            {
                *sum = slope + row.dot(&offset);
            }
            0.5 * (offset.dot(&self.slope) + offset.dot(&aview1(gradient)))
        });
        let value = expansion + self.add_heavy(theta, gradient);
        gradient.iter_mut().for_each(|slope| *slope = -*slope);
        -value
    }
}

/// Runs a reversible kernel on a [`Surrogate`], and corrects each move against all rows. Warm-up sees the surrogate
/// alone.
///
/// ```
/// use langevin::{Corrected, Laplace, RowSum, Settings, Surrogate};
///
/// let model = RowSum::new(1, 2500, |_, _| 0.0, |theta, row, weight, gradient| {
///     gradient[0] += weight * (theta[0] - (row % 5) as f64);
///     0.5 * (theta[0] - (row % 5) as f64).powi(2)
/// });
/// let laplace = Laplace::find(&model, &[0.0])?;
/// let surrogate = Surrogate::new(&model, &laplace).unwrap();
/// let draws = mc_core::sample(&surrogate, Corrected::new(mcmc::nuts()), laplace.start(), Settings::new(1))?;
/// assert!((draws.pooled("x[1]").unwrap().std(1.0) / 0.02 - 1.0).abs() < 0.1);
/// # Ok::<(), langevin::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct Corrected<K> {
    kernel: K,
    /// R at the present state and the record of the step that led there, once they are known.
    present: Option<(f64, Step)>,
    before: Vec<f64>,
}

impl<K> Corrected<K> {
    /// `kernel` must be reversible after warm-up.
    pub fn new(kernel: K) -> Self {
        Self {
            kernel,
            present: None,
            before: Vec::new(),
        }
    }
}

impl<'a, K: Kernel<Surrogate<'a>, State = [f64]>> Kernel<Surrogate<'a>> for Corrected<K> {
    type State = [f64];

    fn start(&mut self, target: &Surrogate<'a>, theta: &[f64]) -> Result<(), StepError> {
        self.present = None;
        self.before.resize(theta.len(), 0.0);
        self.kernel.start(target, theta)
    }

    fn step(
        &mut self,
        target: &Surrogate<'a>,
        theta: &mut [f64],
        rng: &mut Stream,
    ) -> Result<Step, StepError> {
        let (excess, kept) = *self.present.get_or_insert_with(|| {
            let (energy, excess) = (-target.log_density(theta), target.excess(theta));
            (
                excess,
                Step {
                    log_density: -energy - excess,
                    energy,
                    ..Step::default()
                },
            )
        });
        self.before.copy_from_slice(theta);
        let mut step = Step::default();
        for _ in 0..TRANSITIONS {
            let last = self.kernel.step(target, theta, rng)?;
            step = Step {
                evaluations: step.evaluations + last.evaluations,
                divergent: step.divergent || last.divergent,
                invalid_density: step.invalid_density || last.invalid_density,
                ..last
            };
        }
        step.rows = step.evaluations * target.heavy.len() as u64 + target.potential.rows() as u64;
        let proposed = target.excess(theta);
        step.invalid_density |= proposed.is_nan();
        if excess - proposed > -rng.exponential() {
            step.log_density -= proposed;
            self.present = Some((proposed, step));
        } else {
            theta.copy_from_slice(&self.before);
            self.kernel.start(target, theta)?;
            step = Step {
                log_density: kept.log_density,
                energy: kept.energy,
                accepted: false,
                ..step
            };
        }
        Ok(step)
    }

    fn warm_up(
        &mut self,
        target: &Surrogate<'a>,
        theta: &mut [f64],
        rng: &mut Stream,
        at: Warmup,
    ) -> Result<Step, StepError> {
        let step = self.kernel.warm_up(target, theta, rng, at)?;
        Ok(Step {
            rows: step.evaluations * target.heavy.len() as u64,
            ..step
        })
    }

    fn end_warm_up(&mut self) {
        self.kernel.end_warm_up();
    }

    fn statistics(&self) -> Vec<Statistic> {
        self.kernel.statistics()
    }

    fn describe(&self, facts: &mut RunFacts) {
        self.kernel.describe(facts);
    }
}

impl<K: Resumable> Resumable for Corrected<K> {
    type Saved = (K::Saved, Option<(f64, Step)>);

    fn save(&self) -> Self::Saved {
        (self.kernel.save(), self.present)
    }

    fn restore(&mut self, (kernel, present): Self::Saved) {
        self.kernel.restore(kernel);
        self.present = present;
    }
}
