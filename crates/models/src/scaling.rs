//! The coordinates in which a regression is sampled.

use ndarray::{Array2, aview_mut1, aview1};
use serde::{Deserialize, Serialize};

use crate::ColumnSummary;

/// A linear predictor as η = a + b (θ₀ + Σⱼ θⱼ (xⱼ - centreⱼ) / scaleⱼ).
///
/// Samplers move θ, which is well scaled whatever the data's units and origins. The data stay as they
/// are: θ is turned into raw coefficients, η = β₀ + Σⱼ βⱼ xⱼ, once for each pass. Without an intercept
/// there is no θ₀, and a and the centres are 0.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Scaling {
    intercept: bool,
    terms: Terms,
    /// a and b.
    origin: f64,
    unit: f64,
    /// What was taken from the responses, and so goes back into the raw intercept.
    shift: f64,
    #[serde(default)]
    differences: Vec<Difference>,
}

/// Says that a design holds a predictor less a combination of others.
///
/// Sums of products cannot tell a predictor from others that give all but a millionth of it. What they leave of it
/// makes the same model, and loses no digits.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Difference {
    /// The place of its coefficient.
    pub place: usize,
    /// For each place, how much of that predictor as it first was has been taken away. The intercept's is a constant.
    /// It is 0 at the predictor's own place, and at those of later differences.
    pub shares: Vec<f64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Term {
    pub(crate) column: usize,
    pub(crate) centre: f64,
    /// b / scale.
    pub(crate) factor: f64,
}

/// The terms field by field, so that a loop over them runs as vector code.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(from = "Vec<Term>", into = "Vec<Term>")]
struct Terms {
    columns: Vec<usize>,
    centres: Vec<f64>,
    factors: Vec<f64>,
    /// Whether each term's column is its place among the slopes.
    are_in_place: bool,
}

impl Terms {
    fn at(&self, place: usize) -> Term {
        Term {
            column: self.columns[place],
            centre: self.centres[place],
            factor: self.factors[place],
        }
    }

    fn iter(&self) -> impl Iterator<Item = Term> {
        (0..self.columns.len()).map(|place| self.at(place))
    }
}

impl From<Vec<Term>> for Terms {
    fn from(terms: Vec<Term>) -> Self {
        Self {
            columns: terms.iter().map(|term| term.column).collect(),
            centres: terms.iter().map(|term| term.centre).collect(),
            factors: terms.iter().map(|term| term.factor).collect(),
            are_in_place: terms.iter().map(|term| term.column).eq(0..terms.len()),
        }
    }
}

impl From<Terms> for Vec<Term> {
    fn from(terms: Terms) -> Self {
        terms.iter().collect()
    }
}

impl Scaling {
    /// θ = β, for `columns` predictors.
    pub fn none(columns: usize, intercept: bool) -> Self {
        let terms = (0..columns)
            .map(|column| Term {
                column,
                centre: 0.0,
                factor: 1.0,
            })
            .collect::<Vec<_>>();
        Self {
            intercept,
            terms: terms.into(),
            origin: 0.0,
            unit: 1.0,
            shift: 0.0,
            differences: Vec::new(),
        }
    }

    /// Gives a coefficient to each of the design's `columns`, by number and with its summary.
    ///
    /// A column is centred on its mean and scaled by its root mean square about the centre. One with
    /// just two values is scaled by their difference, so that a rare flag is treated as a common one is.
    pub fn standardizing(
        columns: impl IntoIterator<Item = (usize, ColumnSummary)>,
        intercept: bool,
    ) -> Self {
        let term = |(
            column,
            ColumnSummary {
                mean,
                variance,
                least,
                most,
                two_valued,
            },
        )| {
            let centre = if intercept { mean } else { 0.0 };
            let scale = match (two_valued, intercept) {
                (true, true) => most - least,
                (true, false) => most.max(-least),
                (false, _) => f64::hypot(variance.sqrt(), mean - centre),
            };
            Term {
                column,
                centre,
                factor: if scale > 0.0 { scale.recip() } else { 1.0 },
            }
        };
        Self {
            terms: Vec::from_iter(columns.into_iter().map(term)).into(),
            ..Self::none(0, intercept)
        }
    }

    /// Sets a, where η is expected to lie, and b, by how much it may vary. Without an intercept, a
    /// stays 0.
    pub fn with_response(mut self, origin: f64, unit: f64) -> Self {
        (self.terms.factors.iter_mut()).for_each(|factor| *factor *= unit / self.unit);
        Self {
            origin: if self.intercept { origin } else { 0.0 },
            unit,
            ..self
        }
    }

