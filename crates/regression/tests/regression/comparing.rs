//! Leave-one-out and the evidence of regressions, against integrals and against the same models declared by hand.

use inference::laws::{self, exponential, normal};
use inference::{Assessment, Evidence, Model, Subject, compare};
use mc_core::Stream;
use regression::{Family, FitOptions, Regression, Spec};

/// Rows of x, a group, a level, a number, a positive number, a count out of 9 trials, three classes and two.
fn rows() -> Vec<[f64; 8]> {
    let mut rng = Stream::new(3, 0);
    let effects = [(); 6].map(|()| rng.normal());
    let row = |i: usize| {
        let x = 3.0 * rng.normal() + 1.0;
        let y = 0.3 * x + effects[i % 6] + 0.5 * rng.normal();
        let count = (2.0 * y + 3.0 + rng.normal()).round().clamp(0.0, 9.0);
        let class = (y + rng.normal()).round().clamp(0.0, 2.0);
        [
            x,
            (i % 6) as f64,
            (i % 5).min(2) as f64,
            y,
            y.exp(),
            count,
            class,
            class.min(1.0),
        ]
    };
    (0..60).map(row).collect()
}

fn column(k: usize) -> Vec<f64> {
    rows().iter().map(|row| row[k]).collect()
}

fn regression(family: Family, formula: &str, change: impl FnOnce(&mut Spec)) -> Regression {
    let line = |row: &[f64; 8]| row.map(|x| format!("{x:.17}")).join(",") + ",9\n";
    let csv = "x,g,level,y,time,count,class,event,n\n".to_owned()
        + &rows().iter().map(line).collect::<String>();
    let table = formats::read_table_from(csv.as_bytes(), "rows.csv", &Default::default()).unwrap();
    let mut spec = Spec::from_formula(family, formula).unwrap();
    change(&mut spec);
    Regression::new(table, &spec).unwrap()
}

fn stating(priors: &'static [(&str, &str)]) -> impl FnOnce(&mut Spec) {
    move |spec| {
        spec.prior_sd = Some(2.0);
        spec.priors = priors
            .iter()
            .map(|(name, law)| (name.to_string(), law.parse().unwrap()))
            .collect();
    }
}

fn assess(model: &impl Subject) -> Assessment {
    let fit = inference::fit(model, FitOptions::new(1)).unwrap();
    let found = Assessment::new("model", model, &fit)
        .unwrap()
        .with_evidence(model, &fit)
        .unwrap();
    assert!(found.verdict().ok, "{}", found.verdict());
    found
}

#[track_caller]
fn assert_alike(first: &Assessment, second: &Assessment) {
    let [a, b]: [&Evidence; 2] = [first, second].map(|own| own.evidence.as_ref().unwrap());
    assert!(
        (a.log_evidence - b.log_evidence).abs() < 5.0 * a.error.hypot(b.error),
        "{a} and {b}"
    );
    let (a, b) = (&first.loo, &second.loo);
    assert!(
        (a.elpd - b.elpd).abs() < 5.0 * a.monte_carlo_error.hypot(b.monte_carlo_error),
        "{a}\n{b}"
    );
}

#[test]
fn a_transformed_response_gets_its_jacobian() {
    let prior = &[("sigma", "exponential(1)")];
    let of_log = assess(&regression(Family::Linear, "log(time) ~ x", stating(prior)));
    let lognormal = assess(&regression(Family::Lognormal, "time ~ x", stating(prior)));
    assert_alike(&of_log, &lognormal);
    assert!(of_log.evidence_notes.is_empty());
    let plain = assess(&regression(Family::Linear, "time ~ x", |_| ()));
    assert_eq!(plain.evidence_notes.len(), 1);
    let ranked = compare(&[plain.clone(), of_log]).unwrap();
    assert!(ranked.models[0].weight > 0.9 && ranked.models[1].elpd_loo == plain.loo.elpd);

    // A square loses the sign, so it is another response.
    let [y, square] = ["y ~ x", "I(y^2) ~ x"]
        .map(|formula| assess(&regression(Family::StudentT, formula, |_| ())));
    assert!(
        compare(&[y, square])
            .unwrap_err()
            .to_string()
            .contains("I(y^2)")
    );
}

