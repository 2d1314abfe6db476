//! The Langevin diffusion, by Euler's scheme.

use serde::{Deserialize, Serialize};

use super::{Dynamics, Inputs};

/// The Langevin step -(h/2) ∇U + √(h T) Z.
///
/// On N(0, s²) with gradient noise of variance v, it is stable for h < 4 s², and its draws have
/// variance s² (T + h v / 4) / (1 - h / (4 s²)).
#[derive(Clone, Copy, Debug, Default, Serialize, Deserialize)]
pub struct Overdamped;

impl Dynamics for Overdamped {
    #[inline]
    fn advance(
        &mut self,
        Inputs {
            gradient,
            noise,
            pace,
            ..
        }: Inputs<'_>,
        displacement: &mut [f64],
    ) {
        let (drift, spread) = (
            0.5 * pace.step_size,
            (pace.step_size * pace.temperature).sqrt(),
        );
        for ((change, slope), z) in displacement.iter_mut().zip(gradient).zip(noise) {
            *change = spread * z - drift * slope;
        }
    }
}
