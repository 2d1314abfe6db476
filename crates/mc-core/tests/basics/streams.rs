use std::collections::HashSet;
use std::f64::consts::TAU;

use mc_core::rand::{Rng, SeedableRng};
use mc_core::{Moments, Stream, special::normal_cdf};
use proptest::prelude::*;

fn normals(seed: u64, count: usize) -> Vec<f64> {
    let mut draws = vec![0.0; count];
    Stream::new(seed, 0).fill_normal(&mut draws);
    draws
}

fn assert_mean(values: impl Iterator<Item = f64>, exact: f64) {
    let mean = values.collect::<Moments>().mean().unwrap();
    assert!(
        (mean.value - exact).abs() < 4.5 * mean.standard_error,
        "{mean}, not {exact}"
    );
}

#[test]
fn streams_share_no_draws() {
    let streams = [(1, 1), (2, 0), (0, 2), (0, 0)].map(|(seed, index)| Stream::new(seed, index));
    let mut seen = HashSet::new();
    for mut rng in streams
        .into_iter()
        .chain([0, 1].map(|part| Stream::substream(0, 0, part)))
    {
        assert!(
            (0..1000).all(
                |_| seen.insert(rng.uniform().to_bits()) && seen.insert(rng.normal().to_bits())
            )
        );
    }
}

#[test]
fn normals_have_the_right_moments_and_tails() {
    let z = normals(1, 2_000_000);
    for (power, exact) in (1..).zip([0.0, 1.0, 0.0, 3.0, 0.0, 15.0]) {
        assert_mean(z.iter().map(|z| z.powi(power)), exact);
    }
    for cut in [-4.0, -3.0, -1.0, 0.0, 0.3, 2.0, 4.0] {
        assert_mean(z.iter().map(|&z| f64::from(z < cut)), normal_cdf(cut));
    }
}

#[test]
fn normals_are_independent_within_and_across_blocks() {
    let z = normals(2, 500_000);
    for lag in [1, 2, 4, 8, 16, 64, 127, 128, 129, 256, 512] {
        let pairs = || z.iter().zip(&z[lag..]);
        assert_mean(pairs().map(|(a, b)| a * b), 0.0);
        assert_mean(pairs().map(|(a, b)| (a * a - 1.0) * (b * b - 1.0)), 0.0);
    }
}

/// Pins seeded output to scalar Box-Muller on the reference generator.
#[test]
fn first_normals_are_pinned() {
    let z = normals(42, 256);
    let mut base = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(42);
    let unit = |bits: u64| (bits >> 12) as f64 * f64::EPSILON;
    for lane in 0..8 {
        base.jump();
        let mut generator = base.clone();
        let bits: [u64; 32] = std::array::from_fn(|_| generator.next_u64());
        for k in 0..16 {
            let radius = (-2.0 * (unit(bits[k]) + f64::EPSILON / 2.0).ln()).sqrt();
            let (sin, cos) = ((unit(bits[k + 16]) - 0.5) * TAU / 2.0).sin_cos();
            let sign = 1.0 - 2.0 * (bits[k + 16] & 1) as f64;
            assert!((z[8 * k + lane] - sign * radius * cos).abs() < 1e-14);
            assert!((z[128 + 8 * k + lane] - radius * sin).abs() < 1e-14);
        }
    }
}

proptest! {
    #![proptest_config(super::seeded())]
    #[test]
    fn cutting_requests_changes_nothing(cuts in prop::collection::vec((prop_oneof![0..4usize, 255..258usize, 0..900usize], any::<bool>()), 1..12)) {
        let (mut rng, mut pieces) = (Stream::new(3, 0), Vec::new());
        for (length, mapped) in cuts {
            let mut piece = vec![0.0; length];
            if mapped {
                rng.map_normal(&vec![1.0; length], &mut piece, |x, z| x * z);
            } else {
                rng.fill_normal(&mut piece);
            }
            pieces.extend(piece);
        }
        prop_assert_eq!(normals(3, pieces.len()), pieces);
    }
}
