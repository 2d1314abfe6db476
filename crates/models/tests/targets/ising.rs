use std::f64::consts::{FRAC_PI_2, PI};

use mc_core::{Draws, Kernel, Recorder, Run, Settings, Start, Stream};
use mcmc::{Metropolis, Tempering};
use models::{Flip, Ising, Lattice};

use super::assert_mean;

/// Energy and magnetisation, counted from nothing.
fn count(side: usize, spin: impl Fn(usize) -> f64) -> (f64, f64) {
    let bonds = |i: usize| {
        spin(i) * (spin(i / side * side + (i + 1) % side) + spin((i + side) % (side * side)))
    };
    (
        -(0..side * side).map(bonds).sum::<f64>(),
        (0..side * side).map(&spin).sum(),
    )
}

fn run(
    beta: f64,
    side: usize,
    kernel: impl Kernel<Ising, State = Lattice> + Clone + Send,
    settings: Settings,
) -> Draws {
    let sites = (side * side) as f64;
    let recorder = Recorder::derived(["e", "m"], |s: &Lattice, row| {
        row.copy_from_slice(&[s.energy() / sites, s.magnetisation() / sites])
    });
    let (model, start) = (Ising { beta }, Start::at(Lattice::aligned(side).unwrap()));
    let mut run = Run::new(&model, kernel, start, recorder, settings).unwrap();
    run.finish().unwrap();
    run.into_draws().unwrap()
}

/// The mean energy and absolute magnetisation of a site, over all 65,536 states of 4 × 4.
fn enumerate(beta: f64) -> (f64, f64) {
    let (mut total, mut energy, mut order) = (0.0, 0.0, 0.0);
    for bits in 0..1_u32 << 16 {
        let (e, m) = count(4, |i| f64::from(bits >> i & 1) * 2.0 - 1.0);
        let weight = (-beta * e).exp();
        (total, energy, order) = (
            total + weight,
            energy + weight * e,
            order + weight * m.abs(),
        );
    }
    (energy / total / 16.0, order / total / 16.0)
}

#[test]
fn flips_keep_the_totals() {
    let mut rng = Stream::new(1, 0);
    for side in 2..8 {
        let mut lattice = Lattice::aligned(side).unwrap();
        for _ in 0..300 {
            lattice.flip(rng.below(20), rng.below(20));
            assert_eq!(
                (lattice.energy(), lattice.magnetisation()),
                count(side, |i| lattice.spins()[i].into())
            );
        }
    }
    assert!(
        [0, 1, usize::MAX]
            .iter()
            .all(|&side| Lattice::aligned(side).is_err())
    );
}

#[test]
fn four_by_four_matches_enumeration() {
    for beta in [0.2, 0.44, 0.6] {
        let draws = run(
            beta,
            4,
            Metropolis::new(Flip::default()),
            Settings::new(1).draws(20_000).thin(16),
        );
        let (energy, order) = enumerate(beta);
        assert_mean(&draws, "e", |e| e, energy, 0.01);
        assert_mean(&draws, "m", f64::abs, order, 0.01);
    }
}

#[test]
fn tempering_turns_a_frozen_lattice_over() {
    let kernel = Tempering::new(Metropolis::new(Flip::default()))
        .rungs(8)
        .hottest(10.0);
    let draws = run(
        1.0,
        4,
        kernel,
        Settings::new(1).warmup(20_000).draws(10_000).thin(16),
    );
    assert_mean(&draws, "e", |e| e, enumerate(1.0).0, 0.001);
    assert_mean(&draws, "m", |m| m, 0.0, 0.05);
}

#[test]
fn a_large_lattice_has_onsagers_energy() {
    for beta in [0.3_f64, 0.6] {
        let (tanh, cosh) = ((2.0 * beta).tanh(), (2.0 * beta).cosh());
        let modulus = 2.0 * tanh / cosh;
        // The elliptic integral K, by the arithmetic-geometric mean.
        let first = (1.0, (1.0 - modulus * modulus).sqrt());
        let (mean, _) = (0..10).fold(first, |(a, b): (f64, f64), _| {
            ((a + b) / 2.0, (a * b).sqrt())
        });
        let exact = -(1.0 + 2.0 / PI * (2.0 * tanh * tanh - 1.0) * FRAC_PI_2 / mean) / tanh;
        let settings = Settings::new(1).warmup(200 * 4096).thin(4096);
        let draws = run(beta, 64, Metropolis::new(Flip::default()), settings);
        assert_mean(&draws, "e", |e| e, exact, 0.002);
    }
}
