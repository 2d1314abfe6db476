//! Named draws from one or more chains: what samplers return and diagnostics read.

use std::collections::HashSet;

use ndarray::{Array1, Array2, ArrayView1, ArrayView2, ArrayView3, Axis};
use serde::{Deserialize, Serialize};

use crate::{Bias, Tally};

/// Why arrays and names do not make [`Draws`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum DrawsError {
    /// No chain was given.
    #[error("there are no chains")]
    NoChains,
    /// A chain's width is not the number of names.
    #[error("chain {chain} has {columns} columns, but there are {names} names")]
    Width {
        /// Counted from 1.
        chain: usize,
        /// Its columns.
        columns: usize,
        /// The names given.
        names: usize,
    },
    /// Two columns share a name.
    #[error("two columns are named {0:?}; give each its own name")]
    DuplicateName(String),
    /// Statistics and parameters differ in their chains or lengths.
    #[error("the sampler's statistics do not have one row for each draw")]
    StatisticsShape,
}

/// Named columns over chains: for each chain, an array of draws by columns.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "UncheckedColumns")]
pub struct Columns {
    names: Vec<String>,
    chains: Vec<Array2<f64>>,
}

#[derive(Deserialize)]
struct UncheckedColumns {
    names: Vec<String>,
    chains: Vec<Array2<f64>>,
}

impl TryFrom<UncheckedColumns> for Columns {
    type Error = DrawsError;

    fn try_from(UncheckedColumns { names, chains }: UncheckedColumns) -> Result<Self, DrawsError> {
        if chains.is_empty() {
            return Err(DrawsError::NoChains);
        }
        if let Some(index) = chains.iter().position(|chain| chain.ncols() != names.len()) {
            let columns = chains[index].ncols();
            return Err(DrawsError::Width {
                chain: index + 1,
                columns,
                names: names.len(),
            });
        }
        let mut seen = HashSet::new();
        if let Some(name) = names.iter().find(|name| !seen.insert(name.as_str())) {
            return Err(DrawsError::DuplicateName(name.clone()));
        }
        Ok(Self { names, chains })
    }
}

impl Columns {
    /// The names, in column order.
    pub fn names(&self) -> &[String] {
        &self.names
    }

    /// Each chain as draws by columns.
    pub fn chains(&self) -> &[Array2<f64>] {
        &self.chains
    }

    /// The column called `name`, once for each chain.
    pub fn column(&self, name: &str) -> Option<Vec<ArrayView1<'_, f64>>> {
        let index = self.names.iter().position(|candidate| candidate == name)?;
        Some(
            self.chains
                .iter()
                .map(|chain| chain.column(index))
                .collect(),
        )
    }

    fn lengths(&self) -> impl Iterator<Item = usize> {
        self.chains.iter().map(Array2::nrows)
    }

    fn skip(&self, count: usize) -> Self {
        let rest = |chain: &Array2<f64>| {
            chain
                .slice_axis(Axis(0), (count.min(chain.nrows())..).into())
                .to_owned()
        };
        Self {
            names: self.names.clone(),
            chains: self.chains.iter().map(rest).collect(),
        }
    }
}

/// What is known of a run beyond its draws. The verdict reads it.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RunFacts {
    /// Totals over all chains in warm-up.
    pub warmup: Tally,
    /// Totals over all chains after warm-up.
    pub sampling: Tally,
    /// The runs before this one that were dropped because a trajectory diverged.
    #[serde(default)]
    pub diverged_runs: usize,
    /// The most doublings that NUTS was allowed.
    pub max_tree_depth: Option<u32>,
    /// The estimated bias of an unadjusted sampler.
    pub bias: Option<Bias>,
    /// A few of an unadjusted sampler's most extreme states, in its own coordinates, until they have been checked
    /// against all rows.
    #[serde(skip)]
    pub extremes: Vec<Vec<f64>>,
}

