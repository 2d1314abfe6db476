//! `ergodic fit` and `ergodic resume`.

use std::path::PathBuf;

use anyhow::{Result, anyhow, ensure};
use inference::{Error, Job, Ranks, Session, leads};
use regression::Source;

use crate::fit_args::Args;
use crate::output::{Output, note};

#[derive(clap::Args)]
pub(crate) struct ResumeArgs {
    /// The folder of an interrupted `ergodic fit --out`
    dir: PathBuf,
    /// Where the table is now, if it has moved or came from standard input
    #[arg(long, value_name = "TABLE")]
    table: Option<PathBuf>,
}

pub(crate) fn run(args: &Args, output: Output, ranks: Ranks<'_>) -> Result<bool> {
    let mut job = Job::from(args.sampler.options()?).checkpoint_every(args.checkpoint_every);
    let mut source = Source::new(
        &args.table,
        args.test.as_deref(),
        args.file.options(),
        args.spec()?,
    );
    source.level = args.level;
    // The leader's seed stands in for one that was not given, but never for one that was.
    if ranks
        .is_some_and(|cluster| !cluster.all_agree(format!("{:?}", args.sampler.seed).as_bytes()))
    {
        return Err(Error::RanksDiffer("their seeds").into());
    }
    if let Some(folder) = &args.out {
        job = job.out(folder);
    }
    if args.force {
        job = job.force();
    }
    // An existing run is refused before the work, not after it.
    carry_out(begin(job, &source, ranks)?, source, output, ranks)
}

pub(crate) fn resume(args: &ResumeArgs, output: Output, ranks: Ranks<'_>) -> Result<bool> {
    let (job, mut source) = Job::resuming::<Source>(&args.dir)?;
    if let Some(table) = &args.table {
        source.move_to(table);
    }
    let session = begin(job, &source, ranks)?;
    let Some(fit) = session.finished()? else {
        ensure!(
            args.table.is_some() || source.data.as_os_str() != "-",
            "the table came from standard input; give it again with --table"
        );
        return carry_out(session, source, output, ranks);
    };
    if leads(ranks) {
        session.aside(|| {
            note(&format!(
                "The run in {} is finished already.",
                args.dir.display()
            ))
        });
        if output.json {
            output.print(&fit)?;
        }
    }
    Ok(fit.summary.verdict.ok || !leads(ranks))
}

fn begin<'a>(mut job: Job<'a>, source: &Source, ranks: Ranks<'a>) -> Result<Session<'a>> {
    if let Some(cluster) = ranks {
        job = job.on(cluster);
    }
    Ok(Session::begin(job.stop_on_signals(), source)?)
}

fn carry_out(
    mut session: Session<'_>,
    mut source: Source,
    output: Output,
    ranks: Ranks<'_>,
) -> Result<bool> {
    let prepared = source.prepare(session.folder().is_some())?;
    session.describe(&source)?;
    if leads(ranks) {
        let notes = prepared.model.notes();
        session.aside(|| {
            notes
                .iter()
                .for_each(|line| note(&crate::hints::with_flag(line)))
        });
    }
    let sampled = session.sample(&prepared.model);
    if let Err(changed) = prepared.check_unchanged() {
        // The draws in a checkpoint may have come from the changed rows.
        if let Some(folder) = session.folder() {
            folder.discard_checkpoint();
        }
        return Err(changed.into());
    }
    let mut fit = match (sampled, session.folder()) {
        (Err(error @ (Error::Interrupted | Error::File(_))), Some(folder))
            if folder.has_checkpoint() =>
        {
            return Err(anyhow!(
                "{error}; `ergodic resume {}` goes on from the last checkpoint",
                folder.path().display()
            ));
        }
        (Err(Error::Interrupted) | Ok(_), _) if !leads(ranks) => return Ok(true),
        (outcome, _) => outcome?,
    };
    // A failure to score is reported last, so that it does not cost the fit.
    let scored = prepared.complete(&mut fit);
    prepared.check_unchanged()?;
    fit.notes.iter().for_each(|line| note(line));
    // Whichever of the two fails, the other still holds the result.
    let printed = output.print(&fit);
    session.finish(&fit)?;
    scored?;
    printed.map(|()| fit.summary.verdict.ok)
}
