//! Group-level terms against closed forms, the library's NUTS, and themselves across threads and a resume.

use inference::Subject;
use mc_core::special::logistic;
use mc_core::{Settings, Stream};
use mcmc::laws::{half_normal, lkj_cholesky, multi_normal_cholesky, normal, poisson_log};
use mcmc::{Grid, Model};
use regression::{
    Error, Family, Fit, FitOptions, Journal, Order, Prediction, Regression, Sampler, Snapshot,
    Spec, Status, Supervisor,
};

use crate::library::{csv, distance, with_priors};
use crate::{build, refusal};

/// Rows of 12 classes in 4 schools, crossed with 5 raters. The slope of x varies with the class.
struct Rows {
    x: Vec<f64>,
    class: Vec<f64>,
    school: Vec<f64>,
    rater: Vec<f64>,
    eta: Vec<f64>,
}

impl Rows {
    fn new(count: usize, centre: f64) -> Self {
        let mut rng = Stream::new(5, 0);
        let effects = Vec::from_iter((0..40).map(|_| 0.5 * rng.normal()));
        let x = Vec::from_iter((0..count).map(|_| centre + rng.normal()));
        let eta = |row: usize| {
            let class = row % 12;
            effects[class]
                + effects[12 + class / 3]
                + effects[16 + row % 5]
                + (0.4 + 0.6 * effects[24 + class]) * (x[row] - centre)
        };
        let column =
            |of: &dyn Fn(usize) -> usize| Vec::from_iter((0..count).map(|row| of(row) as f64));
        Self {
            eta: (0..count).map(eta).collect(),
            class: column(&|row| row % 12),
            school: column(&|row| row % 12 / 3),
            rater: column(&|row| row % 5),
            x,
        }
    }

    fn draw(&self, response: impl Fn(f64, &mut Stream) -> f64) -> Vec<f64> {
        let mut rng = Stream::new(6, 0);
        self.eta
            .iter()
            .map(|&eta| response(eta, &mut rng))
            .collect()
    }

    fn table(&self, y: &[f64]) -> String {
        let (trials, seen) = (
            vec![5.0; y.len()],
            Vec::from_iter(y.iter().map(|&y| f64::from(y != 3.0))),
        );
        let (groups, others) = (
            [
                ("class", &self.class[..]),
                ("school", &self.school),
                ("rater", &self.rater),
            ],
            [("n", &trials[..]), ("seen", &seen)],
        );
        csv(&[&[("y", y), ("x", &self.x[..])][..], &groups, &others].concat())
    }
}

fn count(eta: f64, rng: &mut Stream) -> f64 {
    let mut time = 0.0;
    let before_the_end = |_: &u32| {
        time += rng.exponential();
        time < eta.exp()
    };
    (0..).take_while(before_the_end).count() as f64
}

fn spec(family: Family, formula: &str, priors: &[&str]) -> Spec {
    with_priors(
        Spec {
            prior_sd: Some(1.0),
            ..Spec::from_formula(family, formula).unwrap()
        },
        priors,
    )
}

fn fit(model: &Regression, sampler: Sampler, ess: f64) -> Fit {
    let fit = model
        .fit(&FitOptions {
            sampler,
            ess,
            ..FitOptions::new(1)
        })
        .unwrap();
    assert_eq!(fit.sampler, sampler);
    fit
}

