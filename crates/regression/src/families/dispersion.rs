//! Counts that vary more than their mean allows.

use diagnostics::{Problem, ProblemKind};
use models::{Glm, Observations};
use ndarray::Array2;

use crate::checks::{Residual, Sandwich, too_narrow};

/// Up to this ratio of variances, sds are too narrow by less than a tenth.
const HARMLESS: f64 = 1.2;
/// The standard errors by which the variance must exceed the model's.
const EVIDENCE: f64 = 3.5;

/// What a family says of one count y with mean μ.
pub(crate) struct Variance {
    /// y - μ.
    pub(super) error: f64,
    pub(super) variance: f64,
    /// The score for a normal effect of the row's own. It has mean 0, and variance twice `pairs`.
    pub(super) excess: f64,
    /// What such an effect adds to the mean of that, for each unit of its variance: μ² for a Poisson count.
    pub(super) pairs: f64,
}

/// The check of a family whose mean fixes its variance.
#[derive(Clone, Copy)]
pub(crate) struct Dispersion {
    pub(super) model: &'static str,
    pub(super) remedy: &'static str,
    /// From a row's response, linear predictor and trials.
    pub(super) of_row: fn(f64, f64, f64) -> Variance,
}

/// What all rows show together.
pub(crate) struct Excess {
    /// Pearson's dispersion.
    ratio: f64,
    /// The variance of the rows' own effects that would explain it, if it is beyond chance.
    mixing: Option<f64>,
}

impl Dispersion {
    /// Measures rows whose linear predictors are `etas`, of which the fit has used up so much `freedom`.
    pub(crate) fn measure(
        &self,
        observations: &Observations,
        etas: impl Iterator<Item = f64>,
        freedom: usize,
    ) -> Excess {
        let [
            mut count,
            mut pearson,
            mut excess,
            mut variance,
            mut per_mixing,
        ] = [0.0; 5];
        for (row, eta) in etas.enumerate() {
            let own = (self.of_row)(observations.responses[row], eta, observations.trials(row));
            let repeats = observations.repeats(row);
            // A single trial cannot vary more than it does, and would only dilute the others.
            if observations.trials.is_some() && observations.trials(row) <= 1.0 {
                continue;
            }
            count += repeats;
            pearson += repeats * own.error * own.error / own.variance.max(f64::MIN_POSITIVE);
            // Over the variance + 1, no row dominates the test, as one with a tiny mean can dominate Pearson's.
            let weight = (own.variance + 1.0).recip();
            excess += repeats * own.excess * weight;
            per_mixing += repeats * own.pairs * weight;
            variance += repeats * 2.0 * own.pairs * weight * weight;
        }
        Excess {
            ratio: pearson / (count - freedom as f64).max(1.0),
            mixing: (excess > EVIDENCE * variance.sqrt()).then(|| excess / per_mixing),
        }
    }

    /// The problem, if `excess` is one.
    pub(crate) fn judge(&self, excess: &Excess) -> Option<Problem> {
        let (Self { model, remedy, .. }, ratio) = (self, excess.ratio);
        (excess.mixing.is_some() && ratio > HARMLESS).then(|| Problem {
            kind: ProblemKind::Overdispersion,
            message: format!(
                "The counts vary {ratio:.1} times as much as a {model} model allows (Pearson dispersion), so the intervals are about {:.1} times too narrow, or more. {remedy}",
                ratio.sqrt()
            ),
            parameters: Vec::new(),
        })
    }

    /// As [`Rules::check`](super::Rules::check).
    pub(super) fn check(
        &self,
        model: &Glm,
        names: &[String],
        mode: &[f64],
        root: &Array2<f64>,
    ) -> Option<Problem> {
        let observations = model.observations();
        let (rows, mut etas) = (Vec::from_iter(0..observations.responses.len()), Vec::new());
        model.each_arguments(mode, &rows, |_, at| etas.push(at[0]));
        let excess = self.measure(observations, etas.into_iter(), mode.len());
        if let Some(problem) = self.judge(&excess) {
            return Some(problem);
        }
        // Pearson's dispersion counts all rows alike, but a coefficient rests on those with large means.
        let mut failed = Sandwich::measure(model, mode, root, HARMLESS, |row, eta| {
            let own = (self.of_row)(observations.responses[row], eta, observations.trials(row));
            Residual {
                information: own.variance,
                excess: own.excess,
                step: own.variance + 1.0,
            }
        });
        // A ratio that the mixing foretells needs no evidence of its own.
        let mixing = excess.mixing.unwrap_or(0.0);
        failed.retain(|each| {
            each.ratio() > HARMLESS
                && (each.is_surely_above(1.0) || 1.0 + mixing * each.quadratic > HARMLESS)
        });
        let (parameters, clause) = too_narrow(failed, names)?;
        let Self { model, remedy, .. } = self;
        Some(Problem {
            kind: ProblemKind::Overdispersion,
            message: format!(
                "The counts that weigh most vary more than a {model} model allows, so {clause}. {remedy}"
            ),
            parameters,
        })
    }
}
