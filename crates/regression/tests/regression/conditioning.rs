//! Nearly dependent columns and stray values, against maximum likelihood on columns that were centred by hand.

use mc_core::Stream;
use mc_core::rand_distr::{Distribution, Poisson};
use mc_core::special::logistic;
use ndarray::{Array2, s};
use regression::{Family, Fit, FitOptions, Regression, Spec};

use crate::priors::maximum_likelihood;
use crate::{build, fit_matrix, from_matrix, table};

fn rows<const N: usize>(
    count: usize,
    mut row: impl FnMut(usize, &mut Stream) -> [f64; N],
) -> Array2<f64> {
    let mut rng = Stream::new(1, 0);
    Array2::from((0..count).map(|i| row(i, &mut rng)).collect::<Vec<_>>())
}

/// The coefficient at `place` has the estimate and the error that it has for the table `plain`.
#[track_caller]
fn assert_matches(fit: &Fit, family: Family, plain: &Array2<f64>, place: usize) {
    assert!(fit.summary.verdict.ok, "{fit}");
    assert!(!fit.model_notes.join(" ").contains("collinear"));
    let ((beta, errors), row) = (
        maximum_likelihood(family, plain),
        &fit.summary.parameters[place],
    );
    let (beta, error) = (beta[place], errors[place]);
    assert!(
        (row.mean.unwrap() - beta).abs() < 0.25 * error
            && (row.sd.unwrap() / error - 1.0).abs() < 0.1,
        "{row:?} is not {beta} ± {error}"
    );
}

fn cubic(family: Family, years: usize, origin: f64) -> Array2<f64> {
    rows(100 * years, |i, rng| {
        let centred = (i % years) as f64 - (years / 2) as f64;
        let (eta, t) = (1.0 + 0.02 * centred.powi(3), centred + origin);
        let y = match family {
            Family::Linear => eta + rng.normal(),
            _ => Poisson::new(eta.exp()).unwrap().sample(rng),
        };
        [y, t, t * t, t * t * t]
    })
}

#[test]
fn the_cube_of_a_year_keeps_its_effect_and_every_raw_coefficient_is_right() {
    for (family, years, prior_sd) in [
        (Family::Linear, 11, None),
        (Family::Linear, 7, None),
        (Family::Linear, 11, Some(1e12)),
        (Family::Poisson, 7, None),
    ] {
        let spec = Spec {
            prior_sd,
            ..Spec::new(family, "y")
        };
        let (fit, plain) = (
            fit_matrix(cubic(family, years, 2019.0), &spec, 1),
            cubic(family, years, 0.0),
        );
        assert_matches(&fit, family, &plain, 3);
        // At the middle year the polynomial is the centred one's intercept.
        let term = |j: usize| fit.summary.parameters[j].mean.unwrap() * 2019_f64.powi(j as i32);
        let (beta, errors) = maximum_likelihood(family, &plain);
        assert!(((0..4).map(term).sum::<f64>() - beta[0]).abs() < 0.25 * errors[0]);
    }
}

#[test]
fn a_given_prior_stays_on_the_raw_coefficients() {
    // The data fix only the sum of the slopes, at 2, so the prior shares it evenly with a variance of ½ each.
    let values = rows(400, |_, rng| {
        let x = rng.normal();
        [2.0 * x + 0.1 * rng.normal(), x, x + 1e-6 * rng.normal()]
    });
    let spec = Spec {
        prior_sd: Some(1.0),
        ..Spec::new(Family::Linear, "y")
    };
    for row in &fit_matrix(values, &spec, 1).summary.parameters[1..3] {
        assert!(
            (row.mean.unwrap() - 1.0).abs() < 0.05
                && (row.sd.unwrap() - 0.5_f64.sqrt()).abs() < 0.04,
            "{row:?}"
        );
    }
}

fn squared_time(window: f64, origin: f64) -> Array2<f64> {
    rows(500, |_, rng| {
        let time = (window * (rng.uniform() - 0.5)).round();
        [
            (4.0 * time / window).powi(2) + rng.normal(),
            time + origin,
            (time + origin).powi(2),
        ]
    })
}

#[test]
fn epoch_times_keep_their_difference_and_their_square() {
    let spec = Spec::new(Family::Linear, "y");
    // In the long table the times differ only in a few rows, which a sample misses.
    for (count, every) in [(500, 1), (60_000, 20_000)] {
        let times = |origin: f64, share: f64| {
            rows(count, |i, rng| {
                let start = origin + (3e7 * rng.uniform()).round();
                let duration = f64::from(i % every == every / 2) * (1.0 + 9.0 * rng.uniform());
                [duration + rng.normal(), start, share * start + duration]
            })
        };
        assert_matches(
            &fit_matrix(times(1.7e9, 1.0), &spec, 1),
            Family::Linear,
            &times(0.0, 0.0),
            2,
        );
    }
    let fit = fit_matrix(squared_time(3600.0, 1.7e9), &spec, 1);
    assert_matches(&fit, Family::Linear, &squared_time(3600.0, 0.0), 2);
}

