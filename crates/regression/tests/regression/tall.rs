//! Tall tables in which one row shapes the posterior.

use inference::Subject;
use mc_core::Stream;
use mc_core::special::logistic;
use ndarray::{Array2, s};
use regression::{Family, Fit, FitOptions, Regression, Sampler, Spec};

use crate::from_matrix;
use crate::priors::maximum_likelihood;

/// NUTS takes 15,000 gradients or more on such a table.
const NUTS_ROWS: u64 = 15_000 * 60_000;

/// Tables on which minibatches that seldom meet the miskeyed row are wrong or slow. In most, it does little harm.
const HARD_SEEDS: [u64; 6] = [13, 18, 21, 25, 33, 43];

/// A regression that does not know its rows' bounds, as a user's own model may not.
struct Unbounded<'a>(&'a Regression);

impl Subject for Unbounded<'_> {
    fn potential(&self) -> &dyn mc_core::Potential {
        self.0.potential()
    }

    fn mode(&self) -> Option<&langevin::Laplace> {
        self.0.mode()
    }
}

/// Logistic rows whose first predictor is drawn by `first`, and has no effect.
fn rows(seed: u64, first: fn(&mut Stream) -> f64) -> Array2<f64> {
    let mut rng = Stream::new(seed, 9);
    let mut values = Array2::from_shape_simple_fn((60_000, 18), || rng.normal());
    for mut row in values.rows_mut() {
        row[0] = f64::from(rng.uniform() < logistic(0.2 * row.slice(s![2..]).sum()));
        row[1] = first(&mut rng);
    }
    values
}

/// The table with `age` miskeyed in its first row, and the exact mean and sd of the age's coefficient.
///
/// The other rows make it normal, and the one row cuts that normal off.
fn miskeyed(seed: u64, age: f64) -> (Array2<f64>, [f64; 2]) {
    let mut values = rows(seed, |rng| 45.0 + 12.0 * rng.normal());
    let (beta, errors) =
        maximum_likelihood(Family::Logistic, &values.slice(s![1.., ..]).to_owned());
    let (sign, rest) = (
        beta[1].signum(),
        beta[0] + 45.0 * beta[1] + (&values.row(0) * &beta).slice(s![2..]).sum(),
    );
    (values[[0, 0]], values[[0, 1]]) = (f64::from(sign > 0.0), age);
    let moment = |power| {
        let term = |z: f64| {
            let slope = beta[1] + z * errors[1];
            slope.powi(power)
                * (-0.5 * z * z).exp()
                * logistic(sign * (rest + (age - 45.0) * slope))
        };
        (-6000..6000)
            .map(|k| term(0.001 * f64::from(k)))
            .sum::<f64>()
    };
    let mean = moment(1) / moment(0);
    (values, [mean, (moment(2) / moment(0) - mean * mean).sqrt()])
}

#[track_caller]
fn assert_right(fit: &Fit, [mean, sd]: [f64; 2]) {
    let row = &fit.summary.parameters[1];
    let near = |found: Option<f64>, exact: f64, error: Option<f64>| {
        (found.unwrap() - exact).abs() < 0.1 * sd + 4.0 * error.unwrap()
    };
    assert!(
        near(row.mean, mean, row.mcse_mean)
            && near(row.sd, sd, row.mcse_sd)
            && row.mcse_sd < Some(0.1 * sd),
        "not {mean} ± {sd}: {fit}"
    );
}

#[test]
fn minibatches_answer_for_a_miskeyed_row_or_say_that_they_cannot() {
    let mut clean = 0;
    for seed in (0..9).chain(HARD_SEEDS) {
        let (values, exact) = miskeyed(seed, [99_999.0, 9999.0, 999.0][seed as usize % 3]);
        let options = FitOptions {
            sampler: Sampler::Sg,
            ..FitOptions::new(seed)
        };
        let fit = from_matrix(values, &Spec::new(Family::Logistic, "y"))
            .fit(&options)
            .unwrap();
        if fit.summary.verdict.ok {
            assert_right(&fit, exact);
            clean += 1;
        }
    }
    assert!(clean >= 10);
}

#[test]
fn the_default_fit_of_a_miskeyed_table_is_subsampled_and_right() {
    for seed in (0..6).chain(HARD_SEEDS) {
        let (values, [mean, sd]) = miskeyed(seed, [99_999.0, 9999.0, 999.0][seed as usize % 3]);
        let fit = from_matrix(values, &Spec::new(Family::Logistic, "y"))
            .fit(&FitOptions::new(seed))
            .unwrap();
        assert!(
            fit.sampler == Sampler::Subsampled
                && fit.summary.verdict.ok
                && fit.rows_visited < NUTS_ROWS / 100,
            "{} rows: {fit}",
            fit.rows_visited
        );
        let row = &fit.summary.parameters[1];
        assert!(
            (row.mean.unwrap() - mean).abs() < 4.0 * row.mcse_mean.unwrap(),
            "not {mean}: {fit}"
        );
        assert!(
            (row.sd.unwrap() - sd).abs() < 4.0 * row.mcse_sd.unwrap(),
            "not {sd}: {fit}"
        );
    }
}

