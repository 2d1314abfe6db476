//! Priors of a regression.

use serde::{Deserialize, Serialize};

use crate::Scaling;

/// Independent normal priors of mean 0 and the given sd on every coefficient, the intercept too.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum GaussianPrior {
    /// On the raw coefficients β, in the columns' own units.
    Raw(f64),
    /// On the coefficients θ of the [`Scaling`].
    Scaled(f64),
}

impl GaussianPrior {
    pub(super) fn sd(self) -> f64 {
        let (Self::Raw(sd) | Self::Scaled(sd)) = self;
        sd
    }

    /// Adds the gradient of minus the log prior of one linear predictor, and returns its value.
    #[inline]
    pub(super) fn add(self, scaling: &Scaling, theta: &[f64], gradient: &mut [f64]) -> f64 {
        let precision = self.sd().powi(-2);
        let squares = |values: &[f64]| ndarray::aview1(values).dot(&ndarray::aview1(values));
        match self {
            Self::Scaled(_) => {
                gradient
                    .iter_mut()
                    .zip(theta)
                    .for_each(|(sum, theta)| *sum += precision * theta);
                0.5 * precision * squares(theta)
            }
            Self::Raw(_) => mc_core::with_scratch(theta.len(), |slopes| {
                let intercept = scaling.each_slope(theta, |place, _, slope| slopes[place] = slope);
                scaling.add_pulled_back(
                    precision * intercept,
                    |place, _| precision * slopes[place],
                    gradient,
                );
                0.5 * precision * (intercept * intercept + squares(slopes))
            }),
        }
    }
}
