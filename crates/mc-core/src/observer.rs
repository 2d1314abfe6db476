//! What happens to each kept draw: stored, reduced, or handed to a closure.

use std::sync::Arc;

use ndarray::{Array2, ArrayView2};
use serde::{Serialize, de::DeserializeOwned};

use crate::{Draws, DrawsError, Potential, Resumable, Statistic, Step};

/// Sees each kept draw of one chain. The driver clones it for every chain.
///
/// A closure `|state: &[f64], step: &Step| { .. }` is one. To reduce draws to a value that can be
/// read afterwards or checkpointed, use [`Fold`]; to keep them, [`Recorder`].
pub trait Observer<S: ?Sized> {
    /// Learns which fields of [`Step`] the kernel fills, before any draw.
    fn begin(&mut self, statistics: &[Statistic]) {
        let _ = statistics;
    }

    /// Sees a draw and the step that made it. With thinning, `step.divergent` tells whether any
    /// step since the last draw diverged.
    fn observe(&mut self, state: &S, step: &Step);
}

impl<S: ?Sized, F: FnMut(&S, &Step)> Observer<S> for F {
    #[inline]
    fn observe(&mut self, state: &S, step: &Step) {
        self(state, step);
    }
}

/// Reduces a chain's draws to one value, so that they need not be stored.
#[derive(Clone, Debug)]
pub struct Fold<A, F> {
    /// The value so far.
    pub value: A,
    update: F,
}

impl<A, F> Fold<A, F> {
    /// Starts from `value` and calls `update` on it with each draw. [`Run`](crate::Run) has an
    /// example.
    pub fn new<S: ?Sized>(value: A, update: F) -> Self
    where
        F: Fn(&mut A, &S),
    {
        Self { value, update }
    }
}

impl<S: ?Sized, A, F: Fn(&mut A, &S)> Observer<S> for Fold<A, F> {
    #[inline]
    fn observe(&mut self, state: &S, _: &Step) {
        (self.update)(&mut self.value, state);
    }
}

impl<A: Clone + Serialize + DeserializeOwned, F> Resumable for Fold<A, F> {
    type Saved = A;

    fn save(&self) -> A {
        self.value.clone()
    }

    fn restore(&mut self, saved: A) {
        self.value = saved;
    }
}

type Derive<'a, S> = dyn Fn(&S, &mut [f64]) + Send + Sync + 'a;

/// Stores named quantities of each draw, and the kernel's statistics, to become [`Draws`].
pub struct Recorder<'a, S: ?Sized = [f64]> {
    names: Arc<[String]>,
    derive: Arc<Derive<'a, S>>,
    statistics: Vec<Statistic>,
    draws: usize,
    values: Vec<f64>,
    statistic_values: Vec<f64>,
}

impl<'a> Recorder<'a> {
    /// Stores what `potential` [records](Potential::record), under its names.
    pub fn of(potential: &'a dyn Potential) -> Self {
        Self::derived(potential.names(), |theta: &[f64], row| {
            potential.record(theta, row)
        })
    }

    /// Stores the first coordinates of a vector state, one for each of `names`. A name beyond the
    /// last coordinate gets NaN.
    pub fn named(names: impl IntoIterator<Item: Into<String>>) -> Self {
        Self::derived(names, |state: &[f64], row| {
            let shared = state.len().min(row.len());
            row[..shared].copy_from_slice(&state[..shared]);
        })
    }
}

impl<'a, S: ?Sized> Recorder<'a, S> {
    /// Stores what `derive` writes for each state, one number for each of `names`: a lattice's
    /// energy, say, or parameters in other units.
    pub fn derived(
        names: impl IntoIterator<Item: Into<String>>,
        derive: impl Fn(&S, &mut [f64]) + Send + Sync + 'a,
    ) -> Self {
        Self {
            names: names.into_iter().map(Into::into).collect(),
            derive: Arc::new(derive),
            statistics: Vec::new(),
            draws: 0,
            values: Vec::new(),
            statistic_values: Vec::new(),
        }
    }

    /// The draws so far, as draws by quantities, without a copy.
    pub fn values(&self) -> ArrayView2<'_, f64> {
        ArrayView2::from_shape((self.draws, self.names.len()), &self.values)
            .expect("every draw adds one full row")
    }

    pub(crate) fn gather(recorders: Vec<Self>) -> Result<Draws, DrawsError> {
        let first = recorders.first().ok_or(DrawsError::NoChains)?;
        let (names, statistics) = (first.names.to_vec(), first.statistics.clone());
        let table = |rows, columns, values| {
            Array2::from_shape_vec((rows, columns), values).expect("every draw adds one full row")
        };
        let (values, statistic_values) = recorders
            .into_iter()
            .map(|chain| {
                let values = table(chain.draws, names.len(), chain.values);
                (
                    values,
                    table(chain.draws, statistics.len(), chain.statistic_values),
                )
            })
            .unzip();
        Draws::new(names, values)?.with_statistics(
            statistics.into_iter().map(Statistic::name),
            statistic_values,
        )
    }
}

impl<S: ?Sized> Clone for Recorder<'_, S> {
    fn clone(&self) -> Self {
        Self {
            names: self.names.clone(),
            derive: self.derive.clone(),
            statistics: self.statistics.clone(),
            draws: self.draws,
            values: self.values.clone(),
            statistic_values: self.statistic_values.clone(),
        }
    }
}

impl<S: ?Sized> Observer<S> for Recorder<'_, S> {
    fn begin(&mut self, statistics: &[Statistic]) {
        self.statistics = statistics.to_vec();
    }

    fn observe(&mut self, state: &S, step: &Step) {
        let end = self.values.len();
        self.values.resize(end + self.names.len(), f64::NAN);
        (self.derive)(state, &mut self.values[end..]);
        self.statistic_values
            .extend(self.statistics.iter().map(|statistic| statistic.of(step)));
        self.draws += 1;
    }
}

impl<S: ?Sized> Resumable for Recorder<'_, S> {
    type Saved = (usize, Vec<f64>, Vec<f64>);

    fn save(&self) -> Self::Saved {
        (
            self.draws,
            self.values.clone(),
            self.statistic_values.clone(),
        )
    }

    fn restore(&mut self, saved: Self::Saved) {
        (self.draws, self.values, self.statistic_values) = saved;
    }
}
