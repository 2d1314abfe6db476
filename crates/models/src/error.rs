//! Why data do not make a model.

/// Why a model cannot be built. Rows and columns are counted from 1.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Sums of products have lost a direction that the data do determine.
    #[error(
        "some predictors are so nearly collinear that rounding hides what sets them apart; centre them, or hold one as a `Difference`"
    )]
    NearlyCollinear,
    /// A predictor is NaN or infinite.
    #[error("row {row}, column {column} of the design is {value}, but it must be finite")]
    NotFinite {
        /// The row.
        row: usize,
        /// The column.
        column: usize,
        /// The entry.
        value: f64,
    },
    /// A response, weight or offset is impossible.
    #[error("row {row} of the {what} is {value}, but it must be {wanted}")]
    Observation {
        /// "responses", "weights" or "offsets".
        what: &'static str,
        /// The row.
        row: usize,
        /// The value.
        value: f64,
        /// What is allowed.
        wanted: &'static str,
    },
    /// Two parts of a model differ in size.
    #[error("the number of {what} is {found}, but the design calls for {expected}")]
    Size {
        /// What was counted.
        what: &'static str,
        /// The count wanted.
        expected: usize,
        /// The count given.
        found: usize,
    },
    /// A setting makes no sense.
    #[error(transparent)]
    Setting(#[from] mc_core::StepError),
    /// The parameters cannot be declared.
    #[error(transparent)]
    Parameters(#[from] mcmc::ParameterError),
    /// The data leave a direction open, and the prior is too wide to close it.
    #[error(
        "the data leave some combination of the coefficients open, and the prior is too wide to bound it; use a narrower prior"
    )]
    Improper,
    /// The system refused the memory.
    #[error("there is not enough memory for a design of {rows} rows and {columns} columns")]
    Memory {
        /// The rows.
        rows: usize,
        /// The columns.
        columns: usize,
    },
}

impl Error {
    pub(crate) fn check_size(
        what: &'static str,
        expected: usize,
        found: usize,
    ) -> Result<(), Self> {
        if expected == found {
            Ok(())
        } else {
            Err(Self::Size {
                what,
                expected,
                found,
            })
        }
    }
}
