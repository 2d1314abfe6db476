//! Intervals that the residuals show to be too narrow, against sandwich errors in closed form.

use diagnostics::{Problem, ProblemKind};
use mc_core::Stream;
use mc_core::rand_distr::{Distribution, Gamma, Poisson};
use ndarray::Array2;
use regression::{Family, FitOptions, Spec};

use crate::from_matrix;

/// The checks need only the mode, so the run is as short as can be.
fn problem(values: Array2<f64>, spec: &Spec, kind: ProblemKind) -> Option<Problem> {
    let options = FitOptions {
        draws: Some(1),
        warmup: Some(0),
        chains: 1,
        ..FitOptions::new(1)
    };
    let verdict = from_matrix(values, spec)
        .fit(&options)
        .unwrap()
        .summary
        .verdict;
    verdict
        .problems
        .into_iter()
        .find(|problem| problem.kind == kind)
}

#[track_caller]
fn assert_factor(problem: &Problem, expected: f64) {
    let rest = problem.message.split_once("up to ").unwrap().1;
    let shown: f64 = rest.split_once(' ').unwrap().0.parse().unwrap();
    assert!(
        (shown / expected - 1.0).abs() < 0.05,
        "{expected}: {}",
        problem.message
    );
}

fn exposed() -> Spec {
    Spec {
        exposure: Some("x1".into()),
        ..Spec::new(Family::Poisson, "y")
    }
}

/// Counts with exposures that span many powers of ten, and rates whose gamma law has this `shape`.
fn counts(rows: usize, shape: f64, seed: u64) -> Array2<f64> {
    let (mut rng, rates) = (
        Stream::new(seed, 0),
        Gamma::new(shape, 0.02 / shape).unwrap(),
    );
    let row = |_| {
        let exposure = (2.2 * rng.normal()).exp();
        let count = Poisson::new(exposure * rates.sample(&mut rng))
            .unwrap()
            .sample(&mut rng);
        [count, exposure, rng.normal()]
    };
    Array2::from((0..rows).map(row).collect::<Vec<_>>())
}

#[test]
fn overdispersion_in_the_rows_with_large_exposures_is_found() {
    let mut found = 0;
    for seed in 0..10 {
        let values = counts(10_000, 4.0, seed).slice_move(ndarray::s![.., ..2]);
        let (y, exposure) = (values.column(0), values.column(1));
        let residuals = &y - &(&exposure * (y.sum() / exposure.sum()));
        let factor = (residuals.pow2().sum() / y.sum()).sqrt();
        let problem = problem(values, &exposed(), ProblemKind::Overdispersion).unwrap();
        if !problem.parameters.is_empty() {
            assert_factor(&problem, factor);
            found += 1;
        }
    }
    assert!(found >= 5, "Pearson's dispersion should miss most of these");
}

#[test]
fn poisson_counts_are_seldom_blamed() {
    let blamed = |&seed: &u64| {
        let values = counts([300, 3000][seed as usize % 2], 1e12, seed);
        problem(values, &exposed(), ProblemKind::Overdispersion).is_some()
    };
    assert!((0..200).filter(blamed).count() <= 2);
}

#[test]
fn a_small_noisy_group_is_a_problem_and_mild_or_equal_noise_is_not() {
    let groups = |noise: f64, seed| {
        let mut rng = Stream::new(seed, 0);
        let row = |i| {
            if i < 50 {
                [noise * rng.normal(), 1.0]
            } else {
                [rng.normal(), 0.0]
            }
        };
        Array2::from((0..1000).map(row).collect::<Vec<_>>())
    };
    let judge = |values| {
        problem(
            values,
            &Spec::new(Family::Linear, "y"),
            ProblemKind::UnequalNoise,
        )
    };
    let values = groups(20.0, 1);
    let [few, many] = [0..50, 50..1000].map(|rows| values.slice(ndarray::s![rows, 0]).var(0.0));
    let pooled = (0.05 * few + 0.95 * many) * (1.0 / 50.0 + 1.0 / 950.0);
    let found = judge(values).unwrap();
    assert_eq!(found.parameters, ["x1"]);
    assert_factor(&found, ((few / 50.0 + many / 950.0) / pooled).sqrt());
    for seed in 0..40 {
        assert_eq!(judge(groups([1.0, 1.4][seed as usize % 2], seed)), None);
    }
}
