//! Normal priors of a regression, block by block.

use std::ops::Range;

use mc_core::{StepError, with_scratch};
use ndarray::{Array2, aview_mut1, aview1};
use serde::{Deserialize, Serialize};

use super::Stated;
use crate::{Error, Scaling};

/// Independent normal priors of mean 0 and the given sd on every coefficient, the intercept too.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum GaussianPrior {
    /// On the raw coefficients β, in the columns' own units.
    Raw(f64),
    /// On the coefficients θ of the [`Scaling`].
    Scaled(f64),
}

impl GaussianPrior {
    /// The same prior, as one block of `terms` coefficients.
    pub fn in_blocks(self, terms: usize) -> Prior {
        let (basis, sd) = match self {
            Self::Raw(sd) => (Basis::Raw, sd),
            Self::Scaled(sd) => (Basis::Scaled, sd),
        };
        Prior {
            basis,
            first_mean: 0.0,
            blocks: vec![PriorBlock {
                places: 0..terms,
                sd,
                levels_alike: false,
            }],
            classes_alike: false,
            stated: Stated::default(),
        }
    }
}

/// The coordinates z of one linear predictor on which a [`Prior`] is stated.
#[derive(Clone, Debug, PartialEq)]
pub enum Basis {
    /// The raw coefficients β.
    Raw,
    /// The coefficients θ of the [`Scaling`].
    Scaled,
    /// θ, except that θ at each of `places` adds its row of `rows` to z instead. This states the prior on
    /// orthogonalised predictors.
    Mixed {
        /// The coefficients that act on others.
        places: Vec<usize>,
        /// For each of them, ∂z / ∂θ.
        rows: Array2<f64>,
    },
}

/// Neighbouring coordinates that share a prior.
#[derive(Clone, Debug, PartialEq)]
pub struct PriorBlock {
    /// Their places among a linear predictor's coordinates.
    pub places: Range<usize>,
    /// The sd of each.
    pub sd: f64,
    /// Whether they are a category's contrasts with its baseline. Every level, the baseline too, then has an
    /// independent effect of variance sd² / 2, so the choice of baseline changes nothing. Otherwise they are
    /// independent.
    pub levels_alike: bool,
}

/// A normal prior on each linear predictor's coefficients.
#[derive(Clone, Debug, PartialEq)]
pub struct Prior {
    /// What it is stated on.
    pub basis: Basis,
    /// The mean of the first coordinate. The others have mean 0.
    pub first_mean: f64,
    /// The blocks, which cover the coordinates in order.
    pub blocks: Vec<PriorBlock>,
    /// Whether the linear predictors are classes' contrasts with a first class, and are treated as a block treats
    /// levels.
    pub classes_alike: bool,
    /// The parameters that have a law of their own instead.
    pub stated: Stated,
}

/// Coefficients θ, or a difference of two such. An affine function of a difference leaves out its constant, which
/// may be too large to subtract afterwards.
#[derive(Clone, Copy, Debug)]
pub enum At<'a> {
    /// A value of θ.
    Point(&'a [f64]),
    /// A change in θ.
    Change(&'a [f64]),
}

/// Takes `contrasts` with a baseline of 0 to twice their distances from the mean of all, the baseline included. That
/// is the precision of contrasts of variance 1 between independent effects.
fn treat_alike<'a>(contrasts: impl Iterator<Item = &'a mut f64>, sum: f64, count: usize) {
    let mean = sum / (count + 1) as f64;
    contrasts.for_each(|contrast| *contrast = 2.0 * (*contrast - mean));
}

/// The baseline's and every other level's distance from the mean of all, for `contrasts` of sd 1, over its sd.
fn standard_effects(contrasts: &[f64]) -> Vec<f64> {
    let levels = (contrasts.len() + 1) as f64;
    let mean = contrasts.iter().sum::<f64>() / levels;
    let sd = (0.5 - 0.5 / levels).sqrt();
    ([0.0].iter().chain(contrasts))
        .map(|contrast| (contrast - mean) / sd)
        .collect()
}

impl Prior {
    pub(super) fn check(&self, terms: usize) -> Result<(), Error> {
        let mut covered = 0;
        for block in &self.blocks {
            StepError::check_positive("prior sd", block.sd)?;
            Error::check_size(
                "coefficients before a prior's block",
                covered,
                block.places.start,
            )?;
            covered = block.places.end;
        }
        Error::check_size("coefficients with a prior", terms, covered)?;
        if let Basis::Mixed { places, rows } = &self.basis {
            let reach = places.iter().map(|place| place + 1).fold(terms, usize::max);
            Error::check_size("mixed coefficients", places.len(), rows.nrows())?;
            Error::check_size("columns of a prior's basis", terms, rows.ncols())?;
            Error::check_size("coefficients in a prior's basis", terms, reach)?;
        }
        Ok(())
    }