#[test]
fn correlated_slopes_of_an_uncentred_predictor_match_the_library() {
    let rows = Rows::new(96, 2.0);
    let y = rows.draw(count);
    let ours = build(
        &rows.table(&y),
        &spec(
            Family::Poisson,
            "y ~ x + (x | class)",
            &["sd=normal(0,0.7)", "cor=lkj(1.5)"],
        ),
    )
    .unwrap();
    let ours = fit(&ours, Sampler::Grouped, 3000.0);
    assert!(ours.summary.verdict.ok, "{ours}");

    let mut model = Model::builder();
    let (a, b) = (
        model.scalar("a", normal(0.0, 1.0)),
        model.scalar("b", normal(0.0, 1.0)),
    );
    let (sd, factor) = (
        model.vector("sd", 2, half_normal(0.7)),
        model.vector("factor", 4, lkj_cholesky(2, 1.5)),
    );
    let u = model.vector_given("u", 24, move |p| {
        multi_normal_cholesky(0.0, Grid::new(&p[factor], 2).scale_rows(&p[sd]))
    });
    let [first, second] = [0, 1]
        .map(|term| Vec::from_iter(rows.class.iter().map(|&class| 2 * class as usize + term)));
    let x = &rows.x[..];
    model.observe("y", &y, move |p, rows| {
        poisson_log(
            rows.of(&first[..]).pick(&p[u])
                + p[a]
                + (rows.of(&second[..]).pick(&p[u]) + p[b]) * rows.of(x),
        )
    });
    let theirs = diagnostics::summarize(
        &model
            .build()
            .unwrap()
            .sample(Settings::new(2).draws(1500))
            .unwrap(),
    );
    let pairs = [
        ("intercept", "a"),
        ("x", "b"),
        ("sd(intercept|class)", "sd[1]"),
        ("sd(x|class)", "sd[2]"),
        ("cor(intercept,x|class)", &*theirs.parameters[6].name),
        ("intercept|class[0]", "u[1]"),
        ("x|class[11]", "u[24]"),
    ];
    assert!(
        distance(&ours.summary, &theirs, &pairs) < 5.0,
        "{ours}\n{theirs}"
    );
    // The comparison can fail: another prior of the correlation gives it another sd.
    let other = build(
        &rows.table(&y),
        &spec(
            Family::Poisson,
            "y ~ x + (x | class)",
            &["sd=normal(0,0.7)", "cor=lkj(3)"],
        ),
    )
    .unwrap();
    assert!(
        distance(
            &fit(&other, Sampler::Grouped, 3000.0).summary,
            &theirs,
            &pairs
        ) > 5.0
    );
}

/// Sweeps and NUTS share the rows' pass, but no move and none of the algebra of levels.
#[test]
fn every_family_and_kind_of_term_matches_nuts() {
    type Draw = fn(f64, &mut Stream) -> f64;
    let noisy: Draw = |eta, rng| eta + 0.7 * rng.normal();
    let timed: Draw = |eta, rng| (eta.exp() * rng.exponential().sqrt()).min(3.0);
    let successes: Draw =
        |eta, rng| (0..5).filter(|_| rng.uniform() < logistic(eta)).count() as f64;
    let cases: [(Family, &str, Draw); 10] = [
        (
            Family::Linear,
            "(x | class) + (1 | school) + (1 | rater)",
            noisy,
        ),
        (Family::Linear, "(1 | class) + (x | school)", noisy),
        (Family::Logistic, "(1 | school/class)", |eta, rng| {
            f64::from(rng.uniform() < logistic(eta))
        }),
        (Family::Binomial, "(x || class) + (1 | rater)", successes),
        (Family::Ordinal, "(1 | class)", successes),
        (Family::NegativeBinomial, "(1 | class)", |eta, rng| {
            count(eta + 1.0 + rng.exponential().ln(), rng)
        }),
        (Family::StudentT, "(x + I(x^2) | rater)", |eta, rng| {
            eta + 0.5 * rng.normal() / rng.exponential().sqrt()
        }),
        (Family::Gamma, "(1 | class)", timed),
        (Family::Weibull, "(1 | class)", timed),
        (Family::Lognormal, "(1 | class)", timed),
    ];
    let rows = Rows::new(70, 0.5);
    for (family, groups, response) in cases {
        let spec = Spec {
            trials: (family == Family::Binomial).then(|| "n".into()),
            event: matches!(family, Family::Weibull | Family::Lognormal).then(|| "seen".into()),
            ..spec(
                family,
                &format!("y ~ x + {groups}"),
                &["sd=lognormal(-1,0.4)", "x=laplace(0,0.5)"],
            )
        };
        // Their default priors have tails too long for a mean.
        let mut spec = spec;
        for (own, name) in [
            (Family::StudentT, "nu"),
            (Family::NegativeBinomial, "dispersion"),
        ] {
            spec.priors.extend(
                (family == own).then(|| (name.into(), regression::PriorLaw::Normal(0.0, 5.0))),
            );
        }
        let model = build(&rows.table(&rows.draw(response)), &spec).unwrap();
        mcmc::check_potential(model.potential()).unwrap();
        let [ours, theirs] =
            [Sampler::Grouped, Sampler::Nuts].map(|sampler| fit(&model, sampler, 800.0));
        let pairs = Vec::from_iter(ours.draws.names().iter().map(|name| (&**name, &**name)));
        assert!(
            distance(&ours.summary, &theirs.summary, &pairs) < 5.0,
            "{groups}\n{ours}\n{theirs}"
        );
    }
}

