//! P(Z > 6) for a standard normal Z. Plain draws never see it; draws centred on 6 do half the time.
#![allow(clippy::print_stdout)]

use mc_core::special::normal_cdf;
use mc_core::{EstimateError, MonteCarlo};

fn main() -> Result<(), EstimateError> {
    let (run, beyond) = (MonteCarlo::new(1), |z: &f64| f64::from(*z > 6.0));
    println!("exact       {:.4e}", normal_cdf(-6.0));
    match run.expectation(|rng| rng.normal(), beyond) {
        Ok(estimate) => println!("plain       {estimate}"),
        Err(error) => println!("plain       {error}"),
    }
    let shifted = run.importance(|rng| 6.0 + rng.normal(), |z| 18.0 - 6.0 * z, beyond)?;
    println!("importance  {shifted}");
    Ok(())
}
