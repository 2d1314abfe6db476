//! Where a regression's rows came from and what they predict, by which two fits are known to be of the same data.

use formats::{Places, Table};
use inference::Data;
use models::Observations;

use crate::rows::{Kept, numbers};
use crate::{Encoding, Error};

/// What is kept of a table once it has become a design.
#[derive(Debug)]
pub(crate) struct Origin {
    places: Places,
    table_rows: usize,
    kept: Option<Vec<usize>>,
    /// For a transformed response that can be traced back, the column itself, negative where it is censored.
    pub(crate) untransformed: Option<Vec<f64>>,
}

impl Origin {
    /// `log_jacobians` are those of a continuous response that the formula transforms.
    pub(crate) fn of(
        table: &Table,
        kept: &Kept,
        encoding: &Encoding,
        observed: &Observations,
        log_jacobians: Option<&[f64]>,
    ) -> Result<Self, Error> {
        let mut untransformed = None;
        if log_jacobians.is_some_and(|all| all.iter().all(|own| own.is_finite())) {
            let column = numbers(
                table,
                kept,
                &encoding.response,
                "it must be finite",
                f64::is_finite,
            )?;
            let is_censored = |y: f64| encoding.event.is_some() && y < 0.0;
            let pairs = column.iter().zip(&observed.responses);
            let mut sorted: Vec<_> = (pairs
                .clone()
                .map(|(&x, &y)| (x, if is_censored(y) { -y } else { y })))
            .collect();
            sorted.sort_unstable_by(|a, b| a.0.total_cmp(&b.0));
            // A time that is known to be longer stays so only if the transform rises.
            let falls = encoding.event.is_none() && sorted.is_sorted_by(|a, b| a.1 >= b.1);
            if falls || sorted.is_sorted_by(|a, b| a.1 <= b.1) {
                untransformed = Some(
                    pairs
                        .map(|(&x, &y)| if is_censored(y) { -x } else { x })
                        .collect(),
                );
            }
        }
        Ok(Self {
            places: table.places(),
            table_rows: table.rows(),
            kept: (kept.len() < table.rows()).then(|| kept.iter().collect()),
            untransformed,
        })
    }

    /// Where a row in use is in its file.
    pub(crate) fn place(&self, row: usize) -> String {
        self.places
            .of(self.kept.as_ref().map_or(row, |kept| kept[row]))
    }

    /// The table's length, and a hash of which rows were kept.
    pub(crate) fn selection(&self) -> (usize, String) {
        let kept = self.kept.iter().flatten().map(|&row| row as f64);
        (self.table_rows, Data::hash(kept))
    }
}
