//! A regression's group-level terms as a model, with their default priors.

use inference::{Sweeper, Unrecorded};
use mc_core::{Step, Stream, Warmup};
use models::{Effect, Factor, Glm, Grouped, Observations, PriorLaw, Varying};

use crate::encoding::Members;
use crate::families::total;
use crate::priors::{self, DEFAULT_SD, Laws, short};
use crate::{Encoding, Error, Grouping, Predictor, Regression, Response};

/// An sd's default prior is half a Student's t with so few degrees of freedom that the data can overrule it.
const DEGREES: f64 = 3.0;
/// The default prior of correlations leans gently towards 0.
const LKJ: f64 = 2.0;
/// With fewer levels than this, an sd owes much to its prior.
const FEW_LEVELS: usize = 5;
/// A slope's predictor is far from 0 if its mean is this many of its sds.
const FAR_FROM_ZERO: f64 = 5.0;
/// Noise below this share of the response's spread is rounding.
const NOISELESS: f64 = 1e-10;

/// The groups of a fitted table, before they are joined to its regression.
pub(crate) struct Groups {
    factors: Vec<Factor>,
    /// A hash of each row's levels and terms.
    pub(crate) fingerprint: u64,
}

impl Groups {
    /// `unit` is the spread of the linear predictor, to which the default priors are scaled.
    pub(crate) fn new(
        (encoding, laws): (&Encoding, &Laws),
        (members, observations): (Vec<Members>, &Observations),
        unit: f64,
        notes: &mut Vec<String>,
    ) -> Result<Self, String> {
        let (mut hash, mut factors, mut defaults) =
            (xxhash_rust::xxh3::Xxh3::new(), Vec::new(), Vec::new());
        for (group, mut members) in encoding.groups.iter().zip(members) {
            hash.update(bytemuck::cast_slice(&members.levels));
            members
                .terms
                .iter()
                .flatten()
                .for_each(|values| hash.update(bytemuck::cast_slice(values)));
            notes.extend(remark_on_levels(encoding, group, observations));
            let origins = centre_slopes(group, laws, &mut members, observations);
            let is_centred = origins.iter().any(|origin| *origin != 0.0);
            let scales = default_scales(group, &members, observations, notes)?;
            let term = |(term, values)| {
                let default = || {
                    let law =
                        PriorLaw::StudentT(DEGREES, 0.0, short(DEFAULT_SD * unit * scales[term]));
                    defaults.push(format!("{} ~ {law}", group.sd(term)));
                    law
                };
                Varying {
                    values,
                    origin: origins[term],
                    sd: laws.get(&group.sd(term)).unwrap_or_else(default),
                }
            };
            let terms = members.terms.into_iter().enumerate().map(term).collect();
            let mut blocks = Vec::new();
            for block in &group.blocks {
                let names = Vec::from_iter(
                    group
                        .pairs()
                        .filter(|pair| block.contains(&pair.0))
                        .map(|pair| group.correlation(pair)),
                );
                let stated = Vec::from_iter(names.iter().filter_map(|name| laws.get(name)));
                let shape = match stated.first() {
                    Some(first) if stated.iter().any(|other| other != first) => {
                        return Err(format!(
                            "{} have one prior between them, but are given two",
                            crate::error::list(names)
                        ));
                    }
                    Some(&PriorLaw::Lkj(shape)) => shape,
                    _ => LKJ,
                };
                defaults.extend(
                    (stated.is_empty() && !names.is_empty())
                        .then(|| format!("correlations in {} ~ lkj({LKJ})", group.name())),
                );
                blocks.push((block.clone(), shape));
            }
            defaults.extend(is_centred.then(|| {
                format!(
                    "those of {} apply where its slopes' predictors are at their means",
                    group.name()
                )
            }));
            factors.push(Factor {
                levels: group.levels.len(),
                members: members.levels,
                terms,
                blocks,
            });
        }
        if !defaults.is_empty() {
            notes.push(format!("Prior of the groups: {}.", defaults.join("; ")));
        }
        Ok(Self {
            factors,
            fingerprint: hash.digest(),
        })
    }

    /// Joins them to `glm`, whose prior is widened as a plain regression's would be so many times at most.
    pub(crate) fn join(
        self,
        glm: Glm,
        encoding: &Encoding,
        widenings: usize,
    ) -> Result<Grouped, Error> {
        let mut model = Grouped::new(glm.into(), self.factors)?;
        for _ in 0..widenings {
            let (centre, root) = model.rough_posterior();
            let Some(prior) = priors::widened(model.glm(), &centre, &root) else {
                break;
            };
            model.change_prior(prior)?;
        }
        let names = encoding
            .parameters
            .iter()
            .cloned()
            .chain(effect_names(encoding, model.recorded_effects()));
        let names = names.collect();
        Ok(model.with_names(names)?)
    }
}

/// Why `model` has no posterior to speak of, if its groups leave no noise.
pub(crate) fn check_noise(model: &Grouped, encoding: &Encoding) -> Result<(), String> {
    let glm = model.glm();
    let log_noise = match (
        encoding.family.extras().first(),
        model.rough_posterior().0.get(glm.coefficients()),
    ) {
        (Some(&"sigma"), Some(log_sigma)) => log_sigma - glm.scaling().unit().ln(),
        (Some(&"shape"), Some(log_shape)) => -log_shape,
        _ => 0.0,
    };
    if log_noise < NOISELESS.ln() {
        return Err(format!(
            "the groups and the predictors give {:?} exactly, so there is no noise; if it is the same throughout each group, fit one row for each group",
            encoding.response_name()
        ));
    }
    Ok(())
}

