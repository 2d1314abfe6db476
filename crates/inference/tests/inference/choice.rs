//! The sampler that a model gets, and what happens when an attempt goes wrong.

use diagnostics::ProblemKind;
use inference::Constraint::{Positive, Real};
use inference::{Error, Job, Model, Options, Parameters, Phase, Precondition, Sampler, Subject};
use mc_core::{Gradient, RowSum, Stream};

use crate::{normal, normal_data};

#[test]
fn few_rows_get_nuts_and_many_get_minibatches_and_both_match_the_closed_form() {
    for (rows, sampler) in [(500, Sampler::Nuts), (500_000, Sampler::Sg)] {
        let y = normal_data(rows, 1);
        let fit = inference::fit(&normal(&y, 1.0), Options::new(1)).unwrap();
        assert!(fit.sampler == sampler && fit.summary.verdict.ok, "{fit}");
        assert!(fit.notes[0].starts_with(&format!("Sampler: {}, since", sampler.name())));
        // Under flat priors, the variance is inverse gamma with shape (n - 2) / 2.
        let (n, mean) = (rows as f64, y.iter().sum::<f64>() / rows as f64);
        let variance = y.iter().map(|y| (y - mean).powi(2)).sum::<f64>() / (n - 4.0);
        for (name, exact, sd) in [
            ("mu", mean, (variance / n).sqrt()),
            ("variance", variance, variance * (2.0 / (n - 6.0)).sqrt()),
        ] {
            let row = fit.summary.parameter(name).unwrap();
            assert!(
                (row.mean.unwrap() - exact).abs() < 0.15 * sd
                    && (row.sd.unwrap() / sd - 1.0).abs() < 0.12,
                "{row:?}"
            );
            assert_eq!(row.bias.is_some(), sampler == Sampler::Sg);
        }
    }
}

#[test]
fn every_sampler_and_preconditioner_takes_the_same_model() {
    use Sampler::*;
    let y = normal_data(400, 2);
    let (model, mean) = (normal(&y, 1.0), y.iter().sum::<f64>() / 400.0);
    for sampler in [Nuts, Mala, Rwm, Sg, Sgld, Sghmc, Sgnht] {
        for precondition in [None, Some(Precondition::Diagonal)] {
            let fit = inference::fit(
                &model,
                Options {
                    sampler,
                    precondition,
                    ..Options::new(1)
                },
            )
            .unwrap();
            assert!(fit.summary.verdict.ok, "{fit}");
            assert!(
                (fit.summary.parameters[0].mean.unwrap() - mean).abs() < 0.02,
                "{fit}"
            );
        }
    }
    let refusal = inference::fit(
        &model,
        Options {
            sampler: Collapsed,
            ..Options::new(1)
        },
    );
    assert!(matches!(refusal, Err(Error::Unsuited { .. })));
}

#[test]
fn a_wrong_gradient_is_named_before_any_sampling() {
    let y = normal_data(100, 3);
    let message = inference::fit(&normal(&y, 2.0), Options::new(1))
        .unwrap_err()
        .to_string();
    assert!(
        message.contains("for sigma") && !message.contains("for mu"),
        "{message}"
    );
}

/// Eight schools, with each effect as mu + tau z if not `centred`.
fn schools(centred: bool) -> Model<'static, impl Gradient + Sync> {
    const EFFECTS: [f64; 8] = [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];
    const ERRORS: [f64; 8] = [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];
    let mut parameters = Parameters::new();
    let mu = parameters.scalar("mu", Real);
    let tau = parameters.scalar("tau", Positive);
    let own = parameters.vector("own", 8, Real);
    let model = Model::with_gradient(parameters, move |x, gradient| {
        gradient[mu] = -x[mu] / 25.0;
        gradient[tau] = -2.0 * x[tau] / (25.0 + x[tau] * x[tau]);
        let mut total = -0.5 * (x[mu] / 5.0).powi(2) - (x[tau] / 5.0).powi(2).ln_1p();
        for j in 0..8 {
            let (theta, z) = if centred {
                (x[own][j], (x[own][j] - x[mu]) / x[tau])
            } else {
                (x[mu] + x[tau] * x[own][j], x[own][j])
            };
            let pull = (EFFECTS[j] - theta) / (ERRORS[j] * ERRORS[j]);
            total -= 0.5 * (z * z + pull * (EFFECTS[j] - theta));
            let slopes = if centred {
                total -= x[tau].ln();
                [z / x[tau], (z * z - 1.0) / x[tau], pull - z / x[tau]]
            } else {
                [pull, pull * z, pull * x[tau] - z]
            };
            gradient[mu] += slopes[0];
            gradient[tau] += slopes[1];
            gradient[own][j] = slopes[2];
        }
        total
    });
    model.unwrap()
}

