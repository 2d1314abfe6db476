//! How the program ends, alone or as one of several ranks.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use cluster::World;

use crate::fit::Ranks;
use crate::output::{Usage, note};

/// Most errors strike every rank. The others give the leader this long to report it and end the job.
const LEADER_FIRST: Duration = Duration::from_secs(2);

/// Runs `work`, which says whether its verdict is clean. An error on any rank ends them all.
pub(crate) fn run(work: impl FnOnce(Ranks<'_>) -> Result<bool>) -> ExitCode {
    let world = match World::join() {
        Ok(world) => world,
        Err(error) => return report(&error.into(), 0).into(),
    };
    match (work(world.as_ref().map(World::ranks)), world) {
        (Ok(clean), world) => {
            world.into_iter().for_each(World::finish);
            ExitCode::from(if clean { 0 } else { 3 })
        }
        (Err(error), None) => report(&error, 0).into(),
        (Err(error), Some(world)) => world.abort(report(&error, world.ranks().rank())),
    }
}

/// Prints `error` and returns its exit code.
fn report(error: &anyhow::Error, rank: usize) -> u8 {
    if rank == 0 {
        note(&format!("error: {error}"));
    } else {
        std::thread::sleep(LEADER_FIRST);
        note(&format!("error: on rank {rank}: {error}"));
    }
    if error.is::<Usage>() { 2 } else { 1 }
}
