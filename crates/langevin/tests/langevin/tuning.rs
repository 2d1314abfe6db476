use langevin::{Error, GradientKind, Laplace, Method, Plan, Potential, RowSum, Wishes};
use mc_core::{Draws, Settings, sample};

use crate::{assert_close, coin, location, quadrature, variance};

#[test]
fn the_mode_is_found_at_any_scale_with_or_without_values() {
    let scales = [1e-6, 1.0, 1e6];
    for unknown in [0.0, f64::NAN] {
        let model = RowSum::new(
            3,
            3,
            |_, _| 0.0,
            |theta, j, weight, gradient| {
                let z = theta[j] / scales[j] - 5.0;
                gradient[j] += weight * z.sinh() / scales[j];
                z.cosh() + unknown
            },
        );
        let laplace = Laplace::find(&model, &[0.0; 3]).unwrap();
        for (j, scale) in scales.into_iter().enumerate() {
            assert_close(laplace.mode[j], 5.0 * scale, 1e-3);
            assert_close(
                laplace.hessian.as_ref().unwrap()[[j, j]],
                scale.powi(-2),
                1e-3,
            );
        }
    }
}

#[test]
fn an_improper_potential_has_no_mode() {
    let levelling: fn(f64) -> (f64, f64) = |x| ((-x).exp().ln_1p(), -1.0 / (1.0 + x.exp()));
    let shapes = [
        levelling,
        |_| (0.0, 0.0),
        |x| (x, 1.0),
        |x| (-x * x, -2.0 * x),
    ];
    for (index, shape) in shapes.into_iter().enumerate() {
        let proper = |theta: &[f64], gradient: &mut [f64]| {
            gradient[1] += theta[1] - 3.0;
            0.5 * (theta[1] - 3.0).powi(2)
        };
        let model = RowSum::new(2, 5, proper, |theta, _, weight, gradient| {
            let (value, slope) = shape(theta[0]);
            gradient[0] += weight * slope;
            value
        });
        let found = Laplace::find(&model, &[0.0; 2]).map(|laplace| laplace.mode);
        assert_eq!(found, Err(Error::NoMode), "shape {index}");
    }
}

#[test]
fn a_plan_keeps_given_settings_and_their_exact_law() {
    let model = location(100);
    let laplace = Laplace::find(&model, &[1.0]).unwrap();
    // Whitened, the plain noise is N / n. Control variates cancel it, as all rows curve alike.
    for (gradient, noise) in [
        (GradientKind::Plain, 10.0),
        (GradientKind::ControlVariates, 0.0),
    ] {
        let wishes = Wishes {
            method: Method::Sgld,
            step_size: Some(0.4),
            batch_size: Some(10),
            gradient,
            ..Wishes::default()
        };
        let plan = Plan::new(&model, &laplace, &wishes, 1).unwrap();
        let draws = sample(
            &model,
            plan.kernel(),
            laplace.start(),
            Settings::new(1).draws(50_000),
        );
        assert_close(
            variance(&draws.unwrap()),
            0.01 * (1.0 + 0.1 * noise) / 0.9,
            0.03,
        );
    }
}

#[test]
fn a_plan_refuses_a_step_just_where_stability_ends() {
    let model = location(100);
    let laplace = Laplace::find(&model, &[1.0]).unwrap();
    for (method, limit) in [
        (Method::Sgld, 4.0),
        (Method::Kinetic, 2.0),
        (Method::Sghmc, 1.0854),
    ] {
        let plan = |h| {
            Plan::new(
                &model,
                &laplace,
                &Wishes {
                    method,
                    step_size: Some(h),
                    ..Wishes::default()
                },
                1,
            )
        };
        let error = plan(1.01 * limit).unwrap_err();
        assert!(
            error
                .to_string()
                .contains(&format!("step size {} ", 1.01 * limit)),
            "{error}"
        );
        let mut plan = plan(0.9 * limit).unwrap();
        let run = |plan: &Plan| sample(&model, plan.kernel(), laplace.start(), Settings::new(1));
        run(&plan).unwrap();
        plan.step_size = 1.01 * limit;
        assert!(run(&plan).unwrap_err().is_unstable());
    }
}

/// The default tolerance, which the run must claim too.
#[track_caller]
fn assert_tolerable(draws: &Draws, index: usize, [mean, sd]: [f64; 2]) {
    let x = draws.pooled(&format!("x[{}]", index + 1)).unwrap();
    let errors = [(x.mean().unwrap() - mean) / sd, x.std(1.0) / sd - 1.0];
    assert!(
        errors.iter().all(|error| error.abs() < 0.1),
        "{index}: {errors:?}"
    );
    assert!(draws.facts.bias.as_ref().unwrap().is_tolerable());
}

