//! `ergodic markov` on published matrices and sequences, against exact rational arithmetic.

use std::path::Path;

use anyhow::{Context, Result, ensure};
use serde_json::Value;

use super::program::Program;
use super::{Check, read_json};

const TOLERANCE: f64 = 1e-13;
/// Each file with the flags that read it, if any do, and what it is refused for without them.
const FILES: [(&str, Option<&str>, Option<&str>); 15] = [
    (
        "alofi_rain.txt",
        Some("--input sequence"),
        Some("--input sequence"),
    ),
    ("benhabib_wealth_mobility.csv", Some(""), None),
    (
        "blanden_income_mobility.csv",
        Some("--by-column --normalize"),
        Some("--by-column"),
    ),
    ("courtois.csv", Some("--to 3"), None),
    (
        "craig_sendi_cd4_counts.csv",
        Some("--input counts"),
        Some("--input counts"),
    ),
    ("hamilton_recession.csv", Some(""), None),
    (
        "holson_panel.csv",
        Some("--input sequence"),
        Some("--input sequence"),
    ),
    ("imam_temple_political.csv", Some(""), None),
    ("jlt_1997.csv", Some(""), None),
    ("land_of_oz.csv", Some(""), None),
    (
        "preproglucagon_dna.txt",
        Some("--input sequence"),
        Some("--input sequence"),
    ),
    (
        "sp_1981-2016_multiyear_percent.csv",
        None,
        Some("one matrix"),
    ),
    (
        "sp_2000_counts.csv",
        Some("--input counts --absorbing D"),
        Some("--input counts"),
    ),
    (
        "sp_2017_notched_percent.csv",
        None,
        Some("one row and one column"),
    ),
    ("sp_creditmetrics_percent.csv", Some(""), None),
];

pub(super) fn checks() -> Vec<Check> {
    let check =
        |(file, flags, refusal): (&'static str, Option<&'static str>, Option<&'static str>)| {
            Check::new(format!("chains/{file}"), move |program, dir| {
                let folder = dir.join("chains");
                if let Some(cause) = refusal {
                    let error = program
                        .json::<Value>(&folder, &format!("markov {file}"))
                        .err();
                    let message = error.context("it was read as a matrix")?.to_string();
                    ensure!(
                        message.contains(": 1, ") && message.contains(cause),
                        "{message}"
                    );
                }
                flags.map_or(Ok("refused, with the cause".into()), |flags| {
                    compare(program, &folder, file, flags)
                })
            })
        };
    FILES.map(check).into()
}

fn numbers(value: &Value) -> Vec<f64> {
    match value {
        Value::Array(items) => items.iter().flat_map(numbers).collect(),
        other => other.as_f64().into_iter().collect(),
    }
}

fn compare(program: &Program, folder: &Path, file: &str, flags: &str) -> Result<String> {
    let found: Value = program.json(folder, format!("markov {file} {flags}").trim_end())?;
    let all: Value = read_json(&folder.join("expected.json"))?;
    let name = file.split('.').next().unwrap_or(file);
    let computed = all["computed_here"].get(name);
    let states: Vec<String> = serde_json::from_value(found["states"].clone())?;
    let Some(expected) = computed.or(all["published"].get(name)) else {
        return Ok(format!("read, with {} states", states.len()));
    };
    ensure!(
        expected
            .get("states")
            .is_none_or(|own| *own == found["states"]),
        "the states are {states:?}"
    );
    let moves = found["estimate"]["moves"]
        .as_array()
        .map_or(&[][..], Vec::as_slice);
    let count = |from: &String, to: &String| {
        let seen = moves
            .iter()
            .find(|it| it["from"] == *from && it["to"] == *to);
        seen.and_then(|it| it["count"].as_f64()).unwrap_or(0.0)
    };
    let figures = [
        ("stationary", numbers(&found["stationary"])),
        (
            "mean_first_passage_state1_to_state3",
            numbers(&found["steps_to_target"][0]),
        ),
        (
            "mean_years_to_default",
            states
                .iter()
                .flat_map(|state| numbers(&found["steps_to_absorption"][state]))
                .collect(),
        ),
        (
            "transition_counts",
            states
                .iter()
                .flat_map(|from| states.iter().map(move |to| count(from, to)))
                .collect(),
        ),
    ];
    let mut errors = Vec::new();
    for (key, ours) in figures
        .iter()
        .filter(|(key, _)| expected.get(key).is_some())
    {
        let theirs = numbers(&expected[key]);
        ensure!(
            ours.len() == theirs.len(),
            "{key} has {} entries, not {}",
            ours.len(),
            theirs.len()
        );
        for (ours, theirs) in ours.iter().zip(theirs) {
            let error = (ours / theirs - 1.0).abs();
            ensure!(error <= TOLERANCE, "{key} has {ours} for {theirs}");
            errors.push(error);
        }
    }
    let worst = errors
        .iter()
        .copied()
        .reduce(f64::max)
        .context("nothing was compared")?;
    Ok(format!(
        "{} figures, worst relative error {worst:.1e}",
        errors.len()
    ))
}
