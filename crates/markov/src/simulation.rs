//! Paths of a chain, in constant time for each step.

use mc_core::{AliasRows, AliasTable, Kernel, Step, StepError, Stream};
use serde::{Deserialize, Serialize};

use crate::matrix::Storage;
use crate::sparse::Sparse;
use crate::{Error, TransitionMatrix};

/// A chain with an alias table for each row. A move of probability 0 is never made, and the probability of any
/// other is right within about 1e-16.
#[derive(Clone, Debug)]
pub struct Simulator<'a> {
    states: usize,
    tables: Tables<'a>,
}

#[derive(Clone, Debug)]
enum Tables<'a> {
    Dense(AliasRows),
    Sparse(&'a Sparse, Vec<AliasTable>),
}

impl TransitionMatrix {
    /// Prepares for simulation, in time linear in the stored entries.
    ///
    /// ```
    /// let flip = markov::TransitionMatrix::new(ndarray::array![[0.0, 1.0], [1.0, 0.0]])?;
    /// let mut path = [0; 4];
    /// flip.simulator().fill(0, &mut path, &mut mc_core::Stream::new(1, 0))?;
    /// assert_eq!(path, [1, 0, 1, 0]);
    /// # Ok::<(), markov::Error>(())
    /// ```
    pub fn simulator(&self) -> Simulator<'_> {
        let tables = match &self.storage {
            Storage::Dense(values) => AliasRows::new(values.view()).map(Tables::Dense),
            Storage::Sparse(sparse) => (0..sparse.rows())
                .map(|from| AliasTable::new(sparse.parts(from).1))
                .collect::<Result<_, _>>()
                .map(|tables| Tables::Sparse(sparse, tables)),
        };
        Simulator {
            states: self.states(),
            tables: tables.expect("every row is a probability vector"),
        }
    }
}

impl Simulator<'_> {
    /// Fills `path` with the states that follow `start`.
    ///
    /// # Errors
    /// If `start` does not exist.
    pub fn fill(&self, start: usize, path: &mut [usize], rng: &mut Stream) -> Result<(), Error> {
        let (mut state, states) = (start, self.states);
        if state >= states {
            return Err(Error::NoState { state, states });
        }
        match &self.tables {
            Tables::Dense(rows) => path.fill_with(|| {
                state = rows.draw(state, rng);
                state
            }),
            Tables::Sparse(sparse, tables) => path.fill_with(|| {
                state = sparse.columns[sparse.starts[state] + tables[state].draw(rng)] as usize;
                state
            }),
        }
        Ok(())
    }
}

/// A step of a [`Simulator`] as a kernel for the common driver. Its one coordinate is the state's number.
///
/// ```
/// use mc_core::{Settings, Start};
/// let weather = markov::TransitionMatrix::new(ndarray::array![[0.9, 0.1], [0.5, 0.5]])?;
/// let draws = mc_core::sample(&weather.simulator(), markov::Walk, Start::at([0.0]), Settings::new(1))?;
/// assert!((draws.pooled("x[1]").unwrap().mean().unwrap() - 1.0 / 6.0).abs() < 0.05);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Walk;

impl Kernel<Simulator<'_>> for Walk {
    type State = [f64];

    fn start(&mut self, chain: &Simulator<'_>, state: &[f64]) -> Result<(), StepError> {
        StepError::check_dimension(Some(1), state.len())?;
        let (state, states) = (state[0], chain.states);
        if state.fract() == 0.0 && (0.0..states as f64).contains(&state) {
            return Ok(());
        }
        Err(StepError::Invalid(format!(
            "there is no state {state}: the chain has {states}, numbered from 0"
        )))
    }

    #[inline]
    fn step(
        &mut self,
        chain: &Simulator<'_>,
        state: &mut [f64],
        rng: &mut Stream,
    ) -> Result<Step, StepError> {
        StepError::check_dimension(Some(1), state.len())?;
        let mut next = [0];
        chain
            .fill(state[0] as usize, &mut next, rng)
            .map_err(|error| StepError::Invalid(error.to_string()))?;
        state[0] = next[0] as f64;
        Ok(Step::default())
    }
}
