//! Stochastic differential equations dX = b(X, t) dt + σ(X, t) dW, by the Euler-Maruyama scheme
//!
//! X(t + h) = X(t) + b h + σ ΔW, with ΔW ~ N(0, h I).
//!
//! The error of a path falls as √h (strong order ½), and that of an expectation as h (weak order 1).
//!
//! ```
//! use langevin::sde::{BrownianPath, Diagonal, euler_maruyama};
//!
//! // Geometric Brownian motion, whose exact solution is exp((μ - σ²/2) t + σ W).
//! let growth = Diagonal::new(|x, _, b| b[0] = 0.5 * x[0], |x, _, sigma| sigma[0] = 0.3 * x[0]);
//! let noise = BrownianPath::draw(1, 0.0..1.0, 10_000, &mut mc_core::Stream::new(1, 0))?;
//! let path = euler_maruyama(&growth, &[1.0], &noise)?;
//! let exact = (0.5 - 0.045 + 0.3 * noise.values()[[10_000, 0]]).exp();
//! assert!((path[[10_000, 0]] - exact).abs() < 0.01);
//! # Ok::<(), langevin::Error>(())
//! ```

use std::ops::Range;

use mc_core::{Gradient, StepError, Stream};
use ndarray::{Array2, ArrayView2, Axis};

use crate::Error;

/// The most numbers in one Brownian path (16 GB).
const MAX_PATH_VALUES: usize = 1 << 31;

/// The coefficients of an Itô equation. [`Diagonal`] makes one of two closures.
pub trait Sde {
    /// The number of Brownian motions that drive a state of `dimension` coordinates.
    fn noise_dimension(&self, dimension: usize) -> usize {
        dimension
    }

    /// Checks that the equation can take a state of `dimension` coordinates.
    ///
    /// # Errors
    /// If it cannot.
    fn check(&self, dimension: usize) -> Result<(), StepError> {
        StepError::check_dimension(None, dimension)
    }

    /// Overwrites `out` with the drift b(x, t).
    fn drift(&self, x: &[f64], time: f64, out: &mut [f64]);

    /// Overwrites `out` with the matrix σ(x, t) times `increment`.
    fn diffuse(&self, x: &[f64], time: f64, increment: &[f64], out: &mut [f64]);
}

/// An equation in which each coordinate has its own Brownian motion, so σ is diagonal.
#[derive(Clone, Copy, Debug)]
pub struct Diagonal<B, S> {
    drift: B,
    diffusion: S,
}

impl<B: Fn(&[f64], f64, &mut [f64]), S: Fn(&[f64], f64, &mut [f64])> Diagonal<B, S> {
    /// Each closure takes (x, t, out). `drift` writes b, and `diffusion` the diagonal of σ.
    pub fn new(drift: B, diffusion: S) -> Self {
        Self { drift, diffusion }
    }
}

impl<B: Fn(&[f64], f64, &mut [f64]), S: Fn(&[f64], f64, &mut [f64])> Sde for Diagonal<B, S> {
    fn drift(&self, x: &[f64], time: f64, out: &mut [f64]) {
        (self.drift)(x, time, out);
    }

    fn diffuse(&self, x: &[f64], time: f64, increment: &[f64], out: &mut [f64]) {
        (self.diffusion)(x, time, out);
        out.iter_mut()
            .zip(increment)
            .for_each(|(sigma, noise)| *sigma *= noise);
    }
}

/// dX = ½ ∇log π(X) dt + dW, which leaves the target π invariant. [`ula`](crate::ula) is its
/// Euler-Maruyama scheme as a kernel.
///
/// ```
/// use langevin::sde::{BrownianPath, LangevinDiffusion, euler_maruyama};
///
/// // For N(0, 1) this is an Ornstein-Uhlenbeck process, which forgets its start as exp(-t/2).
/// let prior = |x: &[f64], gradient: &mut [f64]| {
///     gradient[0] += x[0];
///     0.5 * x[0] * x[0]
/// };
/// let normal = langevin::RowSum::new(1, 0, prior, |_, _, _, _| 0.0);
/// let diffusion = LangevinDiffusion(&langevin::Posterior(&normal));
/// let noise = BrownianPath::draw(1, 0.0..2.0, 1000, &mut mc_core::Stream::new(1, 0))?;
/// let gap = euler_maruyama(&diffusion, &[1.0], &noise)? - euler_maruyama(&diffusion, &[0.0], &noise)?;
/// assert!((gap[[1000, 0]] - (-1.0_f64).exp()).abs() < 1e-3);
/// # Ok::<(), langevin::Error>(())
/// ```
#[derive(Debug)]
pub struct LangevinDiffusion<'a, T: ?Sized>(pub &'a T);

