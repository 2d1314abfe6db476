//! The linear family against quadrature over σ, with the coefficients integrated out among the rows.

use diagnostics::ProblemKind;
use mc_core::Stream;
use mcmc::linalg::Cholesky;
use ndarray::{Array1, Array2, array};
use regression::{Family, Fit, FitOptions, Regression, Sampler, Spec};

use crate::{fit_matrix, from_matrix};

fn normals(rows: usize, columns: usize, seed: u64) -> Array2<f64> {
    let mut rng = Stream::new(seed, 0);
    Array2::from_shape_simple_fn((rows, columns), || rng.normal())
}

fn given(sd: f64) -> Spec {
    Spec {
        prior_sd: Some(sd),
        ..Spec::new(Family::Linear, "y")
    }
}

/// The posterior means of the coefficients and of ln σ, from y ~ N(0, σ² I + sd² X Xᵀ).
fn by_quadrature(values: &Array2<f64>, sd: f64) -> Array1<f64> {
    let (y, mut x) = (values.column(0), values.clone());
    x.column_mut(0).fill(1.0);
    let (kernel, centre) = (x.dot(&x.t()) * sd * sd, y.std(0.0).ln());
    let at = |log_sigma: f64| {
        let factor =
            Cholesky::new((&kernel + Array2::<f64>::eye(y.len()) * (2.0 * log_sigma).exp()).view())
                .unwrap();
        let solved = factor.solve(y);
        let log_density = -factor.lower().diag().ln().sum()
            - 0.5 * y.dot(&solved)
            - 0.5 * ((log_sigma - centre) / 2.5).powi(2);
        let means = (x.t().dot(&solved) * sd * sd)
            .into_iter()
            .chain([log_sigma]);
        (log_density, means.collect::<Array1<f64>>())
    };
    weighted_mean(
        (-300..300)
            .map(|k| at(centre + 0.04 * f64::from(k)))
            .collect(),
    )
}

/// The mean over an even grid, each of whose points is a log density and some values.
fn weighted_mean(grid: Vec<(f64, Array1<f64>)>) -> Array1<f64> {
    let top = grid.iter().map(|point| point.0).fold(f64::MIN, f64::max);
    let weights = || grid.iter().map(|point| (point.0 - top).exp());
    let sum = weights()
        .zip(&grid)
        .fold(Array1::zeros(grid[0].1.len()), |sum, (weight, point)| {
            sum + &point.1 * weight
        });
    sum / weights().sum::<f64>()
}

#[track_caller]
fn assert_exact(fit: &Fit, exact: &Array1<f64>) {
    for ((name, row), exact) in fit
        .draws
        .names()
        .iter()
        .zip(&fit.summary.parameters)
        .zip(exact)
    {
        let draws = fit.draws.pooled(name).unwrap();
        let draws = if name == "sigma" { draws.ln() } else { draws };
        let error = draws.std(1.0) / row.ess_bulk.unwrap().sqrt();
        assert!(
            (draws.mean().unwrap() - exact).abs() < 5.0 * error,
            "{name} is not {exact}: {row:?}"
        );
    }
}

#[test]
fn any_shape_matches_quadrature() {
    for (seed, (rows, predictors)) in
        (0..).zip([(20, 30), (20, 19), (20, 18), (5, 1), (60, 4), (12, 50)])
    {
        let values = normals(rows, 1 + predictors, seed);
        let fit = fit_matrix(values.clone(), &given(0.3), seed);
        assert!(
            fit.summary.verdict.ok && fit.sampler == Sampler::Collapsed,
            "{fit}"
        );
        assert_exact(&fit, &by_quadrature(&values, 0.3));
        assert!(
            fit_matrix(values, &Spec::new(Family::Linear, "y"), seed)
                .summary
                .verdict
                .ok
        );
    }
}

#[test]
fn the_mode_that_holds_the_mass_is_found_and_the_prior_is_blamed() {
    // At 1000 the mass is where σ explains the response, and near 17 it is shared between two modes.
    for offset in [1000.0, 17.0, 17.3] {
        let mut values = normals(40, 2, 1);
        values.column_mut(0).mapv_inplace(|y| y + offset);
        let fit = fit_matrix(values.clone(), &given(1.0), 1);
        assert_exact(&fit, &by_quadrature(&values, 1.0));
        assert!(fit.summary.verdict.has(ProblemKind::Prior), "{fit}");
        if offset == 1000.0 {
            let options = FitOptions {
                sampler: Sampler::Nuts,
                ..FitOptions::new(1)
            };
            assert_exact(
                &from_matrix(values.clone(), &given(1.0))
                    .fit(&options)
                    .unwrap(),
                &by_quadrature(&values, 1.0),
            );
        }
    }
}

