use diagnostics::{ProblemKind, summarize};
use mc_core::{Gradient, LogDensity, Settings, Start, Stream, sample};
use mcmc::{Tempering, nuts, random_walk};
use models::TestDensity;

use super::assert_mean;

fn planar() -> [TestDensity; 3] {
    [
        TestDensity::gaussian([0.5, 2.0], -0.8),
        TestDensity::banana(0.5),
        TestDensity::mixture([(1.0, vec![-3.0, 1.0]), (3.0, vec![2.0, 0.0])]),
    ]
    .map(Result::unwrap)
}

#[test]
fn gradients_match_differences() {
    let larger = [
        TestDensity::funnel(5),
        TestDensity::gaussian([1.0, 3.0, 0.5, 2.0], 0.6),
    ]
    .map(Result::unwrap);
    let mut rng = Stream::new(1, 0);
    for target in planar().iter().chain(&larger).cycle().take(100) {
        let mut x = vec![0.0; target.means().len()];
        rng.fill_normal(&mut x);
        let mut gradient = x.clone();
        target.log_density_and_gradient(&x, &mut gradient);
        for (j, slope) in gradient.iter().enumerate() {
            let at = |shift: f64| {
                let mut y = x.clone();
                y[j] += shift;
                target.log_density(&y)
            };
            assert!(
                ((at(1e-5) - at(-1e-5)) / 2e-5 - slope).abs() < 1e-6,
                "{target:?}"
            );
        }
    }
}

/// Checks the moments on a grid, which `map` takes to a point and the Jacobian there.
fn assert_quadrature(target: &TestDensity, map: impl Fn(f64, f64) -> ([f64; 2], f64)) {
    let (mut total, mut sums) = (0.0, [[0.0; 2]; 2]);
    let axis = (-300..=300).map(|i| f64::from(i) / 10.0);
    for (x, jacobian) in axis
        .clone()
        .flat_map(|u| axis.clone().map(move |v| (u, v)))
        .map(|(u, v)| map(u, v))
    {
        let weight = target.log_density(&x).exp() * jacobian;
        total += weight;
        for (j, sum) in sums.iter_mut().enumerate() {
            let deviation = x[j] - target.means()[j];
            sum[0] += weight * deviation;
            sum[1] += weight * deviation * deviation / target.variances()[j];
        }
    }
    assert!(
        sums.iter()
            .all(|[mean, variance]| (mean / total).abs() + (variance / total - 1.0).abs() < 1e-8),
        "{target:?}"
    );
}

#[test]
fn moments_match_quadrature() {
    for target in planar() {
        assert_quadrature(&target, |u, v| ([u, v], 1.0));
    }
    assert_quadrature(&TestDensity::funnel(2).unwrap(), |u, v| {
        ([u, v * (u / 2.0).exp()], (u / 2.0).exp())
    });
}

#[test]
fn bad_settings_are_refused() {
    let refused = [
        TestDensity::gaussian([], 0.0),
        TestDensity::gaussian([0.0], 0.0),
        TestDensity::gaussian([1.0], 1.0),
        TestDensity::banana(f64::NAN),
        TestDensity::funnel(1),
        TestDensity::mixture([]),
        TestDensity::mixture([(1.0, vec![0.0]), (1.0, vec![0.0, 1.0])]),
    ];
    assert!(refused.iter().all(Result::is_err));
}

#[test]
fn tempering_recovers_weights_that_the_walk_misses() {
    for gap in [20.0, 200.0] {
        let target = TestDensity::mixture([(0.2, vec![0.0, 0.0]), (0.8, vec![gap, 0.0])]).unwrap();
        let (start, settings) = (|| Start::at([0.0, 0.0]), Settings::new(1).draws(10_000));
        let far = |x: f64| f64::from(x > gap / 2.0);
        let walk = sample(&target, random_walk(), start(), settings).unwrap();
        assert!(walk.pooled("x[1]").unwrap().mapv(far).mean().unwrap() < 0.5);
        let by_walk = sample(&target, Tempering::new(random_walk()), start(), settings);
        let by_nuts = sample(
            &target,
            Tempering::new(nuts()),
            start(),
            settings.draws(2500),
        );
        for draws in [by_walk, by_nuts].map(Result::unwrap) {
            assert_mean(&draws, "x[1]", far, 0.8, 0.03);
            assert_mean(&draws, "x[2]", |x| x * x, 1.0, 0.05);
        }
    }
}

#[test]
fn the_funnel_ends_with_divergences() {
    let draws = sample(
        &TestDensity::funnel(10).unwrap(),
        nuts(),
        Start::dispersed(10),
        Settings::new(1),
    )
    .unwrap();
    let verdict = summarize(&draws).verdict;
    assert!(verdict.has(ProblemKind::Divergences), "{verdict:?}");
}
