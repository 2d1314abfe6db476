//! A graph laid out so that a pass over its links reads memory in order, however large it is.
//!
//! The nodes are dealt into parts that each fit in the cache. A part writes a message for each of its links, grouped by
//! the part that the link leads to, which later adds up its groups (Lakhotia, Kannan and Prasanna, 2018). So the only
//! scattered reads and writes stay within one part.

use std::ops::Range;

use mc_core::memory::{prefetch, read_ahead};
use rayon::prelude::*;

use super::{PageRankError, check_weights};
use crate::sum::Sum;

/// A node's place in its part is a `u16`.
const MAX_WIDTH: usize = 1 << 16;
/// Enough parts for several threads to share each block of a sweep. A small graph has fewer, as a pass visits every
/// pair of parts.
const USUAL_PARTS: usize = 64;
/// The edges that are sorted at a time, for each pair of parts: a few cache lines' worth.
const BATCH: usize = 96;
/// A processor follows only a few lists by itself. So each asks for the memory this many links ahead of its end.
const AHEAD: usize = 16;

/// A directed graph, ready to be ranked any number of times.
///
/// Self-loops count, and a repeated edge counts again. A node dangles if no edge of positive
/// weight leaves it.
#[derive(Clone, Debug)]
pub struct Graph {
    nodes: usize,
    edges: usize,
    pub(super) layout: Layout,
    pub(super) parts: Vec<Part>,
}

/// Deals the nodes to the parts in turn. The last place of a part may stay empty.
#[derive(Clone, Copy, Debug)]
pub(super) struct Layout {
    /// There are 2 to this power of parts.
    bits: u32,
    /// The places in each.
    pub(super) width: usize,
}

/// The links that leave one part, grouped by the part that they lead to.
#[derive(Clone, Debug)]
pub(super) struct Part {
    starts: Vec<u32>,
    /// The places of each link's ends.
    pub(super) sources: Vec<u16>,
    pub(super) targets: Vec<u16>,
    /// The probability of each link, if links are weighted.
    pub(super) probabilities: Option<Vec<f64>>,
    /// For each place: 0 if it dangles; else 1 if links are weighted, and 1 / out-degree if not.
    pub(super) shares: Vec<f64>,
}

impl Layout {
    fn new(nodes: usize) -> Self {
        let parts = nodes
            .div_ceil(MAX_WIDTH)
            .max(USUAL_PARTS.min(nodes / USUAL_PARTS))
            .next_power_of_two();
        Self {
            bits: parts.ilog2(),
            width: nodes.div_ceil(parts),
        }
    }

    fn parts(self) -> usize {
        1 << self.bits
    }

    /// A node's part and its place there.
    #[inline]
    pub(super) fn locate(self, node: usize) -> (usize, usize) {
        (node & (self.parts() - 1), node >> self.bits)
    }

    pub(super) fn node(self, part: usize, place: usize) -> usize {
        place << self.bits | part
    }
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
        let layout = Layout::new(nodes);
        let mut counts = vec![0; layout.parts() * layout.parts()];
        for (index, &[source, target]) in edges.iter().enumerate() {
            read_ahead(edges, index, 1);
            if source.max(target) as usize >= nodes {
                return Err(PageRankError::Edge(index));
            }
            counts[layout.locate(source as usize).0 * layout.parts()
                + layout.locate(target as usize).0] += 1;
        }
        let mut drafts: Vec<_> = counts
            .chunks(layout.parts())
            .map(|counts| Draft::new(counts, weights.is_some()))
            .collect();
        // Sorting by source and then by target writes to few enough places at a time for the cache to hold them.
        let batch = BATCH * counts.len();
        for first in (0..edges.len()).step_by(batch) {
            let span = first..edges.len().min(first + batch);
            for index in span.clone() {
                read_ahead(edges, index, 1);
                let [source, target] = edges[index];
                let (part, source) = layout.locate(source as usize);
                let (group, target) = layout.locate(target as usize);
                let links = &mut drafts[part].links;
                prefetch(links, links.len() + AHEAD);
                links.push([source as u16, group as u16, target as u16]);
            }
            if let Some(weights) = weights {
                for (edge, &weight) in edges[span.clone()].iter().zip(&weights[span]) {
                    drafts[layout.locate(edge[0] as usize).0]
                        .weights
                        .push(weight);
                }
            }
            drafts.par_iter_mut().for_each(Draft::place_links);
        }
        let parts = drafts
            .into_par_iter()
            .map(|draft| draft.finish(layout.width))
            .collect();
        Ok(Self {
            nodes,
            edges: edges.len(),
            layout,
            parts,
        })
    }

    /// The number of nodes.
    pub fn nodes(&self) -> usize {
        self.nodes
    }

    /// The number of edges.
    pub fn edges(&self) -> usize {
        self.edges
    }

    /// Every link's source, target and probability.
    pub(super) fn links(&self) -> impl Iterator<Item = (usize, usize, f64)> {
        let layout = self.layout;
        self.parts.iter().enumerate().flat_map(move |(from, part)| {
            (0..layout.parts()).flat_map(move |to| {
                part.group(to).map(move |link| {
                    let source = usize::from(part.sources[link]);
                    let target = layout.node(to, part.targets[link].into());
                    let probability = part
                        .probabilities
                        .as_ref()
                        .map_or(part.shares[source], |all| all[link]);
                    (layout.node(from, source), target, probability)
                })
            })
        })
    }
}

