use std::f64::consts::{E, PI};

use mc_core::{Estimate, MonteCarlo, Points, Sobol};
use rayon::prelude::*;

const SQUARE: [std::ops::Range<f64>; 2] = [0.0..1.0, 0.0..1.0];
const SMOOTH: f64 = (E - 1.0) * (E - 1.0);

fn smooth(x: &[f64]) -> f64 {
    (x[0] + x[1]).exp()
}

/// Its integral is π / 100 within 1e-11 relative.
fn peak(x: &[f64]) -> f64 {
    (-100.0 * x.iter().map(|x| (x - 0.5).powi(2)).sum::<f64>()).exp()
}

fn assert_covers(truth: f64, estimate: impl Fn(MonteCarlo) -> Estimate + Sync) {
    let intervals = (0..1000)
        .into_par_iter()
        .map(|seed| estimate(MonteCarlo::new(seed)).interval());
    let covered = intervals
        .filter(|(low, high)| (*low..*high).contains(&truth))
        .count();
    assert!((930..=970).contains(&covered), "{covered} of 1000");
}

#[test]
fn placed_points_cover() {
    for (points, error) in [(Points::Sobol, 2e-5), (Points::Stratified, 3e-4)] {
        assert_covers(SMOOTH, |run| {
            run.points(points)
                .draws(4096)
                .integrate(&SQUARE, smooth)
                .unwrap()
        });
        assert_covers(SMOOTH, |run| {
            let found = run
                .points(points)
                .until_relative(error)
                .integrate(&SQUARE, smooth)
                .unwrap();
            assert!(found.standard_error <= error * found.value);
            found
        });
    }
}

#[test]
fn vegas_covers() {
    assert_covers(PI / 100.0, |run| {
        run.draws(20_000).vegas(&SQUARE, peak).unwrap().estimate
    });
}

#[test]
fn vegas_covers_when_run_until_precise() {
    assert_covers(PI / 100.0, |run| {
        let found = run
            .until_relative(2e-3)
            .vegas(&SQUARE, peak)
            .unwrap()
            .estimate;
        assert!(found.standard_error <= 2e-3 * found.value);
        found
    });
}

#[test]
fn sobol_error_falls_faster_than_one_over_n() {
    let error = |draws| {
        let miss = |seed| {
            MonteCarlo::new(seed)
                .points(Points::Sobol)
                .draws(draws)
                .integrate(&SQUARE, smooth)
                .unwrap()
                .value
                - SMOOTH
        };
        (0..20).map(|seed| miss(seed).powi(2)).sum::<f64>().sqrt()
    };
    assert!(error(1 << 10) / error(1 << 18) > 256_f64.powf(1.25));
}

#[test]
fn plain_sobol_points_are_the_known_ones() {
    let points: Vec<f64> = Sobol::new(3).unwrap().take(4).flatten().collect();
    assert_eq!(
        points,
        [
            0.0, 0.0, 0.0, 0.5, 0.5, 0.5, 0.75, 0.25, 0.25, 0.25, 0.75, 0.75
        ]
    );
    let mut last: Vec<f64> = Sobol::new(1000)
        .unwrap()
        .take(256)
        .map(|x| 256.0 * x[999])
        .collect();
    last.sort_by(f64::total_cmp);
    assert!(last.into_iter().eq((0..256).map(f64::from)));
    assert!(Sobol::new(0).is_err() && Sobol::new(1001).is_err());
}

#[test]
fn threads_do_not_change_the_bits() {
    let on = |threads| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap()
            .install(|| {
                [Points::Stratified, Points::Sobol].map(|points| {
                    let run = MonteCarlo::new(3).points(points);
                    (
                        run.integrate(&SQUARE, peak).unwrap(),
                        run.vegas(&SQUARE, peak).unwrap(),
                    )
                })
            })
    };
    assert_eq!(on(1), on(2));
}

#[test]
fn vegas_covers_with_sobol_points() {
    assert_covers(PI / 100.0, |run| {
        run.points(Points::Sobol)
            .draws(21_000)
            .vegas(&SQUARE, peak)
            .unwrap()
            .estimate
    });
}

