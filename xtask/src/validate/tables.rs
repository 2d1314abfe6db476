//! Public tables, as they were published, fit with no tuning flags and a clean verdict.

use anyhow::{Context, ensure};
use serde_json::Value;

use super::Check;

/// The file under `tables/`, the flags that describe it, and the rows and parameters it must give.
#[rustfmt::skip]
const TABLES: &[(&str, &str, u64, usize)] = &[
    ("wells.csv", "--family logistic --response switch", 3020, 7),
    ("roaches.csv", "--family negative-binomial --response y --exposure exposure2", 262, 5),
    ("german.csv", "--no-header --family logistic --response V21", 1000, 49),
    ("pima-indians-diabetes.csv", "--no-header --family logistic --response V9", 768, 9),
    ("breast-cancer-wisconsin.data", "--no-header --family logistic --response V11 --exclude V1 --drop-missing", 683, 10),
    ("abalone.csv", "--no-header --family linear --response V9", 4177, 11),
    ("winequality-red.csv", "--family linear --response quality", 1599, 13),
    ("winequality-white.csv", "--no-header --family linear --response V12", 4898, 13),
    ("adult-train.csv", "--no-header --family logistic --response V15 --drop-missing", 30162, 97),
    ("a9a.t", "--format libsvm --family logistic", 16281, 123),
    ("a9a", "--format libsvm --family logistic", 32560, 123),
    // Three of the 64 pixels are always blank.
    ("digits.csv", "--no-header --family softmax --response V65", 1797, 9 * 62),
];
const SLOW: &[&str] = &["adult-train.csv", "a9a.t", "a9a", "digits.csv"];

pub(super) fn checks() -> Vec<Check> {
    let checks = TABLES.iter().map(|&(file, flags, rows, parameters)| {
        let check = Check::new(format!("tables/{file}"), move |program, data| {
            let fit: Value = program.json(data, &format!("fit tables/{file} {flags} --seed 1"))?;
            let found = fit["parameters"]
                .as_array()
                .context("there are no parameters")?
                .len();
            let shape = format!("{} rows and {found} parameters", fit["rows"]);
            ensure!(
                fit["rows"] == rows && found == parameters,
                "{shape}, not {rows} and {parameters}"
            );
            Ok(format!("{shape} by {}", fit["sampler"]))
        });
        check.slow(SLOW.contains(&file))
    });
    checks.collect()
}
