//! Where a chain ends up, and how long it takes to get somewhere. No formula here subtracts.

use ndarray::{Array1, Array2, Axis};
use serde::{Deserialize, Serialize};

use crate::solve::dense::Dense;
use crate::solve::wide::Wide;
use crate::solve::{Places, Solution};
use crate::sparse::Sparse;
use crate::{Error, TransitionMatrix};

/// The most absorption probabilities: transient states times recurrent classes.
const MAX_ABSORPTION_CELLS: usize = 50_000_000;
const MAX_PASSAGE_STATES: usize = 5000;

/// The fate of the transient states.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Absorption {
    /// The transient states, ascending.
    pub states: Vec<usize>,
    /// From each of those, the probability of ending in each recurrent class, in the order of
    /// [`TransitionMatrix::classes`].
    pub probabilities: Array2<f64>,
    /// From each, the mean number of steps until it enters one.
    pub steps: Array1<f64>,
    /// If anything was found by iteration, a guaranteed bound on each error, as a share of the largest
    /// figure of its kind.
    pub error_bound: Option<f64>,
}

/// How each state reaches a set of targets.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Hitting {
    /// The probability of ever reaching it.
    pub probabilities: Array1<f64>,
    /// The mean number of steps: 0 from a target, and ∞ where the targets may be missed.
    pub steps: Array1<f64>,
    /// As in [`Absorption`].
    pub error_bound: Option<f64>,
}

/// The plain numbers of a solution, whose error bound joins `worst`.
fn plain((values, error): Solution, worst: &mut Option<f64>) -> Array1<f64> {
    *worst = worst.iter().copied().chain(error).reduce(f64::max);
    values.into_iter().map(Wide::value).collect()
}

impl TransitionMatrix {
    /// Absorption probabilities and mean times to absorption.
    ///
    /// ```
    /// // A fair gambler with 1 of 4 coins is ruined three times in four, after 3 bets on average.
    /// let bets = (1..4).flat_map(|coins| [(coins, coins - 1, 1.0), (coins, coins + 1, 1.0)]);
    /// let fate = markov::TransitionMatrix::from_graph(5, bets.chain([(0, 0, 1.0), (4, 4, 1.0)]))?.absorption()?;
    /// assert!((fate.probabilities[[0, 0]] - 0.75).abs() < 1e-15 && (fate.steps[0] - 3.0).abs() < 1e-14);
    /// # Ok::<(), markov::Error>(())
    /// ```
    ///
    /// # Errors
    /// If there would be more than 50 million probabilities, or as [`stationary`](Self::stationary).
    pub fn absorption(&self) -> Result<Absorption, Error> {
        let (mut home, mut count) = (vec![None; self.states()], 0);
        for class in self.classes().into_iter().filter(|class| class.recurrent) {
            class
                .states
                .into_iter()
                .for_each(|state| home[state] = Some(count));
            count += 1;
        }
        self.absorption_into(&home, count)
    }

    /// Absorption into `count` sets of states, where `home` gives each state's set. Every other state must lead to one.
    pub(crate) fn absorption_into(
        &self,
        home: &[Option<usize>],
        count: usize,
    ) -> Result<Absorption, Error> {
        let states: Vec<usize> = (0..self.states())
            .filter(|&state| home[state].is_none())
            .collect();
        if states.len().saturating_mul(count) > MAX_ABSORPTION_CELLS {
            let transient = states.len();
            return Err(Error::Invalid(format!(
                "{transient} transient states and {count} recurrent classes make more than {MAX_ABSORPTION_CELLS} absorption probabilities"
            )));
        }
        let (mut probabilities, mut error_bound) = (Array2::zeros((states.len(), count)), None);
        for (place, &from) in states.iter().enumerate() {
            self.row(from)
                .filter_map(|(to, value)| Some((home[to]?, value)))
                .for_each(|(class, value)| probabilities[[place, class]] += value);
        }
        let steps = Places::new(self).with_solver(self, &states, |solver| {
            for mut column in probabilities.columns_mut() {
                let found = if count == 1 {
                    Array1::ones(states.len())
                } else {
                    plain(solver.solve(&column.to_vec(), false)?, &mut error_bound)
                };
                column.assign(&found.mapv(|p: f64| p.min(1.0)));
            }
            Ok::<_, Error>(plain(
                solver.solve(&vec![1.0; states.len()], false)?,
                &mut error_bound,
            ))
        })?;
        Ok(Absorption {
            states,
            probabilities,
            steps,
            error_bound,
        })
    }

