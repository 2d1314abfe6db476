//! A graph laid out for summing over each node's incoming links.

use std::ops::Range;

use super::sum::Sum;
use super::{PageRankError, check_weights};

/// Nodes are grouped by in-degree up to this, so that the end of a row's loop is predictable.
const DEGREE_GROUPS: usize = 256;
/// Terms added plainly between two compensated additions.
const RUN: usize = 16;

/// A directed graph, ready to be ranked any number of times.
///
/// Self-loops count, and a repeated edge counts again. A node dangles if no edge of positive
/// weight leaves it.
#[derive(Clone, Debug)]
pub struct Graph {
    /// Each node's row. All else is indexed by row.
    pub(super) rows: Vec<u32>,
    pub(super) starts: Vec<u32>,
    sources: Vec<u32>,
    /// The probability of each link, if links are weighted.
    probabilities: Option<Vec<f64>>,
    /// 0 for a dangling node; else 1 if links are weighted, and 1 / out-degree if not.
    pub(super) shares: Vec<f64>,
}

impl Graph {
    /// A graph of `[source, target]` edges between nodes `0..nodes`, with a weight for each edge
    /// if they differ.
    ///
    /// # Errors
    ///
    /// If there are no nodes, an edge is out of range, a weight is missing, negative or not
    /// finite, or nodes or edges number more than `u32::MAX`.
    pub fn new(
        nodes: usize,
        edges: &[[u32; 2]],
        weights: Option<&[f64]>,
    ) -> Result<Self, PageRankError> {
        if nodes == 0 || u32::try_from(nodes.max(edges.len())).is_err() {
            return Err(PageRankError::Size);
        }
        if let Some(weights) = weights {
            check_weights("edge", weights.iter(), edges.len())?;
        }
        let (mut incoming, mut outgoing) = (vec![0_u32; nodes], vec![0_u32; nodes]);
        for (index, &[source, target]) in edges.iter().enumerate() {
            if source.max(target) as usize >= nodes {
                return Err(PageRankError::Edge(index));
            }
            outgoing[source as usize] += 1;
            incoming[target as usize] += 1;
        }
        let rows = rows_by_degree(&incoming);
        let (mut starts, mut shares) = (vec![0; nodes + 1], vec![0.0; nodes]);
        for (node, &row) in rows.iter().enumerate() {
            starts[row as usize + 1] = incoming[node];
            if weights.is_none() && outgoing[node] > 0 {
                shares[row as usize] = 1.0 / f64::from(outgoing[node]);
            }
        }
        accumulate(&mut starts);
        let first_slots = || rows.iter().map(|&row| starts[row as usize]).collect();
        let sources = by_target(edges, first_slots(), |edge| rows[edges[edge][0] as usize]);
        let probabilities = weights.map(|weights| {
            let scales = weight_scales(nodes, edges, weights);
            for (&row, &(largest, _)) in rows.iter().zip(&scales) {
                shares[row as usize] = f64::from(largest > 0.0);
            }
            by_target(edges, first_slots(), |edge| {
                match scales[edges[edge][0] as usize] {
                    (0.0, _) => 0.0,
                    (largest, total) => weights[edge] / largest / total.value(),
                }
            })
        });
        Ok(Self {
            rows,
            starts,
            sources,
            probabilities,
            shares,
        })
    }

    /// The number of nodes.
    pub fn nodes(&self) -> usize {
        self.rows.len()
    }

    /// The number of edges.
    pub fn edges(&self) -> usize {
        self.sources.len()
    }

    #[inline]
    fn links(&self, row: usize) -> Range<usize> {
        self.starts[row] as usize..self.starts[row + 1] as usize
    }

    /// What reaches `row` when each node sends `sent`, with every addition compensated.
    #[inline]
    pub(super) fn careful_inflow(&self, row: usize, sent: &[f64]) -> f64 {
        let terms = self.sources[self.links(row)]
            .iter()
            .map(|&source| sent[source as usize]);
        match &self.probabilities {
            None => Sum::of(terms),
            Some(all) => Sum::of(terms.zip(&all[self.links(row)]).map(|(term, p)| term * p)),
        }
    }

    /// The same, faster and with a few more roundings.
    #[inline]
    pub(super) fn inflow(&self, row: usize, sent: &[f64]) -> f64 {
        let sources = &self.sources[self.links(row)];
        let plain = |run: &[u32]| run.iter().map(|&source| sent[source as usize]).sum();
        match self.probabilities {
            Some(_) => self.careful_inflow(row, sent),
            None if sources.len() <= RUN => plain(sources),
            None => Sum::of(sources.chunks(RUN).map(plain)),
        }
    }
}

fn accumulate(counts: &mut [u32]) {
    for index in 1..counts.len() {
        counts[index] += counts[index - 1];
    }
}

/// Each node's place in a stable sort by degree.
fn rows_by_degree(degrees: &[u32]) -> Vec<u32> {
    let groups = || {
        degrees
            .iter()
            .map(|&degree| (degree as usize).min(DEGREE_GROUPS - 1))
    };
    let mut next = [0; DEGREE_GROUPS + 1];
    groups().for_each(|group| next[group + 1] += 1);
    accumulate(&mut next);
    groups().map(|group| take_slot(&mut next[group])).collect()
}

fn take_slot(next: &mut u32) -> u32 {
    std::mem::replace(next, *next + 1)
}

/// A value for each edge, put in the next slot of its target.
fn by_target<T: Copy + Default>(
    edges: &[[u32; 2]],
    mut next: Vec<u32>,
    value: impl Fn(usize) -> T,
) -> Vec<T> {
    const BATCH: usize = 1024;
    let mut sorted = vec![T::default(); edges.len()];
    // Separate short loops let the cache misses of each overlap.
    let mut slots = [0; BATCH];
    let mut values = [T::default(); BATCH];
    for (batch, edges) in edges.chunks(BATCH).enumerate() {
        for (slot, edge) in slots.iter_mut().zip(edges) {
            *slot = take_slot(&mut next[edge[1] as usize]);
        }
        for (offset, held) in values[..edges.len()].iter_mut().enumerate() {
            *held = value(batch * BATCH + offset);
        }
        for (&slot, &held) in slots[..edges.len()].iter().zip(&values) {
            sorted[slot as usize] = held;
        }
    }
    sorted
}

/// Each node's largest weight, and its total in that unit, which cannot overflow.
fn weight_scales(nodes: usize, edges: &[[u32; 2]], weights: &[f64]) -> Vec<(f64, Sum)> {
    let mut scales = vec![(0.0, Sum::default()); nodes];
    for (edge, weight) in edges.iter().zip(weights) {
        let (largest, _) = &mut scales[edge[0] as usize];
        *largest = weight.max(*largest);
    }
    for (edge, weight) in edges
        .iter()
        .zip(weights)
        .filter(|(_, weight)| **weight > 0.0)
    {
        let (largest, total) = &mut scales[edge[0] as usize];
        total.add(weight / *largest);
    }
    scales
}
