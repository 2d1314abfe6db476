//! A table with a known answer.

use formats::Table;
use mc_core::Stream;
use models::Simulated;
use ndarray::{Axis, aview1, concatenate};

use crate::Error;

/// Simulates a logistic regression of `y` on `x1`, `x2`, ... and returns it with the true
/// coefficients. The first of those is the intercept, which is 0.
///
/// # Errors
/// If there are more columns than a table may have.
pub fn simulate_table(rows: usize, columns: usize, seed: u64) -> Result<(Table, Vec<f64>), Error> {
    // The last stream, so that a fit with the same seed shares no random numbers with its data.
    let data = Simulated::logistic(rows, columns, &mut Stream::new(seed, u64::MAX));
    let values = concatenate![
        Axis(1),
        aview1(&data.responses).insert_axis(Axis(1)),
        data.predictors
    ];
    let names = ["y".into()]
        .into_iter()
        .chain((1..=columns).map(|column| format!("x{column}")));
    let truth = [0.0].into_iter().chain(data.coefficients).collect();
    Ok((
        Table::from_matrix(names.collect::<Vec<String>>(), values)?,
        truth,
    ))
}