#[test]
fn every_method_tunes_itself() {
    let model = coin(1000);
    let laplace = Laplace::find(&model, &[1.0]).unwrap();
    for method in [Method::Kinetic, Method::Sgld, Method::Sghmc, Method::Sgnht] {
        for gradient in [GradientKind::Plain, GradientKind::Preferential] {
            let plan = Plan::new(
                &model,
                &laplace,
                &Wishes {
                    method,
                    gradient,
                    ..Wishes::default()
                },
                1,
            )
            .unwrap();
            assert!(plan.passed_trial(), "{method:?} {gradient:?}");
            let settings = Settings::new(1).thin(plan.relaxation_steps()).draws(2000);
            let draws = sample(&model, plan.kernel(), laplace.start(), settings).unwrap();
            assert_tolerable(&draws, 0, [0.0, 0.063_277]);
        }
    }
}

/// The rows of the flagged group, of which the first is an event.
const FLAGGED: usize = 12;

/// One log odds for a few flagged rows and one for the rest, a quarter of which are events. The prior is N(0, 2.5²).
fn rare_flag(rows: usize, unknown: f64) -> impl Potential {
    let prior = |theta: &[f64], gradient: &mut [f64]| {
        (0..2).for_each(|j| gradient[j] += theta[j] / 6.25);
        (theta[0] * theta[0] + theta[1] * theta[1]) / 12.5
    };
    RowSum::new(2, rows, prior, move |theta, row, weight, gradient| {
        let (j, event) = if row < FLAGGED {
            (1, row == 0)
        } else {
            (0, row % 4 == 0)
        };
        let y = f64::from(u8::from(event));
        gradient[j] += weight * (1.0 / (1.0 + (-theta[j]).exp()) - y);
        theta[j].exp().ln_1p() - y * theta[j] + unknown
    })
}

#[test]
fn a_tall_table_with_a_rare_flag_needs_only_gradients() {
    let rows = 100_000;
    let exact = |count: f64, share: f64| {
        let energy = |x: f64| count * (x.exp().ln_1p() - share * x) + x * x / 12.5;
        // The grid is centred and scaled by the normal approximation.
        let (centre, scale) = (
            (share / (1.0 - share)).ln(),
            (count * share * (1.0 - share)).powf(-0.5),
        );
        let [mean, sd] = quadrature(|z| (energy(centre) - energy(centre + scale * z)).exp());
        [centre + scale * mean, scale * sd]
    };
    for unknown in [0.0, f64::NAN] {
        let draws =
            langevin::sample(&rare_flag(rows, unknown), Settings::new(1).draws(2000)).unwrap();
        assert_tolerable(&draws, 0, exact((rows - FLAGGED) as f64, 0.25));
        assert_tolerable(&draws, 1, exact(FLAGGED as f64, 1.0 / FLAGGED as f64));
        // An exact sampler needs at least a pass for each of the 8000 draws.
        let passes = (draws.facts.warmup.rows + draws.facts.sampling.rows) / rows as u64;
        assert!(passes < 400, "{passes}");
    }
}

#[test]
fn more_parameters_than_a_dense_hessian_holds() {
    // Independent N(2 sⱼ, sⱼ²) rows, and a prior that pins the sum of the standardised coordinates.
    let dimension = Laplace::MAX_DENSE + 48;
    let scales: Vec<f64> = (0..dimension).map(|j| [0.01, 1.0, 30.0][j % 3]).collect();
    let standard = |theta: &[f64], j: usize| theta[j] / scales[j] - 2.0;
    let prior = |theta: &[f64], gradient: &mut [f64]| {
        let sum: f64 = (0..dimension).map(|j| standard(theta, j)).sum();
        gradient
            .iter_mut()
            .zip(&scales)
            .for_each(|(slope, scale)| *slope += sum / scale);
        0.5 * sum * sum
    };
    let model = RowSum::new(dimension, dimension, prior, |theta, j, weight, gradient| {
        gradient[j] += weight * standard(theta, j) / scales[j];
        0.5 * standard(theta, j).powi(2)
    });
    let draws = langevin::sample(&model, Settings::new(1).draws(250)).unwrap();
    assert!(draws.facts.bias.as_ref().unwrap().is_tolerable());
    let (mut squares, mut sums) = (0.0, 0.0);
    for theta in draws.chains().iter().flat_map(|chain| chain.outer_iter()) {
        let z =
            ndarray::Array1::from_iter(theta.iter().zip(&scales).map(|(x, scale)| x / scale - 2.0));
        (squares, sums) = (squares + z.dot(&z), sums + z.sum().powi(2));
    }
    // Both variances are d / (d + 1).
    assert_close(squares / (1000 * dimension) as f64, 1.0, 0.05);
    assert_close(sums / 1000.0, 1.0, 0.2);
}
