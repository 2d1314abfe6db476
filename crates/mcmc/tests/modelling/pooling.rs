//! Hierarchies that are written centred.

use diagnostics::summarize;
use mc_core::special::normal_cdf;
use mc_core::{Draws, Gradient, LogDensity, Pulls, Settings, Stream};
use mcmc::laws::*;
use mcmc::{Declared, Grid, Model};
use ndarray::Array1;
use rayon::prelude::*;

type Own = Model<'static, Declared<'static>>;

const EFFECTS: [f64; 8] = [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];
const ERRORS: [f64; 8] = [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];

/// The draws of `name` in twenty default runs, each of which must be clean.
fn twenty_clean_runs(model: &Own, name: &str) -> Array1<f64> {
    let run = |seed| {
        let draws = model.sample(Settings::new(seed)).unwrap();
        let verdict = summarize(&draws).verdict;
        assert!(verdict.ok, "seed {seed}: {:?}", verdict.problems);
        draws.pooled(name).unwrap()
    };
    (1..=20).flat_map(run).collect()
}

fn assert_share_below(draws: &Array1<f64>, point: f64, chance: f64) {
    let share = draws.iter().filter(|&&draw| draw < point).count() as f64 / draws.len() as f64;
    // The tail's ESS is about half the draws.
    let error = (2.0 * chance * (1.0 - chance) / draws.len() as f64).sqrt();
    assert!(
        (share - chance).abs() < 4.0 * error,
        "{share} of the draws are below {point}, not {chance}"
    );
}

#[test]
fn neals_funnel_is_clean_with_its_tails() {
    let mut model = Model::builder();
    let v = model.scalar("v", normal(0.0, 3.0));
    model.vector_given("x", 9, move |x| normal(0.0, (x[v] / 2.0).exp()));
    let draws = twenty_clean_runs(&model.build().unwrap(), "v");
    for z in [-3.0, -2.0, 0.0, 2.0, 3.0] {
        assert_share_below(&draws, 3.0 * z, normal_cdf(z));
    }
}

#[test]
fn eight_schools_is_clean_with_its_tails() {
    let mut model = Model::builder();
    let mu = model.scalar("mu", normal(0.0, 5.0));
    let tau = model.scalar("tau", half_cauchy(5.0));
    let theta = model.vector_given("theta", 8, move |x| normal(x[mu], x[tau]));
    model.observe("y", EFFECTS, move |x, rows| {
        normal(rows.of(&x[theta]), rows.of(&ERRORS))
    });
    let draws = twenty_clean_runs(&model.build().unwrap(), "tau");
    // With the effects and their mean integrated out on paper, tau needs only a sum.
    let density = |tau: f64| {
        let weights = ERRORS.map(|error| 1.0 / (error * error + tau * tau));
        let moment = |power| {
            weights
                .iter()
                .zip(EFFECTS)
                .map(|(w, y)| w * y.powi(power))
                .sum::<f64>()
        };
        let precision = moment(0) + 1.0 / 25.0;
        (weights.iter().product::<f64>() / precision).sqrt()
            * (0.5 * (moment(1).powi(2) / precision - moment(2))).exp()
            / (25.0 + tau * tau)
    };
    let mass = |end: f64| {
        (0..(end * 200.0) as u32)
            .map(|k| density((f64::from(k) + 0.5) / 200.0))
            .sum::<f64>()
    };
    for point in [0.02, 0.25, 3.0, 10.0, 20.0] {
        assert_share_below(&draws, point, mass(point) / mass(300.0));
    }
}

#[test]
fn any_pulls_leave_the_density_as_it_is() {
    let mut model = Model::builder();
    let sd = model.vector("sd", 2, half_normal(1.0));
    let factor = model.vector("factor", 4, lkj_cholesky(2, 1.0));
    let pairs = model.vector_given("pairs", 4, move |x| {
        multi_normal_cholesky([1.0, -1.0], Grid::new(&x[factor], 2).scale_rows(&x[sd]))
    });
    let size = model.scalar_given("size", move |x| lognormal(x[pairs][0], x[sd][1]));
    model.vector_given("last", 2, move |x| laplace(x[pairs][3], x[size]));
    let (model, mut rng) = (model.build().unwrap(), Stream::new(1, 0));
    let (hierarchy, dimension) = (model.hierarchy().unwrap(), model.parameters().dimension());
    let mut uniforms = |count: usize| (0..count).map(|_| 2.0 * rng.uniform()).collect::<Vec<_>>();
    let pulls = Pulls {
        precisions: uniforms(hierarchy.elements()),
        targets: uniforms(hierarchy.elements()),
    };
    let restored = |z: &[f64]| {
        let mut theta = z.to_vec();
        hierarchy.restore(&pulls, z, &mut theta);
        theta
    };
    let (z, mut back) = (uniforms(dimension), vec![0.0; dimension]);
    hierarchy.standardise(&pulls, &restored(&z), &mut back);
    assert!(z.iter().zip(&back).all(|(a, b)| (a - b).abs() < 1e-10));
    // The map is triangular, so its Jacobian is the product along the diagonal.
    let stretch = |k: usize| {
        let moved = |step: f64| {
            restored(
                &z.iter()
                    .enumerate()
                    .map(|(j, z)| z + if j == k { step } else { 0.0 })
                    .collect::<Vec<_>>(),
            )[k]
        };
        ((moved(1e-6) - moved(-1e-6)) / 2e-6).ln()
    };
    let target = mc_core::with_gradient(|z, gradient| {
        hierarchy.log_density_and_gradient(&pulls, z, gradient)
    });
    assert!(
        (target.log_density(&z)
            - model.log_density(&restored(&z))
            - (0..dimension).map(stretch).sum::<f64>())
        .abs()
            < 1e-6
    );
    mcmc::check_gradient(&target, &z).unwrap();
}

