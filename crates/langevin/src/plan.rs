//! Settings for SGLD, worked out from the normal approximation at the mode.
//!
//! In whitened coordinates let the Hessian have eigenvalues λ, and in its eigenvectors let the
//! gradient noise have covariance V. The chain is then an autoregression whose stationary covariance
//! is (δᵢⱼ + h Vᵢⱼ / 4) / ((λᵢ + λⱼ) / 2 - h λᵢ λⱼ / 4), against the target's δᵢⱼ / λᵢ.

use mc_core::{Bias, StepError, Stream};
use mcmc::{Metric, linalg::symmetric_eigen};
use ndarray::{Array1, Array2, ArrayView2, Axis};
use serde::{Deserialize, Serialize};

use crate::{Error, GradientEstimator, Laplace, Minibatch, Overdamped, Potential, Unadjusted};

/// The share of the tolerance that the predicted bias may take. The rest is a margin for a target
/// that is not quite normal.
const MARGIN: f64 = 0.25;
/// Pairs of gradients from which the noise is measured.
const NOISE_PROBES: usize = 200;

/// How a minibatch gradient is formed.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum GradientKind {
    /// The scaled sum over the batch.
    Plain,
    /// With control variates about the mode.
    #[default]
    ControlVariates,
}

/// What [`SgldPlan`] is told. It chooses whatever is absent.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SgldOptions {
    /// The step size h, in the whitened coordinates of the metric.
    pub step_size: Option<f64>,
    /// The rows in a batch.
    pub batch_size: Option<usize>,
    /// How gradients are formed.
    pub gradient: GradientKind,
    /// The preconditioner. The default is the inverse Hessian at the mode.
    pub metric: Option<Metric>,
    /// The share by which any sd may be too wide. The default is 0.1.
    pub tolerance: f64,
}

impl Default for SgldOptions {
    fn default() -> Self {
        Self {
            step_size: None,
            batch_size: None,
            gradient: GradientKind::default(),
            metric: None,
            tolerance: 0.1,
        }
    }
}

/// An SGLD kernel with its settings, and what is expected of it. The [crate docs](crate) have an
/// example.
#[derive(Clone, Debug)]
pub struct SgldPlan {
    /// The kernel to run.
    pub kernel: Unadjusted<Overdamped, Minibatch>,
    /// Its step size.
    pub step_size: f64,
    /// Its batch size.
    pub batch_size: usize,
    /// The steps in which the slowest direction forgets its past by a factor of e.
    pub relaxation_steps: u64,
    /// Row terms evaluated in planning.
    pub rows_visited: u64,
    tolerance: f64,
    /// Columns are the eigenvectors in the target's coordinates.
    axes: Array2<f64>,
    curvatures: Array1<f64>,
    noise: Array2<f64>,
}

impl SgldPlan {
    /// Measures the gradient noise near the mode, and picks the largest step at which no direction
    /// is predicted to be too wide by more than a quarter of the tolerance.
    ///
    /// # Errors
    /// If an option makes no sense, or the step size given is unstable at the mode.
    pub fn new<P: Potential + ?Sized>(
        potential: &P,
        laplace: &Laplace,
        options: &SgldOptions,
        seed: u64,
    ) -> Result<Self, Error> {
        let (dimension, rows) = (potential.dimension(), potential.rows());
        StepError::check_positive("tolerance", options.tolerance)?;
        let metric = options
            .metric
            .clone()
            .unwrap_or_else(|| laplace.metric.clone());
        StepError::check_dimension(metric.dimension(), dimension)?;
        let batch_size = options
            .batch_size
            .unwrap_or((4 * dimension).max(64))
            .min(rows.max(1));
        let (mut estimator, mut rows_visited) = (Minibatch::new(batch_size), 0);
        estimator.start(potential, &laplace.mode)?;
        if options.gradient == GradientKind::ControlVariates {
            estimator = estimator.with_control_variates(potential, &laplace.mode)?;
            rows_visited += rows as u64;
        }

        let factor = metric.factor(dimension);
        let white_hessian = factor.t().dot(&laplace.hessian).dot(&factor);
        let (curvatures, rotation) = symmetric_eigen(white_hessian.view()).ok_or(Error::NoMode)?;
        let axes = factor.dot(&rotation);

        let mut rng = Stream::substream(seed, 0, 0);
        let (mut probe, mut errors) = (estimator.clone(), Array2::zeros((NOISE_PROBES, dimension)));
        for mut error in errors.outer_iter_mut() {
            let (theta, mut gradient) = (laplace.draw(1.0, &mut rng), vec![0.0; dimension]);
            for sign in [1.0, -1.0] {
                rows_visited += probe
                    .estimate(potential, &theta, &mut gradient, &mut rng)
                    .rows;
                error.scaled_add(sign, &ndarray::aview1(&gradient));
            }
        }
        let errors = errors.dot(&axes);
        let noise = errors.t().dot(&errors) / (2 * NOISE_PROBES) as f64;

        let loudest = symmetric_eigen(noise.view()).ok_or(Error::NoMode)?.0[dimension - 1];
        let (flattest, steepest) = (curvatures[0], curvatures[dimension - 1]);
        // An sd is too wide by about h (λ + v) / 8.
        let chosen = (8.0 * MARGIN * options.tolerance).min(1.0) / (steepest + loudest);
        let step_size = options.step_size.unwrap_or(chosen);
        StepError::check_positive("step size", step_size)?;
        if step_size * steepest >= 4.0 * (1.0 - 1e-9) {
            return Err(Error::Unstable {
                step_size,
                limit: 4.0 / steepest,
            });
        }
        Ok(Self {
            kernel: Unadjusted::new(Overdamped, estimator, step_size).with_metric(metric),
            step_size,
            batch_size,
            relaxation_steps: (2.0 / (step_size * flattest)).ceil().max(1.0) as u64,
            rows_visited,
            tolerance: options.tolerance,
            axes,
            curvatures,
            noise,
        })
    }

    /// The predicted excess in the sds of the quantities `map` × θ, exact for a normal target. Pass
    /// the identity for the parameters themselves.
    ///
    /// # Panics
    /// If `map` does not have a column for each parameter.
    pub fn bias(&self, map: ArrayView2<'_, f64>) -> Bias {
        let (h, lambda) = (self.step_size, &self.curvatures);
        let stationary = Array2::from_shape_fn(self.noise.dim(), |(i, j)| {
            let source = f64::from(i == j) + h * self.noise[[i, j]] / 4.0;
            source / ((lambda[i] + lambda[j]) / 2.0 - h * lambda[i] * lambda[j] / 4.0)
        });
        let axes = map.dot(&self.axes);
        let sampled = (axes.dot(&stationary) * &axes).sum_axis(Axis(1));
        let exact = (&axes * &axes / lambda).sum_axis(Axis(1));
        let sd = (sampled / exact)
            .iter()
            .map(|ratio| ratio.sqrt() - 1.0)
            .collect();
        Bias {
            sd,
            mean: None,
            tolerance: self.tolerance,
        }
    }
}
