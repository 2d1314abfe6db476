//! Detailed balance, π(i) P(i, j) = π(j) P(j, i), and the chain run backwards.

use ndarray::ArrayView1;

use crate::solve::Places;
use crate::solve::wide::Wide;
use crate::{Error, TransitionMatrix};

/// How far apart, relative to their size, two flows may be and still balance.
const BALANCE_TOLERANCE: f64 = 1e-9;

fn balanced(forth: Wide, back: Wide) -> bool {
    forth == back || (!back.is_zero() && ((forth / back).value() - 1.0).abs() <= BALANCE_TOLERANCE)
}

impl TransitionMatrix {
    /// Whether the chain is in detailed balance, to 1e-9 of each flow, with some law that is positive on every
    /// state. So a chain with a transient state is not reversible. The time is about linear in the entries.
    ///
    /// # Errors
    /// None at present.
    pub fn is_reversible(&self) -> Result<bool, Error> {
        Ok(self
            .classes()
            .iter()
            .all(|class| class.recurrent && self.balances_within(&class.states)))
    }

    /// Whether the moves within a class balance. The moves along a tree fix the only law that could do it.
    pub(crate) fn balances_within(&self, states: &[usize]) -> bool {
        let (mut law, mut pending) = (vec![None; states.len()], vec![(0, Wide::ONE)]);
        law[0] = Some(Wide::ONE);
        while let Some((from, mass)) = pending.pop() {
            for (state, value) in self.row(states[from]) {
                let Some(to) = self.place_among(states, state) else {
                    continue;
                };
                let (forth, back) = (
                    mass * Wide::new(value),
                    Wide::new(self.probability(state, states[from])),
                );
                match law[to] {
                    _ if back.is_zero() => return false,
                    Some(other) if !balanced(forth, other * back) => return false,
                    Some(_) => {}
                    None => {
                        law[to] = Some(forth / back);
                        pending.push((to, forth / back));
                    }
                }
            }
        }
        true
    }

    /// Whether law(i) P(i, j) = law(j) P(j, i) for every pair of states, to 1e-9 of each flow.
    ///
    /// # Errors
    /// If `law` is not a probability vector with one entry for each state.
    pub fn in_detailed_balance(&self, law: ArrayView1<'_, f64>) -> Result<bool, Error> {
        self.check_distribution(law)?;
        let flow = |from: usize, to| Wide::new(law[from]) * Wide::new(self.probability(from, to));
        Ok((0..self.states()).all(|from| {
            self.row(from)
                .all(|(to, _)| balanced(flow(from, to), flow(to, from)))
        }))
    }

    /// The stationary chain run backwards: R(i, j) = π(j) P(j, i) / π(i).
    ///
    /// # Errors
    /// If a state is transient, or as [`stationary`](Self::stationary). A law found by iteration must also
    /// make every row of R sum to 1 within 1e-9.
    pub fn reversed(&self) -> Result<Self, Error> {
        let (mut law, mut places) = (vec![Wide::ZERO; self.states()], Places::new(self));
        for class in self.classes() {
            if !class.recurrent {
                let state = self.label(class.states[0]);
                return Err(Error::Invalid(format!(
                    "state {state} is transient, so the chain cannot be run backwards"
                )));
            }
            let (visits, _) = self.visits(&class.states, &mut places)?;
            class
                .states
                .iter()
                .zip(visits)
                .for_each(|(&state, mass)| law[state] = mass);
        }
        let law = &law;
        let entries = (0..self.states()).flat_map(|from| {
            self.row(from).map(move |(to, value)| {
                (to, from, (law[from] * Wide::new(value) / law[to]).value())
            })
        });
        self.with_entries(entries)
            .map_err(|_| Error::IllConditioned("the reversed chain"))
    }
}
