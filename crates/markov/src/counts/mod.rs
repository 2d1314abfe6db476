//! A chain estimated from counts of its transitions, with intervals.

mod intervals;
mod posterior;

use std::collections::HashMap;

use ndarray::Array2;

use crate::matrix::check_labels;
use crate::sparse::Sparse;
use crate::{Error, TransitionMatrix};
pub use intervals::{AbsorptionIntervals, Intervals};

/// How often each transition was seen.
///
/// ```
/// let counts = markov::Counts::from_sequences([["dry", "dry", "wet", "dry", "dry"]])?;
/// assert_eq!(counts.matrix()?.probability(0, 1), 1.0 / 3.0);
/// let intervals = counts.intervals(0.95, 1)?;
/// assert!(intervals.lower[[0, 1]] < 0.01 && intervals.upper[[0, 1]] > 0.9);
/// # Ok::<(), markov::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq)]
pub struct Counts {
    counts: Sparse,
    labels: Option<Vec<String>>,
    /// Whether each state is known never to be left.
    absorbing: Vec<bool>,
}

impl Counts {
    /// From a matrix indexed by (from, to).
    ///
    /// # Errors
    /// If it is empty or not square, or a count is negative or not finite.
    pub fn new(counts: Array2<f64>) -> Result<Self, Error> {
        match counts.dim() {
            (rows, columns) if rows != columns => {
                return Err(Error::NotSquare { rows, columns });
            }
            (0, _) => return Err(Error::Empty),
            _ => {}
        }
        if let Some(((from, to), count)) = counts
            .indexed_iter()
            .find(|(_, count)| !(**count >= 0.0 && count.is_finite()))
        {
            return Err(Error::Invalid(format!(
                "row {} has {count} at entry {}, which is not a count",
                from + 1,
                to + 1
            )));
        }
        let rows = counts.outer_iter().map(|row| {
            row.into_iter()
                .copied()
                .enumerate()
                .filter(|entry| entry.1 > 0.0)
        });
        Ok(Self {
            counts: Sparse::from_rows(rows),
            labels: None,
            absorbing: vec![false; counts.nrows()],
        })
    }

    /// Counts the transitions within each sequence of labels. States are numbered as they first appear.
    ///
    /// # Errors
    /// If no sequence has two items.
    pub fn from_sequences(
        sequences: impl IntoIterator<Item: IntoIterator<Item: AsRef<str>>>,
    ) -> Result<Self, Error> {
        let (mut labels, mut numbers, mut counts) = (Vec::new(), HashMap::new(), HashMap::new());
        for sequence in sequences {
            let mut last = None;
            for label in sequence {
                let label = label.as_ref();
                let to = numbers.get(label).copied().unwrap_or(labels.len() as u32);
                if to as usize == labels.len() {
                    labels.push(label.to_owned());
                    numbers.insert(label.to_owned(), to);
                }
                if let Some(from) = last.replace(to) {
                    *counts.entry((from, to)).or_insert(0.0) += 1.0;
                }
            }
        }
        if counts.is_empty() {
            return Err(Error::Invalid(
                "there is no transition to count: no sequence has two items".into(),
            ));
        }
        let entries = counts
            .into_iter()
            .map(|((from, to), count)| (from, to, count));
        Ok(Self {
            counts: Sparse::from_entries(labels.len(), entries.collect()),
            absorbing: vec![false; labels.len()],
            labels: Some(labels),
        })
    }

    /// Names the states.
    ///
    /// # Errors
    /// Unless there is one label for each state, and no two are the same.
    pub fn with_labels(self, labels: impl IntoIterator<Item: Into<String>>) -> Result<Self, Error> {
        Ok(Self {
            labels: Some(check_labels(labels, self.counts.rows())?),
            ..self
        })
    }

    /// Declares that these `states` are never left. No count can show that, so without it the intervals allow for a
    /// way out of every state.
    ///
    /// # Errors
    /// If one does not exist, or was seen to be left.
    pub fn with_absorbing(
        mut self,
        states: impl IntoIterator<Item = usize>,
    ) -> Result<Self, Error> {
        for state in states {
            let states = self.counts.rows();
            *self
                .absorbing
                .get_mut(state)
                .ok_or(Error::NoState { state, states })? = true;
            if self.counts.row(state).any(|(to, _)| to != state) {
                return Err(Error::Invalid(format!(
                    "state {} was seen to be left, so it is not absorbing",
                    self.label(state)
                )));
            }
        }
        Ok(self)
    }

    fn label(&self, state: usize) -> String {
        self.labels
            .as_ref()
            .map_or_else(|| (state + 1).to_string(), |labels| labels[state].clone())
    }

    /// The number of transitions.
    pub fn total(&self) -> f64 {
        self.counts.values.iter().sum()
    }

    /// The maximum-likelihood chain, stored sparse: each row of counts divided by its sum.
    ///
    /// # Errors
    /// [`Error::NeverLeft`] if a state has no transition from it, and is not declared absorbing.
    pub fn matrix(&self) -> Result<TransitionMatrix, Error> {
        let states = self.counts.rows();
        let unseen = |&state: &usize| self.counts.parts(state).0.is_empty();
        if let Some(state) = (0..states)
            .filter(unseen)
            .find(|&state| !self.absorbing[state])
        {
            return Err(Error::NeverLeft(self.label(state)));
        }
        let seen = (0..states).flat_map(|from| {
            self.counts
                .row(from)
                .map(move |(to, count)| (from, to, count))
        });
        let stays = (0..states).filter(unseen).map(|state| (state, state, 1.0));
        Ok(TransitionMatrix {
            labels: self.labels.clone(),
            ..TransitionMatrix::from_graph(states, seen.chain(stays))?
        })
    }
}
