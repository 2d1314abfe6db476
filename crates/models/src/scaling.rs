//! The coordinates in which a regression is sampled, and priors on its coefficients.

use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::Design;

/// The linear predictor as η = θ₀ + Σⱼ θⱼ (xⱼ - centreⱼ) / scaleⱼ.
///
/// Samplers move θ, which is well scaled whatever the columns' units and origins. The data stay as
/// they are: θ is turned into raw coefficients, η = β₀ + Σⱼ βⱼ xⱼ, once for each pass. Without an
/// intercept there is no θ₀, and the centres are 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scaling {
    intercept: bool,
    centres: Vec<f64>,
    inverse_scales: Vec<f64>,
}

impl Scaling {
    /// θ = β, for `columns` predictors.
    pub fn none(columns: usize, intercept: bool) -> Self {
        Self {
            intercept,
            centres: vec![0.0; columns],
            inverse_scales: vec![1.0; columns],
        }
    }

    /// Centres each column on its mean, and scales it by its root mean square about the centre.
    /// A column that never leaves its centre keeps its units.
    pub fn standardizing(design: &Design, intercept: bool) -> Self {
        let (mut scaling, rows) = (Self::none(design.columns(), intercept), design.rows());
        if intercept && rows > 0 {
            // Sums about a value of the column lose nothing to a far origin.
            scaling.centres.copy_from_slice(design.row(0));
        }
        let (mut sums, mut squares) = (vec![0.0; design.columns()], vec![0.0; design.columns()]);
        for row in 0..rows {
            let offsets = design
                .row(row)
                .iter()
                .zip(&scaling.centres)
                .map(|(x, origin)| x - origin);
            for ((sum, square), offset) in sums.iter_mut().zip(&mut squares).zip(offsets) {
                *sum += offset;
                *square += offset * offset;
            }
        }
        for (j, (sum, square)) in sums.into_iter().zip(squares).enumerate() {
            let shift = if intercept {
                sum / rows.max(1) as f64
            } else {
                0.0
            };
            let variance = square / rows as f64 - shift * shift;
            scaling.centres[j] += shift;
            if variance > 0.0 {
                scaling.inverse_scales[j] = variance.sqrt().recip();
            }
        }
        scaling
    }

    /// The number of coefficients, the intercept included. It comes first.
    pub fn dimension(&self) -> usize {
        self.columns() + usize::from(self.intercept)
    }

    pub(crate) fn columns(&self) -> usize {
        self.centres.len()
    }

    /// Writes the raw slopes β₁, β₂, ... for `theta` and returns β₀.
    #[inline]
    pub(crate) fn raw_slopes(&self, theta: &[f64], slopes: &mut [f64]) -> f64 {
        let (constant, scaled) = theta.split_at(usize::from(self.intercept));
        for ((slope, theta), inverse) in slopes.iter_mut().zip(scaled).zip(&self.inverse_scales) {
            *slope = theta * inverse;
        }
        let shift = || {
            slopes
                .iter()
                .zip(&self.centres)
                .map(|(slope, centre)| slope * centre)
                .sum::<f64>()
        };
        constant.first().map_or(0.0, |constant| constant - shift())
    }

    /// Adds to `gradient`, which is with respect to θ, one that is with respect to β₀ and the slopes.
    #[inline]
    pub(crate) fn add_pulled_back(
        &self,
        by_intercept: f64,
        by_slopes: &[f64],
        gradient: &mut [f64],
    ) {
        let (constant, scaled) = gradient.split_at_mut(usize::from(self.intercept));
        constant.iter_mut().for_each(|sum| *sum += by_intercept);
        let columns = by_slopes
            .iter()
            .zip(&self.centres)
            .zip(&self.inverse_scales);
        for (sum, ((by_slope, centre), inverse)) in scaled.iter_mut().zip(columns) {
            *sum += (by_slope - centre * by_intercept) * inverse;
        }
    }

    /// Writes ∂η / ∂θ for a row of predictors.
    pub(crate) fn scaled_row(&self, row: &[f64], out: &mut [f64]) {
        out.fill(0.0);
        self.add_pulled_back(1.0, row, out);
    }

    /// Writes the raw coefficients β for `theta`.
    ///
    /// # Panics
    /// If a slice is shorter than the dimension.
    pub fn to_raw(&self, theta: &[f64], raw: &mut [f64]) {
        let (constant, slopes) = raw[..self.dimension()].split_at_mut(usize::from(self.intercept));
        constant.fill(self.raw_slopes(&theta[..self.dimension()], slopes));
    }

    /// The matrix that [`to_raw`](Self::to_raw) multiplies by.
    pub fn to_raw_matrix(&self) -> Array2<f64> {
        self.matrix(|centre, inverse| (-centre * inverse, inverse))
    }

    /// The inverse of [`to_raw_matrix`](Self::to_raw_matrix).
    pub fn to_scaled_matrix(&self) -> Array2<f64> {
        self.matrix(|centre, inverse| (centre, inverse.recip()))
    }

    /// `entries` gives a column's entry in the intercept's row and on the diagonal.
    fn matrix(&self, entries: impl Fn(f64, f64) -> (f64, f64)) -> Array2<f64> {
        let mut matrix = Array2::eye(self.dimension());
        for (column, (&centre, &inverse)) in
            self.centres.iter().zip(&self.inverse_scales).enumerate()
        {
            let j = column + usize::from(self.intercept);
            (matrix[[0, j]], matrix[[j, j]]) = entries(centre, inverse);
        }
        // Without an intercept the centres are 0, so the first row gained nothing.
        matrix
    }
}

/// Independent normal priors of mean 0 and the given sd on every coefficient, the intercept too.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum GaussianPrior {
    /// On the raw coefficients β, in the columns' own units.
    Raw(f64),
    /// On the coefficients θ of the [`Scaling`].
    Scaled(f64),
}

impl GaussianPrior {
    pub(crate) fn sd(self) -> f64 {
        let (Self::Raw(sd) | Self::Scaled(sd)) = self;
        sd
    }

    /// Adds the gradient of minus the log prior, and returns its value.
    #[inline]
    pub(crate) fn add(self, scaling: &Scaling, theta: &[f64], gradient: &mut [f64]) -> f64 {
        let precision = self.sd().powi(-2);
        let squares = |values: &[f64]| values.iter().map(|value| value * value).sum::<f64>();
        match self {
            Self::Scaled(_) => {
                gradient
                    .iter_mut()
                    .zip(theta)
                    .for_each(|(sum, theta)| *sum += precision * theta);
                0.5 * precision * squares(theta)
            }
            Self::Raw(_) => mc_core::with_scratch(scaling.columns(), |slopes| {
                let intercept = scaling.raw_slopes(theta, slopes);
                let value = 0.5 * precision * (intercept * intercept + squares(slopes));
                slopes.iter_mut().for_each(|slope| *slope *= precision);
                scaling.add_pulled_back(precision * intercept, slopes, gradient);
                value
            }),
        }
    }
}
