//! Markov decision processes, and the value of following a policy in one.

mod episodes;
mod value;

use ndarray::{Array2, ArrayView2, Axis};

use crate::probabilities::check;
use crate::{Error, TransitionMatrix};
pub use value::{RewardChain, Value};

/// A transition matrix for each action, and a mean reward for each state and action.
///
/// A policy is indexed by (state, action), and its rows are probability vectors.
///
/// ```
/// use markov::{DecisionProcess, TransitionMatrix};
/// use ndarray::array;
///
/// let stay = TransitionMatrix::new(array![[1.0, 0.0], [0.0, 1.0]])?;
/// let swap = TransitionMatrix::new(array![[0.0, 1.0], [1.0, 0.0]])?;
/// let process = DecisionProcess::new(vec![stay, swap], array![[0.0, -1.0], [2.0, 0.0]])?;
/// // Pay 1 to reach the second state, and then earn 2 for ever.
/// let value = process.under(array![[0.0, 1.0], [1.0, 0.0]].view())?.value(0.5)?;
/// assert!((value.values[0] - 1.0).abs() <= value.error_bound);
/// # Ok::<(), markov::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct DecisionProcess {
    actions: Vec<TransitionMatrix>,
    rewards: Array2<f64>,
}

impl DecisionProcess {
    /// From each action's transitions, dense or sparse, and `rewards` indexed by (state, action).
    ///
    /// # Errors
    /// If there is no action, the sizes disagree, or a reward is not finite.
    pub fn new(actions: Vec<TransitionMatrix>, rewards: Array2<f64>) -> Result<Self, Error> {
        let (states, count) = rewards.dim();
        if count == 0 || actions.len() != count || actions.iter().any(|own| own.states() != states)
        {
            let sizes: Vec<_> = actions.iter().map(TransitionMatrix::states).collect();
            return Err(Error::Invalid(format!(
                "the rewards are for {states} states and {count} actions, but the actions' matrices have sizes {sizes:?}"
            )));
        }
        check_rewards(rewards.view())?;
        Ok(Self { actions, rewards })
    }

    /// The chain of states under `policy`, with each state's mean reward. It is sparse if the first action is.
    ///
    /// # Errors
    /// If the policy has another shape than the rewards, or a row is not a probability vector.
    pub fn under(&self, policy: ArrayView2<'_, f64>) -> Result<RewardChain, Error> {
        let policy = self.normalized(policy, "policy")?;
        let entries = policy
            .indexed_iter()
            .filter(|(_, share)| **share > 0.0)
            .flat_map(|((from, action), share)| {
                self.actions[action]
                    .row(from)
                    .map(move |(to, value)| (from, to, share * value))
            });
        RewardChain::new(
            self.actions[0].with_entries(entries)?,
            (&policy * &self.rewards).sum_axis(Axis(1)),
        )
    }

    /// Checks `policy`, and removes the round-off in its rows' sums.
    fn normalized(&self, policy: ArrayView2<'_, f64>, name: &str) -> Result<Array2<f64>, Error> {
        if policy.dim() != self.rewards.dim() {
            return Err(Error::Invalid(format!(
                "the {name} has shape {:?}, but the (states, actions) are {:?}",
                policy.dim(),
                self.rewards.dim()
            )));
        }
        for (state, row) in policy.outer_iter().enumerate() {
            check(row).map_err(|fault| {
                Error::Invalid(format!("row {} of the {name} {fault}", state + 1))
            })?;
        }
        Ok(&policy / &policy.sum_axis(Axis(1)).insert_axis(Axis(1)))
    }
}

fn check_rewards(rewards: ArrayView2<'_, f64>) -> Result<(), Error> {
    match rewards
        .indexed_iter()
        .find(|(_, reward)| !reward.is_finite())
    {
        Some(((state, _), reward)) => Err(Error::Invalid(format!(
            "row {} of the rewards has {reward}",
            state + 1
        ))),
        None => Ok(()),
    }
}

fn check_discount(discount: f64) -> Result<(), Error> {
    if (0.0..1.0).contains(&discount) {
        return Ok(());
    }
    Err(Error::Invalid(format!(
        "the discount must be at least 0 and below 1, but it is {discount}"
    )))
}
