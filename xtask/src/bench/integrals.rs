//! Plain and adaptive integration.

use std::f64::consts::PI;

use anyhow::{Result, ensure};
use mc_core::MonteCarlo;
use mc_core::rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde_json::json;

use super::diagnostics::Timed;
use super::harness::{Comparison, fastest, peer};

const PI_POINTS: u64 = 100_000_000;
const PEAK_POINTS: u64 = 2_000_000;

fn require_near(value: f64, error: f64, exact: f64) -> Result<()> {
    ensure!(
        (value - exact).abs() < 5.0 * error,
        "the answer is {value} ± {error}, not {exact}"
    );
    Ok(())
}

pub(super) fn pi_seconds() -> Result<f64> {
    let run = MonteCarlo::new(2021).draws(PI_POINTS);
    let inside = |x: &[f64]| f64::from(x[0] * x[0] + x[1] * x[1] < 1.0);
    let (seconds, found) = fastest(|| Ok(run.integrate(&[0.0..1.0, 0.0..1.0], inside)?))?;
    require_near(found.value, found.standard_error, PI / 4.0)?;
    Ok(seconds)
}

pub(super) fn pi() -> Result<Comparison> {
    let (bare, _) = fastest(|| {
        let (mut rng, mut hits) = (
            Xoshiro256PlusPlus::seed_from_u64(std::hint::black_box(2021)),
            0,
        );
        for _ in 0..PI_POINTS {
            let (x, y): (f64, f64) = (rng.random(), rng.random());
            hits += u64::from(x * x + y * y < 1.0);
        }
        Ok(hits)
    })?;
    Ok(Comparison::Seconds {
        ours: pi_seconds()?,
        peer: bare,
    })
}

/// Variance times time, shown as the time that a relative error of 1e-4 would take.
pub(super) fn vegas() -> Result<Comparison> {
    let (run, exact) = (
        MonteCarlo::new(2021).draws(PEAK_POINTS),
        (PI / 100.0).powi(2),
    );
    let peak = |x: &[f64]| (-100.0 * x.iter().map(|x| (x - 0.5).powi(2)).sum::<f64>()).exp();
    let (ours, found) = fastest(|| Ok(run.vegas(&[const { 0.0..1.0 }; 4], peak)?.estimate))?;
    let Timed::<[f64; 2]> {
        seconds,
        answer: [value, variance],
    } = peer("integrals", "peak", json!({"points": PEAK_POINTS}))?;
    require_near(found.value, found.standard_error, exact)?;
    require_near(value, variance.sqrt(), exact)?;
    let wanted = (1e-4 * exact).powi(2);
    Ok(Comparison::Seconds {
        ours: ours * found.standard_error.powi(2) / wanted,
        peer: seconds * variance / wanted,
    })
}
