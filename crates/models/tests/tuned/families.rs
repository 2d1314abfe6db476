//! Every family on every layout, against its density written out plainly.

use langevin::{Batch, Posterior, Potential};
use mc_core::{Gradient, Settings, Stream};
use models::*;
use ndarray::{Array1, Array2, aview1};

fn prior() -> LogNormal {
    LogNormal::new(1.5, 2.0).unwrap()
}

/// `plain(y, arguments)` is minus the log likelihood, and `draw` makes a response.
fn compare<L: Likelihood + Copy + Send + 'static>(
    likelihood: L,
    draw: fn(&mut Stream) -> f64,
    plain: fn(f64, &[f64]) -> f64,
) {
    mc_core::simd::at_each_width(|| compare_at_one_width(likelihood, draw, plain));
}

fn compare_at_one_width<L: Likelihood + Copy + Send + 'static>(
    likelihood: L,
    draw: fn(&mut Stream) -> f64,
    plain: fn(f64, &[f64]) -> f64,
) {
    let mut rng = Stream::new(1, 0);
    for case in 0..40 {
        let (rows, columns) = (1 + rng.below(150), rng.below(20));
        let x = Array2::from_shape_fn((rows, columns), |_| {
            if rng.below(3) == 0 { rng.normal() } else { 0.0 }
        });
        let mut column =
            |draw: fn(&mut Stream) -> f64| (0..rows).map(|_| draw(&mut rng)).collect::<Vec<_>>();
        let observed = Observations {
            trials: None,
            responses: column(draw),
            weights: (case % 4 > 1).then(|| column(|rng| rng.below(3) as f64)),
            offsets: (case % 3 > 0).then(|| column(Stream::normal)),
        };
        let sparse =
            |row: usize, out: &mut Vec<_>| out.extend(x.row(row).iter().copied().enumerate());
        let design = if case % 2 == 0 {
            Design::new(x.view())
        } else {
            Design::from_sparse_rows(rows, columns, sparse)
        }
        .unwrap();
        let scaling = Scaling::standardizing(design.summarize(None).into_iter().enumerate(), true)
            .with_response(0.5, 0.7);
        let model = Glm::new(
            likelihood,
            design,
            observed.clone(),
            scaling,
            GaussianPrior::Raw(2.0),
        )
        .unwrap();
        let dimension = model.dimension();
        let [theta, centre] = [(); 2].map(|()| {
            (0..dimension)
                .map(|_| 0.3 * rng.normal())
                .collect::<Vec<_>>()
        });

        let mut raw = theta.clone();
        model.to_raw(&theta, &mut raw);
        let (coefficients, extras) = raw.split_at(dimension - likelihood.extras());
        let term = |row: usize| {
            let offset = observed
                .offsets
                .as_ref()
                .map_or(0.0, |offsets| offsets[row]);
            let etas = coefficients
                .chunks(columns + 1)
                .map(|beta| offset + beta[0] + x.row(row).dot(&aview1(&beta[1..])));
            observed.weight(row)
                * plain(
                    observed.responses[row],
                    &etas.chain(extras.iter().copied()).collect::<Vec<_>>(),
                )
        };
        for first in [0, rng.below(rows)] {
            let exact: f64 = (first..rows).map(term).sum();
            assert!(
                (model.range_value(&theta, first..rows) - exact).abs()
                    < 1e-10 * (1.0 + exact.abs())
            );
        }
        mcmc::check_gradient(&Posterior(&model), &theta).unwrap();

        let (all, ones): (Vec<usize>, _) = ((0..rows).collect(), vec![1.0; rows]);
        let batch = Batch {
            rows: &all,
            weights: &ones,
        };
        let rows_gradient = |at: &[f64]| {
            let mut gradient = vec![0.0; dimension];
            Posterior(&model).log_density_and_gradient(at, &mut gradient);
            model.add_prior(at, &mut gradient);
            -Array1::from(gradient)
        };
        let mut change = vec![0.0; dimension];
        model.add_batch_change(&theta, &centre, batch, &mut change);
        assert!(
            (rows_gradient(&theta) - rows_gradient(&centre) - aview1(&change))
                .iter()
                .all(|error| error.abs() < 1e-8)
        );
        let [above, below] = [1e-5, -1e-5]
            .map(|reach| rows_gradient(&(&aview1(&centre) * reach + aview1(&theta)).to_vec()));
        let bent = model
            .batch_hessian(&theta, batch)
            .unwrap()
            .dot(&aview1(&centre));
        assert!(
            ((above - below) / 2e-5 - &bent)
                .iter()
                .zip(&bent)
                .all(|(error, size)| error.abs() < 1e-5 * (1.0 + size.abs()))
        );
    }
}

