//! Block Gauss-Seidel sweeps, and the careful step by which their answer is judged.
//!
//! A sweep's speed is set by the bytes that it moves, so a message has 16 bits. It holds only the change in what its
//! source sends, and what rounding leaves out of one message goes into the next. So no accuracy is lost.

use mc_core::memory::{prefetch, prefetch_run, read_ahead};
use rayon::prelude::*;

use super::Graph;
use super::graph::Part;
use crate::sum::Sum;

/// A sweep updates this many blocks of parts in turn, each from the newest values of the others. Consecutive nodes,
/// which are often linked, fall in different blocks.
const BLOCKS: usize = 16;
/// With fewer links and nodes than this, a block takes less time than waking another thread.
const SHARED_SIZE: usize = 500_000;
/// The messages in a cache line, and so the targets too.
const LINE: usize = 32;
/// Ranks added plainly between two compensated additions.
const RUN: usize = 16;

/// The upper half of an `f32`. Cutting off the rest rounds toward zero, so a message never overshoots.
#[derive(Clone, Copy, Default)]
struct Message(u16);

impl Message {
    #[inline]
    fn new(value: f64) -> Self {
        Self(((value as f32).to_bits() >> 16) as u16)
    }

    #[inline]
    fn value(self) -> f64 {
        f32::from_bits(u32::from(self.0) << 16).into()
    }
}

/// The ranks on their way to the answer.
pub(super) struct Sweeps<'a> {
    graph: &'a Graph,
    damping: f64,
    parts: Vec<Nodes>,
    /// For each part, a message for each of its links.
    messages: Vec<Vec<Message>>,
    /// The sum of the ranks, and of those that dangle.
    total: f64,
    dangling: f64,
}

/// The numbers of one part, for each of its places.
struct Nodes {
    teleport: Teleport,
    /// The ranks, up to a factor.
    ranks: Vec<f64>,
    /// The sum of the messages sent along each link, which follows the rank times the damping and the node's share.
    sent: Vec<f64>,
    /// The sum of the messages received.
    inflow: Vec<f64>,
}

/// Where in a part a jump ends.
enum Teleport {
    /// With this probability at each of so many places, after which any are empty.
    Equal(f64, usize),
    Given(Vec<f64>),
}

impl Teleport {
    #[inline]
    fn at(&self, place: usize) -> f64 {
        match *self {
            Self::Equal(probability, places) => {
                if place < places {
                    probability
                } else {
                    0.0
                }
            }
            Self::Given(ref probabilities) => probabilities[place],
        }
    }
}

impl<'a> Sweeps<'a> {
    /// Starts from the ranks `start`, on any scale, or else from the `teleport` probabilities, which are all equal if
    /// absent.
    pub(super) fn new(
        graph: &'a Graph,
        damping: f64,
        teleport: Option<&[f64]>,
        start: Option<&[f64]>,
    ) -> Self {
        let layout = graph.layout;
        let equal = 1.0 / graph.nodes() as f64;
        let by_place = |part: usize, values: Option<&[f64]>| {
            let value = |place| match layout.node(part, place) {
                node if node >= graph.nodes() => 0.0,
                node => values.map_or(equal, |values| values[node]),
            };
            (0..layout.width).map(value).collect()
        };
        let nodes = |part| Nodes {
            teleport: match teleport {
                Some(_) => Teleport::Given(by_place(part, teleport)),
                None => Teleport::Equal(equal, (graph.nodes() - part).div_ceil(graph.parts.len())),
            },
            ranks: by_place(part, start.or(teleport)),
            sent: vec![0.0; layout.width],
            inflow: vec![0.0; layout.width],
        };
        let mut sweeps = Self {
            graph,
            damping,
            parts: (0..graph.parts.len()).map(nodes).collect(),
            messages: graph
                .parts
                .iter()
                .map(|part| vec![Message::default(); part.sources.len()])
                .collect(),
            total: start.map_or(1.0, |start| Sum::of(start.iter().copied())),
            dangling: 0.0,
        };
        sweeps.normalize();
        sweeps.send(0, 1);
        // The first sweep overwrites a block's messages before later blocks have their turn.
        let grain = sweeps.grain();
        let parts = sweeps.parts.par_iter_mut().enumerate().with_min_len(grain);
        parts.for_each(|(to, nodes)| nodes.receive(graph, &sweeps.messages, to, to % BLOCKS));
        sweeps
    }

    /// The fewest parts that one thread takes.
    fn grain(&self) -> usize {
        let size = self.graph.nodes() + self.graph.edges();
        if size < SHARED_SIZE {
            self.parts.len()
        } else {
            1
        }
    }

