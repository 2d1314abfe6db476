//! Split Hamiltonian Monte Carlo (Shahbaba, Lan, Johnson and Neal 2014) on a surrogate.
//!
//! The surrogate's own normal approximation is followed exactly, as a rotation, and only what the heavy rows add to it
//! gives kicks. With no heavy rows, a quarter turn is an independent draw.

use std::f64::consts::FRAC_PI_2;

use mc_core::simd::inner_product;
use mc_core::{Gradient, Stream, with_scratch};
use mcmc::Metric;
use mcmc::linalg::Cholesky;
use ndarray::{Array1, ArrayView2, aview1};

use super::Surrogate;

/// Coordinates z in which a normal law is standard: θ = centre + A z.
pub(super) struct Whitening {
    centre: Vec<f64>,
    /// A, and its inverse.
    color: Metric,
    whiten: Metric,
}

impl Whitening {
    /// For the law with this `precision`, whose potential has the `slope` at `point`. Absent unless it is proper.
    pub(super) fn new(
        point: &[f64],
        slope: Option<&Array1<f64>>,
        precision: ArrayView2<'_, f64>,
    ) -> Option<Self> {
        let factor = Cholesky::new(precision)?;
        let centre = slope.map_or(point.to_vec(), |slope| {
            (&aview1(point) - factor.solve(slope.view())).to_vec()
        });
        Some(Self {
            centre,
            color: Metric::from_factor(factor.inverse_lower().reversed_axes()).ok()?,
            whiten: Metric::from_factor(factor.lower().t().to_owned()).ok()?,
        })
    }

    /// Aᵀ, which is lower triangular.
    pub(super) fn directions(&self) -> ndarray::Array2<f64> {
        self.color
            .factor(self.centre.len())
            .t()
            .as_standard_layout()
            .into_owned()
    }

    pub(super) fn to_white(&self, theta: &[f64], z: &mut [f64]) {
        with_scratch(z.len(), |offset| {
            for ((offset, theta), centre) in offset.iter_mut().zip(theta).zip(&self.centre) {
                *offset = theta - centre;
            }
            self.whiten.color(offset, z);
        });
    }

    pub(super) fn to_theta(&self, z: &[f64], theta: &mut [f64]) {
        self.color.color(z, theta);
        mc_core::simd::accumulate(theta, &self.centre);
    }

    /// One transition of `theta` that is reversible for `surrogate`: `reach` times a quarter turn, in so many `steps`.
    /// With none, the surrogate must be this normal law itself. Returns the chance with which it moved.
    pub(super) fn turn(
        &self,
        surrogate: &Surrogate<'_>,
        theta: &mut [f64],
        reach: f64,
        steps: u32,
        rng: &mut Stream,
    ) -> f64 {
        let size = theta.len();
        with_scratch(5 * size, |scratch| {
            let mut parts = scratch.chunks_exact_mut(size);
            let [z, momentum, place, gradient, force] =
                std::array::from_fn(|_| parts.next().expect("there are five"));
            self.to_white(theta, z);
            rng.fill_normal(momentum);
            // A fixed angle could keep step with the period of a direction that the approximation misjudges.
            let jitter = if steps > 1 {
                0.8 + 0.4 * rng.uniform()
            } else {
                1.0
            };
            let angle = FRAC_PI_2 * reach * jitter / f64::from(steps.max(1));
            let rotate = |z: &mut [f64], momentum: &mut [f64]| {
                let (sin, cos) = angle.sin_cos();
                for (z, p) in z.iter_mut().zip(momentum) {
                    (*z, *p) = (cos * *z + sin * *p, cos * *p - sin * *z);
                }
            };
            if steps == 0 {
                rotate(z, momentum);
                self.to_theta(z, theta);
                return 1.0;
            }
            // Gives the momentum `share` of a kick, and returns the surrogate's potential.
            let mut kick = |place: &[f64], z: &[f64], momentum: &mut [f64], share: f64| {
                let log_density = surrogate.log_density_and_gradient(place, gradient);
                self.color.whiten_gradient(gradient, force);
                for ((p, force), z) in momentum.iter_mut().zip(&*force).zip(z) {
                    *p += share * angle * (force + z);
                }
                -log_density
            };
            let before = 0.5 * inner_product(momentum, momentum) + kick(theta, z, momentum, 0.5);
            let mut potential = 0.0;
            for step in 1..=steps {
                rotate(z, momentum);
                self.to_theta(z, place);
                potential = kick(place, z, momentum, if step == steps { 0.5 } else { 1.0 });
            }
            let log_ratio = before - potential - 0.5 * inner_product(momentum, momentum);
            if log_ratio > -rng.exponential() {
                theta.copy_from_slice(place);
            }
            if log_ratio.is_nan() {
                0.0
            } else {
                log_ratio.min(0.0).exp()
            }
        })
    }
}
