//! Summaries and verdicts of draws whose law is known.

mod moments;
mod traces;
mod verdicts;

use diagnostics::{Draws, Note, ParameterSummary, ProblemKind, summarize};
use mc_core::{Bias, Stream};
use ndarray::{Array3, Axis};

/// Stationary AR(1) chains of unit variance, indexed by (chain, draw, parameter).
fn ar1(shape: (usize, usize, usize), rho: f64) -> Array3<f64> {
    ar1_from(1, shape, rho)
}

fn ar1_from(seed: u64, shape: (usize, usize, usize), rho: f64) -> Array3<f64> {
    let mut rng = Stream::new(seed, 0);
    let mut values = Array3::from_shape_fn(shape, |_| rng.normal());
    values.accumulate_axis_inplace(Axis(1), |last, x| {
        *x = rho * last + (1.0 - rho * rho).sqrt() * *x
    });
    values
}

fn draws(values: &Array3<f64>) -> Draws {
    Draws::from_array(values.view()).unwrap()
}

fn first(values: &Array3<f64>) -> ParameterSummary {
    summarize(&draws(values)).parameters.remove(0)
}

fn close(value: Option<f64>, expected: f64, tolerance: f64) {
    assert!(
        (value.unwrap() / expected - 1.0).abs() < tolerance,
        "{value:?} is not {expected}"
    );
}

#[test]
fn errors_match_the_closed_forms_for_autoregressions() {
    for rho in [-0.3, 0.0, 0.5, 0.97] {
        let row = first(&ar1((4, 250_000, 1), rho));
        let ess = 1e6 * (1.0 - rho) / (1.0 + rho);
        close(row.ess_bulk, ess, 0.12);
        close(row.mcse_mean, ess.powf(-0.5), 0.06);
        close(
            row.mcse_sd,
            ((1.0 + rho * rho) / (1.0 - rho * rho) / 2e6).sqrt(),
            0.06,
        );
        close(row.q95, 1.644_854, 0.05);
        close(row.rhat, 1.0, 0.002);
    }
}

#[test]
fn scale_and_origin_do_not_matter() {
    let values = ar1((3, 501, 1), 0.5);
    let plain = first(&values);
    for (scale, origin) in [(1e-300, 0.0), (1e300, 0.0), (1.0, 1e9)] {
        let row = first(&(&values * scale + origin));
        close(row.sd, plain.sd.unwrap() * scale, 1e-6);
        close(row.mcse_mean, plain.mcse_mean.unwrap() * scale, 1e-6);
        close(row.mcse_sd, plain.mcse_sd.unwrap() * scale, 1e-6);
        close(row.ess_bulk, plain.ess_bulk.unwrap(), 1e-6);
        close(row.ess_tail, plain.ess_tail.unwrap(), 1e-6);
        close(row.rhat, plain.rhat.unwrap(), 1e-6);
    }
}

#[test]
fn a_constant_has_no_diagnostics_and_fails_only_if_nothing_moves() {
    let summary = summarize(&draws(&Array3::zeros((1, 2000, 1))));
    let row = &summary.parameters[0];
    assert_eq!(
        (row.ess_bulk, row.rhat, row.note),
        (None, None, Some(Note::Constant))
    );
    assert!(summary.verdict.has(ProblemKind::Stuck));
    let mut values = ar1((4, 1000, 2), 0.0);
    values.index_axis_mut(Axis(2), 0).fill(0.1);
    assert!(summarize(&draws(&values)).verdict.ok);
    assert_eq!(
        (first(&values).mean, first(&values).sd),
        (Some(0.1), Some(0.0))
    );
    values.index_axis_mut(Axis(0), 2).fill(0.1);
    assert!(summarize(&draws(&values)).verdict.has(ProblemKind::Stuck));
}

#[test]
fn a_non_finite_draw_harms_only_its_parameter() {
    let mut values = ar1((4, 1000, 2), 0.0);
    let clean = summarize(&draws(&values));
    for bad in [f64::NAN, f64::INFINITY] {
        values[[1, 7, 0]] = bad;
        let summary = summarize(&draws(&values));
        assert_eq!(summary.parameters[1], clean.parameters[1]);
        let json = serde_json::to_value(&summary).unwrap();
        assert!(json["parameters"][0]["mean"].is_null());
        assert_eq!(json["parameters"][0]["note"], "non_finite");
        assert_eq!(json["verdict"]["problems"][0]["kind"], "non_finite");
    }
}

#[test]
fn short_chains_have_no_ess() {
    for length in 0..12 {
        let summary = summarize(&draws(&Array3::from_shape_fn(
            (2, length, 1),
            |(_, i, _)| (i % 2) as f64,
        )));
        assert_eq!(summary.parameters[0].ess_bulk, None);
        assert!(summary.verdict.has(ProblemKind::TooShort));
    }
}

#[test]
fn rhat_sees_location_and_spread_and_needs_only_one_chain() {
    let (mut apart, mut wider) = (ar1((4, 1000, 1), 0.0), ar1((4, 1000, 1), 0.0));
    apart
        .indexed_iter_mut()
        .for_each(|((chain, ..), x)| *x += 10.0 * chain as f64);
    wider.index_axis_mut(Axis(0), 0).mapv_inplace(|x| 4.0 * x);
    assert!(first(&apart).rhat > Some(2.0));
    assert!(first(&wider).rhat > Some(1.1));
    assert!(summarize(&draws(&apart)).verdict.has(ProblemKind::Ess));
    close(first(&ar1((1, 2000, 1), 0.0)).rhat, 1.0, 0.01);
}

