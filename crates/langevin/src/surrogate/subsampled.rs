//! Exact Metropolis-Hastings that reads a few rows a step.

mod kernel;

use mc_core::{StepError, Stream};
use ndarray::{Array1, Array2, ArrayView1, Axis};

use super::split::Whitening;
use super::thinning::{Thinning, typical_size};
use super::{Ball, Bounds, MOST_TAIL_EXCESS, RowBound, Surrogate, TAIL, quadratic_form};
use crate::laplace::Subset;
use crate::{Error, Laplace, Potential};
pub use kernel::Subsample;

/// The ball reaches this far beyond √d. A normal law leaves it in under one draw in a million, and all rows are then read.
const MARGIN: f64 = 4.0;
/// A row is heavy if it would be drawn this often in a step,
const MOST_PICKS: f64 = 10.0;
/// or if its linear predictor has a larger sd than this. The expansion of such rows is skewed by a fifth or more.
const MOST_SPREAD: f64 = 0.3;
/// The same, once the heavy rows no longer narrow the ball.
const MOST_LATER_SPREAD: f64 = 1.0;
/// Rows whose bounds add up to less than this are flat throughout, whatever their spread.
const FLAT: f64 = 1e-3;
/// A row is a wall if without the heavy rows its linear predictor would have this sd.
const WALL: f64 = 300.0;
/// Moves in each trial, and the acceptance rates that end the trials of the steps and of the reach.
const TRIAL: u32 = 24;
const LEAST_ON_SURROGATE: f64 = 0.8;
const LEAST_CORRECTED: f64 = 0.3;
const MOST_STEPS: u32 = 64;
const LEAST_REACH: f64 = 1.0 / 16.0;
/// Moves at which bounds are audited before sampling, and the rows for each.
const AUDITS: usize = 4;
const AUDITED_ROWS: usize = 2048;

/// A tall posterior that is ready for the kernel [`Subsample`], whose draws are exact.
///
/// A move is made on a [`Surrogate`]: the few heavy rows as they are, and a second-order expansion of the rest. It is
/// then corrected from a handful of the rest, which are drawn in proportion to their [`Bounds`]. Where that would be no
/// handful, or the move leaves the ball in which the bounds hold, all rows are read.
///
/// ```
/// use langevin::{Ball, Laplace, RowSum, Settings, Subsample, Subsampled};
///
/// // Poisson counts whose mean is exp θ.
/// let model = RowSum::new(1, 10_000, |_, _| 0.0, |theta, row, weight, gradient| {
///     gradient[0] += weight * (theta[0].exp() - (row % 5) as f64);
///     theta[0].exp() - (row % 5) as f64 * theta[0]
/// });
/// let bounds = |ball: &Ball, _row: usize| {
///     let spread = ball.spread(&[1.0]);
///     (ball.centre[0] + ball.radius * spread).exp() * spread.powi(3)
/// };
/// let laplace = Laplace::find(&model, &[0.0])?;
/// let target = Subsampled::new(&model, &laplace, &bounds)?;
/// let draws = mc_core::sample(&target, Subsample::default(), laplace.start(), Settings::new(1))?;
/// assert!((draws.pooled("x[1]").unwrap().mean().unwrap() - 2.0_f64.ln()).abs() < 1e-3);
/// assert!(draws.facts.sampling.rows < 2 * draws.facts.sampling.steps);
/// # Ok::<(), langevin::Error>(())
/// ```
pub struct Subsampled<'a> {
    surrogate: Surrogate<'a>,
    /// The surrogate's normal approximation.
    reference: Whitening,
    thinning: Thinning<'a>,
    /// The gradient and Hessian of the prior at the centre, which the surrogate expands too.
    prior: (Array1<f64>, Array2<f64>),
    /// The kicks in a turn, and the share of a quarter turn that it takes.
    steps: u32,
    reach: f64,
    has_wall: bool,
    /// What the last trial found: the acceptance rate, and the cost of a step in rows of a pass.
    acceptance: f64,
    step_cost: f64,
    /// Row terms evaluated in making it.
    pub rows_visited: u64,
}

fn heavy_among(
    bounds: &[RowBound],
    dimension: usize,
    most_spread: f64,
) -> impl Iterator<Item = usize> {
    let (most, least) = (
        MOST_PICKS / typical_size(dimension),
        FLAT / bounds.len() as f64,
    );
    let is_light = move |bound: &RowBound| {
        bound.third <= most && (bound.spread <= most_spread || bound.third < least)
    };
    (0..bounds.len()).filter(move |&row| !is_light(&bounds[row]))
}

