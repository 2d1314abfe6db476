//! Chains in continuous time against closed forms and SciPy.

use markov::{Error, Generator, Rounding};
use mc_core::Stream;
use ndarray::{Array1, array};

fn start(states: usize, state: usize) -> Array1<f64> {
    Array1::from_shape_fn(states, |own| f64::from(own == state))
}

/// The errors from state 0 must add up to less than the bound, and that to less than `most`.
#[track_caller]
fn check_after(generator: &Generator, time: f64, most: f64, exact: impl Fn(usize) -> f64) {
    let found = generator
        .distribution_after(start(generator.states(), 0).view(), time)
        .unwrap();
    let errors = found
        .probabilities
        .indexed_iter()
        .map(|(state, p)| (p - exact(state)).abs());
    let error: f64 = errors.sum();
    let bound = found.error_bound;
    assert!(
        error <= bound && bound <= most,
        "at {time:e}: {error:e}, {bound:e}"
    );
}

#[test]
fn a_queue_has_its_closed_form_in_every_state() {
    for (arrival, servers, room) in [
        (3.0, 4, 30),
        (1.0, 5, 400),
        (90.0, 100, 3000),
        (12.0, 10, 2000),
    ] {
        let service = |state: usize| state.min(servers) as f64;
        let moves = (0..room).flat_map(|k| [(k, k + 1, arrival), (k + 1, k, service(k + 1))]);
        let queue = Generator::from_rates(room + 1, moves).unwrap();
        let mut weights = vec![1.0];
        (1..=room).for_each(|k| weights.push(weights[k - 1] * arrival / service(k)));
        let total: f64 = weights.iter().sum();
        for (found, weight) in queue.stationary().unwrap()[0]
            .probabilities
            .iter()
            .zip(&weights)
        {
            assert!((found * total / weight - 1.0).abs() < 1e-12, "{found:e}");
        }
        // The mean time to rise from k to k + 1 is the mass up to k over the flow from k.
        let rise = |k: usize| weights[..=k].iter().sum::<f64>() / (weights[k] * arrival);
        let filling: f64 = (0..room).map(rise).sum();
        assert!((queue.hitting(&[room]).unwrap().times[0] / filling - 1.0).abs() < 1e-12);
    }
}

#[test]
fn competing_risks_share_the_mass_by_their_rates() {
    let risks = Generator::from_rates(4, [(0, 1, 3.0), (0, 2, 1.0), (1, 3, 1e-3)]).unwrap();
    let fate = risks.absorption().unwrap();
    super::close(fate.probabilities.row(0), &[0.25, 0.75]);
    assert!((fate.times[0] - 750.25).abs() < 1e-12);
    assert!(risks.classes().iter().all(|class| class.period.is_none()));
    check_after(&risks, 1e200, 1e-13, |state| [0.0, 0.0, 0.25, 0.75][state]);
}

#[test]
fn independent_switches_are_right_at_any_stiffness_and_time() {
    let rng = &mut Stream::new(1, 0);
    for case in 0..150 {
        let spread = [1.0, 4.0, 14.0][case % 3];
        let mut scale = || 10_f64.powf(spread * (rng.uniform() - 0.5));
        let rates: Vec<_> = (0..1 + case % 5).map(|_| [scale(), scale()]).collect();
        let time = scale() * scale();
        let states = 1 << rates.len();
        let flips = ndarray::indices((states, rates.len())).into_iter();
        let moves =
            flips.map(|(state, bit)| (state, state ^ (1 << bit), rates[bit][(state >> bit) & 1]));
        check_after(
            &Generator::from_rates(states, moves).unwrap(),
            time,
            1e-9,
            |state| {
                let chance = |(bit, [up, down]): (usize, &[f64; 2])| {
                    let on = -up / (up + down) * (-(up + down) * time).exp_m1();
                    if (state >> bit) & 1 == 1 {
                        on
                    } else {
                        1.0 - on
                    }
                };
                rates.iter().enumerate().map(chance).product()
            },
        );
    }
}

#[test]
fn a_large_queue_is_poisson_early_and_late() {
    // With a server for everyone, the law stays Poisson. The room is 60 standard deviations past its mean.
    let moves = (0..1500).flat_map(|k| [(k, k + 1, 300.0), (k + 1, k, (k + 1) as f64)]);
    let queue = Generator::from_rates(1501, moves).unwrap();
    for time in [0.0_f64, 1e-6, 0.7, 1e9] {
        let mean = -300.0 * (-time).exp_m1();
        let mut law = vec![(-mean).exp()];
        (1..=1500).for_each(|k| law.push(law[k - 1] * mean / k as f64));
        check_after(&queue, time, 1e-10, |state| law[state]);
    }
}

#[test]
fn a_large_stiff_chain_is_right_before_it_settles() {
    // A switch that flips a billion times as fast as an independent queue moves.
    let slow = (0..700).flat_map(|k| [(k, k + 1, 20.0), (k + 1, k, (k + 1) as f64)]);
    let slow =
        slow.flat_map(|(from, to, rate)| [0, 1].map(|bit| (2 * from + bit, 2 * to + bit, rate)));
    let fast = (0..=700).flat_map(|k| [(2 * k, 2 * k + 1, 1e9), (2 * k + 1, 2 * k, 3e9)]);
    let mean = -20.0 * (-0.7_f64).exp_m1();
    let mut law = vec![(-mean).exp()];
    (1..=700).for_each(|k| law.push(law[k - 1] * mean / k as f64));
    let chain = Generator::from_rates(1402, slow.chain(fast)).unwrap();
    check_after(&chain, 0.7, 1e-8, |state| {
        law[state / 2] * [0.75, 0.25][state % 2]
    });
}

