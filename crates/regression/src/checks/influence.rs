//! How far the prior moved each estimate, and whether the data contradict it.

use diagnostics::{Problem, ProblemKind};
use langevin::{Posterior, Potential};
use models::Glm;
use ndarray::{Array1, Array2, aview1, s};

use super::climb::Climb;
use super::separation;
use crate::error::list;
use crate::{Encoding, Family, priors};

/// While the prior supplies less than this share of the precision, summed over all directions, one Newton step from
/// the mode finds where the data alone would be. A separated direction gets several times as much from it.
const SLIGHT_SHARE: f64 = 0.01;
/// A move of this many standard errors is worth a note.
pub(super) const NOTABLE: f64 = 0.25;
/// A contradiction is a problem if it moves an estimate by this many.
pub(super) const HARMFUL: f64 = 0.5;
/// The data contradict the prior if they lie this many sds out under it, or more among very many effects.
pub(super) const CONTRADICTION: f64 = 4.0;
/// Where the data's standard error is this many times the posterior's sd, it is the prior that decides.
pub(super) const UNDECIDED: f64 = 3.0;

/// What the prior did to a fit.
#[derive(Debug, Default)]
pub(crate) struct Influence {
    /// For each coefficient, the mode less the maximum-likelihood estimate, in standard errors. Absent where the data
    /// give no estimate.
    pub(crate) shifts: Vec<Option<f64>>,
    pub(crate) notes: Vec<String>,
    pub(crate) problem: Option<Problem>,
}

/// The sd of each raw coefficient, for the covariance `root` `root`ᵀ of θ.
fn raw_sds(model: &Glm, root: &Array2<f64>) -> Array1<f64> {
    let mut squares = Array1::zeros(root.nrows());
    for column in root.columns() {
        squares += &Array1::from(model.raw_change(&column.to_vec())).pow2();
    }
    squares.sqrt()
}

impl Influence {
    /// Compares the posterior about `mode`, with the covariance `root` `root`ᵀ, with the likelihood alone. Adds the
    /// row terms used to `visited`.
    pub(crate) fn measure(
        model: &Glm,
        encoding: &Encoding,
        mode: &[f64],
        root: &Array2<f64>,
        visited: &mut u64,
    ) -> Self {
        let size = model.coefficients();
        let coefficients = encoding.coefficient_names();
        let root = root.slice(s![..size, ..]).to_owned();
        let share: f64 = priors::effects(model, mode, &root)
            .iter()
            .flatten()
            .map(|effect| effect.1.powi(2))
            .sum();
        let climb = if share < SLIGHT_SHARE {
            // The rows' own slope, not the prior's that should balance it, so that a wrong mode shows too.
            let mut slope = vec![0.0; mode.len()];
            Posterior(model).add_rows(mode, &mut slope);
            *visited += model.rows() as u64;
            let theta = &aview1(&mode[..size]) - root.dot(&aview1(&slope[..size]).dot(&root));
            Some(Climb {
                theta: theta.to_vec(),
                root: root.clone(),
                endless: None,
            })
        } else if encoding.family == Family::Linear {
            Climb::least_squares(model, mode.to_vec(), visited)
        } else {
            Some(Climb::from(model, mode.to_vec(), visited))
        };
        let Some(climb) = climb else {
            let note =
                "There are no more rows than coefficients, so the prior decides much of the fit."
                    .into();
            return Self {
                shifts: vec![None; size],
                notes: vec![note],
                problem: None,
            };
        };

        let moves =
            model.raw_change(&(&aview1(&mode[..size]) - &aview1(&climb.theta[..size])).to_vec());
        let (errors, sds) = (raw_sds(model, &climb.root), raw_sds(model, &root));
        let shift = |j: usize| (errors[j] > 0.0).then(|| moves[j] / errors[j]);
        let beyond = |limit: f64| {
            let mut moved: Vec<_> = (0..size)
                .filter_map(|j| Some((shift(j)?.abs(), j)))
                .filter(|each| each.0 > limit)
                .collect();
            moved.sort_by(|a, b| b.0.total_cmp(&a.0));
            let names: Vec<String> = moved
                .iter()
                .map(|each| coefficients[each.1].clone())
                .collect();
            moved.first().map(|worst| (worst.0, names))
        };
        let undecided = |j: &usize| errors[*j] > UNDECIDED * sds[*j];
        let mut influence = Self {
            shifts: (0..size)
                .map(|j| shift(j).filter(|shift| shift.abs() > NOTABLE || !undecided(&j)))
                .collect(),
            ..Self::default()
        };
        if let Some(step) = &climb.endless {
            influence
                .notes
                .push(separation::describe(model, encoding, step));
        }
        let distance = contradiction(model, &climb);
        if let (Some(distance), Some((worst, parameters))) = (distance, beyond(HARMFUL)) {
            influence.problem = Some(Problem {
                kind: ProblemKind::Prior,
                message: format!(
                    "The data contradict the prior: they lie {distance:.0} sds out under it, and it moves {} by up to {worst:.1} standard errors. Widen the prior, or check the units.",
                    list(&parameters)
                ),
                parameters,
            });
            return influence;
        }
        if let Some((worst, names)) = beyond(NOTABLE) {
            influence.notes.push(format!("The prior moves {} by up to {worst:.1} standard errors from where the data alone would be.", list(names)));
        }
        let open: Vec<_> = (0..size)
            .filter(undecided)
            .map(|j| &coefficients[j])
            .collect();
        if climb.endless.is_none() && !open.is_empty() {
            influence.notes.push(format!(
                "The data say little about {}, so the prior decides.",
                list(open)
            ));
        }
        influence
    }
}

/// How many sds the furthest estimate lies out under the prior, its own error included, if that is beyond chance.
fn contradiction(model: &Glm, climb: &Climb) -> Option<f64> {
    let effects = priors::effects(model, &climb.theta, &climb.root).concat();
    let furthest = effects.iter().fold(0.0, |most, (effect, error)| {
        (effect.abs() / error.hypot(1.0)).max(most)
    });
    (furthest > least_contradiction(effects.len())).then_some(furthest)
}

/// The distance beyond which the furthest of so many `effects` contradicts its prior.
pub(super) fn least_contradiction(effects: usize) -> f64 {
    // The largest of n normals is about √(2 ln n).
    CONTRADICTION.max((2.0 * (effects as f64).ln()).sqrt() + 1.5)
}
