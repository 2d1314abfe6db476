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
    // This sets a moving centre, away from where the estimates are taken.
    estimator.estimate(&model, &[1.0], &mut gradient, &mut rng);
    let batch = |_| {
        estimator.next_batch(&model, &[1.0], &mut rng);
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
        (Selection::WithoutReplacement, 12),
    ] {
        let plain = Minibatch::new(2).with_selection(selection);
        for (estimator, anchored) in [
            (plain.clone(), false),
            (plain.clone(), true),
            (plain.with_moving_centre(3), false),
        ] {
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
    // The first 1001 batches make 1000 whole passes, and `batches` leaves out the very first.
    for (rows, _) in batches(1001, estimator, false, 2001).split_off(1000) {
        assert_eq!(rows.len(), 1000);
        rows.iter().for_each(|&row| uses[row] += 1);
    }
    assert_eq!(uses, [1000; 1001]);
}

#[test]
fn preferential_batches_are_as_likely_as_their_rows_and_unbiased() {
    let chances = [0.4, 0.1, 0.3, 0.2];
    for anchored in [false, true] {
        let estimator = Minibatch::new(2)
            .with_importance(chances.map(|p| 7.0 * p).to_vec())
            .unwrap();
        let drawn = batches(4, estimator, anchored, 20_000);
        let all: BTreeMap<_, _> = drawn.iter().cloned().collect();
        let chance = |rows: &[usize]| chances[rows[0]] * chances[rows[1]];
        let mean: f64 = all
            .iter()
            .map(|(rows, estimate)| chance(rows) * estimate)
            .sum();
        assert!((mean - 42.0).abs() < 1e-12, "{mean}");
        for rows in all.keys() {
            let (count, expected) = (
                drawn.iter().filter(|batch| batch.0 == *rows).count() as f64,
                20_000.0 * chance(rows),
            );
            assert!((count - expected).abs() < 4.0 * expected.sqrt());
        }
    }
    assert!(Minibatch::new(2).with_importance(vec![1.0, 0.0]).is_err());
}

#[test]
fn batches_without_replacement_are_distinct_within_and_independent_between() {
    let drawn = batches(
        4,
        Minibatch::new(3).with_selection(Selection::WithoutReplacement),
        false,
        10_000,
    );
    assert!(
        drawn
            .iter()
            .all(|(r, _)| r[0] != r[1] && r[1] != r[2] && r[0] != r[2])
    );
    let repeats = drawn
        .windows(2)
        .filter(|pair| pair[0].0.iter().all(|row| pair[1].0.contains(row)))
        .count();
    assert!(repeats.abs_diff(2500) < 175, "{repeats}");
}
