//! `ergodic convert`: a table to a matrix that `fit` can memory-map.

use std::fmt;
use std::path::PathBuf;

use diagnostics::printable;
use formats::Converted;
use serde::Serialize;

use crate::file_args::FileArgs;
use crate::output::{Output, note};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// A CSV or Parquet table, gzipped or not; - is standard input
    table: PathBuf,
    /// The matrix to write; its column names and levels go to OUT.npy.json
    #[arg(value_name = "OUT.npy")]
    out: PathBuf,
    /// Replace those files if they exist
    #[arg(long)]
    force: bool,
    #[command(flatten, next_help_heading = "File")]
    file: FileArgs,
}

#[derive(Serialize)]
struct Report(Converted);

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Converted {
            rows,
            columns,
            matrix,
            sidecar,
            ..
        } = &self.0;
        let (matrix, sidecar) = (matrix.display(), sidecar.display());
        let line = format!(
            "Wrote {rows} rows of {columns} columns to {matrix}. Keep {sidecar} beside it: it has their names and levels."
        );
        write!(f, "{}", printable(&line))
    }
}

pub(crate) fn run(args: &Args, output: Output) -> anyhow::Result<bool> {
    let converted =
        formats::convert_table(&args.table, &args.file.options(), &args.out, args.force)?;
    note(&converted.reading.to_string());
    output.print(&Report(converted))?;
    Ok(true)
}
