//! The methods agree on random reducible and periodic chains.

use markov::TransitionMatrix;
use mc_core::Stream;
use ndarray::{Array1, Array2};

use super::{both, dense, random, shuffled};

#[track_caller]
fn near(a: f64, b: f64) {
    assert!((a - b).abs() <= 1e-10 * (1.0 + b.abs()), "{a} is not {b}");
}

/// Up to three closed classes and some transient states, shuffled; and the classes' periods, ascending.
fn planted(rng: &mut Stream) -> (Array2<f64>, Vec<usize>) {
    let mut periods: Vec<usize> = (0..=rng.below(3)).map(|_| 1 + rng.below(4)).collect();
    periods.sort_unstable();
    let mut kinds = Vec::new();
    for (class, phase) in periods
        .iter()
        .enumerate()
        .flat_map(|(class, &period)| (0..period).map(move |phase| (class, phase)))
    {
        kinds.extend(vec![(class, phase); 1 + rng.below(5)]);
    }
    let states = kinds.len() + rng.below(12);
    let order = shuffled(states, rng);
    let weights = Array2::from_shape_fn((states, states), |(from, to)| {
        let linked = match kinds.get(order[from]) {
            Some(&(class, phase)) => {
                kinds.get(order[to]) == Some(&(class, (phase + 1) % periods[class]))
            }
            None => order[to] + 1 == order[from] || rng.below(4) == 0,
        };
        f64::from(linked) * (0.1 + rng.uniform())
    });
    (
        dense(&TransitionMatrix::from_weights(weights).unwrap()),
        periods,
    )
}

#[test]
fn laws_classes_and_fates_match_long_powers() {
    for case in 0..150 {
        let (matrix, periods) = planted(&mut Stream::new(1, case));
        for chain in both(matrix.clone()) {
            let (states, laws) = (chain.states(), chain.stationary().unwrap());
            let mut found: Vec<usize> = chain
                .classes()
                .iter()
                .filter(|class| class.recurrent)
                .flat_map(|class| class.period)
                .collect();
            found.sort_unstable();
            assert_eq!(found, periods);
            let (late, fate) = (
                dense(&chain.power(1 << 40).unwrap()),
                chain.absorption().unwrap(),
            );
            for (class, (law, other)) in laws
                .iter()
                .zip(chain.stationary_by_eigenvector().unwrap())
                .enumerate()
            {
                let vector = law.to_vector(states);
                near(vector.sum(), 1.0);
                vector
                    .dot(&matrix)
                    .iter()
                    .zip(&vector)
                    .for_each(|(&a, &b)| near(a, b));
                other
                    .to_vector(states)
                    .iter()
                    .zip(&vector)
                    .for_each(|(&a, &b)| near(a, b));
                let inside = late.dot(&vector.mapv(|p| f64::from(p > 0.0)));
                chain
                    .hitting(&law.states[..1])
                    .unwrap()
                    .probabilities
                    .iter()
                    .zip(&inside)
                    .for_each(|(&a, &b)| near(a, b));
                fate.states
                    .iter()
                    .zip(fate.probabilities.column(class))
                    .for_each(|(&state, &p)| near(p, inside[state]));
            }
            for (&from, &steps) in fate.states.iter().zip(&fate.steps) {
                near(
                    steps,
                    1.0 + fate
                        .states
                        .iter()
                        .zip(&fate.steps)
                        .map(|(&to, steps)| matrix[[from, to]] * steps)
                        .sum::<f64>(),
                );
            }
            let spectrum = chain.spectrum().unwrap();
            near(
                spectrum
                    .eigenvalues
                    .iter()
                    .map(|(re, im)| re * re - im * im)
                    .sum(),
                matrix.dot(&matrix).diag().sum(),
            );
            assert_eq!(spectrum.second_modulus == 1.0, periods != [1]);
            assert_eq!(chain.mixing_time(0.25).unwrap().is_some(), periods == [1]);
            match chain.reversed() {
                Ok(back) => dense(&back.reversed().unwrap())
                    .iter()
                    .zip(&matrix)
                    .for_each(|(&a, &b)| near(a, b)),
                Err(_) => assert!(!fate.states.is_empty()),
            }
        }
    }
}

#[test]
fn passage_times_match_hitting_and_return_times() {
    for states in [1, 2, 3, 9, 20, 47, 130] {
        let chain = random(states);
        let (times, law) = (
            chain.mean_first_passage().unwrap(),
            chain.stationary().unwrap().remove(0),
        );
        for to in 0..states {
            chain
                .hitting(&[to])
                .unwrap()
                .steps
                .iter()
                .zip(times.column(to))
                .for_each(|(&a, &b)| near(a, b));
            near(
                1.0 + dense(&chain).row(to).dot(&times.column(to)),
                1.0 / law.probabilities[to],
            );
        }
        let start = Array1::from_shape_fn(states, |state| f64::from(state == 0));
        for steps in [0, 1, 3, 1000] {
            let after = chain.distribution_after(start.view(), steps).unwrap();
            after
                .iter()
                .zip(dense(&chain.power(steps).unwrap()).row(0))
                .for_each(|(&a, &b)| near(a, b));
        }
    }
}
