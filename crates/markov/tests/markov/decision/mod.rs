//! Values of policies against closed forms.

use markov::{DecisionProcess, RewardChain, TransitionMatrix};
use mc_core::MonteCarlo;
use ndarray::{Array1, Array2, array};

/// Stay or swap. The first state pays 3 and the second costs 1.
fn two_states() -> DecisionProcess {
    let stay = TransitionMatrix::new(Array2::eye(2)).unwrap();
    let swap = TransitionMatrix::from_entries(2, [(0, 1, 1.0), (1, 0, 1.0)]).unwrap();
    DecisionProcess::new(vec![stay, swap], array![[3.0, 3.0], [-1.0, -1.0]]).unwrap()
}

fn swapping(share: f64) -> Array2<f64> {
    array![[1.0 - share, share], [1.0 - share, share]]
}

/// The first state's value under `swapping(0.25)`, whose eigenvalues are 1 and ½.
fn truth(discount: f64) -> f64 {
    1.0 / (1.0 - discount) + 2.0 / (1.0 - 0.5 * discount)
}

#[test]
fn the_bound_holds_and_stays_tight_as_the_discount_nears_one() {
    for discount in [0.0, 0.5, 0.99, 1.0 - 1e-9, 1.0 - 1e-15] {
        let value = two_states()
            .under(swapping(0.25).view())
            .unwrap()
            .value(discount)
            .unwrap();
        assert!((value.values[0] - truth(discount)).abs() <= value.error_bound);
        assert!(value.error_bound < 1e-12 * truth(discount), "{value:?}");
    }
}

#[test]
fn a_long_sparse_ring_matches_its_geometric_series() {
    let states = 20_000;
    let ring =
        TransitionMatrix::from_entries(states, (0..states).map(|i| (i, (i + 1) % states, 1.0)))
            .unwrap();
    let rewards = Array1::from_shape_fn(states, |i| [1.0, -1.0][i % 2]);
    let value = RewardChain::new(ring, rewards.clone())
        .unwrap()
        .value(0.999)
        .unwrap();
    assert!(
        (value.values - rewards / 1.999)
            .iter()
            .all(|error| error.abs() <= value.error_bound)
    );
    assert!(value.error_bound < 1e-8);
}

#[test]
fn intervals_cover_on_and_off_policy() {
    let (process, policy) = (two_states(), swapping(0.25));
    for behavior in [0.25, 0.4].map(swapping) {
        let covers = |&seed: &u64| {
            let run = MonteCarlo::new(seed).draws(400);
            let (low, high) = process
                .evaluate_off_policy(policy.view(), behavior.view(), 0, 0.6, &run)
                .unwrap()
                .interval();
            (low..high).contains(&truth(0.6))
        };
        let covered = (0..1000).filter(covers).count();
        assert!((930..=970).contains(&covered), "{covered}");
    }
}

#[test]
fn ending_episodes_leaves_no_bias() {
    let only = TransitionMatrix::new(array![[1.0]]).unwrap();
    let process = DecisionProcess::new(vec![only], array![[1.0]]).unwrap();
    let found = process
        .evaluate(array![[1.0]].view(), 0, 0.9, &MonteCarlo::new(1))
        .unwrap();
    assert!(
        (found.value - 10.0).abs() < 4.0 * found.standard_error && found.standard_error < 3e-4,
        "{found}"
    );
}

#[test]
fn a_reward_that_the_behavior_hardly_reaches_is_flagged() {
    // A small reward at once, and a large one after 30 steps ahead. Quitting ends it.
    let ahead =
        TransitionMatrix::from_entries(32, (0..32).map(|i| (i, 31.min(i + 1), 1.0))).unwrap();
    let quit = TransitionMatrix::from_entries(32, (0..32).map(|i| (i, 31, 1.0))).unwrap();
    let mut rewards = Array2::zeros((32, 2));
    (rewards[[0, 0]], rewards[[30, 0]]) = (1.0, 1000.0);
    let process = DecisionProcess::new(vec![ahead, quit], rewards).unwrap();
    let (policy, coin) = (
        Array2::from_shape_fn((32, 2), |(_, action)| f64::from(action == 0)),
        Array2::from_elem((32, 2), 0.5),
    );
    let found =
        process.evaluate_off_policy(policy.view(), coin.view(), 0, 0.99, &MonteCarlo::new(1));
    assert!(found.unwrap().caution.is_some());
}

#[test]
fn refusals_name_their_cause() {
    let refusal = |behavior: Array2<f64>, start, discount| {
        let found = two_states().evaluate_off_policy(
            swapping(0.25).view(),
            behavior.view(),
            start,
            discount,
            &MonteCarlo::new(1),
        );
        found.unwrap_err().to_string()
    };
    assert!(refusal(swapping(0.0), 0, 0.9).contains("never takes action 2 in state 1"));
    assert!(refusal(swapping(0.9), 0, 0.9).contains("ratios spread"));
    assert!(refusal(swapping(1.5), 0, 0.9).contains("row 1 of the behavior policy"));
    assert!(refusal(Array2::eye(3), 0, 0.9).contains("shape"));
    assert!(refusal(swapping(0.25), 2, 0.9).contains("no state 2"));
    assert!(refusal(swapping(0.25), 0, 1.0).contains("discount"));
}
