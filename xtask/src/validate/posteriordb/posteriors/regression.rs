//! The linear regressions, with gradients by hand.

use std::path::Path;

use anyhow::Result;
use mcmc::Constraint::{Positive, Real};
use mcmc::{Model, Parameters};
use ndarray::{Array2, Axis, aview1, concatenate};

use super::Posterior;

#[derive(Clone, Copy)]
pub(super) enum Prior {
    Flat,
    /// Mean and sd.
    Normal(f64, f64),
    /// Degrees of freedom, location and scale.
    Student(f64, f64, f64),
}

impl Prior {
    /// The log density at `x`, whose derivative is added to `slope`.
    fn at(self, x: f64, slope: &mut f64) -> f64 {
        match self {
            Self::Flat => 0.0,
            Self::Normal(mean, sd) => {
                let z = (x - mean) / sd;
                *slope -= z / sd;
                -0.5 * z * z
            }
            Self::Student(freedom, location, scale) => {
                let z = (x - location) / scale;
                *slope -= (freedom + 1.0) * z / (scale * (freedom + z * z));
                -0.5 * (freedom + 1.0) * (z * z / freedom).ln_1p()
            }
        }
    }
}

/// How the reference names the coefficients, and their priors.
#[derive(Clone, Copy)]
pub(super) enum Coefficients {
    /// One vector, `beta`, that begins with the intercept if there is one.
    Beta {
        intercept: bool,
        prior: Prior,
    },
    InterceptAndVector((&'static str, Prior), (&'static str, Prior)),
    /// The scalars `alpha` and `beta`.
    Line(Prior, Prior),
}

pub(super) fn model(
    folder: &Path,
    coefficients: Coefficients,
    sigma_prior: Prior,
) -> Result<Box<Posterior>> {
    let table = formats::read_table(&folder.join("design.csv"), &Default::default())?;
    let (response, predictors) = table.values().split_at(Axis(1), 1);
    let (rows, columns) = predictors.dim();
    let mut parameters = Parameters::new();
    let priors = match coefficients {
        Coefficients::Beta { intercept, prior } => {
            let count = columns + usize::from(intercept);
            parameters.vector("beta", count, Real);
            vec![prior; count]
        }
        Coefficients::InterceptAndVector((intercept, first), (slopes, rest)) => {
            parameters.scalar(intercept, Real);
            parameters.vector(slopes, columns, Real);
            [vec![first], vec![rest; columns]].concat()
        }
        Coefficients::Line(alpha, beta) => {
            parameters.scalar("alpha", Real);
            parameters.scalar("beta", Real);
            vec![alpha, beta]
        }
    };
    let sigma = parameters.scalar("sigma", Positive);

    // With the sums of products, a gradient costs the same however many rows there are.
    let ones = Array2::ones((rows, priors.len().saturating_sub(columns)));
    let design = concatenate![Axis(1), ones, predictors];
    let y = response.column(0);
    let (xx, xy, yy) = (design.t().dot(&design), design.t().dot(&y), y.dot(&y));
    let model = Model::with_gradient(parameters, move |x, gradient| {
        let (beta, precision) = (aview1(&x[..priors.len()]), x[sigma].powi(-2));
        let (mut squares, mut log_prior) = (yy, sigma_prior.at(x[sigma], &mut gradient[sigma]));
        for (j, prior) in priors.iter().enumerate() {
            let with_residuals = xy[j] - xx.row(j).dot(&beta);
            squares -= beta[j] * (xy[j] + with_residuals);
            gradient[j] += with_residuals * precision;
            log_prior += prior.at(beta[j], &mut gradient[j]);
        }
        gradient[sigma] += (squares * precision - rows as f64) / x[sigma];
        log_prior - 0.5 * squares * precision - rows as f64 * x[sigma].ln()
    })?;
    Ok(Box::new(model))
}
