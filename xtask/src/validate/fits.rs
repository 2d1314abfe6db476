//! `ergodic fit` against posteriors that another library sampled at length.

use std::collections::BTreeMap;

use anyhow::{Context, Result, ensure};
use serde::Deserialize;

use super::{Check, read_json};
use crate::accuracy::{Moments, STANDARD_ERRORS, TOLERANCE};

/// The reference's name under `fits/`, the sampler, and how close it must come.
const FITS: &[(&str, &str, Tolerance)] = &[
    ("wells", "nuts", Tolerance::StandardErrors(4.0)),
    ("wells", "mala", Tolerance::StandardErrors(4.0)),
    ("wells", "rwm", Tolerance::StandardErrors(4.0)),
    ("wells", "sgld", Tolerance::Sds(0.1)),
    ("roaches", "nuts", Tolerance::StandardErrors(4.0)),
    ("german", "nuts", Tolerance::StandardErrors(4.0)),
    ("a9a", "nuts", Tolerance::StandardErrors(4.0)),
    ("wells", "subsampled", Tolerance::StandardErrors(4.0)),
    ("roaches", "subsampled", Tolerance::StandardErrors(4.0)),
    ("german", "subsampled", Tolerance::StandardErrors(4.0)),
    ("a9a", "subsampled", Tolerance::StandardErrors(4.0)),
    ("wells", "sg", Tolerance::Bias),
    ("roaches", "sg", Tolerance::Bias),
    ("german", "sg", Tolerance::Bias),
    ("a9a", "sg", Tolerance::Bias),
];

/// How far a mean or an sd may be from the reference's.
#[derive(Clone, Copy)]
pub(super) enum Tolerance {
    /// In the two runs' combined Monte Carlo standard errors.
    StandardErrors(f64),
    /// In the reference's sds.
    Sds(f64),
    /// The default tolerance on bias with Monte Carlo error on top, at an ESS of 4000.
    Bias,
}

#[derive(Deserialize)]
pub(super) struct Reference {
    pub(super) command: String,
    pub(super) parameters: BTreeMap<String, Moments>,
}

#[derive(Deserialize)]
pub(super) struct Fit {
    parameters: Vec<Parameter>,
}

#[derive(Deserialize)]
struct Parameter {
    name: String,
    #[serde(flatten)]
    moments: Moments,
}

pub(super) fn checks() -> Vec<Check> {
    let checks = FITS.iter().map(|&(name, sampler, tolerance)| {
        Check::new(format!("fits/{name}/{sampler}"), move |program, data| {
            let reference: Reference = read_json(&data.join(format!("fits/{name}.json")))?;
            let arguments = reference
                .command
                .strip_prefix("ergodic ")
                .context("the reference's command does not run ergodic")?;
            let ess = if matches!(tolerance, Tolerance::Bias) {
                "--ess 4000"
            } else {
                ""
            };
            let fit = program.judged(
                data,
                &format!("{arguments} --seed 1 --sampler {sampler} {ess}"),
            )?;
            ensure!(
                fit["sampler"] == sampler,
                "the sampler was {}",
                fit["sampler"]
            );
            let verdict = &fit["verdict"];
            let kinds: Vec<_> = verdict["problems"]
                .as_array()
                .into_iter()
                .flatten()
                .map(|problem| &problem["kind"])
                .collect();
            // The reference for roaches is a Poisson fit to counts that are far from Poisson.
            let expected: &[&str] = if name == "roaches" {
                &["overdispersion"]
            } else {
                &[]
            };
            ensure!(
                kinds.into_iter().eq(expected),
                "the problems should be {expected:?}, but the verdict is {verdict}"
            );
            let fit = serde_json::from_value(fit).context("the program's JSON lacks a figure")?;
            compare(&fit, &reference.parameters, tolerance)
        })
        .slow(name == "a9a")
    });
    checks.collect()
}

pub(super) fn compare(
    fit: &Fit,
    reference: &BTreeMap<String, Moments>,
    tolerance: Tolerance,
) -> Result<String> {
    let mut names: Vec<_> = fit.parameters.iter().map(|row| &row.name).collect();
    names.sort();
    ensure!(
        names.iter().copied().eq(reference.keys()),
        "the parameters are {names:?}, not {:?}",
        reference.keys()
    );
    let mut worst = 0.0_f64;
    for Parameter {
        name,
        moments: ours,
    } in &fit.parameters
    {
        let theirs = &reference[name];
        for (what, value, expected, error) in [
            (
                "mean",
                ours.mean,
                theirs.mean,
                ours.mcse_mean.hypot(theirs.mcse_mean),
            ),
            ("sd", ours.sd, theirs.sd, ours.mcse_sd.hypot(theirs.mcse_sd)),
        ] {
            let allowed = match tolerance {
                Tolerance::StandardErrors(count) => count * error,
                Tolerance::Sds(share) => share * theirs.sd,
                Tolerance::Bias => TOLERANCE * theirs.sd + STANDARD_ERRORS * error,
            };
            let used = (value - expected).abs() / allowed;
            ensure!(
                used <= 1.0,
                "the {what} of {name} is {value}, not {expected} ± {allowed}"
            );
            worst = worst.max(used);
        }
    }
    Ok(format!(
        "the largest error is {:.0}% of the tolerance",
        100.0 * worst
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wrong_mean_sd_or_name_fails() {
        let moments = |mean, sd| Moments {
            mean,
            sd,
            mcse_mean: 0.02,
            mcse_sd: 0.02,
        };
        let reference = BTreeMap::from([("a".to_owned(), moments(0.0, 1.0))]);
        for tolerance in [Tolerance::StandardErrors(4.0), Tolerance::Sds(0.1)] {
            let passes = |name: &str, mean, sd| {
                let parameters = vec![Parameter {
                    name: name.into(),
                    moments: moments(mean, sd),
                }];
                compare(&Fit { parameters }, &reference, tolerance).is_ok()
            };
            assert!(passes("a", 0.09, 1.09));
            assert!(!passes("a", -0.12, 1.0) && !passes("a", 0.0, 0.88) && !passes("b", 0.0, 1.0));
        }
    }
}
