//! Which means and sds are shown, and whether their errors hold, for laws with known moments.

use diagnostics::{Note, ParameterSummary, ProblemKind, Summary, summarize};
use mc_core::Stream;
use mc_core::rand_distr::{Distribution, Gamma, StudentT};
use mc_core::special::{normal_cdf, normal_quantile};
use ndarray::Array3;

use super::{ar1_from, draws};

const RUNS: u64 = 300;

/// The summaries of independent runs, each of four chains of `length` draws of one parameter.
fn runs(length: usize, law: impl Fn(&mut Stream) -> f64) -> Vec<Summary> {
    let run = |seed| {
        let mut rng = Stream::new(seed, 0);
        summarize(&draws(&Array3::from_shape_fn((4, length, 1), |_| {
            law(&mut rng)
        })))
    };
    (0..RUNS).map(run).collect()
}

fn share(runs: &[Summary], holds: impl Fn(&ParameterSummary) -> bool) -> f64 {
    runs.iter().filter(|run| holds(&run.parameters[0])).count() as f64 / runs.len() as f64
}

/// Whether a figure is shown, and is over two of its errors from the truth.
fn misses(figure: Option<f64>, error: Option<f64>, truth: f64) -> bool {
    figure.is_some_and(|figure| (figure - truth).abs() > 2.0 * error.unwrap())
}

fn student(degrees: f64) -> impl Fn(&mut Stream) -> f64 {
    move |rng| StudentT::new(degrees).unwrap().sample(rng)
}

fn gamma(shape: f64) -> impl Fn(&mut Stream) -> f64 {
    move |rng| Gamma::new(shape, 1.0).unwrap().sample(rng)
}

#[test]
fn draws_without_a_variance_get_no_sd_or_standard_error() {
    for (degrees, length, least) in [
        (1.5, 1000, 1.0),
        (2.0, 1000, 0.99),
        (1.5, 250, 0.99),
        (2.0, 250, 0.95),
    ] {
        let runs = runs(length, student(degrees));
        let withheld = share(&runs, |row| {
            [row.mean, row.sd, row.mcse_mean, row.mcse_sd] == [None; 4]
                && matches!(row.note, Some(Note::NoMean | Note::HeavyTails))
                && row.q50.unwrap().abs() < 0.25
        });
        assert!(withheld >= least, "{withheld} for {degrees} degrees");
    }
}

#[test]
fn nor_do_those_of_a_sampler_that_seldom_reaches_the_far_tail() {
    // Metropolis steps on Student's t with 2 degrees of freedom.
    let shown = (0..100).filter(|&seed| {
        let mut rng = Stream::new(seed, 0);
        let mut x = 0.0_f64;
        let walk = Array3::from_shape_fn((4, 4000, 1), |_| {
            let next = x + 3.5 * rng.normal();
            if rng.uniform() < ((2.0 + x * x) / (2.0 + next * next)).powf(1.5) {
                x = next;
            }
            x
        });
        summarize(&draws(&walk)).parameters[0].sd.is_some()
    });
    assert!(shown.count() <= 12);
}

/// Eight schools' τ under its half-Cauchy prior: a draw by inversion, and the mean and sd by quadrature.
fn eight_schools_scale() -> (impl Fn(&mut Stream) -> f64, f64, f64) {
    let effects = [28.0, 8.0, -3.0, 7.0, -1.0, 1.0, 18.0, 12.0];
    let errors = [15.0, 10.0, 16.0, 11.0, 9.0, 11.0, 10.0, 18.0];
    let density = |tau: f64| {
        let [mut precision, mut weighted, mut deviance] = [1.0 / 25.0, 0.0, 0.0];
        for (y, error) in effects.into_iter().zip(errors) {
            let variance: f64 = error * error + tau * tau;
            precision += 1.0 / variance;
            weighted += y / variance;
            deviance += y * y / variance + variance.ln();
        }
        (-0.5 * (deviance + precision.ln() - weighted * weighted / precision)).exp()
            / (25.0 + tau * tau)
    };
    let at = |cell: usize| (cell as f64 + 0.5) / 100.0;
    let mut sums = [0.0; 3];
    let mut below = Vec::new();
    for tau in (0..20_000).map(at) {
        sums = [0, 1, 2].map(|k| sums[k] + density(tau) * tau.powi(k as i32));
        below.push(sums[0]);
    }
    let mean = sums[1] / sums[0];
    let draw = move |rng: &mut Stream| {
        let level = rng.uniform() * sums[0];
        at(below.partition_point(|&mass| mass < level)) + (rng.uniform() - 0.5) / 100.0
    };
    (draw, mean, (sums[2] / sums[0] - mean * mean).sqrt())
}

