//! Processes that work together.

/// The collective operations of a group of processes, called ranks. Every rank must make the same calls in the
/// same order. The `cluster` crate has one over MPI.
pub trait Cluster: Sync {
    /// This process's number, from 0.
    fn rank(&self) -> usize;

    /// The number of processes.
    fn size(&self) -> usize;

    /// Every rank's `bytes`, by rank.
    fn all_gather(&self, bytes: &[u8]) -> Vec<Vec<u8>>;

    /// Whether every rank has the same `bytes`.
    fn all_agree(&self, bytes: &[u8]) -> bool {
        self.all_gather(bytes).iter().all(|other| other == bytes)
    }

    /// Overwrites `values` with their sums over all ranks, with the same bits on each.
    fn all_sum(&self, values: &mut [f64]);
}
