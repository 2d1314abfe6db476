//! π as the area of a disc, with the points placed in two ways.
#![allow(clippy::print_stdout)]

use mc_core::{EstimateError, MonteCarlo, Points};

fn main() -> Result<(), EstimateError> {
    println!("exact       {:.6}", std::f64::consts::PI);
    for (name, points) in [
        ("random", Points::Random),
        ("stratified", Points::Stratified),
    ] {
        let run = MonteCarlo::new(1).draws(1_000_000).points(points);
        let area = run.integrate(&[-1.0..1.0, -1.0..1.0], |x| {
            f64::from(x[0].hypot(x[1]) < 1.0)
        })?;
        println!("{name:<12}{area}");
    }
    Ok(())
}
