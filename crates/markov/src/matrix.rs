//! The transition matrix, dense or sparse.

use std::collections::HashSet;

use ndarray::{Array2, CowArray, Ix2};
use serde::{Deserialize, Serialize};

use crate::probabilities::check;
use crate::sparse::Sparse;
use crate::{Error, ProbabilityError};

/// A square matrix whose rows are probability vectors, with optional labels for its states.
/// Deserialising checks this too.
///
/// States are numbered from 0 in arguments and results. Messages name them by label, or count from 1.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Stored", into = "Stored")]
pub struct TransitionMatrix {
    pub(crate) storage: Storage,
    pub(crate) labels: Option<Vec<String>>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Storage {
    /// In standard layout.
    Dense(Array2<f64>),
    Sparse(Sparse),
}

/// How rows that are given become probabilities.
#[derive(Clone, Copy, PartialEq)]
enum Given {
    Probabilities,
    Weights,
}

impl TransitionMatrix {
    /// The most states of a sparse chain.
    pub const MAX_STATES: usize = 100_000_000;
    /// The most states for which a sparse chain is made dense, or a dense result is made (3.2 GB).
    pub const MAX_DENSE_STATES: usize = 20_000;

    /// Checks `probabilities`, indexed by (from, to), and keeps them as given.
    ///
    /// # Errors
    /// If the matrix is empty or not square, an entry is negative or not finite, or a row's sum is
    /// further than 1e-9 from 1.
    pub fn new(probabilities: Array2<f64>) -> Result<Self, Error> {
        Self::dense(probabilities, Given::Probabilities)
    }

    /// Divides each row of `weights`, such as counts of transitions, by its sum.
    ///
    /// # Errors
    /// If the matrix is empty or not square, an entry is negative or not finite, or a row is all zero.
    pub fn from_weights(weights: Array2<f64>) -> Result<Self, Error> {
        Self::dense(weights, Given::Weights)
    }

    /// A sparse matrix from (from, to, probability). Repeated pairs add up.
    ///
    /// # Errors
    /// As [`new`](Self::new), and if a state is out of range or there are too many.
    pub fn from_entries(
        states: usize,
        entries: impl IntoIterator<Item = (usize, usize, f64)>,
    ) -> Result<Self, Error> {
        Self::sparse(states, entries, Given::Probabilities)
    }

    /// The random walk on a graph of edges (from, to, weight), stored sparse: it leaves a state by each
    /// edge in proportion to its weight.
    ///
    /// # Errors
    /// As [`from_weights`](Self::from_weights), and if a state is out of range or there are too many.
    pub fn from_graph(
        states: usize,
        edges: impl IntoIterator<Item = (usize, usize, f64)>,
    ) -> Result<Self, Error> {
        Self::sparse(states, edges, Given::Weights)
    }

    fn dense(mut values: Array2<f64>, given: Given) -> Result<Self, Error> {
        match values.dim() {
            (rows, columns) if rows != columns => {
                return Err(Error::NotSquare { rows, columns });
            }
            (0, _) => return Err(Error::Empty),
            _ if !values.is_standard_layout() => values = values.as_standard_layout().into_owned(),
            _ => {}
        }
        for (row, mut values) in values.outer_iter_mut().enumerate() {
            given.admit(row, values.as_slice_mut().expect("the layout is standard"))?;
        }
        Ok(Self {
            storage: Storage::Dense(values),
            labels: None,
        })
    }

    fn sparse(
        states: usize,
        entries: impl IntoIterator<Item = (usize, usize, f64)>,
        given: Given,
    ) -> Result<Self, Error> {
        Error::check_size("a chain", states, Self::MAX_STATES)?;
        let checked = |(from, to, value): (usize, usize, f64)| match from.max(to) {
            state if state >= states => Err(Error::NoState { state, states }),
            _ if !(value >= 0.0 && value.is_finite()) => Err(Error::Row {
                row: from + 1,
                fault: ProbabilityError::Entry {
                    entry: to + 1,
                    value,
                },
            }),
            _ => Ok((from as u32, to as u32, value)),
        };
        let entries: Vec<_> = entries.into_iter().map(checked).collect::<Result<_, _>>()?;
        // With fewer entries than states, an empty row comes soon; so a claimed size allocates nothing.
        let mut sparse = Sparse::from_entries(states.min(entries.len() + 1), entries);
        for (row, ends) in sparse.starts.windows(2).enumerate() {
            given.admit(row, &mut sparse.values[ends[0]..ends[1]])?;
        }
        if states == 0 {
            Err(Error::Empty)
        } else {
            Ok(Self {
                storage: Storage::Sparse(sparse),
                labels: None,
            })
        }
    }

    /// Names the states.
    ///
    /// # Errors
    /// Unless there is one label for each state, and no two are the same.
    pub fn with_labels(self, labels: impl IntoIterator<Item: Into<String>>) -> Result<Self, Error> {
        let labels = check_labels(labels, self.states())?;
        Ok(Self {
            labels: Some(labels),
            ..self
        })
    }

    /// Another chain on the same states, stored in the same way. Repeated pairs add up.
    pub(crate) fn with_entries(
        &self,
        entries: impl Iterator<Item = (usize, usize, f64)>,
    ) -> Result<Self, Error> {
        let chain = if self.is_sparse() {
            Self::from_entries(self.states(), entries)?
        } else {
            let mut values = Array2::zeros((self.states(), self.states()));
            entries.for_each(|(from, to, value)| values[[from, to]] += value);
            Self::new(values)?
        };
        Ok(Self {
            labels: self.labels.clone(),
            ..chain
        })
    }