impl<T: Gradient + ?Sized> Sde for LangevinDiffusion<'_, T> {
    fn check(&self, dimension: usize) -> Result<(), StepError> {
        StepError::check_dimension(self.0.dimension(), dimension)
    }

    fn drift(&self, x: &[f64], _: f64, out: &mut [f64]) {
        self.0.log_density_and_gradient(x, out);
        out.iter_mut().for_each(|slope| *slope *= 0.5);
    }

    fn diffuse(&self, _: &[f64], _: f64, increment: &[f64], out: &mut [f64]) {
        out.copy_from_slice(increment);
    }
}

/// Brownian motion on an even grid of times, starting at 0.
#[derive(Clone, Debug, PartialEq)]
pub struct BrownianPath {
    start_time: f64,
    step_size: f64,
    values: Array2<f64>,
}

impl BrownianPath {
    /// Draws `dimension` independent motions over `times`, in `steps` equal steps.
    ///
    /// # Errors
    /// If a count is zero, `times` is empty or not finite, or the path would exceed 2³¹ numbers.
    pub fn draw(
        dimension: usize,
        times: Range<f64>,
        steps: usize,
        rng: &mut Stream,
    ) -> Result<Self, Error> {
        StepError::check_dimension(None, dimension)?;
        StepError::check_positive("number of steps", steps as f64)?;
        StepError::check_positive("length of time", times.end - times.start)?;
        if steps.saturating_mul(dimension) > MAX_PATH_VALUES {
            return Err(
                StepError::Invalid("a Brownian path may hold at most 2^31 numbers".into()).into(),
            );
        }
        let step_size = (times.end - times.start) / steps as f64;
        let increment = |(step, _)| {
            if step == 0 {
                0.0
            } else {
                step_size.sqrt() * rng.normal()
            }
        };
        let mut values = Array2::from_shape_fn((steps + 1, dimension), increment);
        values.accumulate_axis_inplace(Axis(0), |before, now| *now += before);
        Ok(Self {
            start_time: times.start,
            step_size,
            values,
        })
    }

    /// The same path seen at every `factor`-th time, to compare step sizes on the same noise.
    ///
    /// # Errors
    /// Unless `factor` divides the number of steps.
    pub fn coarsened(&self, factor: usize) -> Result<Self, Error> {
        let steps = self.values.nrows() - 1;
        if !steps.is_multiple_of(factor) {
            return Err(StepError::Invalid(format!(
                "{factor} does not divide the path's {steps} steps"
            ))
            .into());
        }
        let kept: Vec<usize> = (0..=steps).step_by(factor).collect();
        let values = self.values.select(Axis(0), &kept);
        Ok(Self {
            start_time: self.start_time,
            step_size: self.step_size * factor as f64,
            values,
        })
    }

    /// W at each time of the grid, as times by coordinates.
    pub fn values(&self) -> ArrayView2<'_, f64> {
        self.values.view()
    }
}

/// Solves `sde` from `start` along `noise`, and returns the state at each time of its grid.
///
/// # Errors
/// If the dimensions do not fit, or the path stops being finite.
pub fn euler_maruyama(
    sde: &impl Sde,
    start: &[f64],
    noise: &BrownianPath,
) -> Result<Array2<f64>, Error> {
    sde.check(start.len())?;
    StepError::check_dimension(Some(noise.values.ncols()), sde.noise_dimension(start.len()))?;
    StepError::check_start("state", start)?;
    let step_size = noise.step_size;
    let mut path = Array2::zeros((noise.values.nrows(), start.len()));
    let (mut x, mut drift, mut kick) = (start.to_vec(), start.to_vec(), start.to_vec());
    let mut increment = vec![0.0; noise.values.ncols()];
    for (step, mut row) in path.outer_iter_mut().enumerate() {
        if let Some(before) = step.checked_sub(1) {
            let time = noise.start_time + before as f64 * step_size;
            for (k, change) in increment.iter_mut().enumerate() {
                *change = noise.values[[step, k]] - noise.values[[before, k]];
            }
            sde.drift(&x, time, &mut drift);
            sde.diffuse(&x, time, &increment, &mut kick);
            for ((x, drift), kick) in x.iter_mut().zip(&drift).zip(&kick) {
                *x += drift * step_size + kick;
            }
            if x.iter().any(|x| !x.is_finite()) {
                return Err(Error::PathDiverged {
                    time: time + step_size,
                    step_size,
                });
            }
        }
        row.assign(&ndarray::aview1(&x));
    }
    Ok(path)
}
