use langevin::{Dynamics, Exact, Kinetic, Minibatch, Overdamped, Sghmc, Sgnht, Unadjusted};
use mc_core::{Bias, Settings, Start, sample};
use ndarray::{Array1, Array2};

use crate::{location, quadrature, skewed};

fn on_location(dynamics: impl Dynamics + Send + Sync, batch: usize, h: f64) -> Bias {
    let kernel = Unadjusted::new(dynamics, Minibatch::new(batch), h);
    let draws = sample(
        &location(100),
        kernel,
        Start::at([0.0]),
        Settings::new(1).draws(50_000),
    );
    draws.unwrap().facts.bias.unwrap()
}

#[test]
fn the_shadow_finds_the_exact_bias_on_a_normal() {
    // Each law gives the variance at a step size, in units of the true one.
    let overdamped = |h: f64, v: f64| (1.0 + h * v / 4.0) / (1.0 - 25.0 * h);
    let kinetic = |h: f64| 1.0 + h * h * 250.0 / (6.5 * h).tanh() / (1.0 - 25.0 * h * h);
    let sghmc = |h: f64| (1.0 + h * 1e3 / 26.0) / (1.0 - 50.0 * h * h / (2.0 - 13.0 * h));
    for (bias, at_h, at_double) in [
        (
            on_location(Overdamped, 100, 2e-3),
            overdamped(2e-3, 0.0),
            overdamped(4e-3, 0.0),
        ),
        (
            on_location(Overdamped, 10, 1e-3),
            overdamped(1e-3, 1e3),
            overdamped(2e-3, 1e3),
        ),
        (
            on_location(Kinetic::new(13.0), 10, 5e-3),
            kinetic(5e-3),
            kinetic(1e-2),
        ),
        (
            on_location(Sghmc::new(13.0), 10, 5e-3),
            sghmc(5e-3),
            sghmc(1e-2),
        ),
    ] {
        let (exact, extrapolated) = (
            at_h.sqrt() - 1.0,
            (at_h / (2.0 * at_h - at_double)).sqrt() - 1.0,
        );
        assert!(
            (bias.sd[0] - extrapolated).abs() < 4.0 * bias.sd_error[0],
            "{bias:?} {extrapolated}"
        );
        assert!(
            (0.8..1.35).contains(&(bias.sd[0] / exact)),
            "{bias:?} {exact}"
        );
        assert!(bias.mean[0].abs() < 4.0 * bias.mean_error[0], "{bias:?}");
        assert_eq!(bias.is_tolerable(), exact < 0.1, "{bias:?} {exact}");
    }
}

/// The estimated and the actual bias of the mean and of the sd.
fn on_skewed(dynamics: impl Dynamics + Send + Sync, h: f64) -> [(f64, f64); 2] {
    let [mean, sd] = quadrature(|x| (x - x.exp()).exp());
    let settings = Settings::new(1).draws(100_000).thin(10);
    let draws = sample(
        &skewed(),
        Unadjusted::new(dynamics, Exact, h),
        Start::at([0.0]),
        settings,
    )
    .unwrap();
    let (x, bias) = (draws.pooled("x[1]").unwrap(), draws.facts.bias.unwrap());
    [
        (bias.mean[0], (x.mean().unwrap() - mean) / sd),
        (bias.sd[0], x.std(1.0) / sd - 1.0),
    ]
}

/// The mean and sd of Langevin steps of size `h` on the skewed target, from their transition law on a grid.
fn skewed_chain_law(h: f64) -> [f64; 2] {
    let x = Array1::linspace(-25.0, 5.0, 201);
    let transition = Array2::from_shape_fn((x.len(), x.len()), |(to, from)| {
        let distance: f64 = x[to] - x[from] - 0.5 * h * (1.0 - f64::exp(x[from]));
        (-distance * distance / (2.0 * h)).exp()
    });
    let mut law = x.mapv(|x| (x - x.exp()).exp());
    for _ in 0..(100.0 / h) as usize {
        law = transition.dot(&law);
        law /= law.sum();
    }
    let mean = law.dot(&x);
    [mean, law.dot(&(x - mean).pow2()).sqrt()]
}

#[test]
fn the_shadow_finds_a_first_order_bias_on_a_skewed_target() {
    let [mean, sd] = quadrature(|x| (x - x.exp()).exp());
    // Bias grows faster than h here, so the estimate errs high, and less so as h shrinks.
    for (h, most) in [(0.25, 2.0), (0.05, 1.2)] {
        let [chain_mean, chain_sd] = skewed_chain_law(h);
        let (kernel, settings) = (
            Unadjusted::new(Overdamped, Exact, h),
            Settings::new(1).draws(50_000).thin(20),
        );
        let bias = sample(&skewed(), kernel, Start::at([0.0]), settings)
            .unwrap()
            .facts
            .bias
            .unwrap();
        for ratio in [
            bias.mean[0] * sd / (chain_mean - mean),
            bias.sd[0] / (chain_sd / sd - 1.0),
        ] {
            assert!((0.85..most).contains(&ratio), "{ratio} at {h}: {bias:?}");
        }
    }
}

#[test]
fn the_shadow_does_not_understate_a_second_order_bias() {
    let found = [
        on_skewed(Kinetic::new(1.3), 0.3),
        on_skewed(Sghmc::new(1.3), 0.2),
        on_skewed(Sgnht::new(1.3), 0.28),
    ];
    for (estimated, actual) in found.into_iter().flatten() {
        // The actual bias is known to about 0.002.
        assert!(
            actual.abs() < estimated.abs() + 0.006 && estimated.abs() < 0.1,
            "{found:?}"
        );
    }
}
