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
fn entries_match_scipy() {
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
    close(&apart.stationary_upper, &[1.0, 1.0]);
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

#[test]
fn finite_counts_give_no_interval_of_zero_width() {
    let counts = Counts::new(array![[30.0, 0.0], [1.0, 5.0]]).unwrap();
    let found = counts.intervals(0.95, 1).unwrap();
    // A way back of probability 0.05 goes unseen in a fifth of such runs, and leaves the first state 77%.
    assert!(found.stationary_lower[0] < 0.77 && found.stationary_upper[0] == 1.0);
    assert!(found.stationary_lower[1] == 0.0 && found.stationary_upper[1] > 0.23);
    // The steps are 1 / p, and p is Beta(1, 5) or, after one more move, Beta(2, 5) or Beta(1, 6).
    let fate = found.absorption.unwrap();
    let [low, high] = fate.steps[0];
    assert!(
        (low * 0.587 - 1.0).abs() < 0.1 && (120.0..350.0).contains(&high),
        "{low} to {high}"
    );
    assert_eq!((fate.states, fate.probabilities), (vec![1], None));
    // Nor do counts show that two states are never joined.
    let apart = Counts::new(array![[5.0, 0.0], [0.0, 2.0]]).unwrap();
    assert!(
        apart
            .intervals(0.95, 1)
            .unwrap()
            .stationary_lower
            .iter()
            .all(|&low| low < 0.5)
    );

    let declared = counts.clone().with_absorbing([0]).unwrap();
    close(
        &declared.intervals(0.95, 1).unwrap().stationary_lower,
        &[1.0, 0.0],
    );
    assert!(counts.clone().with_absorbing([1]).is_err() && counts.with_absorbing([2]).is_err());
}

#[test]
fn intervals_cover_where_moves_often_go_unseen() {
    // From state 1 the chain ends in state 0 with probability 0.05 / 0.35, after 1 / 0.35 steps.
    let ruin = [[1.0, 0.0, 0.0], [0.05, 0.65, 0.3], [0.0, 0.0, 1.0]];
    // Its stationary law is (6/7, 1/7), and the second state is 20 steps from the first.
    let leaky = [[0.95, 0.05], [0.3, 0.7]];
    let covers = |[low, high]: [f64; 2], truth: f64| u32::from((low..=high).contains(&truth));
    let mut covered = [0; 4];
    for seed in 0..40 {
        let mut rng = Stream::new(seed, 1000);
        let mut observe = |row: &[f64]| {
            let table = mc_core::AliasTable::new(row).unwrap();
            let mut counts = vec![0.0; row.len()];
            (0..20).for_each(|_| counts[table.draw(&mut rng)] += 1.0);
            counts
        };
        let mut counts = |rows: &[&[f64]]| {
            let cells = rows.iter().flat_map(|row| observe(row)).collect();
            Counts::new(ndarray::Array2::from_shape_vec((rows.len(), rows.len()), cells).unwrap())
                .unwrap()
        };
        let ruin = counts(&[&ruin[0], &ruin[1], &ruin[2]])
            .with_absorbing([0, 2])
            .unwrap();
        let fate = ruin.intervals(0.95, seed).unwrap().absorption.unwrap();
        covered[0] += covers(fate.probabilities.unwrap()[[0, 0]], 0.05 / 0.35);
        covered[1] += covers(fate.steps[0], 1.0 / 0.35);
        let leaky = counts(&[&leaky[0], &leaky[1]]);
        let found = leaky.intervals(0.95, seed).unwrap();
        covered[2] += covers(
            [found.stationary_lower[1], found.stationary_upper[1]],
            1.0 / 7.0,
        );
        covered[3] += covers(leaky.hitting_intervals(&[1], 0.95, seed).unwrap()[0], 20.0);
    }
    // The rare move goes unseen in 36% of the runs.
    assert!(covered.iter().all(|&count| count >= 35), "{covered:?}");
}

#[test]
fn intervals_from_panels_with_gaps_cover_as_often_as_they_claim() {
    let truth = super::chain(ndarray::array![
        [0.8, 0.15, 0.05],
        [0.3, 0.5, 0.2],
        [0.1, 0.3, 0.6]
    ]);
    let figures = |chain: &markov::TransitionMatrix| {
        let state = |label| chain.state(label).unwrap();
        let mut start = ndarray::Array1::zeros(3);
        start[state("1")] = 1.0;
        let later = chain.distribution_after(start.view(), 4)?;
        Ok(vec![
            later[state("2")],
            chain.hitting(&[state("3")])?.steps[state("1")],
        ])
    };
    let exact = figures(&truth).unwrap();
    let mut covered = [0; 2];
    for seed in 0..60 {
        let mut rng = Stream::new(seed, 1000);
        let mut runs = Vec::new();
        for _ in 0..500 {
            let mut path = [0; 8];
            truth
                .simulator()
                .fill(rng.below(3), &mut path, &mut rng)
                .unwrap();
            let seen = path.split(|_| rng.uniform() < 0.2);
            runs.extend(seen.map(|run| {
                run.iter()
                    .map(|&state| ["1", "2", "3"][state])
                    .collect::<Vec<_>>()
            }));
        }
        let found = Counts::from_sequences(runs)
            .unwrap()
            .intervals_of(0.5, seed, figures)
            .unwrap();
        for ((count, [low, high]), exact) in covered.iter_mut().zip(found).zip(&exact) {
            *count += u32::from((low..=high).contains(exact));
        }
    }
    // At a level of 1/2, intervals that are too wide show as well. The standard error is 4.
    assert!(
        covered.iter().all(|count| (18..=45).contains(count)),
        "{covered:?}"
    );
}
