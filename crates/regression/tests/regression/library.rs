//! Each family with a stated prior, against NUTS on the same model declared through the library.

use diagnostics::Summary;
use mc_core::{Settings, Stream};
use mcmc::Model;
use mcmc::laws::{
    binomial_logit, cauchy, exponential, gamma, half_normal, laplace, lognormal, normal,
    ordered_logistic, student_t, weibull,
};
use regression::{Family, FitOptions, Spec};

use crate::build;

const ROWS: usize = 80;
/// Times above this are censored.
const END: f64 = 3.0;

/// `spec` with priors such as `x=normal(0,1)`.
pub(crate) fn with_priors(spec: Spec, priors: &[&str]) -> Spec {
    let prior = |text: &&str| {
        text.split_once('=')
            .map(|(name, law)| (name.into(), law.parse().unwrap()))
            .unwrap()
    };
    Spec {
        priors: priors.iter().map(prior).collect(),
        ..spec
    }
}

pub(crate) fn csv(columns: &[(&str, &[f64])]) -> String {
    let line = |cells: Vec<String>| cells.join(",") + "\n";
    let header = line(columns.iter().map(|column| column.0.into()).collect());
    let rows = (0..columns[0].1.len()).map(|row| {
        line(
            columns
                .iter()
                .map(|column| column.1[row].to_string())
                .collect(),
        )
    });
    [header].into_iter().chain(rows).collect()
}

/// The largest difference between the means or sds of `pairs` of parameters, in their Monte Carlo errors.
pub(crate) fn distance(ours: &Summary, theirs: &Summary, pairs: &[(&str, &str)]) -> f64 {
    let of_pair = |(a, b): &(&str, &str)| {
        let (a, b) = (ours.parameter(a).expect(a), theirs.parameter(b).expect(b));
        let gap = |a: [Option<f64>; 2], b: [Option<f64>; 2]| {
            Some((a[0]? - b[0]?).abs() / a[1]?.hypot(b[1]?))
        };
        let of_means = gap([a.mean, a.mcse_mean], [b.mean, b.mcse_mean]).expect(&a.name);
        of_means.max(gap([a.sd, a.mcse_sd], [b.sd, b.mcse_sd]).unwrap_or(0.0))
    };
    pairs.iter().map(of_pair).fold(0.0, f64::max)
}

fn assert_same(table: &str, spec: &Spec, theirs: &mc_core::Draws) {
    let fit = build(table, spec)
        .unwrap()
        .fit(&FitOptions {
            ess: 4000.0,
            ..FitOptions::new(1)
        })
        .unwrap();
    assert!(fit.summary.verdict.ok, "{fit}");
    let pairs = Vec::from_iter(fit.draws.names().iter().map(|name| (&**name, &**name)));
    let theirs = diagnostics::summarize(theirs);
    assert!(
        distance(&fit.summary, &theirs, &pairs) < 5.0,
        "{fit}\n{theirs}"
    );
}

fn settings() -> Settings {
    Settings::new(2).draws(2000)
}

/// A predictor about 2, and a response that `draw` makes of the linear predictor.
fn simulate(mut draw: impl FnMut(f64, &mut Stream) -> f64) -> (Vec<f64>, Vec<f64>) {
    let mut rng = Stream::new(3, 0);
    let x = Vec::from_iter((0..ROWS).map(|_| 2.0 + rng.normal()));
    let y = x.iter().map(|x| draw(0.6 * x - 0.5, &mut rng)).collect();
    (x, y)
}

fn spec(family: Family, priors: &[&str]) -> Spec {
    with_priors(Spec::from_formula(family, "y ~ x").unwrap(), priors)
}

#[test]
fn binomial_matches_the_library() {
    let trials = Vec::from_iter((0..ROWS).map(|row| (1 + row % 7) as f64));
    let mut each = trials.iter();
    let (x, y) = simulate(|eta, rng| {
        let wins = (0..*each.next().unwrap() as usize)
            .filter(|_| rng.uniform() < mc_core::special::logistic(eta));
        wins.count() as f64
    });
    let table = csv(&[("y", &y), ("x", &x), ("n", &trials)]);
    let mut model = Model::builder();
    let (a, b) = (
        model.scalar("intercept", normal(0.5, 0.4)),
        model.scalar("x", cauchy(0.0, 0.2)),
    );
    model.observe("y", &y, move |p, rows| {
        binomial_logit(rows.of(&trials[..]), p[a] + p[b] * rows.of(&x[..]))
    });
    let spec = Spec {
        trials: Some("n".into()),
        ..spec(
            Family::Binomial,
            &["intercept=normal(0.5,0.4)", "x=cauchy(0,0.2)"],
        )
    };
    assert_same(
        &table,
        &spec,
        &model.build().unwrap().sample(settings()).unwrap(),
    );
}

