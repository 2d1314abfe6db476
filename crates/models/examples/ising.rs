//! The energy and magnetisation of a 32 × 32 Ising model, on both sides of its critical point.
#![allow(clippy::print_stdout)]

use mc_core::{Recorder, Run, Settings, Start};
use mcmc::Metropolis;
use models::{Flip, Ising, Lattice};

const SIDE: usize = 32;
const SITES: u64 = (SIDE * SIDE) as u64;

fn main() -> Result<(), Box<dyn std::error::Error>> {
    for beta in [0.3, 0.44, 0.6] {
        let recorder =
            Recorder::derived(["energy", "|magnetisation|"], |lattice: &Lattice, row| {
                row[0] = lattice.energy() / SITES as f64;
                row[1] = lattice.magnetisation().abs() / SITES as f64;
            });
        // A step tries one spin, so warm-up and thinning are counted in sweeps of the lattice.
        let settings = Settings::new(1).warmup(500 * SITES).thin(5 * SITES);
        let (model, start) = (Ising { beta }, Start::at(Lattice::aligned(SIDE)?));
        let mut run = Run::new(
            &model,
            Metropolis::new(Flip::default()),
            start,
            recorder,
            settings,
        )?;
        run.finish()?;
        println!(
            "beta = {beta}\n{}\n",
            diagnostics::summarize(&run.into_draws()?)
        );
    }
    Ok(())
}
