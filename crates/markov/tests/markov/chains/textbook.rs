//! Laws, spectra and times that are known by hand.

use markov::{Error, TransitionMatrix};
use ndarray::{Array2, array};

use super::{both, chain, close};

#[test]
fn stationary_laws_by_both_methods() {
    let e = 1e-17;
    let cases = [
        (array![[0.9, 0.1], [0.5, 0.5]], vec![5.0 / 6.0, 1.0 / 6.0]),
        (array![[0.7, 0.3], [0.2, 0.8]], vec![0.4, 0.6]),
        (
            array![[1.0 - e, e], [2.0 * e, 1.0 - 2.0 * e]],
            vec![2.0 / 3.0, 1.0 / 3.0],
        ),
        (
            array![[0.5, 0.0, 0.5], [0.25, 0.75, 0.0], [0.25, 0.75, 0.0]],
            vec![1.0 / 3.0, 0.5, 1.0 / 6.0],
        ),
        (array![[0.0, 1.0], [1.0, 0.0]], vec![0.5, 0.5]),
        (array![[0.5, 0.5], [0.6, 0.4]], vec![6.0 / 11.0, 5.0 / 11.0]),
    ];
    for (matrix, law) in cases {
        for chain in both(matrix) {
            close(&chain.stationary().unwrap()[0].probabilities, &law);
            close(
                &chain.stationary_by_eigenvector().unwrap()[0].probabilities,
                &law,
            );
        }
    }
}

#[test]
fn the_weather_mixes_at_rate_two_fifths() {
    let weather = chain(array![[0.9, 0.1], [0.5, 0.5]]);
    let spectrum = weather.spectrum().unwrap();
    close(
        &[
            spectrum.eigenvalues[0].0,
            spectrum.eigenvalues[1].0,
            spectrum.gap,
        ],
        &[1.0, 0.4, 0.6],
    );
    let distance = |t: u64| 0.4_f64.powi(t as i32) * 5.0 / 6.0;
    for until in [0, 20, 120] {
        weather
            .distance_to_limit(until)
            .unwrap()
            .into_iter()
            .for_each(|(t, d)| close(&[d], &[distance(t)]));
    }
    (0..25).for_each(|t| assert_eq!(weather.mixing_time(1.01 * distance(t)), Ok(Some(t))));
    assert!(weather.mixing_time(f64::NAN).is_err());
}

#[test]
fn chains_without_a_limit_say_so() {
    let (flip, identity) = (chain(array![[0.0, 1.0], [1.0, 0.0]]), chain(Array2::eye(3)));
    assert_eq!(flip.classes()[0].period, Some(2));
    assert_eq!(
        flip.spectrum().unwrap().eigenvalues,
        [(1.0, 0.0), (-1.0, 0.0)]
    );
    assert_eq!(identity.stationary().unwrap().len(), 3);
    for chain in [flip, identity] {
        assert_eq!(chain.spectrum().unwrap().second_modulus, 1.0);
        assert_eq!(chain.mixing_time(0.25), Ok(None));
        assert_eq!(chain.distance_to_limit(9), Err(Error::NoLimit));
    }
}

#[test]
fn a_gap_below_round_off_is_right_or_refused() {
    let e = 1e-17;
    let slow = chain(array![[1.0, e], [2.0 * e, 1.0]]);
    close(&[slow.spectrum().unwrap().gap / e], &[3.0]);
    let time = slow.mixing_time(0.25).unwrap().unwrap() as f64;
    assert!((time * 3.0 * e / (8.0_f64 / 3.0).ln() - 1.0).abs() < 1e-9);
    let pairs = chain(array![
        [0.5, 0.5, 0.0, 0.0],
        [0.3, 0.7, e, 0.0],
        [0.0, 3.0 * e, 0.6, 0.4],
        [0.0, 0.0, 0.5, 0.5]
    ]);
    assert!(matches!(pairs.spectrum(), Err(Error::IllConditioned(_))));
    assert!(matches!(
        pairs.stationary_by_eigenvector(),
        Err(Error::IllConditioned(_))
    ));
}

#[test]
fn spectra_of_walks_with_drift() {
    let (n, angle) = (200, std::f64::consts::PI / 200.0);
    let line =
        (0..n).flat_map(|k: usize| [(k, k.saturating_sub(1), 0.9), (k, (k + 1).min(n - 1), 0.1)]);
    let line = TransitionMatrix::from_entries(n, line).unwrap();
    close(
        &[line.spectrum().unwrap().second_modulus],
        &[0.6 * angle.cos()],
    );
    let ring =
        TransitionMatrix::from_graph(n, (0..n).flat_map(|k| [(k, k, 1.0), (k, (k + 1) % n, 1.0)]))
            .unwrap();
    close(&[ring.spectrum().unwrap().second_modulus], &[angle.cos()]);
    assert!(line.is_reversible().unwrap() && !ring.is_reversible().unwrap());
    close(&[ring.reversed().unwrap().probability(1, 0)], &[0.5]);
}
