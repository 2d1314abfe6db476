//! The tuned models, against plain scalar versions.

mod bounds;
mod families;
mod hidden_markov;
mod logistic;
mod unidentified;

fn seeded() -> proptest::test_runner::Config {
    proptest::test_runner::Config {
        rng_seed: proptest::test_runner::RngSeed::Fixed(1),
        failure_persistence: None,
        ..Default::default()
    }
}
