//! The value of a policy, from simulated episodes.

use mc_core::{AliasTable, Caution, Estimate, MonteCarlo, Stream};
use ndarray::{Array2, ArrayView2};

use super::{DecisionProcess, check_discount};
use crate::sparse::Sparse;
use crate::{Error, TransitionMatrix};

/// An episode may end at random once its rewards are discounted to this.
const FADED: f64 = 0.01;
/// An episode then takes about seven million steps.
const MAX_DISCOUNT: f64 = 0.999_999;
/// The fewest episodes, after allowing for uneven ratios, from which an error is trusted.
const FEW_EPISODES: f64 = 30.0;

impl DecisionProcess {
    /// Estimates the discounted value of `policy` from state `start`. Each of `run`'s draws is one episode.
    ///
    /// There is no truncation bias. Once γᵗ is below 0.01, an episode survives each step with probability √γ and
    /// is discounted by √γ, which leaves the mean as it was. So it takes about 7 / (1 - γ) steps, or stops sooner
    /// where no more reward can come.
    ///
    /// # Errors
    /// As [`under`](Self::under) and [`MonteCarlo`], if `start` does not exist, or unless 0 ≤ γ ≤ 0.999999.
    pub fn evaluate(
        &self,
        policy: ArrayView2<'_, f64>,
        start: usize,
        discount: f64,
        run: &MonteCarlo,
    ) -> Result<Estimate, Error> {
        self.evaluate_off_policy(policy, policy, start, discount, run)
    }

    /// The same from episodes that follow `behavior`. Each reward is weighted by the product of policy / behavior
    /// over the decisions up to it.
    ///
    /// # Errors
    /// As [`evaluate`](Self::evaluate); if `behavior` never takes an action that `policy` may; or if the ratios
    /// spread faster than the discount shrinks them, so that no error bar would hold.
    pub fn evaluate_off_policy(
        &self,
        policy: ArrayView2<'_, f64>,
        behavior: ArrayView2<'_, f64>,
        start: usize,
        discount: f64,
        run: &MonteCarlo,
    ) -> Result<Estimate, Error> {
        check_discount(discount)?;
        if discount > MAX_DISCOUNT {
            return Err(Error::Invalid(format!(
                "episodes are too long at a discount above {MAX_DISCOUNT}; use the exact value"
            )));
        }
        let (policy, behavior) = (
            self.normalized(policy, "policy")?,
            self.normalized(behavior, "behavior policy")?,
        );
        let ratios = ratios(&policy, &behavior)?;
        let live = self.live_states(&policy, start)?;
        let spread = self.largest_mean_square(&(&policy * &ratios), &live, start, discount)?;

        let simulators: Vec<_> = self
            .actions
            .iter()
            .map(TransitionMatrix::simulator)
            .collect();
        let tables = behavior
            .outer_iter()
            .map(|row| AliasTable::new(&row.to_vec()));
        let tables: Vec<_> = tables
            .collect::<Result<_, _>>()
            .map_err(mc_core::EstimateError::from)?;
        let survival = discount.sqrt();
        let episode = |rng: &mut Stream| {
            let (mut state, mut weight, mut faded, mut total) = ([start], 1.0, 1.0, 0.0);
            while live[state[0]] && weight > 0.0 {
                let (from, action) = (state[0], tables[state[0]].draw(rng));
                weight *= ratios[[from, action]];
                total += weight * self.rewards[[from, action]];
                if faded >= FADED {
                    (weight, faded) = (weight * discount, faded * discount);
                } else if rng.uniform() < survival {
                    weight *= survival;
                } else {
                    break;
                }
                simulators[action]
                    .fill(from, &mut state, rng)
                    .expect("every action has every state");
            }
            total
        };
        let mut estimate = run.expectation(episode, |total| *total)?;
        // The episodes that carry the value may be too rare to have shown themselves.
        if (estimate.draws as f64) < FEW_EPISODES * spread {
            estimate.caution = Some(Caution::FewDrawsMatter);
        }
        Ok(estimate)
    }

    /// Whether each state is reached from `start` under `policy`, and may still lead to a reward.
    fn live_states(&self, policy: &Array2<f64>, start: usize) -> Result<Vec<bool>, Error> {
        let (chain, states) = (self.under(policy.view())?.chain, policy.nrows());
        if start >= states {
            return Err(Error::NoState {
                state: start,
                states,
            });
        }
        let search = |graph: &Sparse, mut pending: Vec<usize>| {
            let mut seen = vec![false; states];
            while let Some(state) = pending.pop() {
                if !std::mem::replace(&mut seen[state], true) {
                    pending.extend(graph.row(state).map(|(to, _)| to).filter(|&to| !seen[to]));
                }
            }
            seen
        };
        let pays = |&state: &usize| {
            policy
                .row(state)
                .iter()
                .zip(self.rewards.row(state))
                .any(|(&share, &reward)| share > 0.0 && reward != 0.0)
        };
        let moves = Sparse::from_rows((0..states).map(|from| chain.row(from)));
        let paying = search(&moves.transposed(), (0..states).filter(pays).collect());
        Ok(search(&moves, vec![start])
            .into_iter()
            .zip(paying)
            .map(|(reached, pays)| reached && pays)
            .collect())
    }

    /// The largest mean square of a reward's weight at any step, for `squares` = policy² / behavior. A step
    /// multiplies it by at most γ^(3/2) K, with K(i, j) = Σₐ squares(i, a) Pₐ(i, j). The variance is finite if some
    /// power of that matrix has row sums below 1.
    fn largest_mean_square(
        &self,
        squares: &Array2<f64>,
        live: &[bool],
        start: usize,
        discount: f64,
    ) -> Result<f64, Error> {
        let (mut sums, mut largest) = (
            Vec::from_iter(live.iter().map(|&live| f64::from(live))),
            1.0_f64,
        );
        for _ in 0..live.len() + (100.0 / (1.0 - discount)) as usize {
            let next = |from: usize| -> f64 {
                let actions = self
                    .actions
                    .iter()
                    .zip(squares.row(from))
                    .filter(|(_, square)| live[from] && **square > 0.0);
                actions
                    .map(|(chain, square)| {
                        square
                            * chain
                                .row(from)
                                .map(|(to, value)| value * sums[to])
                                .sum::<f64>()
                    })
                    .sum()
            };
            sums = (0..live.len()).map(next).collect();
            // A decision's ratio applies to its own reward, and the discount only to the next.
            largest = largest.max(sums[start]);
            sums.iter_mut().for_each(|sum| *sum *= discount.powf(1.5));
            match sums.iter().copied().fold(0.0, f64::max) {
                ..1.0 => return Ok(largest),
                1e100.. => break,
                _ => {}
            }
        }
        Err(Error::Invalid(
            "the importance ratios spread faster than the discount shrinks them, so no error bar would hold; use a behavior policy nearer the policy".into(),
        ))
    }
}

fn ratios(policy: &Array2<f64>, behavior: &Array2<f64>) -> Result<Array2<f64>, Error> {
    let mut ratios = policy.clone();
    for ((state, action), ratio) in ratios.indexed_iter_mut().filter(|(_, share)| **share > 0.0) {
        *ratio /= behavior[[state, action]];
        if ratio.is_infinite() {
            return Err(Error::Invalid(format!(
                "the behavior policy never takes action {} in state {}, but the policy may",
                action + 1,
                state + 1
            )));
        }
    }
    Ok(ratios)
}