fn effect_names<'a>(encoding: &'a Encoding, effects: &'a [Effect]) -> impl Iterator<Item = String> {
    effects
        .iter()
        .map(|effect| encoding.groups[effect.factor].effect(effect.term, effect.level))
}

fn remark_on_levels(
    encoding: &Encoding,
    group: &Grouping,
    observations: &Observations,
) -> Option<String> {
    let (name, levels) = (group.name(), group.levels.len());
    let is_same =
        |each: &Predictor| each.levels.is_some() && encoding.derived.column_of(each) == Some(&name);
    if encoding.predictors.iter().any(is_same) && group.terms[0] == "intercept" {
        return Some(format!(
            "{name:?} is a category too, whose coefficients leave its levels' intercepts nothing to explain. Keep one of the two."
        ));
    }
    let rival = match (encoding.family.extras().first(), encoding.family.response()) {
        _ if levels < FEW_LEVELS => {
            return Some(format!(
                "{name:?} has only {levels} levels, so its sd owes much to its prior."
            ));
        }
        _ if total(observations, |_| 1.0) > levels as f64 => return None,
        (Some(extra), _) => extra,
        (None, Response::Count) => return None,
        (None, _) => "the noise",
    };
    Some(format!(
        "Each level of {name:?} has one row, so the data can hardly tell its sd from {rival}, and the priors decide."
    ))
}

/// Centres the slopes that are correlated with an intercept, unless a prior is stated among them, and returns what
/// was taken from each term.
///
/// Lines that differ within the data, far from 0, have intercepts and slopes with a correlation near ±1. A prior that
/// leans towards 0 there would flatten the slopes, so the default priors must not depend on where 0 is.
fn centre_slopes(
    group: &Grouping,
    laws: &Laws,
    members: &mut Members,
    observations: &Observations,
) -> Vec<f64> {
    let mut origins = vec![0.0; group.terms.len()];
    let Some(block) = group
        .blocks
        .iter()
        .find(|block| members.terms[block.start].is_none())
    else {
        return origins;
    };
    let correlations = group
        .pairs()
        .filter(|pair| block.contains(&pair.0))
        .map(|pair| group.correlation(pair));
    if block
        .clone()
        .map(|term| group.sd(term))
        .chain(correlations)
        .any(|name| laws.get(&name).is_some())
    {
        return origins;
    }
    for term in block.clone() {
        let Some(values) = &mut members.terms[term] else {
            continue;
        };
        origins[term] = total(observations, |row| values[row]) / total(observations, |_| 1.0);
        values.iter_mut().for_each(|value| *value -= origins[term]);
    }
    origins
}

/// For each term, the sd of its effects that moves the linear predictor by about 1 between typical rows.
fn default_scales(
    group: &Grouping,
    members: &Members,
    observations: &Observations,
    notes: &mut Vec<String>,
) -> Result<Vec<f64>, String> {
    let count = total(observations, |_| 1.0);
    let mut scales = vec![1.0; group.terms.len()];
    for (term, values) in members.terms.iter().enumerate() {
        let Some(values) = values else { continue };
        let (name, size) = (
            &group.terms[term],
            values.iter().fold(0.0, |most, value| value.abs().max(most)),
        );
        crate::model::check_magnitude(name, size)?;
        if values.iter().all(|value| *value == values[0]) {
            return Err(format!(
                "{name:?} is the same in every row, so its slope cannot vary with {:?}",
                group.name()
            ));
        }
        let mean = total(observations, |row| values[row]) / count;
        let sd = (total(observations, |row| (values[row] - mean).powi(2)) / count).sqrt();
        scales[term] = sd.recip();
        let Some(intercept) = members.terms.iter().position(Option::is_none) else {
            continue;
        };
        // Lines that meet near the data lie far apart where the predictor is 0.
        if group
            .blocks
            .iter()
            .any(|block| block.contains(&term) && block.contains(&intercept))
        {
            scales[intercept] = f64::hypot(scales[intercept], mean / sd);
        }
        if mean.abs() > FAR_FROM_ZERO * sd {
            notes.push(format!(
                "{name:?} lies far from 0, which is where {} applies, and the priors with it. To have them apply within the data, centre it, as in I({name} - {:?}).",
                group.sd(intercept),
                short(mean)
            ));
        }
    }
    Ok(scales)
}

impl Regression {
    /// The model with its groups. Only a regression that has some is asked for it.
    fn with_groups(&self) -> &Grouped {
        self.grouped
            .as_ref()
            .expect("only a model with groups offers their sampler")
    }
}

impl Sweeper for Regression {
    fn is_quick(&self) -> bool {
        self.with_groups().suits_sweeps()
    }

    fn start(&self, rng: &mut Stream) -> Vec<f64> {
        self.with_groups().start(rng)
    }

    fn tuning(&self) -> Vec<f64> {
        self.with_groups().tuning()
    }

    fn sweep(
        &self,
        theta: &mut [f64],
        tuning: &mut [f64],
        warmup: Option<Warmup>,
        rng: &mut Stream,
    ) -> Step {
        self.with_groups().sweep(theta, tuning, warmup, rng)
    }
}

impl Unrecorded for Regression {
    fn count(&self) -> usize {
        self.with_groups().other_effects().len()
    }

    fn names(&self) -> Vec<String> {
        effect_names(self.encoding(), self.with_groups().other_effects()).collect()
    }

    fn write(&self, theta: &[f64], out: &mut [f64]) {
        self.with_groups().record_others(theta, out);
    }
}
