//! Priors that are stated for single parameters in their own units, in place of a regression's normal blocks.

use std::ops::Range;

use mc_core::{Potential, with_scratch};

use super::{At, Glm};
use crate::{Error, PriorLaw, Scaling};

/// The prior of an extra parameter x.
#[derive(Clone, Debug, PartialEq)]
pub enum ExtraPrior {
    /// A law of eˣ.
    Positive(PriorLaw),
    /// A law of the cut of an [`Ordinal`](crate::Ordinal) that x leads to: minus the raw intercept, plus `sign` times
    /// the sum of eˣ over the extras at `gaps`.
    Cut {
        /// The law.
        law: PriorLaw,
        /// 1 for a cut above the anchor, and -1 for one below.
        sign: f64,
        /// The extras between the anchor and the cut.
        gaps: Range<usize>,
    },
}

/// The part of a [`Prior`](super::Prior) that is stated parameter by parameter.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Stated {
    /// Raw coefficients by their places among all, each with its law. The blocks leave these places out.
    pub coefficients: Vec<(usize, PriorLaw)>,
    /// Nothing, or a prior for every extra parameter in place of the likelihood's own.
    pub extras: Vec<ExtraPrior>,
    /// Whether a Laplace law's kink is rounded off and a positive law taken for a normal one, so that a mode can be sought by its slope.
    pub rounded: bool,
}

impl Stated {
    /// Whether the coefficients' prior is still normal, and the extras' the likelihood's own.
    pub fn is_conjugate(&self) -> bool {
        let is_normal = |each: &(usize, PriorLaw)| matches!(each.1, PriorLaw::Normal(..));
        self.extras.is_empty() && self.coefficients.iter().all(is_normal)
    }

    pub(super) fn check(&self, coefficients: usize, extras: usize) -> Result<(), Error> {
        let reach = self
            .coefficients
            .iter()
            .map(|each| each.0 + 1)
            .fold(coefficients, usize::max);
        Error::check_size("coefficients in a stated prior", coefficients, reach)?;
        if self.extras.is_empty() {
            return Ok(());
        }
        let gaps = self.extras.iter().map(|each| match each {
            ExtraPrior::Positive(_) => 0,
            ExtraPrior::Cut { gaps, .. } => gaps.end.max(gaps.start),
        });
        Error::check_size(
            "gaps in a stated prior",
            extras,
            gaps.fold(extras, usize::max),
        )?;
        Error::check_size(
            "stated priors of extra parameters",
            extras,
            self.extras.len(),
        )
    }

    /// Lends `work` the raw coefficients at `at` and a gradient by them, which is then added to `gradient`.
    fn in_raw(
        scaling: &Scaling,
        at: At<'_>,
        gradient: &mut [f64],
        work: impl FnOnce(&[f64], &mut [f64]) -> f64,
    ) -> f64 {
        let (At::Point(theta) | At::Change(theta)) = at;
        let each = scaling.dimension();
        with_scratch(2 * theta.len(), |scratch| {
            let (raw, by_raw) = scratch.split_at_mut(theta.len());
            for (theta, raw) in theta.chunks_exact(each).zip(raw.chunks_exact_mut(each)) {
                match at {
                    At::Point(_) => scaling.to_raw(theta, raw),
                    At::Change(_) => scaling.raw_change(theta, raw),
                }
            }
            let value = work(raw, by_raw);
            for (by_raw, gradient) in by_raw
                .chunks_exact(each)
                .zip(gradient.chunks_exact_mut(each))
            {
                scaling.add_from_raw(by_raw, gradient);
            }
            value
        })
    }

    /// Adds the gradient of minus the coefficients' log prior, and returns its value. For a change, each law is taken
    /// for a normal one that is as stiff as it is at the raw coefficients `about`, or else at its centre.
    pub(super) fn add(
        &self,
        scaling: &Scaling,
        at: At<'_>,
        about: Option<&[f64]>,
        gradient: &mut [f64],
    ) -> f64 {
        if self.coefficients.is_empty() {
            return 0.0;
        }
        Self::in_raw(scaling, at, gradient, |raw, by_raw| {
            let term = |&(place, law): &(usize, PriorLaw)| {
                let (x, value);
                x = raw[place];
                (value, by_raw[place]) = match (at, law) {
                    (At::Change(_), _) => {
                        let stiffness =
                            law.stiffness(about.map_or(law.like_normal().0, |raw| raw[place]));
                        (0.5 * stiffness * x * x, stiffness * x)
                    }
                    (_, PriorLaw::Laplace(centre, scale)) if self.rounded => {
                        let z = (x - centre) / scale;
                        let distance = z.hypot(ROUNDED_KINK);
                        (distance, z / (distance * scale))
                    }
                    _ if self.rounded && law.is_positive() => {
                        let (mean, sd) = law.like_normal();
                        PriorLaw::Normal(mean, sd).potential(x)
                    }
                    _ => law.potential(x),
                };
                value
            };
            self.coefficients.iter().map(term).sum()
        })
    }

