//! Constraints, the Cox-Ingersoll-Ross sampler and reverse diffusion.

use langevin::diffusion::Noising;
use langevin::{
    Constrained, CoxIngersollRoss, GammaCounts, Laplace, Plan, Posterior, Potential, RowSum, Wishes,
};
use mc_core::{Draws, Run, Settings, Start, Stream};
use mcmc::{Constraint, Parameters};

use crate::assert_close;

/// Allows four standard errors on top of `bias`, provided that they are small.
#[track_caller]
fn assert_average(
    draws: &Draws,
    of: impl Fn(ndarray::ArrayView1<'_, f64>) -> f64,
    exact: f64,
    bias: f64,
) {
    let mut batches = mc_core::BatchMeans::new();
    draws
        .chains()
        .iter()
        .flat_map(|chain| chain.outer_iter())
        .for_each(|row| batches.push(of(row)));
    let found = batches.mean().unwrap();
    assert!(found.standard_error < 0.03 * exact, "{found} is too rough");
    assert!(
        (found.value - exact).abs() < bias + 4.0 * found.standard_error,
        "{found} is not {exact}"
    );
}

fn cir<F: Fn(usize, f64, &mut [f64]) + Sync>(
    model: &GammaCounts<F>,
    start: &[f64],
    step: f64,
    batch: usize,
) -> Draws {
    let thin = (1.0 / step) as u64;
    let settings = Settings::new(1)
        .chains(4)
        .warmup(20 * thin)
        .draws(5000)
        .thin(thin);
    let mut run = Run::new(
        model,
        CoxIngersollRoss::new(step, batch),
        Start::at(start.to_vec()),
        model.recorder(),
        settings,
    )
    .unwrap();
    run.finish().unwrap();
    run.into_draws().unwrap()
}

fn beta_sd(shape: f64, total: f64) -> f64 {
    (shape * (total - shape) / (total + 1.0)).sqrt() / total
}

#[test]
fn a_sparse_dirichlet_is_matched_at_the_boundary() {
    let category = |row: usize| row.saturating_sub(700) / 100;
    let model = GammaCounts::dirichlet(vec![0.1; 10], 1000, |row, weight, shapes| {
        shapes[category(row)] += weight
    });
    let draws = cir(&model, &[1.0; 10], 0.1, 50);
    // An empty category is Beta(0.1, 1000.9). With u = x^0.1 its density has no pole, so the midpoint rule serves.
    let mass = |x: f64| {
        let width = x.powf(0.1) / 1e4;
        (0..10_000)
            .map(|i| width * (1.0 - (width * (f64::from(i) + 0.5)).powi(10)).powf(999.9))
            .sum::<f64>()
    };
    for x in [1e-15, 1e-10, 1e-6, 1e-4, 1e-3] {
        let below = |row: ndarray::ArrayView1<'_, f64>| {
            row.iter().skip(3).filter(|&&p| p < x).count() as f64 / 7.0
        };
        assert_average(&draws, below, mass(x) / mass(1.0), 0.0);
    }
    assert_average(&draws, |row| row[1], 100.1 / 1001.0, 0.0);
    let bias = draws.facts.bias.as_ref().unwrap();
    for (j, shape) in [(0, 800.1), (1, 100.1)] {
        let sd = draws.pooled(&format!("x[{}]", j + 1)).unwrap().std(1.0);
        assert_close(1.0 + bias.sd[j], sd / beta_sd(shape, 1001.0), 0.025);
    }
    assert!(bias.sd[9].abs() < 1e-3 && !bias.is_tolerable());
}

#[test]
fn the_reported_bias_counts_the_noise_of_other_categories() {
    // Every row counts once for the first category, whose own shape is therefore free of noise.
    let model = GammaCounts::dirichlet(vec![1.0; 2], 1000, |row, weight, shapes| {
        shapes[0] += weight;
        shapes[1] += weight * 2.0 * (row % 2) as f64;
    });
    let draws = cir(&model, &[1000.0; 2], 0.2, 20);
    let ratio = draws.pooled("x[1]").unwrap().std(1.0) / beta_sd(1001.0, 2002.0);
    assert!(ratio > 1.5);
    assert_close(1.0 + draws.facts.bias.unwrap().sd[0], ratio, 0.025);
}

#[test]
fn a_whole_batch_gives_the_exact_gamma_at_any_step() {
    let model = GammaCounts::gamma(vec![0.5], 3, |_, weight, shapes| shapes[0] += weight);
    let draws = cir(&model, &[0.0], 1.0, 3);
    assert_average(&draws, |x| x[0], 3.5, 0.0);
    assert_average(&draws, |x| (x[0] - 3.5).powi(2), 3.5, 0.0);
    assert_eq!(draws.facts.bias.unwrap().sd, [0.0]);
}

