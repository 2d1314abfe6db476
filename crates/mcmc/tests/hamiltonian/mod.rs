//! MALA, HMC and NUTS on normal targets, whose moments are known.

use mc_core::{
    Draws, Gradient, Kernel, Recorder, Run, Settings, Start, Stream, sample, with_gradient,
};
use mcmc::{Hamiltonian, Metric, MetricKind, NoUTurn, hmc, mala, nuts};
use ndarray::{Array1, Array2, aview_mut1, aview1};

fn normal(mean: Vec<f64>, covariance: &Array2<f64>) -> impl Gradient + Sync + use<> {
    let precision = mcmc::linalg::inverse(covariance.view()).unwrap();
    with_gradient(move |x, gradient| {
        for (slope, row) in gradient.iter_mut().zip(precision.rows()) {
            *slope = row
                .iter()
                .zip(x)
                .zip(&mean)
                .map(|((p, x), mean)| p * (mean - x))
                .sum();
        }
        0.5 * gradient
            .iter()
            .zip(x)
            .zip(&mean)
            .map(|((g, x), mean)| g * (x - mean))
            .sum::<f64>()
    })
}

fn standard() -> impl Gradient + Sync {
    with_gradient(|x, gradient| {
        aview_mut1(gradient).scaled_add(-1.0, &aview1(x));
        -0.5 * aview1(x).dot(&aview1(x))
    })
}

fn pair() -> impl Gradient + Sync {
    normal(vec![0.0, 3.0], &ndarray::array![[1.0, 1.5], [1.5, 4.0]])
}

/// The largest error among the moments of [`pair`], in standard errors.
fn worst_error(draws: &Draws) -> f64 {
    type Moment = fn(f64, f64) -> f64;
    let moments: [(Moment, f64); 6] = [
        (|x, _| x, 0.0),
        (|_, y| y, 0.0),
        (|x, _| x * x, 1.0),
        (|_, y| y * y, 4.0),
        (|x, y| x * y, 1.5),
        (|x, _| x.powi(4), 3.0),
    ];
    let error = |(moment, exact): (Moment, f64)| {
        let mut mean = mc_core::BatchMeans::new();
        draws
            .chains()
            .iter()
            .flat_map(|chain| chain.rows())
            .for_each(|row| mean.push(moment(row[0], row[1] - 3.0)));
        let estimate = mean.mean().unwrap();
        (estimate.value - exact).abs() / estimate.standard_error
    };
    moments.map(error).into_iter().fold(0.0, f64::max)
}

#[test]
fn a_million_draws_have_the_targets_moments() {
    let settings = Settings::new(1).draws(250_000);
    let run = |draws: Result<Draws, _>| worst_error(&draws.unwrap());
    // A step near the limit of stability makes any fault in the weights show.
    let coarse = Hamiltonian::new(NoUTurn::default(), 1.0);
    assert!(run(sample(&pair(), coarse, Start::dispersed(2), settings)) < 4.5);
    assert!(run(sample(&pair(), nuts(), Start::dispersed(2), settings)) < 4.5);
    assert!(run(sample(&pair(), hmc(), Start::dispersed(2), settings)) < 4.5);
    assert!(run(sample(&pair(), mala(), Start::dispersed(2), settings)) < 4.5);
    let wider = normal(
        vec![0.0, 3.0],
        &(ndarray::array![[1.0, 1.5], [1.5, 4.0]] * 1.03),
    );
    assert!(run(sample(&wider, nuts(), Start::dispersed(2), settings)) > 4.5);
}

#[test]
fn no_step_size_hides_the_u_turn() {
    for step in 0..120 {
        let kernel = Hamiltonian::new(NoUTurn::default(), 0.03 * 1.03_f64.powi(step));
        let start = Start::random(|rng| (0..200).map(|_| rng.normal()).collect::<Vec<_>>());
        let draws = sample(
            &standard(),
            kernel,
            start,
            Settings::new(1).chains(1).warmup(0).draws(30),
        )
        .unwrap();
        assert_eq!(draws.facts.max_tree_depth, Some(10));
        let deepest =
            draws.statistics().column("treedepth__").unwrap()[0].fold(0.0, |a: f64, b| a.max(*b));
        assert!(deepest <= 8.0, "depth {deepest} at step {step}");
    }
}

/// The ratio of the largest variance to the smallest that a tuned metric leaves.
fn condition_left(covariance: &Array2<f64>, kind: MetricKind, given: Metric) -> f64 {
    let dimension = covariance.nrows();
    let (target, mut kernel) = (normal(vec![1.0; dimension], covariance), nuts());
    (kernel.adaptation.metric, kernel.kernel.metric) = (kind, given);
    let settings = Settings::new(1).chains(1).warmup(500).draws(1);
    let mut run = Run::new(
        &target,
        kernel,
        Start::dispersed(dimension),
        |_: &[f64], _: &_| (),
        settings,
    )
    .unwrap();
    run.finish().unwrap();
    let whiten = mcmc::linalg::inverse(
        run.kernels()
            .next()
            .unwrap()
            .kernel
            .metric
            .factor(dimension)
            .view(),
    )
    .unwrap();
    let variances = mcmc::linalg::symmetric_eigen(whiten.dot(covariance).dot(&whiten.t()).view())
        .unwrap()
        .0;
    variances[dimension - 1] / variances[0]
}

