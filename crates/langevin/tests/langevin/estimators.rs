use std::collections::BTreeMap;
use std::sync::Mutex;

use langevin::{GradientEstimator, Minibatch, RowSum, Selection};
use mc_core::Stream;

/// The rows and the estimate at θ = 2 of each batch, for U = θ²/2 + Σ (i + 1) θ³/3.
fn batches(
    rows: usize,
    mut estimator: Minibatch,
    anchored: bool,
    count: usize,
) -> Vec<(Vec<usize>, f64)> {
    let seen = Mutex::new(Vec::new());
    let prior = |theta: &[f64], gradient: &mut [f64]| {
        gradient[0] += theta[0];
        f64::NAN
    };
    let model = RowSum::new(1, rows, prior, |theta, row, weight, gradient| {
        seen.lock().unwrap().push(row);
        gradient[0] += weight * (row + 1) as f64 * theta[0] * theta[0];
        f64::NAN
    });
    if anchored {
        estimator = estimator.with_control_variates(&model, &[0.5]).unwrap();
    }
    estimator.start(&model, &[2.0]).unwrap();
    let (mut rng, mut gradient) = (Stream::new(1, 0), [0.0]);
    let batch = |_| {
        seen.lock().unwrap().clear();
        estimator.estimate(&model, &[2.0], &mut gradient, &mut rng);
        (seen.lock().unwrap().clone(), gradient[0])
    };
    (0..count).map(batch).collect()
}

#[test]
fn the_mean_over_all_batches_is_the_exact_gradient() {
    for (selection, possible) in [
        (Selection::WithReplacement, 16),
        (Selection::Reshuffled, 12),
    ] {
        for anchored in [false, true] {
            let estimator = Minibatch::new(2).with_selection(selection);
            let all: BTreeMap<_, _> = batches(4, estimator, anchored, 1000).into_iter().collect();
            assert_eq!(all.len(), possible);
            assert_eq!(all.values().sum::<f64>() / possible as f64, 42.0);
        }
    }
}

#[test]
fn reshuffled_batches_are_full_and_use_rows_equally() {
    let (estimator, mut uses) = (
        Minibatch::new(1000).with_selection(Selection::Reshuffled),
        [0; 1001],
    );
    for (rows, _) in batches(1001, estimator, false, 1001) {
        assert_eq!(rows.len(), 1000);
        rows.iter().for_each(|&row| uses[row] += 1);
    }
    assert_eq!(uses, [1000; 1001]);
}