fn count(rng: &mut Stream) -> f64 {
    (2.0 * rng.normal()).exp().floor()
}

#[test]
fn every_family_matches_its_plain_density_and_passes_the_checker() {
    compare(
        Logistic,
        |rng| rng.below(2) as f64,
        |y, at| at[0].exp().ln_1p() - y * at[0],
    );
    compare(Linear { sigma: prior() }, Stream::normal, |y, at| {
        0.5 * ((y - at[0]) / at[1].exp()).powi(2) + at[1]
    });
    compare(Poisson, count, |y, at| at[0].exp() - y * at[0]);
    compare(
        NegativeBinomial {
            dispersion: prior(),
        },
        count,
        |y, at| {
            let (mean, phi) = (at[0].exp(), at[1].exp());
            let rising: f64 = (0..y as u32).map(|k| (phi + f64::from(k)).ln()).sum();
            -rising - phi * (phi / (mean + phi)).ln() - y * (mean / (mean + phi)).ln()
        },
    );
    compare(
        Softmax { classes: 4 },
        |rng| rng.below(4) as f64,
        |y, at| {
            let odds = [1.0, at[0].exp(), at[1].exp(), at[2].exp()];
            -(odds[y as usize] / odds.iter().sum::<f64>()).ln()
        },
    );
}

#[test]
fn the_negative_binomial_reaches_the_poisson_without_rounding() {
    let model = NegativeBinomial {
        dispersion: prior(),
    };
    for (count, eta) in [(0.0, -3.0), (4.0, 1.0), (1000.0, 7.0)] {
        let (mean, mut slopes) = (f64::exp(eta), [0.0; 2]);
        for log_dispersion in [20.0, 30.0, 100.0, 1000.0] {
            // The first term in 1 / φ, which is also minus its slope by ln φ.
            let excess =
                0.5 * (count - (count - mean) * (count - mean)) * f64::exp(-log_dispersion);
            let value = model.row(count, &[eta, log_dispersion], &mut slopes);
            assert!(
                (value - (mean - count * eta + excess)).abs() < 1e-9,
                "{value}"
            );
            assert!(
                (slopes[0] - (mean - count)).abs() < 1e-3 && (slopes[1] + excess).abs() < 1e-9,
                "{slopes:?}"
            );
        }
    }
}

#[test]
fn whole_log_likelihoods_sum_to_one_over_the_responses() {
    let total = |likelihood: AnyLikelihood, responses: Vec<f64>, theta: &[f64]| {
        let mut logs = responses.clone();
        let design = Design::from_rows(logs.len(), 1, |_, x| x[0] = 1.0).unwrap();
        let model = Glm::new(
            likelihood,
            design,
            responses,
            Scaling::none(1, false),
            GaussianPrior::Raw(1.0),
        );
        model.unwrap().log_likelihoods(theta, 0, &mut logs);
        logs.iter().map(|log| log.exp()).sum::<f64>()
    };
    let steps =
        |count, width: f64, first: f64| (0..count).map(|k| first + width * f64::from(k)).collect();
    for sum in [
        total(Logistic.into(), steps(2, 1.0, 0.0), &[0.7]),
        total(
            Softmax { classes: 3 }.into(),
            steps(3, 1.0, 0.0),
            &[0.7, -1.0],
        ),
        total(Poisson.into(), steps(60, 1.0, 0.0), &[1.5]),
        total(
            NegativeBinomial {
                dispersion: prior(),
            }
            .into(),
            steps(400, 1.0, 0.0),
            &[1.5, 0.3],
        ),
        total(
            NegativeBinomial {
                dispersion: prior(),
            }
            .into(),
            steps(400, 1.0, 0.0),
            &[1.5, 3.0],
        ),
        0.1 * total(
            Linear { sigma: prior() }.into(),
            steps(400, 0.1, -20.0),
            &[1.5, 0.3],
        ),
    ] {
        assert!((sum - 1.0).abs() < 1e-10, "{sum}");
    }
}

