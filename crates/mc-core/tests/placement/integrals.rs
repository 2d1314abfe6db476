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
