//! Langevin steps under a metric that changes with the position.

use mc_core::{Resumable, StepError};

use super::{Dynamics, Inputs, dot};

/// The step -(h/2) M ∇U + (h T / 2) Γ + √(h T) A Z, for an inverse metric M(θ) = A Aᵀ.
///
/// The correction Γᵢ = Σⱼ ∂Mᵢⱼ / ∂θⱼ keeps the target invariant. Without it the chain lingers where M is
/// small however short its steps are, and the bias estimate, which sees only what depends on h, cannot tell.
///
/// ```
/// use langevin::{Exact, Riemannian, Unadjusted};
///
/// let dynamics = Riemannian::diagonal(|theta, inverse_metric, correction| {
///     inverse_metric[0] = 1.0 + theta[0] * theta[0];
///     correction[0] = 2.0 * theta[0];
/// });
/// let kernel = Unadjusted::new(dynamics, Exact, 0.01);
/// ```
#[derive(Clone, Debug)]
pub struct Riemannian<F> {
    geometry: F,
    dense: bool,
    entries: Vec<f64>,
}

impl<F: Fn(&[f64], &mut [f64], &mut [f64]) + Clone> Riemannian<F> {
    /// `geometry` takes θ and writes the diagonal of M, and Γ, into zeroed buffers.
    pub fn diagonal(geometry: F) -> Self {
        Self {
            geometry,
            dense: false,
            entries: Vec::new(),
        }
    }

    /// `geometry` takes θ and writes a square factor A of M, row by row, and Γ, into zeroed buffers.
    pub fn dense(geometry: F) -> Self {
        Self {
            dense: true,
            ..Self::diagonal(geometry)
        }
    }
}

impl<F: Fn(&[f64], &mut [f64], &mut [f64]) + Clone> Dynamics for Riemannian<F> {
    fn start(&mut self, dimension: usize) -> Result<usize, StepError> {
        self.entries
            .resize(dimension * if self.dense { dimension } else { 1 }, 0.0);
        Ok(dimension)
    }

    fn advance(&mut self, inputs: Inputs<'_>, displacement: &mut [f64]) {
        let Inputs {
            position,
            gradient,
            noise,
            pace,
        } = inputs;
        let (drift, spread) = (
            0.5 * pace.step_size,
            (pace.step_size * pace.temperature).sqrt(),
        );
        self.entries.fill(0.0);
        displacement.fill(0.0);
        (self.geometry)(position, &mut self.entries, displacement);
        displacement
            .iter_mut()
            .for_each(|change| *change *= drift * pace.temperature);
        if !self.dense {
            for (j, (change, m)) in displacement.iter_mut().zip(&self.entries).enumerate() {
                *change += spread * m.sqrt() * noise[j] - drift * m * gradient[j];
            }
            return;
        }
        let rows = self.entries.chunks_exact(position.len().max(1));
        mc_core::with_scratch(position.len(), |white| {
            white
                .iter_mut()
                .zip(noise)
                .for_each(|(sum, z)| *sum = spread * z);
            for (row, slope) in rows.clone().zip(gradient) {
                white
                    .iter_mut()
                    .zip(row)
                    .for_each(|(sum, a)| *sum -= drift * slope * a);
            }
            displacement
                .iter_mut()
                .zip(rows)
                .for_each(|(change, row)| *change += dot(row, white));
        });
    }

    fn reads_position(&self) -> bool {
        true
    }
}

impl<F> Resumable for Riemannian<F> {
    type Saved = ();

    fn save(&self) {}

    fn restore(&mut self, (): ()) {}
}