impl Part {
    /// The links that lead to part `to`.
    #[inline]
    pub(super) fn group(&self, to: usize) -> Range<usize> {
        self.starts[to] as usize..self.starts[to + 1] as usize
    }
}

/// A part whose links are still arriving.
struct Draft {
    part: Part,
    /// The next free slot of each group.
    next: Vec<u32>,
    /// The links that await their slots: each one's source, group and target, and its weight.
    links: Vec<[u16; 3]>,
    weights: Vec<f64>,
}

impl Draft {
    /// `counts` gives the links of each group.
    fn new(counts: &[u32], is_weighted: bool) -> Self {
        let mut starts = vec![0];
        counts
            .iter()
            .for_each(|count| starts.push(starts[starts.len() - 1] + count));
        let links = starts[counts.len()] as usize;
        Self {
            next: starts.clone(),
            part: Part {
                starts,
                sources: vec![0; links],
                targets: vec![0; links],
                probabilities: is_weighted.then(|| vec![0.0; links]),
                shares: Vec::new(),
            },
            links: Vec::new(),
            weights: Vec::new(),
        }
    }

    fn place_links(&mut self) {
        let next = &mut self.next[..];
        let sources = &mut self.part.sources[..];
        let targets = &mut self.part.targets[..];
        let weights = self.part.probabilities.as_deref_mut().unwrap_or_default();
        for (index, &[source, group, target]) in self.links.iter().enumerate() {
            let slot = next[usize::from(group)] as usize;
            next[usize::from(group)] += 1;
            prefetch(sources, slot + 2 * AHEAD);
            prefetch(targets, slot + 2 * AHEAD);
            sources[slot] = source;
            targets[slot] = target;
            if let Some(&weight) = self.weights.get(index) {
                weights[slot] = weight;
            }
        }
        self.links.clear();
        self.weights.clear();
    }

    /// Turns degrees into shares, or weights into probabilities.
    fn finish(self, width: usize) -> Part {
        let mut part = self.part;
        let sources = || part.sources.iter().map(|&source| usize::from(source));
        let Some(weights) = &mut part.probabilities else {
            let mut degrees = vec![0_u32; width];
            sources().for_each(|source| degrees[source] += 1);
            let share = |degree: u32| f64::from(degree > 0) / f64::from(degree.max(1));
            part.shares = degrees.into_iter().map(share).collect();
            return part;
        };
        // In units of a node's largest weight, its total cannot overflow.
        let mut largest = vec![0.0; width];
        let mut totals = vec![Sum::default(); width];
        for (source, weight) in sources().zip(&*weights) {
            largest[source] = weight.max(largest[source]);
        }
        for (source, weight) in sources().zip(&mut *weights).filter(|link| *link.1 > 0.0) {
            *weight /= largest[source];
            totals[source].add(*weight);
        }
        for (source, weight) in sources().zip(weights).filter(|link| *link.1 > 0.0) {
            *weight /= totals[source].value();
        }
        part.shares = largest
            .into_iter()
            .map(|weight| f64::from(weight > 0.0))
            .collect();
        part
    }
}
