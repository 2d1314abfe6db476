//! The negative binomial at its Poisson limit, and scores that tell the families apart.

use mc_core::Stream;
use mc_core::rand_distr::{Distribution, Gamma, Poisson};
use ndarray::Array2;
use regression::{Family, FitOptions, Spec};

use crate::{from_matrix, table};

fn counts(rows: usize, dispersion: f64, seed: u64) -> Array2<f64> {
    let mut rng = Stream::new(seed, 7);
    Array2::from_shape_simple_fn((rows, 1), || {
        let rate = Gamma::new(dispersion, 5.0 / dispersion)
            .unwrap()
            .sample(&mut rng);
        Poisson::new(rate.max(1e-300)).unwrap().sample(&mut rng)
    })
}

/// Minus the log probability of `count`, as a plain product.
fn loss(count: f64, mean: f64, dispersion: f64) -> f64 {
    let factors = (0..count as u32).map(|k| {
        (mean * (dispersion + f64::from(k)) / (dispersion + mean) / f64::from(k + 1)).ln()
    });
    dispersion * (mean / dispersion).ln_1p() - factors.sum::<f64>()
}

#[test]
fn poisson_counts_give_a_clean_negative_binomial_fit_in_every_seed() {
    for seed in 0..16 {
        let values = counts([200, 1000][seed as usize % 2], 1e15, seed);
        let model = from_matrix(values.clone(), &Spec::new(Family::NegativeBinomial, "y"));
        let fit = model.fit(&FitOptions::new(seed)).unwrap();
        assert!(
            fit.summary.verdict.ok && fit.draws.facts.warmup.invalid_densities == 0,
            "{fit}"
        );

        // The mean is orthogonal to the dispersion, so holding it at the counts' mean is all but exact.
        let mean = values.mean().unwrap();
        let grid: Vec<f64> = (-50..300).map(|k| 0.1 * f64::from(k)).collect();
        let potential = |t: f64| {
            values.iter().map(|&y| loss(y, mean, t.exp())).sum::<f64>() + 0.5 * (t / 2.5).powi(2)
        };
        let floor = potential(5.0);
        let weights: Vec<f64> = grid.iter().map(|&t| (floor - potential(t)).exp()).collect();
        let expect = |of: &dyn Fn(f64) -> f64| {
            grid.iter()
                .zip(&weights)
                .map(|(&t, w)| of(t) * w)
                .sum::<f64>()
                / weights.iter().sum::<f64>()
        };
        let logs = fit.draws.pooled("dispersion").unwrap().ln();
        assert!(
            (logs.mean().unwrap() - expect(&|t| t)).abs() < 0.2 * logs.std(1.0),
            "seed {seed}"
        );
        let (row, exact_mean) = (
            fit.summary.parameter("dispersion").unwrap(),
            expect(&f64::exp),
        );
        let exact_sd = expect(&|t| (t.exp() - exact_mean).powi(2)).sqrt();
        for (shown, error, exact) in [
            (row.mean, row.mcse_mean, exact_mean),
            (row.sd, row.mcse_sd, exact_sd),
        ] {
            assert!(
                shown.is_none_or(|shown| (shown - exact).abs() < 5.0 * error.unwrap()),
                "{row:?} is not {exact}"
            );
        }
    }
}

#[test]
fn the_held_out_score_judges_the_whole_predictive_law() {
    let (fitted, held_out) = (counts(2000, 0.5, 1), counts(500, 0.5, 2));
    for (family, dispersion) in [(Family::Poisson, 1e12), (Family::NegativeBinomial, 0.5)] {
        let model = from_matrix(fitted.clone(), &Spec::new(family, "y"));
        let fit = model.fit(&FitOptions::new(1)).unwrap();
        let score = model
            .encoding()
            .score(&fit.draws, &table(held_out.clone()), false)
            .unwrap();
        // With this many rows the posterior is nearly a point.
        let losses = held_out.mapv(|count| loss(count, fitted.mean().unwrap(), dispersion));
        assert!(
            (score.log_loss / losses.mean().unwrap() - 1.0).abs() < 0.005,
            "{score}"
        );
        assert!(
            (score.log_loss_error.unwrap() * 500_f64.sqrt() / losses.std(1.0) - 1.0).abs() < 0.08,
            "{score}"
        );
    }
}
