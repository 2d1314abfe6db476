//! Each family against what must hold of it.

use diagnostics::{ProblemKind, summarize};
use mc_core::{Draws, Stream};
use ndarray::Array3;
use regression::{Family, Fit, FitOptions, Spec};

use crate::build;

const FAMILIES: [Family; 5] = [
    Family::Logistic,
    Family::Linear,
    Family::Poisson,
    Family::NegativeBinomial,
    Family::Softmax,
];

fn fit(header: &str, rows: impl Iterator<Item = String>, spec: &Spec) -> Fit {
    let csv = format!(
        "{header}\n{}",
        String::from_iter(rows.map(|row| row + "\n"))
    );
    let options = FitOptions {
        ess: 2000.0,
        ..FitOptions::new(1)
    };
    let mut fit = build(&csv, spec).unwrap().fit(&options).unwrap();
    // The dispersion's tail is too long for its moments to be compared, so its logarithm stands in.
    if let Some(chains) = fit.draws.parameter("dispersion") {
        let shape = (chains.len(), fit.draws.draws_per_chain(), 1);
        let logs = Array3::from_shape_fn(shape, |(chain, draw, _)| chains[chain][draw].ln());
        let summary = summarize(&Draws::from_array(logs.view()).unwrap());
        *fit.summary.parameters.last_mut().unwrap() = summary.parameters[0].clone();
    }
    fit
}

/// Rows of a response that suits `family`, and two predictors.
fn data(family: Family) -> Vec<[f64; 3]> {
    let top = if family == Family::Logistic { 1.0 } else { 2.0 };
    let mut noise = [0.0; 120];
    Stream::new(3, 0).fill_normal(&mut noise);
    let row = |&[x, z, e]: &[f64; 3]| [(0.7 + 0.5 * x + e).round().clamp(0.0, top) + 0.0, x, z];
    noise.as_chunks().0.iter().map(row).collect()
}

/// Checks the mean and sd of the parameter at `index`, to 4.5 Monte Carlo errors and `slack` sds.
fn assert_near(fit: &Fit, index: usize, mean: f64, sd: f64, slack: f64) {
    let row = &fit.summary.parameters[index];
    let near = |value: Option<f64>, wanted: f64, error: Option<f64>| {
        (value.unwrap() - wanted).abs() < 4.5 * error.unwrap() + slack * sd
    };
    assert!(
        near(row.mean, mean, row.mcse_mean) && near(row.sd, sd, row.mcse_sd),
        "{row:?} is not {mean} ± {sd}"
    );
}

/// Checks that a parameter of `other` is `factor` times that of `base`. The slack is for base's error.
fn assert_scaled(other: &Fit, base: &Fit, index: usize, factor: f64) {
    let row = &base.summary.parameters[index];
    assert_near(
        other,
        index,
        factor * row.mean.unwrap(),
        factor * row.sd.unwrap(),
        0.04,
    );
}

#[test]
fn a_columns_units_and_origin_change_only_its_coefficient_and_the_intercept() {
    for family in FAMILIES {
        let [base, moved] = [(1.0, 0.0), (1e6, 3e7)].map(|(unit, origin)| {
            let rows = data(family)
                .into_iter()
                .map(|[y, x, z]| format!("{y},{},{z}", unit * x + origin));
            fit("y,x,z", rows, &Spec::new(family, "y"))
        });
        for (index, name) in base.draws.names().iter().enumerate() {
            if let Some(class) = name.strip_suffix("intercept") {
                let pooled = |name: &str| moved.draws.pooled(name).unwrap();
                let restored = pooled(name) + pooled(&format!("{class}x")) * 3e7;
                assert_near(
                    &base,
                    index,
                    restored.mean().unwrap(),
                    restored.std(1.0),
                    0.04,
                );
            } else {
                assert_scaled(
                    &moved,
                    &base,
                    index,
                    if name.ends_with('x') { 1e-6 } else { 1.0 },
                );
            }
        }
    }
}

