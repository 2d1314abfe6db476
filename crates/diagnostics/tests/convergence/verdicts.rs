//! What the verdict tells apart, burn-in, and the stopping rule.

use diagnostics::{Draws, Note, ProblemKind, StopRule, Summary, burn_in, summarize};
use mc_core::Stream;
use ndarray::{Array2, Array3, Axis};

use super::{ar1, ar1_from, close, draws};

#[test]
fn thousands_of_healthy_parameters_pass_and_one_sick_one_does_not() {
    // A true ESS of 706 and of 571: some R-hats exceed 1.01 by chance.
    for rho in [0.7, 0.75] {
        let mut values = ar1((4, 1000, 2000), rho);
        let summary = summarize(&draws(&values));
        assert!(summary.verdict.ok, "{}", summary.verdict);
        assert!(
            summary
                .parameters
                .iter()
                .any(|row| row.note == Some(Note::WithinChance))
        );

        (0..1000).for_each(|draw| values[[2, draw, 7]] += 0.8);
        values
            .index_axis_mut(Axis(2), 9)
            .assign(&ar1((4, 1000, 1), 0.95).index_axis(Axis(2), 0));
        let problems = summarize(&draws(&values)).verdict.problems;
        let mut named: Vec<_> = problems
            .iter()
            .flat_map(|problem| &problem.parameters)
            .collect();
        named.sort();
        named.dedup();
        assert_eq!(named, ["x[10]", "x[8]"]);
    }
    assert!(
        summarize(&draws(&ar1((4, 1000, 500), 0.9)))
            .verdict
            .has(ProblemKind::Ess)
    );
}

#[test]
fn repeated_values_are_told_apart() {
    let mut values = ar1((4, 1000, 6), 0.0);
    for ((chain, draw, parameter), x) in values.indexed_iter_mut() {
        *x = match parameter {
            1 => 3.0,
            2 => 1.0 + f64::EPSILON * x.round(),
            3 => f64::from(chain == 0 && draw % 300 == 150),
            4 => (2.0 * *x).round(),
            5 => 0.25 * x.signum(),
            _ => *x,
        };
    }
    let summary = summarize(&draws(&values));
    let notes: Vec<_> = summary.parameters.iter().map(|row| row.note).collect();
    let (nearly, discrete) = (Some(Note::NearlyConstant), Some(Note::Discrete));
    assert_eq!(
        notes,
        [
            None,
            Some(Note::Constant),
            nearly,
            nearly,
            discrete,
            discrete
        ]
    );
    assert!(summary.verdict.ok, "{}", summary.verdict);

    (0..1000).for_each(|draw| values[[1, draw, 4]] = 0.0);
    let verdict = summarize(&draws(&values)).verdict;
    assert_eq!(
        (
            verdict.problems[0].kind,
            &verdict.problems[0].parameters[..]
        ),
        (ProblemKind::Stuck, &["x[5]".to_owned()][..])
    );

    let one_late_move = Array3::from_shape_fn((4, 1000, 1), |(chain, draw, _)| {
        f64::from(chain == 0 && draw == 999)
    });
    assert!(
        summarize(&draws(&one_late_move))
            .verdict
            .has(ProblemKind::Stuck)
    );
}

#[test]
fn burn_in_drops_the_transient_and_little_more() {
    let with = |offset: &dyn Fn(usize, usize) -> f64| {
        let mut values = ar1((4, 1000, 3), 0.5);
        values
            .indexed_iter_mut()
            .filter(|(at, _)| at.2 == 1)
            .for_each(|(at, x)| *x += offset(at.0, at.1));
        let (plain, moved) = (draws(&values), draws(&values.mapv(|x| 1e-9 * x + 1.0)));
        assert_eq!(burn_in(&plain), burn_in(&moved));
        assert!(summarize(&plain).verdict.has(ProblemKind::BurnIn));
        assert!(summarize(&plain.skip(burn_in(&plain))).verdict.ok);
        burn_in(&plain)
    };
    // The offset falls to one sd at draw 152.
    assert!((152..240).contains(&with(&|_, draw| 100.0 * 0.97_f64.powi(draw as i32))));
    assert!((200..230).contains(&with(
        &|chain, draw| 2.5 * f64::from(chain == 3 && draw < 200)
    )));
    assert!((2..25).contains(&with(&|_, draw| 1e6 * f64::from(draw < 2))));
}