#[test]
fn a_dependence_that_rounding_leaves_in_doubt_is_refused_and_an_exact_one_is_noted() {
    let spec = Spec::new(Family::Linear, "y");
    let error = Regression::new(table(squared_time(60.0, 1.7e9)), &spec)
        .unwrap_err()
        .to_string();
    assert!(
        error.contains("\"x1\" and \"x2\" are collinear to within") && error.contains("centre"),
        "{error}"
    );
    let times = rows(500, |_, rng| {
        let (start, duration) = (
            1.7e9 + (3e7 * rng.uniform()).round(),
            (20.0 * rng.uniform()).round(),
        );
        [duration + rng.normal(), start, start + duration, duration]
    });
    let model = from_matrix(times, &spec);
    assert!(
        model.notes().join(" ").contains("are collinear:"),
        "{:?}",
        model.notes()
    );
}

#[test]
fn a_row_of_nines_in_two_columns_leaves_their_difference() {
    let mut values = rows(1000, |_, rng| {
        let (a, b) = (rng.normal(), rng.normal());
        [a - b + rng.normal(), a, b]
    });
    values.slice_mut(s![0, 1..]).fill(999_999_999.0);
    let fit = fit_matrix(values.clone(), &Spec::new(Family::Linear, "y"), 1);
    // With the first column less the second in its place, its coefficient is the same.
    let difference = &values.column(1) - &values.column(2);
    values.column_mut(1).assign(&difference);
    assert_matches(&fit, Family::Linear, &values, 1);
}

#[test]
fn a_stray_value_that_is_fitted_perfectly_changes_nothing() {
    let mut values = rows(600, |_, rng| {
        let (x, z) = (rng.normal(), rng.normal());
        [
            f64::from(rng.uniform() < logistic(2.0 * x + 12.0 * z)),
            x,
            z,
        ]
    });
    let spec = Spec::new(Family::Logistic, "y");
    let without = fit_matrix(values.slice(s![1.., ..]).to_owned(), &spec, 1);
    for stray in [1e7, 1e9, 1e11] {
        (values[[0, 0]], values[[0, 1]]) = (1.0, stray);
        let fit = fit_matrix(values.clone(), &spec, 1);
        assert!(fit.summary.verdict.ok, "{fit}");
        let (beta, errors) =
            maximum_likelihood(Family::Logistic, &values.slice(s![1.., ..]).to_owned());
        assert!(
            (fit.summary.parameters[2].q50.unwrap() - beta[2]).abs() < 0.3 * errors[2],
            "{fit}"
        );
        for (ours, theirs) in fit
            .summary
            .parameters
            .iter()
            .zip(&without.summary.parameters)
        {
            assert!(
                (ours.mean.unwrap() - theirs.mean.unwrap()).abs() < 0.15 * theirs.sd.unwrap(),
                "{fit}"
            );
        }
    }
}

#[test]
fn stray_values_and_codes_are_named_with_their_lines_and_a_long_tail_is_not() {
    let note = |value: &dyn Fn(usize) -> f64| {
        let lines = (0..300).map(|i| format!("{},{}\n", i % 2, value(i)));
        // The dropped row must not shift the line that is named.
        let spec = Spec {
            drop_missing: true,
            ..Spec::new(Family::Logistic, "y")
        };
        let model = build(&format!("y,x\n1,NA\n{}", String::from_iter(lines)), &spec).unwrap();
        model
            .notes()
            .iter()
            .find(|note| note.starts_with("Far from"))
            .cloned()
    };
    let usual = |i: usize| (1 + i % 99) as f64;
    let slip = note(&|i| if i == 7 { 123_456.0 } else { usual(i) }).unwrap();
    assert!(slip.contains("\"x\" is 123456.0 in line 10,"), "{slip}");
    let code = note(&|i| if i % 10 == 0 { -999.0 } else { usual(i) }).unwrap();
    assert!(code.contains("-999.0 in line 3 and 29 more"), "{code}");
    assert_eq!(note(&usual), None);
    assert_eq!(
        note(&|i| (999.0 / (1 + i / 2) as f64 + 0.4 * (i % 2) as f64).min(999.0 - (i % 2) as f64)),
        None
    );
}

#[test]
fn indicators_of_rare_levels_get_the_prior_of_their_category() {
    // Level 1 has no event, so its coefficient shows the prior.
    let level = |i: usize| i.saturating_sub(90) / 10;
    let event = |i: usize| u8::from(level(i) != 1 && i % 5 < 2);
    let lines = (0..130).map(|i| format!("{},k{}\n", event(i), level(i)));
    let spec = Spec::new(Family::Logistic, "y");
    let options = FitOptions {
        ess: 4000.0,
        ..FitOptions::new(1)
    };
    let category = build(&format!("y,g\n{}", String::from_iter(lines)), &spec)
        .unwrap()
        .fit(&options)
        .unwrap();
    let indicators = Array2::from_shape_fn((130, 4), |(i, j)| {
        if j == 0 {
            event(i).into()
        } else {
            f64::from(level(i) == j)
        }
    });
    let by_hand = fit_matrix(indicators, &spec, 2);
    for (ours, theirs) in by_hand
        .summary
        .parameters
        .iter()
        .zip(&category.summary.parameters)
    {
        assert!(
            (ours.mean.unwrap() - theirs.mean.unwrap()).abs() < 0.08 * theirs.sd.unwrap(),
            "{ours:?} is not {theirs:?}"
        );
    }
}
