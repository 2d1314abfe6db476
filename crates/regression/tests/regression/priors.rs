//! Default priors leave alone what the data determine, and a prior that does not is reported.

use diagnostics::ProblemKind;
use mc_core::Stream;
use mc_core::special::logistic;
use mcmc::linalg::inverse;
use ndarray::{Array1, Array2, Axis, concatenate, s};
use regression::{Family, Fit, FitOptions, Spec};

use crate::{build, fit_matrix};

/// Maximum likelihood with an intercept, by Newton's method on `values`, whose first column is the response. Returns
/// the estimates and their standard errors.
pub(crate) fn maximum_likelihood(
    family: Family,
    values: &Array2<f64>,
) -> (Array1<f64>, Array1<f64>) {
    let (y, mut x) = (values.column(0), values.clone());
    x.column_mut(0).fill(1.0);
    let mut beta = Array1::zeros(x.ncols());
    if family == Family::Poisson {
        beta[0] = y.fold(0.0, |most: f64, y| most.max(*y)).ln();
    }
    let mut covariance = Array2::eye(0);
    for _ in 0..30 {
        let (mean, weight) = match (family, x.dot(&beta)) {
            (Family::Linear, eta) => (eta, Array1::ones(y.len())),
            (Family::Poisson, eta) => (eta.exp(), eta.exp()),
            (_, eta) => (
                eta.mapv(logistic),
                eta.mapv(|eta| logistic(eta) * logistic(-eta)),
            ),
        };
        covariance = inverse((&x.t() * &weight).dot(&x).view()).unwrap();
        let step = covariance.dot(&x.t().dot(&(&y - &mean)));
        beta += &step;
        if (step.pow2() / covariance.diag()).sum() < 1e-18 {
            break;
        }
    }
    if family == Family::Linear {
        covariance *= (&y - &x.dot(&beta)).pow2().sum() / (y.len() - x.ncols()) as f64;
    }
    (beta, covariance.diag().sqrt())
}

/// The largest distance of the `fit`'s coefficients at `places` from maximum likelihood on `values`, in its errors.
fn distance(
    fit: &Fit,
    family: Family,
    values: &Array2<f64>,
    places: impl IntoIterator<Item = usize>,
) -> f64 {
    assert!(fit.summary.verdict.ok, "{fit}");
    let (beta, errors) = maximum_likelihood(family, values);
    let gap = |j: usize| (fit.summary.parameters[j].mean.unwrap() - beta[j]).abs() / errors[j];
    places.into_iter().map(gap).fold(0.0, f64::max)
}

fn parabola(seed: u64, centre: f64) -> Array2<f64> {
    let mut rng = Stream::new(seed, 0);
    let row = |year: f64| {
        [
            50.0 - 0.1 * (year - 2005.0).powi(2) + rng.normal(),
            year - centre,
            (year - centre).powi(2),
        ]
    };
    Array2::from((1990..=2020).map(f64::from).map(row).collect::<Vec<_>>())
}

#[test]
fn a_parabola_in_the_year_is_found_whether_or_not_it_is_centred() {
    for seed in 0..10 {
        for centre in [0.0, 2005.0] {
            let fit = fit_matrix(
                parabola(seed, centre),
                &Spec::new(Family::Linear, "y"),
                seed,
            );
            // The square's coefficient is the same however the year is counted.
            assert!(distance(&fit, Family::Linear, &parabola(seed, 2005.0), [2]) < 0.25);
            assert!(fit.summary.parameter("sigma").unwrap().mean < Some(1.6));
        }
    }
}

#[test]
fn an_interaction_with_an_uncentred_year_is_found_in_any_order_of_columns() {
    let mut rng = Stream::new(1, 0);
    let table = |centre: f64, rng: &mut Stream| {
        let row = |i: i32| {
            let (flag, year) = (f64::from(i % 2), f64::from(1990 + i % 31));
            let y = f64::from(rng.uniform() < logistic(0.1 * flag * (year - 2005.0)));
            [y, flag * (year - centre), year - centre, flag]
        };
        Array2::from((0..2000).map(row).collect::<Vec<_>>())
    };
    let centred = table(2005.0, &mut rng.clone());
    let fit = fit_matrix(table(0.0, &mut rng), &Spec::new(Family::Logistic, "y"), 1);
    assert!(distance(&fit, Family::Logistic, &centred, [1, 2]) < 0.25);
}