    /// The probability of reaching any of `targets` from each state, and the mean time.
    ///
    /// # Errors
    /// If a target does not exist, or as [`stationary`](Self::stationary).
    pub fn hitting(&self, targets: &[usize]) -> Result<Hitting, Error> {
        let (states, mut is_target) = (self.states(), vec![false; self.states()]);
        for &state in targets {
            *is_target
                .get_mut(state)
                .ok_or(Error::NoState { state, states })? = true;
        }
        let sources = Sparse::from_rows((0..states).map(|from| self.row(from))).transposed();
        // The states that lead to a marked one without passing through a target.
        let leading_to = |mut marked: Vec<bool>| {
            let mut pending: Vec<usize> = (0..states).filter(|&state| marked[state]).collect();
            while let Some(state) = pending.pop() {
                pending.extend(sources.row(state).map(|(from, _)| from).filter(|&from| {
                    !is_target[from] && !std::mem::replace(&mut marked[from], true)
                }));
            }
            marked
        };
        let may_hit = leading_to(is_target.clone());
        let may_miss = leading_to(may_hit.iter().map(|hits| !hits).collect());
        let mut probabilities: Array1<f64> =
            may_miss.iter().map(|&misses| f64::from(!misses)).collect();
        let mut steps: Array1<f64> = may_miss
            .iter()
            .map(|&misses| if misses { f64::INFINITY } else { 0.0 })
            .collect();

        let (mut places, mut error_bound) = (Places::new(self), None);
        let mut solve = |set: Vec<usize>, b: &dyn Fn(usize) -> f64, out: &mut Array1<f64>| {
            let b: Vec<f64> = set.iter().map(|&from| b(from)).collect();
            let found = plain(
                places.with_solver(self, &set, |solver| solver.solve(&b, false))?,
                &mut error_bound,
            );
            set.into_iter()
                .zip(found)
                .for_each(|(state, value)| out[state] = value);
            Ok::<_, Error>(())
        };
        let to_certainty = |from| {
            self.row(from)
                .filter(|&(to, _)| !may_miss[to])
                .map(|(_, value)| value)
                .sum()
        };
        solve(
            (0..states)
                .filter(|&state| may_hit[state] && may_miss[state])
                .collect(),
            &to_certainty,
            &mut probabilities,
        )?;
        solve(
            (0..states)
                .filter(|&state| !may_miss[state] && !is_target[state])
                .collect(),
            &|_| 1.0,
            &mut steps,
        )?;
        Ok(Hitting {
            probabilities: probabilities.mapv(|p| p.min(1.0)),
            steps,
            error_bound,
        })
    }

    /// The mean number of steps from each state to each other, in O(n³) for all pairs. The diagonal is 0; the
    /// mean time to return is 1 / π.
    ///
    /// # Errors
    /// If the chain has more than one class or more than 5000 states, or a time is beyond the range of `f64`.
    /// [`hitting`](Self::hitting) serves then.
    pub fn mean_first_passage(&self) -> Result<Array2<f64>, Error> {
        Error::check_size(
            "a table of passage times",
            self.states(),
            MAX_PASSAGE_STATES,
        )?;
        if self.classes().len() > 1 {
            return Err(Error::Reducible);
        }
        let times = passage_times(&self.to_dense()?.into_owned(), &Array1::ones(self.states()));
        let finite = times.iter().all(|time| time.is_finite());
        finite.then_some(times).ok_or_else(|| {
            Error::Invalid("some passage time is too long to be held in a number".into())
        })
    }
}

/// The passage times of a chain whose moves take `durations` on average. For targets in one half of the states
/// the other half is eliminated, which leaves the same problem at half the size.
fn passage_times(moves: &Array2<f64>, durations: &Array1<f64>) -> Array2<f64> {
    let (size, mut times) = (durations.len(), Array2::zeros(moves.dim()));
    for (first, count) in [(0, size / 2), (size / 2, size - size / 2)]
        .into_iter()
        .filter(|_| size > 1)
    {
        let order: Vec<usize> = (0..size).map(|k| (first + k) % size).collect();
        let shuffled = order
            .iter()
            .flat_map(|&from| order.iter().map(move |&to| moves[[from, to]]));
        let Dense { values, pivots, .. } = Dense::eliminate(shuffled.collect(), size, count);
        let factors =
            Array2::from_shape_vec((size, size), values).expect("the elimination keeps its shape");
        let mut stays = durations.select(Axis(0), &order);
        for k in 0..size {
            let detours: f64 = (0..k.min(count))
                .map(|gone| factors[[k, gone]] * stays[gone])
                .sum();
            stays[k] = (stays[k] + detours) / pivots.get(k).unwrap_or(&1.0);
        }
        let rest = factors
            .view()
            .split_at(Axis(0), count)
            .1
            .split_at(Axis(1), count)
            .1;
        let mut found = Array2::zeros((size, size - count));
        let kept = passage_times(
            &rest.to_owned(),
            &stays.view().split_at(Axis(0), count).1.to_owned(),
        );
        found.view_mut().split_at(Axis(0), count).1.assign(&kept);
        for k in (0..count).rev() {
            let (mut own, later) = found.view_mut().split_at(Axis(0), k + 1);
            own.row_mut(k).fill(stays[k]);
            later
                .outer_iter()
                .zip(k + 1..)
                .for_each(|(row, next)| own.row_mut(k).scaled_add(factors[[k, next]], &row));
        }
        found
            .indexed_iter()
            .for_each(|((from, to), &time)| times[[order[from], order[count + to]]] = time);
    }
    times
}