    /// The same for the `extras`, whose prior may depend on the coefficients `theta`.
    pub(super) fn add_extras(
        &self,
        scaling: &Scaling,
        (theta, extras): (&[f64], &[f64]),
        (gradient, by_extras): (&mut [f64], &mut [f64]),
    ) -> f64 {
        Self::in_raw(scaling, At::Point(theta), gradient, |raw, by_raw| {
            let term = |(own, prior): (usize, &ExtraPrior)| match prior {
                ExtraPrior::Positive(law) => {
                    let (value, slope) = law.potential_of_log(extras[own]);
                    by_extras[own] += slope;
                    value
                }
                ExtraPrior::Cut { law, sign, gaps } => {
                    let reach: f64 = extras[gaps.clone()].iter().map(|gap| gap.exp()).sum();
                    let (value, slope) = law.potential(sign * reach - raw[0]);
                    by_raw[0] -= slope;
                    for gap in gaps.clone() {
                        by_extras[gap] += slope * sign * extras[gap].exp();
                    }
                    by_extras[own] -= 1.0;
                    value - extras[own]
                }
            };
            self.extras.iter().enumerate().map(term).sum()
        })
    }

    /// Each stated coefficient at `at`, in the sds of a normal law like its own.
    pub(super) fn effects(&self, scaling: &Scaling, at: At<'_>) -> Vec<f64> {
        let (At::Point(theta) | At::Change(theta)) = at;
        let mut effects = Vec::new();
        Self::in_raw(scaling, at, &mut theta.to_vec(), |raw, _| {
            effects.extend(self.coefficients.iter().map(|&(place, law)| {
                let (mean, sd) = law.like_normal();
                (raw[place]
                    - if matches!(at, At::Point(_)) {
                        mean
                    } else {
                        0.0
                    })
                    / sd
            }));
            0.0
        });
        effects
    }
}

impl Glm {
    /// Moves `theta` to where each raw coefficient with a positive prior is a little above 0.
    pub(crate) fn enter_support(&self, theta: &mut [f64]) {
        /// In the units of θ.
        const LITTLE: f64 = 0.01;
        let (mut raw, mut units) = (theta.to_vec(), None);
        self.to_raw(theta, &mut raw);
        for &(place, _) in self
            .prior
            .stated
            .coefficients
            .iter()
            .filter(|each| each.1.is_positive() && raw[each.0] <= 0.0)
        {
            let direction = units
                .get_or_insert_with(|| self.jacobian_from_raw())
                .column(place);
            let change = LITTLE / direction[place].abs() - raw[place];
            ndarray::aview_mut1(theta).scaled_add(change, &direction);
        }
    }

    /// A positive definite stand-in for the curvature of the prior near `theta`, over its first `size` coordinates.
    pub(crate) fn prior_stiffness(&self, theta: &[f64], size: usize) -> Vec<f64> {
        /// The reach of a central difference in an extra, and the least curvature that one is given.
        const REACH: f64 = 1e-3;
        const LEAST: f64 = 0.1;
        let (coefficients, mut raw) = (self.coefficients(), theta.to_vec());
        self.to_raw(theta, &mut raw);
        let (mut unit, mut matrix) = (vec![0.0; coefficients], vec![0.0; size * size]);
        for (place, row) in matrix.chunks_exact_mut(size).enumerate() {
            if place < coefficients {
                unit[place] = 1.0;
                let (at, row) = (At::Change(&unit), &mut row[..coefficients]);
                self.prior.add_blocks(&self.scaling, at, row);
                self.prior.stated.add(&self.scaling, at, Some(&raw), row);
                unit[place] = 0.0;
                continue;
            }
            let [above, below] = [REACH, -REACH].map(|side| {
                let (mut at, mut slopes) = (theta.to_vec(), vec![0.0; theta.len()]);
                at[place] += side;
                self.add_prior(&at, &mut slopes);
                slopes[place]
            });
            row[place] = ((above - below) / (2.0 * REACH)).max(LEAST);
        }
        matrix
    }
}

/// The width of a rounded kink, in scales. At 1 the curvature there is about the law's precision.
const ROUNDED_KINK: f64 = 1.0;
