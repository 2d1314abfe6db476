//! Fits against quadrature, and awkward tables.

mod cells;
mod columns;
mod comparing;
mod conditioning;
mod counts;
mod encoding;
mod families;
mod formulas;
mod groups;
mod library;
mod linear;
mod misfit;
mod posterior;
mod predict;
mod priors;
mod resuming;
mod tall;

use ndarray::Array2;
use regression::{Error, Fit, FitOptions, Regression, Spec};

fn build(csv: &str, spec: &Spec) -> Result<Regression, Error> {
    let table = formats::read_table_from(csv.as_bytes(), "t.csv", &Default::default())?;
    Regression::new(table, spec)
}

fn refusal(csv: &str, spec: &Spec) -> String {
    build(csv, spec).map(drop).unwrap_err().to_string()
}

/// The option that would settle a refusal, whose own words name no flag.
fn choice(csv: &str, spec: &Spec) -> Option<regression::Choice> {
    let error = build(csv, spec).map(drop).unwrap_err();
    assert!(!error.to_string().contains("--"), "{error}");
    error.choice()
}

/// The columns of `values` as `y`, `x1`, `x2`, ...
fn table(values: Array2<f64>) -> formats::Table {
    let names = (0..values.ncols()).map(|j| if j == 0 { "y".into() } else { format!("x{j}") });
    formats::Table::from_matrix(names.collect::<Vec<_>>(), values).unwrap()
}

fn from_matrix(values: Array2<f64>, spec: &Spec) -> Regression {
    Regression::new(table(values), spec).unwrap()
}

/// A fit whose Monte Carlo error is under a sixtieth of an sd.
fn fit_matrix(values: Array2<f64>, spec: &Spec, seed: u64) -> Fit {
    from_matrix(values, spec)
        .fit(&FitOptions {
            ess: 4000.0,
            ..FitOptions::new(seed)
        })
        .unwrap()
}