#[test]
fn every_constant_is_that_of_the_declared_model() {
    let x = &column(0);
    let declared = |family| {
        let mut model = Model::builder();
        let a = model.scalar("a", normal(0.0, 2.0));
        let b = model.scalar("b", laws::cauchy(0.0, 0.5));
        let eta = move |at: &[mcmc::Dual], rows: &mcmc::Subset<'_>| at[a] + at[b] * rows.of(x);
        match family {
            Family::Binomial => model.observe("y", column(5), move |at, rows| {
                laws::binomial_logit(9.0, eta(at, rows))
            }),
            Family::Poisson => model.observe("y", column(5), move |at, rows| {
                laws::poisson_log(eta(at, rows))
            }),
            Family::NegativeBinomial => {
                let shape = model.scalar("shape", laws::half_normal(5.0));
                model.observe("y", column(5), move |at, rows| {
                    laws::negative_binomial_log(eta(at, rows), at[shape])
                });
            }
            Family::Gamma => {
                let shape = model.scalar("shape", laws::half_normal(5.0));
                model.observe("y", column(4), move |at, rows| {
                    laws::gamma(at[shape], (-eta(at, rows)).exp() * at[shape])
                });
            }
            _ => {
                let shape = model.scalar("shape", laws::half_normal(5.0));
                model.observe("y", column(4), move |at, rows| {
                    laws::weibull(at[shape], eta(at, rows).exp())
                });
            }
        }
        assess(&model.build().unwrap())
    };
    const SLOPE: (&str, &str) = ("x", "cauchy(0,0.5)");
    let cases: [(_, _, &[_]); 5] = [
        (Family::Binomial, "count ~ x", &[SLOPE]),
        (Family::Poisson, "count ~ x", &[SLOPE]),
        (
            Family::NegativeBinomial,
            "count ~ x",
            &[SLOPE, ("dispersion", "normal(0,5)")],
        ),
        (
            Family::Gamma,
            "time ~ x",
            &[SLOPE, ("shape", "normal(0,5)")],
        ),
        (
            Family::Weibull,
            "time ~ x",
            &[SLOPE, ("shape", "normal(0,5)")],
        ),
    ];
    for (family, formula, priors) in cases {
        let model = regression(family, formula, |spec| {
            stating(priors)(spec);
            spec.trials = (family == Family::Binomial).then(|| "n".into());
        });
        assert_alike(&assess(&model), &declared(family));
    }
}

#[test]
fn groups_keep_their_constants_too() {
    let (x, groups) = (
        &column(0),
        &Vec::from_iter(column(1).iter().map(|g| 2 * *g as usize)),
    );
    let slopes = &Vec::from_iter(groups.iter().map(|g| g + 1));
    let mut model = Model::builder();
    let b = model.vector("b", 2, normal(0.0, 2.0));
    let sigma = model.scalar("sigma", exponential(1.0));
    let sd = model.vector("sd", 2, laws::lognormal(-1.0, 0.5));
    let factor = model.vector("factor", 4, laws::lkj_cholesky(2, 2.0));
    let u = model.vector_given("u", 12, move |at| {
        laws::multi_normal_cholesky(
            0.0,
            inference::Grid::new(&at[factor], 2).scale_rows(&at[sd]),
        )
    });
    model.observe("y", column(3), move |at, rows| {
        let slope = rows.of(slopes).pick(&at[u]) + at[b][1];
        normal(
            rows.of(groups).pick(&at[u]) + at[b][0] + slope * rows.of(x),
            at[sigma],
        )
    });
    let priors = &[("sigma", "exponential(1)"), ("sd", "lognormal(-1,0.5)")];
    let grouped = assess(&regression(
        Family::Linear,
        "y ~ x + (1 + x | g)",
        stating(priors),
    ));
    assert_alike(&grouped, &assess(&model.build().unwrap()));
}

