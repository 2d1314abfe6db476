//! Which model predicts better, and whether one fits: leave-one-out, the evidence and checks against the data.

mod assessment;
mod checks;
mod matching;
mod refit;
mod repair;
pub(crate) mod scoring;

use std::fmt;

use diagnostics::{Problem, ProblemKind, Verdict, loo, printable};
use serde::{Deserialize, Serialize};

use crate::Error;
pub use assessment::{Assessment, evidence};
pub use scoring::{Data, Response, Scoring};

/// A difference under this, or under two of its errors, does not tell models apart (Sivula, Magnusson, Matamoros and
/// Vehtari, 2020).
const SMALL_DIFFERENCE: f64 = 4.0;

/// One model's row of a [`Comparison`].
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Ranked {
    /// The model's name.
    pub run: String,
    /// Its expected log predictive density. Larger is better.
    pub elpd_loo: f64,
    /// The standard error of that from having only these data.
    pub elpd_error: f64,
    /// Its effective number of parameters.
    pub p_loo: f64,
    /// Its elpd less that of the best, so 0 or less.
    pub difference: f64,
    /// The standard error of that, with the rows paired.
    pub difference_error: f64,
    /// Its stacking weight.
    pub weight: f64,
    /// How many rows are too influential, and could not be repaired.
    pub unreliable_rows: usize,
    /// Those rows and the repaired ones.
    pub influential: Vec<loo::Influential>,
    /// The elpd's error from having only these draws.
    pub monte_carlo_error: f64,
    /// The subsample of rows and its error, if the data are tall.
    pub subsample: Option<loo::Subsample>,
    /// The logarithm of its marginal likelihood, if that was asked for.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log_evidence: Option<f64>,
    /// The standard error of that.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub log_evidence_error: Option<f64>,
}

/// Models of the same rows, best first. It displays and serialises as `ergodic compare` prints it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Comparison {
    /// A row for each model.
    pub models: Vec<Ranked>,
    /// What a reader should know.
    pub notes: Vec<String>,
    /// Whether the figures can be trusted.
    pub verdict: Verdict,
}

/// Ranks `models` of the same rows by leave-one-out.
///
/// ```
/// use inference::laws::{half_normal, normal, student_t};
/// use inference::{Assessment, Model, Options};
///
/// // Twenty measurements, of which one is wild.
/// let y: Vec<f64> = (0..20).map(|i| if i == 7 { 25.0 } else { f64::from(i).sin() }).collect();
/// let assess = |name: &str, degrees: f64| {
///     let mut model = Model::builder();
///     let mu = model.scalar("mu", normal(0.0, 5.0));
///     let sigma = model.scalar("sigma", half_normal(5.0));
///     model.observe("y", &y, move |x, _| student_t(degrees, x[mu], x[sigma]));
///     let model = model.build().unwrap();
///     let fit = inference::fit(&model, Options::new(1))?;
///     Assessment::new(name, &model, &fit)?.with_evidence(&model, &fit)
/// };
/// let comparison = inference::compare(&[assess("light tails", 100.0)?, assess("heavy tails", 3.0)?])?;
/// println!("{comparison}");
/// assert!(comparison.verdict.ok && comparison.models[0].run == "heavy tails");
/// # Ok::<(), inference::Error>(())
/// ```
///
/// # Errors
/// If the models have other rows or another response.
pub fn compare(models: &[Assessment]) -> Result<Comparison, Error> {
    for (place, own) in models.iter().enumerate() {
        models[..place]
            .iter()
            .try_for_each(|other| other.check_same_data(own))?;
    }
    let standings = loo::rank(&models.iter().map(|own| &own.loo).collect::<Vec<_>>())?;
    let mut comparison = Comparison {
        models: Vec::new(),
        notes: Vec::new(),
        verdict: Verdict::default(),
    };
    // Each with the models that it is true of.
    let mut notes: Vec<(Vec<&str>, String)> = Vec::new();
    for standing in standings {
        let own = &models[standing.index];
        let named = |text: &String| format!("{}: {text}", own.name);
        let of_evidence = own.evidence_notes.iter().filter(|_| own.evidence.is_some());
        for note in own.loo.notes().iter().chain(&own.notes).chain(of_evidence) {
            match notes.iter_mut().find(|other| other.1 == *note) {
                Some((names, _)) => names.push(&own.name),
                None => notes.push((vec![&own.name], note.clone())),
            }
        }
        comparison
            .verdict
            .extend(own.verdict().problems.into_iter().map(|problem| Problem {
                message: named(&problem.message),
                ..problem
            }));
        let unseen = own
            .loo
            .subsample
            .map_or(0, |subsample| subsample.unseen_influential);
        comparison.models.push(Ranked {
            run: own.name.clone(),
            elpd_loo: own.loo.elpd,
            elpd_error: own.loo.elpd_error,
            p_loo: own.loo.p_loo,
            difference: standing.difference,
            difference_error: standing.difference_error,
            weight: standing.weight,
            unreliable_rows: own.loo.unreliable().count() + unseen,
            influential: own.loo.influential.clone(),
            monte_carlo_error: own.loo.monte_carlo_error,
            subsample: own.loo.subsample,
            log_evidence: own.evidence.as_ref().map(|found| found.log_evidence),
            log_evidence_error: own.evidence.as_ref().map(|found| found.error),
        });
    }
    comparison.notes = notes
        .iter()
        .map(|(names, note)| format!("{}: {note}", names.join(", ")))
        .collect();
    let with = |kind| models.iter().find(|own| own.data.is_discrete == Some(kind));
    if let Some((discrete, continuous)) = with(true).zip(with(false)) {
        comparison.verdict.push(Problem {
            kind: ProblemKind::Incomparable,
            message: format!(
                "{} gives each row a probability and {} a density. They compare only if that density changes little between neighbouring whole numbers, as it does for large counts.",
                discrete.name, continuous.name
            ),
            parameters: Vec::new(),
        });
    }
    if models.len() > 1 && models.iter().any(|own| own.data.fingerprint.is_none()) {
        (comparison.notes).push(
            "Not every model shows its data, so only the numbers of their rows could be compared."
                .into(),
        );
    }
    Ok(comparison)
}

