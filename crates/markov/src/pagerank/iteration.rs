//! Block Gauss-Seidel sweeps, and the step that proves their accuracy.
//!
//! G(x) = d x S + (1 - d) v shrinks L1 distances by d. So if g is G(x) computed with an error of at
//! most r, then |g - exact| ≤ (d |g - x| + r) / (1 - d), however x was found.

use std::ops::Range;

use ndarray::Array1;
use rayon::prelude::*;

use super::sum::Sum;
use super::{Graph, PageRank, PageRankError, Settings, check_weights};

/// A sweep updates this many blocks of rows in turn, each from the newest values of the others.
const BLOCKS: usize = 32;
/// The links and rows in a piece of a block, which one thread takes.
const PIECE_COST: usize = 1 << 15;
/// Any graph may take this many sweeps, and a small one as many as visit `WORK` links and rows.
const SWEEPS: usize = 5000;
const WORK: usize = 1_000_000_000;
/// The most sweeps between two attempts at a proof.
const PROOF_INTERVAL: usize = 64;

impl Graph {
    /// The PageRank of every node, with the same bits on any number of threads.
    ///
    /// # Errors
    ///
    /// If a setting is out of range, if the tolerance is below about 3.6e-15 / (1 - damping), or
    /// if the damping is so near 1 that 5000 sweeps (more on a small graph) do not reach it.
    pub fn pagerank(&self, settings: &Settings) -> Result<PageRank, PageRankError> {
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
        let mut state = Iteration::new(self, damping, self.teleport(settings.teleport.as_ref())?);
        // The last factor covers the rounding of the bound itself.
        let gain = damping / (1.0 - damping) * (1.0 + 1e-9);
        let sweeps = SWEEPS.max(WORK / (self.edges() + 4 * self.nodes() + 1000));
        let (mut previous, mut caution, mut proofs) = (0.0, 1.0, 0);
        let mut error_bound = f64::INFINITY;
        for sweep in 1..=sweeps {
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
            let (stepped, residual) = state.careful_step();
            error_bound = gain * residual + floor;
            if error_bound <= tolerance {
                return Ok(PageRank {
                    ranks: self.rows.iter().map(|&row| stepped[row as usize]).collect(),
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
        }
        Err(PageRankError::Unconverged {
            error_bound,
            sweeps,
        })
    }

    /// A bound on the L1 rounding error of one careful step. Its terms are not negative and total
    /// 1, and each is rounded at most 10 times. Of the 16 roundings allowed, the rest cover the
    /// settings and weights having been decimals. The square is what compensated sums may lose.
    fn step_rounding(&self) -> f64 {
        let terms = self.edges().max(self.nodes()) as f64;
        8.0 * f64::EPSILON + (terms * f64::EPSILON).powi(2)
    }

    /// The teleport probability of each row.
    fn teleport(&self, weights: Option<&Array1<f64>>) -> Result<Vec<f64>, PageRankError> {
        let mut by_row = vec![1.0 / self.nodes() as f64; self.nodes()];
        if let Some(weights) = weights {
            check_weights("teleport", weights.iter(), self.nodes())?;
            let largest = weights.fold(0.0, |largest, weight| weight.max(largest));
            if largest == 0.0 {
                return Err(PageRankError::NoTeleport);
            }
            let total = Sum::of(weights.iter().map(|weight| weight / largest));
            for (&row, weight) in self.rows.iter().zip(weights) {
                by_row[row as usize] = weight / largest / total;
            }
        }
        Ok(by_row)
    }

    /// Cuts `rows` into runs that each cost at least `cost`, but for the last.
    fn cut(&self, rows: Range<usize>, cost: usize) -> Vec<Range<usize>> {
        let (mut runs, mut first) = (Vec::new(), rows.start);
        for end in rows.start + 1..=rows.end {
            let links = (self.starts[end] - self.starts[first]) as usize;
            if links + end - first >= cost || end == rows.end {
                runs.push(first..end);
                first = end;
            }
        }
        runs
    }
}

struct Iteration<'a> {
    graph: &'a Graph,
    damping: f64,
    teleport: Vec<f64>,
    /// The pieces of each block. They depend on the graph alone, never on the threads.
    blocks: Vec<Vec<Range<usize>>>,
    /// The ranks, up to a factor.
    ranks: Vec<f64>,
    /// Each rank times the damping and the node's share.
    sent: Vec<f64>,
    total: f64,
    dangling: f64,
}

impl<'a> Iteration<'a> {
    fn new(graph: &'a Graph, damping: f64, teleport: Vec<f64>) -> Self {
        let nodes = graph.nodes();
        let blocks = graph.cut(0..nodes, (nodes + graph.edges()) / BLOCKS);
        let mut state = Self {
            graph,
            damping,
            blocks: blocks
                .into_iter()
                .map(|rows| graph.cut(rows, PIECE_COST))
                .collect(),
            ranks: teleport.clone(),
            teleport,
            sent: vec![0.0; nodes],
            total: 1.0,
            dangling: 0.0,
        };
        state.normalize();
        state
    }

    fn normalize(&mut self) {
        let mut dangling = Sum::default();
        for ((rank, sent), &share) in self
            .ranks
            .iter_mut()
            .zip(&mut self.sent)
            .zip(&self.graph.shares)
        {
            *rank /= self.total;
            *sent = self.damping * share * *rank;
            dangling.add(*rank * f64::from(share == 0.0));
        }
        (self.total, self.dangling) = (1.0, dangling.value());
    }

    /// Updates every rank and gives the relative L1 change.
    ///
    /// Jumps carry a share of the current total, not of 1. That spares the slow convergence of the
    /// total itself, and leaves an iteration whose rate is at worst the damping.
    fn sweep(&mut self) -> f64 {
        let Self { graph, damping, .. } = *self;
        let jumping = damping * self.dangling + (1.0 - damping) * self.total;
        let mut sums = [Sum::default(); 3];
        for pieces in &self.blocks {
            let parts = in_pieces(pieces, &mut self.ranks, |rows, ranks| {
                let (mut change, mut total, mut dangling) = (0.0, Sum::default(), Sum::default());
                for (row, rank) in rows.zip(ranks) {
                    let new = graph.inflow(row, &self.sent) + jumping * self.teleport[row];
                    change += (new - std::mem::replace(rank, new)).abs();
                    total.add(new);
                    dangling.add(new * f64::from(graph.shares[row] == 0.0));
                }
                [change, total.value(), dangling.value()]
            });
            for part in parts {
                sums.iter_mut()
                    .zip(part)
                    .for_each(|(sum, term)| sum.add(term));
            }
            in_pieces(pieces, &mut self.sent, |rows, sent| {
                let sources = self.ranks[rows.clone()].iter().zip(&graph.shares[rows]);
                for (sent, (rank, share)) in sent.iter_mut().zip(sources) {
                    *sent = damping * share * rank;
                }
            });
        }
        let [change, total, dangling] = sums.map(Sum::value);
        (self.total, self.dangling) = (total, dangling);
        change / total
    }

    /// G(x) for the normalised ranks x, and its L1 distance from x.
    fn careful_step(&mut self) -> (Vec<f64>, f64) {
        self.normalize();
        let jumping = self.damping * self.dangling + (1.0 - self.damping);
        let mut stepped = vec![0.0; self.ranks.len()];
        let distances = in_pieces(&self.blocks.concat(), &mut stepped, |rows, stepped| {
            let mut distance = 0.0;
            for (row, new) in rows.zip(stepped) {
                *new = self.graph.careful_inflow(row, &self.sent) + jumping * self.teleport[row];
                distance += (*new - self.ranks[row]).abs();
            }
            distance
        });
        (stepped, Sum::of(distances.into_iter()))
    }
}

/// Runs `work` on adjoining pieces of `values` in parallel, and gives its results in order.
fn in_pieces<T: Send>(
    pieces: &[Range<usize>],
    values: &mut [f64],
    work: impl Fn(Range<usize>, &mut [f64]) -> T + Sync,
) -> Vec<T> {
    if let [only] = pieces {
        return vec![work(only.clone(), &mut values[only.clone()])];
    }
    let mut rest = &mut values[pieces[0].start..];
    let parts: Vec<_> = pieces
        .iter()
        .filter_map(|rows| Some((rows.clone(), rest.split_off_mut(..rows.len())?)))
        .collect();
    parts
        .into_par_iter()
        .map(|(rows, part)| work(rows, part))
        .collect()
}