#[test]
fn stationary_chains_have_no_burn_in() {
    let laws: [fn(f64) -> f64; 4] = [
        |z| z,
        |z| (2.0 * z).exp(),
        f64::recip,
        |z| f64::from(z > 2.5),
    ];
    for rho in [0.0, 0.9, -0.5] {
        for (index, law) in laws.into_iter().enumerate() {
            assert_eq!(
                burn_in(&draws(&ar1((4, 1000, 200), rho).mapv(law))),
                0,
                "{rho}, law {index}"
            );
        }
    }
}

#[test]
fn the_samplers_statistics_reach_the_verdict() {
    let (energy, healthy) = (ar1((2, 1000, 1), 0.95), draws(&ar1((2, 1000, 1), 0.0)));
    let statistics = |chain| {
        Array2::from_shape_fn((1000, 3), |(draw, k)| {
            [
                f64::from(draw == 5),
                (draw % 11) as f64,
                energy[[chain, draw, 0]],
            ][k]
        })
    };
    let mut sick = healthy
        .with_statistics(
            ["divergent__", "treedepth__", "energy__"],
            vec![statistics(0), statistics(1)],
        )
        .unwrap();
    sick.facts.max_tree_depth = Some(10);
    let kinds: Vec<_> = summarize(&sick)
        .verdict
        .problems
        .iter()
        .map(|problem| problem.kind)
        .collect();
    assert_eq!(
        kinds,
        [
            ProblemKind::Divergences,
            ProblemKind::Energy,
            ProblemKind::TreeDepth
        ]
    );
    assert!(
        !summarize(&sick.skip(10))
            .verdict
            .has(ProblemKind::Divergences)
    );
}

#[test]
fn the_rule_stops_near_the_length_needed_after_few_looks() {
    let values = ar1((4, 40_000, 3), 0.9);
    let (mut rule, mut looked_at) = (StopRule::new(2000.0), 0);
    let mut stop_at = |length: &usize| {
        let before = rule.next_look();
        let reached = rule.reached(
            values
                .outer_iter()
                .map(|chain| chain.split_at(Axis(0), *length).0),
        );
        looked_at += if rule.next_look() == before {
            0
        } else {
            *length
        };
        reached
    };
    let length = (1..40_000).find(&mut stop_at).unwrap();
    // τ = 19, so 9500 draws a chain are needed.
    assert!(
        (8500..13_000).contains(&length) && looked_at < 8 * length,
        "{length}, {looked_at}"
    );

    let mut rng = Stream::new(1, 0);
    let apart = Array3::from_shape_fn((4, 5000, 1), |(chain, _, _)| chain as f64 + rng.normal());
    assert!(!StopRule::new(1.0).reached(apart.outer_iter()));
}

fn cauchy(z: f64) -> f64 {
    (std::f64::consts::PI * (mc_core::special::normal_cdf(z) - 0.5)).tan()
}

fn heavy_count(values: &Array3<f64>) -> usize {
    let rows = summarize(&draws(values)).parameters;
    rows.iter()
        .filter(|row| row.note == Some(Note::HeavyTails))
        .count()
}

#[test]
fn cauchy_draws_have_heavy_tails() {
    let long = ar1((4, 10_000, 20), 0.3).mapv(cauchy);
    assert!(
        summarize(&draws(&long))
            .verdict
            .has(ProblemKind::HeavyTails)
    );
    let counts = [
        heavy_count(&long),
        heavy_count(&ar1((4, 1000, 200), 0.0).mapv(cauchy)),
    ];
    assert!(counts[0] >= 18 && counts[1] >= 140, "{counts:?}");
}

#[test]
fn tails_that_leave_a_mean_raise_no_alarm() {
    for rho in [0.0, 0.8] {
        let normal = ar1((4, 1000, 1000), rho);
        assert_eq!(heavy_count(&normal.mapv(f64::exp)), 0);
        // A half-Cauchy scale that the data cut off softly, and a small, distant mode.
        assert_eq!(
            heavy_count(&normal.mapv(|z| (cauchy(z).abs() / 5.0).ln_1p())),
            0
        );
        assert_eq!(
            heavy_count(&normal.mapv(|z| z + 100.0 * f64::from(z > 2.0))),
            0
        );
    }
}

