//! The laws in which a user can state a parameter's prior.

use std::f64::consts::LN_2;
use std::fmt;
use std::str::FromStr;

use autodiff::Dual;
use autodiff::kernel::Kernel;
use autodiff::laws::{Exponential, Family, Laplace, Lognormal, Normal, StudentT};
use mc_core::simd::{Lanes, Scalar};
use mc_core::special::normal_quantile;
use serde::{Deserialize, Serialize};

/// The prior of one parameter, cut to that parameter's support.
///
/// ```
/// use models::PriorLaw;
///
/// let law: PriorLaw = "student-t(3, 0, 2.5)".parse()?;
/// assert_eq!(law, PriorLaw::StudentT(3.0, 0.0, 2.5));
/// assert!("normal(0, -1)".parse::<PriorLaw>().is_err());
/// # Ok::<(), String>(())
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
#[non_exhaustive]
pub enum PriorLaw {
    /// With this mean and sd.
    Normal(f64, f64),
    /// With these degrees of freedom, location and scale.
    StudentT(f64, f64, f64),
    /// With this location and scale.
    Cauchy(f64, f64),
    /// The double exponential law, with this location and scale.
    Laplace(f64, f64),
    /// With this rate.
    Exponential(f64),
    /// With this mean and sd of the logarithm.
    Lognormal(f64, f64),
    /// For a correlation matrix R, in proportion to det(R)^(η - 1).
    Lkj(f64),
}

const FORMS: &str = "normal(m,s), student-t(nu,m,s), cauchy(m,s), laplace(m,s), exponential(rate), lognormal(m,s) or lkj(eta)";

/// Minus the part of a log density that depends on the first of `at`, and its slope by that.
fn varying<const N: usize>(kernel: impl Kernel<N>, at: [f64; N]) -> (f64, f64) {
    let (value, slopes) = kernel.each(at.map(|x| Lanes::splat(Scalar, x)));
    (-value.sum(), -slopes[0].sum())
}

fn fixed<const N: usize>(kernel: impl Kernel<N>, at: [f64; N]) -> f64 {
    -kernel.shared(at.map(|x| Lanes::splat(Scalar, x))).0.sum()
}

fn tails<F: Family<N>, const N: usize>(_: F, at: [f64; N]) -> [f64; 2] {
    F::log_tails(at.map(Dual::from)).map(Dual::value)
}

/// Applies a function of a family and its arguments to `law` at `x`.
macro_rules! with_family {
    ($function:ident, $law:expr, $x:expr, $of_matrix:expr) => {
        match $law {
            PriorLaw::Normal(mean, sd) => $function(Normal, [$x, mean, sd]),
            PriorLaw::StudentT(degrees, at, scale) => $function(StudentT, [$x, degrees, at, scale]),
            PriorLaw::Cauchy(at, scale) => $function(StudentT, [$x, 1.0, at, scale]),
            PriorLaw::Laplace(at, scale) => $function(Laplace, [$x, at, scale]),
            PriorLaw::Exponential(rate) => $function(Exponential, [$x, rate]),
            PriorLaw::Lognormal(mean, sd) => $function(Lognormal, [$x, mean, sd]),
            PriorLaw::Lkj(_) => $of_matrix,
        }
    };
}

impl PriorLaw {
    fn name_and_arguments(self) -> (&'static str, Vec<f64>) {
        match self {
            Self::Normal(mean, sd) => ("normal", vec![mean, sd]),
            Self::StudentT(degrees, at, scale) => ("student-t", vec![degrees, at, scale]),
            Self::Cauchy(at, scale) => ("cauchy", vec![at, scale]),
            Self::Laplace(at, scale) => ("laplace", vec![at, scale]),
            Self::Exponential(rate) => ("exponential", vec![rate]),
            Self::Lognormal(mean, sd) => ("lognormal", vec![mean, sd]),
            Self::Lkj(shape) => ("lkj", vec![shape]),
        }
    }

    /// Checks the arguments.
    ///
    /// # Errors
    /// Unless all are at most 1e100 in size, and each scale, rate, shape or count of degrees is at least 1e-100.
    pub fn check(self) -> Result<(), String> {
        let (_, arguments) = self.name_and_arguments();
        let degrees = arguments.first().filter(|_| arguments.len() == 3);
        let mut positive = arguments.last().into_iter().chain(degrees);
        if !arguments.iter().all(|x| x.abs() <= 1e100) {
            Err(format!(
                "the arguments of {self} must be finite, and at most 1e100"
            ))
        } else if positive.any(|&x| x < 1e-100) {
            Err(format!(
                "all arguments of {self} but a location must be positive"
            ))
        } else {
            Ok(())
        }
    }

    /// Whether it gives no weight to negative numbers.
    pub fn is_positive(self) -> bool {
        matches!(self, Self::Exponential(_) | Self::Lognormal(..))
    }

