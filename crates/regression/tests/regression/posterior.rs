use formats::Table;
use ndarray::{Array1, Array2};
use regression::{Family, FitOptions, Regression, Sampler, Spec};

const ROWS: usize = 150;

fn row(i: usize) -> (f64, f64) {
    (f64::from(i * 7 % 13 < 3 + i % 5), (i % 5) as f64)
}

/// Draws of the intercept and slope, with the predictor as `unit` × x + `origin`.
fn fit(sampler: Sampler, prior_sd: Option<f64>, unit: f64, origin: f64) -> [Array1<f64>; 2] {
    let values = Array2::from_shape_fn((ROWS, 2), |(i, j)| [row(i).0, unit * row(i).1 + origin][j]);
    let table = Table::from_matrix(vec!["y".to_owned(), "x".to_owned()], values).unwrap();
    let model = Regression::new(
        table,
        &Spec {
            prior_sd,
            ..Spec::new(Family::Logistic, "y")
        },
    )
    .unwrap();
    let fit = model
        .fit(&FitOptions {
            sampler,
            draws: Some(5000),
            ..FitOptions::new(1)
        })
        .unwrap();
    assert!(fit.summary.verdict.ok, "{}", fit.summary);
    ["intercept", "x"].map(|name| fit.draws.pooled(name).unwrap())
}

#[test]
fn both_samplers_agree_with_quadrature() {
    let (mut mass, mut sums) = (0.0, [[0.0; 2]; 2]);
    for cell in 0..200 * 200 {
        let theta = [cell / 200, cell % 200].map(|k| f64::from(k - 100) * 0.03);
        let term = |(y, x): (f64, f64)| {
            let eta = theta[0] + theta[1] * x;
            y * eta - eta.exp().ln_1p()
        };
        let prior = -2.0 * (theta[0].powi(2) + theta[1].powi(2));
        let weight = ((0..ROWS).map(row).map(term).sum::<f64>() + prior).exp();
        mass += weight;
        for (sum, value) in sums.iter_mut().zip(theta) {
            *sum = [sum[0] + weight * value, sum[1] + weight * value * value];
        }
    }
    for (sampler, tolerance) in [(Sampler::Rwm, 0.04), (Sampler::Sgld, 0.1)] {
        for (draws, sum) in fit(sampler, Some(0.5), 1.0, 0.0).iter().zip(sums) {
            let mean = sum[0] / mass;
            let sd = (sum[1] / mass - mean * mean).sqrt();
            assert!(
                (draws.mean().unwrap() - mean).abs() < tolerance * sd,
                "{sampler:?}"
            );
            assert!((draws.std(1.0) / sd - 1.0).abs() < tolerance, "{sampler:?}");
        }
    }
}

#[test]
fn units_and_origin_do_not_change_the_fit() {
    for sampler in [Sampler::Rwm, Sampler::Sgld] {
        let plain = fit(sampler, None, 1.0, 0.0);
        for (unit, origin) in [(1e-9, 0.0), (1e12, 0.0), (1.0, 1.7e9), (-3.0, 2000.0)] {
            let [intercept, slope] = fit(sampler, None, unit, origin);
            for (moved, plain) in [intercept + &slope * origin, slope * unit]
                .iter()
                .zip(&plain)
            {
                let (shift, sd) = (
                    moved.mean().unwrap() - plain.mean().unwrap(),
                    plain.std(1.0),
                );
                assert!(shift.abs() < 0.06 * sd, "{sampler:?} {unit} {origin}");
                assert!(
                    (moved.std(1.0) / sd - 1.0).abs() < 0.05,
                    "{sampler:?} {unit} {origin}"
                );
            }
        }
    }
}
