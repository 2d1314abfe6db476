//! What sets one family of regressions apart: the likelihood of one row.

mod any;
mod binomial;
mod counts;
mod lanewise;
mod linear;
mod log_normal;
mod logistic;
mod ordinal;
mod positive;
mod reach;
mod softmax;
mod student;

use mc_core::Stream;
use mc_core::simd::Simd;

use crate::BLOCK;
pub use any::AnyLikelihood;
pub use binomial::Binomial;
pub use counts::{NegativeBinomial, Poisson};
pub use linear::Linear;
pub use log_normal::LogNormal;
pub use logistic::Logistic;
pub use ordinal::Ordinal;
pub use positive::{Gamma, LogLinear, Weibull};
pub use reach::Reach;
pub use softmax::Softmax;
pub use student::StudentT;

/// The likelihood of a response, given the row's linear predictors and any extra parameters that all
/// rows share.
///
/// One method is enough for a new family, which then runs on the same tuned passes as the rest:
///
/// ```
/// use models::{Design, GaussianPrior, Glm, Likelihood, Scaling};
///
/// /// Student's t with 4 degrees of freedom and unit scale, which shrugs off outliers.
/// struct Robust;
///
/// impl Likelihood for Robust {
///     fn row(&self, response: f64, at: &[f64], slopes: &mut [f64]) -> f64 {
///         let error = at[0] - response;
///         slopes[0] = 5.0 * error / (4.0 + error * error);
///         2.5 * (4.0 + error * error).ln()
///     }
/// }
///
/// let design = Design::from_rows(5, 1, |row, x| x[0] = row as f64)?;
/// let responses = vec![0.0, 2.0, 4.0, 600.0, 8.0];
/// let model = Glm::new(Robust, design, responses, Scaling::none(1, false), GaussianPrior::Raw(10.0))?;
/// assert!((langevin::Laplace::find(&model, &model.origin())?.mode[0] - 2.0).abs() < 0.01);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub trait Likelihood: Sync {
    /// Returns minus the log likelihood of `response`, up to a term that depends on it alone. `at`
    /// holds the linear predictors and then the extras; `slopes` is overwritten with the derivative by
    /// each.
    fn row(&self, response: f64, at: &[f64], slopes: &mut [f64]) -> f64;

    /// The term of minus the log likelihood that [`row`](Self::row) leaves out.
    fn constant(&self, response: f64) -> f64 {
        let _ = response;
        0.0
    }

    /// Turns `extras` into what a reader expects, such as a scale for its logarithm.
    fn report(&self, extras: &mut [f64]) {
        let _ = extras;
    }

    /// Turns the raw coefficients and the extras after them into what a draw records. By default only the extras
    /// change, as [`report`](Self::report) says.
    fn report_all(&self, parameters: &mut [f64]) {
        let first = parameters.len() - self.extras();
        self.report(&mut parameters[first..]);
    }

    /// The inverse of [`report_all`](Self::report_all). By default, extras that `report` changes are taken to be
    /// logarithms.
    fn unreport_all(&self, parameters: &mut [f64]) {
        let (first, mut of_zeros) = (parameters.len() - self.extras(), vec![0.0; self.extras()]);
        self.report(&mut of_zeros);
        let extras = parameters[first..].iter_mut().zip(of_zeros);
        extras
            .filter(|each| each.1 != 0.0)
            .for_each(|(extra, _)| *extra = extra.ln());
    }

    /// A new response for the arguments `at`, as [`row`](Self::row) takes them, and so many `trials`. It is never
    /// censored. By default, and where it overflows, it is NaN.
    fn draw(&self, at: &[f64], trials: f64, rng: &mut Stream) -> f64 {
        let _ = (at, trials, rng);
        f64::NAN
    }

    /// The function of `response` that is normal about η, if there is one whose sd is the exponential of the only
    /// extra. Effects can then be integrated out.
    fn as_normal(&self, response: f64) -> Option<f64> {
        let _ = response;
        None
    }

    /// [`row`](Self::row) for each of many rows with one linear predictor, to be overridden with vector code.
    #[inline(always)]
    fn each<S: Simd>(&self, simd: S, rows: EachRow<'_>)
    where
        Self: Sized,
    {
        let (_, size) = (simd, 1 + rows.extras.len());
        mc_core::with_scratch(2 * size, |scratch| {
            let (at, slopes) = scratch.split_at_mut(size);
            at[1..].copy_from_slice(rows.extras);
            for (row, &weight) in rows.weights[..rows.etas.len()].iter().enumerate() {
                at[0] = rows.etas[row];
                (rows.values[row], rows.etas[row]) = (0.0, 0.0);
                if weight != 0.0 {
                    rows.values[row] = weight * self.row(rows.responses[row], at, slopes);
                    rows.etas[row] = weight * slopes[0];
                    let pairs = rows.by_extras.iter_mut().zip(&slopes[1..]);
                    pairs.for_each(|(sum, slope)| *sum += weight * slope);
                }
            }
        });
    }

    /// The second derivative of [`row`](Self::row), where it has one argument and that is known in
    /// closed form. Otherwise differences of the slopes are used.
    fn curvature(&self, response: f64, eta: f64) -> Option<f64> {
        let _ = (response, eta);
        None
    }

    /// At least the size of the third derivative of [`row`](Self::row) along any straight path within `reach`, if that
    /// can be proved. With it, a tall table can be [subsampled exactly](langevin::Subsampled).
    fn third_derivative(&self, response: f64, reach: Reach<'_>) -> Option<f64> {
        let _ = (response, reach);
        None
    }

    /// The number of linear predictors in a row.
    #[inline(always)]
    fn predictors(&self) -> usize {
        1
    }

    /// The number of extra parameters. They range over all real numbers, as the logarithm of a scale
    /// does.
    #[inline(always)]
    fn extras(&self) -> usize {
        0
    }

    /// Adds the gradient of minus the log prior of `extras`, and returns its value. By default it is
    /// flat.
    fn add_extras_prior(&self, extras: &[f64], gradient: &mut [f64]) -> f64 {
        let _ = (extras, gradient);
        0.0
    }

    /// Moves `extras` from 0 to where the search for the mode should begin.
    fn start(&self, extras: &mut [f64]) {
        let _ = extras;
    }

    /// Checks a finite response.
    ///
    /// # Errors
    /// What it must be instead, such as "0 or 1".
    fn check(&self, response: f64) -> Result<(), &'static str> {
        let _ = response;
        Ok(())
    }

    /// [`row`](Self::row) for a block of rows, to be overridden with vector code. Returns the weighted
    /// sum of their values, which is needed only if `VALUE`.
    #[inline(always)]
    fn block<S: Simd, const VALUE: bool>(&self, simd: S, terms: Terms<'_>) -> f64
    where
        Self: Sized,
    {
        let (_, count) = (simd, terms.etas.len());
        mc_core::with_scratch(2 * (count + terms.extras.len()), |scratch| {
            let (at, slopes) = scratch.split_at_mut(scratch.len() / 2);
            at[count..].copy_from_slice(terms.extras);
            let mut value = 0.0;
            for (row, &weight) in terms.weights[..terms.used].iter().enumerate() {
                at.iter_mut()
                    .zip(&*terms.etas)
                    .for_each(|(at, etas)| *at = etas[row]);
                if weight == 0.0 {
                    slopes.fill(0.0);
                } else {
                    value += weight * self.row(terms.responses[row], at, slopes);
                }
                terms
                    .etas
                    .iter_mut()
                    .zip(&*slopes)
                    .for_each(|(etas, slope)| etas[row] = weight * slope);
                terms
                    .by_extras
                    .iter_mut()
                    .zip(&slopes[count..])
                    .for_each(|(sum, slope)| *sum += weight * slope);
            }
            value
        })
    }
}