#[test]
fn a_linear_fit_follows_the_units_of_its_response() {
    let [base, moved] = [(1.0, 0.0), (1e-7, 5.0)].map(|(unit, origin)| {
        let rows = data(Family::Linear)
            .into_iter()
            .map(|[y, x, z]| format!("{},{x},{z}", unit * y + origin));
        fit("y,x,z", rows, &Spec::new(Family::Linear, "y"))
    });
    assert_eq!(base.draws.names(), ["intercept", "x", "z", "sigma"]);
    (1..4).for_each(|index| assert_scaled(&moved, &base, index, 1e-7));
}

#[test]
fn a_weight_repeats_its_row() {
    for family in FAMILIES {
        let rows = || {
            data(family).into_iter().map(|[y, x, z]| {
                (
                    format!("{y},{x},{z}"),
                    if x > 0.5 { 4 } else { usize::from(z < 1.0) },
                )
            })
        };
        let spec = Spec {
            weights: Some("w".into()),
            ..Spec::new(family, "y")
        };
        let weighted = fit(
            "y,x,z,w",
            rows().map(|(row, weight)| format!("{row},{weight}")),
            &spec,
        );
        let repeated = fit(
            "y,x,z",
            rows().flat_map(|(row, weight)| vec![row; weight]),
            &Spec::new(family, "y"),
        );
        (0..repeated.draws.names().len())
            .for_each(|index| assert_scaled(&weighted, &repeated, index, 1.0));
    }
}

#[test]
fn poisson_rates_in_many_groups_match_the_log_gamma_law() {
    // Twenty groups make the design sparse. Under a flat prior a group's rate is Gamma(count, exposure).
    let count = |group: usize| 400.0 + 20.0 * group as f64;
    let rows = (0..40).map(|i| format!("{},g{:02},{}", count(i / 2) / 2.0, i / 2, 1 + i / 2));
    let spec = Spec {
        exposure: Some("t".into()),
        prior_sd: Some(100.0),
        ..Spec::new(Family::Poisson, "y")
    };
    let fit = fit("y,g,t", rows, &spec);
    assert!(fit.summary.verdict.ok);
    assert!(fit.notes.iter().all(|note| note.starts_with("Sampler")));
    let log_rate = |group| (count(group) - 0.5).ln() - (2.0 + 2.0 * group as f64).ln();
    for group in 1..20 {
        let sd = (count(0).recip() + count(group).recip()).sqrt();
        assert_near(&fit, group, log_rate(group) - log_rate(0), sd, 0.002);
    }
}

#[test]
fn overdispersed_counts_fail_as_poisson_and_pass_as_negative_binomial() {
    // Quantiles of a geometric law, which has dispersion 1.
    let rows = || {
        (0..200).map(|i| {
            (-8.0 * ((f64::from(i) + 0.5) / 200.0).ln())
                .floor()
                .to_string()
        })
    };
    let poisson = fit("y", rows(), &Spec::new(Family::Poisson, "y"));
    assert!(poisson.summary.verdict.has(ProblemKind::Overdispersion));
    let summary = fit("y", rows(), &Spec::new(Family::NegativeBinomial, "y")).summary;
    assert!(summary.verdict.ok);
    assert!(summary.parameters[1].mean.unwrap().abs() < 0.1);
}

#[test]
fn separation_is_noted_with_its_columns_and_only_where_it_is() {
    let notes = |family, row: fn(i32) -> String| {
        fit("y,x,g", (0..60).map(row), &Spec::new(family, "y"))
            .notes
            .join(" ")
    };
    let perfect = notes(Family::Logistic, |i| format!("{},{i},{}", i / 30, i % 2));
    assert!(perfect.contains("by \"x\""), "{perfect}");
    for family in [Family::Logistic, Family::Poisson] {
        let quasi = notes(family, |i| {
            format!("{},{},k{}", (i % 2) * (i % 3).min(1), i % 7, 2 - i % 3)
        });
        assert!(quasi.contains("by \"g[k2]\"."), "{quasi}");
    }
    let overlapping = notes(Family::Logistic, |i| {
        format!("{},{i},0", i32::from(i == 28 || i > 30))
    });
    assert!(!overlapping.contains("Separation"), "{overlapping}");
}
