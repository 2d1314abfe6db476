//! Draws from any sampler: Stan CSV, plain tables, NumPy arrays and run folders.

mod plain;
mod run;
mod sheet;
mod stan;

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use mc_core::{Draws, Statistic};
use ndarray::{Array2, Axis};
use serde::{Deserialize, Serialize};

use crate::Error;
use crate::error::excerpt;
use sheet::Sheet;

/// What files of draws cannot say about themselves.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct DrawsOptions {
    /// The first row of a plain table is a draw, and the columns are `V1`, `V2`, ...
    pub no_header: bool,
    /// A WHATWG label such as `euc-kr`. By default UTF-8; a byte-order mark overrides either.
    pub encoding: Option<String>,
}

/// What [`read_draws`] found.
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
    /// What was left out or assumed.
    pub notes: Vec<String>,
}

/// Reads the chains in `paths`: Stan CSV, plain tables, `.npy` arrays, or one run folder.
/// A file may be gzipped, or `-` for standard input. Columns are matched across files by name.
///
/// ```
/// let path = tempfile::NamedTempFile::new()?.into_temp_path();
/// std::fs::write(&path, "chain,draw,mu\n1,1,0.5\n2,1,0.7\n1,2,0.6\n")?;
/// let draws = formats::read_draws(&[&path], &Default::default())?.draws;
/// assert_eq!(draws.names(), ["mu"]);
/// assert_eq!(draws.pooled("mu").unwrap().to_vec(), [0.5, 0.6, 0.7]);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
///
/// # Errors
/// If a file is unreadable, malformed, named twice or holds no MCMC draws, or if the files differ
/// in their columns.
pub fn read_draws(paths: &[impl AsRef<Path>], options: &DrawsOptions) -> Result<DrawsFile, Error> {
    let files = run::chain_files(paths)?;
    let (mut sheets, mut notes, mut seen) = (Vec::new(), Vec::new(), HashSet::new());
    for path in &files {
        if !seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())) {
            let problem = "the file is named twice, which would count its draws twice";
            return Err(Error::file(path.display(), problem));
        }
        sheets.push(Sheet::read(path, options, &mut notes)?);
    }
    let Some(first) = sheets.first() else {
        return Err(Error::file("the draws", "no file was named"));
    };
    let record = run::Record::beside(&files[0], first, &mut notes)?;
    if paths[0].as_ref().is_dir() {
        record.check_chains(files.len())?;
    }

    let mut draws = gather(&sheets, |sheet, rows| &rows[sheet.warmup..])?;
    draws.facts.max_tree_depth = sheets.iter().filter_map(|sheet| sheet.max_depth).min();
    draws.facts.bias = record.bias.clone();
    let warmup = (sheets.iter().any(|sheet| sheet.warmup > 0))
        .then(|| gather(&sheets, |sheet, rows| &rows[..sheet.warmup]))
        .transpose()?;
    notes.extend(unequal_lengths(&draws));

    let (mut rows, mut above) = (Vec::new(), 0);
    for sheet in &sheets {
        for chain in &sheet.chains {
            let kept = chain[sheet.warmup..].iter();
            rows.push(kept.map(|row| above + row).collect());
        }
        above += sheet.values.nrows();
    }
    Ok(DrawsFile {
        draws,
        warmup,
        rows,
        recorded_problems: record.verdict.problems,
        files,
        notes,
    })
}

/// The rows that `part` picks from every chain, in the first sheet's order of columns.
fn gather(
    sheets: &[Sheet],
    part: impl for<'a> Fn(&Sheet, &'a [usize]) -> &'a [usize],
) -> Result<Draws, Error> {
    let first = &sheets[0];
    let columns = |of: fn(&Sheet) -> &[(String, usize)]| {
        let mut chains = Vec::new();
        for sheet in sheets {
            let order = matching(of(first), of(sheet)).map_err(|name| {
                let problem = format!(
                    "only one of this file and {} has the column {}; name chains of one run",
                    first.source,
                    excerpt(name)
                );
                Error::file(&sheet.source, problem)
            })?;
            chains.extend(sheet.chains.iter().map(|rows| {
                let rows = part(sheet, rows);
                let mut chain = Array2::zeros((rows.len(), order.len()));
                for (mut draw, &row) in chain.outer_iter_mut().zip(rows) {
                    let row = sheet.values.index_axis(Axis(0), row);
                    (draw.iter_mut().zip(&order)).for_each(|(to, &from)| *to = row[from]);
                }
                chain
            }));
        }
        Ok((of(first).iter().map(|(name, _)| name.as_str()), chains))
    };
    let (names, chains) = columns(|sheet| &sheet.parameters)?;
    let (statistic_names, statistics) = columns(|sheet| &sheet.statistics)?;
    Draws::new(names, chains)
        .and_then(|draws| draws.with_statistics(statistic_names, statistics))
        .map_err(|error| Error::file(&first.source, error.to_string()))
}

/// The column in `found` of each name in `wanted`, or a name that the two do not share.
fn matching<'a>(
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

fn unequal_lengths(draws: &Draws) -> Option<String> {
    let shortest = draws.draws_per_chain();
    let longest = draws.chains().iter().map(Array2::nrows).max()?;
    (shortest < longest).then(|| format!("The chains have from {shortest} to {longest} draws."))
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
