//! NUTS with its default settings against the reference draws of posteriordb.

pub(crate) mod posteriors;

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use mc_core::{Draws, Settings};
use serde::Deserialize;

use super::{Check, read_json};

pub(crate) const NAMES: [&str; 18] = [
    "arK-arK",
    "arma-arma11",
    "diamonds-diamonds",
    "earnings-earn_height",
    "earnings-logearn_interaction",
    "eight_schools-eight_schools_noncentered",
    "garch-garch11",
    "gp_pois_regr-gp_pois_regr",
    "gp_pois_regr-gp_regr",
    "hmm_example-hmm_example",
    "kidiq-kidscore_interaction",
    "kidiq-kidscore_momiq",
    "kilpisjarvi_mod-kilpisjarvi",
    "low_dim_gauss_mix-low_dim_gauss_mix",
    "mesquite-logmesquite",
    "nes2000-nes",
    "sblrc-blr",
    "sblri-blr",
];
pub(crate) const SEED: u64 = 1;
const MOST_STANDARD_ERRORS: f64 = 4.0;
const MOST_RHAT: f64 = 1.01;
const STUCK_RHAT: f64 = 1.1;

#[derive(Deserialize)]
struct Reference {
    parameters: BTreeMap<String, Moments>,
}

#[derive(Deserialize)]
struct Moments {
    mean: f64,
    sd: f64,
    mcse_mean: f64,
    mcse_sd: f64,
}

/// The worst figures over the quantities that a reference reports.
pub(crate) struct Agreement {
    /// The largest gap in a mean or an sd, in combined standard errors, and what it is in.
    gap: (f64, String),
    rhat: f64,
    pub(crate) ess: f64,
}

impl Agreement {
    pub(crate) fn of(draws: &Draws, folder: &Path, name: &str) -> Result<Self> {
        let reference: Reference = read_json(&folder.join(name).join("reference.json"))?;
        ensure!(!reference.parameters.is_empty(), "the reference is empty");
        let summary = diagnostics::summarize(draws);
        let mut worst = Self {
            gap: (0.0, String::new()),
            rhat: 0.0,
            ess: f64::INFINITY,
        };
        for (name, theirs) in &reference.parameters {
            let ours = summary
                .parameter(name)
                .with_context(|| format!("the draws have no {name}"))?;
            let known = |figure: Option<f64>| {
                figure.with_context(|| {
                    format!("the summary of {name} is incomplete: {:?}", ours.note)
                })
            };
            let mean =
                (known(ours.mean)? - theirs.mean) / known(ours.mcse_mean)?.hypot(theirs.mcse_mean);
            let sd = (known(ours.sd)? - theirs.sd) / known(ours.mcse_sd)?.hypot(theirs.mcse_sd);
            for (what, gap) in [("mean", mean.abs()), ("sd", sd.abs())] {
                if gap > worst.gap.0 {
                    worst.gap = (gap, format!("{what} of {name}"));
                }
            }
            worst.rhat = worst.rhat.max(known(ours.rhat)?);
            worst.ess = worst.ess.min(known(ours.ess_bulk)?);
        }
        Ok(worst)
    }

    /// Whether every mean and sd is close enough to the reference. A stuck chain widens the errors
    /// until anything is close, so it counts as a miss.
    pub(crate) fn is_close(&self) -> bool {
        self.gap.0 <= MOST_STANDARD_ERRORS && self.rhat < STUCK_RHAT
    }
}

impl std::fmt::Display for Agreement {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let Self {
            gap: (gap, place),
            rhat,
            ess,
        } = self;
        write!(
            f,
            "{gap:.1} se off ({place}), R-hat {rhat:.4}, ESS {ess:.0}"
        )
    }
}

pub(super) fn checks() -> Vec<Check> {
    let check = |name| {
        Check::new(format!("posteriordb/{name}"), move |_, dir| {
            check(&dir.join("posteriordb"), name)
        })
    };
    NAMES.map(check).into()
}

fn check(folder: &Path, name: &str) -> Result<String> {
    let model = posteriors::load(folder, name)?;
    model.check_gradient(SEED)?;
    let draws = model.sample(Settings::new(SEED))?;
    let agreement = Agreement::of(&draws, folder, name)?;
    let (warmup, sampling) = (draws.facts.warmup, draws.facts.sampling);
    let detail = format!(
        "{agreement}, {:.4} a gradient ({} in warm-up, {} after), {} divergences",
        agreement.ess / (warmup + sampling).evaluations as f64,
        warmup.evaluations,
        sampling.evaluations,
        sampling.divergences,
    );
    ensure!(agreement.is_close() && agreement.rhat < MOST_RHAT, detail);
    Ok(detail)
}