    /// Minus the log density at `x` without its [constant](Self::constant), and the slope of that.
    pub fn potential(self, x: f64) -> (f64, f64) {
        if self.is_positive() && x <= 0.0 {
            return (f64::INFINITY, 0.0);
        }
        with_family!(varying, self, x, (f64::NAN, f64::NAN))
    }

    /// The same for the logarithm of a positive parameter.
    pub fn potential_of_log(self, log: f64) -> (f64, f64) {
        if let Self::Lognormal(mean, sd) = self {
            return varying(Normal, [log, mean, sd]);
        }
        let x = log.exp();
        let (value, slope) = self.potential(x);
        (value - log, slope * x - 1.0)
    }

    /// What the potential leaves out, if the law is cut to the `positive` numbers or is whole.
    pub fn constant(self, positive: bool) -> f64 {
        with_family!(fixed, self, 1.0, f64::NAN) + self.log_tails_at_start(positive)[1]
    }

    fn log_tails_at_start(self, positive: bool) -> [f64; 2] {
        if positive && !self.is_positive() {
            with_family!(tails, self, 0.0, [f64::NAN; 2])
        } else {
            [f64::NEG_INFINITY, 0.0]
        }
    }

    /// How many sds out a normal value would lie that is as rare as `x`. A law that is cut to the `positive` numbers
    /// has no lower tail to speak of, unless its own centre lies above.
    pub fn sds_out(self, x: f64, positive: bool) -> f64 {
        let [below, above] = with_family!(tails, self, x, [f64::NAN; 2]);
        let above = above - self.log_tails_at_start(positive)[1];
        let below = if matches!(self, Self::Exponential(_)) {
            0.0
        } else {
            below
        };
        let log_tail = above.min(below).min(-LN_2);
        if log_tail < -600.0 {
            (-2.0 * log_tail).sqrt()
        } else {
            -normal_quantile(log_tail.exp())
        }
    }

    /// The mean and sd of a normal law that is much like it.
    pub fn like_normal(self) -> (f64, f64) {
        match self {
            Self::Normal(mean, sd) => (mean, sd),
            Self::StudentT(degrees, at, scale) => (at, scale * (1.0 + 2.0 / degrees)),
            Self::Cauchy(at, scale) => (at, 3.0 * scale),
            Self::Laplace(at, scale) => (at, 2.0 * scale),
            Self::Exponential(rate) => (rate.recip(), 2.0 / rate),
            Self::Lognormal(mean, sd) => (mean.exp(), mean.exp() * sd.exp_m1()),
            Self::Lkj(_) => (0.0, 1.0),
        }
    }

    /// A positive stand-in for the potential's curvature, for values about `x`.
    pub(crate) fn stiffness(self, x: f64) -> f64 {
        match self {
            Self::StudentT(degrees, at, scale) => {
                (degrees + 1.0) / ((degrees + 2.0) * scale * scale + (x - at).powi(2))
            }
            Self::Cauchy(at, scale) => Self::StudentT(1.0, at, scale).stiffness(x),
            Self::Laplace(at, scale) => (2.0 * scale * scale + (x - at).powi(2)).recip(),
            _ => self.like_normal().1.powi(-2),
        }
    }

    /// The law of minus the parameter, for a law on all numbers.
    #[must_use]
    pub fn mirrored(self) -> Self {
        match self {
            Self::Normal(mean, sd) => Self::Normal(-mean, sd),
            Self::StudentT(degrees, at, scale) => Self::StudentT(degrees, -at, scale),
            Self::Cauchy(at, scale) => Self::Cauchy(-at, scale),
            Self::Laplace(at, scale) => Self::Laplace(-at, scale),
            other => other,
        }
    }
}

impl fmt::Display for PriorLaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (name, arguments) = self.name_and_arguments();
        let written = |x: &f64| format!("{x:?}").trim_end_matches(".0").to_owned();
        write!(
            f,
            "{name}({})",
            Vec::from_iter(arguments.iter().map(written)).join(",")
        )
    }
}

impl FromStr for PriorLaw {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let unknown = || format!("{text:?} is not one of {FORMS}");
        let call = text.trim().strip_suffix(')');
        let (name, arguments) = call
            .and_then(|call| call.split_once('('))
            .ok_or_else(unknown)?;
        let arguments: Result<Vec<f64>, _> =
            arguments.split(',').map(|x| x.trim().parse()).collect();
        let name = name.trim().to_lowercase().replace('_', "-");
        let law = match (&*name, &arguments.map_err(|_| unknown())?[..]) {
            ("normal", &[mean, sd]) => Self::Normal(mean, sd),
            ("student-t", &[degrees, at, scale]) => Self::StudentT(degrees, at, scale),
            ("cauchy", &[at, scale]) => Self::Cauchy(at, scale),
            ("laplace", &[at, scale]) => Self::Laplace(at, scale),
            ("exponential", &[rate]) => Self::Exponential(rate),
            ("lognormal", &[mean, sd]) => Self::Lognormal(mean, sd),
            ("lkj", &[shape]) => Self::Lkj(shape),
            _ => return Err(unknown()),
        };
        law.check().map(|()| law)
    }
}
