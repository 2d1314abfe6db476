//! The collective operations in MPI's terms.

use std::mem::ManuallyDrop;
use std::sync::{Mutex, MutexGuard, PoisonError};

use mc_core::{Cluster, with_scratch};
use mpi::Threading;
use mpi::collective::SystemOperation;
use mpi::environment::Universe;
use mpi::topology::SimpleCommunicator;
use mpi::traits::{Communicator, CommunicatorCollectives, Root};

use crate::{Error, Job};

/// MPI counts in 32 bits, so longer messages go in pieces of this many items.
const PIECE: usize = 1 << 26;

pub(crate) struct Mpi {
    /// Dropping it waits for every rank, which would hang a job in which one has panicked.
    universe: ManuallyDrop<Universe>,
    /// One thread at a time may be inside MPI.
    turn: Mutex<()>,
    rank: usize,
    size: usize,
}

impl Mpi {
    pub(crate) fn start(started: usize) -> Result<Self, Error> {
        let (universe, threading) =
            mpi::initialize_with_threading(Threading::Serialized).ok_or(Error::AlreadyStarted)?;
        let world = universe.world();
        let (rank, seen) = (world.rank() as usize, world.size() as usize);
        if threading < Threading::Serialized {
            return Err(Error::NoThreads);
        }
        if seen != started {
            return Err(Error::WrongLauncher { started, seen });
        }
        Ok(Self {
            universe: ManuallyDrop::new(universe),
            turn: Mutex::new(()),
            rank,
            size: seen,
        })
    }

    fn enter(&self) -> (MutexGuard<'_, ()>, SimpleCommunicator) {
        (
            self.turn.lock().unwrap_or_else(PoisonError::into_inner),
            self.universe.world(),
        )
    }
}

impl Cluster for Mpi {
    fn rank(&self) -> usize {
        self.rank
    }

    fn size(&self) -> usize {
        self.size
    }

    fn all_gather(&self, bytes: &[u8]) -> Vec<Vec<u8>> {
        let (_turn, world) = self.enter();
        let mut lengths = vec![0_u64; self.size];
        world.all_gather_into(&(bytes.len() as u64), &mut lengths[..]);
        let from = |(rank, length): (usize, u64)| {
            let mut part = if rank == self.rank {
                bytes.to_vec()
            } else {
                vec![0; length as usize]
            };
            for piece in part.chunks_mut(PIECE) {
                world.process_at_rank(rank as i32).broadcast_into(piece);
            }
            part
        };
        lengths.into_iter().enumerate().map(from).collect()
    }

    // MPI_Allreduce need not round alike on all ranks, so one rank's sum is broadcast.
    fn all_sum(&self, values: &mut [f64]) {
        let (_turn, world) = self.enter();
        let root = world.process_at_rank(0);
        for piece in values.chunks_mut(PIECE) {
            if self.rank == 0 {
                with_scratch(piece.len(), |own| {
                    own.copy_from_slice(piece);
                    root.reduce_into_root(&*own, &mut *piece, SystemOperation::sum());
                });
            } else {
                root.reduce_into(&*piece, SystemOperation::sum());
            }
            root.broadcast_into(piece);
        }
    }
}

impl Job for Mpi {
    fn finish(self: Box<Self>) {
        // A rank that is still working may yet abort, which is safe only while none is finalising.
        self.universe.world().barrier();
        drop(ManuallyDrop::into_inner(self.universe));
    }

    fn abort(&self, code: u8) -> ! {
        let (_turn, world) = self.enter();
        world.abort(code.into())
    }
}
