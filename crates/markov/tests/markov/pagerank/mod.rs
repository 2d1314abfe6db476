//! PageRank against closed forms and a dense solve.

use faer::{Mat, linalg::solvers::Solve};
use markov::pagerank::{Graph, PageRank, Settings};
use mc_core::Stream;
use ndarray::{Array1, array};

fn settings(damping: f64, tolerance: f64) -> Settings {
    Settings {
        damping,
        tolerance,
        teleport: None,
    }
}

fn towards(teleport: Array1<f64>) -> Settings {
    Settings {
        teleport: Some(teleport),
        ..Settings::default()
    }
}

#[track_caller]
fn assert_bounded(found: &PageRank, tolerance: f64, exact: impl Fn(usize) -> f64) {
    let error: f64 = found
        .ranks
        .indexed_iter()
        .map(|(node, rank)| (rank - exact(node)).abs())
        .sum();
    let bound = found.error_bound;
    assert!(
        error <= bound && bound <= tolerance,
        "{error:e}, {bound:e}, {tolerance:e}"
    );
}

fn random_edges(rng: &mut Stream, nodes: usize, edges: usize) -> Vec<[u32; 2]> {
    (0..edges)
        .map(|_| [0; 2].map(|_| rng.below(nodes) as u32))
        .collect()
}

#[test]
fn a_path_has_its_closed_form_at_any_scale_of_weights() {
    for weights in [None, Some(&[f64::MAX, f64::MAX, 5e-324][..])] {
        let graph = Graph::new(3, &[[0, 1], [0, 1], [1, 2]], weights).unwrap();
        let found = graph.pagerank(&settings(0.85, 3e-14)).unwrap();
        assert_bounded(&found, 3e-14, |node| [400.0, 740.0, 1029.0][node] / 2169.0);
    }
}

#[test]
fn dangling_mass_follows_the_teleport_vector() {
    let graph = Graph::new(2, &[[0, 1]], None).unwrap();
    assert_eq!(
        graph.pagerank(&towards(array![0.0, 1.0])).unwrap().ranks,
        array![0.0, 1.0]
    );
}

#[test]
fn the_bound_holds_on_a_star_of_two_million_nodes() {
    let nodes = 2_000_000;
    let edges: Vec<_> = (1..nodes).flat_map(|leaf| [[0, leaf], [leaf, 0]]).collect();
    let graph = Graph::new(nodes as usize, &edges, None).unwrap();
    let (n, d) = (f64::from(nodes), 0.85);
    let hub = (d + (1.0 - d) / n) / (1.0 + d);
    let found = graph.pagerank(&settings(d, 1e-13)).unwrap();
    assert_bounded(&found, 1e-13, |node| {
        if node == 0 {
            hub
        } else {
            (1.0 - hub) / (n - 1.0)
        }
    });
}

#[test]
fn random_graphs_match_a_dense_solve() {
    let rng = &mut Stream::new(1, 0);
    for case in 0..600 {
        let nodes = 1 + rng.below(60);
        let count = rng.below(nodes * [1, 3, 30][case % 3] + 1);
        let edges = random_edges(rng, nodes, count);
        let mut weight = |vary: bool| {
            if vary {
                rng.below(3) as f64 * rng.normal().exp()
            } else {
                1.0
            }
        };
        let weights: Vec<_> = (0..count).map(|_| weight(case % 2 == 0)).collect();
        let teleport = Array1::from_shape_fn(nodes, |node| weight(node > 0 && case % 5 < 2));
        let d = [0.0, 0.5, 0.85, 0.99][rng.below(4)];
        let tolerance = [1e-2, 1e-6, 1e-11][rng.below(3)];

        let v = &teleport / teleport.sum();
        let mut links = ndarray::Array2::<f64>::zeros((nodes, nodes));
        for (edge, weight) in edges.iter().zip(&weights) {
            links[edge.map(|node| node as usize)] += weight;
        }
        let system = Mat::from_fn(nodes, nodes, |to, from| {
            let total = links.row(from).sum();
            f64::from(to == from)
                - d * if total > 0.0 {
                    links[[from, to]] / total
                } else {
                    v[to]
                }
        });
        let exact = system
            .partial_piv_lu()
            .solve(Mat::from_fn(nodes, 1, |node, _| (1.0 - d) * v[node]));

        let graph = Graph::new(nodes, &edges, (case % 2 == 0).then_some(&weights)).unwrap();
        let asked = Settings {
            teleport: Some(teleport),
            ..settings(d, tolerance)
        };
        assert_bounded(&graph.pagerank(&asked).unwrap(), tolerance, |node| {
            exact[(node, 0)]
        });
    }
}

