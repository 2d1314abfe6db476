//! The mode of a potential, and the curvature there.

mod curvature;
mod descent;

use mc_core::{Start, StepError, Stream};
use mcmc::Metric;
use ndarray::{Array1, Array2};

use crate::{Error, Posterior, Potential};
use descent::{Point, descend};

/// The search ends this many sds from the mode.
const TOLERANCE: f64 = 1e-3;
const MAX_HESSIANS: usize = 50;

/// The normal approximation N(mode, H⁻¹), with H the Hessian of U at its minimum.
///
/// Samplers take from it a centre for control variates, a preconditioner and starting points. It is
/// not itself an answer: on a skewed posterior its mean can be off by a good part of an sd.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Laplace {
    /// Where U is least.
    pub mode: Vec<f64>,
    /// ∇²U at the mode.
    pub hessian: Array2<f64>,
    /// The metric with A Aᵀ = H⁻¹.
    pub metric: Metric,
    /// Row terms evaluated in the search.
    pub rows_visited: u64,
}

impl Laplace {
    /// The most parameters for which the dense Hessian is formed.
    pub const MAX_DIMENSION: usize = 4000;

    /// Searches from `start` by L-BFGS, preconditioned by Hessians, so units do not matter. The
    /// [crate docs](crate) have an example.
    ///
    /// # Errors
    /// If `start` is unusable, there are too many parameters, or no proper minimum is found.
    pub fn find(potential: &(impl Potential + ?Sized), start: &[f64]) -> Result<Self, Error> {
        let _span = tracing::debug_span!("find_mode").entered();
        StepError::check_dimension(Some(potential.dimension()), start.len())?;
        if start.len() > Self::MAX_DIMENSION {
            let (found, most) = (start.len(), Self::MAX_DIMENSION);
            let message =
                format!("there are {found} parameters, but the mode finder takes at most {most}");
            return Err(StepError::Invalid(message).into());
        }
        let (mut gradient_passes, mut hessian_passes) = (0, 0);
        let mut evaluate = |theta: Vec<f64>| {
            gradient_passes += 1;
            let mut gradient = vec![0.0; theta.len()];
            Point {
                value: Posterior(potential).potential(&theta, &mut gradient),
                theta,
                gradient,
            }
        };
        let mut point = evaluate(start.to_vec());
        StepError::check_start("gradient", &point.gradient)?;
        let mut scales = vec![1e-2; start.len()];
        for _ in 0..MAX_HESSIANS {
            let (hessian, passes) = curvature::hessian(potential, &point.theta, &scales);
            hessian_passes += passes;
            for (scale, curvature) in scales.iter_mut().zip(hessian.diag()) {
                *scale = if curvature.is_normal() {
                    curvature.abs().sqrt().recip()
                } else {
                    *scale
                };
            }
            let proper = Metric::from_precision(hessian.view());
            let metric = proper
                .clone()
                .unwrap_or_else(|_| curvature::ridged_metric(&hessian));
            let white = point.white_gradient(&metric);
            if proper.is_ok() && white.dot(&white).sqrt() < TOLERANCE {
                if !turns_upward(&mut evaluate, &point, &metric) {
                    break;
                }
                let rows_visited = (gradient_passes + hessian_passes) * potential.rows() as u64;
                tracing::debug!(gradient_passes, hessian_passes, "found the mode");
                return Ok(Self {
                    mode: point.theta,
                    hessian,
                    metric,
                    rows_visited,
                });
            }
            // The dearer a Hessian is, the longer the search goes on without a new one.
            if !descend(
                &mut evaluate,
                &mut point,
                &metric,
                TOLERANCE / 4.0,
                12 + passes as usize,
            ) {
                break;
            }
        }
        Err(Error::NoMode)
    }

    /// A draw from the approximation, with its sds multiplied by `spread`.
    pub fn draw(&self, spread: f64, rng: &mut Stream) -> Vec<f64> {
        let (mut white, mut theta) = (self.mode.clone(), self.mode.clone());
        rng.fill_normal(&mut white);
        self.metric.color(&white, &mut theta);
        theta
            .iter_mut()
            .zip(&self.mode)
            .for_each(|(theta, mode)| *theta = mode + spread * *theta);
        theta
    }

    /// Starting points half again as spread out as the approximation, so that R-hat has something to
    /// see.
    pub fn start(&self) -> Start<'_> {
        Start::random(|rng| self.draw(1.5, rng))
    }

    /// The metric that scales each coordinate by 1 / √Hⱼⱼ and ignores correlations.
    pub fn diagonal_metric(&self) -> Metric {
        let scales: Vec<f64> = self
            .hessian
            .diag()
            .iter()
            .map(|entry| entry.sqrt().recip())
            .collect();
        Metric::diagonal(scales).unwrap_or_default()
    }
}

/// Whether U rises again just beyond `point`. Where it only levels off, as under a flat prior on
/// separated data, the curvature fades with the slope and any far point looks close to a mode.
fn turns_upward(
    evaluate: &mut impl FnMut(Vec<f64>) -> Point,
    point: &Point,
    metric: &Metric,
) -> bool {
    let mut downhill = |from: &Point, white: &Array1<f64>| {
        let mut change = vec![0.0; white.len()];
        metric.color(&white.to_vec(), &mut change);
        evaluate(from.theta.iter().zip(change).map(|(x, d)| x - d).collect())
    };
    // A Newton step settles the proper directions, so the slope that remains is along any other.
    let settled = downhill(point, &point.white_gradient(metric));
    let slope = settled.white_gradient(metric);
    let length = slope.dot(&slope).sqrt();
    if !length.is_normal() {
        return true;
    }
    let probe = slope * (10.0 * TOLERANCE / length);
    let descent = downhill(&settled, &probe)
        .white_gradient(metric)
        .dot(&probe);
    descent < 0.0 || descent.is_nan()
}