    /// The scaling whose predictor at each place is less by its entry of `origins`, in units of b.
    ///
    /// # Panics
    /// If one of them is the intercept's place, or there is none such.
    pub fn recentred(&self, origins: impl IntoIterator<Item = (usize, f64)>) -> Self {
        let mut moved = self.clone();
        for (place, origin) in origins {
            let place = place - usize::from(self.intercept);
            moved.terms.centres[place] += origin * self.unit / self.terms.factors[place];
        }
        moved
    }

    /// Says that `shift` has been taken from every response, so that residuals keep their digits. The raw intercept
    /// gets it back.
    pub fn with_shift(self, shift: f64) -> Self {
        Self { shift, ..self }
    }

    /// Says that the design holds `differences`. The raw coefficients remain those of the predictors as they were.
    ///
    /// # Panics
    /// Unless each has one of the places, and a share for all of them.
    pub fn with_differences(self, differences: Vec<Difference>) -> Self {
        let size = self.dimension();
        assert!(
            differences
                .iter()
                .all(|each| each.place < size && each.shares.len() == size)
        );
        Self {
            differences,
            ..self
        }
    }

    /// Turns coefficients of the design's columns into raw ones.
    fn undo_differences(&self, coefficients: &mut [f64]) {
        for Difference { place, shares } in &self.differences {
            let own = coefficients[*place];
            aview_mut1(coefficients).scaled_add(-own, &aview1(shares));
        }
    }

    /// Adds to `gradient`, which is with respect to θ, one that is with respect to the raw coefficients.
    pub(crate) fn add_from_raw(&self, by_raw: &[f64], gradient: &mut [f64]) {
        let mut by_columns = std::borrow::Cow::from(by_raw);
        for Difference { place, shares } in self.differences.iter().rev() {
            let through_others = aview1(shares).dot(&aview1(&by_columns));
            by_columns.to_mut()[*place] -= through_others;
        }
        let (constant, slopes) = by_columns.split_at(usize::from(self.intercept));
        self.add_pulled_back(constant.iter().sum(), slopes.iter().copied(), gradient);
    }

    /// Whether the first coefficient is an intercept.
    #[inline]
    pub fn has_intercept(&self) -> bool {
        self.intercept
    }

    /// The design's column for each coefficient after the intercept.
    pub fn columns(&self) -> impl Iterator<Item = usize> {
        self.terms.iter().map(|term| term.column)
    }

    pub(crate) fn term(&self, place: usize) -> Term {
        self.terms.at(place)
    }

    pub(crate) fn terms(&self) -> impl Iterator<Item = Term> {
        self.terms.iter()
    }

    /// a.
    pub(crate) fn origin(&self) -> f64 {
        self.origin
    }

    /// The number of coefficients, the intercept included. It comes first.
    #[inline]
    pub fn dimension(&self) -> usize {
        self.terms.columns.len() + usize::from(self.intercept)
    }

    /// The columns that a design must have.
    pub(crate) fn columns_needed(&self) -> usize {
        self.terms
            .iter()
            .map(|term| term.column + 1)
            .max()
            .unwrap_or(0)
    }

    /// b.
    pub fn unit(&self) -> f64 {
        self.unit
    }

    /// Writes each term's βⱼ at its place among the slopes, and returns β₀.
    #[inline]
    fn write_slopes(&self, theta: &[f64], slopes: &mut [f64]) -> f64 {
        let (constant, scaled) = theta.split_at(usize::from(self.intercept));
        let slopes = &mut slopes[..self.terms.factors.len()];
        for ((slope, theta), factor) in slopes.iter_mut().zip(scaled).zip(&self.terms.factors) {
            *slope = theta * factor;
        }
        constant.first().map_or(0.0, |constant| {
            self.origin + self.unit * constant - aview1(slopes).dot(&aview1(&self.terms.centres))
        })
    }

    /// Writes each term's βⱼ at its column, and returns β₀.
    #[inline]
    pub(crate) fn write_by_column(&self, theta: &[f64], raw: &mut [f64]) -> f64 {
        if self.terms.are_in_place {
            return self.write_slopes(theta, raw);
        }
        self.each_slope(theta, |column, slope| raw[column] = slope)
    }

