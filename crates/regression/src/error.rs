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
    /// The table or the options are refused, but another choice of options may be accepted.
    #[error("{problem}")]
    Unsettled {
        /// The place and the cause.
        problem: String,
        /// What settles it.
        choice: Choice,
    },
    /// The formula has a mistake, or gives no number in some row.
    #[error("{problem} (in the formula, at character {})", formula.get(..place.start).map_or(0, |before| before.chars().count()) + 1)]
    Formula {
        /// Its text.
        formula: String,
        /// The bytes of that which are at fault.
        place: std::ops::Range<usize>,
        /// What is wrong, and the way out.
        problem: String,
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

/// The option that settles an [`Error::Unsettled`]. A program maps each to its own flags.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Choice {
    /// `family` in [`Spec`](crate::Spec).
    Family,
    /// `family`, set to linear, or `categorical`.
    LinearOrCategorical,
    /// `categorical`, with the column.
    Categorical,
    /// `categorical`, without the column.
    NotCategorical,
    /// `missing` in [`formats::Conventions`], or `categorical`.
    MissingOrCategorical,
    /// `family`, set to binomial, with `trials`.
    Binomial,
    /// `trials`, which the binomial family needs and no other takes.
    Trials,
    /// `event`, left out.
    NoEvent,
    /// `order`, which an ordinal response of texts needs and no other takes.
    Order,
    /// `formula`, in place of `predictors`.
    Formula,
    /// `exposure`, set to a column.
    Exposure,
    /// `exposure`, left out.
    NoExposure,
    /// `exclude`.
    Exclude,
    /// `drop_missing`.
    DropMissing,
    /// `missing` in [`formats::Conventions`], without a text that is a level.
    Missing,
    /// Either of the last two.
    DropMissingOrMissing,
}

impl Choice {
    /// The option that would answer one of a model's [notes](crate::Regression::notes), if one would.
    pub fn of_note(note: &str) -> Option<Self> {
        note.trim_end_matches('.')
            .ends_with(MAY_BE_LEVEL)
            .then_some(Self::Missing)
    }
}

/// What is said of a text such as `NA` in a column of other texts.
pub(crate) const MAY_BE_LEVEL: &str = "is taken for a missing cell, but may be a level";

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

/// That of `known` which is spelled most like `name`.
pub(crate) fn nearest<'a>(name: &str, known: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let name = name.to_lowercase();
    known.min_by_key(|other| strsim::osa_distance(&name, &other.to_lowercase()))
}

impl Error {
    /// The model's option that would settle this error, if one would. For [`Error::Table`], see
    /// [`formats::Error::choice`].
    pub fn choice(&self) -> Option<Choice> {
        match self {
            Self::Unsettled { choice, .. } => Some(*choice),
            _ => None,
        }
    }

    pub(crate) fn settled_by(self, choice: impl Into<Option<Choice>>) -> Self {
        match choice.into() {
            Some(choice) => Self::Unsettled {
                problem: self.to_string(),
                choice,
            },
            None => self,
        }
    }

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
