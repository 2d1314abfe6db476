//! The check of the Markov assumption.

use markov::{SecondOrder, TransitionMatrix};
use mc_core::Stream;
use ndarray::Array2;

#[test]
fn the_statistic_is_pearsons() {
    // `scipy.stats.chi2_contingency` of each table, without its correction.
    for (table, statistic, freedom, p_value) in [
        (
            vec![[30, 20], [18, 32]],
            5.76923076923077,
            1,
            0.01630917187775496,
        ),
        (
            vec![[30, 20], [18, 32], [25, 25]],
            5.817470201031845,
            2,
            0.054544679789962594,
        ),
        (
            vec![[30, 20], [18, 32], [25, 25], [40, 15]],
            15.29289674350275,
            3,
            0.0015827083424590873,
        ),
    ] {
        let cells = ndarray::indices((table.len(), 2)).into_iter();
        let runs = cells.flat_map(|(before, after)| vec![[before, 9, after]; table[before][after]]);
        let found = SecondOrder::test(runs).unwrap();
        assert_eq!(found.degrees_of_freedom, freedom);
        assert!(
            (found.statistic - statistic).abs() < 1e-11 && (found.p_value - p_value).abs() < 1e-12
        );
    }
    assert_eq!(SecondOrder::test([[1, 2, 1, 2, 1]]), None);
}

#[test]
fn markov_chains_seldom_fail_and_chains_with_memory_do() {
    let rng = &mut Stream::new(1, 0);
    let mut doubted = [0; 2];
    for case in 0..1000 {
        // Cubes of exponentials make many moves rare, which is hard on a chi-squared law.
        let states = [2, 3, 6, 20][case % 4];
        let weights = Array2::from_shape_fn((states, states), |_| 0.05 + rng.exponential().powi(3));
        let mut path = vec![0; 2000];
        TransitionMatrix::from_weights(weights)
            .unwrap()
            .simulator()
            .fill(0, &mut path, rng)
            .unwrap();
        let fails = |path: &[usize]| {
            SecondOrder::test(path.chunks(10)).is_some_and(|it| it.is_significant())
        };
        doubted[0] += usize::from(fails(&path));
        for time in (2..path.len()).filter(|_| rng.uniform() < 0.3) {
            path[time] = path[time - 2];
        }
        doubted[1] += usize::from(fails(&path));
    }
    // Ten are expected, with a standard error of 3.
    assert!(doubted[0] <= 25 && doubted[1] >= 900, "{doubted:?}");
}
