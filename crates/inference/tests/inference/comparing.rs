//! Leave-one-out with its repairs, the evidence, and fits without gradients, against closed forms.

use std::f64::consts::{PI, TAU};

use diagnostics::ProblemKind;
use diagnostics::loo::Remedy;
use inference::laws::{flat, half_normal, inverse_gamma, normal, poisson};
use inference::{
    Assessment, BlackBox, Constraint, Error, Model, Options, Order, Parameters, Sampler, Snapshot,
    Status, Supervisor, WithoutGradient, compare, evidence, fit,
};
use mcmc::Declared;

use super::normal_data;

/// y ~ N(a + b x, v) with v ~ InverseGamma(2, 2), and a and b ~ N(0, 100 v).
fn conjugate(rows: &[[f64; 2]]) -> Model<'static, Declared<'static>> {
    let [x, y] = [0, 1].map(|k| Vec::from_iter(rows.iter().map(|row| row[k])));
    let mut model = Model::builder();
    let v = model.scalar("v", inverse_gamma(2.0, 2.0));
    let b = model.vector_given("b", 2, move |at| normal(0.0, 10.0 * at[v].sqrt()));
    model.observe("y", y, move |at, rows| {
        normal(at[b][0] + at[b][1] * rows.of(&x), at[v].sqrt())
    });
    model.build().unwrap()
}

/// Its log evidence.
fn exact(rows: &[[f64; 2]]) -> f64 {
    let sum = |term: fn(&[f64; 2]) -> f64| rows.iter().map(term).sum::<f64>();
    let n = rows.len() as f64;
    let [ones, x, xx] = [
        n + 0.01,
        sum(|row| row[0]),
        sum(|row| row[0] * row[0]) + 0.01,
    ];
    let [y, xy, yy] = [
        sum(|row| row[1]),
        sum(|row| row[0] * row[1]),
        sum(|row| row[1] * row[1]),
    ];
    let determinant = ones * xx - x * x;
    let scale = 2.0 + 0.5 * (yy - (xx * y * y - 2.0 * x * y * xy + ones * xy * xy) / determinant);
    let shape = 2.0 + 0.5 * n;
    let factors = std::iter::successors(Some(shape - 1.0), |own| Some(own - 1.0))
        .take_while(|own| *own > 0.0);
    let ln_gamma = factors.map(f64::ln).sum::<f64>() + shape.fract() * PI.ln();
    ln_gamma + 4.0_f64.ln() - shape * scale.ln() - 0.5 * (n * TAU.ln() + (1e4 * determinant).ln())
}

fn line(rows: usize) -> Vec<[f64; 2]> {
    let noise = normal_data(rows, 1).into_iter();
    (0..)
        .map(|i| f64::from(i) / 10.0)
        .zip(noise)
        .map(|(x, noise)| [x, x + 0.5 * noise])
        .collect()
}

#[test]
fn outliers_are_repaired_to_what_exact_refits_give() {
    for (seed, outlier) in [[1.0, 15.0], [8.0, -10.0], [1.0, 300.0], [40.0, 0.0]]
        .into_iter()
        .enumerate()
    {
        let mut rows = line(24);
        rows.push(outlier);
        let model = conjugate(&rows);
        let fit = fit(&model, Options::new(seed as u64)).unwrap();
        let found = Assessment::new("line", &model, &fit)
            .unwrap()
            .with_evidence(&model, &fit)
            .unwrap();
        let refits =
            (0..25).map(|row| exact(&rows) - exact(&[&rows[..row], &rows[row + 1..]].concat()));
        let (loo, refits) = (&found.loo, refits.collect::<Vec<_>>());
        assert!(
            found.verdict().ok && loo.influential.iter().any(|own| own.row == 24),
            "{loo}"
        );
        assert!(
            (loo.elpd - refits.iter().sum::<f64>()).abs() < 5.0 * loo.monte_carlo_error,
            "{loo}"
        );
        assert!(
            loo.pointwise
                .iter()
                .zip(refits)
                .all(|(found, exact)| (found - exact).abs() < 0.2)
        );
        let found = found.evidence.unwrap();
        assert!(
            (found.log_evidence - exact(&rows)).abs() < 5.0 * found.error && found.error < 0.03
        );
    }
}

#[test]
fn a_lone_effect_is_fitted_again_or_fails_the_verdict() {
    // The last row has a mean of its own, which the other rows know only by its prior.
    let assess = |is_flat: bool| {
        let mut model = Model::builder();
        let mu = model.scalar("mu", normal(0.0, 10.0));
        let own = if is_flat {
            model.scalar("own", flat())
        } else {
            model.scalar("own", inference::laws::cauchy(0.0, 3.0))
        };
        model.observe("y", normal_data(10, 2), move |x, _| normal(x[mu], 2.0));
        model.observe("z", [1.0], move |x, _| normal(x[own], 0.01));
        let model = model.build().unwrap();
        Assessment::new("lone", &model, &fit(&model, Options::new(1)).unwrap())
            .unwrap()
            .loo
    };
    let (proper, improper) = (assess(false), assess(true));
    assert!(
        proper.verdict.ok && proper.influential.last().unwrap().remedy == Some(Remedy::Refit),
        "{proper}"
    );
    assert!(
        (proper.pointwise[10] - (0.3 / PI).ln()).abs() < 0.15,
        "{}",
        proper.pointwise[10]
    );
    assert!(
        improper.verdict.has(ProblemKind::InfluentialRows)
            && improper.to_string().contains("row 11")
    );
}