/// The response and 141 indicators, for 142 levels of which the first lies far below the rest.
fn many_levels() -> Array2<f64> {
    let mut rng = Stream::new(2, 0);
    let effects: Vec<f64> = (0..142)
        .map(|level| {
            if level == 0 {
                -22.0
            } else {
                11.0 * rng.normal()
            }
        })
        .collect();
    Array2::from_shape_fn((142 * 12, 142), |(row, column)| match column {
        0 => effects[row / 12] + 3.6 * rng.normal(),
        _ => f64::from(column == row / 12),
    })
}

#[test]
fn no_level_is_pulled_toward_the_baseline_even_when_indicators_are_made_by_hand() {
    let values = many_levels();
    let means = values
        .column(0)
        .to_shape((142, 12))
        .unwrap()
        .mean_axis(Axis(1))
        .unwrap();
    let csv = |baseline: usize| {
        let line = |(row, y)| format!("{y},k{:03}\n", (row / 12 + 142 - baseline) % 142);
        format!(
            "y,g\n{}",
            String::from_iter(values.column(0).iter().enumerate().map(line))
        )
    };
    let spec = Spec::new(Family::Linear, "y");
    let named = |baseline| {
        build(&csv(baseline), &spec)
            .unwrap()
            .fit(&FitOptions::new(1))
            .unwrap()
    };
    for (baseline, fit) in [
        (0, named(0)),
        (70, named(70)),
        (0, fit_matrix(values.clone(), &spec, 1)),
    ] {
        assert!(fit.summary.verdict.ok, "{fit}");
        for level in 1..142 {
            let least_squares = means[(level + baseline) % 142] - means[baseline];
            let error = 3.6 * (2.0_f64 / 12.0).sqrt();
            assert!(
                (fit.summary.parameters[level].mean.unwrap() - least_squares).abs() < 0.25 * error
            );
        }
    }
}

#[test]
fn the_baseline_level_and_class_change_no_prediction_from_few_rows() {
    // With three rows a level the prior matters, so any dependence on a baseline would show.
    let predict = |names: [&str; 3]| {
        let line = |i: usize| {
            format!(
                "{},{}\n",
                names[[0, 0, 0, 0, 1, 2, 2, 2, 1][i]],
                names[i / 3]
            )
        };
        let model = build(
            &format!("y,g\n{}", String::from_iter((0..9).map(line))),
            &Spec::new(Family::Softmax, "y"),
        )
        .unwrap();
        let fit = model
            .fit(&FitOptions {
                ess: 20_000.0,
                ..FitOptions::new(1)
            })
            .unwrap();
        let held_out = format!(
            "y,g\n{},{}\n{},{}\n",
            names[2], names[0], names[0], names[2]
        );
        let table =
            formats::read_table_from(held_out.as_bytes(), "new.csv", &Default::default()).unwrap();
        model
            .encoding()
            .score(&fit.draws, &table, false)
            .unwrap()
            .log_loss
    };
    let (first, second) = (predict(["a", "b", "c"]), predict(["z", "b", "c"]));
    assert!((first - second).abs() < 0.04, "{first} and {second}");
}

#[test]
fn skewed_predictors_and_large_effects_are_not_shrunk() {
    for seed in 0..8 {
        let mut rng = Stream::new(seed, 1);
        let mut logistic_table = |rows, draw: fn(f64) -> f64, slope: f64, intercept: f64| {
            let row = |_| {
                let x = draw(rng.normal());
                [
                    f64::from(rng.uniform() < logistic(slope * x + intercept)),
                    x,
                ]
            };
            Array2::from((0..rows).map(row).collect::<Vec<_>>())
        };
        let tables = [
            logistic_table(500, |z| (2.0 * z).exp(), 1.5, -2.0),
            logistic_table(3000, |z| z, 10.0, 0.0),
            logistic_table(20_000, |z| z, 1.0, -6.0),
        ];
        // The long table takes most of the time, so it has fewer seeds.
        for values in tables.into_iter().take(if seed < 2 { 3 } else { 2 }) {
            let fit = fit_matrix(values.clone(), &Spec::new(Family::Logistic, "y"), seed);
            assert!(
                distance(&fit, Family::Logistic, &values, 0..2) < 0.25,
                "seed {seed}: {fit}"
            );
        }
    }
}