#[test]
fn ordinary_skewed_draws_keep_their_figures_and_their_errors_hold() {
    let check = |name: &str, law: &dyn Fn(&mut Stream) -> f64, mean: f64, sd: f64| {
        let runs = runs(1000, law);
        let kept = share(&runs, |row| row.sd.is_some() && row.mean.is_some());
        let missed = [
            share(&runs, |row| misses(row.mean, row.mcse_mean, mean)),
            share(&runs, |row| misses(row.sd, row.mcse_sd, sd)),
        ];
        assert!(
            kept >= 0.99 && missed.iter().all(|&share| share < 0.11),
            "{name}: {kept}, {missed:?}"
        );
    };
    check("exponential", &gamma(1.0), 1.0, 1.0);
    check("gamma", &gamma(0.5), 0.5, 0.5_f64.sqrt());
    check("t", &student(5.0), 0.0, (5.0_f64 / 3.0).sqrt());
    let (tau, mean, sd) = eight_schools_scale();
    check("tau", &tau, mean, sd);
    check(
        "rare event",
        &|rng| f64::from(rng.uniform() < 0.03),
        0.03,
        0.0291_f64.sqrt(),
    );
    let far_mode = |rng: &mut Stream| rng.normal() + 100.0 * f64::from(rng.uniform() < 0.02);
    check("far mode", &far_mode, 2.0, 197.0_f64.sqrt());
}

#[test]
fn between_the_two_a_wrong_sd_is_as_rare_as_its_error_says() {
    let check = |name: &str, law: &dyn Fn(&mut Stream) -> f64, sd: f64| {
        for length in [250, 1000] {
            let runs = runs(length, law);
            let missed = share(&runs, |row| misses(row.sd, row.mcse_sd, sd));
            assert!(missed < 0.11, "{name}, {length}: {missed}");
        }
    };
    for degrees in [2.5, 3.0, 4.0] {
        check(
            "t",
            &student(degrees),
            (degrees / (degrees - 2.0_f64)).sqrt(),
        );
    }
    for width in [0.75_f64, 1.0, 1.5] {
        let square = (width * width).exp();
        check(
            "log-normal",
            &|rng| (width * rng.normal()).exp(),
            (square * (square - 1.0)).sqrt(),
        );
    }
}

#[test]
fn a_log_normal_tail_loses_its_moments_and_does_not_fail_the_run() {
    // A likelihood that levels off cuts the prior off from below, and leaves it its upper tail.
    for (width, kept) in [(1.5, 1.0), (2.5, 1.0), (2.5, 0.5), (2.5, 0.15)] {
        for (length, rho) in [(250, 0.0), (1000, 0.0), (1000, 0.5)] {
            let law = |z: f64| (-width * normal_quantile(kept * normal_cdf(z))).exp();
            let run = |seed| summarize(&draws(&ar1_from(seed, (4, length, 1), rho).mapv(law)));
            let runs: Vec<_> = (0..RUNS / 2).map(run).collect();
            let alarms = runs
                .iter()
                .filter(|run| run.verdict.has(ProblemKind::HeavyTails))
                .count();
            assert!(alarms <= 1, "{alarms} at {width}, {kept}, {length}");
            assert!(share(&runs, |row| row.sd.is_none() && row.q95.is_some()) > 0.99);
        }
    }
}

#[test]
fn a_power_law_on_one_side_still_fails_the_run() {
    let heavy = |runs: &[Summary]| share(runs, |row| row.note == Some(Note::HeavyTails));
    let half_cauchy = runs(1000, |rng| student(1.0)(rng).abs());
    let levy = runs(1000, |rng| -rng.normal().powi(-2));
    assert!(heavy(&half_cauchy) > 0.7 && heavy(&levy) > 0.97);
    assert_eq!(share(&half_cauchy, |row| row.mean.is_some()), 0.0);
}