#[test]
fn a_cycle_with_a_leak_matches_scipy() {
    let rates = array![
        [-2.5, 2.0, 0.5, 0.0],
        [0.0, -7.0, 7.0, 0.0],
        [30.0, 0.0, -30.25, 0.25],
        [0.0, 0.0, 0.0, 0.0]
    ];
    // The first row of `scipy.linalg.expm(1.5 * rates)`.
    let expected = [
        0.7151676812820414,
        0.20477589774802568,
        0.059236716684574815,
        0.020819704285357253,
    ];
    check_after(&Generator::new(rates).unwrap(), 1.5, 1e-12, |state| {
        expected[state]
    });
}

#[test]
fn simulated_paths_have_the_law_of_their_time() {
    let cycle =
        Generator::from_rates(3, [(0, 1, 2.0), (0, 2, 1.0), (1, 2, 5.0), (2, 0, 0.5)]).unwrap();
    let simulator = cycle.simulator();
    let rng = &mut Stream::new(1, 0);
    let mut seen = [0.0; 3];
    for _ in 0..40_000 {
        let jumps = simulator
            .jumps(0, rng)
            .unwrap()
            .take_while(|jump| jump.0 <= 0.4);
        seen[jumps.last().map_or(0, |jump| jump.1)] += 1.0;
    }
    let fits = |time| {
        let law = cycle
            .distribution_after(start(3, 0).view(), time)
            .unwrap()
            .probabilities;
        (law * 40_000.0)
            .iter()
            .zip(seen)
            .all(|(mean, seen): (&f64, f64)| (seen - mean).abs() < 5.0 * mean.sqrt())
    };
    assert!(fits(0.4) && !fits(0.45));
}

#[test]
fn bad_generators_are_named() {
    let sound = Generator::from_rates(2, [(0, 1, 4.0)]).unwrap();
    let after = |time| {
        sound
            .distribution_after(start(2, 0).view(), time)
            .unwrap_err()
    };
    for (error, cause) in [
        (
            Generator::new(array![[0.9, 0.1], [0.5, 0.5]]).unwrap_err(),
            "row 1 of the generator sums to 1",
        ),
        (
            Generator::new(array![[1.0, -1.0], [0.0, 0.0]]).unwrap_err(),
            "-1.0 at entry 2",
        ),
        (Generator::new(array![[f64::NAN]]).unwrap_err(), "NaN"),
        (
            Generator::from_rates(0, []).unwrap_err(),
            "at least one state",
        ),
        (
            Generator::from_rates(2, [(0, 2, 1.0)]).unwrap_err(),
            "no state 2",
        ),
        (
            Generator::from_rates(2, [(0, 1, 1e300), (1, 0, 1e-300)]).unwrap_err(),
            "too far apart",
        ),
        (after(-1.0), "at least 0"),
        (after(f64::NAN), "at least 0"),
        (after(f64::MAX), "too long"),
    ] {
        assert!(error.to_string().contains(cause), "{error}");
    }
    let rounded = |diagonal| Rounding::of_generator(2, [(0, 0, diagonal), (0, 1, 1.0)]);
    assert!(rounded(-1.001).unwrap().worst.is_some() && rounded(-1.0).unwrap().worst.is_none());
    assert!(matches!(
        rounded(-1.01),
        Err(Error::Unbalanced { row: 1, .. })
    ));
}

#[track_caller]
fn check_gap(generator: Generator, exact: f64) {
    let found = generator.relaxation().unwrap().unwrap();
    let error = (found.gap / exact - 1.0).abs();
    assert!(
        error <= found.relative_error + 1e-15 && found.relative_error < 1e-7,
        "{found:?} for {exact:e}"
    );
    assert!((found.time * found.gap - 1.0).abs() < 1e-15);
}

#[test]
fn the_spectral_gap_has_its_closed_forms() {
    use std::f64::consts::PI;
    let queue = (0..199).flat_map(|k| [(k, k + 1, 1.0), (k + 1, k, 4.0)]);
    let exact = 5.0 - 4.0 * (PI / 200.0).cos();
    check_gap(Generator::from_rates(200, queue).unwrap(), exact);
    let ring = (0..12).map(|k| (k, (k + 1) % 12, 3.0));
    let exact = 3.0 * (1.0 - (PI / 6.0).cos());
    check_gap(Generator::from_rates(12, ring).unwrap(), exact);
    let risks = [(0, 1, 0.3), (0, 2, 0.2), (1, 3, 2.0)];
    check_gap(Generator::from_rates(4, risks).unwrap(), 0.5);
    assert_eq!(Generator::from_rates(2, []).unwrap().relaxation(), Ok(None));
}

#[test]
fn the_spectral_gap_survives_stiff_rates() {
    // A fast switch and a slow ring of three that run side by side have the sums of their eigenvalues.
    for fast in [1e3, 1e9, 1e14, 1e18] {
        let rates = (0..6).flat_map(|k| [(k, k ^ 1, fast), (k, (k + 2) % 6, 1.0)]);
        check_gap(Generator::from_rates(6, rates).unwrap(), 1.5);
    }
}
