//! Importance weights.

use mc_core::{Stream, Weights};
use ndarray::aview1;

/// For i from 1: the fractional part u of i / φ, and the log weight 0.3 sin i - shape ln u.
fn ratios(count: u32, shape: f64) -> (Vec<f64>, Vec<f64>) {
    let pair = |i: f64| {
        let u = (i * 0.618_033_988_749_894_9).fract();
        (u, 0.3 * i.sin() - shape * u.ln())
    };
    (1..=count).map(f64::from).map(pair).unzip()
}

#[test]
fn smoothing_agrees_with_arviz() {
    // From psislw(log_weights, reff=1) of ArviZ 0.23.4: k; the largest and tenth largest weights, Σ w u and the ESS.
    let cases = [
        (
            1000,
            0.3,
            0.44470223875441295,
            [
                0.006940504577509777,
                0.0030811753056574132,
                0.4105900662450743,
                787.9029117314757,
            ],
        ),
        (
            1000,
            0.6,
            0.6459358859913839,
            [
                0.035635914354043,
                0.006887003308263979,
                0.2937159136657789,
                253.67621862729789,
            ],
        ),
        (
            4000,
            0.9,
            0.8143065830279539,
            [
                0.08480941668237095,
                0.008961863279339347,
                0.15375768542241589,
                83.79096786482678,
            ],
        ),
        (
            200,
            1.4,
            1.1213828963267087,
            [
                0.3914188040931552,
                0.013758499028555084,
                0.07525031140685998,
                5.675870250677882,
            ],
        ),
    ];
    for (count, shape, k, expected) in cases {
        let (points, log_weights) = ratios(count, shape);
        let weights = Weights::new(&log_weights).unwrap().smoothed();
        assert!((weights.pareto_k().unwrap() - k).abs() < 1e-9);
        let mut shares = weights.normalized();
        shares.sort_by(|a, b| b.total_cmp(a));
        let found = [
            shares[0],
            shares[9],
            weights.mean(&points).unwrap().value,
            weights.ess(),
        ];
        assert!(
            (&aview1(&found) / &aview1(&expected))
                .iter()
                .all(|ratio| (ratio - 1.0).abs() < 1e-9),
            "{found:?}"
        );
    }
}

#[test]
fn a_constant_in_the_log_weights_changes_nothing() {
    let shares = Weights::new(&[-1000.0, -1001.0]).unwrap().normalized();
    assert!((shares[0] - 0.7311).abs() < 5e-5 && (shares[1] - 0.2689).abs() < 5e-5);
    let figures = |shift: f64| {
        let weights = Weights::new(&Vec::from_iter(
            ratios(1000, 0.6).1.iter().map(|own| own + shift),
        ))
        .unwrap();
        [
            weights.pareto_k().unwrap(),
            weights.ess(),
            weights.log_normalizer().unwrap().value - shift,
        ]
    };
    for shift in [-1000.0, 1000.0] {
        assert!(
            figures(shift)
                .iter()
                .zip(figures(0.0))
                .all(|(a, b)| (a - b).abs() < 1e-8)
        );
    }
}

#[test]
fn weights_without_mass_are_refused() {
    for bad in [
        &[f64::NEG_INFINITY; 2][..],
        &[],
        &[0.0, f64::NAN],
        &[0.0, f64::INFINITY],
    ] {
        assert!(Weights::new(bad).is_err());
    }
}

#[test]
fn round_off_is_no_tail() {
    let noise = Vec::from_iter(ratios(1000, 1.0).1.iter().map(|own| 2e-16 * own.exp()));
    assert_eq!(
        Weights::new(&noise)
            .unwrap()
            .log_normalizer()
            .unwrap()
            .caution,
        None
    );
}

#[test]
fn resampling_rounds_each_expected_count_without_bias() {
    let expected = [0.0, 0.3, 4.5, 0.0, 2.2, 0.0];
    let (weights, mut rng, mut totals) = (
        Weights::new(&expected.map(f64::ln)).unwrap(),
        Stream::new(1, 0),
        [0.0; 6],
    );
    for _ in 0..10_000 {
        let places = weights.resample(7, &mut rng);
        assert_eq!(places.len(), 7);
        for (place, total) in totals.iter_mut().enumerate() {
            let count = places.iter().filter(|&&own| own == place).count() as f64;
            assert!((count - expected[place]).abs() < 1.0);
            *total += count / 10_000.0;
        }
    }
    assert!(
        totals
            .iter()
            .zip(expected)
            .all(|(mean, wanted)| (mean - wanted).abs() < 0.02)
    );
}
