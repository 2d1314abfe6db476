//! Reading files of draws, and putting their chains together.

use std::collections::HashSet;
use std::path::Path;

use mc_core::Draws;
use ndarray::{Array2, Axis};
use serde::{Deserialize, Serialize};

use super::array::{self, Axes};
use super::file::{DrawsFile, matching};
use super::sheet::{Chain, Sheet};
use super::stan::Settings;
use super::{plain, run};
use crate::error::{Error, excerpt};
use crate::format::Format;
use crate::input::Input;
use crate::reading::Reading;
use crate::table::{self, TableOptions};
use crate::text::{Content, Conventions, Delimited, HashLines, LastLine, Scanner};

/// What files of draws cannot say about themselves.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct DrawsOptions {
    /// By default, what each file's first bytes declare, or else [its name](Format::from_name).
    pub format: Option<Format>,
    /// The first row of a plain table is a draw, and the columns are `V1`, `V2`, ...
    pub no_header: bool,
    /// A WHATWG label such as `euc-kr`. By default UTF-8; a byte-order mark overrides either.
    pub encoding: Option<String>,
    /// The order of an array's first two axes. By default chains come first, unless that is in doubt.
    pub axes: Option<Axes>,
    /// Columns of a plain table that are named like weights or like chains are parameters. By default they are refused.
    pub as_parameters: bool,
    /// How missing cells, numbers and comments are written.
    #[serde(flatten)]
    pub conventions: Conventions,
}

/// Reads the chains in `paths`: Stan CSV, plain tables in text or Parquet, `.npy` arrays, or one run folder.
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
        sheets.push(read_sheet(path, options, &mut notes)?);
    }
    let Some(first) = sheets.first() else {
        return Err(Error::file("the draws", "no file was named"));
    };
    let record = run::Record::beside(&files[0], first, &mut notes)?;
    if paths[0].as_ref().is_dir() {
        record.check_chains(files.len())?;
    }

    let mut draws = gather(&sheets, Chain::kept)?;
    draws.facts.max_tree_depth = sheets.iter().filter_map(|sheet| sheet.max_depth).min();
    draws.facts.bias = record.bias.clone();
    let warmup = (sheets
        .iter()
        .flat_map(|sheet| &sheet.chains)
        .any(|chain| chain.warmup > 0))
    .then(|| gather(&sheets, |chain| &chain.rows[..chain.warmup]))
    .transpose()?;
    notes.extend(unequal_lengths(&draws));

    let (mut rows, mut above) = (Vec::new(), 0);
    for sheet in &sheets {
        for chain in &sheet.chains {
            let kept = chain.kept().iter();
            rows.push(kept.map(|row| above + row).collect());
        }
        above += sheet.values.nrows();
    }
    Ok(DrawsFile {
        reading: describe(first, &draws),
        draws,
        warmup,
        rows,
        recorded_problems: record.verdict.problems,
        files,
        notes,
    })
}

/// The rows that `part` picks from every chain, in the first sheet's order of columns.
fn gather(sheets: &[Sheet], part: impl Fn(&Chain) -> &[usize]) -> Result<Draws, Error> {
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
            chains.extend(sheet.chains.iter().map(|chain| {
                let rows = part(chain);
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

fn unequal_lengths(draws: &Draws) -> Option<String> {
    let shortest = draws.draws_per_chain();
    let longest = draws.chains().iter().map(Array2::nrows).max()?;
    (shortest < longest).then(|| format!("The chains have from {shortest} to {longest} draws."))
}

fn read_sheet(
    path: &Path,
    options: &DrawsOptions,
    notes: &mut Vec<String>,
) -> Result<Sheet, Error> {
    let input = Input::open(path)?;
    match input.format(options.format) {
        Format::Npy => array::read(input, options.axes, &options.conventions),
        Format::Parquet => {
            let as_table = TableOptions {
                format: Some(Format::Parquet),
                conventions: options.conventions.clone(),
                ..TableOptions::default()
            };
            let table = table::read_input(input, &as_table, None)?;
            plain::layout(&table, options.as_parameters)?.filled_from(table, notes)
        }
        Format::Csv | Format::Libsvm => read_text(input, options, notes),
    }
}

fn read_text(
    input: Input<'_>,
    options: &DrawsOptions,
    notes: &mut Vec<String>,
) -> Result<Sheet, Error> {
    let scanner = Scanner::new(input, options.encoding.as_deref())?;
    let mut text = Delimited::open(scanner, &options.conventions, Content::Table)?;
    let opening = Settings::of(text.comments());
    opening.require_mcmc(text.source())?;
    let is_stan = opening.is_stan();
    if is_stan {
        // Stan ends every line, so one without an end may be cut inside its last number.
        text.treat_last_line(LastLine::DropUnended);
        text.treat_hash_lines(HashLines::Comments);
    } else {
        text.treat_last_line(LastLine::DropShort);
    }
    let table = table::read_rows(&mut text, is_stan || !options.no_header)?;
    if let Some(line) = text.dropped_line() {
        let source = text.source();
        notes.push(format!(
            "{source}, line {line}: the last line is cut short and was left out."
        ));
    }
    let sheet = if is_stan {
        Settings::of(text.comments()).layout(&table, notes)?
    } else {
        plain::layout(&table, options.as_parameters)?
    };
    sheet.filled_from(table, notes)
}

fn describe(first: &Sheet, draws: &Draws) -> Reading {
    let chains = match draws.chains().len() {
        1 => "1 chain".into(),
        count => format!("{count} chains"),
    };
    let mut reading = Reading::of(format!("{chains} from {}", first.kind));
    for (role, name) in &first.roles {
        reading.list(role, [name]);
    }
    reading.list("parameters", draws.names());
    reading.list("the sampler's statistics", draws.statistics().names());
    reading.leave_out(&first.left_out);
    reading
}
