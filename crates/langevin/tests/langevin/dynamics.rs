use langevin::{
    Dynamics, Exact, General, Inputs, Kinetic, Minibatch, Overdamped, Pace, Recipe, Riemannian,
    Sghmc, Sgnht, Unadjusted, rmsprop_metric, ula,
};
use mc_core::{Draws, Settings, Start, Stream, sample, with_gradient};

use crate::{assert_close, assert_mean, location, normal, variance};

/// Draws on N(0, 0.1²), with gradient noise 10⁴ / `batch`, or none at 100.
fn on_location(
    dynamics: impl Dynamics + Send + Sync,
    batch: usize,
    h: f64,
    temperature: f64,
) -> Draws {
    let kernel = Unadjusted::new(dynamics, Minibatch::new(batch), h)
        .with_temperature(temperature)
        .without_bias_estimate();
    sample(
        &location(100),
        kernel,
        Start::at([0.0]),
        Settings::new(1).draws(50_000),
    )
    .unwrap()
}

fn on_normal(dynamics: impl Dynamics + Send + Sync, h: f64, temperature: f64) -> Draws {
    let kernel = Unadjusted::new(dynamics, Exact, h)
        .with_temperature(temperature)
        .without_bias_estimate();
    sample(
        &normal(1.0),
        kernel,
        Start::at([0.0]),
        Settings::new(1).draws(25_000).thin(10),
    )
    .unwrap()
}

#[test]
fn linear_dynamics_have_the_exact_law_of_their_discretised_chains() {
    for (batch, v) in [(100, 0.0), (10, 1e3), (1, 1e4)] {
        for (friction, h, t) in [(13.0, 0.08, 1.0), (5.0, 0.03, 4.0), (2.0, 0.15, 1.0_f64)] {
            let kinetic =
                0.01 * (t + h * h * v / 4.0 / f64::tanh(friction * h / 2.0) / (1.0 - 25.0 * h * h));
            assert_mean(
                &on_location(Kinetic::new(friction), batch, h, t),
                |x| x[0] * x[0],
                kinetic,
                0.0,
            );
            let sghmc =
                0.01 * (t + h * v / (2.0 * friction)) / (1.0 - 50.0 * h * h / (2.0 - friction * h));
            assert_mean(
                &on_location(Sghmc::new(friction), batch, h, t),
                |x| x[0] * x[0],
                sghmc,
                0.0,
            );
        }
    }
}

#[test]
fn the_thermostat_absorbs_noise_and_converges() {
    let error = |h| (variance(&on_location(Sgnht::new(13.0), 10, h, 1.0)) / 0.01 - 1.0).abs();
    // A fixed friction would leave variances 77% too large at the shorter step.
    let (coarse, fine) = (error(0.08), error(0.02));
    assert!(fine < 0.03 && fine < coarse / 2.0, "{coarse} {fine}");
}

#[test]
fn the_thermostat_recovers_from_a_far_start() {
    let kernel = Unadjusted::new(Sgnht::new(1.3), Exact, 0.2);
    let settings = Settings::new(1).warmup(3000).draws(30_000);
    assert_mean(
        &sample(&normal(1.0), kernel, Start::at([1e4]), settings).unwrap(),
        |x| x[0] * x[0],
        1.0,
        0.02,
    );
}

/// M = 1 + θ² / 4, with this share of its correction.
pub(crate) fn widening(
    corrected: f64,
) -> impl Fn(&[f64], &mut [f64], &mut [f64]) + Clone + Send + Sync {
    move |theta, inverse_metric, correction| {
        inverse_metric[0] = 1.0 + 0.25 * theta[0] * theta[0];
        correction[0] = corrected * 0.5 * theta[0];
    }
}

#[test]
fn every_dynamics_has_variance_four_at_temperature_four() {
    for draws in [
        on_normal(Overdamped, 0.04, 4.0),
        on_normal(Kinetic::new(1.0), 0.1, 4.0),
        on_normal(Sghmc::new(1.0), 0.1, 4.0),
        on_normal(Sgnht::new(1.0), 0.1, 4.0),
        on_normal(Riemannian::diagonal(widening(1.0)), 0.02, 4.0),
        on_normal(General::new(Thermostat), 0.02, 4.0),
    ] {
        assert_mean(&draws, |x| x[0] * x[0], 4.0, 0.08);
    }
}

#[test]
fn a_changing_metric_converges_only_with_its_correction() {
    let found = |corrected, h| on_normal(Riemannian::diagonal(widening(corrected)), h, 1.0);
    let coarse = variance(&found(1.0, 0.3));
    assert!(coarse > 1.04, "{coarse}");
    assert_mean(&found(1.0, 0.02), |x| x[0] * x[0], 1.0, 0.01);
    // Uncorrected, the law is π / M.
    let [_, sd] = crate::quadrature(|x| (-0.5 * x * x).exp() / (1.0 + 0.25 * x * x));
    assert!(sd < 0.9);
    assert_mean(&found(0.0, 0.02), |x| x[0] * x[0], sd * sd, 0.01);
}

/// A = [[1, 0], [sin θ₁, 1]], so M = [[1, sin θ₁], [sin θ₁, 1 + sin² θ₁]].
fn shear(theta: &[f64], factor: &mut [f64], correction: &mut [f64]) {
    factor.copy_from_slice(&[1.0, 0.0, theta[0].sin(), 1.0]);
    correction[1] = theta[0].cos();
}