    fn normalize(&mut self) {
        let mut dangling = Sum::default();
        for (nodes, part) in self.parts.iter_mut().zip(&self.graph.parts) {
            for (rank, &share) in nodes.ranks.iter_mut().zip(&part.shares) {
                *rank /= self.total;
                dangling.add(*rank * f64::from(share == 0.0));
            }
        }
        self.total = 1.0;
        self.dangling = dangling.value();
    }

    /// The mass that jumps. It is a share of the current total, not of 1. That spares the slow convergence of the total
    /// itself, and leaves an iteration whose rate is at worst the damping.
    fn jumping(&self) -> f64 {
        self.damping * self.dangling + (1.0 - self.damping) * self.total
    }

    /// Updates every rank and gives the relative L1 change. Each part reads each message to it exactly once.
    pub(super) fn sweep(&mut self) -> f64 {
        let jumping = self.jumping();
        let grain = self.grain();
        let mut sums = [Sum::default(); 3];
        for block in 0..BLOCKS.min(self.parts.len()) {
            let parts = self
                .parts
                .par_iter_mut()
                .enumerate()
                .skip(block)
                .step_by(BLOCKS);
            let found: Vec<_> = parts
                .with_min_len(grain)
                .map(|(to, nodes)| {
                    nodes.receive(self.graph, &self.messages, to, BLOCKS);
                    nodes.update(&self.graph.parts[to], jumping)
                })
                .collect();
            for terms in found {
                sums.iter_mut()
                    .zip(terms)
                    .for_each(|(sum, term)| sum.add(term));
            }
            self.send(block, BLOCKS);
        }
        let [change, total, dangling] = sums.map(Sum::value);
        self.total = total;
        self.dangling = dangling;
        change / total
    }

    /// Writes the messages of every `step`-th part from `first`.
    fn send(&mut self, first: usize, step: usize) {
        let grain = self.grain();
        let parts = (&mut self.parts, &mut self.messages, &self.graph.parts).into_par_iter();
        let chosen = parts.skip(first).step_by(step).with_min_len(grain);
        chosen.for_each(|(nodes, messages, part)| nodes.send(part, self.damping, messages));
    }

    /// Takes one plain step from the normalised ranks with every addition compensated, and gives the L1 distance
    /// moved. It also clears the rounding that the sums of messages have gathered.
    pub(super) fn careful_step(&mut self) -> f64 {
        self.normalize();
        for (nodes, part) in self.parts.iter_mut().zip(&self.graph.parts) {
            for ((sent, rank), share) in nodes.sent.iter_mut().zip(&nodes.ranks).zip(&part.shares) {
                *sent = self.damping * share * rank;
            }
        }
        self.messages
            .iter_mut()
            .for_each(|messages| messages.fill(Message::default()));
        let jumping = self.jumping();
        let grain = self.grain();
        // Whole numbers for all links at once would take four times the memory of the messages.
        let batch = self.parts.len().div_ceil(BLOCKS);
        let mut terms = vec![Vec::new(); self.parts.len()];
        let mut distances = Vec::new();
        for first in (0..self.parts.len()).step_by(batch) {
            let senders = (&mut terms, &self.parts, &self.graph.parts).into_par_iter();
            senders
                .with_min_len(grain)
                .for_each(|(terms, nodes, part)| {
                    let links = part.group(first).start..part.group(first + batch - 1).end;
                    // Memory gives these far sooner in order than as the links ask for them.
                    prefetch_run(&nodes.sent, 0, nodes.sent.len());
                    terms.clear();
                    terms.extend(
                        part.sources[links.clone()]
                            .iter()
                            .map(|&source| nodes.sent[usize::from(source)]),
                    );
                    if let Some(all) = &part.probabilities {
                        terms
                            .iter_mut()
                            .zip(&all[links])
                            .for_each(|(term, probability)| *term *= probability);
                    }
                });
            let receivers = self
                .parts
                .par_iter_mut()
                .enumerate()
                .skip(first)
                .take(batch);
            distances.par_extend(receivers.with_min_len(grain).map(|(to, nodes)| {
                nodes.receive_carefully(self.graph, &terms, first, to);
                let given = nodes.inflow.iter().zip(&nodes.ranks).enumerate();
                given
                    .map(|(place, (inflow, rank))| {
                        (inflow + jumping * nodes.teleport.at(place) - rank).abs()
                    })
                    .sum::<f64>()
            }));
        }
        Sum::of(distances.into_iter())
    }