/// With a flat prior and levels of equal size, the intercept is Student's t about the mean of the levels' means.
#[test]
fn a_huge_sd_leaves_the_intercept_its_closed_form() {
    let mut rng = Stream::new(1, 0);
    let means = ndarray::Array1::from_shape_simple_fn(12, || 1e7 * rng.normal());
    let levels = Vec::from_iter((0..2400).map(|row| f64::from(row % 12)));
    let y = Vec::from_iter(
        levels
            .iter()
            .map(|&level| means[level as usize] + rng.normal()),
    );
    let spec = Spec {
        prior_sd: Some(1e12),
        ..spec(
            Family::Linear,
            "y ~ (1 | g)",
            &["sd=normal(0,1e12)", "sigma=normal(0,100)"],
        )
    };
    let fit = fit(
        &build(&csv(&[("y", &y), ("g", &levels)]), &spec).unwrap(),
        Sampler::Grouped,
        4000.0,
    );
    assert!(fit.summary.verdict.ok, "{fit}");
    // A flat prior on the sd leaves 10 degrees of freedom.
    let (row, sd) = (
        &fit.summary.parameters[0],
        (means.var(1.0) * 11.0 / 12.0 / 8.0).sqrt(),
    );
    assert!((row.mean.unwrap() - means.mean().unwrap()).abs() < 5.0 * row.mcse_mean.unwrap());
    assert!(
        (row.sd.unwrap() - sd).abs() < 5.0 * row.mcse_sd.unwrap(),
        "{sd}\n{fit}"
    );
    assert!((fit.summary.parameter("sigma").unwrap().mean.unwrap() - 1.0).abs() < 0.07);
}

fn many_levels(levels: usize) -> Regression {
    let mut rng = Stream::new(1, 0);
    let effects = Vec::from_iter((0..levels).map(|_| rng.normal()));
    let rows = (0..2 * levels)
        .map(|row| format!("{},id{}\n", effects[row / 2] + 0.5 * rng.normal(), row / 2));
    build(
        &["y,g\n".into()].into_iter().chain(rows).collect::<String>(),
        &Spec::from_formula(Family::Linear, "y ~ (1 | g)").unwrap(),
    )
    .unwrap()
}

fn predict(model: &Regression, fit: &Fit, rows: &str) -> Vec<(regression::Expected, [f64; 2])> {
    let table = formats::read_table_from(rows.as_bytes(), "new.csv", &Default::default()).unwrap();
    let value = |prediction| match prediction {
        Some(Prediction::Value {
            expected,
            observation,
        }) => (expected, observation),
        _ => panic!("{prediction:?}"),
    };
    model
        .encoding()
        .predict(fit.joint_draws(), &table, false)
        .unwrap()
        .into_iter()
        .map(value)
        .collect()
}

