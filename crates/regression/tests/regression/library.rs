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