#[test]
fn only_models_of_the_same_data_on_the_same_scale_are_compared() {
    let assess = |y: &[f64], counts: bool| {
        let mut model = Model::builder();
        let mean = model.scalar("mean", half_normal(5.0));
        match counts {
            true => model.observe("y", y, move |x, _| poisson(x[mean])),
            false => model.observe("y", y, move |x, _| normal(x[mean], 1.0)),
        }
        let model = model.build().unwrap();
        Assessment::new("m", &model, &fit(&model, Options::new(1)).unwrap()).unwrap()
    };
    let y = [1.0, 0.0, 2.0, 1.0, 3.0, 1.0, 2.0, 0.0];
    let first = assess(&y, true);
    let refusal = |other: &[f64]| {
        compare(&[first.clone(), assess(other, true)])
            .unwrap_err()
            .to_string()
    };
    assert!(
        refusal(&y[1..]).contains("8 and 7 rows")
            && refusal(&y.map(|y| 3.0 - y)).contains("differ in y")
    );
    assert!(
        compare(&[first, assess(&y, false)])
            .unwrap()
            .verdict
            .has(ProblemKind::Incomparable)
    );
}

#[test]
fn a_bare_density_has_no_evidence_and_a_folder_keeps_its_own_assessment() {
    let (y, place) = (normal_data(30, 1), tempfile::tempdir().unwrap());
    let bare = super::normal(&y, 1.0);
    let of_bare = fit(&bare, Options::new(1)).unwrap();
    assert!(
        evidence(&bare, &of_bare)
            .unwrap_err()
            .to_string()
            .contains("constants")
    );
    let other = Assessment::new("bare", &bare, &of_bare).unwrap();

    let model = conjugate(&line(30));
    assert!(matches!(
        Assessment::new("", &model, &of_bare),
        Err(Error::Incomparable(_))
    ));
    let fitted = fit(&model, Options::new(1).out(place.path())).unwrap();
    assert!(fitted.checks[0].is_calibrated() && fitted.report().contains("Does the model fit?"));
    assert!(Assessment::open(place.path()).is_err() && other.save(place.path()).is_err());
    let own = Assessment::new("line", &model, &fitted).unwrap();
    own.save(place.path()).unwrap();
    assert_eq!(Assessment::open(place.path()).unwrap(), own);
    fit(&model, Options::new(2).out(place.path()).force()).unwrap();
    assert!(Assessment::open(place.path()).is_err());
}

#[test]
fn a_black_box_needs_only_its_prior_and_resumes_with_the_same_bits() {
    // Only the square of x is seen, so there are two modes, which the prior weighs as e^2 to 1.
    let mut prior = Model::builder();
    let x = prior.scalar("x", normal(1.0, 2.0));
    let prior = prior.build().unwrap();
    let model = BlackBox::new(&prior, |at| -0.5 * ((at[x].abs() - 4.0) / 0.01).powi(2));
    let whole = fit(&model, Options::new(1)).unwrap();
    let share = whole
        .draws
        .pooled("x")
        .unwrap()
        .mapv(|x| f64::from(x > 0.0))
        .mean()
        .unwrap();
    assert!(
        whole.sampler == Sampler::Smc && whole.summary.verdict.ok,
        "{whole}"
    );
    assert!(
        (share - mc_core::special::logistic(2.0)).abs() < 0.04,
        "{share}"
    );
    let exact = (0.005 * ((-9.0_f64 / 8.0).exp() + (-25.0_f64 / 8.0).exp())).ln();
    let by_particles = whole.findings[0].value["log_evidence"].as_f64().unwrap();
    for found in [by_particles, evidence(&model, &whole).unwrap().log_evidence] {
        assert!((found - exact).abs() < 0.05, "{found} is not {exact}");
    }

    struct Relay(Option<Vec<u8>>);
    impl Supervisor for Relay {
        fn after_round(&mut self, _: Status) -> Order {
            if self.0.is_none() {
                Order::SaveAndStop
            } else {
                Order::Continue
            }
        }
        fn save(&mut self, snapshot: Snapshot) -> Result<(), Error> {
            self.0 = Some(snapshot.checkpoint);
            Ok(())
        }
        fn checkpoint(&self) -> Option<&[u8]> {
            self.0.as_deref()
        }
    }
    let mut relay = Relay(None);
    let mut go = || inference::fit_supervised(&model, &Options::new(1), &mut relay, None);
    assert!(matches!(go(), Err(Error::Interrupted)));
    let resumed = go().unwrap();
    assert_eq!(
        (resumed.draws.chains(), resumed.findings),
        (whole.draws.chains(), whole.findings)
    );
}

#[test]
fn a_bare_density_is_found_far_from_the_origin_and_a_flat_one_fails() {
    let run = |density: fn(&[f64]) -> f64| {
        let mut parameters = Parameters::new();
        parameters.vector("x", 2, Constraint::Real);
        let model = Model::new(parameters, density).unwrap();
        fit(&WithoutGradient::new(&model), Options::new(1)).unwrap()
    };
    let far = run(|x| -0.5 * ((x[0] - 5000.0).powi(2) + (x[1] / 1e-4).powi(2)));
    let row = &far.summary.parameters[0];
    assert!(far.summary.verdict.ok && far.findings.is_empty(), "{far}");
    assert!((row.mean.unwrap() - 5000.0).abs() < 0.15 && (row.sd.unwrap() - 1.0).abs() < 0.1);
    assert!(!run(|x| -0.5 * x[0] * x[0]).summary.verdict.ok);
}
