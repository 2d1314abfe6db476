//! The default priors: weak, scaled to the data, and out of the way of whatever the data determine.

mod basis;
mod sample;
mod stated;

use std::ops::Range;

use models::{At, ColumnSummary, Glm, LogNormal, Prior, PriorBlock, PriorLaw};
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::families::Location;
use crate::{Encoding, Error, Response, Spec};
pub(crate) use basis::Bulk;
pub(crate) use sample::Sample;
pub(crate) use stated::Laws;

/// The default sd, in large effects. On a log scale it allows ratios of a hundred, and still bounds separated data.
pub(crate) const DEFAULT_SD: f64 = 2.5;
/// The prior sd of the logarithm of `sigma` or `dispersion`.
const LOG_SCALE_SD: f64 = 2.5;
/// A prior that moves an effect by less than this many standard errors is left as it is.
const NEGLIGIBLE_PULL: f64 = 0.1;
/// A block is widened only by this factor or more.
const LEAST_WIDENING: f64 = 1.25;

/// Which rules give the priors that a [`Spec`] leaves open.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum DefaultPriors {
    /// Independent normals on the standardised predictors. A stored run that names no rules was begun under these.
    #[default]
    Standardised,
    /// Levels and classes are treated alike, numbers are orthogonalised and scaled robustly, and a block is widened
    /// where the data show a large effect.
    Invariant,
}

/// The prior of `sigma` or `dispersion`.
pub(crate) fn of_extra(location: Location) -> Result<LogNormal, Error> {
    Ok(LogNormal::new(location.unit, LOG_SCALE_SD)?)
}

/// The invariant prior of `model`, before any widening. `summaries` are those of its terms after the intercept, and
/// `sample` is one that was drawn already.
pub(crate) fn invariant(
    model: &Glm,
    encoding: &Encoding,
    summaries: &[ColumnSummary],
    sample: Option<Sample>,
    location: Location,
) -> Prior {
    let first = usize::from(encoding.intercept);
    let (mut categories, mut flags, mut numbers) = (Vec::new(), Vec::new(), Vec::new());
    for (predictor, places) in encoding.layout() {
        match predictor.levels {
            Some(_) => categories.push(places),
            None if summaries[places.start - first].two_valued => flags.push(places.start),
            None => numbers.push(places.start),
        }
    }
    let sample = sample.or_else(|| {
        let columns = Vec::from_iter(model.scaling().columns());
        (flags.len() > 1).then(|| Sample::draw(model.design(), &columns, summaries))
    });
    let (basis, spreads) = match &sample {
        Some(sample) if !numbers.is_empty() => {
            basis::orthogonalise(model, sample, &numbers, encoding.intercept)
        }
        _ => (models::Basis::Scaled, Vec::new()),
    };
    let is_indicator = |place: usize| summaries[place - first].least == 0.0;
    if let Some(sample) = &sample {
        categories.extend(sample.indicator_runs(
            model,
            flags.iter().copied().filter(|&place| is_indicator(place)),
        ));
    }
    let sd = DEFAULT_SD * location.reach / location.unit;
    let block = |place: usize| {
        let category = categories
            .iter()
            .find(|places: &&Range<usize>| places.start == place);
        let spread = numbers
            .binary_search(&place)
            .map_or(1.0, |index| spreads[index]);
        PriorBlock {
            places: category.cloned().unwrap_or(place..place + 1),
            sd: sd / spread,
            // Without an intercept the baseline's effect is fixed at 0, so it is no level like the others.
            levels_alike: category.is_some() && encoding.intercept,
        }
    };
    let next =
        |last: &PriorBlock| (last.places.end < encoding.terms()).then(|| block(last.places.end));
    Prior {
        basis,
        first_mean: (location.centre - location.origin) / location.unit,
        blocks: std::iter::successors(Some(block(0)), next).collect(),
        classes_alike: encoding.family.response() == Response::Class,
        stated: Default::default(),
    }
}