#[test]
fn antithetic_ess_is_capped_and_marked() {
    let row = first(&ar1((1, 1000, 1), -0.9));
    close(row.ess_bulk, 3000.0, 1e-12);
    assert_eq!(row.note, Some(Note::Capped));
}

#[test]
fn unequal_chains_lose_no_draws() {
    let chains = [20, 31].map(|n| ndarray::Array2::from_shape_fn((n, 1), |(i, _)| i as f64));
    let summary = summarize(&Draws::new(["a"], chains.to_vec()).unwrap());
    close(summary.parameters[0].mean, (190.0 + 465.0) / 51.0, 1e-14);
}

#[test]
fn the_facts_of_a_run_reach_the_verdict() {
    let mut draws = draws(&ar1((4, 1000, 3), 0.0));
    draws.facts.sampling.invalid_densities = 1;
    draws.facts.bias = Some(Bias {
        sd: vec![0.05, -0.2, 0.0],
        mean: vec![0.0, 0.0, 0.3],
        mean_error: vec![0.01; 3],
        sd_error: vec![0.01; 3],
        tolerance: 0.1,
        ..Bias::default()
    });
    let verdict = summarize(&draws).verdict;
    assert!(!verdict.ok && verdict.has(ProblemKind::NonFinite));
    assert_eq!(verdict.problems[1].parameters, ["x[2]", "x[3]"]);
}

#[test]
fn threads_do_not_change_the_bits() {
    let draws = draws(&ar1((2, 400, 37), 0.95));
    let [one, two] = [1, 2].map(|threads| {
        let pool = rayon::ThreadPoolBuilder::new().num_threads(threads).build();
        pool.unwrap().install(|| summarize(&draws))
    });
    assert_eq!(one, two);
}

#[test]
fn the_table_aligns_any_name_and_scale() {
    use unicode_width::UnicodeWidthStr;
    let values = ar1((1, 4000, 3), 0.0).remove_axis(Axis(0)) * ndarray::array![1e-200, 1.0, 1e200];
    let text =
        summarize(&Draws::new(["身長", "a\x1b[2J\n", "b"], vec![values]).unwrap()).to_string();
    let widths: Vec<_> = text.lines().take(4).map(UnicodeWidthStr::width).collect();
    assert!(
        widths
            .iter()
            .all(|&width| width == widths[0] && width < 120),
        "{text}"
    );
    assert!(!text.contains('\x1b') && text.contains("e-200"));
}

#[test]
fn a_measured_bias_stands_beside_the_monte_carlo_error() {
    // Draws 25% wider than a target of sd 8, and half of that sd too high.
    let mut draws = draws(&(ar1((4, 1000, 2), 0.0) * 10.0));
    let bias = Bias {
        mean: vec![0.5, 0.0],
        sd: vec![0.25, 0.0],
        tolerance: 0.1,
        ..Bias::default()
    };
    draws.facts.bias = Some(bias.clone());
    let summary = summarize(&draws);
    let json = serde_json::to_value(&summary).unwrap();
    close(json["parameters"][0]["bias"]["mean"].as_f64(), 4.0, 0.05);
    close(json["parameters"][0]["bias"]["sd"].as_f64(), 2.0, 0.05);
    assert_eq!(
        serde_json::from_value::<diagnostics::Summary>(json).unwrap(),
        summary
    );
    let text = summary.to_string();
    let column = |index: usize| {
        text.lines()
            .take(2)
            .map(move |line| line.split_whitespace().nth(index).unwrap())
    };
    for (index, name, expected) in [(3, "bias", 4.0), (5, "sd_bias", 2.0)] {
        assert_eq!(column(index).next(), Some(name));
        close(column(index).last().unwrap().parse().ok(), expected, 0.05);
    }

    draws.facts.bias = Some(Bias {
        sd: Vec::new(),
        ..bias.clone()
    });
    assert_eq!(summarize(&draws).verdict.problems[0].parameters, ["x[1]"]);

    let of_other_quantities = Bias {
        mean: vec![0.07; 3],
        sd: vec![0.0; 3],
        ..bias
    };
    for bias in [of_other_quantities, Bias::unmeasured()] {
        draws.facts.bias = Some(bias);
        let summary = summarize(&draws);
        assert!(
            summary.parameters[0].bias.is_none() && summary.to_string().contains("not measured")
        );
    }
}

#[test]
fn a_long_summary_shows_its_verdict_first_and_its_worst_rows() {
    let mut values = ar1((4, 300, 150), 0.0);
    (0..300).for_each(|draw| values[[0, draw, 140]] += 3.0);
    let summary = summarize(&draws(&values));
    let text = summary.to_string();
    let rows = |text: &str| text.lines().filter(|line| line.starts_with("x[")).count();
    assert!(
        text.starts_with("Verdict: do not trust") && rows(&text) == 20,
        "{text}"
    );
    assert!(
        text.lines()
            .find(|line| line.starts_with("x["))
            .unwrap()
            .starts_with("x[141]")
    );
    assert_eq!(rows(&format!("{summary:#}")), 150);
}
