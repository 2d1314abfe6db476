//! Metropolis-Hastings, its combinations, metrics and the adaptive walk, against closed forms.

mod balance;
mod combined;
mod linalg;
mod metric;
mod metropolis;
mod walk;

fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
