//! Simulation, the Metropolis-Hastings matrix and the asymptotic variance.

use markov::Walk;
use mc_core::{BatchMeans, Settings, Start, Stream};
use ndarray::{Array1, Array2, array};

use super::{both, chain, close, random};

#[test]
fn paths_make_only_possible_moves_at_the_right_rates() {
    let matrix = array![[0.3, 0.7 - 9e-10, 0.0], [0.0, 0.2, 0.8], [0.6, 0.0, 0.4]];
    for chain in both(matrix.clone()) {
        let (mut path, mut counts) = (vec![0; 200_000], Array2::<f64>::zeros((3, 3)));
        chain
            .simulator()
            .fill(0, &mut path, &mut Stream::new(1, 0))
            .unwrap();
        path.windows(2)
            .for_each(|pair| counts[[pair[0], pair[1]]] += 1.0);
        for ((from, to), p) in matrix.indexed_iter() {
            let n = counts.row(from).sum();
            assert!((counts[[from, to]] - n * p).abs() <= 5.0 * (n * p * (1.0 - p)).sqrt());
        }
        let run = |start: f64| {
            mc_core::sample(
                &chain.simulator(),
                Walk,
                Start::at([start]),
                Settings::new(1),
            )
        };
        assert!(
            run(2.0).is_ok()
                && [3.0, 0.5, -1.0, f64::NAN]
                    .into_iter()
                    .all(|start| run(start).is_err())
        );
    }
}

#[test]
fn metropolis_accepts_by_the_ratio_and_corrects_for_the_proposal() {
    let swap = chain(array![[0.0, 1.0], [1.0, 0.0]]);
    for (density, accepted) in [(2.0, 0.25), (2.4, 0.3), (16.0, 1.0), (0.0, 0.0)] {
        close(
            &[swap
                .metropolis_hastings(array![8.0, density].mapv(f64::ln).view())
                .unwrap()
                .probability(0, 1)],
            &[accepted],
        );
    }
    for proposal in both(array![[0.9, 0.1], [0.9, 0.1]]) {
        let sampler = proposal
            .metropolis_hastings(array![0.0, 0.0].view())
            .unwrap();
        close(&sampler.stationary().unwrap()[0].probabilities, &[0.5, 0.5]);
    }
    let weights = Array1::from_shape_fn(30, |k| (-(k as f64)).exp());
    let sampler = random(30).metropolis_hastings(weights.ln().view()).unwrap();
    assert!(
        sampler
            .in_detailed_balance((&weights / weights.sum()).view())
            .unwrap()
    );
}

#[test]
fn the_asymptotic_variance_matches_closed_forms_and_batch_means() {
    for (a, b) in [(0.1, 0.5), (1.0, 1.0), (0.9, 0.8), (1e-17, 2e-17)] {
        let exact: f64 = a * b * (2.0 - a - b) / (a + b) / (a + b) / (a + b);
        let found = chain(array![[1.0 - a, a], [b, 1.0 - b]])
            .asymptotic_variance(array![1e9, 1e9 + 1.0].view())
            .unwrap();
        assert!(
            (found - exact).abs() <= 1e-13 * exact,
            "{found} is not {exact}"
        );
    }
    let lazy = chain(Array2::eye(6) * 0.7 + super::dense(&random(6)) * 0.3);
    let (values, mut path, runs) = (array![3.0, -1.0, 0.0, 2.0, 7.0, 1.0], vec![0; 200_000], 40);
    let mut ratios = mc_core::Moments::default();
    for run in 0..runs {
        let mut means = BatchMeans::new();
        lazy.simulator()
            .fill(0, &mut path, &mut Stream::new(2, run))
            .unwrap();
        path.iter().for_each(|&state| means.push(values[state]));
        ratios.push(
            means.mean().unwrap().standard_error.powi(2) * path.len() as f64
                / lazy.asymptotic_variance(values.view()).unwrap(),
        );
    }
    let ratio = ratios.mean().unwrap();
    assert!(
        (ratio.value - 1.0).abs() < 5.0 * ratio.standard_error && ratio.standard_error < 0.05,
        "{ratio:?}"
    );
}
