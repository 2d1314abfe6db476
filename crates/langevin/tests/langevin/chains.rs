use langevin::{
    Dynamics, General, Kinetic, Minibatch, Overdamped, Riemannian, Schedule, Selection, Sghmc,
    Sgnht, Unadjusted, sgld, step_weighted_mean, ula,
};
use mc_core::{Draws, Kernel, Recorder, Resumable, Run, Settings, Start, Stream, sample};

use crate::dynamics::{Thermostat, widening};
use crate::{assert_close, assert_mean, coin, location, normal, skewed, variance};

fn long() -> Settings {
    Settings::new(1).draws(100_000)
}

#[test]
fn variance_follows_the_formula_at_any_temperature() {
    for (s, h, t) in [
        (1.0, 1.0, 1.0),
        (2.0, 8.0, 1.0),
        (1.0, 3.0, 1.0),
        (1.0, 1.0, 4.0),
        (1.0, 0.2, 4.0),
    ] {
        let draws = sample(
            &normal(s),
            ula(h).with_temperature(t),
            Start::at([0.0]),
            long(),
        );
        assert_close(
            variance(&draws.unwrap()),
            t * s * s / (1.0 - h / (4.0 * s * s)),
            0.03,
        );
    }
}

#[test]
fn gradient_noise_widens_by_the_formula_for_any_batch_size() {
    for (batch, noise) in [
        (1, 1e4),
        (10, 1e3),
        (37, 1e4 / 37.0),
        (100, 0.0),
        (500, 0.0),
    ] {
        for h in [1e-2, 1e-3] {
            let draws = sample(&location(100), sgld(h, batch), Start::at([0.0]), long());
            let expected = 0.01 * (1.0 + h * noise / 4.0) / (1.0 - 25.0 * h);
            assert_close(variance(&draws.unwrap()), expected, 0.04);
        }
    }
}

#[test]
fn an_unstable_step_on_a_normal_is_named() {
    for h in [4.0, 4.1, 50.0, 1e9] {
        let error = sample(&normal(1.0), ula(h), Start::at([0.0]), Settings::new(1)).unwrap_err();
        assert!(
            error.to_string().contains(&format!("step size {h}")),
            "{error}"
        );
    }
}

#[test]
fn a_bounded_oscillation_is_named() {
    // Stability ends at h = 4 / 250.
    for (h, batch) in [(0.02, 1000), (0.1, 1000), (0.1, 100), (10.0, 100)] {
        let outcome = sample(
            &coin(1000),
            sgld(h, batch),
            Start::at([0.1]),
            Settings::new(1),
        );
        let error = outcome.map(|draws| variance(&draws)).unwrap_err();
        assert!(
            error.to_string().contains(&format!("step size {h}")),
            "{error}"
        );
    }
}

#[test]
fn no_false_alarm_inside_the_stable_range() {
    let settings = Settings::new(1).chains(400).warmup(1000).draws(10);
    for h in [0.01, 1.0, 2.0] {
        for start in [0.0, 1e6] {
            sample(&normal(1.0), ula(h), Start::at([start]), settings).unwrap();
        }
    }
    sample(&coin(1000), sgld(0.004, 10), Start::at([3.0]), settings).unwrap();
}

#[test]
fn the_mean_gradient_is_zero_however_biased_the_chain() {
    let x = sample(&skewed(), ula(0.5), Start::at([0.0]), long())
        .unwrap()
        .pooled("x[1]")
        .unwrap();
    assert!(x.mapv(|x| 1.0 - x.exp()).mean().unwrap().abs() < 0.02);
    assert!(x.mean().unwrap() < -0.62);
}

#[test]
fn schedules_set_each_step_and_are_checked() {
    let schedule = |initial, delay, decay| Schedule::Polynomial {
        initial,
        delay,
        decay,
    };
    let (target, mut kernel) = (normal(1.0), ula(schedule(0.5, 2.0, 0.5)));
    let (mut x, mut rng) = ([0.0], Stream::new(1, 0));
    kernel.start(&target, &x).unwrap();
    let sizes: Vec<f64> = (0..7)
        .map(|_| kernel.step(&target, &mut x, &mut rng).unwrap().step_size)
        .collect();
    assert_eq!((sizes[0], sizes[6]), (0.5, 0.25));
    for bad in [
        schedule(0.0, 1.0, 0.5),
        schedule(1.0, 0.0, 0.5),
        schedule(1.0, 1.0, 1.5),
        f64::NAN.into(),
        Schedule::Cyclical {
            peak: 1.0,
            period: 0,
        },
    ] {
        assert!(ula(bad).start(&target, &x).is_err(), "{bad:?}");
    }
}

#[test]
fn a_cycle_falls_from_its_peak_and_starts_again() {
    let schedule = Schedule::Cyclical {
        peak: 2.0,
        period: 6,
    };
    for (step, expected) in [(0, 2.0), (2, 1.5), (3, 1.0), (4, 0.5), (6, 2.0), (9, 1.0)] {
        assert_close(schedule.at(step), expected, 1e-12);
    }
}

