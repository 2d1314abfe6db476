//! `ergodic resume`.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use formats::RunFolder;

use crate::fit;
use crate::output::{Output, note};
use crate::record::{RunRecord, anchored};

#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder of an interrupted `ergodic fit --out`
    dir: PathBuf,
    /// Where the table is now, if it has moved or came from standard input
    #[arg(long, value_name = "TABLE")]
    table: Option<PathBuf>,
}

pub(crate) fn run(args: &Args, output: Output, ranks: fit::Ranks<'_>) -> Result<bool> {
    fit::check_one_job(ranks, &args.dir)?;
    // A forced fit that was killed before it first saved has left the earlier run in place.
    let next = args.dir.join(RunFolder::NEXT_RECORD);
    let replacing = next.exists();
    let mut record = if replacing {
        RunRecord::read_file(&next)?
    } else {
        RunRecord::read(&args.dir)?
    };
    if !replacing && let Ok(summary) = std::fs::read(args.dir.join(RunFolder::SUMMARY)) {
        if !fit::leads(ranks) {
            return Ok(true);
        }
        let summary: serde_json::Value = serde_json::from_slice(&summary)?;
        note(&format!(
            "The run in {} is finished already.",
            args.dir.display()
        ));
        if output.json {
            output.print(&summary)?;
        }
        return Ok(summary["verdict"]["ok"] == true);
    }
    match &args.table {
        Some(table) => record.data = anchored(table),
        None => ensure!(
            record.data.as_os_str() != "-",
            "the table came from standard input; give it again with --table"
        ),
    }
    let folder = fit::leads(ranks)
        .then(|| {
            if replacing {
                RunFolder::create(&args.dir, true)
            } else {
                RunFolder::open(&args.dir)
            }
        })
        .transpose()?;
    fit::carry_out(record, folder.as_ref(), output, ranks)
}
