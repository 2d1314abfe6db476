//! Over 1000 seeds, a 95% interval holds the truth 930 to 970 times.

use std::f64::consts::{E, TAU};

use mc_core::{Estimate, EstimateError, MonteCarlo, Points, Stream, Weights};
use rayon::prelude::*;

#[track_caller]
fn covers(truth: f64, estimate: impl Fn(u64) -> Result<Estimate, EstimateError> + Sync) {
    let found: Vec<_> = (0..1000)
        .into_par_iter()
        .map(|seed| estimate(seed).unwrap())
        .collect();
    let covered = found
        .iter()
        .map(Estimate::interval)
        .filter(|(low, high)| (*low..*high).contains(&truth))
        .count();
    let alarms = found.iter().filter(|own| own.caution.is_some()).count();
    assert!((930..=970).contains(&covered), "{covered} covered");
    assert!(alarms <= 10, "{alarms} alarms");
}

fn run(seed: u64) -> MonteCarlo {
    MonteCarlo::new(seed).draws(2000)
}

/// Draws from N(0, 4), and their log weights toward exp(-x² / 2).
fn wide(rng: &mut Stream) -> f64 {
    2.0 * rng.normal()
}

fn log_weight(x: &f64) -> f64 {
    (2.0 * TAU.sqrt()).ln() - 0.375 * x * x
}

#[test]
fn plain_and_vector() {
    covers(E.powf(-0.5), |seed| {
        run(seed).expectation(Stream::normal, |z| z.cos())
    });
    for (k, truth) in [E - 1.0, 1.0 / 3.0].into_iter().enumerate() {
        covers(truth, |seed| {
            Ok(run(seed).expectations(2, Stream::uniform, |u, out| {
                out.copy_from_slice(&[u.exp(), u * u])
            })?[k])
        });
    }
}

#[test]
fn antithetic() {
    covers((E - 1.0).powi(2), |seed| {
        run(seed)
            .points(Points::Antithetic)
            .integrate(&[0.0..1.0, 0.0..1.0], |x| (x[0] + x[1]).exp())
    });
}

#[test]
fn control_variates_of_which_one_is_redundant() {
    covers(E - 1.0, |seed| {
        run(seed).controlled(&[0.5, 1.0, 1.0 / 3.0], Stream::uniform, |u, controls| {
            controls.copy_from_slice(&[*u, 2.0 * u, u * u]);
            u.exp()
        })
    });
}

#[test]
fn importance() {
    covers(TAU.sqrt() * E.powf(-0.5), |seed| {
        run(seed).importance(wide, log_weight, |x| x.cos())
    });
    covers(1.0, |seed| {
        run(seed).self_normalized(wide, log_weight, |x| x * x)
    });
}

#[test]
fn normalizer() {
    covers(0.5 * TAU.ln(), |seed| {
        let mut rng = Stream::new(seed, 0);
        Weights::new(&Vec::from_iter(
            (0..2000).map(|_| log_weight(&wide(&mut rng))),
        ))?
        .log_normalizer()
    });
}

#[test]
fn until_precise() {
    covers(E - 1.0, |seed| {
        let found = MonteCarlo::new(seed)
            .until_absolute(4e-3)
            .expectation(Stream::uniform, |u| u.exp())?;
        assert!(found.standard_error <= 4e-3 && found.draws < 25_000);
        Ok(found)
    });
    covers(1.0, |seed| {
        let found = MonteCarlo::new(seed)
            .until_relative(0.012)
            .expectation(Stream::normal, |z| z * z)?;
        assert!(found.standard_error <= 0.012 * found.value);
        Ok(found)
    });
}
