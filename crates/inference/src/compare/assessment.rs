//! One fit's leave-one-out and evidence, as they are compared and stored.

use std::path::Path;

use diagnostics::loo::Loo;
use diagnostics::{Problem, ProblemKind, Verdict};
use formats::RunFolder;
use mcmc::{Bridge, Evidence, EvidenceError};
use serde::{Deserialize, Serialize};

use super::repair::repair;
use super::scoring::{Data, Scoring, coordinates};
use crate::{Error, Fit, Subject};

/// The draws that are used, evenly spaced, and the most numbers that they may hold. More would not change a decision.
const MOST_DRAWS: usize = 16_000;
const MOST_VALUES: usize = 1 << 25;
/// The row terms that an evidence may evaluate, unless that leaves it under a thousand passes.
const EVIDENCE_WORK: usize = 1_000_000_000;

/// With more effective parameters than this share of the rows, and than this number, the elpd has been found too high by
/// 4% to 9% of them.
const CROWDED_SHARE: f64 = 0.2;
const CROWDED_PARAMETERS: f64 = 10.0;
const CROWDED_ERROR: f64 = 0.1;

/// How well a fitted model predicts. [`compare`](crate::compare) has an example.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Assessment {
    /// What a comparison calls the model.
    pub name: String,
    /// Its leave-one-out estimate, after any repairs.
    pub loo: Loo,
    /// Its evidence, if that has been [added](Self::with_evidence).
    pub evidence: Option<Evidence>,
    /// What it predicts.
    pub data: Data,
    /// What a reader of the elpd should know.
    pub notes: Vec<String>,
    /// What a reader of the evidence should know.
    pub evidence_notes: Vec<String>,
    /// What the fit's own verdict says against its draws.
    faults: Vec<Problem>,
    /// A hash of the draws.
    draws: String,
}

fn chains_of(model: &dyn Scoring, fit: &Fit) -> Result<Vec<ndarray::Array2<f64>>, Error> {
    let room = MOST_VALUES / model.potential().dimension().max(1);
    coordinates(model, fit, room.clamp(1000, MOST_DRAWS))
}

fn hash_of(fit: &Fit) -> String {
    Data::hash(fit.draws.chains().iter().flatten().copied())
}

/// The evidence of `model`, by bridge sampling from the draws of its `fit`. Read the fit's verdict and the
/// evidence's doubts before trusting it.
///
/// # Errors
/// If a prior is improper, the density may lack a constant, or the fit is another model's or has under 200 draws.
pub fn evidence(model: &dyn Subject, fit: &Fit) -> Result<Evidence, Error> {
    let model = model.scoring();
    let chains = chains_of(&*model, fit)?;
    let [constant, error] = model
        .log_constant(&chains)
        .map_err(EvidenceError::Undefined)?;
    let mut bridge =
        Bridge::new(fit.seed).evaluations((EVIDENCE_WORK / model.rows().max(1)).min(MOST_DRAWS));
    if fit.sampler.method().is_some() {
        bridge = bridge.of_biased_draws();
    }
    let mut found = bridge.estimate(&|theta| model.log_density(theta), &chains)?;
    found.log_evidence += constant;
    found.error = found.error.hypot(error);
    Ok(found)
}

