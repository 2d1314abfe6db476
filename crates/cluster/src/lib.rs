//! The processes that `mpirun` or `srun` started, as a [`Cluster`]. Joining them needs the feature `mpi`.
//!
//! ```
//! if let Some(world) = cluster::World::join()? {
//!     let mut count = [1.0];
//!     world.ranks().all_sum(&mut count);
//!     assert_eq!(count[0], world.ranks().size() as f64);
//!     world.finish();
//! }
//! # Ok::<(), cluster::Error>(())
//! ```
#![forbid(unsafe_code)]

#[cfg(feature = "mpi")]
mod over_mpi;

use mc_core::Cluster;

/// Where Open MPI, MPICH and Slurm put the number of ranks. `mpirun` may run inside a Slurm step, so it comes first.
const SIZE_VARIABLES: [&str; 3] = ["OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "SLURM_STEP_NUM_TASKS"];

/// Why the ranks cannot work together.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// Every rank would do the whole job.
    #[error(
        "started as one of {ranks} ranks ({variable} says so), but built without MPI; build with `--features mpi`, or unset it to run each alone"
    )]
    NotBuilt {
        /// How many were started.
        ranks: usize,
        /// The environment variable that says so.
        variable: &'static str,
    },
    /// The launcher does not belong to the MPI library.
    #[error(
        "{started} ranks were started, but MPI sees {seen}; use the launcher of the MPI library that this was built with"
    )]
    WrongLauncher {
        /// The launcher's count.
        started: usize,
        /// The library's count.
        seen: usize,
    },
    /// MPI can be started once in a process.
    #[error("MPI has been started already")]
    AlreadyStarted,
    /// Calls come from worker threads.
    #[error("this MPI library does not support MPI_THREAD_SERIALIZED")]
    NoThreads,
}

/// A cluster that can be left.
trait Job: Cluster {
    fn finish(self: Box<Self>);
    fn abort(&self, code: u8) -> !;
}

/// All ranks of a job. End with [`finish`](Self::finish) or [`abort`](Self::abort): a rank that leaves otherwise
/// counts as failed.
pub struct World(Box<dyn Job>);

impl World {
    /// Joins the other ranks, if a launcher started several. A lone process never starts MPI.
    ///
    /// # Errors
    /// If there are several and they cannot be reached.
    pub fn join() -> Result<Option<Self>, Error> {
        let launched = SIZE_VARIABLES.into_iter().find_map(|variable| {
            Some((
                variable,
                std::env::var(variable).ok()?.parse::<usize>().ok()?,
            ))
        });
        match launched {
            None | Some((_, 0 | 1)) => Ok(None),
            #[cfg(feature = "mpi")]
            Some((_, ranks)) => Ok(Some(Self(Box::new(over_mpi::Mpi::start(ranks)?)))),
            #[cfg(not(feature = "mpi"))]
            Some((variable, ranks)) => Err(Error::NotBuilt { ranks, variable }),
        }
    }

    /// The collective operations, which any thread may call.
    pub fn ranks(&self) -> &dyn Cluster {
        &*self.0
    }

    /// Waits for the other ranks and leaves. Call it on the thread that joined.
    pub fn finish(self) {
        self.0.finish();
    }

    /// Ends every rank at once, with exit code `code`.
    pub fn abort(&self, code: u8) -> ! {
        self.0.abort(code)
    }
}