    /// Writes each linear predictor's z, less its mean.
    pub(super) fn departures(&self, scaling: &Scaling, at: At<'_>, out: &mut [f64]) {
        let (At::Point(theta) | At::Change(theta)) = at;
        let (each, is_point) = (scaling.dimension(), matches!(at, At::Point(_)));
        for (theta, z) in theta.chunks_exact(each).zip(out.chunks_exact_mut(each)) {
            z.copy_from_slice(theta);
            match &self.basis {
                Basis::Scaled => {}
                Basis::Raw if is_point => scaling.to_raw(theta, z),
                Basis::Raw => scaling.raw_change(theta, z),
                Basis::Mixed { places, rows } => {
                    places.iter().for_each(|&place| z[place] = 0.0);
                    for (&place, row) in places.iter().zip(rows.outer_iter()) {
                        aview_mut1(z).scaled_add(theta[place], &row);
                    }
                }
            }
            if is_point {
                z[0] -= self.first_mean;
            }
        }
        self.leave_out_stated(out);
    }

    fn leave_out_stated(&self, values: &mut [f64]) {
        for &(place, _) in &self.stated.coefficients {
            values[place] = 0.0;
        }
    }

    /// The levels of `block` that are treated alike, but for the baseline. With several classes those that are stated
    /// still count, as if their contrasts were 0, since each class must treat the levels in the same way.
    fn levels_left(&self, block: &PriorBlock) -> usize {
        let stated = self
            .stated
            .coefficients
            .iter()
            .filter(|_| !self.classes_alike);
        block.places.len() - stated.filter(|each| block.places.contains(&each.0)).count()
    }

    /// Adds the gradient of minus the log prior of all coefficients, and returns its value.
    pub(super) fn add(&self, scaling: &Scaling, at: At<'_>, gradient: &mut [f64]) -> f64 {
        self.add_blocks(scaling, at, gradient) + self.stated.add(scaling, at, None, gradient)
    }

    /// The same for those that are not stated.
    pub(super) fn add_blocks(&self, scaling: &Scaling, at: At<'_>, gradient: &mut [f64]) -> f64 {
        let (At::Point(theta) | At::Change(theta)) = at;
        let each = scaling.dimension();
        with_scratch(2 * theta.len(), |scratch| {
            let (z, pull) = scratch.split_at_mut(theta.len());
            self.departures(scaling, at, z);
            pull.copy_from_slice(z);
            if self.classes_alike {
                for j in 0..each {
                    let sum = z[j..].iter().step_by(each).sum();
                    treat_alike(pull[j..].iter_mut().step_by(each), sum, theta.len() / each);
                }
            }
            for pull in pull.chunks_exact_mut(each) {
                for block in &self.blocks {
                    let pull = &mut pull[block.places.clone()];
                    if block.levels_alike {
                        let (sum, count) = (pull.iter().sum(), self.levels_left(block));
                        treat_alike(pull.iter_mut(), sum, count);
                    }
                    let precision = block.sd.powi(-2);
                    pull.iter_mut().for_each(|pull| *pull *= precision);
                }
            }
            self.leave_out_stated(pull);
            for (pull, gradient) in pull.chunks_exact(each).zip(gradient.chunks_exact_mut(each)) {
                self.add_pulled_back(scaling, pull, gradient);
            }
            0.5 * aview1(z).dot(&aview1(pull))
        })
    }

    /// Adds to `gradient`, which is by θ, one that is by z.
    fn add_pulled_back(&self, scaling: &Scaling, by_z: &[f64], gradient: &mut [f64]) {
        if self.basis == Basis::Raw {
            return scaling.add_from_raw(by_z, gradient);
        }
        aview_mut1(gradient).scaled_add(1.0, &aview1(by_z));
        if let Basis::Mixed { places, rows } = &self.basis {
            for (&place, row) in places.iter().zip(rows.outer_iter()) {
                gradient[place] += row.dot(&aview1(by_z)) - by_z[place];
            }
        }
    }

    /// For each block and then for any stated coefficients, quantities that are standard normal under the prior and do not depend on any baseline.
    pub(super) fn effects(&self, scaling: &Scaling, at: At<'_>) -> Vec<Vec<f64>> {
        let (At::Point(theta) | At::Change(theta)) = at;
        let mut z = theta.to_vec();
        self.departures(scaling, at, &mut z);
        let of_block = |block: &PriorBlock| {
            let of_class = |z: &[f64]| {
                let scaled: Vec<f64> = z[block.places.clone()]
                    .iter()
                    .map(|z| z / block.sd)
                    .collect();
                if block.levels_alike {
                    standard_effects(&scaled)
                } else {
                    scaled
                }
            };
            let classes: Vec<_> = z.chunks_exact(scaling.dimension()).map(of_class).collect();
            if !self.classes_alike {
                return classes.concat();
            }
            let across =
                |j| standard_effects(&classes.iter().map(|class| class[j]).collect::<Vec<_>>());
            (0..classes[0].len()).flat_map(across).collect()
        };
        let stated =
            (!self.stated.coefficients.is_empty()).then(|| self.stated.effects(scaling, at));
        self.blocks.iter().map(of_block).chain(stated).collect()
    }
}
