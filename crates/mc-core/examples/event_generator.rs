//! Unweighted events from a resonance: a Breit-Wigner peak in the mass, and 1 + cos² in the angle.
#![allow(clippy::print_stdout)]

use mc_core::{Moments, MonteCarlo, Stream};

const MASS: f64 = 91.0;
const HALF_WIDTH: f64 = 1.25;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let rate = |x: &[f64]| (1.0 + x[1] * x[1]) / ((x[0] - MASS).powi(2) + HALF_WIDTH.powi(2));
    let within = |reach: f64| 16.0 / 3.0 * (reach / HALF_WIDTH).atan() / HALF_WIDTH;

    let vegas = MonteCarlo::new(1).vegas(&[MASS - 40.0..MASS + 40.0, -1.0..1.0], rate)?;
    println!(
        "total rate: {}, exactly {:.5}",
        vegas.estimate,
        within(40.0)
    );

    let events = vegas.events(20_000, &mut Stream::new(2, 0), rate)?;
    let near: Moments = events
        .draws
        .iter()
        .map(|x| f64::from((x[0] - MASS).abs() < HALF_WIDTH))
        .collect();
    println!(
        "{} events from {} proposals",
        events.draws.len(),
        events.proposals
    );
    println!(
        "share in the peak: {}, exactly {:.4}",
        near.mean()?,
        within(HALF_WIDTH) / within(40.0)
    );
    Ok(())
}