#[test]
fn ordinal_matches_the_library() {
    let (x, y) = simulate(|eta, rng| {
        let latent = eta + (rng.exponential() / rng.exponential()).ln();
        [-1.5, -0.3, 0.8, 2.0]
            .iter()
            .filter(|&&cut| cut < latent)
            .count() as f64
    });
    let table = csv(&[("y", &y), ("x", &x)]);
    let mut model = Model::builder();
    let (b, cuts) = (
        model.scalar("x", normal(0.0, 0.5)),
        model.vector("cut", 4, normal(0.5, 1.0).ordered()),
    );
    model.observe("y", &y, move |p, rows| {
        ordered_logistic(p[b] * rows.of(&x[..]), &p[cuts])
    });
    let spec = Spec {
        prior_sd: Some(0.5),
        ..spec(Family::Ordinal, &["cut=normal(0.5,1)"])
    };
    assert_same(
        &table,
        &spec,
        &model.build().unwrap().sample(settings()).unwrap(),
    );
}

#[test]
fn student_t_matches_the_library() {
    let (x, y) = simulate(|eta, rng| eta + 0.5 * rng.normal() / rng.exponential().sqrt());
    let table = csv(&[("y", &y), ("x", &x)]);
    let mut model = Model::builder();
    let (a, b) = (
        model.scalar("intercept", student_t(4.0, 0.0, 1.0)),
        model.scalar("x", laplace(0.5, 0.1)),
    );
    let (sigma, nu) = (
        model.scalar("sigma", half_normal(0.5)),
        model.scalar("nu", exponential(0.3)),
    );
    model.observe("y", &y, move |p, rows| {
        student_t(p[nu], p[a] + p[b] * rows.of(&x[..]), p[sigma])
    });
    let priors = [
        "intercept=student-t(4,0,1)",
        "x=laplace(0.5,0.1)",
        "sigma=normal(0,0.5)",
        "nu=exponential(0.3)",
    ];
    assert_same(
        &table,
        &spec(Family::StudentT, &priors),
        &model.build().unwrap().sample(settings()).unwrap(),
    );
}

#[test]
fn gamma_matches_the_library() {
    let (x, y) = simulate(|eta, rng| eta.exp() * (rng.exponential() + rng.exponential()) / 2.0);
    let table = csv(&[("y", &y), ("x", &x)]);
    let mut model = Model::builder();
    let (a, b) = (
        model.scalar("intercept", normal(0.0, 1.0)),
        model.scalar("x", normal(0.0, 1.0)),
    );
    let shape = model.scalar("shape", lognormal(0.0, 2.5));
    model.observe("y", &y, move |p, rows| {
        gamma(p[shape], p[shape] * (-p[a] - p[b] * rows.of(&x[..])).exp())
    });
    let spec = Spec {
        prior_sd: Some(1.0),
        ..spec(Family::Gamma, &[])
    };
    assert_same(
        &table,
        &spec,
        &model.build().unwrap().sample(settings()).unwrap(),
    );
}

#[test]
fn censored_times_match_the_library() {
    let (x, y) = simulate(|eta, rng| (eta.exp() * rng.exponential().powf(0.6)).min(END));
    let seen = Vec::from_iter(y.iter().map(|&time| f64::from(time < END)));
    assert!((10.0..70.0).contains(&seen.iter().sum::<f64>()));
    let (table, x) = (csv(&[("y", &y), ("x", &x), ("seen", &seen)]), &x[..]);
    for (family, name) in [(Family::Weibull, "shape"), (Family::Lognormal, "sigma")] {
        let mut model = Model::builder();
        let (a, b) = (
            model.scalar("intercept", normal(0.0, 1.0)),
            model.scalar("x", normal(0.0, 1.0)),
        );
        let extra = model.scalar(name, exponential(1.0));
        if family == Family::Weibull {
            model.observe("y", &y, move |p, rows| {
                weibull(p[extra], (p[a] + p[b] * rows.of(x)).exp()).censored(0.0, END)
            });
        } else {
            model.observe("y", &y, move |p, rows| {
                lognormal(p[a] + p[b] * rows.of(x), p[extra]).censored(0.0, END)
            });
        }
        let spec = Spec {
            prior_sd: Some(1.0),
            event: Some("seen".into()),
            ..spec(family, &[&format!("{name}=exponential(1)")])
        };
        assert_same(
            &table,
            &spec,
            &model.build().unwrap().sample(settings()).unwrap(),
        );
    }
}

