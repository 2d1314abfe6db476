//! Each family's likelihood and default priors, behind one type.

use std::fmt::Debug;

use langevin::Potential;
use models::{
    Design, GaussianPrior, Glm, Linear, LogNormal, Logistic, NegativeBinomial, Observations,
    Poisson, Scaling, Softmax,
};
use ndarray::Array2;

use crate::model::check_magnitude;
use crate::{Encoding, Error, Family, Spec};

/// The default prior's sd, in the response's unit for one sd of a predictor.
const DEFAULT_PRIOR_SD: f64 = 2.5;
/// The prior sd of the logarithm of `sigma` or `dispersion`.
const LOG_SCALE_SD: f64 = 2.5;

/// A [`Glm`] of any family, so that each sampler is compiled once. The methods are those of `Glm`.
pub(crate) trait Model: Potential + Debug + Send {
    fn to_raw(&self, theta: &[f64], raw: &mut [f64]);
    fn raw_jacobian(&self, inverse: bool) -> Array2<f64>;
    fn origin(&self) -> Vec<f64>;
    fn design(&self) -> &Design;
    fn observations(&self) -> &Observations;
}

impl Model for Glm {
    fn to_raw(&self, theta: &[f64], raw: &mut [f64]) {
        self.to_raw(theta, raw);
    }

    fn raw_jacobian(&self, inverse: bool) -> Array2<f64> {
        self.raw_jacobian(inverse)
    }

    fn origin(&self) -> Vec<f64> {
        self.origin()
    }

    fn design(&self) -> &Design {
        self.design()
    }

    fn observations(&self) -> &Observations {
        self.observations()
    }
}

/// Where the linear predictor is expected to lie, and its unit.
pub(crate) fn response_scale(
    encoding: &Encoding,
    observations: &Observations,
) -> Result<(f64, f64), String> {
    let (name, y) = (&encoding.response, &observations.responses);
    let sum = |term: &dyn Fn(usize) -> f64| {
        (0..y.len())
            .map(|row| observations.weight(row) * term(row))
            .sum::<f64>()
    };
    match encoding.family {
        Family::Logistic | Family::Softmax => Ok((0.0, 1.0)),
        Family::Linear => {
            check_magnitude(name, y.iter().fold(0.0, |size, y| y.abs().max(size)))?;
            let total = sum(&|_| 1.0);
            let origin = if encoding.intercept {
                y[0] + sum(&|row| y[row] - y[0]) / total
            } else {
                0.0
            };
            let unit = (sum(&|row| (y[row] - origin).powi(2)) / total).sqrt();
            if unit == 0.0 {
                return Err(format!(
                    "{name:?} is the same in every row, so there is nothing to explain"
                ));
            }
            Ok((origin, unit))
        }
        Family::Poisson | Family::NegativeBinomial => {
            let exposure = sum(&|row| {
                observations
                    .offsets
                    .as_ref()
                    .map_or(1.0, |logs| logs[row].exp())
            });
            // Half a count keeps the rate positive where nothing was counted.
            let origin = (sum(&|row| y[row]) + 0.5).ln() - exposure.ln();
            if !origin.is_finite() {
                return Err(
                    "the exposures are too large or small to add up; change their units".into(),
                );
            }
            Ok((if encoding.intercept { origin } else { 0.0 }, 1.0))
        }
    }
}

/// The priors of [`build`], in words.
pub(crate) fn describe_prior(spec: &Spec, origin: f64, unit: f64) -> String {
    let short = |number: f64| format!("{number:.3e}").parse().unwrap_or(number);
    let coefficients = match spec.prior_sd {
        Some(sd) => format!("normal with sd {sd} on every coefficient"),
        None => {
            let sd = short(DEFAULT_PRIOR_SD * unit);
            let mean = if origin == 0.0 {
                String::new()
            } else {
                format!(" (the intercept's about {:?})", short(origin))
            };
            format!(
                "normal with sd {sd:?} on every coefficient of the standardised predictors{mean}"
            )
        }
    };
    let extra = spec.family.extra().map_or(String::new(), |name| {
        format!(
            "; {name} is log-normal with median {:?} and log sd {LOG_SCALE_SD}",
            short(unit)
        )
    });
    format!("Prior: {coefficients}{extra}.")
}

/// The posterior. `unit` is the response's, and the prior median of any extra parameter.
pub(crate) fn build(
    encoding: &Encoding,
    prior_sd: Option<f64>,
    design: Design,
    observations: Observations,
    scaling: Scaling,
    unit: f64,
) -> Result<Box<dyn Model>, Error> {
    let prior = prior_sd.map_or(GaussianPrior::Scaled(DEFAULT_PRIOR_SD), GaussianPrior::Raw);
    let (extra, classes) = (LogNormal::new(unit, LOG_SCALE_SD)?, encoding.classes.len());
    macro_rules! boxed {
        ($likelihood:expr) => {
            Box::new(Glm::new($likelihood, design, observations, scaling, prior)?)
        };
    }
    Ok(match encoding.family {
        Family::Logistic => boxed!(Logistic),
        Family::Linear => boxed!(Linear { sigma: extra }),
        Family::Poisson => boxed!(Poisson),
        Family::NegativeBinomial => boxed!(NegativeBinomial { dispersion: extra }),
        Family::Softmax => boxed!(Softmax { classes }),
    })
}
