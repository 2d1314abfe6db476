//! The checks of a model with groups. It has no mode that is typical, so they are made at its draws.

use diagnostics::{Problem, ProblemKind};
use inference::Fit;
use mc_core::Potential;
use mc_core::special::student_quantile;
use models::Grouped;
use ndarray::{Array1, Array2, Axis, aview1};

use super::influence::{HARMFUL, Influence, NOTABLE, UNDECIDED, least_contradiction};
use super::stated::contradicted;
use super::{Residual, Sandwich};
use crate::Encoding;
use crate::error::list;
use crate::families::judge_noise;
use crate::priors::{Laws, short};

/// The draws at which the coefficients' prior is judged, and those at which the rows are.
const DRAWS: usize = 1000;
const STATES: usize = 3;
/// The most coefficients whose sandwich is measured.
const MOST_SANDWICHES: usize = 16;
/// The draws cannot tell a smaller share of the prior's variance from 0.
const LEAST_INFORMATION: f64 = 0.1;
/// The chance that a right model's effects lie as far to one side as is objected to.
const FALSE_ALARM: f64 = 0.002;

/// Judges the rows at one state.
type Check<'a> = &'a dyn Fn(&[f64]) -> Option<Problem>;

/// About `count` evenly spaced rows of `draws`.
fn spaced(
    draws: &mc_core::Draws,
    count: usize,
) -> impl Iterator<Item = ndarray::ArrayView1<'_, f64>> {
    let gap = (draws.draws_per_chain() * draws.chains().len())
        .div_ceil(count)
        .max(1);
    draws
        .chains()
        .iter()
        .flat_map(|chain| chain.outer_iter())
        .skip(gap - 1)
        .step_by(gap)
}

/// What speaks against `fit`, and what its prior did.
pub(crate) fn check_grouped(
    model: &Grouped,
    encoding: &Encoding,
    laws: &Laws,
    fit: &Fit,
) -> (Influence, Vec<Problem>) {
    let states = Vec::from_iter(
        spaced(fit.joint_draws(), STATES).filter_map(|draw| model.coordinates_of(&draw.to_vec())),
    );
    let mut influence = influence(model, encoding, fit).unwrap_or_default();
    influence.shifts.resize(model.glm().coefficients(), None);
    let mut problems = lopsided(encoding, fit, &mut influence.notes);
    for (_, group) in encoding
        .groups
        .iter()
        .enumerate()
        .filter(|each| model.is_separated(each.0))
    {
        influence.notes.push(format!(
            "Separation: each level of {:?} has only one outcome. The data set no upper bound on its sd, so that and the size of the coefficients depend on the prior.",
            group.name()
        ));
    }
    // Each holds at any draw of a right model. One that holds at every draw is no accident of that draw.
    let checks: [Check<'_>; 3] = [
        &|state| narrow_sd(model, encoding, laws, state),
        &|state| {
            let dispersion = encoding.family.rules().dispersion()?;
            dispersion.judge(&dispersion.measure(
                model.glm().observations(),
                model.linear_predictors(state).into_iter(),
                0,
            ))
        },
        &|state| unequal_noise(model, encoding, state),
    ];
    for check in checks {
        problems.extend(
            states
                .iter()
                .map(|state| check(state))
                .collect::<Option<Vec<_>>>()
                .and_then(|mut all| all.pop()),
        );
    }
    (influence, problems)
}