fn assert_covers_jumps(
    cells: f64,
    smooth: f64,
    estimate: impl Fn(MonteCarlo, f64) -> Estimate + Sync,
) {
    assert_covers_jumps_within(5e-3, cells, smooth, estimate);
}

/// Checks the error bars of `estimate(run, a)`, whose truth is `smooth` + 1 - a, over many places a of a unit jump.
/// Half of them lie just beside the side of a cell or of the domain, where the jump hides best.
fn assert_covers_jumps_within(
    widest_error: f64,
    cells: f64,
    smooth: f64,
    estimate: impl Fn(MonteCarlo, f64) -> Estimate + Sync,
) {
    let errors_off = |seed: u64| {
        let mut rng = mc_core::Stream::new(seed, 99);
        let anywhere = rng.uniform();
        let beside = (0.1 * rng.uniform()).powi(2) * 10.0 / cells;
        let a = match seed % 8 {
            0 => beside,
            1 => 1.0 - beside,
            2 | 3 => (anywhere * cells).floor() / cells + beside,
            _ => anywhere,
        };
        let found = estimate(MonteCarlo::new(seed), a);
        assert!(found.standard_error < widest_error, "{found}");
        (found.value - (smooth + 1.0 - a)).abs() / found.standard_error
    };
    let errors: Vec<f64> = (0..400).into_par_iter().map(errors_off).collect();
    let beyond = |limit: f64| errors.iter().filter(|&&errors| errors > limit).count();
    // A twentieth of 400 has an sd of 4.4.
    assert!(
        beyond(2.04) <= 35 && beyond(5.0) == 0,
        "{} and {}",
        beyond(2.04),
        beyond(5.0)
    );
}

#[test]
fn a_jump_on_a_slope_is_covered_wherever_it_lies() {
    let line = &SQUARE[..1];
    let jump = |a: f64| move |x: &[f64]| x[0] + f64::from(x[0] > a);
    for points in [Points::Stratified, Points::Sobol] {
        let placed = |run: MonteCarlo| run.points(points).draws(32 * 1024);
        assert_covers_jumps(1024.0, 0.5, |run, a| {
            placed(run).integrate(line, jump(a)).unwrap()
        });
        assert_covers_jumps(1024.0, 0.5, |run, a| {
            placed(run).vegas(line, jump(a)).unwrap().estimate
        });
    }
    // VEGAS is most apt to miss the jump with few draws.
    assert_covers_jumps_within(1e-2, 1024.0, 0.5, |run, a| {
        let few = run.points(Points::Sobol).draws(4096);
        few.vegas(line, jump(a)).unwrap().estimate
    });
    assert_covers_jumps(128.0, 0.5, |run, a| {
        run.points(Points::Stratified)
            .until_absolute(1e-4)
            .integrate(line, jump(a))
            .unwrap()
    });
}

#[test]
fn a_jump_across_one_of_several_axes_is_covered() {
    for (points, cells) in [(Points::Stratified, 32.0), (Points::Sobol, 1024.0)] {
        assert_covers_jumps(cells, 0.01 * SMOOTH, |run, a| {
            let outputs = |x: &[f64], out: &mut [f64]| {
                out[0] = smooth(x);
                out[1] = 0.01 * out[0] + f64::from(x[1] > a);
            };
            run.points(points)
                .draws(32 * 1024)
                .integrals(2, &SQUARE, outputs)
                .unwrap()[1]
        });
    }
}

#[test]
fn an_integrand_without_a_jump_keeps_its_small_error() {
    // One point in each of n cells gives x the variance 1 / (12 n³), and there are 32 repeats.
    let run = MonteCarlo::new(1).points(Points::Stratified);
    let error = |f: fn(f64) -> f64| {
        run.integrate(&SQUARE[..1], |x| f(x[0]))
            .unwrap()
            .standard_error
    };
    let exact = (12.0 * 32.0 * 3125_f64.powi(3)).powf(-0.5);
    assert!(error(|x| x) < 1.5 * exact && error(|x| (x - 0.3).abs()) < 1.5 * exact);
    // The first cell, over which ln x has variance 1, makes up nearly all of that error.
    assert!(error(f64::ln) < 2.0 / 3125.0 / 32_f64.sqrt());
}