#[test]
fn many_rows_do_not_hold_the_fit_at_the_mode_without_the_mass() {
    // From some thousands of rows on, a search from least squares stays at the intercept 1000.
    for rows in [5000, 60_000] {
        let values = normals(rows, 1, 1) + 1000.0;
        let (n, mean, sd) = (rows as f64, values.mean().unwrap(), values.std(0.0));
        // With an intercept alone, y ~ N(0, σ² I + 1 1ᵀ), whose eigenvalues are σ² and, once, σ² + n.
        let at = |log_sigma: f64| {
            let variance = (2.0 * log_sigma).exp();
            let log_density = -(n - 1.0) * log_sigma
                - 0.5 * (variance + n).ln()
                - 0.5 * n * (sd * sd / variance + mean * mean / (variance + n))
                - 0.5 * ((log_sigma - sd.ln()) / 2.5).powi(2);
            (log_density, array![n * mean / (variance + n), log_sigma])
        };
        let exact = weighted_mean((-2000..9000).map(|k| at(0.001 * f64::from(k))).collect());
        for sampler in [Sampler::Auto, Sampler::Nuts] {
            let options = FitOptions {
                sampler,
                ..FitOptions::new(1)
            };
            let fit = from_matrix(values.clone(), &given(1.0))
                .fit(&options)
                .unwrap();
            assert_exact(&fit, &exact);
            assert!(fit.summary.verdict.has(ProblemKind::Prior), "{fit}");
        }
    }
}

#[test]
fn an_offset_in_the_response_or_a_predictor_changes_only_the_intercept() {
    // Whether a search for the mode fails at such an offset depends on the data.
    for seed in 2..6 {
        // Multiples of 2⁻¹⁰ are added to 1e12 without rounding.
        let values = normals(200, 3, seed).mapv(|value| (value * 1024.0).round() / 1024.0);
        let spec = Spec::new(Family::Linear, "y");
        let plain = fit_matrix(values.clone(), &spec, 1);
        for column in [0, 1] {
            let mut moved = values.clone();
            moved.column_mut(column).mapv_inplace(|value| value + 1e12);
            let fit = fit_matrix(moved, &spec, 1);
            assert!(fit.summary.verdict.ok, "{fit}");
            for (j, (ours, theirs)) in fit
                .summary
                .parameters
                .iter()
                .zip(&plain.summary.parameters)
                .enumerate()
                .skip(column)
            {
                let (offset, sd) = (if j == 0 { 1e12 } else { 0.0 }, theirs.sd.unwrap());
                assert!(
                    (ours.mean.unwrap() - offset - theirs.mean.unwrap()).abs() < 0.12 * sd,
                    "{ours:?}"
                );
                assert!((ours.sd.unwrap() / sd - 1.0).abs() < 0.08, "{ours:?}");
            }
        }
    }
}

#[test]
fn a_wide_table_is_exact_however_far_the_prior_and_the_data_differ_in_strength() {
    for rows in [8, 20] {
        let scaled = |response: f64, predictors: f64| {
            let mut values = normals(rows, 31, 1) * predictors;
            values
                .column_mut(0)
                .mapv_inplace(|y| y / predictors * response);
            values
        };
        for values in [scaled(1e6, 1.0), scaled(1.0, 1e-6), scaled(1.0, 1e-10)] {
            assert_exact(
                &fit_matrix(values.clone(), &given(1.0), 1),
                &by_quadrature(&values, 1.0),
            );
        }
        // Each row fixes one direction among the slopes, and the prior gives every other a variance of 1.
        let fit = fit_matrix(scaled(1.0, 1e7), &given(1.0), 1);
        let slopes = fit.summary.parameters[1..31].iter();
        let variance: f64 = slopes.map(|row| row.sd.unwrap().powi(2)).sum();
        assert!(
            (variance / (30 - rows) as f64 - 1.0).abs() < 0.05,
            "{variance}"
        );
        // Further out, rounding swamps the prior.
        assert!(Regression::new(crate::table(scaled(1.0, 1e8)), &given(1.0)).is_err());
    }
}
