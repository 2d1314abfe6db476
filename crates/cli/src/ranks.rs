//! How the program ends, alone or as one of several ranks.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use cluster::World;
use inference::Ranks;

use crate::output::{Usage, note};

/// Most errors strike every rank. The others give the leader this long to report it and end the job.
const LEADER_FIRST: Duration = Duration::from_secs(2);

/// Runs `work`, which says whether its verdict is clean. An error on any rank ends them all.
///
/// Work that is not `shareable` runs alone, whatever a launcher has left in the environment.
pub(crate) fn run(shareable: bool, work: impl FnOnce(Ranks<'_>) -> Result<bool>) -> ExitCode {
    let world = match if shareable { World::join() } else { Ok(None) } {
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
    let hint = crate::hints::way_out(error).map_or(String::new(), |hint| format!("; {hint}"));
    if rank == 0 {
        note(&format!("error: {error}{hint}"));
        crate::hints::place(error)
            .iter()
            .flatten()
            .for_each(|line| note(line));
    } else {
        std::thread::sleep(LEADER_FIRST);
        note(&format!("error: on rank {rank}: {error}{hint}"));
    }
    if error.is::<Usage>() { 2 } else { 1 }
}