/// A block of rows, as [`Likelihood::block`] gets it.
#[derive(Debug)]
#[non_exhaustive]
pub struct Terms<'a> {
    /// The places in use, a multiple of 8. Any that hold no row have weight 0.
    pub used: usize,
    /// The responses.
    pub responses: &'a [f64; BLOCK],
    /// The weights, which may be negative.
    pub weights: &'a [f64; BLOCK],
    /// Whether every weight is known to be 0 or 1.
    pub plain: bool,
    /// Each linear predictor's values, to be overwritten with the weighted slopes by it.
    pub etas: &'a mut [[f64; BLOCK]],
    /// The extra parameters.
    pub extras: &'a [f64],
    /// Where the weighted slopes by the extras are added.
    pub by_extras: &'a mut [f64],
}

/// Rows with one linear predictor, as [`Likelihood::each`] gets them. There are as many as `etas`, which fill whole
/// registers. Any place that holds no row has weight 0.
#[derive(Debug)]
#[non_exhaustive]
pub struct EachRow<'a> {
    /// The responses.
    pub responses: &'a [f64],
    /// The weights.
    pub weights: &'a [f64],
    /// The linear predictors, to be overwritten with the weighted slopes by them.
    pub etas: &'a mut [f64],
    /// Where each row's weighted value is written.
    pub values: &'a mut [f64],
    /// The extra parameters.
    pub extras: &'a [f64],
    /// Where the weighted slopes by the extras are added.
    pub by_extras: &'a mut [f64],
}