#[test]
fn the_non_centred_schools_never_diverge_after_their_retries() {
    let (model, mut retried) = (schools(false), 0);
    for seed in 0..30 {
        let fit = inference::fit(&model, Options::new(seed)).unwrap();
        assert!(fit.summary.verdict.ok, "{fit}");
        retried += fit.notes.len() - 1;
        assert_eq!(
            model
                .sample(mc_core::Settings::new(seed))
                .unwrap()
                .facts
                .sampling
                .divergences,
            0
        );
    }
    assert!(retried > 0);
}

#[test]
fn retries_do_not_earn_a_funnel_a_clean_verdict_that_misses_its_neck() {
    for seed in 0..4 {
        let fit = inference::fit(
            &schools(true),
            Options {
                ess: 400.0,
                ..Options::new(seed)
            },
        )
        .unwrap();
        // By quadrature over tau, its 5% point is 0.25.
        assert!(
            !fit.summary.verdict.ok || fit.summary.parameter("tau").unwrap().q5 < Some(0.35),
            "{fit}"
        );
    }
}

#[test]
fn a_tall_model_with_two_modes_is_not_sampled_from_one() {
    // y ~ N(a², 1), so a and -a fit alike.
    let y = normal_data(100_000, 4);
    let model = RowSum::new(
        10,
        y.len(),
        |x, gradient| {
            (0..10).for_each(|j| gradient[j] += x[j] - 0.5);
            x.iter().map(|x| 0.5 * (x - 0.5).powi(2)).sum()
        },
        |x, row, weight, gradient| {
            let residual = x[0] * x[0] - y[row];
            gradient[0] += weight * 2.0 * x[0] * residual;
            0.5 * residual * residual
        },
    );
    let options = Options {
        chains: 12,
        draws: Some(15),
        warmup: Some(30),
        ..Options::new(1)
    };
    let fit = inference::fit(&model, options).unwrap();
    assert!(
        fit.sampler == Sampler::Nuts && fit.notes[0].contains("several modes"),
        "{:?}",
        fit.notes
    );
    assert!(fit.summary.verdict.has(ProblemKind::Rhat));
    assert_eq!(
        langevin::sample(&model, mc_core::Settings::new(1)),
        Err(langevin::Error::SeveralModes)
    );
}

#[test]
fn a_random_intercept_model_needs_no_mode_and_soon_stops_looking_for_one() {
    use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

    struct UntilWarmUp<'a>(&'a AtomicU64, Option<u64>);
    impl inference::Supervisor for UntilWarmUp<'_> {
        fn enter(&mut self, phase: Phase) {
            if phase == Phase::WarmingUp {
                self.1 = Some(self.0.load(Relaxed));
            }
        }
        fn after_round(&mut self, _: inference::Status) -> inference::Order {
            inference::Order::SaveAndStop
        }
    }
    let (groups, mut rng, calls) = (300, Stream::new(1, 0), AtomicU64::new(0));
    let y: Vec<f64> = (0..groups * 110).map(|_| rng.normal()).collect();
    let mut parameters = Parameters::new();
    let tau = parameters.scalar("tau", Positive);
    let effects = parameters.vector("effect", groups, Real);
    let prior = Model::with_gradient(parameters, |x, gradient| {
        let squares: f64 = x[effects]
            .iter()
            .map(|effect| (effect / x[tau]).powi(2))
            .sum();
        (0..groups).for_each(|j| gradient[effects][j] = -x[effects][j] / (x[tau] * x[tau]));
        gradient[tau] = (squares - groups as f64) / x[tau] - 1.0;
        -0.5 * squares - groups as f64 * x[tau].ln() - x[tau]
    });
    let model = prior.unwrap().with_rows(y.len(), |x, row, gradient| {
        calls.fetch_add(1, Relaxed);
        let residual = y[row] - x[effects][row % groups];
        gradient[effects][row % groups] += residual;
        -0.5 * residual * residual
    });
    let mut watcher = UntilWarmUp(&calls, None);
    let outcome =
        inference::fit_supervised(&model as &dyn Subject, &Options::new(1), &mut watcher, None);
    assert!(matches!(outcome, Err(Error::Interrupted)));
    assert!(watcher.1.unwrap() < 1200 * y.len() as u64);
}

#[test]
fn chains_begin_where_they_are_told() {
    // The density is finite only far from where chains begin by themselves.
    let mut parameters = Parameters::new();
    let x = parameters.scalar("x", Real);
    let start = parameters.start(&[("x", &[500.0])]).unwrap();
    let model = Model::with_gradient(parameters, |at, gradient| {
        gradient[x] = 500.0 - at[x];
        if at[x] > 100.0 {
            -0.5 * (at[x] - 500.0).powi(2)
        } else {
            f64::NEG_INFINITY
        }
    });
    let model = model.unwrap();
    assert!(matches!(
        inference::fit(&model, Options::new(1)),
        Err(Error::Run(_))
    ));
    assert!(
        inference::fit(&model, Job::from(Options::new(1)).start(start))
            .unwrap()
            .summary
            .verdict
            .ok
    );
}