#[test]
fn very_many_effects_are_summarised_and_predicted_without_their_draws() {
    let (model, folder) = (many_levels(10_500), tempfile::tempdir().unwrap());
    let fit = inference::fit(&model, FitOptions::new(1).out(folder.path()).quiet()).unwrap();
    assert!(fit.summary.verdict.ok, "{fit}");
    assert_eq!(
        (
            fit.summary.parameters.len(),
            fit.details,
            fit.draws.names().len()
        ),
        (10_503, 10_500, 103)
    );
    // Two rows of sd 1/2 under a prior of sd 1 leave an effect the sd 1/3.
    let [sigma, tau] = [1, 2].map(|place| fit.summary.parameters[place].mean.unwrap());
    let exact = (2.0 / (sigma * sigma) + 1.0 / (tau * tau)).sqrt().recip();
    let rows = &fit.summary.parameters[103..];
    let errors = ndarray::Array1::from_iter(
        rows.iter()
            .map(|row| (row.sd.unwrap() - exact) / row.mcse_sd.unwrap()),
    );
    assert!(
        (exact - 1.0 / 3.0).abs() < 0.01
            && errors.mean().unwrap().abs() < 0.2
            && (errors.std(1.0) - 1.0).abs() < 0.2
    );

    let [known, new] = predict(
        &model,
        &Fit::open(folder.path()).unwrap(),
        "g\nid1\nother\n",
    )[..] else {
        panic!()
    };
    let centre = fit.summary.parameters[0].mean.unwrap();
    let effect = fit
        .summary
        .parameter("intercept|g[id1]")
        .unwrap()
        .mean
        .unwrap();
    assert!((known.0.mean - centre - effect).abs() < 0.08 && (new.0.mean - centre).abs() < 0.2);
    let sd = |[low, high]: [f64; 2]| (high - low) / 3.29;
    assert!(
        (sd(known.0.interval) / exact - 1.0).abs() < 0.2
            && (sd(new.0.interval) / tau - 1.0).abs() < 0.2
    );
    assert!((sd(new.1) / tau.hypot(sigma) - 1.0).abs() < 0.2);
}

/// Stops a journal's run after so many rounds.
struct Stopping<'a>(Journal<'a>, usize);

impl Supervisor for Stopping<'_> {
    fn after_round(&mut self, _: Status) -> Order {
        self.1 -= 1;
        if self.1 == 0 {
            Order::SaveAndStop
        } else {
            Order::Continue
        }
    }

    fn save(&mut self, snapshot: Snapshot) -> Result<(), inference::Error> {
        self.0.save(snapshot)
    }
}

#[test]
fn a_fit_has_the_same_bits_on_any_threads_and_across_a_resume() {
    let rows = Rows::new(70, 0.5);
    let counts = build(
        &rows.table(&rows.draw(count)),
        &spec(Family::Poisson, "y ~ x + (x | class) + (1 | school)", &[]),
    )
    .unwrap();
    for (model, draws) in [(counts, 300), (many_levels(10_100), 120)] {
        let options = FitOptions {
            draws: Some(draws),
            warmup: Some(20),
            chains: 2,
            ..FitOptions::new(1)
        };
        let on = |threads: usize| {
            rayon::ThreadPoolBuilder::new()
                .num_threads(threads)
                .build()
                .unwrap()
                .install(|| model.fit(&options).unwrap())
        };
        let (whole, place) = (on(1), tempfile::tempdir().unwrap());
        let folder = formats::RunFolder::create(place.path(), false).unwrap();
        let journal = || Journal::new(&folder, std::time::Duration::from_secs(1000)).unwrap();
        let stopped = model.fit_supervised(&options, &mut Stopping(journal(), 2), None);
        assert!(matches!(
            stopped,
            Err(Error::Fit(inference::Error::Interrupted))
        ));
        for other in [
            on(3),
            model
                .fit_supervised(&options, &mut journal(), None)
                .unwrap(),
        ] {
            assert!(
                other.draws == whole.draws
                    && other.summary == whole.summary
                    && other.thinned == whole.thinned
            );
        }
    }
}