    /// Hands `each` every term's column and its βⱼ, and returns β₀.
    pub(crate) fn each_slope(&self, theta: &[f64], mut each: impl FnMut(usize, f64)) -> f64 {
        mc_core::with_scratch(self.terms.columns.len(), |slopes| {
            let intercept = self.write_slopes(theta, slopes);
            (self.terms.columns.iter().zip(slopes))
                .for_each(|(&column, slope)| each(column, *slope));
            intercept
        })
    }

    /// Adds to `gradient`, which is with respect to θ, one that is with respect to β₀ and to each slope in turn.
    #[inline(always)]
    fn add_pulled_back(
        &self,
        by_intercept: f64,
        by_slopes: impl Iterator<Item = f64>,
        gradient: &mut [f64],
    ) {
        let (constant, scaled) = gradient.split_at_mut(usize::from(self.intercept));
        constant
            .iter_mut()
            .for_each(|sum| *sum += self.unit * by_intercept);
        let terms = self.terms.centres.iter().zip(&self.terms.factors);
        for ((sum, by_slope), (centre, factor)) in scaled.iter_mut().zip(by_slopes).zip(terms) {
            *sum += (by_slope - centre * by_intercept) * factor;
        }
    }

    /// The same where the slope by each column is the sum of so many `parts` of `by_columns`.
    #[inline(always)]
    pub(crate) fn add_from_columns(
        &self,
        by_intercept: f64,
        by_columns: &[f64],
        parts: usize,
        gradient: &mut [f64],
    ) {
        if parts == 1 && self.terms.are_in_place {
            return self.add_pulled_back(by_intercept, by_columns.iter().copied(), gradient);
        }
        let by_slope = |column: &usize| by_columns[column * parts..][..parts].iter().sum();
        self.add_pulled_back(
            by_intercept,
            self.terms.columns.iter().map(by_slope),
            gradient,
        );
    }

    /// Writes ∂η / ∂θ for a row of predictors.
    #[inline(always)]
    pub(crate) fn scaled_row(&self, row: &[f64], out: &mut [f64]) {
        out.fill(0.0);
        self.add_from_columns(1.0, row, 1, out);
    }

    /// Writes the change in the raw coefficients for a `change` in θ.
    pub(crate) fn raw_change(&self, change: &[f64], raw: &mut [f64]) {
        let (constant, scaled) = change.split_at(usize::from(self.intercept));
        let (raw_constant, slopes) = raw.split_at_mut(constant.len());
        let mut intercept = self.unit * constant.iter().sum::<f64>();
        for ((slope, term), change) in slopes.iter_mut().zip(self.terms.iter()).zip(scaled) {
            *slope = change * term.factor;
            intercept -= *slope * term.centre;
        }
        raw_constant.fill(intercept);
        self.undo_differences(raw);
    }

    /// Writes the raw coefficients β for `theta`.
    pub(crate) fn to_raw(&self, theta: &[f64], raw: &mut [f64]) {
        let (constant, slopes) = raw.split_at_mut(usize::from(self.intercept));
        constant.fill(self.write_slopes(theta, slopes) + self.shift);
        self.undo_differences(raw);
    }

    /// The inverse of [`to_raw`](Self::to_raw), in place.
    pub(crate) fn undo_raw(&self, values: &mut [f64]) {
        for Difference { place, shares } in self.differences.iter().rev() {
            let own = values[*place];
            aview_mut1(values).scaled_add(own, &aview1(shares));
        }
        let (constant, slopes) = values.split_at_mut(usize::from(self.intercept));
        let at_centre: f64 = self
            .terms
            .iter()
            .zip(&*slopes)
            .map(|(term, slope)| slope * term.centre)
            .sum();
        slopes
            .iter_mut()
            .zip(self.terms.iter())
            .for_each(|(slope, term)| *slope /= term.factor);
        (constant.iter_mut())
            .for_each(|raw| *raw = (*raw - self.shift + at_centre - self.origin) / self.unit);
    }

    /// ∂θ / ∂β.
    pub(crate) fn inverse_jacobian(&self) -> Array2<f64> {
        let mut matrix = Array2::eye(self.dimension()) / self.unit;
        for (term, j) in self.terms.iter().zip(usize::from(self.intercept)..) {
            // Without an intercept the centres are 0, so the first row gains nothing.
            matrix[[0, j]] = term.centre / self.unit;
            matrix[[j, j]] = term.factor.recip();
        }
        for Difference { place, shares } in &self.differences {
            let through_others = matrix.dot(&aview1(shares));
            matrix.column_mut(*place).scaled_add(1.0, &through_others);
        }
        matrix
    }
}