/// For a normal likelihood, an effect that is standard normal under the prior and has the mean m and the sd s under
/// the posterior lies m / √(1 - s²) sds from the data, which the prior moves by s times that many standard errors.
fn influence(model: &Grouped, encoding: &Encoding, fit: &Fit) -> Option<Influence> {
    let (glm, names) = (model.glm(), encoding.coefficient_names());
    let size = glm.coefficients();
    let thetas = spaced(&fit.draws, DRAWS)
        .map(|draw| glm.coordinates_of(&draw.as_slice()?[..glm.dimension()]));
    let thetas = thetas
        .collect::<Option<Vec<_>>>()
        .filter(|all| all.len() > 1)?;
    let thetas = Array2::from_shape_vec((thetas.len(), glm.dimension()), thetas.concat()).ok()?;
    let mean = thetas.mean_axis(Axis(0))?;
    let root = (&thetas - &mean).reversed_axes() / (thetas.nrows() as f64 - 1.0).sqrt();
    let mean = mean.to_vec();
    let effects = crate::priors::effects(glm, &mean, &root);

    let prior = glm.prior();
    let stated = &prior.stated.coefficients;
    let is_default = |place: &usize| stated.iter().all(|each| each.0 != *place);
    let blocks = prior
        .blocks
        .iter()
        .map(|block| Vec::from_iter(block.places.clone().filter(is_default)));
    let mut parts = Vec::new();
    for (places, effects) in blocks
        .chain([stated.iter().map(|each| each.0).collect()])
        .zip(&effects)
    {
        // A category has an effect for its baseline too, and is judged as a whole.
        let is_each = places.len() == effects.len() || prior.blocks.len() == 1;
        let own = |k: usize| {
            if places.len() == effects.len() {
                vec![places[k]]
            } else if is_each {
                vec![k]
            } else {
                places.clone()
            }
        };
        parts.extend(effects.iter().enumerate().map(|(k, &(mean, sd))| {
            (
                own(k),
                mean.abs() / (1.0 - sd * sd).max(LEAST_INFORMATION).sqrt(),
                sd,
            )
        }));
    }
    let named = |test: &dyn Fn(f64, f64) -> bool| {
        let mut places = Vec::from_iter(
            parts
                .iter()
                .filter(|part| test(part.1, part.2))
                .flat_map(|part| part.0.clone()),
        );
        places.sort_unstable();
        places.dedup();
        Some(Vec::from_iter(
            places.into_iter().map(|place| names[place].clone()),
        ))
        .filter(|names| !names.is_empty())
    };
    let (mut influence, far) = (Influence::default(), least_contradiction(parts.len()));
    let worst = parts
        .iter()
        .fold(0.0, |most, part| (part.1 * part.2).max(most));
    if let Some(parameters) = named(&|distance, sd| distance > far && distance * sd > HARMFUL) {
        let distance = parts.iter().fold(0.0, |most, part| part.1.max(most));
        let message = format!(
            "The data contradict the prior: they lie {distance:.0} sds out under it, and it moves {} by up to {worst:.1} standard errors. Widen the prior, or check the units.",
            list(&parameters)
        );
        influence.problem = Some(Problem {
            kind: ProblemKind::Prior,
            message,
            parameters,
        });
    } else if let Some(names) = named(&|distance, sd| distance * sd > NOTABLE) {
        influence.notes.push(format!("The prior moves {} by up to {worst:.1} standard errors from where the data alone would be.", list(names)));
    }
    // The data's standard error is then that many times the posterior's sd, or the data bound it on one side only.
    if let Some(names) = named(&|_, sd| sd > 1.5 / UNDECIDED) {
        influence.notes.push(format!(
            "The data say little about {}, so the prior decides much.",
            list(names)
        ));
        return Some(influence);
    }
    // To first order, the prior's slope moves the mean by the covariance times it.
    let mut slope = vec![0.0; mean.len()];
    glm.add_prior(&mean, &mut slope);
    let pulls = aview1(&slope[..size]).dot(&root.slice(ndarray::s![..size, ..]));
    let (mut moves, mut variances) = (Array1::zeros(size), Array1::zeros(size));
    for (column, pull) in root.columns().into_iter().zip(pulls) {
        let change = Array1::from(glm.raw_change(&column.to_vec()[..size]));
        moves.scaled_add(-pull, &change);
        variances += &change.pow2();
    }
    influence.shifts = (moves / variances.sqrt())
        .into_iter()
        .map(|shift: f64| shift.is_finite().then_some(shift))
        .collect();
    Some(influence)
}