    /// The number of states.
    pub fn states(&self) -> usize {
        match &self.storage {
            Storage::Dense(values) => values.nrows(),
            Storage::Sparse(sparse) => sparse.rows(),
        }
    }

    /// The label of `state`, or else its number counted from 1.
    pub fn label(&self, state: usize) -> String {
        self.labels
            .as_ref()
            .and_then(|labels| labels.get(state).cloned())
            .unwrap_or_else(|| state.saturating_add(1).to_string())
    }

    /// The state that has this [`label`](Self::label).
    pub fn state(&self, label: &str) -> Option<usize> {
        match &self.labels {
            Some(labels) => labels.iter().position(|own| own == label),
            None => label
                .parse::<usize>()
                .ok()?
                .checked_sub(1)
                .filter(|&state| state < self.states()),
        }
    }

    /// Whether only the positive entries are stored.
    pub fn is_sparse(&self) -> bool {
        matches!(self.storage, Storage::Sparse(_))
    }

    /// The entries that are stored for a row: their columns, unless that is all of them, and their values.
    #[inline]
    pub(crate) fn stored(&self, from: usize) -> (Option<&[u32]>, &[f64]) {
        match &self.storage {
            _ if from >= self.states() => (None, &[]),
            Storage::Dense(values) => (None, values.row(from).to_slice().unwrap_or_default()),
            Storage::Sparse(sparse) => (Some(sparse.parts(from).0), sparse.parts(from).1),
        }
    }

    /// The states that can follow `from`, ascending, with their probabilities. A state that does not exist
    /// has none.
    #[inline]
    pub fn row(&self, from: usize) -> impl Iterator<Item = (usize, f64)> + Clone {
        let (columns, values) = self.stored(from);
        let entries = values.iter().enumerate().filter(|(_, value)| **value > 0.0);
        entries.map(move |(place, &value)| {
            (
                columns.map_or(place, |columns| columns[place] as usize),
                value,
            )
        })
    }

    /// P(`from`, `to`), which is 0 for states that do not exist.
    pub fn probability(&self, from: usize, to: usize) -> f64 {
        let (columns, values) = self.stored(from);
        let place = columns.map_or(Some(to), |columns| {
            columns.binary_search(&u32::try_from(to).ok()?).ok()
        });
        place
            .and_then(|place| values.get(place))
            .copied()
            .unwrap_or(0.0)
    }

    /// The probabilities, indexed by (from, to). A dense matrix is not copied.
    ///
    /// # Errors
    /// If a sparse chain has more than [`MAX_DENSE_STATES`](Self::MAX_DENSE_STATES).
    pub fn to_dense(&self) -> Result<CowArray<'_, f64, Ix2>, Error> {
        if let Storage::Dense(values) = &self.storage {
            return Ok(values.view().into());
        }
        Error::check_size("a dense matrix", self.states(), Self::MAX_DENSE_STATES)?;
        let mut values = Array2::zeros((self.states(), self.states()));
        (0..self.states()).for_each(|from| {
            self.row(from)
                .for_each(|(to, value)| values[[from, to]] = value)
        });
        Ok(values.into())
    }
}

pub(crate) fn check_labels(
    labels: impl IntoIterator<Item: Into<String>>,
    states: usize,
) -> Result<Vec<String>, Error> {
    let (labels, mut seen): (Vec<String>, _) =
        (labels.into_iter().map(Into::into).collect(), HashSet::new());
    if labels.len() != states {
        return Err(Error::Invalid(format!(
            "there are {} labels for {states} states",
            labels.len()
        )));
    }
    if let Some(label) = labels.iter().find(|label| !seen.insert(*label)) {
        return Err(Error::Invalid(format!("two states are labelled {label:?}")));
    }
    Ok(labels)
}

impl Given {
    fn admit(self, row: usize, values: &mut [f64]) -> Result<(), Error> {
        let largest = values.iter().copied().fold(0.0, f64::max);
        if self == Self::Weights
            && largest > 0.0
            && values
                .iter()
                .all(|value| *value >= 0.0 && value.is_finite())
        {
            // A power of two changes no digit, and keeps the sum finite.
            let scale = if largest > 1e250 {
                2.0_f64.powi(-100)
            } else {
                1.0
            };
            let sum: f64 = values.iter().map(|value| value * scale).sum();
            values
                .iter_mut()
                .for_each(|value| *value = *value * scale / sum);
        }
        check(ndarray::aview1(values)).map_err(|fault| Error::Row {
            row: row + 1,
            fault,
        })
    }
}

#[derive(Serialize, Deserialize)]
struct Stored {
    probabilities: StoredEntries,
    labels: Option<Vec<String>>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum StoredEntries {
    Dense(Array2<f64>),
    Sparse(usize, Vec<(usize, usize, f64)>),
}

impl TryFrom<Stored> for TransitionMatrix {
    type Error = Error;

    fn try_from(stored: Stored) -> Result<Self, Error> {
        let matrix = match stored.probabilities {
            StoredEntries::Dense(values) => Self::new(values)?,
            StoredEntries::Sparse(states, entries) => Self::from_entries(states, entries)?,
        };
        stored
            .labels
            .into_iter()
            .try_fold(matrix, Self::with_labels)
    }
}

impl From<TransitionMatrix> for Stored {
    fn from(TransitionMatrix { storage, labels }: TransitionMatrix) -> Self {
        let probabilities = match storage {
            Storage::Dense(values) => StoredEntries::Dense(values),
            Storage::Sparse(sparse) => {
                let entries = (0..sparse.rows())
                    .flat_map(|from| sparse.row(from).map(move |(to, value)| (from, to, value)));
                StoredEntries::Sparse(sparse.rows(), entries.collect())
            }
        };
        Self {
            probabilities,
            labels,
        }
    }
}