#[test]
fn warm_up_finds_the_shape_of_a_normal() {
    let scales = Array1::logspace(10.0, -4.0, 4.0, 20);
    let correlated = Array2::from_shape_fn((20, 20), |(i, j)| {
        scales[i] * scales[j] * 0.95_f64.powi(i.abs_diff(j) as i32)
    });
    let given = Metric::from_factor(Array2::from_diag(&scales)).unwrap();
    assert!(condition_left(&correlated, MetricKind::Automatic, Metric::default()) < 4.0);
    assert!(condition_left(&correlated, MetricKind::Dense, given) < 1.01);
    assert!(condition_left(&correlated, MetricKind::Diagonal, Metric::default()) > 100.0);
    assert!(
        condition_left(
            &Array2::from_diag(&scales),
            MetricKind::Diagonal,
            Metric::default()
        ) < 1.01
    );
    // Fewer draws than coordinates, and one direction of variance 401.
    let spiked = Array2::eye(400) + 1.0;
    assert!(condition_left(&spiked, MetricKind::Automatic, Metric::default()) < 8.0);
}

#[test]
fn a_low_rank_metric_applies_its_factor() {
    let mut rng = Stream::new(1, 0);
    let seed = Array2::from_shape_fn((19, 19), |_| rng.normal());
    let directions = mcmc::linalg::symmetric_eigen(seed.view())
        .unwrap()
        .1
        .select(ndarray::Axis(1), &[0, 5, 7]);
    let (scales, vector) = (Array1::linspace(0.5, 9.0, 19), seed.row(0).to_vec());
    let metric =
        Metric::low_rank(scales.to_vec(), directions.clone(), vec![0.01, 4.0, 100.0]).unwrap();
    let factor = metric.factor(19);
    assert!(
        (factor
            .t()
            .dot(&(&directions.column(2) / &scales))
            .mapv(|x| x * x)
            .sum()
            - 100.0)
            .abs()
            < 1e-10
    );
    let (mut colored, mut whitened) = (vec![0.0; 19], vec![0.0; 19]);
    metric.color(&vector, &mut colored);
    metric.whiten_gradient(&vector, &mut whitened);
    for (found, exact) in [
        (colored, factor.dot(&aview1(&vector))),
        (whitened, factor.t().dot(&aview1(&vector))),
    ] {
        assert!(
            (exact - aview1(&found))
                .iter()
                .all(|error| error.abs() < 1e-12)
        );
    }
}

#[test]
fn a_nan_density_is_counted_and_the_chain_goes_on() {
    let half = with_gradient(|x, gradient| {
        gradient[0] = -x[0];
        if x[0] < 0.0 {
            f64::NAN
        } else {
            -0.5 * x[0] * x[0]
        }
    });
    let draws = sample(
        &half,
        nuts(),
        Start::dispersed(1),
        Settings::new(1).draws(20_000),
    )
    .unwrap();
    assert!(draws.facts.sampling.invalid_densities > 0);
    assert!(
        (draws.pooled("x[1]").unwrap().mean().unwrap() - (2.0 / std::f64::consts::PI).sqrt()).abs()
            < 0.04
    );
}

#[test]
fn steps_allocate_nothing() {
    fn allocations<T: Gradient>(target: &T, mut kernel: impl Kernel<T, State = [f64]>) -> u64 {
        let (mut state, mut rng) = ([0.5, 2.0], Stream::new(1, 0));
        kernel.start(target, &state).unwrap();
        allocation_counter::measure(|| {
            (0..500).for_each(|_| drop(kernel.step(target, &mut state, &mut rng)))
        })
        .count_total
    }
    assert_eq!(
        [
            allocations(&pair(), nuts()),
            allocations(&pair(), hmc()),
            allocations(&pair(), mala())
        ],
        [0; 3]
    );
}

#[test]
fn a_checkpoint_at_any_round_resumes_with_the_same_bits() {
    let (target, settings) = (
        pair(),
        Settings::new(1).chains(2).warmup(150).draws(50).round(7),
    );
    let fresh = || {
        Run::new(
            &target,
            nuts(),
            Start::dispersed(2),
            Recorder::named(["x", "y"]),
            settings,
        )
        .unwrap()
    };
    let mut run = fresh();
    while !run.advance().unwrap().done {
        let bytes = postcard::to_stdvec(&run.checkpoint()).unwrap();
        run = fresh();
        run.restore(postcard::from_bytes(&bytes).unwrap()).unwrap();
    }
    let mut unbroken = fresh();
    unbroken.finish().unwrap();
    assert_eq!(run.into_draws(), unbroken.into_draws());
}
