use langevin::{Minibatch, Overdamped, Schedule, Selection, Unadjusted, sgld, ula};
use mc_core::{Kernel, Recorder, Run, Settings, Start, Stream, sample, with_gradient};

use crate::{assert_close, coin, location, normal, variance};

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
    // The logarithm of an exponential variable, whose mean is -0.577.
    let skewed = with_gradient(|x, gradient| {
        gradient[0] = 1.0 - x[0].exp();
        x[0] - x[0].exp()
    });
    let x = sample(&skewed, ula(0.5), Start::at([0.0]), long())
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
    ] {
        assert!(ula(bad).start(&target, &x).is_err(), "{bad:?}");
    }
}

fn estimators() -> [Minibatch; 4] {
    let anchored = Minibatch::new(7)
        .with_control_variates(&coin(100), &[0.1])
        .unwrap();
    let reshuffled = Minibatch::new(7).with_selection(Selection::Reshuffled);
    [Minibatch::new(7), Minibatch::new(100), anchored, reshuffled]
}

#[test]
fn steps_allocate_nothing() {
    for estimator in estimators() {
        let (target, mut kernel) = (coin(100), Unadjusted::new(Overdamped, estimator, 1e-3));
        let (mut x, mut rng) = ([0.0], Stream::new(1, 0));
        kernel.start(&target, &x).unwrap();
        kernel.step(&target, &mut x, &mut rng).unwrap();
        let counted = allocation_counter::measure(|| {
            for _ in 0..500 {
                kernel.step(&target, &mut x, &mut rng).unwrap();
            }
        });
        assert_eq!(counted.count_total, 0);
    }
}

#[test]
fn a_checkpoint_resumes_to_the_same_bits() {
    let target = coin(100);
    let schedule = Schedule::Polynomial {
        initial: 1e-2,
        delay: 50.0,
        decay: 0.3,
    };
    for estimator in estimators() {
        let kernel = Unadjusted::new(Overdamped, estimator, schedule);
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
