//! The discounted value of a chain with rewards.

use ndarray::{Array1, Array2, Axis};
use serde::{Deserialize, Serialize};

use super::{check_discount, check_rewards};
use crate::solve::Places;
use crate::solve::wide::Wide;
use crate::{Error, TransitionMatrix};

/// A chain that earns a reward at each visit to a state. [`DecisionProcess`](super::DecisionProcess) has an example.
#[derive(Clone, Debug, PartialEq)]
pub struct RewardChain {
    pub(super) chain: TransitionMatrix,
    rewards: Array1<f64>,
}

/// The expected discounted sum of rewards.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Value {
    /// From each state.
    pub values: Array1<f64>,
    /// A bound on the absolute error of each, round-off included, for the reward chain as it is stored.
    pub error_bound: f64,
}

impl RewardChain {
    /// Gives each state of `chain` a reward.
    ///
    /// # Errors
    /// Unless there is one finite reward for each state.
    pub fn new(chain: TransitionMatrix, rewards: Array1<f64>) -> Result<Self, Error> {
        if rewards.len() != chain.states() {
            return Err(Error::Invalid(format!(
                "there are {} rewards for {} states",
                rewards.len(),
                chain.states()
            )));
        }
        check_rewards(rewards.view().insert_axis(Axis(1)))?;
        Ok(Self { chain, rewards })
    }

    /// The transitions.
    pub fn chain(&self) -> &TransitionMatrix {
        &self.chain
    }

    /// Solves v = r + γ P v for γ = `discount`. The diagonal of P is taken to be what the rest of its row leaves.
    ///
    /// Gains and losses are solved for apart, without subtraction, so a discount near 1 costs no accuracy unless
    /// they cancel, which the bound then shows.
    ///
    /// # Errors
    /// Unless 0 ≤ γ < 1, if a value overflows, or as [`TransitionMatrix::stationary`].
    pub fn value(&self, discount: f64) -> Result<Value, Error> {
        check_discount(discount)?;
        let (stopped, states) = (
            self.stopped(discount)?,
            Vec::from_iter(0..self.rewards.len()),
        );
        let (size, mut values, mut bound) = (states.len() as f64, Array1::zeros(states.len()), 0.0);
        Places::new(&stopped).with_solver(&stopped, &states, |solver| {
            for sign in [1.0, -1.0] {
                let part: Vec<f64> = self
                    .rewards
                    .iter()
                    .map(|reward| (sign * reward).max(0.0))
                    .collect();
                if part.iter().all(|&reward| reward == 0.0) {
                    continue;
                }
                let (found, error) = solver.solve(&part, false)?;
                let found: Array1<f64> = found.into_iter().map(Wide::value).collect();
                // A value is a ratio of positive polynomials of degree n in the entries, so their relative errors
                // grow at most 2n-fold. Each of n eliminations rounds an entry about n times.
                let share = match error {
                    Some(error) => error + 4.0 * size * f64::EPSILON,
                    None => (size + 4.0).powi(3) * f64::EPSILON,
                };
                bound += share * found.fold(0.0, |most: f64, &value| most.max(value));
                values.scaled_add(sign, &found);
            }
            Ok::<_, Error>(())
        })?;
        if !values.iter().all(|value: &f64| value.is_finite()) {
            return Err(Error::Invalid(
                "a value is too large to be held in a number".into(),
            ));
        }
        let error_bound = self.residual_bound(&values, discount).min(bound);
        Ok(Value {
            values,
            error_bound,
        })
    }

    /// The chain that moves to an extra, last state with probability 1 - γ at each step.
    fn stopped(&self, discount: f64) -> Result<TransitionMatrix, Error> {
        let end = self.rewards.len();
        let row = |from| {
            let moves = self
                .chain
                .row(from)
                .map(move |(to, value)| (from, to, discount * value));
            moves.chain([(from, end, 1.0 - discount)])
        };
        let entries = (0..end).flat_map(row).chain([(end, end, 1.0)]);
        if self.chain.is_sparse() {
            return TransitionMatrix::from_entries(end + 1, entries);
        }
        let mut dense = Array2::zeros((end + 1, end + 1));
        entries.for_each(|(from, to, value)| dense[[from, to]] = value);
        TransitionMatrix::new(dense)
    }

    /// max |r + γ P v - v| / (1 - γ), with room for the round-off in finding it.
    fn residual_bound(&self, values: &Array1<f64>, discount: f64) -> f64 {
        let residual = |from: usize| {
            let gains = self
                .chain
                .row(from)
                .map(|(to, value)| discount * value * (values[to] - values[from]));
            let terms = gains.chain([self.rewards[from], (discount - 1.0) * values[from]]);
            let (sum, size, count) = terms.fold((0.0, 0.0, 4.0), |(sum, size, count), term| {
                (sum + term, size + term.abs(), count + 1.0)
            });
            f64::abs(sum) + count * f64::EPSILON * size
        };
        (0..values.len()).map(residual).fold(0.0, f64::max) / (1.0 - discount)
    }
}