/// Effects that lie to one side of 0 have taken up what a coefficient's prior denies it, or what has no coefficient.
fn lopsided(encoding: &Encoding, fit: &Fit, notes: &mut Vec<String>) -> Vec<Problem> {
    let effects = fit.summary.parameters[encoding.parameters.len()..].iter();
    let means: std::collections::HashMap<_, _> = effects
        .map(|row| (&*row.name, row.mean.or(row.q50)))
        .collect();
    let mut problems = Vec::new();
    for (group, term) in encoding
        .groups
        .iter()
        .flat_map(|group| (0..group.terms.len()).map(move |term| (group, term)))
    {
        let own = Array1::from_iter(
            (0..group.levels.len()).filter_map(|level| *means.get(&*group.effect(term, level))?),
        );
        let (count, Some(mean)) = (own.len() as f64, own.mean().filter(|_| own.len() > 1)) else {
            continue;
        };
        let sd = fit
            .summary
            .parameter(&group.sd(term))
            .and_then(|row| row.q50)
            .unwrap_or(f64::NAN);
        // The second test keeps Monte Carlo error out of it, where the effects are all but 0.
        let bound = -student_quantile(0.5 * FALSE_ALARM, count - 1.0);
        if !(mean.abs() * count.sqrt() > bound * own.std(1.0) && mean.abs() * count.sqrt() > sd) {
            continue;
        }
        let (name, finding) = (
            &group.terms[term],
            format!(
                "The effects of {} in {:?} average {:?} and not 0, which inflates their sd",
                group.terms[term],
                group.name(),
                short(mean)
            ),
        );
        if encoding.term_names().any(|common| common == *name) {
            let message = format!(
                "{finding}. The prior of {name:?} contradicts the data: widen it, or check the units."
            );
            problems.push(Problem {
                kind: ProblemKind::Prior,
                message,
                parameters: vec![group.sd(term)],
            });
        } else {
            notes.push(format!(
                "{finding}. Add {name} to the formula's other terms."
            ));
        }
    }
    problems
}

/// A stated prior of an sd that lies far from where the data alone would put that.
fn narrow_sd(model: &Grouped, encoding: &Encoding, laws: &Laws, state: &[f64]) -> Option<Problem> {
    let mut terms = encoding
        .groups
        .iter()
        .enumerate()
        .flat_map(|(factor, group)| {
            (0..group.terms.len()).map(move |term| (factor, term, group.sd(term)))
        });
    terms.find_map(|(factor, term, name)| {
        let law = laws.get(&name)?;
        let (distance, best) = model.conflict(state, factor, term);
        (distance > least_contradiction(1)).then(|| {
            contradicted(
                &name,
                law,
                distance,
                &format!(
                    ", at about {:?}",
                    format!("{best:.1e}").parse().unwrap_or(best)
                ),
            )
        })
    })
}

/// At a draw of a right model the residuals are independent, so each coefficient's sandwich needs no correction.
fn unequal_noise(model: &Grouped, encoding: &Encoding, state: &[f64]) -> Option<Problem> {
    let (glm, size) = (model.glm(), model.glm().coefficients());
    glm.likelihood()
        .as_normal(glm.observations().responses[0])?;
    let count = size.min(MOST_SANDWICHES);
    let places = Vec::from_iter((0..count).map(|k| k * size / count));
    let mut tilts = vec![vec![0.0; size]; count];
    for by in 0..size {
        let change = glm.raw_change(&Vec::from_iter(
            (0..size).map(|place| f64::from(place == by)),
        ));
        tilts
            .iter_mut()
            .zip(&places)
            .for_each(|(tilt, &place)| tilt[by] = change[place]);
    }
    let (reaches, etas) = (
        model.reaches(state, &tilts)?,
        model.linear_predictors(state),
    );
    let (observed, information) = (glm.observations(), (-2.0 * state[size]).exp());
    let measure = |(reaches, &place): (Vec<f64>, &usize)| {
        let rows = reaches.into_iter().enumerate().filter_map(|(row, reach)| {
            let error = glm.likelihood().as_normal(observed.responses[row])? - etas[row];
            let excess = information * (error * error * information - 1.0);
            Some((
                observed.weight(row),
                reach,
                Residual {
                    information,
                    excess,
                    step: information,
                },
            ))
        });
        Sandwich::of_rows(place, count, rows)
    };
    judge_noise(
        reaches.zip(&places).map(measure).collect(),
        &encoding.coefficient_names(),
    )
}
