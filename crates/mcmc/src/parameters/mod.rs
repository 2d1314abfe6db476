//! Named, constrained parameters, and their map from the free coordinates that samplers move.

mod constraint;
mod correlation;

use std::collections::HashSet;
use std::ops::{Index, IndexMut, Range};

use mc_core::{Start, with_scratch};
use serde::{Deserialize, Serialize};

pub use constraint::Constraint;

/// Why a parameter cannot be declared, or cannot take a value.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum ParameterError {
    /// There is nothing to sample.
    #[error("there are no parameters; declare at least one")]
    Empty,
    /// A declaration or a value makes no sense.
    #[error("parameter {name:?}: {reason}")]
    Invalid {
        /// The parameter or derived quantity.
        name: String,
        /// What is wrong with it.
        reason: String,
    },
    /// A whole point has the wrong length.
    #[error("there are {found} values, but the parameters have {expected}")]
    Length {
        /// The length wanted.
        expected: usize,
        /// The length given.
        found: usize,
    },
}

impl ParameterError {
    pub(crate) fn invalid(name: &str, reason: impl Into<String>) -> Self {
        Self::Invalid {
            name: name.into(),
            reason: reason.into(),
        }
    }
}

/// Picks one parameter out of the values, or out of their gradient: `values[sigma]` is a number.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Scalar(usize);

/// Picks a vector parameter out of the values, or out of their gradient: `values[beta]` is a slice.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Vector(usize, usize);

impl<T> Index<Scalar> for [T] {
    type Output = T;

    fn index(&self, Scalar(at): Scalar) -> &T {
        &self[at]
    }
}

impl<T> IndexMut<Scalar> for [T] {
    fn index_mut(&mut self, Scalar(at): Scalar) -> &mut T {
        &mut self[at]
    }
}

impl<T> Index<Vector> for [T] {
    type Output = [T];

    fn index(&self, Vector(from, to): Vector) -> &[T] {
        &self[from..to]
    }
}

impl<T> IndexMut<Vector> for [T] {
    fn index_mut(&mut self, Vector(from, to): Vector) -> &mut [T] {
        &mut self[from..to]
    }
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Block {
    name: String,
    /// Absent for a scalar.
    length: Option<usize>,
    constraint: Constraint,
    /// Its places among the free coordinates and among the values.
    #[serde(skip)]
    free: Range<usize>,
    #[serde(skip)]
    values: Range<usize>,
}

impl Block {
    fn count(&self) -> usize {
        self.length.unwrap_or(1)
    }

    fn unconstrain(&self, values: &[f64]) -> Result<Vec<f64>, ParameterError> {
        let invalid = |reason: String| ParameterError::invalid(&self.name, reason);
        if values.len() != self.count() {
            return Err(invalid(format!(
                "its length is {}, not {}",
                self.count(),
                values.len()
            )));
        }
        self.constraint.unconstrain(values).ok_or_else(|| {
            invalid(format!(
                "{values:?} must be {}",
                self.constraint.requirement()
            ))
        })
    }
}

/// `name` for a scalar; `name[1]`, `name[2]`, ... for a vector.
pub(crate) fn column_names(name: &str, length: Option<usize>) -> Vec<String> {
    match length {
        Some(length) => (1..=length).map(|k| format!("{name}[{k}]")).collect(),
        None => vec![name.into()],
    }
}

/// A list of named parameters: a map from free coordinates u to constrained values x.
///
/// A density p(x) becomes p(x(u)) |dx/du|. [`Model`](crate::Model) does that for a whole target.
/// The methods on slices serve other kinds of target. They allocate nothing, and expect
/// [`dimension`](Self::dimension) free coordinates and [`value_count`](Self::value_count) values:
/// as with any index, a shorter slice panics.
///
/// ```
/// use mcmc::{Constraint, Parameters};
///
/// let mut parameters = Parameters::new();
/// let sigma = parameters.scalar("sigma", Constraint::Positive);
/// let shares = parameters.vector("shares", 4, Constraint::Simplex);
/// let values: &mut [f64] = &mut [0.0; 5];
/// parameters.constrain(&[0.0; 4], values);
/// assert_eq!(values[sigma], 1.0);
/// assert!((values[shares][3] - 0.25).abs() < 1e-15);
/// ```
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Unplaced")]
pub struct Parameters {
    blocks: Vec<Block>,
}

/// Parameters as they are stored, without their places.
#[derive(Deserialize)]
struct Unplaced {
    blocks: Vec<Block>,
}

impl From<Unplaced> for Parameters {
    fn from(stored: Unplaced) -> Self {
        let mut parameters = Self::new();
        for block in stored.blocks {
            parameters.push(block.name, block.length, block.constraint);
        }
        parameters
    }
}

impl Parameters {
    /// The most values in all.
    pub const MAX_VALUES: usize = 100_000_000;

