//! Fits with group-level terms against posteriors that Stan sampled at length.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::fits::{Fit, Reference, Tolerance, compare};
use super::{Check, read_json};

pub(crate) const NAMES: [&str; 5] = ["cbpp", "radon", "sleepstudy", "verbagg", "insteval"];

/// The arguments of the reference `name` in `folder`, to be run in the folder above it. Quoted ones lose their spaces,
/// which no formula or prior there needs.
pub(crate) fn arguments(folder: &Path, name: &str) -> Result<String> {
    let reference: Reference = read_json(&folder.join(format!("{name}.json")))?;
    let command = reference
        .command
        .strip_prefix("ergodic ")
        .context("the reference's command does not run ergodic")?;
    let parts = command.split('\'').enumerate();
    Ok(parts
        .map(|(index, part)| {
            if index % 2 == 1 {
                part.replace(' ', "")
            } else {
                part.into()
            }
        })
        .collect())
}

/// How near the JSON of a `fit` is to the reference `name`, which has only a few of the effects.
pub(crate) fn check(folder: &Path, name: &str, mut fit: Value) -> Result<String> {
    let reference: Reference = read_json(&folder.join(format!("{name}.json")))?;
    ensure!(
        fit["verdict"]["ok"] == true,
        "the verdict is {}",
        fit["verdict"]
    );
    ensure!(
        fit["sampler"] == "grouped",
        "the sampler was {}",
        fit["sampler"]
    );
    let rows = fit["parameters"]
        .as_array_mut()
        .context("there are no parameters")?;
    rows.retain(|row| {
        let name = row["name"].as_str().unwrap_or_default();
        reference.parameters.contains_key(name) || !(name.contains('|') && name.ends_with(']'))
    });
    let fit: Fit = serde_json::from_value(fit).context("the program's JSON lacks a figure")?;
    compare(&fit, &reference.parameters, Tolerance::StandardErrors(4.0))
}

pub(super) fn checks() -> Vec<Check> {
    let of_name = |name: &'static str| {
        Check::new(format!("grouped/{name}"), move |program, data| {
            let folder = data.join("grouped");
            check(
                &folder,
                name,
                program.judged(data, &format!("{} --seed 1", arguments(&folder, name)?))?,
            )
        })
    };
    NAMES.map(of_name).into()
}