impl Assessment {
    fn check_same_data(&self, other: &Self) -> Result<(), Error> {
        let rows = [self, other].map(|own| own.loo.pointwise.len());
        let (ours, theirs) = (&self.data, &other.data);
        let values = ours.fingerprint.as_ref().zip(theirs.fingerprint.as_ref());
        let places = ours.places.as_ref().zip(theirs.places.as_ref());
        let cause = if rows[0] != rows[1] {
            format!(
                "they were fitted to {} and {} rows; fit both to the same ones",
                rows[0], rows[1]
            )
        } else if places.is_some_and(|(a, b)| a.0 == b.0 && a.1 != b.1) {
            "they dropped different rows of their tables; fit both to the same ones".into()
        } else if values.is_some_and(|(a, b)| a != b) && ours.name != theirs.name {
            format!("one predicts {} and the other {}", ours.name, theirs.name)
        } else if values.is_some_and(|(a, b)| a != b) {
            format!(
                "their rows differ in {}, in its censoring or in their order",
                ours.name
            )
        } else if self.loo.weights != other.loo.weights {
            "their rows have different weights".into()
        } else {
            return Ok(());
        };
        Err(Error::Incomparable(format!(
            "{} and {} cannot be compared: {cause}",
            self.name, other.name
        )))
    }
}

impl Comparison {
    /// Which model is best, and which the data cannot tell from it.
    fn conclusion(&self) -> Option<String> {
        let (best, rest) = self
            .models
            .split_first()
            .filter(|_| self.models.len() > 1)?;
        let is_close =
            |own: &&Ranked| -own.difference < SMALL_DIFFERENCE.max(2.0 * own.difference_error);
        let close: Vec<&str> = rest.iter().filter(is_close).map(|own| &*own.run).collect();
        Some(match close.len() {
            0 => format!("{} predicts best, by more than chance explains.", best.run),
            _ => format!(
                "These data do not tell {} from {}.",
                best.run,
                close.join(" or ")
            ),
        })
    }
}

impl fmt::Display for Comparison {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let header = [
            "run",
            "elpd",
            "±",
            "difference",
            "±",
            "weight",
            "p_loo",
            "unreliable",
            "log evidence",
            "±",
        ];
        let cells = |own: &Ranked| {
            let places = own.log_evidence_error.map_or(0, |error| {
                (1.0 - error.log10().floor()).clamp(1.0, 3.0) as usize
            });
            let of_evidence =
                |value: Option<f64>| value.map_or("-".into(), |value| format!("{value:.places$}"));
            [
                printable(&own.run),
                format!("{:.1}", own.elpd_loo),
                format!("{:.1}", own.elpd_error),
                format!("{:.1}", own.difference),
                format!("{:.1}", own.difference_error),
                format!("{:.2}", own.weight),
                format!("{:.1}", own.p_loo),
                own.unreliable_rows.to_string(),
                of_evidence(own.log_evidence),
                of_evidence(own.log_evidence_error),
            ]
        };
        let lines: Vec<_> = [header.map(String::from)]
            .into_iter()
            .chain(self.models.iter().map(cells))
            .collect();
        let has_evidence = self.models.iter().any(|own| own.log_evidence.is_some());
        let width = |column: usize| {
            lines
                .iter()
                .map(|line| line[column].chars().count())
                .max()
                .unwrap_or(0)
        };
        for line in &lines {
            write!(f, "{:1$}", line[0], width(0))?;
            for (column, cell) in line
                .iter()
                .enumerate()
                .take(if has_evidence { 10 } else { 8 })
                .skip(1)
            {
                write!(f, "  {cell:>0$}", width(column))?;
            }
            writeln!(f)?;
        }
        let conclusion = self.conclusion();
        for paragraph in [conclusion.as_slice(), &self.notes]
            .into_iter()
            .filter(|own| !own.is_empty())
        {
            writeln!(f)?;
            paragraph
                .iter()
                .try_for_each(|line| writeln!(f, "{}", printable(line)))?;
        }
        write!(f, "\n{}", self.verdict)
    }
}

#[cfg(doctest)]
#[doc = include_str!("../../../../docs/compare.md")]
struct Guide;