    /// An empty list.
    pub fn new() -> Self {
        Self::default()
    }

    /// Declares one number.
    pub fn scalar(&mut self, name: impl Into<String>, constraint: Constraint) -> Scalar {
        Scalar(self.push(name.into(), None, constraint))
    }

    /// Declares `length` numbers, named `name[1]`, `name[2]`, ...
    pub fn vector(
        &mut self,
        name: impl Into<String>,
        length: usize,
        constraint: Constraint,
    ) -> Vector {
        let from = self.push(name.into(), Some(length), constraint);
        Vector(from, from.saturating_add(length))
    }

    fn push(&mut self, name: String, length: Option<usize>, constraint: Constraint) -> usize {
        let from = self.value_count();
        let (first_free, count) = (self.dimension(), length.unwrap_or(1));
        self.blocks.push(Block {
            name,
            length,
            constraint,
            free: first_free..first_free.saturating_add(constraint.dimension(count)),
            values: from..from.saturating_add(count),
        });
        from
    }

    /// Checks the declarations, as [`Model::new`](crate::Model::new) does.
    ///
    /// # Errors
    /// If there are no values or too many, a name is blank or repeated, bounds are out of order, or
    /// a simplex has fewer than 2 values.
    pub fn check(&self) -> Result<(), ParameterError> {
        let mut seen = HashSet::new();
        for (block, _, values) in self.placed() {
            let fault = if block.name.trim().is_empty() {
                Some("the name is blank".into())
            } else if !seen.insert(&block.name) {
                Some("the name is used twice".into())
            } else if values.end > Self::MAX_VALUES {
                Some(format!(
                    "there may be at most {} values in all",
                    Self::MAX_VALUES
                ))
            } else {
                block.constraint.fault(block.count())
            };
            if let Some(reason) = fault {
                return Err(ParameterError::invalid(&block.name, reason));
            }
        }
        match self.dimension() {
            0 => Err(ParameterError::Empty),
            _ => Ok(()),
        }
    }

    /// Each block with its places among the free coordinates and among the values.
    fn placed(&self) -> impl Iterator<Item = (&Block, Range<usize>, Range<usize>)> {
        (self.blocks.iter()).map(|block| (block, block.free.clone(), block.values.clone()))
    }

    /// The free coordinates of each parameter.
    pub(crate) fn free_ranges(&self) -> impl Iterator<Item = Range<usize>> {
        self.placed().map(|(_, free, _)| free)
    }

    /// The number of free coordinates. A simplex and a correlation factor have fewer than they have values.
    #[inline]
    pub fn dimension(&self) -> usize {
        self.blocks.last().map_or(0, |last| last.free.end)
    }

    /// The number of constrained values.
    #[inline]
    pub fn value_count(&self) -> usize {
        self.blocks.last().map_or(0, |last| last.values.end)
    }

    /// The name of each value.
    pub fn names(&self) -> Vec<String> {
        let names = |block: &Block| column_names(&block.name, block.length);
        self.blocks.iter().flat_map(names).collect()
    }

    /// For each free coordinate, the name of the first value that it moves.
    pub(crate) fn free_names(&self) -> Vec<String> {
        self.placed()
            .flat_map(|(block, free, _)| {
                column_names(&block.name, block.length.map(|_| free.len()))
            })
            .collect()
    }

