//! Whole transition matrices on four states, built from the kernels' own acceptance probabilities.

use mc_core::{Kernel, Stream};
use mcmc::{Custom, Metropolis, cycle, independence, mixture};
use ndarray::Array2;
use proptest::prelude::*;

type Weights = [f64; 4];

/// The matrix of the chain that proposes y from x with probability `q(x, y)`. `forced(y)` is the kernel
/// whose proposal happens to be y.
fn matrix<T, K: Kernel<T, State = usize>>(
    target: &T,
    q: impl Fn(usize, usize) -> f64,
    forced: impl Fn(usize) -> K,
) -> Array2<f64> {
    let (mut matrix, mut rng) = (Array2::zeros((4, 4)), Stream::new(1, 0));
    for (x, y) in (0..16).map(|i| (i / 4, i % 4)) {
        let (mut kernel, mut state) = (forced(y), x);
        kernel.start(target, &state).unwrap();
        let step = kernel.step(target, &mut state, &mut rng).unwrap();
        assert_eq!(state, if step.accepted { y } else { x });
        matrix[[x, y]] += q(x, y) * step.acceptance;
        matrix[[x, x]] += q(x, y) * (1.0 - step.acceptance);
    }
    matrix
}

fn imbalance(pi: Weights, matrix: &Array2<f64>) -> f64 {
    matrix
        .indexed_iter()
        .map(|((x, y), p)| (pi[x] * p - pi[y] * matrix[[y, x]]).abs())
        .sum()
}

/// The Hastings correction is multiplied by `sign`.
fn custom(pi: Weights, rows: [Weights; 4], sign: f64) -> Array2<f64> {
    let q = move |x: usize, y: usize| rows[x][y] / rows[x].iter().sum::<f64>();
    matrix(&|x: &usize| pi[*x].ln(), q, |y| {
        Metropolis::new(Custom::new(move |state: &mut usize, _: &mut Stream| {
            let x = std::mem::replace(state, y);
            sign * (q(y, x) / q(x, y)).ln()
        }))
    })
}

fn weights() -> impl Strategy<Value = Weights> {
    prop::array::uniform4(0.01..1.0)
}

proptest! {
    #![proptest_config(super::seeded())]

    #[test]
    fn only_the_right_correction_balances(pi in weights(), rows in prop::array::uniform4(weights())) {
        prop_assert!(imbalance(pi, &custom(pi, rows, 1.0)) < 1e-14);
        prop_assert!(imbalance(pi, &custom(pi, rows, 0.0)) > 1e-4);
        prop_assert!(imbalance(pi, &custom(pi, rows, -1.0)) > 1e-4);
    }

    #[test]
    fn independence_balances(pi in weights(), q in weights()) {
        let forced = |y| Metropolis::new(independence(move |x: &mut usize, _| *x = y, move |x: &usize| q[*x].ln()));
        let matrix = matrix(&|x: &usize| pi[*x].ln(), |_, y| q[y] / q.iter().sum::<f64>(), forced);
        prop_assert!(imbalance(pi, &matrix) < 1e-14);
    }
}

/// Along one chain, so that a stale cache would show.
fn assert_transitions<T>(
    target: &T,
    mut kernel: impl Kernel<T, State = usize>,
    exact: &Array2<f64>,
) {
    let (mut counts, mut rng, mut x) = (Array2::<f64>::zeros((4, 4)), Stream::new(1, 0), 0);
    kernel.start(target, &x).unwrap();
    for _ in 0..200_000 {
        let from = x;
        kernel.step(target, &mut x, &mut rng).unwrap();
        counts[[from, x]] += 1.0;
    }
    for ((x, y), p) in exact.indexed_iter() {
        let visits = counts.row(x).sum();
        assert!(
            (counts[[x, y]] - visits * p).abs() <= 4.0 * (visits * p * (1.0 - p)).sqrt() + 1e-6,
            "{x} to {y}"
        );
    }
}

#[test]
fn cycles_multiply_matrices_and_mixtures_average_them() {
    let pi = [0.1, 0.2, 0.3, 0.4_f64];
    let target = |x: &usize| pi[*x].ln();
    let toggle = |bit: usize| {
        Metropolis::new(Custom::new(move |x: &mut usize, _: &mut Stream| {
            *x ^= bit;
            0.0
        }))
    };
    let [a, b] = [1, 2].map(|bit| {
        Array2::from_shape_fn((4, 4), |(x, y)| {
            let leave = (pi[x ^ bit] / pi[x]).min(1.0);
            f64::from(y == x ^ bit) * leave + f64::from(y == x) * (1.0 - leave)
        })
    });
    let blend = &a * 0.3 + &b * 0.7;
    assert_transitions(&target, cycle(toggle(1), toggle(2)), &a.dot(&b));
    assert_transitions(&target, mixture(0.3, toggle(1), toggle(2)), &blend);
    assert_transitions(
        &target,
        cycle(mixture(0.3, toggle(1), toggle(2)), toggle(1)),
        &blend.dot(&a),
    );
}
