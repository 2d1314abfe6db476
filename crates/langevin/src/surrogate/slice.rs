//! Elliptical slice sampling (Murray, Adams and MacKay 2010) along one axis of a surrogate at a time.
//!
//! A miskeyed row is a wall thousands of times steeper than the rest of the posterior, and a trajectory must take
//! steps that short. A slice only shrinks until it is back inside.

use std::f64::consts::TAU;

use mc_core::{Kernel, LogDensity, Statistic, Step, StepError, Stream};
use mcmc::linalg::{Cholesky, symmetric_eigen};
use ndarray::{Array1, Array2, ArrayView2, aview1};
use serde::{Deserialize, Serialize};

use super::Surrogate;

/// After this many halvings a slice is narrower than rounding, and the state stays.
const MOST_SHRINKS: u32 = 100;

/// Coordinates w in which a surrogate's expansion is a standard normal law: θ = mean + Σ wⱼ axisⱼ.
pub(super) struct Axes {
    mean: Array1<f64>,
    /// An axis in each row, and the rows that give each wⱼ.
    axes: Array2<f64>,
    duals: Array2<f64>,
}

impl Axes {
    /// The axes also diagonalise the `whole` Hessian, so a wall that the mode feels lies across just one of them.
    pub(super) fn of(surrogate: &Surrogate<'_>, whole: ArrayView2<'_, f64>) -> Option<Self> {
        let factor = Cholesky::new(surrogate.hessian.view())?;
        let root = factor.inverse_lower();
        let axes = symmetric_eigen(root.dot(&whole).dot(&root.t()).view())?
            .1
            .t()
            .dot(&root);
        let mean = &surrogate.centre - &factor.solve(surrogate.slope.view());
        Some(Self {
            mean,
            duals: axes.dot(&surrogate.hessian),
            axes,
        })
    }

    /// Moves `theta` along each axis in turn, over the share `reach` of its ellipse. Returns how often it read the heavy rows.
    pub(super) fn sweep(
        &self,
        target: &Surrogate<'_>,
        theta: &mut [f64],
        reach: f64,
        rng: &mut Stream,
    ) -> u64 {
        let Self { mean, axes, duals } = self;
        let (mut tried, mut unused) = (theta.to_vec(), theta.to_vec());
        let (mut potential, mut evaluations) = (target.add_heavy(theta, &mut unused), 1);
        let white = duals.dot(&(&aview1(theta) - mean));
        // A sweep is reversible only if its reverse is as likely.
        let backward = rng.uniform() < 0.5;
        for j in (0..theta.len()).map(|j| if backward { white.len() - 1 - j } else { j }) {
            let (level, partner) = (potential + rng.exponential(), rng.normal());
            let mut high = reach * TAU * rng.uniform();
            let mut low = high - reach * TAU;

            for _ in 0..MOST_SHRINKS {
                let angle = low + (high - low) * rng.uniform();
                let change = white[j] * (angle.cos() - 1.0) + partner * angle.sin();
                tried
                    .iter_mut()
                    .zip(&*theta)
                    .zip(axes.row(j))
                    .for_each(|((tried, from), axis)| *tried = from + change * axis);
                let there = target.add_heavy(&tried, &mut unused);
                evaluations += 1;
                if there < level {
                    theta.copy_from_slice(&tried);
                    potential = there;
                    break;
                }
                *(if angle < 0.0 { &mut low } else { &mut high }) = angle;
            }
        }
        evaluations
    }
}

/// A reversible kernel for a [`Surrogate`] that [has few heavy rows](Surrogate::suits_slices). It has no tuning, and is
/// wrapped in [`Corrected`](super::Corrected) as NUTS is.
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Slice;

impl<'a> Kernel<Surrogate<'a>> for Slice {
    type State = [f64];

    fn start(&mut self, target: &Surrogate<'a>, theta: &[f64]) -> Result<(), StepError> {
        StepError::check_dimension(target.dimension(), theta.len())?;
        StepError::check_start("log density", &[target.log_density(theta)])
    }

    fn step(
        &mut self,
        target: &Surrogate<'a>,
        theta: &mut [f64],
        rng: &mut Stream,
    ) -> Result<Step, StepError> {
        let refusal =
            || StepError::Invalid("the surrogate has too many heavy rows for slices".into());
        let axes = target.axes.as_ref().ok_or_else(refusal)?;
        let evaluations = axes.sweep(target, theta, 1.0, rng);
        Ok(Step {
            log_density: target.log_density(theta),
            evaluations,
            acceptance: 1.0,
            accepted: true,
            ..Step::default()
        })
    }

    fn statistics(&self) -> Vec<Statistic> {
        vec![Statistic::LogDensity]
    }
}
