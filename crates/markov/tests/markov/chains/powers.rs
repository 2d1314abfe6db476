//! Small chains whose laws are known in closed form.

use markov::TransitionMatrix;
use ndarray::{Array2, Axis, array};

use super::{chain, close, dense, random};

const LONG: u64 = 1_000_000_000_000_000;

#[test]
fn the_weather_forgets_its_start_at_rate_two_fifths() {
    let weather = chain(array![[0.9, 0.1], [0.5, 0.5]]);
    close(dense(&weather.power(2).unwrap()).column(0), &[0.86, 0.7]);
    let mut law = array![1.0, 0.0];
    for t in 0..40 {
        let gap = 0.4_f64.powi(t) / 6.0;
        close(&law, &[5.0 / 6.0 + gap, 1.0 / 6.0 - gap]);
        law = weather.step(law.view()).unwrap();
    }
}

#[test]
fn long_powers_reach_the_stationary_law() {
    let cases = [
        (array![[0.9, 0.1], [0.5, 0.5]], vec![5.0 / 6.0, 1.0 / 6.0]),
        (array![[0.7, 0.3], [0.2, 0.8]], vec![0.4, 0.6]),
        (
            array![[0.5, 0.0, 0.5], [0.25, 0.75, 0.0], [0.25, 0.75, 0.0]],
            vec![1.0 / 3.0, 0.5, 1.0 / 6.0],
        ),
    ];
    for (matrix, law) in cases {
        close(
            &dense(&chain(matrix).power(LONG).unwrap()),
            &law.repeat(law.len()),
        );
    }
}

#[test]
fn rates_below_round_off_still_count() {
    let e = 1e-17;
    let slow = chain(array![[1.0 - e, e], [2.0 * e, 1.0 - 2.0 * e]]);
    let left = -(-0.03_f64).exp_m1() / 3.0;
    close(
        dense(&slow.power(LONG).unwrap()).row(0),
        &[1.0 - left, left],
    );
    close(
        dense(&slow.power(u64::MAX).unwrap()).row(1),
        &[2.0 / 3.0, 1.0 / 3.0],
    );
}

#[test]
fn a_periodic_chain_has_no_limit() {
    let flip = chain(array![[0.0, 1.0], [1.0, 0.0]]);
    assert_eq!(flip.power(LONG).unwrap(), chain(Array2::eye(2)));
    assert_eq!(flip.power(LONG + 1).unwrap(), flip);
}

#[test]
fn detailed_balance_implies_stationarity() {
    let weights = dense(&random(9)) + dense(&random(9)).t();
    let degrees = weights.sum_axis(Axis(1));
    let law = &degrees / degrees.sum();
    let walk = chain(weights / degrees.insert_axis(Axis(1)));
    assert!(walk.in_detailed_balance(law.view()).unwrap() && walk.is_reversible().unwrap());
    assert!(
        !walk
            .in_detailed_balance(ndarray::aview1(&[1.0 / 9.0; 9]))
            .unwrap()
    );
    close(&walk.step(law.view()).unwrap(), &law.to_vec());
}

#[test]
fn powers_of_random_chains_match_repeated_steps_and_stay_stochastic() {
    for states in 1..20 {
        let matrix = random(states);
        let mut law = Array2::eye(states).row(0).to_owned();
        for steps in 0..12 {
            close(dense(&matrix.power(steps).unwrap()).row(0), &law.to_vec());
            law = matrix.step(law.view()).unwrap();
        }
        close(
            &dense(&matrix.power(LONG).unwrap()).sum_axis(Axis(1)),
            &vec![1.0; states],
        );
    }
}

#[test]
fn round_off_in_a_large_matrix_is_accepted() {
    assert_eq!(random(2000).states(), 2000);
}

#[test]
fn errors_name_the_cause_and_the_place() {
    let error = |matrix| TransitionMatrix::new(matrix).unwrap_err().to_string();
    assert_eq!(
        error(array![[1.0, 0.0], [0.5, 0.25]]),
        "row 2 of the transition matrix sums to 0.75, not 1"
    );
    assert!(error(array![[1.5, -0.5], [0.0, 1.0]]).contains("-0.5 at entry 2"));
    assert!(error(array![[f64::NAN]]).contains("NaN"));
    assert!(error(array![[0.5, 0.5]]).contains("1 by 2"));
    assert!(error(Array2::zeros((0, 0))).contains("at least one state"));
    assert!(random(2).step(array![1.0].view()).is_err());
    assert!(random(2).step(array![1.0, 1.0].view()).is_err());
}

#[test]
fn deserialising_keeps_the_bits_and_validates() {
    let read = |text: String| serde_json::from_str::<TransitionMatrix>(&text);
    assert_eq!(
        read(serde_json::to_string(&random(7)).unwrap()).unwrap(),
        random(7)
    );
    let error = read(serde_json::json!({"probabilities": {"dense": array![[0.5]]}}).to_string())
        .unwrap_err();
    assert!(error.to_string().contains("row 1"));
}