/// The standardised effects of each of the prior's blocks at `theta`, each with its sd when the coefficients have the
/// covariance `root` `root`ᵀ.
pub(crate) fn effects(model: &Glm, theta: &[f64], root: &Array2<f64>) -> Vec<Vec<(f64, f64)>> {
    let size = model.coefficients();
    let with_variance = |block: Vec<f64>| block.into_iter().map(|effect| (effect, 0.0)).collect();
    let mut effects: Vec<Vec<(f64, f64)>> = model
        .prior_effects(At::Point(&theta[..size]))
        .into_iter()
        .map(with_variance)
        .collect();
    for column in root.columns() {
        let changes = model.prior_effects(At::Change(&column.to_vec()[..size]));
        for (effect, change) in effects
            .iter_mut()
            .flatten()
            .zip(changes.into_iter().flatten())
        {
            effect.1 += change * change;
        }
    }
    effects
        .iter_mut()
        .flatten()
        .for_each(|effect| effect.1 = effect.1.sqrt());
    effects
}

/// The prior of `model` with each block that holds back a large effect made as wide as that effect, if there is
/// such a block.
///
/// An effect counts by the size that the data vouch for: two sds less than at the `mode`, where the covariance is `root` `root`ᵀ. So a separated one, whose
/// sd grows with the prior's, soon stops widening it.
pub(crate) fn widened(model: &Glm, mode: &[f64], root: &Array2<f64>) -> Option<Prior> {
    let mut prior = model.prior().clone();
    let effects = effects(model, mode, root);
    for (block, effects) in prior.blocks.iter_mut().zip(effects) {
        let held_back = effects
            .into_iter()
            .filter(|(effect, sd)| effect.abs() * sd > NEGLIGIBLE_PULL);
        let factor = DEFAULT_SD
            * held_back.fold(0.0, |most, (effect, sd)| {
                (effect.abs() - 2.0 * sd).max(most)
            });
        if factor >= LEAST_WIDENING {
            block.sd *= factor;
        }
    }
    (prior != *model.prior()).then_some(prior)
}

/// The priors in words. `shift` was taken from the responses.
pub(crate) fn describe(spec: &Spec, laws: &Laws, location: Location, shift: f64) -> String {
    let about = |centre: f64| match centre + shift {
        0.0 => String::new(),
        centre => format!(" (the intercept's about {:?})", short(centre)),
    };
    let coefficients = match (spec.prior_sd, spec.default_priors) {
        (Some(sd), _) => format!("normal with sd {sd} on every coefficient"),
        (None, DefaultPriors::Standardised) => format!(
            "normal with sd {:?} on every coefficient of the standardised predictors{}",
            short(DEFAULT_SD * location.unit),
            about(location.origin)
        ),
        (None, DefaultPriors::Invariant) => format!(
            "normal with sd {:?} on each difference between levels and on a typical change in each number{}",
            short(DEFAULT_SD * location.reach),
            about(location.centre)
        ),
    };
    let mut parts = vec![coefficients];
    let first = of_extra(location).ok();
    let is_ordinal = spec.family.response() == Response::Rank;
    let gaps = is_ordinal.then_some(&"each gap between cuts");
    for (place, name) in spec
        .family
        .extras()
        .iter()
        .chain(gaps)
        .enumerate()
        .filter(|each| laws.get(each.1).is_none())
    {
        if let Some(PriorLaw::Lognormal(mean, sd)) =
            first.map(|first| spec.family.rules().extra_prior(place, first).law())
        {
            parts.push(format!(
                "{name} is log-normal with median {:?} and log sd {sd}",
                short(mean.exp())
            ));
        }
    }
    let stated = Vec::from_iter(
        spec.priors
            .iter()
            .map(|(name, law)| format!("{name} ~ {law}")),
    );
    parts.extend((!stated.is_empty()).then(|| format!("but as given, {}", stated.join(", "))));
    let words = format!("Prior: {}.", parts.join("; "));
    if is_ordinal {
        words.replace("the intercept's", "minus the middle cut's")
    } else {
        words
    }
}

/// `number` to four digits.
pub(crate) fn short(number: f64) -> f64 {
    format!("{number:.3e}").parse().unwrap_or(number)
}
