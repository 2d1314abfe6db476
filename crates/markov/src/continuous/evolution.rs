//! The distribution after a time: which method to take, and the limit at which any may stop.

use ndarray::{Array1, ArrayView1};
use serde::{Deserialize, Serialize};

use super::{Generator, implicit, squaring, stepping};
use crate::solve::resolvent::Resolvents;
use crate::{Error, TransitionMatrix};

/// The largest error bound that an answer may have.
const TOLERANCE: f64 = 1e-7;
/// In about nanoseconds: the most that a method may take; what is spent in the hope that a chain settles early; and
/// what is too little to be worth saving by stopping at the limit.
const MAX_WORK: f64 = 6e10;
const HOPEFUL_WORK: f64 = 1e10;
const SLIGHT_WORK: f64 = 1e8;
/// Implicit steps subtract, and so lose the digits of tiny probabilities. They are left for work longer than this.
const LONG_WORK: f64 = 2e9;
/// How near its limit a distribution must be to count as settled, beyond the errors of both.
const SETTLED: f64 = 1e-14;

/// Where a chain is after some time.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Distribution {
    /// One for each state.
    pub probabilities: Array1<f64>,
    /// A bound on the sum of their errors, rounding included.
    pub error_bound: f64,
}

impl Generator {
    /// The distribution p exp(tQ) after a `time` t, with a bound on its error.
    ///
    /// Let Λ be the greatest rate of leaving a state. Uniformization takes up to 2Λt sparse steps. Where the rates are
    /// stiff, that is too many. A small chain's matrix for a short time is then squared about log2(Λt) times, to 30 digits,
    /// and a large one takes implicit steps of growing length. All stop once the distribution has reached its limit.
    ///
    /// ```
    /// // Two states swap a billion times a second, and the second leaks once in a thousand seconds.
    /// let stiff = markov::Generator::from_rates(3, [(0, 1, 1e9), (1, 0, 1e9), (1, 2, 1e-3)])?;
    /// let after = stiff.distribution_after(ndarray::array![1.0, 0.0, 0.0].view(), 2000.0)?;
    /// assert!((after.probabilities[2] - (1.0 - (-1.0_f64).exp())).abs() < 1e-11 && after.error_bound < 1e-12);
    /// # Ok::<(), markov::Error>(())
    /// ```
    ///
    /// # Errors
    /// If `distribution` is not a probability vector with one entry for each state, if the time is negative or not
    /// finite, if every method would take over a minute or so, or if the bound would be above 1e-7.
    pub fn distribution_after(
        &self,
        distribution: ArrayView1<'_, f64>,
        time: f64,
    ) -> Result<Distribution, Error> {
        let chain = &self.chain;
        chain.check_distribution(distribution)?;
        if !(0.0..f64::INFINITY).contains(&time) {
            return Err(Error::Invalid(format!(
                "the time must be finite and at least 0, not {time}"
            )));
        }
        let steps = self.clock * time;
        if steps.is_infinite() {
            return Err(Error::Invalid(format!(
                "a time of {time:e} is too long for these rates; use the stationary law"
            )));
        }
        let start = (&distribution / distribution.sum()).to_vec();
        let step_work = stepping::work(chain);
        let stepping_work = step_work * (steps + stepping::reach(steps));
        let squaring_work = squaring::work(chain, steps);
        let needs_limit =
            stepping_work.min(squaring_work) > SLIGHT_WORK || steps > squaring::SAFE_STEPS;
        let limit = needs_limit.then(|| limit(chain, &start)).flatten();
        let limit = limit.as_ref();
        let is_sound = |found: &Distribution| found.error_bound <= TOLERANCE;
        let stepped = |work: f64| {
            stepping::after(chain, &start, steps, work / step_work, limit).filter(is_sound)
        };
        let least_work = stepping_work.min(squaring_work).min(MAX_WORK);
        let resolvents = (least_work > LONG_WORK)
            .then(|| Resolvents::new(chain))
            .flatten();
        let implicit_work = resolvents
            .as_ref()
            .map_or(f64::INFINITY, |it| implicit::work(it, steps));
        // A long time need not mean stiff rates, and then plain steps soon reach the limit.
        let hopeful_work = HOPEFUL_WORK.min(0.1 * squaring_work).min(implicit_work);
        if limit.is_some()
            && stepping_work > least_work.min(implicit_work)
            && let Some(found) = stepped(hopeful_work)
        {
            return Ok(found);
        }
        if let Some(resolvents) = resolvents.filter(|_| implicit_work < least_work)
            && let Some(found) =
                implicit::after(&resolvents, &start, steps, least_work, limit).filter(is_sound)
        {
            return Ok(found);
        }
        match (stepping_work <= least_work)
            .then(|| stepped(f64::INFINITY))
            .flatten()
        {
            Some(found) => Ok(found),
            _ if squaring_work <= MAX_WORK => Some(squaring::after(chain, &start, steps, limit))
                .filter(is_sound)
                .ok_or(Error::IllConditioned("the distribution after this time")),
            _ => Err(Error::Invalid(format!(
                "a time of {time} spans {steps:.1e} steps at the fastest rate, which is too many for {} states that do not settle soon; shorten it, or lump the states that are joined by the fastest rates",
                self.states()
            ))),
        }
    }
}

/// The law to which `start` tends, if it can be found.
fn limit(chain: &TransitionMatrix, start: &[f64]) -> Option<Distribution> {
    let laws = chain.stationary().ok()?;
    let mut masses = Array1::from_iter(
        laws.iter()
            .map(|law| law.states.iter().map(|&state| start[state]).sum()),
    );
    // Elimination rounds each figure a few times for each state, at most.
    let mut error_bound = 4.0 * chain.states() as f64 * f64::EPSILON;
    if laws.len() == 1 {
        masses.fill(1.0);
    } else {
        let fate = chain.absorption().ok()?;
        for (&state, ends) in fate.states.iter().zip(fate.probabilities.outer_iter()) {
            masses.scaled_add(start[state], &ends);
        }
        error_bound += laws.len() as f64 * fate.error_bound.unwrap_or(0.0);
    }
    let mut probabilities = Array1::zeros(chain.states());
    for (law, mass) in laws.iter().zip(masses) {
        error_bound += mass * law.error_bound.unwrap_or(0.0);
        for (&state, probability) in law.states.iter().zip(&law.probabilities) {
            probabilities[state] = mass * probability;
        }
    }
    Some(Distribution {
        probabilities,
        error_bound,
    })
}

impl Distribution {
    /// If `now`, which has this `error`, has reached this limit: how far any later distribution can be from it. The
    /// distance to a stationary law never grows.
    pub(super) fn reached_by(&self, now: &[f64], error: f64) -> Option<f64> {
        let distance: f64 = now
            .iter()
            .zip(&self.probabilities)
            .map(|(a, b)| (a - b).abs())
            .sum();
        (distance <= SETTLED + error + self.error_bound)
            .then_some(distance + error + 2.0 * self.error_bound)
    }
}
