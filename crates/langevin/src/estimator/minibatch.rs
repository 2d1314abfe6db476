//! Gradients from a few rows.

use std::sync::Arc;

use mc_core::{AliasTable, Resumable, Step, StepError, Stream};
use serde::{Deserialize, Serialize};

use super::{GradientEstimator, Selection, selection::Picker};
use crate::{Batch, Posterior, Potential};

/// The rows that are asked for when a batch is picked, and again when it is used. More at once only stall the processor.
const EARLY_HINTS: usize = 16;

/// Estimates ∇U from n of the N rows, each weighted by w = 1 / (n × its probability).
///
/// | Kind | Estimate | Variance in the posterior's bulk, whitened |
/// |---|---|---|
/// | Plain | ∇U₀(θ) + Σ w ∇Uᵢ(θ) | about N / n |
/// | With control variates | ∇U₀(θ) + Σ_all ∇Uᵢ(θ̂) + Σ w (∇Uᵢ(θ) - ∇Uᵢ(θ̂)) | about d / n, but far more along a rare feature |
/// | The same, with rows picked by importance | | about d / n in every direction |
///
/// So with control variates about a centre θ̂ near the mode, a step's cost and bias do not depend on N.
#[derive(Clone, Debug)]
pub struct Minibatch {
    size: usize,
    /// The batches between moves of the centre, if it moves.
    period: Option<u64>,
    /// Shared between chains, and left out of checkpoints, as it is as long as the data.
    preference: Option<Arc<Preference>>,
    /// How many quantities the potential records, once that is known.
    recorded: Option<usize>,
    /// Whether only the first of the picked rows have been asked for.
    is_partly_hinted: bool,
    state: BatchState,
}

#[derive(Debug)]
struct Preference {
    table: AliasTable,
    inverse_probabilities: Vec<f64>,
}

/// What changes in a [`Minibatch`] as it runs.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct BatchState {
    picker: Picker,
    anchor: Option<Anchor>,
    /// The present batch. It is picked at the end of the step before, so that its rows can be on their
    /// way from memory while that step finishes.
    rows: Vec<usize>,
    weights: Vec<f64>,
    picked: bool,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Anchor {
    centre: Vec<f64>,
    /// Σ ∇Uᵢ(centre) over all rows.
    row_sum: Vec<f64>,
    /// The batches since the centre was set. Absent until it is.
    age: Option<u64>,
}

impl Anchor {
    fn unset(dimension: usize) -> Self {
        Self {
            centre: vec![0.0; dimension],
            row_sum: vec![0.0; dimension],
            age: None,
        }
    }

    /// Returns the rows visited.
    fn move_to(&mut self, potential: &dyn Potential, centre: &[f64]) -> u64 {
        self.centre.copy_from_slice(centre);
        self.row_sum.fill(0.0);
        Posterior(potential).add_rows(centre, &mut self.row_sum);
        self.age = Some(0);
        potential.rows() as u64
    }
}

impl Minibatch {
    /// Plain estimates from `size` rows, drawn with replacement. A `size` of all rows or more gives
    /// the exact gradient.
    pub fn new(size: usize) -> Self {
        Self {
            size,
            period: None,
            preference: None,
            recorded: None,
            is_partly_hinted: false,
            state: BatchState::default(),
        }
    }

    /// The same kind of estimate from `size` rows.
    pub fn with_size(self, size: usize) -> Self {
        Self {
            size,
            state: BatchState {
                picked: false,
                ..self.state
            },
            ..self
        }
    }

    /// Sets how rows of equal probability are picked.
    pub fn with_selection(mut self, selection: Selection) -> Self {
        self.state.picker.selection = selection;
        self.state.picked = false;
        Self {
            preference: None,
            ..self
        }
    }

    /// Picks rows with replacement in proportion to `importance`, such as
    /// [`Laplace::row_importance`](crate::Laplace::row_importance).
    ///
    /// # Errors
    /// Unless every row's importance is positive and finite: a row that is never picked would bias the
    /// estimate.
    pub fn with_importance(self, mut importance: Vec<f64>) -> Result<Self, StepError> {
        if let Some(&size) = importance
            .iter()
            .find(|size| !(size.is_finite() && **size > 0.0))
        {
            StepError::check_positive("importance of every row", size)?;
        }
        let table =
            AliasTable::new(&importance).map_err(|cause| StepError::Invalid(cause.to_string()))?;
        let total: f64 = importance.iter().sum();
        importance.iter_mut().for_each(|size| *size = total / *size);
        Ok(Self {
            preference: Some(Arc::new(Preference {
                table,
                inverse_probabilities: importance,
            })),
            ..self
        })
    }

    /// Adds control variates about `centre`, at the cost of one pass over `potential` now. The
    /// estimator then suits that potential alone.
    ///
    /// # Errors
    /// If `centre` has the wrong length, or the gradient there is not finite.
    pub fn with_control_variates(
        mut self,
        potential: &dyn Potential,
        centre: &[f64],
    ) -> Result<Self, StepError> {
        StepError::check_dimension(Some(potential.dimension()), centre.len())?;
        let mut anchor = Anchor::unset(centre.len());
        anchor.move_to(potential, centre);
        StepError::check_start("gradient", &anchor.row_sum)?;
        self.state.anchor = Some(anchor);
        Ok(self)
    }

