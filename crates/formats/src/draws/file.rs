//! Draws as they were read, and what can be done with them.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use mc_core::{Draws, Statistic};
use ndarray::Array2;
use serde::{Deserialize, Serialize};

use crate::error::{Error, excerpt};
use crate::reading::Reading;

/// What [`read_draws`](crate::read_draws) found.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct DrawsFile {
    /// The draws after warm-up, with the sampler's statistics and what is known of the run.
    pub draws: Draws,
    /// The rows that the files themselves mark as warm-up.
    pub warmup: Option<Draws>,
    /// For each chain, the input row of each draw. Rows count from 0 through the files in order,
    /// warm-up included.
    pub rows: Vec<Vec<usize>>,
    /// The problems in a run folder's own verdict, as JSON. Some do not show in the draws.
    pub recorded_problems: Vec<serde_json::Value>,
    /// The files of the chains.
    pub files: Vec<PathBuf>,
    /// Which columns took which role.
    #[serde(default)]
    pub reading: Reading,
    /// What else was left out or assumed.
    pub notes: Vec<String>,
}

/// The column in `found` of each name in `wanted`, or a name that the two do not share.
pub(super) fn matching<'a>(
    wanted: &'a [(String, usize)],
    found: &'a [(String, usize)],
) -> Result<Vec<usize>, &'a String> {
    let names: HashSet<_> = wanted.iter().map(|(name, _)| name).collect();
    if let Some((extra, _)) = found.iter().find(|(name, _)| !names.contains(name)) {
        return Err(extra);
    }
    let columns: HashMap<_, _> = found.iter().map(|(name, at)| (name, *at)).collect();
    (wanted.iter())
        .map(|(name, _)| columns.get(name).copied().ok_or(name))
        .collect()
}

impl DrawsFile {
    /// The draws with `lp__`, where the sampler gave it, as a last parameter. It often mixes more
    /// slowly than any other, so Stan's summary shows it among them.
    pub fn with_log_density(&self) -> Cow<'_, Draws> {
        let (draws, name) = (&self.draws, Statistic::LogDensity.name());
        let joined = || {
            let column = draws.statistics().column(name)?;
            column.iter().flatten().find(|value| !value.is_nan())?;
            let chains = draws.chains().iter().zip(column).map(|(chain, column)| {
                Array2::from_shape_fn((chain.nrows(), chain.ncols() + 1), |(row, at)| {
                    *chain.get((row, at)).unwrap_or(&column[row])
                })
            });
            let names = draws.names().iter().map(String::as_str).chain([name]);
            let statistics = draws.statistics();
            let mut joined = Draws::new(names, chains.collect())
                .and_then(|all| all.with_statistics(statistics.names(), statistics.chains().into()))
                .ok()?;
            joined.facts = draws.facts.clone();
            Some(joined)
        };
        joined().map_or(Cow::Borrowed(draws), Cow::Owned)
    }

    /// Arranges `scores`, the gradients at these draws, like the draws. Columns are matched by
    /// name where the names are the parameters', and else in order. Rows for warm-up are dropped.
    ///
    /// # Errors
    /// If the two differ in shape, or share only some names and have them in other places.
    pub fn align(&self, scores: &Self) -> Result<Draws, Error> {
        let source = scores.files.first().map_or(Path::new(""), PathBuf::as_path);
        let refuse = |problem: String| {
            let problem = format!("{problem}; give one gradient for each draw, laid out alike");
            Error::file(source.display(), problem)
        };
        let (draws, scores) = (&self.draws, &scores.draws);
        for (what, found, wanted) in [
            ("columns", scores.names().len(), draws.names().len()),
            ("chains", scores.chains().len(), draws.chains().len()),
        ] {
            if found != wanted {
                return Err(refuse(format!(
                    "the scores have {found} {what} and the draws {wanted}"
                )));
            }
        }
        let numbered = |draws: &Draws| draws.names().iter().cloned().zip(0..).collect::<Vec<_>>();
        let (wanted, found) = (numbered(draws), numbered(scores));
        let order = matching(&wanted, &found).or_else(|_| {
            let places: HashMap<_, _> = wanted.iter().cloned().collect();
            let moved = |(name, at): &&(String, usize)| places.get(name).is_some_and(|to| to != at);
            match found.iter().find(moved) {
                Some((name, _)) => Err(refuse(format!(
                    "the column {} is elsewhere in the draws, and other names differ",
                    excerpt(name)
                ))),
                None => Ok((0..wanted.len()).collect()),
            }
        })?;
        let mut chains = Vec::new();
        for (index, (chain, scores)) in draws.chains().iter().zip(scores.chains()).enumerate() {
            let (found, wanted) = (scores.nrows(), chain.nrows());
            let warmup = (self.warmup.as_ref())
                .and_then(|warmup| warmup.chains().get(index))
                .map_or(0, Array2::nrows);
            if found != wanted && found != wanted + warmup {
                return Err(refuse(format!(
                    "chain {} has {found} scores and {wanted} draws",
                    index + 1
                )));
            }
            chains.push(Array2::from_shape_fn(chain.dim(), |(row, column)| {
                scores[[found - wanted + row, order[column]]]
            }));
        }
        Draws::new(draws.names(), chains).map_err(|error| refuse(error.to_string()))
    }
}