#[test]
fn the_rule_excuses_no_threshold_among_up_to_200_parameters() {
    for seed in 0..12 {
        let values = ar1_from(seed, (4, 3000, 60), 0.3);
        let first = |length| values.view().split_at(Axis(1), length).0;
        let mut rule = StopRule::new(400.0);
        let length = (1..3000).find(|&length| rule.reached(first(length).outer_iter()));
        for row in summarize(&draws(&first(length.unwrap()).to_owned())).parameters {
            let ess = row.ess_bulk.unwrap().min(row.ess_tail.unwrap());
            assert!(row.rhat <= Some(1.01) && ess >= 400.0, "{seed}: {row:?}");
        }
    }
}

/// Chains of one parameter with these lengths, each draw moved by `offset(chain, draw)`.
fn unequal(seed: u64, lengths: [usize; 4], rho: f64, offset: fn(usize, usize) -> f64) -> Summary {
    let values = ar1_from(seed, (4, 3000, 1), rho);
    let chain = |chain: usize| {
        Array2::from_shape_fn((lengths[chain], 1), |(draw, _)| {
            values[[chain, draw, 0]] + offset(chain, draw)
        })
    };
    summarize(&Draws::new(["a"], (0..4).map(chain).collect()).unwrap())
}

#[test]
fn unequal_chains_are_judged_on_all_their_draws() {
    let lengths = [300, 3000, 3000, 3000];
    let mut sizes = 0.0;
    for seed in 0..30 {
        let late_shift = unequal(seed, lengths, 0.0, |chain, draw| {
            2.0 * f64::from(chain == 3 && draw >= 400)
        });
        assert!(late_shift.verdict.has(ProblemKind::Rhat));
        let short_apart = unequal(seed, [20, 3000, 3000, 3000], 0.0, |chain, _| {
            2.0 * f64::from(chain == 0)
        });
        assert!(short_apart.verdict.has(ProblemKind::Rhat));
        let healthy = unequal(seed, lengths, 0.2, |_, _| 0.0);
        assert!(healthy.verdict.ok, "{healthy}");
        sizes += healthy.parameters[0].ess_bulk.unwrap() / 30.0;
    }
    close(Some(sizes), 9300.0 * 0.8 / 1.2, 0.05);
}

/// A normal parameter beside one that `second` makes of white noise, with or without the log density
/// -x₁² / 2 - `curvature` x₂² / 2.
fn beside_a_normal(seed: u64, second: impl Fn(f64, f64) -> f64, curvature: Option<f64>) -> Summary {
    let mut values = ar1_from(seed, (4, 1000, 2), 0.0);
    (values.index_axis_mut(Axis(2), 1))
        .accumulate_axis_inplace(Axis(1), |&last, x| *x = second(last, *x));
    let Some(curvature) = curvature else {
        return summarize(&draws(&values));
    };
    let densities = values.outer_iter().map(|chain| {
        chain
            .pow2()
            .dot(&ndarray::array![[-0.5], [-0.5 * curvature]])
    });
    summarize(
        &draws(&values)
            .with_statistics(["lp__"], densities.collect())
            .unwrap(),
    )
}

#[test]
fn a_random_walk_is_named_as_improper_and_a_slow_parameter_is_not() {
    let walk = |last: f64, noise: f64| last + noise;
    let slow =
        |rho: f64| move |last: f64, noise: f64| rho * last + (1.0 - rho * rho).sqrt() * noise;
    let mut without_density = [0; 2];
    for seed in 0..50 {
        let summary = beside_a_normal(seed, walk, Some(0.0));
        assert!(!summary.verdict.has(ProblemKind::Ess) && !summary.to_string().contains("longer"));
        let problem = &summary.verdict.problems[0];
        assert_eq!(problem.kind, ProblemKind::Improper);
        assert_eq!(problem.parameters, ["x[2]"]);
        assert_eq!(summary.parameters[1].mean, None);

        let held = beside_a_normal(seed, slow(0.997), Some(1.0)).verdict;
        assert!(
            held.has(ProblemKind::Ess) && !held.has(ProblemKind::Improper),
            "{held}"
        );
        let improper = |summary: Summary| u32::from(summary.verdict.has(ProblemKind::Improper));
        without_density[0] += improper(beside_a_normal(seed, walk, None));
        without_density[1] += improper(beside_a_normal(seed, slow(0.98), None));
    }
    assert!(
        without_density[0] >= 44 && without_density[1] == 0,
        "{without_density:?}"
    );
}