#[test]
fn a_dense_changing_metric_keeps_the_target() {
    let target = with_gradient(|x, gradient| {
        gradient.copy_from_slice(&[-x[0], -x[1]]);
        -0.5 * (x[0] * x[0] + x[1] * x[1])
    });
    let kernel = Unadjusted::new(Riemannian::dense(shear), Exact, 0.03);
    let draws = sample(
        &target,
        kernel,
        Start::at([0.0; 2]),
        Settings::new(1).draws(100_000),
    )
    .unwrap();
    assert_mean(&draws, |x| x[1], 0.0, 0.01);
    assert_mean(&draws, |x| x[1] * x[1], 1.0, 0.02);
    assert_mean(&draws, |x| x[0] * x[1], 0.0, 0.01);
}

/// D = A Aᵀ / 2 for the A that a function writes.
#[derive(Clone)]
struct Reversible(fn(&[f64], &mut [f64], &mut [f64]));

impl Recipe for Reversible {
    fn diffusion_factor(&self, z: &[f64], factor: &mut [f64]) {
        self.0(z, factor, &mut [0.0; 2]);
        factor.iter_mut().for_each(|entry| *entry *= 0.5_f64.sqrt());
    }
}

/// z = (θ, p), with friction 1.5.
#[derive(Clone)]
struct Friction;

impl Recipe for Friction {
    fn auxiliary(&self, _: usize) -> Vec<f64> {
        vec![0.0]
    }

    fn energy_gradient(&self, z: &[f64], gradient: &mut [f64]) {
        gradient[1] = z[1];
    }

    fn diffusion_factor(&self, _: &[f64], factor: &mut [f64]) {
        factor[3] = 1.5_f64.sqrt();
    }

    fn curl(&self, _: &[f64], upper: &mut [f64]) {
        upper[1] = -1.0;
    }
}

/// z = (θ, p, ξ) with K = p² / 2 + 8 (ξ - 1)², which at temperature 4 is `Sgnht::new(1.0)`.
#[derive(Clone)]
pub(crate) struct Thermostat;

impl Recipe for Thermostat {
    fn auxiliary(&self, _: usize) -> Vec<f64> {
        vec![0.0, 1.0]
    }

    fn energy_gradient(&self, z: &[f64], gradient: &mut [f64]) {
        gradient[1..].copy_from_slice(&[z[1], 16.0 * (z[2] - 1.0)]);
    }

    fn diffusion_factor(&self, _: &[f64], factor: &mut [f64]) {
        factor[4] = 1.0;
    }

    fn curl(&self, z: &[f64], upper: &mut [f64]) {
        (upper[1], upper[5]) = (-1.0, z[1] / 16.0);
    }
}

/// Where `steps` lead on U = Σ θ⁴ / 4 at temperature 4. The normals from `first` on drive the path, and are
/// the same for every dynamics.
fn end_of_path<const D: usize>(
    mut dynamics: impl Dynamics,
    first: usize,
    step_size: f64,
    steps: usize,
) -> [f64; D] {
    let mut noise = vec![0.0; dynamics.start(D).unwrap()];
    let (mut theta, mut change, mut rng) = ([1.0_f64; D], [0.0; D], Stream::new(1, 0));
    for _ in 0..steps {
        rng.fill_normal(&mut noise[first..][..D]);
        let pace = Pace {
            step_size,
            temperature: 4.0,
        };
        let inputs = Inputs {
            position: &theta,
            gradient: &theta.map(|x| x.powi(3)),
            noise: &noise,
            pace,
        };
        dynamics.advance(inputs, &mut change);
        theta = std::array::from_fn(|j| theta[j] + change[j]);
    }
    theta
}

#[test]
fn the_recipe_reproduces_its_special_cases() {
    fn agree<const D: usize>(general: [f64; D], special: [f64; D], within: f64) {
        assert!(
            (0..D).all(|j| (general[j] - special[j]).abs() < within),
            "{general:?} is not {special:?}"
        );
    }
    let flat = Reversible(|_, factor, _| factor[0] = 1.0);
    agree::<1>(
        end_of_path(General::new(flat), 0, 0.02, 100),
        end_of_path(Overdamped, 0, 0.02, 100),
        1e-10,
    );
    agree::<2>(
        end_of_path(General::new(Reversible(shear)), 0, 0.02, 100),
        end_of_path(Riemannian::dense(shear), 0, 0.02, 100),
        1e-7,
    );
    agree::<1>(
        end_of_path(General::new(Friction), 1, 0.02, 100),
        end_of_path(Sghmc::new(1.5), 0, 0.02, 100),
        1e-10,
    );
    // These two discretise differently, so their paths agree to the order of the step.
    agree::<1>(
        end_of_path(General::new(Thermostat), 1, 1e-4, 30_000),
        end_of_path(Sgnht::new(1.0), 0, 1e-4, 30_000),
        5e-3,
    );
}

#[test]
fn a_frozen_rmsprop_metric_has_the_law_of_any_fixed_one() {
    let target = normal(0.01);
    let learn = |steps| {
        rmsprop_metric(
            &target,
            Exact,
            &mut [0.05],
            1e-3,
            steps,
            &mut Stream::new(1, 0),
        )
    };
    let metric = learn(40_000).unwrap();
    // The gradient's root mean square is 1 / sd.
    let inverse = metric.factor(1)[[0, 0]].powi(2);
    assert_close(inverse, 0.01, 0.1);
    let draws = sample(
        &target,
        ula(0.01).with_metric(metric),
        Start::at([0.0]),
        Settings::new(1).draws(50_000),
    );
    assert_mean(
        &draws.unwrap(),
        |x| 1e4 * x[0] * x[0],
        1.0 / (1.0 - 25.0 * inverse),
        0.0,
    );
    assert!(learn(0).is_err());
}
