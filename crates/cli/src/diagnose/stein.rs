//! What `--scores` adds to a diagnosis.

use anyhow::Result;
use diagnostics::stein::{Error, Polynomial, Sample, Scale};
use diagnostics::{Draws, Problem, ProblemKind, printable};
use formats::DrawsFile;
use ndarray::Axis;
use serde::Serialize;

use super::{Args, Kernel};

/// The p-value at or below which the Stein test fails a run.
const LEVEL: f64 = 0.01;
/// Beyond this many draws, the polynomial discrepancy spares the kernel's quadratic time.
const KERNEL_DRAWS: usize = 100_000;

/// Where a figure is absent, a note says why.
#[derive(Default, Serialize)]
pub(super) struct Stein {
    ksd: Option<f64>,
    ksd_p_value: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    polynomial_discrepancy: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    polynomial_p_value: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thinned_rows: Option<Vec<usize>>,
    stein_notes: Vec<String>,
    #[serde(skip)]
    pub(super) trace: Vec<f64>,
}

impl Stein {
    /// Fails on faulty scores or flags. What is wrong with the draws is for the verdict to say.
    pub(super) fn new(
        args: &Args,
        file: &DrawsFile,
        scores: &Draws,
        burn_in: usize,
    ) -> Result<Self> {
        let mut stein = Self::default();
        let (draws, scores) = (file.draws.skip(burn_in), scores.skip(burn_in));
        if !draws.chains().iter().flatten().all(|x| x.is_finite()) {
            return Ok(stein.without("a draw is not finite"));
        }
        // The other scores are those of the target given the constants.
        let (moving, constant): (Vec<_>, Vec<_>) = (0..draws.names().len()).partition(|&column| {
            let mut values = draws.chains().iter().flat_map(|chain| chain.column(column));
            let first = values.next();
            values.any(|value| Some(value) != first)
        });
        if moving.is_empty() {
            return Ok(stein.without("no parameter moves"));
        }
        if let Some(&first) = constant.first() {
            stein.stein_notes.push(format!(
                "Constant parameters are left out ({}, starting with {}).",
                constant.len(),
                printable(&draws.names()[first])
            ));
        }
        let (draws, scores) = (select(&draws, &moving)?, select(&scores, &moving)?);
        let rows: Vec<_> = file.rows.iter().flat_map(|rows| &rows[burn_in..]).collect();
        let scale = match args.kernel {
            Kernel::Standardized => Scale::Standardized,
            Kernel::Raw => Scale::Raw,
        };
        let sample = || Sample::from_draws(&draws, &scores, scale.clone());

        if let Some(count) = args.thin_to {
            match sample().and_then(|sample| sample.thin(count as usize)) {
                Err(Error::TooManyDraws { limit, .. }) => stein
                    .stein_notes
                    .push(format!("No thinning: it takes at most {limit} draws.")),
                picked => {
                    stein.thinned_rows = Some(picked?.iter().map(|&draw| *rows[draw]).collect());
                }
            }
        }
        let (test, p_value) = if rows.len() <= KERNEL_DRAWS {
            let sample = sample()?;
            stein.trace = sample.trace();
            stein.ksd = stein.trace.last().copied();
            (sample.test(args.seed), &mut stein.ksd_p_value)
        } else {
            let polynomial = match Polynomial::from_draws(&draws, &scores, scale) {
                Err(reason @ Error::TooManyParameters { .. }) => {
                    return Ok(stein.without(&format!(
                        "the kernel takes at most {KERNEL_DRAWS} draws, and {reason}"
                    )));
                }
                polynomial => polynomial?,
            };
            stein.stein_notes.push(format!(
                "With over {KERNEL_DRAWS} draws the polynomial discrepancy replaces the kernel's. \
                 It sees errors in means and covariances, and can miss errors of shape."
            ));
            stein.polynomial_discrepancy = Some(polynomial.discrepancy());
            (polynomial.test(args.seed), &mut stein.polynomial_p_value)
        };
        match test {
            Ok(test) => *p_value = Some(test.p_value),
            Err(reason) => return Ok(stein.without(&reason.to_string())),
        }
        Ok(stein)
    }

    fn without(mut self, reason: &str) -> Self {
        self.stein_notes.push(format!("No Stein test: {reason}."));
        self
    }

    fn p_value(&self) -> Option<f64> {
        self.ksd_p_value.or(self.polynomial_p_value)
    }

    pub(super) fn problem(&self) -> Option<Problem> {
        let p_value = self.p_value().filter(|&p_value| p_value <= LEVEL)?;
        Some(Problem {
            kind: ProblemKind::Bias,
            message: format!(
                "The Stein test finds that the draws do not follow the target of these scores \
                 (p = {p_value:.4}). Drop any burn-in, check that the scores are gradients of the \
                 log density on the draws' scale, and take smaller steps or use an exact sampler."
            ),
            parameters: Vec::new(),
        })
    }

    pub(super) fn facts(&self) -> Vec<(&'static str, String)> {
        let mut facts = Vec::new();
        for (label, value) in [
            ("Kernel Stein discrepancy", self.ksd),
            ("Polynomial Stein discrepancy", self.polynomial_discrepancy),
        ] {
            facts.extend(value.map(|value| (label, format!("{value:.3e}"))));
        }
        facts.extend((self.p_value()).map(|p| ("Stein test", format!("p = {p:.4}"))));
        facts.extend(self.thinned_rows.as_ref().map(|rows| {
            let rows: Vec<_> = rows.iter().map(usize::to_string).collect();
            ("Thinned rows, counted from 0", rows.join(" "))
        }));
        facts.extend((self.stein_notes.iter()).map(|note| ("Stein note", note.clone())));
        facts
    }
}

fn select(draws: &Draws, columns: &[usize]) -> Result<Draws> {
    let names = columns.iter().map(|&column| &draws.names()[column]);
    let chains = draws.chains().iter();
    let chains = chains.map(|chain| chain.select(Axis(1), columns));
    Ok(Draws::new(names, chains.collect())?)
}