#[test]
fn counts_that_span_many_powers_of_ten_keep_their_small_levels() {
    let counts = Array1::from_iter((0..8).map(|level| 30.0 * 6_f64.powi(level)));
    let indicators = Array2::eye(8).slice(s![.., 1..]).to_owned();
    let values = concatenate(
        Axis(1),
        &[counts.view().insert_axis(Axis(1)), indicators.view()],
    )
    .unwrap();
    let fit = fit_matrix(values.clone(), &Spec::new(Family::Poisson, "y"), 1);
    assert!(
        distance(&fit, Family::Poisson, &values, 0..8) < 0.25,
        "{fit}"
    );
}

#[test]
fn a_separated_baseline_is_named_and_the_fit_is_proper() {
    let line = |i: usize| {
        format!(
            "{},{}\n",
            u8::from(i >= 254 && i.is_multiple_of(3)),
            ["a", "b", "c", "d"][i / 254]
        )
    };
    let csv = format!("y,g\n{}", String::from_iter((0..4 * 254).map(line)));
    let model = build(&csv, &Spec::new(Family::Logistic, "y")).unwrap();
    for seed in 0..5 {
        let fit = model.fit(&FitOptions::new(seed)).unwrap();
        assert!(fit.summary.verdict.ok, "{fit}");
        assert!(
            fit.notes[0].contains("perfectly by \"g[a]\"."),
            "{:?}",
            fit.notes
        );
    }
}

#[test]
fn separation_is_checked_among_more_parameters_than_a_dense_hessian_holds() {
    // Each level has an event and a non-event, except that one of them has no event.
    let line = |i: usize| {
        format!(
            "{},a{:03},b{:03},c{:03}\n",
            u8::from(i.is_multiple_of(2) && i / 2 % 700 != 5),
            i / 2 % 700,
            i / 2 % 691,
            i / 2 % 683
        )
    };
    let csv = format!("y,a,b,c\n{}", String::from_iter((0..9000).map(line)));
    let model = build(&csv, &Spec::new(Family::Logistic, "y")).unwrap();
    assert!(model.names().len() > 2000);
    let options = FitOptions {
        draws: Some(1),
        warmup: Some(0),
        chains: 1,
        ..FitOptions::new(1)
    };
    let notes = model.fit(&options).unwrap().notes;
    assert!(notes[0].contains("perfectly by \"a[a005]\"."), "{notes:?}");
}

#[test]
fn a_prior_that_the_data_contradict_is_a_problem_and_one_that_they_leave_open_is_a_note() {
    let given = |sd| Spec {
        prior_sd: Some(sd),
        ..Spec::new(Family::Linear, "y")
    };
    assert!(
        fit_matrix(parabola(1, 0.0), &given(10.0), 1)
            .summary
            .verdict
            .has(ProblemKind::Prior)
    );
    assert!(
        fit_matrix(parabola(1, 2005.0), &given(100.0), 1)
            .summary
            .verdict
            .ok
    );

    // A slope of 0.1 ± 0.1 against a prior sd of 0.05.
    let values = Array2::from_shape_fn((100, 2), |(i, j)| {
        let x = [-1.0, 1.0][i % 2];
        [0.1 * x + [-1.0, 1.0][i / 2 % 2], x][j]
    });
    let fit = fit_matrix(values, &given(0.05), 1);
    assert!(
        fit.summary.verdict.ok && fit.notes[0].contains("The prior moves \"x1\""),
        "{:?}",
        fit.notes
    );
    // The posterior keeps a fifth of the estimate.
    let shift = serde_json::to_value(&fit).unwrap()["prior_shift"]["x1"]
        .as_f64()
        .unwrap();
    assert!((shift + 0.8).abs() < 0.03, "{shift}");
}