/// Named draws from chains that may differ in length, with the sampler's statistics beside them.
///
/// ```
/// use mc_core::Draws;
/// use ndarray::array;
///
/// let draws = Draws::new(["mu", "sigma"], vec![array![[0.1, 1.0], [0.3, 1.2]], array![[0.2, 0.9]]])?;
/// assert_eq!(draws.pooled("mu").unwrap(), array![0.1, 0.3, 0.2]);
/// # Ok::<(), mc_core::DrawsError>(())
/// ```
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Draws {
    parameters: Columns,
    statistics: Columns,
    /// What is known of the run that made the draws.
    pub facts: RunFacts,
}

impl Draws {
    /// Names the columns of `chains`, each an array of draws by parameters.
    ///
    /// # Errors
    /// If there is no chain, a name occurs twice, or a chain's width is not the number of names.
    pub fn new(
        names: impl IntoIterator<Item: Into<String>>,
        chains: Vec<Array2<f64>>,
    ) -> Result<Self, DrawsError> {
        let names = names.into_iter().map(Into::into).collect();
        let parameters = Columns::try_from(UncheckedColumns { names, chains })?;
        let chains = parameters
            .lengths()
            .map(|length| Array2::zeros((length, 0)))
            .collect();
        let statistics = Columns {
            names: Vec::new(),
            chains,
        };
        Ok(Self {
            parameters,
            statistics,
            facts: RunFacts::default(),
        })
    }

    /// Copies an array indexed by (chain, draw, parameter), naming parameters `x[1]`, `x[2]`, ...
    ///
    /// # Errors
    /// If there is no chain.
    pub fn from_array(values: ArrayView3<'_, f64>) -> Result<Self, DrawsError> {
        let chains = values
            .outer_iter()
            .map(|chain: ArrayView2<'_, f64>| chain.to_owned());
        Self::new(Self::default_names(values.dim().2), chains.collect())
    }

    /// `x[1]`, `x[2]`, ... for `count` parameters that have no names of their own.
    pub fn default_names(count: usize) -> Vec<String> {
        (1..=count).map(|index| format!("x[{index}]")).collect()
    }

    /// Sets the sampler's statistics, named as in [`Statistic::name`](crate::Statistic::name).
    ///
    /// # Errors
    /// As [`Draws::new`], and if there is not one row for each draw.
    pub fn with_statistics(
        mut self,
        names: impl IntoIterator<Item: Into<String>>,
        chains: Vec<Array2<f64>>,
    ) -> Result<Self, DrawsError> {
        self.statistics = Self::new(names, chains)?.parameters;
        if !self.statistics.lengths().eq(self.parameters.lengths()) {
            return Err(DrawsError::StatisticsShape);
        }
        Ok(self)
    }

    /// The parameters' names, in column order.
    pub fn names(&self) -> &[String] {
        self.parameters.names()
    }

    /// Each chain as draws by parameters.
    pub fn chains(&self) -> &[Array2<f64>] {
        self.parameters.chains()
    }

    /// The parameter called `name`, once for each chain.
    pub fn parameter(&self, name: &str) -> Option<Vec<ArrayView1<'_, f64>>> {
        self.parameters.column(name)
    }

    /// The parameter called `name`, with the chains end to end.
    pub fn pooled(&self, name: &str) -> Option<Array1<f64>> {
        Some(
            self.parameter(name)?
                .into_iter()
                .flatten()
                .copied()
                .collect(),
        )
    }

    /// The sampler's statistics, such as `lp__`. There may be none.
    pub fn statistics(&self) -> &Columns {
        &self.statistics
    }

    /// The length of the shortest chain.
    pub fn draws_per_chain(&self) -> usize {
        self.parameters.lengths().min().unwrap_or(0)
    }

    /// A copy without the first `count` draws of each chain. The facts still cover the whole run.
    pub fn skip(&self, count: usize) -> Self {
        Self {
            parameters: self.parameters.skip(count),
            statistics: self.statistics.skip(count),
            facts: self.facts.clone(),
        }
    }
}