#[test]
fn every_default_prior_is_normalised() {
    let cuts = &[("cut", "normal(0,2)")];
    let models = [
        regression(Family::Linear, "y ~ x * factor(level)", |_| ()),
        regression(Family::StudentT, "y ~ x + I(x + count / 1000)", |_| ()),
        regression(Family::Softmax, "class ~ x + factor(level)", |_| ()),
        regression(Family::Ordinal, "class ~ x", |_| ()),
        regression(Family::Ordinal, "class ~ x", stating(cuts)),
    ];
    for (case, model) in models.iter().enumerate() {
        // With the likelihood's own constants taken out, what is left must be minus the logarithm of the prior's integral.
        let (scoring, potential) = (model.scoring(), model.potential());
        let prior = mc_core::with_gradient(|theta, gradient| {
            let value = potential.add_prior(theta, gradient);
            gradient.iter_mut().for_each(|slope| *slope = -*slope);
            -value
        });
        let theta = vec![0.1; potential.dimension()];
        let draws = mcmc::sample(
            &prior,
            mcmc::nuts(),
            mcmc::Start::at(&theta[..]),
            mcmc::Settings::new(5),
        )
        .unwrap();
        let mass = mcmc::Bridge::new(5)
            .estimate(
                &|theta| mc_core::LogDensity::log_density(&prior, theta),
                draws.chains(),
            )
            .unwrap();
        let mut terms = vec![0.0; 60];
        potential.log_likelihoods(&theta, 0, &mut terms);
        let of_rows = terms.iter().sum::<f64>() + potential.range_value(&theta, 0..60);
        let [constant, error] = scoring
            .log_constant(&[ndarray::aview1(&theta)
                .insert_axis(ndarray::Axis(0))
                .to_owned()])
            .unwrap();
        assert!(
            (constant - of_rows + mass.log_evidence).abs() < 5.0 * mass.error.hypot(error),
            "case {case}: {mass}"
        );
    }
}

#[test]
fn families_of_one_response_compare_and_each_is_checked() {
    let binary = [Family::Logistic, Family::Softmax, Family::Ordinal];
    let all = binary.map(|family| assess(&regression(family, "event ~ x", |_| ())));
    assert!(compare(&all).unwrap().models[2].difference > -1.0);
    let censored = regression(Family::Lognormal, "time ~ x + (1 | g)", |spec| {
        spec.event = Some("event".into())
    });
    let whole = regression(Family::Lognormal, "time ~ x + (1 | g)", |_| ());
    assert!(
        compare(&[assess(&censored), assess(&whole)])
            .unwrap_err()
            .to_string()
            .contains("censoring")
    );

    let trials = regression(Family::Binomial, "count ~ y", |spec| {
        spec.trials = Some("n".into())
    });
    for (model, is_right) in [
        (trials, true),
        (whole, true),
        (regression(Family::Linear, "I(time^2) ~ 1", |_| ()), false),
    ] {
        let mut fit = model.fit(&FitOptions::new(1)).unwrap();
        fit.check(&model);
        assert_eq!(fit.checks[0].is_calibrated(), is_right);
    }
}

#[test]
fn a_transform_with_no_inverse_has_no_untransformed_loss() {
    let text = "y\n-1.5\n0.3\n2.1\n-0.4\n0.9\n";
    for (formula, has_inverse) in [("abs(y) ~ 1", false), ("exp(y) ~ 1", true)] {
        let model =
            crate::build(text, &Spec::from_formula(Family::Linear, formula).unwrap()).unwrap();
        let table = formats::read_table_from(text.as_bytes(), "new.csv", &Default::default());
        let score = model.encoding().score(
            &model.fit(&FitOptions::new(1)).unwrap().draws,
            &table.unwrap(),
            false,
        );
        assert_eq!(score.unwrap().untransformed_log_loss.is_some(), has_inverse);
    }
}