/// A rate that is Gamma(61, 30), and probabilities that are Dirichlet(31, 16, 16), under flat priors.
fn conjugate() -> mcmc::Model<'static, mcmc::Rows<impl Potential>> {
    let mut parameters = Parameters::new();
    parameters.scalar("rate", Constraint::Positive);
    parameters.vector("p", 3, Constraint::Simplex);
    let rows = RowSum::new(
        4,
        60,
        |_, _| 0.0,
        |x, row, weight, gradient| {
            let (wait, j) = ([0.25, 0.75][row % 2], [1, 1, 2, 3][row % 4]);
            gradient[0] += weight * (wait - 1.0 / x[0]);
            gradient[j] -= weight / x[j];
            x[0] * wait - x[0].ln() - x[j].ln()
        },
    );
    Constrained::new(parameters, rows).unwrap()
}

#[test]
fn constrained_gradients_pass_the_checker() {
    let mut rng = Stream::new(1, 0);
    for _ in 0..20 {
        mcmc::check_gradient(&Posterior(&conjugate()), &[(); 3].map(|()| rng.normal())).unwrap();
    }
}

#[test]
fn constrained_minibatches_match_a_conjugate_posterior() {
    let model = conjugate();
    let laplace = Laplace::find(&model, &[0.0; 3]).unwrap();
    let wishes = Wishes {
        batch_size: Some(20),
        ..Wishes::default()
    };
    let plan = Plan::new(&model, &laplace, &wishes, 1).unwrap();
    let settings = Settings::new(1).draws(10_000).thin(plan.relaxation_steps());
    let mut run = Run::new(
        &model,
        plan.kernel(),
        laplace.start(),
        model.recorder(),
        settings,
    )
    .unwrap();
    run.finish().unwrap();
    let draws = run.into_draws().unwrap();
    // Without the Jacobian these means would be off by 0.13 sd.
    for (j, mean, sd) in [
        (0, 61.0 / 30.0, 61f64.sqrt() / 30.0),
        (1, 31.0 / 63.0, beta_sd(31.0, 63.0)),
    ] {
        assert_average(&draws, |x| x[j], mean, 0.02 * sd);
        assert_average(&draws, |x| (x[j] - mean).powi(2), sd * sd, 0.04 * sd * sd);
    }
}

#[test]
fn reverse_diffusion_recovers_a_mixture() {
    let (noising, mixture) = (Noising::default(), [[0.3, -1.5, 0.3], [0.7, 1.0, 0.2]]);
    let score = |x: &[f64], time, out: &mut [f64]| {
        let (signal, noise) = (noising.signal(time), noising.noise(time));
        let [(a, pull_a), (b, pull_b)] = mixture.map(|[weight, mean, sd]| {
            let sd = noise.hypot(signal * sd);
            let z = (x[0] - signal * mean) / sd;
            (weight * (-0.5 * z * z).exp() / sd, -z / sd)
        });
        out[0] = (a * pull_a + b * pull_b) / (a + b);
    };
    let values = noising
        .sample(score, 1, 8000, 400, 1)
        .unwrap()
        .pooled("x[1]")
        .unwrap();
    for [weight, mean, sd] in mixture {
        let part: ndarray::Array1<f64> =
            values.iter().copied().filter(|x| x * mean > 0.0).collect();
        let count = part.len() as f64;
        assert!((count / 8000.0 - weight).abs() < 4.0 * (0.21f64 / 8000.0).sqrt());
        assert!((part.mean().unwrap() - mean).abs() < 4.0 * sd / count.sqrt());
        assert_close(part.std(1.0), sd, 4.0 / (2.0 * count).sqrt());
    }
}

#[test]
fn forward_steps_compose_to_the_closed_form() {
    let mut x = ndarray::Array1::from_elem(40_000, 2.0);
    let mut rng = Stream::new(1, 0);
    for times in [0.0..0.1, 0.1..0.3] {
        Noising::default().advance(x.as_slice_mut().unwrap(), times, &mut rng);
    }
    let integral: f64 = 0.1 * 0.3 + 19.9 * 0.3 * 0.3 / 2.0;
    assert_close(x.mean().unwrap(), 2.0 * (-0.5 * integral).exp(), 0.013);
    assert_close(x.var(1.0), 1.0 - (-integral).exp(), 0.03);
}

#[test]
fn reverse_diffusion_gives_no_small_bias_for_a_mode_that_is_too_wide() {
    // Two modes of sd 0.15 at ±`place`. Twenty steps make each 60% too wide, and hardly change the overall sd.
    let bias = |place: f64, count, steps, seed| {
        let noising = Noising::default();
        let score = |x: &[f64], time, out: &mut [f64]| {
            let signal = noising.signal(time);
            let variance = 1.0 - signal * signal * (1.0 - 0.15 * 0.15);
            let mode = place * signal;
            out[0] = (mode * (mode * x[0] / variance).tanh() - x[0]) / variance;
        };
        noising
            .sample(score, 1, count, steps, seed)
            .unwrap()
            .facts
            .bias
            .unwrap()
    };
    for seed in 0..10 {
        assert!(!bias(2.0, 2000, 20, seed).is_tolerable());
        let fine = bias(2.0, 2000, 200, seed);
        assert!(fine.is_measured() && fine.is_tolerable(), "{fine:?}");
        let few = bias(2.0, 100, 20, seed);
        assert!(!few.is_measured() || !few.is_tolerable());
    }
    assert!(!bias(100.0, 2000, 1000, 1).is_measured());
}