#[test]
fn without_bounds_the_default_fit_of_a_miskeyed_table_is_clean_right_and_soon_done() {
    let mut exact_runs = 0;
    for seed in 0..6 {
        let (values, exact) = miskeyed(seed, [99_999.0, 9999.0][seed as usize % 2]);
        let model = from_matrix(values, &Spec::new(Family::Logistic, "y"));
        let fit = inference::fit(&Unbounded(&model), FitOptions::new(seed)).unwrap();
        assert!(
            fit.summary.verdict.ok && fit.rows_visited < NUTS_ROWS / 2,
            "{} rows: {fit}",
            fit.rows_visited
        );
        assert_right(&fit, exact);
        exact_runs += usize::from(matches!(fit.sampler, Sampler::Nuts | Sampler::Slice));
    }
    assert!(exact_runs > 0);
}

#[test]
fn a_short_table_with_a_wall_is_fitted_by_slices() {
    let mut values = rows(1, |rng| 45.0 + 12.0 * rng.normal()).slice_move(s![..500, ..5]);
    values[[0, 1]] = 999_999.0;
    let fit = from_matrix(values, &Spec::new(Family::Logistic, "y"))
        .fit(&FitOptions::new(1))
        .unwrap();
    assert!(
        fit.sampler == Sampler::Subsampled && fit.summary.verdict.ok,
        "{fit}"
    );
}

#[test]
fn subsampling_gives_the_same_bits_on_any_number_of_threads() {
    let [one, two] = [1, 2].map(|threads| {
        let fit = || {
            from_matrix(miskeyed(1, 9999.0).0, &Spec::new(Family::Logistic, "y"))
                .fit(&FitOptions::new(1))
        };
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap()
            .install(fit)
            .unwrap()
    });
    assert!(one.sampler == Sampler::Subsampled && one.draws == two.draws);
}

#[test]
fn a_cauchy_predictor_costs_the_default_less_than_it_would_nuts() {
    // The last four have values so far out that minibatches need very short steps.
    for seed in (0..6).chain([8, 18, 55, 56]) {
        let model = from_matrix(
            rows(seed, |rng| rng.normal() / rng.normal()),
            &Spec::new(Family::Logistic, "y"),
        );
        let fit = model.fit(&FitOptions::new(seed)).unwrap();
        assert!(
            fit.summary.verdict.ok && fit.rows_visited < NUTS_ROWS / 2,
            "{} rows: {fit}",
            fit.rows_visited
        );
    }
}

/// 3000 rows of a response and a predictor.
fn short(mut row: impl FnMut(usize, &mut Stream) -> [f64; 2]) -> Array2<f64> {
    let mut rng = Stream::new(1, 0);
    Array2::from(Vec::from_iter((0..3000).map(|index| row(index, &mut rng))))
}

#[test]
fn a_tail_that_only_the_prior_sets_is_not_subsampled() {
    let values = short(|row, rng| {
        [
            f64::from(row >= 40 && rng.uniform() < 0.3),
            f64::from(row < 40),
        ]
    });
    let options = FitOptions {
        sampler: Sampler::Subsampled,
        ..FitOptions::new(1)
    };
    for (prior, is_long) in [("x1=student-t(7,0,2.5)", true), ("x1=normal(0,2.5)", false)] {
        let spec = crate::library::with_priors(Spec::new(Family::Logistic, "y"), &[prior]);
        let outcome = from_matrix(values.clone(), &spec).fit(&options);
        assert_eq!(
            outcome.is_err_and(|error| error.to_string().contains("long tail")),
            is_long
        );
    }
}

#[test]
fn the_rounding_of_huge_counts_breaks_no_bound() {
    let values = short(|row, rng| [(1e8 + 1e4 * rng.normal()).round(), (row % 7) as f64]);
    let mean = values.column(0).mean().unwrap();
    let options = FitOptions {
        sampler: Sampler::Subsampled,
        ..FitOptions::new(1)
    };
    let fit = from_matrix(values, &Spec::new(Family::Poisson, "y"))
        .fit(&options)
        .unwrap();
    assert!(
        (fit.summary.parameters[0].mean.unwrap() - mean.ln()).abs() < 2e-5,
        "{fit}"
    );
}