#[test]
fn wrong_models_and_priors_are_objected_to() {
    use diagnostics::ProblemKind::{Overdispersion, Prior, UnequalNoise};
    let rows = Rows::new(600, 0.0);
    let far = rows.table(&rows.draw(|eta, rng| 250.0 + 60.0 * eta + 20.0 * rng.normal()));
    let mixed = rows.table(&rows.draw(|eta, rng| count(eta + 2.0 + rng.normal(), rng)));
    let lumpy = rows.table(&rows.draw(|eta, rng| 5.0 * f64::from(rng.uniform() < logistic(eta))));
    let mut rng = Stream::new(1, 0);
    let fanned = rows.table(&Vec::from_iter(
        rows.x.iter().map(|x| x.abs().powi(3) * rng.normal()),
    ));
    let default = |family, formula| Spec::from_formula(family, formula).unwrap();
    let binomial = |formula| Spec {
        trials: Some("n".into()),
        ..default(Family::Binomial, formula)
    };
    let linear = default(Family::Linear, "y ~ x + (1 | class)");
    for (table, spec, kind) in [
        (&far, linear.clone(), None),
        (
            &far,
            with_priors(linear.clone(), &["intercept=normal(0,1)"]),
            Some(Prior),
        ),
        (
            &far,
            with_priors(linear.clone(), &["x=normal(0,1)"]),
            Some(Prior),
        ),
        (
            &far,
            with_priors(linear.clone(), &["sd=normal(0,0.1)"]),
            Some(Prior),
        ),
        (
            &far,
            with_priors(linear.clone(), &["sigma=normal(0,1)"]),
            Some(Prior),
        ),
        (&fanned, linear, Some(UnequalNoise)),
        (
            &mixed,
            default(Family::Poisson, "y ~ x + (1 | class)"),
            Some(Overdispersion),
        ),
        (
            &lumpy,
            binomial("y ~ x + (1 | class)"),
            Some(Overdispersion),
        ),
        (&lumpy, binomial("y ~ x"), Some(Overdispersion)),
    ] {
        let fit = build(table, &spec)
            .unwrap()
            .fit(&FitOptions::new(1))
            .unwrap();
        let verdict = &fit.summary.verdict;
        assert!(
            kind.map_or(verdict.ok, |kind| verdict.has(kind)),
            "{spec:?}\n{fit}"
        );
    }
}

#[test]
fn groups_that_cannot_be_fitted_are_refused() {
    let table = "y,x,g,one\n1,1,a,k\n1,2,a,k\n4,1,b,k\n4,3,b,k\n2,5,c,k\n2,1,c,k\n".to_owned()
        + &"2,4,c,k\n".repeat(20);
    for (family, formula, words) in [
        (Family::Linear, "y ~ (1 | g)", "there is no noise"),
        (Family::Poisson, "y ~ (1 | one)", "there are no groups"),
        (Family::Poisson, "y ~ (1 | g) + (x | g)", "twice"),
        (Family::Softmax, "y ~ (1 | g)", "no group-level terms"),
    ] {
        let message = refusal(&table, &Spec::from_formula(family, formula).unwrap());
        assert!(message.contains(words), "{message}");
    }
}

#[test]
fn decimal_labels_stay_apart_in_any_order_and_a_precise_new_level_is_doubted() {
    let mut rng = Stream::new(1, 0);
    let mut text = String::from("y,g\n");
    for (label, mean) in [
        ("1.10", 9.0),
        ("1.1", -7.0),
        ("1.2", 0.0),
        ("2.1", 20.0),
        ("2.2", -15.0),
    ] {
        (0..8).for_each(|_| text += &format!("{},{label}\n", mean + 0.01 * rng.normal()));
    }
    let model = build(
        &text,
        &Spec::from_formula(Family::Linear, "y ~ (1 | g)").unwrap(),
    )
    .unwrap();
    let fit = fit(&model, Sampler::Grouped, 1000.0);
    assert!(
        fit.draws.pooled("sigma").unwrap().mean().unwrap() < 0.02,
        "{fit}"
    );
    let score = |rows: &str| {
        let table = formats::read_table_from(rows.as_bytes(), "new.csv", &Default::default());
        model
            .encoding()
            .score(&fit.draws, &table.unwrap(), false)
            .unwrap()
    };
    let (known, new) = (score("y,g\n9,1.10\n"), score("y,g\n9,7.7\n"));
    assert!(known.log_loss < 0.0 && (known.unreliable_rows, new.unreliable_rows) == (0, 1));
}
