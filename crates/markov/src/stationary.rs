//! Stationary laws: the distributions π with π P = π.
//!
//! Each recurrent class has exactly one that lives on it, and every other is a mixture of those.

use ndarray::Array1;
use serde::{Deserialize, Serialize};

use crate::solve::wide::{Wide, total};
use crate::solve::{Places, Solution};
use crate::{Error, TransitionMatrix};

/// The stationary law of one recurrent class.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Stationary {
    /// The class's states, ascending.
    pub states: Vec<usize>,
    /// Their probabilities.
    pub probabilities: Vec<f64>,
    /// If the law was found by iteration or as an eigenvector, a guaranteed bound on the sum of its errors. Otherwise each
    /// probability is accurate relative to its own size, however small.
    pub error_bound: Option<f64>,
}

impl Stationary {
    /// The law as a vector over all of a chain's `states`.
    pub fn to_vector(&self, states: usize) -> Array1<f64> {
        let mut vector = Array1::zeros(states);
        self.states
            .iter()
            .zip(&self.probabilities)
            .filter(|(state, _)| **state < states)
            .for_each(|(&state, &p)| vector[state] = p);
        vector
    }
}

impl TransitionMatrix {
    /// The stationary law of each recurrent class, ordered by the classes' first states.
    ///
    /// It counts the visits to each state between two visits to a reference state, by GTH elimination, which
    /// never subtracts. A sparse chain stays sparse. Where elimination would fill it, a Krylov method takes
    /// over, and its answer stands only if its error is proved to be under 2e-7.
    ///
    /// ```
    /// // 1 - e rounds to 1, so an eigenvector could not tell this chain from the identity.
    /// let e = 1e-17;
    /// let chain = markov::TransitionMatrix::new(ndarray::array![[1.0 - e, e], [2.0 * e, 1.0 - 2.0 * e]])?;
    /// assert!((chain.stationary()?[0].probabilities[0] - 2.0 / 3.0).abs() < 1e-15);
    /// # Ok::<(), markov::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Unsolved`] if a large class both fills up and mixes too slowly.
    pub fn stationary(&self) -> Result<Vec<Stationary>, Error> {
        let mut places = Places::new(self);
        let recurrent = self.classes().into_iter().filter(|class| class.recurrent);
        recurrent
            .map(|class| self.class_law(class.states, &mut places))
            .collect()
    }

    fn class_law(&self, states: Vec<usize>, places: &mut Places) -> Result<Stationary, Error> {
        let (visits, error) = self.visits(&states, places)?;
        let sum = total(&visits);
        let probabilities = visits
            .into_iter()
            .map(|count| (count / sum).value())
            .collect();
        Ok(Stationary {
            states,
            probabilities,
            error_bound: error.map(|error| 2.0 * error),
        })
    }

    /// The stationary law of a recurrent class, up to a factor.
    pub(crate) fn visits(&self, states: &[usize], places: &mut Places) -> Result<Solution, Error> {
        let (place, mut others) = (self.reference_place(states), states.to_vec());
        let reference = others.remove(place);
        let first_moves: Vec<f64> = others
            .iter()
            .map(|&to| self.probability(reference, to))
            .collect();
        let (mut visits, error) =
            places.with_solver(self, &others, |solver| solver.solve(&first_moves, true))?;
        visits.insert(place, Wide::ONE);
        Ok((visits, error))
    }

    /// The place of the state with the most inflow. Leaving a hub out keeps the rest sparse, and an iterative
    /// answer's bound grows with the time to reach the reference.
    fn reference_place(&self, states: &[usize]) -> usize {
        if !self.is_sparse() {
            return 0;
        }
        let mut inflows = vec![0.0; states.len()];
        for (to, value) in states
            .iter()
            .flat_map(|&from| self.row(from).filter(move |&(to, _)| to != from))
        {
            let place = if states.len() == self.states() {
                Ok(to)
            } else {
                states.binary_search(&to)
            };
            place.into_iter().for_each(|place| inflows[place] += value);
        }
        (0..states.len())
            .max_by(|&a, &b| inflows[a].total_cmp(&inflows[b]))
            .unwrap_or(0)
    }
}
