//! Why there is no fit.

/// Why a table cannot be fitted.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// A column is unknown, or a cell is unusable.
    #[error(transparent)]
    Table(#[from] formats::Error),
    /// The columns do not suit their roles.
    #[error("{file}: {cause}")]
    Data {
        /// The table's name.
        file: String,
        /// What is wrong, and the way out.
        cause: String,
    },
    /// The options make no sense, or ask for more than the limits allow.
    #[error("{0}")]
    Options(String),
    /// The model cannot be built.
    #[error(transparent)]
    Model(#[from] models::Error),
    /// The table is not the one that a stored run began with.
    #[error("{0} has changed since the run began")]
    Changed(String),
    /// The fit failed.
    #[error(transparent)]
    Fit(#[from] inference::Error),
}

/// The first few of `items` in quotes, and how many more there are.
pub(crate) fn list(items: impl IntoIterator<Item: std::fmt::Display>) -> String {
    let mut items = items.into_iter();
    let mut shown: Vec<_> = items
        .by_ref()
        .take(8)
        .map(|item| format!("{:?}", format!("{:.60}", item.to_string())))
        .collect();
    let last = match items.count() {
        0 => shown.pop().unwrap_or_default(),
        more => format!("{more} more"),
    };
    if shown.is_empty() {
        last
    } else {
        format!("{} and {last}", shown.join(", "))
    }
}

impl Error {
    pub(crate) fn at(table: &formats::Table, row: usize, problem: String) -> Self {
        Self::Table(formats::Error::At {
            file: table.source().into(),
            place: table.place(row),
            problem,
        })
    }

    pub(crate) fn data(table: &formats::Table, cause: impl Into<String>) -> Self {
        Self::Data {
            file: table.source().into(),
            cause: cause.into(),
        }
    }
}
