//! What a repair policy is worth: exactly, from its own episodes, and from those of another policy.
#![allow(clippy::print_stdout)]

use markov::{DecisionProcess, Error, TransitionMatrix};
use mc_core::MonteCarlo;
use ndarray::array;

fn main() -> Result<(), Error> {
    // A machine is sound or worn. It can be run or repaired.
    let work = TransitionMatrix::new(array![[0.8, 0.2], [0.0, 1.0]])?;
    let repair = TransitionMatrix::new(array![[1.0, 0.0], [0.9, 0.1]])?;
    let process = DecisionProcess::new(vec![work, repair], array![[10.0, -5.0], [2.0, -5.0]])?;
    let (policy, logged) = (
        array![[1.0, 0.0], [0.1, 0.9]],
        array![[0.95, 0.05], [0.2, 0.8]],
    );
    let (discount, run) = (0.9, MonteCarlo::new(1));

    let exact = process.under(policy.view())?.value(discount)?;
    println!(
        "exact       {:.6} (within {:.0e})",
        exact.values[0], exact.error_bound
    );
    println!(
        "on-policy   {}",
        process.evaluate(policy.view(), 0, discount, &run)?
    );
    println!(
        "off-policy  {}",
        process.evaluate_off_policy(policy.view(), logged.view(), 0, discount, &run)?
    );
    Ok(())
}