#[test]
fn a_positive_prior_of_a_coefficient_matches_the_library() {
    let (x, y) = simulate(|eta, rng| 1.0 - 0.1 * eta + rng.normal());
    let table = csv(&[("y", &y), ("x", &x)]);
    let mut model = Model::builder();
    let (a, b) = (
        model.scalar("intercept", lognormal(0.0, 1.0)),
        model.scalar("x", exponential(2.0)),
    );
    let sigma = model.scalar("sigma", half_normal(2.0));
    model.observe("y", &y, move |p, rows| {
        normal(p[a] + p[b] * rows.of(&x[..]), p[sigma])
    });
    let priors = [
        "intercept=lognormal(0,1)",
        "x=exponential(2)",
        "sigma=normal(0,2)",
    ];
    assert_same(
        &table,
        &spec(Family::Linear, &priors),
        &model.build().unwrap().sample(settings()).unwrap(),
    );

    let (x, y) = simulate(|eta, rng| rng.normal() - 3.0 * eta);
    let model = build(
        &csv(&[("y", &y), ("x", &x)]),
        &spec(Family::Linear, &["x=exponential(1)"]),
    )
    .unwrap();
    assert!(
        model
            .fit(&FitOptions::new(1))
            .unwrap()
            .summary
            .verdict
            .has(diagnostics::ProblemKind::Prior)
    );
}

/// Tight priors fix the parameters, so each prediction and score is that of a known law.
#[test]
fn predictions_and_scores_are_those_of_each_law() {
    use regression::Prediction;
    let table = |text: &str| {
        formats::read_table_from(text.as_bytes(), "new.csv", &Default::default()).unwrap()
    };
    let (rows, tight) = (
        "y,n,seen\n1,10,1\n2,10,0\n3,10,1\n",
        "intercept=normal(0.5,1e-4)",
    );
    // From SciPy, with a second parameter of 2 (and ν = 5): the mean, the 5% and 95% points, and the log-loss of y = 2.
    for (family, extras, [mean, low, high, loss]) in [
        (Family::Binomial, &[][..], [6.22459, 4.0, 9.0, 4.93411]),
        (
            Family::StudentT,
            &["sigma=normal(2,1e-4)", "nu=normal(5,1e-4)"],
            [0.5, -3.5301, 4.5301, 1.9816],
        ),
        (
            Family::Gamma,
            &["shape=normal(2,1e-4)"],
            [1.64872, 0.29295, 3.91066, 1.34668],
        ),
        (
            Family::Weibull,
            &["shape=normal(2,1e-4)"],
            [1.46114, 0.3734, 2.85364, 1.47152],
        ),
        (
            Family::Lognormal,
            &["sigma=normal(2,1e-4)"],
            [12.18249, 0.06144, 44.24345, 0.7732],
        ),
    ] {
        let spec = Spec {
            trials: (family == Family::Binomial).then(|| "n".into()),
            event: matches!(family, Family::Weibull | Family::Lognormal).then(|| "seen".into()),
            ..with_priors(
                Spec::from_formula(family, "y ~ 1").unwrap(),
                &[&[tight], extras].concat(),
            )
        };
        let model = build(rows, &spec).unwrap();
        let (draws, new) = (
            model.fit(&FitOptions::new(1)).unwrap().draws,
            table("y,n,seen\n2,10,0\n"),
        );
        let Some(Prediction::Value {
            expected,
            observation,
        }) = model.encoding().predict(&draws, &new, false).unwrap()[0]
        else {
            panic!()
        };
        assert!(
            (expected.mean / mean - 1.0).abs() < 1e-3,
            "{family:?}: {expected:?}"
        );
        // A quantile of 4000 simulations of the widest of these is within 7%.
        assert!(
            (observation[0] / low - 1.0).abs() < 0.3 && (observation[1] / high - 1.0).abs() < 0.3,
            "{family:?}: {observation:?}"
        );
        assert!(
            (model
                .encoding()
                .score(&draws, &new, false)
                .unwrap()
                .log_loss
                - loss)
                .abs()
                < 1e-3,
            "{family:?}"
        );
    }
    let ordinal = Spec {
        order: ["low", "mid", "high"].map(String::from).into(),
        ..Spec::from_formula(Family::Ordinal, "y ~ 1").unwrap()
    };
    let model = build(
        "y\nlow\nhigh\nhigh\nmid\nhigh\n",
        &with_priors(
            ordinal,
            &["cut[1]=normal(-1,1e-3)", "cut[2]=normal(0.5,1e-3)"],
        ),
    )
    .unwrap();
    let (draws, new) = (
        model.fit(&FitOptions::new(1)).unwrap().draws,
        table("y\nmid\n"),
    );
    let Some(Prediction::Classes {
        probabilities,
        likeliest: 2,
    }) = &model.encoding().predict(&draws, &new, false).unwrap()[0]
    else {
        panic!()
    };
    let chance = mc_core::special::logistic(0.5) - mc_core::special::logistic(-1.0);
    assert!((probabilities[1].mean - chance).abs() < 1e-3);
    assert!(
        (model
            .encoding()
            .score(&draws, &new, false)
            .unwrap()
            .log_loss
            + chance.ln())
        .abs()
            < 1e-3
    );
}
