//! Gradients from a few rows.

use mc_core::{Step, StepError, Stream};
use serde::{Deserialize, Serialize};

use super::{GradientEstimator, Selection, selection::Picker};
use crate::{Batch, Posterior, Potential};

/// Estimates ∇U from n of the N rows.
///
/// | Kind | Estimate | Variance in the posterior's bulk |
/// |---|---|---|
/// | Plain | ∇U₀(θ) + (N/n) Σ ∇Uᵢ(θ) | grows as N² / n |
/// | With control variates | ∇U₀(θ) + Σ_all ∇Uᵢ(θ̂) + (N/n) Σ (∇Uᵢ(θ) - ∇Uᵢ(θ̂)) | grows as N / n, as the curvature does |
///
/// So with control variates about a centre θ̂ near the mode, a step's cost and bias do not depend
/// on N.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Minibatch {
    size: usize,
    picker: Picker,
    anchor: Option<Anchor>,
    /// The batch of the next step. It is picked a step ahead, so its rows can be on their way from
    /// memory while the present step finishes.
    rows: Vec<usize>,
    picked: bool,
    weights: Vec<f64>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct Anchor {
    centre: Vec<f64>,
    /// Σ ∇Uᵢ(centre) over all rows.
    row_sum: Vec<f64>,
}

impl Minibatch {
    /// Plain estimates from `size` rows, drawn with replacement. A `size` of all rows or more gives
    /// the exact gradient.
    pub fn new(size: usize) -> Self {
        let (picker, rows, weights) = Default::default();
        Self {
            size,
            picker,
            anchor: None,
            rows,
            picked: false,
            weights,
        }
    }

    /// Sets how rows are picked.
    pub fn with_selection(mut self, selection: Selection) -> Self {
        self.picker.selection = selection;
        self
    }

    /// Adds control variates about `centre`, at the cost of one pass over `potential` now. The
    /// estimator then suits that potential alone.
    ///
    /// # Errors
    /// If `centre` has the wrong length, or the gradient there is not finite.
    pub fn with_control_variates(
        self,
        potential: &(impl Potential + ?Sized),
        centre: &[f64],
    ) -> Result<Self, StepError> {
        StepError::check_dimension(Some(potential.dimension()), centre.len())?;
        let mut row_sum = vec![0.0; centre.len()];
        Posterior(potential).add_rows(centre, &mut row_sum);
        StepError::check_start("gradient", &row_sum)?;
        Ok(Self {
            anchor: Some(Anchor {
                centre: centre.to_vec(),
                row_sum,
            }),
            ..self
        })
    }

    /// The rows in a batch.
    pub fn size(&self) -> usize {
        self.size
    }
}

impl<P: Potential + ?Sized> GradientEstimator<P> for Minibatch {
    fn start(&mut self, potential: &P, theta: &[f64]) -> Result<(), StepError> {
        StepError::check_dimension(Some(potential.dimension()), theta.len())?;
        StepError::check_dimension(
            self.anchor.as_ref().map(|anchor| anchor.centre.len()),
            theta.len(),
        )?;
        StepError::check_positive("batch size", self.size as f64)?;
        if self.size < potential.rows() {
            self.picker.start(potential.rows());
            self.rows.resize(self.size, 0);
            self.weights.clear();
            self.weights
                .resize(self.size, potential.rows() as f64 / self.size as f64);
        }
        mc_core::with_scratch(theta.len(), |gradient| {
            potential.add_prior(theta, gradient);
            potential.add_range(theta, 0..self.size.min(potential.rows()), gradient);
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
            Posterior(potential).potential(theta, gradient);
            return Step {
                rows: all as u64,
                ..Step::default()
            };
        }
        if !std::mem::replace(&mut self.picked, true) {
            self.picker.pick(all, &mut self.rows, rng);
        }
        let batch = Batch {
            rows: &self.rows,
            weights: &self.weights,
        };
        gradient.fill(0.0);
        let passes = if let Some(anchor) = &self.anchor {
            potential.add_batch_change(theta, &anchor.centre, batch, gradient);
            gradient
                .iter_mut()
                .zip(&anchor.row_sum)
                .for_each(|(sum, part)| *sum += part);
            2
        } else {
            potential.add_batch(theta, batch, gradient);
            1
        };
        self.picker.pick(all, &mut self.rows, rng);
        potential.prefetch(&self.rows);
        potential.add_prior(theta, gradient);
        Step {
            rows: passes * self.size as u64,
            ..Step::default()
        }
    }
}
