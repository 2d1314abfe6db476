//! When to stop sweeping, and what to do where sweeps are slow.
//!
//! G(x) = d x S + (1 - d) v shrinks L1 distances by d. So if g is G(x) computed with an error of at
//! most r, then |g - exact| ≤ (d |g - x| + r) / (1 - d), however x was found.

use ndarray::Array1;

use super::sweeps::Sweeps;
use super::{Graph, PageRank, PageRankError, Settings, check_weights};
use crate::TransitionMatrix;
use crate::progress::Progress;
use crate::solve::Places;
use crate::solve::wide::Wide;
use crate::sum::Sum;

/// Any graph may take this many sweeps, and a small one as many as visit `WORK` links and rows.
const SWEEPS: usize = 5000;
const WORK: usize = 1_000_000_000;
/// The most sweeps between two attempts at a proof.
const PROOF_INTERVAL: usize = 64;
/// Solving the linear system takes about as long as this many sweeps.
const SOLVING_COST: f64 = 1000.0;

impl Graph {
    /// The PageRank of every node, with the same bits on any number of threads.
    ///
    /// It sweeps over the links. If that promises to be slow, as it is at a damping near 1 on a graph that mixes
    /// slowly, it solves the linear system as [`TransitionMatrix::stationary`] does.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, if the tolerance is below about 3.6e-15 / (1 - damping), or
    /// if that solver fails and 5000 sweeps (more on a small graph) do not reach it.
    pub fn pagerank(&self, settings: &Settings) -> Result<PageRank, PageRankError> {
        let sweeps = SWEEPS.max(WORK / (self.edges() + 4 * self.nodes() + 1000));
        self.rank_within(settings, sweeps)
    }

    fn rank_within(&self, settings: &Settings, sweeps: usize) -> Result<PageRank, PageRankError> {
        let Settings {
            damping, tolerance, ..
        } = *settings;
        if !(0.0..1.0).contains(&damping) {
            return Err(PageRankError::Damping(damping));
        }
        let floor = self.step_rounding() / (1.0 - damping);
        let least = 2.0 * floor;
        if !(least..f64::INFINITY).contains(&tolerance) {
            return Err(PageRankError::Tolerance { tolerance, least });
        }
        let teleport = settings
            .teleport
            .as_ref()
            .map(|weights| self.teleport(weights))
            .transpose()?;
        let teleport = teleport.as_deref();
        let mut state = Sweeps::new(self, damping, teleport, None);
        // The last factor covers the rounding of the bound itself.
        let gain = damping / (1.0 - damping) * (1.0 + 1e-9);
        let mut previous = 0.0;
        let mut caution = 1.0;
        let mut proofs = 0;
        let mut error_bound = f64::INFINITY;
        let mut earlier_bound = f64::INFINITY;
        let mut may_solve = true;
        let mut progress = Progress::new();
        for sweep in 1..=sweeps {
            progress.report(format_args!(
                "Ranking {} nodes: sweep {sweep}",
                self.nodes()
            ));
            let change = state.sweep();
            // What is left of the residual is about the next sweep's change.
            let forecast = gain * change * (change / previous).min(1.0);
            previous = change;
            if caution * forecast > tolerance - floor
                && sweep % PROOF_INTERVAL != 0
                && sweep < sweeps
            {
                continue;
            }
            proofs += 1;
            let residual = state.careful_step();
            error_bound = gain * residual + floor;
            if error_bound <= tolerance {
                return Ok(PageRank {
                    ranks: state.stepped().into(),
                    error_bound,
                    passes: sweep + proofs,
                });
            }
            if change == 0.0 {
                return Err(PageRankError::Unconverged {
                    error_bound,
                    sweeps: sweep,
                });
            }
            caution = gain * residual / forecast;
            if sweep % PROOF_INTERVAL == 0 {
                let shrinking = error_bound / std::mem::replace(&mut earlier_bound, error_bound);
                let promised = error_bound * shrinking.powf(SOLVING_COST / PROOF_INTERVAL as f64);
                if promised > tolerance
                    && std::mem::take(&mut may_solve)
                    && let Some(visits) = self.visits(damping, teleport)
                {
                    state = Sweeps::new(self, damping, teleport, Some(&visits));
                    // The first messages are coarse, and a sweep would spoil the answer with them.
                    state.careful_step();
                    proofs += 1;
                    caution = 0.0;
                }
            }
        }
        Err(PageRankError::Unconverged {
            error_bound,
            sweeps,
        })
    }

    /// The mean visits to each node between two jumps, to which the ranks are in proportion.
    fn visits(&self, damping: f64, teleport: Option<&[f64]>) -> Option<Vec<f64>> {
        let jumped = self.nodes();
        let links = self
            .links()
            .map(|(from, to, probability)| (from, to, damping * probability));
        // A dangling node has only this move, so it always jumps.
        let jumps = (0..=jumped).map(|from| (from, jumped, 1.0 - damping));
        let chain = TransitionMatrix::from_graph(jumped + 1, links.chain(jumps)).ok()?;
        let nodes = Vec::from_iter(0..jumped);
        let starts = teleport.map_or_else(|| vec![1.0; jumped], Vec::from);
        let found =
            Places::new(&chain).with_solver(&chain, &nodes, |solver| solver.solve(&starts, true));
        Some(found.ok()?.0.into_iter().map(Wide::value).collect())
    }

    /// A bound on the L1 rounding error of one careful step. Its terms are not negative and total
    /// 1, and each is rounded at most 10 times. Of the 16 roundings allowed, the rest cover the
    /// settings and weights having been decimals. The square is what compensated sums may lose.
    fn step_rounding(&self) -> f64 {
        let terms = self.edges().max(self.nodes()) as f64;
        8.0 * f64::EPSILON + (terms * f64::EPSILON).powi(2)
    }

    /// The teleport probability of each node.
    fn teleport(&self, weights: &Array1<f64>) -> Result<Vec<f64>, PageRankError> {
        check_weights("teleport", weights.iter(), self.nodes())?;
        let largest = weights.fold(0.0, |largest, weight| weight.max(largest));
        if largest == 0.0 {
            return Err(PageRankError::NoTeleport);
        }
        let total = Sum::of(weights.iter().map(|weight| weight / largest));
        Ok(weights
            .iter()
            .map(|weight| weight / largest / total)
            .collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// A graph on which both the solver and 5000 sweeps fail would take minutes, so the limit is lowered.
    #[test]
    fn running_out_of_sweeps_is_an_error_with_the_bound_reached() {
        let ring = Vec::from_iter((0..5000).map(|node| [(node + 1) % 5000, node]));
        let graph = Graph::new(5000, &ring, None).unwrap();
        let settings = Settings {
            damping: 0.999,
            teleport: Some(Array1::from_shape_fn(5000, |node| f64::from(node == 0))),
            ..Settings::default()
        };
        let error = graph.rank_within(&settings, 10).unwrap_err();
        let PageRankError::Unconverged {
            error_bound,
            sweeps: 10,
        } = error
        else {
            panic!("{error}");
        };
        assert!(error_bound > settings.tolerance && error_bound.is_finite());
        assert!(graph.pagerank(&settings).unwrap().error_bound <= settings.tolerance);
    }
}
