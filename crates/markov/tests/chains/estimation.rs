//! Chains estimated from sequences.

use markov::{Counts, Error};
use mc_core::Stream;
use ndarray::array;

use super::{chain, close, dense};

#[test]
fn sequences_are_not_joined_and_a_state_never_left_is_named() {
    let matrix = Counts::from_sequences([vec!["a", "a", "b"], vec!["b", "a"]])
        .unwrap()
        .matrix()
        .unwrap();
    close(&dense(&matrix), &[0.5, 0.5, 1.0, 0.0]);
    assert_eq!(matrix.label(1), "b");
    assert_eq!(
        Counts::from_sequences([["a", "end"]]).unwrap().matrix(),
        Err(Error::NeverLeft("end".into()))
    );
    assert!(Counts::from_sequences([["a"]]).is_err() && Counts::new(array![[-1.0]]).is_err());
}

#[test]
fn entries_match_scipy_and_classes_stay_apart() {
    let intervals = |counts| Counts::new(counts).unwrap().intervals(0.95, 1).unwrap();
    // Of c in n: scipy.stats.beta.ppf(0.025, c, n - c + 1) and ppf(0.975, c + 1, n - c).
    for [c, n, lower, upper] in [
        [1.0, 3.0, 0.008403758659612636, 0.9057006759497539],
        [7.0, 20.0, 0.15390920478454118, 0.5921885345328282],
        [
            1.0,
            1000000.0,
            2.5317807663794178e-08,
            5.571630655166939e-06,
        ],
        [2900.0, 100000.0, 0.02796862233424145, 0.030058815133408443],
        [4000.0, 10000.0, 0.39037846558308625, 0.4096798111098757],
        [
            3.0,
            1000000000.0,
            6.186721233228957e-10,
            8.76727308867756e-09,
        ],
        [
            3500.0,
            1000000000.0,
            3.3849971999054866e-06,
            3.6179136106624574e-06,
        ],
        [
            400000000.0,
            1000000000.0,
            0.3999696361579877,
            0.40003036442088613,
        ],
    ] {
        let found = intervals(array![[n - c, c], [1.0, 1.0]]);
        for (found, exact) in [
            (found.lower[[0, 1]], lower),
            (found.upper[[0, 1]], upper),
            (1.0 - found.upper[[0, 0]], lower),
        ] {
            assert!(
                (found - exact).abs() < 1e-5 * (upper - lower),
                "{c} of {n}: {found:e}, not {exact:e}"
            );
        }
    }
    let apart = intervals(array![[5.0, 0.0], [0.0, 2.0]]);
    close(&apart.stationary_lower, &[1.0, 1.0]);
    close(
        &[apart.lower[[0, 1]], apart.upper[[0, 1]]],
        &[0.0, 1.0 - 0.025_f64.powf(0.2)],
    );
}

#[test]
fn stationary_intervals_cover_as_often_as_they_claim() {
    let weather = chain(array![[0.9, 0.1], [0.5, 0.5]]);
    let covered = (0..150).filter(|&run| {
        let (mut path, mut counts) = ([0; 500], array![[0.0, 0.0], [0.0, 0.0]]);
        weather
            .simulator()
            .fill(0, &mut path, &mut Stream::new(1, run))
            .unwrap();
        path.windows(2)
            .for_each(|pair| counts[[pair[0], pair[1]]] += 1.0);
        let found = Counts::new(counts)
            .unwrap()
            .intervals(0.6, 2 + run)
            .unwrap();
        (found.stationary_lower[0]..found.stationary_upper[0]).contains(&(5.0 / 6.0))
    });
    // Five standard errors of 150 trials at 0.6.
    assert!(covered.count().abs_diff(90) <= 30);
}
