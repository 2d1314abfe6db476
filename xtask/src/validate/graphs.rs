//! PageRank of public graphs against igraph, and other files read or refused with their cause.

use std::collections::HashMap;

use anyhow::{Context, bail, ensure};
use serde::Deserialize;
use serde_json::Value;

use super::{Check, read_json};

const RANKED: &[&str] = &[
    "snap/Wiki-Vote.txt",
    "snap/email-Eu-core.txt",
    "snap/p2p-Gnutella08.txt",
    "snap/p2p-Gnutella31.txt",
    "snap/soc-Slashdot0902.txt.gz",
];
/// A file, and its nodes or else a word of its refusal.
const OTHERS: &[(&str, Result<usize, &str>)] = &[
    ("polblogs.edges.txt", Ok(1223)),
    ("mtx/full.mtx", Ok(3)),
    ("mtx/full_symmetric.mtx", Ok(4)),
    ("mtx/jagmesh7.mtx", Ok(1138)),
    ("mtx/karate.mtx", Ok(34)),
    ("mtx/complex.mtx", Err("is complex")),
    ("mtx/LFAT5.mtx", Err("negative")),
    ("mtx/cryg2500.mtx", Err("negative")),
    ("mtx/lp_afiro.mtx", Err("negative")),
    ("mtx/matrix_int32.mtx", Err("negative")),
    ("mtx/skew_fp64.mtx", Err("negative")),
    ("mtx/west0067.mtx", Err("negative")),
];

#[derive(Deserialize)]
struct Expected {
    nodes: usize,
    edges: usize,
    top: HashMap<String, f64>,
}

#[derive(Deserialize)]
struct Ranking {
    nodes: usize,
    edges: usize,
    error_bound: f64,
    ranks: Vec<Rank>,
}

#[derive(Deserialize)]
struct Rank {
    node: String,
    rank: f64,
}

pub(super) fn checks() -> Vec<Check> {
    let ranked = RANKED.iter().map(|file| {
        Check::new(format!("graphs/{file}"), move |program, data| {
            let all: Value = read_json(&data.join("graphs/expected.json"))?;
            let expected = Expected::deserialize(&all[file])?;
            let found: Ranking = program.json(
                data,
                &format!("pagerank graphs/{file} --top {}", expected.top.len()),
            )?;
            let Ranking {
                nodes,
                edges,
                error_bound,
                ranks,
            } = found;
            ensure!(
                (nodes, edges, ranks.len()) == (expected.nodes, expected.edges, expected.top.len()),
                "{nodes} nodes and {edges} edges"
            );
            let mut distance = 0.0;
            for Rank { node, rank } in ranks {
                let reference = expected
                    .top
                    .get(&node)
                    .with_context(|| format!("{node} is not among the top"))?;
                distance += (rank - reference).abs();
            }
            let detail = format!(
                "the top ranks differ by {distance:.1e}, with a bound of {error_bound:.1e}"
            );
            ensure!(distance <= error_bound && error_bound <= 1e-10, detail);
            Ok(detail)
        })
    });
    let others = OTHERS.iter().map(|&(file, expected)| {
        Check::new(format!("graphs/{file}"), move |program, data| {
            match (
                program.json::<Ranking>(data, &format!("pagerank graphs/{file} --top all")),
                expected,
            ) {
                (Ok(found), Ok(nodes)) => {
                    let total: f64 = found.ranks.iter().map(|entry| entry.rank).sum();
                    ensure!(
                        found.nodes == nodes && (total - 1.0).abs() < 1e-10,
                        "{} ranks total {total}",
                        found.nodes
                    );
                    Ok(format!("{nodes} nodes"))
                }
                (Err(error), Err(cause)) if error.to_string().contains(cause) => {
                    Ok(format!("refused: {cause}"))
                }
                (Err(error), _) => Err(error),
                (Ok(_), Err(cause)) => bail!("read, but should be refused: {cause}"),
            }
        })
    });
    ranked.chain(others).collect()
}