impl<'a> Subsampled<'a> {
    /// Reads all rows for their bounds, gradient and Hessian, and makes a few trial moves.
    ///
    /// # Errors
    /// If `laplace` has no dense Hessian, there are no rows, or a bound is found broken; and [`Error::LongTail`].
    pub fn new(
        potential: &'a dyn Potential,
        laplace: &Laplace,
        bounds: &'a dyn Bounds,
    ) -> Result<Self, Error> {
        Ok(
            Self::with_few_heavy(potential, laplace, bounds, usize::MAX)?
                .expect("there is no limit"),
        )
    }

    /// The same, or `None` as soon as more than `most` rows turn out to be heavy.
    ///
    /// # Errors
    /// As [`new`](Self::new).
    pub fn with_few_heavy(
        potential: &'a dyn Potential,
        laplace: &Laplace,
        bounds: &'a dyn Bounds,
        most: usize,
    ) -> Result<Option<Self>, Error> {
        let _span = tracing::debug_span!("subsampled").entered();
        let (centre, dimension, rows) = (&laplace.mode[..], laplace.mode.len(), potential.rows());
        let Some(rough) = laplace.hessian.as_ref().filter(|_| rows > 0) else {
            let most = Laplace::MAX_DENSE;
            return Err(StepError::Invalid(format!(
                "exact subsampling needs rows, and at most {most} parameters"
            ))
            .into());
        };
        let (radius, mut found) = (
            (dimension as f64).sqrt() + MARGIN,
            vec![RowBound::default(); rows],
        );
        let mut ball = Whitening::new(centre, None, rough.view()).ok_or(Error::NoMode)?;
        bounds.bound(
            &Ball::new(centre, ball.directions().view(), radius),
            &mut found,
        );
        let heavy: Vec<usize> = heavy_among(&found, dimension, MOST_SPREAD).collect();
        if heavy.len() > most {
            return Ok(None);
        }
        let mut surrogate = Surrogate::keeping(potential, laplace, heavy);
        let mut rows_visited = surrogate.rows_visited + rows as u64;
        // A heavy row can narrow the mode far more than it does the posterior.
        let wider = (!surrogate.heavy.is_empty())
            .then(|| Whitening::new(centre, None, surrogate.hessian.view()));
        if let Some(wider) = wider.flatten() {
            ball = wider;
            bounds.bound(
                &Ball::new(centre, ball.directions().view(), radius),
                &mut found,
            );
            let mut heavy = surrogate.heavy.clone();
            heavy.extend(heavy_among(&found, dimension, MOST_LATER_SPREAD));
            heavy.sort_unstable();
            heavy.dedup();
            rows_visited += rows as u64;
            if heavy.len() > most {
                return Ok(None);
            } else if heavy.len() > surrogate.heavy.len() {
                surrogate = Surrogate::keeping(potential, laplace, heavy);
                rows_visited += surrogate.rows_visited;
            }
        }
        let has_wall = surrogate.heavy.iter().any(|&row| found[row].spread > WALL);
        let mut thirds = Vec::from_iter(found.into_iter().map(|bound| bound.third.max(0.0)));
        for &row in &surrogate.heavy {
            thirds[row] = 0.0;
        }

        let expand = |rows: Vec<usize>| super::expand(&Subset::of(potential, rows), laplace);
        let prior = expand(Vec::new());
        let (mut slope, mut whole) = (surrogate.slope.clone(), surrogate.hessian.clone());
        if !surrogate.heavy.is_empty() {
            let with_prior = expand(surrogate.heavy.clone());
            slope += &(with_prior.0 - &prior.0);
            whole += &(with_prior.1 - &prior.1);
            surrogate.find_axes(whole.view());
        }
        let exact = Whitening::new(centre, Some(&slope), whole.view());
        let steps = u32::from(exact.is_none() || !surrogate.heavy.is_empty());
        let reference = exact
            .or_else(|| Whitening::new(centre, None, rough.view()))
            .ok_or(Error::NoMode)?;
        let mut target = Self {
            thinning: Thinning::new(bounds, ball, radius, thirds),
            surrogate,
            reference,
            prior,
            steps,
            reach: 1.0,
            has_wall,
            acceptance: 0.0,
            step_cost: 0.0,
            rows_visited,
        };
        if target.misses_prior_tail() {
            return Err(Error::LongTail);
        }
        target.tune()?;
        Ok(Some(target))
    }

