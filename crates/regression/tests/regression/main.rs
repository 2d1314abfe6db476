//! Fits against quadrature, and awkward tables.

mod cells;
mod columns;
mod encoding;
mod families;
mod posterior;
mod predict;
mod resuming;

use regression::{Error, Regression, Spec};

fn build(csv: &str, spec: &Spec) -> Result<Regression, Error> {
    let table = formats::read_table_from(csv.as_bytes(), "t.csv", &Default::default())?;
    Regression::new(table, spec)
}

fn refusal(csv: &str, spec: &Spec) -> String {
    build(csv, spec).map(drop).unwrap_err().to_string()
}
