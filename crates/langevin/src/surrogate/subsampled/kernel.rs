//! A step of exact subsampling: a move on the surrogate, and its correction.

use mc_core::{Kernel, LogDensity, Statistic, Step, StepError, Stream, Warmup};
use serde::{Deserialize, Serialize};

use super::Subsampled;
use crate::surrogate::thinning::PICK_COST;

/// The share of moves that are local, and how much shorter they are. They bring a chain back from a tail that is
/// heavier than the surrogate's.
const LOCAL_SHARE: f64 = 0.15;
const LOCAL_REACH: f64 = 0.25;
/// Steps of warm-up that go uncorrected, so that a start far out in such a tail does not hold the chain.
const FREE_STEPS: u64 = 3;
/// A heavy row's gradient costs about this many rows of a pass for values alone.
const HEAVY_COST: f64 = 3.0;

/// The kernel for a [`Subsampled`] posterior, which holds all the tuning. A step fails if it finds a bound broken.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Subsample {
    /// What the whole potential has beyond the surrogate at the present state, if all rows have been read there.
    excess: Option<f64>,
    proposal: Vec<f64>,
    #[serde(skip)]
    rows: Vec<usize>,
}

impl Subsample {
    /// A step of this `reach`, and its cost.
    pub(super) fn transition(
        &mut self,
        target: &Subsampled<'_>,
        theta: &mut [f64],
        reach: f64,
        rng: &mut Stream,
    ) -> Result<(Step, f64), StepError> {
        let (surrogate, potential) = (&target.surrogate, target.surrogate.potential);
        theta.clone_into(&mut self.proposal);
        let (chance, evaluations) = target.propose(&mut self.proposal, reach, rng);
        let mut step = Step {
            log_density: f64::NAN,
            evaluations,
            rows: evaluations * surrogate.heavy.len() as u64,
            ..Step::default()
        };
        // A turn multiplies by three triangles for each kick, and the rest of a step by about as many.
        let products = if surrogate.suits_slices() {
            2
        } else {
            2 + evaluations
        } as usize
            * theta.len().pow(2);
        let mut cost = HEAVY_COST * step.rows as f64
            + products as f64 / potential.bulk_cost().unwrap_or(theta.len()) as f64;
        if *theta == *self.proposal {
            return Ok((step, cost));
        }
        let mut proposed = None;
        let log_ratio = match target.thinning.log_ratio(
            surrogate,
            [theta, &self.proposal],
            &mut self.rows,
            rng,
        )? {
            Some(of_rows) => {
                step.rows += self.rows.len() as u64;
                cost += PICK_COST * self.rows.len() as f64;
                of_rows + target.prior_remainder(theta) - target.prior_remainder(&self.proposal)
            }
            None => {
                let rows = potential.rows() as u64 * (1 + u64::from(self.excess.is_none()));
                step.rows += rows;
                cost += rows as f64;
                *self.excess.get_or_insert_with(|| surrogate.excess(theta))
                    - *proposed.insert(surrogate.excess(&self.proposal))
            }
        };
        step.invalid_density = log_ratio.is_nan();
        step.acceptance = if step.invalid_density {
            0.0
        } else {
            chance * log_ratio.min(0.0).exp()
        };
        step.accepted = log_ratio > -rng.exponential();
        if step.accepted {
            theta.copy_from_slice(&self.proposal);
            self.excess = proposed;
        }
        Ok((step, cost))
    }
}

impl<'a> Kernel<Subsampled<'a>> for Subsample {
    type State = [f64];

    fn start(&mut self, target: &Subsampled<'a>, theta: &[f64]) -> Result<(), StepError> {
        self.excess = None;
        StepError::check_dimension(target.surrogate.dimension(), theta.len())?;
        StepError::check_start("log density", &[target.surrogate.log_density(theta)])
    }

    fn step(
        &mut self,
        target: &Subsampled<'a>,
        theta: &mut [f64],
        rng: &mut Stream,
    ) -> Result<Step, StepError> {
        let reach = target.reach
            * if rng.uniform() < LOCAL_SHARE {
                LOCAL_REACH
            } else {
                1.0
            };
        Ok(self.transition(target, theta, reach, rng)?.0)
    }

    fn warm_up(
        &mut self,
        target: &Subsampled<'a>,
        theta: &mut [f64],
        rng: &mut Stream,
        at: Warmup,
    ) -> Result<Step, StepError> {
        if at.step > FREE_STEPS {
            return self.step(target, theta, rng);
        }
        let (acceptance, evaluations) = target.propose(theta, 1.0, rng);
        let rows = evaluations * target.surrogate.heavy.len() as u64;
        Ok(Step {
            log_density: f64::NAN,
            acceptance,
            evaluations,
            rows,
            accepted: true,
            ..Step::default()
        })
    }

    fn statistics(&self) -> Vec<Statistic> {
        vec![Statistic::Acceptance]
    }
}