    /// For each node, where the last careful step led.
    pub(super) fn stepped(mut self) -> Vec<f64> {
        // A few places of every part at a time, so that both sides stay in the cache.
        const PLACES: usize = 64;
        let jumping = self.jumping();
        // The answer can take their memory.
        self.messages.clear();
        let mut stepped = vec![0.0; self.graph.nodes()];
        for (batch, stepped) in stepped.chunks_mut(PLACES * self.parts.len()).enumerate() {
            for (part, nodes) in self.parts.iter().enumerate() {
                let own = stepped.iter_mut().skip(part).step_by(self.parts.len());
                for (rank, place) in own.zip(batch * PLACES..) {
                    *rank = nodes.inflow[place] + jumping * nodes.teleport.at(place);
                }
            }
        }
        stepped
    }
}

impl Nodes {
    /// Takes in the messages to part `to` from the first `blocks` blocks.
    fn receive(&mut self, graph: &Graph, messages: &[Vec<Message>], to: usize, blocks: usize) {
        // Added one by one to the inflow of a hub, late messages would be rounded away.
        let mut received = vec![0.0; self.ranks.len()];
        for from in (0..messages.len()).filter(|from| from % BLOCKS < blocks) {
            let (part, next) = (&graph.parts[from], (from + 1) % messages.len());
            let (links, ahead) = (part.group(to), graph.parts[next].group(to).start);
            let lines = part.targets[links.clone()]
                .chunks(LINE)
                .zip(messages[from][links.clone()].chunks(LINE));
            for (line, (targets, own)) in lines.enumerate() {
                // Each group lies elsewhere, and is too short for the processor to read ahead by itself.
                prefetch(&graph.parts[next].targets, ahead + line * LINE);
                prefetch(&messages[next], ahead + line * LINE);
                let pairs = targets.iter().map(|&target| usize::from(target)).zip(own);
                match &part.probabilities {
                    None => pairs.for_each(|(target, message)| received[target] += message.value()),
                    Some(all) => pairs.zip(&all[links.start + line * LINE..]).for_each(
                        |((target, message), probability)| {
                            received[target] += probability * message.value()
                        },
                    ),
                }
            }
        }
        self.inflow
            .iter_mut()
            .zip(received)
            .for_each(|(inflow, received)| *inflow += received);
    }

    /// Sums the inflow of part `to` afresh, from each part's `terms` for its links to parts `first` and later.
    fn receive_carefully(&mut self, graph: &Graph, terms: &[Vec<f64>], first: usize, to: usize) {
        let mut sums = vec![Sum::default(); self.inflow.len()];
        for (part, terms) in graph.parts.iter().zip(terms) {
            let terms = &terms[part.group(to).start - part.group(first).start..];
            for (&target, &term) in part.targets[part.group(to)].iter().zip(terms) {
                sums[usize::from(target)].add(term);
            }
        }
        self.inflow
            .iter_mut()
            .zip(sums)
            .for_each(|(inflow, sum)| *inflow = sum.value());
    }

    /// Gives the change of the ranks, their sum, and the sum of those that dangle.
    fn update(&mut self, part: &Part, jumping: f64) -> [f64; 3] {
        let mut sums = [Sum::default(); 3];
        for (ranks, first) in self.ranks.chunks_mut(RUN).zip((0..).step_by(RUN)) {
            read_ahead(ranks, 0, RUN);
            read_ahead(&part.shares, first, RUN);
            let [mut change, mut total, mut dangling] = [0.0; 3];
            let given = self.inflow[first..]
                .iter()
                .zip(first..)
                .zip(&part.shares[first..]);
            for (rank, ((inflow, place), &share)) in ranks.iter_mut().zip(given) {
                let new =
                    if *inflow > 0.0 { *inflow } else { 0.0 } + jumping * self.teleport.at(place);
                change += (new - std::mem::replace(rank, new)).abs();
                total += new;
                dangling += new * f64::from(share == 0.0);
            }
            sums.iter_mut()
                .zip([change, total, dangling])
                .for_each(|(sum, term)| sum.add(term));
        }
        sums.map(Sum::value)
    }

    fn send(&mut self, part: &Part, damping: f64, messages: &mut [Message]) {
        let mut changes = vec![Message::default(); self.sent.len()];
        let runs = changes.chunks_mut(RUN).zip(self.sent.chunks_mut(RUN));
        for ((changes, sent), first) in runs.zip((0..).step_by(RUN)) {
            read_ahead(sent, 0, RUN);
            let given = self.ranks[first..].iter().zip(&part.shares[first..]);
            for ((change, sent), (rank, share)) in changes.iter_mut().zip(sent).zip(given) {
                *change = Message::new(damping * share * rank - *sent);
                *sent += change.value();
            }
        }
        for (messages, sources) in messages.chunks_mut(LINE).zip(part.sources.chunks(LINE)) {
            read_ahead(messages, 0, 1);
            read_ahead(sources, 0, 1);
            for (message, &source) in messages.iter_mut().zip(sources) {
                *message = changes[usize::from(source)];
            }
        }
    }
}