    /// Whether the prior falls far more slowly than its expansion, a few sds out along some coordinate. It does so where
    /// it has long tails and the rows bound a coefficient on one side only.
    fn misses_prior_tail(&self) -> bool {
        let (directions, centre) = (self.thinning.directions(), &self.surrogate.centre);
        let remainders = |change: Array1<f64>| {
            [-TAIL, TAIL].map(|side| self.prior_remainder(&(centre + &change * side).to_vec()))
        };
        // One look along all directions at once tells a normal prior.
        let is_normal = remainders(directions.sum_axis(Axis(0)))
            .iter()
            .all(|remainder| remainder.abs() < 1e-6);
        let is_long = |own: ArrayView1<'_, f64>| {
            let change = own.dot(&directions) / own.dot(&own).sqrt();
            remainders(change)
                .iter()
                .any(|&remainder| remainder < -MOST_TAIL_EXCESS)
        };
        !is_normal && directions.columns().into_iter().any(is_long)
    }

    /// Chooses the steps and the reach. The trials only steer, so they need no seed of the user's.
    fn tune(&mut self) -> Result<(), StepError> {
        let (mut rng, mut theta) = (
            Stream::substream(0, 2, u32::MAX),
            self.surrogate.centre.to_vec(),
        );
        while self.steps > 0 && self.steps < MOST_STEPS && !self.surrogate.suits_slices() {
            let mut turn = |_| {
                self.reference
                    .turn(&self.surrogate, &mut theta, 1.0, self.steps, &mut rng)
            };
            let acceptance = (0..TRIAL).map(&mut turn).sum::<f64>() / f64::from(TRIAL);
            self.rows_visited +=
                u64::from(TRIAL * (self.steps + 1)) * self.surrogate.heavy.len() as u64;
            if acceptance >= LEAST_ON_SURROGATE {
                break;
            }
            self.steps += self.steps.div_ceil(2);
        }
        for _ in 0..AUDITS {
            let from = theta.clone();
            self.propose(&mut theta, 1.0, &mut rng);
            self.thinning
                .audit(&self.surrogate, [&from, &theta], AUDITED_ROWS, &mut rng)?;
        }
        let mut kernel = Subsample::default();
        loop {
            let (mut acceptance, mut cost) = (0.0, 0.0);
            for _ in 0..TRIAL {
                let (step, own) = kernel.transition(self, &mut theta, self.reach, &mut rng)?;
                (acceptance, cost) = (acceptance + step.acceptance, cost + own);
                self.rows_visited += step.rows;
            }
            (self.acceptance, self.step_cost) =
                (acceptance / f64::from(TRIAL), cost / f64::from(TRIAL));
            let heavy = self.surrogate.heavy.len();
            tracing::debug!(
                heavy,
                self.steps,
                self.reach,
                self.acceptance,
                self.step_cost,
                "trial"
            );
            if self.acceptance >= LEAST_CORRECTED || self.reach <= LEAST_REACH {
                return Ok(());
            }
            self.reach /= 2.0;
        }
    }

    /// The rows that are read at every step.
    pub fn heavy_rows(&self) -> &[usize] {
        &self.surrogate.heavy
    }

    /// Whether one of them cuts the posterior off so sharply that trajectories would need tiny steps, and the moves are
    /// slices, which do not.
    pub fn slices_at_wall(&self) -> bool {
        self.has_wall && self.surrogate.suits_slices()
    }

    /// About how many steps make an effective draw.
    pub fn steps_per_draw(&self) -> f64 {
        let renewed = self.acceptance * (1.0 - (self.reach * std::f64::consts::FRAC_PI_2).cos());
        2.0 / renewed.max(1e-4) - 1.0
    }

    /// About what a step costs, in rows of a pass for values alone.
    pub fn step_cost(&self) -> f64 {
        self.step_cost
    }

    /// A move that is reversible for the surrogate. Returns its chance, and how often it read the heavy rows.
    fn propose(&self, theta: &mut [f64], reach: f64, rng: &mut Stream) -> (f64, u64) {
        let Some(axes) = &self.surrogate.axes else {
            let chance = self
                .reference
                .turn(&self.surrogate, theta, reach, self.steps, rng);
            return (chance, u64::from(self.steps + self.steps.min(1)));
        };
        // One sweep leaves a square half its memory.
        (
            1.0,
            (0..2)
                .map(|_| axes.sweep(&self.surrogate, theta, reach, rng))
                .sum(),
        )
    }

    /// The prior's potential less its expansion.
    fn prior_remainder(&self, theta: &[f64]) -> f64 {
        mc_core::with_scratch(theta.len(), |unused| {
            let centre = self.surrogate.centre.view();
            self.surrogate.potential.add_prior(theta, unused)
                - quadratic_form(centre, &self.prior.0, &self.prior.1, theta, unused)
        })
    }
}

#[cfg(test)]
mod tests;