#[test]
fn threads_do_not_change_a_bit() {
    let edges = random_edges(&mut Stream::new(2, 0), 300_000, 2_500_000);
    let graph = Graph::new(300_000, &edges, None).unwrap();
    let [one, three] = [1, 3].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        pool.install(|| graph.pagerank(&Settings::default()).unwrap())
    });
    assert!(one == three);
}

#[test]
fn a_ring_has_its_closed_form_at_a_damping_very_near_one() {
    let ring: Vec<_> = (0..5000).map(|node| [(node + 1) % 5000, node]).collect();
    let teleport = Some(Array1::from_shape_fn(5000, |node| f64::from(node == 4999)));
    let graph = Graph::new(5000, &ring, None).unwrap();
    for (d, tolerance) in [(0.9999, 1e-10), (1.0 - 1e-7, 1e-6)] {
        let asked = Settings {
            teleport: teleport.clone(),
            ..settings(d, tolerance)
        };
        let total = (5000.0 * (d - 1.0).ln_1p()).exp_m1() / (d - 1.0);
        assert_bounded(&graph.pagerank(&asked).unwrap(), tolerance, |node| {
            d.powf((4999 - node) as f64) / total
        });
    }
}

#[test]
fn closed_pairs_do_not_stall_a_high_damping() {
    let rng = &mut Stream::new(1, 0);
    for (nodes, reach, d) in [(20_000, 50, 0.999), (30_000, 30_000, 0.9999)] {
        let mut edges = Vec::new();
        for node in 0..nodes {
            let mut link = |target: usize| edges.push([node as u32, (target % nodes) as u32]);
            match node % 5000 {
                0 | 1 => link(node ^ 1),
                _ => (0..4).for_each(|_| link(node + nodes - reach / 2 + rng.below(reach))),
            }
        }
        let found = Graph::new(nodes, &edges, None)
            .unwrap()
            .pagerank(&settings(d, 1e-10))
            .unwrap();
        let mut residual = &found.ranks - (1.0 - d) / nodes as f64;
        for [source, target] in edges.iter().map(|edge| edge.map(|node| node as usize)) {
            residual[target] -= d * found.ranks[source] / if source % 5000 < 2 { 1.0 } else { 4.0 };
        }
        assert!(
            residual.abs().sum() / (1.0 - d) < 1e-10
                && found.error_bound <= 1e-10
                && found.passes < 1000
        );
    }
}

#[test]
fn bad_arguments_are_named() {
    let build = |nodes, weights| Graph::new(nodes, &[[0, 1]], weights);
    let rank = |settings| build(2, None).unwrap().pagerank(&settings).unwrap_err();
    for (error, cause) in [
        (build(0, None).unwrap_err(), "at least one node"),
        (build(1, None).unwrap_err(), "edge 0 names"),
        (build(2, Some(&[])).unwrap_err(), "0 edge weights"),
        (build(2, Some(&[-1.0])).unwrap_err(), "weight 0 is -1"),
        (rank(settings(1.0, 1e-3)), "damping must"),
        (rank(settings(f64::NAN, 1e-3)), "damping must"),
        (rank(settings(0.85, 1e-16)), "rounding"),
        (rank(settings(0.85, f64::NAN)), "rounding"),
        (rank(towards(array![0.0, 0.0])), "is zero"),
        (rank(towards(array![1.0, f64::NAN])), "weight 1 is NaN"),
    ] {
        assert!(error.to_string().contains(cause), "{error}");
    }
}