#[test]
fn step_weighted_means_have_honest_errors() {
    let falling = Schedule::Polynomial {
        initial: 1.0,
        delay: 100.0,
        decay: 0.33,
    };
    for schedule in [
        falling,
        Schedule::Cyclical {
            peak: 1.0,
            period: 40,
        },
    ] {
        let score = |seed| {
            let draws = sample(
                &normal(1.0),
                ula(schedule),
                Start::at([0.0]),
                Settings::new(seed).warmup(100).draws(4000),
            )
            .unwrap();
            let found = step_weighted_mean(&draws, |x| x[0]).unwrap();
            let h = ndarray::Array1::from_iter(
                (0..4).flat_map(|_| 100..4100).map(|step| schedule.at(step)),
            );
            assert!((found.value - draws.pooled("x[1]").unwrap().dot(&h) / h.sum()).abs() < 1e-12);
            (found.value / found.standard_error).powi(2)
        };
        assert_close(((0..200).map(score).sum::<f64>() / 200.0).sqrt(), 1.0, 0.2);
    }
    let bare = Draws::from_array(ndarray::Array3::zeros((2, 100, 1)).view()).unwrap();
    assert!(
        step_weighted_mean(&bare, |x| x[0])
            .unwrap_err()
            .to_string()
            .contains("stepsize__")
    );
}

fn estimators() -> [Minibatch; 7] {
    let plain = || Minibatch::new(7);
    let anchored = plain().with_control_variates(&coin(100), &[0.1]).unwrap();
    [
        plain(),
        Minibatch::new(100),
        anchored.clone(),
        anchored
            .with_importance((100..200).map(f64::from).collect())
            .unwrap(),
        plain().with_selection(Selection::Reshuffled),
        plain().with_selection(Selection::WithoutReplacement),
        plain().with_moving_centre(13),
    ]
}

/// Calls `check` with each dynamics, and a step size that suits a curvature of 25.
macro_rules! for_every_dynamics {
    ($check:ident) => {
        $check(Overdamped, 1e-3);
        $check(Kinetic::new(6.0), 5e-3);
        $check(Sghmc::new(6.0), 5e-3);
        $check(Sgnht::new(6.0), 5e-3);
        $check(Riemannian::diagonal(widening(1.0)), 1e-3);
        $check(General::new(Thermostat), 1e-2);
    };
}

#[test]
fn every_estimator_works_with_every_dynamics() {
    fn check(dynamics: impl Dynamics + Send + Sync, h: f64) {
        // The variance of the logit of a Beta(50, 50) variable is 2 ψ'(50).
        let exact = 0.040_402_7;
        for estimator in estimators() {
            let kernel = Unadjusted::new(dynamics.clone(), estimator.with_size(50), h)
                .without_bias_estimate();
            let draws = sample(
                &coin(100),
                kernel,
                Start::at([0.0]),
                Settings::new(1).draws(12_000).thin(5),
            );
            let found = step_weighted_mean(&draws.unwrap(), |x| x[0] * x[0] / exact).unwrap();
            assert!(
                found.standard_error < 0.08
                    && (found.value - 1.0).abs() < 4.0 * found.standard_error + 30.0 * h.min(5e-3),
                "{found} at {h}"
            );
        }
    }
    for_every_dynamics!(check);
}

#[test]
fn svrg_removes_noise_that_is_the_same_everywhere() {
    let kernel = Unadjusted::new(Overdamped, Minibatch::new(2).with_moving_centre(50), 0.01)
        .without_bias_estimate();
    let draws = sample(&location(100), kernel, Start::at([3.0]), long()).unwrap();
    assert_mean(&draws, |x| x[0] * x[0], 0.01 / 0.75, 0.0);
    // Two rows twice in each step, and a hundred in every fiftieth.
    assert_eq!(draws.facts.sampling.rows, 4 * 100_000 * 6);
}

#[test]
fn steps_allocate_nothing() {
    fn check(dynamics: impl Dynamics, h: f64) {
        for estimator in estimators() {
            let (target, mut kernel) = (coin(100), Unadjusted::new(dynamics.clone(), estimator, h));
            let (mut x, mut rng) = ([0.0], Stream::new(1, 0));
            kernel.start(&target, &x).unwrap();
            let mut advance = |steps| {
                (0..steps).for_each(|_| {
                    kernel.step(&target, &mut x, &mut rng).unwrap();
                })
            };
            advance(2);
            assert_eq!(allocation_counter::measure(|| advance(500)).count_total, 0);
        }
    }
    for_every_dynamics!(check);
}

#[test]
fn a_checkpoint_resumes_to_the_same_bits() {
    fn check(dynamics: impl Dynamics + Resumable + Send + Sync, h: f64) {
        let (target, schedule) = (
            coin(100),
            Schedule::Polynomial {
                initial: h,
                delay: 50.0,
                decay: 0.3,
            },
        );
        for estimator in estimators() {
            let kernel = Unadjusted::new(dynamics.clone(), estimator, schedule);
            let settings = Settings::new(1).warmup(50).draws(200).round(33);
            let begin = || {
                Run::new(
                    &target,
                    kernel.clone(),
                    Start::at([0.0]),
                    Recorder::named(["x"]),
                    settings,
                )
                .unwrap()
            };
            let (mut whole, mut resumed) = (begin(), begin());
            whole.until(|run| run.progress().draws > 40).unwrap();
            let bytes = postcard::to_stdvec(&whole.checkpoint()).unwrap();
            resumed
                .restore(postcard::from_bytes(&bytes).unwrap())
                .unwrap();
            whole.finish().unwrap();
            resumed.finish().unwrap();
            assert_eq!(whole.into_draws().unwrap(), resumed.into_draws().unwrap());
        }
    }
    for_every_dynamics!(check);
}