    /// Stochastic variance-reduced gradients (SVRG): control variates whose centre moves to the chain's
    /// position every `period` batches, for one pass over the data each time. They need no mode. A period
    /// of about N / n spends a third of the work on those passes.
    pub fn with_moving_centre(self, period: u64) -> Self {
        Self {
            period: Some(period),
            ..self
        }
    }

    /// The probability that one pick among `all` rows is `row`.
    pub(crate) fn chance(&self, row: usize, all: usize) -> f64 {
        (self.preference.as_ref())
            .map_or(all as f64, |preference| {
                preference.inverse_probabilities[row]
            })
            .recip()
    }

    #[inline]
    fn pick(&mut self, all: usize, rng: &mut Stream) {
        let BatchState {
            picker,
            rows,
            weights,
            picked,
            ..
        } = &mut self.state;
        *picked = true;
        let Some(preference) = &self.preference else {
            return picker.pick(all, rows, rng);
        };
        // Two loops, so that the misses of the first do not wait on those of the second.
        rows.iter_mut()
            .for_each(|row| *row = preference.table.draw(rng));
        let share = (self.size as f64).recip();
        weights
            .iter_mut()
            .zip(rows)
            .for_each(|(weight, row)| *weight = share * preference.inverse_probabilities[*row]);
    }
}

impl<P: Potential + ?Sized> GradientEstimator<P> for Minibatch {
    fn start(&mut self, potential: &P, theta: &[f64]) -> Result<(), StepError> {
        self.recorded.get_or_insert_with(|| potential.names().len());
        let (all, state) = (potential.rows(), &mut self.state);
        StepError::check_dimension(Some(potential.dimension()), theta.len())?;
        StepError::check_dimension(
            state.anchor.as_ref().map(|anchor| anchor.centre.len()),
            theta.len(),
        )?;
        StepError::check_positive("batch size", self.size as f64)?;
        if let Some(period) = self.period {
            StepError::check_positive("period of the centre", period as f64)?;
            state
                .anchor
                .get_or_insert_with(|| Anchor::unset(theta.len()));
        }
        if self
            .preference
            .as_ref()
            .is_some_and(|preference| preference.inverse_probabilities.len() != all)
        {
            return Err(StepError::Invalid(format!(
                "there must be an importance for each of the {all} rows"
            )));
        }
        if self.size < all && !state.picked {
            state.picker.start(all);
            state.rows.resize(self.size, 0);
            state.weights = vec![all as f64 / self.size as f64; self.size];
        }
        mc_core::with_scratch(theta.len(), |gradient| {
            potential.add_prior(theta, gradient);
            potential.add_range(theta, 0..self.size.min(all), gradient);
            StepError::check_start("gradient", gradient)
        })
    }

    #[inline]
    fn estimate(
        &mut self,
        potential: &P,
        theta: &[f64],
        gradient: &mut [f64],
        rng: &mut Stream,
    ) -> Step {
        let all = potential.rows();
        if self.size >= all {
            Posterior(potential.as_potential()).evaluate(theta, gradient);
            return Step {
                rows: all as u64,
                ..Step::default()
            };
        }
        if !self.state.picked {
            self.pick(all, rng);
        }
        if std::mem::take(&mut self.is_partly_hinted) {
            potential.prefetch(
                &self.state.rows[self.size.min(EARLY_HINTS)..self.size.min(2 * EARLY_HINTS)],
            );
        }
        let batch = Batch {
            rows: &self.state.rows,
            weights: &self.state.weights,
        };
        gradient.fill(0.0);
        potential.add_prior(theta, gradient);
        let mut rows = self.size as u64;
        if let Some(anchor) = &mut self.state.anchor {
            if anchor.age.is_none() {
                rows += anchor.move_to(potential.as_potential(), theta);
            }
            potential.add_batch_change(theta, &anchor.centre, batch, gradient);
            gradient
                .iter_mut()
                .zip(&anchor.row_sum)
                .for_each(|(sum, part)| *sum += part);
            rows += self.size as u64;
        } else {
            potential.add_batch(theta, batch, gradient);
        }
        Step {
            rows,
            ..Step::default()
        }
    }

    fn report(&self, potential: &P, theta: &[f64], out: &mut Vec<f64>) {
        out.resize(self.recorded.unwrap_or(theta.len()), 0.0);
        potential.record(theta, out);
    }

    #[inline]
    fn next_batch(&mut self, potential: &P, theta: &[f64], rng: &mut Stream) -> Step {
        let mut cost = Step::default();
        if self.size < potential.rows() {
            if let (Some(period), Some(anchor)) = (self.period, &mut self.state.anchor) {
                anchor.age = anchor.age.map(|age| age + 1);
                if anchor.age >= Some(period) {
                    cost.rows = anchor.move_to(potential.as_potential(), theta);
                }
            }
            self.pick(potential.rows(), rng);
            potential.prefetch(&self.state.rows[..self.size.min(EARLY_HINTS)]);
            self.is_partly_hinted = true;
        }
        cost
    }
}

impl Resumable for Minibatch {
    type Saved = BatchState;

    fn save(&self) -> BatchState {
        self.state.clone()
    }

    fn restore(&mut self, saved: BatchState) {
        // The saved weights are for the saved size, which a plan made again need not repeat.
        if !saved.rows.is_empty() {
            self.size = saved.rows.len();
        }
        self.state = saved;
    }
}
