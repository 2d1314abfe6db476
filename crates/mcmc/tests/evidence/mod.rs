//! The evidence and the weights of modes, against closed forms. `cargo xtask evidence` has the long studies.

use std::f64::consts::TAU;

use mc_core::{Settings, Start, Stream};
use mcmc::laws::{beta, binomial, cauchy, flat, normal, uniform};
use mcmc::{
    BlackBox, Bridge, Declared, Doubt, Evidence, EvidenceError, Joint, Model, Smc, Tempering,
    Vouched,
};
use ndarray::Array2;

#[track_caller]
fn assert_near(found: &Evidence, exact: f64) {
    let is_close = found.error < 0.06 && (found.log_evidence - exact).abs() < 5.0 * found.error;
    assert!(
        is_close && found.doubts.is_empty(),
        "{found}, but exactly {exact}"
    );
}

/// Normals at -4 and 4 in six dimensions, with sds 1 and 0.3 and weights 0.7 and 0.3, and `blur` added to each variance.
fn two_modes(x: &[f64], blur: f64) -> f64 {
    let [a, b] =
        [(0.7_f64, -4.0, 1.0 + blur), (0.3, 4.0, 0.09 + blur)].map(|(weight, centre, variance)| {
            let squares: f64 = x.iter().map(|x| (x - centre).powi(2)).sum();
            weight.ln() - 0.5 * (squares / variance + 6.0 * (TAU * variance).ln())
        });
    a.max(b) + (-(a - b).abs()).exp().ln_1p()
}

fn normal_prior(dimension: usize, sd: f64) -> Model<'static, Declared<'static>> {
    let mut model = Model::builder();
    model.vector("x", dimension, normal(0.0, sd));
    model.build().unwrap()
}

#[test]
fn tempering_weighs_modes_of_unequal_width() {
    for seed in 0..3 {
        let kernel = Tempering::new(mcmc::random_walk());
        let draws = mcmc::sample(
            &|x: &[f64]| two_modes(x, 0.0),
            kernel,
            Start::dispersed(6),
            Settings::new(seed),
        );
        let first = draws.unwrap().pooled("x[1]").unwrap();
        let share = first.mapv(|x| f64::from(x > 0.0)).mean().unwrap();
        assert!((share - 0.3).abs() < 0.05, "{share}");
    }
}

#[test]
fn particles_weigh_them_too_on_any_number_of_threads() {
    let prior = normal_prior(6, 5.0);
    let model = BlackBox::new(&prior, |x| two_modes(x, 0.0));
    let on = |threads, seed| {
        let pool = rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap();
        pool.install(|| Smc::new(seed).run(&model).unwrap())
    };
    for seed in 0..3 {
        assert_near(&on(3, seed).evidence, two_modes(&[0.0; 6], 25.0));
    }
    let [one, three] = [on(1, 9), on(3, 9)];
    assert_eq!(
        (one.evidence, one.particles),
        (three.evidence, three.particles)
    );
}

#[test]
fn constraints_keep_their_jacobians() {
    // Under Beta(2, 1), k heads in n throws have the probability 2 (k + 1) / ((n + 1) (n + 2)).
    let mut model = Model::builder();
    let p = model.scalar("p", beta(2.0, 1.0));
    model.observe("heads", [70], move |x, _| binomial(100.0, x[p]));
    let found = Smc::new(1).run(&model.build().unwrap()).unwrap();
    assert_near(&found.evidence, (142.0_f64 / (101.0 * 102.0)).ln());
}

#[test]
fn a_funnel_is_measured_from_the_prior() {
    // Effects that are seen with noise of variance 4, and whose sd is uniform: a single integral is left.
    let y = [1.0, -2.0, 0.5, 3.0, -1.0, 0.0];
    let mut model = Model::builder();
    let sd = model.scalar("sd", uniform(0.0, 5.0));
    let effects = model.vector_given("effects", 6, move |x| normal(0.0, x[sd]));
    model.observe("y", y, move |x, rows| normal(rows.of(&x[effects]), 2.0));
    let given = |step: i32| {
        let variance = 4.0 + (0.005 * (f64::from(step) + 0.5)).powi(2);
        (-0.5 * (15.25 / variance + 6.0 * (TAU * variance).ln())).exp() / 1000.0
    };
    let found = Smc::new(1).run(&model.build().unwrap()).unwrap();
    assert_near(&found.evidence, (0..1000).map(given).sum::<f64>().ln());
}