const GROUPS: usize = 6;
/// The groups' sizes differ, so that some want centring and some do not.
const GROUP_OF: [usize; 24] = [
    0, 1, 2, 2, 3, 3, 3, 4, 4, 4, 4, 4, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5, 5,
];

fn intercepts(y: &[f64], noise: f64) -> Own {
    let mut model = Model::builder();
    let mu = model.scalar("mu", normal(0.0, 1.0));
    let tau = model.scalar("tau", half_normal(1.0));
    let effect = model.vector_given("effect", GROUPS, move |x| normal(x[mu], x[tau]));
    model.observe("y", y, move |x, rows| {
        normal(rows.of(&GROUP_OF).pick(&x[effect]), noise)
    });
    model.build().unwrap()
}

fn rates(y: &[f64]) -> Own {
    let mut model = Model::builder();
    let mu = model.scalar("mu", normal(1.0, 0.5));
    let tau = model.scalar("tau", half_normal(0.7));
    let effect = model.vector_given("effect", GROUPS, move |x| lognormal(x[mu], x[tau]));
    model.observe("y", y, move |x, rows| {
        poisson(rows.of(&GROUP_OF).pick(&x[effect]))
    });
    model.build().unwrap()
}

/// Simulation-based calibration (Talts et al. 2018): the largest χ², over some parameters, of the ranks of the truth
/// among the draws. For a right model each has 9 degrees of freedom.
fn calibration(truth: &Own, fitted: impl Fn(&[f64]) -> Own + Sync) -> f64 {
    const RUNS: usize = 200;
    const NAMES: [&str; 4] = ["mu", "tau", "effect[1]", "effect[6]"];
    let prior: Draws = truth.simulate_prior(RUNS, 7).unwrap();
    let ranks = |run: usize| {
        let row = prior.chains()[0].row(run).to_vec();
        let settings = Settings::new(run as u64)
            .chains(1)
            .warmup(300)
            .draws(9)
            .thin(8);
        let draws = fitted(&row[2 + GROUPS..]).sample(settings).unwrap();
        NAMES.map(|name| {
            draws
                .pooled(name)
                .unwrap()
                .iter()
                .filter(|&&draw| draw < prior.pooled(name).unwrap()[run])
                .count()
        })
    };
    let all: Vec<_> = (0..RUNS).into_par_iter().map(ranks).collect();
    let expected = RUNS as f64 / 10.0;
    let cell = |k: usize, rank| {
        (all.iter().filter(|ranks| ranks[k] == rank).count() as f64 - expected).powi(2) / expected
    };
    (0..NAMES.len())
        .map(|k| (0..10).map(|rank| cell(k, rank)).sum())
        .fold(0.0, f64::max)
}

#[test]
fn calibration_passes_on_right_models_and_fails_on_a_wrong_one() {
    /// The 99.9% point of χ² with 9 degrees of freedom.
    const LIMIT: f64 = 27.9;
    let truth = intercepts(&[0.0; 24], 0.5);
    assert!(calibration(&truth, |y| intercepts(y, 0.5)) < LIMIT);
    assert!(calibration(&rates(&[0.0; 24]), rates) < LIMIT);
    assert!(calibration(&truth, |y| intercepts(y, 0.25)) > LIMIT);
}

#[test]
fn the_unit_of_the_data_changes_nothing() {
    let groups = Vec::from_iter((0..200).map(|row| row % 5));
    let mean_in = |unit: f64| {
        let mut rng = Stream::new(1, 0);
        let y = groups
            .iter()
            .map(|&group| unit * (3.0 + group as f64 + rng.normal()));
        let (mut model, groups) = (Model::builder(), &groups);
        let mu = model.scalar("mu", normal(0.0, 10.0 * unit));
        let tau = model.scalar("tau", half_normal(unit));
        let means = model.vector_given("means", 5, move |x| normal(x[mu], x[tau]));
        let sigma = model.scalar("sigma", half_normal(10.0 * unit));
        model.observe("y", y, move |x, rows| {
            normal(rows.of(groups).pick(&x[means]), x[sigma])
        });
        let summary = summarize(&model.build().unwrap().sample(Settings::new(1)).unwrap());
        assert!(summary.verdict.ok, "{unit:e}: {summary}");
        let row = &summary.parameters[0];
        [row.mean.unwrap() / unit, row.mcse_mean.unwrap() / unit]
    };
    let plain = mean_in(1.0);
    for scaled in [1e-6, 1e8].map(mean_in) {
        assert!((scaled[0] - plain[0]).abs() < 5.0 * scaled[1].hypot(plain[1]));
    }
}

#[test]
fn data_in_millions_hide_no_mode_that_a_narrow_prior_shuns() {
    let mut rng = Stream::new(1, 0);
    let times = Vec::from_iter((0..100).map(|_| 3.0 * rng.uniform()));
    let y = Vec::from_iter(
        times
            .iter()
            .map(|t| 1e6 * ((-t).sin() + 0.3 * rng.normal())),
    );
    let mut model = Model::builder();
    let w = model.scalar("w", normal(1.5, 0.3));
    let sigma = model.scalar("sigma", half_normal(1e6));
    model.observe("y", y, move |x, rows| {
        normal((x[w] * rows.of(&times)).sin() * 1e6, x[sigma])
    });
    let model = model.build().unwrap();
    let is_misled = |seed: &u64| {
        let summary = summarize(
            &model
                .sample(Settings::new(*seed).chains(8).draws(300))
                .unwrap(),
        );
        summary.verdict.ok && summary.parameters[0].mean > Some(0.0)
    };
    assert_eq!((0..6).find(is_misled), None);
}
