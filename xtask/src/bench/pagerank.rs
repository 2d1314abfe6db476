//! PageRank of a random graph with skewed in-degrees.

use anyhow::{Result, ensure};
use markov::pagerank::{Graph, PageRank, Settings};
use mc_core::Stream;
use ndarray::aview2;
use serde_json::json;

use super::diagnostics::Timed;
use super::harness::{Comparison, data_file, fastest, peer};

pub(super) const NODES: usize = 1_000_000;

/// Ten edges a node. A tenth of the nodes dangle, the k-th most popular draws links in proportion
/// to k^(-2/3), and labels are shuffled.
fn edges(nodes: usize) -> Vec<[u32; 2]> {
    let mut rng = Stream::new(2021, 0);
    let [sources, targets] = [(); 2].map(|()| {
        let mut labels: Vec<_> = (0..nodes as u32).collect();
        (1..nodes).for_each(|last| labels.swap(last, rng.below(last + 1)));
        labels
    });
    let edge = |_| {
        let popularity = (rng.uniform().powi(3) * nodes as f64) as usize;
        [
            sources[rng.below(nodes / 10 * 9)],
            targets[popularity.min(nodes - 1)],
        ]
    };
    (0..10 * nodes).map(edge).collect()
}

/// Laying the graph out is timed too, as igraph converts its own within the call.
fn timed(nodes: usize, edges: &[[u32; 2]]) -> Result<(f64, PageRank)> {
    fastest(|| Ok(Graph::new(nodes, edges, None)?.pagerank(&Settings::default())?))
}

pub(super) fn against_igraph() -> Result<Comparison> {
    let edges = edges(NODES);
    let (ours, found) = timed(NODES, &edges)?;
    let [edge_file, rank_file] = [data_file("edges.npy")?, data_file("ranks.npy")?];
    ndarray_npy::write_npy(&edge_file, &aview2(&edges))?;
    ndarray_npy::write_npy(&rank_file, &found.ranks)?;
    let theirs: Timed<f64> = peer(
        "graphs",
        "pagerank",
        json!({"edges": edge_file, "ranks": rank_file}),
    )?;
    // Each side is allowed 1e-10.
    ensure!(
        theirs.answer <= 2e-10,
        "the ranks differ by {:e}",
        theirs.answer
    );
    Ok(Comparison::Seconds {
        ours,
        peer: theirs.seconds,
    })
}

pub(super) fn seconds(nodes: usize) -> Result<f64> {
    Ok(timed(nodes, &edges(nodes))?.0)
}