    /// Overwrites `values` with x(`free`).
    #[inline]
    pub fn constrain(&self, free: &[f64], values: &mut [f64]) {
        for (block, from, to) in self.placed() {
            block.constraint.constrain(&free[from], &mut values[to]);
        }
    }

    /// Lends x(`free`) to `work`.
    pub fn with_values<R>(&self, free: &[f64], work: impl FnOnce(&[f64]) -> R) -> R {
        with_scratch(self.value_count(), |values| {
            self.constrain(free, values);
            work(values)
        })
    }

    /// log |dx/du| at `free`.
    pub fn log_jacobian(&self, free: &[f64]) -> f64 {
        self.placed()
            .map(|(block, at, _)| block.constraint.log_jacobian(&free[at]))
            .sum()
    }

    /// Overwrites `gradient` with that of log p(x(u)) + log |dx/du| at u = `free`, given the `values`
    /// x(u) and the `slopes` of log p by them.
    ///
    /// The Jacobian's term is included once. So for a sum of terms, such as a minibatch, add up
    /// their slopes first and pull back the total.
    pub fn pull_back(&self, free: &[f64], values: &[f64], slopes: &[f64], gradient: &mut [f64]) {
        self.write_pulled_back(free, values, slopes, 1.0, gradient);
    }

    /// The same with the Jacobian's term times `jacobian`, which it also returns.
    #[inline]
    pub(crate) fn write_pulled_back(
        &self,
        free: &[f64],
        values: &[f64],
        slopes: &[f64],
        jacobian: f64,
        gradient: &mut [f64],
    ) -> f64 {
        let mut sum = 0.0;
        for (block, u, x) in self.placed() {
            sum += (block.constraint).pull_back(
                &free[u.clone()],
                &values[x.clone()],
                &slopes[x],
                jacobian,
                &mut gradient[u],
            );
        }
        jacobian * sum
    }

    /// Adds the `slopes`, pulled back, and `jacobian` times the gradient of log |dx/du|.
    pub(crate) fn add_pulled_back(
        &self,
        free: &[f64],
        values: &[f64],
        slopes: &[f64],
        jacobian: f64,
        gradient: &mut [f64],
    ) {
        for (block, u, x) in self.placed() {
            let (values, slopes) = (&values[x.clone()], &slopes[x]);
            (block.constraint).add_pulled_back(
                &free[u.clone()],
                values,
                slopes,
                jacobian,
                &mut gradient[u],
            );
        }
    }

    /// The free coordinates of `values`: the inverse of [`constrain`](Self::constrain).
    ///
    /// # Errors
    /// As [`check`](Self::check), and if the length is wrong or a value is not strictly inside its set.
    pub fn unconstrain(&self, values: &[f64]) -> Result<Vec<f64>, ParameterError> {
        self.check()?;
        let (expected, found) = (self.value_count(), values.len());
        if expected != found {
            return Err(ParameterError::Length { expected, found });
        }
        let mut free = Vec::new();
        for (block, _, at) in self.placed() {
            free.extend(block.unconstrain(&values[at])?);
        }
        Ok(free)
    }

    /// Starts every chain with the `given` parameters at these constrained values. The others are
    /// dispersed, as by [`Start::dispersed`].
    ///
    /// # Errors
    /// As [`unconstrain`](Self::unconstrain), and if a name is unknown or repeated.
    pub fn start(&self, given: &[(&str, &[f64])]) -> Result<Start<'static>, ParameterError> {
        self.check()?;
        let (mut fixed, mut seen) = (vec![None; self.dimension()], HashSet::new());
        for &(name, values) in given {
            let found = self.placed().find(|(block, ..)| block.name == name);
            let (block, at, _) =
                found.ok_or_else(|| ParameterError::invalid(name, "it was not declared"))?;
            if !seen.insert(name) {
                return Err(ParameterError::invalid(name, "it has two starting values"));
            }
            fixed.splice(at, block.unconstrain(values)?.into_iter().map(Some));
        }
        Ok(Start::random(move |rng| {
            let pick = |u: &Option<f64>| u.unwrap_or_else(|| rng.near_zero());
            fixed.iter().map(pick).collect::<Vec<f64>>()
        }))
    }
}
