use std::f64::consts::PI;

use diagnostics::{ProblemKind, summarize};
use mc_core::{Gradient, Run, Settings};
use mcmc::Constraint::{Interval, Ordered, Positive, Real, Simplex};
use mcmc::{Model, Parameters};

/// Gamma(3, 1), uniform on (2, 6), Dirichlet(1, 2, 3) and two sorted normals.
fn known() -> Model<'static, impl Gradient + Sync> {
    let mut parameters = Parameters::new();
    let rate = parameters.scalar("rate", Positive);
    parameters.scalar("flat", Interval(2.0, 6.0));
    let shares = parameters.vector("shares", 3, Simplex);
    let pair = parameters.vector("pair", 2, Ordered);
    let model = Model::with_gradient(parameters, move |x, gradient| {
        let (p, z) = (&x[shares], &x[pair]);
        gradient[rate] = 2.0 / x[rate] - 1.0;
        gradient[shares].copy_from_slice(&[0.0, 1.0 / p[1], 2.0 / p[2]]);
        gradient[pair].copy_from_slice(&[-z[0], -z[1]]);
        2.0 * x[rate].ln() - x[rate] + p[1].ln() + 2.0 * p[2].ln()
            - 0.5 * (z[0] * z[0] + z[1] * z[1])
    });
    model
        .unwrap()
        .derive("gap", move |x| x[pair][1] - x[pair][0])
        .unwrap()
}

#[test]
fn draws_are_named_and_match_closed_forms() {
    let (model, settings, top) = (known(), Settings::new(1).draws(5000), PI.sqrt().recip());
    let means = [
        ("rate", 3.0),
        ("flat", 4.0),
        ("shares[1]", 1.0 / 6.0),
        ("shares[2]", 1.0 / 3.0),
        ("shares[3]", 0.5),
        ("pair[1]", -top),
        ("pair[2]", top),
        ("gap", 2.0 * top),
    ];
    let start = model.parameters().start(&[]).unwrap();
    for draws in [
        model.sample(settings),
        model.sample_with(mcmc::random_walk(), start, settings),
    ] {
        let draws = draws.unwrap();
        assert_eq!(draws.names(), means.map(|(name, _)| name));
        for (found, (name, mean)) in summarize(&draws).parameters.iter().zip(means) {
            assert!(
                (found.mean.unwrap() - mean).abs() < 5.0 * found.mcse_mean.unwrap(),
                "{name}"
            );
        }
    }
}

#[test]
fn given_starts_hold_and_the_rest_are_dispersed() {
    let model = known();
    let start = model.parameters().start(&[("pair", &[7.0, 8.0])]).unwrap();
    let run = Run::new(
        &model,
        mcmc::nuts(),
        start,
        model.recorder(),
        Settings::new(1),
    )
    .unwrap();
    let states: Vec<_> = run.states().collect();
    assert!(states.iter().all(|state| state[4..] == [7.0, 0.0]));
    assert_ne!(states[0][0], states[1][0]);
}

#[test]
fn a_taken_name_is_refused() {
    assert!(known().derive("rate", |_| 0.0).is_err());
}

#[test]
fn a_gradient_allocates_nothing() {
    let (model, mut gradient) = (known(), [0.0; 6]);
    let mut evaluate = || {
        assert!(
            model
                .log_density_and_gradient(&[0.1; 6], &mut gradient)
                .is_finite()
        )
    };
    evaluate();
    assert_eq!(allocation_counter::measure(evaluate).count_total, 0);
}

#[test]
fn the_centred_eight_schools_diverge() {
    let effects = [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];
    let errors = [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];
    let mut parameters = Parameters::new();
    let mu = parameters.scalar("mu", Real);
    let tau = parameters.scalar("tau", Positive);
    let theta = parameters.vector("theta", 8, Real);
    let model = Model::with_gradient(parameters, |x, gradient| {
        gradient[mu] = -x[mu] / 25.0;
        gradient[tau] = -2.0 * x[tau] / (25.0 + x[tau].powi(2));
        let mut total = -x[mu].powi(2) / 50.0 - (x[tau] / 5.0).powi(2).ln_1p();
        for j in 0..8 {
            let z = (x[theta][j] - x[mu]) / x[tau];
            let misfit = (effects[j] - x[theta][j]) / errors[j];
            gradient[mu] += z / x[tau];
            gradient[tau] += (z * z - 1.0) / x[tau];
            gradient[theta][j] = misfit / errors[j] - z / x[tau];
            total -= 0.5 * (z * z + misfit * misfit) + x[tau].ln();
        }
        total
    })
    .unwrap();
    model.check_gradient(1).unwrap();
    for seed in 1..=3 {
        let verdict = summarize(&model.sample(Settings::new(seed)).unwrap()).verdict;
        assert!(
            verdict.has(ProblemKind::Divergences),
            "seed {seed}: {verdict:?}"
        );
    }
}

#[test]
fn a_parameter_that_the_density_never_uses_is_named_as_improper() {
    let mut parameters = Parameters::new();
    let used = parameters.scalar("used", Real);
    parameters.scalar("forgotten", Real);
    let model = Model::with_gradient(parameters, |x, gradient| {
        gradient[used] = -x[used];
        -0.5 * x[used] * x[used]
    })
    .unwrap();
    for seed in 1..=10 {
        let summary = summarize(&model.sample(Settings::new(seed)).unwrap());
        let mut problems = summary.verdict.problems.iter();
        let naming = problems
            .clone()
            .filter(|it| it.parameters.contains(&"forgotten".into()));
        assert!(
            naming
                .map(|it| it.kind)
                .eq([ProblemKind::Improper, ProblemKind::Rhat]),
            "{summary}"
        );
        assert!(
            problems.all(|it| !it.message.contains("as many draws")),
            "{summary}"
        );
    }
}
