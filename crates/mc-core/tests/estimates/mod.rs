//! Estimators against closed forms.

mod coverage;
mod weights;

use mc_core::{Caution, EstimateError, MonteCarlo, Points, Stream};

#[test]
fn the_error_falls_as_the_root_of_the_draws_in_any_dimension() {
    for dimension in [2, 100] {
        // Σ x has mean d / 2 and variance d / 12.
        let (cube, size) = (vec![0.0..1.0; dimension], dimension as f64);
        for draws in [100, 6400] {
            let square = |seed| {
                let found = MonteCarlo::new(seed)
                    .draws(draws)
                    .integrate(&cube, |x| x.iter().sum());
                (found.unwrap().value - size / 2.0).powi(2)
            };
            let error = ((0..200).map(square).sum::<f64>() / 200.0).sqrt();
            assert!((error / (size / 12.0 / draws as f64).sqrt() - 1.0).abs() < 0.2);
        }
    }
}

#[test]
fn six_sigma_is_found_to_a_percent_without_alarm() {
    for seed in 0..20 {
        let found = MonteCarlo::new(seed)
            .importance(
                |rng| 6.0 + rng.normal(),
                |x| 18.0 - 6.0 * x,
                |x| f64::from(*x > 6.0),
            )
            .unwrap();
        assert_eq!((found.draws, found.caution), (100_000, None));
        assert!(found.standard_error < 0.01 * found.value);
        assert!((found.value - 9.865_876_45e-10).abs() < 4.0 * found.standard_error);
    }
}

#[test]
fn an_event_never_seen_has_no_error_bar() {
    let (run, beyond) = (MonteCarlo::new(1), |z: &f64| f64::from(*z > 6.0));
    let never = Err(EstimateError::NoVariation {
        value: 0.0,
        draws: 100_000,
    });
    assert_eq!(run.expectation(Stream::normal, beyond), never);
    assert_eq!(run.importance(Stream::normal, |_| 0.0, beyond), never);
    assert_eq!(
        run.self_normalized(Stream::normal, |z| -z * z, beyond),
        never
    );
    assert_eq!(
        run.until_absolute(0.1)
            .draws(100_000)
            .expectation(Stream::normal, beyond),
        never
    );
}

#[test]
fn a_value_that_is_not_finite_shows_its_point() {
    let run = MonteCarlo::new(1);
    for found in [
        run.expectation(Stream::normal, |z| z.ln()),
        run.importance(Stream::normal, |z| z.ln(), |_| 1.0),
    ] {
        let Err(EstimateError::NotFiniteAt { value, point }) = found else {
            panic!("{found:?}")
        };
        assert!(value.is_nan() && point.parse::<f64>().unwrap() < 0.0);
    }
}

#[test]
fn heavy_tails_are_flagged() {
    for run in (0..10).map(MonteCarlo::new) {
        assert!(
            run.expectation(Stream::uniform, |u| u.recip())
                .unwrap()
                .caution
                .is_some()
        );
        let heavy = |u: &f64| -0.9 * u.ln();
        for found in [
            run.importance(Stream::uniform, heavy, |u| u.cos()),
            run.self_normalized(Stream::uniform, heavy, |u| u.cos()),
        ] {
            assert!(matches!(
                found.unwrap().caution,
                Some(Caution::HeavyTail { .. })
            ));
        }
        // The same weights are harmless where the integrand cancels them.
        assert_eq!(
            run.importance(Stream::uniform, heavy, |u| *u)
                .unwrap()
                .caution,
            None
        );
    }
}

#[test]
fn a_rare_remainder_after_the_controls_is_flagged() {
    let found = MonteCarlo::new(1).controlled(&[0.5], Stream::uniform, |u, controls| {
        controls[0] = *u;
        u + 1e-4 * u * u + f64::from(*u < 5e-5)
    });
    assert_eq!(found.unwrap().caution, Some(Caution::FewDrawsMatter));
}

#[test]
fn one_and_two_threads_give_the_same_bits() {
    let all = || {
        let run = MonteCarlo::new(3).until_relative(2e-3);
        let controlled = |u: &f64, controls: &mut [f64]| {
            controls[0] = *u;
            u.exp()
        };
        [
            run.expectation(Stream::normal, |z| z.cos()),
            run.points(Points::Antithetic)
                .integrate(&[0.0..1.0, 0.0..2.0], |x| (x[0] * x[1]).exp()),
            run.controlled(&[0.5], Stream::uniform, controlled),
            run.importance(Stream::uniform, |u| *u, |u| *u),
            run.self_normalized(Stream::uniform, |u| *u, |u| *u),
        ]
        .map(Result::unwrap)
    };
    let on = |threads| {
        rayon::ThreadPoolBuilder::new()
            .num_threads(threads)
            .build()
            .unwrap()
            .install(all)
    };
    assert_eq!(on(1), on(2));
}

#[test]
fn outputs_that_are_not_written_are_zero() {
    let mark = |u: f64, bins: &mut [f64]| bins[(4.0 * u) as usize] = 1.0;
    let run = MonteCarlo::new(1);
    let mirrored = run.points(mc_core::Points::Antithetic);
    for bins in [
        run.expectations(4, |rng| rng.uniform(), |u, bins| mark(*u, bins)),
        mirrored.integrals(4, &[0.0..1.0, 0.0..1.0], |x, bins| mark(x[0], bins)),
    ] {
        for bin in bins.unwrap() {
            assert!((bin.value - 0.25).abs() < 5.0 * bin.standard_error, "{bin}");
        }
    }
}

#[test]
fn tiny_values_are_not_mistaken_for_well_behaved_or_constant_ones() {
    for scale in [1e-100, 1e-200, 1e100] {
        let rare = |z: &f64| scale * (1.0 + (10.0 * z).exp());
        let found = MonteCarlo::new(1).expectation(|rng| rng.normal(), rare);
        assert_eq!(found, Err(EstimateError::ExtremeScale), "{scale}");
    }
}

#[test]
fn a_step_inside_one_cell_is_covered_or_flagged() {
    use mc_core::Points::{Antithetic, Sobol, Stratified};
    for points in [Antithetic, Stratified, Sobol] {
        for cut in [0.500_01, 0.500_17] {
            let misses = (0..100).filter(|&seed| {
                let run = MonteCarlo::new(seed).points(points);
                let step = |x: &[f64]| f64::from(x[0] < cut);
                let found = run.integrate(&vec![0.0..1.0; 1], step).unwrap();
                found.caution.is_none() && (found.value - cut).abs() > 4.0 * found.standard_error
            });
            assert!(misses.count() <= 2, "{points:?} at {cut}");
        }
    }
}