#[test]
fn an_edge_in_the_likelihood_and_a_wild_prior_do_no_harm() {
    let mut prior = Model::builder();
    prior.vector("x", 2, cauchy(0.0, 1.0));
    let prior = prior.build().unwrap();
    // A simulator that fails outside a square, each of whose sides has a quarter of the prior.
    let inside = |x: &[f64]| {
        if x.iter().all(|x| (0.0..1.0).contains(x)) {
            0.0
        } else {
            f64::NAN
        }
    };
    let found = Smc::new(1).run(&BlackBox::new(&prior, inside)).unwrap();
    assert_near(&found.evidence, -16.0_f64.ln());
    assert!(found.invalid_evaluations > 0);
    let nowhere = Smc::new(1).run(&BlackBox::new(&prior, |_| f64::NEG_INFINITY));
    assert!(matches!(
        nowhere,
        Err(EvidenceError::NoSupport { found: 0, .. })
    ));
}

#[test]
fn an_improper_prior_or_a_missing_constant_is_refused() {
    let cause = |model: &dyn Joint| match Smc::new(1).run(model) {
        Err(EvidenceError::Undefined(cause)) => cause,
        other => panic!("{:?}", other.map(|found| found.evidence)),
    };
    let declare = |is_flat: bool| {
        let mut model = Model::builder();
        let mu = if is_flat {
            model.scalar("mu", flat())
        } else {
            model.scalar("mu", normal(0.0, 1.0))
        };
        model.add("pull", move |x| -0.5 * x[mu].powi(2));
        model.build().unwrap()
    };
    assert!(cause(&Vouched(&declare(true))).contains("improper"));
    let mut unlike = Model::builder();
    unlike.vector("cuts", 2, normal([-1.0, 1.0], 1.0).ordered());
    assert!(cause(&unlike.build().unwrap()).contains("\"cuts\": `ordered` has no constant"));
    assert!(cause(&declare(false)).contains("\"pull\""));
    assert_near(
        &Smc::new(1).run(&Vouched(&declare(false))).unwrap().evidence,
        -0.5 * 2.0_f64.ln(),
    );

    struct Careless;
    impl Joint for Careless {
        fn dimension(&self) -> usize {
            1
        }
        fn draw_prior(&self, rng: &mut Stream, theta: &mut [f64]) {
            rng.fill_normal(theta);
        }
        fn log_prior(&self, theta: &[f64], _: &mut [f64]) -> f64 {
            -0.5 * theta[0] * theta[0]
        }
        fn log_likelihood(&self, _: &[f64], _: &mut [f64]) -> f64 {
            0.0
        }
    }
    assert!(cause(&Careless).contains("lacks a constant"));
}

#[test]
fn the_bridge_covers_and_doubts_draws_of_another_law() {
    // The logarithms of exponential draws have the density exp(x - exp x), which is far from normal.
    let density = |x: &[f64]| x.iter().map(|x| x - x.exp()).sum::<f64>() + 7.0;
    let estimate = |seed, stretch: f64| {
        let mut rng = Stream::new(seed, 0);
        let chains =
            [(); 2].map(|()| Array2::from_shape_fn((500, 3), |_| stretch * rng.exponential().ln()));
        Bridge::new(seed).estimate(&density, &chains).unwrap()
    };
    let covers = |&seed: &u64| {
        let (low, high) = estimate(seed, 1.0).interval();
        (low..high).contains(&7.0)
    };
    assert!((0..100).filter(covers).count() >= 88);
    assert!(matches!(
        estimate(0, 2.0).doubts[..],
        [Doubt::WrongDraws(_)]
    ));
    let apart = Bridge::between(
        &Vec::from_iter((0..500).map(f64::from)),
        &Vec::from_iter((0..500).map(|i| -50.0 - f64::from(i))),
    );
    assert_eq!(apart.doubts, [Doubt::PoorOverlap]);
}