#[test]
fn a_users_likelihood_runs_on_the_same_passes() {
    #[derive(Clone, Copy)]
    struct Spread;
    impl Likelihood for Spread {
        fn row(&self, y: f64, at: &[f64], slopes: &mut [f64]) -> f64 {
            let (error, precision) = (at[0] - y, (at[1] + at[2]).exp());
            let by_log_precision = 0.5 * (precision * error * error - 1.0);
            slopes.copy_from_slice(&[precision * error, by_log_precision, by_log_precision]);
            0.5 * (precision * error * error - at[1] - at[2])
        }
        fn predictors(&self) -> usize {
            2
        }
        fn extras(&self) -> usize {
            1
        }
    }
    compare(Spread, Stream::normal, |y, at| {
        0.5 * ((at[1] + at[2]).exp() * (y - at[0]).powi(2) - at[1] - at[2])
    });
}

/// With flat priors on β and ln σ, σ² is inverse gamma and β is Student's t about least squares.
#[test]
fn the_linear_family_matches_the_conjugate_closed_form() {
    let (mut rng, rows, freedom) = (Stream::new(1, 0), 25, 22.0);
    let x = Array2::from_shape_fn(
        (rows, 3),
        |(_, j)| if j == 0 { 1.0 } else { 3.0 + rng.normal() },
    );
    let y = x
        .dot(&aview1(&[1.0, -2.0, 0.5]))
        .mapv(|mean| mean + 2.0 * rng.normal());
    let inverse = mcmc::linalg::inverse(x.t().dot(&x).view()).unwrap();
    let best = inverse.dot(&x.t().dot(&y));
    let mean_variance = (x.dot(&best) - &y).pow2().sum() / (freedom - 2.0);

    let flat = Linear {
        sigma: LogNormal::new(1.0, 1e6).unwrap(),
    };
    let model = Glm::new(
        flat,
        Design::new(x.view()).unwrap(),
        y.to_vec(),
        Scaling::none(3, false),
        GaussianPrior::Raw(1e6),
    )
    .unwrap();
    let recorder = mc_core::Recorder::derived(["0", "1", "2", "variance"], |theta: &[f64], row| {
        row.copy_from_slice(&[theta[0], theta[1], theta[2], (2.0 * theta[3]).exp()]);
    });
    let (target, settings) = (Posterior(&model), Settings::new(1).draws(20_000));
    let mut run = mc_core::Run::new(
        &target,
        mcmc::nuts(),
        mc_core::Start::dispersed(4),
        recorder,
        settings,
    )
    .unwrap();
    run.finish().unwrap();
    let exact = (0..3).map(|j| (best[j], (mean_variance * inverse[[j, j]]).sqrt()));
    let exact = exact.chain([(
        mean_variance,
        mean_variance * (2.0_f64 / (freedom - 4.0)).sqrt(),
    )]);
    for (row, (mean, sd)) in diagnostics::summarize(&run.into_draws().unwrap())
        .parameters
        .iter()
        .zip(exact)
    {
        assert!(
            (row.mean.unwrap() - mean).abs() < 4.5 * row.mcse_mean.unwrap(),
            "{row:?}"
        );
        assert!(
            (row.sd.unwrap() - sd).abs() < 4.5 * row.mcse_sd.unwrap(),
            "{row:?}"
        );
    }
}