impl Assessment {
    /// Leave-one-out for `model`, from the draws of its `fit`. Rows at which the weights fail are repaired by moment
    /// matching or else by fitting again, within a bound on the work.
    ///
    /// # Errors
    /// If the model has no rows, or the fit is another model's or has under 100 draws.
    pub fn new(name: &str, model: &dyn Subject, fit: &Fit) -> Result<Self, Error> {
        let model = model.scoring();
        let chains = chains_of(&*model, fit)?;
        let mut loo = Loo::new(&*model, &chains)?;
        repair(&*model, &chains, &mut loo, fit.seed);
        let mut notes = model.notes_on_rows();
        // Where many rows have a k near the limit, those that pass by chance are all too high.
        let count: f64 = (0..model.rows()).map(|row| model.weight(row)).sum();
        if loo.p_loo > CROWDED_SHARE * count && loo.p_loo > CROWDED_PARAMETERS {
            let error = CROWDED_ERROR * loo.p_loo;
            loo.monte_carlo_error = loo.monte_carlo_error.hypot(error);
            notes.push(format!("Many rows decide a parameter almost alone, so the elpd may be too high by up to {error:.1}, which the errors include."));
        }
        if let Some(bias) = &fit.draws.facts.bias {
            // Draws that are wider by the share δ fit worse by p δ, and their weights take off as much again.
            let sizes = bias
                .sd
                .iter()
                .zip(&bias.mean)
                .map(|(sd, mean)| 2.0 * sd.abs() + mean * mean);
            let error = loo.p_loo.abs() * sizes.sum::<f64>() / bias.sd.len().max(1) as f64;
            loo.monte_carlo_error = loo.monte_carlo_error.hypot(error);
            notes.push(match bias.sd.len() {
                0 => "Its sampler has a bias that was not measured, and that the errors leave out.".into(),
                _ => format!("Its sampler's bias may move the elpd by about {error:.1}, which the errors include."),
            });
        }
        // A model that misfits is just what a comparison is for. Only faults of the draws make its figures wrong.
        let concerns_model = |problem: &&Problem| {
            use ProblemKind::{HeavyTails, Overdispersion, Prior, UnequalNoise};
            matches!(
                problem.kind,
                HeavyTails | Overdispersion | Prior | UnequalNoise
            )
        };
        let (misfits, faults): (Vec<_>, Vec<_>) = fit
            .summary
            .verdict
            .problems
            .iter()
            .partition(concerns_model);
        notes.extend(
            misfits
                .iter()
                .map(|problem| format!("Its fit said: {}", problem.message)),
        );
        let first = chains.iter().flat_map(|chain| chain.rows()).next();
        Ok(Self {
            name: name.into(),
            data: model.data(&first.map(|theta| theta.to_vec()).unwrap_or_default()),
            evidence: None,
            evidence_notes: Vec::new(),
            faults: faults.into_iter().cloned().collect(),
            draws: hash_of(fit),
            loo,
            notes,
        })
    }

    /// Adds the [`evidence`] of the same `model` and `fit`.
    ///
    /// # Errors
    /// As [`evidence`].
    pub fn with_evidence(self, model: &dyn Subject, fit: &Fit) -> Result<Self, Error> {
        if hash_of(fit) != self.draws {
            return Err(Error::Incomparable(
                "the fit is not the one that was assessed".into(),
            ));
        }
        Ok(Self {
            evidence: Some(evidence(model, fit)?),
            evidence_notes: model.scoring().notes_on_evidence(),
            ..self
        })
    }

    /// What speaks against these figures: faults of the draws, rows that could not be repaired, and any doubts of the
    /// evidence.
    pub fn verdict(&self) -> Verdict {
        let mut verdict = Verdict::default();
        verdict.extend(
            self.faults
                .iter()
                .chain(&self.loo.verdict.problems)
                .cloned(),
        );
        verdict.extend(
            self.evidence
                .iter()
                .flat_map(|own| &own.doubts)
                .map(|doubt| Problem {
                    kind: ProblemKind::Evidence,
                    message: format!("The evidence is in doubt: {doubt}."),
                    parameters: Vec::new(),
                }),
        );
        verdict
    }

    /// Keeps it in the `folder` of its run, where `ergodic compare` finds it.
    ///
    /// # Errors
    /// If the folder holds other draws, or cannot be written.
    pub fn save(&self, folder: impl AsRef<Path>) -> Result<(), Error> {
        let folder = folder.as_ref();
        self.check_belongs(folder)?;
        let text =
            serde_json::to_string(self).map_err(|cause| Error::Incomparable(cause.to_string()))?;
        Ok(RunFolder::write_assessment(folder, &text)?)
    }

    /// Reads the one that was [saved](Self::save) in `folder`.
    ///
    /// # Errors
    /// If there is none, or it is damaged or not that of the folder's draws.
    pub fn open(folder: impl AsRef<Path>) -> Result<Self, Error> {
        let (folder, file) = (folder.as_ref(), folder.as_ref().join(RunFolder::ASSESSMENT));
        if !file.exists() {
            return Err(Error::Incomparable(format!(
                "the model of {} was written in Rust, so only its own program can evaluate it; there, call `inference::Assessment::save` on the folder",
                folder.display()
            )));
        }
        let found: Self = crate::record::read_json(&file)?;
        found.check_belongs(folder)?;
        Ok(found)
    }

    fn check_belongs(&self, folder: &Path) -> Result<(), Error> {
        if hash_of(&Fit::open(folder)?) == self.draws {
            return Ok(());
        }
        Err(Error::Incomparable(format!(
            "the assessment is not that of the draws in {}",
            folder.display()
        )))
    }
}
